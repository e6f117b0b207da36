"""Joining obeys bonds, whatever the evidence says."""

import numpy as np
import pytest

from selfreid.embedding.linkage import directions
from selfreid.identities.bonds import Bonds
from selfreid.identities.evidence import Evidence, Limit
from selfreid.identities.joining import Timeline
from selfreid.identities.routes import Routes
from selfreid.identities.tracklets import Tracklets


def walkers(rng, people=12, cameras=3, pieces=4):
    """Each person passes each camera in one track of several tracklets."""
    person, camera, piece = np.indices((people, cameras, pieces)).reshape(3, -1)
    start = person * 5.0 + camera * 40 + piece * 2
    times = np.column_stack([start, start + 1.9])
    tracklets = Tracklets.of(camera, person * cameras + camera, times)._replace(unbroken=piece > 0)
    looks = rng.normal(size=(people, 64))[person] + 0.3 * rng.normal(size=(len(person), 64))
    return Timeline(tracklets, list("abc")), directions(looks.astype(np.float32)), person


def test_empty_bonds_change_nothing():
    timeline, looks, person = walkers(np.random.default_rng(0))
    free = timeline.join(looks, None, Evidence(), Limit())
    assert len(set(zip(free.person, person, strict=True))) == len(set(free.person)) == 12
    np.testing.assert_array_equal(
        timeline.join(looks, None, Evidence(), Limit(), None, Bonds()), free
    )


@pytest.mark.parametrize("limit", [None, Limit(), Limit(max_distance=3.0)])
@pytest.mark.parametrize("seed", range(5))
def test_bonds_hold_against_the_evidence(seed, limit):
    rng = np.random.default_rng(seed)
    timeline, looks, person = walkers(rng)
    said = rng.integers(0, 6, len(person))
    i, j = rng.integers(0, len(person), (2, 150))
    j = np.where(np.arange(150) % 2, j, np.minimum(i + 1, len(person) - 1))
    same = said[i] == said[j]
    bonds = Bonds((i[same], j[same]), (i[~same], j[~same]))
    joined = timeline.join(looks, None, Evidence(), limit, Routes({("a", "b"): (100, 200)}), bonds)
    np.testing.assert_array_equal(joined.person[i] == joined.person[j], same)
    np.testing.assert_array_equal(joined.of_visits[joined.visit], joined.person)
    cameras = timeline.tracklets.camera
    np.testing.assert_array_equal(
        timeline.tracklets.joined(joined.visit).camera[joined.visit], cameras
    )


def test_a_bond_disturbs_only_those_who_break_it():
    timeline, looks, person = walkers(np.random.default_rng(0))
    bonds = Bonds(different=(np.array([0]), np.array([8])))
    joined = timeline.join(looks, None, Evidence(), Limit(), None, bonds)
    assert joined.person[0] != joined.person[8]
    assert len(set(zip(joined.person, person, strict=True))) == len(set(joined.person)) == 13
    assert len(set(joined.person[:4])) == len(set(joined.person[8:12])) == 1


def test_contradictory_bonds_are_refused():
    timeline, looks, _ = walkers(np.random.default_rng(0))
    bonds = Bonds((np.array([0, 20]), np.array([20, 40])), (np.array([0]), np.array([40])))
    with pytest.raises(ValueError, match="both as one person and as different"):
        timeline.join(looks, None, Evidence(), Limit(), None, bonds)
