"""All that live tracks are weighed by: a model's space and evidence, and the user's rules."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Floats
from selfreid.embedding.linkage import directions
from selfreid.embedding.space import Space
from selfreid.identities.candidates import Claims, Probes, claims
from selfreid.identities.company import Company
from selfreid.identities.evidence import Evidence, Limit
from selfreid.identities.following import TrackState
from selfreid.identities.memory import Memory
from selfreid.identities.routes import Routes

_TRACKS_AT_ONCE = 128


class Scales:
    """`company` corrects the evidence as the site runs."""

    def __init__(self, space: Space, evidence: Evidence, limit: Limit, routes: Routes) -> None:
        self.space, self.evidence, self.limit, self.routes = space, evidence, limit, routes
        self.company = Company(evidence.appearance)
        self._rules = routes.among([], evidence.transits)

    def bias(self, looks: Floats) -> Floats:
        bias = self.space.bias_of(looks)
        return np.zeros(len(looks), np.float32) if bias is None else bias

    def probes(self, tracks: list[TrackState], memory: Memory) -> Probes:
        """Of tracks of one camera."""
        name, cameras, transits = tracks[0].camera, memory.cameras, self.evidence.transits
        camera = cameras.setdefault(name, len(cameras))
        if len(self._rules.at_once) != len(cameras):
            self._rules = self.routes.among(list(cameras), transits)
        looks = directions(np.array([track.piece for track in tracks]))
        boxes = np.array([(t.first_box, t.first_box * np.nan) for t in tracks])
        zeros = np.zeros(len(tracks))
        place = transits.visits(transits.numbers([name]).repeat(len(tracks)), zeros, zeros, boxes)
        return Probes(tracks, looks, self.bias(looks), camera, place.place)

    def claims(self, probes: Probes, memory: Memory, oldest: float) -> Claims:
        """On the people who have been seen since `oldest`."""
        tracks, looks, bias, camera, place = probes
        if not memory.slots:
            return Claims(*(np.zeros((len(tracks), 0), kind) for kind in "qd?d"))
        evidence = self.evidence._replace(appearance=self.company.appearance)
        segments, parts = [track.segment for track in tracks], []
        for first in range(0, len(tracks), _TRACKS_AT_ONCE):
            some = slice(first, first + _TRACKS_AT_ONCE)
            part = Probes(tracks[some], looks[some], bias[some], camera, place[some])
            parts.append(claims(part, memory, evidence, self.limit, self._rules, oldest, segments))
        return Claims(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
