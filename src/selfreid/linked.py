"""Who each box of some recordings is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from selfreid.arrays import Ints
from selfreid.identities.counting import people_of_boxes
from selfreid.identities.evidence import Limit
from selfreid.identities.routes import Routes
from selfreid.identities.tracklets import NOBODY
from selfreid.model import Model
from selfreid.recorded import Looks, Recorded
from selfreid.threads import blas_threads


class Linked(NamedTuple):
    """`people` has each box's person, from 1, or `NOBODY`. `seen` is what decided them."""

    recorded: Recorded
    people: Ints
    seen: Looks | None


def link(
    recorded: Recorded, model: Model | None, limit: Limit, routes: Routes, adapt: bool = True
) -> Linked:
    """With no `model`, the recordings teach their own metric."""
    if (seen := recorded.looks(model, limit, adapt)) is None:
        return Linked(recorded, np.full(len(recorded.own_rows), NOBODY), None)
    timeline, tracklet, looks, bias, evidence = seen[:5]
    with blas_threads(recorded.workers):
        person = timeline.join(looks, bias, evidence, limit, routes).person
    people = people_of_boxes(timeline.tracklets, looks, person, recorded.boxes, tracklet)
    return Linked(recorded, people, seen)
