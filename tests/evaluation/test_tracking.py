import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfreid import score_tracks, synthetic
from selfreid.io.images.overlap import iou


def walk(person, frames, left=1):
    return [(frame, person, left, 1, 10, 20) for frame in frames]


def by_motmetrics(result, truth):
    mm = pytest.importorskip("motmetrics")
    frames = mm.MOTAccumulator(auto_id=True)
    for frame in np.union1d(result[:, 0], truth[:, 0]):
        ours, true = (rows[rows[:, 0] == frame] for rows in (result, truth))
        a, b = (np.hstack([r[:, 2:4], r[:, 2:4] + r[:, 4:6]]) for r in (true, ours))
        distances = 1 - iou(a[:, None], b)
        frames.update(true[:, 1], ours[:, 1], np.where(distances > 0.5, np.nan, distances))
    names = ["idf1", "idp", "idr", "num_switches"]
    return mm.metrics.create().compute(frames, metrics=names)[names].values[0]


def assert_agrees(result, truth):
    ours = score_tracks({"c": (result, truth)})
    found = ours.idf1, ours.id_precision, ours.id_recall, ours.id_switches
    np.testing.assert_allclose(found, by_motmetrics(result, truth))


@given(st.integers(0, 999))
def test_it_agrees_with_motmetrics(seed):
    (camera,) = synthetic.site(5, 1, seed)
    jitter = np.random.default_rng(seed).normal(0, 8, camera.tracks.shape) * [0, 0, 1, 1, 0, 0]
    assert_agrees(camera.tracks + jitter, camera.truth)


def test_it_agrees_with_motmetrics_on_a_real_tracker(real_data):
    folder = real_data("tud_campus")
    names = "tracks/frcnn_sort.txt", "gt/people.txt"
    assert_agrees(*(np.loadtxt(folder / name, delimiter=",") for name in names))


def test_a_person_needs_one_id_in_all_cameras():
    truth = walk(1, range(10))
    scores = score_tracks({"a": (walk(5, range(10)), truth), "b": (walk(6, range(10)), truth)})
    assert (scores.idf1, scores.idf1_within, scores.people, scores.true_people) == (0.5, 1, 2, 1)
    assert scores.cameras["b"].idf1 == 1


def test_a_box_with_no_id_counts_against_but_is_nobody():
    result = walk(7, range(4)) + walk(-1, range(4, 6)) + walk(8, range(6, 8))
    scores = score_tracks({0: (result, walk(1, range(8)))})
    assert (scores.idf1, scores.id_switches, scores.people) == (0.5, 1, 2)
    assert score_tracks({0: ([], walk(1, range(8)))}).idf1 == 0


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        ({}, "at least one camera"),
        ({0: (walk(1, [1]), [])}, "no boxes"),
        ({0: (walk(1, [1, 1]), walk(1, [1]))}, "twice in one frame"),
        ({0: (walk(1, [1]), walk(-1, [1]))}, "result first"),
        ({0: ([[1, 2, 3]], walk(1, [1]))}, "rows of frame"),
    ],
)
def test_bad_input_is_named(cameras, cause):
    with pytest.raises(ValueError, match=cause):
        score_tracks(cameras)
