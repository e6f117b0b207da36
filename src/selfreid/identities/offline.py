"""Linking a whole recording, where the surest joins can be made first."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid._kernels import follow, link
from selfreid.arrays import Floats, finite_number
from selfreid.embedding.linkage import directions, track_bias, track_distances
from selfreid.identities.checks import label, usable_rows
from selfreid.identities.limits import FALSE_ACCEPT, Strictness
from selfreid.identities.site import Site
from selfreid.state import state

if TYPE_CHECKING:
    from selfreid.embedding.space import Space
    from selfreid.model import Model

ROUNDS = 3
_DISTANCES_AT_ONCE = 1 << 20

Visit = tuple[float, float, str, int]  # a track's start, end, camera and number


class Track(NamedTuple):
    """Embeddings (m, dim) of some of a track's crops, and its first and last time in seconds."""

    camera: Any
    embeddings: Any
    start: float
    end: float


def cluster(
    model: Model,
    tracks: Iterable[Track],
    *,
    false_accept: float = FALSE_ACCEPT,
    max_distance: float | None = None,
    transit: Any = None,
    overlapping: Any = (),
) -> list[int | None]:
    """A person for each track, numbered from 1 as they first appear; None if it has no usable row.

    The keywords are those of `Identities`.
    """
    strictness, site = Strictness(model, false_accept, max_distance), Site(transit, overlapping)
    looks, visits, count = _summarised(state(model).space, tracks)
    people: list[int | None] = [None] * count
    if not visits:
        return people

    bias = track_bias(state(model).space, looks)
    groups, loosest = link.Groups(looks, bias, visits, site), strictness.among(1).loosest
    # Half of each step's own square of distances is wasted, so there are several steps.
    step = max(min(_DISTANCES_AT_ONCE // len(looks), len(looks) // 6), 48)
    for start in range(0, len(looks), step):
        some, earlier = slice(start, start + step), slice(start + step)
        distances = track_distances(looks[some], bias[some], looks[earlier], bias[earlier])
        groups.propose(distances, start, loosest)
    # The rate is shared among the other people, whose number is known better after each round.
    for _ in range(ROUNDS):
        groups.join(strictness.among(groups.count - 1))
    for number, group in enumerate(sorted(groups.visits()), 1):
        for _, _, _, track in group:
            people[track] = number
    return people


def _summarised(space: Space, tracks: Iterable[Track]) -> tuple[Floats, list[Visit], int]:
    """The direction and the visit of each track that has a usable row, and the number of all."""
    sums, visits, count, dim = [], [], 0, space.dim
    for camera, embeddings, start, end in tracks:
        try:
            start, end = finite_number(start, "start"), finite_number(end, "end")
            if end < start:
                raise ValueError(f"end, {end}, is before its start, {start}")
            visit = start, end, label(camera, "camera"), count
            rows = space.rows(embeddings, "embeddings", dim)
            usable = usable_rows(space, rows)
        except (TypeError, ValueError) as error:
            raise type(error)(f"track {count}: {error}") from None
        if 1 in usable.tobytes():  # several times quicker than `any` for a few rows
            dim = rows.shape[1]
            sums.append(follow.direction_sum(rows, space.width or dim))
            visits.append(visit)
        count += 1
    return directions(np.array(sums, ndmin=2)), visits, count
