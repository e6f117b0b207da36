"""Search and distances, beside NumPy and FAISS.

The peers' searches rank by inner product alone, so they are spared the hubness correction.
"""

from itertools import cycle

import numpy as np
import pytest
from embeddings import DIM, embedded, random_rows, tracks
from indexes import COSINE, filled, flat

from reference import distance as reference
from selfreid.state import state

PLAIN = state(COSINE).space


@pytest.mark.parametrize(
    ("count", "target"), [(1000, 2), (10_000, 3), (100_000, 4), (1_000_000, 4)]
)
def test_one_probe(race, count, target):
    """Probes take turns, so that the CPU learns neither side's branches."""
    _, rows, probes = embedded("default", count, 64)
    gallery, index, plain = filled(COSINE, rows), flat(rows), reference.Gallery(PLAIN, rows)
    probe = cycle(probes[:, None])
    peers = {
        "NumPy": lambda: plain.search(next(probe), 10),
        "FAISS": lambda: index.search(next(probe), 10),
    }
    work = f"Top 10 of {count:,}"
    race(work, lambda: gallery.search(next(probe)), peers, target, against="FAISS")


def test_many_probes(race):
    _, rows, probes = embedded("default", 100_000, 256)
    gallery, index, plain = filled(COSINE, rows), flat(rows), reference.Gallery(PLAIN, rows)
    peers = {"NumPy": lambda: plain.search(probes, 10), "FAISS": lambda: index.search(probes, 10)}
    race("Top 10 of 100,000, 256 probes", lambda: gallery.search(probes), peers)


def test_the_papers_model(race):
    model, rows, probe = embedded("paper", 100_000, 1)
    gallery, plain = filled(model, rows), reference.Gallery(state(model).space, rows)
    race(
        "Top 10 of 100,000, paper",
        lambda: gallery.search(probe),
        {"NumPy": lambda: plain.search(probe, 10)},
    )


def test_many_entries_for_each_key(race):
    """FAISS has no keys. It fetches enough entries to be sure of ten, and need not group them."""
    rows, probe = tracks(1000, 50, 0.2), random_rows(1, DIM, 1)
    gallery = filled(COSINE, rows, [f"person {row // 50}" for row in range(len(rows))])
    index, plain = flat(rows), reference.Gallery(PLAIN, rows, 50)
    race(
        "Top 10 of 1,000 keys, 50 entries each",
        lambda: gallery.search(probe),
        {"NumPy": lambda: plain.search(probe, 10), "FAISS": lambda: index.search(probe, 451)},
    )


def test_identify(race):
    _, rows, probes = embedded("default", 1000, 20)
    gallery, index, plain = filled(COSINE, rows), flat(rows), reference.Gallery(PLAIN, rows)

    def named(keys, products):
        return [key if p >= 0.3 else None for key, p in zip(keys.flat, products.flat, strict=True)]

    def by_numpy():
        keys, negated = plain.search(probes, 1)
        return named(keys, -negated)

    race(
        "`identify`, 20 among 1,000",
        lambda: gallery.identify(probes, max_distance=1.4),
        {"NumPy": by_numpy, "FAISS": lambda: named(*index.search(probes, 1)[::-1])},
    )


@pytest.mark.parametrize(("probes", "count"), [(20, 100), (256, 10_000)])
def test_distances(race, probes, count):
    """Both sides reuse the biases, once they have seen that the rows are the same."""
    model, rows, p = embedded("default", count, probes)
    space, last, bias = state(model).space, rows.copy(), model.bias(rows)
    race(
        f"`distances`, {probes} x {count:,}",
        lambda: model.distances(p, rows),
        {"NumPy": lambda: np.array_equal(rows, last) and reference.distances(space, p, rows, bias)},
    )
