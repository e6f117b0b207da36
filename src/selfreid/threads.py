"""Running a kernel over rows, on one core or several.

There is no OpenMP, whose pool hangs after ``fork``. Ours is dropped in a forked child.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from selfreid.arrays import whole_number

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor


@cache
def _pool() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="selfreid")


os.register_at_fork(after_in_child=_pool.cache_clear)


def in_chunks(job: Callable[[int, int], object], count: int, chunk: int, workers: int = 1) -> None:
    """Call ``job(start, stop)`` until ``range(count)`` is covered, `chunk` rows at a time.

    A chunk should take well under a second: Ctrl-C is heard between chunks.
    """
    if workers != 1:
        workers = whole_number(workers, "workers")
    if count <= chunk:
        job(0, count)
        return
    starts = iter(range(0, count, chunk))

    def drain() -> None:
        try:
            for start in starts:
                job(start, min(start + chunk, count))
        finally:
            for _ in starts:  # after an error, leave the other threads nothing to start
                pass

    helpers = [_pool().submit(drain) for _ in range(min(workers, -(-count // chunk)) - 1)]
    try:
        drain()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error


@lru_cache(1)
def _libraries(modules: int) -> Any:
    """Finding them takes as long as a small fit, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _BlasLimits:
    """BLAS has one setting for the process: the lowest limit holds, and the last out restores."""

    def __init__(self) -> None:
        self._before: dict[str, tuple[Any, int]] = {}
        self.forget_callers()

    def forget_callers(self) -> None:
        self._lock = threading.Lock()
        self._limits: dict[object, int] = {}

    @contextmanager
    def held(self, libraries: list[Any], limit: int) -> Iterator[None]:
        caller = object()
        try:
            with self._lock:
                for library in libraries:
                    self._before.setdefault(library.filepath, (library, library.num_threads))
                self._limits[caller] = limit
                self._apply()
            yield
        finally:
            with self._lock:
                self._limits.pop(caller, None)
                self._apply()

    def _apply(self) -> None:
        for library, before in self._before.values():
            library.set_num_threads(min(self._limits.values(), default=before))
        if not self._limits:
            self._before.clear()


_blas = _BlasLimits()
os.register_at_fork(after_in_child=_blas.forget_callers)


@contextmanager
def blas_threads(workers: int = 1) -> Iterator[None]:
    """Hold NumPy's and SciPy's BLAS to `workers` threads while a model is learned."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)

    limit, found = whole_number(workers, "workers"), _libraries(len(sys.modules))
    with (
        found.select(user_api="openmp").limit(limits=limit),  # each thread has its own setting
        _blas.held(found.select(user_api="blas").lib_controllers, limit),
    ):
        yield
