"""The scatter matrices that the learners share."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array, Ints
from selfreid.learning.groups import averaging, chunks

SHRINKAGE = 0.15


def scatter(rows: Array, group: Ints, means: Array, weights: Array | None = None) -> Array:
    """The sum of outer products of rows less their group's mean, with a weight for each group."""
    total = np.zeros((rows.shape[1], rows.shape[1]), rows.dtype)
    for chunk in chunks(len(rows), 2048):
        residuals = rows[chunk] - means[group[chunk]]
        if weights is not None:
            residuals *= np.sqrt(weights[group[chunk], None])
        total += residuals.T @ residuals
    return total


def pair_scatters(rows: Array, person: Ints) -> tuple[Array, Array]:
    """The sums of outer products of pairs' differences: within a person, and between people."""
    # Over the pairs of a group, that sum is the group's size times its scatter.
    same = scatter(rows, person, averaging(person) @ rows, np.bincount(person))
    centred = rows - rows.mean(axis=0)
    return same, len(rows) * (centred.T @ centred) - same


def shrunk(matrix: Array, beside: Array) -> Array:
    """`matrix`, moved towards a sphere. If it is zero, a tiny sphere in proportion to `beside`."""
    size = max(np.trace(matrix), 1e-9 * np.trace(beside), 1e-30) / len(matrix)
    return (1 - SHRINKAGE) * matrix + SHRINKAGE * size * np.eye(len(matrix))
