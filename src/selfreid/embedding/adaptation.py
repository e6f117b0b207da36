"""A camera's mean as the mean of the people it saw last, none of whom counts for much.

Crops are gathered into people by track id and by likeness. Likeness to the latest crop of someone
just seen follows a person who has no track id, or a broken one; likeness to anyone's mean knows a
person who keeps coming back. Only distances between crops are used, which a change of light leaves
much as they were. Lookalikes may be taken for one person, so a few visits count for more than one:
otherwise they would pull the mean away from common clothes.
"""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

from selfreid._kernels import follow
from selfreid.arrays import UNCONFIRMED, Array, Floats

PEOPLE = 64  # remembered one by one; those before them are blended into `Passers.earlier`
VISIT_SHARE = 1 / 16  # of the mean
MOST_SHARE = 3 / 16  # for one person, however often they come
STALE_SECONDS = 1800  # the light may change while nobody comes: a wait of w has a share of w / this
VIEWS = 256  # a person's mean follows about this many of their crops, and so follows the light
DOUBT = 2  # the first mean was a sample's too, so chance parts the two twice as far
JUST_SEEN = 2  # people whose latest crop a new crop may follow
MEASURED = 64  # crops over which the usual distances are averaged
MOMENT = 1.0  # seconds within which nobody alone in view is replaced by someone else

# Squared distances, in units of the model's spread. Two strangers' crops are about 2 apart.
ALIKE = 0.4  # the same person, on any camera
FURTHEST = 1.5  # never the same person, however noisy the camera
LEAST_STEP = 0.05
UNORDERED = 0.9  # a usual step this long shows that successive crops are of different people
UNORDERED_ALONE = 1.3  # the same when each call has one crop, as when someone lingers in view
ORDERED = 0.7  # unless the step is under this share of the distance between any two crops
# How many usual steps a crop may be from its person's latest crop, from that crop if it has a new
# track id, and from their mean.
FOLLOWING, RENAMED, RETURNING = 4, 3, 1.3


class Person(NamedTuple):
    mean: Floats
    latest: Floats
    track: str | None
    call: int  # in which they were last seen
    visit_share: float
    crops: int = 1
    visits: int = 1

    @property
    def share(self) -> float:
        """Their weight in the mean, by which the weights of all seen before them fade."""
        return min(self.visits * self.visit_share, MOST_SHARE)


