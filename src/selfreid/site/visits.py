"""Queries of the log of visits."""

from __future__ import annotations

import math
import sqlite3
from datetime import datetime, tzinfo
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import finite_number
from selfreid.identities.checks import label, track_name
from selfreid.site import intervals
from selfreid.site.schema import DIGITS

# A visit whose length has so many digits began less than `longest` before any time that it spans,
# so that each of these is one short run of `visits_by_time`.
_LENGTHS = f"""
lengths (digits, longest) AS (
    SELECT 1, 10.0 UNION ALL SELECT digits + 1, longest * 10 FROM lengths
    WHERE digits < (SELECT max({DIGITS}) FROM visits WHERE counted)
)"""
_OF_LENGTH = f"visits INDEXED BY visits_by_time WHERE counted AND {DIGITS} = digits"
_WIDE = 0.4  # of a log's time, from which reading it all in order of person is the quicker count


class Visit(NamedTuple):
    """One person in one track, from `start` to `end` seconds, both included."""

    person: int
    camera: str
    track_id: int | str
    start: float
    end: float


class Count(NamedTuple):
    """How many different people a camera, or with None any, saw from `start` until `end`."""

    start: float
    end: float
    camera: str | None
    people: int


class Window(NamedTuple):
    """Which visits are meant: those of a camera, or of all, that overlap `start` to `end`."""

    camera: str | None = None
    start: float = -math.inf
    end: float = math.inf

    @classmethod
    def checked(cls, camera: Any, start: Any, end: Any) -> Window:
        name = None if camera is None else label(camera, "camera")
        window = cls(name, _seconds(start, "start", -math.inf), _seconds(end, "end", math.inf))
        if window.end < window.start:
            raise ValueError("end is before start")
        return window

    def tests(self) -> str:
        """SQL whose parameters are this window's fields."""
        tests = (
            (self.camera is not None, "camera = (SELECT id FROM cameras WHERE name = :camera)"),
            (self.start > -math.inf, '"end" >= :start'),
            (self.end < math.inf, "start <= :end"),
        )
        return " AND ".join(test for needed, test in tests if needed) or "1"


def _seconds(time: Any, name: str, default: float) -> float:
    if time is None or (isinstance(time, float) and time == default):
        return default
    return time.timestamp() if isinstance(time, datetime) else finite_number(time, name)


def cameras(db: sqlite3.Connection) -> dict[int, str]:
    return dict(db.execute("SELECT id, name FROM cameras ORDER BY name"))


def span(db: sqlite3.Connection) -> tuple[float, float] | None:
    """The first and last time at which anyone was counted."""
    first, last = db.execute(
        f"WITH {_LENGTHS} SELECT min((SELECT min(start) FROM {_OF_LENGTH})), "
        f'max((SELECT max("end") FROM {_OF_LENGTH} '
        f"AND start >= (SELECT max(start) FROM {_OF_LENGTH}) - longest)) FROM lengths"
    ).fetchone()
    return None if first is None else (first, last)


def resolved(db: sqlite3.Connection, person: Any) -> int | None:
    if isinstance(person, bool) or not isinstance(person, int | np.integer):
        raise ValueError(f"person must be a whole number, not {person!r}")
    if abs(number := int(person)) >> 63:
        return None
    return db.execute(
        "SELECT coalesce((SELECT person FROM aliases WHERE id = ?), "
        "(SELECT person FROM visits WHERE person = ?))",
        (number, number),
    ).fetchone()[0]


def listed(db: sqlite3.Connection, window: Window, person: Any = None) -> list[Visit]:
    """Someone who is asked for and has only scraps is listed with those."""
    columns, values = 'person, camera, track, start, "end"', window._asdict()
    if person is None:
        query = _by_time(columns, window)
    else:
        values["person"], own = resolved(db, person), "FROM visits WHERE person = :person"
        query = (
            f"SELECT {columns} {own} AND counted = (SELECT max(counted) {own}) AND {window.tests()}"
        )
    names, rows = cameras(db), db.execute(f"{query} ORDER BY start, id", values)
    return [Visit(one, names[at], track_name(track), a, b) for one, at, track, a, b in rows]


def count(db: sqlite3.Connection, window: Window) -> int:
    first, last = span(db) or (0, 0)
    if min(window.end, last) - max(window.start, first) < _WIDE * (last - first):
        query = _by_time("count(DISTINCT person)", window)
    else:
        index = "visits_by_person" if window.camera is None else "visits_by_camera"
        query = (
            f"SELECT count(DISTINCT person) FROM visits INDEXED BY {index} "
            f"WHERE counted AND {window.tests()}"
        )
    return db.execute(query, window._asdict()).fetchone()[0]


def counts(
    db: sqlite3.Connection,
    window: Window,
    every: float | None,
    by_camera: bool,
    zone: tzinfo | None,
) -> list[Count]:
    """An end that is left open is the log's own."""
    if not (whole := span(db)):
        return []
    start = window.start if window.start > -math.inf else whole[0]
    end = window.end if window.end < math.inf else whole[1]
    if end < start:
        return []
    names: list[Any] = [window.camera]
    if by_camera and window.camera is None:
        names = list(cameras(db).values())
    if every is None:
        return [Count(start, end, one, count(db, window._replace(camera=one))) for one in names]

    first = start if start == window.start else intervals.floor(start, every, zone)
    edges = intervals.edges(first, end, every, zone)
    if len(edges) > 2 and edges[-2] == window.end:  # a moment is no interval
        edges.pop()
    edges[-1] = min(edges[-1], window.end)
    bounded = Window(window.camera, start, end)
    if names == [window.camera]:
        query = _by_time(":camera, count(DISTINCT person)", bounded)
    else:
        named = "(SELECT name FROM cameras WHERE id = camera)"
        query = _by_time(f"{named}, count(DISTINCT person)", bounded) + " GROUP BY camera"
    rows = []
    for a, b in pairwise(edges):
        last = b if b == window.end else math.nextafter(b, a)
        people = dict(db.execute(query, Window(window.camera, a, last)._asdict()))
        rows += [Count(a, b, one, people.get(one, 0)) for one in names]
    return rows


def _by_time(columns: str, window: Window) -> str:
    return (
        f"WITH {_LENGTHS} SELECT {columns} FROM lengths CROSS JOIN {_OF_LENGTH} "
        f"AND start >= :start - longest AND {window.tests()}"
    )
