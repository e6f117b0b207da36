import gc
import math
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from selfreid import _kernels

shapes = given(st.integers(0, 9), st.integers(1, 70), st.integers(0, 99))
Seen = namedtuple("Seen", "person status distance", defaults=[None])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def first_column(rows):
    """Stands for a bias."""
    return rows[:, 0] / 4


def linker_of(link, memory):
    """One that decides each track at its first frame, and joins any two that it may."""
    limits, spans = link.Limits(9, 9, {}, 9), (math.inf, 1, 0, 99)
    return link.Linker(memory, link.Routes({}, {}, False), lambda _: limits, spans, -1, Seen, None)


@shapes
def test_a_track_sums_its_clean_crops(level, count, width, seed):
    rows = 1 + np.random.default_rng(seed).random((count + 1, width + 3), np.float32)
    link = _kernels.load("link", level)
    watch = link.Watch("door", link.Memory(width, first_column), 2, -1)
    for time, row in enumerate(rows):
        frame = np.array([row, row, row])
        (track, spoiled, nobody), _, _ = watch.advance(
            [1, "b", -1], frame, width, np.array([True, False, True]), time
        )
    crops = unit(rows[::-1, :width])
    for total, fade in ((track.recent, 0.7), (track.whole, 0.998)):
        np.testing.assert_allclose(total, fade ** np.arange(len(rows)) @ crops, atol=1e-5)
    assert (track.crops, spoiled.crops, nobody) == (len(rows), 0, None)


@shapes
def test_a_track_matches_the_nearest_look(level, count, width, seed):
    rows = np.random.default_rng(seed).normal(size=(count + 2, width)).astype(np.float32)
    link, good = _kernels.load("link", level), np.ones(count + 1, bool)
    linker = linker_of(link, memory := link.Memory(width, first_column))
    known = linker.frame("door", list(range(count + 1)), rows[1:], width, good, good, 0)
    (seen,) = linker.frame("door", [0], rows[:1], width, good[:1], good[:1], 9)
    looks, bias = unit(rows), first_column(unit(rows))
    expected = 2 - 2 * looks[1:] @ looks[0] - bias[0] - bias[1:]
    matched = [each.person for each in known].index(seen.person)
    np.testing.assert_allclose([seen.distance, expected[matched]], expected.min(), atol=6e-4)
    latest = memory.latest_directions([each.person for each in known], "door")
    looks[1 + matched] = looks[0]
    np.testing.assert_allclose(latest, looks[1:], atol=1e-4)


@given(st.integers(2, 20), st.integers(3, 40), st.integers(0, 99))
def test_groups_are_those_of_average_linkage(level, count, width, seed):
    """Each pair is proposed, and a stale join is never surer than it was, so the two agree."""
    looks = unit(np.random.default_rng(seed).normal(size=(count, width))).astype(np.float32)
    link, visits = _kernels.load("link", level), [(i, i, "door", i) for i in range(count)]
    groups = link.Groups(looks, np.zeros(count, np.float32), visits, link.Routes({}, {}, False))
    distances = 2 - 2 * looks @ looks.T
    groups.propose(distances, 0, 1.7)
    groups.join(link.Limits(1.7, 1.7, {}, 1.7))
    tree = hierarchy.linkage(distances[np.triu_indices(count, 1)], "average")
    labels = hierarchy.fcluster(tree, 1.7, "distance")
    expected = sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))
    assert sorted([visit[3] for visit in group] for group in groups.visits()) == expected
    assert groups.count == len(expected)


@pytest.mark.parametrize("collecting", [False, True])
def test_restoring_leaves_the_collector_as_it_was(level, collecting):
    link, rows, good = _kernels.load("link", level), np.ones((1, 4), np.float32), np.ones(1, bool)
    linker_of(link, memory := link.Memory(4, first_column)).frame("a", [1], rows, 4, good, good, 0)
    cameras, columns = link.columns(memory)
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(ValueError, match="an id is out of range"):
            link.restore(link.Memory(4, first_column), cameras, *columns.values())
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


def test_wrong_shapes_are_refused(level):
    link, rows, good = _kernels.load("link", level), np.ones((2, 4), np.float32), np.ones(2, bool)
    linker, routes = linker_of(link, link.Memory(3, first_column)), link.Routes({}, {}, False)
    linker.frame("door", [1, 2], rows, 3, good, good, 0)
    visits = [(0, 0, "door", 0), (1, 1, "door", 1)]
    for call, *arguments in (
        (linker.frame, "door", [1], rows, 3, good, good, 1),
        (linker.frame, "door", [1, 2], rows, 3, good, good[:1], 1),
        (linker.frame, "door", [1, 2], rows, 4, good, good, 1),
        (linker.frame, "door", [3, 4], rows, 4, good, good, 1),
        (linker.frame, "door", [5, 6], rows, 5, good, good, 1),
        (link.Groups, rows, rows[0], visits, routes),
        (link.Groups, rows, rows[0, :2], visits[:1], routes),
        (link.Groups(rows, rows[0, :2], visits, routes).propose, rows, 1, 1),
    ):
        with pytest.raises(ValueError):
            call(*arguments)
