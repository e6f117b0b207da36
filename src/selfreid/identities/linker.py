"""Who each live track is: deciding it, and keeping tracks and people in step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from selfreid._kernels import follow
from selfreid.arrays import Bools, Floats
from selfreid.identities.assignment import assign
from selfreid.identities.drift import Drift
from selfreid.identities.limits import Strictness
from selfreid.identities.memory import Memory, Person
from selfreid.identities.site import Site, slack

if TYPE_CHECKING:
    from selfreid._kernels.follow import Followed, Watch
    from selfreid.model import Model


class Sighting(NamedTuple):
    """Who a track is. `distance` is to the person that it matched, when it did."""

    person: int | None
    status: Literal["pending", "new", "matched", "unusable"]
    distance: float | None = None


PENDING = Sighting(None, "pending")
UNUSABLE = Sighting(None, "unusable")


class Spans(NamedTuple):
    """For how long, and how many, things are kept. They are keywords of `Identities`."""

    ttl: float
    track_timeout: float
    patience: float
    max_people: int


class Linker:
    """The state of `Identities`, which checks what is passed here and holds the lock."""

    def __init__(self, model: Model, strictness: Strictness, site: Site, spans: Spans) -> None:
        self.strictness, self.site, self.spans = strictness, site, spans
        self.memory = Memory(model.space)
        self.drifts: dict[str, Drift] = {}
        self._space = model.space
        self._watches: dict[str, Watch] = {}
        # An unfitted model's strangers may be too alike to notice a jump by a share of likeness.
        fixed = strictness.max_distance
        self._too_far = -1.0 if fixed is None or model.fitted else 1 - fixed / 2

    def frame(
        self, camera: str, names: list[str], rows: Floats, clean: Bools, time: float
    ) -> list[Sighting]:
        """Add a frame to its tracks, and decide those that are ready."""
        self.expire(time, camera)
        if not (watch := self._watches.get(camera)):
            watch = follow.Watch(camera, self.memory.changed, self.spans.patience, self._too_far)
            self._watches[camera] = watch
        width = self._space.width or rows.shape[1]
        tracks, ready, others = watch.advance(names, rows, width, clean, time)
        if ready:
            self._decide(ready, others)
        return [(track and not track.successor and track.sighting) or PENDING for track in tracks]

    def end_track(self, camera: str, name: str) -> Sighting:
        watch = self._watches.get(camera)
        if not watch or not (track := watch.tracks.get(name)):
            return UNUSABLE
        if track.crops and not track.person:
            self._decide([track], [], forced=True)
        watch.end(track)
        return track.sighting or UNUSABLE

    def merge(self, kept: Person, gone: Person) -> None:
        rivals = [(kept.tracks[c], gone.tracks[c]) for c in kept.tracks if c in gone.tracks]
        if any(a.last == b.last for a, b in rivals):
            raise ValueError(
                f"{kept.id} and {gone.id} are in one frame now, so they are two people"
            )
        for pair in rivals:
            self._end(min(pair, key=lambda track: track.last))
        for camera, track in gone.tracks.items():
            kept.tracks[camera], track.person = track, kept
            track.sighting = Sighting(kept.id, "matched", track.sighting.distance)
        self.memory.merge(kept, gone)

    def erase(self, person: Person) -> None:
        for track in list(person.tracks.values()):
            self._end(track)
        self.memory.remove(person)

    def make_room(self, extra: int) -> None:
        """Erase those away the longest, but nobody who is in view."""
        while len(self.memory.people) + extra > self.spans.max_people:
            if (person := self.memory.longest_unseen(self._in_view)) is None:
                return
            self.erase(person)

    def expire(self, time: float, camera: str | None) -> None:
        """End tracks by their own camera's clock, and erase people by anyone's."""
        ttl, timeout, _, _ = self.spans
        for name, watch in list(self._watches.items()):
            if camera in (name, None):
                watch.end_stale(time, timeout)
            elif abs(time - watch.clock) > ttl + timeout:
                watch.end_stale(time, ttl + timeout)
            if not watch.tracks:
                del self._watches[name]
        for person in self.memory.unseen(time, ttl):
            if not any(abs(time - track.last) <= timeout for track in person.tracks.values()):
                self.erase(person)

    def _decide(self, ready: list[Followed], others: list[Followed], forced: bool = False) -> None:
        """Say who the `ready` tracks are. Pending `others` may have a better claim."""
        matches = assign(ready, others, self.memory, self.site, self.strictness)
        new = []
        for track in ready:
            match, spare = matches.get(track), slack(track.last - track.start)
            if match and self.site.allows(match.person.seen, track.camera, track.start, spare):
                track.sighting = Sighting(match.person.id, "matched", match.distance)
                self._attach(track, match.person, match.group)
            elif not match or forced or track.overdue(self.spans.patience):
                new.append(track)
            # Otherwise it is too early to tell a clock that is out of step from two people.
        for track in new:
            self.make_room(1)
            person = self.memory.enrol()
            track.sighting = Sighting(person.id, "new")
            self._attach(track, person, person.id)

    def _attach(self, track: Followed, person: Person, group: int) -> None:
        camera = track.camera
        for other in list(person.tracks.values()):
            if not self.site.overlap(other.camera, camera):
                self._end(other)  # if it comes back it is decided again, so no id is in two places
        person.tracks[camera], person.seen[camera] = track, track.last
        track.person = person
        track.view = self.memory.add_view(person, camera, group, track.whole)
        if self._space.references is not None:
            drift = self.drifts.get(camera) or self.drifts.setdefault(camera, Drift(camera))
            drift.note(person.id)

    def _end(self, track: Followed) -> None:
        self._watches[track.camera].end(track)

    def _in_view(self, person: Person) -> bool:
        return any(track.last >= self._watches[c].clock for c, track in person.tracks.items())
