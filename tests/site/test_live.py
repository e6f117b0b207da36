import gc
import os
import threading

import numpy as np
import pytest
import staged
from staged import ids, shot, walk

import selfreid
from selfreid import Site
from selfreid.identities import ClockWarning
from selfreid.site import Answers, Visit


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "site.db", staged.model(), learn="never") as opened:
        yield opened


def test_it_names_people_at_once_from_nothing(tmp_path):
    with Site(tmp_path / "site.db", learn="never") as site:
        people = ids(site, {1: 0, 2: 1, 3: 2}, 0, seconds=1.5)
        assert None not in people and len(set(people)) == 3 == site.count()
        assert not set(ids(site, {4: 3, 5: 4, 6: 5}, 20)) & set(people)
        assert not site.model.fitted


def test_people_who_return_have_their_ids_and_visits(site):
    a, b = ids(site, {1: 0, "x": 1}, 100)
    assert ids(site, {1: 1, 2: 0}, 200, camera="hall") == [b, a]
    assert site.visits(a) == [Visit(a, "door", 1, 100, 102.875), Visit(a, "hall", 2, 200, 202.875)]
    assert [visit.track_id for visit in site.visits(b)] == ["x", 1]
    assert (site.count(), site.count(start=150, camera="door")) == (2, 0)
    assert site.find(staged.figures()[1, 0], color="rgb", camera="door")[0].person == b


def test_a_camera_is_taken_on_and_the_given_model_is_left_alone(site):
    (person,) = ids(site, {1: 0}, 0)
    assert ids(site, {1: 0}, 30, camera="yard") == [person]
    assert "yard" in site.model.cameras and "yard" not in staged.model().cameras


def test_it_follows_the_light_and_takes_no_stranger_for_someone_else(site):
    before, people = site.model, []
    for turn in range(12):
        for step in range(16):
            frame, boxes = shot([2 * turn, 2 * turn + 1], step)
            given = {"track_ids": [2 * turn, 2 * turn + 1], "time": 20 * turn + step / 8}
            dusk = np.uint8(frame * (0.5, 0.35, 0.3))
            sightings = site.update(dusk, boxes, camera="door", color="rgb", **given)
        people += [sighting.person for sighting in sightings]
    assert len(set(people) - {None}) >= 22
    crops = np.uint8(staged.figures()[24:, 0] * (0.5, 0.35, 0.3))
    old, new = (one.embed(crops, color="rgb", camera="door") for one in (before, site.model))
    assert np.linalg.norm(new.mean(axis=0)) < 0.8 * np.linalg.norm(old.mean(axis=0))


def test_a_settled_track_is_described_four_times_a_second(site):
    walk(site, {1: 0}, 0, seconds=6)
    sample = site._service.site.sample
    before = sample.seen
    walk(site, {1: 0}, 6, seconds=10)
    assert 40 <= sample.seen - before <= 42


def test_a_track_id_that_passes_to_someone_else_does_not_pass_the_person_on(site):
    a, b = ids(site, {1: 0, 2: 1}, 0, seconds=8)
    assert ids(site, {1: 1, 2: 0}, 8) == [b, a]
    assert [visit.track_id for visit in site.visits(a)] == [1, 2]


def test_bad_boxes_and_unconfirmed_tracks_among_good_ones(site):
    (person,) = ids(site, {1: 0}, 0)
    frame, (box, other) = shot([0, 1], 23)
    for step, bad in enumerate(([np.nan] * 4, [5, 5, 5, 50], [900, 900, 950, 990])):
        given = {"track_ids": [1, 2, -1], "camera": "door", "time": 3 + step / 100, "color": "rgb"}
        sightings = site.update(frame, [box, bad, other], **given)
        assert [one[:2] for one in sightings][1:] == [(None, "unusable"), (None, "pending")]
        assert sightings[0].person == person
    assert site.update(frame, [], track_ids=[], camera="door", time=4, color="rgb") == []
    assert site.count() == 1


