"""Checks of what users pass to linking."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from selfreid.arrays import UNCONFIRMED, finite_number, labels

MAX_ROWS = 10_000


def label(value: Any, name: str) -> str:
    """One camera or track id, as the string that it is compared by."""
    if type(value) in (str, int):
        return str(value)
    if np.ndim(value):
        raise ValueError(f"{name} must be one label, not a {type(value).__name__}")
    return str(labels(value, 1, name)[0])


def duration(value: Any, name: str, least: float = 0) -> float:
    """A number of seconds. None or inf is no limit."""
    if value is None or (isinstance(value, float) and value == math.inf):
        return math.inf
    if (seconds := finite_number(value, name)) < least:
        raise ValueError(f"{name} must be at least {least:g} seconds, not {value!r}")
    return seconds


def check_frame(count: int) -> None:
    if count > MAX_ROWS:
        raise ValueError(f"one frame may have at most {MAX_ROWS:,} boxes, not {count:,}")


def track_names(track_ids: Any, count: int) -> list[str]:
    """The track ids of one frame's `count` rows."""
    check_frame(count)
    if track_ids is None and not count:  # as trackers give for an empty frame
        return []
    given = np.asarray(track_ids)
    if given.dtype.kind in "iu" and given.shape == (count,):
        names = [f"{number}" for number in given.tolist()]
    else:
        names = labels(given, count, "track_ids").tolist()
    if (repeats := count - len(set(names))) and repeats >= max(names.count(UNCONFIRMED), 1):
        raise ValueError("a track id is given twice, but update takes one frame of one camera")
    return names
