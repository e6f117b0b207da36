"""Gathering one camera's crops into the people, or things, that they show.

Crops are gathered by track id and by likeness. Likeness to the latest crop of someone just seen
follows a person who has no track id, or a broken one; likeness to anyone's mean knows a person who
keeps coming back. Only distances between crops are used, which a change of light leaves much as
they were. Times are only compared between neighbours, so a wrong one has no lasting effect.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

from selfreid._kernels import follow
from selfreid.arrays import Floats

VIEWS = 256  # a person's mean follows about this many of their crops, and so follows the light
JUST_SEEN = 2  # people whose latest crop a new crop may follow
MEASURED = 64  # crops over which the usual distances are averaged
MOMENT = 1.0  # seconds within which nobody alone in view is replaced by someone else
REUSED, LOST_CALLS = 60.0, 8  # seconds or calls unseen, after which a track id may be another's
RELIT = 6.0  # a squared distance between readings, past which someone's crops are not averaged
MOVED = 0.25  # box heights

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


class Crop(NamedTuple):
    """A projection, its light, the model's spread in that light, and its track and box if known."""

    row: Floats
    light: Floats
    spread: float
    track: str | None
    box: Sequence[float] | None


class Person(NamedTuple):
    mean: Floats
    light: Floats
    latest: Crop
    call: int  # in which they were last seen
    time: float  # of that call, or NaN
    awaited: float  # the time at which anyone was last seen before they came, or NaN
    place: Sequence[float] | None  # their first box, unless they have moved from it
    crops: int = 1
    visits: int = 1
    stay: float = 0.0  # seconds in view
    variance: float = 0.0  # of their crops, in units of the model's spread
    age: float = 0.0  # seconds unseen, as counted by whoever makes people expire


class Passers:
    """Those who last passed one camera. Only a new copy is changed, so threads may share one."""

    def __init__(self, spread: float) -> None:
        self.spread = spread
        self.people: list[Person] = []  # in the order in which they were last seen
        self.calls, self.time = 0, math.nan
        self.alone = math.nan  # when the last crop was seen, if it was the only one
        self.stayed, self.unordered = False, UNORDERED
        self.steps, self.log_step = 0, 0.0  # the usual distance from one crop to the next
        self.centre: Floats | None = None  # of the crops with no track id
        self.loose, self.log_apart = 0, 0.0

    def begun(self, crops: list[Crop], time: float | None) -> Passers:
        """A copy that is ready to `see` the crops of one call."""
        new = self.of(list(self.people))
        new.calls, new.time = self.calls + 1, math.nan if time is None else time
        new.alone = new.time if len(crops) == 1 else math.nan
        new.unordered = UNORDERED_ALONE if len(crops) == 1 and not crops[0].track else UNORDERED
        new.stayed = 0 < new.alone - self.alone <= MOMENT
        return new

    def of(self, people: list[Person]) -> Passers:
        """A copy that remembers only these."""
        new = copy.copy(self)
        new.people = people
        return new

    def see(self, crop: Crop) -> None:
        """Add a crop to the person whom it shows, who may be new."""
        self.spread = crop.spread
        who, visit = self._recognise(crop)
        if who is None and not (self.stayed and self.people):
            awaited = max((p.time for p in self.people[-JUST_SEEN:]), default=math.nan)
            new = Person(crop.row, crop.light, crop, self.calls, self.time, awaited, crop.box)
            self.people.append(new)
            return
        old = self.people.pop(-1 if who is None else who)
        gap = abs(self.time - old.time)
        again = Person(crop.row, crop.light, crop, self.calls, self.time, old.awaited, crop.box)
        person = self._merged(
            again._replace(visits=visit or gap > REUSED, stay=min(gap, MOMENT) if gap > 0 else 0),
            old,
        )
        # Their mean may now show them to be someone else. It changes most at first.
        if (person.crops <= 4 or person.crops % 8 == 0) and self.people:
            who, distance = self._nearest(person.mean, [other.mean for other in self.people])
            if distance <= self._reach(RETURNING):
                person = self._merged(person, self.people.pop(who))
        self.people.append(person)

    def _merged(self, new: Person, old: Person) -> Person:
        weights: list[float] = [min(new.crops, VIEWS), min(old.crops, VIEWS)]
        share = weights[0] / sum(weights)
        within = share * new.variance + (1 - share) * old.variance
        return new._replace(
            mean=follow.weighted_mean([new.mean, old.mean], weights),
            light=follow.weighted_mean([new.light, old.light], weights),
            place=old.place if _same_place(new.place, old.place) else None,
            crops=new.crops + old.crops,
            visits=new.visits + old.visits,
            stay=new.stay + old.stay,
            variance=within + share * (1 - share) * self._nearest(new.mean, [old.mean])[1],
        )

    def _recognise(self, crop: Crop) -> tuple[int | None, bool]:
        """Whose crop this is, if anyone's, and whether it begins another visit."""
        count = len(self.people)
        if not count:
            return None, True
        row, track = crop.row, crop.track
        if track is not None:
            who = next(
                (i for i in range(count)[::-1] if self.people[i].latest.track == track), None
            )
            if who is not None and self._goes_on(self.people[who], crop):
                return who, False
        back, step = self._nearest(row, [p.latest.row for p in self.people[-JUST_SEEN:]])
        if track is None:
            self._note(step)
            self._note_loose(row)
        if step <= self._reach(FOLLOWING if track is None else RENAMED):
            return max(count - JUST_SEEN, 0) + back, track is not None
        who, distance = self._nearest(row, [person.mean for person in self.people])
        return (who if distance <= self._reach(RETURNING) else None), True

    def _goes_on(self, person: Person, crop: Crop) -> bool:
        """Whether a crop with this person's track id is of them, in the same light."""
        step = self._nearest(crop.row, [person.latest.row])[1]
        lost = self.calls - person.call > LOST_CALLS and step > FURTHEST
        relit = follow.squares(crop.light, [person.light])[0] > RELIT
        if lost or relit or abs(self.time - person.time) > REUSED:
            return False
        self._note(step)
        return True

    def _nearest(self, row: Floats, views: list[Floats]) -> tuple[int, float]:
        squares = follow.squares(row, views)
        return squares.index(least := min(squares)), least / self.spread

    def _note(self, step: float) -> None:
        """Keep a geometric mean, which the rare steps from one person to another barely move."""
        self.steps = min(self.steps + 1, MEASURED)
        self.log_step += (math.log(min(max(step, LEAST_STEP), 10)) - self.log_step) / self.steps

    def _note_loose(self, row: Floats) -> None:
        """The same of the distance between any two crops, which is twice that from their centre."""
        centre = row if self.centre is None else self.centre
        if count := self.loose:
            apart = 2 * self._nearest(row, [centre])[1] * count / (count + 1)
            self.log_apart += (math.log(max(apart, LEAST_STEP)) - self.log_apart) / count
        self.loose = min(count + 1, MEASURED)
        self.centre = follow.weighted_mean([centre, row], [self.loose - 1, 1])

    def _reach(self, steps: float) -> float:
        step = math.exp(self.log_step)
        if step >= max(self.unordered, ORDERED * math.exp(self.log_apart)):
            return ALIKE
        return min(max(steps * step, ALIKE), FURTHEST)


def _same_place(one: Sequence[float] | None, other: Sequence[float] | None) -> bool:
    if one is None or other is None:
        return False
    moved = max(abs(a - b) for a, b in zip(one, other, strict=True))
    return moved <= MOVED * (other[3] - other[1])
