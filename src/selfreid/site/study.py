"""The slow work of a site, which needs nothing but its arguments: learning, and joining afresh."""

from __future__ import annotations

import copy

import numpy as np
from scipy.linalg import solve

from selfreid.arrays import Bools, Floats, Ints
from selfreid.calibration import Calibrated, calibrated
from selfreid.embedding.linkage import directions
from selfreid.identities.appearance import Appearance, hubness
from selfreid.identities import appearance
from selfreid.site import constants as c
from selfreid.identities.bonds import Bonds
from selfreid.identities.counting import people_of_boxes
from selfreid.identities.joining import Joined, Timeline
from selfreid.identities.self_training import _bias, _parts
from selfreid.identities.tracklets import NOBODY, Tracklets
from selfreid.learning.groups import averaging, chunks, numbered
from selfreid.learning.ranking import match_ranks, probe_rows
from selfreid.learning.training_set import TrainingSet, of_rows
from selfreid.model import Model
from selfreid.recorded import descriptor_of
from selfreid.site.jobs import Job, Lesson, Result, packed, unpacked
from selfreid.site.running import embedder_of, evidence_for
from selfreid.state import adopt, state
from selfreid.threads import blas_threads

_FEWEST_PROBES = 12  # by which two models can be compared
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
        crowding = _crowding(job, looks[job.revised], bias[job.revised])
        group, counted, appearance = _revised(model, job, looks[job.revised], bias[job.revised] - crowding)
        bias[job.revised] -= 2 * crowding  # a live track that resembles one is in the same crowd
    changed = None if onward is None else looks
    return Result(packed(better) if better else None, onward, changed, bias, group, counted, appearance)


def _training(model: Model, job: Job, lesson: Lesson) -> TrainingSet:
    descriptor, crops = descriptor_of(model), lesson.crops
    present, camera = np.unique(crops.camera, return_inverse=True)
    names = tuple(job.cameras[number] for number in present)
    return of_rows(
        lesson.codes, lesson.rows, crops.track, camera, names, descriptor, descriptor.blocks
    )


def _learned(model: Model, training: TrainingSet, job: Job, lesson: Lesson) -> Model | None:
    """A new model if it is no worse, or else the old with the transit times of more cameras."""
    crops = lesson.crops._replace(camera=training.camera, track=training.person)
    found = calibrated(copy.copy(model), training, crops.with_occlusion(), timed=True)
    if _no_worse(found, model, training, lesson, job.person[lesson.tracklet]):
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
    """
    if not old.fitted:
        return True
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
    before, after = (
        directions(_embedded(model, training)[:, : state(model).space.width])
        for model in (old, new)
    )
    gram = before.T @ before
    gram.flat[:: len(gram) + 1] += (
        _RIDGE * np.trace(gram) / len(gram) * (1 + len(gram) / len(before))
    )
    onward = solve(gram, before.T @ after, assume_a="pos").astype(np.float32)
    looks = looks @ onward
    some, which = np.unique(lesson.tracklet, return_inverse=True)
    looks[some] = averaging(which) @ after
    return directions(looks), onward


def _crowding(job: Job, looks: Floats, bias: Floats) -> Floats:
    """How much more of a hub each tracklet is among the site's people than among the model's.

    A model takes an unusual look for a rare one, even once a crowd has come wearing it.
    """
    track, person = job.tracklets.track, job.person[job.revised]
    person = numbered(np.where(person, person, -track))
    if not len(person):
        return bias
    more = bias - _bias(looks, _parts(Joined(numbered(track, person), person)))
    return (hubness(person.max() + 1) * np.maximum(more - np.median(more), 0)).astype(np.float32)


def _revised(model: Model, job: Job, looks: Floats, bias: Floats) -> tuple[Ints, Bools, Appearance]:
    """Each revised tracklet's group, and whether it counts as a sighting of a person."""
    if not len(looks):
        return np.zeros(0, np.int64), np.zeros(0, bool), evidence_for(model).appearance
    tracklets = job.tracklets._replace(track=numbered(job.tracklets.track))
    timeline = Timeline(tracklets, job.cameras)
    evidence = timeline.checked(evidence_for(model), looks, bias)
    joined = timeline.join(looks, bias, evidence, job.limit, job.routes, job.bonds)
    person = _within_ttl(tracklets, joined.person, job.ttl, job.bonds)
    every = np.arange(len(looks))
    counted = people_of_boxes(tracklets, looks, person, tracklets, every) != NOBODY
    i, j = tracklets.neighbours(tracklets.camera)
    twice = (person[i] == person[j]) & (tracklets.track[i] != tracklets.track[j])
    twice &= counted[i] & counted[j]
    weight = np.bincount(tracklets.track, tracklets.weight)[tracklets.track]
    counted[np.where(weight[i] < weight[j], i, j)[twice]] = False
    if c.X>1:
        lift = evidence.appearance.hubness / 2 * bias
        sample = appearance.sample(tracklets, looks, lift, person, joined.visit, timeline.together)
        found = Appearance.measured([sample], evidence.appearance.hubness, c.SEL, False)
        if c.V: print(np.round([found.mean[1],found.spread[1],found.separation[1],evidence.appearance.mean[1],evidence.appearance.spread[1],evidence.appearance.separation[1]],2))
        return person, counted, evidence.appearance._replace(separation=(evidence.appearance.separation[0],found.separation[1]))
    return person, counted, evidence.appearance


def _within_ttl(tracklets: Tracklets, person: Ints, ttl: float, bonds: Bonds | None) -> Ints:
    """The same people, but another for whoever has been away for longer, unless a user says not."""
    order = np.lexsort((tracklets.start, person))
    latest = np.maximum.accumulate(person[order] + 1j * tracklets.end[order]).imag
    away = tracklets.start[order[1:]] - latest[:-1] > ttl
    away &= ~np.isin(person[order[1:]], person[bonds.same[0]] if bonds else [])
    parted = np.zeros(len(person), np.int64)
    parted[order[1:]] = np.cumsum(away | (np.diff(person[order]) > 0))
    return parted
