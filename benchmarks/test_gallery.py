"""Changing and storing a gallery, against FAISS's flat index with ids."""

import os
import zlib

import faiss
import numpy as np
import pytest
from embeddings import case, random_rows
from indexes import COSINE, filled, flat
from timing import seconds

import selfreid
from reference import distance as reference
from selfreid.state import state

PEER = "FAISS flat with ids"


def enrol(add, batches):
    for rows, keys in batches:
        add(rows, keys)


def batches_of(rows, size):
    count = len(rows) // size
    return list(zip(np.split(rows, count), np.split(np.arange(len(rows)), count), strict=True))


def empty_index(rows):
    return flat(rows[:0], np.arange(0))


@pytest.mark.parametrize(
    ("count", "size"), [(2000, 1), (20_000, 20), (50_000, 50_000), (200_000, 200_000)]
)
def test_add(race, count, size):
    rows = random_rows(count, 128)
    batches = batches_of(rows, size)
    race(
        f"add {count:,} rows of 128, {size:,} at a time",
        lambda: enrol(selfreid.Gallery(COSINE).add, batches),
        {PEER: lambda: enrol(empty_index(rows).add_with_ids, batches)},
    )


@pytest.mark.parametrize("size", [1, 1000])
def test_add_with_the_reverse_term(race, size):
    """The peer keeps each row's bias as one more column."""
    model, rows, _ = case("real", 96, 1000, 0)
    batches = batches_of(rows, size)

    def by_faiss():
        add = empty_index(np.empty((0, 97), np.float32)).add_with_ids
        for some, keys in batches:
            add(np.hstack([some, reference.bias(state(model).space, some)[:, None]]), keys)

    race(
        f"add 1,000 real rows of 96 with their bias, {size:,} at a time",
        lambda: enrol(selfreid.Gallery(model).add, batches),
        {f"NumPy + {PEER}": by_faiss},
    )


@pytest.mark.parametrize("count", [200, 20_000])
def test_remove(race, count):
    rows = random_rows(count, 128)
    gallery, index, batches = (
        filled(COSINE, rows),
        flat(rows, np.arange(count)),
        batches_of(rows, 1),
    )
    chosen = [batches[at] for at in np.random.default_rng(0).integers(count, size=20)]

    def replace(remove, add):
        for row, key in chosen:
            remove(key)
            add(row, key)

    race(
        f"remove and add again 20 of {count:,} keys, one at a time",
        lambda: replace(gallery.remove, gallery.add),
        {PEER: lambda: replace(index.remove_ids, index.add_with_ids)},
    )


def write_safely(write, path):
    """As `save` does: the old file is replaced once the new one is on disk."""
    write(temporary := f"{path}.tmp")
    with open(temporary) as file:
        os.fsync(file)
    os.replace(temporary, path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


@pytest.mark.parametrize("count", [1000, 100_000])
@pytest.mark.parametrize("work", ["save", "load"])
def test_files(race, tmp_path, work, count):
    rows = random_rows(count, 128)
    gallery, index = filled(COSINE, rows), flat(rows, np.arange(count))
    ours, theirs = tmp_path / "gallery.npz", tmp_path / "index.faiss"

    def write_index():
        write_safely(lambda path: faiss.write_index(index, path), theirs)

    gallery.save(ours)
    write_index()
    calls = {
        "save": (lambda: gallery.save(ours), write_index),
        "load": (lambda: gallery.load(ours, COSINE), lambda: faiss.read_index(str(theirs))),
    }[work]
    race(f"{work} {count:,} rows of 128", calls[0], {PEER: calls[1]})


@pytest.mark.parametrize("work", ["save", "load"])
def test_model_files(race, tmp_path, work):
    """NumPy only stores the same arrays. It checks no value, and prepares none for use."""
    model, ours, theirs = case("real", 96, 1, 0)[0], tmp_path / "site.npz", tmp_path / "plain.npz"
    model.save(ours)
    arrays = dict(np.load(ours))

    def write_arrays(path):
        with open(path, "wb") as file:
            np.savez(file, **arrays)

    calls = {
        "save": (lambda: model.save(ours), lambda: write_safely(write_arrays, theirs)),
        "load": (lambda: model.load(ours), lambda: dict(np.load(ours))),
    }[work]
    race(f"{work} a model of 96 dimensions", calls[0], {"NumPy": calls[1]})


@pytest.mark.parametrize("work", ["add", "save", "load"])
def test_limit(against_limit, tmp_path, work):
    rows, path = random_rows(100_000, 128), tmp_path / "gallery.npz"
    gallery = filled(COSINE, rows)
    gallery.save(path)
    ours, least, bound = {
        "add": (lambda: filled(COSINE, rows), rows.copy, "copying the rows into new memory"),
        "save": (
            lambda: gallery.save(path),
            lambda: write_safely(rows.tofile, tmp_path / "rows"),
            "writing the rows to disk",
        ),
        "load": (
            lambda: gallery.load(path, COSINE),
            lambda: zlib.crc32(np.fromfile(path, np.uint8)),
            "reading the file, and zlib's checksum",
        ),
    }[work]
    against_limit(f"{work}, 100,000 rows of 128", ours, seconds(least), bound)
