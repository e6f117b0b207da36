"""Which groups of tracklets count as people, and which box of a frame carries each one's id."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.linkage import track_sums
from selfreid.identities import constants as c
from selfreid.identities.tracklets import NOBODY, Tracklets, centres, heights


def people_of_boxes(
    tracklets: Tracklets,
    looks: Floats,
    person: Ints,
    boxes: Tracklets,
    tracklet: Ints,
    vouched: Ints | None = None,
) -> Ints:
    """A person for each of `boxes`, numbered from 1 as they appear, or `NOBODY`.

    The tracklets that a user has `vouched` for are people, however little they are seen or move.
    """
    counted = ~scraps(tracklets, person) & ~_fixtures(tracklets, person)
    sums = track_sums(looks * tracklets.weight[:, None], person, len(counted))
    fit = np.einsum("ij,ij->i", looks, sums[person])
    if vouched is not None:
        counted[person[vouched]], fit[vouched] = True, np.inf
    given = np.append(np.where(counted[person], person, NOBODY), NOBODY)[tracklet]
    order = np.lexsort((-fit[tracklet], given, boxes.start, boxes.camera))
    twice = (np.diff(given[order]) == 0) & (np.diff(boxes.start[order]) == 0)
    given[order[1:][twice & (np.diff(boxes.camera[order]) == 0)]] = NOBODY
    return numbered_as_they_appear(given, boxes.start)


def scraps(tracklets: Tracklets, person: Ints) -> Bools:
    """For each number up to that of the tracklets, whether that person is seen too little.

    A scrap is in view for a small share of the usual time, and never walks far in one track.
    """
    count = len(person)
    if not np.isfinite(tracklets.boxes).any():  # these are no tracker's every box
        return np.zeros(count, bool)
    track = np.bincount(tracklets.track, tracklets.weight) * c.VIEW
    flicker = min(c.FLICKER, np.quantile(track[track > 0], c.USUAL_QUANTILE) / 4)
    seconds = c.VIEW * np.bincount(
        person, tracklets.weight * (track[tracklets.track] >= flicker), count
    )
    usual = np.quantile(seconds[seconds > 0], c.USUAL_QUANTILE)

    keys, part = np.unique(person * len(track) + tracklets.track, return_inverse=True)
    parts = tracklets.joined(part)
    walked = np.linalg.norm(np.diff(centres(parts.boxes), axis=1)[:, 0], axis=1)
    whole = walked > c.WALK * heights(parts.boxes).mean(axis=1)
    whole |= parts.weight * c.VIEW > c.SCRAP / 2
    sure = np.bincount(keys // len(track), whole & (parts.occluded < 0.5), count) > 0
    return (seconds < min(c.SCRAP, c.SCRAP_SHARE * usual)) & ~sure


def _fixtures(tracklets: Tracklets, person: Ints) -> Bools:
    """As `scraps`, for what is long in view and never moves, such as a poster."""
    boxes, count = tracklets.boxes.astype(np.float64), len(person)
    total = np.maximum(np.bincount(person, minlength=count), 1)

    def mean(values: Array) -> Array:
        return np.bincount(person, values.mean(axis=1), count) / total

    x, y = np.moveaxis(centres(boxes), -1, 0)
    variance = mean(x * x + y * y) - mean(x) ** 2 - mean(y) ** 2
    seconds = np.bincount(person, tracklets.end - tracklets.start + c.VIEW, count)
    return (variance < (c.STILL * mean(heights(boxes))) ** 2) & (seconds > c.FIXTURE)


def numbered_as_they_appear(person: Ints, time: Array) -> Ints:
    """The same people, counted from 1. `NOBODY` stays so."""
    order = np.lexsort((time, person == NOBODY))
    _, first, which = np.unique(person[order], return_index=True, return_inverse=True)
    numbers = np.empty(len(person), np.int64)
    numbers[order] = 1 + np.argsort(np.argsort(first))[which]
    return np.where(person == NOBODY, NOBODY, numbers)
