"""The tracklets that a site may still revise, with whom each shows."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from selfreid.arrays import Array, Bools, Floats, Ints, among
from selfreid.embedding.linkage import directions
from selfreid.identities.tracklets import Tracklets
from selfreid.learning.groups import chunks, turns
from selfreid.site import constants as c
from selfreid.site.file import Entries

# `track` is the id of its track's first tracklet. `person` is today's id and `given` the one that
# `update` gave; either is 0 for none. A visit is `stored` in the file under the id of its first
# tracklet, and is to be stored again if any is `dirty`. Times are by the camera's own clock, which
# a fault has put `ahead` by so much. `bias` is NaN until it is needed. A row is `fixed` once it is
# older than the sample: no later model can see it better, so it stays with its person.
ROW = np.dtype(
    [
        *((name, np.int64) for name in ("id", "camera", "track", "segment")),
        *((name, np.int64) for name in ("person", "given", "pinned")),
        *((name, np.float64) for name in ("start", "end", "ahead")),
        ("boxes", np.float32, (2, 4)),
        ("velocity", np.float32, (2, 2)),
        *((name, np.float32) for name in ("weight", "occluded", "bias")),
        *((name, bool) for name in ("unbroken", "counted", "fixed", "stored", "dirty")),
    ],
    align=True,
)


class Runs(NamedTuple):
    """Some `rows` of the log in order of track and time, and the visit that each is part of."""

    rows: Ints
    visit: Ints

    @property
    def first(self) -> Ints:
        return self.rows[np.diff(self.visit, prepend=-1) > 0]

    @property
    def last(self) -> Ints:
        return self.rows[np.diff(self.visit, append=len(self.visit)) > 0]


class Log:
    """`rows` and their `looks`, in order of id. `tracks` has the tracker's id for each track."""

    def __init__(self, width: int, most_people: int) -> None:
        self.room = c.RECENT + c.VISITS_EACH * most_people
        self._rows, self._looks = np.zeros(0, ROW), np.zeros((0, width), np.float32)
        self.rows, self.looks = self._rows, self._looks
        self.cameras: dict[str, int] = {}
        self.tracks: dict[int, str] = {}
        self.apart: set[tuple[int, int]] = set()  # people whom a user has said are two
        self.dropped: list[int] = []  # ids of stored visits that are no more

    def extend(self, count: int) -> None:
        """Add blank rows."""
        held, total = len(self.rows), len(self.rows) + count
        if total > len(self._rows):  # untouched pages cost no memory
            self._rows = np.zeros(max(2 * total, 4 * c.RECENT), ROW)
            self._rows[:held] = self.rows
            self.replace_looks(self.looks)
        self.rows, self.looks = self._rows[:total], self._looks[:total]

    def replace_looks(self, looks: Floats) -> None:
        """By those of another space, or by a copy with more room."""
        before, self._looks = self.looks, np.zeros((len(self._rows), looks.shape[1]), np.float32)
        self.looks = self._looks[: len(looks)]
        self.looks[:] = looks
        before[:] = 0

    def find(self, ids: Ints) -> tuple[Ints, Bools]:
        """The rows of those of these ids that are still held, and which those are."""
        held = np.append(self.rows["id"], -1)
        rows = np.searchsorted(held[:-1], ids)
        return rows[held[rows] == ids], held[rows] == ids

    def at(self, tracks: Ints, times: Array) -> Ints:
        """The row that has each of these tracks at that time, or -1."""
        keys = self.rows["track"] + 1j * self.rows["start"]
        order = np.append(np.argsort(keys, kind="stable"), -1)
        rows = order[np.searchsorted(keys[order[:-1]], tracks + 1j * (times + 1e-4), "right") - 1]
        return np.where(np.append(self.rows["track"], -1)[rows] == tracks, rows, -1)

    def give(self, rows: Any, **columns: Any) -> None:
        """Change what the file holds too."""
        for name, values in columns.items():
            self.rows["dirty"][rows] |= self.rows[name][rows] != values
            self.rows[name][rows] = values

    def alias(self, pairs: dict[int, int]) -> None:
        """Give each of these people's rows to another. The file does the same by itself."""
        self.rows["person"] = mapped(self.rows["person"], pairs)
        self.apart = {(pairs.get(a, a), pairs.get(b, b)) for a, b in self.apart}

    def runs(self, which: Bools, apart: Array | None = None) -> Runs:
        """Those rows as visits, which also end where `apart` changes."""
        rows = np.flatnonzero(which)
        rows = rows[np.argsort(self.rows["track"][rows], kind="stable")]
        begins = np.arange(len(rows)) == 0
        columns = [self.rows[name] for name in ("track", "person", "counted", "pinned")]
        for column in columns if apart is None else [*columns, apart]:
            begins[1:] |= column[rows[1:]] != column[rows[:-1]]
        return Runs(rows, np.cumsum(begins) - 1)

    def joined(self, runs: Runs) -> Array:
        """A row for each visit."""
        rows, last = self.rows[runs.first], self.rows[runs.last]
        weight = self.rows["weight"][runs.rows]
        rows["end"], rows["segment"] = last["end"], last["segment"]
        for name in ("boxes", "velocity"):
            rows[name][:, 1] = last[name][:, 1]
        rows["weight"] = np.bincount(runs.visit, weight)
        for name in ("occluded", "bias"):
            totals = np.bincount(runs.visit, weight * self.rows[name][runs.rows])
            rows[name] = totals / rows["weight"]
        return rows

    def summed(self, rows: Ints, group: Ints, weights: Array) -> Floats:
        """The weighted sum of the looks of each group, counted from 0, of these rows."""
        order = np.argsort(group, kind="stable")
        ends = np.append(0, np.cumsum(np.bincount(group)))
        matrix = weights[order].astype(np.float32), rows[order], ends
        return sparse.csr_array(matrix, (len(ends) - 1, len(self.rows))) @ self.looks

    def _look_of(self, runs: Runs) -> Floats:
        return directions(self.summed(*runs, self.rows["weight"][runs.rows]))

    def changes(self) -> Entries:
        """The visits of every track that has changed, which count as stored from now on."""
        held = self.rows
        changed = among(held["track"], set(held["track"][held["dirty"]].tolist()))
        runs = self.runs(changed)
        visits, before = self.joined(runs), changed & held["stored"]
        named = visits["person"] != 0
        held["stored"][changed], held["dirty"] = False, False
        held["stored"][runs.first[named]] = True
        self.dropped += held["id"][before & ~held["stored"]].tolist()
        visits, tracks = visits[named], self.tracks
        return Entries(
            visits["id"],
            visits["person"],
            visits["counted"],
            visits["pinned"],
            list(self.cameras),
            [tracks[track] for track in visits["track"].tolist()],
            tracklets_of(visits),
            visits["ahead"],
            self._look_of(runs)[named],
        )

    def restore(self, entries: Entries) -> None:
        """Fill an empty log with stored visits, each as a track of its own."""
        self.cameras.update({name: number for number, name in enumerate(entries.cameras)})
        self.tracks = dict(zip(entries.ids.tolist(), entries.tracks, strict=True))
        if not len(entries.ids):
            return
        self.extend(len(entries.ids))
        rows, self.looks[:] = self.rows, entries.looks
        for name, column in entries.tracklets._asdict().items():
            rows[name] = column
        for name in ("person", "counted", "pinned", "ahead"):
            rows[name] = getattr(entries, name)
        rows["id"] = rows["track"] = entries.ids
        rows["stored"], rows["fixed"], rows["bias"] = True, True, np.nan

    def remove(self, which: Bools) -> None:
        """Overwrite these rows."""
        if not which.any():
            return
        kept = np.flatnonzero(~which)
        for array in (self.rows, self.looks):
            for chunk in chunks(len(kept)):  # rows only move down, so this is safe in place
                array[chunk] = array[kept[chunk]]
            array[len(kept) :] = 0
        self.rows, self.looks = self.rows[: len(kept)], self.looks[: len(kept)]

    def ended_before(self, time: float, steady: bool) -> Bools:
        """The rows of visits that did, by the site's `steady` clock or by their cameras' own."""
        ends = self.rows["end"] - self.rows["ahead"] * steady
        if not (old := ends < time).any():
            return old
        runs = self.runs(np.isin(self.rows["track"], self.rows["track"][old]))
        old[runs.rows] = old[runs.last][runs.visit]
        return old

    def shrink(self, live: Collection[int], desperate: bool) -> int:
        """Join the older tracklets into visits, and let the oldest tracks go, but no `live` one.

        Tracks that the file has yet to be given go only if `desperate`. Returns how many did.
        """
        held = self.rows
        old = np.arange(len(held)) < len(held) - c.RECENT
        old &= ~np.isin(held["id"], list(live))
        runs, gone = self.runs(old), old.copy()
        first, visits, looks = runs.first, self.joined(runs), self._look_of(runs)
        visits["dirty"] = np.bincount(runs.visit, held["dirty"][runs.rows]) > 0
        gone[first] = False
        self.dropped += held["id"][gone & held["stored"]].tolist()
        held[first], self.looks[first] = visits, looks

        newest = np.sort(first)[::-1]
        person = held["person"][newest]
        wanted = (turns(person) < c.OLDER) & (person != 0) | (held["pinned"][newest] != 0)
        kept = np.append(newest[wanted][: self.room - c.RECENT], np.flatnonzero(~old))
        if not desperate:
            kept = np.append(kept, np.flatnonzero(held["dirty"]))
        left = ~np.isin(held["track"], held["track"][kept])
        lost = len(np.unique(held["track"][left & held["dirty"]]))
        self.remove(gone | left)
        return lost


def tracklets_of(rows: Array) -> Tracklets:
    """With their times by the cameras' own clocks."""
    return Tracklets(*(rows[name].copy() for name in Tracklets._fields))


def mapped(values: Ints, pairs: dict[int, int]) -> Ints:
    """`values`, with each that is a key of `pairs` replaced."""
    out = values.copy()
    at = np.flatnonzero(among(values, pairs))
    out[at] = [pairs[value] for value in values[at].tolist()]
    return out
