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
    assert _kernels.load("follow", level).covered(np.hstack(near), 0.25) == expected.tolist()


@shapes
def test_directions(level, count, width, seed):
    rows = np.random.default_rng(seed).normal(size=(count + 1, width)).astype(np.float32)
    expected = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    rows[0] = expected[0] = 0
    _kernels.load("follow", level).directions(rows, out := np.empty_like(rows))
    np.testing.assert_allclose(out, expected, atol=1e-6)


@shapes
def test_take(level, index, width, seed):
    rng, take = np.random.default_rng(seed), _kernels.load("follow", level).take
    rows, sums = rng.random((10, width + 3), np.float32), rng.random((2, width), np.float32)
    crop = rows[index, :width] / np.linalg.norm(rows[index, :width])
    cosine, expected = crop @ sums[0] / np.linalg.norm(sums[0]), sums * [[0.5], [0.9]] + crop
    for least in (cosine + 0.01, cosine - 0.01):  # the first must change nothing
        assert take(sums, rows, index, least, 0.5, 0.9) == pytest.approx(cosine, abs=1e-5)
    np.testing.assert_allclose(sums, expected, atol=1e-5)


@shapes
def test_products(level, count, width, seed):
    rows = np.random.default_rng(seed).integers(-32767, 32768, (count + 2, width), np.int16)
    out = np.empty((2, count), np.float32)
    _kernels.load("follow", level).products(rows[:2], rows[2:], out)
    np.testing.assert_allclose(out, rows[:2].astype(float) @ rows[2:].T, atol=1e4)


def test_wrong_shapes_are_refused(level):
    follow, rows = _kernels.load("follow", level), np.ones((2, 4), np.float32)
    for call, *arguments in (
        (follow.covered, np.ones((2, 3), np.int64), 0.5),
        (follow.directions, rows, rows[:1]),
        (follow.take, rows, rows, 2, 0, 1, 1),
        (follow.take, rows[:1], rows, 0, 0, 1, 1),
        (follow.products, rows.astype(np.int16), rows.astype(np.int16), rows),
    ):
        with pytest.raises(ValueError):
            call(*arguments)
