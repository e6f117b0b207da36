"""Local Fisher discriminant analysis (Sugiyama, JMLR 2007; Pedagadi et al., CVPR 2013)."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh

from selfreid._kernels import scan
from selfreid.arrays import Array, Ints
from selfreid.learning.groups import chunks
from selfreid.learning.pca import signed
from selfreid.learning.scatters import pair_scatters, shrunk

NEIGHBOUR = 7


def lfda(rows: Array, person: Ints, dim: int) -> Array:
    """The directions that part people most, each scaled by the root of its eigenvalue."""
    between, within = local_scatters(rows, person)
    values, vectors = eigh(between, shrunk(within, between))
    values, vectors = values[::-1][:dim], vectors[:, ::-1][:, :dim]
    return signed(vectors / np.linalg.norm(vectors, axis=0) * np.sqrt(values.clip(0)))


def local_scatters(rows: Array, person: Ints) -> tuple[Array, Array]:
    """The between-person and within-person scatters, without an n x n matrix.

    Pairs of different people all weigh 1/n. Only a person's own pairs need an affinity.
    """
    order = np.argsort(person, kind="stable")
    rows, person = rows[order].astype(np.float64), person[order]
    sizes = np.bincount(person)
    scale = _local_scale(rows)
    pulled = np.empty_like(rows)  # the Laplacian of the affinities, times the rows
    for chunk in chunks(len(rows), 64):
        ends = person[chunk][[0, -1]] + (0, 1)
        mates = slice(*np.searchsorted(person, ends))
        spread = np.outer(scale[chunk], scale[mates])
        affinity = np.exp(-_squared_distances(rows[chunk], rows[mates]) / spread)
        affinity *= person[chunk, None] == person[mates]
        pulled[chunk] = affinity.sum(axis=1, keepdims=True) * rows[chunk] - affinity @ rows[mates]
    within = rows.T @ (pulled / sizes[person, None])
    different = pair_scatters(rows, person)[1]
    return (different + rows.T @ pulled) / len(rows) - within, within


def _local_scale(rows: Array) -> Array:
    """Each row's distance to its seventh neighbour among all rows; never zero."""
    # This is the one quadratic step, so it goes to the galleries' search.
    size = rows.std() or 1
    rows = (rows / size).astype(np.float32)
    index = scan.Index((rows.shape[1], 0, False, 1.0), len(rows))
    rows[~rows.any(axis=1)] = 1e-20  # to the search, a row of zeros is no row at all
    if not index.write(rows, None, 0):
        raise ValueError("the training rows are not finite, or are too far from zero")
    scale = np.empty(len(rows))
    for chunk in chunks(len(rows)):
        # The nearest is the row itself.
        found = index.search(rows[chunk], min(1 + NEIGHBOUR, len(rows)), len(rows))
        assert found
        scale[chunk] = found[1][:, -1]
    return size * scale.clip(1e-3)


def _squared_distances(a: Array, b: Array) -> Array:
    lengths = np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b)
    return (lengths - 2 * a @ b.T).clip(0)
