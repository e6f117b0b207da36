"""What the likeness of two tracklets says about their being one person.

Likeness is the cosine of their looks, with a hubness correction so that neither gains by resembling
everyone. It is linear in each look, so the mean likeness of two groups takes one product.
Impostors' likeness is taken to be normal, and one person's to be the same but higher.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.identities import constants as c
from selfreid.identities.tracklets import Together, Tracklets

_PAIRS = 30_000  # sampled of each kind
_TAIL = 0.025  # the share of impostors at which a normal tail is matched to theirs
_DEEP, _DEEP_PAIRS = (0.0005, 0.015), 12  # a smaller one, if that leaves so many pairs beyond it
_HEAVIEST_TAIL = 1.5  # times the core's spread. Past that, it is made of people not yet joined
_ENOUGH = 30  # independent pairs, to measure impostors by
_HALF_TRUSTED = 12  # the same, against what a model has measured
_PRIOR_PAIRS = 4  # what an assumed value counts for against measured ones


class Sample(NamedTuple):
    """The likeness of some pairs. So many are `independent`."""

    likeness: Array
    independent: float

    @property
    def trust(self) -> float:
        """From 0 to 1, against what a model has measured."""
        return self.independent**2 / (self.independent**2 + _HALF_TRUSTED**2)


class Appearance(NamedTuple):
    """Each pair of numbers is for two cameras, and then for one.

    `mean` and `spread` are of impostors' likeness, and one person's is `separation` spreads higher.
    """

    hubness: float = 0.0
    mean: tuple[float, float] = (0.0, 0.0)
    spread: tuple[float, float] = (0.25, 0.25)
    separation: tuple[float, float] = (c.SEPARATION, c.SEPARATION)

    @classmethod
    def of(cls, numbers: Sequence[float]) -> Appearance:
        """From the seven that `np.hstack` makes of one."""
        return cls(numbers[0], *zip(numbers[1::2], numbers[2::2], strict=True))

    def standard(self, cosine: Array, bias: Array, within: Array) -> Array:
        """Likeness in spreads above impostors'. `bias` is the sum of both sides' `Model.bias`.

        `within` is the share of the pairs of tracklets that are of one camera.
        """
        likeness = cosine + self.hubness / 2 * bias
        return (likeness - _between(self.mean, within)) / _between(self.spread, within)

    def log_ratio(self, standard: Array, within: Array, quality: Array | float) -> Array:
        """Of the chance of this likeness in one person to that in two."""
        apart = _between(self.separation, within) * quality
        return apart * (standard - apart / 2)

    def within(self, impostors: Sample) -> Appearance:
        """The same, moved towards these impostors of one camera as far as their number allows."""
        trust = impostors.trust
        mean, spread = _normal(impostors, held_out=False)
        return self._replace(
            mean=(self.mean[0], self.mean[1] + trust * (mean - self.mean[1])),
            spread=(self.spread[0], self.spread[1] + trust * (spread - self.spread[1])),
        )

    @classmethod
    def measured(
        cls, samples: Sequence[list[Sample]], hubness: float, selection: float, held_out: bool
    ) -> Appearance:
        """From one or more results of `sample`. `selection` is taken off the separation."""
        pooled = [
            Sample(np.hstack([one.likeness for one in kind]), sum(one.independent for one in kind))
            for kind in zip(*samples, strict=True)
        ]
        impostors, genuine = pooled[:2], pooled[2:]
        rows, usual = [], c.SEPARATION  # people look at least as alike in one camera as in two
        for kind in (0, 1):
            own, other = impostors[kind], impostors[1 - kind]
            mean, spread = _normal(
                own if own.independent >= min(other.independent, _ENOUGH) else other, held_out
            )
            likeness, count = genuine[kind]
            found = (np.mean(likeness) - mean) / spread - selection if count else 0
            separation = (found * count + usual * _PRIOR_PAIRS) / (count + _PRIOR_PAIRS)
            if kind and genuine[0].independent and not count:
                mean += c.NO_RETURNS * spread
            rows.append((mean, spread, usual := float(np.clip(separation, *c.SEPARATION_RANGE))))
        return cls(hubness, *zip(*rows, strict=True))


def hubness(people: int) -> float:
    """The share of the correction to make. Among a few people, a hub is just someone seen often."""
    return people**2 / (people**2 + c.HUB_PEOPLE**2)


def rarity(standard: Array) -> Array:
    """At most -log of the share of impostors who are this alike (Abramowitz and Stegun, 7.1.13)."""
    z = np.maximum(standard, 0)
    return z * z / 2 + np.log((z + np.sqrt(z * z + 8 / np.pi)) * np.sqrt(np.pi / 2))


def sample(
    tracklets: Tracklets,
    looks: Floats,
    lift: Array,
    person: Ints,
    visit: Ints,
    together: Together,
) -> list[Sample]:
    """Impostors of two cameras and of one, and then the same of one person's different visits.

    `lift` is what each adds to its likeness. Pairs seen `together` are surely impostors, and are
    preferred where there are enough.
    """
    rng, camera, count = np.random.default_rng(0), tracklets.camera, len(person)
    first = rng.choice(count, min(_PAIRS, 60 * count), p=tracklets.weight / tracklets.weight.sum())

    def partners(group: Ints) -> Ints:
        order = np.argsort(group, kind="stable")
        totals = np.append(0, np.cumsum(tracklets.weight[order], dtype=np.float64))
        low, high = (
            totals[np.searchsorted(group[order], group[first], side)] for side in ("left", "right")
        )
        at = np.searchsorted(totals, rng.uniform(low, high), "right") - 1
        return order[np.minimum(at, count - 1)]

    def of(i: Ints, j: Ints, keep: Bools, unit: Ints) -> Sample:
        return _sample(looks, lift, i[keep], j[keep], unit)

    anyone, near, same = partners(0 * camera), partners(camera), partners(person)
    strangers = (person[first] != person[anyone]) & (camera[first] != camera[anyone])
    within = of(first, near, person[first] != person[near], person)
    sure = seen_together(tracklets, looks, lift, person, together)
    if sure.independent and sure.independent >= min(_ENOUGH, within.independent / 10):
        within = sure
    again, one_camera = visit[first] != visit[same], camera[first] == camera[same]
    return [
        of(first, anyone, strangers, person),
        within,
        of(first, same, again & ~one_camera, visit),
        of(first, same, again & one_camera, visit),
    ]


def seen_together(
    tracklets: Tracklets, looks: Floats, lift: Array, person: Ints, together: Together
) -> Sample:
    """The impostors among the pairs that a camera saw at once."""
    i, j, _ = together
    if len(i):
        chance = tracklets.weight[i] * tracklets.weight[j]
        size = min(_PAIRS, 20 * len(looks))
        some = np.random.default_rng(0).choice(len(i), size, p=chance / chance.sum())
        i, j = i[some], j[some]
    apart = person[i] != person[j]
    return _sample(looks, lift, i[apart], j[apart], person)


def _sample(looks: Floats, lift: Array, i: Ints, j: Ints, unit: Ints) -> Sample:
    """Pairs of tracklets are independent if their pairs of `unit` differ."""
    pairs = np.minimum(unit[i], unit[j]) * (unit.max() + 1) + np.maximum(unit[i], unit[j])
    likeness = np.einsum("ij,ij->i", looks[i], looks[j]) + lift[i] + lift[j]
    return Sample(likeness, len(np.unique(pairs)))


def _normal(impostors: Sample, held_out: bool) -> tuple[float, float]:
    """The normal distribution with the impostors' median and high tail. Few give a wide one."""
    from statistics import NormalDist  # slow to import, and loading a model does without it

    likeness, count = impostors
    assumed = Appearance()
    if not count:
        return assumed.mean[0], assumed.spread[0]
    shares = _TAIL, float(np.clip(_DEEP_PAIRS / count, *_DEEP))
    low, mean, high, tail, deep = np.quantile(likeness, [0.16, 0.5, 0.84, *(1 - s for s in shares)])
    usual_tail, usual_deep = (-NormalDist().inv_cdf(share) for share in shares)
    core = (high - low) / 2
    spread = np.clip((tail - mean) / usual_tail, core, _HEAVIEST_TAIL * core)
    if held_out and count >= _ENOUGH:  # the tail may be light, since no cosine is over 1
        spread = min(spread, (deep - mean) / usual_deep)
    variance = (count * spread**2 + _PRIOR_PAIRS * assumed.spread[0] ** 2) / (count + _PRIOR_PAIRS)
    return float(mean), max(float(np.sqrt(variance)), 0.01)


def _between(ends: tuple[float, float], share: Array) -> Array:
    return ends[0] + (ends[1] - ends[0]) * share
