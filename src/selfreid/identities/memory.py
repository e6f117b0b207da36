"""The people who are remembered: a few views of each, and where and when they were last seen."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreid.arrays import Array, Floats
from selfreid.linkage import directions, track_bias, track_distances
from selfreid.space import Space
from selfreid.storage import Stored

if TYPE_CHECKING:
    from selfreid.identities.following import Followed

MAX_VIEWS = 6


class View:
    """A person as one track showed them. `look` is the track's own sum until the track ends."""

    __slots__ = ("bias", "camera", "look", "open")

    def __init__(self, camera: str, look: Floats, bias: float | None = None) -> None:
        self.camera, self.look, self.bias = camera, look, bias
        self.open = False


class Person:
    __slots__ = ("id", "row", "seen", "tracks", "views")

    def __init__(self, number: int, row: int) -> None:
        self.id, self.row = number, row
        self.views: list[View] = []
        self.seen: dict[str, float] = {}  # the last time in each camera
        self.tracks: dict[str, Followed] = {}  # by camera, those that have not ended

    def thin(self) -> None:
        """Drop the older of the two views that are most alike, until few enough remain."""
        while len(self.views) > MAX_VIEWS:
            looks = directions(np.array([view.look for view in self.views]))
            alike = np.einsum("ik,jk->ij", looks, looks)
            alike[np.tri(len(looks), dtype=bool)] = -2
            self.views.pop(int(alike.max(axis=1).argmax()))


