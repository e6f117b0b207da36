"""Sums and choices over rows that are grouped by person, camera or track."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from selfreid.arrays import Array, Ints


def numbered(*keys: Array) -> Ints:
    """Each row's group, counted from 0 in the order of the keys."""
    number = np.unique(keys[0], return_inverse=True)[1]
    for key in keys[1:]:
        names, index = np.unique(key, return_inverse=True)
        number = np.unique(number * len(names) + index, return_inverse=True)[1]
    return number


def turns(group: Ints) -> Ints:
    """How many earlier rows each row's group has."""
    order = np.argsort(group, kind="stable")
    turn = np.empty(len(group), np.int64)
    turn[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return turn


def fair_sample(group: Ints, count: int, seed: int) -> Ints:
    """At most `count` rows, in order, taken from each group in turn."""
    if len(group) <= count:
        return np.arange(len(group))
    shuffled = np.random.default_rng(seed).permutation(len(group))
    return np.sort(shuffled[np.argsort(turns(group[shuffled]), kind="stable")[:count]])


def averaging(group: Ints) -> Any:
    """The sparse matrix that takes rows to the mean of each group."""
    sizes = np.bincount(group)
    shares = (1 / sizes[group]).astype(np.float32)
    return sparse.csc_array((shares, group, np.arange(len(group) + 1)), (len(sizes), len(group)))


def chunks(count: int, size: int = 1024) -> Iterator[slice]:
    """Slices that cover ``range(count)``. They bound memory, and let Ctrl-C be heard."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
