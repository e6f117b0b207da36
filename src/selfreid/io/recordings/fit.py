"""Whether boxes lie on the people in the footage and, if they do not, the option that would help.

Thumbnails of a few frames give a background. A box *hits* where its frame differs from that
background much more than the same place usually does.
"""

from __future__ import annotations

import warnings
from itertools import product

import numpy as np

from selfreid.arrays import Array, Bools, Bytes, Ints
from selfreid.io.recordings.frames import Footage
from selfreid.io.recordings.mot import Tracks

_FRAMES, _LEAST_FRAMES = 32, 8
_WINDOW = 1000  # frames read, among which the thumbnails are spread
_HEIGHT = 96  # of a thumbnail, at least
_LEAST_BOXES = 10
# Shares of boxes that hit. Real trackers' boxes before a fixed camera reach 0.9 and more.
_FITS, _MISSES = 0.7, 0.25
_STILL = 3  # grey levels: the most that a fixed camera's usual pixel differs from the background
_STREAMS = [
    *((320, 240), (352, 240), (352, 288), (640, 360), (640, 480), (640, 640), (704, 480)),
    *((704, 576), (720, 480), (720, 576), (800, 600), (960, 540), (960, 544), (1024, 576)),
    *((1280, 720), (1280, 960), (1920, 1080), (2560, 1440), (3840, 2160)),
]
_STRIDES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30)


