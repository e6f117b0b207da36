"""The paper's pipeline (Pedagadi, Orwell and Boghossian, VISAPP 2015), with any learner."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Floats, Ints
from selfreid.embedding.cameras import CameraMeans
from selfreid.embedding.embedder import Embedder
from selfreid.embedding.space import Space
from selfreid.learning import steps
from selfreid.learning.blocks import BlockPCA, Centred
from selfreid.learning.categories import categorise, learn_classifier, sizes
from selfreid.learning.groups import numbered
from selfreid.learning.kissme import kissme
from selfreid.learning.lfda import lfda
from selfreid.learning.ranking import folds, match_ranks, probe_rows
from selfreid.learning.training_set import TrainingSet
from selfreid.progress import shown
from selfreid.settings import Learner, Settings

LEARNERS: dict[str, Learner] = {"lfda": lfda, "kissme": kissme}
COMPONENTS = 100  # of each block, and the most dimensions of a metric unless `dim` is given


def fit(
    training: TrainingSet, settings: Settings, thresholds: bool, progress: bool | None
) -> steps.Learned:
    """Train and, for `thresholds`, train again without each fold of people."""
    embedder, report = train(training, reduce(training), settings)
    if not thresholds:
        return steps.with_thresholds(embedder, report, training, None)
    held_out = []
    for rows in shown(folds(training, settings.seed), "holding out", progress):
        rest = training.take(~rows)
        without, _ = train(rest, reduce(rest), settings)
        held_out.append(steps.embed_held_out(without, training, rows))
    return steps.with_thresholds(embedder, report, training, held_out)


def reduce(training: TrainingSet) -> BlockPCA:
    """The principal components of each block, about the mean of all rows."""
    return BlockPCA(Centred(training, per_camera=False), COMPONENTS)


def train(
    training: TrainingSet, pca: BlockPCA, settings: Settings
) -> tuple[Embedder, dict[str, Any]]:
    """The paper's five steps. Returns the embedder, and a report of what was learned."""
    y, person = pca.scores, training.person
    report = steps.new_report(training) | {"components": y.shape[1]}

    # 1. Learn the global metric.
    metric = _learn_metric(y, person, settings)
    if settings.categories == 1:
        return _assemble(training, pca, [metric], settings)[0], report

    # 2. Rank the training probes.
    probes = probe_rows(person, training.camera)
    ranks = match_ranks(Space(None, unit=False), y @ metric, person, probes)

    # 3. Cut the ranks into categories of difficulty.
    by_person = categorise(ranks, person[probes], report["people"], settings)
    report["people_per_category"] = sizes(by_person)
    category = by_person[person]
    if not category.max():
        return _assemble(training, pca, [metric], settings)[0], report

    # 4. Learn a metric for each category.
    members = [category == c for c in range(category.max() + 1)]
    metrics = [_learn_metric(y[rows], numbered(person[rows]), settings) for rows in members]
    embedder, embedded = _assemble(training, pca, [metric, *metrics], settings)

    # 5. Learn to predict a probe's category.
    classifier = learn_classifier(training, embedder.space, embedded, probes, category, settings)
    return embedder._replace(classifier=classifier), report


def _learn_metric(y: Floats, person: Ints, settings: Settings) -> Floats:
    learner = settings.learner if callable(settings.learner) else LEARNERS[settings.learner]
    width = settings.dim or COMPONENTS
    matrix = np.asarray(learner(y.copy(), person.copy(), width), np.float32)
    if matrix.ndim != 2 or len(matrix) != y.shape[1] or not 0 < matrix.shape[1] <= width:
        raise ValueError(
            f"the learner must return a matrix of shape ({y.shape[1]}, at most {width}), "
            f"not {matrix.shape}"
        )
    return matrix


def _assemble(
    training: TrainingSet, pca: BlockPCA, metrics: list[Floats], settings: Settings
) -> tuple[Embedder, Floats]:
    """The embedder, as yet with no classifier, and the training rows' global embeddings."""
    matrix, categories = steps.side_by_side(metrics), len(metrics) - 1
    if all(len(block.energy) for block in pca.blocks):
        # With so few components, the two steps have fewer weights than their product.
        projection = training.projection([block.axes for block in pca.blocks], matrix)
    else:
        projection = training.projection([pca.lift(matrix)])
    parts, width = steps.project_rows(training, projection), projection.outputs // len(metrics)
    weights, which = training.centring(per_camera=False)
    means = CameraMeans((), weights @ parts)
    alpha = settings.alpha if categories else 1
    space = Space(width, unit=False, categories=categories, alpha=alpha)
    embedded = steps.global_embeddings(parts, means.offsets, which, width, unit=False)
    return Embedder(training.blocks, projection, means, space), embedded
