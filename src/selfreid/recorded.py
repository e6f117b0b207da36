"""Recordings as tracklets: which of their crops are read, and how each tracklet looks."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from selfreid.arrays import Array, Bytes, Floats, Ints
from selfreid.embedding.combined import Combined
from selfreid.embedding.descriptors import Described, Descriptor
from selfreid.embedding.linkage import directions
from selfreid.identities.checks import evidence_of
from selfreid.identities.cutting import cut_at_changes
from selfreid.identities.evidence import Evidence, Limit
from selfreid.identities.joining import Timeline
from selfreid.identities.reading import Reading
from selfreid.identities.track_sample import STEP
from selfreid.identities.tracklets import Tracklets, cut, split_at_gaps
from selfreid.io.recordings import Recording, mot
from selfreid.learning.groups import averaging, numbered, turns
from selfreid.learning.training_set import MAX_ROWS, of_rows
from selfreid.model import Model
from selfreid.state import state
from selfreid.threads import blas_threads

FEWEST_PER_TRACKLET = 3  # crops that are read, however long the footage


class Looks(NamedTuple):
    """The tracklets, each box's, their looks and biases, and the evidence to join them by.

    `model` made the looks, with the camera means that it ended on, unless they were self-taught.
    """

    timeline: Timeline
    tracklet: Ints
    looks: Floats
    bias: Array | None
    evidence: Evidence
    model: Model | None = None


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
        self._kept: dict[str, list[tuple[str, Ints, Array]]] = {}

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
            (_input(read), boxes.track[rows], camera, boxes.start[rows], boxes.boxes[rows, 0])
            for camera, rows, read in self._read(model, warn=True)
        )
        return calibrate(batches, model=model, workers=self.workers)

    def looks(self, model: Model | None, limit: Limit, adapt: bool = True) -> Looks | None:
        """None if no crop is usable. If `model` is `untaught`, the recordings teach the metric."""
        if untaught(model) and len(self._chosen) > MAX_ROWS:
            model = self.calibrated(model)
        with blas_threads(self.workers):
            if model is None or untaught(model):
                return self._self_taught(model or Model())
            return self._embedded(model, limit, adapt)

    def _read(self, model: Model, warn: bool) -> Iterator[tuple[str, Ints, Array]]:
        """Batches of one camera's chosen boxes, and their codes or vectors."""
        descriptor = state(model).settings.describer
        if (kept := self._kept.get(_named(descriptor))) is not None:
            yield from kept
            return
        recordings = cast("Sequence[Recording]", self.recordings)  # any that has vectors is one
        _check_vectors(model, recordings)
        reading = Reading(descriptor, self.workers, warn)
        for number, one in enumerate(recordings):
            rows = self._chosen[self.boxes.camera[self._chosen] == number]
            for at, read in reading.batches(one, self.own_rows[rows], self.boxes.take(rows)):
                yield one.camera, rows[at], read

    def _self_taught(self, model: Model) -> Looks | None:
        from selfreid.identities.self_training import self_train

        descriptor = state(model).settings.describer
        if not (parts := list(self._read(model, warn=True))):
            return None
        cameras, some, reads = zip(*parts, strict=True)
        rows, held = np.concatenate(some), np.concatenate(reads)
        reads = tuple(np.split(held, np.cumsum(list(map(len, some)))[:-1]))
        parts[:] = zip(cameras, some, reads, strict=True)
        self._kept = {_named(descriptor): parts}  # a site file needs them again
        training = of_rows(
            held,
            np.arange(len(rows)),
            self.boxes.track[rows],
            self.boxes.camera[rows],
            tuple(self.cameras),
            descriptor,
            descriptor.blocks if descriptor else held.shape[1:],
        )
        return Looks(*self_train(self.boxes, rows, training, True, None)[:5])

    def _embedded(self, model: Model, limit: Limit, adapt: bool) -> Looks | None:
        evidence, space = evidence_of(model, limit), state(model).space
        adapt, model, parts = adapt and state(model).adaptable, copy.copy(model), []
        for camera, rows, read in self._read(model, warn=False):
            if adapt:
                tracks, time = self.boxes.track[rows], float(self.boxes.start[rows[-1]])
                model.adapt(_input(read), camera=camera, track_ids=tracks, time=time)
            embedded = model.embed(_input(read), camera=camera, workers=self.workers)
            parts.append((rows, directions(embedded[:, : space.width])))
        if not parts:
            return None
        rows, each = map(np.concatenate, zip(*parts, strict=True))
        tracklets, tracklet = cut_at_changes(self.boxes, rows, each)
        timeline = Timeline(tracklets, self.cameras)
        looks = directions(averaging(tracklet[rows]) @ each)
        bias = space.bias_of(looks)
        evidence = timeline.checked(evidence, looks, bias)
        return Looks(timeline, tracklet, looks, bias, evidence, model)


def untaught(model: Model | None) -> bool:
    """Whether the recordings must teach the metric: `model` only names a network or vectors."""
    if model is None:
        return True
    settings = state(model).settings
    return not model.fitted and (settings.combined is not None or settings.descriptor is None)


def _named(descriptor: Descriptor | None) -> str:
    return descriptor.identity if descriptor else "vectors"


def _input(read: Array) -> Any:
    return Described(read) if read.dtype == np.uint8 else read


def _check_vectors(model: Model, recordings: Sequence[Recording]) -> None:
    """Each recording must have vectors if the model takes them, and none if it does not."""
    now = state(model)
    descriptor, widths = now.settings.describer, now.embedder.blocks if now.embedder else ()
    if isinstance(descriptor, Combined) and not descriptor.network:
        widths, descriptor = (descriptor.extra,), None
    for one in recordings:
        given = getattr(one, "vectors", None)
        if given and descriptor:
            raise ValueError(f"this model was not made from ready-made vectors, as in {given.path}")
        if not given and not descriptor:
            raise ValueError(
                f"this model takes vectors, and camera {one.camera!r} has no --vectors"
            )
        if given and len(one.boxes.ids) and (widths := widths or (given.width,)) != (given.width,):
            wanted = " + ".join(map(str, widths))
            raise ValueError(f"the vectors of {given.path} are {given.width} wide, not {wanted}")


def descriptor_of(model: Model) -> Descriptor:
    if (descriptor := state(model).settings.describer) is None:
        raise ValueError("this model takes vectors, and cannot read frames")
    return descriptor
