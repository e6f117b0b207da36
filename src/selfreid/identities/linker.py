"""Who each live track is: deciding it, and keeping tracks and people in step."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import UNCONFIRMED, Array, among, whole_number
from selfreid.embedding.linkage import directions
from selfreid.identities import constants as c
from selfreid.identities.candidates import Probes, track_key
from selfreid.identities.checks import duration
from selfreid.identities.choosing import choose, unclaimed
from selfreid.identities.clocks import Clocks
from selfreid.identities.following import Frame, TrackState, compared
from selfreid.identities.memory import Memory
from selfreid.identities.routes import check_cameras
from selfreid.identities.scales import Scales
from selfreid.identities.sighting import PENDING, UNUSABLE, Sighting
from selfreid.identities.tracklets import FEWEST_CROPS

_NO_TRACK = int(UNCONFIRMED)


class Spans(NamedTuple):
    """For how long, and how many, things are kept. They are keywords of `Identities`."""

    ttl: float
    track_timeout: float
    patience: float
    max_people: int

    @classmethod
    def checked(cls, ttl: Any, track_timeout: Any, patience: Any, max_people: Any) -> Spans:
        times = map(duration, (ttl, track_timeout, patience), cls._fields)
        return cls._make([*times, whole_number(max_people, "max_people")])


class Linker:
    """The state of `Identities`, less its checks and its lock."""

    def __init__(self, scales: Scales, spans: Spans) -> None:
        self.spans = spans
        self.memory, self.clocks = Memory(), Clocks(spans.ttl, {})
        self.tracks: dict[str, dict[int | str, TrackState]] = {}
        self.in_view: dict[str, list[TrackState | None]] = {}  # by row of each camera's last frame
        self.entered: list[int] = []  # the slots that the latest call gave to tracks
        self.rewound: list[tuple[float, float]] = []  # since when, and by how much: for the caller
        self._segments = 0
        self.rely_on(scales)

    def rely_on(self, scales: Scales) -> None:
        """The caller brings the memory and the tracks' looks into their space."""
        self.scales, transits = scales, scales.evidence.transits
        offsets = dict(zip(transits.cameras, transits.offsets.tolist(), strict=True))
        moves = self.clocks.relearn(offsets)
        for track in self.every():
            track.rewind(-math.inf, moves[track.camera])

    def frame(self, frame: Frame) -> list[Sighting]:
        """Take in a frame, decide what can be decided, and say who each row is."""
        camera, timeout = frame.camera, self.spans.track_timeout
        check_cameras(len(self.clocks.cameras) + (camera not in self.clocks.cameras))
        self.clocks.check(camera, frame.time, timeout)
        tracks, clock = self.tracks.setdefault(camera, {}), self.clocks.cameras.get(camera)
        latest, step = (clock.last, clock.step) if clock else (None, None)
        going_on = {n for n in frame.names if n in tracks and tracks[n].last == latest}
        time = self.clocks.read(camera, frame.time, bool(going_on), self._rewind)
        self.entered = []
        patience = max(timeout, 3 * step if step else c.TRACK_GAP * 10)  # for a slow camera
        for track in list(tracks.values()):
            allowed = patience if track.name in going_on else timeout
            if abs(time - track.last) > allowed and track.name in tracks:
                self.end(track, asked=False)
        self.expire(self.clocks.now or 0, idle=False)

        seen = self._gather(frame, time, 1.9 * step if step else math.inf)
        present = [track for track in seen if track]
        if frame.may_decide:
            self._follow(present if frame.described is None else tracks.values())
            sparing = frame.described is not None
            if asking := {t for t in present if t.in_question(time, sparing)}:
                rivals = (t for t in present if t in asking or not (sparing and t.founded))
                self._decide([t for t in rivals if t.open and t.crops], present, time)
            self.commit(*(t for t in present if t.person is not None and t.complete))
        return [
            (track.answer if track else PENDING) if usable else UNUSABLE
            for track, usable in zip(seen, frame.usable.tolist(), strict=True)
        ]

    def glimpse(self, camera: str, edges: Array) -> None:
        """Move the tracks of a camera's last frame to these boxes, at the time of its clock."""
        time = self.clocks.cameras[camera].last or 0
        for track, box in zip(self.in_view[camera], edges, strict=True):
            if track:
                track.last, track.box = max(time, track.last), box

    def pass_by(self, camera: str, time: float) -> None:
        """Note a frame that has the tracks of the one before, and nothing new to show of them."""
        self.clocks.read(camera, time, True, self._rewind)

    def end(self, track: TrackState, asked: bool) -> Sighting:
        """End a track, and decide it on what there is. Unless `asked`, a scrap is nobody."""
        self._follow([track])
        brief = track.last - track.start < (c.FLICKER if track.previous is None else c.REFOUNDING)
        scrap = brief and bool(np.isfinite(track.box[0]) or track.previous is not None)
        scrap |= track.duplicate
        if track.open and track.crops:
            self._decide([track], [], track.last, final=True, enrol=asked or not scrap)
        del self.tracks[track.camera][track.name]
        if track.person is None or track.sighting is None:
            return UNUSABLE
        if scrap and track.founded and not asked:
            self._release(track)
            return UNUSABLE
        self.commit(track)
        if asked:  # its id may now be given to someone else
            visits = self.memory.visits[track.person]
            visits["track"][visits["track"] == track_key(track.name)] = 0
        return track.sighting

    def expire(self, time: float, idle: bool) -> None:
        """Erase whoever is past the ttl, and end the tracks of cameras that have fallen silent."""
        ttl, timeout = self.spans.ttl, self.spans.track_timeout
        for camera, tracks in self.tracks.items():
            last = self.clocks.cameras[camera].last if tracks else None
            if last is not None and time - last > timeout + (0 if idle else min(ttl, c.LEAP)):
                while tracks:
                    self.end(next(iter(tracks.values())), asked=False)
        if self.memory.last.min(initial=np.inf) < time - ttl:
            gone = set(np.flatnonzero(self.memory.last < time - ttl).tolist())
            for slot in gone - {t.person for t in self.every() if time - t.last <= timeout}:
                self.erase(slot)

    def erase(self, slot: int) -> None:
        for track in self.every():
            if slot in (track.person, track.previous):
                if track.person in (slot, None):
                    track.start_again()
                track.previous = track.before = None
        self.memory.remove(slot)

    def make_room(self, extra: int) -> None:
        """Erase those away the longest, but nobody who is in view."""
        if (excess := len(self.memory.slots) + extra - self.spans.max_people) > 0:
            last = self.memory.last.copy()
            for track in self.every():
                if track.person is not None and track.last >= (
                    self.clocks.cameras[track.camera].last or 0
                ):
                    last[track.person] = np.inf
            for slot in np.argsort(last, kind="stable")[: min(excess, np.isfinite(last).sum())]:
                self.erase(int(slot))

    def restart(self, track: TrackState) -> None:
        """Make a track a new question, as if it had just come."""
        track.start_again()
        self._segments += 1
        track.segment, track.previous, track.before = self._segments, None, None

    def discard(self, track: TrackState) -> None:
        """End a track with no decision, and keep nothing of it."""
        self.restart(track)
        del self.tracks[track.camera][track.name]
        self.purge()

    def purge(self) -> None:
        """Let go of the tracks that have ended."""
        for camera, seen in self.in_view.items():
            seen[:] = [t if t and self.tracks[camera].get(t.name) is t else None for t in seen]

    def rivals(self, kept: int, gone: int) -> list[tuple[TrackState, TrackState]]:
        """The tracks that two people have in one camera, unless they show that they are two."""
        ids, every = self.memory.ids, self.every()
        ours = {track.camera: track for track in every if track.person == kept}
        rivals = [(ours[t.camera], t) for t in every if t.person == gone and t.camera in ours]
        if any(a.last == b.last for a, b in rivals):
            raise ValueError(
                f"{ids[kept]} and {ids[gone]} are in one frame now, so they are two people"
            )
        return rivals

    def merge(self, kept: int, gone: int) -> None:
        ids, every, rivals = self.memory.ids, self.every(), self.rivals(kept, gone)
        for track in every:
            if track.person in (kept, gone):
                self.commit(track)
            if track.person == gone and track.sighting:
                track.person = kept
                distance = track.sighting.distance
                track.sighting = Sighting(int(ids[kept]), "matched", distance).sure(1)
            track.previous = kept if track.previous == gone else track.previous
        for pair in rivals:
            earlier = min(pair, key=lambda track: track.last)
            del self.tracks[earlier.camera][earlier.name]
        self.memory.merge(kept, gone)

    def _gather(self, frame: Frame, time: float, lost: float) -> list[TrackState | None]:
        """Add each crop to its track, in a new segment if it was `lost`, occluded, or looks odd."""
        tracks, edges = self.tracks[frame.camera], frame.edges
        for row, name in enumerate(frame.names):
            if name not in tracks and name != _NO_TRACK:
                self._segments += 1
                tracks[name] = TrackState.begun(
                    frame.camera, name, self._segments, time, edges[row], frame.looks.shape[1]
                )
        seen = [tracks.get(name) for name in frame.names]
        described = range(len(seen)) if frame.described is None else frame.described
        if shown := [(i, row, t) for i, row in enumerate(described) if (t := seen[row])]:
            at, rows, some = map(list, zip(*shown, strict=True))
            cosines, speeds = compared(some, frame.looks[at], edges[rows], time)
            usable, occluded = frame.usable.tolist(), frame.occluded.tolist()
            for (i, row, track), cosine, speed in zip(shown, cosines, speeds, strict=True):
                clear, box = usable[row] and not occluded[row], edges[row]
                odd = clear and bool(cosine) and track.odd(cosine)
                broken = time - track.last > lost or (track.occluded and clear)
                if usable[row] and (odd or (broken and not track.open)):
                    self._reopen(track, time, box, odd, broken)
                track.move(time, box, speed)
                if usable[row]:
                    track.occluded = occluded[row]
                    track.take(frame.looks[i], cosine if cosine and not odd else None, not clear)
        if frame.described is not None:
            self.in_view[frame.camera] = seen
            self.glimpse(frame.camera, edges)
        return seen

    def _follow(self, tracks: Iterable[TrackState]) -> None:
        """Bring their people's visits up to date."""
        rows = [(t.person, t.segment, t.last, t.box, t.velocity) for t in tracks]
        if named := [row for row in rows if row[0] is not None]:
            self.memory.follow(*map(np.array, zip(*named, strict=True)))

    def _reopen(self, track: TrackState, time: float, box: Array, odd: bool, broken: bool) -> None:
        """Begin a segment, whose person is a question again."""
        if track.person is not None:
            if track.open and track.previous is not None and track.crops < FEWEST_CROPS:
                self._release(track)
            else:
                self.commit(track)
                track.before, track.waiting = track.recent.copy(), time
                track.previous, track.person = track.person, None
        if odd:
            track.recent[:] = 0
        track.empty()
        self._segments += 1
        track.segment, track.start, track.first_box = self._segments, time, box
        track.open, track.unbroken, track.weighed = True, not broken, -math.inf
        track.trusted = not odd

    def commit(self, *tracks: TrackState) -> None:
        """Add each of one camera's tracks' pieces to its person, whom its segment now shows."""
        plain = [t for t in tracks if t.crops and (t.founded or 2 * t.hidden < t.crops)]
        if plain:
            looks = directions(np.array([t.piece for t in plain]))
            beside, company = self.tracks[plain[0].camera], self.scales.company
            for track, look, bias in zip(plain, looks, self.scales.bias(looks), strict=True):
                assert track.person is not None
                self.memory.teach(track.person, look, bias, track.weight)
                if not track.hidden and company.wants(track.last):
                    since, own = track.piece_start, (None, track.person)
                    others = {
                        t.person for t in beside.values() if t.last >= since and t.person not in own
                    }
                    company.note(self.memory, track.person, look, bias, others)
        for track in tracks:
            if track.open and track.person is not None:
                self.memory.settle(track.person, track.segment)
            track.open = track.founded = False
            track.empty()

    def _decide(
        self,
        tracks: list[TrackState],
        present: list[TrackState],
        time: float,
        final: bool = False,
        enrol: bool = True,
    ) -> None:
        """Give open tracks of one camera to people, surest first, or to new people, or wait."""
        probes = self.scales.probes(tracks, self.memory)
        oldest = self.clocks.horizon(tracks[0].camera, time) - self.spans.ttl
        found = self.scales.claims(probes, self.memory, oldest)
        ready = [final or self._ready(track, c.NAMING) for track in tracks]
        chosen, taken, chance = choose(found, tracks, present, ready, final)
        for row, track in enumerate(tracks):
            track.weighed = time
            given = int(found.person[row, chosen[row]]) if row in chosen else None
            if track.person not in (None, given) and (given is not None or not track.founded):
                self._release(track)
        for row, column in chosen.items():
            track, slot = tracks[row], int(found.person[row, column])
            if self.memory.ids[slot]:
                sighting = Sighting(
                    int(self.memory.ids[slot]), "matched", float(found.distance[row, column])
                )
                self._attach(track, slot, probes, row, sighting.sure(float(chance[row, column])))
        free = np.where(among(found.person, taken), -np.inf, found.odds)
        for row, (track, new) in enumerate(zip(tracks, unclaimed(free).tolist(), strict=True)):
            if track.founded and track.sighting:
                track.sighting = Sighting(track.sighting.person, "new").sure(new)
            elif track.person is None and enrol and (final or self._is_new(track, new, present)):
                self.make_room(1)
                slot = self.memory.enrol(probes.looks[row], probes.bias[row], track.last)
                track.founded = True
                sighting = Sighting(int(self.memory.ids[slot]), "new").sure(new)
                self._attach(track, slot, probes, row, sighting)

    def _ready(self, track: TrackState, seconds: float) -> bool:
        """Whether it has waited so long with a few crops, or as long as it may."""
        waited, step = track.last - track.waiting, self.clocks.cameras[track.camera].step or 0
        overdue = waited + min(step, self.spans.patience / 2) >= self.spans.patience
        return overdue or (waited >= seconds and track.crops >= FEWEST_CROPS - 1)

    def _is_new(self, track: TrackState, chance: float, present: list[TrackState]) -> bool:
        """Whether a track that matches nobody has shown that it is a person."""
        named = [other for other in present if other.person is not None] if track.hidden else []
        track.duplicate = any(track.doubles(other) for other in named)
        if track.duplicate:
            return False
        if track.previous is not None:
            return self._ready(track, c.REFOUNDING)
        return self._ready(track, c.DOUBTING if chance < c.CONFIDENT else c.NAMING)

    def _attach(
        self, track: TrackState, slot: int, probes: Probes, row: int, sighting: Sighting
    ) -> None:
        if track.person is None:
            tracks = self.tracks[track.camera]
            for lost in [other for other in tracks.values() if other.person == slot]:
                self.commit(tracks.pop(lost.name))  # it is decided again if it comes back
            for other in tracks.values():
                other.trusted &= other.previous != slot
            key, ends = track_key(track.name), (track.start, track.last)
            visit = probes.camera, probes.place[row], track.segment, key, *ends
            self.memory.enter(slot, (*visit, track.box, track.velocity))
            self.memory.last[slot] = max(self.memory.last[slot], track.last)
            if slot != track.previous:
                self.entered.append(slot)
        if slot != track.previous or not track.sighting or track.sighting.person != sighting.person:
            track.sighting = sighting
        track.person = slot

    def _release(self, track: TrackState) -> None:
        """Take back an open segment's person. They go, if it was their only visit."""
        slot = track.person
        assert slot is not None
        track.person, track.founded = None, False
        self.memory.withdraw(slot, track.segment)
        if (self.memory.visits["camera"][slot] < 0).all():
            self.erase(slot)

    def every(self) -> list[TrackState]:
        return [track for tracks in self.tracks.values() for track in tracks.values()]

    def _rewind(self, since: float, seconds: float) -> None:
        self.memory.rewind(since, seconds)
        self.rewound.append((since, seconds))
        for track in self.every():
            track.rewind(since, seconds)
