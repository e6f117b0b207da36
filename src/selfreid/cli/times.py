"""Times as people read and type them.

A site's times are seconds since 1970, or else since a recording began. The first are dates, in a
zone; the second are hours, minutes and seconds.
"""

from __future__ import annotations

import argparse
import math
import re
from datetime import datetime, timedelta, timezone, tzinfo

from selfreid.site.intervals import DAY, is_date

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_CLOCK = r"(-?)(\d+):([0-5]\d):([0-5]\d(?:\.\d*)?)"
_FORMS = "2026-03-31, '2026-03-31 09:30', 2026-03-31T09:30+02:00, H:MM:SS or seconds"


def zone(text: str) -> tzinfo:
    """An option's value such as Europe/Paris, UTC or +02:00."""
    from zoneinfo import ZoneInfo

    try:
        if offset := re.fullmatch(r"([+-]\d\d):?([0-5]\d)", text):
            minutes = int(text[0] + offset[2])
            return timezone(timedelta(hours=int(offset[1]), minutes=minutes))
        return timezone.utc if text.upper() == "UTC" else ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a time zone such as Europe/Paris, UTC or +02:00"
        ) from None


def length(text: str) -> float:
    """An option's value such as 90, 15m, 1h or 1d, in seconds."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|d|w)?", text.strip().lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a length such as 30s, 15m, 1h or 1d")
    return float(found[1]) * _SECONDS[found[2] or "s"]


def parse(text: str, zone: tzinfo | None = None, *, whole_day: bool = False) -> float:
    """Seconds, from any form that `shown` gives. A date with no zone is in `zone`, or local.

    With `whole_day`, a date alone is that day's last moment.
    """
    text = text.strip().upper()
    if clock := re.fullmatch(_CLOCK, text):
        hours, minutes, seconds = map(float, clock.groups()[1:])
        return round((3600 * hours + 60 * minutes + seconds) * (-1 if clock[1] else 1), 6)
    try:
        if not re.match(r"\d{4}-", text):
            if math.isfinite(number := float(text)):
                return number
            raise ValueError
        # Python 3.10 reads neither a Z nor a fraction of other than three or six digits.
        iso = re.sub(r"\.\d+", lambda part: part[0].ljust(7, "0")[:7], text)
        moment = datetime.fromisoformat(re.sub(r" ?(Z|UTC)$", "+00:00", iso))
        if whole_day and re.fullmatch(r"[\d-]{10}", text):
            moment = datetime.combine(moment, datetime.max.time())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        first, second = (moment.replace(fold=fold).timestamp() for fold in (0, 1))
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time such as {_FORMS}") from None
    if first != second:
        raise ValueError(f"the clocks change at {text}: add its offset, such as +02:00")
    return first


def shown(seconds: float, zone: tzinfo | None = None, digits: int = 3) -> str:
    """ISO 8601 with its offset, or H:MM:SS for a recording. `digits` of a second are 0 or 3."""
    if is_date(seconds):
        moment = datetime.fromtimestamp(round(seconds, 3), timezone.utc).astimezone(zone)
        return moment.isoformat(" ", "milliseconds" if digits else "seconds")
    whole, part = divmod(round(abs(seconds) * 1000), 1000)
    clock = f"{'-' if seconds < 0 else ''}{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
    return f"{clock}.{part:03}" if digits else clock
