"""Which tracks a recording holds, and which of their crops are read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Bytes, Floats, Ints
from selfreid.io.images.overlap import spoiled
from selfreid.io.recordings import Recording, mot
from selfreid.model import Model
from selfreid.state import state

PER_TRACK = 24
KEPT_CROPS = 12_000  # about 220 MB, to spare decoding the footage again


class Sample(NamedTuple):
    """Crops in order of time."""

    crops: Bytes
    """(n, h, w, 3) RGB."""
    tracks: Ints
    times: Floats


class Sampler:
    """A recording's tracks, which are numbered from 0.

    An id that is absent for longer than the recording's timeout starts another track, since
    trackers reuse ids. If there are at most `keep` crops to sample, they are held, and reading them
    again decodes nothing.
    """

    def __init__(self, recording: Recording, keep: int = 0) -> None:
        self.recording, self.camera, self.boxes = recording, recording.camera, recording.boxes
        self._times, self._keep = recording.times(), keep
        self._kept: dict[tuple[int, int], list[Sample]] = {}

        frames, ids = self.boxes.frames, self.boxes.ids
        order = np.lexsort((frames, ids))
        order = order[ids[order] != mot.NO_TRACK]
        gaps = np.diff(self._times[order]) > recording.track_timeout
        gaps &= np.diff(frames[order]) > 1
        starts = np.flatnonzero(np.append(True, gaps | (np.diff(ids[order]) != 0)))
        self.rows = np.split(order, starts[1:]) if len(order) else []
        """Each track's rows of `boxes`, in order of time."""
        self.spans = np.array([self._times[rows[[0, -1]]] for rows in self.rows]).reshape(-1, 2)
        """Each track's first and last time."""

    def samples(self, size: tuple[int, int]) -> Iterable[Sample]:
        """Up to `PER_TRACK` crops from along each track, clear of other people where it has any."""
        if not self.rows:
            return []
        if sum(min(len(rows), PER_TRACK) for rows in self.rows) > self._keep:
            return self._read(size)
        if size not in self._kept:
            self._kept[size] = list(self._read(size))
        return self._kept[size]

    def _read(self, size: tuple[int, int]) -> Iterator[Sample]:
        chosen, tracks = self._chosen()
        track_of = np.empty(len(self._times), np.int64)
        track_of[chosen] = tracks
        for rows, crops in self.recording.crops(chosen, size):
            yield Sample(crops, track_of[rows], self._times[rows])

    def _chosen(self) -> tuple[Ints, Ints]:
        """The rows to sample, in order of time, and the track of each."""
        frames = self.boxes.frames
        order = np.argsort(frames, kind="stable")
        bounds = np.flatnonzero(np.diff(frames[order], prepend=-1, append=-1))
        clear = np.ones(len(frames), bool)
        for start, stop in pairwise(bounds.tolist()):
            if stop - start > 1:
                together = order[start:stop]
                clear[together] = ~spoiled(self.boxes.boxes[together], box_format="xywh")
        chosen = []
        for rows in self.rows:
            good = rows[clear[rows]] if clear[rows].any() else rows
            count = min(PER_TRACK, len(good))
            chosen.append(good[(2 * np.arange(count) + 1) * len(good) // (2 * count)])
        rows, tracks = np.concatenate(chosen), np.repeat(range(len(chosen)), list(map(len, chosen)))
        by_time = np.argsort(frames[rows], kind="stable")
        return rows[by_time], tracks[by_time]


def calibrated(given: Sequence[Sampler], model: Model, workers: int) -> Model:
    """A model with the settings of `model`, calibrated on these recordings."""
    from selfreid.calibration import calibrate  # and so SciPy, which `link --model` does without

    size = crop_size(model)
    batches = (
        (sample.crops, sample.tracks, one.camera, sample.times)
        for one in given
        for sample in one.samples(size)
    )
    return calibrate(batches, color="rgb", model=model, workers=workers)


def crop_size(model: Model) -> tuple[int, int]:
    if (descriptor := state(model).settings.describer) is None:
        raise ValueError("this model takes vectors, and cannot read frames")
    return descriptor.size
