"""The slow work of a site, which needs nothing but its arguments: learning, and joining afresh."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np
from scipy.linalg import solve

from selfreid.arrays import Floats, Ints
from selfreid.calibration import Calibrated, calibrated
from selfreid.embedding.linkage import directions
from selfreid.learning.groups import averaging, chunks, numbered
from selfreid.learning.ranking import match_ranks, probe_rows
from selfreid.learning.training_set import TrainingSet, of_rows
from selfreid.model import Model
from selfreid.recorded import descriptor_of
from selfreid.site.jobs import Job, Lesson, Result, packed, unpacked
from selfreid.site.rejoining import crowding, rejoined
from selfreid.site.running import embedder_of, evidence_for
from selfreid.state import adopt, state
from selfreid.threads import blas_threads

_FEWEST_PEOPLE, _PLENTY = 3, 200
_FEWEST_PROBES = 12  # by which two models can be compared
_MIXED, _PARTS = 2000, 4
_RIDGE = 0.02  # of the map between two models' spaces, in mean variances


def study(job: Job) -> Result:
    model, looks, better, onward = unpacked(job.model), job.looks, None, None
    with blas_threads(1):
        if job.lesson:
            training = _training(model, job, job.lesson)
            better = _learned(model, training, job, job.lesson)
        if better and job.lesson and better.fingerprint != model.fingerprint:
            looks, onward = _carried_over(model, better, training, looks, job.lesson)
        model = better or model
        bias = state(model).space.bias_of(looks)
        bias = np.zeros(len(looks), np.float32) if bias is None else bias
        evidence, own = evidence_for(model), job.revised
        joined = own, own > 0, evidence.appearance
        if len(own):
            more = crowding(job, looks[own], bias[own])
            joined = rejoined(job, evidence, looks[own], bias[own] - more)
            bias[own] -= 2 * more  # a live track that resembles one is in the same crowd
    changed = None if onward is None else looks
    return Result(packed(better) if better else None, onward, changed, bias, *joined)


def _training(model: Model, job: Job, lesson: Lesson) -> TrainingSet:
    descriptor, crops = descriptor_of(model), lesson.crops
    present, camera = np.unique(crops.camera, return_inverse=True)
    names = tuple(job.cameras[number] for number in present)
    return of_rows(
        lesson.codes, lesson.rows, crops.track, camera, names, descriptor, descriptor.blocks
    )


def _learned(model: Model, training: TrainingSet, job: Job, lesson: Lesson) -> Model | None:
    """A new model if it is no worse, or else the old with the transit times of more cameras."""
    logged = job.person[lesson.tracklet]
    if _people(logged) < _FEWEST_PEOPLE:  # or one person's moments would be learned as a crowd
        return None
    crops = lesson.crops._replace(camera=training.camera, track=training.person)
    found = calibrated(copy.copy(model), training, crops.with_occlusion(), timed=True)
    if _no_worse(found, model, training, lesson, logged):
        return found.model
    old, new = evidence_for(model), evidence_for(found.model)
    if not set(new.transits.cameras) > set(old.transits.cameras):
        return None
    report = model.report | {"transits": found.model.report["transits"]}
    evidence = old._replace(transits=new.transits, returning=new.returning)
    return adopt(copy.copy(model), embedder_of(model), report, state(model).strangers, evidence)


def _no_worse(
    found: Calibrated, old: Model, training: TrainingSet, lesson: Lesson, logged: Ints
) -> bool:
    """Whether it finds people again as well as the old model, among those whom neither has seen.

    Each model has had a say in who is who, the new through self-training and the old through the
    log, so both accounts are used. With too few people to tell, more crops make the better model.
    One of far fewer people spans too few looks, however well it does on them.
    """
    if not old.fitted:
        return True
    if 2 * _people(logged) < min(old.report["people"], _PLENTY):
        return False
    gains, known = [np.zeros(0)], found.person[~lesson.fresh[found.rows]]
    for held, space, embedded in found.held_out:
        fresh = ~np.isin(found.person[held], known)
        rows, visit = found.rows[held][fresh], found.visit[held][fresh]
        if not len(rows):
            continue
        theirs = _embedded(old, training.take(rows))
        for person in (found.person[held][fresh], np.where(logged[rows], logged[rows], -1 - visit)):
            person = numbered(person)
            probes = probe_rows(person, numbered(visit))
            if probes.any():
                new = match_ranks(space, embedded[fresh], person, probes, typical=True)
                before = match_ranks(state(old).space, theirs, person, probes, typical=True)
                gains.append(averaging(numbered(person[probes])) @ np.log(before / new))
    gain = np.concatenate(gains)
    if len(gain) < _FEWEST_PROBES:
        return "rounds" in old.report and found.model.report["crops"] >= old.report["crops"]
    return bool(gain.mean() >= -gain.std() / np.sqrt(len(gain) / 2))


def _people(logged: Ints) -> int:
    return len(np.unique(logged[logged != 0]))


def _embedded(model: Model, training: TrainingSet) -> Floats:
    embedder = embedder_of(model)
    means = embedder.means
    known = [means.row(name if name in means.names else None) for name in training.camera_names]
    cameras, usable = np.array(known)[training.camera], np.ones(len(training), bool)
    return np.vstack(
        [embedder(training.rows(c), usable[c], cameras[c]) for c in chunks(len(usable))]
    )


def _carried_over(
    old: Model, new: Model, training: TrainingSet, looks: Floats, lesson: Lesson
) -> tuple[Floats, Floats]:
    """The tracklets' looks in the new space, and the matrix that best takes old looks there.

    That is for the tracklets that have no crop in the sample.
    """
    after, mixed = _looks(new, training), _mixed(training)
    before = np.vstack([_looks(old, training), _looks(old, mixed)])
    outputs = np.vstack([after, _looks(new, mixed)])
    gram = before.T @ before
    gram.flat[:: len(gram) + 1] += (
        _RIDGE * np.trace(gram) / len(gram) * (1 + len(gram) / len(before))
    )
    onward = solve(gram, before.T @ outputs, assume_a="pos").astype(np.float32)
    looks = looks @ onward
    some, which = np.unique(lesson.tracklet, return_inverse=True)
    looks[some] = averaging(which) @ after
    return directions(looks), onward


def _looks(model: Model, training: TrainingSet) -> Floats:
    return directions(_embedded(model, training)[:, : state(model).space.width])


def _mixed(training: TrainingSet) -> TrainingSet:
    """Crops whose parts are of different people, since a few people span too few looks."""
    assert training.descriptor
    rng = np.random.default_rng(0)
    block = np.repeat(np.arange(len(training.blocks)), training.blocks)
    part = _PARTS * block + (_PARTS * training.descriptor.heights).astype(int)
    some = training.take(rng.integers(len(training), size=_MIXED))
    codes = some.rows(slice(None))
    for one in np.unique(part):
        columns = np.flatnonzero(part == one)
        codes[:, columns] = codes[:, columns][rng.permutation(_MIXED)]
    return replace(some, held=codes, index=np.arange(_MIXED))
