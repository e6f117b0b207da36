"""Labelled images as the tracks of a site, and how well those are linked into people."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Floats, Ints

if TYPE_CHECKING:
    from selfreid.model import Model


class Linking(NamedTuple):
    """`idf1` counts tracks. `precision` and `recall` are of the pairs of tracks given one id."""

    idf1: float
    precision: float
    recall: float
    people: float
    true_people: float


def true_tracks(ids: Array, cameras: Array, times: Array | None) -> Ints:
    """Each image's track: one person in one camera, with no long gap if there are `times`.

    Tracks are numbered from 0 at random, so that a number says nothing of who it is.
    """
    from selfreid.identities.tracklets import Tracklets, split_at_gaps
    from selfreid.learning.groups import numbered

    zeros = np.zeros(len(ids), np.int64)
    crops = Tracklets.of(zeros, numbered(ids, cameras), zeros if times is None else times)
    return shuffled(split_at_gaps(crops).track)


def shuffled(tracks: Ints) -> Ints:
    """Other numbers for the same tracks."""
    return np.random.default_rng(0).permutation(tracks.max() + 1)[tracks]


def as_seen(tracks: Ints, times: Array | None) -> Ints:
    """The images in order of time, or else of track. Their own order may follow their ids."""
    return np.lexsort((tracks,) if times is None else (tracks, times))


def by_track(tracks: Ints) -> list[Ints]:
    """The rows of each track, from the lowest number up."""
    order = np.argsort(tracks, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(tracks[order])) + 1)


def link_tracks(
    model: Model,
    embeddings: Floats,
    tracks: Ints,
    cameras: Array,
    times: Array | None,
    boxes: Array | None = None,
    **settings: Any,
) -> list[int | None]:
    """A person for each track, in the order of `by_track`. `settings` are those of `cluster`."""
    from selfreid.identities.offline import Track, cluster

    if times is None:  # an hour apart, so that time neither joins nor parts any two
        times = 3600.0 * tracks
    given = []
    for own in by_track(tracks):
        edges = None if boxes is None else boxes[own].reshape(-1, 4)
        span = times[own].min(), times[own].max()
        given.append(Track(cameras[own[0]], embeddings[own], *span, edges))
    return cluster(model, given, **settings)


def score_links(ids: Array, tracks: Ints, people: Any) -> Linking:
    """Score the person given to each track, in the order of `by_track`, against images' `ids`."""
    from selfreid.evaluation.tracking import matched_rows
    from selfreid.learning.groups import numbered

    true = ids[np.unique(tracks, return_index=True)[1]]
    given = np.array([-1 - n if one is None else one for n, one in enumerate(people)])
    shared, found, real = map(np.bincount, (numbered(true, given), numbered(given), numbered(true)))
    right, joined, same = (int((n * (n - 1)).sum()) for n in (shared, found, real))
    idf1 = matched_rows(true, given) / len(true)
    return Linking(idf1, right / max(joined, 1), right / max(same, 1), len(found), len(real))
