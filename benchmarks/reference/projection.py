"""Projecting and centring descriptors in NumPy, with float32 weights."""

import numpy as np


def project(rows, blocks, mix=None):
    """`rows` times the matrices `blocks`, laid along the diagonal, and then `mix`."""
    runs = np.split(rows, np.cumsum([len(block) for block in blocks[:-1]], dtype=int), axis=-1)
    joined = np.hstack([run @ block for run, block in zip(runs, blocks, strict=True)])
    return joined if mix is None else joined @ mix


def centre(rows, offsets, width):
    """`rows` less `offsets`, with each run of `width` columns of unit length."""
    runs = (rows - offsets).reshape(len(rows), -1, width)
    return (runs / np.linalg.norm(runs, axis=2, keepdims=True)).reshape(rows.shape)
