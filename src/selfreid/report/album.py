"""Small pictures of the boxes, kept while linking reads the footage so that it is read once."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from selfreid.arrays import Array, Bytes, Ints
from selfreid.identities.tracklets import cut
from selfreid.learning.groups import numbered, turns
from selfreid.recorded import Recorded

SIZE = 128, 48
_ENOUGH = 40_000  # pictures, past which a track has fewer than one a second
_QUALITY = 70


class Album:
    """JPEG `pictures` by row of the boxes. Reading `recorded` adds them, until `complete`."""

    def __init__(self, recorded: Recorded) -> None:
        self.pictures: dict[int, bytes] = {}
        self._recorded, self._unwatched, boxes = recorded, recorded.recordings, recorded.boxes
        recorded.recordings = [_Watched(one, self, i) for i, one in enumerate(recorded.recordings)]
        tracklets, tracklet = cut(boxes)
        step = max((tracklets.end - tracklets.start).sum() / _ENOUGH, 1)
        unit, began = tracklet, tracklets.start
        if step > 1:
            unit, began = boxes.track, tracklets.joined(tracklets.track).start
        self._moment = numbered(unit, (boxes.start - began[unit]) // step)

    def complete(self) -> None:
        """Read the footage that linking did without, because it had vectors. Then stop."""
        recorded = self._recorded
        camera = recorded.boxes.camera
        for number in np.setdiff1d(camera, camera[list(self.pictures)]):
            if getattr(one := recorded.recordings[number], "filmed", True):
                own = recorded.own_rows[camera == number]
                for _ in one.crops(own[self.wanted(number, own) >= 0], SIZE):
                    pass
        recorded.recordings = self._unwatched

    def wanted(self, camera: int, own: Ints) -> Ints:
        """For a recording's rising rows: those of the boxes that are worth keeping, or else -1.

        Those are the middle ones of each moment of a track.
        """
        first, stop = np.searchsorted(self._recorded.boxes.camera, [camera, camera + 1])
        rows = first + np.searchsorted(self._recorded.own_rows[first:stop], own)
        moment = self._moment[rows]
        return np.where(turns(moment) == np.bincount(moment)[moment] // 2, rows, -1)

    def keep(self, rows: Ints, crops: Bytes) -> None:
        from PIL import Image

        for at, row in enumerate(rows.tolist()):
            if row >= 0 and row not in self.pictures:
                picture = Image.fromarray(np.ascontiguousarray(crops[at])).resize(SIZE[::-1])
                picture.save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
                self.pictures[row] = file.getvalue()


class _Watched:
    """A recording, whose crops pass an album on their way."""

    def __init__(self, recording: Any, album: Album, camera: int) -> None:
        self._recording, self._album, self._camera = recording, album, camera

    def __getattr__(self, name: str) -> Any:
        return getattr(self._recording, name)

    def crops(self, rows: Ints, size: tuple[int, int]) -> Iterator[tuple[Ints, Bytes]]:
        wanted = self._album.wanted(self._camera, rows)
        for some, crops in self._recording.crops(rows, size):
            self._album.keep(wanted[np.searchsorted(rows, some)], crops)
            yield some, crops

    def planes(self, rows: Ints, sizes: Sequence[tuple[int, int]]) -> Iterator[list[Array]]:
        wanted = self._album.wanted(self._camera, rows)
        for some, *planes in self._recording.planes(rows, sizes):
            self._album.keep(wanted[np.searchsorted(rows, some)], np.moveaxis(planes[0], 1, -1))
            yield [some, *planes]
