"""Linking a whole recording, where the surest joins can be made first."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid.arrays import finite_number
from selfreid.embedding.linkage import directions
from selfreid.identities import constants as c
from selfreid.identities.checks import crop_boxes, evidence_of, label
from selfreid.identities.counting import numbered_as_they_appear
from selfreid.identities.evidence import Limit
from selfreid.identities.joining import Timeline
from selfreid.identities.routes import Routes
from selfreid.identities.tracklets import Tracklets, velocity, views
from selfreid.state import state
from selfreid.threads import blas_threads

if TYPE_CHECKING:
    from selfreid.model import Model

_NO_BOX = np.full((1, 4), np.nan, np.float32)


class Track(NamedTuple):
    """Embeddings (m, dim) of some of a track's crops, and its first and last time in seconds.

    `boxes` (k, 4) are some of its boxes as left, top, right and bottom, from first to last.
    """

    camera: Any
    embeddings: Any
    start: float
    end: float
    boxes: Any = None


def cluster(
    model: Model,
    tracks: Iterable[Track],
    *,
    false_accept: float = c.FALSE_ACCEPT,
    max_distance: float | None = None,
    transit: Any = None,
    overlapping: Any = None,
) -> list[int | None]:
    """A person for each track, numbered from 1 as they first appear; None if it has no usable row.

    The keywords are those of `Identities`.
    """
    limit, routes = Limit.checked(false_accept, max_distance), Routes(transit, overlapping)
    evidence, space = evidence_of(model, limit), state(model).space
    people: list[int | None] = []
    found, dim = [], space.dim
    for number, track in enumerate(tracks):
        people.append(None)
        try:
            camera, embeddings, start, end, boxes = Track(*track)
            start, end = finite_number(start, "start"), finite_number(end, "end")
            if end < start:
                raise ValueError(f"end, {end}, is before its start, {start}")
            camera, rows = label(camera, "camera"), space.rows(embeddings, "embeddings", dim)
            given = _NO_BOX
            if boxes is not None and len(boxes):
                given = crop_boxes(
                    np.reshape(boxes, (-1, np.shape(boxes)[-1])), np.size(boxes) // 4, "xyxy"
                )[:, 0]
            if usable := np.count_nonzero(space.usable(rows, "embeddings")):
                look, dim = directions(rows[:, : space.width]).sum(axis=0), rows.shape[1]
                found.append(((start, end), camera, number, usable, look, given[[0, -1]]))
        except (TypeError, ValueError) as error:
            raise type(error)(f"track {number}: {error}") from None
    if not found:
        return people

    found.sort(key=lambda one: one[:3])  # so that the order of the tracks changes nothing
    times, cameras, numbers, crops, looks, ends = map(np.array, zip(*found, strict=True))
    names, cameras = np.unique(cameras, return_inverse=True)
    seconds, looks = times[:, 1] - times[:, 0], directions(looks)
    tracklets = Tracklets.of(cameras, np.arange(len(found)), times, ends)._replace(
        velocity=velocity(ends[:, 0], ends[:, 1], seconds)[:, None].repeat(2, axis=1),
        weight=views(crops, seconds, 0),
    )
    with blas_threads(1):
        timeline = Timeline(tracklets, names.tolist(), cut=False)
        bias = space.bias_of(looks)
        evidence = timeline.checked(evidence, looks, bias)
        person = timeline.join(looks, bias, evidence, limit, routes).person
    for number, one in zip(
        numbers, numbered_as_they_appear(person, times[:, 0]).tolist(), strict=True
    ):
        people[number] = one
    return people
