"""Cutting tracks again once their crops have been seen: where a look changes suddenly."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Bools, Floats, Ints
from selfreid.embedding.linkage import directions
from selfreid.identities import constants as c
from selfreid.identities.evidence import steadiness
from selfreid.identities.tracklets import NOBODY, Tracklets, cut

_AT_ONCE = 1 << 14


def cut_at_changes(crops: Tracklets, rows: Ints, looks: Floats) -> tuple[Tracklets, Ints]:
    """As `cut`, when only the crops `rows` have been seen, and have these `looks`.

    Only tracklets with a look are given. Any other crop goes with a neighbour in its track, or with
    `NOBODY`.
    """
    order = np.lexsort((crops.start[rows], crops.track[rows]))
    changed = np.zeros(len(crops.track), bool)
    changed[rows[order]] = _changes(crops.track[rows[order]], looks, order)
    tracklets, tracklet = cut(crops, changed)

    seen = np.unique(tracklet[rows])
    track = tracklets.track[seen]
    after = np.minimum(np.searchsorted(seen, tracklet), len(seen) - 1)
    before = np.maximum(np.searchsorted(seen, tracklet, "right") - 1, 0)
    place = np.where(track[before] == crops.track, before, after)
    return tracklets.take(seen), np.where(track[place] == crops.track, place, NOBODY)


def _changes(track: Ints, looks: Floats, order: Ints) -> Bools:
    """Which of the crops, in this order, begin a few that are unlike the few before them."""
    count, side = len(order), c.CHANGE_CROPS
    at = side + np.flatnonzero(track[: max(count - 2 * side + 1, 0)] == track[2 * side - 1 :])
    if not len(at):
        return np.zeros(count, bool)
    cosine = np.full(count + 2 * side, np.inf)
    for some in np.array_split(at, len(at) // _AT_ONCE + 1):
        before, after = (
            directions(looks[order[some[:, None] + steps]].sum(axis=1))
            for steps in (np.arange(-side, 0), np.arange(side))
        )
        cosine[side + some] = np.einsum("ij,ij->i", before, after)
    least = np.lib.stride_tricks.sliding_window_view(cosine, 2 * side + 1).min(axis=1)
    cosine = cosine[side:-side]
    return (cosine == least) & (steadiness(cosine, np.median(cosine[at])) < c.CHANGE)
