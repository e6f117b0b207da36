"""How near strangers come, as measured on people whom the metric never saw.

A stranger is accepted if any one entry is near enough, so a rate for a whole gallery is shared
among its entries. That asks for distances far rarer than any that were measured: see `Tail`.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array
from selfreid.io.storage import Stored

KNOTS = 8
REACH = 1000  # how many times rarer than one in all the measured pairs a rate per key may be
SEARCHED = ("crops, one camera", "crops, two cameras", "means, one camera", "means, two cameras")
LINKED = ("tracks, one camera", "tracks, two cameras")  # in models of format 1


class Tail(NamedTuple):
    """The low end of one kind of distance between strangers.

    A distance's rarity is -log of the share of pairs that are within it. `knots` are the measured
    distances at even steps of rarity, from the median's to `depth`. Beyond that the distance
    above `floor` has a log-normal tail: its log falls by `slope` times the root of the rarity.
    """

    floor: float
    depth: float
    slope: float
    knots: tuple[float, ...]

    def at(self, rarity: float) -> float:
        """The distance of this rarity."""
        floor, depth, slope, knots = self
        if rarity >= depth:
            return floor + (knots[-1] - floor) * math.exp(slope * (depth**0.5 - rarity**0.5))
        step, part = divmod(max(rarity - math.log(2), 0) / (depth - math.log(2)) * (KNOTS - 1), 1)
        low = min(int(step), KNOTS - 2)
        return knots[low] + (knots[low + 1] - knots[low]) * (step - low + part)


class Strangers:
    """Turns a rate of false accepts into a distance.

    `tails` has those cases of `SEARCHED` that the training set could show. They rest
    on `pairs` pairs of tracks. One person's n entries resemble each other, so they give a stranger
    only ``n ** growth`` chances.
    """

    def __init__(self, tails: dict[str, Tail], pairs: int, growth: float) -> None:
        self.tails, self.pairs, self.growth = tails, pairs, growth
        self._searched = tuple(tails[case] for case in SEARCHED if case in tails)

    def threshold(self, false_accept: float, *, keys: int, entries: int) -> float:
        """The distance within which a stranger finds one of `entries` with at most this chance.

        A gallery knows neither its entries' cameras nor whether they are crops or the means of
        tracks, so this is the strictest of those cases.
        """
        self.require_evidence(false_accept, keys)
        return self.among(false_accept, keys * (entries / keys) ** self.growth)

    def among(self, false_accept: float, chances: float) -> float:
        """The same, for so many entries that are all of different people."""
        return _strictest(self._searched, self.pairs, _rarity(false_accept, chances))

    def require_evidence(self, false_accept: float, keys: int) -> None:
        """Refuse a rate that would be a guess."""
        if false_accept * self.pairs * REACH < keys:
            raise ValueError(
                f"false_accept={false_accept:g} is far past this model's evidence, {self.pairs:,} "
                f"pairs of strangers: among {keys:,} it can answer down to "
                f"{keys / (self.pairs * REACH):.2g}. Fit on more people, or pass max_distance="
            )

    def report(self) -> dict[str, Any]:
        """What was measured, for `Model.report`."""
        rarity = math.log(100)
        nearest = {case: round(tail.at(rarity), 3) for case, tail in self.tails.items()}
        return {"pairs": self.pairs, "nearest_1_percent": nearest}

    def fields(self) -> dict[str, Any]:
        return {
            "strangers_pairs": self.pairs,
            "strangers_growth": self.growth,
            "strangers_cases": list(self.tails),
        }

    def arrays(self) -> dict[str, Array]:
        return {
            "strangers_tails": np.array([(*tail[:3], *tail.knots) for tail in self.tails.values()]),
        }

    @classmethod
    def restore(cls, stored: Stored) -> Strangers | None:
        """What `fields` and `arrays` put in a model's file, or None if it has none."""
        if "strangers_pairs" not in stored:
            return None
        pairs, cases = stored.field("strangers_pairs", int), stored.field("strangers_cases", list)
        growth = stored.field("strangers_growth", float)
        rows = stored.array("strangers_tails", np.float64, len(cases), 3 + KNOTS).tolist()
        stored.require(
            0 < pairs < 1 << 63
            and 0 <= growth <= 1
            and all(type(name) is str for name in cases)
            and set(cases) & set(SEARCHED)
            and all(row[1] > 1 and row[2] >= 0 for row in rows),
            "its stranger thresholds are out of range",
        )
        tails = [Tail(row[0], row[1], row[2], tuple(row[3:])) for row in rows]
        return cls(dict(zip(cases, tails, strict=True)), pairs, growth)


@lru_cache(64)
def _strictest(tails: tuple[Tail, ...], pairs: int, rarity: float) -> float:
    # Thin evidence errs both ways, and more so further out. Errors of one way cost more than the
    # others save, so the mean rate needs a margin.
    doubt = min(20 / pairs**0.5, 1)
    return min(tail.at(rarity + doubt * max((rarity - tail.depth) / 3, 1)) for tail in tails)


def _rarity(false_accept: float, chances: float) -> float:
    """How rare one accept must be, for any of so many independent `chances` to be this rare."""
    return math.log(chances) - math.log(-math.log1p(-false_accept))
