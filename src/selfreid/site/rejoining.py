"""Joining a site's tracklets afresh, as a whole recording's are."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Bools, Floats, Ints
from selfreid.identities import appearance
from selfreid.identities.appearance import Appearance
from selfreid.identities.constants import SELECTION
from selfreid.identities.counting import people_of_boxes
from selfreid.identities.evidence import Evidence
from selfreid.identities.joining import Joined, Timeline
from selfreid.identities.self_training import bias_among
from selfreid.identities.tracklets import NOBODY, Tracklets
from selfreid.learning.groups import numbered
from selfreid.site.jobs import Job

_NEGLIGIBLE = 0.1
# How far each number of an `Appearance` moves to what known people show. Newcomers are less well
# told apart, and on WARD nine in ten were taken for someone known when all moved the whole way.
_SHARES = np.array([0, 0.4, 0.4, 0.4, 0.4, 0.4, 1])


def crowding(job: Job, looks: Floats, bias: Floats) -> Floats:
    """How much more of a hub each tracklet is among the site's people than among the model's.

    A model takes an unusual look for a rare one, even once a crowd has come wearing it.
    """
    track, person = job.tracklets.track, job.person[job.revised]
    person = numbered(np.where(person, person, -track))
    more = bias - bias_among(looks, Joined(numbered(track, person), person))
    share = appearance.hubness(int(person.max()) + 1)
    return (share * np.maximum(more - np.median(more), 0)).astype(np.float32)


def rejoined(
    job: Job, evidence: Evidence, looks: Floats, bias: Floats
) -> tuple[Ints, Bools, Appearance]:
    """Each tracklet's group, whether that counts as a person, and how these people look.

    A model's evidence is of people whom it has never seen. On a small site it has seen nearly
    everyone, and tells them apart far better, so they are measured and then joined again.
    """
    tracklets = job.tracklets._replace(track=numbered(job.tracklets.track))
    timeline = Timeline(tracklets, job.cameras)
    evidence = timeline.checked(evidence, looks, bias)
    visit, person = timeline.join(looks, bias, evidence, job.limit, job.routes, job.bonds)
    known, small = evidence.appearance, 1 - appearance.hubness(int(person.max()) + 1)
    if small > _NEGLIGIBLE:
        lift = known.hubness / 2 * bias
        sample = appearance.sample(tracklets, looks, lift, person, visit, timeline.together)
        found = Appearance.measured([sample], known.hubness, SELECTION, held_out=False)
        small *= max(impostors.trust for impostors in sample[:2])
        change = small * (np.hstack(found) - np.hstack(known))
        known = Appearance.of((np.hstack(known) + _SHARES * change).tolist())
        evidence = evidence._replace(appearance=known)
        person = timeline.join(looks, bias, evidence, job.limit, job.routes, job.bonds).person
    person = _within_ttl(tracklets, person, job.ttl)
    counted = people_of_boxes(tracklets, looks, person, tracklets, np.arange(len(looks))) != NOBODY
    return person, counted, known


def _within_ttl(tracklets: Tracklets, person: Ints, ttl: float) -> Ints:
    """The same people, but another for whoever has been away for longer."""
    order = np.lexsort((tracklets.start, person))
    latest = np.maximum.accumulate(person[order] + 1j * tracklets.end[order]).imag
    away = tracklets.start[order[1:]] - latest[:-1] > ttl
    parted = np.zeros(len(person), np.int64)
    parted[order[1:]] = np.cumsum(away | (np.diff(person[order]) > 0))
    return parted
