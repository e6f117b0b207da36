"""Tracks' means cut into pieces, such as head, trunk and legs.

A few people span a few directions, and a new person lies mostly outside them. But a new person's
shirt resembles one known person's and their trousers another's, so the pieces span much of what
new people need.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from selfreid.arrays import Floats, Ints
from selfreid.learning.groups import averaging, chunks, fair_sample, numbered, turns
from selfreid.learning.training_set import TrainingSet

MIN_WHOLES, MAX_WHOLES = 64, 192
LEVELS = 32  # the heights given to the columns of users' vectors


class Pieces:
    """A matrix whose rows are each whole times each of a few windows over the columns' heights.

    A window is one number for all the columns of one height. So products are taken with the wholes,
    a height at a time, and cost no more than if nothing had been cut.
    """

    def __init__(self, training: TrainingSet, means: Floats, which: Ints) -> None:
        """``means[which]`` is what centres each training row."""
        track = training.track
        parts = -(-MIN_WHOLES // (track.max() + 1))  # very few tracks are split into several
        group = numbered(track, turns(track) % parts)
        first = np.unique(group, return_index=True)[1]
        chosen = fair_sample(training.person[first], MAX_WHOLES, 0)
        wholes = training.combined(averaging(group)[chosen]) - means[which[first[chosen]]]

        width = wholes.shape[1]
        spaced = (np.arange(width) * LEVELS // width + 0.5) / LEVELS
        heights = training.descriptor.heights if training.descriptor else spaced
        levels, self._level = np.unique(heights, return_inverse=True)
        count = min(max(600 // len(wholes), 6), 16)
        windows = np.exp(-2.5 * (levels * count - 0.5 - np.arange(count)[:, None]) ** 2)
        windows[windows < 1e-4] = 0  # denormal floats would slow every product
        self._windows = (windows / np.linalg.norm(windows, axis=0)).astype(np.float32)

        self._wholes = wholes
        self._by_level = np.argsort(self._level, kind="stable")
        ends = np.cumsum(np.bincount(self._level)).tolist()
        self._runs = [slice(*run) for run in pairwise([0, *ends])]
        self._sorted = wholes.take(self._by_level, axis=1)
        # For each piece, a training row of the person that it was cut from.
        self.rows = first[chosen].repeat(count)

    def matrix(self) -> Floats:
        """The pieces themselves, (pieces, columns)."""
        return (self._wholes[:, None] * self._windows[:, self._level]).reshape(len(self.rows), -1)

    def products(self, rows: Floats) -> Floats:
        """``rows @ matrix.T``."""
        parts = [self._by_height(rows[chunk]) @ self._windows.T for chunk in chunks(len(rows), 256)]
        return np.vstack(parts).reshape(len(rows), -1)

    def gram(self) -> Floats:
        """``matrix @ matrix.T``."""
        both = self._windows[:, None] * self._windows
        gram = np.tensordot(self._by_height(self._wholes), both, (2, 2))
        return gram.swapaxes(1, 2).reshape(len(self.rows), -1)

    def combined(self, weights: Floats) -> Floats:
        """``matrix.T @ weights``."""
        by_whole = weights.reshape(len(self._wholes), len(self._windows), -1)
        by_level = np.tensordot(self._windows, by_whole, (0, 1))
        total = np.empty((len(self._level), weights.shape[1]), np.float32)
        for run, part in zip(self._runs, by_level, strict=True):
            total[self._by_level[run]] = self._sorted[:, run].T @ part
        return total

    def _by_height(self, rows: Floats) -> Floats:
        """(rows, wholes, heights): inner products over the columns of each height."""
        rows = rows.take(self._by_level, axis=1)
        products = np.array([rows[:, run] @ self._sorted[:, run].T for run in self._runs])
        return products.transpose(1, 2, 0)
