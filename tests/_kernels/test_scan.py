import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from spaces import SHAPES, assert_ranks, draw, spaces

from selfreid import _kernels
from selfreid.embedding.space import Space


def assert_exact(level, space, rows, bias, keys, probes, k):
    form, part, keys = space.form(space.dim), space.categories, np.array(keys)
    distances = np.empty((len(probes), len(rows)), np.float32)
    kernel = _kernels.load("distance", level)
    assert kernel.distances(form, probes, rows, bias, distances, 0, len(rows), part)
    index, distinct = _kernels.load("scan", level).Index(form, len(rows)), len(set(keys))
    assert index.write(rows, bias, 0)
    index.owners[: len(rows)], k = keys, min(k, distinct)
    entries, found = index.search(probes, k, len(rows), part, len(rows) / distinct)
    assert_ranks((np.where(entries < 0, None, keys[entries]), found), distances, keys, k)


@settings(max_examples=60)
@example(Space(96, unit=True), "near-duplicates", 30_000, 7, 10, 1, 0)
@example(Space(20, unit=False, categories=2, alpha=0.5), "duplicates", 30_000, 7, 10, 9, 0)
@example(Space(16, unit=True), "normal", 30_000, 140, 3, 1, 0)
@example(Space(2100, unit=True), "constant", 300, 6, 10, 1, 0)
@example(Space(1023, unit=True), "constant", 300, 6, 10, 1, 0)
@example(Space(1024, unit=True), "near-duplicates", 300, 6, 10, 1, 0)
@example(Space(24, unit=True), "near-duplicates", 9000, 7, 10, 300, 1)
@given(
    space=spaces,
    shape=st.sampled_from(SHAPES),
    count=st.sampled_from([1, 33, 700, 5000]),
    probes=st.sampled_from([1, 4, 13]),
    k=st.sampled_from([1, 10, 400]),
    per_key=st.sampled_from([1, 9]),
    seed=st.integers(0, 1000),
)
def test_search_ranks_exactly_as_distances_do(level, space, shape, count, probes, k, per_key, seed):
    rng = np.random.default_rng(seed)
    rows, p = draw(space, count, rng, shape), draw(space, probes, rng, shape)
    p[2::7] = 0
    bias = rng.random(count, np.float32) * np.float32(seed % 2 / 10)
    assert_exact(level, space, rows, bias, (rng.permutation(count) // per_key).tolist(), p, k)


def test_the_bound_holds_when_every_rounding_error_points_at_the_probe(level):
    """The last row is the nearest, though by its codes it is the furthest."""
    space, rng = Space(64, unit=True), np.random.default_rng(0)
    signs = np.float32(rng.choice([-1, 1], 64))
    rows = np.tile(signs, (200, 1))
    rows[:-1, 1:4] += signs[1:4] * rng.integers(6, 9, (199, 3))
    rows[-1] *= 1.499
    rows[:, 0] = 63  # which makes the scale 1
    assert np.argmax(rows @ signs) == 199 == np.argmin(np.rint(rows) @ signs)
    assert_exact(level, space, rows, np.zeros(200, np.float32), list(range(200)), signs[None], 1)


def test_wrong_arguments_are_refused(level):
    rows, bias = np.eye(4, dtype=np.float32), np.zeros(4, np.float32)
    scan = _kernels.load("scan", level)
    index = scan.Index((4, 0, True, 1.0), 4)
    assert index.write(rows, bias, 0)
    for call in (
        lambda: index.write(rows, bias, 1),
        lambda: index.write(rows, bias[:3], 0),
        lambda: index.erase(4),
        lambda: index.search(rows, 0, 4),
        lambda: index.search(rows, 5, 4),
        lambda: index.search(rows, 1, 5),
        lambda: index.search(rows, 1, 4, 1),
        lambda: index.search(rows[:, :3], 1, 4),
        lambda: index.search(rows, 1, 3, among=np.int32([3])),
        lambda: scan.Index((4, 0, True, 1.0), 5, rows),
        lambda: scan.Index((4, 0, True, 1.0), 0),
    ):
        with pytest.raises(ValueError):
            call()
    assert index.search(rows * np.nan, 1, 4) is None
    assert index.search(rows, 1, 4)[0].tolist() == [[0], [1], [2], [3]]
