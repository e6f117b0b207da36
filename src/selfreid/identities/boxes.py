"""Which boxes of a frame show more than one person."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid._kernels import follow
from selfreid.arrays import Bools
from selfreid.identities.checks import check_frame
from selfreid.images import box_edges

MAX_COVERED = 0.35  # of a box's area, by any one other box


def spoiled(boxes: Any, box_format: str = "xyxy") -> Bools:
    """Which boxes another box covers so much that their crops may show the wrong person."""
    return np.array(covered(boxes, box_format), bool)


def covered(boxes: Any, box_format: str) -> list[bool]:
    """`spoiled`, as a list."""
    edges = box_edges(boxes, box_format)
    check_frame(len(edges))
    return follow.covered(edges, MAX_COVERED)
