"""Making the people whom `Model.adapt` holds expire with those of an `Identities`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from selfreid.state import change_means

if TYPE_CHECKING:
    from selfreid.model import Model

STEPS = 16  # in a ttl. Someone may go a step or two early, but never late
LEAST_TTL = 2.0  # seconds, or someone in view would be a new person to `adapt` in every frame


class Ageing:
    """Tells a model how much time has passed, so `adapt` needs no clock that agrees with ours."""

    def __init__(self, ttl: float) -> None:
        self._step = max(ttl, LEAST_TTL) / STEPS
        self._told: float | None = None

    def tell(self, model: Model, now: float, idle: bool) -> None:
        """`idle` if no frame has come, so that even the first call may be long after `adapt`."""
        step, told = self._step, self._told
        passed = now - told if told is not None else math.inf if idle else -1
        if passed < 0 or idle or passed >= step:
            self._told = now
            if passed > 0 and step < math.inf:
                change_means(model, lambda means: means.aged(passed, (STEPS - 1) * step))
