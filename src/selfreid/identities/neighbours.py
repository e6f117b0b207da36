"""Finding the pairs that are worth weighing, in time that grows with the number of tracklets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from selfreid.arrays import Array, Floats, Ints

NEAREST = 10
_WINDOWS = (32, 192)  # visits either side in time, among which the nearest are taken
_CELL = 1024  # looks, among which any two are compared
_PROBED = 3  # cells that a look is compared with
_ALL = 2 * _PROBED * _CELL  # looks, up to which all pairs are compared
_ROWS = 256


def alike(looks: Floats, lift: Array) -> tuple[Ints, Ints]:
    """Pairs of each look and those most like it. `lift` is what each adds to its likeness."""
    return _nearest(looks, lift, _cells(looks), NEAREST if len(looks) <= _ALL else NEAREST // 2)


def alike_across(looks: Floats, lift: Array, camera: Ints) -> tuple[Ints, Ints]:
    """The same among the looks of other cameras."""
    blocks = (
        (probes[camera[probes] == own], members[camera[members] != own])
        for probes, members in _cells(looks)
        for own in np.unique(camera[probes])
    )
    return _nearest(looks, lift, blocks)


def alike_in_time(looks: Floats, lift: Array, time: Array) -> tuple[Ints, Ints]:
    """The same among those that are near in time, where a weaker likeness may be enough."""
    order = np.argsort(time, kind="stable")
    blocks = (
        (order[first : first + size], order[max(first - size, 0) : first + 2 * size])
        for size in _WINDOWS
        for first in range(0, len(order), size)
    )
    return _nearest(looks, lift, blocks)


def _nearest(
    looks: Floats, lift: Array, blocks: Iterator[tuple[Ints, Ints]], most: int = NEAREST
) -> tuple[Ints, Ints]:
    found = [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
    for probes, members in blocks:
        theirs, lifts, count = looks[members], lift[members], min(most + 1, len(members))
        for first in range(0, len(probes) if count else 0, _ROWS):
            rows = probes[first : first + _ROWS]
            likeness = looks[rows] @ theirs.T
            likeness += lifts
            best = np.argpartition(likeness, -count, axis=1)[:, -count:]
            found.append((rows.repeat(count), members[best].ravel()))
    i, j = map(np.concatenate, zip(*found, strict=True))
    return i, j


def _cells(looks: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Looks to search for, and those to search among: an inverted file, once there are many."""
    every = np.arange(len(looks))
    if len(looks) <= _ALL:
        yield every, every
        return
    centres = looks[:: _CELL // 2].copy()
    for _ in range(3):
        nearest = (looks @ centres.T).argmax(axis=1)
        for cell in np.unique(nearest):
            total = looks[nearest == cell].sum(axis=0)
            centres[cell] = total / max(np.linalg.norm(total), 1e-20)
    probed = np.argsort(-looks @ centres.T, axis=1)[:, :_PROBED]
    for cell in np.unique(probed[:, 0]):
        members = every[probed[:, 0] == cell]
        probes, parts = every[(probed == cell).any(axis=1)], -(-len(members) // (2 * _CELL))
        yield from zip(np.array_split(probes, parts), np.array_split(members, parts), strict=True)
