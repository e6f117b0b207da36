import numpy as np
import pytest

from selfreid import _kernels

RUNS = np.array([[3, 40], [0, 15], [49, 50]])
RAMPS = np.array([1, 3, 0, -2], np.float32)


def test_readings_are_a_matrix_times_the_runs_means_and_log_variances(level):
    rng = np.random.default_rng(0)
    codes, matrix = rng.integers(0, 128, (5, 50), np.uint8), rng.random((3, 2), np.float32)
    values = [np.log1p(codes[:, 3:40].var(axis=1)), codes[:, :15].mean(axis=1), codes[:, 49]]
    read = _kernels.load("light", level).read
    assert np.allclose(read(codes, RUNS, 1, matrix), np.transpose(values) @ matrix, rtol=1e-5)
    with pytest.raises(ValueError, match="out of range"):
        read(codes[:, :49], RUNS, 1, matrix)


def test_marks_follow_their_ramps(level):
    rows, usable = np.ones((4, 8), np.float32), np.array([True, True, True, False])
    readings = np.array([[0, 2], [-1, 9], [-1, 9], [0, 0]], np.float32)
    lights = np.array([[50, 50, 0, 0], [0, 0, 0.11, 0.2], [-1, 9, 0, 0.7]], np.float32)
    mark = _kernels.load("light", level).mark
    mark(rows, 7, readings, lights, np.array([1, 1, 0, 1]), usable, RAMPS, 0.5)
    assert np.allclose(rows[:3, 4:7] / 0.5, [[0.6, 0, 0.2], [1, 0.5, 0.2], [0, 0.5, 0.7]])
    assert np.allclose(rows[:3, :4], 0.5)
    assert (rows[3] == 1).all()
    assert (rows[:, 7] == 1).all()
    with pytest.raises(ValueError, match="does not exist"):
        mark(rows, 7, readings, lights, np.full(4, 3), usable, RAMPS, 0.5)
