"""Tracklets: stretches of a track so short that each almost surely shows one person."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from selfreid.arrays import Array, Bools, Ints
from selfreid.identities import constants as c
from selfreid.io.images.overlap import area, iou, shared_area
from selfreid.pairs import spread

NOBODY = -1  # in place of a tracklet or a person
FEWEST_CROPS = 4  # in a piece of a track that has few

Together: TypeAlias = "tuple[Ints, Ints, Array]"  # pairs of tracklets, and seconds


class Tracklets(NamedTuple):
    """Columns with a row for each tracklet. One crop is a tracklet too, and so is a whole track.

    `camera` and `track` are numbers, and no two cameras share a track's. `boxes` (n, 2, 4) has the
    edges of the first and last box, or NaN, and `velocity` (n, 2, 2) that of their centres.
    `weight` counts different views, and `occluded` is the share of them with another box on top.
    One that is `unbroken` follows the one before it in its track with no gap and nobody near.
    """

    camera: Ints
    track: Ints
    start: Array
    end: Array
    boxes: Array
    velocity: Array
    weight: Array
    occluded: Array
    unbroken: Bools

    @classmethod
    def of(cls, camera: Ints, track: Ints, times: Array, boxes: Array | None = None) -> Tracklets:
        """From `times` (n,) or (n, 2), and the edges of `boxes` (n, 4) or (n, 2, 4)."""
        count = len(camera)
        times = times if times.ndim == 2 else times[:, None]
        boxes = np.full(4, np.nan, np.float32) if boxes is None else boxes
        ends = np.broadcast_to(boxes[:, None] if boxes.ndim == 2 else boxes, (count, 2, 4))
        still, zeros = np.broadcast_to(0.0, (count, 2, 2)), np.zeros(count)
        return cls(
            camera, track, times[:, 0], times[:, -1], ends, still, zeros + 1, zeros, zeros > 0
        )

    def take(self, which: Any) -> Tracklets:
        return Tracklets(*(column[which] for column in self))

    def joined(self, group: Ints) -> Tracklets:
        """One tracklet for each group, counted from 0, of one camera's tracklets."""
        ends = np.cumsum(np.bincount(group))
        first = np.lexsort((self.start, group))[np.append(0, ends)[:-1]]
        last = np.lexsort((self.end, group))[ends - 1]
        weight = np.bincount(group, self.weight)
        return self.take(first)._replace(
            end=self.end[last],
            boxes=np.stack([self.boxes[first, 0], self.boxes[last, 1]], 1),
            velocity=np.stack([self.velocity[first, 0], self.velocity[last, 1]], 1),
            weight=weight,
            occluded=np.bincount(group, self.weight * self.occluded) / weight,
        )

    def neighbours(self, key: Ints, reach: float = 0) -> tuple[Ints, Ints]:
        """The pairs with one `key` of which the second starts within `reach` of the first's end."""
        order, first, last = self._following(key, reach)
        i, j = map(np.concatenate, zip(*spread(first, last), strict=True))
        return order[i], order[j]

    def _following(self, key: Ints, reach: float) -> tuple[Ints, Ints, Ints]:
        order = np.lexsort((self.start, key))
        starts, ends = (key[order] + 1j * t[order] for t in (self.start, self.end + reach))
        return order, np.arange(1, len(order) + 1), np.searchsorted(starts, ends, "right")

    def together(self) -> Together:
        """The pairs that one camera saw at once in different places, and for how long."""
        i, j = self.neighbours(self.camera)
        shared = self.start[j], np.minimum(self.end[i], self.end[j])
        same = [same_place(self._box_at(i, time), self._box_at(j, time)) for time in shared]
        apart = ~(same[0] & same[1])
        return i[apart], j[apart], (shared[1] - shared[0])[apart] + c.VIEW / 2

    def _box_at(self, which: Ints, time: Array) -> Array:
        along = (time - self.start[which]) / np.maximum((self.end - self.start)[which], 1e-9)
        first, last = self.boxes[which, 0], self.boxes[which, 1]
        return first + along[:, None] * (last - first)

    def with_occlusion(self) -> Tracklets:
        """These crops, each marked if its box overlaps another of its frame, or has an odd shape.

        A box of an odd shape holds a part of someone, or two people.
        """
        occluded, boxes = np.zeros(len(self.start)), self.boxes[:, 0]
        if np.isfinite(boxes).any():
            order, first, last = self._replace(end=self.start)._following(self.camera, 0)
            for i, j in spread(first, last):
                i, j = order[i], order[j]
                hidden = iou(boxes[i], boxes[j]) > c.OCCLUDED_IOU
                hidden &= self.track[i] != self.track[j]
                occluded[i[hidden]] = occluded[j[hidden]] = 1
            shape = np.log((boxes[:, 2] - boxes[:, 0]) / heights(boxes))
            for camera in np.unique(self.camera[np.isfinite(shape)]):
                own = np.flatnonzero((self.camera == camera) & np.isfinite(shape))
                occluded[own[np.abs(shape[own] - np.median(shape[own])) > c.ODD_SHAPE]] = 1
        return self._replace(occluded=occluded)


