"""Users' keys, as plain ints and strs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from selfreid._kernels import scan
from selfreid.arrays import Ints

Key: TypeAlias = int | str
Keys: TypeAlias = "list[Key] | Ints"


def as_key(value: Any) -> Key:
    """NumPy's scalars are the same keys as Python's, and so are a tracker's ids in floats."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    raise TypeError(f"a key must be an int or a str, not {value!r}")


def as_keys(values: Any, count: int | None = None) -> Keys:
    """Keys as the kernel takes them. If there must be `count`, one alone stands for them all."""
    keys: Keys
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind == "i":
        keys = values.astype(np.int64)
    else:
        if isinstance(values, np.ndarray):
            values = values.tolist()
        if isinstance(values, str | bytes | bytearray) or not isinstance(values, Iterable):
            return [as_key(values)] * (1 if count is None else count)
        if count is not None and isinstance(values, set | frozenset):
            raise TypeError("keys must be in the order of the rows, and a set has no order")
        keys = list(values)
        if not scan.are_plain(keys):
            keys = [as_key(key) for key in keys]
    if count not in (None, len(keys)):
        raise ValueError(f"keys must be one key or a key for each of {count} rows, not {len(keys)}")
    return keys
