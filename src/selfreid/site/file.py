"""The one writer of a site file."""

from __future__ import annotations

import errno
import fcntl
import os
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.identities.tracklets import Tracklets
from selfreid.io import storage
from selfreid.model import Model
from selfreid.site import schema
from selfreid.site.jobs import packed

_open: weakref.WeakSet[SiteFile] = weakref.WeakSet()


class Entries(NamedTuple):
    """Visits with their looks, as columns.

    The times of `tracklets` are each camera's own, and are `ahead` of the site's by so much.
    Their `camera` counts along `cameras`, and `tracks` has the tracker's id for each.
    """

    ids: Ints
    person: Ints
    counted: Bools
    pinned: Array
    cameras: Sequence[str]
    tracks: Sequence[str]
    tracklets: Tracklets
    ahead: Array
    looks: Floats


class SiteFile:
    """Opens or creates a site file, and keeps other writers out. One thread at a time may call."""

    def __init__(self, path: storage.Path, model: Model) -> None:
        """`model` is that of a new file."""
        self.path, self._erased, self._expired = os.fspath(path), False, False
        with suppress(FileExistsError):
            os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with ExitStack() as self._held, schema.explained(self.path):
            self.db = db = schema.connect(self.path)
            self._held.callback(db.close)
            schema.is_blank(db, self.path)
            for setting in ("journal_mode=WAL", "secure_delete=ON", "synchronous=FULL"):
                db.execute(f"PRAGMA {setting}").fetchall()
            schema.is_blank(db, self.path)  # the first read makes the WAL
            self._lock()
            if schema.is_blank(db, self.path):
                self._create(model)
            held = self._held.pop_all()
        self._held = held

    def _lock(self) -> None:
        """SQLite locks every file but the WAL, and closing one of those would drop its locks."""
        self._wal = self._held.enter_context(open(f"{os.path.realpath(self.path)}-wal", "rb"))  # noqa: SIM115
        try:
            fcntl.flock(self._wal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BlockingIOError(
                errno.EWOULDBLOCK, "another Site has it open, and it takes one writer", self.path
            ) from None
        _open.add(self)

    def _create(self, model: Model) -> None:
        with self.transaction():
            schema.create(self.db)
            self.db.execute(f"PRAGMA application_id={schema.APPLICATION_ID}")
            self.db.execute(f"PRAGMA user_version={schema.VERSION}")
            self.note(origin=model.fingerprint, generation=0, last_id=0)
            self.put_model(model)

    def close(self) -> None:
        self._held.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Every change is made inside one, and is on the disk when it ends."""
        with schema.explained(self.path), self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def note(self, **facts: Any) -> None:
        self.db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", facts.items())

    def put_model(self, model: Model, onward: Floats | None = None) -> None:
        """With `onward`, which takes looks to its space, it begins a new generation."""
        self.note(model=packed(model))
        if onward is not None:
            generation = schema.fact(self.db, "generation")
            maps = {old: matrix @ onward for old, matrix in schema.onward_maps(self.db).items()}
            maps[generation] = onward
            used = [old for (old,) in self.db.execute("SELECT DISTINCT generation FROM looks")]
            self.db.execute("DELETE FROM spaces")
            self.db.executemany(
                "INSERT INTO spaces VALUES (?, ?, ?)",
                [(old, len(maps[old]), maps[old].astype("<f4").tobytes()) for old in used],
            )
            self.note(generation=generation + 1)

    def put(self, entries: Entries) -> None:
        """Add visits, or replace those with the same ids."""
        db, tracklets, ids = self.db, entries.tracklets, entries.ids.tolist()
        db.executemany("INSERT OR IGNORE INTO cameras (name) VALUES (?)", zip(entries.cameras))
        numbers = dict(db.execute("SELECT name, id FROM cameras"))
        cameras = np.array([numbers[name] for name in entries.cameras], np.int64)[tracklets.camera]
        who, when = (entries.person, cameras), (tracklets.start, tracklets.end)
        db.executemany(
            "INSERT OR REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            zip(
                ids,
                *(column.tolist() for column in who),
                entries.tracks,
                *(column.tolist() for column in (*when, entries.counted, entries.pinned)),
                strict=True,
            ),
        )
        shapes = np.empty(len(ids), schema.SHAPE)
        for name in schema.SHAPE.names or ():
            shapes[name] = getattr(tracklets, name)
        db.executemany(
            "INSERT OR REPLACE INTO looks (visit, generation, seen, shape, look) "
            f"VALUES (?, {schema.fact(db, 'generation'):d}, ?, ?, ?)",
            zip(
                ids,
                (tracklets.end - entries.ahead).tolist(),
                map(np.void.tobytes, shapes),
                map(np.ndarray.tobytes, entries.looks.astype(schema.LOOK)),
                strict=True,
            ),
        )

    def drop(self, visits: Iterable[int]) -> None:
        rows = list(zip(visits))
        self.db.executemany("DELETE FROM visits WHERE id = ?", rows)
        self.db.executemany("DELETE FROM looks WHERE visit = ?", rows)

    def alias(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Each pair's first id is, from now on, a former name of its second."""
        for pair in pairs:
            for column in ("visits SET person", "aliases SET person", "apart SET a", "apart SET b"):
                self.db.execute(f"UPDATE {column} = ?2 WHERE {column.split()[-1]} = ?1", pair)
            self.db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", pair)

    def redirect(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Each pair's first id, if it is a former name, is now one of its second."""
        self.db.executemany("UPDATE aliases SET person = ?2 WHERE id = ?1", pairs)

    def bind(self, a: int, b: int) -> None:
        """Pin the visits of two people whom a user says are one."""
        pin = "UPDATE visits SET pinned = person, counted = 1 WHERE person IN (?, ?) AND NOT pinned"
        self.db.execute(pin, (a, b))
        self.db.execute("DELETE FROM apart WHERE a IN (?1, ?2) AND b IN (?1, ?2)", (a, b))

    def part(self, visit: int, person: int, new: int) -> None:
        """Pin a visit that a user says is not of its person."""
        pin = "UPDATE visits SET person = ?1, pinned = ?1, counted = 1 WHERE id = ?2"
        self.db.execute(pin, (new, visit))
        self.db.execute("INSERT INTO apart VALUES (?, ?)", (person, new))

    def expire(self, before: float) -> None:
        """Erase the looks of visits that ended before this time on the site's clock."""
        self._expired |= self.db.execute("DELETE FROM looks WHERE seen < ?", (before,)).rowcount > 0

    def forget(self, person: int) -> None:
        self._erase("person = ?", person)

    def erase(self, before: float) -> None:
        self._erase('"end" < ?', before)

    def _erase(self, which: str, value: float) -> None:
        db, self._erased = self.db, True
        db.execute(
            f"DELETE FROM looks WHERE visit IN (SELECT id FROM visits WHERE {which})", (value,)
        )
        db.execute(f"DELETE FROM visits WHERE {which}", (value,))
        for table, column in (("aliases", "person"), ("apart", "a"), ("apart", "b")):
            theirs = f"SELECT 1 FROM visits WHERE visits.person = {table}.{column}"
            db.execute(f"DELETE FROM {table} WHERE NOT EXISTS ({theirs})")

    def scrub(self) -> None:
        """Leave no trace of what was deleted in the WAL or, if a user erased it, in the file.

        Moving rows between pages can leave copies that `secure_delete` does not overwrite.
        """
        if not (self._erased or self._expired):
            return
        with schema.explained(self.path):
            if self._erased:
                self.db.execute("VACUUM")
            self.db.execute(f"PRAGMA busy_timeout={1000 * schema.BUSY_SECONDS * self._erased}")
            try:
                busy = self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self.db.execute(f"PRAGMA busy_timeout={1000 * schema.BUSY_SECONDS}")
        erased, self._erased, self._expired = self._erased, False, bool(busy)
        if busy and erased:
            message = "erased rows stay in its WAL until another process has finished reading"
            raise OSError(errno.EBUSY, message, self.path)

    def last_visit(self) -> int:
        with schema.explained(self.path):
            return self.db.execute("SELECT max(id) FROM visits").fetchone()[0] or 0

    def visit(self, camera: str, track: str, start: float, end: float) -> tuple[int, int] | None:
        """The id and person of the visit that has most of this stretch of a track."""
        with schema.explained(self.path):
            return self.db.execute(
                "SELECT visits.id, person FROM visits JOIN cameras ON cameras.id = camera "
                'WHERE name = ?1 AND track = ?2 AND "end" >= ?3 AND start <= ?4 '
                'ORDER BY min("end", ?4) - max(start, ?3) DESC LIMIT 1',
                (camera, track, start, end),
            ).fetchone()

    def latest(self, most: int) -> Entries:
        """The visits that have looks and were seen last, in today's space and in order of id."""
        db = self.db
        cameras = dict(db.execute("SELECT id, name FROM cameras"))
        rows = db.execute(
            "SELECT * FROM (SELECT visits.*, generation, seen, shape, look FROM looks "
            "JOIN visits ON id = visit ORDER BY seen DESC LIMIT ?) ORDER BY id",
            (most,),
        ).fetchall()
        columns = list(zip(*rows, strict=True)) or [()] * 12
        ids, person, camera, tracks, start, end, counted, pinned, born, seen, shape, look = columns
        shapes, times = np.frombuffer(b"".join(shape), schema.SHAPE), np.array([start, end], float)
        number = {key: i for i, key in enumerate(cameras)}
        every = np.arange(len(rows))
        tracklets = Tracklets.of(np.array([number[key] for key in camera], int), every, times.T)
        return Entries(
            np.array(ids, np.int64),
            np.array(person, np.int64),
            np.array(counted, bool),
            np.array(pinned, np.int64),
            list(cameras.values()),
            tracks,
            tracklets._replace(**{name: shapes[name] for name in schema.SHAPE.names or ()}),
            times[1] - np.array(seen, float),
            schema.todays_looks(db, np.array(born), look),
        )


def _let_go() -> None:
    """A forked child would keep the lock after its parent has died."""
    for file in _open:
        file._wal.close()


os.register_at_fork(after_in_child=_let_go)
