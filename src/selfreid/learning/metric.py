"""Learning one metric with any learner, and assembling metrics into an embedder."""

from __future__ import annotations

import numpy as np

from selfreid._kernels import project
from selfreid.arrays import Bools, Floats
from selfreid.embedding.cameras import CameraMeans
from selfreid.embedding.embedder import Embedder, projected_noise
from selfreid.embedding.projection import Projection
from selfreid.embedding.space import Space
from selfreid.learning.fisher import Fisher
from selfreid.learning.groups import chunks, fair_sample, numbered
from selfreid.learning.kissme import kissme
from selfreid.learning.lfda import lfda
from selfreid.learning.reduction import Reduced
from selfreid.learning.training_set import TrainingSet
from selfreid.learning.tuning import Tuning
from selfreid.settings import Learner, Settings

LEARNERS: dict[str, Learner] = {"lfda": lfda, "kissme": kissme}
MAX_REFERENCES = 2000
REFERENCE_FLOATS = 1 << 18  # a megabyte of the model's file


def learn_metric(
    reduced: Reduced, settings: Settings, tuning: Tuning, rows: Bools | None = None
) -> Floats:
    """The matrix that the settings' learner finds for these `rows`, or for all."""
    y, person, pieces = reduced.y, reduced.training.person, reduced.pieces
    if rows is not None:
        y, person, pieces = y[rows], numbered(person[rows]), pieces[rows[reduced.piece_rows]]
    if not settings.published:
        return Fisher(y, person, pieces).solve(tuning.ridge, tuning.width)
    learner = settings.learner if callable(settings.learner) else LEARNERS[settings.learner]
    matrix = np.asarray(learner(y.copy(), person.copy(), tuning.width), np.float32)
    if matrix.ndim != 2 or len(matrix) != y.shape[1] or not 0 < matrix.shape[1] <= tuning.width:
        raise ValueError(
            f"the learner must return a matrix of shape ({y.shape[1]}, at most {tuning.width}), "
            f"not {matrix.shape}"
        )
    return matrix


def assemble(
    training: TrainingSet, projection: Projection, settings: Settings, categories: int = 0
) -> tuple[Embedder, Floats]:
    """The embedder of a global metric and any categories' metrics, as yet with no classifier.

    Also returns the training rows' global embeddings. Means and references are taken through the
    finished projection, so its rounding of the weights leaves no offset.
    """
    ours, width = not settings.published, projection.outputs // (1 + categories)
    parts = np.vstack([projection(training.rows(chunk)) for chunk in chunks(len(training))])
    weights, which = training.centring(per_camera=ours)
    offsets = weights @ parts
    means = CameraMeans((), offsets)
    if ours:  # the paper's models have one mean, and never adapt
        descriptor = training.descriptor
        varied = projected_noise(descriptor, projection) if descriptor else parts - offsets[which]
        means = CameraMeans(training.camera_names, offsets, varied.var(axis=0).sum())
    project.centre(parts, means.offsets, which, np.ones(len(parts), bool), width, ours)
    embedded = np.ascontiguousarray(parts[:, :width])
    space = Space(
        width,
        unit=ours,
        categories=categories,
        alpha=settings.alpha if categories else 1,
        references=_references(training, embedded, settings.seed) if ours else None,
    )
    return Embedder(training.blocks, projection, means, space), embedded


def _references(training: TrainingSet, embedded: Floats, seed: int) -> Floats:
    count = min(MAX_REFERENCES, REFERENCE_FLOATS // embedded.shape[1])
    return embedded[fair_sample(training.track, count, seed)]
