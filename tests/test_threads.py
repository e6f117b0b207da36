import threading

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads its BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from selfreid.threads import blas_threads, in_chunks


@pytest.mark.parametrize("workers", [1, 2, 9])
def test_every_row_is_done_once(workers):
    done = np.zeros(1000, int)

    def job(start, stop):
        done[start:stop] += 1

    in_chunks(job, 1000, 7, workers)
    assert (done == 1).all()


def test_one_worker_stays_on_the_calling_thread():
    threads = set()
    in_chunks(lambda *_: threads.add(threading.get_ident()), 100, 1)
    assert threads == {threading.get_ident()}


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_chunks(lambda start, _: 1 / (start - 50), 100, 1, workers=2)


def test_limits_that_overlap_hold_until_the_last_ends_and_are_then_undone():
    def threads():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    with threadpool_limits(3, "blas"):
        before, first, second = threads(), blas_threads(1), blas_threads(1)
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == before
