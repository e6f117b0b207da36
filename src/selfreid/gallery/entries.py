"""A gallery's entries: the kernel's index and their keys, made to grow."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from selfreid._kernels import scan
from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.space import Space
from selfreid.gallery.keys import Key, KeyTable
from selfreid.threads import in_chunks

_PRODUCTS_PER_JOB = 1 << 32
_FLOATS_PER_COPY = 1 << 18
_SMALL_FLOATS = 1 << 24


class Found(NamedTuple):
    """Checked `probes`, their nearest entries with those keys, and how many were searched."""

    probes: Floats
    nearest: Ints
    keys: Array
    distances: Floats
    key_count: int
    entry_count: int


class Entries:
    """Rows of one space, with their biases and keys. The gallery's lock guards every method."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.dim = space.dim  # None until the first entry, if the space takes any width
        self.index = scan.Index(space.form(self.dim or 1), 1)
        self.keys = KeyTable(self.index.owners)

    def append(self, rows: Floats, bias: Floats | None, keys: list[Key]) -> bool:
        """Enrol every row, or return False and enrol none if one is not usable."""
        if not len(rows):
            return True
        self.space.rows(rows, "embeddings", self.dim)  # another thread may have set the width
        index, table, dim = self.index, self.keys, rows.shape[1]
        if dim != index.dim or table.used + len(rows) > index.capacity:
            index, table = self._rebuilt(dim, len(rows))
        refused = []

        def write(start: int, stop: int) -> None:
            some_bias = None if bias is None else bias[start:stop]
            if not index.write(rows[start:stop], some_bias, table.used + start):
                refused.append(start)

        in_chunks(write, len(rows), 1 + _FLOATS_PER_COPY // dim)
        if refused or not self.space.has_categories(rows):
            return False
        self.index, self.keys, self.dim = index, table, dim
        table.extend(keys)
        return True

    def adopt(self, rows: Floats, bias: Floats, keys: list[Key]) -> bool:
        """`append` the first entries, keeping `rows` itself rather than a copy."""
        self.dim = dim = rows.shape[1]
        self.index = scan.Index(self.space.form(dim), len(rows) or 1, rows if len(rows) else None)
        self.keys = KeyTable(self.index.owners)
        return self.append(rows, bias, keys)

    def remove(self, keys: list[Key]) -> None:
        """Remove these keys and overwrite their entries. An absent key raises before any change."""
        index, table = self.index, self.keys
        for key in keys:
            if key not in table.first:
                raise KeyError(f"{key!r} is not in the gallery, so nothing was removed")
        entries, _ = table.entries(keys)
        live = table.live - len(entries)

        def erase() -> None:
            for entry in entries:
                index.erase(entry)
            table.discard(keys, entries, live)

        try:
            erase()
        except BaseException:  # what Ctrl-C has cut short cannot be undone, so it is finished
            erase()
            raise
        if 4 * (table.used - live) > live + 256:
            self.index, self.keys = self._rebuilt(index.dim, 0)

    def copy(self) -> tuple[int | None, Floats, Floats, list[Key]]:
        """`dim`, and the live entries' rows, biases and keys."""
        return self.dim, *self._live(0, self.keys.used)

    def search(self, embeddings: Any, k: int, among: list[Key] | None, workers: int) -> Found:
        """Each probe's k nearest keys."""
        probes, table = self.space.rows(embeddings, "probes", self.dim), self.keys
        chosen, distinct, live = None, len(table.first), table.live
        if among is not None:
            entries, distinct = table.entries(among)
            chosen, live = np.array(entries, np.int32), len(entries)
        k = min(k, distinct)
        if not (k and len(probes)):
            self.space.usable(probes, "probes")
            none = np.empty((len(probes), k), np.int64)
            return Found(probes, none, none.astype(object), none.astype(np.float32), 0, 0)

        def find(some: Floats, part: int) -> tuple[Ints, Floats]:
            found = self.index.search(some, k, table.used, part, live / distinct, chosen)
            return found or self.space.refuse(probes=probes)

        # A result costs some 10,000 products.
        most = 5 + _PRODUCTS_PER_JOB // (table.used * probes.shape[1] + 10_000 * k + 100_000)
        nearest, distances = self.space.by_category(find, probes, most, workers)
        return Found(probes, nearest, table.names[nearest], distances, distinct, live)

    def _rebuilt(self, dim: int, extra: int) -> tuple[scan.Index, KeyTable]:
        """The live entries in a new index, with room for `extra` more and for as many again.

        A rebuild thus follows a number of changes in proportion to its cost. Room takes little
        memory until it is used, so a small gallery gets more.
        """
        live = self.keys.live
        room = max(live, min(8 * live + 256, _SMALL_FLOATS // dim)) + 1
        index = scan.Index(self.space.form(dim), live + extra + room)
        step, at = 1 + _FLOATS_PER_COPY // dim, 0
        renumbered = live < self.keys.used  # otherwise no second dict is needed
        table = KeyTable(index.owners) if renumbered else self.keys.moved(index.owners)
        for start in range(0, self.keys.used, step):
            rows, bias, keys = self._live(start, min(start + step, self.keys.used))
            index.write(rows, bias, at)
            at += len(rows)
            if renumbered:
                table.extend(keys)
        return index, table

    def _live(self, start: int, stop: int) -> tuple[Floats, Floats, list[Key]]:
        index = self.index
        live = start + np.flatnonzero(index.bias[start:stop] > -np.inf)
        return index.rows.take(live, 0), index.bias[live], self.keys.names[live].tolist()
