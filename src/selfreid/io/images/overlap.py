"""Which boxes of a frame show more than one person."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid._kernels import follow
from selfreid.arrays import Bools, Ints
from selfreid.io.images.crops import box_edges

MAX_COVERED = 0.35  # of a box's area, by any one other box
MAX_ROWS = 10_000


def check_frame(count: int) -> None:
    if count > MAX_ROWS:
        raise ValueError(f"one frame may have at most {MAX_ROWS:,} boxes, not {count:,}")


def spoiled(boxes: Any, box_format: str = "xyxy") -> Bools:
    """Which boxes another box covers so much that their crops may show the wrong person."""
    edges = box_edges(boxes, box_format)
    check_frame(len(edges))
    return ~uncovered(edges, np.ones(len(edges), bool))


def uncovered(edges: Ints, usable: Bools) -> Bools:
    """Which of the `usable` rows' boxes are not `spoiled`."""
    if len(edges) != len(usable):
        raise ValueError(f"there are {len(usable)} embeddings but {len(edges)} boxes")
    clear = usable.copy()
    follow.strike_covered(edges, MAX_COVERED, clear)
    return clear
