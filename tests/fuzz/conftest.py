"""A seeded fuzzer. SELFREID_FUZZ is how many inputs each target gets, or a range: 70:71."""

import faulthandler
import linecache
import os
import random
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

import pytest

HANG_SECONDS = 120
_first, _, _last = os.environ.get("SELFREID_FUZZ", "300").rpartition(":")
INPUTS = range(int(_first or 0), int(_last))


def is_clear(error):
    """Whether the library raised it on purpose, unlike an error that leaks out of NumPy."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    file = frame.f_code.co_filename
    ours = frame.f_globals["__name__"].startswith("selfreid.")
    return isinstance(error, ValueError) and ours and "raise " in linecache.getline(file, line)


@pytest.fixture
def fuzz():
    """`fuzz(attempt, allowed)` calls `attempt(rng)`, which must return or be refused, per input.

    A crash or a hang ends the process with a traceback.
    """

    def run(attempt, allowed=is_clear):
        outcomes, faults = Counter(), {}
        try:
            for number in INPUTS:
                if number % 50 == 0 or number == INPUTS[0]:
                    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.__stderr__)
                try:
                    with warnings.catch_warnings():
                        warnings.simplefilter("error", RuntimeWarning)
                        attempt(random.Random(number))
                    outcomes["accepted"] += 1
                except Exception as error:
                    outcomes["refused"] += 1
                    if not allowed(error):
                        places = traceback.extract_tb(error.__traceback__)[-3:]
                        trail = " > ".join(f"{Path(p.filename).name}:{p.lineno}" for p in places)
                        faults.setdefault(trail, f"input {number}: {error!r:.150}")
        finally:
            faulthandler.cancel_dump_traceback_later()
        print(dict(outcomes))
        assert not faults, "\n".join(f"{trail}\n    {fault}" for trail, fault in faults.items())
        if len(INPUTS) >= 300:  # or the inputs test only the first check, or none
            assert outcomes["accepted"]
            assert outcomes["refused"]

    return run
