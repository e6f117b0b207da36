"""Checks of what users pass to linking."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreid.arrays import (
    UNCONFIRMED,
    UNTRACKED,
    Array,
    Floats,
    finite_number,
    labels,
    track_labels,
)
from selfreid.identities.clocks import check_seconds
from selfreid.identities.evidence import Evidence, Limit
from selfreid.io.images import box_edges
from selfreid.io.images.overlap import check_frame
from selfreid.state import state

if TYPE_CHECKING:
    from selfreid.model import Model

_MOST_DIGITS = 20  # of any of NumPy's integers, with its sign


def evidence_of(model: Model, limit: Limit) -> Evidence:
    """What a model knows of its site. One that has learned nothing can only apply a distance."""
    now = state(model)
    if not now.fitted and limit.max_distance is None:
        raise ValueError(
            "false_accept needs a model that is fitted or calibrated: calibrate it on your "
            "tracker's output, which needs no labels, or pass max_distance="
        )
    return (now.evidence or Evidence())._replace(marked=now.marked)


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


def crop_times(times: Any, count: int) -> Array:
    """(count, 2): each crop's time twice, or the first and last of the track that it stands for."""
    given = np.asarray(times)
    if given.dtype.kind not in "iuf" or given.shape not in ((), (count,), (count, 2)):
        raise ValueError(f"times must be one number of seconds, {count} of them, or {count} pairs")
    if not np.isfinite(given).all():
        raise ValueError("times must not be NaN or inf")
    check_seconds(float(np.abs(given).max(initial=0)))
    pairs = np.broadcast_to(given if given.ndim == 2 else given[..., None], (count, 2))
    if (pairs[:, 1] < pairs[:, 0]).any():
        raise ValueError("a pair of times must be a start and then an end")
    return pairs.astype(np.float64)


def crop_boxes(boxes: Any, count: int, box_format: str) -> Floats:
    """(count, 2, 4): the same of boxes, as edges. They are NaN where there are none."""
    if boxes is None:
        return np.full((count, 2, 4), np.nan, np.float32)
    given = np.asarray(boxes)
    if given.shape not in ((count, 4), (count, 2, 4)):
        raise ValueError(
            f"boxes must have shape ({count}, 4) or ({count}, 2, 4), not {given.shape}"
        )
    edges = box_rows(box_edges(given.reshape(-1, 4), box_format))
    return np.broadcast_to(edges.reshape(count, given.ndim - 1, 4), (count, 2, 4))


def box_rows(edges: Array) -> Floats:
    """Edges as floats, with NaN for a box that has no area."""
    whole = (edges[:, 2:] > edges[:, :2]).all(axis=1, keepdims=True)
    return np.where(whole, edges, np.nan).astype(np.float32)


def track_name(text: str) -> int | str:
    """A track's label as it is looked up: a whole number's is that number, which is quicker."""
    if len(text) <= _MOST_DIGITS and text.removeprefix("-").isdecimal():
        return number if str(number := int(text)) == text else text
    return text


def track_names(track_ids: Any, count: int) -> list[int | str]:
    """The `track_name` of each of one frame's `count` rows."""
    check_frame(count)
    given = np.asarray(track_ids)
    if (
        given.dtype.kind in "iu"
        and given.shape == (count,)
        and UNTRACKED not in (ids := given.tolist())
    ):
        names = ids
    else:
        names = [track_name(text) for text in track_labels(track_ids, count).tolist()]
    if (repeats := count - len(set(names))) and repeats >= max(names.count(int(UNCONFIRMED)), 1):
        raise ValueError("a track id is given twice, but update takes one frame of one camera")
    return names
