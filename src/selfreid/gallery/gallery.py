"""The gallery: embeddings under keys, searched exactly."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import compress
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, finite_number, whole_number
from selfreid.embedding.light import Alarm
from selfreid.embedding.space import MAX_DIM
from selfreid.gallery.accepting import accepted, identified
from selfreid.gallery.entries import Entries
from selfreid.gallery.keys import Key, are_keys, as_key, as_keys
from selfreid.gallery.lock import ReadWriteLock
from selfreid.io import storage
from selfreid.state import check_fingerprint, state

if TYPE_CHECKING:
    from selfreid.model import Model


class Hits(NamedTuple):
    """Each probe's nearest keys, nearest first. Both arrays are (probes, min(k, keys))."""

    keys: Array  # of objects: int, str, or None for a probe that is all zeros
    distances: Floats


class Gallery:
    """Embeddings of one model, under int or str keys. A key may have many entries.

    Any thread may call any method. Searches run side by side, and each sees a change whole or not
    at all. ``len``, ``in`` and iteration are over keys. A copy or a pickle has its own entries.
    """

    def __init__(self, model: Model) -> None:
        self.model, now = model, state(model)
        self._fingerprint, self._entries = now.fingerprint, Entries(now.space)
        self._lock, self._alarm = ReadWriteLock(), Alarm(Alarm.CROPS)

    def __len__(self) -> int:
        return self._lock.read(lambda: len(self._entries.keys.first))

    def __contains__(self, key: object) -> bool:
        try:
            return self._lock.read(lambda: as_key(key) in self._entries.keys.first)
        except TypeError:
            return False

    def __iter__(self) -> Iterator[Key]:
        return iter(self._lock.read(lambda: list(self._entries.keys.first)))

    def __repr__(self) -> str:
        return f"<Gallery of {self.entries} entries under {len(self)} keys>"

    @property
    def entries(self) -> int:
        """How many embeddings are enrolled."""
        return self._entries.keys.live

    def add(self, embeddings: Any, keys: Any, *, workers: int = 1) -> Bools:
        """Enrol each row under its key, or all under one key. Returns which rows were enrolled.

        A row of zeros is not. After an error or Ctrl-C, none is.
        """
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        entries = self._entries
        rows = entries.space.rows(embeddings, "embeddings", entries.dim)
        keys, bias = as_keys(keys, len(rows)), entries.space.bias_of(rows, workers)
        if self._lock.write(entries.append, rows, bias, keys):
            return np.ones(len(rows), bool)
        usable = entries.space.usable(rows, "embeddings")
        bias = None if bias is None else bias[usable]
        if not self._lock.write(entries.append, rows[usable], bias, list(compress(keys, usable))):
            raise ValueError("the embeddings changed while they were being added")
        return usable

    def remove(self, keys: Any) -> None:
        """Remove every entry of one key or several. If any is absent: KeyError, and no change."""
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        self._lock.write(self._entries.remove, as_keys(keys))

    def search(self, embeddings: Any, k: int = 10, among: Any = None, *, workers: int = 1) -> Hits:
        """The k nearest keys to each row, each by its nearest entry.

        The result is exactly that of ranking `model.distances`, with ties going to the entry added
        first. `among` limits the search to some keys, and ignores any that are absent.
        """
        asked = whole_number(k, "k"), *self._asked(among, workers)
        found = self._lock.read(self._entries.search, embeddings, *asked)
        return Hits(found.keys, found.distances)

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
        asked = self._asked(among, workers)
        if max_distance is not None:
            limit = inf if max_distance == inf else finite_number(max_distance, "max_distance")
            found = self._lock.read(self._entries.search, embeddings, 1, *asked)
            return accepted(found, found.distances, limit)
        if not 0 < finite_number(false_accept, "false_accept") < 1:
            raise ValueError(f"false_accept must be between 0 and 1, not {false_accept!r}")
        now = state(self.model)
        keys, unfamiliar = self._lock.read(
            identified, self._entries, now, embeddings, false_accept, *asked
        )
        if warning := self._alarm.hear(unfamiliar, "the crops being identified"):
            warnings.warn(warning, stacklevel=2)
        return keys

    def _asked(self, among: Any, workers: int) -> tuple[list[Key] | None, int]:
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        return None if among is None else as_keys(among), whole_number(workers, "workers")

    def save(self, path: storage.Path) -> None:
        """Write the entries and keys to `path`, atomically. Nothing removed is in the file."""
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        with self._lock.saving:  # or an earlier copy of the entries could replace a later one
            dim, rows, bias, keys = self._lock.read(self._entries.copy)
            fields: dict[str, Any] = {"dim": dim}
            arrays: dict[str, Array] = {"rows": rows, "bias": bias}
            if all(type(key) is int and abs(key) < 1 << 63 for key in keys):
                arrays["int_keys"] = np.array(keys, np.int64)
            else:
                fields["keys"] = keys
            storage.write(path, "gallery", self._fingerprint, fields, arrays)

    @classmethod
    def load(cls, path: storage.Path, model: Model) -> Gallery:
        """Read a gallery that was saved with this very model."""
        gallery = cls(model)
        stored, entries = storage.Stored(path, "gallery", model.fingerprint), gallery._entries
        if "int_keys" in stored:
            keys = stored.array("int_keys", np.int64, None).tolist()
        else:
            keys = stored.field("keys", list)
            stored.require(are_keys(keys), "a key is neither an int nor a str")
        if len(keys) or "dim" in stored:
            dim = entries.dim or stored.field("dim", int)
            stored.require(0 < dim <= MAX_DIM, f"its rows are {dim} wide")
            rows = stored.array("rows", np.float32, len(keys), dim, finite=False)
            bias = stored.array("bias", np.float32, len(keys))
            stored.require(entries.adopt(rows, bias, keys), "a row is not one of this model's")
        return gallery

    def __getstate__(self) -> tuple[Any, ...]:
        """Plain arrays, since the index is of one CPU level's kernels."""
        entries = self._entries
        return self.model, self._fingerprint, entries.space, *self._lock.read(entries.copy)

    def __setstate__(self, held: tuple[Any, ...]) -> None:
        self.model, self._fingerprint, space, dim, rows, bias, keys = held
        self._entries, self._lock, self._alarm = Entries(space), ReadWriteLock(), Alarm(Alarm.CROPS)
        if dim:  # an unpickled array may be a view of a read-only buffer
            self._entries.adopt(np.require(rows, requirements=["C", "A", "W"]), bias, keys)
