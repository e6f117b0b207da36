"""Noticing that a camera no longer matches its mean: by its light, or by everyone's likeness."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from selfreid.arrays import Floats, Ints
from selfreid.embedding.light import Alarm, DriftWarning, marks
from selfreid.embedding.linkage import directions
from selfreid.identities.memory import Memory

PEOPLE = 24  # the latest of each camera
EVERY = 8  # decisions between two checks
LIMIT = 0.3  # of the mean cosine between different people, which is near 0 under a right mean


def warn_if_unfamiliar(looks: Floats, camera: Ints, names: Sequence[str]) -> None:
    """For the marked looks of a whole recording, in order."""
    for number, name in enumerate(names):
        unfamiliar = marks(looks)[camera == number, 0].tolist()
        if warning := Alarm(Alarm.CROPS).hear(unfamiliar, f"the crops of camera {name!r}"):
            warnings.warn(warning, stacklevel=4)


class Drift:
    """Watches one camera. It holds only ids, so that it keeps nothing of a forgotten person."""

    def __init__(self, marked: bool) -> None:
        self._alarm = Alarm(Alarm.PEOPLE) if marked else None
        self._latest: dict[int, None] = {}
        self._decisions = 0
        self._warned = False

    def check(self, memory: Memory, entered: list[int], camera: str) -> DriftWarning | None:
        """Count the slots that have `entered`. A warning, once for each spell of drift."""
        if alarm := self._alarm:
            looks = memory.looks[np.isin(memory.owner, entered)]
            warning = alarm.hear(marks(looks)[:, 0].tolist(), f"the crops of camera {camera!r}")
            if alarm.rung:
                return warning
        for person in memory.ids[entered].tolist():
            self._latest.pop(person, None)
            self._latest[person] = None
        self._latest = dict.fromkeys(list(self._latest)[-PEOPLE:])
        self._decisions += len(entered)
        if self._decisions < EVERY:
            return None
        self._decisions = 0
        slots = [memory.slots[person] for person in self._latest if person in memory.slots]
        newest = directions(memory.looks[np.isin(memory.owner, slots)])
        count = len(newest)
        if count < 2 * EVERY:
            return None
        total = newest.sum(axis=0)
        alike = (float((total * total).sum()) - count) / (count * (count - 1))
        warned, self._warned = self._warned, alike > (LIMIT / 2 if self._warned else LIMIT)
        if warned or not self._warned:
            return None
        return DriftWarning(
            f"camera {camera!r} has drifted from its mean (different people have a cosine "
            f"of {alike:.2f}, not 0): pass its crops to model.adapt"
        )
