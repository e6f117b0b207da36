"""The default learner: a regularised Fisher discriminant that also serves small sites."""

from __future__ import annotations

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular

from selfreid.arrays import Floats, Ints
from selfreid.learning.groups import averaging
from selfreid.learning.pca import Components
from selfreid.learning.scatters import scatter

PIECE_WEIGHT = 0.2


class Fisher:
    """Solves ``eigh(total + rI, within + rI)`` for any ridge r, sharing the scatters.

    `pieces` join the people's means with a small weight. They change little where there are many
    people, and where there are few they supply the directions past the number of people. They may
    have more coordinates than `rows`, which are zero in those.
    """

    def __init__(self, rows: Floats, person: Ints, pieces: Floats) -> None:
        means = averaging(person) @ rows
        self._within = scatter(rows, person, means)
        means *= np.sqrt(np.bincount(person), dtype=np.float32)[:, None]
        weight = PIECE_WEIGHT * len(rows) / len(means) / 2
        self._between = np.zeros((len(means) + len(pieces), pieces.shape[1]), np.float32)
        self._between[: len(means), : rows.shape[1]] = means
        self._between[len(means) :] = pieces * np.float32(np.sqrt(weight))
        # The floor keeps the ridge above zero when every person's crops are identical.
        energy = max(np.trace(self._within), 1e-3 * np.vdot(means, means), 1e-20)
        self._variance = float(energy) / min(rows.shape)

    def solve(self, ridge: float, dim: int, unseen: float = 0) -> Floats:
        """Up to `dim` directions, best first. `ridge` is in mean within-person variances.

        Tracks do not show all the ways in which a person varies. The share `unseen` of the variance
        between people is taken to be within them, so that no direction counts for too much.
        """
        whitening = _Whitening(self._within, ridge * self._variance)
        found = Components(whitening(self._between.T).T, dim)
        ratio = found.energy
        if not len(ratio):
            raise ValueError("the people are all alike: there is nothing to learn from them")
        # A direction counts by the root of the share of its variance that is between people.
        weight = np.sqrt(ratio / (1 + ratio) / (1 + unseen * ratio))
        return whitening(found.axes * weight, transposed=True)

    def narrow(self, ridge: float, count: int) -> None:
        """Keep about the `count` combinations of means and pieces that matter most at this ridge.

        Solving is then quick, and gives nearly the same leading directions at nearby ridges.
        """
        if count < min(self._between.shape) // 2:
            whitened = _Whitening(self._within, ridge * self._variance)(self._between.T).T
            # Subspace iteration, which is a few products where an eigensolver would be slow.
            mix = whitened @ whitened[np.argsort(np.linalg.norm(whitened, axis=1))[-count:]].T
            mix = qr(whitened @ (whitened.T @ mix), mode="economic", check_finite=False)[0]
            self._between = mix.T @ self._between


class _Whitening:
    """The inverse Cholesky factor of ``within + ridge I``, with `within` zero past its own size."""

    def __init__(self, within: Floats, ridge: float) -> None:
        within = within.copy()
        within.flat[:: len(within) + 1] += ridge
        self._root = cholesky(within.T, lower=True, overwrite_a=True, check_finite=False)
        self._beyond = np.float32(ridge**-0.5)

    def __call__(self, columns: Floats, transposed: bool = False) -> Floats:
        size, whitened = len(self._root), columns * self._beyond
        whitened[:size] = solve_triangular(
            self._root, columns[:size], int(transposed), lower=True, check_finite=False
        )
        return whitened
