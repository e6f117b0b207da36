"""The steps of training, in the paper's order."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.embedder import Embedder
from selfreid.embedding.space import Space
from selfreid.embedding.strangers import Strangers
from selfreid.learning.categories import categorise, learn_classifier
from selfreid.learning.groups import chunks
from selfreid.learning.metric import assemble, learn_metric
from selfreid.learning.ranking import HeldOut, folds, match_ranks, probe_rows
from selfreid.learning.reduction import PUBLISHED_COMPONENTS, Reduced, reduce, reduce_published
from selfreid.learning.tails import measure_strangers
from selfreid.learning.training_set import TrainingSet
from selfreid.learning.tuning import FEW_PEOPLE, Tuning, tune, widths
from selfreid.learning.unlearned import too_small, unlearned
from selfreid.progress import shown
from selfreid.settings import Settings


def prepare(training: TrainingSet, settings: Settings) -> tuple[Reduced, Tuning]:
    """The coordinates to learn in, and the choices that depend on the data."""
    if settings.published:
        return reduce_published(training), Tuning(0, settings.dim or PUBLISHED_COMPONENTS)
    choices = widths(training.descriptor is not None, settings.dim)
    if too_small(training, settings):
        return unlearned(training), Tuning(0, 0)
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
) -> tuple[Embedder, dict[str, Any], Strangers | None]:
    """Train and, if `thresholds` are wanted, measure how near held-out strangers come."""
    training = reduced.training
    embedder, report = train(reduced, settings, tuning)
    report["dim"] = embedder.space.dim
    strangers = None
    if thresholds:
        held_out = hold_out(reduced, settings, tuning, progress)
        strangers = measure_strangers(held_out, training, tracks, spans)
    if strangers is None:
        reason = "there are too few people" if thresholds else "thresholds=False"
        report["not_measured"] = [f"how near strangers come: {reason}"]
    else:
        report["strangers"] = strangers.report()
    return embedder, report, strangers


def train(reduced: Reduced, settings: Settings, tuning: Tuning) -> tuple[Embedder, dict[str, Any]]:
    """The embedder, and a report of what was learned."""
    training = reduced.training
    people = int(training.person.max()) + 1
    report: dict[str, Any] = {"crops": len(training), "people": people}
    if reduced.empty:
        report["metric"] = "not learned: there are too few crops"
        return assemble(training, reduced.projection([]), settings)[0], report
    report["components"] = reduced.pieces.shape[1]
    if not settings.published:
        report["ridge"] = tuning.ridge

    # 1. Learn the global metric.
    metric = learn_metric(reduced, settings, tuning)
    if settings.categories == 1:
        return assemble(training, reduced.projection([metric]), settings)[0], report

    # 2. Rank the training probes, and 3. cut the ranks into categories.
    probes = probe_rows(training.person, training.camera)
    if settings.published:
        ranks = match_ranks(Space(None, unit=False), reduced.y @ metric, training.person, probes)
    else:  # this metric ranks its own training probes first every time
        ranks = _held_out_ranks(reduced, settings, tuning, probes)
    by_person = categorise(ranks, training.person[probes], people, settings)
    report["people_per_category"] = np.bincount(by_person[by_person >= 0]).tolist()
    category, count = by_person[training.person], int(by_person.max()) + 1
    if count == 1:
        return assemble(training, reduced.projection([metric]), settings)[0], report

    # 4. Learn a metric for each category, and 5. a classifier that predicts a probe's category.
    metrics = [learn_metric(reduced, settings, tuning, category == c) for c in range(count)]
    projection = reduced.projection([metric, *metrics])
    embedder, embedded = assemble(training, projection, settings, count)
    classifier = learn_classifier(training, embedded, probes, category, settings)
    return embedder._replace(classifier=classifier), report


def hold_out(
    reduced: Reduced,
    settings: Settings,
    tuning: Tuning,
    progress: bool | None = False,
    every: bool = False,
) -> list[HeldOut]:
    """Train again without each fold of people, and embed that fold."""
    if not (settings.published or reduced.empty):
        reduced = reduced.as_vectors()
    training, results = reduced.training, []
    known = tuning.fold_metrics if settings.categories == 1 else ()
    tuning = tuning._replace(fold_metrics=())  # a fold's own folds hold other people
    for i, rows in enumerate(shown(folds(training, settings.seed, every), "holding out", progress)):
        if i < len(known):
            embedder, _ = assemble(training.take(~rows), reduced.projection([known[i]]), settings)
        elif settings.published:
            embedder, _ = train(reduce_published(training.take(~rows)), settings, tuning)
        else:
            embedder, _ = train(reduced.take(~rows), settings, tuning)
        results.append(HeldOut(rows, embedder.space, _embed(embedder, training.take(rows))))
    return results


def _embed(embedder: Embedder, training: TrainingSet) -> Floats:
    cameras = (training.camera + 1) * bool(embedder.means.names)
    usable = np.ones(len(training), bool)
    return np.vstack(
        [embedder(training.rows(c), usable[c], cameras[c]) for c in chunks(len(usable))]
    )


def _held_out_ranks(reduced: Reduced, settings: Settings, tuning: Tuning, probes: Bools) -> Array:
    ranks, person = np.ones(len(probes)), reduced.training.person
    for rows, space, embedded in hold_out(
        reduced, settings._replace(categories=1), tuning, every=True
    ):
        ranks[rows & probes] = match_ranks(space, embedded, person[rows], probes[rows])
    return ranks[probes]
