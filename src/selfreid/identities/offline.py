"""Linking a whole recording, where the surest joins can be made first.

This is average linkage. Only each track's nearest few propose joins, so memory grows with the
number of tracks and not with its square.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid._kernels import follow
from selfreid.arrays import Array, Floats, finite_number
from selfreid.identities.checks import label
from selfreid.identities.limits import FALSE_ACCEPT, Limits, Strictness
from selfreid.identities.site import Site, slack
from selfreid.linkage import directions, track_bias, track_distances

if TYPE_CHECKING:
    from selfreid.model import Model
    from selfreid.space import Space

NEIGHBOURS = 24
ROUNDS = 3
_DISTANCES_AT_ONCE = 1 << 20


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
    looks, visits, count = _summarised(model.space, tracks)
    people: list[int | None] = [None] * count
    if not visits:
        return people

    bias = track_bias(model.space, looks)
    groups = [_Group(*parts) for parts in zip(looks, bias.tolist(), visits, strict=True)]
    pairs, distances = _neighbours(looks, bias, strictness.among(1).loosest)
    # The rate is shared among the other people, whose number is known better after each round.
    for _ in range(ROUNDS):
        limits = strictness.among(len(set(groups)) - 1)
        _join(groups, pairs[distances <= limits.loosest].tolist(), limits, site)
    for number, group in enumerate(sorted(set(groups), key=lambda g: g.visits[0]), 1):
        for visit in group.visits:
            people[visit.track] = number
    return people


class _Visit(NamedTuple):
    start: float
    end: float
    camera: str
    track: int


def _summarised(space: Space, tracks: Iterable[Track]) -> tuple[Floats, list[_Visit], int]:
    """The direction and the visit of each track that has a usable row, and the number of all."""
    sums, visits, count, dim = [], [], 0, space.dim
    for camera, embeddings, start, end in tracks:
        try:
            start, end = finite_number(start, "start"), finite_number(end, "end")
            if end < start:
                raise ValueError(f"end, {end}, is before its start, {start}")
            visit = _Visit(start, end, label(camera, "camera"), count)
            rows = space.rows(embeddings, "embeddings", dim)
            usable = space.usable(rows, "embeddings")
        except (TypeError, ValueError) as error:
            raise type(error)(f"track {count}: {error}") from None
        if 1 in usable.tobytes():  # several times quicker than `any` for a few rows
            dim = rows.shape[1]
            sums.append(np.zeros(space.width or dim, np.float32))
            follow.add_directions(rows, sums[-1])
            visits.append(visit)
        count += 1
    return directions(np.array(sums, ndmin=2)), visits, count


class _Group:
    """Tracks that have been joined. Once it has joined another, `into` leads to the result."""

    __slots__ = ("bias", "cameras", "into", "look", "visits")

    def __init__(self, look: Floats, bias: float, visit: _Visit) -> None:
        self.look, self.bias = look, bias  # sums over its tracks
        self.visits = [visit]
        self.cameras = {visit.camera: 1}  # how many tracks each saw
        self.into: _Group | None = None

    def root(self) -> _Group:
        root = self
        while root.into:
            root = root.into
        return root

    def excess(self, other: _Group, limits: Limits) -> float:
        """The mean, over pairs of their tracks, of the distance less its limit."""
        ours, theirs = len(self.visits), len(other.visits)
        limit = 0.0
        for a, m in self.cameras.items():
            for b, n in other.cameras.items():
                limit += m * n * limits.of(a, b)
        alike = follow.product(self.look, other.look)
        return 2 - (2 * alike + limit) / (ours * theirs) - self.bias / ours - other.bias / theirs

    def absorb(self, other: _Group, site: Site) -> bool:
        """Join `other` to this, unless no one person could have made all their visits."""
        visits = sorted(self.visits + other.visits)
        seen: dict[str, float] = {}
        for start, end, camera, _ in visits:
            if not site.allows(seen, camera, start, slack(end - start)):
                return False
            seen[camera] = end
        self.look, self.bias = self.look + other.look, self.bias + other.bias
        self.visits, other.into = visits, self
        for camera, count in other.cameras.items():
            self.cameras[camera] = self.cameras.get(camera, 0) + count
        return True


def _neighbours(looks: Floats, bias: Floats, limit: float) -> tuple[Array, Floats]:
    """Pairs (n, 2) of each track and its nearest earlier ones within `limit`, and distances."""
    pairs, found = [], []
    step = min(max(16, _DISTANCES_AT_ONCE // len(looks)), 256)
    for start in range(0, len(looks), step):
        stop = min(start + step, len(looks))
        distances = track_distances(looks[start:stop], bias[start:stop], looks[:stop], bias[:stop])
        distances[:, start:][~np.tri(stop - start, k=-1, dtype=bool)] = np.inf
        near = distances <= limit
        if len(crowded := np.flatnonzero(np.count_nonzero(near, axis=1) > NEIGHBOURS)):
            nearest = np.argpartition(distances[crowded], NEIGHBOURS - 1)[:, :NEIGHBOURS]
            near[crowded] = False
            near[crowded[:, None], nearest] = True
        later, earlier = np.divmod(np.flatnonzero(near), stop)
        pairs.append(np.column_stack([start + later, earlier]))
        found.append(distances[later, earlier])
    return np.vstack(pairs), np.hstack(found)


def _join(groups: list[_Group], pairs: list[list[int]], limits: Limits, site: Site) -> None:
    """Join the groups of `pairs` of tracks, surest first. `groups` has each track's group."""
    queue: list[tuple[float, int, int, int]] = []
    offered: set[tuple[_Group, _Group, int]] = set()

    def offer(i: int, j: int, a: _Group, b: _Group) -> None:
        size = len(a.visits) + len(b.visits)  # which changes whenever either group does
        if (a, b, size) not in offered and (b, a, size) not in offered:
            offered.add((a, b, size))
            if (excess := a.excess(b, limits)) <= 0:
                heapq.heappush(queue, (excess, i, j, size))

    for i, j in pairs:
        if groups[i] is not groups[j]:
            offer(i, j, groups[i], groups[j])
    while queue:
        _, i, j, size = heapq.heappop(queue)
        a, b = groups[i].root(), groups[j].root()
        if a is b:
            continue
        if size != len(a.visits) + len(b.visits):
            offer(i, j, a, b)
        elif len(a.visits) >= len(b.visits):
            a.absorb(b, site)
        else:
            b.absorb(a, site)
    groups[:] = [group.root() for group in groups]
