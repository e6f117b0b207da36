"""Running a kernel over rows, on one core or several.

There is no OpenMP, whose pool hangs after ``fork``. Ours is dropped in a forked child.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from selfreid.arrays import whole_number

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import AbstractContextManager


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


def blas_threads(workers: int = 1) -> AbstractContextManager[object]:
    """Hold NumPy's and SciPy's BLAS to `workers` threads while a model is learned."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)

    return _libraries(len(sys.modules)).limit(limits=whole_number(workers, "workers"))
