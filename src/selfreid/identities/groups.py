"""Groups of tracklets, joined surest first: average linkage over a sparse graph of pairs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding import light
from selfreid.identities import constants as c
from selfreid.identities.bonds import Bonds
from selfreid.identities.evidence import Evidence, Limit, Pairs
from selfreid.identities.tracklets import Tracklets

_CAMERA_COLUMNS = 32  # more cameras share columns, and so count as one in a few pairs
_MUCH_HEAVIER = 6
# An edge's sums over its pairs of tracklets: weighted transit rates, odds of continuation, those
# of clear pairs alone, and seconds seen together. Then what its two groups' means give, which is
# NaN once either has changed.
_TRANSIT, _CONTINUATION, _CLEAR, _TOGETHER, _COSINE, _WITHIN = range(_ROWS := 6)

Veto = Callable[[Ints, Bools], tuple[Ints, Ints]]


class Weighed(NamedTuple):
    """Pairs of groups, the log-odds that each is one person, and what those rest on."""

    i: Ints
    j: Ints
    odds: Array
    pairs: Pairs

    def take(self, which: Any) -> Weighed:
        return Weighed(self.i[which], self.j[which], self.odds[which], self.pairs.take(which))


class Groups:
    """`of` is each tracklet's group, which is named by one of its tracklets.

    `joins` has each round's, in which group `i` went into `j`. `left` has the pairs that the last
    `join` left apart, and `together` the share of the briefer one's time that both were seen for.
    """

    left: Weighed
    together: Array

    def __init__(self, tracklets: Tracklets, looks: Floats, bias: Array) -> None:
        count = len(looks)
        self.of = np.arange(count)
        self.weight = tracklets.weight.astype(np.float64)
        self._seconds = tracklets.end - tracklets.start + c.VIEW / 2
        self._width = looks.shape[1]
        self.joins: list[Weighed] = []
        cameras = np.eye(min(tracklets.camera.max() + 1, _CAMERA_COLUMNS), dtype=np.float32)
        cameras = cameras[tracklets.camera % _CAMERA_COLUMNS]
        self._means = np.column_stack([looks, cameras, tracklets.occluded, bias]).astype(np.float32)
        self._i, self._j, self._edges = self.of[:0], self.of[:0], np.empty((_ROWS, 0))

    @property
    def names(self) -> Ints:
        return np.flatnonzero(self.weight)

    def means(self, names: Ints | None = None) -> tuple[Floats, Floats]:
        """The mean look and bias of each of `names`: by default, of every group."""
        means = self._means[self.names if names is None else names]
        return means[:, : self._width], means[:, -1]

    def propose(
        self,
        i: Ints,
        j: Ints,
        *,
        transit: Array | float = 0,
        continuation: Array | float = 0,
        together: Array | float = 0,
    ) -> None:
        """Weigh these pairs of tracklets from now on, with this more known about them."""
        added = np.full((_ROWS, len(i)), np.nan)
        added[_TRANSIT], added[_CONTINUATION], added[_TOGETHER] = transit, continuation, together
        added[_CLEAR] = continuation * (self._means[i, -2] + self._means[j, -2] < 0.5)
        self._i, self._j = np.append(self._i, self.of[i]), np.append(self._j, self.of[j])
        self._edges = np.hstack([self._edges, added])
        self._contract(np.ones(len(self._i), bool))

    def bind(self, bonds: Bonds, earlier: list[Weighed]) -> None:
        """Before any `join`: repeat the `earlier` joins, then obey `bonds` at infinite odds."""
        group = self.of.copy()
        for joins in reversed(earlier):
            group[joins.i] = group[joins.j]
        target = bonds.among(group).classes(len(group))
        moved = np.flatnonzero(target != self.of)
        unknown = Pairs(*np.zeros((len(Pairs._fields), len(moved))))
        self.joins = [*earlier, Weighed(moved, target[moved], np.full(len(moved), np.inf), unknown)]
        self.merge(target[group])
        self.propose(*bonds.different, together=np.inf)

    def join(
        self,
        evidence: Evidence,
        limit: Limit | None,
        *,
        impurity: float,
        least: float = -np.inf,
        partners: float = 0,
        veto: Veto | None = None,
        scraps: Callable[[Ints], Bools] | None = None,
    ) -> None:
        """Make every join that `limit` allows, and that has `least` log-odds.

        A group's transit rates add up to `partners` divided by the number of groups. `veto` is
        given each tracklet's group to be and whether that is new, and names pairs that it forbids.
        With `scraps`, which says which groups are too slight to be people, these are the last
        joins: a scrap needs less evidence, and the tracker has the last word.
        """
        while True:
            pairs, odds, allowed = self._weigh(evidence, limit, impurity, partners, bool(scraps))
            if scraps:
                scrap = scraps(self.of)
                allowed |= (scrap[self._i] != scrap[self._j]) & (odds > c.ADOPTING)
            allowed &= odds >= least
            if not allowed.any():
                self.left = Weighed(self._i, self._j, odds, pairs)
                self.together = self._edges[_TOGETHER] / self._briefer()
                return
            target, edge = self._targets(np.flatnonzero(allowed), odds)
            changed = target != np.arange(len(target))
            moved = np.flatnonzero(changed)
            changed[target[moved]] = True
            if veto:
                i, j = veto(target[self.of], changed[self.of])
                if (apart := self.of[i] != self.of[j]).any():
                    self.propose(i[apart], j[apart], together=np.inf)
                    continue
            edge = edge[moved]
            self.joins.append(Weighed(moved, target[moved], odds[edge], pairs.take(edge)))
            self.merge(target)

    def merge(self, target: Ints) -> None:
        """Put each group in its `target`, which is one that stays."""
        moved = np.flatnonzero(target != np.arange(len(target)))
        kept = np.unique(target[moved])
        self._means[kept] *= self.weight[kept, None]
        np.add.at(
            self._means, target[moved], self._means[moved] * np.float32(self.weight[moved, None])
        )
        for total in (self.weight, self._seconds):
            np.add.at(total, target[moved], total[moved])
            total[moved] = 0
        self._means[kept] /= self.weight[kept, None]
        changed = np.zeros(len(target), bool)
        changed[kept] = True
        self.of, self._i, self._j = target[self.of], target[self._i], target[self._j]
        touched = changed[self._i] | changed[self._j]
        self._edges[_COSINE, touched] = np.nan
        self._contract(touched)

    def _briefer(self) -> Array:
        return np.minimum(self._seconds[self._i], self._seconds[self._j])

    def _contract(self, touched: Bools) -> None:
        """Add up those of the `touched` edges that join the same two groups."""
        rest, count = np.flatnonzero(~touched), len(self.of)
        some = np.flatnonzero(touched & (self._i != self._j))
        i, j = self._i[some], self._j[some]
        keys, which = np.unique(np.minimum(i, j) * count + np.maximum(i, j), return_inverse=True)
        edges = np.full((_ROWS, len(keys)), np.nan)
        for row in range(_COSINE):
            edges[row] = np.bincount(which, self._edges[row, some], len(keys))
        self._i = np.append(self._i[rest], keys // count)
        self._j = np.append(self._j[rest], keys % count)
        self._edges = np.hstack([self._edges.take(rest, axis=1), edges])

    def _weigh(
        self, evidence: Evidence, limit: Limit | None, impurity: float, partners: float, last: bool
    ) -> tuple[Pairs, Array, Bools]:
        i, j, edges, width = self._i, self._j, self._edges, self._width
        stale = np.flatnonzero(np.isnan(edges[_COSINE]))
        for first in range(0, len(stale), 1024):
            some = stale[first : first + 1024]
            a, b = self._means[i[some]], self._means[j[some]]
            edges[_COSINE, some] = np.einsum("ij,ij->i", a[:, :width], b[:, :width])
            edges[_WITHIN, some] = np.einsum("ij,ij->i", a[:, width:-2], b[:, width:-2])

        met = edges[_TOGETHER] > impurity * self._briefer()
        count = np.count_nonzero(self.weight)
        free = count - 1 - np.bincount(np.append(i[met], j[met]), minlength=len(self.of))
        occluded, bias = np.ascontiguousarray(self._means[:, -2:].T)
        marks = light.marks(self._means[:, :width]) if evidence.marked else None
        # Those who were seen together may be joined by their looks, but not for having crossed.
        apart = edges[_TOGETHER] <= c.CROSSING
        pairs = Pairs(
            edges[_COSINE],
            bias[i] + bias[j],
            edges[_WITHIN],
            np.maximum(occluded[i], occluded[j]),
            edges[_TRANSIT] / (self.weight[i] * self.weight[j]),
            edges[_CONTINUATION] * apart,
            edges[_CLEAR] * apart,
            np.maximum(free[i], free[j]),
            np.array(partners * count),
            0.0 if marks is None else light.penalty(marks[i], marks[j]),
        )
        odds, allowed = evidence.weigh(pairs, limit, last)
        return pairs, np.where(met, -np.inf, odds), allowed & ~met

    def _targets(self, allowed: Ints, odds: Array) -> tuple[Ints, Ints]:
        """Where each group goes in this round, and by which edge.

        Pairs join if each is the other's best. A light group need not wait its turn to join a
        heavy one, which it would hardly change.
        """
        count = len(self.of)
        every = np.arange(count)
        ranked = allowed[np.argsort(odds[allowed], kind="stable")]
        ends = np.column_stack([self._i[ranked], self._j[ranked]])
        rank = np.full(count, -1)
        np.maximum.at(rank, ends.ravel(), np.arange(len(ends)).repeat(2))
        best = np.where(rank < 0, every, ends[rank].sum(axis=1) - every)
        sure = odds[ranked[rank]]

        weight = self.weight
        lighter = (weight < weight[best]) | (weight == weight[best]) & (every > best)
        moves = lighter & (best[best] == every)
        eager = (weight * _MUCH_HEAVIER < weight[best]) & (
            sure > np.minimum(sure[best] - 1, c.SURE)
        )
        moves |= eager & ~(moves | eager)[best] & ~moves[best]
        target = np.where(moves, best, every)
        target = np.where(target[target] == target, target, every)

        i, j = self._i[self._edges[_TOGETHER] > 0], self._j[self._edges[_TOGETHER] > 0]
        clash = (target[i] == target[j]) & (target[i] != i) & (target[j] != j)
        waits = np.where(rank[i] < rank[j], i, j)[clash]
        target[waits] = waits
        return target, ranked[rank]
