"""What corrections change before joining: where tracks are cut, and the metric."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Floats, Ints
from selfreid.embedding import light
from selfreid.embedding.linkage import directions
from selfreid.identities.bonds import Bonds
from selfreid.identities.tracklets import NOBODY, Tracklets
from selfreid.learning.groups import averaging, numbered
from selfreid.recorded import Looks

_HALF_WEIGHT = 32  # mistakes, among which each teaches half of what one alone would


def parted(seen: Looks, boxes: Tracklets, piece: Ints) -> Looks | None:
    """With tracklets cut where the `piece` of their `boxes` changes, and none of `NOBODY`'s.

    None if nothing is left.
    """
    rows = np.flatnonzero(seen.tracklet != NOBODY)
    part = numbered(seen.tracklet[rows], piece[rows])
    first = rows[np.unique(part, return_index=True)[1]]
    parent, kept = seen.tracklet[first], piece[first] != NOBODY
    if not kept.any():
        return None
    whole, own = seen.timeline.tracklets.take(parent), boxes.take(rows).joined(part)
    cut = np.bincount(parent)[parent] > 1
    parts = whole._replace(
        start=np.where(cut, own.start, whole.start),
        end=np.where(cut, own.end, whole.end),
        boxes=np.where(cut[:, None, None], own.boxes, whole.boxes),
        weight=whole.weight * (own.weight / np.bincount(parent, own.weight)[parent]),
    )
    tracklet, parent = np.full(len(piece), NOBODY), parent[kept]
    tracklet[rows] = np.where(kept, np.cumsum(kept) - 1, NOBODY)[part]
    return seen._replace(
        timeline=seen.timeline.parted(parts.take(kept), parent),
        tracklet=tracklet,
        looks=seen.looks[parent],
        bias=None if seen.bias is None else seen.bias[parent],
    )


def taught(seen: Looks, bonds: Bonds, person: Ints) -> Floats:
    """The looks, under a metric that has learned from where `person` breaks the `bonds`.

    Whatever set one person's tracks apart, such as a camera's light, counts for less in everyone.
    That is within-class covariance normalisation, by the mistakes alone.
    """
    looks, (i, j) = seen.looks, bonds.same
    if not (missed := person[i] != person[j]).any():
        return looks
    stretch = numbered(bonds.classes(len(looks)), seen.timeline.tracklets.track, person)
    means = directions(averaging(stretch) @ looks)
    a, b = np.unique([stretch[i[missed]], stretch[j[missed]]], axis=1)
    misleading = (means[a] - means[b]).astype(np.float64)
    if seen.evidence.marked:
        misleading[:, -light.MARKS :] = 0
    scatter = misleading.T @ misleading * _HALF_WEIGHT / (_HALF_WEIGHT + len(a))
    variances, axes = np.linalg.eigh(scatter)
    return directions(looks @ np.float32(axes / np.sqrt(1 + variances) @ axes.T))
