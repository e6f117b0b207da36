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
    from selfreid.identities.following import Followed

MAX_VIEWS = 6
UNIT = 32_767  # views are held as int16, since a decision's time goes on reading them all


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
    """People, with all their views in one matrix.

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

    def looks(self, views: Iterable[View], *more: Floats) -> Floats:
        """The present direction of each view, and of `more` sums."""
        sums = [self._looks[view.row] if view.sum is None else view.sum for view in views]
        return directions(np.array([*sums, *more], np.float32))

    def refresh(self, people: list[Person], *sums: Floats) -> tuple[Array, Floats]:
        """Bring these people's rows up to date. Returns `sums` as probes, and their biases.

        Both need the model's references, which are thus read once.
        """
        views = [view for person in people for view in person.views if view.sum is not None]
        fixed, bias = self._looks[:0], self._bias[:0]
        if views or sums:
            looks = self.looks(views, *sums)
            fixed, bias = np.rint(looks * UNIT).astype(np.int16), track_bias(self._space, looks)
        for index, view in enumerate(views):
            self._looks[view.row], self._bias[view.row] = fixed[index], bias[index]
            track = view.person.tracks.get(view.camera)
            if track is None or track.view is not view:
                view.sum = None
        for person in people:
            del self.changed[person.id]
        return fixed[len(views) :], bias[len(views) :]

    def distances(self, probes: Array, bias: Floats) -> Floats:
        """The `track_distances` from each probe to each of `views`."""
        count = len(self.views)
        out = np.empty((len(probes), count), np.float32)
        follow.products(probes, self._looks[:count], out)
        for row, own in zip(out, bias.tolist(), strict=True):
            row *= -2 / UNIT**2
            row -= self._bias[:count]
            row += 2 - own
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
        self.refresh(list(self.changed.values()))
        people = self.people.values()
        cameras = sorted({camera for person in people for camera in person.seen})
        number = {camera: i for i, camera in enumerate(cameras)}
        rows = [view.row for person in people for view in person.views]
        views = [(p.id, number[view.camera], view.group) for p in people for view in p.views]
        seen = [(person.id, number[camera]) for person in people for camera in person.seen]
        return {"cameras": cameras, "last_id": self._last_id}, {
            "views": np.array(views, np.int64).reshape(-1, 3),
            "looks": self._looks[rows],
            "bias": self._bias[rows],
            "seen": np.array(seen, np.int64).reshape(-1, 2),
            "times": np.array([last for p in people for last in p.seen.values()], np.float64),
        }

    def restore(self, stored: Stored) -> int | None:
        """Take in what `contents` gave. Returns the width of a view, if there is any."""
        cameras, last_id = stored.field("cameras", list), stored.field("last_id", int)
        views, seen = (
            stored.array("views", np.int64, None, 3),
            stored.array("seen", np.int64, None, 2),
        )
        looks = stored.array("looks", np.int16, len(views), self._space.width)
        bias = stored.array("bias", np.float32, len(views))
        times = stored.array("times", np.float64, len(seen)).tolist()
        stored.require(all(type(name) is str for name in cameras), "a camera's name is not text")
        stored.require(0 <= last_id < 1 << 62, "last_id is out of range")
        for (number, camera), last in zip(seen.tolist(), times, strict=True):
            stored.require(
                0 < number <= last_id and 0 <= camera < len(cameras), "an id or camera is unknown"
            )
            self.people.setdefault(number, Person(number)).seen[cameras[camera]] = last
        for row, (number, camera, group) in enumerate(views.tolist()):
            stored.require(
                number in self.people and 0 <= camera < len(cameras), "a view is of nobody"
            )
            self.views.append(View(self.people[number], cameras[camera], group, row))
            self.people[number].views.append(self.views[row])
        stored.require(
            all(0 < len(p.views) <= MAX_VIEWS and looks.size for p in self.people.values()),
            "a person has no views, or too many",
        )
        self._last = np.array([max(view.person.seen.values()) for view in self.views], np.float64)
        self._looks, self._bias = looks.copy(), bias.copy()
        # Ids that followed the saved ones are lost. A wall clock that has been set back would not
        # pass them, so leap over them.
        behind = time.time_ns() // 1000 <= last_id
        self._last_id = last_id + behind * ((1 << 40) + int.from_bytes(os.urandom(5), "big"))
        return looks.shape[1] if len(looks) else None
