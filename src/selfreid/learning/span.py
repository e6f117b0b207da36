"""Orthonormal coordinates for fewer rows than columns."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import spstrf

from selfreid.arrays import Floats, Ints
from selfreid.learning.pieces import Pieces

ROUNDING = 1e-5  # a row that adds less than this share of the longest's square adds nothing


class Span:
    """The coordinates of `rows`, and of any `pieces`, in the space that they span.

    Fisher's directions are the same in any orthonormal coordinates, and a Cholesky factor of the
    inner products gives some for a tenth of the cost of PCA. The rows' own span comes first, so
    `self.rows` is narrower than `self.pieces`: its other coordinates are zeros.
    """

    def __init__(self, rows: Floats, pieces: Pieces | None) -> None:
        gram = rows @ rows.T
        least = ROUNDING * gram.diagonal().max()
        self.rows, self._basis = _factor(gram, least)
        self.pieces, self._root = self.rows[:0], self.rows[self._basis]
        self._given = rows, pieces
        if pieces:
            products = pieces.products(rows)[self._basis]
            inside = solve_triangular(self._root, products, lower=True, check_finite=False).T
            outside, added = _factor(pieces.gram() - inside @ inside.T, least)
            self.pieces = np.hstack([inside, outside])
            self._root = np.vstack(
                [np.pad(self._root, ((0, 0), (0, len(added)))), self.pieces[added]]
            )
            self._basis = np.hstack([self._basis, len(rows) + added])

    def lift(self, matrix: Floats) -> Floats:
        """The directions, in the rows' own columns, whose coordinates are those of `matrix`."""
        rows, pieces = self._given
        weights = np.zeros((len(rows) + len(self.pieces), matrix.shape[1]), np.float32)
        weights[self._basis] = solve_triangular(self._root, matrix, "T", True, check_finite=False)
        lifted = rows.T @ weights[: len(rows)]
        return lifted + pieces.combined(weights[len(rows) :]) if pieces else lifted


def _factor(gram: Floats, least: float) -> tuple[Floats, Ints]:
    """Rows with these inner products, and those of them that form a lower triangle."""
    factor, order, rank, _ = spstrf(gram.T, least, lower=True, overwrite_a=True)
    if factor[0, 0] ** 2 < least:  # LAPACK holds every pivot to the limit but the first
        rank = 0
    return np.tril(factor[:, :rank])[np.argsort(order)], order[:rank] - 1
