"""Where a person can be: which cameras overlap, and how long it takes to get between them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from selfreid.arrays import Array, Bools, Ints
from selfreid.embedding.cameras import MAX_CAMERAS
from selfreid.identities import constants as c
from selfreid.identities.checks import duration, label
from selfreid.identities.tracklets import Tracklets
from selfreid.identities.transits import Transits


def check_cameras(count: int) -> None:
    if count > MAX_CAMERAS:
        raise ValueError(f"linking takes at most {MAX_CAMERAS:,} cameras, not {count:,}")


class Routes:
    """The rules that the keywords `transit` and `overlapping` of `Identities` describe."""

    def __init__(self, transit: Any = None, overlapping: Any = True) -> None:
        if not isinstance(transit, Mapping | None):
            raise TypeError("transit must be a dict, such as {('door', 'hall'): (2, 60)}")
        self.transit = {_route(pair): _times(times) for pair, times in (transit or {}).items()}
        plain = overlapping is None or isinstance(overlapping, bool)
        self.overlapping = overlapping if plain else _groups(overlapping)

    def fields(self) -> dict[str, Any]:
        """For `storage.write`."""
        routes = [[*pair, *times] for pair, times in self.transit.items()]
        return {"transit": routes, "overlapping": self.overlapping}

    def among(self, cameras: Sequence[str], learned: Transits) -> Rules:
        """The same for cameras that are numbered in this order."""
        check_cameras(len(cameras))
        rules, number = Rules(len(cameras)), {name: i for i, name in enumerate(cameras)}
        for (a, b), (least, most) in self.transit.items():
            if a in number and b in number:
                rules.least[number[a], number[b]], rules.most[number[a], number[b]] = least, most
        if self.overlapping is None:
            known = learned.numbers(cameras)
            given = (rules.least > 0) | (rules.most < np.inf)
            rules.at_once = learned.at_once(known[:, None], known) & ~given & ~given.T
        elif self.overlapping is True:
            rules.at_once[:] = True
        else:
            for group in self.overlapping or ():
                members = [number[name] for name in group if name in number]
                rules.at_once[np.ix_(members, members)] = True
        np.fill_diagonal(rules.at_once, False)
        return rules


class Rules:
    """Matrices by camera: whether two can see a person at once, and the transit times given."""

    def __init__(self, count: int) -> None:
        self.at_once = np.zeros((count, count), bool)
        self.least, self.most = np.zeros((count, count)), np.full((count, count), np.inf)

    @property
    def free(self) -> bool:
        """Whether they forbid nothing between cameras."""
        count = len(self.at_once)
        timed = self.least.diagonal().any() or np.isfinite(self.most.diagonal()).any()
        return bool(self.at_once.sum() == count * (count - 1) and not timed)

    def forbid(self, a: Ints, b: Ints, gap: Array, length: Array, straight: Bools) -> Bools:
        """Whether a visit of this `length` to `b` cannot start `gap` seconds after one to `a` ends.

        The most time binds only those who went `straight` there. Clocks may differ a little.
        """
        slack = np.where(length > 0, np.minimum(c.SKEW, length / 2), -1e-6)
        least = self.least[a, b]
        early = np.where(least > 0, gap < least, (gap < -slack) & (a != b))
        return ~self.at_once[a, b] & (early | straight & (gap > self.most[a, b]))

    def broken(self, visits: Tracklets, person: Ints) -> tuple[Ints, Ints]:
        """The pairs of one person's visits that the rules forbid."""
        order = np.lexsort((visits.start, person))
        straight = np.diff(person[order]) == 0
        i, j = visits.neighbours(person, float(self.least.max()))
        after = np.arange(len(i) + straight.sum()) >= len(i)
        i, j = np.append(i, order[:-1][straight]), np.append(j, order[1:][straight])
        gap, length = visits.start[j] - visits.end[i], visits.end[j] - visits.start[j]
        forbidden = self.forbid(visits.camera[i], visits.camera[j], gap, length, after)
        return i[forbidden], j[forbidden]


def _route(pair: Any) -> tuple[str, str]:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise ValueError(f"each key of transit must be (from camera, to camera), not {pair!r}")
    return label(pair[0], "transit's camera"), label(pair[1], "transit's camera")


def _times(times: Any) -> tuple[float, float]:
    if not isinstance(times, tuple | list) or len(times) != 2:
        raise ValueError(f"each value of transit must be (least, most) seconds, not {times!r}")
    least = duration(times[0] or 0, "transit's least time")
    return least, duration(times[1], "transit's most time", least)


def _groups(overlapping: Any) -> list[list[str]]:
    groups: list[Any] = list(overlapping) if isinstance(overlapping, Iterable) else [None]
    if not all(isinstance(group, tuple | list | set | frozenset) for group in groups):
        raise ValueError(
            "overlapping must be True or groups of cameras, such as [('door', 'hall')], "
            f"not {overlapping!r}"
        )
    return [sorted(label(camera, "overlapping's camera") for camera in group) for group in groups]
