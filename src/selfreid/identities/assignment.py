"""Deciding together who the pending tracks of one frame are."""

from __future__ import annotations

import numpy as np

from selfreid.identities.following import Followed
from selfreid.identities.limits import Strictness
from selfreid.identities.memory import Memory, Person
from selfreid.identities.site import SKEW, Site
from selfreid.linkage import directions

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
    limits = strictness.among(len(memory.people) - len(changed) + len(free))
    probes = directions(np.array([track.sums[1] for track in tracks]))
    bias = memory.refresh(free, probes)

    claims = []
    for first in range(0, len(tracks), _CHUNK):
        distances = memory.distances(probes[first : first + _CHUNK], bias[first : first + _CHUNK])
        for at in np.flatnonzero(distances <= limits.loosest).tolist():
            index, row = divmod(at, distances.shape[1])
            track, person = tracks[first + index], memory.by_row[row]
            distance = distances.item(at)
            limit = sum(limits.of(camera, view.camera) for view in person.views) / len(person.views)
            if distance <= limit and site.allows(person.seen, camera, track.start, SKEW):
                claims.append((distance - limit, first + index, person.id, distance))

    matches: dict[Followed, tuple[Person, float]] = {}
    taken = set()
    for _, index, number, distance in sorted(claims):
        if tracks[index] not in matches and number not in taken:
            matches[tracks[index]] = memory.people[number], distance
            taken.add(number)
    return matches
