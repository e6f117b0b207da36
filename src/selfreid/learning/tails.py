"""Measuring the distances between held-out strangers, and fitting their low tails."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.linkage import track_means
from selfreid.embedding.strangers import KNOTS, SEARCHED, Strangers, Tail
from selfreid.learning.groups import fair_sample, numbered
from selfreid.learning.ranking import HeldOut
from selfreid.learning.training_set import TrainingSet

MAX_ROWS = 1500  # of a fold, as crops and as tracks
MIN_PAIRS = 4  # of tracks, for a case to count as measured
TAIL_PAIRS = 100  # pairs of tracks that lie beyond a tail's last knot
USUAL_SLOPE, USUAL_WEIGHT = 0.6, 100  # a prior for the slope, and how many pairs it counts for
LEAST_GROWTH = 0.5
GAIN, AMPLE_PEOPLE = 0.035, 2000  # a share of the way from the tenth percentile to the median


class _Sample(NamedTuple):
    """One fold's distances of one case."""

    distances: Floats
    floor: float
    pairs: int  # of tracks, since pairs of their crops are far from independent


def measure_strangers(
    held_out: list[HeldOut],
    training: TrainingSet,
    tracks: Ints | None,
    spans: Array | None,
) -> Strangers | None:
    """Measure the held-out folds. None if they hold too few people.

    If the people of `training` are guesses, `tracks` has each row's real track, and `spans` each
    track's first and last time.
    """
    track = training.track if tracks is None else tracks
    folds = [_Fold(held, training, track, spans) for held in held_out]
    # Guessed people may be one person twice, unless they were seen together.
    only_together = sum(np.count_nonzero(fold.together) for fold in folds) >= 4 * MIN_PAIRS
    samples: dict[str, list[_Sample]] = defaultdict(list)
    for fold in folds:
        if only_together:
            fold.strangers[0] = fold.together
        for case, sample in fold.samples().items():
            samples[case].append(sample)
    # The final model learns from a third more people than a fold's, which moves its strangers
    # further out. That was measured for the default model on crops, and is not assumed of others.
    ours = training.descriptor and folds and folds[0].space.references is not None
    gain = GAIN * AMPLE_PEOPLE / (AMPLE_PEOPLE + training.person.max()) if ours else 0.0
    counts = {case: sum(part.pairs for part in parts) for case, parts in samples.items()}
    tails = {case: _fit(samples[case], n, gain) for case, n in counts.items() if n >= MIN_PAIRS}
    pairs = sum(counts.get(case, 0) for case in SEARCHED[:2])
    if not tails:
        return None
    growth = max(float(np.mean([fold.growth() for fold in folds])), LEAST_GROWTH)
    return Strangers(tails, pairs, growth)


class _Fold:
    """Held-out tracks, and which pairs of them are strangers within one camera and between two."""

    def __init__(
        self, held: HeldOut, training: TrainingSet, track: Ints, spans: Array | None
    ) -> None:
        rows = np.flatnonzero(held.rows)
        number = numbered(track[rows])
        kept = np.flatnonzero(
            np.random.default_rng(0).permutation(number.max() + 1)[number] < MAX_ROWS
        )
        rows, self.space, self.crops = rows[kept], held.space, held.embedded[kept]
        names, first, self.track = np.unique(track[rows], return_index=True, return_inverse=True)
        self.person, self.camera = training.person[rows[first]], training.camera[rows[first]]
        apart, within = self.person[:, None] != self.person, self.camera[:, None] == self.camera
        self.strangers: list[Bools] = [apart & within, apart & ~within]
        self.together = np.zeros_like(apart)
        if spans is not None:
            begun = spans[names, :1] <= spans[names, 1]
            self.together = apart & within & begun & begun.T
        self.means = track_means(self.space, self.crops, self.track)
        some = fair_sample(self.track, MAX_ROWS, 0)
        self.searched, self.searched_track = self._searched(self.crops[some]), self.track[some]

    def samples(self) -> dict[str, _Sample]:
        every = np.arange(len(self.means))
        kinds = [
            (SEARCHED[:2], *self.searched, self.searched_track),
        ]
        if len(self.means) < len(self.crops):
            kinds.append((SEARCHED[2:], *self._searched(self.means), every))
        return {
            case: _Sample(distances[pairs[track][:, track]], floor, int(pairs.sum()) // 2)
            for cases, distances, floor, track in kinds
            for case, pairs in zip(cases, self.strangers, strict=True)
        }

    def growth(self) -> float:
        """The power of a person's number of entries by which a stranger's chance of them grows."""
        person, distances = numbered(self.person[self.searched_track]), self.searched[0]
        entries = np.bincount(person).mean()
        if not person.any() or entries < 1.5:
            return 1.0
        apart = person[:, None] != person
        probes, near = np.nonzero(
            apart & (distances <= _quantiles(np.sort(distances[apart]), 0.01))
        )
        people = len(np.unique(probes * len(person) + person[near]))
        return float(np.clip(1 - np.log(len(near) / people) / np.log(entries), 0, 1))

    def _searched(self, rows: Floats) -> tuple[Floats, float]:
        return self.space.distances(rows, rows), -float(self.space.bias(rows).mean())


def _fit(samples: list[_Sample], pairs: int, gain: float) -> Tail:
    """Quantiles as far as the evidence goes, and the slope that the distances beyond them show."""
    distances = np.hstack([sample.distances for sample in samples])
    distances = np.sort(np.minimum(distances, np.finfo(np.float32).max))
    floor = float(np.mean([sample.floor for sample in samples]))
    share = min(TAIL_PAIRS / pairs, 0.25)
    knots = _quantiles(distances, np.geomspace(0.5, share, KNOTS))
    floor = min(floor, knots[-1] - 1e-9)
    beyond = (distances[distances <= knots[-1]].astype(np.float64) - floor) / (knots[-1] - floor)
    # The clip keeps one person under two labels from deciding the slope.
    fall = -np.log(np.maximum(beyond, 0.25)).mean()
    evenly = share * (np.arange(100) + 0.5) / 100
    slope = fall / (np.sqrt(-np.log(evenly)).mean() - np.sqrt(-np.log(share)))
    slope += (USUAL_SLOPE - slope) * USUAL_WEIGHT / (USUAL_WEIGHT + share * pairs)
    knots += gain * (knots[0] - _quantiles(distances, 0.1))
    return Tail(float(floor), float(-np.log(share)), float(slope), tuple(knots.tolist()))


def _quantiles(ordered: Floats, shares: Array | float) -> Array:
    """``np.quantile`` of sorted values. Sorting floats is quicker than NumPy's selecting them."""
    part, low = np.modf(shares * (len(ordered) - 1))
    below, above = ordered[low.astype(int)], ordered[low.astype(int) + 1]
    return below + part * (above.astype(np.float64) - below)
