"""Deciding together who the pending tracks of one frame are."""

from __future__ import annotations

from itertools import islice

import numpy as np

from selfreid.arrays import Floats
from selfreid.identities.following import Followed
from selfreid.identities.limits import Strictness
from selfreid.identities.memory import Memory, Person
from selfreid.identities.site import SKEW, Site
from selfreid.linkage import directions

SHORTLIST = 4  # people, nearest by the mean of all their views, who are judged view by view
SPREAD = 0.6  # the most by which a person's nearest views are taken to be nearer than that mean
_CHUNK = 64  # tracks whose distances to everyone are held at once


def assign(
    tracks: list[Followed], memory: Memory, site: Site, strictness: Strictness
) -> dict[Followed, tuple[Person, float]]:
    """The person and distance of each track that has a match. The surest claim is met first."""
    if not memory.people:
        return {}
    camera, start = tracks[0].camera, max(track.start for track in tracks)
    # Someone in plain view elsewhere is no candidate: they need no fresh row and use no rate.
    changed = memory.changed.values()
    free = [p for p in changed if not p.tracks or site.allows(p.seen, camera, start, SKEW)]
    count = len(memory.people) - len(changed) + len(free)
    limits = strictness.among(count)
    probes = directions(np.array([track.sums[1] for track in tracks]))
    bias = memory.refresh(free, probes)

    claims = []
    for first in range(0, len(tracks), _CHUNK):
        some = slice(first, first + _CHUNK)
        for index, distances in enumerate(memory.distances(probes[some], bias[some]), first):
            near = np.flatnonzero(distances <= limits.loosest + SPREAD)
            nearest = (memory.by_row[row] for row in near[np.argsort(distances[near])].tolist())
            allowed = (
                person
                for person in nearest
                if person.id not in memory.changed
                and site.allows(person.seen, camera, tracks[index].start, SKEW)
            )
            for person in islice(allowed, SHORTLIST):
                distance, own = distances.item(person.row), limits
                cameras = dict.fromkeys(view.camera for view in person.views)
                if len(cameras) < len(person.views):
                    distance = _by_nearest_views(probes[index], bias.item(index), person)
                    own = strictness.among(count * (len(person.views) / len(cameras)) ** 0.5)
                excess = distance - sum(own.of(camera, other) for other in cameras) / len(cameras)
                if excess <= 0:
                    claims.append((excess, index, person.id, distance))

    matches: dict[Followed, tuple[Person, float]] = {}
    taken = set()
    for _, index, number, distance in sorted(claims):
        if tracks[index] not in matches and number not in taken:
            matches[tracks[index]] = memory.people[number], distance
            taken.add(number)
    return matches


def _by_nearest_views(probe: Floats, bias: float, person: Person) -> float:
    """The mean, over the cameras that saw a person, of the distance to each one's nearest view."""
    cosines = np.einsum("ij,j->i", directions(np.array([v.look for v in person.views])), probe)
    nearest: dict[str, float] = {}
    for view, cosine in zip(person.views, cosines.tolist(), strict=True):
        distance = 2 - 2 * cosine - bias - (view.bias or 0)
        nearest[view.camera] = min(distance, nearest.get(view.camera, distance))
    return sum(nearest.values()) / len(nearest)
