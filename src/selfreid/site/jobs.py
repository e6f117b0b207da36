"""What a site gives `study`, and what it gets back."""

from __future__ import annotations

from typing import NamedTuple

from selfreid.arrays import Bools, Bytes, Floats, Ints
from selfreid.identities.appearance import Appearance
from selfreid.identities.bonds import Bonds
from selfreid.identities.evidence import Limit
from selfreid.identities.routes import Routes
from selfreid.identities.tracklets import Tracklets
from selfreid.io.storage import InMemory
from selfreid.model import Model


class Lesson(NamedTuple):
    """`crops` are the `rows` of `codes`. Each is of a `tracklet`, and `fresh` until learned."""

    codes: Bytes
    rows: Ints
    crops: Tracklets
    tracklet: Ints
    fresh: Bools


class Job(NamedTuple):
    """`looks` and `person` are of rows of the log. `tracklets` and `bonds` of those `revised`."""

    model: bytes
    cameras: list[str]
    limit: Limit
    routes: Routes
    ttl: float
    looks: Floats
    person: Ints
    revised: Ints
    tracklets: Tracklets
    bonds: Bonds | None
    lesson: Lesson | None


class Result(NamedTuple):
    """A `model` to adopt, if any. If its space is new, `onward` leads there, and `looks` are in it.

    `bias` is of all the job's rows, and the rest is what `rejoined` gives for those revised.
    """

    model: bytes | None
    onward: Floats | None
    looks: Floats | None
    bias: Floats
    group: Ints
    counted: Bools
    appearance: Appearance


def packed(model: Model) -> bytes:
    model.save(contents := InMemory("the site's model"))
    return contents.getvalue()


def unpacked(contents: bytes) -> Model:
    return Model.load(InMemory("the site's model", contents))
