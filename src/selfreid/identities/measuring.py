"""A model's `Evidence`, from people who are labelled or guessed."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Floats, Ints, labels
from selfreid.embedding.linkage import directions
from selfreid.identities import appearance
from selfreid.identities import constants as c
from selfreid.identities.appearance import Appearance
from selfreid.identities.checks import crop_boxes, crop_times
from selfreid.identities.evidence import Evidence
from selfreid.identities.joining import Joined, Timeline
from selfreid.identities.tracklets import Tracklets, split_at_gaps
from selfreid.identities.transit_learning import learn_transits, pair_weights, usual_times
from selfreid.identities.transits import Transits
from selfreid.learning.groups import averaging, numbered
from selfreid.learning.ranking import HeldOut
from selfreid.learning.training_set import TrainingSet


def learn_prior(timeline: Timeline, joined: Joined, guessed: bool) -> tuple[Transits, float]:
    """The transit times of these people, and the odds that one comes back at any time."""
    person = joined.of_visits
    sizes = np.bincount(person)
    same = float((sizes * (sizes - 1) * pair_weights(person)).sum())
    transits, share = Transits(), same / max(len(person) * (len(person) - 1), 1)
    if timeline.timed:
        visits = timeline.tracklets.joined(joined.visit)
        transits, share = learn_transits(visits, person, timeline.cameras)
    trust = len(person) / (len(person) + 10)
    returning = trust * share * len(sizes) + (1 - trust) * c.RETURNING
    # Returns at odd times are the hardest to find. Where people are seen again at all, some do.
    least, most = c.RETURNING_RANGE
    again = np.mean(sizes[person] > 1) ** 2
    returning = max(returning, least * max(again, 0.1))
    # On a large site, guesses miss many pairs.
    missed = float(np.exp(guessed * c.MISSED * again * appearance.hubness(len(sizes))))
    rates = np.minimum(transits.rates * missed, 1)
    return transits._replace(rates=rates), float(min(returning * missed, most))


def model_evidence(
    looking: Appearance, timeline: Timeline, joined: Joined, guessed: bool
) -> Evidence:
    """For a finished model, whose first candidates are single visits and not whole people.

    Each visit has as many times more partners as a person has visits. Guessed people with times
    have had that made up to them already.
    """
    transits, returning = learn_prior(timeline, joined, guessed)
    if not (guessed and timeline.timed):
        returning *= min((joined.visit.max() + 1) / (joined.person.max() + 1), c.MOST_VISITS)
    return Evidence(looking, transits, float(returning))


def measure_appearance(
    held_out: list[HeldOut], timeline: Timeline, joined: Joined, tracklet: Ints, guessed: bool
) -> Appearance:
    """On people whom the metric never saw. `tracklet` is each training row's."""
    people = int(joined.person.max()) + 1
    hubness, samples = people / (people + c.MODEL_HUB_PEOPLE), []
    for rows, space, embedded in held_out:
        some, which = np.unique(tracklet[rows], return_inverse=True)
        looks: Floats = directions(averaging(which) @ directions(embedded[:, : space.width]))
        bias, part = space.bias_of(looks), timeline.take(some)
        lift = np.zeros(len(some)) if bias is None else hubness / 2 * bias
        person, visit = joined.person[some], joined.visit[some]
        samples.append(appearance.sample(part.tracklets, looks, lift, person, visit, part.together))
    if not samples:
        return Appearance()
    return Appearance.measured(samples, hubness, c.HELD_SELECTION * guessed, held_out=True)


def labelled_visits(
    ids: Any, cameras: Any, times: Any, boxes: Any, box_format: str
) -> tuple[Timeline, Joined] | None:
    """The visits that `fit`'s times show: one person's crops in one camera, with no long gap."""
    if times is None:
        if boxes is not None:
            raise ValueError("boxes need times")
        return None
    count = np.size(ids)
    person = numbered(labels(ids, count, "ids"))
    given = labels("" if cameras is None else cameras, count, "cameras")
    names, camera = np.unique(given, return_inverse=True)
    ends = crop_times(times, count), crop_boxes(boxes, count, box_format)
    crops = split_at_gaps(Tracklets.of(camera, person, *ends))
    visits, first = crops.joined(crops.track), np.unique(crops.track, return_index=True)[1]
    return Timeline(visits, names.tolist()), Joined(visits.track, person[first])


def labelled_evidence(
    training: TrainingSet, held_out: list[HeldOut], visits: tuple[Timeline, Joined] | None
) -> tuple[Evidence, dict[str, Any]]:
    """For `fit`, with what it adds to the report."""
    first = np.unique(training.track, return_index=True)[1]
    every = np.arange(len(first))
    tracks = Tracklets.of(training.camera[first], every, np.zeros(len(first)))
    own = Timeline(tracks, (), timed=False), Joined(every, training.person[first])
    looking = measure_appearance(held_out, *own, training.track, guessed=False)
    evidence = model_evidence(looking, *(visits or own), guessed=False)
    return evidence, reported(evidence, *(visits or own))


def reported(evidence: Evidence, timeline: Timeline, joined: Joined) -> dict[str, Any]:
    """For `Model.report`."""
    if not timeline.timed:
        return {}
    visits = timeline.tracklets.joined(joined.visit)
    return {"transits": usual_times(visits, joined.of_visits, evidence.transits)}
