"""Distances, the reverse term and top-k search, on BLAS and in place wherever NumPy allows.

Rows are taken to be valid and not all zeros. Results have the rows' own type, so float64 rows
give the tests their oracle.
"""

import numpy as np


def _squares(rows):
    return np.einsum("ij,ij->i", rows, rows)


def _part(probes, gallery, unit, weight, offset=0):
    """`weight` times one part's distances, plus `offset`."""
    if unit:
        out = (-2 * weight * probes) @ gallery.T
        out += 2 * weight + offset
        return out
    out = (-2 * weight**2 * probes) @ gallery.T
    out += weight**2 * _squares(gallery)
    out += weight**2 * _squares(probes)[:, None]
    np.sqrt(np.maximum(out, 0, out=out), out=out)
    if np.ndim(offset):
        out += offset
    return out


def bias(space, rows):
    if space.references is None:
        return 0
    k = min(space.neighbours, len(space.references))
    means = np.empty(len(rows), rows.dtype)
    for start in range(0, len(rows), 512):
        dots = rows[start : start + 512, : space.width] @ space.references.T
        dots.partition(-k)
        means[start : start + 512] = dots[:, -k:].mean(axis=1)
    return space.reverse * (2 - 2 * means)


def distances(space, probes, gallery, gallery_bias=None):
    offset = -(bias(space, gallery) if gallery_bias is None else gallery_bias)
    if not space.categories:
        return _part(probes, gallery, space.unit, 1, offset)
    width = space.width
    out = _part(probes[:, :width], gallery[:, :width], space.unit, space.alpha, offset)
    for category in np.unique(probes[:, -1]).astype(int):
        chosen = np.flatnonzero(probes[:, -1] == category)
        part = slice((1 + category) * width, (2 + category) * width)
        out[chosen] += _part(probes[chosen, part], gallery[:, part], space.unit, 1 - space.alpha)
    return out
