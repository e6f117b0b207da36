"""The distance between tracks, shared by linking and by the measuring of its thresholds.

A track is the direction of the mean of its rows. Two tracks are ``2 - 2 a.b`` apart, less a share
of each one's bias, so that neither can win by resembling everyone. This is linear in each track, so
the mean distance to several tracks takes one product, with their mean.
"""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array, Floats
from selfreid.space import Space

BIAS_SHARE = 0.75
_COSINE = Space(None, unit=True)


def directions(rows: Array) -> Floats:
    """`rows` at unit length. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.maximum(lengths, np.float32(1e-30))[:, None]


def track_bias(space: Space, tracks: Floats) -> Floats:
    """What each track takes off its distance to any other."""
    if space.references is None:
        return np.zeros(len(tracks), np.float32)
    if space.categories:
        tracks = np.pad(tracks, ((0, 0), (0, (space.dim or 0) - tracks.shape[1])))
    return space.bias(tracks) * np.float32(BIAS_SHARE)


def track_distances(a: Floats, a_bias: Floats, b: Floats, b_bias: Floats) -> Floats:
    """(n, m) distances between tracks, given their `track_bias`."""
    distances = _COSINE.distances(a, b)
    distances -= a_bias[:, None]
    distances -= b_bias
    return distances
