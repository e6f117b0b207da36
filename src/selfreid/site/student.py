"""Studying in another process. A thread would hold the GIL, and so hold up every frame."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import warnings
from contextlib import suppress

from selfreid.site.jobs import Job, Result

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; import selfreid.site.student as s; s.serve()"
_NICE = 10


class Student:
    """A child process, started when it is needed. Jobs and results pass through pipes alone."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def study(self, job: Job) -> Result:
        """One thread at a time may call. Another may `stop` it."""
        try:
            child = self._child = self._child or subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is the parent's to hear
            )
            assert child.stdin and child.stdout
            pickle.dump(job, child.stdin, 5)
            child.stdin.flush()
            result = pickle.load(child.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            self.stop()
            raise ChildProcessError(f"the process that learns has stopped ({error!r})") from None
        except BaseException:
            self.stop()
            raise
        if job.lesson:  # which returns its memory, and the sample's copy with it
            self.stop()
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            with suppress(OSError), child:  # closes its pipes, and waits
                pass


def serve() -> None:
    """The child's whole life. It ends when its parent does."""
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.nice(_NICE)
    warnings.simplefilter("ignore")
    from selfreid.site.study import study

    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), results:
        while True:
            job = pickle.load(sys.stdin.buffer)
            try:
                result: Result | Exception = study(job)
            except Exception as error:
                result = error
            pickle.dump(result, results, 5)
            results.flush()
            del job, result
