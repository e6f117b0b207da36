"""How likely two visits are to be one person, given only their cameras, paths and times.

A visit is one person's unbroken stay in one camera. A path is a usual way through a camera's
picture, from where people enter to where they leave. A place is a camera, or one of its paths.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.identities.tracklets import centres

if TYPE_CHECKING:
    from selfreid.io.storage import Stored

PATHS = 4  # in a camera, at most
SLOTS = PATHS + 1  # a camera's places: itself, and then its paths
# Bins of the time between two visits: 1.6 s wide near zero, and 13% wide from a minute to 5 hours.
MIDDLE, BINS = 60, 121
_PER_E_FOLD, _SECONDS = 7.5, 12.0
EDGES = _SECONDS * np.sinh((np.arange(1, BINS) - MIDDLE - 0.5) / _PER_E_FOLD)
_STRIDE = 1 << 20  # of a route's first place, in its key


class Visits(NamedTuple):
    """Each visit's place, or a negative number in an unknown camera, and its times."""

    place: Ints
    start: Array
    end: Array

    def take(self, which: Any) -> Visits:
        return Visits(self.place[which], self.start[which], self.end[which])


class Transits(NamedTuple):
    """What a site's times have taught. With no cameras, it says nothing.

    `offsets` are how far each camera's clock seems to be ahead. `paths` (cameras, PATHS, 4) has
    the first and last centre of each path, or inf. `rates` has a row for all other routes, and then
    one for each of the rising keys `routes`: the share of pairs of visits in each bin that are one
    person, beyond those who come back at any time.
    """

    cameras: tuple[str, ...] = ()
    offsets: Array = np.zeros(0)
    paths: Floats = np.zeros((0, PATHS, 4), np.float32)
    routes: Ints = np.zeros(0, np.int64)
    rates: Floats = np.zeros((1, BINS), np.float32)

    def numbers(self, cameras: Sequence[str]) -> Ints:
        """Each camera's number here, or -1."""
        known = {name: number for number, name in enumerate(self.cameras)}
        return np.array([known.get(name, -1) for name in cameras], np.int64)

    def visits(self, camera: Ints, start: Array, end: Array, boxes: Array) -> Visits:
        """Visits on the site's one clock. A last box of NaN chooses a path by the first alone."""
        if not self.cameras:
            return Visits(camera * SLOTS, start, end)
        misses = np.nansum((self.paths[camera] - centres(boxes).reshape(-1, 1, 4)) ** 2, axis=2)
        known = np.isfinite(misses[:, 0]) & np.isfinite(boxes[:, 0]).all(axis=1) & (camera >= 0)
        offset = np.where(camera >= 0, self.offsets[camera], 0)
        return Visits(camera * SLOTS + known * (1 + misses.argmin(1)), start - offset, end - offset)

    def rate(self, a: Visits, b: Visits) -> Floats:
        """For each pair of visits."""
        return self.rates[self.row(a.place, b.place), bins(gaps(a, b))]

    def row(self, a: Ints, b: Ints) -> Ints:
        """Of `rates`: that of two paths if they have one, and otherwise of their cameras."""
        found = np.zeros(np.broadcast(a, b).shape, np.int64)
        for key in (route(camera_of(a), camera_of(b)), route(a, b)) if len(self.routes) else ():
            at = np.minimum(np.searchsorted(self.routes, key), len(self.routes) - 1)
            found = np.where(self.routes[at] == key, at + 1, found)
        return found

    def at_once(self, a: Ints, b: Ints) -> Bools:
        """Whether, by their own clocks, two cameras may well see one person at the same time."""
        if not self.cameras:
            return np.zeros(np.broadcast(a, b).shape, bool)
        row = self.row(a * SLOTS, b * SLOTS)
        usual = self.rates[row, MIDDLE] > 0.1 * self.rates.max(axis=1)[row]
        return (a >= 0) & (b >= 0) & ((row > 0) & usual | (self.offsets[a] != self.offsets[b]))

    def partners(self, visits: Visits) -> float:
        """The sum of a visit's rates with all the others, on average."""
        if not self.cameras:
            return 0.0
        some = np.arange(0, len(visits.place), len(visits.place) // 32 + 1)
        rates = self.rate(visits.take(some[:, None]), visits)
        rates[np.arange(len(some)), some] = 0
        return float(rates.sum(axis=1).mean())

    def fields(self) -> dict[str, Any]:
        return {"transit_cameras": list(self.cameras)}

    def arrays(self) -> dict[str, Array]:
        return {f"transit_{name}": getattr(self, name) for name in self._fields[1:]}

    @classmethod
    def restore(cls, stored: Stored) -> Transits:
        cameras = stored.field("transit_cameras", list)
        offsets = stored.array("transit_offsets", np.float64, len(cameras))
        paths = stored.array("transit_paths", np.float32, len(cameras), PATHS, 4, finite=False)
        routes = stored.array("transit_routes", np.int64, None)
        rates = stored.array("transit_rates", np.float32, len(routes) + 1, BINS)
        stored.require(
            all(type(name) is str for name in cameras)
            and ((np.abs(paths) < 1e15) | (paths == np.inf)).all()
            and 0 <= rates.min() <= rates.max() <= 1,
            "its transit times are out of range",
        )
        return cls(tuple(cameras), offsets, paths, routes, rates)


def gaps(a: Visits, b: Visits) -> Array:
    """The time from the end of `a` to the start of `b`: negative the other way, and 0 at once."""
    return np.maximum(b.start - a.end, 0) - np.maximum(a.start - b.end, 0)


def bins(seconds: Array) -> Ints:
    steps = np.rint(_PER_E_FOLD * np.arcsinh(seconds / _SECONDS))
    return np.minimum(np.maximum(steps, -MIDDLE), MIDDLE).astype(np.int64) + MIDDLE


def camera_of(place: Ints) -> Ints:
    return place - place % SLOTS


def route(a: Ints, b: Ints) -> Ints:
    return a * _STRIDE + b


def ends(key: int) -> tuple[int, int]:
    """The places of a `route`."""
    return divmod(key, _STRIDE)
