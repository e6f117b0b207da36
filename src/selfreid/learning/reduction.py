"""A training set in few coordinates, and the way back from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from selfreid.arrays import Bools, Floats, Ints
from selfreid.learning.blocks import MAX_COMPONENTS, BlockPCA, Centred
from selfreid.learning.groups import chunks
from selfreid.learning.pieces import Pieces
from selfreid.learning.span import Span
from selfreid.learning.training_set import TrainingSet


@dataclass(frozen=True)
class Reduced:
    """`y` is the training set's values, centred, in orthonormal coordinates.

    `pieces` stand in for people that a small training set lacks, and may have more coordinates, in
    which `y` is zero. `lift(matrix)` is the matrix that does to the training set's values what
    `matrix` does to `y`, up to an offset.
    """

    training: TrainingSet
    y: Floats
    pieces: Floats
    piece_rows: Ints  # for each piece, a training row of the person that it was cut from
    lift: Callable[[Floats], Floats]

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
        return replace(self, training=training, lift=lambda matrix: matrix[:width])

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
        return Reduced(training, y, self.pieces[kept], rows, self.lift)


def reduce(training: TrainingSet, with_pieces: bool) -> Reduced:
    """The default's coordinates, about each camera's mean, which keep as much as can be afforded.

    With few columns or few rows, that is everything. Otherwise it is the strongest components of
    all blocks, found block by block.
    """
    centred, count, width = Centred(training, per_camera=True), len(training), len(training.scales)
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
        pca = BlockPCA(centred, MAX_COMPONENTS)
        y, lift = pca.scores, pca.lift
        pieces = pca.project(cut.matrix()) if cut else y[:0]
    return Reduced(training, y, pieces, piece_rows, lift)
