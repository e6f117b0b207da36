"""A bounded sample of a stream of tracks: a few crops from each of many tracks."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from selfreid.arrays import UNCONFIRMED, Array, Ints, labels
from selfreid.embedding import vectors
from selfreid.embedding.descriptors import Descriptor
from selfreid.io.images import as_crops
from selfreid.learning.groups import chunks, numbered, turns
from selfreid.learning.training_set import (
    TrainingSet,
    capacity,
    describe,
    from_rows,
    number_labels,
    warn_if_grey,
)

MAX_PER_TRACK = 24  # further frames of one track add little
MIN_PER_TRACK = 4  # below this, whole tracks are dropped instead


class TrackSample:
    """Every crop of a track is as likely to be kept, however the stream is cut into batches."""

    def __init__(self, descriptor: Descriptor | None, color: str | None, seed: int) -> None:
        self._descriptor, self._color = descriptor, color
        self._rng = np.random.default_rng(seed)
        self._blocks = descriptor.blocks if descriptor else None
        self._held = np.empty((0, 0))
        self._keys: list[tuple[str, str]] = []  # each held row's (camera, track id)
        self._draws: list[float] = []
        self._spans: dict[tuple[str, str], tuple[float, float]] = {}
        self._timed: bool | None = None
        self.seen = 0

    def add(self, source: Any, track_ids: Any, cameras: Any, times: Any, workers: int) -> None:
        """Take in a batch. `cameras` and `times` are one value or one for each crop."""
        if self._descriptor is None:
            parts, usable = vectors.as_blocks(source, self._blocks)
            count = len(usable)
        else:
            crops = as_crops(source, color=self._color)
            count = len(crops)
        if not count:
            return
        ids, names = labels(track_ids, count, "track_ids"), labels(cameras, count, "cameras")
        clock = self._clock(times, count)
        if self._descriptor is None:
            self._blocks = tuple(part.shape[1] for part in parts)
        elif not self.seen:
            warn_if_grey(crops)
        self.seen += count
        for chunk in chunks(count, 256):
            if self._descriptor is None:
                rows, good = vectors.joined(parts, chunk), usable[chunk]
            else:
                rows, good = describe(self._descriptor, crops.take(chunk), False, workers)
            for i in np.flatnonzero(good & (ids[chunk] != UNCONFIRMED)):
                at = chunk.start + i
                self._keep(rows[i], (str(names[at]), str(ids[at])), float(clock[at]))

    def _clock(self, times: Any, count: int) -> Array:
        if self._timed not in (None, times is not None):
            raise ValueError("give times with every batch or with none")
        self._timed = times is not None
        clock = np.asarray(0 if times is None else times)
        if clock.dtype.kind not in "iuf" or clock.shape not in ((), (count,)):
            raise ValueError(f"times must be one number of seconds or {count} of them")
        if not np.isfinite(clock).all():
            raise ValueError("times must not be NaN or inf")
        return np.broadcast_to(clock, (count,))

    def _keep(self, row: Array, key: tuple[str, str], time: float) -> None:
        if not self._held.size:  # untouched pages cost no memory
            self._held = np.empty((capacity(row.nbytes), len(row)), row.dtype)
        if len(self._keys) == len(self._held):
            self._thin(3 * len(self._held) // 4)
        self._held[len(self._keys)] = row
        self._keys.append(key)
        self._draws.append(self._rng.random())
        first, last = self._spans.get(key, (time, time))
        self._spans[key] = min(first, time), max(last, time)

    def _thin(self, count: int) -> None:
        """Keep the rows with each track's lowest draws, and the tracks with the lowest hashes."""
        number = {key: i for i, key in enumerate(self._spans)}
        hashes = np.array([zlib.crc32(repr(key).encode()) for key in number])
        by_draw = np.argsort(self._draws)
        track = np.array([number[key] for key in self._keys])[by_draw]
        turn = turns(track)
        order = np.lexsort((hashes[track], np.maximum(turn, MIN_PER_TRACK - 1)))
        kept = np.sort(by_draw[order[turn[order] < MAX_PER_TRACK][:count]])
        for chunk in chunks(len(kept)):  # rows only move down, so this is safe in place
            self._held[chunk] = self._held[kept[chunk]]
        self._keys = [self._keys[i] for i in kept]
        self._draws = [self._draws[i] for i in kept]
        self._spans = {key: self._spans[key] for key in self._keys}

    def finish(self) -> tuple[TrainingSet, Array | None]:
        """The sample, with each track as a person, and each track's first and last time."""
        if len(self._spans) < 2:
            raise ValueError(f"calibrating needs at least two tracks, not {len(self._spans)}")
        self._thin(len(self._held))
        if len(self._spans) == len(self._keys):
            raise ValueError("every track has one crop: calibrating needs several from each")
        cameras, ids = np.array(self._keys).T
        track: Ints = numbered(cameras, ids)
        _, camera, names = number_labels(ids, cameras, len(ids))
        held, usable = self._held[: len(ids)], np.ones(len(ids), bool)
        assert self._blocks is not None
        training = from_rows(held, usable, track, camera, names, self._descriptor, self._blocks)
        spans = [self._spans[self._keys[row]] for row in np.unique(track, return_index=True)[1]]
        return training, np.array(spans) if self._timed else None
