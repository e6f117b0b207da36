"""One camera's footage and its tracker's boxes, read as times, crops and frames."""

from __future__ import annotations

import os
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from selfreid.arrays import Array, Bytes, Ints
from selfreid.io.images import as_crops
from selfreid.io.recordings import mot
from selfreid.io.recordings.frames import Folder, Video
from selfreid.progress import shown

BATCH = 768  # crops: about 32 people, enough to measure a camera's light by
ASSUMED_FPS = 25.0


class Recording:
    """A camera's footage and boxes. A row is an index into `boxes`.

    `fps` overrides the footage's own clock, whose zero is at `start` seconds; with neither, `timed`
    is false. An id that is absent for more than `track_timeout` seconds may be someone else.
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
    ) -> None:
        self.camera, self.boxes, self.track_timeout = camera, boxes, track_timeout
        is_folder = os.path.isdir(footage)
        self.footage = Folder(footage, boxes.first_frame) if is_folder else Video(footage, workers)
        self.timed = bool(fps or self.footage.fps)
        self._fps, self._start = fps, start

    def own_id(self, row: int) -> int:
        """The row's track id, as the user's file has it."""
        return int(self.boxes.ids[row])

    def times(self) -> Array:
        """Each row's time in seconds, as float64. Nothing is decoded."""
        positions = self.boxes.frames
        if self._fps or isinstance(self.footage, Folder) or not len(positions):
            return positions / (self._fps or self.footage.fps or ASSUMED_FPS) + self._start
        return self.footage.times(positions) + self._start

    def frames(self, positions: ArrayLike) -> Iterator[Bytes]:
        """The whole RGB frames at these rising positions, counted from 0 as `boxes.frames` is."""
        wanted = np.asarray(positions, np.int64).tolist()
        return self.footage.read(wanted) if wanted else iter(())

    def crops(self, rows: ArrayLike, size: tuple[int, int]) -> Iterator[tuple[Ints, Bytes]]:
        """Batches of those rows that have pixels, in order of time, with their (n, h, w, 3) RGB.

        The footage is read once. No batch is empty.
        """
        rows = np.asarray(rows, np.int64)
        rows = rows[np.argsort(self.boxes.frames[rows], kind="stable")]
        wanted, starts = np.unique(self.boxes.frames[rows], return_index=True)
        stops = np.append(starts[1:], len(rows))
        frames = self.frames(wanted)
        batch: list[tuple[Ints, Bytes]] = []
        held = 0
        for index in shown(range(len(wanted)), self.camera, None):
            frame = next(frames)
            if not index:
                self._check_fit(*frame.shape[:2])
            here, left = rows[starts[index] : stops[index]], len(rows) - stops[index]
            crops = as_crops(frame, self.boxes.boxes[here], color="rgb", box_format="xywh")
            planes, usable = crops.resized(0, len(crops), size)
            batch.append((here[usable], planes[usable]))
            held += int(usable.sum())
            # The last batch takes in any remainder, so that none is too small to adapt to.
            if held and (not left or (held >= BATCH and left >= BATCH // 2)):
                some, planes = map(np.concatenate, zip(*batch, strict=True))
                yield some, np.moveaxis(planes, 1, -1)
                batch, held = [], 0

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
