"""Ids for the groups that a revision has made, which change as few of those given as they can."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from selfreid.arrays import Array, Bools, Ints
from selfreid.learning.groups import numbered


def homes(ids: Ints, weight: Array, group: Ints) -> tuple[Ints, Ints]:
    """Each id but 0, and the group that has most of its weight. The heaviest come first."""
    rows = np.flatnonzero(ids)
    pair = numbered(ids[rows], group[rows])
    totals, rows = np.bincount(pair, weight[rows]), rows[np.unique(pair, return_index=True)[1]]
    rows = rows[np.argsort(-totals, kind="stable")]
    rows = rows[np.sort(np.unique(ids[rows], return_index=True)[1])]
    return ids[rows], group[rows]


def named(
    person: Ints, weight: Array, group: Ints, counted: Bools, issue: Callable[[], int]
) -> tuple[Ints, dict[int, int]]:
    """Each row's new person, and the ids that have become other names of those.

    A group keeps the heaviest id that is at home in it. One with none is a new person, unless it
    is a scrap, whose rows stay as they were.
    """
    ids, home = homes(person, weight, group)
    names = np.zeros(int(group.max(initial=0)) + 1, np.int64)
    housed, first = np.unique(home, return_index=True)
    names[housed] = ids[first]
    for new in np.unique(group[counted & (names[group] == 0)]).tolist():
        names[new] = issue()
    other = names[home] != ids
    aliases = dict(zip(ids[other].tolist(), names[home[other]].tolist(), strict=True))
    return np.where(names[group], names[group], person), aliases
