"""KISSME (Köstinger et al., CVPR 2012): a likelihood ratio of Gaussian pair differences."""

from __future__ import annotations

import numpy as np
from scipy.linalg import eigh, inv

from selfreid.arrays import Array, Ints
from selfreid.learning.pca import signed
from selfreid.learning.scatters import pair_scatters, shrunk


def kissme(rows: Array, person: Ints, dim: int) -> Array:
    """The root of the positive part of ``inv(same) - inv(different)``, over all pairs."""
    count, sizes = len(rows), np.bincount(person)
    same, different = pair_scatters(rows.astype(np.float64), person)
    same /= sizes @ (sizes - 1) / 2
    different /= (count**2 - sizes @ sizes) / 2
    values, vectors = eigh(inv(shrunk(same, different)) - inv(shrunk(different, same)))
    return signed(vectors[:, ::-1][:, :dim] * np.sqrt(values[::-1][:dim].clip(0)))
