"""Learning `Transits` by counting: pairs of visits that are one person, among all pairs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.identities import constants as c
from selfreid.identities.tracklets import Tracklets, centres, heights
from selfreid.identities.transits import (
    BINS,
    EDGES,
    MIDDLE,
    PATHS,
    SLOTS,
    Transits,
    Visits,
    bins,
    camera_of,
    ends,
    gaps,
    route,
)
from selfreid.pairs import runs, spread

_MOST_PAIRS = 200_000
_MOST_ROUTES = 2000
_FEWEST_PAIRS = 6  # for a route to have rates of its own
_PRIOR_PAIRS = 1.0  # what the rates of a wider kind of route count for, in each bin
_CHANCE = 0.3
_COUNTED = 96  # visits of a route's first place, whose pairs stand for all
_PER_PATH = 40  # visits, at least
_WINDOW = 60.0  # seconds in which a route's busiest time is looked for
_BLUR = np.exp(-0.5 * np.subtract.outer(np.arange(BINS), np.arange(BINS)) ** 2)
_BLUR /= _BLUR.sum(axis=0)


def learn_transits(
    tracklets: Tracklets, person: Ints, cameras: Sequence[str]
) -> tuple[Transits, float]:
    """From visits and their people. Also gives the share of any pairs that are one person."""
    i, j, stands_for = _pairs(person)
    if not len(i):
        return Transits(), 0.0
    transits = Transits(
        tuple(cameras), _offsets(tracklets, i, j, len(cameras)), _paths(tracklets, len(cameras))
    )
    visits = transits.visits(tracklets.camera, tracklets.start, tracklets.end, tracklets.boxes)
    when = bins(gaps(visits.take(i), visits.take(j)))
    same, every = np.bincount(when, stands_for, BINS), _count(visits, visits)
    overall = same.sum() / every.sum()
    pooled = _rates(same, every, overall)
    quiet = pooled < 1.5 * overall
    floor = float((same[quiet].sum() + 1) / (every[quiet].sum() + 1 / overall))

    rows: dict[int, Array] = {}
    for place in (camera_of(visits.place), visits.place):
        members = {int(p): visits.take(place == p) for p in np.unique(place)}
        keys = route(place[i], place[j])
        order = np.argsort(keys, kind="stable")
        for run in sorted(runs(keys[order]), key=lambda r: r.start - r.stop)[:_MOST_ROUTES]:
            own = order[run]
            a, b = ends(key := int(keys[own[0]]))
            if len(own) < _FEWEST_PAIRS or key in rows:
                continue
            counts = np.bincount(when[own], stands_for[own], BINS), _count(members[a], members[b])
            rows[key] = _rates(*counts, rows.get(int(route(*camera_of(np.array([a, b])))), pooled))
            if not a % SLOTS and not b % SLOTS:
                same, every = same - counts[0], np.maximum(every - counts[1], 0)
    rates = np.array([_rates(same, every, pooled), *(rows[key] for key in sorted(rows))]) - floor
    routes = np.array(sorted(rows), np.int64)
    return transits._replace(routes=routes, rates=rates.clip(0, 1).astype(np.float32)), floor


def usual_times(tracklets: Tracklets, person: Ints, transits: Transits) -> list[dict[str, Any]]:
    """For `Model.report`: how many people went straight from one camera to another, and how fast.

    Times are by the cameras' own clocks, so they include any difference between those.
    """
    if not transits.cameras:
        return []
    camera = tracklets.camera
    order = np.lexsort((tracklets.start - transits.offsets[camera], person))
    i, j = (side[np.diff(person[order]) == 0] for side in (order[:-1], order[1:]))
    keys = route(camera[i], camera[j])
    order = np.argsort(keys, kind="stable")
    report = []
    for run in runs(keys[order]):
        a, b = i[order[run]], j[order[run]]
        seconds = np.quantile(tracklets.start[b] - tracklets.end[a], [0.25, 0.5, 0.75])
        entry: dict[str, Any] = {
            "from": transits.cameras[camera[a[0]]],
            "to": transits.cameras[camera[b[0]]],
            "passed": len(a),
            "seconds": seconds.round(1).tolist(),
        }
        for name, boxes in ("leave", tracklets.boxes[a, 1]), ("enter", tracklets.boxes[b, 0]):
            if len(known := centres(boxes[np.isfinite(boxes).all(axis=1)])):
                entry[name] = np.quantile(known, 0.5, axis=0, method="nearest").round().tolist()
        report.append(entry)
    return sorted(report, key=lambda entry: -entry["passed"])[:_MOST_ROUTES]


def pair_weights(person: Ints) -> Array:
    """What a pair of each person's visits counts for: less if they have more than is usual.

    Pairs grow as the square of visits, so staff, or lookalikes joined in error, would outweigh all
    the other people.
    """
    others = np.bincount(person) - 1
    return np.minimum(others.sum() / max(np.count_nonzero(others), 1) / np.maximum(others, 1), 1)


def _pairs(person: Ints) -> tuple[Ints, Ints, Array]:
    """Ordered pairs of one person's visits, and how many pairs each stands for."""
    order = np.lexsort((np.random.default_rng(0).random(len(person)), person))
    last = np.searchsorted(person[order], person[order], "right")
    first = np.arange(1, len(order) + 1)
    kept = np.minimum(last, first + max(_MOST_PAIRS // len(order), 8))
    i, j = map(np.concatenate, zip(*spread(first, kept), strict=True))
    stands_for = (last - first)[i] / (kept - first)[i] * pair_weights(person)[person[order[i]]]
    return order[np.append(i, j)], order[np.append(j, i)], np.tile(stands_for, 2)


def _count(a: Visits, b: Visits) -> Array:
    """How many pairs of different visits fall in each bin."""
    some = a.take(np.argsort(a.start)[:: -(-len(a.start) // _COUNTED)])
    before = np.searchsorted(np.sort(b.end), some.start + EDGES[:MIDDLE, None])
    after = np.searchsorted(np.sort(b.start), some.end + EDGES[MIDDLE:, None])
    under = np.vstack([before, after]).mean(axis=1)
    counts = np.diff(under, prepend=0, append=len(b.start))
    counts[MIDDLE] -= a is b
    return np.maximum(counts, 0) * len(a.start)


def _rates(same: Array, every: Array, prior: Array | float) -> Array:
    """``same / every``, smoothed, and drawn to `prior` by as much as chance could explain."""
    same, every = _BLUR @ same, _BLUR @ every
    surplus = same - prior * every
    surplus -= np.clip(surplus, 0, _CHANCE * (1 + np.sqrt(prior * every)))
    return prior + surplus / (every + _PRIOR_PAIRS / prior)


def _offsets(tracklets: Tracklets, i: Ints, j: Ints, count: int) -> Array:
    """Shifts of the cameras' clocks that bring each route's busiest time to where bins are fine."""
    camera, time = tracklets.camera, (tracklets.start + tracklets.end) / 2
    i, j = i[camera[i] < camera[j]], j[camera[i] < camera[j]]
    keys, waits = route(camera[i], camera[j]), time[j] - time[i]
    order = np.lexsort((waits, keys))
    peaks = []
    for run in runs(keys[order]):
        own = waits[order[run]]
        within = np.searchsorted(own, own + _WINDOW) - np.arange(len(own))
        at, most = int(within.argmax()), int(within.max())
        chance = len(own) * _WINDOW / max(own[3 * len(own) // 4] - own[len(own) // 4], _WINDOW)
        if most >= _FEWEST_PAIRS and (most > len(own) / 2 or most > chance + 3 * chance**0.5 + 3):
            peaks.append((most, *ends(int(keys[order[run.start]])), own[at + most // 2]))
    offsets, tree = np.zeros(count), np.arange(count)
    for _, a, b, wait in sorted(peaks, reverse=True):
        if tree[a] != tree[b]:
            moved = tree == tree[b]
            shift = offsets[a] + wait - offsets[b]
            offsets[moved] += shift if abs(shift) > 2.5 * _WINDOW else 0
            tree[moved] = tree[a]
    return offsets - np.quantile(offsets, 0.5, method="lower")


def _paths(tracklets: Tracklets, count: int) -> Floats:
    """k-means of the visits' first and last places, begun by halving the widest group."""
    paths = np.full((count, PATHS, 4), np.inf, np.float32)
    boxed = np.isfinite(tracklets.boxes).all(axis=(1, 2))
    for camera in np.unique(tracklets.camera[boxed]):
        boxes = tracklets.boxes[boxed & (tracklets.camera == camera)]
        points = centres(boxes).reshape(-1, 4).astype(np.float64)
        means, nearest = points.mean(axis=0, keepdims=True), np.zeros(len(points), np.int64)
        while len(means) < min(PATHS, len(points) // _PER_PATH):
            widest = np.bincount(nearest, ((points - means[nearest]) ** 2).sum(axis=1)).argmax()
            own = points[nearest == widest] - means[widest]
            variances, axes = np.linalg.eigh(own.T @ own / len(own))
            if variances[-1] < (c.PLACE_DRIFT * np.median(heights(boxes))) ** 2:
                break
            means = np.vstack([means, means[widest] + axes[:, -1]])
            for _ in range(8):
                nearest = ((points[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)
                for k in np.unique(nearest):
                    means[k] = points[nearest == k].mean(axis=0)
        if len(means) > 1:
            paths[camera, : len(means)] = means
    return paths
