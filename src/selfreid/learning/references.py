"""The references against which hubness is measured, none of which is one person's.

Each is the mean of a group of similar people, and nobody is in two groups. The references thus show
where people are crowded, but no sum of them parts a person from the rest of their group.
"""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Floats, Ints
from selfreid.embedding.linkage import directions
from selfreid.learning.groups import averaging

GROUP = 3  # people. Larger groups blur the crowded places, and cost rank-1
MAX_PEOPLE = 2000
# People who were only guessed may be one person several times, so none this alike share a group.
SAME_COSINE = 0.5
TRUSTED = 8  # fewer groups show mostly chance, and their references are shortened
NEIGHBOURS = (2, 10)  # the least and most references that a bias is taken over; else a tenth


def choose_references(person: Ints, embedded: Floats, seed: int) -> tuple[Floats, int]:
    """References for the training rows' embeddings, and how many are a row's neighbours."""
    people = directions(averaging(person) @ embedded)
    people = people[np.random.default_rng(seed).permutation(len(people))[:MAX_PEOPLE]]
    groups = _groups(people @ people.T) if len(people) >= 2 * GROUP else []
    if not groups:
        # A reference near nothing gives every row one bias, of the size that others would give.
        # Thresholds are measured with fewer people, and must not differ by a whole bias.
        return np.full((1, embedded.shape[1]), 1e-9, np.float32), 1
    references = directions(people[groups].sum(axis=1)) * min(len(groups) / TRUSTED, 1) ** 2
    return references, int(np.clip(round(len(groups) / 10), *NEIGHBOURS))


def _groups(cosines: Floats) -> list[list[int]]:
    """Disjoint groups, begun in the most crowded places. Whoever cannot fill one is left out."""
    crowding = np.square(np.maximum(cosines, 0)).sum(axis=1)
    cosines = np.where(cosines < SAME_COSINE, cosines, -np.inf)
    np.fill_diagonal(cosines, -np.inf)
    taken, groups = np.zeros(len(cosines), np.float32), []
    for first in np.argsort(-crowding, kind="stable").tolist():
        group, likeness = [first], cosines[first] + taken + taken[first]
        while len(group) < GROUP and likeness[nearest := int(likeness.argmax())] > -np.inf:
            group.append(nearest)
            likeness += cosines[nearest]
        if len(group) == GROUP:
            taken[group] = -np.inf
            groups.append(group)
    return groups
