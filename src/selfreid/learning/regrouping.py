"""Fisher's discriminant of the same rows, for one guess at their people after another.

``eigh(between, within + rI)`` has the directions of ``eigh(between, total + rI)``, and the total
scatter does not depend on the guess. So the rows are whitened once, and each guess costs only the
leading principal components of its people's means.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.combined import Combined
from selfreid.embedding.linkage import directions
from selfreid.embedding.projection import Projection
from selfreid.learning.groups import averaging, chunks
from selfreid.learning.pca import Components
from selfreid.learning.steps import project_rows
from selfreid.learning.training_set import TrainingSet, unborrowed
from selfreid.learning.unlearned import sketch

RIDGE = 0.25  # in mean variances within a tracklet, for rows that far outnumber their columns
SCARCE = 1.0  # more of the same, for rows that are far fewer
WIDTH = 128
BLIND_RIDGE, BLIND_WIDTH = 1.5, 384  # for tracklets of one crop
FEW_ROWS, SKETCHES = 6000, (1024, 2048)  # columns, for fewer rows and for more
OPINION = 0.3  # the share of a cosine that is a network's own


class Regrouping:
    """`tracklet` is each row's. A guess never parts the rows of one.

    Any network's vectors in `training` are also kept as they are, beside what is learned. A metric
    confirms the guesses that taught it, and a second opinion must not.
    """

    def __init__(self, rows: Floats, tracklet: Ints, training: TrainingSet) -> None:
        self._opinions = _opinions(training, tracklet)
        self._sizes = np.bincount(tracklet).astype(np.float32)
        means, total = averaging(tracklet) @ rows, rows.T @ rows
        energy = max(float(np.trace(total)), 1e-20)
        within = energy - float(self._sizes @ np.einsum("ij,ij->i", means, means))
        ridge, self._width = RIDGE + SCARCE * (len(total) / (len(total) + len(rows))) ** 2, WIDTH
        if len(means) > 0.8 * len(rows):  # nothing shows how a person varies, so little is assumed
            within, ridge, self._width = energy, BLIND_RIDGE, BLIND_WIDTH
        within = max(within, 0.01 * energy)
        total.flat[:: len(total) + 1] += ridge * within / len(total)
        root = cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)
        self._means = solve_triangular(root, means.T, lower=True, check_finite=False).T
        self._axes: Floats | None = None

    def embedded(self, person: Ints, unseen: float) -> Floats:
        """Each tracklet under the metric that these people, counted from 0, teach.

        `unseen` is as in `Fisher.solve`.
        """
        sizes = np.bincount(person, self._sizes)
        shares = self._sizes * np.bincount(person)[person] / np.sqrt(sizes[person])
        between = averaging(person) @ (self._means * shares[:, None].astype(np.float32))
        if min(between.shape) > 3 * self._width:
            basis = self._iterated(between)
        else:
            basis = (
                between.T
                if len(between) < between.shape[1]
                else np.eye(between.shape[1], dtype=np.float32)
            )
        basis = _orthonormal(basis)
        scores = between @ basis
        share, turn = np.linalg.eigh(scores.T @ scores)
        self._axes, share = basis @ turn[:, ::-1], share[::-1][: self._width].clip(0, 0.999)
        weights = np.sqrt(share / (1 - (1 - unseen) * share))
        learned = self._means @ (self._axes[:, : self._width] * weights)
        if self._opinions is None:
            return learned
        return np.hstack(
            [(1 - OPINION) ** 0.5 * directions(learned), OPINION**0.5 * self._opinions]
        )

    def _iterated(self, between: Floats) -> Floats:
        """Nearly the leading axes, by subspace iteration from those of the last guess."""
        if self._axes is not None and self._axes.shape[1] >= 2 * self._width:
            return between.T @ (between @ self._axes[:, : 2 * self._width])
        basis = between[np.argsort(np.einsum("ij,ij->i", between, between))[-2 * self._width :]].T
        for _ in range(3):
            basis = between.T @ (between @ _orthonormal(basis))
        return basis


def _opinions(training: TrainingSet, tracklet: Ints) -> Floats | None:
    """Each tracklet's direction by a network alone, about its camera's mean, in few columns."""
    if not isinstance(training.descriptor, Combined):
        return None
    means = averaging(tracklet) @ _centred(training, _vectors(training).astype(np.float32))
    return directions(means @ Components(means, WIDTH).axes)


def _vectors(training: TrainingSet) -> Array:
    return training.held[training.index, -training.blocks[-1] :]


def _orthonormal(columns: Floats) -> Floats:
    """Columns with the same span. Any that the others span become nearly zero."""
    gram = (columns.T @ columns).astype(np.float64)
    gram.flat[:: len(gram) + 1] += 1e-5 * gram.diagonal().max() + 1e-30
    root = cholesky(gram, lower=True, check_finite=False).astype(np.float32)
    return solve_triangular(root, columns.T, lower=True, check_finite=False).T


def centred_sketch(training: TrainingSet) -> Floats:
    """The rows, less their cameras' means, in few enough columns to learn in again and again."""
    descriptor, width = training.descriptor, SKETCHES[len(training) > FEW_ROWS]
    if descriptor:
        scales = list(descriptor.scales)
        if isinstance(descriptor, Combined):
            # Lent vectors count for less still, since guesses would be confirmed by their noise.
            scales[-1] = training.scales[-1] * unborrowed(_vectors(training)) ** 0.5
        projection = Projection.sketch(descriptor.width, width, descriptor.blocks, scales)
        rows = project_rows(training, projection)
    elif len(training.scales) > SKETCHES[-1]:
        rows = project_rows(training, sketch(training))
    else:
        rows = training.values(slice(None))
    return _centred(training, rows)


def _centred(training: TrainingSet, rows: Floats) -> Floats:
    weights, which = training.centring(per_camera=True)
    means = weights @ rows
    for chunk in chunks(len(rows)):
        rows[chunk] -= means[which[chunk]]
    return rows
