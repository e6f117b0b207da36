"""Users' own vectors, in the place of a descriptor's codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid._kernels import project
from selfreid.arrays import Bools, Floats
from selfreid.embedding.space import Space

COSINE = Space(None, unit=True)
_NAME = "the vectors of a model with descriptor=None"


def as_blocks(
    vectors: Any, widths: tuple[int, ...] | None = None, boxes: Any = None
) -> tuple[list[Floats], Bools]:
    """An array (n, d), or a tuple of them, as checked blocks, and the rows that none has zeroed.

    `widths` are those that a fitted model expects.
    """
    if boxes is not None:
        raise ValueError("a model with descriptor=None takes vectors, not a frame and boxes")
    first, *others = vectors if isinstance(vectors, tuple) and vectors else (vectors,)
    blocks = [COSINE.rows(first, _NAME)]
    usable = COSINE.usable(blocks[0], "the vectors")
    found: tuple[int, ...] = blocks[0].shape[1:]
    for other in others:
        blocks.append(block := COSINE.rows(other, _NAME))
        if len(block) != len(usable):
            counts = f"{len(usable)} and {len(block)}"
            raise ValueError(f"the blocks must have the same number of rows, not {counts}")
        usable &= COSINE.usable(block, "the vectors")
        found += block.shape[1:]
    if widths and found != widths:
        if len(usable):
            raise ValueError(f"this model was fitted on blocks of width {widths}, not {found}")
        blocks = [np.empty((0, width), np.float32) for width in widths]
    return blocks, usable


def joined(blocks: list[Floats], rows: Any) -> Floats:
    """These rows of all blocks, side by side."""
    return blocks[0][rows] if len(blocks) == 1 else np.hstack([block[rows] for block in blocks])


def cosine(vectors: Any, boxes: Any = None) -> Floats:
    """What a model that has learned nothing gives: each block at unit length, then the row."""
    blocks, usable = as_blocks(vectors, None, boxes)
    copies = [block.copy() for block in blocks]
    for block in copies:
        width = block.shape[1]
        project.centre(block, np.zeros((1, width), np.float32), 0, usable, width, True)
    share = np.float32(1 / np.sqrt(len(copies)))
    return copies[0] if len(copies) == 1 else np.hstack(copies) * share
