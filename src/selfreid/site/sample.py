"""The latest crops' descriptors, which a site learns from. They never reach the disk."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array, Bytes, Ints
from selfreid.identities.track_sample import FEWEST_PER_TRACK, MOST_PER_TRACK, PERIOD
from selfreid.learning.groups import numbered, turns

# `number` counts all crops from 1, and is 0 in an empty row. `track` and `time` are the log's.
CROP = np.dtype(
    [("number", np.int64), ("track", np.int64), ("time", np.float64), ("box", np.float32, 4)]
)


class Sample:
    """`codes` has a row for each of `crops`. While it is `lent`, no row is overwritten."""

    def __init__(self, width: int, room: int) -> None:
        self.codes = np.full((room, width), 0, np.uint8)  # written, so no frame waits for pages
        self.crops = np.zeros(room, CROP)
        self.seen, self.lent = 0, False
        self._free = list(range(room))[::-1]

    def __len__(self) -> int:
        return len(self.crops) - len(self._free)

    def add(self, codes: Bytes, tracks: list[int], times: list[float], boxes: Array) -> None:
        if len(self._free) < len(codes) and not self.lent:
            self._thin()
        if count := min(len(codes), len(self._free)):
            rows, crops = np.array(self._free[: -count - 1 : -1]), self.crops
            del self._free[-count:]
            self.codes[rows], crops["box"][rows] = codes[:count], boxes[:count]
            crops["track"][rows], crops["time"][rows] = tracks[:count], times[:count]
            crops["number"][rows] = range(self.seen + 1, self.seen + count + 1)
            self.seen += count

    def held(self) -> Ints:
        return np.flatnonzero(self.crops["number"])

    def erase(self, which: Ints) -> None:
        """Overwrite these rows."""
        self.codes[which] = 0
        self.crops[which] = 0
        self._free = np.flatnonzero(self.crops["number"] == 0)[::-1].tolist()

    def _thin(self) -> None:
        """Free a sixteenth: keep fewer crops of each track, and then only the latest tracks."""
        rows = np.random.default_rng(self.seen).permutation(self.held())
        crops = self.crops[rows]
        turn = turns(numbered(crops["track"], crops["time"] // PERIOD))
        spare = np.clip(turn, FEWEST_PER_TRACK - 1, MOST_PER_TRACK)
        count = max(len(self.crops) // 32, 1)
        oldest = np.argpartition(crops["number"], count)[:count]
        spare[oldest] = MOST_PER_TRACK + 1  # so that it moves on, however long the tracks are
        self.erase(rows[np.lexsort((crops["number"], -spare))[: 2 * count]])
