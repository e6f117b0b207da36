"""A lock that many readers can share, and that survives ``fork``."""

from __future__ import annotations

import os
from _thread import LockType, RLock, allocate_lock
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakSet

T = TypeVar("T")


class Turns:
    """Readers run side by side and a writer runs alone. A waiting writer holds up new readers.

    A writer holds `lock` throughout, and first calls `wait_for_readers` if there are `readers`.
    """

    def __init__(self) -> None:
        self.lock = RLock()
        self.readers: set[LockType] = set()
        _everyone.add(self)

    def read(self, job: Callable[[], T]) -> T:
        """Run `job` beside other readers."""
        busy = allocate_lock()
        try:
            with busy:
                with self.lock:
                    self.readers.add(busy)
                return job()
        finally:
            self.readers.discard(busy)

    def wait_for_readers(self) -> None:
        for busy in tuple(self.readers):
            with busy:
                pass


def _after_fork() -> None:
    # The threads that held these are not in the child. A change takes effect in one step under the
    # GIL, so whatever they were in the middle of has either happened or not.
    for turns in _everyone:
        turns.lock = RLock()
        turns.readers = set()


_everyone: WeakSet[Turns] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
