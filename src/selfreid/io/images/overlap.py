"""Which boxes of a frame show more than one person."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid._kernels import follow
from selfreid.arrays import Array, Bools, Ints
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


def uncovered(edges: Ints, usable: Bools, share: float = MAX_COVERED) -> Bools:
    """Which of the `usable` rows' boxes no other covers by more than this share."""
    if len(edges) != len(usable):
        raise ValueError(f"there are {len(usable)} embeddings but {len(edges)} boxes")
    clear = usable.copy()
    follow.strike_covered(edges, share, clear)
    return clear


def shared_area(a: Array, b: Array) -> Array:
    """The area that each pair of boxes (..., 4), as left, top, right and bottom, has in common."""
    size = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.maximum(size[..., 0], 0) * np.maximum(size[..., 1], 0)


def area(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou(a: Array, b: Array) -> Array:
    """Intersection over union. It is NaN for a box that is."""
    shared = shared_area(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)
