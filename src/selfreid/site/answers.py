"""How many people came, who was where, and who is in a picture: from a site file."""

from __future__ import annotations

import os
import sqlite3
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import finite_number, whole_number
from selfreid.embedding.linkage import cosines, directions
from selfreid.identities.checks import label, track_name
from selfreid.io import storage
from selfreid.site import schema
from selfreid.site.reader import Reader
from selfreid.state import state


class Visit(NamedTuple):
    """One person in one track, from `start` to `end` seconds, both included."""

    person: int
    camera: str
    track_id: int | str
    start: float
    end: float


class Match(NamedTuple):
    """Someone who may be in a picture, the chance of that, and their visits."""

    person: int
    confidence: float
    visits: list[Visit]


class Answers:
    """Reads a site file, even while a `Site` writes it. Any thread may ask."""

    def __init__(self, path: storage.Path) -> None:
        self._reader = Reader(os.fspath(path))

    def resolve(self, person: int) -> int | None:
        """Today's id for one that was given earlier, or None if it is erased or was never given."""
        with self._reader.snapshot() as db:
            return _resolved(db, person)

    def visits(
        self, person: int | None = None, camera: Any = None, start: Any = None, end: Any = None
    ) -> list[Visit]:
        """Those that overlap `start` to `end`, in the order in which they began."""
        with self._reader.snapshot() as db:
            return _visits(db, person, camera, start, end)

    def count(self, start: Any = None, end: Any = None, camera: Any = None) -> int:
        """How many different people were in view at some time from `start` to `end`."""
        where, values = _where(camera, start, end)
        with self._reader.snapshot() as db:
            query = f"SELECT count(DISTINCT person) FROM visits WHERE counted AND {where}"
            return int(db.execute(query, values).fetchone()[0])

    def find(
        self,
        crops: Any,
        boxes: Any = None,
        *,
        color: str | None = None,
        camera: Any = None,
        k: int = 10,
        box_format: str = "xyxy",
    ) -> list[Match]:
        """The likeliest people to be the one in these crops."""
        with self._reader.snapshot() as db:
            model = schema.stored_model(db, self._reader.path)
            rows = db.execute(
                "SELECT person, generation, look FROM looks JOIN visits ON id = visit WHERE counted"
            ).fetchall()
            if not rows:
                return []
            person, generations, blobs = zip(*rows, strict=True)
            looks = schema.todays_looks(db, np.array(generations), blobs)
            known = str(camera) if str(camera) in model.cameras else None
            each = model.embed(crops, boxes, color=color, camera=known, box_format=box_format)
            probe = directions(directions(each[:, : state(model).space.width]).sum(0)[None])
            people, which = np.unique(person, return_inverse=True)
            cosine = np.bincount(which, cosines(probe, looks)[0]) / np.bincount(which)
            odds = np.exp(3 * (cosine / 0.25 - 1.5)) / len(people)
            best = np.argsort(-odds)[: whole_number(k, "k")]
            return [
                Match(one, chance, _visits(db, one))
                for one, chance in zip(
                    people[best].tolist(), (odds[best] / (1 + odds.sum())).tolist(), strict=True
                )
            ]

    def release(self) -> None:
        """Overwrite and drop all that is held in memory about people."""
        self._reader.release()

    def close(self) -> None:
        self.release()
        self._reader.close()

    def __enter__(self) -> Answers:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _resolved(db: sqlite3.Connection, person: Any) -> int | None:
    if isinstance(person, bool) or not isinstance(person, int | np.integer):
        raise ValueError(f"person must be a whole number, not {person!r}")
    if abs(number := int(person)) >> 63:
        return None
    (found,) = db.execute(
        "SELECT coalesce((SELECT person FROM aliases WHERE id = ?1), "
        "(SELECT person FROM visits WHERE person = ?1))",
        (number,),
    ).fetchone()
    return None if found is None else int(found)


def _visits(
    db: sqlite3.Connection, person: Any, camera: Any = None, start: Any = None, end: Any = None
) -> list[Visit]:
    (where, values), who = _where(camera, start, end), "counted"
    if person is not None:  # someone who has only scraps is shown with those
        values["person"] = _resolved(db, person)
        who = "person = :person"
        who += f" AND counted = (SELECT max(counted) FROM visits WHERE {who})"
    names = dict(db.execute("SELECT id, name FROM cameras"))
    rows = db.execute(
        f'SELECT person, camera, track, start, "end" FROM visits WHERE {who} AND {where} '
        "ORDER BY start, id",
        values,
    )
    return [Visit(one, names[at], track_name(track), a, b) for one, at, track, a, b in rows]


def _where(camera: Any, start: Any, end: Any) -> tuple[str, dict[str, Any]]:
    tests, values = ["1"], dict[str, Any]()
    if camera is not None:
        tests.append("camera = (SELECT id FROM cameras WHERE name = :camera)")
        values["camera"] = label(camera, "camera")
    for name, time, test in (("start", start, '"end" >= :start'), ("end", end, "start <= :end")):
        if time is not None:
            tests.append(test)
            values[name] = (
                time.timestamp() if isinstance(time, datetime) else finite_number(time, name)
            )
    return " AND ".join(tests), values
