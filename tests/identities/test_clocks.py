"""Wrong times erase nobody, and stop nobody from being recognised."""

import time

import pytest

from selfreid import Identities
from selfreid.identities import ClockWarning

NOW = 1.8e9


@pytest.fixture
def people(model):
    return Identities(model, false_accept=0.001)


@pytest.fixture
def known(people, visit):
    return [visit(people, person, "a", NOW + 10 * person).person for person in range(5)]


@pytest.mark.parametrize("camera", "ab")
@pytest.mark.parametrize("wrong", [0, NOW - 3600, NOW + 3600, 2 * NOW])
def test_one_frame_with_a_wrong_time(people, known, visit, camera, wrong):
    with pytest.warns(ClockWarning, match=f"camera '{camera}'"):
        people.update([], [], camera=camera, time=wrong)
        assert visit(people, 1, "a", NOW + 60).person == known[1]
    assert visit(people, 2, camera, NOW + 70).person == known[2]
    assert list(people) == known


@pytest.mark.parametrize("error", [-3600, 3600])
def test_one_camera_an_hour_off(people, known, visit, error):
    way = "ahead of" if error > 0 else "behind"
    with pytest.warns(ClockWarning, match=rf"camera 'b' is 3,[56]\d\d s {way}") as caught:
        for person in range(5):
            start = NOW + 60 + 20 * person
            assert visit(people, person, "b", start + error).person == known[person]
            assert visit(people, person, "a", start + 10).person == known[person]
    assert len(caught) == 1 and list(people) == known


@pytest.mark.parametrize("step", [-NOW, -3600, -30, 3600])
def test_a_clock_that_steps_while_someone_is_in_view(people, known, walk, visit, step):
    walk(people, {9: 0}, "a", NOW + 60)
    with pytest.warns(ClockWarning):
        assert {s.person for (s,) in walk(people, {9: 0}, "a", NOW + 62 + step)} == {known[0]}
    assert visit(people, 3, "a", NOW + 80 + step).person == known[3]
    people.expire(NOW + 90 + step)
    assert list(people) == known


def test_the_machines_clock_shows_a_step_in_an_empty_room(people, known, visit, monkeypatch):
    for second in range(50, 70):
        monkeypatch.setattr(time, "monotonic", lambda now=second: now)
        people.update([], [], camera="a", time=NOW + second)
    with pytest.warns(ClockWarning, match="3,60"):
        assert visit(people, 3, "a", NOW + 3670).person == known[3]


def test_a_quiet_spell_is_believed_once_it_lasts(people, known, visit):
    late = visit(people, 0, "a", NOW + 4000)
    assert late.status == "new" and list(people) == [late.person]


@pytest.mark.parametrize("start", [0, 1000 * NOW])
def test_milliseconds_are_refused(people, crowd, start):
    with pytest.raises(ValueError, match="milliseconds"):
        for frame, row in enumerate(people.model.embed(crowd([0] * 40), camera="a")):
            people.update(row, [1], camera="a", time=start + 40 * frame)


@pytest.mark.parametrize("step", [6, 60, 200.5])
def test_a_slow_camera_names_its_tracks(model, crowd, step):
    people = Identities(model, track_timeout=5 if step < 100 else 300)
    rows = model.embed(crowd([0] * 40), camera="a")
    seen = [people.update(row, [1], camera="a", time=step * i)[0] for i, row in enumerate(rows)]
    assert {s.person for s in seen[1:]} == set(people) and len(people) == 1


def test_ids_stay_exact_after_a_boot_in_1970(people, known, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    for restart in range(1, 40):
        people.save(tmp_path / "people")
        people = Identities.load(tmp_path / "people", people.model)
        known.append(visit(people, 10 + restart, "a", NOW + 50 + 5 * restart).person)
    assert len(set(known)) == 44 and max(known) - min(known) < 2**40
