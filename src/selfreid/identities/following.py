"""Gathering a live track's evidence, and noticing when it has jumped to someone else."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from selfreid.arrays import Floats

if TYPE_CHECKING:
    from selfreid.identities.memory import Person, View

ENOUGH_CROPS, ENOUGH_SECONDS = 8, 0.8
FEWEST_CROPS = 3
ALIKE = 0.6  # the share of a track's usual likeness under which a crop is someone else's
_DECAY = np.array([[0.7], [0.998]], np.float32)  # of the recent sum, and of the whole track's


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

    def take(self, row: Floats, cosine: float, sums: Floats, least: float) -> bool:
        """Take in a crop, with its results from `compare`. False if it is someone else's.

        A crop of a steady track is also someone else's under the cosine `least`.
        """
        usual = self.likeness
        if self.crops >= FEWEST_CROPS and (
            cosine < ALIKE * usual or (cosine < least and 1 - cosine > 4 * (1 - usual))
        ):
            if self.successor is None:
                self.successor = Followed(self.camera, self.name, self.last, len(row))
                self.successor.frames = 1
            cosines, added = compare([self.successor], row[None])
            self.successor.add(cosines[0], added[0])
            return False
        self.successor = None
        self.add(cosine, sums)
        return True

    def add(self, cosine: float, sums: Floats) -> None:
        if self.crops:
            self.likeness += (cosine - self.likeness) / min(self.crops, 10)
        self.crops += 1
        self.sums[:] = sums

    def overdue(self, patience: float) -> bool:
        """Whether its next frame would come after `patience` has run out."""
        return self.last + self.step - self.start >= patience

    def ready(self, patience: float) -> bool:
        """Whether it is time to say who this is."""
        if self.crops >= ENOUGH_CROPS and self.last - self.start >= ENOUGH_SECONDS:
            return True
        return self.crops >= min(FEWEST_CROPS, self.frames) and self.overdue(patience)


def compare(tracks: list[Followed], rows: Floats) -> tuple[list[float], Floats]:
    """Each unit row's cosine with its track's recent crops, and the track's sums with it added."""
    sums = np.array([track.sums for track in tracks])
    recent = sums[:, 0]
    lengths = np.sqrt(np.einsum("ij,ij->i", recent, recent)) + np.float32(1e-30)
    cosines = np.einsum("ij,ij->i", recent, rows) / lengths
    sums *= _DECAY
    sums += rows[:, None]
    return cosines.tolist(), sums
