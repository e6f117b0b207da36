"""KISSME (Köstinger et al., CVPR 2012): a likelihood ratio of Gaussian pair differences."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh, inv

from selfreid.arrays import Array, Ints
from selfreid.learning.groups import scatter
from selfreid.learning.lfda import shrunk
from selfreid.learning.pca import signed


def kissme(rows: Array, person: Ints, dim: int) -> Array:
    """The root of the positive part of ``inv(same) - inv(different)``, over all pairs."""
    rows = rows.astype(np.float64)
    count, sizes = len(rows), np.bincount(person)
    # The outer products of a group's pair differences sum to its size times its scatter.
    same = scatter(rows, person, sizes)
    different = count * scatter(rows, np.zeros_like(person)) - same
    same /= sizes @ (sizes - 1) / 2
    different /= (count**2 - sizes @ sizes) / 2
    values, vectors = eigh(inv(shrunk(same, different)) - inv(shrunk(different, same)))
    return signed(vectors[:, ::-1][:, :dim] * np.sqrt(values[::-1][:dim].clip(0)))
