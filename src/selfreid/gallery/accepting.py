"""Deciding whether a probe's nearest key is them, at a rate of false accepts."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Array
from selfreid.embedding import light
from selfreid.gallery.entries import Entries, Found
from selfreid.gallery.keys import Key
from selfreid.state import State

# The mean cosine between a key's entries, under which they are of many people. One person's
# crops in different cameras have about 0.5.
GROUP_COSINE = 0.2
_LONG = 1.001  # for a row that should be of unit length
_SAMPLED = 64  # of a key's entries


def accepted(found: Found, distances: Array, limit: float) -> list[Key | None]:
    """Each probe's nearest key, if it is within the limit by these `distances` (n, 1)."""
    if not found.key_count:
        return [None] * len(found.probes)
    pairs = zip(found.keys[:, 0].tolist(), distances[:, 0].tolist(), strict=True)
    return [key if distance <= limit else None for key, distance in pairs]


def identified(
    entries: Entries,
    model: State,
    embeddings: Any,
    false_accept: float,
    among: list[Key] | None,
    workers: int,
) -> tuple[list[Key | None], list[float]]:
    """Each row's key or None, and how unfamiliar its light is, if the model can tell."""
    if (strangers := model.strangers) is None:
        raise ValueError(
            "false_accept needs a model whose fit or calibration measured how near strangers "
            "come, and this one has not: fit it, or pass max_distance="
        )
    found = entries.search(embeddings, 1, among, workers)
    distances, width, unfamiliar = found.distances, entries.space.width or 0, []
    if not found.key_count:
        return accepted(found, distances, 0), []
    if entries.space.unit:
        pairs = np.array([found.probes, entries.index.rows[found.nearest[:, 0]]])[..., :width]
        lengths = np.sqrt(np.einsum("ijk,ijk->ij", pairs, pairs))
        if (long := lengths > _LONG).any():  # a sum of embeddings would be near everyone
            pairs[long] /= lengths[long, None]
            bias = entries.space.bias_of(pairs[1])
            again = 2 - 2 * np.einsum("ij,ij->i", *pairs) - (0 if bias is None else bias)
            distances = np.where(long.any(axis=0)[:, None], again[:, None], distances)
        if model.marked:
            marks = light.marks(pairs)
            distances = distances + light.penalty(*marks)[:, None]
            unfamiliar = marks[0, :, 0].tolist()
    count = found.entry_count
    limit = strangers.threshold(false_accept, keys=found.key_count, entries=count)
    keys = accepted(found, distances, limit)
    if count > found.key_count and entries.space.unit:
        # One person's entries count as fewer chances than there are. A group's do not.
        close = distances[:, 0] > strangers.among(false_accept, count)
        doubtful = {key for key, one in zip(keys, close, strict=True) if one and key is not None}
        groups = {key for key in doubtful if _is_group(entries, key, width)}
        keys = [
            None if one and key in groups else key for key, one in zip(keys, close, strict=True)
        ]
    return keys, unfamiliar


def _is_group(entries: Entries, key: Key, width: int) -> bool:
    own = entries.keys.entries([key])[0]
    rows = entries.index.rows[own[:: 1 + len(own) // _SAMPLED], :width]
    squares = float(np.square(rows).sum())
    return (
        float(np.square(rows.sum(axis=0)).sum()) - squares
        < GROUP_COSINE * (len(rows) - 1) * squares
    )
