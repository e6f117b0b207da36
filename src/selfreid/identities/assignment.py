"""Deciding together who the pending tracks of one frame are."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from selfreid.arrays import Floats
from selfreid.identities.limits import Strictness
from selfreid.identities.memory import Memory, Person
from selfreid.identities.site import SKEW, Site

if TYPE_CHECKING:
    from selfreid._kernels.follow import Followed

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
    rivals = {t: None for r in ready[:MAX_SHORTLIST] for t in others if t.cosine(r) > RIVAL}
    tracks = [*ready, *rivals]
    camera, start = tracks[0].camera, max(track.start for track in tracks)
    # Someone in plain view elsewhere is no candidate: they need no fresh row and use no rate.
    free = [
        person
        for person in memory.changed.values()
        if not person.tracks
        or (
            person.seen.get(camera, -math.inf) < start
            and site.allows(person.seen, camera, start, SKEW)
        )
    ]
    probes, bias = memory.refresh(free, [track.whole for track in tracks])
    count = len(memory.people) - len(memory.changed)
    loosest, shortlist = strictness.among(count).loosest, SHORTLIST + len(tracks) - 1

    claims = []
    for first in range(0, len(tracks), _CHUNK):
        some = slice(first, first + _CHUNK)
        for index, row in enumerate(memory.distances(probes[some], bias[some]), first):
            near = _near_people(tracks[index], row, loosest, memory, site)
            for person in islice(near, min(shortlist, MAX_SHORTLIST)):
                found = _matches(person, row, camera, strictness, count)
                claims += [(match, tracks[index]) for match in found]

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
    person: Person, distances: Floats, camera: str, strictness: Strictness, people: int
) -> Iterator[Match]:
    """Each camera that saw the person offers its nearest view, and the mean of those is judged.

    The nearest of all would let one odd view draw in a stranger, and then that stranger's like.
    """
    for group in dict.fromkeys(view.group for view in person.views):
        views = [view for view in person.views if view.group == group]
        nearest: dict[str, float] = {}
        for view in views:
            nearest[view.camera] = min(distances.item(view.row), nearest.get(view.camera, math.inf))
        own = strictness.among(people * (len(person.views) / len(nearest)) ** 0.5)
        distance = sum(nearest.values()) / len(nearest)
        excess = distance - sum(own.of(camera, other) for other in nearest) / len(nearest)
        if excess <= 0:
            yield Match(excess, distance, person, group)
