"""Joining the tracklets of a whole recording: first into visits, and then into people."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.identities import appearance, neighbours
from selfreid.identities import constants as c
from selfreid.identities.bonds import Bonds
from selfreid.identities.counting import scraps
from selfreid.identities.drift import warn_if_unfamiliar
from selfreid.identities.evidence import Evidence, Limit, continuation, steadiness
from selfreid.identities.groups import Groups, Weighed
from selfreid.identities.routes import Routes
from selfreid.identities.tracklets import Tracklets
from selfreid.learning.groups import numbered

_SEARCHES = 3  # among the groups, for pairs that their tracklets' nearest did not include


class Joined(NamedTuple):
    """Each tracklet's visit and person, counted from 0."""

    visit: Ints
    person: Ints

    @property
    def of_visits(self) -> Ints:
        """Each visit's person."""
        return self.person[np.unique(self.visit, return_index=True)[1]]


class Timeline:
    """Tracklets, and what their times and boxes say whatever they look like.

    If they are not `timed`, their times mean nothing. If they were `cut` from a tracker's tracks,
    a few may be with the wrong person, so a moment on two boxes does not keep two groups apart.
    """

    def __init__(
        self, tracklets: Tracklets, cameras: Sequence[str], *, timed: bool = True, cut: bool = True
    ) -> None:
        self.tracklets, self.cameras, self.timed = tracklets, cameras, timed
        self.impurity = c.IMPURITY * cut
        nobody = tracklets.take(slice(None if timed else 0))
        self.together = nobody.together()
        order = np.lexsort((nobody.start, nobody.track))
        follows = np.diff(nobody.track[order]) == 0
        self.steps = order[:-1][follows], order[1:][follows]
        i, j = nobody.neighbours(nobody.camera, c.REACH)
        near = (tracklets.start[j] > tracklets.end[i]) & (tracklets.track[i] != tracklets.track[j])
        near &= np.isfinite(tracklets.boxes[i, 1, 0] + tracklets.boxes[j, 0, 0])
        self._near = i[near], j[near]
        self._carried: tuple[Ints, Ints, Array] | None = None
        self._first_looks: Floats | None = None

    def take(self, which: Ints) -> Timeline:
        return Timeline(self.tracklets.take(which), self.cameras, timed=self.timed)

    def parted(self, parts: Tracklets, parent: Ints) -> Timeline:
        """The timeline of `parts`, each of which is some or all of its `parent` here."""
        timeline = Timeline(parts, self.cameras, timed=self.timed, cut=bool(self.impurity))
        if self._first_looks is not None:
            timeline._first_looks = self._first_looks[parent]
        return timeline

    def checked(self, evidence: Evidence, looks: Floats, bias: Array | None) -> Evidence:
        """`evidence`, with one camera's impostors as those seen together here show them."""
        known, track = evidence.appearance, self.tracklets.track
        lift = np.zeros(len(looks)) if bias is None else known.hubness / 2 * bias
        found = appearance.seen_together(self.tracklets, looks, lift, track, self.together)
        return evidence._replace(appearance=known.within(found))

    def join(
        self,
        looks: Floats,
        bias: Array | None,
        evidence: Evidence,
        limit: Limit | None,
        routes: Routes | None = None,
        bonds: Bonds | None = None,
    ) -> Joined:
        """With no `limit`, joins are as bold as self-training wants them.

        The `bonds` are obeyed whatever the evidence and the routes say. Only the people who break
        them are taken apart and joined again, so a bond that holds already changes nothing.
        """
        return self.grouped(looks, bias, evidence, limit, routes, bonds)[0]

    def grouped(
        self,
        looks: Floats,
        bias: Array | None,
        evidence: Evidence,
        limit: Limit | None,
        routes: Routes | None = None,
        bonds: Bonds | None = None,
    ) -> tuple[Joined, Groups]:
        """As `join`, with the groups, which know the reasons for it."""
        if evidence.marked:
            warn_if_unfamiliar(looks, self.tracklets.camera, self.cameras)
        groups = self._groups(looks, bias)
        groups.join(evidence, limit, impurity=0, least=c.SURE)
        visit, rounds = groups.of, len(groups.joins)
        joined = self._people(groups, _counted(visit), evidence, limit, routes)
        if bonds is None or not len(bonds.broken(joined.person)):
            return joined, groups

        earlier, groups = groups.joins, self._groups(looks, bias)
        groups.bind(bonds, self._standing(earlier, rounds, visit, joined.person, bonds))
        groups.join(evidence, limit, impurity=0, least=c.SURE)
        visit = numbered(visit, groups.of)  # bonds may part a visit, but never make one of two
        return self._people(groups, visit, evidence, limit, routes), groups

    def _standing(
        self, joins: list[Weighed], rounds: int, visit: Ints, person: Ints, bonds: Bonds
    ) -> list[Weighed]:
        """Those of the `joins` that the `bonds` leave standing. The first `rounds` made the visits.

        A person who breaks a bond falls into visits, and visits that cannot keep it into tracklets.
        """
        if len(bonds.contradicted(len(visit))):
            raise ValueError("tracklets are bonded both as one person and as different people")
        unsettled = np.isin(person, person[bonds.broken(person)])
        bonded = bonds.among(visit).classes(len(visit))[visit]
        i, j = map(np.append, bonds.different, self.together[:2])
        torn = unsettled & np.isin(bonded, bonded[i[bonded[i] == bonded[j]]])
        undone = [torn] * rounds + [unsettled] * (len(joins) - rounds)
        return [some.take(~out[some.i]) for some, out in zip(joins, undone, strict=True)]

    def _people(
        self,
        groups: Groups,
        visit: Ints,
        evidence: Evidence,
        limit: Limit | None,
        routes: Routes | None,
    ) -> Joined:
        """Join `groups`, which hold whole visits, into people."""
        visits, names = self.tracklets.joined(visit), np.unique(visit, return_index=True)[1]
        rules = (routes or Routes()).among(self.cameras, evidence.transits)

        def veto(person: Ints, changed: Bools) -> tuple[Ints, Ints]:
            some = np.flatnonzero(changed[names])
            i, j = rules.broken(visits.take(some), person[names[some]])
            return names[some[i]], names[some[j]]

        join = partial(
            groups.join,
            evidence,
            limit,
            impurity=self.impurity,
            partners=self._travel(groups, visits, names, evidence) / len(names),
            veto=None if rules.free else veto,
        )
        for _ in range(_SEARCHES):
            before = len(groups.names)
            join()
            if len(groups.names) > 0.98 * before:
                break
            means, biases = groups.means()
            i, j = neighbours.alike(means, evidence.appearance.hubness / 2 * biases)
            groups.propose(groups.names[i], groups.names[j])
        if self.impurity and self.timed and limit:
            join(scraps=partial(scraps, self.tracklets))
        return Joined(visit, _counted(groups.of))

    def _groups(self, looks: Floats, bias: Array | None) -> Groups:
        """Each tracklet alone, with those that it was seen with, and may carry on from."""
        groups = Groups(self.tracklets, looks, np.zeros(len(looks)) if bias is None else bias)
        groups.propose(*self.together[:2], together=self.together[2])
        if (
            self._first_looks is None
        ):  # later ones have been taught the cuts, and would confirm them
            self._first_looks = looks
        if self._carried is None:
            self._carried = self._continuations(self._first_looks)
        groups.propose(*self._carried[:2], continuation=self._carried[2])
        return groups

    def _continuations(self, looks: Floats) -> tuple[Ints, Ints, Array]:
        """The pairs of which the second may carry on from the first, and the odds of that."""
        i, j = map(np.append, self.steps, self._near)
        follows = np.arange(len(i)) < len(self.steps[0])
        cosine = np.einsum("ij,ij->i", looks[i], looks[j])
        steady = cosine[follows & self.tracklets.unbroken[j]]
        likeness = steadiness(cosine, np.median(steady)) if len(steady) else np.ones(len(i))
        odds = continuation(self.tracklets.take(i), self.tracklets.take(j), follows, likeness)
        return i[odds > 1e-3], j[odds > 1e-3], odds[odds > 1e-3]

    def _travel(self, groups: Groups, visits: Tracklets, names: Ints, evidence: Evidence) -> float:
        """Propose visits that look alike, with their transit rates. Returns their `partners`.

        `names` has a tracklet of each visit.
        """
        transits = evidence.transits
        camera = transits.numbers(self.cameras)[visits.camera]
        placed = transits.visits(camera, visits.start, visits.end, visits.boxes)
        means, biases = groups.means(groups.of[names])
        lift = evidence.appearance.hubness / 2 * biases
        i, j = neighbours.alike(means, lift)
        if transits.cameras and self.timed:
            i, j = map(np.append, (i, j), neighbours.alike_in_time(means, lift, placed.start))
        keys = np.sort(np.minimum(i, j) * len(names) + np.maximum(i, j))  # `unique` would hash
        i, j = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(names))
        rates = transits.rate(placed.take(i), placed.take(j))
        groups.propose(names[i], names[j], transit=rates * visits.weight[i] * visits.weight[j])
        return transits.partners(placed)


def _counted(names: Ints) -> Ints:
    return np.unique(names, return_inverse=True)[1]