class Memory:
    """People, with the mean of each one's views in a row of one matrix.

    The rows of the `changed` people are out of date until `refresh`.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self.people: dict[int, Person] = {}
        self.changed: dict[int, Person] = {}
        self.by_row: list[Person] = []
        self._means = np.zeros((0, space.width or 0), np.float32)
        self._bias = np.zeros(0, np.float32)
        self._last = np.zeros(0)  # no later than when each row's person was last seen
        self._last_id = 0

    def enrol(self, width: int, seen: float, number: int | None = None) -> Person:
        """A person with no view yet.

        A new id is the wall clock's microsecond, so no restart can issue it again.
        """
        if number is None:
            number = self._last_id = max(self._last_id + 1, time.time_ns() // 1000)
        row = len(self.by_row)
        if row == len(self._means):
            extra = row + 64
            self._means = np.vstack(
                [self._means.reshape(row, width), np.zeros((extra, width), np.float32)]
            )
            self._bias, self._last = np.pad(self._bias, (0, extra)), np.pad(self._last, (0, extra))
        person = self.people[number] = self.changed[number] = Person(number, row)
        self.by_row.append(person)
        self._last[row] = seen
        return person

    def remove(self, person: Person) -> None:
        """Drop a person, and overwrite their vectors."""
        del self.people[person.id]
        self.changed.pop(person.id, None)
        moved = self.by_row.pop()
        for array in (self._means, self._bias, self._last):
            array[person.row] = array[moved.row]
            array[moved.row] = 0
        if moved is not person:
            self.by_row[person.row], moved.row = moved, person.row
        for view in person.views:
            view.look[:] = 0

    def refresh(self, people: list[Person], probes: Floats | None = None) -> Floats:
        """Bring these people's rows up to date. Returns the `track_bias` of `probes`.

        Both need the model's references, which are thus read once.
        """
        views = [view for p in people for view in p.views if view.open or view.bias is None]
        looks = [view.look for view in views] + ([] if probes is None else list(probes))
        bias = track_bias(self._space, directions(np.array(looks))) if looks else self._bias[:0]
        for view, value in zip(views, bias.tolist(), strict=False):
            view.bias = value
        for person in people:
            count = len(person.views)
            looks_of = directions(np.array([view.look for view in person.views]))
            self._means[person.row] = np.add.reduce(looks_of) / count
            self._bias[person.row] = sum(view.bias or 0 for view in person.views) / count
            self._last[person.row] = max(person.seen.values())
            self.changed.pop(person.id, None)
        return bias[len(views) :]

    def distances(self, probes: Floats, bias: Floats) -> Floats:
        """The mean distance from each probe to the views of each row's person."""
        count = len(self.by_row)
        return track_distances(probes, bias, self._means[:count], self._bias[:count])

    def unseen(self, now: float, seconds: float) -> list[Person]:
        """Those last seen more than `seconds` from `now`, either way: a clock can be set back."""
        rows = np.flatnonzero(np.abs(self._last[: len(self.by_row)] - now) > seconds)
        people = [self.by_row[row] for row in rows.tolist()]
        return [person for person in people if abs(self._catch_up(person) - now) > seconds]

    def longest_unseen(self, spared: Iterable[Person]) -> Person | None:
        """The person who has been away the longest, of all but `spared`."""
        last = self._last[: len(self.by_row)].copy()
        last[[person.row for person in spared]] = np.inf
        while last[row := int(last.argmin())] < np.inf:
            if last[row] == (seen := self._catch_up(self.by_row[row])):
                return self.by_row[row]
            last[row] = seen
        return None

    def _catch_up(self, person: Person) -> float:
        last = self._last[person.row] = max(person.seen.values())
        return last

    def contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A copy of everything, for `storage.write`."""
        self.refresh(list(self.changed.values()))
        people = list(self.people.values())
        cameras = sorted({camera for person in people for camera in person.seen})
        number = {camera: i for i, camera in enumerate(cameras)}
        views = [(i, view) for i, person in enumerate(people) for view in person.views]
        seen = [(i, *item) for i, person in enumerate(people) for item in person.seen.items()]
        looks = np.array([view.look for _, view in views], np.float32)
        return {"cameras": cameras, "last_id": self._last_id}, {
            "ids": np.array([person.id for person in people], np.int64),
            "views": np.array([(i, number[v.camera]) for i, v in views], np.int64).reshape(-1, 2),
            "looks": looks.reshape(len(views), self._means.shape[1]),
            "bias": np.array([view.bias for _, view in views], np.float32),
            "seen": np.array([(i, number[name]) for i, name, _ in seen], np.int64).reshape(-1, 2),
            "times": np.array([last for *_, last in seen], np.float64),
        }

    def restore(self, stored: Stored) -> int | None:
        """Take in what `contents` gave. Returns the width of a view, if there is any."""
        cameras, last_id = stored.field("cameras", list), stored.field("last_id", int)
        ids = stored.array("ids", np.int64, None).tolist()
        views, seen = (stored.array(name, np.int64, None, 2) for name in ("views", "seen"))
        looks = stored.array("looks", np.float32, len(views), self._space.width)
        bias = stored.array("bias", np.float32, len(views)).tolist()
        times = stored.array("times", np.float64, len(seen)).tolist()
        stored.require(all(type(name) is str for name in cameras), "a camera's name is not text")
        stored.require(
            len(set(ids)) == len(ids)
            and 0 <= min(ids, default=0) <= max(ids, default=0) <= last_id < 1 << 62,
            "its ids are out of range",
        )
        for table in (views, seen):
            stored.require(
                np.array_equal(np.unique(table[:, 0]), np.arange(len(ids)))
                and ((table[:, 1] >= 0) & (table[:, 1] < len(cameras))).all(),
                "a view or a time belongs to no person or camera",
            )
        stored.require(
            not ids
            or (
                looks.size
                and np.abs(looks).max() < 1e6
                and np.bincount(views[:, 0]).max() <= MAX_VIEWS
            ),
            "its views are out of range",
        )
        people = [self.enrol(looks.shape[1], 0, number) for number in ids]
        for (i, camera), last in zip(seen.tolist(), times, strict=True):
            people[i].seen[cameras[camera]] = last
        for (i, camera), look, value in zip(views.tolist(), looks, bias, strict=True):
            stored.require(cameras[camera] in people[i].seen, "a view has no time")
            people[i].views.append(View(cameras[camera], look.copy(), value))
        self.refresh(people)
        # Ids that followed the saved ones are lost. A wall clock that has been set back would not
        # pass them, so leap over them.
        behind = time.time_ns() // 1000 <= last_id
        self._last_id = last_id + behind * ((1 << 40) + int.from_bytes(os.urandom(5), "big"))
        return looks.shape[1] if ids else None
