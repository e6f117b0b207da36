"""A training set in few coordinates, and the way back from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from selfreid.arrays import Bools, Floats, Ints
from selfreid.embedding.projection import Projection
from selfreid.learning.groups import chunks, fair_sample
from selfreid.learning.pca import Components
from selfreid.learning.pieces import Pieces
from selfreid.learning.span import Span
from selfreid.learning.training_set import TrainingSet

PUBLISHED_COMPONENTS = 100  # for each block
MAX_COMPONENTS = 3072

_Blocks: TypeAlias = list[tuple[slice, Components]]  # each block's columns, and its PCA


@dataclass(frozen=True)
class Reduced:
    """`y` is the training set's values, centred, in orthonormal coordinates.

    `pieces` stand in for people that a small training set lacks, and may have more coordinates, in
    which `y` is zero. `projection(metrics)` does to the training set's own rows what the metrics,
    side by side, do to `y`: up to an offset, and to a rotation that changes no distance.
    """

    training: TrainingSet
    y: Floats
    pieces: Floats
    piece_rows: Ints  # for each piece, a training row of the person that it was cut from
    projection: Callable[[list[Floats]], Projection]

    @property
    def empty(self) -> bool:
        """Whether there are no coordinates to learn in: see `unlearned`."""
        return not self.y.shape[1]

    def as_vectors(self) -> Reduced:
        """The same, as if the user had given `y`. A model of that is far quicker to make."""
        count, width = self.y.shape
        columns: Any = {
            "descriptor": None,
            "blocks": (width,),
            "scales": np.ones(width, np.float32),
        }
        training = replace(self.training, held=self.y, index=np.arange(count), **columns)

        def projection(metrics: list[Floats]) -> Projection:
            return Projection.exact([_side_by_side(metrics)[:width]])

        return replace(self, training=training, projection=projection)

    def take(self, keep: Bools) -> Reduced:
        """What `reduce` would have given for the rows `keep` alone, for measuring on the others.

        The coordinates are kept. They leak nothing, since every learned direction is a combination
        of the rows and pieces that remain.
        """
        training, y, kept = self.training.take(keep), self.y[keep], keep[self.piece_rows]
        weights, which = training.centring(per_camera=True)
        means = weights @ y
        for chunk in chunks(len(y), 128):
            y[chunk] -= means[which[chunk]]
        rows = np.cumsum(keep)[self.piece_rows[kept]] - 1
        return Reduced(training, y, self.pieces[kept], rows, self.projection)


def reduce_published(training: TrainingSet) -> Reduced:
    """The paper's PCA: 100 components of each block, about the mean of all rows."""
    y, blocks = _by_block(_Centred(training, per_camera=False), PUBLISHED_COMPONENTS)

    def projection(metrics: list[Floats]) -> Projection:
        matrix = _side_by_side(metrics)
        if not all(len(pca.energy) for _, pca in blocks):
            return training.projection([_lift(blocks, matrix)])
        # With so few components, the two steps have fewer weights than their product.
        return training.projection([pca.axes for _, pca in blocks], matrix)

    return Reduced(training, y, y[:0], training.index[:0], projection)


def reduce(training: TrainingSet, with_pieces: bool) -> Reduced:
    """The default's coordinates, about each camera's mean, which keep as much as can be afforded.

    With few columns or few rows, that is everything. Otherwise it is the strongest components of
    all blocks, found block by block, which costs a fraction of one decomposition of the whole.
    """
    centred, count, width = _Centred(training, per_camera=True), len(training), len(training.scales)
    cut = Pieces(training, centred.means, centred.which) if with_pieces else None
    piece_rows = cut.rows if cut else training.index[:0]
    lift: Callable[[Floats], Floats]
    if width <= min(count + len(piece_rows), MAX_COMPONENTS):
        y, lift = centred(np.arange(count)), np.asarray
        pieces = cut.matrix() if cut else y[:0]
    elif count <= MAX_COMPONENTS:
        span = Span(centred(np.arange(count)), cut)
        y, pieces, lift = span.rows, span.pieces, span.lift
    else:
        y, blocks = _by_block(centred, MAX_COMPONENTS)
        pieces, lift = _project(blocks, cut.matrix()) if cut else y[:0], partial(_lift, blocks)

    def projection(metrics: list[Floats]) -> Projection:
        matrix = lift(_side_by_side(metrics))
        if training.descriptor or len(metrics) > 1:
            return training.projection([matrix])
        return Projection.compact(training.scales[:, None] * matrix)

    return Reduced(training, y, pieces, piece_rows, projection)


class _Centred:
    """Called with row numbers, it gives their values less their means."""

    def __init__(self, training: TrainingSet, per_camera: bool) -> None:
        weights, self.which = training.centring(per_camera)
        self.training, self.means = training, training.combined(weights)

    def __call__(self, rows: Ints) -> Floats:
        width = self.means.shape[1]
        values = np.empty((len(rows), width), np.float32)
        for chunk in chunks(len(rows), 1 + (1 << 16) // width):  # each stays in the cache
            some = rows[chunk]
            np.subtract(self.training.values(some), self.means[self.which[some]], values[chunk])
        return values


def _by_block(centred: _Centred, count: int) -> tuple[Floats, _Blocks]:
    """All rows on up to `count` components of each block, and the blocks' components."""
    training = centred.training
    # The cost of PCA is set by the smaller side, so narrow blocks can afford a larger sample.
    size = 2 * MAX_COMPONENTS if max(training.blocks) <= MAX_COMPONENTS else MAX_COMPONENTS
    sample = centred(fair_sample(training.track, size, 0))
    runs = [slice(*run) for run in pairwise(np.cumsum((0, *training.blocks)).tolist())]
    blocks = [(run, Components(sample[:, run], count)) for run in runs]
    least = np.sort(np.concatenate([pca.energy for _, pca in blocks]))[-MAX_COMPONENTS:][0]
    for _, pca in blocks:
        pca.cut(least)
    if len(sample) == len(training):
        return np.hstack([pca.scores(sample[:, run]) for run, pca in blocks]), blocks
    del sample
    y = np.empty((len(training), sum(len(pca.energy) for _, pca in blocks)), np.float32)
    for chunk in chunks(len(y)):
        y[chunk] = _project(blocks, centred(np.arange(chunk.start, chunk.stop)))
    return y, blocks


def _side_by_side(metrics: list[Floats]) -> Floats:
    """Each is padded to the widest."""
    width = max(metric.shape[1] for metric in metrics)
    return np.hstack([np.pad(metric, ((0, 0), (0, width - metric.shape[1]))) for metric in metrics])


def _project(blocks: _Blocks, values: Floats) -> Floats:
    return np.hstack([values[:, run] @ pca.axes for run, pca in blocks])


def _lift(blocks: _Blocks, matrix: Floats) -> Floats:
    parts = np.split(matrix, np.cumsum([len(pca.energy) for _, pca in blocks])[:-1])
    return np.vstack([pca.axes @ part for (_, pca), part in zip(blocks, parts, strict=True)])