class FitCheck:
    """Is shown the frames at the `wanted` positions, and refuses boxes that miss the people."""

    def __init__(self, tracks: Tracks, footage: Footage, wanted: Ints) -> None:
        self._tracks, self._footage = tracks, footage
        some = wanted[:_WINDOW]
        self._positions = some[np.linspace(0, len(some) - 1, min(len(some), _FRAMES)).astype(int)]
        self._thumbnails: list[Bytes] = []

    def see(self, position: int, frame: Bytes) -> None:
        seen = len(self._thumbnails)
        if seen == len(self._positions) or position != self._positions[seen]:
            return
        if not seen:
            self._size = frame.shape[1], frame.shape[0]
            self._step = max(1, frame.shape[0] // _HEIGHT)
            self._check_edges()
        self._thumbnails.append(frame[:: self._step, :: self._step].copy())
        alike = len({thumbnail.shape for thumbnail in self._thumbnails}) == 1
        if seen + 1 == len(self._positions) >= _LEAST_FRAMES and alike:
            self._check_pixels()

    def _check_edges(self) -> None:
        """Refuse boxes that were made for larger frames, or that hold corners in place of sizes."""
        tracks, (width, height) = self._tracks, self._size
        boxes = tracks.boxes[:: len(tracks.boxes) // 10_000 + 1].astype(np.float64)
        corner, size = np.hsplit(boxes[np.isfinite(boxes).all(axis=1)], 2)
        if not len(size):
            return
        past = (corner + size > (width + 1, height + 1)).any(axis=1).mean()
        # A far corner moves with the near one, as a size does not.
        follows = np.ptp(corner[:, 0]) > 50 and np.std(size - corner, 0)[0] < corner[:, 0].std() / 2
        inside = (corner > 0).all(axis=1).mean() > 0.5
        if (size > corner).all() and (past > 0.25 or follows) and inside:
            raise ValueError(
                f"{tracks.path}: the fifth and sixth columns look like right and bottom; "
                "write width and height, or add the header frame,id,left,top,right,bottom"
            )
        if (corner >= (width, height)).any(axis=1).mean() > 0.2:
            raise ValueError(
                f"many boxes of {tracks.path} are outside the {width} x {height} frames of "
                f"{self._footage.path}: if they were tracked at another size, give --size"
            )

    def _check_pixels(self) -> None:
        tracks = self._tracks
        change = _Change(np.stack(self._thumbnails), self._step)
        usable = np.flatnonzero(np.isfinite(tracks.boxes).all(axis=1))
        usable = usable[tracks.frames[usable] <= self._positions[-1] * tracks.stride]
        usable = usable[np.argsort(tracks.frames[usable], kind="stable")]
        counts, boxes = tracks.frames[usable] // tracks.stride, tracks.boxes[usable].astype(float)
        own = tracks.size or self._size

        def hits(size: tuple[int, int], stride: int) -> tuple[Bools, Ints]:
            """Were the boxes of this size and stride, which hit; and which rows those are."""
            rows, shots = _rows_at(counts, self._positions // stride)
            hit, telling = change.hits(boxes[rows] * np.tile(np.divide(own, size), 2), shots)
            return hit[telling], usable[rows[telling]]

        hit, rows = hits(own, tracks.stride)
        given = hit.mean() if len(hit) else 0
        if len(hit) >= _LEAST_BOXES and given >= _FITS:
            return
        # Somebody who stands still is part of the background, so only those who walk can miss.
        if len(walkers := hit[_walks(tracks, rows)]) < _LEAST_BOXES or not change.is_still:
            self._doubt()
            return
        given = max(given, walkers.mean())
        shares = {
            (size, stride): others.mean()
            for size, stride in product(self._sizes(), self._strides())
            if len(others := hits(size, stride)[0]) >= _LEAST_BOXES
        }
        best = max(shares.values(), default=0)
        if best >= max(_FITS, given + 0.3):
            size, stride = next(key for key, share in shares.items() if share >= best - 0.03)
            options = [f"--size {size[0]}x{size[1]}"] * (size != own)
            options += [f"--stride {stride}"] * (stride != tracks.stride)
            advice = f"they fit better with {' '.join(options)}"
        elif given < _MISSES and change.has_motion:
            advice = "if they are this footage's, give the --size or --stride that the tracker saw"
        else:
            self._doubt()
            return
        raise ValueError(
            f"the boxes of {tracks.path} miss the people in {self._footage.path}: {advice} "
            "(--trust-boxes skips this check)"
        )

    def _reach(self) -> Array:
        """How far right and down nearly all boxes stay, as a share of the frame."""
        boxes = self._tracks.boxes[:: len(self._tracks.boxes) // 10_000 + 1].astype(float)
        ends = (boxes[:, :2] + boxes[:, 2:])[np.isfinite(boxes).all(axis=1)]
        return np.sort(ends, axis=0)[int(0.9 * len(ends))] / self._size if len(ends) else np.ones(2)

    def _sizes(self) -> list[tuple[int, int]]:
        """Those that the tracker may have seen, likeliest first."""
        (width, height), own = self._size, self._tracks.size or self._size
        if own == (1, 1):
            return [own]
        scaled = [
            (round(width / by), round(height / by)) for by in (1, 2, 3, 4, 1.5, 4 / 3, 6, 0.5)
        ]
        least = self._reach() * own / 1.1
        return [own, *(s for s in scaled + _STREAMS if s != own and (least <= s).all())]

    def _strides(self) -> list[int]:
        own = self._tracks.stride
        last = self._tracks.frames.max() // own
        return [own, *(s for s in _STRIDES if s != own and s * last < len(self._footage))]

    def _doubt(self) -> None:
        """Where the pixels cannot tell, as when the camera moves, the boxes' extent may."""
        tracks = self._tracks
        if len(tracks.ids) < 200 or len(np.unique(tracks.ids)) < 5:
            return
        ratio = len(self._footage) / (tracks.frames.max() + 1)
        if (self._reach() <= 0.55).all() and not tracks.size:
            doubt = (
                "keep to the top left of the frames: if they are from a smaller stream, give --size"
            )
        elif ratio > 1.5 and abs(ratio / round(ratio) - 1) < 0.03 and tracks.stride == 1:
            doubt = f"end early: if the tracker skipped frames, give --stride {round(ratio)}"
        else:
            return
        warnings.warn(f"the boxes of {tracks.path} {doubt}", stacklevel=2)


class _Change:
    """How far each pixel of each thumbnail is from the background."""

    def __init__(self, thumbnails: Bytes, step: int) -> None:
        planes = np.moveaxis(thumbnails, -1, 1).astype(np.int16, order="C")
        offsets = planes - _median(planes, 0)
        offsets -= _median(offsets[..., ::4, ::4].reshape(len(planes), 3, -1), 2)[..., None, None]
        change = np.minimum(np.abs(offsets).max(axis=1), 40)  # a headlight counts as a coat does
        self.is_still = _median(change[:, ::2, ::2].ravel(), 0) <= _STILL
        self.has_motion = (change == 40).mean() > 0.002
        self._step, self._far = step, np.array(change.shape[:0:-1] * 2)
        self._sums = np.pad(
            change.cumsum(1, np.int32).cumsum(2, np.int32), ((0, 0), (1, 0), (1, 0))
        )

    def hits(self, boxes: Array, shots: Ints) -> tuple[Bools, Bools]:
        """Whether each box hits in its thumbnail, and whether it could have.

        It could not if it is tiny, or if its place is seldom empty, so that people are background.
        """
        centres, halves = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:] * (0.3, 0.4)
        edges = np.hstack([centres - halves, centres + halves]) / self._step
        left, top, right, bottom = np.ceil(edges.clip(0, self._far)).astype(int).T
        sums, area = self._sums, (right - left) * (bottom - top)
        means = sums[:, bottom, right] - sums[:, top, right] - sums[:, bottom, left]
        means = (means + sums[:, top, left]) / np.maximum(area, 1)
        usual = np.sort(means, axis=0)[len(means) // 4]
        hit = means[shots, np.arange(len(shots))] > 2 * usual + 6
        covers = (np.abs(centres[:, None] - centres) < halves).all(axis=2).sum(axis=1)
        empty = (covers < 0.4 * len(means)) & (usual < 2 * _STILL)
        return hit, empty & (halves.min(axis=1) >= self._step / 2)


def _median(values: Array, axis: int) -> Array:
    return np.sort(values, axis).take(values.shape[axis] // 2, axis)


def _rows_at(counts: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Up to 12 rows of sorted `counts` for each wanted count, and which of `wanted` each is for."""
    starts, stops = np.searchsorted(counts, wanted), np.searchsorted(counts, wanted, "right")
    shots, offsets = np.nonzero(np.arange(12) < (stops - starts)[:, None])
    return starts[shots] + offsets, shots


def _walks(tracks: Tracks, rows: Ints) -> Bools:
    """Whether the track of each row is also, among these rows, a box's width or height away."""
    boxes, ids = tracks.boxes[rows].astype(float), tracks.ids[rows]
    apart = (np.abs(boxes[:, None, :2] - boxes[:, :2]) > boxes[:, 2:]).any(axis=2)
    return (apart & (ids[:, None] == ids)).any(axis=1)
