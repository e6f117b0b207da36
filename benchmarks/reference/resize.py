"""Resizing in NumPy: area averaging when shrinking, linear interpolation when enlarging."""

import numpy as np


def _blend(image, size):
    """Resize the first axis, with weights in 256ths."""
    source = len(image)
    if source == size:
        return image
    unit, window = 2 * size, 2 * max(source, size)
    left = ((2 * np.arange(size) + 1) * source - window // 2)[:, None]
    edges = left // unit + np.arange(-(-window // unit) + 2)
    covered = (256 * np.clip(edges * unit - left, 0, window) + window // 2) // window
    weights = np.diff(covered).astype(np.uint16)
    taps = image[np.clip(edges[:, :-1], 0, source - 1)]
    return ((np.einsum("it,itxc->ixc", weights, taps) + 128) >> 8).astype(np.uint8)


def resize(image, size):
    """An (h, w, 3) image as planar (3, *size)."""
    return _blend(_blend(image, size[0]).transpose(1, 0, 2), size[1]).transpose(2, 1, 0)