def same_place(a: Array, b: Array) -> Bools:
    """Whether one of two boxes lies mostly in the other, as a duplicate does."""
    return shared_area(a, b) > c.SAME_PLACE * np.minimum(area(a), area(b))


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def heights(boxes: Array) -> Array:
    return boxes[..., 3] - boxes[..., 1]


def split_at_gaps(crops: Tracklets, gap: float = c.TRACK_GAP) -> Tracklets:
    """`crops`, with tracks counted from 0, and another for an id that comes back after `gap`."""
    order = np.lexsort((crops.start, crops.track, crops.camera))
    begins = crops.start[order[1:]] - crops.end[order[:-1]] > gap
    begins |= (np.diff(crops.track[order]) != 0) | (np.diff(crops.camera[order]) != 0)
    track = np.zeros(len(order), np.int64)
    track[order[1:]] = np.cumsum(begins)
    return crops._replace(track=track)


def cut(crops: Tracklets, changed: Bools | None = None) -> tuple[Tracklets, Ints]:
    """The tracklets of `crops`, whose tracks are counted from 0, and each crop's tracklet.

    A track is cut where it was lost, where an occlusion begins or ends, at crops whose look has
    `changed`, and every few seconds. One with few or scattered crops shows no such moments, and
    keeps several crops in each piece.
    """
    order = np.lexsort((crops.start, crops.track))
    crops = crops.take(order)
    track, time = crops.track, crops.start
    fresh = np.diff(track, prepend=-1) != 0
    sizes, steps = np.bincount(track), np.where(fresh, 0, np.diff(time, prepend=0))
    usual = steps[np.lexsort((steps, track))][np.flatnonzero(fresh) + sizes // 2]
    dense = ((usual > 0) & (usual < 2 * c.VIEW) & (sizes >= 2 * FEWEST_CROPS))[track]
    broken = fresh | dense & (
        (steps > 1.9 * usual[track]) | (np.diff(crops.occluded, prepend=0) != 0)
    )

    begins = broken if changed is None else broken | dense & changed[order]
    run, firsts = np.cumsum(begins) - 1, np.flatnonzero(begins)
    lengths = np.bincount(run)
    pieces = np.ceil((time[firsts + lengths - 1] - time[firsts]) / c.PIECE)
    pieces = np.maximum(np.minimum(pieces, lengths // FEWEST_CROPS), 1).astype(np.int64)
    piece = (np.cumsum(pieces) - pieces)[run]
    piece += (np.arange(len(run)) - firsts[run]) * pieces[run] // lengths[run]

    unbroken = ~broken & (crops.occluded == 0)
    tracklets = crops._replace(velocity=_velocities(crops), unbroken=unbroken).joined(piece)
    weight = views(tracklets.weight, tracklets.end - tracklets.start, tracklets.occluded)
    return tracklets._replace(weight=weight), piece[np.argsort(order)]


def views(crops: Any, seconds: Any, occluded: Any) -> Any:
    """The weight of a tracklet with so many crops over so many seconds."""
    different = np.minimum(crops, 1 + np.minimum(seconds, c.PIECE) / c.VIEW)
    return different * (1 - (1 - c.OCCLUDED_WEIGHT) * occluded)


def velocity(before: Array, after: Array, seconds: Array) -> Array:
    """From one box to another. Over a moment it is mostly the boxes' jitter, and is shrunk."""
    return np.nan_to_num(centres(after) - centres(before)) / (seconds[..., None] + c.VIEW)


def _velocities(crops: Tracklets) -> Array:
    """Over the second after each of these ordered crops, and over the second before it."""
    time, boxes = crops.start, crops.boxes[:, 0]
    key = crops.track + 1j * time
    later, earlier = np.searchsorted(key, key + 1j, "right") - 1, np.searchsorted(key, key - 1j)
    after = velocity(boxes, boxes[later], time[later] - time)
    return np.stack([after, velocity(boxes[earlier], boxes, time - time[earlier])], 1)
