"""Making the live linker remember people as the log has them: at a start, or after a change."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array, Bools
from selfreid.identities.candidates import track_key
from selfreid.identities.constants import TRACK_GAP
from selfreid.identities.memory import NO_VISIT
from selfreid.identities.sighting import Sighting
from selfreid.learning.groups import numbered
from selfreid.site.running import Running

_SLIGHT = 1e-3  # the weight of a tracklet that stands for its person only if no other does


def recall(site: Running) -> None:
    """The log must be settled. Tracks in view go on as the people whom it now says they are."""
    linker, log = site.linker, site.log
    live = dict(sorted(site.recorder.pieces(), key=lambda pair: -pair[0].last))
    rows, slots = log.rows, {track: (track.person, track.previous) for track in site.linker.every()}
    at, held = log.find(np.array([piece.id for piece in live.values()], np.int64))
    people, pins = np.zeros((2, len(live)), np.int64)
    people[held], pins[held] = rows["person"][at], rows["pinned"][at]

    behind = site.behind(rows)
    recent = rows["counted"] & (rows["end"] - behind >= site.now - linker.spans.ttl)
    known, latest = np.unique(rows["person"][recent][::-1], return_index=True)
    known = known[np.argsort(latest)[: linker.spans.max_people]]
    wanted = np.isin(rows["person"], np.append(known, people))
    undecided = np.isin(rows["segment"], [track.segment for track in live if track.open])
    _fill(site, wanted & (rows["person"] != 0), undecided, behind)

    memory, taken = linker.memory, set()
    own = rows[np.isin(rows["track"], [piece.track for piece in live.values()])]
    for track in slots:
        track.person, track.previous, track.trusted = None, None, False
    for (track, piece), person, pin in zip(live.items(), people.tolist(), pins, strict=True):
        piece.person, piece.pinned, place = person, pin, (track.camera, person)
        if slots[track][0] is not None and place not in taken:
            track.person = memory.slots.get(person)
            taken.add(place)
        if track.open and slots[track][1] is not None:
            before = own["person"][(own["track"] == piece.track) & (own["segment"] < track.segment)]
            track.previous = memory.slots.get(int(before[before != 0][-1:].sum()))
        slot = track.previous if track.person is None else track.person
        if slot is not None and track.sighting and track.sighting.person != memory.ids[slot]:
            confidence, track.founded = track.sighting.confidence, False
            track.sighting = Sighting(int(memory.ids[slot]), "matched").sure(confidence)
    for track, (person, _) in slots.items():
        track.before = None if track.previous is None else track.before
        if person is not None and track.person is None:
            linker.restart(track)
    for pace in site.paces.values():
        pace.interrupt()
    linker.make_room(0)


def _fill(site: Running, wanted: Bools, undecided: Bools, behind: Array) -> None:
    linker, log = site.linker, site.log
    rows, which = log.rows, np.flatnonzero(wanted)
    unknown = which[np.isnan(rows["bias"][which])]
    rows["bias"][unknown] = linker.scales.bias(log.looks[unknown])

    # People whom a user has merged may look nothing alike, so they keep a look each.
    person = rows["person"][which]
    look = numbered(person, np.where(rows["pinned"][which], rows["pinned"][which], person))
    doubtful = (undecided | (rows["occluded"] >= 0.5) | ~rows["counted"])[which]
    weights = rows["weight"][which] * np.where(doubtful, _SLIGHT, 1)
    totals = np.bincount(look, weights).astype(np.float64)
    shares, owners = weights / totals[look], np.zeros(len(totals), np.int64)
    owners[look] = person
    bias = np.bincount(look, shares * rows["bias"][which]).astype(np.float32)

    runs, transits = log.runs(wanted, rows["segment"] * undecided), linker.scales.evidence.transits
    joined, visits = log.joined(runs), np.full(len(runs.first), NO_VISIT)
    for name in ("camera", "segment", "start", "end"):
        visits[name] = joined[name] - (behind[runs.first] if name in ("start", "end") else 0)
    cameras = transits.numbers(list(log.cameras))[joined["camera"]]
    visits["place"] = transits.visits(
        cameras, joined["start"], joined["end"], joined["boxes"]
    ).place
    visits["box"], visits["velocity"] = joined["boxes"][:, 1], joined["velocity"][:, 1]
    for at in np.flatnonzero(visits["end"] >= site.now - TRACK_GAP).tolist():
        visits["track"][at] = track_key(log.tracks[joined["track"][at]])
    linker.memory.looks[:] = 0
    linker.memory.fill(
        owners, log.summed(which, look, shares), bias, totals, joined["person"], visits
    )
