"""Distances, the hubness correction and top-k search, on BLAS and in place wherever NumPy allows.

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


def smallest(scores, k):
    """Where each row's k smallest scores are, in ascending order, and those scores."""
    if len(scores) == 1:
        row = scores[0]
        places = row.argpartition(k - 1)[:k] if k > 1 else row.argmin(keepdims=True)
        places = places[row[places].argsort()]
        return places[None], row[places][None]
    places = scores.argpartition(k - 1)[:, :k] if k > 1 else scores.argmin(1, keepdims=True)
    places = np.take_along_axis(places, np.take_along_axis(scores, places, 1).argsort(), 1)
    return places, np.take_along_axis(scores, places, 1)


class Gallery:
    """Top-k search, with all that depends on the gallery alone worked out beforehand.

    Each key has `per_key` consecutive rows. A unit space must have no categories and no bias.
    """

    def __init__(self, space, rows, per_key=1):
        self.space, self.per_key = space, per_key
        if space.unit:
            self.negated = -rows
        else:  # |p - g|^2 is one product of [-2p, |p|^2, 1] and [g, 1, |g|^2]
            parts = np.split(
                rows[:, : (1 + space.categories) * space.width], 1 + space.categories, 1
            )
            self.parts = [np.c_[part, np.ones_like(part[:, 0]), _squares(part)] for part in parts]

    def _euclidean(self, probes, part, weight):
        p = probes[:, part * self.space.width : (part + 1) * self.space.width]
        out = weight**2 * np.c_[-2 * p, _squares(p), np.ones_like(p[:, 0])] @ self.parts[part].T
        return np.sqrt(np.maximum(out, 0, out=out), out=out)

    def _nearest(self, probes, category, k):
        if self.space.unit:
            scores = probes @ self.negated.T
        else:
            scores = self._euclidean(probes, 0, self.space.alpha)
            scores += self._euclidean(probes, 1 + category, 1 - self.space.alpha)
        if self.per_key > 1:
            scores = scores.reshape(len(probes), -1, self.per_key).min(2)
        return smallest(scores, k)

    def search(self, probes, k):
        if len(probes) == 1:
            return self._nearest(probes, self.space.categories and int(probes[0, -1]), k)
        keys, scores = np.empty((len(probes), k), int), np.empty((len(probes), k), probes.dtype)
        categories = probes[:, -1] * (self.space.categories > 0)
        for category in np.unique(categories):
            chosen = np.flatnonzero(categories == category)
            for batch in np.split(chosen, range(256, len(chosen), 256)):
                keys[batch], scores[batch] = self._nearest(probes[batch], int(category), k)
        return keys, scores
