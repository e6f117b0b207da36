"""Deciding together who the pending tracks of one frame are."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from selfreid.arrays import Floats
from selfreid.identities.following import Followed
from selfreid.identities.limits import Limits, Strictness
from selfreid.identities.memory import Memory, Person
from selfreid.identities.site import SKEW, Site

SHORTLIST = 3  # people with the nearest views, and one more for each rival track
MAX_SHORTLIST = 64
RIVAL = 0.55  # the cosine under which two tracks are not expected to match one person
_CHUNK = 64  # tracks whose distances to everyone are held at once


class Match(NamedTuple):
    """A track's distance to one group of a person's views, and that less its limit."""

    excess: float
    distance: float
    person: Person
    group: int


def assign(
    ready: list[Followed],
    others: list[Followed],
    memory: Memory,
    site: Site,
    strictness: Strictness,
) -> dict[Followed, Match]:
    """The match of each track that has one. The surest claim is met first.

    The `others` are not yet ready, but one that resembles a `ready` track may have a better claim.
    """
    if not memory.people:
        return {}
    some_ready = ready[:MAX_SHORTLIST]
    tracks = ready + [t for t in others if any(t.cosine(r) > RIVAL for r in some_ready)]
    camera, start = tracks[0].camera, max(track.start for track in tracks)
    # Someone in plain view elsewhere is no candidate: they need no fresh row and use no rate.
    changed = memory.changed.values()
    away = [
        person
        for person in changed
        if person.seen.get(camera, -math.inf) < start or not person.tracks
    ]
    free = [p for p in away if not p.tracks or site.allows(p.seen, camera, start, SKEW)]
    probes, bias = memory.refresh(free, *(track.sums[1] for track in tracks))
    count = len(memory.people) - len(changed)
    known = {1.0: strictness.among(count)}

    def limits(views_per_camera: float) -> Limits:
        if views_per_camera not in known:
            known[views_per_camera] = strictness.among(count * views_per_camera**0.5)
        return known[views_per_camera]

    claims = []
    for first in range(0, len(tracks), _CHUNK):
        some = slice(first, first + _CHUNK)
        for track, row in zip(
            tracks[some], memory.distances(probes[some], bias[some]), strict=True
        ):
            near = _near_people(track, row, limits(1).loosest, memory, site)
            for person in islice(near, min(SHORTLIST + len(tracks) - 1, MAX_SHORTLIST)):
                claims += [(match, track) for match in _matches(person, row, camera, limits)]

    matches: dict[Followed, Match] = {}
    taken = set()
    for match, track in sorted(claims, key=lambda claim: claim[0].excess):
        if track not in matches and match.person not in taken:
            matches[track] = match
            taken.add(match.person)
    return matches


def _near_people(
    track: Followed, distances: Floats, limit: float, memory: Memory, site: Site
) -> Iterator[Person]:
    """Those with a view within `limit` who could be where the track is, nearest first."""
    (rows,), met = (distances <= limit).nonzero(), set()
    if len(rows) > 1:
        rows = rows[distances[rows].argsort()]
    for row in rows.tolist():
        person = memory.views[row].person
        if person not in met and person.id not in memory.changed:
            met.add(person)
            if site.allows(person.seen, track.camera, track.start, SKEW):
                yield person


def _matches(
    person: Person, distances: Floats, camera: str, limits: Callable[[float], Limits]
) -> Iterator[Match]:
    """Each camera that saw the person offers its nearest view, and the mean of those is judged.

    The nearest of all would let one odd view draw in a stranger, and then that stranger's like.
    """
    for group in dict.fromkeys(view.group for view in person.views):
        views = [view for view in person.views if view.group == group]
        nearest: dict[str, float] = {}
        for view in views:
            nearest[view.camera] = min(distances.item(view.row), nearest.get(view.camera, math.inf))
        own = limits(len(person.views) / len(nearest))
        distance = sum(nearest.values()) / len(nearest)
        excess = distance - sum(own.of(camera, other) for other in nearest) / len(nearest)
        if excess <= 0:
            yield Match(excess, distance, person, group)
