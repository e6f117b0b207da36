"""How near strangers come, as measured on people whom the metric never saw."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.storage import Stored

if TYPE_CHECKING:
    from selfreid.learning.training_set import TrainingSet
    from selfreid.training import HeldOut

REACH = 1000  # how many times rarer than one in all the measured pairs a rate may be


class Tail(NamedTuple):
    """The low end of one kind of distance between strangers."""

    start: float
    slope: float

    def at(self, rarity: float) -> float:
        """The distance that one pair in ``exp(rarity)`` is within."""
        return self.start - self.slope * math.sqrt(rarity)


class Strangers:
    """Turns a rate of false accepts into a distance."""

    def __init__(self, tails: dict[str, Tail], pairs: int) -> None:
        self.tails, self.pairs = tails, pairs

    @classmethod
    def learn(
        cls,
        held_out: list[HeldOut],
        training: TrainingSet,
        embedded: Floats,
        *,
        tracks: Ints | None = None,
        spans: Array | None = None,
    ) -> Strangers | None:
        """Measure the held-out folds. None if they hold too few people."""
        from selfreid.learning.tails import measure

        tails, pairs = measure(held_out, training)
        return cls(tails, pairs) if tails else None

    def threshold(self, false_accept: float, *, keys: int, entries: int) -> float:
        """The distance within which a stranger finds one of `entries` with this chance."""
        if false_accept * self.pairs * REACH < keys:
            raise ValueError(
                f"false_accept={false_accept:g} among {keys} keys is far past the {self.pairs} "
                "pairs of strangers that this model measured: pass max_distance= instead"
            )
        rarity = math.log(entries) - math.log(false_accept)
        return min(tail.at(rarity) for tail in self.tails.values())

    def report(self) -> dict[str, Any]:
        """What was measured, for `Model.report`."""
        return {"pairs": self.pairs, "cases": list(self.tails)}

    def fields(self) -> dict[str, Any]:
        return {"strangers_pairs": self.pairs, "strangers_cases": list(self.tails)}

    def arrays(self) -> dict[str, Array]:
        return {"strangers_tails": np.array(list(self.tails.values()), np.float64)}

    @classmethod
    def restore(cls, stored: Stored) -> Strangers | None:
        """What `fields` and `arrays` put in a model's file, or None if it has none."""
        if "strangers_pairs" not in stored:
            return None
        cases = stored.field("strangers_cases", list)
        rows = stored.array("strangers_tails", np.float64, len(cases), 2).tolist()
        tails = {str(case): Tail(*row) for case, row in zip(cases, rows, strict=True)}
        return cls(tails, stored.field("strangers_pairs", int))
