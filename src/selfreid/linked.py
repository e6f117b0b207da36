"""Who each box of some recordings is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from selfreid.arrays import Ints
from selfreid.corrections.learning import parted, taught
from selfreid.corrections.placed import Corrections
from selfreid.identities.bonds import Bonds
from selfreid.identities.counting import people_of_boxes, scraps
from selfreid.identities.evidence import Limit
from selfreid.identities.groups import Groups
from selfreid.identities.joining import Joined
from selfreid.identities.routes import Routes
from selfreid.identities.tracklets import NOBODY
from selfreid.model import Model
from selfreid.recorded import Looks, Recorded
from selfreid.threads import blas_threads


class Reasons(NamedTuple):
    """How the tracklets of `seen`, as corrections left them, were joined."""

    seen: Looks
    limit: Limit
    bonds: Bonds
    joined: Joined
    groups: Groups


class Linked(NamedTuple):
    """`people` has each box's person, from 1, or `NOBODY`. `seen` is before any corrections."""

    recorded: Recorded
    people: Ints
    seen: Looks | None
    reasons: Reasons | None = None


def link(
    recorded: Recorded,
    model: Model | None,
    limit: Limit,
    routes: Routes,
    adapt: bool = True,
    corrections: Corrections | None = None,
) -> Linked:
    """With no `model`, the recordings teach their own metric."""
    return join(recorded, recorded.looks(model, limit, adapt), limit, routes, corrections)


def join(
    recorded: Recorded,
    seen: Looks | None,
    limit: Limit,
    routes: Routes,
    corrections: Corrections | None = None,
) -> Linked:
    """The part of `link` that follows reading the recordings."""
    now, bonds, vouched = seen, None, None
    if seen and corrections:
        now = parted(seen, recorded.boxes, corrections.pieces())
    if now is None:
        return Linked(recorded, np.full(len(recorded.own_rows), NOBODY), seen)
    timeline, tracklet, looks, bias, evidence = now[:5]
    with blas_threads(recorded.workers):
        if corrections:
            bonds, vouched = corrections.bonds(tracklet)
            person = timeline.join(looks, bias, evidence, limit, routes).person
            looks, parting = taught(now, bonds, person), np.concatenate(bonds.different)
            # Being parted from someone makes no scrap a person, and no person a scrap.
            vouched = np.append(
                vouched, parting[~scraps(timeline.tracklets, person)[person[parting]]]
            )
        joined, groups = timeline.grouped(looks, bias, evidence, limit, routes, bonds)
    people = people_of_boxes(
        timeline.tracklets, looks, joined.person, recorded.boxes, tracklet, vouched
    )
    reasons = Reasons(now._replace(looks=looks), limit, bonds or Bonds(), joined, groups)
    return Linked(recorded, people, seen, reasons)
