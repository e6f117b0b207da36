"""The default learner: a regularised Fisher discriminant that also serves small sites."""

from __future__ import annotations

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from selfreid.arrays import Floats, Ints
from selfreid.learning.groups import averaging, scatter
from selfreid.learning.pca import Components

PIECE_WEIGHT = 0.2


class Fisher:
    """Solves ``eigh(total + rI, within + rI)`` for any ridge r, sharing the scatters.

    `pieces` join the people's means with a small weight. They change little where there are many
    people, and where there are few they supply the directions past the number of people.
    """

    def __init__(self, rows: Floats, person: Ints, pieces: Floats) -> None:
        self._within = scatter(rows, person)
        means = averaging(person) @ rows
        means *= np.sqrt(np.bincount(person, minlength=1), dtype=np.float32)[:, None]
        weight = PIECE_WEIGHT * len(rows) / len(means) / 2
        self._between = np.vstack([means, pieces * np.float32(np.sqrt(weight))])
        # The floor keeps the ridge above zero when every person's crops are identical.
        energy = max(np.trace(self._within), 1e-3 * np.vdot(means, means), 1e-20)
        self._variance = energy / min(rows.shape)

    def solve(self, ridge: float, dim: int) -> Floats:
        """Up to `dim` directions, best first. `ridge` is in mean within-person variances."""
        within = self._within.copy()
        within.flat[:: len(within) + 1] += ridge * self._variance
        root = cholesky(within.T, lower=True, overwrite_a=True, check_finite=False)
        whitened = solve_triangular(root, self._between.T, lower=True, check_finite=False).T
        found = Components(whitened, dim)
        ratio = found.energy
        if not len(ratio):
            raise ValueError("the people are all alike: there is nothing to learn from them")
        # A direction counts by the root of the share of its variance that is between people.
        axes = found.axes * np.sqrt(ratio / (1 + ratio))
        return solve_triangular(root, axes, lower=True, trans="T", check_finite=False)
