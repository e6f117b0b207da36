import time

import numpy as np
import pytest

import selfreid
from selfreid import Identities
from selfreid.identities.memory import MOST_LOOKS


def arrays(path):
    with np.load(path) as file:
        return dict(file)


def test_people_and_settings_survive_a_restart(model, visit, tmp_path):
    people = Identities(model, transit={("a", "b"): (50, None)}, ttl=None, overlapping=[(1, 2)])
    known = visit(people, 0, "a", 0).person
    people.save(tmp_path / "people")
    again = visit(Identities.load(tmp_path / "people", model), 0, "b", 1e6)
    assert again.person == known
    assert visit(Identities.load(tmp_path / "people", model), 0, "b", 9).status == "new"
    assert visit(Identities.load(tmp_path / "people", model, transit={}), 0, "b", 9).person == known


@pytest.mark.parametrize("count", [0, 1])
def test_a_model_of_any_width_round_trips(visit, tmp_path, count):
    people = Identities(selfreid.Model(descriptor=None), max_distance=0.3)
    for _ in range(count):
        visit(people, 0, "a", 0)
    people.save(tmp_path / "people")
    loaded = Identities.load(tmp_path / "people", people.model)
    assert visit(loaded, 0, "a", 60).status == ["new", "matched"][count]


@pytest.mark.parametrize("clock_lost", [False, True])
def test_ids_are_not_reused_after_restoring_an_older_file(
    model, visit, tmp_path, monkeypatch, clock_lost
):
    people = Identities(model, false_accept=0.001)
    issued = [visit(people, 0, "a", 0).person]
    people.save(tmp_path / "old")
    if clock_lost:
        monkeypatch.setattr(time, "time_ns", lambda: 0)
    for _ in range(3):
        issued += [visit(people, person, "a", 10 * person).person for person in (1, 2)]
        people = Identities.load(tmp_path / "old", model)
    assert len(set(issued)) == 7 and max(issued) < 2**53


def test_forget_leaves_nothing_in_the_next_file(model, visit, tmp_path):
    people = Identities(model, false_accept=0.001)
    visit(people, 0, "a", 0)
    people.save(tmp_path / "before")
    people.forget(visit(people, 1, "b", 10).person)
    people.save(tmp_path / "after")
    before, after = arrays(tmp_path / "before"), arrays(tmp_path / "after")
    assert all(np.array_equal(before[name], after[name]) for name in before.keys() - {"header"})
    assert not people._linker.memory.looks[1:].any()


def test_a_rare_view_outlasts_many_alike(model, visit, tmp_path):
    people = Identities(model, false_accept=0.001)
    known = visit(people, 0, "a", 0).person
    people.merge(known, visit(people, 1, "a", 10).person)
    assert {visit(people, 0, "a", 10 * i).person for i in range(2, 20)} == {known}
    assert visit(people, 1, "a", 300).person == known
    for other in range(2, 12):
        people.merge(known, visit(people, other, "a", 300 + 10 * other).person)
    people.save(tmp_path / "people")
    assert len(arrays(tmp_path / "people")["looks"]) == MOST_LOOKS


@pytest.mark.parametrize("name", ["owners", "looks", "bias", "weights", "seen", "times"])
@pytest.mark.parametrize("damage", ["shorter", "wider", "negative"])
def test_a_damaged_array_is_refused(model, visit, tmp_path, name, damage):
    people = Identities(model, false_accept=0.001)
    for person in range(3):
        visit(people, person, "a", 10 * person)
    people.save(path := tmp_path / "people.npz")
    stored = arrays(path)
    array = stored[name]
    negative = array * np.nan if array.dtype.kind == "f" else -1 - array
    stored[name] = {"shorter": array[1:], "wider": np.c_[array, array], "negative": negative}[
        damage
    ]
    np.savez(path, **stored)
    with pytest.raises(ValueError, match="damaged"):
        Identities.load(path, model)


def test_other_files_are_refused(model, tmp_path):
    Identities(model).save(tmp_path / "people")
    with pytest.raises(ValueError, match="another model"):
        Identities.load(tmp_path / "people", selfreid.Model(descriptor=None))
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="wrong kind"):
        Identities.load(tmp_path / "model", model)
