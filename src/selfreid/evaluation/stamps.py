"""A manifest's times, as seconds."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime

from selfreid.identities.clocks import check_seconds

_SECONDS = re.compile(r"[+-]?\d+(?:[.,](\d*))?(?:[eE]([+-]?\d{1,2}))?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_CLOCK = re.compile(
    r"(?:(\d{4}[-/]\d\d[-/]\d\d)[T ])?(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?"
    r" ?(Z|UTC|[+-]\d\d:?\d\d)?"
)


def reader() -> Callable[[str], float]:
    """Reads one column's cells, which must all be of a kind for their differences to be right."""
    kinds: list[str] = []

    def read(cell: str) -> float:
        kind, seconds = _parsed(cell)
        kinds[:] = kinds or [kind]
        if kind != kinds[0]:
            raise ValueError(f"is {kind}, but the first is {kinds[0]}")
        return seconds

    return read


def may_be_days(times: list[float]) -> bool:
    """Whether these look like a spreadsheet's dates, which are days since 1900."""
    first, last = min(times), max(times)
    return 36_500 < first < 62_000 and last - first < 366 and any(time % 1 for time in times)


def _parsed(cell: str) -> tuple[str, float]:
    if _GROUPED.fullmatch(cell):
        raise ValueError("may have thousands or decimals: save plain numbers")
    if number := _SECONDS.fullmatch(cell):
        if int(number[2] or 0) > len(number[1] or "") + 1:
            raise ValueError("was rounded by a spreadsheet: save every digit")
        try:
            return "a number", check_seconds(float(cell.replace(",", ".")))
        except ValueError:
            raise ValueError("is too large for seconds") from None
    found = _CLOCK.fullmatch(cell)
    if not found or not (found[1] or found[4]):  # 10:30 may be hours or minutes
        raise ValueError("is not seconds, or a time such as 2024-05-17 09:30:05")
    date, hours, minutes, seconds, zone = found.groups("")
    since = 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", ".") or 0)
    if not date:
        return "a time with no date", since
    try:
        offset = zone if zone[:1] in ("+", "-") else "Z"
        midnight = datetime.strptime(date.replace("/", "-") + offset, "%Y-%m-%d%z")
    except ValueError:
        raise ValueError("has no such date or zone") from None
    return f"a date {'with' if zone else 'without'} a zone", midnight.timestamp() + since
