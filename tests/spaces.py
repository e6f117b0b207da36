"""Spaces of every kind, rows for them, and the ranking that search must reproduce."""

from types import SimpleNamespace

import numpy as np
from hypothesis import strategies as st

from selfreid.embedding.space import Space
from selfreid.model import Model
from selfreid.state import State

SHAPES = ["normal", "near-duplicates", "duplicates", "spiky", "constant", "any length", "tiny"]

spaces = st.builds(
    Space,
    st.sampled_from([1, 3, 8, 13, 96, 100, 129, 300]),
    unit=st.booleans(),
    categories=st.sampled_from([0, 0, 2, 3]),
    alpha=st.sampled_from([0, 0.3, 1]),
)


def draw(space, count, rng, shape="normal"):
    rows = rng.standard_normal((count, space.dim))
    if shape in ("near-duplicates", "duplicates"):
        centres = np.random.default_rng(0).standard_normal((2, space.dim))
        rows = centres[rng.integers(2, size=count)] + rows * 1e-4 * (shape == "near-duplicates")
    elif shape == "spiky":
        rows = rows**7
    elif shape == "constant":  # the sums of codes are then as large as they can be
        rows = np.sign(rows[:, :1]) + 0.01 * rows
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    if shape == "any length":
        rows *= 10 ** rng.uniform(-6, 12, (count, 1))
    elif shape == "tiny":
        rows *= 10 ** rng.uniform(-30, -15, (count, 1))
    if space.categories:
        rows[:, -1] = rng.integers(space.categories, size=count)
    return rows.astype(np.float32)


def model_of(space, strangers=None):
    """A model that cannot embed, with all that a gallery asks of one."""
    model = Model(descriptor=None)
    embedder = SimpleNamespace(space=space, means=SimpleNamespace(lights=None))
    model._state = State(model._settings, embedder, "test", False, {}, strangers)
    return model


def assert_ranks(hits, distances, keys, k):
    """`hits` holds each row's k nearest keys by their nearest entry, ties to the earlier entry."""
    for found_keys, found, row in zip(*hits, distances, strict=True):
        nearest = {}
        for entry in row.argsort(kind="stable"):
            nearest.setdefault(keys[entry], row[entry])
            if len(nearest) == k:
                break
        assert found.tolist() == list(nearest.values())
        assert found_keys.tolist() == [key if d < np.inf else None for key, d in nearest.items()]
