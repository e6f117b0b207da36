"""Rounding a matrix to weights of eight or four bits, laid out for `project.quantised`."""

from __future__ import annotations

import numpy as np

from selfreid._kernels import project
from selfreid.arrays import Array, Bytes, Floats

# The share of a rounding error that is passed to the next input. Neighbouring codes are of
# overlapping cells, so they rise and fall together, and errors of opposite signs cancel.
CARRY = 0.5
# The kernel sums 64 codes of up to 127 in 16 bits, so their weights of one sign may add up to 258.
# Rounding adds less than one to each.
MOST_IN_HALF = 258 - 64
_TINY = np.float32(1e-30)


def thinned(matrix: Array) -> tuple[Array, Bytes]:
    """`matrix` without its odd rows wherever they are zeros, and each group's step of 1 or 2."""
    used, size = np.asarray(matrix.any(axis=1)), project.GROUP_INPUTS
    rows, steps, start = [], [], 0
    while start < len(matrix):
        steps.append(step := 1 if used[start + 1 : start + 2 * size : 2].any() else 2)
        rows.append(matrix[start : start + step * size : step])
        start += step * size
    return np.vstack(rows), np.array(steps, np.uint8)


def eight_bits(matrix: Array) -> tuple[Array, Floats]:
    """Weights (int8) and scales. The largest weight of each group and column becomes 127."""
    groups = _grouped(matrix, project.COLUMN_MULTIPLE)
    scales = np.maximum(np.abs(groups).max(axis=1) / 127, _TINY)
    return _by_quad(np.rint(groups / scales[:, None]).astype(np.int8)), scales


def four_bits(matrix: Array) -> tuple[Array, Floats]:
    """Weights (uint8, two in each) and scales. The largest becomes 7, unless a sum forbids it."""
    groups = _grouped(matrix, 2 * project.COLUMN_MULTIPLE)
    count, size, columns = groups.shape
    sizes, in_quads = np.abs(groups), (count, -1, 2, 2, columns)
    both_signs = sizes.reshape(in_quads).sum(axis=(1, 3))
    one_sign = (both_signs + np.abs(groups.reshape(in_quads).sum(axis=(1, 3)))) / 2
    scales = np.maximum(sizes.max(axis=1) / 7, one_sign.max(axis=1) / MOST_IN_HALF).clip(_TINY)
    nibbles, error = np.empty(groups.shape, np.int8), np.zeros_like(scales)
    for i in range(size):
        wanted = groups[:, i] / scales + CARRY * error
        rounded = np.rint(wanted).clip(-7, 7)
        nibbles[:, i], error = rounded, wanted - rounded
    packed = nibbles[..., : columns // 2] + 16 * nibbles[..., columns // 2 :] + 8
    return _by_quad(packed).view(np.uint8), scales


def from_panels(weights: Array, scales: Floats) -> tuple[Array, Floats]:
    """Format 1's weights, whose groups are panels of 64 columns, in today's layout."""
    count, columns = scales.shape
    size = 64 * project.GROUP_INPUTS
    panels = np.hsplit(weights, range(size, weights.shape[1], size))
    extra = -columns % project.COLUMN_MULTIPLE
    quads = [panel.reshape(count, project.GROUP_INPUTS // 4, -1) for panel in panels]
    quads.append(np.zeros((*quads[0].shape[:2], 4 * extra), np.int8))
    return np.concatenate(quads, axis=2).reshape(count, -1), np.pad(scales, ((0, 0), (0, extra)))


def _grouped(matrix: Array, multiple: int) -> Floats:
    """(groups, inputs of a group, columns), padded with zeros."""
    inputs, outputs = matrix.shape
    padding = (0, -inputs % project.GROUP_INPUTS), (0, -outputs % multiple)
    padded = np.pad(matrix.astype(np.float32, copy=False), padding)
    return padded.reshape(-1, project.GROUP_INPUTS, padded.shape[1])


def _by_quad(groups: Array) -> Array:
    return (
        groups.reshape(len(groups), -1, 4, groups.shape[2]).swapaxes(2, 3).reshape(len(groups), -1)
    )
