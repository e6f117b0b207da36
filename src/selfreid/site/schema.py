"""The layout of a site file, and opening one."""

from __future__ import annotations

import errno
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from selfreid.arrays import Floats, Ints
from selfreid.embedding.linkage import directions
from selfreid.embedding.projection import Projection
from selfreid.io import storage
from selfreid.model import Model
from selfreid.pairs import runs

APPLICATION_ID = 0x53_52_49_44  # "SRID"
VERSION = 1
BUSY_SECONDS = 10

# A visit is one person in one track, from `start` to `end` by its camera's own clock. It is not
# `counted` if it is a scrap or a second box on someone, and a user has said who a `pinned` one is.
#
# Its look is in the space of the model of that `generation`, and `spaces` leads from there to
# today's. `seen` is its end on the site's steady clock, and `shape` is the rest of its tracklet.
# No look is changed in place, and no `serial` is used twice, so a reader can tell which are new.
DIGITS = 'length(CAST("end" - start AS INTEGER))'  # of a visit's seconds
TABLES = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
CREATE TABLE cameras (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY, person INTEGER NOT NULL, camera INTEGER NOT NULL, track TEXT NOT NULL,
    start REAL NOT NULL, "end" REAL NOT NULL, counted INTEGER NOT NULL, pinned INTEGER NOT NULL
);
CREATE INDEX visits_by_person ON visits (person, counted, camera, start, "end");
CREATE INDEX visits_by_camera ON visits (camera, person, start, "end", counted) WHERE counted;
CREATE INDEX visits_by_time
    ON visits ({DIGITS}, start, "end", camera, person, counted) WHERE counted;
CREATE TABLE looks (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, visit INTEGER NOT NULL UNIQUE,
    generation INTEGER NOT NULL, seen REAL NOT NULL, shape BLOB NOT NULL, look BLOB NOT NULL
);
CREATE INDEX looks_by_serial ON looks (serial);
CREATE INDEX looks_by_time ON looks (seen);
CREATE TABLE spaces (generation INTEGER PRIMARY KEY, width INTEGER NOT NULL, onward BLOB NOT NULL);
CREATE TABLE aliases (id INTEGER PRIMARY KEY, person INTEGER NOT NULL);
CREATE INDEX aliases_by_person ON aliases (person);
CREATE TABLE apart (a INTEGER NOT NULL, b INTEGER NOT NULL);
"""
LOOK = np.dtype("<f2")
SHAPE = np.dtype(
    [("boxes", "<f4", (2, 4)), ("velocity", "<f4", (2, 2)), ("weight", "<f4"), ("occluded", "<f4")]
)


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turns SQLite's errors into an `OSError` or, for a bad file, a `ValueError`, naming it."""
    try:
        yield
    except sqlite3.ProgrammingError:
        raise
    except sqlite3.OperationalError as error:
        if str(error).startswith("no such"):
            raise ValueError(f"{path} is damaged: {error}") from None
        code = errno.ENOSPC if "full" in str(error) else errno.EIO
        raise OSError(code, str(error), path) from None
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{path} is truncated, damaged or not a site file ({error})") from None


def create(db: sqlite3.Connection) -> None:
    """Lay out a blank file, inside the caller's transaction."""
    for statement in re.split("(?=^CREATE)", TABLES, flags=re.M):
        db.execute(statement)


def connect(path: str, options: str = "mode=rw") -> sqlite3.Connection:
    """To a file that exists, in autocommit mode. Any thread may use it, one at a time."""
    os.stat(path)
    uri = f"{Path(path).resolve().as_uri()}?{options}"
    return sqlite3.connect(
        uri, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


def is_blank(db: sqlite3.Connection, path: str) -> bool:
    """Whether nothing has been written yet. Anything but that or a site file is refused."""
    kind, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not kind and not tables:
        return True
    if kind != APPLICATION_ID:
        raise ValueError(f"{path} is an SQLite database, but not a site file")
    if version > VERSION:
        raise ValueError(
            f"{path} was written by a newer selfreid (site format {version}; "
            f"this one reads up to {VERSION}): upgrade selfreid"
        )
    return False


def fact(db: sqlite3.Connection, name: str) -> Any:
    """Such as the "model", its "generation", the "origin" model's fingerprint, or "last_id".

    A file that `link` wrote also has a digest of what it "linked".
    """
    return db.execute("SELECT (SELECT value FROM facts WHERE name = ?)", (name,)).fetchone()[0]


def stored_model(db: sqlite3.Connection, path: str, network: storage.Path | None = None) -> Model:
    contents = fact(db, "model")
    stored = storage.InMemory(path, contents if isinstance(contents, bytes) else b"")
    return Model.load(stored, network=network)


def onward_maps(db: sqlite3.Connection, only: int | None = None) -> dict[int, Floats]:
    """For each earlier generation, the matrix that takes its looks to today's space."""
    return {
        generation: np.frombuffer(onward, "<f4").reshape(width, -1)
        for generation, width, onward in db.execute(
            "SELECT * FROM spaces WHERE generation = coalesce(?, generation)", (only,)
        )
    }


def todays_looks(db: sqlite3.Connection, generations: Ints, blobs: Sequence[bytes]) -> Floats:
    """Stored looks of these generations, as directions in today's space."""
    parts, order = [], np.argsort(generations, kind="stable")
    for rows in (order[run] for run in runs(generations[order])):
        own = blobs if len(rows) == len(blobs) else [blobs[row] for row in rows.tolist()]
        some = np.frombuffer(b"".join(own), LOOK).reshape(len(rows), -1).astype(np.float32)
        generation = int(generations[rows[0]])
        onward = onward_maps(db, generation).get(generation)
        parts.append(directions(some if onward is None else Projection.exact([onward])(some)))
    if len(parts) > 1:
        return np.concatenate(parts)[np.argsort(order)]
    return parts[0] if parts else np.zeros((0, 0), np.float32)
