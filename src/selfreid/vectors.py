"""Users' own vectors, in the place of a descriptor's codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Bools, Floats
from selfreid.space import Space

_ANY_WIDTH = Space(None, unit=True)


def as_blocks(vectors: Any, widths: tuple[int, ...] | None = None) -> tuple[list[Floats], Bools]:
    """An array (n, d), or a tuple of them, as checked blocks, and the rows that none has zeroed.

    `widths` are those that a fitted model expects.
    """
    given = vectors if isinstance(vectors, tuple) and vectors else (vectors,)
    name = "the vectors of a model with descriptor=None"
    blocks = [_ANY_WIDTH.rows(block, name) for block in given]
    if any(len(block) != len(blocks[0]) for block in blocks):
        counts = [len(block) for block in blocks]
        raise ValueError(f"the blocks must have the same number of rows, not {counts}")
    if widths and not len(blocks[0]):
        blocks = [np.empty((0, width), np.float32) for width in widths]
    found = tuple(block.shape[1] for block in blocks)
    if widths and found != widths:
        raise ValueError(f"this model was fitted on blocks of width {widths}, not {found}")
    usable = _ANY_WIDTH.usable(blocks[0], "the vectors")
    for block in blocks[1:]:
        usable &= _ANY_WIDTH.usable(block, "the vectors")
    return blocks, usable


def joined(blocks: list[Floats], rows: Any) -> Floats:
    """These rows of all blocks, side by side."""
    return blocks[0][rows] if len(blocks) == 1 else np.hstack([block[rows] for block in blocks])
