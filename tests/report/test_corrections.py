"""Corrections are read as people save them, obeyed, learned from, and refused if they conflict."""

from itertools import pairwise

import numpy as np
import pytest

from selfreid.corrections import table
from selfreid.corrections.learning import taught
from selfreid.embedding.linkage import directions
from selfreid.identities.bonds import Bonds
from selfreid.identities.evidence import Evidence
from selfreid.identities.joining import Timeline
from selfreid.identities.tracklets import NOBODY, Tracklets
from selfreid.recorded import Looks

HEADER = ",".join(table.COLUMNS)
CLEAN = f"{HEADER}\nsame person,door,3,1.5,4,hall,7,,\nnot a person,door,9,,\n"


def stretches(site, least=2):
    """Of counted people, as (person, camera, track, start, end)."""
    return [
        (person["id"], one["camera"], one["track"], one["parts"][0][0], one["parts"][-1][1])
        for person in site.data(site.page)["people"]
        for one in person["stretches"]
        if "id" in person and one["parts"][-1][1] - one["parts"][0][0] > least
    ]


def cells(stretch):
    return "{{{}}},{},{},{}".format(*stretch[1:])


def ids(site, linked, stretch):
    return set(linked.people[site.boxes(*stretch[1:])].tolist()) - {NOBODY}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("\n", "\r\n"),
        "\ufeffMy marks\n\n" + CLEAN.replace("same person", "SAME").replace("other_", "Other "),
        CLEAN.replace(",", "\t").replace("\t3\t", "\t3.0\t") + "\t\t\n",
        CLEAN.replace("\nnot", f"\n{HEADER}\nnot"),
        "note,track,camera,verdict,end,start,other_camera,other_track,other_start,other_end\n"
        "sure,3,door,same person,4,1.5,hall,7\n,9,door,not a person",
    ],
)
def test_a_file_is_read_as_people_save_it(tmp_path, saved):
    (tmp_path / "a.csv").write_text(saved, "utf-8")
    assert [one[1:] for one in table.read(tmp_path / "a.csv")] == [
        (table.SAME, (table.Stretch("door", 3, 1.5, 4), table.Stretch("hall", 7))),
        (table.NOT_A_PERSON, (table.Stretch("door", 9),)),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("maybe,{0},1,,,{1},1", "the verdict must be"),
        ("same person,{0},1", "needs a camera and a track twice"),
        ("not a person,{0},1,,,{1},1", "is said of one track"),
        ("not a person,roof,1", "'roof' is not one of those given"),
        ("not a person,{2},999", "has no track 999"),
        ("not a person,{2},1.5", "a whole number"),
        ("not a person,{2},1,500,600", "has no box from 500 to 600 s: it is seen from"),
        ("not a person,{2},1,9,3", "is before the start"),
        ("not a person,{2},1,nan", "a number of seconds"),
        ("same person,{2},1,1,5,2,5,{1},1,1,5,2,5", "13 cells"),
    ],
)
def test_a_bad_row_is_named(site, row, cause):
    with pytest.raises(ValueError, match=f"marks.csv, row 3: .*{cause}"):
        site.corrections(["not a person,{0},1", row])


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (["same,{0},1,,,{1},1", "different,{1},1,,,{0},1"], "rows 2 and 3 contradict"),
        (["different,{0},1,,,{0},1"], "row 2 contradicts itself"),
        (["same,{0},2,,,{1},2", "same,{0},1,,,{1},1", "not a person,{1},1"], "rows 3 and 4 con"),
        (
            [
                "same,{0},1,,,{1},1",
                "same,{0},2,,,{1},2",
                "different,{0},1,,,{2},1",
                "same,{2},1,,,{1},1",
            ],
            "rows 2, 4 and 5 contradict",
        ),
    ],
)
def test_a_contradiction_names_its_rows(site, rows, named):
    with pytest.raises(ValueError, match=named):
        site.corrections(rows)


