"""Each camera's mean, which is taken from every projection made for that camera."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from selfreid.arrays import Array, Floats, Ints, labels
from selfreid.embedding.adaptation import Passers
from selfreid.io.storage import Stored

MAX_CAMERAS = 1000


class Omitted:
    """The default of `camera`. It differs from None, which asks for the mean of all cameras."""

    def __repr__(self) -> str:
        return "<omitted>"


OMITTED = Omitted()


class CameraMeans:
    """`offsets` has a row for the mean of all cameras, then one for each of `names`.

    `spread` is the total variance of the projections of people whom the model has never seen.
    """

    def __init__(
        self,
        names: Sequence[str],
        offsets: Floats,
        spread: float = 1.0,
        passers: Mapping[str, Passers] | None = None,
    ) -> None:
        self.names = tuple(names)
        self.offsets = offsets
        self.spread = max(float(spread), 1e-30)
        self._passers = passers or {}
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
        self, camera: str, raw: Floats, track_ids: Array | None, time: float | None
    ) -> CameraMeans:
        """New means, in which `camera` has also seen the uncentred projections `raw`.

        A new camera starts from the mean of all, and is added even if `raw` is empty.
        """
        row = self._rows.get(camera, 0)
        if row and not len(raw):
            return self
        if not row and len(self.names) >= MAX_CAMERAS:
            raise ValueError(f"cannot add camera {camera!r}: the limit is {MAX_CAMERAS:,} cameras")
        passers = self._passers.get(camera) or Passers(self.offsets[row].copy(), self.spread)
        passers = passers.after(raw, track_ids, time)
        names = self.names if row else (*self.names, camera)
        offsets = self.offsets.copy() if row else np.vstack([self.offsets, self.offsets[:1]])
        offsets[row or -1] = passers.mean()
        return CameraMeans(names, offsets, self.spread, {**self._passers, camera: passers})

    def fields(self) -> dict[str, Any]:
        return {"cameras": list(self.names), "camera_spread": self.spread}

    def arrays(self) -> dict[str, Array]:
        return {"camera_means": self.offsets}

    @classmethod
    def restore(cls, stored: Stored, width: int) -> CameraMeans:
        names = stored.field("cameras", list)
        stored.require(all(type(name) is str for name in names), "a camera's name is not text")
        stored.require(len(set(names)) == len(names) <= MAX_CAMERAS, "its cameras are not distinct")
        spread = stored.field("camera_spread", float)
        stored.require(0 <= spread < 1e100, "camera_spread is out of range")
        return cls(names, stored.array("camera_means", np.float32, len(names) + 1, width), spread)
