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
_MAGNIFIED = 3.0  # chosen on real trackers' output, and Market-1501's training people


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
    """The looks, under a metric that has learned from where `person` breaks the `bonds`."""
    looks = seen.looks
    stretch = numbered(bonds.classes(len(looks)), seen.timeline.tracklets.track, person)
    means = directions(averaging(stretch) @ looks)
    if seen.evidence.marked:  # these columns are no part of anyone's look
        means[:, -light.MARKS :] = 0
    own = person[np.unique(stretch, return_index=True)[1]]
    same, different = (np.unique(pairs, axis=1) for pairs in bonds.among(stretch))

    a, b = different[:, own[different[0]] == own[different[1]]]
    looks = _magnified(looks, person, directions(means[a] - means[b]), own[a])
    a, b = same[:, own[same[0]] != own[same[1]]]
    return _discounted(looks, means[a] - means[b]) if len(a) else looks


def _magnified(looks: Floats, person: Ints, telling: Floats, whose: Ints) -> Floats:
    """What tells two people apart counts for more among the tracklets in which they were mixed.

    Each of those then sides with one or the other, and not with the majority.
    """
    looks = looks.copy()
    for one in np.unique(whose):
        mixed, axes = looks[person == one], telling[whose == one]
        along = (mixed - mixed.mean(axis=0)) @ axes.T
        looks[person == one] = directions(mixed + _MAGNIFIED / len(axes) * along @ axes)
    return looks


def _discounted(looks: Floats, misleading: Floats) -> Floats:
    """What set one person's tracks apart, such as a camera's light, counts for less in everyone.

    That is within-class covariance normalisation, by the mistakes alone.
    """
    scatter = misleading.T @ misleading * (_HALF_WEIGHT / (_HALF_WEIGHT + len(misleading)))
    variances, axes = np.linalg.eigh(scatter)
    return directions(looks @ (axes / np.sqrt(1 + variances) @ axes.T))
