"""Predicting a probe's category of difficulty (section 2.3 of the paper)."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.projection import Projection
from selfreid.space import Space
from selfreid.storage import Stored

VOTERS = 5


class Neighbours:
    """The majority category of the nearest training probes, by the global metric."""

    def __init__(self, probes: Floats, categories: Ints, unit: bool) -> None:
        self._probes, self._categories = probes, categories
        self._ballots = np.eye(categories.max() + 1, dtype=np.int64)[categories]
        self._space = Space(probes.shape[1], unit=unit)
        self._voters = min(VOTERS, len(probes))

    def __call__(self, rows: Array, embedded: Floats) -> Ints:
        """The category of each descriptor row, whose global projection is `embedded`."""
        distances = self._space.distances(embedded, self._probes)
        nearest = distances.argpartition(self._voters - 1)[:, : self._voters]
        return self._ballots.take(nearest, axis=0).sum(axis=1).argmax(axis=1)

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
