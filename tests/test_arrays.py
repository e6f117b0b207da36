import numpy as np
import pytest

from selfreid.arrays import labels, track_labels

LARGE = [5, 2**63 + 1, 2**63 + 2, 2**64 - 1]


@pytest.mark.parametrize(
    "ids", [LARGE, np.array(LARGE, np.uint64), np.array(LARGE, object), list(map(str, LARGE))]
)
def test_ids_are_exact_and_the_largest_is_no_track(ids):
    assert labels(ids, 4, "ids").tolist() == list(map(str, LARGE))
    assert track_labels(ids, 4).tolist() == [*map(str, LARGE[:3]), "-1"]


def test_no_track_ids_are_rows_in_no_track():
    assert track_labels(None, 2).tolist() == ["-1", "-1"]
    assert track_labels(None, 0).tolist() == track_labels([], 0).tolist() == []


def test_floats_are_ids_only_while_they_are_exact():
    assert track_labels(np.array([3, -1, 2**64 - 1], float), 3).tolist() == ["3", "-1", "-1"]
    for rounded in (np.array([2**53 + 1], float), np.array([2**24 + 1], np.float32)):
        with pytest.raises(ValueError, match="pass integers"):
            track_labels(rounded, 1)
