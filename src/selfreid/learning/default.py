"""The default pipeline: regularised LDA about each camera's mean, with a hubness correction."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.cameras import CameraMeans
from selfreid.embedding.embedder import Embedder, projected_noise
from selfreid.embedding.light import readable
from selfreid.embedding.projection import Projection
from selfreid.embedding.space import Space
from selfreid.learning import steps
from selfreid.learning.categories import categorise, learn_classifier, sizes
from selfreid.learning.fisher import Fisher
from selfreid.learning.groups import numbered
from selfreid.learning.lights import measure_lights
from selfreid.learning.ranking import HeldOut, folds, match_ranks, probe_rows
from selfreid.learning.reduction import Reduced, reduce
from selfreid.learning.references import choose_references
from selfreid.learning.training_set import TrainingSet
from selfreid.learning.tuning import FEW_PEOPLE, Tuning, tune, widths
from selfreid.learning.unlearned import sketch, too_small, unlearned
from selfreid.progress import shown
from selfreid.settings import Settings

# Makes a projection of the metrics that were learned in some coordinates.
_Folding: TypeAlias = Callable[[Reduced, list[Floats]], Projection]


def fit(
    training: TrainingSet, settings: Settings, thresholds: bool, progress: bool | None
) -> steps.Learned:
    """Learn from rows that are labelled by person."""
    reduced, tuning = prepare(training, settings)
    return finish(reduced, settings, tuning, thresholds, progress)


def prepare(training: TrainingSet, settings: Settings) -> tuple[Reduced, Tuning]:
    """The coordinates to learn in, and the ridge and width that cross-validation chooses."""
    if too_small(training, settings):
        return unlearned(training), Tuning(0, 0)
    choices = widths(training.descriptor is not None, settings.dim)
    reduced = reduce(training, with_pieces=training.person.max() < max(FEW_PEOPLE, choices[-1]))
    return reduced, tune(reduced, choices, settings.seed)


def finish(
    reduced: Reduced,
    settings: Settings,
    tuning: Tuning,
    thresholds: bool,
    progress: bool | None,
    *,
    tracks: Ints | None = None,
    spans: Array | None = None,
) -> steps.Learned:
    """Train on the people of `reduced` and, for `thresholds`, again without each fold of them."""
    embedder, report = train(reduced, settings, tuning, _compact)
    held_out = hold_out(reduced, settings, tuning, progress) if thresholds else None
    return steps.with_thresholds(embedder, report, reduced.training, held_out, tracks, spans)


def train(
    reduced: Reduced, settings: Settings, tuning: Tuning, fold: _Folding
) -> tuple[Embedder, dict[str, Any]]:
    """The embedder, and a report of what was learned."""
    training, person = reduced.training, reduced.training.person
    report = steps.new_report(training)
    if reduced.empty:
        report["metric"] = "not learned: there are too few crops"
        return _assemble(training, sketch(training), settings)[0], report
    report |= {"components": reduced.pieces.shape[1], "ridge": tuning.ridge}

    # 1. Learn the global metric.
    metric = Fisher(reduced.y, person, reduced.pieces).solve(
        tuning.ridge, tuning.width, tuning.unseen
    )
    if settings.categories == 1:
        return _assemble(training, fold(reduced, [metric]), settings)[0], report

    # 2. Rank held-out probes, since this metric ranks its own training probes first every time.
    probes = probe_rows(person, training.camera)
    ranks = _held_out_ranks(reduced, settings, tuning, probes)

    # 3. Cut the ranks into categories of difficulty.
    by_person = categorise(ranks, person[probes], report["people"], settings)
    report["people_per_category"] = sizes(by_person)
    category = by_person[person]
    if not category.max():
        return _assemble(training, fold(reduced, [metric]), settings)[0], report

    # 4. Learn a metric for each category.
    metrics = [_metric_of(reduced, category == c, tuning) for c in range(category.max() + 1)]
    projection = fold(reduced, [metric, *metrics])
    embedder, embedded = _assemble(training, projection, settings, len(metrics))

    # 5. Learn to predict a probe's category.
    classifier = learn_classifier(training, embedder.space, embedded, probes, category, settings)
    return embedder._replace(classifier=classifier), report


def hold_out(
    reduced: Reduced,
    settings: Settings,
    tuning: Tuning,
    progress: bool | None = False,
    every: bool = False,
) -> list[HeldOut]:
    """Train again without each fold of people, and embed that fold."""
    if not reduced.empty:
        reduced = reduced.as_vectors()
    training, results = reduced.training, []
    known = tuning.fold_metrics if settings.categories == 1 else ()
    tuning = tuning._replace(fold_metrics=())  # a fold's own folds hold other people
    for i, rows in enumerate(shown(folds(training, settings.seed, every), "holding out", progress)):
        if i < len(known):
            embedder, _ = _assemble(training.take(~rows), _plain(reduced, [known[i]]), settings)
        else:
            embedder, _ = train(reduced.take(~rows), settings, tuning, _plain)
        results.append(steps.embed_held_out(embedder, training, rows))
    return results


def _held_out_ranks(reduced: Reduced, settings: Settings, tuning: Tuning, probes: Bools) -> Array:
    ranks, person = np.ones(len(probes)), reduced.training.person
    alone = settings._replace(categories=1)
    for rows, space, embedded in hold_out(reduced, alone, tuning, every=True):
        ranks[rows & probes] = match_ranks(space, embedded, person[rows], probes[rows])
    return ranks[probes]


def _metric_of(reduced: Reduced, rows: Bools, tuning: Tuning) -> Floats:
    person, pieces = reduced.training.person[rows], reduced.pieces[rows[reduced.piece_rows]]
    return Fisher(reduced.y[rows], numbered(person), pieces).solve(tuning.ridge, tuning.width)


def _plain(reduced: Reduced, metrics: list[Floats]) -> Projection:
    """A projection that is quick to make."""
    return reduced.training.projection([reduced.lift(steps.side_by_side(metrics))])


def _compact(reduced: Reduced, metrics: list[Floats]) -> Projection:
    """A projection that is quick to apply."""
    training = reduced.training
    if len(metrics) > 1:
        return _plain(reduced, metrics)
    matrix = training.scales[:, None] * reduced.lift(metrics[0])
    return Projection.packed(matrix) if training.descriptor else Projection.compact(matrix)


def _assemble(
    training: TrainingSet, projection: Projection, settings: Settings, categories: int = 0
) -> tuple[Embedder, Floats]:
    """The embedder, as yet with no classifier, and the training rows' global embeddings."""
    parts, width = steps.project_rows(training, projection), projection.outputs // (1 + categories)
    weights, which = training.centring(per_camera=True)
    offsets, descriptor = weights @ parts, training.descriptor
    some = training.rows(slice(None, None, -(-len(training) // 32)))
    varied = projected_noise(descriptor, projection, some) if descriptor else parts - offsets[which]
    lights = measure_lights(training) if readable(descriptor, width) else None
    means = CameraMeans(training.camera_names, offsets, varied.var(axis=0).sum(), lights)
    embedded = steps.global_embeddings(parts, offsets, which, width, unit=True)
    references, neighbours = choose_references(training.person, embedded, settings.seed)
    space = Space(
        width,
        unit=True,
        categories=categories,
        alpha=settings.alpha if categories else 1,
        references=references,
        neighbours=neighbours,
    )
    return Embedder(training.blocks, projection, means, space), embedded
