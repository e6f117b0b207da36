"""Finding, without labels, the tracks of different cameras that show one person.

A metric learned from tracks alone knows how a person varies within a camera. Each round joins
tracks that are each other's clear nearest, and the next round's metric learns from the joins how
people vary between cameras.
"""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.linkage import directions
from selfreid.learning.fisher import Fisher
from selfreid.learning.groups import averaging, chunks, numbered
from selfreid.learning.reduction import Reduced
from selfreid.progress import shown

RIDGE = 0.8
ROUNDS = 4
WIDTH = 384
QUANTILE = 0.75


def join_tracks(reduced: Reduced, spans: Array | None, progress: bool | None) -> Ints:
    """A person for each track of `reduced`, whose people are tracks. `spans` are their times."""
    track = reduced.training.person
    camera = reduced.training.camera[np.unique(track, return_index=True)[1]]
    person = np.arange(len(camera))
    if camera.min() == camera.max() or reduced.empty:
        return person
    means = averaging(track) @ reduced.y
    for _ in shown(range(ROUNDS), "joining tracks", progress):
        metric = Fisher(reduced.y, person[track], reduced.pieces).solve(RIDGE, WIDTH)
        embedded = directions(means @ metric[: means.shape[1]])
        joined = _merge(_clear_pairs(embedded, camera), camera, spans)
        if np.array_equal(joined, person):
            break
        person = joined
    return person


def _clear_pairs(embedded: Floats, camera: Ints) -> Ints:
    """Pairs of tracks (n, 2), most alike first, that are each other's nearest in their cameras.

    Two cameras that share nobody still have mutual nearest tracks. So a pair must also be more
    alike than most runners-up are, which are nearly always strangers.
    """
    count, cameras = len(camera), np.unique(camera)
    nearest = np.empty((count, len(cameras)), np.int64)
    best, second = np.full((2, *nearest.shape), np.nan, np.float32)
    for column, name in enumerate(cameras):
        members = np.flatnonzero(camera == name)
        for chunk in chunks(count):
            alike = embedded[chunk] @ embedded[members].T
            nearest[chunk, column], best[chunk, column] = members[alike.argmax(1)], alike.max(1)
            if len(members) > 1:
                second[chunk, column] = np.partition(alike, -2)[:, -2]
    own = np.searchsorted(cameras, camera)
    second[np.arange(count), own] = np.nan
    if np.isnan(second).all():
        return np.empty((0, 2), np.int64)
    rows = np.arange(count)[:, None]
    mutual = (nearest[nearest, own[:, None]] == rows) & (rows < nearest)
    mutual[np.arange(count), own] = False
    clear = mutual & (best > np.nanquantile(second, QUANTILE))
    order = np.argsort(-best[clear], kind="stable")
    return np.column_stack([np.nonzero(clear)[0], nearest[clear]])[order]


def _merge(pairs: Ints, camera: Ints, spans: Array | None) -> Ints:
    """Join pairs in order, but never two tracks that one camera may have seen together."""
    person = np.arange(len(camera))
    members = {track: [track] for track in range(len(camera))}
    for a, b in pairs:
        if person[a] == person[b]:
            continue
        ours, theirs = members[person[a]], members[person[b]]
        clash = camera[ours, None] == camera[theirs]
        if spans is not None:
            clash &= (spans[ours, :1] <= spans[theirs, 1]) & (spans[ours, 1:] >= spans[theirs, 0])
        if not clash.any():
            ours += theirs
            person[ours] = min(ours)
            members[min(ours)] = ours
    return numbered(person)
