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
    total = np.zeros(width, np.float32)
    _kernels.load("follow", level).add_directions(np.hstack([rows, rows]), total)
    np.testing.assert_allclose(total, expected.sum(axis=0), atol=1e-5)


@shapes
def test_a_track_sums_its_clean_crops(level, count, width, seed):
    rows = 1 + np.random.default_rng(seed).random((count + 1, width + 3), np.float32)
    watch = _kernels.load("follow", level).Watch("door", {}, 2, -1)
    for time, row in enumerate(rows):
        frame = np.array([row, row, row])
        (track, spoiled, nobody), _, _ = watch.advance(
            ["1", "2", "-1"], frame, width, np.array([True, False, True]), time
        )
    crops = rows[::-1, :width] / np.linalg.norm(rows[::-1, :width], axis=1, keepdims=True)
    for total, fade in ((track.recent, 0.7), (track.whole, 0.998)):
        np.testing.assert_allclose(total, fade ** np.arange(len(rows)) @ crops, atol=1e-5)
    assert (track.crops, spoiled.crops, nobody) == (len(rows), 0, None)


@shapes
def test_looks_and_their_distances(level, count, width, seed):
    rng, follow = np.random.default_rng(seed), _kernels.load("follow", level)
    sums, bias = rng.normal(size=(count + 2, width)).astype("f"), rng.random(count + 2, np.float32)
    unit, fixed = np.empty_like(sums), np.empty(sums.shape, np.int16)
    follow.looks(list(sums), unit, fixed)
    np.testing.assert_allclose(unit, sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-6)
    follow.distances(fixed[:2], bias[:2], fixed[2:], bias[2:], out := np.empty((2, count), "f"))
    expected = 2 - 2 * unit[:2] @ unit[2:].T - bias[:2, None] - bias[2:]
    np.testing.assert_allclose(out, expected, atol=3e-4)


@shapes
def test_arithmetic_on_vectors(level, count, width, seed):
    rng, follow = np.random.default_rng(seed), _kernels.load("follow", level)
    rows, tracks = rng.random((count + 1, width), np.float32), rng.integers(3, size=count + 1)
    expected = np.square(rows[1:] - rows[0]).sum(axis=1)
    np.testing.assert_allclose(follow.squares(rows[0], list(rows[1:])), expected, rtol=1e-5)
    assert follow.product(rows[0], rows[-1]) == pytest.approx(rows[0] @ rows[-1], rel=1e-5)
    mean = follow.weighted_mean(list(rows), (1 + tracks).tolist())
    np.testing.assert_allclose(mean, np.average(rows, 0, 1 + tracks), rtol=1e-5)
    follow.add_rows(rows, tracks, sums := np.zeros((3, width)))
    np.testing.assert_allclose(sums, np.eye(3)[tracks].T @ rows)


def test_wrong_shapes_are_refused(level):
    follow, rows = _kernels.load("follow", level), np.ones((2, 4), np.float32)
    shorts, clean = rows.astype(np.int16), np.ones(2, bool)
    watch = follow.Watch("door", {}, 2, -1)
    watch.advance(["1", "2"], rows, 3, clean, 0)
    for call, *arguments in (
        (follow.strike_covered, np.ones((2, 3), np.int64), 0.5, clean),
        (follow.strike_covered, np.ones((3, 4), np.int64), 0.5, clean),
        (follow.directions, rows, rows[:1]),
        (follow.add_rows, rows, np.array([0, 2]), np.zeros((2, 4))),
        (follow.looks, [rows[0], rows[1, :3]], rows, shorts),
        (follow.distances, shorts, rows[0, :2], shorts, rows[0, :2], rows),
        (follow.add_directions, rows, np.zeros(5, np.float32)),
        (follow.product, rows[0], rows[1, :3]),
        (follow.weighted_mean, [rows[0], rows[1, :3]], [1, 1]),
        (follow.squares, rows[0], [rows[1, :3]]),
        (watch.advance, ["1"], rows, 3, clean, 1),
        (watch.advance, ["1", "2"], rows, 4, clean, 1),
        (watch.advance, ["3", "4"], rows, 5, clean, 1),
        (follow.Followed("door", "3", 0, 4).cosine, watch.tracks["1"]),
    ):
        with pytest.raises(ValueError):
            call(*arguments)
