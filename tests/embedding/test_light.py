import copy
import warnings

import dusk
import lights
import numpy as np
import pytest

from selfreid import Gallery, Identities, Model, synthetic
from selfreid.embedding import light
from selfreid.identities import DriftWarning, Track, cluster
from selfreid.state import state

CHANGES = ["blue dusk", "street lamp", "grey", "infrared"]


@pytest.fixture(scope="module")
def fitted():
    return Model().fit(*synthetic.people(60, images=2), color="rgb")


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def tracks(name, people=30, seed=1):
    """Unseen people's crops in camera 0, under a simulated light."""
    crops = synthetic.people(people, cameras=1, images=4, seed=seed)[0]
    return np.reshape(lights.relit(crops, name, np.random.default_rng(0)), (people, 4, 128, 64, 3))


def means(model, passing, adapt=False):
    return np.array([dusk.mean(rows) for rows in dusk.passing(model, passing, 0, adapt)])


def unfamiliar(rows):
    return light.marks(rows)[:, 0]


@pytest.mark.filterwarnings("ignore::selfreid.identities.DriftWarning")
@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("adapt", [False, True])
def test_strangers_enrolled_in_a_new_light_are_not_taken_for_each_other(model, name, adapt):
    rows, gallery = means(model, tracks(name), adapt), Gallery(model)
    gallery.add(rows[:10], range(10))
    assert gallery.identify(rows[10:], 0.1).count(None) >= 17


def test_known_people_are_refused_with_one_warning_until_the_light_is_followed(model):
    name = "street lamp"
    gallery, known = Gallery(model), tracks(name, 10, seed=2)
    gallery.add(means(model, tracks("day", 10, seed=2)), range(10))
    with pytest.warns(DriftWarning, match="model.adapt") as caught:
        assert {key for _ in range(3) for key in gallery.identify(means(model, known))} == {None}
    assert len(caught) == 1
    means(model, tracks(name, 12), adapt=True)
    assert np.mean(np.array(gallery.identify(means(model, known), 0.1)) == range(10)) >= 0.6


def test_a_lamp_is_followed_after_a_few_people_and_so_is_its_going_out(model):
    for name in ("street lamp", "day"):
        assert np.median(unfamiliar(means(model, tracks(name, 9, seed=2)))) > 0.6
        means(model, tracks(name, 5), adapt=True)
        assert np.median(unfamiliar(means(model, tracks(name, 9, seed=2)))) < 0.45


@pytest.mark.parametrize("camera", [1, None])
def test_steady_light_is_familiar(model, camera):
    crops, _, cameras = synthetic.people(100, seed=1)
    rows, gallery = model.embed(crops[cameras == 1], color="rgb", camera=camera), Gallery(model)
    gallery.add(rows, range(100))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert gallery.identify(rows).count(None) <= 2
    assert np.median(unfamiliar(rows)) < 0.1


def test_marks_leave_unit_rows_that_depend_on_no_other_and_survive_storage(model, tmp_path):
    crops = [*tracks("grey", 1)[0], *tracks("day", 1)[0]]
    rows = model.embed(crops, color="rgb", camera=0)
    assert np.allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-6)
    assert np.array_equal(rows, [model.embed(crop, color="rgb", camera=0)[0] for crop in crops])
    assert light.marks(rows.astype(np.float16))[:4, :2].min() > 0.9
    model.save(tmp_path / "model.npz")
    loaded = Model.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.embed(crops, color="rgb", camera=0), rows)
    assert not model.embed(crops[0], [[5, 5, 5, 5]], color="rgb", camera=0).any()


def test_forgetting_people_keeps_the_light(model):
    means(model, tracks("street lamp", 8), adapt=True)
    before = means(model, tracks("day", 2))
    model.forget_passers()
    assert np.array_equal(means(model, tracks("day", 2)), before)


def test_people_who_keep_returning_do_not_move_the_mean_in_steady_light(model):
    before = state(model).embedder.means.offsets
    means(model, list(tracks("day", 4)) * 12, adapt=True)
    assert np.allclose(state(model).embedder.means.offsets, before, atol=1e-3 * abs(before).max())


@pytest.mark.parametrize("untracked", [None, -1, 2**64 - 1])
def test_crops_in_no_track_are_told_apart_by_likeness(model, untracked):
    crops = tracks("street lamp")[:, 0]
    ids = None if untracked is None else [untracked] * len(crops)
    model.adapt(crops, color="rgb", camera=0, track_ids=ids)
    assert np.median(unfamiliar(means(model, tracks("street lamp", 9, seed=2)))) < 0.3


def watch(people, passing, adapt=False, start=0):
    """The sightings of people who pass camera 0, one by one."""
    for number, rows in enumerate(dusk.passing(people.model, passing, 0, adapt), start):
        seen = [
            people.update([row], [number], camera=0, time=20 * number + frame)[0].person
            for frame, row in enumerate(rows)
        ]
        last = people.end_track(number, camera=0)
        assert set(seen) <= {None, last.person}
        yield last


@pytest.mark.parametrize("name", ["street lamp", "infrared"])
def test_linking_keeps_strangers_and_tracks_apart_and_warns_once(model, name):
    with pytest.warns(DriftWarning, match="camera '0'") as caught:
        sightings = list(watch(Identities(model), tracks(name)))
    assert len(caught) == 1
    assert len({sighting.person for sighting in sightings}) >= 27
    rows = dusk.passing(model, tracks(name), 0, False)
    with pytest.warns(DriftWarning, match="camera '0'"):
        found = cluster(model, [Track(0, e, 20 * n, 20 * n + 3) for n, e in enumerate(rows)])
    assert len(set(found)) >= 27


@pytest.mark.parametrize("idle", [True, False])
def test_what_adapt_holds_about_people_expires_with_the_ttl(model, idle):
    def held():
        return sum(len(f.passers.people) for f in state(model).embedder.means.followers.values())

    people = Identities(model, ttl=300)
    list(watch(people, tracks("day", 10), adapt=True))
    assert held() >= 8
    for time in range(200, 490, 5):
        if idle:
            people.expire(time)
        else:
            people.update([], [], camera=1, time=time)
        assert held() <= len(people)
    assert not state(model).embedder.means.followers


def test_the_rate_holds_on_ward_and_known_people_are_found_again(real_data):
    manifest = real_data("ward") / "manifest.csv"
    results = dusk.strangers(manifest, 1, CHANGES)
    results |= dusk.strangers(manifest, 1, ["day"], calibrated="blue dusk")
    for at_a_tenth, at_a_hundredth, live, offline, across, _ in results.values():
        assert max(at_a_tenth, live, offline, across) <= 0.15
        assert at_a_hundredth <= 0.015
    assert results["blue dusk", True][-1] > 0.5
