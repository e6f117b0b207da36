"""The gallery: embeddings under keys, searched exactly."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid import storage
from selfreid._kernels import scan
from selfreid.arrays import Array, Bools, Floats, Ints, whole_number
from selfreid.gallery.keys import Key, Keys, as_key, as_keys
from selfreid.gallery.turns import Turns
from selfreid.space import MAX_DIM
from selfreid.threads import in_chunks

if TYPE_CHECKING:
    from selfreid.model import Model

_PRODUCTS_PER_JOB = 1 << 32
_FLOATS_PER_COPY = 1 << 18
_SMALL_FLOATS = 1 << 20
_NUMBER = (float, int, np.floating, np.integer)
_new_tuple = tuple.__new__  # a named tuple's own constructor costs a tenth of a small search


class Hits(NamedTuple):
    """Each probe's nearest keys, nearest first. Both arrays are (probes, min(k, keys))."""

    keys: Array  # of objects: int, str, or None for a probe that is all zeros
    distances: Floats


class Gallery:
    """Embeddings of one model, under int or str keys. A key may have many entries.

    Any thread may call any method. Searches run side by side, and each sees a change whole or not
    at all. ``len``, ``in`` and iteration are over keys.
    """

    def __init__(self, model: Model) -> None:
        if not hasattr(model, "space"):
            raise TypeError(f"a gallery needs a selfreid.Model, not {type(model).__name__}")
        self.model = model
        self._fingerprint, self._space = model.fingerprint, model.space
        self._reverse = self._space.reverse_term
        self._turns = Turns()
        self._dim = self._space.dim  # None until the first entry, if the model takes any width
        self._index = scan.Index(self._space.form(self._dim or 1), 1)

    def __len__(self) -> int:
        return self._index.keys.distinct

    def __contains__(self, key: object) -> bool:
        try:
            return as_key(key) in self._index.keys
        except TypeError:
            return False

    def __iter__(self) -> Iterator[Key]:
        return iter(self._index.keys.all())

    def __repr__(self) -> str:
        return f"<Gallery of {self.entries} entries under {len(self)} keys>"

    @property
    def entries(self) -> int:
        """How many embeddings are enrolled."""
        return self._index.keys.live

    def add(self, embeddings: Any, keys: Any, *, workers: int = 1) -> Bools:
        """Enrol each row under its key, or all under one key. Returns which rows were enrolled.

        A row of zeros is not. After an error or Ctrl-C, none is.
        """
        self.model.check_fingerprint(self._fingerprint, "Gallery")
        if workers == 1 and self._dim:
            enrolled = self._index.add_briefly(embeddings, keys, self._reverse, self._turns.users)
            if enrolled is not None:
                return enrolled
        rows = self._space.rows(embeddings, "embeddings", self._dim)
        keys, bias = as_keys(keys, len(rows)), self._space.bias_of(rows, workers)
        if self._append(rows, bias, keys):
            return np.ones(len(rows), bool)
        enrolled = self._space.usable(rows, "embeddings")
        bias = None if bias is None else bias[enrolled]
        if not self._append(rows[enrolled], bias, as_keys(compress(keys, enrolled))):
            raise ValueError("the embeddings changed while they were being added")
        return enrolled

    def remove(self, keys: Any) -> None:
        """Remove every entry of one key or several. If any is absent: KeyError, and no change."""
        self.model.check_fingerprint(self._fingerprint, "Gallery")
        keys = as_keys(keys)

        def change() -> None:
            index = self._index
            index.remove(keys)
            if 4 * (index.keys.used - index.keys.live) > index.keys.live + 256:
                self._index = self._rebuilt(index.dim, 0)

        self._turns.write(change)

    def search(self, embeddings: Any, k: int = 10, among: Any = None, *, workers: int = 1) -> Hits:
        """The k nearest keys to each row, each by its nearest entry.

        The result is exactly that of ranking `model.distances`, with ties going to the entry added
        first. `among` limits the search to some keys, and ignores any that are absent.
        """
        self.model.check_fingerprint(self._fingerprint, "Gallery")
        chosen = among if among is None or scan.are_plain(among) else as_keys(among)
        if workers == 1 and (found := self._index.search_briefly(embeddings, k, chosen)):
            return _new_tuple(Hits, found)
        k = whole_number(k, "k")
        return self._turns.read(lambda: self._search(embeddings, k, chosen, workers)[0])

    def identify(
        self,
        embeddings: Any,
        false_accept: float = 0.01,
        max_distance: float | None = None,
        *,
        among: Any = None,
        workers: int = 1,
    ) -> list[Key | None]:
        """For each row its nearest key, or None for a stranger.

        `false_accept` is the chance that one row of a stranger is given a key, at the gallery's
        present size. `max_distance`, if given, is used instead: no key further away is returned.
        """
        self.model.check_fingerprint(self._fingerprint, "Gallery")
        strangers = self.model.strangers
        if max_distance is not None:
            if not _is_number(max_distance):
                raise ValueError(f"max_distance must be a number, not {max_distance!r}")
        elif not (_is_number(false_accept) and 0 < false_accept < 1):
            raise ValueError(f"false_accept must be between 0 and 1, not {false_accept!r}")
        elif strangers is None:
            raise ValueError(
                "false_accept needs a model whose fit or calibration measured how near strangers "
                "come, and this one has not: fit it, or pass max_distance="
            )
        chosen = None if among is None else as_keys(among)
        index, found = self._index, None
        used, keys, entries = index.keys.used, index.keys.distinct, index.keys.live
        if chosen is None and workers == 1:
            found = index.search_briefly(embeddings, 1, None)
        if not found or used != index.keys.used or entries != index.keys.live:
            found, keys, entries = self._turns.read(
                lambda: self._search(embeddings, 1, chosen, workers)
            )
        nearest, distances = found
        if not keys:
            return [None] * len(nearest)
        if max_distance is None:
            assert strangers is not None
            max_distance = strangers.threshold(false_accept, keys=keys, entries=entries)
        limit, pairs = float(max_distance), zip(nearest.tolist(), distances.tolist(), strict=True)
        return [key if distance <= limit else None for (key,), (distance,) in pairs]

    def save(self, path: storage.Path) -> None:
        """Write the entries and keys to `path`, atomically. Nothing removed is in the file."""
        self.model.check_fingerprint(self._fingerprint, "Gallery")

        def copy() -> tuple[dict[str, Any], dict[str, Array]]:
            index = self._index
            live = _live(index, 0, index.keys.used)
            keys = index.keys.of(live)
            arrays = {"rows": index.rows.take(live, 0), "bias": index.bias[live]}
            if isinstance(keys, list):
                return {"dim": self._dim, "keys": keys}, arrays
            return {"dim": self._dim}, {"int_keys": keys, **arrays}

        storage.write(path, "gallery", self._fingerprint, *self._turns.read(copy))

    @classmethod
    def load(cls, path: storage.Path, model: Model) -> Gallery:
        """Read a gallery that was saved with this very model."""
        gallery = cls(model)
        stored = storage.Stored(path, "gallery", model.fingerprint)
        keys: Keys
        if "int_keys" in stored:
            keys = stored.array("int_keys", np.int64, None)
        else:
            keys = stored.field("keys", list)
            stored.require(scan.are_plain(keys), "a key is neither an int nor a str")
        if len(keys) or "dim" in stored:
            rows = stored.array("rows", np.float32, len(keys), gallery._dim, finite=False)
            bias = stored.array("bias", np.float32, len(keys))
            stored.require(0 < (dim := rows.shape[1]) <= MAX_DIM, f"its rows are {dim} wide")
            gallery._dim = dim
            held = (len(rows), rows) if len(rows) else (1, None)
            gallery._index = scan.Index(gallery._space.form(dim), *held)
            stored.require(gallery._append(rows, bias, keys), "a row is not one of this model's")
        return gallery

    def _append(self, rows: Floats, bias: Floats | None, keys: Keys) -> bool:
        """Enrol every row, or return False and enrol none if one is not usable."""

        def change() -> bool:
            index, dim, usable = self._index, rows.shape[1], True
            if dim != self._dim:
                self._space.rows(rows, "embeddings", self._dim)  # another thread may have set it
            if dim != index.dim or index.keys.used + len(rows) > index.keys.capacity:
                index = self._rebuilt(dim, len(rows))

            def write(start: int, stop: int) -> None:
                nonlocal usable
                some_bias = None if bias is None else bias[start:stop]
                usable = usable and index.write(
                    rows[start:stop], some_bias, index.keys.used + start
                )

            in_chunks(write, len(rows), 1 + _FLOATS_PER_COPY // dim)
            if usable:
                self._index, self._dim = index, dim
                index.keys.extend(keys)
            return usable

        return not len(rows) or self._turns.write(change)

    def _rebuilt(self, dim: int, extra: int) -> scan.Index:
        """The live entries in a new index, with room for `extra` more and at least half again.

        A rebuild thus follows a number of changes in proportion to its cost. A small gallery gets
        more room, which takes no memory until it is used.
        """
        old, live = self._index, self._index.keys.live
        old.keys.close()  # a brief add may already be on its way to it
        room = max(live // 2, min(8 * live + 256, _SMALL_FLOATS // dim)) + 1
        new = scan.Index(self._space.form(dim), live + extra + room)

        def move(start: int, stop: int) -> None:
            kept = _live(old, start, stop)
            new.write(old.rows.take(kept, 0), old.bias[kept], new.keys.used)
            new.keys.extend(old.keys.of(kept))

        if live:
            in_chunks(move, old.keys.used, 1 + _FLOATS_PER_COPY // dim)
        return new

    def _search(
        self, embeddings: Any, k: int, among: Keys | None, workers: int
    ) -> tuple[Hits, int, int]:
        """The hits, and the numbers of keys and entries searched."""
        probes, index = self._space.rows(embeddings, "probes", self._dim), self._index
        workers = whole_number(workers, "workers")
        chosen = None if among is None else index.keys.select(among)
        searched = chosen or index.keys
        k = min(k, searched.distinct)
        parts: dict[int, tuple[Array, Floats]] = {}

        def fill(start: int, stop: int) -> None:
            if not (found := k and index.search(probes[start:stop], k, chosen)):
                self._space.usable(probes, "probes")
                shape = stop - start, k
                found = np.empty(shape, object), np.full(shape, np.inf, np.float32)
            parts[start] = found

        # Jobs are of equal size, and as many for each worker. A result costs some 10,000 products.
        most = 5 + _PRODUCTS_PER_JOB // (index.keys.used * index.dim + 10_000 * k + 100_000)
        rounds = -(-len(probes) // (most * workers)) or 1
        in_chunks(fill, len(probes), -(-len(probes) // (rounds * workers)) or 1, workers)
        columns = zip(*(parts[start] for start in sorted(parts)), strict=True)
        hits = Hits(*(parts[0] if len(parts) == 1 else map(np.concatenate, columns)))
        return hits, searched.distinct, searched.live


def _is_number(value: Any) -> bool:
    return isinstance(value, _NUMBER) and not isinstance(value, bool) and value == value


def _live(index: scan.Index, start: int, stop: int) -> Ints:
    return start + np.flatnonzero(index.bias[start:stop] > -np.inf)
