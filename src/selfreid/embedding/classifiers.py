"""Predicting a probe's category of difficulty (section 2.3 of the paper)."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.projection import Projection
from selfreid.embedding.space import Space
from selfreid.io.storage import Stored

VOTERS = 5


class Neighbours:
    """The majority category of the nearest training probes, by the global metric."""

    def __init__(self, probes: Floats, categories: Ints, unit: bool) -> None:
        self._probes, self._categories, self._count = probes, categories, categories.max() + 1
        # The nearest p to a row x has the highest x.p - p.p / 2, and unit rows share that term.
        self._products = Projection.exact([probes.T])
        squares = np.einsum("ij,ij->i", probes, probes)
        self._bonuses = np.zeros_like(squares) if unit else squares / -2

    def __call__(self, rows: Array, embedded: Floats) -> Ints:
        """The category of each descriptor row, whose global projection is `embedded`.

        Ties go to the earlier probe, and to the lower category.
        """
        scores, every = self._products(embedded) + self._bonuses, np.arange(len(rows))
        votes = np.zeros((len(rows), self._count), np.int64)
        for _ in range(min(VOTERS, len(self._probes))):
            nearest = scores.argmax(axis=1)
            votes[every, self._categories[nearest]] += 1
            scores[every, nearest] = -np.inf
        return votes.argmax(axis=1)

    def arrays(self) -> dict[str, Array]:
        return {"voters": self._probes, "votes": self._categories}


class Linear:
    """The category with the highest linear score of the whole descriptor."""

    def __init__(self, weights: Floats, intercepts: Floats) -> None:
        self._weights, self._intercepts = weights, intercepts
        self._projection = Projection.exact([weights])

    def __call__(self, rows: Array, embedded: Floats) -> Ints:
        return (self._projection(rows.astype(np.float32)) + self._intercepts).argmax(axis=1)

    def arrays(self) -> dict[str, Array]:
        return {"svm_weights": self._weights, "svm_intercepts": self._intercepts}


Classifier: TypeAlias = Neighbours | Linear


def restore(stored: Stored, inputs: int, space: Space) -> Classifier:
    """The classifier whose `arrays` are in a file, for descriptors `inputs` wide."""
    if "svm_weights" in stored:
        return Linear(
            stored.array("svm_weights", np.float32, inputs, space.categories),
            stored.array("svm_intercepts", np.float32, space.categories),
        )
    voters = stored.array("voters", np.float32, None, space.width)
    votes = stored.array("votes", np.int64, len(voters))
    stored.require(len(votes) and 0 <= votes.min() <= votes.max() < space.categories, "bad votes")
    return Neighbours(voters, votes, space.unit)
