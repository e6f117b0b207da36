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

    While `users` is empty, neither is at work.
    """

    def __init__(self) -> None:
        self._entrance = RLock()
        self.users: set[LockType] = set()
        _everyone.add(self)

    def read(self, job: Callable[[], T]) -> T:
        """Run `job` beside other readers."""
        busy = allocate_lock()
        try:
            with busy:
                with self._entrance:
                    self.users.add(busy)
                return job()
        finally:
            self.users.discard(busy)

    def write(self, job: Callable[[], T]) -> T:
        """Run `job` alone."""
        with self._entrance:
            for busy in tuple(self.users):
                with busy:
                    pass
            return self.read(job)


def _after_fork() -> None:
    # The threads that held these are not in the child. A change takes effect in one step under the
    # GIL, so whatever they were in the middle of has either happened or not.
    for turns in _everyone:
        turns._entrance = RLock()
        turns.users = set()


_everyone: WeakSet[Turns] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
