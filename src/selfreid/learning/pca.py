"""Principal components."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from selfreid.arrays import Array


class Components:
    """Up to `count` principal axes of `rows` about the origin, cut at the numerical rank.

    `energy` is the sum of squares along each. Only the smaller of the n x n and d x d products is
    formed. From the n x n one, the axes are combinations of the rows, and often need not be formed.
    """

    def __init__(self, rows: Array, count: int) -> None:
        self._rows = rows if len(rows) < rows.shape[1] else None
        product = rows.T @ rows if self._rows is None else rows @ rows.T
        size = len(product)
        if size > 400 and 4 * count < size:  # a few eigenvectors are then quicker than all
            energy, vectors = eigh(
                product.T, subset_by_index=(size - count, size - 1), check_finite=False
            )
        else:
            energy, vectors = eigh(product.T, driver="evd", overwrite_a=True, check_finite=False)
        rank = np.count_nonzero(energy > max(10 * np.finfo(rows.dtype).eps * energy[-1], 0))
        keep = slice(-1, -1 - min(count, int(rank)), -1)
        self.energy, self._vectors = energy[keep], signed(np.ascontiguousarray(vectors[:, keep]))

    def cut(self, least: float) -> None:
        """Drop the axes with less than this energy. Call it before the axes are used."""
        keep = self.energy >= least
        self.energy, self._vectors = self.energy[keep], self._vectors[:, keep]

    @cached_property
    def axes(self) -> Array:
        """Unit columns, (d, k)."""
        if self._rows is None:
            return self._vectors
        return self._rows.T @ (self._vectors / np.sqrt(self.energy))

    def scores(self, rows: Array) -> Array:
        """``rows @ axes``, for the same rows that the components came from."""
        return rows @ self._vectors if self._rows is None else self._vectors * np.sqrt(self.energy)


def signed(axes: Array) -> Array:
    """Settle, in place, the sign that an eigensolver leaves open."""
    axes *= np.where(axes.max(axis=0) < -axes.min(axis=0), -1, 1).astype(axes.dtype)
    return axes
