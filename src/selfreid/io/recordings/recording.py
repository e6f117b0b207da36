"""One camera's frames and tracks, read in one pass as a few crops of each track."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Bytes, Floats, Ints
from selfreid.io.images import as_crops
from selfreid.io.images.overlap import spoiled
from selfreid.io.recordings import mot
from selfreid.io.recordings.frames import Folder, Video
from selfreid.progress import shown

PER_TRACK = 24
BATCH = 768  # crops: about 32 people, enough to measure a camera's light by
ASSUMED_FPS = 25.0


class Sample(NamedTuple):
    """Crops in order of time."""

    crops: Bytes
    """(n, h, w, 3) RGB."""
    tracks: Ints
    times: Floats


class Recording:
    """A camera's footage and its tracks, which are numbered from 0.

    An id that is absent for more than `track_timeout` seconds starts another track, since trackers
    reuse ids. `fps` overrides the footage's own clock, whose zero is at `start` seconds. If there
    are at most `keep` crops to sample, they are held, and reading them again decodes nothing.
    """

    def __init__(
        self,
        camera: str,
        footage: str,
        boxes: mot.Tracks,
        *,
        fps: float | None = None,
        start: float = 0,
        track_timeout: float = 30,
        workers: int = 1,
        keep: int = 0,
    ) -> None:
        self.camera, self.boxes = camera, boxes
        is_folder = os.path.isdir(footage)
        self.footage = Folder(footage, boxes.first_frame) if is_folder else Video(footage, workers)
        self.timed = bool(fps or self.footage.fps)
        self._fps, self._own_clock = fps or self.footage.fps or ASSUMED_FPS, fps is None
        self._start, self._keep = start, keep
        self._kept: dict[tuple[int, int], list[Sample]] = {}

        order = np.lexsort((boxes.frames, boxes.ids))
        order = order[boxes.ids[order] != mot.NO_TRACK]
        gaps = np.diff(boxes.frames[order]) > max(1, track_timeout * self._fps)
        starts = np.flatnonzero(np.append(True, gaps | (np.diff(boxes.ids[order]) != 0)))
        self.rows = np.split(order, starts[1:]) if len(order) else []
        """Each track's rows of `boxes`, in order of time."""
        self.spans = np.zeros((len(self.rows), 2))
        """Each track's first and last time, once `samples` has been read."""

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
        rows, tracks = self._chosen()
        ends = self.boxes.frames[[(some[0], some[-1]) for some in self.rows]]
        wanted = np.union1d(self.boxes.frames[rows], ends)
        bounds = np.append(np.searchsorted(self.boxes.frames[rows], wanted), len(rows))
        times = wanted / self._fps + self._start
        frames = self.footage.read(wanted.tolist())
        batch: list[Sample] = []
        held = 0
        for index in shown(range(len(wanted)), self.camera, None):
            frame, time = next(frames)
            if not index:
                self._check_fit(*frame.shape[:2])
            if time is not None and self._own_clock:  # which may jump back where files were joined
                times[index] = max(
                    time + self._start, times[index - 1] + 1e-3 if index else -np.inf
                )
            here = slice(bounds[index], bounds[index + 1])
            crops = as_crops(frame, self.boxes.boxes[rows[here]], color="rgb", box_format="xywh")
            planes, usable = crops.resized(0, len(crops), size)
            pixels = np.moveaxis(planes[usable], 1, -1)
            batch.append(Sample(pixels, tracks[here][usable], np.full(len(pixels), times[index])))
            held += len(pixels)
            # The last batch takes in any remainder, so that none is too small to adapt to.
            if index == len(wanted) - 1 or (held >= BATCH and len(rows) - here.stop >= BATCH // 2):
                yield Sample(*map(np.concatenate, zip(*batch, strict=True)))
                batch, held = [], 0
        self.spans = times[np.searchsorted(wanted, ends)]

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

    def _check_fit(self, height: int, width: int) -> None:
        """Refuse boxes that were made for larger frames, or that hold corners in place of sizes."""
        boxes = self.boxes.boxes[:: len(self.boxes.boxes) // 10_000 + 1].astype(np.float64)
        corner, size = np.hsplit(boxes[np.isfinite(boxes).all(axis=1)], 2)
        if not len(size):
            return
        past = (corner + size > (width + 1, height + 1)).any(axis=1).mean()
        if (size > corner).all() and past > 0.25 and (corner > 0).all(axis=1).mean() > 0.5:
            raise ValueError(
                f"{self.boxes.path}: the fifth and sixth columns look like right and bottom; "
                "write width and height, or add the header frame,id,left,top,right,bottom"
            )
        if (corner >= (width, height)).any(axis=1).mean() > 0.2:
            raise ValueError(
                f"many boxes of {self.boxes.path} are outside the {width} x {height} frames of "
                f"{self.footage.path}: were they tracked in other footage, or at another size?"
            )
