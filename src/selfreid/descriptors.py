"""Descriptors: what a crop looks like, as a row of small whole numbers.

A name pins a definition for good, since stored models refer to it. A change needs a new name.
"""

from __future__ import annotations

import numpy as np

from selfreid import _kernels
from selfreid._kernels import project
from selfreid.arrays import Bools, Bytes, Floats
from selfreid.images import Crops
from selfreid.threads import in_chunks

# Crops handled at a time: few enough that their pixels and codes stay in cache.
_CHUNK = 16


class Descriptor:
    """Crops resized to `size` (h, w) become `width` codes, each 0..127, in consecutive `blocks`.

    A code times its block's entry in `scales` is the descriptor's value.
    """

    def __init__(
        self,
        name: str,
        kernel: str,
        size: tuple[int, int],
        blocks: tuple[int, ...],
        scales: tuple[float, ...],
    ) -> None:
        self.name, self.size, self.blocks, self.scales = name, size, blocks, scales
        self.width = sum(blocks)
        self._kernel = kernel
        self._layout = np.array(blocks, np.int64), np.array(scales, np.float32)

    def codes(self, crops: Crops, start: int, stop: int) -> tuple[Bytes, Bools]:
        """The codes (n, width) of crops ``start:stop``, zeros unless usable, and which are."""
        stop = min(stop, len(crops))
        count = max(stop - start, 0)
        codes = np.empty((count, self.width), np.uint8)
        if count <= _CHUNK:
            return codes, self._fill(crops, start, codes)
        firsts = range(0, count, _CHUNK)
        usable = [self._fill(crops, start + i, codes[i : i + _CHUNK]) for i in firsts]
        return codes, np.concatenate(usable)

    def _fill(self, crops: Crops, start: int, codes: Bytes) -> Bools:
        pixels, usable = crops.resized(start, start + len(codes), self.size)
        getattr(_kernels, self._kernel).describe(pixels, codes)
        if 0 in usable.tobytes():  # several times quicker than `all` for a few rows
            codes[~usable] = 0
        return usable

    def describe(self, crops: Crops, workers: int = 1) -> Floats:
        """The values (n, width) of all crops, with a row of zeros for each that is unusable."""
        out = np.empty((len(crops), self.width), np.float32)

        def job(start: int, stop: int) -> None:
            project.scaled(self.codes(crops, start, stop)[0], *self._layout, out[start:stop])

        in_chunks(job, len(out), _CHUNK, workers)
        return out


DESCRIPTORS = {
    descriptor.name: descriptor
    for descriptor in [
        Descriptor("cells-1", "cells", (128, 64), (11160, 11160), (1 / 64, 1 / 64)),
        Descriptor(
            "bands-1",
            "bands",
            (128, 48),
            (2880, 2940, 1215, 735, 1875, 990, 990, 1152),
            (4.6e-4, 5.5e-4, 4.7e-4, 10.9e-4, 5.1e-4, 25.8e-4, 16.6e-4, 1.9e-4),
        ),
    ]
}