def test_single_crops_are_decided_by_end_track(site):
    people = []
    for track, person in enumerate([0, 1, 0]):
        crops = [staged.figures()[person, track], np.zeros((0, 4, 3), np.uint8)]
        given = {"track_ids": [track, 99], "camera": "door", "time": 50 * track, "color": "rgb"}
        assert site.update(crops, **given)[1].status == "unusable"
        people.append(site.end_track(track, camera="door").person)
    assert people[0] == people[2] != people[1]
    assert [visit.person for visit in site.visits()] == people
    assert site.end_track("unknown", camera="door").status == "unusable"


def test_someone_away_for_longer_than_ttl_is_new_even_after_revision(tmp_path):
    with Site(tmp_path / "site.db", staged.model(), learn="never", ttl=60) as site:
        first, soon, late = (ids(site, {time: 0}, time, seconds=6)[0] for time in (0, 40, 140))
        site.learn()
        assert site.resolve(first) == site.resolve(soon) != site.resolve(late)


def test_a_camera_with_a_wrong_clock_erases_nobody_and_keeps_its_own_times(tmp_path):
    with Site(tmp_path / "site.db", staged.model(), learn="never", keep=600) as site:
        (person,) = ids(site, {1: 0}, 0)
        walk(site, {1: 1}, 1e6, seconds=1, camera="hall")
        with pytest.warns(ClockWarning):
            walk(site, {}, 5, seconds=1)
        assert site.visits(camera="hall")[0].start == 1e6
        assert ids(site, {2: 0}, 1e6 + 30, camera="hall") == [person]
        site.learn()
        assert len(site.visits(person)) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"color": None}, "color"),
        ({"time": float("nan")}, "finite"),
        ({"time": 1.7e12}, "milliseconds"),
        ({"track_ids": [1, 1]}, "twice"),
        ({"track_ids": [1]}, "2 labels"),
        ({"camera": "\ud800"}, "surrogates"),
        ({"track_ids": ["\ud800", 2]}, "surrogates"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(site, change, message):
    people = ids(site, {1: 0, 2: 1}, 0)
    given = {"track_ids": [1, 2], "camera": "door", "time": 3, "color": "rgb"}
    with pytest.raises(ValueError, match=message):
        site.update(*shot([0, 1], 0), **given | change)
    assert ids(site, {1: 0, 2: 1}, 3) == people == [visit.person for visit in site.visits()]


@pytest.mark.parametrize(
    "keywords",
    [{"learn": "often"}, {"keep": -1}, {"ttl": "x"}, {"model": selfreid.Model(descriptor=None)}],
)
def test_bad_settings_make_no_file(tmp_path, keywords):
    with pytest.raises(ValueError):
        Site(tmp_path / "site.db", **keywords)
    assert not list(tmp_path.iterdir())


def test_cameras_may_call_from_their_own_threads(site):
    found = {}

    def watch(camera):
        found[camera] = ids(site, {1: 2 * camera, 2: 2 * camera + 1}, 0, 5, camera)
        site.count()

    threads = [threading.Thread(target=watch, args=(camera,)) for camera in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(found) == 4 and len(site.visits()) == 8


def test_a_closed_site_says_so(site):
    site.close()
    site.close()
    for call in (site.count, site.learn, lambda: walk(site, {1: 0}, 0), lambda: site.forget(1)):
        with pytest.raises(ValueError, match="closed"):
            call()


def test_a_site_that_is_dropped_is_stored_and_released(tmp_path):
    (person,) = ids(Site(tmp_path / "site.db", staged.model()), {1: 0}, 0)
    gc.collect()
    with Answers(tmp_path / "site.db") as answers:
        assert answers.resolve(person) == person
    Site(tmp_path / "site.db").close()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_refused(site):
    if not (child := os.fork()):
        try:
            site.count()
        except RuntimeError:
            site.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert ids(site, {1: 0}, 0) == [site.visits()[0].person]
