"""Models and rows to time distances and search on."""

from functools import cache

import numpy as np
import pytest
from conftest import DATA

import selfreid
from selfreid.state import state


def normalised(rows):
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def random_rows(count, dim, seed=0):
    return normalised(np.random.default_rng(seed).standard_normal((count, dim), np.float32))


def tracks(people, frames, dim, spread):
    """Random unit rows, each repeated `frames` times with noise of this length."""
    rows = random_rows(people, dim).repeat(frames, 0)
    return normalised(rows + np.float32(spread) * random_rows(len(rows), dim, 2))


@cache
def _real(name):
    """A model fitted on VIPeR, and its embeddings of PRID2011 and WARD, shuffled."""
    if not all((DATA / folder).is_dir() for folder in ("viper", "prid2011", "ward")):
        pytest.skip("needs VIPeR, PRID2011 and WARD: set SELFREID_DATA to the folder above them")
    model = selfreid.Model.preset(name) if name == "paper" else selfreid.Model(dim=name)
    viper = selfreid.Dataset.open(DATA / "viper")
    model.fit(viper.paths, viper.ids, viper.cameras, thresholds=False, progress=False)
    paths = [p for name in ("prid2011", "ward") for p in selfreid.Dataset.open(DATA / name).paths]
    return model, np.random.default_rng(0).permutation(model.embed(paths, camera=None))


def case(source, dim, count, probes):
    """A model, `count` gallery rows and some probes. `source` is "random", "real" or "paper".

    Real probes are real embeddings that are not in the gallery. That leaves about 3,000 for the
    gallery, and each further row is a blend of two of those, in random shares.
    """
    if source == "random":
        return selfreid.Model(descriptor=None), random_rows(count, dim), random_rows(probes, dim, 1)
    model, real = _real("paper" if source == "paper" else dim)
    assert state(model).space.width == dim
    held_out, real = real[:256], real[256:]
    rng, extra = np.random.default_rng(0), max(0, count - len(real))
    first, second = real[rng.integers(len(real), size=(2, extra))]
    categories = first[:, -1].copy()
    first += rng.uniform(0.2, 0.5, (extra, 1)).astype(np.float32) * (second - first)
    if source == "paper":
        first[:, -1] = categories
    rows = np.concatenate([real[:count], first if source == "paper" else normalised(first)])
    return model, rng.permutation(rows), held_out[:probes]
