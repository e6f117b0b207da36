"""The commands count, visits and find, on made-up visits."""

import csv
from contextlib import closing

import numpy as np
import pytest
from logged import Log

from selfreid.cli import times
from selfreid.io import tables

NOON = 1_774_695_600  # on 2026-03-28 in Paris, the day before its clocks go forward
LONG = 1_774_695_600_123_456
PARIS = "--zone", "Europe/Paris"


def written(*visits):
    with closing(Log("site.db")) as log:
        log.add(visits)
    return log


@pytest.fixture
def dated(cli):
    rows = (
        (LONG, "door", 4, 0.5),
        (LONG, "hall", 9, 3600),
        (2, "door", 5, 86400),
        (3, "door", 6, 126000),
    )
    return written(*((*row[:3], NOON + row[3], NOON + row[3] + 10) for row in rows))


def test_count_is_in_all_by_camera_and_by_interval(cli, dated):
    found = cli.json("count", "site.db", "--every", "1d", *PARIS)
    assert (found["people"], found["cameras"]) == (3, {"door": 3, "hall": 1})
    assert [(one["start"], one["people"]) for one in found["intervals"]] == [
        ("2026-03-28T00:00:00.000+01:00", 1),
        ("2026-03-29T00:00:00.000+01:00", 1),
        ("2026-03-30T00:00:00.000+02:00", 1),
    ]
    table = [line.split()[-2:] for line in cli("count", "site.db").splitlines()]
    assert table == [["camera", "people"], ["door", "3"], ["hall", "1"], ["(all)", "3"]]
    words = "--every", "1h", "--end", "2026-03-28 13:30", "--by-camera", "--csv", *PARIS
    rows = list(csv.reader(cli("count", "site.db", *words).splitlines()))
    assert rows[1] == [
        "2026-03-28 12:00:00.000+01:00",
        "2026-03-28 13:00:00.000+01:00",
        "door",
        "1",
    ]
    assert [row[2:] for row in rows[4:]] == [["door", "0"], ["hall", "1"], ["", "1"]]
    assert cli.json("count", "site.db", "--camera", "hall")["people"] == 1


@pytest.mark.parametrize(
    ("words", "people"),
    [
        (["--start", "2026-03-29", "--end", "2026-03-29"], 1),
        (["--end", "2026-03-28T11:00:00.5Z"], 1),
        (["--end", "2026-03-28 12:00:00.4"], 0),
        (["--start", "2026-03-28T14:01+02:00"], 2),
        (["--start", 0, "--end", NOON + 86400], 2),
        (["--start", "2030-01-01"], 0),
    ],
)
def test_times_are_typed_as_people_write_them(cli, dated, words, people):
    assert cli.json("count", "site.db", *words, *PARIS)["people"] == people


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--start", "09:30"], "is not a time such as"),
        (["--start", "01/02/2026"], "is not a time such as"),
        (["--start", "09:30:00"], "as site.db has its times: from 2026-03-28 12:00:00+01:00"),
        (["--start", "20260328"], "as site.db has its times"),
        (["--start", "2026-10-25 02:30"], "add its offset"),
        (["--start", "2026-03-30", "--end", "2026-03-28"], "end is before start"),
        (["--camera", "Door"], "only door, hall"),
        (["--zone", "Paris"], "not a time zone"),
        (["--every", "0"], "not a length"),
        (["--every", "1s"], "the limit is 100,000"),
        (["--csv", "--json"], "not both"),
    ],
)
def test_a_doubtful_option_is_refused(cli, dated, words, message):
    assert message in cli.error("count", "site.db", *PARIS, *words)


def test_visits_carry_their_zone_and_ids_survive_a_spreadsheet(cli, dated):
    lines = cli("visits", "site.db", "--person", LONG, "--zone=-03:30").splitlines()
    assert len(lines) == 3 and "2026-03-28 07:30:00-03:30  2026-03-28 07:30:10-03:30" in lines[1]
    row = next(csv.DictReader(cli("visits", "site.db", "--csv").splitlines()))
    assert (row["person"], times.parse(row["start"])) == (f"'{LONG}", NOON + 0.5)
    first = cli.json("visits", "site.db", "--zone", "utc")["visits"][0]
    assert (first["person"], first["track_id"], first["start_seconds"]) == (LONG, 4, NOON + 0.5)
    assert first["end"] == "2026-03-28T11:00:10.500+00:00"
    assert cli("visits", "site.db", "--person", 77) == "No visits\n"


def test_a_recording_has_no_dates(cli):
    written((1, "a", 1, 0, 61.25), (2, "a", 2, 90_000, 90_001))
    assert "0:00:00   0:01:01" in cli("visits", "site.db")
    (visit,) = cli.json("visits", "site.db", "--start", "0:01:01.3")["visits"]
    assert visit["start"] == "25:00:00.000"
    assert "from 0:00:00 to 25:00:01" in cli.error("count", "site.db", "--start", "2026-03-28")


@pytest.mark.parametrize(
    "name", ["=1+1", "<b>\"a\",'b'</b>", "x'); DROP TABLE visits;--", "\x1b[2J\n"]
)
def test_a_camera_name_stays_text(cli, name):
    np.save("probe.npy", written((1, name, name, 0, 1), (2, "b", 2, 0, 1)).look(1))
    for command in (["count"], ["visits"], ["find", "probe.npy"]):
        words = command[0], "site.db", *command[1:], f"--camera={name}"
        assert "\x1b" not in (table := cli(*words)) and table.count("\n") == 2
        (row,) = csv.DictReader(cli(*words, "--csv").splitlines(keepends=True))
        assert tables.original(row["camera"]) == name and not row["camera"].startswith("=")


def test_find_gives_people_with_their_visits_or_nobody(cli, dated):
    np.save("known.npy", dated.look(LONG))
    np.save("stranger.npy", dated.look(77))
    (match,) = cli.json("find", "site.db", "known.npy")["matches"]
    assert (match["person"], [one["camera"] for one in match["visits"]]) == (LONG, ["door", "hall"])
    assert cli("find", "site.db", "stranger.npy").startswith("nobody")
    assert cli.json("find", "site.db", "stranger.npy") == {"matches": []}
    assert len(cli.json("find", "site.db", "stranger.npy", "--always", "-k", 2)["matches"]) == 2
