"""What a user has said of who is who, which joining must obey."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from selfreid.arrays import Ints

_NONE = np.zeros(0, np.int64)


class Bonds(NamedTuple):
    """Pairs of tracklets that are the `same` person, and pairs that are `different` people."""

    same: tuple[Ints, Ints] = (_NONE, _NONE)
    different: tuple[Ints, Ints] = (_NONE, _NONE)

    def classes(self, count: int) -> Ints:
        """For each of `count` tracklets, the first that a chain of `same` pairs makes it."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        pairs = tuple(side.astype(np.int32) for side in self.same)  # as SciPy 1.11 wants them
        graph = coo_array((np.ones(len(pairs[0])), pairs), shape=(count, count))
        which = connected_components(graph, directed=False)[1]
        return np.unique(which, return_index=True)[1][which]

    def contradicted(self, count: int) -> Ints:
        """The `different` pairs that a chain of `same` pairs makes one person."""
        classes = self.classes(count)
        return np.flatnonzero(classes[self.different[0]] == classes[self.different[1]])
