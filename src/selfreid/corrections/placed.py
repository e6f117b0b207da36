"""Corrections placed on the boxes of some recordings, and checked against one another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from selfreid.arrays import Bools, Ints
from selfreid.corrections import table
from selfreid.corrections.table import DIFFERENT, NOT_A_PERSON, SAME, Stretch
from selfreid.identities.bonds import Bonds
from selfreid.identities.tracklets import NOBODY
from selfreid.pairs import runs
from selfreid.recorded import Recorded

_ROUNDING = 1e-3  # seconds


class Corrections:
    """A file's `rows`, with cameras as the recordings spell them. Each stretch is one person.

    `starts` has the time at which a camera's footage begins, if that is not 0.
    """

    def __init__(self, path: str, recorded: Recorded, starts: Mapping[str, float]) -> None:
        self.path, self._recorded = path, recorded
        boxes = recorded.boxes
        self._cameras = {name.strip().casefold(): name for name in recorded.cameras}
        self._order = np.lexsort((boxes.start, boxes.track))
        zero = np.array([starts.get(name, 0.0) for name in recorded.cameras])
        self._times = (boxes.start - zero[boxes.camera])[self._order]
        self._tracks: dict[tuple[str | int, ...], slice] = {}
        for run in runs(boxes.track[self._order]):  # an id that was reused has several in a row
            key = tuple(recorded.named(self._order[run.start]).values())
            self._tracks[key] = slice(self._tracks.get(key, run).start, run.stop)

        self.rows, found = [], []
        for row, verdict, stretches in table.read(path):
            try:
                stretches = tuple(map(self._spelled, stretches))
                found += [(row, table.VERDICTS.index(verdict), *self._boxes(s)) for s in stretches]
            except ValueError as error:
                raise ValueError(f"{path}, row {row}: {error}") from None
            self.rows.append(table.Correction(row, verdict, stretches))
        # For each stretch: its row, its verdict, and its range of the boxes in `_order`.
        self._row, verdict, self._first, self._stop = np.array(found, np.int64).reshape(-1, 4).T
        self._said = {one: np.flatnonzero(verdict == i) for i, one in enumerate(table.VERDICTS)}
        self._refuse_contradictions()

    def pieces(self) -> Ints:
        """A number for each box, which rises wherever a stretch begins or ends.

        It is `NOBODY` for what is not a person.
        """
        piece, cuts = np.empty_like(self._order), np.unique([self._first, self._stop])
        piece[self._order] = np.searchsorted(cuts, np.arange(len(piece)), "right")
        piece[self._order[self._covered(NOT_A_PERSON)]] = NOBODY
        return piece

    def bonds(self, tracklet: Ints) -> tuple[Bonds, Ints]:
        """For each box's `tracklet`, cut at the `pieces`. Also those vouched for as people."""
        tracklet = tracklet[self._order]
        known = np.flatnonzero(tracklet != NOBODY)
        first, stop = np.searchsorted(known, self._first), np.searchsorted(known, self._stop)
        tracklet, pairs, inside = tracklet[known], [], np.zeros(len(known) + 1, np.int64)
        for verdict in (SAME, DIFFERENT):
            both = self._said[verdict].reshape(-1, 2)
            seen = (first < stop)[both].all(axis=1)
            if verdict == SAME and not seen.all():
                row = self._row[both[~seen][0, 0]]
                raise ValueError(f"{self.path}, row {row}: it names boxes that show nothing")
            pairs.append(tracklet[first[both[seen]]].T)
            np.add.at(inside, first[both[seen]], 1)
            np.add.at(inside, stop[both[seen]] - 1, -1)
        steps = np.flatnonzero((np.cumsum(inside)[:-2] > 0) & (np.diff(tracklet) != 0))
        i, j = np.hstack([pairs[0], [tracklet[steps], tracklet[steps + 1]]])
        vouched = np.unique(tracklet[self._covered(SAME)[known]])
        return Bonds((i, j), (pairs[1][0], pairs[1][1])), vouched

    def _spelled(self, stretch: Stretch) -> Stretch:
        if (camera := self._cameras.get(stretch.camera.strip().casefold())) is None:
            given = ", ".join(self._recorded.cameras)
            raise ValueError(f"camera {stretch.camera!r} is not one of those given: {given}")
        return stretch._replace(camera=camera)

    def _boxes(self, stretch: Stretch) -> tuple[int, int]:
        camera, track, start, end = stretch
        if (run := self._tracks.get((camera, track))) is None:
            raise ValueError(f"camera {camera!r} has no track {track}")
        times = self._times[run]
        first, stop = run.start + np.searchsorted(times, [start - _ROUNDING, end + _ROUNDING])
        if first == stop:
            raise ValueError(
                f"track {track} of camera {camera!r} has no box from {start:g} to {end:g} s: "
                f"it is seen from {times[0]:g} to {times[-1]:g} s into the footage"
            )
        return first, stop

    def _covered(self, verdict: str) -> Bools:
        """Which of the boxes in `_order` are in a stretch with this verdict."""
        first, stop = (
            np.bincount(side[self._said[verdict]], minlength=len(self._order) + 1)
            for side in (self._first, self._stop)
        )
        return np.cumsum(first - stop)[:-1] > 0

    def _refuse_contradictions(self) -> None:
        same, different, nobody = self._said.values()
        before = np.append(0, np.cumsum(self._covered(NOT_A_PERSON)))
        for one in same[before[self._stop[same]] > before[self._first[same]]][:1]:
            shared = (self._first[nobody] < self._stop[one]) & (
                self._stop[nobody] > self._first[one]
            )
            self._refuse([one, nobody[shared][0]], "a person and not a person")

        links = list(same.reshape(-1, 2))
        people, reach = np.append(same, different), None
        for one in people[np.argsort(self._first[people], kind="stable")]:
            if reach is not None and self._first[one] < self._stop[reach]:  # they share a box
                links.append(np.array([reach, one]))
            if reach is None or self._stop[one] > self._stop[reach]:
                reach = one
        i, j = np.array(links, np.int64).reshape(-1, 2).T
        bonds, count = Bonds((i, j), (different[::2], different[1::2])), len(self._row)
        for pair in bonds.contradicted(count)[:1]:
            chain = bonds.chain(count, *different.reshape(-1, 2)[pair])
            self._refuse(chain, "one person and different people")

    def _refuse(self, stretches: list[int], both: str) -> NoReturn:
        *others, last = np.unique(self._row[stretches]).tolist()
        rows = f"rows {', '.join(map(str, others))} and {last} contradict one another"
        cause = rows if others else f"row {last} contradicts itself"
        raise ValueError(f"{self.path}: {cause}, making the same boxes both {both}")
