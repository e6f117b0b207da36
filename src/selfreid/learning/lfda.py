"""Local Fisher discriminant analysis (Sugiyama, JMLR 2007; Pedagadi et al., CVPR 2013)."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh

from selfreid.arrays import Array, Ints
from selfreid.learning.groups import chunks, scatter
from selfreid.learning.pca import signed

NEIGHBOUR = 7
SHRINKAGE = 0.15


def lfda(rows: Array, person: Ints, dim: int) -> Array:
    """The directions that part people most, each scaled by the root of its eigenvalue."""
    between, within = local_scatters(rows, person)
    values, vectors = eigh(between, shrunk(within, between))
    values, vectors = values[::-1][:dim], vectors[:, ::-1][:, :dim]
    return signed(vectors / np.linalg.norm(vectors, axis=0) * np.sqrt(values.clip(0)))


def local_scatters(rows: Array, person: Ints) -> tuple[Array, Array]:
    """The between-person and within-person scatters, without an n x n matrix.

    Pairs of different people all weigh 1/n, so their sum is the total scatter less that of the
    same-person pairs. Only those pairs need an affinity.
    """
    order = np.argsort(person, kind="stable")
    rows, person = rows[order].astype(np.float64), person[order]
    sizes = np.bincount(person)
    scale = _local_scale(rows)
    pulled = np.empty_like(rows)  # the Laplacian of the affinities, times the rows
    for chunk in chunks(len(rows), 128):
        ends = person[chunk][[0, -1]] + (0, 1)
        mates = slice(*np.searchsorted(person, ends))
        spread = np.outer(scale[chunk], scale[mates])
        affinity = np.exp(-_squared_distances(rows[chunk], rows[mates]) / spread)
        affinity *= person[chunk, None] == person[mates]
        pulled[chunk] = affinity.sum(axis=1, keepdims=True) * rows[chunk] - affinity @ rows[mates]
    within = rows.T @ (pulled / sizes[person, None])
    total = scatter(rows, np.zeros_like(person))
    between = total + (rows.T @ pulled - scatter(rows, person, sizes)) / len(rows) - within
    return between, within


def shrunk(matrix: Array, beside: Array) -> Array:
    """`matrix`, moved towards a sphere. If it is zero, a tiny sphere in proportion to `beside`."""
    size = max(np.trace(matrix), 1e-9 * np.trace(beside), 1e-30) / len(matrix)
    return (1 - SHRINKAGE) * matrix + SHRINKAGE * size * np.eye(len(matrix))


def _local_scale(rows: Array) -> Array:
    """Each row's distance to its seventh neighbour among all rows; never zero."""
    k = min(NEIGHBOUR, len(rows) - 1)
    # Float32 is precise enough to give an affinity its width, and this is the one quadratic step.
    size = rows.std() or 1
    rows = ((rows - rows.mean(axis=0)) / size).astype(np.float32)
    lengths = np.einsum("ij,ij->i", rows, rows)
    left, right = np.c_[rows, np.ones_like(lengths)], np.c_[-2 * rows, lengths]
    squared = np.empty(len(rows))
    for chunk in chunks(len(rows), 128):
        nearness = left[chunk] @ right.T
        nearness.partition(k)
        squared[chunk] = nearness[:, k] + lengths[chunk]
    return size * np.sqrt(squared.clip(1e-6))


def _squared_distances(a: Array, b: Array) -> Array:
    lengths = np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b)
    return (lengths - 2 * a @ b.T).clip(0)
