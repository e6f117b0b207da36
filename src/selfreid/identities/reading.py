"""The rows that a model takes, for chosen boxes of a recording: from its footage or its vectors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from selfreid.arrays import Array, Bools, Bytes, Ints
from selfreid.embedding.combined import Combined, WithVectors, coded
from selfreid.embedding.descriptors import Descriptor
from selfreid.identities.opinions import Opinions
from selfreid.identities.tracklets import Tracklets
from selfreid.io.images import Crops, as_crops
from selfreid.io.recordings.recording import BATCH, Recording
from selfreid.learning.training_set import check_pixels, describe, warn_if_grey


class Reading:
    """Reads recordings one after another. With no `descriptor`, rows are their vectors."""

    def __init__(self, descriptor: Descriptor | None, workers: int, warn: bool) -> None:
        self._descriptor, self._workers, self._warn = descriptor, workers, warn
        self._opinions = Opinions.of(descriptor)

    def batches(self, one: Recording, own: Ints, boxes: Tracklets) -> Iterator[tuple[Ints, Array]]:
        """For its rising rows `own`, which are `boxes`: places among those, and their rows."""
        if self._descriptor is None:
            read = _vectors(one, own, boxes)
        else:
            read = self._codes(self._descriptor, one, own, boxes)
        for at, rows, usable in read:
            if usable.any():
                yield (at, rows) if usable.all() else (at[usable], rows[usable])

    def _codes(
        self, descriptor: Descriptor, one: Recording, own: Ints, boxes: Tracklets
    ) -> Iterator[tuple[Ints, Array, Bools]]:
        for some, crops in _crops(descriptor, one, own):
            at = np.searchsorted(own, some)
            if self._warn:
                self._warn = False
                warn_if_grey(crops)
                check_pixels(descriptor, crops, boxes.track[at])
            if self._opinions is None:
                yield at, *describe(descriptor, crops, False, self._workers)
            else:
                tracks = list(map(self._opinions.held, boxes.track[at].tolist()))
                known = tracks, boxes.start[at].tolist(), (boxes.occluded[at] > 0).tolist()
                yield at, *self._opinions.codes(crops, *known, workers=self._workers)


def _vectors(one: Recording, own: Ints, boxes: Tracklets) -> Iterator[tuple[Ints, Array, Bools]]:
    assert one.vectors
    for at in np.array_split(np.argsort(boxes.start, kind="stable"), len(own) // BATCH or 1):
        yield at, (rows := one.vectors(own[at])), np.count_nonzero(rows, axis=1) > 0


def _crops(descriptor: Descriptor, one: Recording, own: Ints) -> Iterator[tuple[Ints, Crops]]:
    if not isinstance(descriptor, Combined):
        for rows, pixels in one.crops(own, descriptor.size):
            yield rows, as_crops(pixels, color="rgb")
    elif descriptor.network:
        sizes = descriptor.size, descriptor.network.size
        for rows, *planes in one.planes(own, sizes):
            yield rows, _Resized(np.arange(len(rows)), dict(zip(sizes, planes, strict=True)))
    elif len(own):
        assert one.vectors
        usual = one.vectors.usual()
        for rows, crops in _crops(descriptor.plain, one, own):
            given = one.vectors(rows)
            given[~given.any(axis=1)] = usual  # so that histograms alone tell who these are
            yield rows, WithVectors(crops, coded(given))


class _Resized(Crops):
    """Crops that were cut from their frames at each size that is needed."""

    __slots__ = ("_planes",)

    def __init__(self, rows: Ints, planes: dict[tuple[int, int], Bytes]) -> None:
        self._items, self._planes = rows, planes

    def take(self, indices: Any) -> Crops:
        return _Resized(self._items[indices], self._planes)

    def _fill(self, items: Any, out: Bytes, usable: Bools) -> None:
        size = out.shape[2], out.shape[3]
        if (planes := self._planes.get(size)) is not None:
            out[:], usable[:] = planes[items], True
        else:
            pixels = np.moveaxis(next(iter(self._planes.values()))[items], 1, -1)
            out[:], usable[:] = as_crops(pixels, color="rgb").resized(0, len(items), size)
