"""Measuring impostors as a site runs: people who are in one frame are surely different."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection
from typing import Any

import numpy as np

from selfreid.arrays import Floats, among
from selfreid.identities.appearance import Appearance, Sample
from selfreid.identities.memory import Memory

_LATEST = 400  # pairs
_SECONDS = 2.0
_EVERY = 8  # pairs, between two measurements


class Company:
    """The likeness of the latest such pairs. It keeps nothing of how anyone looks."""

    def __init__(self, learned: Appearance) -> None:
        self.appearance = self._learned = learned
        self._pairs: deque[tuple[float, int]] = deque(maxlen=_LATEST)
        self._fresh, self._noted = 0, -np.inf

    def wants(self, time: float) -> bool:
        """Whether to `note` a tracklet that ends now. With pairs enough, few are needed."""
        if len(self._pairs) == _LATEST and abs(time - self._noted) < _SECONDS:
            return False
        self._noted = time
        return True

    def note(
        self, memory: Memory, slot: int, look: Floats, bias: float, others: Collection[Any]
    ) -> None:
        """A tracklet of one person was seen beside these others."""
        rows = np.flatnonzero(among(memory.owner, others))[:_EVERY]
        likeness = (memory.looks[rows] * look).sum(axis=1)
        likeness += self._learned.hubness / 2 * (bias + memory.bias[rows])
        pairs = memory.ids[memory.owner[rows]] ^ memory.ids[slot]
        self._pairs.extend(zip(likeness.tolist(), pairs.tolist(), strict=True))
        self._fresh += len(rows)
        if self._fresh >= max(_EVERY, len(self._pairs) // 8):
            values, keys = zip(*self._pairs, strict=True)
            self.appearance = self._learned.within(Sample(np.array(values), len(set(keys))))
            self._fresh = 0
