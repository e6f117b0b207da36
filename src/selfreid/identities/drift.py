"""Noticing that a camera's light no longer matches its mean."""

from __future__ import annotations

from selfreid._kernels import link

PEOPLE = 24  # the latest of each camera
EVERY = 8  # decisions between two checks
LIMIT = 0.3  # of the mean cosine between different people, which is near 0 under a right mean


class DriftWarning(UserWarning):
    """Everyone in one camera has come to look alike, so its mean needs `Model.adapt`."""


class Drift:
    """Watches one camera. It holds only ids, so that it keeps nothing of a forgotten person."""

    def __init__(self) -> None:
        self._latest: dict[int, None] = {}
        self._decisions = 0
        self._busy = self._warned = False

    def note(self, number: int) -> None:
        """Count a person who has entered."""
        self._latest.pop(number, None)
        self._latest[number] = None
        if len(self._latest) > PEOPLE:
            del self._latest[next(iter(self._latest))]
        self._decisions += 1
        self._busy = True

    def check(self, memory: link.Memory, camera: str) -> DriftWarning | None:
        """A warning, once for each spell of drift. The work waits for a frame with no decision."""
        busy, self._busy = self._busy, False
        if self._decisions < EVERY * (1 + busy):
            return None
        self._decisions = 0
        newest = memory.latest_directions(self._latest, camera)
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
