import sqlite3
from contextlib import closing

import numpy as np
import pytest
import staged
from staged import ids, on_disk, walk

from selfreid import Site


@pytest.fixture
def path(tmp_path):
    return tmp_path / "site.db"


def opened(path):
    return Site(path, staged.model(), learn="never")


def test_a_merge_survives_revision_and_restart(path):
    with opened(path) as site:
        (a,), (b,) = ids(site, {1: 0}, 0, 6), ids(site, {2: 1}, 20, 6)
        site.merge(a, b)
        assert ids(site, {2: 1}, 26, 1) == [a]
        site.learn()
        assert site.resolve(b) == a and site.count() == 1
    with opened(path) as site:
        assert ids(site, {3: 1}, 100, 6) == ids(site, {4: 0}, 120, 6) == [a]
        site.learn()
        assert site.resolve(b) == a and len(site.visits(b)) == 4


def test_two_in_one_frame_cannot_be_merged(path):
    with opened(path) as site:
        a, b = ids(site, {1: 0, 2: 1}, 0)
        with pytest.raises(ValueError, match="one frame"):
            site.merge(a, b)
        with pytest.raises(KeyError):
            site.merge(a, 5)
        assert site.count() == 2


def test_a_split_survives_revision_and_restart_until_it_is_merged(path):
    with opened(path) as site:
        (person,) = {ids(site, {track: 0}, 20 * track, 6)[0] for track in range(3)}
        new = site.split(site.visits()[2])
        assert ids(site, {2: 0}, 46, 1) == [new]
        site.learn()
        assert [visit.person for visit in site.visits()] == [person, person, new]
    with opened(path) as site:
        site.learn()
        assert [visit.person for visit in site.visits()] == [person, person, new]
        with pytest.raises(KeyError):
            site.split(site.visits()[0]._replace(track_id=9))
        site.merge(person, new)
        site.learn()
        assert site.count() == 1


def held_by(value, seen):
    """Every array and number that can be reached from an object of this package."""
    if id(value) in seen:
        return
    seen[id(value)] = value
    if isinstance(value, np.ndarray):
        base = value if not isinstance(value.base, np.ndarray) else value.base
        yield base.tobytes()[: 1 << 22]
    elif isinstance(value, int) and abs(value) < 1 << 63:
        yield np.int64(value).tobytes()
    elif isinstance(value, str):
        yield value.encode()
    elif isinstance(value, dict | list | tuple | set):
        for part in (*value, *(value.values() if isinstance(value, dict) else ())):
            yield from held_by(part, seen)
    elif type(value).__module__.startswith("selfreid"):
        for name in (*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())):
            yield from held_by(getattr(value, name, None), seen)


@pytest.mark.parametrize("in_view", [False, True])
def test_nothing_is_left_of_someone_forgotten(path, in_view):
    with opened(path) as site:
        (person,) = ids(site, {"their-track": 0}, 0, 6)
        site.count()
        held = site._service.site
        traces = [row.tobytes() for row in (*held.log.looks, *held.sample.codes[:4, -256:])]
        with closing(sqlite3.connect(path)) as db:
            traces += db.execute("SELECT look FROM looks").fetchone()
        for turn in range(1, 6):
            others = ids(site, {10 * turn + i: 1 + i for i in range(5)}, 10 * turn, 1.5)
            site.count()
        assert ids(site, {"their-track": 0}, 70) == [person]
        if not in_view:
            walk(site, {}, 80, 1)
        site.find(staged.figures()[0, 0], color="rgb", camera="door")
        traces += [b"their-track", np.int64(person).tobytes(), person.to_bytes(8, "big")]
        assert sum(trace in on_disk(path) for trace in traces) == 3

        site.forget(person)
        for found in (on_disk(path), b"".join(held_by(site, {}))):
            assert [i for i, trace in enumerate(traces) if trace in found] == []
        assert site.resolve(person) is None and site.count() == 5
        assert ids(site, {"their-track": 0}, 81) != [person]
        assert ids(site, {i: 1 + i for i in range(5)}, 100) == others
        with pytest.raises(KeyError):
            site.forget(person)


def test_erase_takes_old_visits_and_those_who_have_no_other(path):
    with opened(path) as site:
        gone, stays = ids(site, {"old-track": 0, 2: 1}, 0)
        assert ids(site, {3: 1}, 49) == [stays]
        site.erase(before=50)
        assert [visit[:4] for visit in site.visits()] == [(stays, "door", 3, 49)]
        assert site.resolve(gone) is None and b"old-track" not in on_disk(path)
        assert ids(site, {4: 0}, 70) != [gone]
