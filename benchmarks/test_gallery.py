"""Changing and storing a gallery, beside a NumPy array and FAISS's flat index with ids."""

import os

import faiss
import numpy as np
import pytest
from embeddings import DIM, embedded, random_rows
from indexes import COSINE, filled, flat

import selfreid
from reference import distance as reference
from selfreid.state import state


@pytest.mark.parametrize(("count", "size"), [(200, 1), (10_000, 10_000)])
def test_add(race, count, size):
    """The peer keeps each row's bias as one more column of an array that is large enough."""
    model, rows, _ = embedded("default", count, 0)
    space, starts = state(model).space, range(0, count, size)

    def ours():
        gallery = selfreid.Gallery(model)
        for start in starts:
            gallery.add(rows[start : start + size], range(start, start + size))

    def by_numpy():
        held = np.empty((count, DIM + 1), np.float32)
        for start in starts:
            some = slice(start, start + size)
            held[some, :-1], held[some, -1] = rows[some], reference.bias(space, rows[some])

    race(
        f"`add` {count:,} rows, {'singly' if size == 1 else 'together'}", ours, {"NumPy": by_numpy}
    )


def test_remove(race):
    rows, ids = random_rows(20_000, DIM), np.arange(20_000)
    gallery, index, held, key = filled(COSINE, rows), flat(rows, ids), rows.copy(), ids[77:78]

    def ours():
        gallery.remove(key)
        gallery.add(rows[key], key)

    def by_faiss():
        index.remove_ids(key)
        index.add_with_ids(rows[key], key)

    def by_numpy():
        held[ids == key] = rows[key]

    race("`remove` and `add` one of 20,000", ours, {"NumPy": by_numpy, "FAISS": by_faiss})


def write_safely(write, path):
    """As `save` does: the old file is replaced once the new one is on disk."""
    write(temporary := f"{path}.tmp")
    with open(temporary) as file:
        os.fsync(file)
    os.replace(temporary, path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


@pytest.mark.parametrize("work", ["save", "load"])
def test_files(race, tmp_path, work):
    rows, ids = random_rows(100_000, DIM), np.arange(100_000)
    gallery, index = filled(COSINE, rows), flat(rows, ids)
    ours, plain, theirs = (tmp_path / name for name in ("gallery.npz", "plain.npz", "index.faiss"))

    def write_arrays(path):
        with open(path, "wb") as file:
            np.savez(file, rows=rows, ids=ids)

    saves = {
        "selfreid": lambda: gallery.save(ours),
        "NumPy": lambda: write_safely(write_arrays, plain),
        "FAISS": lambda: write_safely(lambda path: faiss.write_index(index, path), theirs),
    }
    loads = {
        "selfreid": lambda: gallery.load(ours, COSINE),
        "NumPy": lambda: dict(np.load(plain)),
        "FAISS": lambda: faiss.read_index(str(theirs)),
    }
    for save in saves.values():
        save()
    calls = saves if work == "save" else loads
    race(f"`{work}` 100,000 rows", calls.pop("selfreid"), calls)
