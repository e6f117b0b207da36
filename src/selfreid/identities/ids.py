"""People's ids, which no restart issues twice."""

from __future__ import annotations

import os
import time

EXACT = 1 << 53  # past which JSON rounds
_LATEST = EXACT * 3 // 4  # a later clock is wrong, and would leave too few ids


class Ids:
    """An id is the wall clock's microsecond, made even.

    A clock that is behind `last` cannot pass the ids that were issued after the last save, and
    lost. Ids are then odd, and go on from a random leap ahead.
    """

    def __init__(self, last: int = 0) -> None:
        self.last, self._leapt = last if last < EXACT else 0, False

    def issue(self) -> int:
        now = time.time_ns() // 2000 * 2
        if self.last - 1_000_000 * self._leapt < now < _LATEST:
            self.last = max(now, self.last // 2 * 2 + 2)
        else:
            leap = 0 if self._leapt and self.last % 2 else int.from_bytes(os.urandom(4), "big")
            self.last = (self.last + leap + 2) | 1
        self._leapt = True
        return self.last
