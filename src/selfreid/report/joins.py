"""Why tracklets are one person, and which decisions are most worth a user's look."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Ints
from selfreid.identities.evidence import Pairs
from selfreid.identities.tracklets import NOBODY
from selfreid.learning.groups import turns
from selfreid.linked import Reasons

# Log-odds are divided by this for the chance of a mistake, since a metric that was learned from
# these very decisions is too sure of them. Anything from 2 to 8 serves on real trackers' output.
_TEMPER = 4.0
_LEAST_CHANCE = 0.03
# Two groups that were seen at once may still be one person, if a part of either is misplaced.
_MET, _MOST_TOGETHER = (
    -6.0,
    0.3,
)  # log-odds against that, and the share of their time that it allows


class Doubt(NamedTuple):
    """Two groups that were `joined`, or nearly: a stretch of each, as its tracklets.

    `evidence` is a row as in `Joins.evidence`. They may have been kept apart for having `met`.
    """

    joined: bool
    met: bool
    evidence: Array
    sides: tuple[Ints, Ints]


class Joins:
    """The joins as a tree, in which a group's name leads to that of the group that it went into.

    `evidence` (joins, 5) has each one's log-odds and their terms, or infinity if a correction asks.
    """

    def __init__(self, reasons: Reasons) -> None:
        self._reasons, seen, groups = reasons, reasons.seen, reasons.groups
        count, self._person = len(seen.looks), groups.of
        made = [groups.left.take(slice(0)), *groups.joins]
        self._i, self._j, odds = map(np.concatenate, zip(*(m[:3] for m in made), strict=True))
        pairs = Pairs(*map(np.concatenate, zip(*(m.pairs for m in made), strict=True)))
        self.evidence = np.column_stack([odds, seen.evidence.terms(pairs, reasons.limit, odds)])
        self._parent, self._when = np.arange(count), np.full(count, len(odds))
        self._parent[self._i], self._when[self._i] = self._j, np.arange(len(odds))
        self.evidence[self._between(*reasons.bonds.same), 0] = np.inf
        boxes, stake = np.bincount(seen.tracklet[seen.tracklet != NOBODY]).tolist(), []
        for i, j in zip(self._i.tolist(), self._j.tolist(), strict=True):
            stake.append(min(boxes[i], boxes[j]))
            boxes[j] += boxes[i]
        self._boxes, self._stake = np.array(boxes), np.array(stake, np.int64)
        self._order = np.argsort(self._person, kind="stable")
        self._sorted = self._person[self._order]

    def leading(self, order: Ints, first: Ints) -> Ints:
        """The join of each part to what comes before it, or -1 if it begins a person.

        `order` has all tracklets, and parts begin at its places `first`. A join belongs where the
        later of its two groups begins, and a part gets the weightiest that reaches back out of it.
        """
        begins, ends = np.argsort(order).tolist(), []
        for i, j in zip(self._i.tolist(), self._j.tolist(), strict=True):
            ends.append(pair := sorted((begins[i], begins[j])))
            begins[j] = pair[0]
        earlier, later = np.searchsorted(first, np.reshape(ends, (-1, 2)).T, "right") - 1
        across = np.flatnonzero(earlier != later)
        across = across[np.argsort(self._stake[across], kind="stable")]
        place = np.full(len(first), -1)
        np.maximum.at(place, later[across], np.arange(len(across)))
        return np.append(across, -1)[place]

    def _between(self, a: Ints, b: Ints) -> Ints:
        """The join that made each pair of one person's tracklets so."""
        a, b = a[a != b], b[a != b]
        join = np.zeros(len(a), np.int64)
        while len(apart := np.flatnonzero(a != b)):
            first = self._when[a[apart]] < self._when[b[apart]]
            for side, some in ((a, apart[first]), (b, apart[~first])):
                join[some], side[some] = self._when[side[some]], self._parent[side[some]]
        return join

    def doubts(self, counted: Bools) -> Iterator[Doubt]:
        """Those with the most boxes at stake, times the chance of a mistake, come first.

        `counted` says which tracklets are of people. What corrections settle is not asked again.
        """
        reasons, stake = self._reasons, self._stake
        chance = _chance(-self.evidence[:, 0]) * counted[self._i]

        left, size, count = reasons.groups.left, self._boxes, len(self._boxes)
        i, j = reasons.bonds.among(self._person).different
        told = np.isin(left.i * count + left.j, [i * count + j, j * count + i])
        left = left.take(
            ~told & (counted[left.i] | counted[left.j]) & (reasons.groups.together < _MOST_TOGETHER)
        )
        weighed = reasons.seen.evidence.weigh(left.pairs, reasons.limit, last_word=False)[0]
        met = left.odds == -np.inf
        odds = weighed + _MET * met
        slighter, best = np.where(size[left.i] < size[left.j], left.i, left.j), np.argsort(-odds)
        rivals = turns(slighter[best])[np.argsort(best)]  # of which at most one may be right

        chance = np.append(chance, _chance(odds) * 0.5**rivals)
        worth = chance * np.append(stake, size[slighter]) * (chance > _LEAST_CHANCE)
        for one in np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]:
            if one < len(stake):
                yield Doubt(
                    True, False, self.evidence[one], self._sides(self._i, self._j, one, one)
                )
            else:
                at = slice(one - len(stake), one - len(stake) + 1)
                terms = reasons.seen.evidence.terms(left.pairs.take(at), reasons.limit, weighed[at])
                sides = self._sides(left.i, left.j, at.start, len(stake))
                yield Doubt(False, met[at.start], np.append(weighed[at], terms), sides)

    def _sides(self, i: Ints, j: Ints, pair: int, before: int) -> tuple[Ints, Ints]:
        a, b = self._face(i[pair], before), self._face(j[pair], before)
        start = self._reasons.seen.timeline.tracklets.start
        return (a, b) if start[a[0]] <= start[b[0]] else (b, a)

    def _face(self, name: int, before: int) -> Ints:
        """The stretch of a track that best stands for a group, as it was `before` a join."""
        seen, person = self._reasons.seen, self._person[name]
        own = self._order[slice(*np.searchsorted(self._sorted, [person, person + 1]))]
        group = own.copy()
        while (earlier := self._when[group] < before).any():
            group[earlier] = self._parent[group[earlier]]
        own, tracklets = own[group == name], seen.timeline.tracklets
        begins = np.diff(tracklets.track[own], prepend=-1) != 0
        stretch = np.cumsum(begins | (np.diff(own, prepend=-1) != 1))
        weight, looks = tracklets.weight[own], seen.looks[own]
        typical = np.bincount(stretch, weight * (looks @ np.float32(weight @ looks)))
        return own[stretch == 1 + typical[1:].argmax()]


def _chance(odds: Array) -> Array:
    return (1 + np.tanh(odds / _TEMPER / 2)) / 2