@pytest.mark.parametrize("seed", range(6))
def test_any_consistent_marks_are_obeyed(site, seed):
    """They are at random, and begin and end inside tracklets."""
    rng, halves = np.random.default_rng(seed), []
    for *track, start, end in stretches(site):
        middle = round(rng.uniform(start + 0.7, end - 0.7), 2)
        halves += [(*track, start, middle), (*track, middle + 0.01, end)]
    said = rng.integers(4, size=len(halves))
    nobody, *pairs = rng.permutation(len(halves))[:24].reshape(-1, 2)
    pairs += [(i, j) for (_, i), (j, _) in pairwise(pairs[:5])]
    rows = [f"not a person,{cells(halves[i])}" for i in nobody]
    for i, j in pairs:
        verdict = table.SAME if said[i] == said[j] else table.DIFFERENT
        rows.append(f"{verdict},{cells(halves[i])},{cells(halves[j])}")
    linked = site.corrected(rows)
    assert not any(ids(site, linked, halves[i]) for i in nobody)
    for i, j in pairs:
        a, b = ids(site, linked, halves[i]), ids(site, linked, halves[j])
        assert len(a) <= 1 and len(b) <= 1  # none, if it is a second box on its person
        assert len(a | b) == 1 if said[i] == said[j] else not a & b
    assert len(site.data(site.written(rows))["marks"]) == len(rows)


def test_agreeing_changes_nothing(site):
    a, b = next((a, b) for a, b in pairwise(stretches(site)) if a[0] == b[0])
    c = next(c for c in stretches(site) if c[0] != a[0])
    for rows in ([], [f"same,{cells(a)},{cells(b)}", f"different,{cells(a)},{cells(c)}"]):
        np.testing.assert_array_equal(site.corrected(rows).people, site.linked.people)


def test_a_question_that_was_answered_is_not_asked_again(site):
    def asked(path):
        return [
            [
                (0, s["camera"], s["track"], s["parts"][0][0], s["parts"][-1][1])
                for s in one["sides"]
            ]
            for one in site.data(path)["doubts"]
        ]

    a, b = asked(site.page)[0]
    for verdict in (table.SAME, table.DIFFERENT):
        assert [a, b] not in asked(site.written([f"{verdict},{cells(a)},{cells(b)}"]))


def test_a_join_that_was_told_says_so(site):
    a, *_, b = stretches(site)
    people = site.data(site.written([f"same,{cells(a)},{cells(b)}"]))["people"]
    parts = [part for person in people for one in person["stretches"] for part in one["parts"]]
    assert a[0] != b[0] and "told" in [part[3] for part in parts]
    assert '"told"]' not in site.page.read_text()


def test_everything_may_be_nobody(site):
    recordings = enumerate(site.linked.recorded.recordings)
    rows = [f"not a person,{{{n}}},{t}" for n, one in recordings for t in np.unique(one.boxes.ids)]
    assert site.data(site.written(rows))["counts"]["people"] == 0


def test_what_misled_once_counts_for_less_in_others():
    """One camera adds the same thing to everyone's look. Three people are corrected."""
    rng, camera, person = np.random.default_rng(0), *np.divmod(np.arange(40), 20)
    looks = rng.normal(size=(20, 64))[person] + 1.5 * camera[:, None] * rng.normal(size=64)
    timeline = Timeline(Tracklets.of(camera, np.arange(40), np.arange(40.0)), "ab")
    seen = Looks(timeline, np.arange(40), directions(np.float32(looks)), None, Evidence())
    after = taught(seen, Bonds((np.arange(3), np.arange(20, 23))), np.arange(40))
    before, after = (np.sum(one[3:20] * one[23:], axis=1) for one in (seen.looks, after))
    assert (after > before + 0.1).all()


def test_two_who_were_mixed_are_parted_by_one_mark():
    rng, person = np.random.default_rng(0), np.arange(20) % 4 == 0
    looks = rng.normal(size=64) + 0.4 * rng.normal(size=(2, 64))[1 * person]
    looks = directions(np.float32(looks + 0.1 * rng.normal(size=(20, 64))))
    timeline = Timeline(Tracklets.of(0 * person, np.arange(20), np.arange(20.0)), "a")
    seen = Looks(timeline, np.arange(20), looks, None, Evidence())
    after = taught(seen, Bonds(different=(np.array([0]), np.array([1]))), 0 * person)
    alike, same = after @ after.T, person[:, None] == person
    assert alike[same].min() > 0.8 > 0.5 > alike[~same].max() and (looks @ looks.T).min() > 0.7


@pytest.mark.filterwarnings("ignore:.*ground truth marks")
def test_ten_answers_remove_a_third_of_what_is_left(real_data, tmp_path):
    pytest.importorskip("av")
    from corrections import gains

    tracks = real_data("pets2009") / "tracks" / "frcnn_bytetrack.txt"
    before, best, after = (float(cell.split()[0]) for cell in gains(tracks, [10], tmp_path))
    assert after - before > (best - before) / 3
