"""A lock that many readers can share, and that survives ``fork``."""

from __future__ import annotations

import os
from _thread import LockType, RLock, allocate_lock
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakSet

T = TypeVar("T")


class ReadWriteLock:
    """Readers run side by side and a writer runs alone. A waiting writer holds up new readers.

    It takes jobs, because Ctrl-C could land inside a context manager written in Python and leave
    the lock held.
    """

    def __init__(self) -> None:
        self._entrance = RLock()
        self._readers: set[LockType] = set()
        self.saving = RLock()  # apart from the rest, so that a slow disk holds up only other saves
        with _registry:
            _locks.add(self)

    def read(self, job: Callable[..., T], *args: Any) -> T:
        """Run ``job(*args)`` beside other readers."""
        busy = allocate_lock()
        try:
            with busy:
                with self._entrance:
                    self._readers.add(busy)
                return job(*args)
        finally:
            self._readers.discard(busy)

    def write(self, job: Callable[..., T], *args: Any) -> T:
        """Run ``job(*args)`` alone."""
        with self._entrance:
            for busy in tuple(self._readers):
                with busy:
                    pass
            return job(*args)


def _before_fork() -> None:
    """Wait for the writers, so that the child sees no change half made."""
    _registry.acquire()
    for lock in _locks:
        lock._entrance.acquire()
        _held.append(lock)


def _in_parent() -> None:
    while _held:
        _held.pop()._entrance.release()
    _registry.release()


def _in_child() -> None:
    for lock in _held:  # the threads that were reading or saving are not here
        lock._readers, lock.saving = set(), RLock()
    _in_parent()


_locks: WeakSet[ReadWriteLock] = WeakSet()
_held: list[ReadWriteLock] = []
_registry = RLock()
os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
