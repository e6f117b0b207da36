"""`calibrate`: a model for a new site, from a tracker's output and no labels."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Ints
from selfreid.identities.counting import scraps
from selfreid.identities.joining import Joined, Timeline
from selfreid.identities.measuring import measure_appearance, model_evidence, reported
from selfreid.identities.self_training import self_train
from selfreid.identities.track_sample import TrackSample
from selfreid.identities.tracklets import Tracklets
from selfreid.learning.default import finish
from selfreid.learning.groups import fair_sample, numbered
from selfreid.learning.ranking import HeldOut
from selfreid.learning.reduction import reduce
from selfreid.learning.training_set import TrainingSet
from selfreid.learning.tuning import FEW_PEOPLE, Tuning, widths
from selfreid.learning.unlearned import too_small, unlearned
from selfreid.model import Model
from selfreid.progress import shown
from selfreid.state import adopt, state
from selfreid.threads import blas_threads

# Guessed people would flatter whichever metric guessed them, so these are not cross-validated.
RIDGE, UNSEEN = 0.25, 0.07
WITH_NETWORK = 0.8, 0.15  # the same. Its vectors are a good metric already, and want less whitening
PER_PERSON = 60  # crops, on average, that the final metric learns from


class Calibrated(NamedTuple):
    """The `rows` that taught a model, their guessed people and visits, and folds of those rows."""

    model: Model
    rows: Ints
    person: Ints
    visit: Ints
    held_out: list[HeldOut]


def calibrate(
    crops: Any,
    track_ids: Any = None,
    cameras: Any = None,
    times: Any = None,
    *,
    color: str | None = None,
    boxes: Any = None,
    box_format: str = "xyxy",
    model: Model | None = None,
    thresholds: bool = True,
    progress: bool | None = None,
    workers: int = 1,
) -> Model:
    """Learn a metric, camera means, thresholds and transit times from tracks.

    Give a track id and a camera for each crop, or one iterable of batches
    ``(crops, track_ids, cameras[, times[, boxes]])``. A track is a (camera, track id); the id -1 is
    no track. The result has the settings of `model`, and its `report` says what was measured.
    """
    model = Model() if model is None else copy.copy(model)
    settings = state(model).settings
    if not settings.calibrates:
        raise ValueError('calibrating needs learner="fisher" and no categories')
    sample = TrackSample(settings.describer, color, box_format, settings.seed)
    for batch in shown(
        _batches(crops, track_ids, cameras, times, boxes), "reading tracks", progress
    ):
        sample.add(*_checked(batch), workers)

    with blas_threads(workers):
        learned = calibrated(model, *sample.finish(), bool(sample.timed), thresholds, progress)
    state(model).report["crops_seen"] = sample.seen
    return learned.model


def calibrated(
    model: Model,
    by_track: TrainingSet,
    crops: Tracklets,
    timed: bool,
    thresholds: bool = True,
    progress: bool | None = False,
) -> Calibrated:
    """Teach `model`, in place, from described `crops`: `by_track` has each track as a person."""
    settings = state(model).settings
    guessed = self_train(crops, np.arange(len(by_track)), by_track, timed, progress)
    timeline, tracklet, joined = guessed.timeline, guessed.tracklet, guessed.joined
    rows = _teaching(timeline, joined, tracklet, settings.seed)
    tracklet = tracklet[rows]
    training = replace(by_track.take(rows), person=numbered(joined.person[tracklet]))
    people = int(training.person.max()) + 1
    if too_small(training, settings) or people < 2:
        reduced = unlearned(training)
    else:
        reduced = reduce(training, with_pieces=people < FEW_PEOPLE)
    choices = widths(settings.descriptor is not None, settings.dim)
    ridge, unseen = WITH_NETWORK if settings.combined else (RIDGE, UNSEEN)
    tuning = Tuning(ridge, choices[-1 if people < FEW_PEOPLE else 0], unseen=unseen)
    spans = np.column_stack([timeline.tracklets.start, timeline.tracklets.end])
    embedder, report, strangers, held_out = finish(
        reduced,
        settings,
        tuning,
        thresholds,
        progress,
        tracks=tracklet,
        spans=spans if timeline.timed else None,
    )
    looking = measure_appearance(held_out, timeline, joined, tracklet, guessed=True)
    evidence = model_evidence(looking, timeline, joined, guessed=True)

    report |= {"rounds": guessed.rounds}
    report |= reported(evidence, timeline, joined) | _found(timeline, joined, report)
    adopt(model, embedder, report, strangers, evidence)
    return Calibrated(model, rows, training.person, joined.visit[tracklet], held_out)


def _teaching(timeline: Timeline, joined: Joined, tracklet: Ints, seed: int) -> Ints:
    """The rows to learn from: those that show one person plainly, and not too many of anyone."""
    plain = (timeline.tracklets.occluded < 0.5) & ~scraps(timeline.tracklets, joined.person)[
        joined.person
    ]
    rows = np.flatnonzero(plain[tracklet] | (len(np.unique(joined.person[plain])) < 2))
    person = joined.person[tracklet[rows]]
    return rows[fair_sample(person, max(PER_PERSON * len(np.unique(person)), 1500), seed)]


def _found(timeline: Timeline, joined: Joined, report: dict[str, Any]) -> dict[str, Any]:
    track = timeline.tracklets.track
    first = np.unique(numbered(joined.person, track), return_index=True)[1]
    person = joined.person[first]
    shared = len(np.unique(track[first][np.bincount(person)[person] > 1]))
    unknown = ["accuracy: there are no labels"]
    if len(np.unique(numbered(joined.person, timeline.tracklets.camera))) == person.max() + 1:
        unknown.append("how people change between cameras: no tracks of two could be joined")
    if not timeline.timed:
        unknown.append("transit times, and which tracks are surely two people: there are no times")
    return {
        "tracks": int(track.max()) + 1,
        "tracks_joined": shared,
        "not_measured": unknown + report.get("not_measured", []),
    }


def _batches(crops: Any, track_ids: Any, *others: Any) -> Iterable[Any]:
    if track_ids is not None:
        return [(crops, track_ids, *others)]
    if any(other is not None for other in others) or not isinstance(crops, Iterable):
        raise ValueError("calibrating needs track_ids and cameras, or an iterable of batches")
    return crops


def _checked(batch: Any) -> tuple[Any, Any, Any, Any, Any]:
    if not isinstance(batch, tuple | list) or not 3 <= len(batch) <= 5:
        raise ValueError(
            "without track_ids, each batch must be (crops, track_ids, cameras), "
            "and then times and boxes if there are any"
        )
    crops, track_ids, cameras, times, boxes = (*batch, None, None)[:5]
    if cameras is None:
        raise ValueError("calibrating needs cameras, since a track is a (camera, track id)")
    return crops, track_ids, cameras, times, boxes
