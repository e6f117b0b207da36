"""Checks of what users pass to linking."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from selfreid._kernels import distance
from selfreid.arrays import UNCONFIRMED, Bools, Floats, finite_number, labels
from selfreid.embedding.space import Space
from selfreid.io.images.overlap import MAX_ROWS, check_frame

_MOST_DIGITS = 20  # of any of NumPy's integers, with its sign
_EVERY_ROW = np.ones(MAX_ROWS, bool)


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


def usable_rows(space: Space, rows: Floats) -> Bools:
    """`space.usable`, not to be written to. It takes half the time if all the rows are."""
    count, dim = rows.shape
    if count > MAX_ROWS or distance.classify(space.form(dim), rows, np.empty(count, np.uint8)):
        return space.usable(rows, "embeddings")
    return _EVERY_ROW[:count]


def track_name(text: str) -> int | str:
    """A track's label as it is looked up: a whole number's is that number, which is quicker."""
    if len(text) <= _MOST_DIGITS and text.removeprefix("-").isdecimal():
        return number if str(number := int(text)) == text else text
    return text


def track_names(track_ids: Any, count: int) -> list[int | str]:
    """The `track_name` of each of one frame's `count` rows."""
    check_frame(count)
    if track_ids is None and not count:  # as trackers give for an empty frame
        return []
    given = np.asarray(track_ids)
    if given.dtype.kind in "iu" and given.shape == (count,):
        names = given.tolist()
    else:
        names = [track_name(text) for text in labels(given, count, "track_ids").tolist()]
    if (repeats := count - len(set(names))) and repeats >= max(names.count(int(UNCONFIRMED)), 1):
        raise ValueError("a track id is given twice, but update takes one frame of one camera")
    return names
