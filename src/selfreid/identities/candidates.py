"""Weighing live tracks against the people who are remembered."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints, among
from selfreid.embedding import light
from selfreid.embedding.linkage import cosines, directions
from selfreid.identities import constants as c
from selfreid.identities.evidence import Evidence, Limit, Pairs, continuation
from selfreid.identities.following import TrackState
from selfreid.identities.memory import Memory
from selfreid.identities.routes import Rules
from selfreid.identities.tracklets import Tracklets
from selfreid.identities.transits import Visits

_NEAREST, _LATEST = 24, 96  # looks that a track is weighed against: by likeness, and by time
_USUAL_LIKENESS = 0.8  # of a tracklet and its own person, where its track has not shown it


class Claims(NamedTuple):
    """(tracks, candidates): slots of the memory, with -inf odds for those who cannot be meant."""

    person: Ints
    odds: Array
    allowed: Bools
    distance: Array


class Probes(NamedTuple):
    """Tracks of one camera with their present looks, and that camera's numbers."""

    tracks: Sequence[TrackState]
    looks: Floats
    bias: Floats
    camera: int
    place: Ints


def track_key(name: int | str) -> int:
    return 1 + zlib.crc32(str(name).encode(errors="replace"))


def claims(
    probes: Probes,
    memory: Memory,
    evidence: Evidence,
    limit: Limit,
    rules: Rules,
    oldest: float,
    rival_segments: list[int],
) -> Claims:
    """The evidence for each track's likeliest people, of those who were seen since `oldest`.

    The visits of `rival_segments` are themselves in question, and count for nothing unless they
    began well before the track did.
    """
    tracks, appearance = probes.tracks, evidence.appearance
    live = (memory.owner >= 0) & (memory.last[memory.owner] >= oldest)
    cosine = cosines(probes.looks, memory.looks)
    rows = _shortlist(
        np.where(live, cosine + appearance.hubness / 2 * memory.bias, -9), live, memory
    )
    person, cosine = memory.owner[rows], np.take_along_axis(cosine, rows, 1)
    visits = memory.visits.take(person, axis=0)
    start, end = np.array([(t.start, t.last) for t in tracks]).T[:, :, None, None]
    rival = visits["start"] >= start - c.DOUBTING
    rival[rival] = among(visits["segment"][rival], rival_segments)
    known = (visits["camera"] >= 0) & ~rival

    here = known & (visits["camera"] == probes.camera)
    count = known.sum(axis=2)
    barred = (here & (visits["end"] >= start) & (visits["start"] <= end)).any(axis=2)
    if not rules.free:
        barred |= _forbidden(rules, visits, known, probes.camera, start, end)
    free = live[rows] & (count > 0) & ~barred

    rates = np.zeros(person.shape)
    if evidence.transits.cameras:
        theirs = Visits(visits["place"], visits["start"], visits["end"])
        each = evidence.transits.rate(theirs, Visits(probes.place[:, None, None], start, end))
        rates = (each * known).sum(axis=2) / np.maximum(count, 1) * free
    gap = start - visits["end"]
    occluded = np.array([[t.hidden / t.crops] for t in tracks])
    follows = visits["track"] == np.array([track_key(t.name) for t in tracks])[:, None, None]
    near = here & (gap > 0) & (gap <= np.where(follows, c.TRACK_GAP, c.REACH))
    carried = _continuing(probes, visits, near, follows, person, cosine)
    pairs = Pairs(
        cosine,
        probes.bias[:, None] + memory.bias[rows],
        here.sum(axis=2) / np.maximum(count, 1),
        occluded,
        rates,
        carried,
        carried * (occluded < 0.5),
        c.CROWD + live.sum() - (live[rows] & ~free).sum(axis=1, keepdims=True),
        rates.sum(axis=1, keepdims=True),
        light.penalty(
            light.marks(probes.looks)[:, None], light.marks(memory.looks[rows, -light.MARKS :])
        )
        if evidence.marked
        else 0.0,
    )
    odds, allowed = evidence.weigh(pairs, limit)
    return Claims(person, np.where(free, odds, -np.inf), allowed & free, pairs.distance)


def _shortlist(likeness: Array, live: Bools, memory: Memory) -> Ints:
    """Rows of the memory's looks for each track. Those seen lately may match on less likeness."""
    if likeness.shape[1] <= _NEAREST + _LATEST:
        return np.broadcast_to(np.arange(likeness.shape[1]), likeness.shape)
    last = np.where(live, memory.last[memory.owner], -np.inf)
    likeness[:, np.argpartition(last, -_LATEST)[-_LATEST:]] += 5
    return np.argpartition(likeness, -_NEAREST - _LATEST, axis=1)[:, -_NEAREST - _LATEST :]


def _forbidden(
    rules: Rules, visits: Array, known: Bools, camera: int, start: Array, end: Array
) -> Bools:
    earlier = visits["start"] <= start
    ends = np.where(known, visits["end"], -np.inf)
    straight = earlier & (ends == ends.max(axis=2, keepdims=True))
    a, b = np.where(earlier, visits["camera"], camera), np.where(earlier, camera, visits["camera"])
    gap = np.where(earlier, start - visits["end"], visits["start"] - end)
    length = np.where(earlier, end - start, visits["end"] - visits["start"])
    return np.asarray((known & rules.forbid(a, b, gap, length, straight)).any(axis=2))


def _continuing(
    probes: Probes, visits: Array, near: Bools, follows: Bools, person: Ints, cosine: Array
) -> Array:
    """The odds that each track carries on from each person's visits that are `near`."""
    odds, tracks = np.zeros(person.shape), probes.tracks
    at = np.nonzero(near)
    if not len(i := at[0]):
        return odds
    ended, blank = visits[at], np.zeros(len(i), np.int64)
    end, box, speed = ended["end"], ended["box"][:, None], ended["velocity"][:, None]
    a = Tracklets(blank, blank, end, end, box, speed, blank, blank, blank > 0)
    own = [(t.start, t.first_box, t.velocity, t.hidden / t.crops, t.unbroken) for t in tracks]
    start, box, speed, hidden, unbroken = (np.array(one)[i] for one in zip(*own, strict=True))
    b = Tracklets(blank, blank, start, start, box[:, None], speed[:, None], blank, hidden, unbroken)
    likeness = cosine[at[:2]] / _USUAL_LIKENESS
    for k, track in enumerate(tracks):
        if track.before is not None:
            along = float((directions(track.before[None])[0] * probes.looks[k]).sum())
            likeness[(i == k) & (person[at[:2]] == track.previous)] = track.steadiness(along)
    found = continuation(a, b, follows[at], likeness)
    np.maximum.at(odds, at[:2], found)
    return odds
