"""Users' keys, as plain ints and strs, and which entries belong to each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from selfreid.arrays import Array

Key: TypeAlias = int | str


def as_key(value: Any) -> Key:
    """NumPy's scalars are the same keys as Python's, and so are a tracker's ids in floats."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    raise TypeError(f"a key must be an int or a str, not {value!r}")


def are_keys(values: list[Any]) -> bool:
    """Whether `as_key` would change none of these."""
    return set(map(type, values)) <= {int, str}


def as_keys(values: Any, count: int | None = None) -> list[Key]:
    """A list of keys. If there must be `count`, one alone stands for them all."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, str | bytes | bytearray) or not isinstance(values, Iterable):
        return [as_key(values)] * (1 if count is None else count)
    if count is not None and isinstance(values, set | frozenset):
        raise TypeError("keys must be in the order of the rows, and a set has no order")
    keys = list(values)
    if count not in (None, len(keys)):
        raise ValueError(f"keys must be one key or a key for each of {count} rows, not {len(keys)}")
    return keys if are_keys(keys) else [as_key(key) for key in keys]


class KeyTable:
    """The keys of entries, which are numbered as they come. No number is used twice.

    A key's first entry is the owner of all its entries, and goes in the index's array `owners`.
    """

    def __init__(self, owners: Array) -> None:
        self.used = 0  # entries ever added
        self.live = 0  # entries not removed
        self.first: dict[Key, int] = {}
        self.names = np.empty(len(owners) + 1, object)  # by entry; that of -1 is always None
        self._later: dict[int, list[int]] = {}  # by owner
        self._owners = owners

    def moved(self, owners: Array) -> KeyTable:
        """This table, for a larger index with the same entries. Only one of the two may be used."""
        new, used = KeyTable(owners), self.used
        new.used, new.live, new.first, new._later = used, self.live, self.first, self._later
        new.names[:used], owners[:used] = self.names[:used], self._owners[:used]
        return new

    def extend(self, keys: list[Key]) -> None:
        """Give each of the next entries its key: all of them or, after Ctrl-C, none."""
        start, stop, live, known = self.used, self.used + len(keys), self.live, len(self.first)
        try:
            owners = list(map(self.first.setdefault, keys, range(start, stop)))
            if len(self.first) - known < len(keys):
                for entry, owner in enumerate(owners, start):
                    if owner != entry:
                        self._later.setdefault(owner, []).append(entry)
            self._owners[start:stop], self.names[start:stop] = owners, keys
            self.used, self.live = stop, live + len(keys)
        except BaseException:
            self.used, self.live, self.names[start:stop] = start, live, None
            self.first = {key: owner for key, owner in self.first.items() if owner < start}
            later = self._later.items()
            self._later = {o: [e for e in some if e < start] for o, some in later if o < start}
            raise

    def entries(self, keys: Iterable[Key]) -> tuple[list[int], int]:
        """The entries of those of `keys` that are here, and how many different keys those are."""
        owners = {self.first[key] for key in keys if key in self.first}
        later = [entry for owner in self._later.keys() & owners for entry in self._later[owner]]
        return [*owners, *later], len(owners)

    def discard(self, keys: list[Key], entries: list[int], live: int) -> None:
        """Forget keys and their entries, which leaves `live`. It may be done twice."""
        for key in keys:
            self._later.pop(self.first.get(key, -1), None)
            self.first.pop(key, None)
        self.names[entries], self.live = None, live
