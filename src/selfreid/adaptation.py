"""A camera's mean as the mean of the people it saw last, each counted once.

Crops are gathered into people by track id, and by likeness: to a person's mean, which joins the
pieces of a broken track, or to their latest crop, which follows someone who has no track id.
Taking two people for one costs little, as it only slows the mean down.
"""

from __future__ import annotations

import copy
import math

import numpy as np

from selfreid.arrays import Array, Floats
from selfreid.space import Space

PEOPLE = 64  # remembered one by one; earlier ones are blended into `Passers.earlier`
MEMORY = 16  # an old mean counts as this many people, and fades by 1/e as this many pass
SHORT_MEMORY = 5  # the same for a new camera's first guess, and when people are few and far between
STALE_SECONDS = 1800  # the wait after which light is taken to have changed
ALIKE = 0.4  # a squared distance, as a share of the model's spread; strangers average 2
VIEWS = 256  # a person's mean follows about this many of their crops, and so follows the light

_EUCLIDEAN = Space(None, unit=False)


class Passers:
    """Those who last passed one camera. `after` changes only a copy, so threads may share one."""

    def __init__(self, earlier: Floats, weight: float, spread: float) -> None:
        self.earlier, self.weight = earlier, weight
        self.reach = math.sqrt(ALIKE * spread)
        self.views = np.empty((0, 2, len(earlier)), np.float32)  # each one's mean and latest crop
        self.people: list[tuple[str | None, int, int, float]] = []  # track, crops, seen, fade
        self.calls = 0
        self.arrival: float | None = None  # when the last new person came

    def after(self, raw: Floats, tracks: Array | None, time: float | None) -> Passers:
        """These passers, once they have also seen the projections `raw`."""
        new = copy.copy(self)
        new.views, new.people, new.calls = self.views.copy(), list(self.people), self.calls + 1
        if new.arrival is None:
            new.arrival = time
        for row, track in zip(
            raw, [None] * len(raw) if tracks is None else tracks.tolist(), strict=True
        ):
            new._see(row, track, time)
        return new

    def mean(self) -> Floats:
        """Each person fades with every other who has been seen since."""
        seen, fade = np.array([person[2:] for person in self.people]).reshape(-1, 2).T
        weights = np.exp(-((seen > seen[:, None]) * fade).sum(axis=1)).astype(np.float32)
        earlier = self.weight * math.exp(-fade.sum())
        total = np.einsum("p,pd->d", weights, self.views[:, 0]) + earlier * self.earlier
        return total / (weights.sum() + np.float32(earlier))

    def _see(self, row: Floats, track: str | None, time: float | None) -> None:
        tracks = [person[0] for person in self.people] if track is not None else []
        if track in tracks:
            who = tracks.index(track)
        elif (near := self._nearest(row, self.views.reshape(-1, len(row)))) is not None:
            who = near // 2
        else:
            self._arrive(row, track, time)
            return
        _, crops, _, fade = self.people[who]
        crops += 1
        self.people[who] = (track, crops, self.calls, fade)
        mean = self.views[who, 0]
        mean += (row - mean) / min(crops, VIEWS)
        self.views[who, 1] = row
        if crops % 4 == 0:
            self._join(who)

    def _nearest(self, row: Floats, views: Floats, but: int | None = None) -> int | None:
        if not len(views):
            return None
        distances = _EUCLIDEAN.distances(row, views)[0]
        if but is not None:
            distances[but] = np.inf
        nearest = int(distances.argmin())
        return nearest if distances[nearest] <= self.reach else None

    def _arrive(self, row: Floats, track: str | None, time: float | None) -> None:
        if len(self.people) == PEOPLE:
            oldest = min(range(PEOPLE), key=lambda who: self.people[who][2])
            weight = self.weight * math.exp(-self.people[oldest][3]) + 1
            self.earlier = self.earlier + (self.views[oldest, 0] - self.earlier) / weight
            self.weight = weight
            self._drop(oldest)
        waited = 0 if time is None or self.arrival is None else time - self.arrival
        fade = min(max(waited / STALE_SECONDS, 1 / MEMORY), 1 / SHORT_MEMORY)
        self.arrival = time
        self.people.append((track, 1, self.calls, fade))
        self.views = np.concatenate([self.views, [[row, row]]])

    def _join(self, who: int) -> None:
        other = self._nearest(self.views[who, 0], self.views[:, 0], but=who)
        if other is not None:
            track, crops, seen, fade = self.people[who]
            ours, theirs = min(crops, VIEWS), min(self.people[other][1], VIEWS)
            mean = self.views[who, 0]
            mean += (self.views[other, 0] - mean) * (theirs / (ours + theirs))
            self.people[who] = (track, ours + theirs, seen, self.people[other][3])
            self._drop(other)

    def _drop(self, who: int) -> None:
        del self.people[who]
        self.views = np.delete(self.views, who, axis=0)
