"""Which boxes of a frame show more than one person."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Bools
from selfreid.images import box_edges

MAX_COVERED = 0.35  # of a box's area, by any one other box
_CHUNK = 256


def spoiled(boxes: Any, box_format: str = "xyxy") -> Bools:
    """Which boxes another box covers so much that their crops may show the wrong person."""
    near, far = box_edges(boxes, box_format).T.astype(np.float32, "C").reshape(2, 2, -1)
    limit = MAX_COVERED * (far[0] - near[0]) * (far[1] - near[1])
    result = np.empty(len(limit), bool)
    for start in range(0, len(limit), _CHUNK):
        some = slice(start, start + _CHUNK)
        sides = np.minimum(far[:, some, None], far[:, None])
        sides -= np.maximum(near[:, some, None], near[:, None])
        covers = np.maximum(sides[0], 0) * sides[1] > limit[some, None]
        result[some] = covers.sum(axis=1) > 1  # each box covers itself
    return result
