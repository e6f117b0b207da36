"""The evidence that two tracklets, or two groups of them, are one person.

Their odds are a prior, times the likelihood ratio of their appearance. The prior adds up the ways
in which they could be one person: by walking between cameras in a usual time, by carrying on from
where the other ended, or by coming back at any time. Every kind of linking decides by these odds.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, finite_number
from selfreid.embedding.linkage import BIAS_SHARE
from selfreid.embedding.strangers import LINKED, Strangers
from selfreid.identities import constants as c
from selfreid.identities.appearance import Appearance, rarity
from selfreid.identities.tracklets import Tracklets, centres, heights
from selfreid.identities.transits import Transits

if TYPE_CHECKING:
    from selfreid.io.storage import Stored

FARTHEST = 4.0  # 2 - 2 cos, of opposite directions


class Pairs(NamedTuple):
    """What is known of each pair of a tracklet and a candidate: for groups, the mean over them.

    `bias` is the sum of both sides' `Model.bias`, and `within` whether they are of one camera.
    `transit` is their `Transits.rate`, and `continuation` their odds by `continuation`:
    `unchanged` is the part of those in which neither look was occluded.
    The tracklet has `rivals` candidates in all, whose `transit` adds up to `partners`.
    `light` is the `penalty` of both sides' marks, which counts if the evidence is `marked`.
    """

    cosine: Array
    bias: Array
    within: Array
    occluded: Array
    transit: Array
    continuation: Array
    unchanged: Array
    rivals: Array
    partners: Array
    light: Array | float = 0.0

    @property
    def distance(self) -> Array:
        return 2 - 2 * self.cosine - BIAS_SHARE * self.bias

    def take(self, which: Any) -> Pairs:
        return Pairs(*(column[which] for column in np.broadcast_arrays(*self)))


class Limit(NamedTuple):
    """How strict a join is: a rate of false accepts for each track, or else one distance."""

    false_accept: float = c.FALSE_ACCEPT
    max_distance: float | None = None

    @classmethod
    def checked(cls, false_accept: Any, max_distance: Any) -> Limit:
        if not 0 < (rate := finite_number(false_accept, "false_accept")) < 1:
            raise ValueError(f"false_accept must be between 0 and 1, not {false_accept!r}")
        if max_distance is None:
            return cls(rate)
        if abs(distance := finite_number(max_distance, "max_distance")) > FARTHEST:
            raise ValueError(
                f"max_distance={max_distance!r} would join everyone or no one: tracks are "
                f"compared by 2 - 2 cos less biases, from -{FARTHEST:g} to {FARTHEST:g}"
            )
        return cls(rate, distance)


class Evidence(NamedTuple):
    """What a model knows of its site. `returning` is the odds that someone has been seen before."""

    appearance: Appearance = Appearance()
    transits: Transits = Transits()
    returning: float = c.RETURNING
    marked: bool = False

    def weigh(
        self, pairs: Pairs, limit: Limit | None, last_word: bool = True
    ) -> tuple[Array, Bools]:
        """The log-odds that each pair is one person, and whether `limit` allows their join.

        A stranger is accepted if any candidate is, so the rate is shared among the candidates in
        proportion to their priors. It thus holds however wrong the priors are.

        People's looks change as they walk on, so with the `last_word` a tracker is believed
        whatever two looks say, unless `continuation` has seen a sudden change.
        """
        prior = pairs.transit + pairs.continuation + self.returning / np.maximum(pairs.rivals, 1)
        if limit and limit.max_distance is not None:
            margin = limit.max_distance - pairs.distance
            odds = margin * c.SEPARATION / (2 * self.appearance.spread[0])
            tracked = pairs.continuation > math.exp(c.NEARBY)  # which motion alone never is
            return np.where(tracked, np.maximum(odds, c.SURE), odds), (margin >= 0) | tracked
        cosine = pairs.cosine - pairs.light / 2 if self.marked else pairs.cosine
        standard = self.appearance.standard(cosine, pairs.bias, pairs.within)
        quality = 1 - (1 - c.OCCLUDED_QUALITY) * pairs.occluded
        log_prior = np.log(prior)
        odds = log_prior + self.appearance.log_ratio(standard, pairs.within, quality)
        if limit is None:
            return odds, odds > c.EXPLORING
        share = log_prior + np.log(limit.false_accept / (self.returning + pairs.partners))
        likely = odds > math.log(c.FALSE_ACCEPT / limit.false_accept)
        allowed = likely & (rarity(standard) + share > 0)
        if not last_word:
            return odds, allowed
        carried = np.log(pairs.unchanged + 1e-30) + c.CHANGING
        return np.maximum(odds, carried), allowed | (carried > 0)

    def terms(self, pairs: Pairs, limit: Limit, odds: Array) -> Array:
        """(n, 4): the `odds` that `weigh` gave, as a sum.

        Its terms are chance alone, appearance, transit time, and the tracker with motion.
        """
        nothing = np.zeros(len(odds))
        alone = pairs._replace(transit=nothing, continuation=nothing, unchanged=nothing)
        looking = self.weigh(alone, limit, last_word=False)[0]
        timed = self.weigh(alone._replace(transit=pairs.transit), limit, last_word=False)[0]
        chance = np.log(self.returning / np.maximum(pairs.rivals, 1)) * (limit.max_distance is None)
        return np.diff([nothing, chance, looking, timed, odds], axis=0).T

    @classmethod
    def of_strangers(cls, strangers: Strangers) -> Evidence:
        """For a model of format 1, which measured only the distances between impostors."""
        linked = [strangers.tails[case] for case in LINKED if case in strangers.tails]
        if not linked:
            return cls()
        tails = linked[-1], linked[0]
        middle, near = (np.array([t.at(-math.log(p)) for t in tails]) for p in (0.5, 0.003))
        mean, spread = 1 - middle / 2, np.maximum((middle - near) / 2 / 2.75, 0.01)
        return cls(Appearance(BIAS_SHARE, (mean[0], mean[1]), (spread[0], spread[1])))

    def fields(self) -> dict[str, Any]:
        return self.transits.fields()

    def arrays(self) -> dict[str, Array]:
        return {"evidence": np.hstack([self.returning, *self.appearance]), **self.transits.arrays()}

    @classmethod
    def restore(cls, stored: Stored, strangers: Strangers | None) -> Evidence | None:
        if "evidence" not in stored:
            return cls.of_strangers(strangers) if strangers else None
        returning, *rest = stored.array("evidence", np.float64, 8).tolist()
        stored.require(min(returning, *rest[3:]) > 1e-6, "its evidence is out of range")
        return cls(Appearance.of(rest), Transits.restore(stored), returning)


def steadiness(cosine: Any, usual: Any) -> Any:
    """The cosine of successive looks, as 1 if it is the `usual` one and 0 if it is a stranger's.

    A track whose looks always vary much has to change by more.
    """
    return 1 - (usual - cosine) / max(usual, c.UNSTEADY * (1 - usual))


def continuation(a: Tracklets, b: Tracklets, follows: Bools, likeness: Array) -> Array:
    """The prior odds that each of `b` carries on from the end of `a`, in one camera.

    That is by motion, or because it `follows` it in one track. `likeness` is their `steadiness`:
    a sudden change of look overrules both.
    """
    gap = b.start - a.end
    seconds = np.minimum(np.maximum(gap, 0), c.REACH)
    last, first = a.boxes[..., -1, :], b.boxes[..., 0, :]
    moved = c.MOMENTUM * seconds[..., None] * (a.velocity[..., -1, :] + b.velocity[..., 0, :]) / 2
    miss = ((centres(first) - centres(last) - moved) ** 2).sum(axis=-1)
    error = c.PLACE_ERROR + c.PLACE_DRIFT * seconds
    misfit = miss / (heights(first) * heights(last) * error**2)
    misfit += (np.log(heights(first) / heights(last)) / c.SIZE_ERROR) ** 2
    motion = np.exp(c.NEARBY - misfit / 2) * (c.PLACE_ERROR / error) ** 2
    motion = np.where((gap > 0) & (gap <= c.REACH) & (motion > 0), motion, 0)
    tracker = follows * np.exp(np.where(b.unbroken, c.UNBROKEN, c.RESUMED - seconds))
    clear = (1 - a.occluded) * (1 - b.occluded)
    return (motion + tracker) * np.exp(c.JUMP_SLOPE * clear * np.minimum(likeness - c.JUMP, 0))
