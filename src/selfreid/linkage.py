"""The distance between tracks, shared by linking and by the measuring of its thresholds.

A track is the direction of the mean of its rows. Two tracks are ``2 - 2 a.b`` apart, less a share
of each one's bias, so that neither can win by resembling everyone. This is linear in each track, so
the mean distance to several tracks takes one product, with their mean.
"""

from __future__ import annotations

import numpy as np

from selfreid._kernels import distance, follow
from selfreid.arrays import Array, Floats
from selfreid.space import Space

BIAS_SHARE = 0.75


def directions(rows: Array) -> Floats:
    """`rows` at unit length. A row of zeros stays so."""
    out = np.empty(rows.shape, np.float32)
    follow.directions(np.ascontiguousarray(rows, np.float32), out)
    return out


def track_bias(space: Space, tracks: Floats) -> Floats:
    """What each track takes off its distance to any other."""
    bias = space.bias_of(tracks)
    return np.zeros(len(tracks), np.float32) if bias is None else bias * np.float32(BIAS_SHARE)


def track_distances(a: Floats, a_bias: Floats, b: Floats, b_bias: Floats) -> Floats:
    """(n, m) distances between tracks, given their `track_bias`."""
    out = np.empty((len(a), len(b)), np.float32)
    distance.distances((a.shape[1], 0, True, 1.0), a, b, b_bias, out, 0, len(b))
    out -= a_bias[:, None]
    return out
