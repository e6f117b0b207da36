"""Fitting the low tail of the distances between held-out strangers."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array
from selfreid.learning.groups import fair_sample
from selfreid.learning.training_set import TrainingSet
from selfreid.strangers import Tail
from selfreid.training import HeldOut


def measure(held_out: list[HeldOut], training: TrainingSet) -> tuple[dict[str, Tail], int]:
    """A tail for each case, and how many pairs of people they rest on."""
    found: dict[str, list[Array]] = {"same camera": [], "other camera": []}
    pairs = 0
    for rows, space, embedded in held_out:
        some = fair_sample(training.track[rows], 1500, 0)
        person, camera = training.person[rows][some], training.camera[rows][some]
        distances = space.distances(embedded[some], embedded[some])
        strangers, same = person[:, None] != person, camera[:, None] == camera
        found["same camera"].append(distances[strangers & same])
        found["other camera"].append(distances[strangers & ~same])
        pairs += len(set(person)) * (len(set(person)) - 1) // 2
    tails = {}
    rarity = np.linspace(2, 6, 9)
    for case, parts in found.items():
        if sum(map(len, parts)):
            slope, start = np.polyfit(
                rarity**0.5, np.quantile(np.hstack(parts), np.exp(-rarity)), 1
            )
            tails[case] = Tail(float(start), -float(slope))
    return tails, pairs
