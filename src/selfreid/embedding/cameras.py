"""Each camera's mean, which is taken from every projection made for that camera."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from selfreid.arrays import UNCONFIRMED, Array, Floats, Ints, labels
from selfreid.embedding.adaptation import Follower, Mean
from selfreid.embedding.light import Lights
from selfreid.embedding.passers import Crop
from selfreid.io.storage import Stored

MAX_CAMERAS = 1000
ERROR_MARK = 0.3  # the doubt of `Lights`, for each unit of a mean's `error`


class Omitted:
    """The default of `camera`. It differs from None, which asks for the mean of all cameras."""

    def __repr__(self) -> str:
        return "<omitted>"


OMITTED = Omitted()


class CameraMeans:
    """`offsets` has a row for the mean of all cameras, then one for each of `names`.

    `spread` is the total variance of the projections of people whom the model has never seen.
    `lights` has the light that each row was taken in, if the model can read it.
    """

    def __init__(
        self,
        names: Sequence[str],
        offsets: Floats,
        spread: float = 1.0,
        lights: Lights | None = None,
        followers: Mapping[str, Follower] | None = None,
    ) -> None:
        self.names = tuple(names)
        self.offsets = offsets
        self.spread = max(float(spread), 1e-30)
        self.lights = lights
        self.followers = followers or {}
        self._rows = {name: row for row, name in enumerate(self.names, 1)}

    def row(self, camera: Any) -> int | None:
        """The row of `offsets` for all crops, or None if `camera` may be a label for each."""
        if camera is None or not self.names:
            return 0
        if camera is OMITTED:
            raise ValueError(
                f"this model has a mean for each camera: pass camera= as one of {self.names}, "
                "or camera=None for the mean of all"
            )
        if type(camera) not in (str, int):
            return None
        if (row := self._rows.get(name := str(camera))) is None:
            raise ValueError(
                f"camera {name!r} is not one of this model's, {self.names}: add it with `adapt`, "
                "or pass camera=None for the mean of all"
            )
        return row

    def rows(self, camera: Any, count: int) -> Ints | int:
        """The row of `offsets` for each of `count` crops, or one row for them all."""
        if (row := self.row(camera)) is not None:
            return row
        names, which = np.unique(labels(camera, count, "camera"), return_inverse=True)
        return np.array([self.row(name) for name in names.tolist()], np.int64)[which]

    def adapted(
        self,
        camera: str,
        raw: Floats,
        track_ids: Array | None,
        time: float | None,
        readings: Floats | None = None,
        boxes: Array | None = None,
    ) -> CameraMeans:
        """New means, in which `camera` has also seen the uncentred projections `raw`.

        A new camera starts from the mean of all, and is added even if `raw` is empty.
        """
        row, count = self._rows.get(camera, 0), len(raw)
        if row and not count:
            return self
        if not row and len(self.names) >= MAX_CAMERAS:
            raise ValueError(f"cannot add camera {camera!r}: the limit is {MAX_CAMERAS:,} cameras")
        follower = self.followers.get(camera) or Follower.starting(
            self._mean(row), bool(row and self.lights), self.spread
        )
        readings = np.zeros((count, 1), np.float32) if readings is None else readings
        tracks, places = ([None] * count if a is None else a.tolist() for a in (track_ids, boxes))
        crops = [
            Crop(
                one.copy(),
                reading.copy(),
                self._spread_in(reading),
                None if track == UNCONFIRMED else track,
                place,
            )
            for one, reading, track, place in zip(raw, readings, tracks, places, strict=True)
        ]
        follower = follower.after(crops, time)
        return self._with(camera, follower.mean(), {**self.followers, camera: follower})

    def aged(self, seconds: float, ttl: float) -> CameraMeans:
        """So many seconds later, holding nobody who has been unseen for longer than `ttl`."""
        if not self.followers:
            return self
        aged = {name: follower.aged(seconds, ttl) for name, follower in self.followers.items()}
        held = {name: follower for name, follower in aged.items() if follower.passers.people}
        means = CameraMeans(self.names, self.offsets, self.spread, self.lights, held)
        for name, follower in aged.items():
            if len(follower.passers.people) < len(self.followers[name].passers.people):
                means = means._with(name, follower.mean(), held)
        return means

    def forgotten(self) -> CameraMeans:
        """The same means, with nothing of single people."""
        return CameraMeans(self.names, self.offsets, self.spread, self.lights)

    def _spread_in(self, reading: Floats) -> float:
        return self.spread * (self.lights.variety(reading) if self.lights else 1)

    def _mean(self, row: int) -> Mean:
        known = self.lights.known[row].copy() if self.lights else np.zeros(3, np.float32)
        return Mean(self.offsets[row].copy(), known[:-2], float(known[-2]) / ERROR_MARK)

    def _with(self, camera: str, mean: Mean, followers: Mapping[str, Follower]) -> CameraMeans:
        """With this mean for a camera, which may be new."""
        row, lights = self._rows.get(camera, 0), self.lights
        names = self.names if row else (*self.names, camera)

        def table(old: Floats) -> Floats:
            return old.copy() if row else np.vstack([old, old[:1]])

        offsets = table(self.offsets)
        offsets[row or -1] = mean.offset
        if lights:
            lights = lights._replace(known=table(lights.known))
            lights.known[row or -1, :-2] = mean.light
            lights.known[row or -1, -2:] = ERROR_MARK * mean.error, lights.change(row, mean.light)
        return CameraMeans(names, offsets, self.spread, lights, followers)

    def fields(self) -> dict[str, Any]:
        return {"cameras": list(self.names), "camera_spread": self.spread}

    def arrays(self) -> dict[str, Array]:
        return {"camera_means": self.offsets, **(self.lights.arrays() if self.lights else {})}

    @classmethod
    def restore(cls, stored: Stored, width: int) -> CameraMeans:
        names = stored.field("cameras", list)
        stored.require(all(type(name) is str for name in names), "a camera's name is not text")
        stored.require(len(set(names)) == len(names) <= MAX_CAMERAS, "its cameras are not distinct")
        spread = stored.field("camera_spread", float)
        stored.require(0 <= spread < 1e100, "camera_spread is out of range")
        offsets = stored.array("camera_means", np.float32, len(names) + 1, width)
        return cls(names, offsets, spread, Lights.restore(stored, len(offsets)))
