"""A training set in the coordinates of its principal components, and the way back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.learning.groups import averaging, chunks, fair_sample, numbered, turns
from selfreid.learning.pca import Components
from selfreid.learning.training_set import TrainingSet
from selfreid.projection import Projection

PUBLISHED_COMPONENTS = 100  # for each block
MAX_COMPONENTS = 3072
MAX_PIECED_TRACKS = 192


@dataclass(frozen=True)
class Reduced:
    """`y` is the training set's values, centred, on the components of each of `blocks`.

    `pieces` stand in for people that a small training set lacks: see `_pieces`.
    """

    training: TrainingSet
    y: Floats
    blocks: list[tuple[slice, Components]]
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
        ends = np.cumsum([len(pca.energy) for _, pca in self.blocks])[:-1]
        steps = list(zip(self.blocks, np.split(matrix, ends), strict=True))
        if self.published and all(len(part) for _, part in steps):
            # With so few components, the two steps have fewer weights than their product.
            return make([scales[run] * pca.axes for run, pca in self.blocks], matrix)
        return make([scales * np.vstack([pca.lift(part) for (_, pca), part in steps])])


def reduce_published(training: TrainingSet) -> Reduced:
    """The paper's PCA: 100 components of each block, about the mean of all rows."""
    return _reduce(training, published=True, with_pieces=False)


def reduce(training: TrainingSet, with_pieces: bool) -> Reduced:
    """The default's PCA, about each camera's mean, which keeps as much as it can afford.

    A small set keeps its whole span. A large one keeps the strongest components of all blocks,
    found block by block, which costs a fraction of one decomposition of the whole.
    """
    return _reduce(training, published=False, with_pieces=with_pieces)


def _reduce(training: TrainingSet, published: bool, with_pieces: bool) -> Reduced:
    weights, which = training.centring(per_camera=not published)
    means = training.combined(weights)
    pieces, piece_rows = _pieces(training, means, which) if with_pieces else (means[:0], which[:0])

    def centred(rows: Any) -> Floats:
        values = training.values(rows)
        values -= means[which[rows]]
        return values

    # The cost of PCA is set by the smaller side, so narrow blocks can afford a larger sample.
    narrow = max(training.blocks) <= MAX_COMPONENTS
    chosen = fair_sample(training.track, MAX_COMPONENTS * (1 + narrow), 0)
    sample = np.empty((len(chosen) + len(pieces), len(training.scales)), np.float32)
    for chunk in chunks(len(chosen), 16):
        sample[chunk] = centred(chosen[chunk])
    sample[len(chosen) :] = pieces

    whole = not published and min(sample.shape) <= MAX_COMPONENTS
    ends = np.cumsum((0, *training.blocks)).tolist()
    runs = [slice(None)] if whole else [slice(*run) for run in pairwise(ends)]
    count = PUBLISHED_COMPONENTS if published else MAX_COMPONENTS
    blocks = [(run, Components(sample[:, run], count)) for run in runs]
    least = np.sort(np.concatenate([pca.energy for _, pca in blocks]))[-MAX_COMPONENTS:][0]
    for _, pca in blocks:
        pca.cut(least)

    if len(chosen) == len(training):
        y, pieces = np.split(np.hstack([p.scores(sample[:, r]) for r, p in blocks]), [len(chosen)])
        return Reduced(training, y, blocks, published, pieces, piece_rows)

    def project(values: Floats) -> Floats:
        return np.hstack([values[:, run] @ pca.axes for run, pca in blocks])

    del sample
    pieces = project(pieces)
    y = np.empty((len(training), pieces.shape[1]), np.float32)
    for chunk in chunks(len(y)):
        y[chunk] = project(centred(chunk))
    return Reduced(training, y, blocks, published, pieces, piece_rows)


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
    heights = training.descriptor.heights if training.descriptor else np.arange(width) / width
    count = min(max(600 // len(rows), 6), 16)
    windows = np.exp(-2.5 * (heights * count - 0.5 - np.arange(count)[:, None]) ** 2)
    windows[windows < 1e-4] = 0  # denormal floats would slow every product
    windows = (windows / np.linalg.norm(windows, axis=0)).astype(np.float32)
    return (wholes[:, None] * windows).reshape(-1, width), rows.repeat(count)
