"""Measuring the distances between held-out strangers, and fitting their low tails."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.learning.groups import averaging, fair_sample, numbered
from selfreid.learning.training_set import TrainingSet
from selfreid.linkage import directions, half_bias, track_distances
from selfreid.space import Space
from selfreid.strangers import KNOTS, LINKED, SEARCHED, Tail

if TYPE_CHECKING:
    from selfreid.training import HeldOut

MAX_ROWS = 1500  # of a fold, as crops and as tracks
MIN_PAIRS = 4  # of tracks, for a case to count as measured
TAIL_PAIRS = 20  # pairs of tracks that lie beyond a tail's last knot
USUAL_SLOPE, USUAL_WEIGHT = 0.15, 10  # a prior for the slope, and how many pairs it counts for
SHIFT_PAIRS = 300  # pairs of tracks at which a pair of cameras is half believed
MAX_SHIFTS = 2000


class _Sample(NamedTuple):
    """One fold's distances of one case."""

    distances: Floats
    floor: float
    pairs: int  # of tracks, since pairs of their crops are far from independent


def measure(
    held_out: list[HeldOut],
    training: TrainingSet,
    embedded: Floats,
    tracks: Ints | None,
    spans: Array | None,
) -> tuple[dict[str, Tail], int, dict[tuple[str, str], float]]:
    """The arguments of `Strangers`."""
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
    gain = _gain(held_out, embedded[fair_sample(training.track, MAX_ROWS, 0)])
    counts = {case: sum(part.pairs for part in parts) for case, parts in samples.items()}
    tails = {case: _fit(samples[case], n, gain) for case, n in counts.items() if n >= MIN_PAIRS}
    pairs = sum(counts.get(case, 0) for case in LINKED)
    return tails, pairs, _shifts(folds, training.camera_names) if tails else {}


class _Fold:
    """Held-out tracks, and which pairs of them are strangers within one camera and between two."""

    def __init__(
        self, held: HeldOut, training: TrainingSet, track: Ints, spans: Array | None
    ) -> None:
        rows = np.flatnonzero(held.rows)
        kept = np.flatnonzero(numbered(track[rows]) < MAX_ROWS)
        rows, self.space, self.crops = rows[kept], held.space, held.embedded[kept]
        names, first, self.track = np.unique(track[rows], return_index=True, return_inverse=True)
        person, self.camera = training.person[rows[first]], training.camera[rows[first]]
        apart, within = person[:, None] != person, self.camera[:, None] == self.camera
        self.strangers: list[Bools] = [apart & within, apart & ~within]
        self.together = np.zeros_like(apart)
        if spans is not None:
            begun = spans[names, :1] <= spans[names, 1]
            self.together = apart & within & begun & begun.T
        self.means = _means(self.space, self.crops, self.track, first)
        looks = directions(averaging(self.track) @ directions(self.crops[:, : self.space.width]))
        bias = half_bias(self.space, looks)
        self.linked, self.link_floor = track_distances(looks, bias, looks, bias), -2 * bias.mean()

    def samples(self) -> dict[str, _Sample]:
        some, every = fair_sample(self.track, MAX_ROWS, 0), np.arange(len(self.means))
        kinds = [
            (SEARCHED[:2], *self._searched(self.crops[some]), self.track[some]),
            (LINKED, self.linked, self.link_floor, every),
        ]
        if len(self.means) < len(self.crops):
            kinds.append((SEARCHED[2:], *self._searched(self.means), every))
        return {
            case: _Sample(distances[pairs[np.ix_(track, track)]], floor, int(pairs.sum()) // 2)
            for cases, distances, floor, track in kinds
            for case, pairs in zip(cases, self.strangers, strict=True)
        }

    def _searched(self, rows: Floats) -> tuple[Floats, float]:
        return self.space.distances(rows, rows), -float(self.space.bias(rows).mean())


def _means(space: Space, crops: Floats, track: Ints, first: Ints) -> Floats:
    """Each track's mean as a user would enrol it: at unit length, if its crops are."""
    means = averaging(track) @ crops
    parts = means[:, :-1] if space.categories else means
    if space.unit:
        parts[:] = directions(parts.reshape(-1, space.width)).reshape(parts.shape)
    if space.categories:
        means[:, -1] = crops[first, -1]
    return means


def _gain(held_out: list[HeldOut], embedded: Floats) -> float:
    """How much less the final model's cosines scatter than the folds' do, as a share.

    A metric learned from more people spreads everyone over more directions. Each model's own
    training rows show by how much.
    """
    references = [held.space.references for held in held_out]
    if not references or references[0] is None:
        return 0.0

    def scatter(rows: Array) -> float:
        count = len(rows)
        return float(np.sqrt(max(((rows.T @ rows) ** 2).sum() - count, 1e-9) / count**2))

    final = scatter(embedded[:, : references[0].shape[1]])
    gain = 1 - final / np.mean([scatter(rows) for rows in references if rows is not None])

    return float(np.clip(gain, 0, 0.1))


def _fit(samples: list[_Sample], pairs: int, gain: float) -> Tail:
    """Quantiles as far as the evidence goes, then Hill's estimate of the power beyond them."""
    distances = np.hstack([sample.distances for sample in samples])
    distances = np.minimum(distances, np.finfo(np.float32).max).astype(np.float64)
    floor = float(np.mean([sample.floor for sample in samples]))
    share = min(TAIL_PAIRS / pairs, 0.25)
    knots = np.quantile(distances, np.geomspace(0.5, share, KNOTS))
    floor = min(floor, knots[-1] - 1e-9)
    beyond = (distances[distances <= knots[-1]] - floor) / (knots[-1] - floor)
    # The clip keeps one person under two labels from deciding the slope.
    slope = -np.log(np.maximum(beyond, 0.25)).mean()
    slope += (USUAL_SLOPE - slope) * USUAL_WEIGHT / (USUAL_WEIGHT + share * pairs)
    knots += gain * (knots[0] - np.quantile(distances, 0.1))
    return Tail(float(floor), float(-np.log(share)), float(slope), tuple(knots.tolist()))


def _shifts(folds: list[_Fold], names: tuple[str, ...]) -> dict[tuple[str, str], float]:
    """How far each pair of cameras' near strangers lie from those of all pairs of its kind."""
    shifts = []
    for kind in range(2 if len(names) > 1 else 0):
        places = [np.nonzero(np.triu(fold.strangers[kind])) for fold in folds]
        distances = np.hstack([fold.linked[at] for fold, at in zip(folds, places, strict=True)])
        ends = np.hstack(
            [fold.camera[np.array(at)] for fold, at in zip(folds, places, strict=True)]
        )
        pair = ends.min(axis=0) * len(names) + ends.max(axis=0)
        order = np.argsort(pair, kind="stable")
        codes, starts = np.unique(pair[order], return_index=True)
        usual = np.quantile(distances, 0.05) if len(distances) else 0
        for code, own in zip(codes, np.split(distances[order], starts)[1:], strict=True):
            if len(own) >= SHIFT_PAIRS / 10:
                shift = (np.quantile(own, 0.05) - usual) * len(own) / (len(own) + SHIFT_PAIRS)
                a, b = divmod(int(code), len(names))
                shifts.append(((names[a], names[b]), float(shift)))
    return dict(sorted(shifts, key=lambda item: -abs(item[1]))[:MAX_SHIFTS])
