"""How near two tracks must be to count as one person."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from selfreid._kernels import link
from selfreid.arrays import finite_number
from selfreid.state import state

if TYPE_CHECKING:
    from selfreid.model import Model

FALSE_ACCEPT = 0.1
FARTHEST = 4.0  # 2 - 2 cos, of opposite directions
_MOST_KNOWN = 64


class Strictness:
    """A rate of false accepts for each track, or else one fixed distance."""

    def __init__(self, model: Model, false_accept: Any, max_distance: Any) -> None:
        self.false_accept = finite_number(false_accept, "false_accept")
        if not 0 < self.false_accept < 1:
            raise ValueError(f"false_accept must be between 0 and 1, not {false_accept!r}")
        self.max_distance, self._strangers = None, state(model).strangers
        if max_distance is not None:
            self.max_distance = finite_number(max_distance, "max_distance")
            if abs(self.max_distance) > FARTHEST:
                raise ValueError(
                    f"max_distance={max_distance!r} would join everyone or no one: tracks are "
                    f"compared by 2 - 2 cos less biases, from -{FARTHEST:g} to {FARTHEST:g}"
                )
        elif self._strangers is None:
            raise ValueError(
                "false_accept needs a model that has measured how near strangers come, and this "
                "one has not: fit or calibrate it on at least 8 people, or pass max_distance="
            )
        else:
            self._strangers.require_evidence(self.false_accept, 1)
            self._most_shift = max([0.0, *self._strangers.shifts.values()])
            self._known: dict[float, link.Limits] = {}  # the same few counts keep coming up

    def fields(self) -> dict[str, Any]:
        """For `storage.write`."""
        return {"false_accept": self.false_accept, "max_distance": self.max_distance}

    def among(self, people: float) -> link.Limits:
        """The limits for a track that is compared with so many people."""
        if (fixed := self.max_distance) is not None:
            return link.Limits(fixed, fixed, {}, fixed)
        assert self._strangers is not None
        if not (limits := self._known.get(people)):
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            within, between = self._strangers.link_thresholds(self.false_accept, max(people, 1))
            loosest = between + self._most_shift
            limits = link.Limits(within, between, self._strangers.shifts, loosest)
            self._known[people] = limits
        return limits
