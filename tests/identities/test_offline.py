import numpy as np
import pytest

from selfreid.identities import Track, cluster


@pytest.fixture
def track(model, crowd):
    def make(person, camera, start, length=5):
        return Track(camera, model.embed(crowd([person] * 4), camera=None), start, start + length)

    return make


def test_people_are_numbered_as_they_appear_whatever_the_order(model, track):
    blank = Track("a", np.zeros((2, model.dim)), 0, 1)
    tracks = [track(7, "b", 50), track(8, "a", 20), blank, track(7, "a", 10), track(8, "a", 90)]
    assert cluster(model, tracks) == [1, 2, None, 1, 2]
    assert cluster(model, reversed(tracks)) == [2, 1, None, 2, 1]
    assert cluster(model, []) == [] and cluster(model, [blank]) == [None]


def test_tracks_seen_together_are_not_joined_through_a_third(model, track):
    a, b, c = cluster(model, [track(0, "a", 0), track(0, "a", 5), track(0, "b", 60)])
    assert a != b and c in (a, b)


def test_overlap_and_transit_are_obeyed(model, track):
    at_once, later = [track(0, "a", 0), track(0, "b", 1)], [track(0, "a", 0), track(0, "b", 99)]
    assert cluster(model, at_once) == [1, 2]
    assert cluster(model, at_once, overlapping=[("a", "b")]) == [1, 1]
    assert cluster(model, later, transit={("a", "b"): (2, 60)}) == [1, 2]
    assert cluster(model, later, transit={("b", "a"): (2, 60)}) == [1, 1]


def test_thousands_of_tracks_and_a_person_with_hundreds(model, track):
    truth = np.random.default_rng(0).integers(-100, 900, 3000).clip(0).tolist()
    found = cluster(
        model, [track(p, "ab"[i % 2], 10 * i) for i, p in enumerate(truth)], false_accept=0.01
    )
    assert len(set(found)) == len(set(truth)) == len(set(zip(found, truth, strict=True)))


def test_a_bad_track_is_named(model, track):
    with pytest.raises(ValueError, match="track 1: end"):
        cluster(model, [track(0, "a", 0), track(0, "a", 9, length=-1)])
    with pytest.raises(ValueError, match="track 0: embeddings"):
        cluster(model, [Track("a", np.ones((1, 3)), 0, 1)])
