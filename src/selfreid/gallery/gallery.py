"""The gallery: embeddings under keys, searched exactly."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from selfreid._kernels import scan
from selfreid.arrays import Array, Bools, Floats, finite_number, whole_number
from selfreid.embedding.space import MAX_DIM
from selfreid.gallery.entries import Entries
from selfreid.gallery.keys import Key, Keys, as_key, as_keys
from selfreid.io import storage
from selfreid.state import check_fingerprint, state

if TYPE_CHECKING:
    from selfreid.model import Model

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
        self.model, now = model, state(model)
        self._fingerprint, self._entries = now.fingerprint, Entries(now.space)
        self._reverse = now.space.reverse_term

    def __len__(self) -> int:
        return self._entries.index.keys.distinct

    def __contains__(self, key: object) -> bool:
        try:
            return as_key(key) in self._entries.index.keys
        except TypeError:
            return False

    def __iter__(self) -> Iterator[Key]:
        return iter(self._entries.index.keys.all())

    def __repr__(self) -> str:
        return f"<Gallery of {self.entries} entries under {len(self)} keys>"

    @property
    def entries(self) -> int:
        """How many embeddings are enrolled."""
        return self._entries.index.keys.live

    def add(self, embeddings: Any, keys: Any, *, workers: int = 1) -> Bools:
        """Enrol each row under its key, or all under one key. Returns which rows were enrolled.

        A row of zeros is not. After an error or Ctrl-C, none is.
        """
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        entries = self._entries
        if workers == 1 and entries.dim:
            added = entries.index.add_briefly(embeddings, keys, self._reverse, entries.turns.users)
            if added is not None:
                return added
        rows = entries.space.rows(embeddings, "embeddings", entries.dim)
        keys, bias = as_keys(keys, len(rows)), entries.space.bias_of(rows, workers)
        if entries.append(rows, bias, keys):
            return np.ones(len(rows), bool)
        usable = entries.space.usable(rows, "embeddings")
        bias = None if bias is None else bias[usable]
        if not entries.append(rows[usable], bias, as_keys(compress(keys, usable))):
            raise ValueError("the embeddings changed while they were being added")
        return usable

    def remove(self, keys: Any) -> None:
        """Remove every entry of one key or several. If any is absent: KeyError, and no change."""
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        self._entries.remove(as_keys(keys))

    def search(self, embeddings: Any, k: int = 10, among: Any = None, *, workers: int = 1) -> Hits:
        """The k nearest keys to each row, each by its nearest entry.

        The result is exactly that of ranking `model.distances`, with ties going to the entry added
        first. `among` limits the search to some keys, and ignores any that are absent.
        """
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        chosen = among if among is None or scan.are_plain(among) else as_keys(among)
        if workers == 1 and (found := self._entries.index.search_briefly(embeddings, k, chosen)):
            return _new_tuple(Hits, found)
        k, workers = whole_number(k, "k"), whole_number(workers, "workers")
        return Hits(*self._entries.search(embeddings, k, chosen, workers)[:2])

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
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        if max_distance is not None:
            limit = inf if max_distance == inf else finite_number(max_distance, "max_distance")
        elif not 0 < finite_number(false_accept, "false_accept") < 1:
            raise ValueError(f"false_accept must be between 0 and 1, not {false_accept!r}")
        elif (strangers := state(self.model).strangers) is None:
            raise ValueError(
                "false_accept needs a model whose fit or calibration measured how near strangers "
                "come, and this one has not: fit it, or pass max_distance="
            )
        index = self._entries.index
        held = index.keys
        used, keys, entries = held.used, held.distinct, held.live
        found = among is None and workers == 1 and index.search_briefly(embeddings, 1, None)
        if found and used == held.used and entries == held.live:
            nearest, distances = found
        else:
            chosen = None if among is None else as_keys(among)
            nearest, distances, keys, entries = self._entries.search(
                embeddings, 1, chosen, whole_number(workers, "workers")
            )
        if not keys:
            return [None] * len(nearest)
        if max_distance is None:
            assert strangers is not None
            limit = strangers.threshold(false_accept, keys=keys, entries=entries)
        who = nearest.ravel().tolist()
        for row, (distance,) in enumerate(distances.tolist()):
            if distance > limit:
                who[row] = None
        return who

    def save(self, path: storage.Path) -> None:
        """Write the entries and keys to `path`, atomically. Nothing removed is in the file."""
        check_fingerprint(self.model, self._fingerprint, "Gallery")
        dim, rows, bias, keys = self._entries.copy()
        fields: dict[str, Any] = {"dim": dim}
        arrays: dict[str, Array] = {"rows": rows, "bias": bias}
        if isinstance(keys, list):
            fields["keys"] = keys
        else:
            arrays["int_keys"] = keys
        storage.write(path, "gallery", self._fingerprint, fields, arrays)

    @classmethod
    def load(cls, path: storage.Path, model: Model) -> Gallery:
        """Read a gallery that was saved with this very model."""
        gallery = cls(model)
        stored, entries = storage.Stored(path, "gallery", model.fingerprint), gallery._entries
        keys: Keys
        if "int_keys" in stored:
            keys = stored.array("int_keys", np.int64, None)
        else:
            keys = stored.field("keys", list)
            stored.require(scan.are_plain(keys), "a key is neither an int nor a str")
        if len(keys) or "dim" in stored:
            dim = entries.dim or stored.field("dim", int)
            stored.require(0 < dim <= MAX_DIM, f"its rows are {dim} wide")
            rows = stored.array("rows", np.float32, len(keys), dim, finite=False)
            bias = stored.array("bias", np.float32, len(keys))
            stored.require(entries.adopt(rows, bias, keys), "a row is not one of this model's")
        return gallery
