"""What a user has said of who is who, which joining must obey."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Ints

_NONE = np.zeros(0, np.int64)


class Bonds(NamedTuple):
    """Pairs of tracklets that are the `same` person, and pairs that are `different` people."""

    same: tuple[Ints, Ints] = (_NONE, _NONE)
    different: tuple[Ints, Ints] = (_NONE, _NONE)

    def classes(self, count: int) -> Ints:
        """For each of `count` tracklets, the first that a chain of `same` pairs makes it."""
        from scipy.sparse.csgraph import connected_components

        which = connected_components(self._graph(count), directed=False)[1]
        return np.unique(which, return_index=True)[1][which]

    def chain(self, count: int, first: int, last: int) -> list[int]:
        """The fewest tracklets by which `same` pairs lead from one of a class to another."""
        from scipy.sparse.csgraph import breadth_first_order

        before, chain = breadth_first_order(self._graph(count), first, directed=False)[1], [last]
        while chain[-1] != first:
            chain.append(before[chain[-1]])
        return chain

    def contradicted(self, count: int) -> Ints:
        """The `different` pairs that a chain of `same` pairs makes one person."""
        classes = self.classes(count)
        return np.flatnonzero(classes[self.different[0]] == classes[self.different[1]])

    def broken(self, person: Ints) -> Ints:
        """The tracklets of the pairs that these people do not obey."""
        same, different = np.array(self.same), np.array(self.different)
        parted = same[:, person[same[0]] != person[same[1]]]
        return np.append(parted, different[:, person[different[0]] == person[different[1]]])

    def among(self, group: Ints) -> Bonds:
        """The same bonds, between the tracklets' groups."""
        return Bonds(*((group[i], group[j]) for i, j in self))

    def _graph(self, count: int) -> Any:
        from scipy.sparse import coo_array

        pairs = tuple(side.astype(np.int32) for side in self.same)  # as SciPy 1.11 wants them
        return coo_array((np.ones(len(pairs[0])), pairs), shape=(count, count)).tocsr()
