"""`calibrate`: a model for a new site, from a tracker's output and no labels."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from selfreid.learning.default import finish
from selfreid.learning.joining import RIDGE, join_tracks
from selfreid.learning.reduction import reduce
from selfreid.learning.track_sample import TrackSample
from selfreid.learning.tuning import Tuning, widths
from selfreid.learning.unlearned import too_small, unlearned
from selfreid.model import Model
from selfreid.progress import shown
from selfreid.state import adopt, state
from selfreid.threads import blas_threads

FEW_TRACKS = 1000  # fewer than this may be few people, who need pieces


def calibrate(
    crops: Any,
    track_ids: Any = None,
    cameras: Any = None,
    times: Any = None,
    *,
    color: str | None = None,
    model: Model | None = None,
    thresholds: bool = True,
    progress: bool | None = None,
    workers: int = 1,
) -> Model:
    """Learn a metric, camera means and stranger thresholds from tracks.

    Give a track id and a camera for each crop, or one iterable of batches
    ``(crops, track_ids, cameras)`` or ``(crops, track_ids, cameras, times)``. A track is a
    (camera, track id); the id -1 is no track. `times` are seconds, and show which tracks were seen
    together. The result has the settings of `model`, and its `report` says what was measured.
    """
    model = Model() if model is None else copy.copy(model)
    settings = state(model).settings
    if settings.learner != "fisher" or settings.categories > 1:
        raise ValueError('calibrating needs learner="fisher" and no categories')
    sample = TrackSample(settings.describer, color, settings.seed)
    for batch in shown(_batches(crops, track_ids, cameras, times), "reading tracks", progress):
        sample.add(*_checked(batch), workers)

    with blas_threads(workers):
        by_track, spans = sample.finish()
        track = by_track.person
        if too_small(by_track, settings):
            reduced = unlearned(by_track)
        else:
            reduced = reduce(by_track, with_pieces=track.max() < FEW_TRACKS)
        person = join_tracks(reduced, spans, progress)
        reduced = replace(reduced, training=replace(by_track, person=person[track]))
        tuning = Tuning(RIDGE, widths(settings.descriptor is not None, settings.dim)[-1])
        embedder, report, strangers = finish(
            reduced, settings, tuning, thresholds, progress, tracks=track, spans=spans
        )

    joined = int(np.count_nonzero(np.bincount(person)[person] > 1))
    unknown = ["accuracy: there are no labels"]
    if not joined:
        unknown.append("how people change between cameras: no tracks could be joined")
    if spans is None:
        unknown.append("which tracks are surely different people: there are no times")
    report |= {"crops_seen": sample.seen, "tracks": len(person), "tracks_joined": joined}
    report["not_measured"] = unknown + report.get("not_measured", [])
    return adopt(model, embedder, report, strangers)


def _batches(crops: Any, track_ids: Any, cameras: Any, times: Any) -> Iterable[Any]:
    if track_ids is not None:
        return [(crops, track_ids, cameras, times)]
    if cameras is not None or times is not None or not isinstance(crops, Iterable):
        raise ValueError("calibrating needs track_ids and cameras, or an iterable of batches")
    return crops


def _checked(batch: Any) -> tuple[Any, Any, Any, Any]:
    if not isinstance(batch, tuple | list) or len(batch) not in (3, 4):
        raise ValueError(
            "without track_ids, each batch must be (crops, track_ids, cameras) "
            "or (crops, track_ids, cameras, times)"
        )
    if batch[2] is None:
        raise ValueError("calibrating needs cameras, since a track is a (camera, track id)")
    return batch[0], batch[1], batch[2], batch[3] if len(batch) == 4 else None
