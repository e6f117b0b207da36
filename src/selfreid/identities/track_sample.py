"""A bounded sample of a stream of tracks' crops, with their times and boxes."""

from __future__ import annotations

import zlib
from typing import Any, TypeAlias

import numpy as np

from selfreid.arrays import UNCONFIRMED, Array, Bools, labels, track_labels
from selfreid.embedding import vectors
from selfreid.embedding.descriptors import Described, Descriptor
from selfreid.identities import constants as c
from selfreid.identities.checks import crop_boxes, crop_times
from selfreid.identities.opinions import Opinions
from selfreid.identities.tracklets import Tracklets, split_at_gaps
from selfreid.io.images import Crops
from selfreid.learning.groups import chunks, numbered, turns
from selfreid.learning.training_set import (
    TrainingSet,
    capacity,
    check_pixels,
    describe,
    number_labels,
    of_rows,
    warn_if_grey,
)

MOST_PER_TRACK, FEWEST_PER_TRACK = 24, 4  # in a period, once the sample is full
PERIOD = 600  # seconds. Whole periods are dropped, so that those who remain keep their other tracks
STEP = c.VIEW / 2  # of a track's crops, one is kept in each
_Row: TypeAlias = "tuple[str, str, Array, Array]"  # camera, track id, times and boxes


class TrackSample:
    """What is kept does not depend on how the stream is cut into batches, unless it overflows."""

    def __init__(
        self, descriptor: Descriptor | None, color: str | None, box_format: str, seed: int
    ) -> None:
        self._descriptor, self._color, self._box_format = descriptor, color, box_format
        self._rng = np.random.default_rng(seed)
        self._blocks = descriptor.blocks if descriptor else None
        self._opinions = Opinions.of(descriptor)
        self._held = np.empty((0, 0))
        self._rows: list[_Row] = []
        self._steps: dict[tuple[str, str, float], float] = {}  # the time that was kept in each
        self._cutoff = np.inf  # of the hashes of the periods, or of the tracks, that are kept
        self.timed: bool | None = None
        self.seen = 0

    def add(
        self, source: Any, track_ids: Any, cameras: Any, times: Any, boxes: Any, workers: int
    ) -> None:
        """Take in a batch. `cameras` and `times` are one value or one for each crop."""
        crops = None
        if type(source) is Described:
            parts, usable = [source.codes], np.ones(len(source.codes), bool)
        elif self._descriptor is None:
            parts, usable = vectors.as_blocks(source, self._blocks)
        else:
            crops = self._descriptor.crops(source, None, self._color, "xyxy")
        count = len(usable if crops is None else crops)
        if not count:
            return
        if self.timed not in (None, times is not None) or (times is None and boxes is not None):
            raise ValueError("give times with every batch or with none, and boxes only with times")
        self.timed = times is not None
        rows = list(
            zip(
                labels(cameras, count, "cameras").tolist(),
                track_labels(track_ids, count).tolist(),
                crop_times(0 if times is None else times, count),
                crop_boxes(boxes, count, self._box_format),
                strict=True,
            )
        )
        if self._descriptor is None:
            self._blocks = tuple(part.shape[1] for part in parts)
        elif crops and not self.seen:
            warn_if_grey(crops)
            check_pixels(self._descriptor, crops, numbered(*np.array([r[:2] for r in rows]).T))
        self.seen += count
        wanted = np.array([i for i, row in enumerate(rows) if self._wants(*row[:3])], np.int64)
        for some in (wanted[chunk] for chunk in chunks(len(wanted), 256)):
            if crops is None:
                described, good = vectors.joined(parts, some), usable[some]
            else:
                described, good = self._described(
                    crops.take(some), [rows[i] for i in some], workers
                )
            for i in np.flatnonzero(good):
                camera, track, when, box = rows[some[i]]
                self._keep(described[i], (camera, track, when.copy(), box.copy()))

    def _described(self, crops: Crops, rows: list[_Row], workers: int) -> tuple[Array, Bools]:
        assert self._descriptor
        if self._opinions is None:
            return describe(self._descriptor, crops, False, workers)
        cameras, ids, times, boxes = map(np.array, zip(*rows, strict=True))
        placed = Tracklets.of(numbered(cameras), numbered(cameras, ids), times, boxes)
        return self._opinions.codes(
            crops,
            [self._opinions.held(row[:2]) for row in rows],
            np.where(bool(self.timed), placed.start, np.nan).tolist(),
            (placed.with_occlusion().occluded > 0).tolist(),
            workers=workers,
        )

    def _wants(self, camera: str, track: str, times: Array) -> bool:
        if track == UNCONFIRMED or self._hash(camera, track, times) >= self._cutoff:
            return False
        return self._steps.setdefault((camera, track, times[0] // STEP), times[0]) == times[0]

    def _hash(self, camera: str, track: str, times: Array) -> int:
        key = int(times[0] // PERIOD) if self.timed else (camera, track)
        return zlib.crc32(repr(key).encode()) * 2654435761 % (1 << 32)

    def _keep(self, described: Array, row: _Row) -> None:
        if not self._held.size:  # untouched pages cost no memory
            self._held = np.empty((capacity(described.nbytes), len(described)), described.dtype)
        if len(self._rows) == len(self._held):
            self._thin(3 * len(self._held) // 4)
        if self._hash(*row[:3]) < self._cutoff:
            self._held[len(self._rows)] = described
            self._rows.append(row)

    def _thin(self, count: int) -> None:
        """Keep fewer crops of each track, and then fewer periods, until at most `count` remain."""
        cameras, tracks, times, _ = map(np.array, zip(*self._rows, strict=True))
        shuffled = self._rng.permutation(len(times))
        turn = turns(numbered(cameras, tracks, times[:, 0] // PERIOD)[shuffled])
        hashes = np.array([self._hash(*row[:3]) for row in self._rows])[shuffled]
        order = np.lexsort((hashes, np.maximum(turn, FEWEST_PER_TRACK - 1)))
        order = order[turn[order] < MOST_PER_TRACK]
        if len(order) > count and turn[order[count]] < FEWEST_PER_TRACK:
            self._cutoff = hashes[order[count]] + 1
        kept = np.sort(shuffled[order[:count]])
        for chunk in chunks(len(kept)):  # rows only move down, so this is safe in place
            self._held[chunk] = self._held[kept[chunk]]
        self._rows = [self._rows[i] for i in kept]
        self._steps = {(*row[:2], row[2][0] // STEP): row[2][0] for row in self._rows}

    def finish(self) -> tuple[TrainingSet, Tracklets]:
        """The sample with each track as a person, and its crops' times and boxes."""
        if self._rows and not self.timed:
            self._thin(len(self._held))
        if not self._rows:
            raise ValueError("calibrating needs at least one usable crop that has a track id")
        cameras, ids, times, boxes = map(np.array, zip(*self._rows, strict=True))
        track, camera, names = number_labels(ids, cameras, len(ids))
        crops = split_at_gaps(Tracklets.of(camera, track, times, boxes))
        assert self._blocks is not None
        held, every = self._held[: len(ids)], np.arange(len(ids))
        training = of_rows(held, every, crops.track, camera, names, self._descriptor, self._blocks)
        return training, crops.with_occlusion()
