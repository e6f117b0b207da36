"""Choosing the default learner's ridge and width on people held out of the training set."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats
from selfreid.embedding.linkage import directions
from selfreid.embedding.vectors import COSINE
from selfreid.learning.fisher import Fisher
from selfreid.learning.groups import fair_sample, numbered
from selfreid.learning.ranking import folds, match_ranks, probe_rows
from selfreid.learning.reduction import Reduced

RIDGES = (0.008, 0.025, 0.08, 0.25, 0.8, 2.5, 8.0, 25.0)
USUAL = RIDGES.index(0.25)
FEW_PEOPLE = 200  # fewer than this span too few directions, and need pieces
MIN_PEOPLE = 48  # with fewer, a fold has so few that its ranks are noise
FEW_UNSEEN = 0.025  # or a few strong directions would make some strangers look the same
MAX_HELD_OUT = 3000


class Tuning(NamedTuple):
    """The choices, and the metric that they gave without each fold, if folds were tried."""

    ridge: float
    width: int
    fold_metrics: tuple[Floats, ...] = ()
    unseen: float = 0  # see `Fisher.solve`


def widths(described: bool, dim: int | None) -> tuple[int, ...]:
    """The widths to choose from. A descriptor's are kept small, as each costs time to embed."""
    return (dim,) if dim else (128, 192) if described else (128, 256, 512)


def tune(reduced: Reduced, choices: tuple[int, ...], seed: int) -> Tuning:
    """Leave the usual ridge, or widen the vectors, only where held-out ranks clearly improve."""
    if np.count_nonzero(np.bincount(reduced.training.person) > 1) < MIN_PEOPLE:
        return Tuning(RIDGES[USUAL], choices[-1], unseen=FEW_UNSEEN)
    trials = [_Trial(reduced, held, choices) for held in folds(reduced.training, seed)]

    @cache
    def losses(step: int) -> Array:
        return np.hstack([trial.losses(RIDGES[step]) for trial in trials])

    best = USUAL
    for direction in (-1, 1):
        while 0 <= (step := best + direction) < len(RIDGES) and _clearly_less(
            losses(step)[-1], losses(best)[-1]
        ):
            best = step
        if best != USUAL:
            break
    # With few people a fold is too small to show a gain, and the widest is the safe choice.
    width = len(choices) - 1
    if not len(reduced.pieces):
        while width and losses(best)[width - 1].mean() < 1.03 * losses(best)[-1].mean():
            width -= 1
    metrics = (trial.metrics[RIDGES[best]][:, : choices[width]] for trial in trials)
    return Tuning(RIDGES[best], choices[width], tuple(metrics))


def _clearly_less(a: Array, b: Array) -> bool:
    """Whether the paired losses `a` are lower than `b` by more than one standard error."""
    return bool((b - a).mean() > (b - a).std() / np.sqrt(len(a)))


class _Trial:
    """A learner on some people, and the centred rows of the others."""

    def __init__(self, reduced: Reduced, held: Bools, choices: tuple[int, ...]) -> None:
        training, rest = reduced.training, reduced.take(~held)
        self._choices = choices
        self._fisher = Fisher(rest.y, rest.training.person, rest.pieces)
        self._fisher.narrow(RIDGES[USUAL], 3 * choices[-1] // 2)
        rows = np.flatnonzero(held)[fair_sample(training.track[held], MAX_HELD_OUT, 0)]
        self._y, self._person = reduced.y[rows], training.person[rows]
        self._probes = probe_rows(self._person, training.camera[rows])
        self._probed = numbered(self._person[self._probes])
        self.metrics: dict[float, Floats] = {}  # by ridge

    def losses(self, ridge: float) -> Array:
        """(widths, people): the mean log rank of each held-out person's probes."""
        self.metrics[ridge] = self._fisher.solve(ridge, self._choices[-1])
        projected = self._y @ self.metrics[ridge][: self._y.shape[1]]
        kept = [min(width, projected.shape[1]) for width in self._choices]
        losses = {}
        for width in set(kept):
            part = directions(projected[:, :width])
            ranks = match_ranks(COSINE, part, self._person, self._probes, typical=True)
            losses[width] = np.bincount(self._probed, np.log(ranks)) / np.bincount(self._probed)
        return np.array([losses[width] for width in kept])
