"""Reading a site file, whether or not a `Site` is writing it."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from selfreid.site import schema


class Reader:
    """A connection that changes nothing, and that threads take turns at."""

    def __init__(self, path: str) -> None:
        self.path, self._real = path, os.path.realpath(path)
        self.lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._closed = self._lasting = False
        try:
            if os.path.isdir(path):
                raise ValueError(f"{path} is a folder, not a site file")
            os.stat(path)
            with self.snapshot() as db:
                if schema.is_blank(db, path):
                    raise ValueError(f"{path} is empty, and not yet a site file")
        except BaseException:
            self.close()
            raise

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """The file as it is at one moment. A writer can go on, but cannot empty its WAL."""
        with self.lock, schema.explained(self.path):
            if self._closed:
                raise ValueError(f"{self.path} has been closed")
            self._db = db = self._db or self._connect()
            db.execute("BEGIN")
            try:
                yield db
            finally:
                db.rollback()
                if not self._lasting:
                    self._disconnect()

    def _connect(self) -> sqlite3.Connection:
        """SQLite reads through a WAL, which it makes if there is none.

        Only a connection that may write removes the WAL that it made, but it would also move a
        killed writer's into the file. Where none can be made, no writer is running, and the file
        is read without locks for one snapshot.
        """
        logged = os.path.exists(f"{self._real}-wal")
        writable = all(os.access(p, os.W_OK) for p in (self._real, os.path.dirname(self._real)))
        self._lasting = logged or writable
        options = "mode=ro" if logged else "mode=rw" if writable else "immutable=1"
        db = schema.connect(self._real, options)
        db.execute("PRAGMA query_only=ON")
        return db

    def release(self) -> None:
        """Drop the pages that SQLite has cached."""
        with self.lock:
            if self._db:
                self._db.execute("PRAGMA shrink_memory")

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self._disconnect()
