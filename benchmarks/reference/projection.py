"""Projecting and centring descriptors in NumPy, with float32 weights."""

import numpy as np


def project(rows, blocks, mix=None):
    """`rows` times the matrices `blocks`, laid along the diagonal, and then `mix`."""
    runs = np.split(rows, np.cumsum([len(block) for block in blocks[:-1]], dtype=int), axis=-1)
    joined = np.hstack([run @ block for run, block in zip(runs, blocks, strict=True)])
    return joined if mix is None else joined @ mix


def centre(rows, offsets, width):
    """Take `offsets` from `rows` in place, and give each run of `width` columns unit length."""
    rows -= offsets
    return normalise(rows.reshape(-1, width), in_place=True).reshape(rows.shape)


def normalise(rows, in_place=False):
    """`rows` at unit length."""
    out = rows if in_place else None
    if len(rows) == 1:
        return np.multiply(rows, float(np.vdot(rows, rows)) ** -0.5, out=out)
    return np.multiply(rows, np.einsum("ij,ij->i", rows, rows)[:, None] ** -0.5, out=out)


def unpacked(nibbles, scales, steps):
    """The matrix that weights of four bits stand for. A step of 2 leaves out rows of zeros."""
    quads = nibbles.reshape(len(scales), 32, -1, 4).swapaxes(2, 3).reshape(len(scales), 128, -1)
    groups = np.dstack([(quads & 15) - 8.0, quads.view(np.int8) >> 4]) * scales[:, None]
    spread = [np.kron(group, np.eye(step, 1)) for group, step in zip(groups, steps, strict=True)]
    return np.vstack(spread)
