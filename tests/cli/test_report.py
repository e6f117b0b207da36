"""`link --report` and `--corrections`, on footage."""

from pathlib import Path

import filmed
import numpy as np
import pytest

from selfreid.corrections.table import COLUMNS
from selfreid.io.recordings import Recording


@pytest.fixture
def words(tmp_path_factory, capsys):
    site = filmed.calibrated_site(tmp_path_factory)
    capsys.readouterr()
    door = ["--camera", "door", site / "door.mp4", site / "door.txt"]
    return ["link", *door, "--model", site / "site.npz", "-o", "out"]


def test_a_private_page_is_made_from_one_reading_and_corrections_are_obeyed(
    cli, words, monkeypatch
):
    readings, frames = [], Recording.frames
    monkeypatch.setattr(Recording, "frames", lambda *given: readings.append(1) or frames(*given))
    first = cli.json(*words, "--report", "out/page.html")
    assert len(readings) == 1 and "out/page.html" in first["outputs"]
    assert Path("out/page.html").stat().st_mode & 0o777 == 0o600
    assert '"head":"/9j/' in Path("out/page.html").read_text()

    a, b = [one for one in first["tracks"] if one["person"]][:2]
    rows = f"not a person,Door,{a['track']},{a['start']},{a['end']}"
    Path("marks.csv").write_text(f"{','.join(COLUMNS)}\n{rows}\n")
    # Times are into the footage, so they outlive a change of its start.
    cli(*words, "--corrections", "marks.csv", "--start", "door", "2026-03-31T09:30+02:00")
    given, tracks = (np.loadtxt(one, delimiter=",")[:, 1] for one in ("out/door.txt", words[4]))
    assert given[tracks == a["track"]].max() == -1 < given[tracks == b["track"]].max()


@pytest.mark.parametrize("boxes", [0, 1])
def test_the_least_tracks_have_a_page_beside_the_other_outputs(cli, words, boxes):
    Path("few.txt").write_text("".join(words[4].read_text().splitlines(True)[:boxes]))
    words[4] = "few.txt"
    assert cli.json(*words, "--report", "page.html", "--video", "--site", "a.db")["people"] == boxes
    assert f'"people":{boxes}' in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--report", "page.txt"], "must end in .html"),
        (["--report", "nowhere/page.html"], "there is no folder"),
        (["--corrections", "missing.csv"], "missing.csv"),
        (["--corrections", "marks.html"], "lacks the header verdict,camera"),
        (["--corrections", "marks.html", "--report", "marks.html"], "one of the inputs"),
    ],
)
def test_a_bad_option_is_refused_before_the_footage_is_read(
    cli, words, monkeypatch, options, cause
):
    monkeypatch.delattr(Recording, "frames")
    Path("marks.html").write_text("1,2,3")
    assert cause in cli.error(*words, *options)
    assert not Path("out").exists()
