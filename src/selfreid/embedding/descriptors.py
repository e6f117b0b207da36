"""Descriptors: what a crop looks like, as a row of small whole numbers.

A name pins a definition for good, since stored models refer to it. A change needs a new name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from selfreid import _kernels
from selfreid._kernels import project
from selfreid.arrays import Array, Bools, Bytes, Floats
from selfreid.io.images import Crops, as_crops
from selfreid.threads import in_chunks

# Crops handled at a time: few enough that their pixels and codes stay in cache.
_CHUNK = 32


class Described(NamedTuple):
    """In place of usable crops that are needed more than once, their codes."""

    codes: Array


class Descriptor:
    """Crops resized to `size` (h, w) become `width` codes, each 0..127, in consecutive `blocks`.

    A code times its block's entry in `scales` is the descriptor's value. A model that has learned
    nothing multiplies each block by its `emphasis` too. Blocks that are `blurred` across bins and
    cells say as much in every second code, which is all that a metric is learned on.
    """

    chunk = _CHUNK  # crops to give a thread at a time

    def __init__(
        self,
        name: str,
        *,
        kernel: str,
        size: tuple[int, int],
        blocks: tuple[int, ...],
        scales: tuple[float, ...],
        emphasis: tuple[float, ...],
        blurred: tuple[int, ...] = (),
        heights: Callable[[], Array],
    ) -> None:
        self.name, self.size, self.width = name, size, sum(blocks)
        self.identity = name  # equal for descriptors that give the same codes
        self.blocks, self.scales, self.emphasis = blocks, scales, emphasis
        self._kernel, self._heights, self.blurred = kernel, heights, blurred
        self._layout = np.array(blocks, np.int64), np.array(scales, np.float32)

    @property
    def heights(self) -> Array:
        """Where in the crop each code is measured, from 0 at the top to 1 at the bottom."""
        return self._heights()

    @property
    def learned_scales(self) -> Floats:
        """Each code's weight in learning: its block's scale, or zero if it is left out."""
        scales = np.repeat(self._layout[1], self.blocks)
        thinned = np.repeat([i in self.blurred for i in range(len(self.blocks))], self.blocks)
        # A bin has an odd number of cells, so the even codes make a chequerboard of the two.
        scales[thinned] *= np.where(np.flatnonzero(thinned) % 2, 0, 2**0.5)
        return scales

    def crops(self, source: Any, boxes: Any, color: str | None, box_format: str) -> Crops:
        """A user's input, checked."""
        return as_crops(source, boxes, color=color, box_format=box_format)

    def codes(self, crops: Crops, start: int, stop: int) -> tuple[Bytes, Bools]:
        """The codes (n, width) of crops ``start:stop``, zeros unless usable, and which are."""
        if stop - start > _CHUNK and len(crops) - start > _CHUNK:
            firsts = range(start, min(stop, len(crops)), _CHUNK)
            parts = [self.codes(crops, first, min(first + _CHUNK, stop)) for first in firsts]
            return np.concatenate([c for c, _ in parts]), np.concatenate([u for _, u in parts])
        pixels, usable = crops.resized(start, stop, self.size)
        codes = np.empty((len(pixels), self.width), np.uint8)
        getattr(_kernels, self._kernel).describe(pixels, codes)
        if not all(usable.tolist()):
            codes[~usable] = 0
        return codes, usable

    def describe(self, crops: Crops, workers: int = 1) -> Floats:
        """The values (n, width) of all crops, with a row of zeros for each that is unusable."""
        out = np.empty((len(crops), self.width), np.float32)

        def job(start: int, stop: int) -> None:
            project.scaled(self.codes(crops, start, stop)[0], *self._layout, out[start:stop])

        in_chunks(job, len(out), self.chunk, workers)
        return out


def _cell_heights() -> Array:
    return np.tile(np.repeat(np.arange(1, 32) / 32, 15 * 8), 6)


def _band_heights() -> Array:
    # The closing picture is ordered (channel, half of a band, column, band).
    _, half, _, band = np.indices((3, 2, 12, 16)).reshape(4, -1)
    return np.concatenate([np.tile(np.arange(1, 16) / 16, 775), (2 * band + half + 0.5) / 32])


_CELLS = Descriptor(
    "cells-1",
    kernel="cells",
    size=(128, 64),
    blocks=(11160, 11160),
    scales=(1 / 64, 1 / 64),
    emphasis=(1, 1),
    heights=_cell_heights,
)
_BANDS = Descriptor(
    "bands-1",
    kernel="bands",
    size=(128, 48),
    blocks=(2880, 2940, 1215, 735, 1875, 990, 990, 1152),
    scales=(4.6e-4, 5.5e-4, 4.7e-4, 10.9e-4, 5.1e-4, 25.8e-4, 16.6e-4, 1.9e-4),
    emphasis=(1, 2, 2, 0.5, 1.4, 0.5, 0.5, 1.4),  # on the blocks that light changes least
    blurred=(0, 1, 3, 4),
    heights=_band_heights,
)
DESCRIPTORS = {descriptor.name: descriptor for descriptor in (_CELLS, _BANDS)}
