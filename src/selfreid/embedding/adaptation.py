"""A camera's mean as the mean of the people it saw last in its present light.

The present light is the median of the last few people's, so a sudden change is followed as soon as
most of them agree on it. Nobody counts for much. Lookalikes may be taken for one person, so a few
visits count for more than one: otherwise they would pull the mean away from common clothes.
The mean is worked out afresh from the people, so one who proves to be a poster leaves no trace.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from selfreid._kernels import follow
from selfreid.arrays import Floats
from selfreid.embedding.passers import Crop, Passers, Person

PEOPLE = 64  # remembered one by one; those before them are blended into `Follower.earlier`
VISIT_SHARE = 1 / 16  # of the mean
MOST_SHARE = 3 / 16  # for one person, however often they come
STALE_SECONDS = 1800  # the light may change while nobody comes: a wait of w has a share of w / this
DOUBT = 2  # the first mean was a sample's too, so chance parts the two twice as far
WITNESSES = 5  # the latest people, whose median light is the present one
# Squared distances between readings, past which a light is soon taken for another.
SAME_LIGHT, SAME_MEAN_LIGHT = 1.5, 0.8  # for one person's, and for that of a mean of many
REGULAR_VISITS, REGULAR_SECONDS = 3, 30.0  # past either, someone keeps returning or stays
# Variances of someone's crops, in units of the spread. A walker's is 0.1 to 1, and a jittering
# poster's 0.01 to 0.1. Under the first they may be a picture, and a regular under the second
# is one. If their box has never moved, the second and third apply.
RIGID, STILL, STILL_IN_PLACE = 0.07, 0.12, 0.3


class Mean(NamedTuple):
    """A mean projection and reading. `error` is its variance, as a share of one person's."""

    offset: Floats
    light: Floats
    error: float = 0.0


class _Weighed(NamedTuple):
    """`weights` and `parts` are of `earlier` and then each person. `shares` are unfaded."""

    weights: list[float]
    parts: list[Mean]
    present: Floats  # the light
    shares: list[float]


class Follower(NamedTuple):
    """One camera's mean since it was `first`, which was `measured` on that camera and not assumed.

    The people whom `passers` no longer holds are blended into `earlier`, with this `weight`.
    """

    first: Mean
    measured: bool
    passers: Passers
    earlier: Mean
    weight: float = 1.0

    @classmethod
    def starting(cls, first: Mean, measured: bool, spread: float) -> Follower:
        return cls(first, measured, Passers(spread), first._replace(error=0.0))

    def after(self, crops: list[Crop], time: float | None) -> Follower:
        """Once the camera has also seen the crops of one call."""
        new = self._replace(passers=self.passers.begun(crops, time))
        for crop in crops:
            new.passers.see(crop)
            new = new._retired(len(new.passers.people) - PEOPLE)
        return new

    def aged(self, seconds: float, ttl: float) -> Follower:
        """So many seconds later, with nobody who has been unseen for longer than `ttl`."""
        people = [p._replace(age=p.age + seconds) for p in self.passers.people]
        # What is forgotten cannot be known when it returns, so a likely picture is left out now.
        people = [p for p in people if p.age <= ttl or not _rigid(p)]
        aged = self._replace(passers=self.passers.of(people))
        return aged._retired(sum(person.age > ttl for person in people))

    def mean(self) -> Mean:
        """The people's mean, drawn back to `first` by as much as chance could have moved it."""
        (weights, parts, present, _), first = self._weighed(), self.first
        found = _blend(parts, weights)
        unchanged = _likeness(present, [first.light], True)[0]
        chance = DOUBT * self.passers.spread * found.error * unchanged
        kept = 1 - chance / max(chance, follow.squares(found.offset, [first.offset])[0], 1e-30)
        return _blend([first, found], [1 - kept, kept]) if kept else first

    def _weighed(self) -> _Weighed:
        """Each person fades with the shares of those who have been seen since."""
        people = self.passers.people
        shares = [_share(person) for person in people]
        alive = [i for i, person in enumerate(people) if shares[i] and not _rigid(person)]
        lights = [people[index].light for index in alive[-WITNESSES:]]
        lights += [self.earlier.light] * (WITNESSES - len(lights))
        present = np.sort(lights, axis=0)[WITNESSES // 2]
        # While the light is the first, a regular says only that: a few are no sample of everyone.
        steady = self.measured and follow.squares(present, [self.first.light])[0] < SAME_LIGHT
        first = self.first._replace(error=0.0)
        parts = [first if steady and _regular(p) else Mean(p.mean, p.light, 1.0) for p in people]
        likeness = _likeness(present, [part.light for part in parts], False)
        # The very latest are too few to outvote the rest, but may be right.
        latest = [-1, *alive][-1 - WITNESSES // 2 :][0] + 1
        likeness[latest:] = [1.0] * (len(people) - latest)
        shares = [share * alike for share, alike in zip(shares, likeness, strict=True)]
        weights, since, same_call, call = [], 0.0, 0.0, self.passers.calls
        for person, share in zip(people[::-1], shares[::-1], strict=True):
            if person.call < call:
                since, same_call, call = since + same_call, 0.0, person.call
            same_call += share
            weights.append(share * math.exp(-since))
        earlier = self.weight * _likeness(present, [self.earlier.light], True)[0]
        weights.append(max(earlier * math.exp(-since - same_call), 1e-12))
        return _Weighed(weights[::-1], [self.earlier, *parts], present, shares)

    def _retired(self, count: int) -> Follower:
        """With the `count` people who were seen longest ago blended into `earlier`."""
        if count <= 0:
            return self
        weights, parts, _, shares = self._weighed()
        weights, parts = weights[: count + 1], parts[: count + 1]
        # Those who stay will go on fading the blend, so what they have faded it by is undone.
        weight = min(sum(weights) * math.exp(min(sum(shares[count:]), 50)), 1.0)
        passers = self.passers.of(self.passers.people[count:])
        return self._replace(passers=passers, earlier=_blend(parts, weights), weight=weight)


def _regular(person: Person) -> bool:
    return person.visits > REGULAR_VISITS or person.stay > REGULAR_SECONDS


def _rigid(person: Person) -> bool:
    return person.crops > 1 and person.variance < (STILL if person.place else RIGID)


def _share(person: Person) -> float:
    """Their weight in the mean. A picture, or anything else that never moves, has none."""
    if _regular(person) and person.variance < (STILL_IN_PLACE if person.place else STILL):
        return 0.0
    if _rigid(person):  # so far
        return VISIT_SHARE / person.visits
    waited = (person.time - person.awaited - person.stay) / STALE_SECONDS
    return min(person.visits * (waited if waited > VISIT_SHARE else VISIT_SHARE), MOST_SHARE)


def _likeness(present: Floats, lights: list[Floats], of_many: bool) -> list[float]:
    """1 for each reading that is of the present light, and near 0 for one that is not."""
    same = SAME_MEAN_LIGHT if of_many else SAME_LIGHT
    squares = follow.squares(present, lights)
    return [math.exp(3 * (same - square)) if square > same else 1.0 for square in squares]


def _blend(parts: list[Mean], weights: list[float]) -> Mean:
    offsets, lights, errors = zip(*parts, strict=True)
    error = sum(w * w * e for w, e in zip(weights, errors, strict=True)) / sum(weights) ** 2
    offset, light = (follow.weighted_mean(list(some), weights) for some in (offsets, lights))
    return Mean(offset, light, error)
