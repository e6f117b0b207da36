"""A track's mean, and the distance between tracks.

A track is the direction of the mean of its rows. Two tracks are ``2 - 2 a.b`` apart, less a share
of each one's bias, so that neither can win by resembling everyone. This is linear in each track, so
the mean distance to several tracks takes one product, with their mean.
"""

from __future__ import annotations

import numpy as np

from selfreid._kernels import distance, follow
from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.space import Space

BIAS_SHARE = 0.75


def directions(rows: Array) -> Floats:
    """`rows` at unit length. A row of zeros stays so."""
    out = np.empty(rows.shape, np.float32)
    follow.directions(np.ascontiguousarray(rows, np.float32), out)
    return out


def cosines(a: Floats, b: Floats) -> Floats:
    """(n, m) products of looks, with no BLAS. That of a row of zeros is -1."""
    out = np.empty((len(a), len(b)), np.float32)
    distance.distances((a.shape[1], 0, True, 1.0), a, b, None, out, 0, len(b))
    return np.maximum(1 - out / 2, -1)


def track_sums(rows: Floats, tracks: Ints, count: int) -> Array:
    """The float64 sum of the rows of each of `count` tracks."""
    sums = np.zeros((count, rows.shape[1]))
    np.add.at(sums, tracks, rows.astype(np.float64))
    return sums


def track_means(space: Space, embeddings: Floats, tracks: Ints) -> Floats:
    """The mean row of each track 0, 1, ..., in the category that most of its rows have."""
    counts = np.bincount(tracks)
    means = track_sums(embeddings, tracks, len(counts)) / counts[:, None]
    parts = means[:, :-1] if space.categories else means
    if space.unit:
        for part in np.hsplit(parts, 1 + space.categories):
            part /= np.maximum(np.linalg.norm(part, axis=1, keepdims=True), 1e-30)
    if space.categories:
        votes = np.zeros((len(counts), space.categories), np.int64)
        np.add.at(votes, (tracks, embeddings[:, -1].astype(np.int64)), 1)
        means[:, -1] = votes.argmax(1)
    return means.astype(np.float32)
