"""Ranking training probes, and holding people out so that the ranks are honest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.space import Space
from selfreid.learning.groups import chunks, turns
from selfreid.learning.training_set import TrainingSet

FOLDS = 4
LARGE = 4000  # rows from which one held-out part is evidence enough


class HeldOut(NamedTuple):
    """Training rows as embedded by a model that never saw their people."""

    rows: Bools
    space: Space
    embedded: Floats


def folds(training: TrainingSet, seed: int, every: bool = False) -> list[Bools]:
    """Masks of held-out rows, by whole people. Empty if there are too few people to hold out.

    Unless `every` person must be held out once, a large set of many people has a single fold.
    """
    sizes = np.bincount(training.person)
    if np.count_nonzero(sizes > 1) < 2 * FOLDS:
        return []
    # People who were seen twice are dealt first, so that each fold has its share of them.
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    place = np.argsort(shuffled[np.argsort(sizes[shuffled] == 1, kind="stable")])
    single = len(training) > LARGE and len(sizes) > 400 and not every
    return [place[training.person] % FOLDS == fold for fold in range(1 if single else FOLDS)]


def probe_rows(person: Ints, camera: Ints) -> Bools:
    """Each person's crops from their first camera or, if they have no other, their first crop."""
    first, last = np.full(person.max() + 1, camera.max()), np.zeros(person.max() + 1, np.int64)
    np.minimum.at(first, person, camera)
    np.maximum.at(last, person, camera)
    probes = np.where((first < last)[person], camera == first[person], turns(person) == 0)
    return probes & (np.bincount(person)[person] > 1)


def match_ranks(
    space: Space, embedded: Floats, person: Ints, probes: Bools, typical: bool = False
) -> Array:
    """Each probe's rank among the other rows: of its best true match, or of a `typical` one."""
    gallery, gallery_person = embedded[~probes], person[~probes]
    embedded, person = embedded[probes], person[probes]
    ranks = np.empty(len(embedded))
    for chunk in chunks(len(ranks), 512):
        distances = space.distances(embedded[chunk], gallery)
        same = person[chunk, None] == gallery_person
        if typical:
            true = distances.mean(axis=1, where=same, keepdims=True)
        else:
            true = distances.min(axis=1, where=same, initial=np.inf, keepdims=True)
        ranks[chunk] = 1 + np.count_nonzero((distances <= true) & ~same, axis=1)
    return ranks
