"""Cutting a stretch of a site's time into intervals to count people by."""

from __future__ import annotations

import math
from datetime import datetime, timedelta, tzinfo

DAY = 86_400
MOST = 100_000
_DATES = 100_000_000, 250_000_000_000  # from 1973, which no recording lasts until, to the year 9892


def is_date(seconds: float) -> bool:
    """Whether a time counts from 1970, and not from when a recording began."""
    return _DATES[0] <= seconds < _DATES[1]


def floor(time: float, every: float, zone: tzinfo | None) -> float:
    """The last multiple of `every` since midnight, or since a recording began."""
    origin = 0.0
    if is_date(time):
        day = datetime.fromtimestamp(time, zone)
        origin = day.replace(hour=0, minute=0, second=0, microsecond=0, fold=0).timestamp()
    return origin + (time - origin) // every * every


def edges(start: float, end: float, every: float, zone: tzinfo | None) -> list[float]:
    """From `start` to the first that is past `end`. Days follow the clocks when those change."""
    if (count := (end - start) / every) > MOST:
        raise ValueError(
            f"that makes {count:,.0f} intervals, and the limit is {MOST:,}: "
            "give longer ones, or a start and an end"
        )
    steps = [step * every for step in range(math.floor(count) + 3)]
    if every % DAY or not (is_date(start) and is_date(start + steps[-1])):
        found = [start + step for step in steps]
    else:
        first = datetime.fromtimestamp(start, zone)
        found = [(first + timedelta(seconds=step)).timestamp() for step in steps]
    return found[: sum(edge <= end for edge in found) + 1]
