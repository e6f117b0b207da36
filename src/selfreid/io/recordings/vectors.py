"""Vectors that a pipeline has already made: an ``.npy`` with a row for each box of its tracks."""

from __future__ import annotations

import os

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.io.recordings import mot

_AT_ONCE = 1 << 22  # numbers
_PAIRS, _FEWEST_PAIRS = 2000, 100
_ALIGNED = 0.6  # how often a box is more like its track's next than another's: 0.5 by chance


def is_vectors(path: str) -> bool:
    return path.lower().endswith(".npy")


def open_vectors(path: str) -> Array:
    """The file's matrix, which is read only as it is used."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is not a file")
    try:
        matrix = np.lib.format.open_memmap(path, "r")
    except OSError:
        raise
    except Exception as error:  # its parser has several
        raise ValueError(f"{path} is not an array as np.save writes it ({error})") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "iuf" or (len(matrix) and matrix.shape[1] < 2):
        raise ValueError(
            f"{path} must hold numbers of shape (boxes, width), not {matrix.dtype} {matrix.shape}"
        )
    return matrix


class Vectors:
    """A row of zeros or NaN is no vector, and its box takes the nearest of its track.

    `times` are the boxes', and none is lent across more than `reach` seconds.
    """

    def __init__(self, path: str, tracks: mot.Tracks, times: Array, reach: float) -> None:
        self.path, self._matrix, self._tracks = path, open_vectors(path), tracks
        count, self.width = self._matrix.shape
        boxes = len(tracks.ids)
        places, rows = tracks.listed or (np.arange(boxes), boxes)
        if count not in (boxes, rows):
            whole = f" of its {rows:,} rows" * (rows != boxes)
            raise ValueError(
                f"{path} has {count:,} vectors, but {tracks.path} has {boxes:,} boxes{whole}: "
                "give one for each row, with zeros where there is none"
            )
        places = places if count == rows else np.argsort(np.argsort(places))
        step = _AT_ONCE // max(self.width, 1) + 1
        made = [self._read(places[at : at + step]).any(axis=1) for at in range(0, boxes, step)]
        own = np.flatnonzero(np.hstack([[], *made]) * (tracks.ids != mot.NO_TRACK))
        if boxes and not len(own):
            raise ValueError(f"{path} has only zeros or NaN for the tracks of {tracks.path}")
        keys = np.unique(tracks.ids, return_inverse=True)[1] + 1j * times
        self._own = own = own[np.argsort(keys[own])]
        after = np.searchsorted(keys[own], keys)
        near = own[np.clip([after - 1, after], 0, len(own) - 1)]
        gaps = np.where(tracks.ids[near] == tracks.ids, np.abs(times[near] - times), np.inf)
        nearest = np.where(gaps[0] <= gaps[1], *near)
        self._places = np.where(gaps.min(axis=0) <= reach, places[nearest], -1)

    def __call__(self, rows: Ints) -> Floats:
        """Of these boxes. Those of a track that has none are zeros."""
        places = self._places[rows]
        return self._read(places) * (places >= 0)[:, None]

    def usual(self) -> Floats:
        """The mean direction, which says nothing of who a box is."""
        return _units(self(self._own[:: len(self._own) // _PAIRS + 1])).mean(axis=0)

    def check_order(self) -> None:
        """Refuse rows that are in another order than their boxes."""
        own, ids = self._own, self._tracks.ids
        in_time = own[np.argsort(self._tracks.frames[own], kind="stable")]
        cosines = []
        for rows, same in (own, True), (in_time, False):
            at = np.flatnonzero((np.diff(ids[rows]) == 0) == same)
            if len(at) < _FEWEST_PAIRS:
                return
            at = at[:: len(at) // _PAIRS + 1]
            cosines.append((_units(self(rows[at])) * _units(self(rows[at + 1]))).sum(axis=1))
        if np.searchsorted(np.sort(cosines[1]), cosines[0]).mean() < _ALIGNED * len(cosines[1]):
            raise ValueError(
                f"the vectors of {self.path} are no more alike within a track than between "
                f"tracks: are they in the order of the rows of {self._tracks.path}? "
                "(--trust-boxes skips this check)"
            )

    def _read(self, places: Ints) -> Floats:
        with np.errstate(all="ignore"):
            rows = np.array(self._matrix[places], np.float32)
            rows[~np.isfinite(np.square(rows).sum(axis=1))] = 0
        return rows


def _units(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
