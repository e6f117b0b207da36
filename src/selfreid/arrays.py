"""Array types, and the checks of users' input that every layer shares."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Floats: TypeAlias = "np.ndarray[Any, np.dtype[np.float32]]"
Bytes: TypeAlias = "np.ndarray[Any, np.dtype[np.uint8]]"
Ints: TypeAlias = "np.ndarray[Any, np.dtype[np.int64]]"
Bools: TypeAlias = "np.ndarray[Any, np.dtype[np.bool_]]"

UNCONFIRMED = "-1"  # as a label, trackers' id for a detection that is in no track
UNTRACKED = 2**64 - 1  # DeepStream's id for one, which is -1 without a sign


def aligned_bytes(size: int) -> Bytes:
    """New memory that starts on a cache line, so that no vector spans two."""
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.__array_interface__["data"][0] % 64 :][:size]


def among(values: Ints, some: Collection[int]) -> Bools:
    """`np.isin` for a few numbers, in a fraction of its time."""
    known = np.array([*sorted(some), (1 << 63) - 1])
    return known[np.searchsorted(known, values)] == values


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """`value` as an int of at least `least`, or an error that names the argument."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def finite_number(value: Any, name: str) -> float:
    """`value` as a float, or an error that names the argument."""
    if type(value) is float and abs(value) < 1e308:  # as on every frame
        return value
    number = value.item() if isinstance(value, np.generic) else value
    if isinstance(number, bool) or not isinstance(number, (int, float)) or not abs(number) < 1e308:
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def labels(values: Any, count: int, name: str) -> Array:
    """One label per row, as strings. A single label stands for all `count` rows."""
    given = np.asarray(values)
    if given.dtype.kind == "O" and not given.ndim and hasattr(given.item(), "__iter__"):
        raise TypeError(f"{name} must be a list or an array, not {type(values).__name__}")
    if given.ndim > 1 or (given.ndim == 1 and len(given) != count):
        raise ValueError(f"{name} must be one label or {count} labels, not shape {given.shape}")
    if given.dtype.kind == "O" and any(v is None or v != v for v in given.flat):
        raise ValueError(f"{name} has a missing label")
    if given.dtype.kind == "f":
        if not (np.isfinite(given) & (given == np.rint(given))).all():
            raise ValueError(f"{name} must be whole numbers or strings, without NaN")
        # Trackers hand ids over in float arrays; 3.0 is the same label as 3.
        if (np.abs(given) < 2.0 ** (np.finfo(given.dtype).nmant + 1)).all():
            given = given.astype(np.int64)
        else:  # NumPy also makes floats of a list of ints on both sides of 2**63
            exact = [_exact(value, given.dtype, name) for value in np.array(values, object).flat]
            given = np.array(exact, object)
    return np.broadcast_to(given.astype(str), (count,))


def track_labels(values: Any, count: int) -> Array:
    """`labels` for a tracker's ids: `UNCONFIRMED` for each row in no track, and for all if None."""
    found = labels(UNCONFIRMED if values is None else values, count, "track_ids")
    return np.where(found == str(UNTRACKED), UNCONFIRMED, found)


def _exact(value: Any, floats: np.dtype[Any], name: str) -> int:
    """A whole number, unless it is a float so large that two ids may have become one."""
    if isinstance(value, int | np.integer) or abs(value) < 2.0 ** (np.finfo(floats).nmant + 1):
        return int(value)
    if value == float(UNTRACKED):
        return UNTRACKED
    raise ValueError(f"{name} has {value:.0f}, which {floats} may have rounded: pass integers")
