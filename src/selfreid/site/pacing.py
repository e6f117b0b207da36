"""Which crops of a camera's frames are worth describing, and when there is time to decide."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from selfreid.arrays import UNCONFIRMED, Bools, Floats, Ints
from selfreid.embedding import light
from selfreid.identities.following import TrackState
from selfreid.identities.sighting import Sighting
from selfreid.identities.tracklets import FEWEST_CROPS
from selfreid.site import constants as c

_NO_TRACK = int(UNCONFIRMED)


class Pace:
    """One camera's. Tracks fall due at the same ticks of its clock, so most frames need nothing.

    `answers` are those of the last frame, which stand until something is `news`.
    """

    def __init__(self) -> None:
        self.answers: list[Sighting] = []
        self.edges: Ints | None = None
        self.unseen = False  # whether the linker has yet to be shown those
        self._adapted, self._adaptations = -math.inf, 0
        self._names: list[int | str] = []
        self._reach = np.zeros((0, 1))
        self._shape, self._step = b"", c.SETTLED
        self._time = self._due = self._ready = -math.inf

    def news(self, time: float, names: list[int | str], edges: Ints | None, shape: bytes) -> bool:
        """Whether the linker must see this frame. `shape` says which boxes are usable and clear."""
        if not self._time <= time < self._due or names != self._names or shape != self._shape:
            return True
        before = self.edges
        if edges is not None and before is not None and (abs(edges - before) > self._reach).any():
            return True
        self._time, self.edges, self.unseen = time, edges, True
        return False

    def wanted(
        self,
        time: float,
        names: list[int | str],
        edges: Ints | None,
        usable: Bools,
        occluded: Bools,
        tracks: Mapping[int | str, TrackState],
    ) -> list[int]:
        """The rows to describe: tracks that are due, new, found again, meeting or leaping."""
        places = {name: row for row, name in enumerate(self._names)}
        before = [places.get(name, -1) for name in names]
        leapt = [False] * len(names)
        if edges is not None and self.edges is not None and len(self.edges):
            leapt = (np.abs(edges - self.edges[before]) > self._reach[before]).any(axis=1).tolist()
        settled, hurried = (time // step != self._time // step for step in (self._step, c.HURRIED))
        return [
            row
            for row, (name, was, leap, good, hidden) in enumerate(
                zip(names, before, leapt, usable.tolist(), occluded.tolist(), strict=True)
            )
            if good
            and name != _NO_TRACK
            and (
                settled
                or leap
                or was < 0
                or (track := tracks.get(name)) is None
                or track.occluded != hidden
                or (track.person is None and _short(track, hurried))
            )
        ]

    def may_decide(self, time: float) -> bool:
        return time >= self._ready or time < self._time

    def decided(self, time: float) -> None:
        self._ready = max(min(self._ready, time), time - c.BURST * self._step) + self._step

    def adapts(self, time: float, marked: Floats | None) -> bool:
        """Whether to show its mean some crops: often while it is new, or `marked` looks are odd."""
        waited, (often, seldom) = abs(time - self._adapted), c.ADAPTING
        if waited < often:
            return False
        can_wait = waited < seldom and self._adaptations >= c.NEW_MEAN
        if can_wait and marked is not None and light.marks(marked)[:, 0].mean() < c.UNFAMILIAR:
            return False
        self._adapted, self._adaptations = time, self._adaptations + 1
        return True

    def after(
        self,
        time: float,
        names: list[int | str],
        edges: Ints | None,
        shape: bytes,
        tracks: list[TrackState | None],
    ) -> None:
        """Once the linker has seen a frame, whose rows have these `tracks`."""
        hurry = any(track and track.person is None and _short(track, True) for track in tracks)
        self._step = c.CROWDED if len(names) > c.CROWD else c.SETTLED
        step = c.HURRIED if hurry and time >= self._ready - c.HURRIED else self._step
        self._time, self._due = time, (time // step + 1) * step
        self._names, self.edges, self._shape, self.unseen = names, edges, shape, False
        if edges is not None:
            self._reach = c.JUMP * (edges[:, 3:] - edges[:, 1:2])

    def interrupt(self) -> None:
        """The answers no longer stand."""
        self._due, self.answers = -math.inf, []


def _short(track: TrackState, hurried: bool) -> bool:
    return track.crops < (FEWEST_CROPS if hurried else 1)
