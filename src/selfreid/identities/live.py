"""`Identities`: tracks become people as the frames arrive."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from selfreid import storage
from selfreid.arrays import UNCONFIRMED, Floats, finite_number, whole_number
from selfreid.identities.assignment import assign
from selfreid.identities.boxes import covered
from selfreid.identities.checks import duration, label, track_names
from selfreid.identities.drift import Drift
from selfreid.identities.following import PENDING, UNUSABLE, Followed, Sighting
from selfreid.identities.limits import FALSE_ACCEPT, Strictness
from selfreid.identities.memory import Memory, Person
from selfreid.identities.site import Site, slack

if TYPE_CHECKING:
    from selfreid.model import Model

# The work under these holds the GIL anyway, so all instances can share them. A fork waits for
# both, and the child never sees half a change.
_changing, _saving = threading.RLock(), threading.RLock()
for _lock in (_changing, _saving):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Identities:
    """Gives each track the id of a remembered person, or a new id.

    A track is a (camera, track id), and times are seconds. Any thread may call any method.
    ``len``, ``in`` and iteration are over the ids of the people remembered.

    Args:
        false_accept: the chance that a stranger's track is given a remembered person's id.
        max_distance: a fixed limit to use instead.
        ttl: how long a person is remembered after they were last seen.
        track_timeout: how long a track may go unseen before it has ended.
        patience: the longest that a track with good crops stays pending.
        max_people: how many are remembered. Those away the longest go first.
        transit: ``{(from camera, to camera): (least, most seconds)}``. Other routes are free.
        overlapping: groups of cameras that can see one person at once, or True for all.
    """

    def __init__(
        self,
        model: Model,
        *,
        false_accept: float = FALSE_ACCEPT,
        max_distance: float | None = None,
        ttl: float | None = 1800,
        track_timeout: float = 5,
        patience: float = 2,
        max_people: int = 10_000,
        transit: Any = None,
        overlapping: Any = (),
    ) -> None:
        self._strictness = Strictness(model, false_accept, max_distance)
        self._site = Site(transit, overlapping)
        self._ttl = duration(ttl, "ttl")
        self._timeout = duration(track_timeout, "track_timeout")
        self._patience = duration(patience, "patience")
        self._max_people = whole_number(max_people, "max_people")
        self.model = model
        self._space, self._fingerprint = model.space, model.fingerprint
        self._dim = self._space.dim  # None until the first row, if the model takes any width
        fixed = self._strictness.max_distance
        self._too_far = -1.0 if fixed is None or model.fitted else 1 - fixed / 2
        self._memory = Memory(self._space)
        self._tracks: dict[str, dict[str, Followed]] = {}
        self._clocks: dict[str, float] = {}  # the time of each camera's latest frame
        self._drifts: dict[str, Drift] = {}

    def __len__(self) -> int:
        return len(self._memory.people)

    def __contains__(self, person: object) -> bool:
        return person in self._memory.people

    def __iter__(self) -> Iterator[int]:
        with _changing:
            return iter(list(self._memory.people))

    def __repr__(self) -> str:
        return f"<Identities of {len(self)} people>"

    def update(
        self,
        embeddings: Any,
        track_ids: Any,
        *,
        camera: Any,
        time: float,
        boxes: Any = None,
        box_format: str = "xyxy",
    ) -> list[Sighting]:
        """Take in one frame of one camera, and say who each row is.

        With `boxes`, a crop that another box covers is not used as evidence. The track id -1 is no
        track, and stays pending.
        """
        self._check_model()
        camera, time = label(camera, "camera"), finite_number(time, "time")
        with _changing:
            rows = self._space.rows(embeddings, "embeddings", self._dim)
            usable = self._space.usable(rows, "embeddings").tolist()
            names = track_names(track_ids, len(rows))
            hidden = [False] * len(rows) if boxes is None else covered(boxes, box_format)
            if len(hidden) != len(rows):
                raise ValueError(f"there are {len(rows)} embeddings but {len(hidden)} boxes")
            self._expire(time, camera)
            if names:
                self._dim = rows.shape[1]
            clean = [good and not bad for good, bad in zip(usable, hidden, strict=True)]
            tracks = self._follow(camera, names, rows, clean, time)
            sightings = [
                (PENDING if not track or track.successor else track.sighting) if good else UNUSABLE
                for track, good in zip(tracks, usable, strict=True)
            ]
            drift = self._drifts.get(camera)
            warning = drift.check(self._memory) if drift else None
        if warning:
            warnings.warn(warning, stacklevel=2)
        return sightings

    def end_track(self, track_id: Any, *, camera: Any) -> Sighting:
        """End a track, and say who it was. A pending track is decided on the evidence so far.

        A track that had no good crop, or is not known, is "unusable".
        """
        self._check_model()
        camera, name = label(camera, "camera"), label(track_id, "track_id")
        with _changing:
            track = self._tracks.get(camera, {}).get(name)
            if track is None:
                return UNUSABLE
            if track.crops and not track.person:
                self._decide([track], [], forced=True)
            self._end(track)
            return track.sighting if track.crops else UNUSABLE

    def merge(self, keep: int, other: int) -> None:
        """Make `other` the same person as `keep`. The id `other` is never given again."""
        with _changing:
            kept, gone = self._person(keep), self._person(other)
            if kept is gone:
                return
            rivals = [(kept.tracks[c], gone.tracks[c]) for c in kept.tracks if c in gone.tracks]
            if any(a.last == b.last for a, b in rivals):
                raise ValueError(f"{keep} and {other} are in one frame now, so they are two people")
            for pair in rivals:
                self._end(min(pair, key=lambda track: track.last))
            for camera, track in gone.tracks.items():
                kept.tracks[camera], track.person = track, kept
                track.sighting = Sighting(kept.id, "matched", track.sighting.distance)
            self._memory.merge(kept, gone)

    def forget(self, person: int) -> None:
        """Erase all that is held about a person. If still in view, they start again as pending."""
        with _changing:
            self._erase(self._person(person))

    def expire(self, time: float) -> None:
        """Erase everyone whose `ttl` has passed, as `update` does. For when no frames arrive."""
        time = finite_number(time, "time")
        with _changing:
            self._expire(time, None)

    def save(self, path: storage.Path) -> None:
        """Write the people and the settings atomically. Tracks in progress are not written."""
        self._check_model()
        settings = {
            "false_accept": self._strictness.false_accept,
            "max_distance": self._strictness.max_distance,
            "ttl": self._ttl,
            "track_timeout": self._timeout,
            "patience": self._patience,
            "max_people": self._max_people,
            **self._site.fields(),
        }
        with _saving:  # or an earlier save could finish last, and bring back someone forgotten
            with _changing:
                fields, arrays = self._memory.contents()
            storage.write(
                path, "identities", self._fingerprint, {"settings": settings, **fields}, arrays
            )

    @classmethod
    def load(cls, path: storage.Path, model: Model, **settings: Any) -> Identities:
        """Read what was saved with this very model. Keywords replace the saved settings."""
        Strictness(model, FALSE_ACCEPT, 0)
        stored = storage.Stored(path, "identities", model.fingerprint)
        saved = stored.field("settings", dict)
        try:
            saved["transit"] = {(a, b): (least, most) for a, b, least, most in saved["transit"]}
            cls(model, **saved)
        except (KeyError, TypeError, ValueError) as error:
            stored.require(False, f"its settings are wrong ({error})")
        if "false_accept" in settings:
            saved["max_distance"] = None
        people = cls(model, **{**saved, **settings})
        width = people._memory.restore(stored)
        people._dim = people._dim or width
        people._make_room(0)
        return people

    def _check_model(self) -> None:
        if self.model.fingerprint != self._fingerprint:
            raise ValueError(
                "the model has been refitted, so the people remembered no longer compare with new "
                "embeddings: start a new Identities"
            )

    def _person(self, number: int) -> Person:
        if number not in self._memory.people:
            raise KeyError(f"person {number!r} is not remembered")
        return self._memory.people[number]

    def _follow(
        self, camera: str, names: list[str], rows: Floats, clean: list[bool], time: float
    ) -> list[Followed | None]:
        """Add a frame to its tracks, and decide those that are ready. Returns each row's track."""
        known, changed = self._tracks.setdefault(camera, {}), self._memory.changed
        self._clocks[camera] = time
        tracks = list(map(known.get, names))
        ready: list[Followed] = []
        others: list[Followed] = []
        for row, track in enumerate(tracks):
            if track is None:
                if (name := names[row]) == UNCONFIRMED:
                    continue
                width = self._space.width or rows.shape[1]
                track = tracks[row] = known[name] = Followed(camera, name, time, width)
            track.tick(time)
            if clean[row]:
                track.take(rows, row, self._too_far)
            if successor := track.successor:
                if successor.frames > 1 and successor.ready(self._patience):
                    self._end(track)
                    tracks[row] = known[track.name] = successor
                    ready.append(successor)
            elif person := track.person:
                person.seen[camera] = track.last
                changed[person.id] = person
            elif track.crops:
                (ready if track.ready(self._patience) else others).append(track)
        if ready:
            self._decide(ready, others)
        return tracks

    def _decide(self, ready: list[Followed], others: list[Followed], forced: bool = False) -> None:
        """Say who the `ready` tracks are. Pending `others` may have a better claim."""
        matches = assign(ready, others, self._memory, self._site, self._strictness)
        new = []
        for track in ready:
            match, spare = matches.get(track), slack(track.last - track.start)
            if match and self._site.allows(match.person.seen, track.camera, track.start, spare):
                track.sighting = Sighting(match.person.id, "matched", match.distance)
                self._attach(track, match.person, match.group)
            elif not match or forced or track.overdue(self._patience):
                new.append(track)
            # Otherwise it is too early to tell a clock that is out of step from two people.
        for track in new:
            self._make_room(1)
            person = self._memory.enrol()
            track.sighting = Sighting(person.id, "new")
            self._attach(track, person, person.id)

    def _attach(self, track: Followed, person: Person, group: int) -> None:
        camera = track.camera
        for other in list(person.tracks.values()):
            if not self._site.overlap(other.camera, camera):
                self._end(other)  # if it comes back it is decided again, so no id is in two places
        person.tracks[camera], person.seen[camera] = track, track.last
        track.person = person
        track.view = self._memory.add_view(person, camera, group, track.sums[1])
        if self._space.references is not None:
            drift = self._drifts.get(camera) or self._drifts.setdefault(camera, Drift(camera))
            drift.note(person.id)

    def _end(self, track: Followed) -> None:
        del self._tracks[track.camera][track.name]
        if person := track.person:
            del person.tracks[track.camera]
            self._memory.changed[person.id] = person

    def _erase(self, person: Person) -> None:
        for track in list(person.tracks.values()):
            self._end(track)
        self._memory.remove(person)

    def _make_room(self, extra: int) -> None:
        """Erase those away the longest, but nobody who is in view."""
        while len(self) + extra > self._max_people:
            if (person := self._memory.longest_unseen(self._in_view)) is None:
                return
            self._erase(person)

    def _in_view(self, person: Person) -> bool:
        return any(track.last >= self._clocks[camera] for camera, track in person.tracks.items())

    def _expire(self, time: float, camera: str | None) -> None:
        """End tracks by their own camera's clock, and erase people by anyone's."""
        for name, tracks in list(self._tracks.items()):
            if not tracks:
                del self._tracks[name], self._clocks[name]
                continue
            if camera in (name, None):
                gone = [t for t in tracks.values() if abs(time - t.last) > self._timeout]
            elif abs(time - next(iter(tracks.values())).last) > self._ttl + self._timeout:
                gone = [
                    t for t in tracks.values() if abs(time - t.last) > self._ttl + self._timeout
                ]
            else:
                continue
            for track in gone:
                self._end(track)
        for person in self._memory.unseen(time, self._ttl):
            if not any(abs(time - t.last) <= self._timeout for t in person.tracks.values()):
                self._erase(person)
