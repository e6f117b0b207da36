"""The people who are remembered, as the fields and arrays of a file."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Array
from selfreid.embedding.linkage import BIAS_SHARE, directions, track_sums
from selfreid.identities.ids import Ids
from selfreid.identities.linker import Linker
from selfreid.identities.memory import MOST_LOOKS, NO_VISIT
from selfreid.identities.transits import SLOTS
from selfreid.io.storage import Stored


def contents(linker: Linker) -> tuple[dict[str, Any], dict[str, Array]]:
    """A copy of everything, for `storage.write`.

    A row of `seen` is a visit's person, camera and place, with its first and last `times`.
    """
    memory = linker.memory
    rows, at = memory.owner >= 0, np.nonzero(memory.visits["camera"] >= 0)
    visits = memory.visits[at]
    arrays: dict[str, Array] = {
        "owners": memory.ids[memory.owner[rows]],
        "looks": memory.looks[rows],
        "bias": memory.bias[rows],
        "weights": memory.weight[rows],
        "seen": np.column_stack([memory.ids[at[0]], visits["camera"], visits["place"]]),
        "times": np.column_stack([visits["start"], visits["end"]]),
    }
    return {"cameras": list(memory.cameras), "last_id": memory.issuer.last}, arrays


def restore(linker: Linker, stored: Stored) -> int | None:
    """Fill a new linker with what `contents` gave. Returns a look's width, if there is any."""
    cameras, last_id = stored.field("cameras", list), stored.field("last_id", int)
    stored.require(all(type(name) is str for name in cameras), "a camera's name is not text")
    stored.require(len(set(cameras)) == len(cameras), "its cameras are not distinct")
    stored.require(0 <= last_id < 1 << 62, "last_id is out of range")
    read = _read if stored.field("version", int) > 1 else _read_format_1
    owners, looks, bias, weights, seen, times = read(stored, linker.scales.space.width)
    ids, counts = np.unique(owners, return_counts=True)
    stored.require(np.array_equal(ids, np.unique(seen[:, 0])), "a look or a visit is of nobody")
    stored.require(((ids > 0) & (ids <= last_id)).all(), "an id is out of range")
    stored.require(((seen[:, 1] >= 0) & (seen[:, 1] < len(cameras))).all(), "a camera is unknown")
    stored.require(
        counts.max(initial=0) <= MOST_LOOKS
        and (weights >= 0).all()
        and (looks.shape[1] or not len(looks))
        and max(np.abs(looks).max(initial=0), np.abs(bias).max(initial=0) / 400) < 1.01,
        "a look is out of range",
    )

    memory, visits = linker.memory, np.full(len(seen), NO_VISIT)
    memory.issuer, memory.cameras = Ids(last_id), {name: i for i, name in enumerate(cameras)}
    visits["camera"], visits["place"] = seen[:, 1:].T
    visits["start"], visits["end"] = times.T
    memory.fill(owners, looks, bias, weights, seen[:, 0], visits)
    if len(ids):
        linker.clocks.resume(float(memory.last.max()), cameras)
    return looks.shape[1] if len(looks) else None


def _read(stored: Stored, width: int | None) -> tuple[Array, ...]:
    owners, seen = stored.array("owners", np.int64, None), stored.array("seen", np.int64, None, 3)
    return (
        owners,
        stored.array("looks", np.float32, len(owners), width if len(owners) else None),
        stored.array("bias", np.float32, len(owners)),
        stored.array("weights", np.float64, len(owners)),
        seen,
        stored.array("times", np.float64, len(seen), 2),
    )


def _read_format_1(stored: Stored, width: int | None) -> tuple[Array, ...]:
    """It has a look for each of a few tracks (person, camera, group), and one time a camera."""
    views, seen = stored.array("views", np.int64, None, 3), stored.array("seen", np.int64, None, 2)
    looks = directions(stored.array("looks", np.int16, len(views), width))
    bias = stored.array("bias", np.float32, len(views)) / BIAS_SHARE
    times = stored.array("times", np.float64, len(seen))
    groups, group, counts = np.unique(
        views[:, ::2], axis=0, return_inverse=True, return_counts=True
    )
    sums = track_sums(np.column_stack([looks, bias]), group.ravel(), len(groups))
    means = (sums / counts[:, None]).astype(np.float32)
    return (
        groups[:, 0],
        means[:, :-1].copy(),
        means[:, -1].copy(),
        4.0 * counts,
        np.column_stack([seen, np.full(len(seen), -SLOTS)]),
        np.column_stack([times, times]),
    )
