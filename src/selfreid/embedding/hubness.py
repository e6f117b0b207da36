"""The hubness correction, which stops a gallery row that resembles everyone from winning."""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np

from selfreid._kernels import distance
from selfreid.arrays import Floats
from selfreid.threads import in_chunks

_PRODUCTS_PER_JOB = 1 << 30


class Hubness:
    """A row's bias is `weight` times its mean distance to the k nearest of unit `references`."""

    def __init__(self, references: Floats, k: int, weight: float) -> None:
        self._count, self._width = references.shape
        self._k, self._weight = min(k, self._count), weight
        self._references, self._form = references, (self._width, 0, True, 1.0)
        self._key = np.frombuffer(os.urandom(8 * -(-self._width // 2)), np.uint32)
        self._last = np.empty(0, np.uint64), np.empty(0, np.float32)

    def _fill(self, rows: Floats, out: Floats) -> None:
        """Fill `out` from the first columns of `rows`. One invalid row makes it all zeros."""
        parts = np.ascontiguousarray(rows[:, : self._width])
        apart = np.empty((len(rows), self._count), np.float32)
        if not distance.distances(self._form, parts, self._references, None, apart, 0, self._count):
            apart.fill(np.inf)
        apart.partition(self._k - 1)
        totals = apart[:, : self._k].astype(np.float64).sum(axis=1)
        totals[totals == np.inf] = 0  # a row of zeros is near nothing
        out[:] = self._weight * totals / self._k

    def of(self, rows: Floats, workers: int = 1) -> Floats:
        """The bias of each row."""
        out = np.empty(len(rows), np.float32)
        chunk = min(500, 1 + _PRODUCTS_PER_JOB // (self._count * self._width))
        in_chunks(lambda a, b: self._fill(rows[a:b], out[a:b]), len(rows), chunk, workers)
        return out

    def remembered(self, rows: Floats, check: Callable[[], object], workers: int) -> Floats:
        """As `of`, but taken afresh only for rows that were not in the same place the last time.

        A bias costs a distance to each reference, and callers ask about one gallery in every
        frame. Rows are recognised by a hash, so no embedding is kept. `check` must raise if a row
        is invalid, since that would leave wrong biases to be remembered.
        """
        hashes, (last_hashes, last_bias) = np.empty(len(rows), np.uint64), self._last
        distance.digest(rows[:, : self._width], self._key, hashes)
        shared = min(len(rows), len(last_bias))
        bias, fresh = np.empty(len(rows), np.float32), np.ones(len(rows), bool)
        bias[:shared], fresh[:shared] = last_bias[:shared], hashes[:shared] != last_hashes[:shared]
        if fresh.any():
            check()
            bias[fresh] = self.of(rows if fresh.all() else rows[fresh], workers)
        self._last = hashes, bias
        return bias
