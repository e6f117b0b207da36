"""Recordings as tracklets: which of their crops are read, and how each tracklet looks."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from selfreid.arrays import Array, Bytes, Floats, Ints
from selfreid.embedding.descriptors import Descriptor
from selfreid.embedding.linkage import directions
from selfreid.identities.checks import evidence_of
from selfreid.identities.cutting import cut_at_changes
from selfreid.identities.evidence import Evidence, Limit
from selfreid.identities.joining import Timeline
from selfreid.identities.track_sample import STEP
from selfreid.identities.tracklets import Tracklets, cut, split_at_gaps
from selfreid.io.images import as_crops
from selfreid.io.recordings import mot
from selfreid.learning.groups import averaging, numbered, turns
from selfreid.learning.training_set import MAX_ROWS, describe, of_rows, warn_if_grey
from selfreid.model import Model
from selfreid.state import state
from selfreid.threads import blas_threads

FEWEST_PER_TRACKLET = 3  # crops that are read, however long the footage


class Looks(NamedTuple):
    """The tracklets, each box's, their looks and biases, and the evidence to join them by."""

    timeline: Timeline
    tracklet: Ints
    looks: Floats
    bias: Array | None
    evidence: Evidence


class Source(Protocol):
    """What is needed of a `Recording`."""

    camera: str
    boxes: mot.Tracks
    track_timeout: float

    def times(self) -> Array: ...

    def crops(self, rows: Ints, size: tuple[int, int]) -> Iterator[tuple[Ints, Bytes]]: ...


class Batch(NamedTuple):
    """Crops (n, h, w, 3) in RGB of one camera, in order of time, and their rows of the boxes."""

    camera: str
    rows: Ints
    crops: Bytes


class Recorded:
    """The boxes of some recordings that have a track id, one camera after another."""

    def __init__(self, recordings: Sequence[Source], workers: int = 1) -> None:
        self.recordings, self.workers = recordings, workers
        self.cameras = [one.camera for one in recordings]
        own = [np.flatnonzero(one.boxes.ids != mot.NO_TRACK) for one in recordings]
        columns = [
            (np.full(len(rows), i), one.boxes.ids[rows], one.times()[rows], one.boxes.boxes[rows])
            for i, (one, rows) in enumerate(zip(recordings, own, strict=True))
        ]
        camera, ids, times, edges = map(np.concatenate, zip(*columns, strict=True))
        edges[:, 2:] += edges[:, :2]
        edges[~np.isfinite(edges).all(axis=1)] = np.nan
        self.own_rows = np.concatenate(own)
        """Each box's row in its recording."""
        boxes = Tracklets.of(camera, ids, times, edges)
        self.boxes = split_at_gaps(boxes, recordings[0].track_timeout).with_occlusion()

        # The same frames are chosen for every track, so that few frames are converted.
        tracklets, tracklet = cut(self.boxes)
        rows = np.flatnonzero(np.isfinite(edges[:, 0]))
        rows = rows[np.argsort(times[rows], kind="stable")]
        steps = numbered(tracklet[rows], times[rows] // STEP)
        rows = rows[np.unique(steps, return_index=True)[1]]
        most = len(rows) if len(rows) <= MAX_ROWS else MAX_ROWS // len(tracklets.start)
        most, sizes = max(most, FEWEST_PER_TRACKLET), np.bincount(tracklet[rows])[tracklet[rows]]
        self._chosen = np.sort(rows[turns(tracklet[rows]) * most % sizes < most])

    def named(self, row: int) -> dict[str, str | int]:
        """A box's camera and track, as the user calls them."""
        one = self.recordings[self.boxes.camera[row]]
        return {"camera": one.camera, "track": one.boxes.own_id(self.own_rows[row])}

    def batches(self, size: tuple[int, int], wanted: Ints | None = None) -> Iterator[Batch]:
        """The crops of rising rows: by default those that stand for the tracklets."""
        wanted = self._chosen if wanted is None else wanted
        for number, one in enumerate(self.recordings):
            rows = wanted[self.boxes.camera[wanted] == number]
            for own, crops in one.crops(self.own_rows[rows], size):
                yield Batch(one.camera, rows[np.searchsorted(self.own_rows[rows], own)], crops)

    def calibrated(self, model: Model | None = None) -> Model:
        """A model with the settings of `model`, calibrated on these recordings."""
        from selfreid.calibration import calibrate

        boxes, model = self.boxes, model or Model()
        batches = (
            (crops, boxes.track[rows], camera, boxes.start[rows], boxes.boxes[rows, 0])
            for camera, rows, crops in self.batches(descriptor_of(model).size)
        )
        return calibrate(batches, color="rgb", model=model, workers=self.workers)

    def looks(self, model: Model | None, limit: Limit, adapt: bool = True) -> Looks | None:
        """None if no crop is usable. With no `model`, the recordings teach their own metric."""
        if model is None and len(self._chosen) > MAX_ROWS:
            model = self.calibrated(Model())
        with blas_threads(self.workers):
            return self._embedded(model, limit, adapt) if model else self._self_taught()

    def _self_taught(self) -> Looks | None:
        from selfreid.identities.self_training import self_train

        descriptor = descriptor_of(Model())
        parts: list[tuple[Ints, Bytes]] = []
        for _, rows, pixels in self.batches(descriptor.size):
            crops = as_crops(pixels, color="rgb")
            if not parts:
                warn_if_grey(crops)
            parts.append((rows, describe(descriptor, crops, False, self.workers)[0]))
        if not parts:
            return None
        rows, codes = map(np.concatenate, zip(*parts, strict=True))
        track, camera = self.boxes.track[rows], self.boxes.camera[rows]
        training = of_rows(
            codes,
            np.arange(len(rows)),
            track,
            camera,
            tuple(self.cameras),
            descriptor,
            descriptor.blocks,
        )
        return Looks(*self_train(self.boxes, rows, training, True, None)[:5])

    def _embedded(self, model: Model, limit: Limit, adapt: bool) -> Looks | None:
        evidence, space = evidence_of(model, limit), state(model).space
        adapt, model, parts = adapt and state(model).adaptable, copy.copy(model), []
        for camera, rows, crops in self.batches(descriptor_of(model).size):
            if adapt:
                tracks, time = self.boxes.track[rows], float(self.boxes.start[rows[-1]])
                model.adapt(crops, color="rgb", camera=camera, track_ids=tracks, time=time)
            embedded = model.embed(crops, color="rgb", camera=camera, workers=self.workers)
            parts.append((rows, directions(embedded[:, : space.width])))
        if not parts:
            return None
        rows, each = map(np.concatenate, zip(*parts, strict=True))
        tracklets, tracklet = cut_at_changes(self.boxes, rows, each)
        timeline = Timeline(tracklets, self.cameras)
        looks = directions(averaging(tracklet[rows]) @ each)
        bias = space.bias_of(looks)
        return Looks(timeline, tracklet, looks, bias, timeline.checked(evidence, looks, bias))


def untaught(model: Model | None) -> bool:
    """Whether the recordings must teach the metric, because `model` holds only settings."""
    return model is None


def descriptor_of(model: Model) -> Descriptor:
    if (descriptor := state(model).settings.describer) is None:
        raise ValueError("this model takes vectors, and cannot read frames")
    return descriptor
