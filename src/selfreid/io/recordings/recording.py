"""One camera's footage and its tracker's boxes, read as times, crops and frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from selfreid.arrays import Array, Bytes, Ints
from selfreid.io.images import as_crops
from selfreid.io.recordings import mot
from selfreid.io.recordings.clock import ASSUMED_FPS
from selfreid.io.recordings.fit import FitCheck
from selfreid.io.recordings.frames import Footage, Unfilmed, Video, open_footage
from selfreid.io.recordings.vectors import Vectors
from selfreid.progress import shown

BATCH = 768  # crops: about 32 people, enough to measure a camera's light by


class Recording:
    """A camera's footage and boxes. A row is an index into `boxes`.

    `fps` overrides the footage's own clock, whose zero is at `start` seconds; with neither, `timed`
    is false. An id that is absent for more than `track_timeout` seconds may be someone else.
    `vectors` is the path of those that a pipeline has made of the boxes.
    """

    def __init__(
        self,
        camera: str,
        footage: str | Footage,
        boxes: mot.Tracks,
        *,
        fps: float | None = None,
        start: float = 0,
        track_timeout: float = 30,
        workers: int = 1,
        trust_boxes: bool = False,
        vectors: str | None = None,
    ) -> None:
        self.camera, self.boxes, self.track_timeout = camera, boxes, track_timeout
        if isinstance(footage, str):
            footage = open_footage(footage, boxes.first_frame, workers)
        self.footage, self._trust_boxes = footage, trust_boxes
        self.timed = bool(fps or self.footage.fps)
        self._fps, self._start = fps, start
        self.vectors = Vectors(vectors, boxes, self.times(), track_timeout) if vectors else None
        if self.vectors and not trust_boxes:
            self.vectors.check_order()

    @property
    def filmed(self) -> bool:
        """Whether there are pixels to read."""
        return not isinstance(self.footage, Unfilmed)

    def own_id(self, row: int) -> int:
        """The row's track id, as the user's file has it."""
        return self.boxes.own_id(row)

    def times(self) -> Array:
        """Each row's time in seconds, as float64. Nothing is decoded."""
        positions = self.boxes.frames
        if self._fps or not isinstance(self.footage, Video) or not len(positions):
            return positions / (self._fps or self.footage.fps or ASSUMED_FPS) + self._start
        return self.footage.times(positions) + self._start

    def frames(self, positions: ArrayLike) -> Iterator[Bytes]:
        """The whole RGB frames at these rising positions, counted from 0 as `boxes.frames` is."""
        wanted = np.asarray(positions, np.int64).tolist()
        return self.footage.read(wanted) if wanted else iter(())

    def crops(self, rows: ArrayLike, size: tuple[int, int]) -> Iterator[tuple[Ints, Bytes]]:
        """Batches of those rows that have pixels, in order of time, with their (n, h, w, 3) RGB.

        The footage is read once. No batch is empty. Boxes that miss the people are refused,
        unless the recording was made with `trust_boxes`.
        """
        return ((some, np.moveaxis(planes, 1, -1)) for some, planes in self.planes(rows, [size]))

    def planes(self, rows: ArrayLike, sizes: Sequence[tuple[int, int]]) -> Iterator[list[Array]]:
        """As `crops`, but each batch is its rows and then their (n, 3, h, w) at each size."""
        rows = np.asarray(rows, np.int64)
        rows = rows[np.argsort(self.boxes.frames[rows], kind="stable")]
        wanted, starts = np.unique(self.boxes.frames[rows], return_index=True)
        stops = np.append(starts[1:], len(rows))
        frames, check = self.frames(wanted), FitCheck(self.boxes, self.footage, wanted)
        batch: list[list[Array]] = []
        held = 0
        for index in shown(range(len(wanted)), self.camera, None):
            frame = next(frames)
            if not self._trust_boxes:
                check.see(wanted[index], frame)
            here, left = rows[starts[index] : stops[index]], len(rows) - stops[index]
            crops = as_crops(frame, self.boxes.boxes[here], color="rgb", box_format="xywh")
            resized = [crops.resized(0, len(crops), size) for size in sizes]
            usable = resized[0][1]
            batch.append([here[usable], *(planes[usable] for planes, _ in resized)])
            held += int(usable.sum())
            # The last batch takes in any remainder, so that none is too small to adapt to.
            if held and (not left or (held >= BATCH and left >= BATCH // 2)):
                yield list(map(np.concatenate, zip(*batch, strict=True)))
                batch, held = [], 0
