"""Principal components."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh

from selfreid.arrays import Array


def pca(rows: Array, count: int) -> tuple[Array, Array]:
    """Up to `count` axes (d, k) of `rows` about the origin, and the sum of squares along each.

    Only the smaller of the n x n and d x d products is formed. Axes past the numerical rank are
    cut, and each axis has its largest entry positive.
    """
    dual = len(rows) < rows.shape[1]
    product = rows @ rows.T if dual else rows.T @ rows
    size = len(product)
    if size > 1000 and 4 * count < size:  # a few eigenvectors are then quicker than all
        energy, vectors = eigh(product, subset_by_index=(size - count, size - 1), overwrite_a=True)
    else:
        energy, vectors = eigh(product, driver="evd", overwrite_a=True)
    rank = np.count_nonzero(energy > max(10 * np.finfo(rows.dtype).eps * energy[-1], 0))
    keep = slice(-1, -1 - min(count, int(rank)), -1)
    energy, vectors = energy[keep], np.ascontiguousarray(vectors[:, keep])
    return signed(rows.T @ (vectors / np.sqrt(energy)) if dual else vectors), energy


def signed(axes: Array) -> Array:
    """Settle, in place, the sign that an eigensolver leaves open."""
    axes *= np.where(axes.max(axis=0) < -axes.min(axis=0), -1, 1).astype(axes.dtype)
    return axes
