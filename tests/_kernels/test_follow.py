import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfreid import _kernels

shapes = given(st.integers(0, 9), st.integers(1, 70), st.integers(0, 99))


@shapes
def test_covered(level, count, reach, seed):
    near = np.random.default_rng(seed).integers(0, reach, (2, count, 2)).cumsum(axis=0)
    sides = np.minimum(near[1, :, None], near[1]) - np.maximum(near[0, :, None], near[0])
    shared = sides.clip(0).prod(axis=2)
    expected = (shared - np.diag(shared.diagonal()) > 0.25 * shared.diagonal()[:, None]).any(axis=1)
    clear = np.ones(count, bool)
    _kernels.load("follow", level).strike_covered(np.hstack(near), 0.25, clear)
    assert np.array_equal(~clear, expected)


@shapes
def test_directions(level, count, width, seed):
    rows = np.random.default_rng(seed).normal(size=(count + 1, width)).astype(np.float32)
    expected = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    rows[0] = expected[0] = 0
    _kernels.load("follow", level).directions(rows, out := np.empty_like(rows))
    np.testing.assert_allclose(out, expected, atol=1e-6)


@shapes
def test_arithmetic_on_vectors(level, count, width, seed):
    rng, follow = np.random.default_rng(seed), _kernels.load("follow", level)
    rows, tracks = rng.random((count + 1, width), np.float32), rng.integers(3, size=count + 1)
    expected = np.square(rows[1:] - rows[0]).sum(axis=1)
    np.testing.assert_allclose(follow.squares(rows[0], list(rows[1:])), expected, rtol=1e-5)
    mean = follow.weighted_mean(list(rows), (1 + tracks).tolist())
    np.testing.assert_allclose(mean, np.average(rows, 0, 1 + tracks), rtol=1e-5)


def test_wrong_shapes_are_refused(level):
    follow, rows = _kernels.load("follow", level), np.ones((2, 4), np.float32)
    clean = np.ones(2, bool)
    for call, *arguments in (
        (follow.strike_covered, np.ones((2, 3), np.int64), 0.5, clean),
        (follow.strike_covered, np.ones((3, 4), np.int64), 0.5, clean),
        (follow.directions, rows, rows[:1]),
        (follow.weighted_mean, [rows[0], rows[1, :3]], [1, 1]),
        (follow.squares, rows[0], [rows[1, :3]]),
    ):
        with pytest.raises(ValueError):
            call(*arguments)
