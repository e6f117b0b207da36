"""The people who are remembered, as the fields and arrays of a file."""

from __future__ import annotations

import os
import time
from typing import Any

import numpy as np

from selfreid._kernels import link
from selfreid.arrays import Array
from selfreid.io.storage import Stored


def contents(memory: link.Memory) -> tuple[dict[str, Any], dict[str, Array]]:
    """A copy of everything, for `storage.write`."""
    cameras, arrays = link.columns(memory)
    return {"cameras": cameras, "last_id": memory.last_id}, arrays


def restore(memory: link.Memory, stored: Stored, width: int | None) -> int | None:
    """Fill an empty memory with what `contents` gave. Returns a view's width, if there is any."""
    cameras, last_id = stored.field("cameras", list), stored.field("last_id", int)
    views = stored.array("views", np.int64, None, 3)
    seen = stored.array("seen", np.int64, None, 2)
    looks = stored.array("looks", np.int16, len(views), width)
    bias = stored.array("bias", np.float32, len(views))
    times = stored.array("times", np.float64, len(seen))
    stored.require(all(type(name) is str for name in cameras), "a camera's name is not text")
    stored.require(0 <= last_id < 1 << 62, "last_id is out of range")
    memory.last_id = last_id
    try:
        link.restore(memory, cameras, views, looks, bias, seen, times)
    except ValueError as error:
        stored.require(False, str(error))
    # Ids that followed the saved ones are lost. A wall clock that has been set back would not
    # pass them, so leap over them.
    if time.time_ns() // 1000 <= last_id:
        memory.last_id += (1 << 40) + int.from_bytes(os.urandom(5), "big")
    return looks.shape[1] if len(looks) else None
