"""Stretches of tracks as the page shows them: a few crops, each of which stands for a part."""

from __future__ import annotations

import base64
import os
from typing import Any

import numpy as np

from selfreid.arrays import Array, Ints
from selfreid.identities.tracklets import NOBODY
from selfreid.io import tables
from selfreid.learning.groups import numbered
from selfreid.pairs import runs
from selfreid.recorded import Looks, Recorded

MOST_PICTURES = 50_000
DIGITS = 4  # of a second. A spreadsheet may take three for thousands


class Strips:
    """`zero` is when each camera's footage begins, and `pictures` are those of an `Album`."""

    def __init__(
        self, recorded: Recorded, seen: Looks, zero: Array, pictures: dict[int, bytes]
    ) -> None:
        self._recorded, self._tracklets, self._files = recorded, seen.timeline.tracklets, pictures
        self._used: dict[int, int] = {}
        boxes, rows = recorded.boxes, np.flatnonzero(seen.tracklet != NOBODY)
        rows = rows[np.lexsort((boxes.start[rows], seen.tracklet[rows]))]
        stops = np.cumsum(np.bincount(seen.tracklet[rows]))
        self._first, last = rows[np.append(0, stops[:-1])], rows[stops - 1]
        times = (boxes.start - zero[boxes.camera]).round(DIGITS)
        self._start, self._end = times[self._first], times[last]
        kept = np.array(sorted(pictures), np.int64)
        kept = kept[seen.tracklet[kept] != NOBODY]
        self._picture = np.full(len(stops), -1)
        self._picture[seen.tracklet[kept]] = kept

    def of(self, tracklets: Ints, stretch: Ints, most: int) -> tuple[list[dict[str, Any]], Ints]:
        """Each `stretch`, counted from 0, of these `tracklets`, which are in order.

        It has up to `most` parts: a start, an end and a picture's number or None. Where each part
        begins among the `tracklets` is given too.
        """
        weight = self._tracklets.weight[tracklets] * (self._picture[tracklets] >= 0)
        total, before = np.bincount(stretch, weight), np.cumsum(weight) - weight / 2
        share = (before - (np.cumsum(total) - total)[stretch]) / np.maximum(total[stretch], 1e-9)
        begins = (np.diff(numbered(stretch, share * most // 1), prepend=-1) != 0) & (weight > 0)
        pictured = np.cumsum(weight > 0)  # one with no picture goes with a neighbour
        fresh = np.flatnonzero(np.diff(stretch, prepend=-1))
        begins &= pictured - (pictured - (weight > 0))[fresh][stretch] > 1
        begins[fresh] = True
        first = np.flatnonzero(begins)
        last = np.append(first[1:], len(tracklets)) - 1
        best = tracklets[np.lexsort((weight, np.cumsum(begins)))[last]]

        ends = self._start[tracklets[first]].tolist(), self._end[tracklets[last]].tolist()
        pictures = map(self._number, self._picture[best].tolist())
        parts = list(map(list, zip(*ends, pictures, strict=True)))
        found = [
            {
                "camera": int(self._recorded.boxes.camera[row]),
                "track": track_cell(self._recorded.named(row)["track"]),
                "parts": parts[run],
            }
            for row, run in zip(self._first[tracklets[fresh]], runs(stretch[first]), strict=True)
        ]
        return found, first

    def pictures(self) -> dict[str, Any]:
        """Those that were used, in base 64. Their files begin alike, and that is given once."""
        files = [base64.b64encode(self._files[row]).decode() for row in self._used]
        head = os.path.commonprefix(files)  # noqa: RUF071
        return {"head": head, "tails": [file[len(head) :] for file in files]}

    def _number(self, row: int) -> int | None:
        if row >= 0 and len(self._used) < MOST_PICTURES:
            self._used.setdefault(row, len(self._used))
        return self._used.get(row)


def track_cell(track: object) -> object:
    """As text, since JavaScript and spreadsheets both round a long number."""
    return tables.inert(str(track))
