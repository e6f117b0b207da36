"""Runs and pairs of rows in sorted arrays."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from selfreid.arrays import Array, Ints

_AT_ONCE = 1 << 20


def runs(keys: Array) -> Iterator[slice]:
    """The slice of each run of equal keys."""
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return (slice(*run) for run in pairwise([0, *starts.tolist(), len(keys)] if len(keys) else []))


def spread(first: Ints, last: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every pair (i, j) with ``first[i] <= j < last[i]``, in one or more bounded batches."""
    counts = np.maximum(last - first, 0)
    before = np.cumsum(counts) - counts
    for rows in list(runs(before // _AT_ONCE)) or [slice(0, 0)]:
        i = np.repeat(np.arange(rows.start, rows.stop), counts[rows])
        yield i, np.arange(len(i)) + (first - before)[i] + before[i[:1]]
