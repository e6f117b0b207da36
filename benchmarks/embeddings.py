"""Models and rows to time distances and search on."""

from functools import cache

import numpy as np
import scenes

from selfreid import synthetic

DIM = 192


def normalised(rows):
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def random_rows(count, dim, seed=0):
    return normalised(np.random.default_rng(seed).standard_normal((count, dim), np.float32))


def tracks(people, frames, spread):
    """Random unit rows, each repeated `frames` times with noise of this length."""
    rows = random_rows(people, DIM).repeat(frames, 0)
    return normalised(rows + np.float32(spread) * random_rows(len(rows), DIM, 2))


@cache
def _unseen(preset):
    model = scenes.fitted(preset, DIM if preset == "default" else None)
    crops, _, cameras = synthetic.people(1000, seed=2)
    rows = model.embed(crops, color="rgb", camera=cameras)
    return model, np.random.default_rng(0).permutation(rows)


def embedded(preset, count, probes):
    """A fitted model, `count` gallery rows and up to 256 probes, of synthetic people.

    Past the first 1,744, each row is a blend of two of those, in random shares.
    """
    model, rows = _unseen(preset)
    held_out, rows, rng = rows[:probes], rows[256:], np.random.default_rng(0)
    parts = [rows[:count]]
    for start in range(len(rows), count, 10_000):
        first, second = rows[rng.integers(len(rows), size=(2, min(10_000, count - start)))]
        blends = first + rng.uniform(0.2, 0.5, (len(first), 1)).astype("f") * (second - first)
        if preset == "paper":
            blends[:, -1] = first[:, -1]
        parts.append(blends if preset == "paper" else normalised(blends))
    return model, np.concatenate(parts), held_out
