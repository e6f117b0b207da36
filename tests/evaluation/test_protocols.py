import numpy as np
import pytest

from selfreid import Dataset
from selfreid.evaluation.protocols import split


def dataset(ids, cameras=None):
    return Dataset(map(str, range(len(ids))), ids, cameras)


def test_the_first_half_of_a_seeded_permutation_trains_whatever_the_order_of_rows():
    ids = np.random.default_rng(9).permutation(24) // 2
    data = dataset(ids)
    train, [(probes, gallery)] = split(data, 3)
    assert set(ids[train]) == set(np.random.default_rng(3).permutation(12)[:6])
    assert sorted([*train, *probes]) == list(range(24))
    assert probes.tolist() == gallery.tolist()


def test_every_pair_of_cameras_that_shares_a_person_is_tested():
    data = dataset([*np.arange(24) // 3, 8, 9, 10, 11], [*"abc" * 8, *"dddd"])
    train, tests = split(data, 0)
    assert [{*data.cameras[p]} | {*data.cameras[g]} for p, g in tests] == [
        {*"ab"},
        {*"ac"},
        {*"bc"},
    ]
    assert not any(np.isin(data.ids[rows], data.ids[train]).any() for t in tests for rows in t)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (dataset([0, 0, 1, 1], [*"abab"]), "at least 4 people"),
        (dataset(np.arange(8) // 2, "door"), "same-camera rule.*leave out the cameras"),
        (dataset(np.arange(8), [*"ab" * 4]), "no test person was seen by two cameras"),
    ],
)
def test_data_that_cannot_be_scored_is_refused_before_any_fit(data, message):
    with pytest.raises(ValueError, match=message):
        split(data, 0)


@pytest.mark.parametrize(
    ("name", "sizes"), [("viper", (632, 316, 316)), ("prid2011", (200, 100, 649))]
)
def test_standard_protocols_have_their_published_sizes(real_data, name, sizes):
    data = Dataset.open(real_data(name))
    train, [(probes, gallery)] = split(data, 0)
    assert (len(train), len(probes), len(gallery)) == sizes
    assert (set(data.cameras[probes]), set(data.cameras[gallery])) == ({"cam_a"}, {"cam_b"})
    assert set(data.ids[probes]) <= set(data.ids[gallery])
    assert not set(data.ids[train]) & set(data.ids[gallery])


def marked(roles):
    return Dataset("012345", [1, 1, 2, 2, 3, 3], [*"ababab"], roles=roles.split())


@pytest.mark.parametrize(
    ("roles", "probes", "gallery"),
    [
        ("train validation probe gallery gallery gallery", [2], [3, 4, 5]),
        ("train validation probe test test test", [2], [3, 4, 5]),
        ("train validation test test test test", [2, 4], [3, 5]),
    ],
)
def test_a_given_split_is_kept(roles, probes, gallery):
    train, [test] = split(marked(roles), 0)
    assert [rows.tolist() for rows in (train, *test)] == [[0], probes, gallery]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ("train train train train train train", "as query and gallery, or else as test"),
        ("train train gallery gallery gallery gallery", "as query and gallery"),
        ("train train train test test test", "the id '2' both trains and is tested"),
        ("train train query test test test", "each role must be one of"),
    ],
)
def test_a_given_split_that_cannot_be_right_is_refused(roles, message):
    with pytest.raises(ValueError, match=message):
        split(marked(roles), 0)
