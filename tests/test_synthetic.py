import numpy as np
import pytest

from selfreid import synthetic


def test_rows_are_ordered_by_person_then_camera():
    crops, ids, cameras = synthetic.people(2, cameras=3, images=2)
    assert (crops.shape, crops.dtype) == ((12, 128, 64, 3), np.uint8)
    assert ids.tolist() == [0] * 6 + [1] * 6
    assert cameras.tolist() == [0, 0, 1, 1, 2, 2] * 2


def test_the_seed_decides_the_people():
    first, again, other = (synthetic.people(3, seed=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_light_belongs_to_the_camera_whatever_the_seed():
    def lights(seed):
        return synthetic.people(100, seed=seed)[0].reshape(100, 2, -1, 3).mean((0, 2))

    first, second = lights(0), lights(1)
    assert np.abs(first - second).max() < 8
    assert np.abs(first[0] - first[1]).max() > 15


def test_nobody_is_refused():
    with pytest.raises(ValueError, match="count"):
        synthetic.people(0)
