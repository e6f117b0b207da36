"""The people who are remembered: a few views of each, and where and when they were last seen."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreid._kernels import follow
from selfreid.arrays import Array, Floats
from selfreid.linkage import directions, track_bias
from selfreid.space import Space
from selfreid.storage import Stored

if TYPE_CHECKING:
    from selfreid._kernels.follow import Followed

MAX_VIEWS = 6


class View:
    """A person as one track showed them, in a `row` of the memory.

    `sum` is the track's own, until the track has ended and the row is up to date.
    People who were merged may look nothing alike, so their views stay in separate groups.
    """

    __slots__ = ("camera", "group", "person", "row", "sum")

    def __init__(self, person: Person, camera: str, group: int, row: int) -> None:
        self.person, self.camera, self.group, self.row = person, camera, group, row
        self.sum: Floats | None = None


class Person:
    __slots__ = ("id", "seen", "tracks", "views")

    def __init__(self, number: int) -> None:
        self.id = number
        self.views: list[View] = []
        self.seen: dict[str, float] = {}  # the last time in each camera
        self.tracks: dict[str, Followed] = {}  # by camera, those that have not ended


class Memory:
    """People, with all their views in one matrix: of int16, since a decision reads them all.

    The rows of the `changed` people are out of date until `refresh`.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self.people: dict[int, Person] = {}
        self.changed: dict[int, Person] = {}
        self.views: list[View] = []
        self._looks = np.zeros((0, space.width or 0), np.int16)
        self._bias = np.zeros(0, np.float32)
        self._last = np.zeros(0)  # no later than when each row's person was last seen
        self._earliest, self._latest = -math.inf, math.inf  # bounds of `_last`
        self._last_id = 0

    def enrol(self) -> Person:
        """A person with no view yet.

        The id is the wall clock's microsecond, so that no restart can issue it again.
        """
        self._last_id = max(self._last_id + 1, time.time_ns() // 1000)
        person = self.people[self._last_id] = Person(self._last_id)
        return person

    def add_view(self, person: Person, camera: str, group: int, total: Floats) -> View:
        """A view that follows a track's `total`. It may displace the person's least needed one."""
        row = len(self.views)
        if row == len(self._looks):
            room = (0, row + 64)
            self._looks = np.pad(self._looks.reshape(row, len(total)), (room, (0, 0)))
            self._bias, self._last = np.pad(self._bias, room), np.pad(self._last, room)
        view = View(person, camera, group, row)
        view.sum = total
        self._catch_up(view)
        self.views.append(view)
        person.views.append(view)
        self._thin(person)
        return view

    def merge(self, kept: Person, gone: Person) -> None:
        """Give the views and times of `gone` to `kept`."""
        for camera, last in gone.seen.items():
            kept.seen[camera] = max(last, kept.seen.get(camera, last))
        for view in gone.views:
            view.person = kept
        kept.views, gone.views = kept.views + gone.views, []
        self.remove(gone)
        self._thin(kept)

    def remove(self, person: Person) -> None:
        """Drop a person, and overwrite their rows."""
        del self.people[person.id]
        self.changed.pop(person.id, None)
        for view in person.views:
            self._drop(view)
        person.views.clear()

    def _thin(self, person: Person) -> None:
        """Drop the older of the two views that are most alike, until few enough remain."""
        self.changed[person.id] = person
        while len(person.views) > MAX_VIEWS:
            looks = self.looks(person.views)
            alike = np.einsum("ik,jk->ij", looks, looks)
            alike[np.tri(len(looks), dtype=bool)] = -2
            self._drop(person.views.pop(int(alike.max(axis=1).argmax())))

    def _drop(self, view: View) -> None:
        moved = self.views.pop()
        for array in (self._looks, self._bias, self._last):
            array[view.row] = array[moved.row]
            array[moved.row] = 0
        if moved is not view:
            self.views[view.row], moved.row = moved, view.row
        view.sum = None

    def looks(self, views: Iterable[View]) -> Floats:
        """The present direction of each view."""
        sums = [self._looks[view.row] if view.sum is None else view.sum for view in views]
        return directions(np.array(sums, np.float32))

    def refresh(self, people: list[Person], probes: list[Floats]) -> tuple[Array, Floats]:
        """Bring these people's rows up to date. Returns the sums `probes` as rows, and biases.

        Both need the model's references, which are thus read once.
        """
        views, sums = [], []
        for person in people:
            del self.changed[person.id]
            for view in person.views:
                if view.sum is not None:
                    views.append(view)
                    sums.append(view.sum)
        sums += probes
        if not sums:
            return self._looks[:0], self._bias[:0]
        shape = len(sums), len(sums[0])
        unit, fixed = np.empty(shape, np.float32), np.empty(shape, np.int16)
        follow.looks(sums, unit, fixed)
        bias = track_bias(self._space, unit)
        for index, view in enumerate(views):
            self._looks[view.row], self._bias[view.row] = fixed[index], bias[index]
            track = view.person.tracks.get(view.camera)
            if track is None or track.view is not view:
                view.sum = None
        return fixed[len(views) :], bias[len(views) :]

    def distances(self, probes: Array, bias: Floats) -> Floats:
        """The `track_distances` from each probe to each of `views`."""
        count = len(self.views)
        out = np.empty((len(probes), count), np.float32)
        follow.distances(probes, bias, self._looks[:count], self._bias[:count], out)
        return out

    def unseen(self, now: float, seconds: float) -> list[Person]:
        """Those last seen more than `seconds` from `now`, either way: a clock can be set back."""
        if now - seconds <= self._earliest and self._latest <= now + seconds:
            return []
        rows = np.flatnonzero(np.abs(self._last[: len(self.views)] - now) > seconds).tolist()
        views = [self.views[row] for row in rows]
        gone = [view.person for view in views if abs(self._catch_up(view) - now) > seconds]
        last = self._last[: len(self.views)]
        self._earliest, self._latest = float(last.min(initial=now)), float(last.max(initial=now))
        return list(dict.fromkeys(gone))

    def longest_unseen(self, spared: Callable[[Person], bool]) -> Person | None:
        """The person who has been away the longest, of those who are not `spared`."""
        last = self._last[: len(self.views)].copy()
        while last[row := int(last.argmin())] < math.inf:
            view = self.views[row]
            if last[row] != (seen := self._catch_up(view)):
                last[row] = seen
            elif spared(view.person):
                last[row] = math.inf
            else:
                return view.person
        return None

    def _catch_up(self, view: View) -> float:
        last = self._last[view.row] = max(view.person.seen.values())
        self._earliest, self._latest = min(self._earliest, last), max(self._latest, last)
        return last

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A copy of everything, for `storage.write`."""
        self.refresh(list(self.changed.values()), [])
        people = self.people.values()
        views = [view for person in people for view in person.views]
        seen_by = [camera for person in people for camera in person.seen]
        number = {camera: i for i, camera in enumerate(sorted(set(seen_by)))}
        rows = np.array([view.row for view in views], np.int64)
        view_columns = (
            [view.person.id for view in views],
            [number[view.camera] for view in views],
            [view.group for view in views],
        )
        seen_columns = [p.id for p in people for _ in p.seen], [number[c] for c in seen_by]
        return {"cameras": list(number), "last_id": self._last_id}, {
            "views": np.array(view_columns, np.int64).T.copy(),
            "looks": self._looks.take(rows, axis=0),
            "bias": self._bias[rows],
            "seen": np.array(seen_columns, np.int64).T.copy(),
            "times": np.array([last for p in people for last in p.seen.values()], np.float64),
        }

    def restore(self, stored: Stored) -> int | None:
        """Take in what `contents` gave. Returns the width of a view, if there is any."""
        cameras, last_id = stored.field("cameras", list), stored.field("last_id", int)
        views = stored.array("views", np.int64, None, 3)
        seen = stored.array("seen", np.int64, None, 2)
        looks = stored.array("looks", np.int16, len(views), self._space.width)
        bias = stored.array("bias", np.float32, len(views))
        times = stored.array("times", np.float64, len(seen))
        stored.require(all(type(name) is str for name in cameras), "a camera's name is not text")
        stored.require(0 <= last_id < 1 << 62, "last_id is out of range")
        ids, counts = np.unique(views[:, 0], return_counts=True)
        places = np.append(views[:, 1], seen[:, 1])
        stored.require(((ids > 0) & (ids <= last_id)).all(), "an id is out of range")
        stored.require(((places >= 0) & (places < len(cameras))).all(), "a camera is unknown")
        stored.require(
            np.array_equal(ids, np.unique(seen[:, 0]))
            and (counts <= MAX_VIEWS).all()
            and (looks.size or not len(ids)),
            "a person has no views, or too many",
        )

        self.people = {number: Person(number) for number in ids.tolist()}
        for number, camera, last in zip(*seen.T.tolist(), times.tolist(), strict=True):
            self.people[number].seen[cameras[camera]] = last
        for row, (number, camera, group) in enumerate(zip(*views.T.tolist(), strict=True)):
            person = self.people[number]
            person.views.append(view := View(person, cameras[camera], group, row))
            self.views.append(view)
        latest = np.full(len(ids), -np.inf)
        np.maximum.at(latest, ids.searchsorted(seen[:, 0]), times)
        self._looks, self._bias, self._last = looks, bias, latest[ids.searchsorted(views[:, 0])]
        # Ids that followed the saved ones are lost. A wall clock that has been set back would not
        # pass them, so leap over them.
        behind = time.time_ns() // 1000 <= last_id
        self._last_id = last_id + behind * ((1 << 40) + int.from_bytes(os.urandom(5), "big"))
        return looks.shape[1] if len(looks) else None