class Passers:
    """Those who last passed one camera. `after` changes only a copy, so threads may share one."""

    def __init__(self, first: Floats, spread: float) -> None:
        self.first, self.spread = first, spread
        self.earlier, self.weight = first, 1.0
        self.people: list[Person] = []  # in the order in which they were last seen
        self.calls = 0
        self.arrival: float | None = None  # when the last new person came
        self.alone = math.nan  # when the last crop was seen, if it was the only one
        self.unordered = UNORDERED
        self.steps, self.log_step = 0, 0.0  # the usual distance from one crop to the next
        self.centre, self.loose, self.log_apart = first, 0, 0.0  # of the crops with no track id

    def after(self, raw: Floats, tracks: Array | None, time: float | None) -> Passers:
        """These passers, once they have also seen the projections `raw`."""
        new = copy.copy(self)
        new.people, new.calls = list(self.people), self.calls + 1
        new.alone = time if len(raw) == 1 and time is not None else math.nan
        new.unordered = UNORDERED_ALONE if len(raw) == 1 and tracks is None else UNORDERED
        stayed = 0 < new.alone - self.alone <= MOMENT
        for index, track in enumerate([None] * len(raw) if tracks is None else tracks.tolist()):
            new._see(raw[index].copy(), None if track == UNCONFIRMED else track, time, stayed)
        return new

    def mean(self) -> Floats:
        """The people's mean, drawn back to `first` by as much as chance could have moved it.

        Each person fades with the visits of those who have been seen since.
        """
        if not self.people:
            return self.earlier
        weights, since, same_call, call = [], 0.0, 0.0, self.calls
        for person in reversed(self.people):
            if person.call < call:
                since, same_call, call = since + same_call, 0.0, person.call
            same_call += (share := person.share)
            weights.append(share * math.exp(-since))
        earlier = self.weight * math.exp(-since - same_call)
        means = [person.mean for person in reversed(self.people)]
        shift = follow.weighted_mean([*means, self.earlier], [*weights, earlier]) - self.first
        chance = DOUBT * self.spread * (math.hypot(*weights) / (earlier + sum(weights))) ** 2
        return self.first + shift * (1 - chance / max(chance, follow.product(shift, shift)))

    def _see(self, row: Floats, track: str | None, time: float | None, stayed: bool) -> None:
        who, visit = self._recognise(row, track)
        if who is None and not stayed:
            self._arrive(row, track, time)
            return
        who = -1 if who is None else who
        old = self.people.pop(who)
        crops = old.crops + 1
        mean = follow.weighted_mean([old.mean, row], [min(crops, VIEWS) - 1, 1])
        person = Person(mean, row, track, self.calls, old.visit_share, crops, old.visits + visit)
        self.people.append(self._joined(person) if crops % 8 == 0 and self.people else person)

    def _recognise(self, row: Floats, track: str | None) -> tuple[int | None, bool]:
        """Whose crop this is, if anyone's, and whether it begins another visit."""
        count = len(self.people)
        if not count:
            return None, True
        if track is not None:
            for who in reversed(range(count)):
                if self.people[who].track == track:
                    self._note(self._nearest(row, [self.people[who].latest])[1])
                    return who, False
        back, step = self._nearest(row, [p.latest for p in self.people[-JUST_SEEN:]])
        if track is None:
            self._note(step)
            self._note_loose(row)
        if step <= self._reach(FOLLOWING if track is None else RENAMED):
            return max(count - JUST_SEEN, 0) + back, track is not None
        who, distance = self._nearest(row, [person.mean for person in self.people])
        return (who if distance <= self._reach(RETURNING) else None), True

    def _arrive(self, row: Floats, track: str | None, time: float | None) -> None:
        if len(self.people) == PEOPLE:
            gone = self.people.pop(0)
            weights = [self.weight * math.exp(-gone.share), gone.share]
            self.earlier = follow.weighted_mean([self.earlier, gone.mean], weights)
            self.weight = sum(weights)
        waited = 0 if time is None or self.arrival is None else time - self.arrival
        self.arrival = time
        share = max(waited / STALE_SECONDS, VISIT_SHARE)
        self.people.append(Person(row, row, track, self.calls, share))

    def _joined(self, person: Person) -> Person:
        """`person`, with anyone whom the mean of their crops now shows to be them."""
        who, distance = self._nearest(person.mean, [other.mean for other in self.people])
        if distance > self._reach(RETURNING):
            return person
        other = self.people.pop(who)
        weights: list[float] = [min(person.crops, VIEWS), min(other.crops, VIEWS)]
        return person._replace(
            mean=follow.weighted_mean([person.mean, other.mean], weights),
            crops=person.crops + other.crops,
            visits=person.visits + other.visits,
        )

    def _nearest(self, row: Floats, views: list[Floats]) -> tuple[int, float]:
        squares = follow.squares(row, views)
        return squares.index(least := min(squares)), least / self.spread

    def _note(self, step: float) -> None:
        """Keep a geometric mean, which the rare steps from one person to another barely move."""
        self.steps = min(self.steps + 1, MEASURED)
        self.log_step += (math.log(min(max(step, LEAST_STEP), 10)) - self.log_step) / self.steps

    def _note_loose(self, row: Floats) -> None:
        """The same of the distance between any two crops, which is twice that from their centre."""
        if count := self.loose:
            apart = 2 * self._nearest(row, [self.centre])[1] * count / (count + 1)
            self.log_apart += (math.log(max(apart, LEAST_STEP)) - self.log_apart) / count
        self.loose = min(count + 1, MEASURED)
        self.centre = follow.weighted_mean([self.centre, row], [self.loose - 1, 1])

    def _reach(self, steps: float) -> float:
        step = math.exp(self.log_step)
        if step >= max(self.unordered, ORDERED * math.exp(self.log_apart)):
            return ALIKE
        return min(max(steps * step, ALIKE), FURTHEST)
