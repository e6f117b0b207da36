"""Gathering a live track's evidence, and noticing when it has jumped to someone else."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from selfreid._kernels import follow
from selfreid.arrays import Floats

if TYPE_CHECKING:
    from selfreid.identities.memory import Person, View

ENOUGH_CROPS, ENOUGH_SECONDS = 8, 0.8
FEWEST_CROPS, MOST_CROPS = 3, 64
ALIKE = 0.6  # the share of a track's usual likeness under which a crop is someone else's
RECENT_FADE, WHOLE_FADE = 0.7, 0.998  # with each crop, of a track's two sums


class Sighting(NamedTuple):
    """Who a track is. `distance` is to the person that it matched, when it did."""

    person: int | None
    status: Literal["pending", "new", "matched", "unusable"]
    distance: float | None = None


PENDING = Sighting(None, "pending")
UNUSABLE = Sighting(None, "unusable")


class Followed:
    """A track that has not ended.

    While its crops look like someone else, they go to a `successor`. One crop that looks like the
    track again drops the successor. If instead that gathers enough evidence, it takes over.
    """

    __slots__ = (
        "camera", "crops", "frames", "last", "likeness", "name", "person", "sighting", "start",
        "step", "successor", "sums", "view",
    )  # fmt: skip

    def __init__(self, camera: str, name: str, time: float, width: int) -> None:
        self.camera, self.name = camera, name
        self.start = self.last = time
        self.step = 0.0  # seconds between its last two frames
        self.frames = self.crops = 0  # all, and those that count as evidence
        self.sums = np.zeros((2, width), np.float32)
        self.likeness = 0.0  # the usual cosine between a crop and the recent sum
        self.sighting = PENDING
        self.successor: Followed | None = None
        self.person: Person | None = None
        self.view: View | None = None

    def tick(self, time: float) -> None:
        """Count a frame, whatever its crop is worth."""
        self.frames += 1
        if time > self.last:
            self.step, self.last = time - self.last, time
        if self.successor:
            self.successor.tick(time)

    def take(self, rows: Floats, index: int, too_far: float) -> None:
        """Take in a crop, or pass it to the successor if it is someone else's.

        That of a steady track is also someone else's under the cosine `too_far`.
        """
        least = -2.0
        if self.crops >= FEWEST_CROPS:
            least = max(ALIKE * self.likeness, min(too_far, 1.0 - 4 * (1.01 - self.likeness)))
        if self._add(rows, index, least):
            self.successor = None
            return
        if self.successor is None:
            self.successor = Followed(self.camera, self.name, self.last, self.sums.shape[1])
            self.successor.frames = 1
        self.successor._add(rows, index, -2.0)

    def _add(self, rows: Floats, index: int, least: float) -> bool:
        cosine = follow.take(self.sums, rows, index, least, RECENT_FADE, WHOLE_FADE)
        if cosine < least:
            return False
        if self.crops:
            self.likeness += (cosine - self.likeness) / min(self.crops, 10)
        self.crops += 1
        return True

    def cosine(self, other: Followed) -> float:
        """Between this track's recent crops and all of `other`'s."""
        return follow.take(self.sums, other.sums, 1, math.inf, 1, 1)  # which takes nothing in

    def overdue(self, patience: float) -> bool:
        """Whether its next frame would come after `patience` has run out."""
        return self.last + self.step - self.start >= patience

    def ready(self, patience: float) -> bool:
        """Whether it is time to say who this is."""
        if self.crops >= (ENOUGH_CROPS if self.last - self.start >= ENOUGH_SECONDS else MOST_CROPS):
            return True
        return self.crops >= min(FEWEST_CROPS, self.frames) and self.overdue(patience)
