"""The people who are remembered: how each looks, and their latest visits."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.identities import constants as c
from selfreid.identities.ids import Ids

VISITS = 8  # of each person
MOST_LOOKS = 6  # of someone who has been merged with others
_MOST_WEIGHT = 100  # views, past which a look follows the newer ones

# `segment` names the stretch of a track that is still adding to the visit, and `track` is a hash of
# the tracker's id. `box` and `velocity` are the last. An empty row has the camera -1.
VISIT = np.dtype(
    [
        ("camera", np.int64),
        ("place", np.int64),
        ("segment", np.int64),
        ("track", np.int64),
        ("start", np.float64),
        ("end", np.float64),
        ("box", np.float32, 4),
        ("velocity", np.float32, 2),
    ]
)
NO_VISIT = np.array((-1, -1, 0, 0, 0, 0, [np.nan] * 4, [0, 0]), VISIT)


class Memory:
    """Each person has a slot in `ids`, `last` and `visits`, and one or more rows of `looks`.

    A look is the mean direction of their tracklets, with the mean of those biases. Its `owner` is a
    slot, or -1. People who were merged may look nothing alike, so they keep a look each.
    """

    def __init__(self) -> None:
        self.slots: dict[int, int] = {}  # by id
        self.cameras: dict[str, int] = {}
        self.issuer = Ids()
        self.ids, self.last = np.zeros(0, np.int64), np.zeros(0)
        self.visits = np.zeros((0, VISITS), VISIT)
        self.looks, self.bias = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
        self.weight, self.owner = np.zeros(0), np.zeros(0, np.int64)

    def fill(
        self,
        owners: Ints,
        looks: Floats,
        bias: Floats,
        weight: Array,
        visitors: Ints,
        visits: Array,
    ) -> None:
        """Remember these people instead. `owners` and `visitors` are ids, and the same ones."""
        self.ids, self.owner = np.unique(owners, return_inverse=True)
        self.slots = dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))
        self.looks, self.bias, self.weight = looks, bias, np.minimum(weight, _MOST_WEIGHT)
        order = np.lexsort((-visits["end"], visitors))
        slot = np.searchsorted(self.ids, visitors[order])
        turn = np.arange(len(order)) - np.searchsorted(slot, slot)
        self.visits, kept = np.full((len(self.ids), VISITS), NO_VISIT), turn < VISITS
        self.visits[slot[kept], turn[kept]] = visits[order[kept]]
        self.last = self.visits["end"][:, 0].copy()

    def enrol(self, look: Floats, bias: float, time: float) -> int:
        """The slot of a new person. Their `look` stands only until they are taught one."""
        if len(self.slots) == len(self.ids):
            self.ids, self.last = _grown(self.ids, 0), _grown(self.last, np.inf)
            self.visits = _grown(self.visits, NO_VISIT)
        if not (self.owner < 0).any():
            self.looks = _grown(self.looks.reshape(len(self.looks), len(look)), 0)
            self.bias, self.weight = _grown(self.bias, 0), _grown(self.weight, 0)
            self.owner = _grown(self.owner, -1)
        slot, row = int(self.ids.argmin()), self.owner.argmin()
        self.ids[slot], self.last[slot] = (person := self.issuer.issue()), time
        self.slots[person] = slot
        self.looks[row], self.bias[row], self.owner[row] = look, bias, slot
        return slot

    def teach(self, slot: int, look: Floats, bias: float, weight: float) -> None:
        """Add a tracklet to the nearest of a person's looks."""
        (rows,) = (self.owner == slot).nonzero()
        row = rows[(self.looks[rows] * look).sum(axis=1).argmax() if len(rows) > 1 else 0]
        share = weight / (self.weight[row] + weight)
        self.looks[row] += share * (look - self.looks[row])
        self.bias[row] += share * (bias - self.bias[row])
        self.weight[row] = min(self.weight[row] + weight, _MOST_WEIGHT)

    def enter(self, slot: int, visit: Any) -> None:
        """Begin a visit, in place of the one that ended first."""
        visits = self.visits[slot]
        visits[np.where(visits["camera"] < 0, -np.inf, visits["end"]).argmin()] = visit

    def follow(
        self, slots: Ints, segments: Ints, times: Array, boxes: Array, speeds: Array
    ) -> None:
        """Bring up to date the visits that these segments are adding to."""
        which, at = np.nonzero(self.visits["segment"][slots] == segments[:, None])
        place = slots[which], at
        self.visits["end"][place] = np.maximum(self.visits["end"][place], times[which])
        self.visits["box"][place], self.visits["velocity"][place] = boxes[which], speeds[which]
        np.maximum.at(self.last, slots, times)

    def withdraw(self, slot: int, segment: int) -> None:
        """Undo `enter`."""
        self.visits[slot, self.visits["segment"][slot] == segment] = NO_VISIT

    def settle(self, slot: int, segment: int) -> None:
        """Make a segment's visit one with any that it carries on from."""
        visits = self.visits[slot]
        for own in np.flatnonzero(visits["segment"] == segment):
            gap = visits["start"][own] - visits["end"]
            earlier = (visits["camera"] == visits["camera"][own]) & (gap > 0) & (gap <= c.REACH)
            for other in np.flatnonzero(earlier)[:1]:
                visits[["start", "place"]][own] = visits[["start", "place"]][other]
                visits[other] = NO_VISIT

    def merge(self, kept: int, gone: int) -> None:
        """Give one slot's looks and latest visits to another, and empty it."""
        both = self.visits[[kept, gone]].ravel()
        order = np.where(both["camera"] < 0, -np.inf, both["end"]).argsort(kind="stable")
        self.visits[kept], self.last[kept] = both[order[-VISITS:]], self.last[[kept, gone]].max()
        self.owner[self.owner == gone] = kept
        self.remove(gone)
        while len(rows := np.flatnonzero(self.owner == kept)) > MOST_LOOKS:
            alike = np.triu(np.einsum("ik,jk", self.looks[rows], self.looks[rows]) + 2, 1)
            self._clear(rows[alike.argmax() // len(rows)])

    def remove(self, slot: int) -> None:
        """Overwrite all that is held about a person."""
        del self.slots[int(self.ids[slot])]
        self.ids[slot], self.last[slot], self.visits[slot] = 0, np.inf, NO_VISIT
        self._clear(self.owner == slot)

    def rewind(self, since: float, seconds: float) -> None:
        """Move back every time from `since` on."""
        for times in (self.last, self.visits["start"], self.visits["end"]):
            times[times >= since] -= seconds

    def _clear(self, rows: Any) -> None:
        self.looks[rows], self.bias[rows], self.weight[rows], self.owner[rows] = 0, 0, 0, -1


def _grown(array: Array, empty: Any) -> Array:
    more = np.full((16 + len(array) // 4, *array.shape[1:]), empty, array.dtype)
    return np.concatenate([array, more])
