"""The steps that the paper's pipeline and the default's share."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from selfreid._kernels import project
from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.embedder import Embedder
from selfreid.embedding.projection import Projection
from selfreid.embedding.strangers import Strangers
from selfreid.learning.groups import chunks
from selfreid.learning.ranking import HeldOut
from selfreid.learning.tails import measure_strangers
from selfreid.learning.training_set import TrainingSet


class Learned(NamedTuple):
    """What a pipeline gives a model."""

    embedder: Embedder
    report: dict[str, Any]
    strangers: Strangers | None
    held_out: list[HeldOut]


def new_report(training: TrainingSet) -> dict[str, Any]:
    return {"crops": len(training), "people": int(training.person.max()) + 1}


def side_by_side(metrics: list[Floats]) -> Floats:
    """One matrix for the global metric and the categories'. Each is padded to the widest."""
    width = max(metric.shape[1] for metric in metrics)
    return np.hstack([np.pad(metric, ((0, 0), (0, width - metric.shape[1]))) for metric in metrics])


def project_rows(training: TrainingSet, projection: Projection) -> Floats:
    """Means are taken through the finished projection, so that its rounding leaves no offset."""
    return np.vstack([projection(training.rows(chunk)) for chunk in chunks(len(training))])


def global_embeddings(parts: Floats, means: Floats, which: Ints, width: int, unit: bool) -> Floats:
    """The first `width` columns of projected rows, each less the row `which` of `means`."""
    project.centre(parts, means, which, np.ones(len(parts), bool), width, unit)
    return np.ascontiguousarray(parts[:, :width])


def embed_held_out(embedder: Embedder, training: TrainingSet, rows: Bools) -> HeldOut:
    """The training `rows`, through an embedder that was trained without their people."""
    held = training.take(rows)
    cameras, usable = (held.camera + 1) * bool(embedder.means.names), np.ones(len(held), bool)
    embedded = [embedder(held.rows(c), usable[c], cameras[c]) for c in chunks(len(held))]
    return HeldOut(rows, embedder.space, np.vstack(embedded))


def with_thresholds(
    embedder: Embedder,
    report: dict[str, Any],
    training: TrainingSet,
    held_out: list[HeldOut] | None,
    tracks: Ints | None = None,
    spans: Array | None = None,
) -> Learned:
    """Measure how near held-out strangers come, unless `held_out` is None."""
    report = {**report, "dim": embedder.space.dim}
    strangers = None if held_out is None else measure_strangers(held_out, training, tracks, spans)
    if strangers is None:
        reason = "thresholds=False" if held_out is None else "there are too few people"
        report["not_measured"] = [f"how near strangers come: {reason}"]
    else:
        report["strangers"] = strangers.report()
    return Learned(embedder, report, strangers, held_out or [])
