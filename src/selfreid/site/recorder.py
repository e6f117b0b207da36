"""Writing down what the live linker sees and decides, as tracklets of the log."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from selfreid.arrays import Array, Floats, among
from selfreid.embedding.linkage import directions
from selfreid.identities import constants as c
from selfreid.identities.following import TrackState
from selfreid.identities.linker import Linker
from selfreid.identities.tracklets import FEWEST_CROPS, views
from selfreid.site.log import Log, mapped

_COLUMNS = "id", "camera", "track", "segment", "person", "pinned", "ahead", "occluded", "unbroken"


@dataclass(eq=False, slots=True)
class Piece:
    """The tracklet that a live track is adding to. Its times are `offset` past the linker's."""

    id: int
    camera: int
    track: int
    segment: int
    person: int
    ahead: float
    occluded: bool
    unbroken: bool
    offset: float
    start: float
    end: float
    look: Floats
    first_box: Array = field(init=False)
    box: Array = field(init=False)
    first_velocity: Array = field(init=False)
    velocity: Array = field(init=False)
    crops: int = 0
    pinned: int = 0


class Recorder:
    """Cuts tracks where `tracklets.cut` would, and where the linker doubts who they are."""

    def __init__(self, linker: Linker, log: Log, last_id: int) -> None:
        self._linker, self._log, self.last_id = linker, log, last_id
        self.live: dict[str, dict[TrackState, Piece]] = defaultdict(dict)
        self.aliases: dict[int, int] = {}  # of new people who proved to be known
        self._changed: dict[int, Piece] = {}
        self._renamed: dict[int, int] = {}  # segments' people
        self._scraps: list[int] = []  # segments
        self._ended: dict[tuple[int, str], Piece] = {}  # the last of each track that may resume

    def add(self, track: TrackState, look: Floats, occluded: bool) -> Piece:
        """After the linker has taken this crop."""
        piece = self.live[track.camera].get(track)
        if piece is None:
            piece = self._begin(track, look, occluded, None)
        elif (
            piece.segment != track.segment
            or piece.occluded != occluded
            or (piece.crops >= FEWEST_CROPS and track.last + piece.offset - piece.start >= c.PIECE)
        ):
            self._extend(piece, *track.prior)
            piece = self._begin(track, look, occluded, piece)
        else:
            piece.look += look
            if track.last + piece.offset - piece.start <= 1:
                piece.first_velocity = track.velocity
        piece.crops, piece.velocity = piece.crops + 1, track.velocity
        self._changed[piece.id] = piece
        return piece

    def _begin(self, track: TrackState, look: Floats, occluded: bool, last: Piece | None) -> Piece:
        log, clocks, name = self._log, self._linker.clocks, str(track.name)
        self.last_id += 1
        camera = log.cameras.setdefault(track.camera, len(log.cameras))
        offset = last.offset if last else clocks.cameras[track.camera].offset
        start, same = track.last + offset, last is not None and last.segment == track.segment
        unbroken = bool(last and not (occluded or last.occluded) and (same or track.unbroken))
        before = last or self._ended.pop((camera, name), None)
        if before and (last or 0 < start - before.end <= c.TRACK_GAP):
            number, ahead = before.track, before.ahead
        else:
            number, ahead = self.last_id, offset - clocks.learned.get(track.camera, 0)
        log.tracks[number] = name
        who = self.last_id, camera, number, track.segment, last.person if last and same else 0
        piece = Piece(*who, ahead, occluded, unbroken, offset, start, start, look.copy())
        piece.first_box = piece.box = track.box
        piece.first_velocity, piece.pinned = track.velocity, last.pinned if last and same else 0
        self.live[track.camera][track] = piece
        return piece

    def _extend(self, piece: Piece, time: float, box: Array) -> None:
        if time + piece.offset > piece.end:
            piece.end, piece.box, self._changed[piece.id] = time + piece.offset, box, piece

    def review(self, camera: str, asked: bool = False) -> None:
        """Note what the linker has decided of a camera's tracks, and which it has ended."""
        tracks, live = self._linker.tracks.get(camera, {}), self.live[camera]
        for track, piece in list(live.items()):
            named = track.person is not None and track.sighting
            if named and (person := named.person or 0) != piece.person:
                if piece.person and piece.person not in self._linker.memory.slots:
                    self.aliases[piece.person] = person
                piece.person = self._renamed[piece.segment] = person
            if tracks.get(track.name) is not track:
                del live[track]
                self._extend(piece, track.last, track.box)
                if not asked:
                    self._ended[piece.camera, str(track.name)] = piece
                if piece.person and not named:
                    self._scraps.append(piece.segment)

    def pieces(self) -> Iterable[tuple[TrackState, Piece]]:
        return [pair for live in self.live.values() for pair in live.items()]

    def write(self) -> None:
        """Bring the log up to date."""
        for camera in self.live:
            self.review(camera)
        for track, piece in self.pieces():
            self._extend(piece, track.last, track.box)
        log = self._log
        if self._changed:
            self._put([self._changed[key] for key in sorted(self._changed)])
        if self._renamed:
            rows = np.flatnonzero(among(log.rows["segment"], self._renamed))
            log.give(rows, person=mapped(log.rows["segment"][rows], self._renamed))
            log.rows["given"][rows] = log.rows["person"][rows]
        if self._scraps:
            log.give(among(log.rows["segment"], self._scraps), counted=False)
        self._changed, self._renamed, self._scraps = {}, {}, []
        now = self._linker.clocks.now or 0
        self._ended = {
            key: piece
            for key, piece in self._ended.items()
            if abs(piece.end - piece.offset - now) <= c.TRACK_GAP + c.LEAP
        }
        for piece in self._ended.values():
            piece.look[:] = 0

    def _put(self, pieces: list[Piece]) -> None:
        log, latest = self._log, self._log.rows["id"][-1] if len(self._log.rows) else 0
        if new := [piece for piece in pieces if piece.id > latest]:
            log.extend(len(new))
            added = log.rows[-len(new) :]
            for name in _COLUMNS:
                added[name] = [getattr(piece, name) for piece in new]
            added["given"], added["counted"] = added["person"], True
        rows, held = log.find(np.array([piece.id for piece in pieces]))
        values = (
            (p.start, p.end, (p.first_box, p.box), (p.first_velocity, p.velocity), p.crops, p.look)
            for p in pieces
        )
        *shape, crops, looks = (np.array(column)[held] for column in zip(*values, strict=True))
        for name, column in zip(("start", "end", "boxes", "velocity"), shape, strict=True):
            log.rows[name][rows] = column
        log.rows["weight"][rows] = views(crops, shape[1] - shape[0], log.rows["occluded"][rows])
        log.looks[rows], log.rows["bias"][rows] = directions(looks), np.nan
        log.rows["dirty"][rows] = True

    def drop(self, tracks: set[int]) -> None:
        """Hold nothing more of these tracks of the log. Any that goes on is a new one."""
        self._ended = {k: piece for k, piece in self._ended.items() if piece.track not in tracks}
        for track, piece in self.pieces():
            if piece.track in tracks:
                piece.look[:] = 0
                del self.live[track.camera][track]

    def rewind(self, since: float, seconds: float) -> None:
        """As the linker has moved its times back. The cameras' own stay as they were."""
        for _, piece in self.pieces():
            if piece.start - piece.offset >= since:
                piece.offset, piece.ahead = piece.offset + seconds, piece.ahead + seconds
                self._changed[piece.id] = piece
        self.write()
