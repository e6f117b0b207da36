"""Telling from one crop that its light is not the light of its camera's mean.

Under another light everyone is shifted alike, and strangers come near each other. An embedding
cannot show this, since dusk and dark clothes point the same way, but a few codes of the descriptor
can. So `embed` reads the light, and leaves marks in the last columns of each embedding: how
*unfamiliar* the light is, how *colourless* the crop is, and how far the light that `adapt` has
followed is *changed* from the calibrated one. They are too small to move a distance, and they
survive the averaging of a track. Whatever accepts a match adds their `penalty`.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from selfreid._kernels import light
from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.descriptors import Descriptor
from selfreid.io.storage import Stored

MARKS = 3
LEAST_WIDTH = 32  # of an embedding that can spare the columns
SCALE = 2.0**-14  # of a full mark: the least that float16 holds in full
_LONGEST = 4  # full marks. Normalising a mean stretches its marks, but never this far

# Readings are in units of the distance from their camera's mean that a tenth of crops exceed.
UNFAMILIAR = (0.7, 3.0)  # where that mark starts, and where it is full
COLOURLESS = 1.5  # the fall in the log of the colours' variance over which that mark fills
CHANGED = (0.5, 2.5)
# What each mark adds to a distance if it is full in both rows.
SHARED = np.array([3.0, 0.25, 0.0], np.float32)
# Strangers are this much further apart if one row's light has changed in full and the other's not.
# A smaller difference than the margin may be only the stretching of a mean's marks.
APART, APART_MARGIN = 0.2, 0.25
COLOUR_SHARE = 0.65  # of the variance of people's projections, which is lost with their colour

# The runs of "bands-1" that are read. First the colours of its picture, and then some moments of
# its 15 cells: the contrast of red, green and blue, edges, brightness, the contrast of red against
# green, edges for the brightness (which shows noise), and saturation.
_MOMENTS = [15 * (643 + moment) for moment in (0, 2, 5, 9, 56, 68, 93, 124)]
_RUNS = np.array([(12009, 12777), *((start, start + 15) for start in _MOMENTS)], np.int64)
READINGS = len(_RUNS)


class DriftWarning(UserWarning):
    """A camera's crops no longer suit its mean, which needs `Model.adapt`."""


class Lights(NamedTuple):
    """The light of each camera's mean, in the order of `CameraMeans.offsets`.

    `whitening` is triangular, so the first reading is still the crop's colour. A row of `known` is
    a mean reading, a doubt about the mean, which adds to its crops' unfamiliar marks, and their
    changed mark. `calibrated` has the mean readings as they were measured, of no added camera.
    `ramps` says where each mark starts and where it is full.
    """

    whitening: Floats
    known: Floats
    calibrated: Floats
    ramps: Floats

    def read(self, codes: Array) -> Floats:
        """(n, READINGS) for descriptor rows."""
        return read(codes, self.whitening)

    def mark(
        self, embedded: Floats, width: int, codes: Array, usable: Bools, cameras: Ints | int
    ) -> None:
        """Mark the embeddings of `codes`. The mean of all cameras stands for any one's light."""
        which = np.full(len(codes), cameras) if isinstance(cameras, int) else cameras
        light.mark(embedded, width, self.read(codes), self.known, which, usable, self.ramps, SCALE)

    def change(self, row: int, reading: Floats) -> float:
        """The changed mark of a camera whose mean now has this reading."""
        if not 0 < row < len(self.calibrated):
            return 0.0
        return _ramp(math.dist(reading.tolist(), self.calibrated[row].tolist()), *CHANGED)

    def variety(self, reading: Floats) -> float:
        """The share of their usual variance that people have in this light."""
        return 1 - COLOUR_SHARE * _ramp(float(reading[0]), *self.ramps[2:].tolist())

    def arrays(self) -> dict[str, Array]:
        return {f"light_{name}": array for name, array in self._asdict().items()}

    @classmethod
    def restore(cls, stored: Stored, means: int) -> Lights | None:
        """What `arrays` put in a model's file, or None if it has none."""
        if "light_known" not in stored:
            return None
        return cls(
            stored.array("light_whitening", np.float32, READINGS, READINGS),
            stored.array("light_known", np.float32, means, READINGS + 2),
            stored.array("light_calibrated", np.float32, None, READINGS),
            stored.array("light_ramps", np.float32, 4),
        )


def _ramp(value: float, start: float, stop: float) -> float:
    return min(max((value - start) / (stop - start), 0), 1) if start != stop else 0


def readable(descriptor: Descriptor | None, width: int) -> bool:
    """Whether embeddings this wide, of this descriptor, can be marked."""
    return descriptor is not None and descriptor.name == "bands-1" and width >= LEAST_WIDTH


def read(codes: Array, whitening: Floats) -> Floats:
    """The readings of descriptor rows, times a matrix."""
    return light.read(codes, _RUNS, 1, whitening)


def marks(rows: Array) -> Floats:
    """(..., MARKS), from 0 to 1, of marked embeddings' global parts, or of their means.

    A value that no mark could have, as in a row that has been given noise, counts as none.
    """
    found = rows[..., -MARKS:] * np.float32(1 / SCALE)
    return np.where((found > 0) & (found <= _LONGEST), np.minimum(found, 1), np.float32(0))


def penalty(one: Array, other: Array) -> Array:
    """How much nearer than they are the light may have brought rows with these `marks`.

    Light brings two rows together only if it is in both, but a row that is wholly unfamiliar
    matches nothing. Two different lights that were both followed set everyone apart.
    """
    unmatched = 2 * np.maximum(one[..., 0], other[..., 0]) ** 8
    across = np.maximum(abs(one[..., 2] - other[..., 2]) - APART_MARGIN, 0) / (1 - APART_MARGIN)
    return (SHARED * one * other).sum(axis=-1) + unmatched - APART * across


class Alarm:
    """Says once that unfamiliar crops keep coming. A few are usual, from unusual clothes."""

    USUAL = 0.4
    # How far the marks of a run must add up above that, if each is of one person, or of any crop.
    PEOPLE, CROPS = 1.5, 5.0

    def __init__(self, enough: float) -> None:
        self._enough, self._excess = enough, 0.0

    @property
    def rung(self) -> bool:
        return self._excess > self._enough

    def hear(self, unfamiliar: list[float], whose: str) -> DriftWarning | None:
        """Take in the marks of some rows."""
        for mark in [] if self.rung else unfamiliar:
            self._excess = max(self._excess + mark - self.USUAL, 0)
            if self.rung:
                return DriftWarning(
                    f"{whose} are in a light that the model has not followed, so few of them "
                    "can match: pass each camera's crops to model.adapt"
                )
        return None
