"""Learning who is who with no labels.

A metric learned from tracklets alone knows how a person varies from moment to moment. Each round
joins the tracklets, and then learns the metric and the evidence again from the people so guessed,
until the people stop changing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.linkage import directions
from selfreid.identities import appearance, neighbours
from selfreid.identities import constants as c
from selfreid.identities.cutting import cut_at_changes
from selfreid.identities.evidence import Evidence
from selfreid.identities.joining import Joined, Timeline
from selfreid.identities.measuring import learn_prior
from selfreid.identities.tracklets import Tracklets
from selfreid.learning.groups import averaging, chunks, numbered, turns
from selfreid.learning.regrouping import Regrouping, centred_sketch
from selfreid.learning.training_set import TrainingSet
from selfreid.progress import shown

MOST_ROUNDS = 10
SETTLED = 0.01  # the share of tracklets that may still change people in the last round
_FIRST_RETURNING = 0.2
_PART = 4  # visits
_HUB_REFERENCES, _HUB_NEAREST = 2000, 10


class Learned(NamedTuple):
    """Each crop's tracklet, and the last round's looks, biases, evidence and people."""

    timeline: Timeline
    tracklet: Ints
    looks: Floats
    bias: Array
    evidence: Evidence
    joined: Joined
    rounds: int


def self_train(
    crops: Tracklets, rows: Ints, training: TrainingSet, timed: bool, progress: bool | None
) -> Learned:
    """`training` has the `rows` of `crops`, with each track as a person."""
    sketch = centred_sketch(training)
    tracklets, tracklet = cut_at_changes(crops, rows, sketch)
    metric = Regrouping(sketch, tracklet[rows], training)
    del sketch
    timeline = Timeline(tracklets, training.camera_names, timed=timed)
    track = numbered(tracklets.track)
    joined, taught = Joined(track, track), np.arange(len(track))
    earlier: list[Ints] = []
    for done in shown(range(MOST_ROUNDS), "joining tracks", progress):
        people = int(joined.person.max()) + 1
        looks = directions(metric.embedded(taught, _unseen(people)))
        hubness = appearance.hubness(people)
        bias = bias_among(looks, joined)
        lift = hubness / 2 * bias
        sample = appearance.sample(
            timeline.tracklets, looks, lift, joined.person, joined.visit, timeline.together
        )
        looking = appearance.Appearance.measured([sample], hubness, c.SELECTION, held_out=False)
        guess = joined if done else _mutually_nearest(timeline, looks, lift, track)
        transits, returning = learn_prior(timeline, guess, guessed=True)
        if not done and transits.routes.size:  # most pairs at odd times are strangers
            returning *= _FIRST_RETURNING
        evidence = Evidence(looking, transits, returning)
        joined = timeline.join(looks, bias, evidence, None)
        # An occluded tracklet would teach that its two people are alike.
        alone = timeline.tracklets.occluded > 0.5
        taught = numbered(np.where(alone, len(track) + np.arange(len(track)), joined.person))
        if any(_changed(before, joined.person) < SETTLED for before in earlier):
            break
        earlier.append(joined.person)
    return Learned(timeline, tracklet, looks, bias, evidence, joined, done + 1)


def _unseen(people: int) -> float:
    """For `Fisher.solve`. Among a few people, the strongest directions are just those people."""
    return float(np.interp(appearance.hubness(people), (0, 1), c.UNSEEN))


def _mutually_nearest(timeline: Timeline, looks: Floats, lift: Array, track: Ints) -> Joined:
    """Tracks paired with their nearest in another camera, if they are its nearest too.

    Many such pairs are strangers, but those that are not show when people pass between cameras.
    """
    means, lift = averaging(track) @ looks, averaging(track) @ lift
    camera = timeline.tracklets.joined(track).camera
    every = np.arange(len(means))
    nearest, best = every.copy(), np.full(len(means), -np.inf)
    i, j = neighbours.alike_across(means, lift, camera)
    likeness = np.einsum("ij,ij->i", means[i], means[j]) + lift[j]
    np.maximum.at(best, i, likeness)
    nearest[i[likeness == best[i]]] = j[likeness == best[i]]
    person = np.where(nearest[nearest] == every, np.minimum(nearest, every), every)
    return Joined(track, numbered(person)[track])


def _parts(joined: Joined) -> Ints:
    """Each tracklet's person, with those who have very many visits dealt into several.

    They may be lookalikes joined in error, who must still count as a crowd, or they would draw in
    more with every round.
    """
    person = joined.of_visits
    return numbered(person, turns(person) // _PART)[joined.visit]


def bias_among(looks: Floats, joined: Joined) -> Array:
    """As `Model.bias`, against one tracklet of each of the other people."""
    person = _parts(joined)
    shuffled = np.random.default_rng(0).permutation(len(person))
    some = np.sort(np.unique(person[shuffled], return_index=True)[1])[:_HUB_REFERENCES]
    references, theirs = looks[shuffled[some]], person[shuffled[some]]
    count, bias = min(_HUB_NEAREST, len(some) - 1), np.zeros(len(looks), np.float32)
    for chunk in chunks(len(looks), 256) if count else ():
        cosine = looks[chunk] @ references.T
        cosine[person[chunk, None] == theirs] = -1
        bias[chunk] = 1 - np.partition(cosine, -count, axis=1)[:, -count:].mean(axis=1)
    return bias


def _changed(before: Ints, after: Ints) -> float:
    """The share of tracklets that are not with the greater part of their former or new group."""
    both = numbered(before, after)
    sizes, first = np.bincount(both), np.unique(both, return_index=True)[1]
    kept = len(both)
    for side in (before[first], after[first]):
        largest = np.zeros(side.max() + 1, np.int64)
        np.maximum.at(largest, side, sizes)
        kept = min(kept, int(largest.sum()))
    return 1 - kept / len(both)
