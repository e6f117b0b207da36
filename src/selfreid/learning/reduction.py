"""A training set in the coordinates of its principal components, and the way back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.learning.groups import averaging, chunks, fair_sample, numbered, turns
from selfreid.learning.pca import pca
from selfreid.learning.training_set import TrainingSet
from selfreid.projection import Projection

PUBLISHED_COMPONENTS = 100  # for each block
MAX_COMPONENTS = 3072
MAX_SAMPLE = 6000
MAX_PIECED_TRACKS = 192


@dataclass(frozen=True)
class Reduced:
    """`y` is the training set's values, centred, on the `axes` of each run of `columns`.

    `pieces` stand in for people that a small training set lacks: see `_pieces`.
    """

    training: TrainingSet
    y: Floats
    columns: list[slice]
    axes: list[Floats]
    published: bool
    pieces: Floats
    piece_rows: Ints  # for each piece, a training row of the person that it was cut from

    def take(self, keep: Bools) -> Reduced:
        """What the rows `keep` alone would have given, for measuring on the others."""
        training = self.training.take(keep)
        if self.published:
            return reduce_published(training)
        # The axes are kept: they only give coordinates, and every learned direction is a
        # combination of the rows and pieces that remain.
        y, kept = self.y[keep], keep[self.piece_rows]
        weights, which = training.centring(per_camera=True)
        means = weights @ y
        for chunk in chunks(len(y)):
            y[chunk] -= means[which[chunk]]
        rows = np.cumsum(keep)[self.piece_rows[kept]] - 1
        pieces = self.pieces[kept]
        return replace(self, training=training, y=y, pieces=pieces, piece_rows=rows)

    def projection(self, matrix: Array) -> Projection:
        """The map from the training set's own rows that equals ``y @ matrix``, up to an offset."""
        make = Projection.quantised if self.training.descriptor else Projection.exact
        scales, matrix = self.training.scales[:, None], matrix.astype(np.float32)
        if self.published:  # few components, so the two steps have fewer weights than one
            steps = zip(self.columns, self.axes, strict=True)
            return make([scales[columns] * axes for columns, axes in steps], matrix)
        parts = np.split(matrix, np.cumsum([axes.shape[1] for axes in self.axes[:-1]], dtype=int))
        return make([scales * np.vstack([a @ m for a, m in zip(self.axes, parts, strict=True)])])


def reduce_published(training: TrainingSet) -> Reduced:
    """The paper's PCA: 100 components of each block, about the mean of all rows."""
    sample = training.values(fair_sample(training.person, MAX_COMPONENTS, 0))
    mean = sample.mean(axis=0, keepdims=True)
    sample -= mean
    columns = _runs(training.blocks)
    axes = [pca(sample[:, run], PUBLISHED_COMPONENTS)[0] for run in columns]
    # A block that never varies still needs a column, for the projection to pass over it.
    axes = [a if a.size else np.zeros((len(a), 1), np.float32) for a in axes]
    y = _coordinates(training, mean, np.zeros(len(training), np.int64), columns, axes)
    return Reduced(training, y, columns, axes, True, y[:0], training.person[:0])


def reduce(training: TrainingSet, with_pieces: bool) -> Reduced:
    """The default's PCA, about each camera's mean, which keeps as much as it can afford.

    A small set keeps its whole span. A large one keeps the strongest components of all blocks,
    found block by block, which costs a fraction of one decomposition of the whole.
    """
    weights, which = training.centring(per_camera=True)
    means = training.combined(weights)
    pieces, piece_rows = _pieces(training, means, which) if with_pieces else (means[:0], which[:0])
    chosen = fair_sample(training.track, MAX_SAMPLE, 0)
    sample = np.empty((len(chosen) + len(pieces), len(training.scales)), np.float32)
    for chunk in chunks(len(chosen)):
        sample[chunk] = training.values(chosen[chunk]) - means[which[chosen[chunk]]]
    sample[len(chosen) :] = pieces
    whole = min(sample.shape) <= MAX_COMPONENTS
    columns = [slice(None)] if whole else _runs(training.blocks)
    found = [pca(sample[:, run], MAX_COMPONENTS) for run in columns]
    del sample
    least = np.sort(np.concatenate([energy for _, energy in found]))[-MAX_COMPONENTS:][:1]
    axes = [np.ascontiguousarray(a[:, : np.count_nonzero(energy >= least)]) for a, energy in found]
    y = _coordinates(training, means, which, columns, axes)
    return Reduced(training, y, columns, axes, False, _on(pieces, columns, axes), piece_rows)


def _pieces(training: TrainingSet, means: Floats, which: Ints) -> tuple[Floats, Ints]:
    """Tracks' means cut into pieces, such as head, trunk and legs, and a row of each track.

    A few people span a few directions, and a new person lies mostly outside them. But a new
    person's shirt resembles one known person's and their trousers another's, so the pieces span
    much of what new people need.
    """
    track = training.track
    group = numbered(track, turns(track) % -(-64 // (track.max() + 1)))  # split very few tracks
    first = np.unique(group, return_index=True)[1]
    chosen = fair_sample(training.person[first], MAX_PIECED_TRACKS, 0)
    rows = first[chosen]
    wholes = training.combined(averaging(group).tocsr()[chosen].tocsc()) - means[which[rows]]
    width = wholes.shape[1]
    heights = getattr(training.descriptor, "heights", np.arange(width) / width)
    count = min(max(600 // len(rows), 6), 16)
    windows = np.exp(-2.5 * (heights * count - 0.5 - np.arange(count)[:, None]) ** 2)
    windows[windows < 1e-4] = 0  # denormal floats would slow every product
    windows = (windows / np.linalg.norm(windows, axis=0)).astype(np.float32)
    return (wholes[:, None] * windows).reshape(-1, width), rows.repeat(count)


def _runs(blocks: tuple[int, ...]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum((0, *blocks)).tolist())]


def _on(values: Floats, columns: list[slice], axes: list[Floats]) -> Floats:
    return np.hstack([values[:, run] @ a for run, a in zip(columns, axes, strict=True)])


def _coordinates(
    training: TrainingSet, means: Floats, which: Ints, columns: list[slice], axes: list[Floats]
) -> Floats:
    y = np.empty((len(training), sum(a.shape[1] for a in axes)), np.float32)
    for chunk in chunks(len(y)):
        y[chunk] = _on(training.values(chunk) - means[which[chunk]], columns, axes)
    return y
