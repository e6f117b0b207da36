"""Centring a training set, and its principal components block by block."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from selfreid.arrays import Floats, Ints
from selfreid.learning.groups import chunks, fair_sample
from selfreid.learning.pca import Components
from selfreid.learning.training_set import TrainingSet

MAX_COMPONENTS = 3072


class Centred:
    """Called with row numbers, it gives their values less their means."""

    def __init__(self, training: TrainingSet, per_camera: bool) -> None:
        weights, self.which = training.centring(per_camera)
        self.training, self.means = training, training.combined(weights)

    def __call__(self, rows: Ints, columns: slice = slice(None)) -> Floats:
        training, means = self.training, self.means[:, columns]
        values = np.empty((len(rows), means.shape[1]), np.float32)
        for chunk in chunks(len(rows), 1 + (1 << 16) // means.shape[1]):  # each stays in the cache
            some = rows[chunk]
            own = training.held[training.index[some], columns] * training.scales[columns]
            np.subtract(own, means[self.which[some]], values[chunk])
        return values


class BlockPCA:
    """Up to `count` components of each block, and the `scores` of all rows on them.

    This costs a fraction of one decomposition of the whole.
    """

    def __init__(self, centred: Centred, count: int) -> None:
        training = centred.training
        # The cost of PCA is set by the smaller side, so narrow blocks can afford a larger sample.
        size = 2 * MAX_COMPONENTS if max(training.blocks) <= MAX_COMPONENTS else MAX_COMPONENTS
        sample = fair_sample(training.track, size, 0)
        self._runs = [slice(*run) for run in pairwise(np.cumsum((0, *training.blocks)).tolist())]
        self.blocks = [Components(centred(sample, run), count) for run in self._runs]
        least = np.sort(np.concatenate([pca.energy for pca in self.blocks]))[-MAX_COMPONENTS:][0]
        for pca in self.blocks:
            pca.cut(least)
        self._ends = np.cumsum([len(pca.energy) for pca in self.blocks])
        if len(sample) == len(training):
            pairs = zip(self._runs, self.blocks, strict=True)
            self.scores = np.hstack([pca.scores(centred(sample, run)) for run, pca in pairs])
            return
        self.scores = np.empty((len(training), self._ends[-1]), np.float32)
        for chunk in chunks(len(training)):
            self.scores[chunk] = self.project(centred(np.arange(chunk.start, chunk.stop)))

    def project(self, values: Floats) -> Floats:
        """The scores of other rows."""
        pairs = zip(self._runs, self.blocks, strict=True)
        return np.hstack([values[:, run] @ pca.axes for run, pca in pairs])

    def lift(self, matrix: Floats) -> Floats:
        """The matrix that does to the rows what `matrix` does to their scores."""
        parts = np.split(matrix, self._ends[:-1])
        return np.vstack([pca.axes @ part for pca, part in zip(self.blocks, parts, strict=True)])
