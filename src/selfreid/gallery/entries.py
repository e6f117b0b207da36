"""A gallery's entries: the kernel's index, made to grow and to be shared between threads."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from selfreid._kernels import scan
from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.space import Space
from selfreid.gallery.keys import Keys
from selfreid.gallery.turns import Turns
from selfreid.threads import in_chunks

_PRODUCTS_PER_JOB = 1 << 32
_FLOATS_PER_COPY = 1 << 18
_SMALL_FLOATS = 1 << 24


class Found(NamedTuple):
    """A search's result, and the numbers of keys and entries that it covered."""

    keys: Array
    distances: Floats
    distinct: int
    live: int


class Entries:
    """Rows of one space, with their biases and keys. Each method takes its own turn."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.dim = space.dim  # None until the first entry, if the space takes any width
        self.index = scan.Index(space.form(self.dim or 1), 1)
        self.turns = Turns()

    def append(self, rows: Floats, bias: Floats | None, keys: Keys) -> bool:
        """Enrol every row, or return False and enrol none if one is not usable."""

        def change() -> bool:
            index, dim, usable = self.index, rows.shape[1], True
            self.space.rows(rows, "embeddings", self.dim)  # another thread may have set the width
            if dim != index.dim or index.keys.used + len(rows) > index.keys.capacity:
                index = self._rebuilt(dim, len(rows))

            def write(start: int, stop: int) -> None:
                nonlocal usable
                some_bias, at = None if bias is None else bias[start:stop], index.keys.used + start
                usable = usable and index.write(rows[start:stop], some_bias, at)

            in_chunks(write, len(rows), 1 + _FLOATS_PER_COPY // dim)
            if usable:
                self.index, self.dim = index, dim
                index.keys.extend(keys)
            return usable

        return not len(rows) or self.turns.write(change)

    def adopt(self, rows: Floats, bias: Floats, keys: Keys) -> bool:
        """`append` the first entries, keeping `rows` itself rather than a copy."""
        self.dim = dim = rows.shape[1]
        self.index = scan.Index(self.space.form(dim), len(rows) or 1, rows if len(rows) else None)
        return self.append(rows, bias, keys)

    def remove(self, keys: Keys) -> None:
        def change() -> None:
            index = self.index
            index.remove(keys)
            if 4 * (index.keys.used - index.keys.live) > index.keys.live + 256:
                self.index = self._rebuilt(index.dim, 0)

        self.turns.write(change)

    def copy(self) -> tuple[int | None, Floats, Floats, Keys]:
        """`dim`, and the live entries' rows, biases and keys, all as of one moment."""
        return self.turns.read(lambda: (self.dim, *_live(self.index, 0, self.index.keys.used)))

    def search(self, embeddings: Any, k: int, among: Keys | None, workers: int) -> Found:
        def read() -> Found:
            probes, index = self.space.rows(embeddings, "probes", self.dim), self.index
            chosen = None if among is None else index.keys.select(among)
            searched = chosen or index.keys
            wanted, parts = min(k, searched.distinct), {}

            def find(start: int, stop: int) -> None:
                if not (part := wanted and index.search(probes[start:stop], wanted, chosen)):
                    self.space.usable(probes, "probes")
                    shape = stop - start, wanted
                    part = np.empty(shape, object), np.full(shape, np.inf, np.float32)
                parts[start] = part

            in_chunks(find, len(probes), _job_size(index, len(probes), wanted, workers), workers)
            columns = zip(*(parts[start] for start in sorted(parts)), strict=True)
            keys, distances = parts[0] if len(parts) == 1 else map(np.concatenate, columns)
            return Found(keys, distances, searched.distinct, searched.live)

        return self.turns.read(read)

    def _rebuilt(self, dim: int, extra: int) -> scan.Index:
        """The live entries in a new index, with room for `extra` more and for as many again.

        A rebuild thus follows a number of changes in proportion to its cost. Room takes no memory
        until it is used, so a small gallery gets more.
        """
        old, live = self.index, self.index.keys.live
        old.keys.close()  # a brief add may already be on its way to it
        room = max(live, min(8 * live + 256, _SMALL_FLOATS // dim)) + 1
        new = scan.Index(self.space.form(dim), live + extra + room)

        def move(start: int, stop: int) -> None:
            rows, bias, keys = _live(old, start, stop)
            new.write(rows, bias, new.keys.used)
            new.keys.extend(keys)

        if live:
            in_chunks(move, old.keys.used, 1 + _FLOATS_PER_COPY // dim)
        return new


def _live(index: scan.Index, start: int, stop: int) -> tuple[Floats, Floats, Keys]:
    live: Ints = start + np.flatnonzero(index.bias[start:stop] > -np.inf)
    return index.rows.take(live, 0), index.bias[live], index.keys.of(live)


def _job_size(index: scan.Index, probes: int, k: int, workers: int) -> int:
    """Jobs are of equal size, and as many for each worker. A result costs some 10,000 products."""
    most = 5 + _PRODUCTS_PER_JOB // (index.keys.used * index.dim + 10_000 * k + 100_000)
    rounds = -(-probes // (most * workers)) or 1
    return -(-probes // (rounds * workers)) or 1
