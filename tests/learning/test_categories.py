import numpy as np
import pytest

from selfreid import Model
from selfreid.learning.categories import categorise
from selfreid.learning.ranking import probe_rows
from selfreid.state import state


def sizes(ranks, **keywords):
    person = np.arange(len(ranks))
    category = categorise(np.array(ranks), person, len(person), state(Model(**keywords)).settings)
    return np.bincount(category).tolist()


def test_a_rank_at_the_threshold_is_on_the_easy_side():
    assert sizes([1] * 10 + [2] * 9 + [5] * 3 + [6] * 8, rank_thresholds=(1, 5)) == [10, 12, 8]


def test_equal_shares():
    assert sizes(range(1, 41), categories=4) == [10] * 4


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [([1] * 20 + [9] * 2, [22]), ([1] * 2 + [3] * 10 + [9] * 10, [12, 10]), ([1] * 20, [20])],
)
def test_a_category_too_small_to_fit_is_merged(ranks, expected):
    assert sizes(ranks, rank_thresholds=(1, 5)) == expected


def test_the_median_rank_decides_and_people_without_probes_have_no_category():
    ranks = np.array([[1, 1, 50]] * 8 + [[1, 7, 9]] * 8).ravel()
    category = categorise(ranks, np.arange(16).repeat(3), 17, state(Model.preset("paper")).settings)
    assert category.tolist() == [0] * 8 + [1] * 8 + [-1]


def test_probes_come_from_each_persons_first_camera():
    person = np.array([0, 0, 0, 1, 1, 2, 2, 2, 3])
    camera = np.array([1, 0, 0, 2, 1, 1, 1, 1, 0])
    assert np.flatnonzero(probe_rows(person, camera)).tolist() == [1, 2, 4, 5]
