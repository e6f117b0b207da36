"""Gallery against FAISS and NumPy.

The peers rank by inner product alone, so on real embeddings they are spared the reverse term.
"""

from functools import lru_cache
from itertools import cycle, product

import faiss
import numpy as np
import pytest
from embeddings import case, normalised, random_rows, tracks
from indexes import COSINE, filled, flat
from threadpoolctl import threadpool_limits
from timing import seconds

from reference import distance as reference
from selfreid.state import state

SOURCES = pytest.mark.parametrize("source", ["random", "real"])
DIMS = pytest.mark.parametrize("dim", [96, 256])


def exact_peers(rows, probes, k=10):
    index, plain = flat(rows), reference.Gallery(COSINE.space, rows)
    return {"FAISS flat": lambda: index.search(probes, k), "NumPy": lambda: plain.search(probes, k)}


def quantised(rows):
    kind = faiss.ScalarQuantizer.QT_8bit
    index = faiss.IndexScalarQuantizer(rows.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
    index.train(rows[:10_000])
    index.add(rows)
    return index


@lru_cache(1)
def searchable(source, dim, count):
    model, rows, probes = case(source, dim, count, 64)
    return filled(model, rows), rows, probes[:, None]


@pytest.mark.parametrize(
    ("source", "dim", "count", "exact"),
    [
        (source, dim, count, exact)
        for source, dim, count in product(
            ["random", "real"], [96, 256], [10**n for n in range(2, 7)]
        )
        for exact in ([True, False] if count > 1000 else [True])
    ],
)
def test_one_probe(race, source, dim, count, exact):
    """Probes take turns, so that neither side's branches are learned by the CPU."""
    gallery, rows, probes = searchable(source, dim, count)
    work, ours, theirs = f"top 10 of {count:,} {source} rows of {dim}", cycle(probes), cycle(probes)
    if exact:
        index, plain = flat(rows), reference.Gallery(COSINE.space, rows)
        peers = {"NumPy": lambda: plain.search(next(theirs), 10)}
    else:
        index, peers, work = quantised(rows), {}, f"{work}, against inexact"
    peers["FAISS flat" if exact else "FAISS SQ8"] = lambda: index.search(next(theirs), 10)
    target = 4 if exact and count > 1000 else 2
    race(f"{work}, one probe", lambda: gallery.search(next(ours)), peers, target)


@DIMS
@SOURCES
def test_batch(race, source, dim):
    model, rows, probes = case(source, dim, 100_000, 256)
    gallery, work = filled(model, rows), f"top 10 of 100,000 {source} rows of {dim}, 256 probes"
    race(work, lambda: gallery.search(probes), exact_peers(rows, probes), 4)


@pytest.mark.parametrize("count", [1, 256])
def test_paper(race, count):
    model, rows, probes = case("paper", 100, 100_000, count)
    gallery, plain = filled(model, rows), reference.Gallery(state(model).space, rows)
    race(
        f"top 10 of 100,000, the paper's model, {count} probe{'s' * (count > 1)}",
        lambda: gallery.search(probes),
        {"NumPy": lambda: plain.search(probes, 10)},
        4,
    )


def test_two_workers(race):
    model, rows, probes = case("random", 96, 100_000, 1024)
    gallery = filled(model, rows)
    race(
        "top 10 of 100,000, 1,024 probes, two workers",
        lambda: gallery.search(probes, workers=2),
        {"selfreid, one worker": lambda: gallery.search(probes)},
        1.7,
    )


@pytest.mark.parametrize(
    ("count", "dim", "probes", "k"),
    [
        *[(10_000, 128, probes, 10) for probes in (4, 30, 10_000)],
        (300, 128, 10_000, 10),
        *[(50_000, 128, probes, k) for probes in (1, 100) for k in (1, 100, 1000)],
        *[(20_000, dim, probes, 10) for probes in (1, 100) for dim in (64, 512, 2048)],
    ],
)
def test_other_sizes(race, count, dim, probes, k):
    model, rows, p = case("random", dim, count, probes)
    gallery = filled(model, rows)
    work = f"top {k:,} of {count:,} random rows of {dim:,}, {probes:,} probe{'s' * (probes > 1)}"
    race(work, lambda: gallery.search(p, k), exact_peers(rows, p, k))


@pytest.mark.parametrize("count", [1, 100])
def test_near_duplicates(race, count):
    """The codes can tell none of these rows apart, so the target is only a float scan's speed."""
    rows = tracks(1, 50_000, 128, 0.01)
    gallery, probes = (
        filled(COSINE, rows),
        normalised(rows[:count] + random_rows(count, 128, 1) / 9),
    )
    work = f"top 10 of 50,000 near-duplicates, {count} probe{'s' * (count > 1)}"
    race(work, lambda: gallery.search(probes), exact_peers(rows, probes), 1)


@pytest.mark.parametrize("count", [1, 100])
def test_fifty_entries_for_each_str_key(race, count):
    """FAISS has no keys. It fetches enough entries to be sure of ten, and need not group them."""
    rows, probes = tracks(1000, 50, 128, 0.2), random_rows(count, 128, 1)
    gallery = filled(COSINE, rows, [f"person {row // 50}" for row in range(len(rows))])
    index, plain = flat(rows), reference.Gallery(COSINE.space, rows, 50)
    race(
        f"top 10 of 1,000 str keys x 50 entries, {count} probe{'s' * (count > 1)}",
        lambda: gallery.search(probes),
        {
            "FAISS flat": lambda: index.search(probes, 451),
            "NumPy": lambda: plain.search(probes, 10),
        },
    )


def test_after_heavy_removal(race):
    model, rows, probe = case("random", 128, 100_000, 1)
    gallery, order = filled(model, rows), np.random.default_rng(0).permutation(len(rows))
    for keys in np.split(order[10_000:], 900):
        gallery.remove(keys)
    peers = exact_peers(rows[order[:10_000]], probe)
    race("top 10 of the 10,000 left of 100,000, one probe", lambda: gallery.search(probe), peers)


@pytest.mark.parametrize("count", [100, 10_000])
def test_among(race, count):
    model, rows, probe = case("random", 128, 50_000, 1)
    keys = np.random.default_rng(0).permutation(len(rows))[:count]
    gallery, index = filled(model, rows), flat(rows)

    def selected():
        chosen = faiss.IDSelectorBatch(keys)
        return index.search(probe, 10, params=faiss.SearchParameters(sel=chosen))

    race(
        f"top 10 among {count:,} of 50,000 keys, one probe",
        lambda: gallery.search(probe, among=keys),
        {"FAISS flat": selected, "NumPy": lambda: reference.smallest(-probe @ rows[keys].T, 10)},
    )


@pytest.mark.parametrize(("count", "probes"), [(100, 1), (1000, 20), (100_000, 1)])
def test_identify(race, count, probes):
    model, rows, p = case("random", 128, count, probes)
    gallery, index, plain = (
        filled(model, rows),
        flat(rows),
        reference.Gallery(state(model).space, rows),
    )

    def named(keys, near):
        return [key if ok else None for key, ok in zip(keys.flat, near.flat, strict=True)]

    def by_faiss():
        products, keys = index.search(p, 1)
        return named(keys, products >= 0.3)

    def by_numpy():
        keys, negated = plain.search(p, 1)
        return named(keys, negated <= -0.3)

    race(
        f"identify among {count:,} random rows of 128, {probes} probe{'s' * (probes > 1)}",
        lambda: gallery.identify(p, max_distance=1.4),
        {"FAISS flat": by_faiss, "NumPy": by_numpy},
    )


@pytest.mark.parametrize("probes", [1, 256])
def test_limit(against_limit, multiply_add, probes):
    count = 1_000_000 if probes == 1 else 100_000
    model, rows, p = case("random", 128, count, probes)
    gallery = filled(model, rows)
    if probes == 1:
        halves = np.ones((2, (rows.size + 8 * count) // 8), np.float32)  # two runs arrive fastest
        with threadpool_limits(1):
            limit = seconds(lambda: halves[0] @ halves[1]), "reading the codes"
    else:  # on AVX2 and with Arm's dot product, a vector takes four bytes in the time of a float
        limit = probes * rows.size * multiply_add / 4, "byte multiply-adds"
    against_limit(f"search, {probes} x {count:,} of 128", lambda: gallery.search(p), *limit)
