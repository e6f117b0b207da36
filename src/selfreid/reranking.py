"""`rerank`: a probe and a gallery row are drawn together by the neighbours that they share.

As in Zhong et al., "Re-ranking Person Re-identification with k-reciprocal Encoding" (CVPR 2017), a
row is encoded as weights on its k-reciprocal neighbours, spread on to theirs. Here the graph holds
gallery rows alone, the overlap of two encodings is their Bhattacharyya coefficient, and every
length is measured in the gallery's own `spacing`, so that one set of constants serves any model.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from selfreid.arrays import Array, Floats, Ints, whole_number
from selfreid.embedding.space import Space
from selfreid.gallery.entries import Entries
from selfreid.state import state
from selfreid.threads import in_chunks

if TYPE_CHECKING:
    from selfreid.model import Model

# Chosen on Market-1501's training people; `CLUSTERED` also on VIPeR, PRID2011 and WARD.
K = 20  # reciprocal neighbours are each among the other's K nearest; 2K and 4K away are strangers
SELF = 3.5  # a neighbour this many spacings nearer than strangers weighs as much as the row itself
PULL = 40.0  # spacings that are taken off the distance between rows with equal encodings
CLUSTERED = 1.25, 1.6  # see `_trust`: from a gallery of one row a person, to one of many
LEAST_WEIGHT = 5e-4  # which also bounds the size of an encoding

_ROWS_PER_JOB, _SAMPLE = 256, 1000


def rerank(model: Model, probes: Any, gallery: Any, *, workers: int = 1) -> Floats:
    """(n, m) distances for ranking a gallery that holds several embeddings of each person.

    They are `model.distances`, less a reward for shared neighbours. No probe's row depends on the
    other probes, or on the order of the gallery.
    """
    space = state(model).space
    probes = space.check(probes, "probes")
    if not len(probes):
        return space.distances(probes, gallery, workers)
    gallery = space.rows(gallery, "gallery", probes.shape[1])
    return Reranker(space, gallery, whole_number(workers, "workers")).distances(probes, workers)


class Reranker:
    """A gallery's graph of reciprocal neighbours, built once for any number of probes."""

    def __init__(self, space: Space, gallery: Floats, workers: int = 1) -> None:
        self._space, self._gallery, self._pull = space, gallery, 0.0
        usable = np.flatnonzero(space.usable(gallery, "gallery"))
        rows, place = _distinct(gallery[usable])
        self._k = k = min(K, (len(rows) - 1) // 6)
        if k < 2:
            return
        self._entries, self._bias = Entries(space), space.bias(rows, workers)
        self._entries.adopt(rows, self._bias, list(range(len(rows))))
        nearest, apart = self._others(rows, 4 * k, workers)
        self._reach, self._strangers = apart[:, k - 1].copy(), apart[:, 2 * k - 1].copy()
        self._spacing = float(np.mean(self._strangers - self._reach, dtype=np.float64))
        self._pull = PULL * self._spacing * _trust(nearest[:, :k], apart)
        if not self._pull:
            return

        neighbours, weights = self._weights(nearest, apart, self._bias)
        itself = np.arange(len(rows))
        self._step = self._shares(np.c_[itself, neighbours], np.c_[np.ones(len(rows)), weights])
        parts = [
            self._spread(self._spread(self._step[start : start + _ROWS_PER_JOB]))
            for start in range(0, len(rows), _ROWS_PER_JOB)
        ]
        columns = sparse.csr_matrix(
            (np.ones(len(usable), np.float32), (usable, place)), (len(gallery), len(rows))
        )
        self._roots = (columns @ sparse.vstack(parts).sqrt()).T.tocsr()

    def distances(self, probes: Floats, workers: int = 1) -> Floats:
        """A row of distances to the gallery for each of these checked `probes`."""
        out = self._space.distances(probes, self._gallery, workers)
        if not self._pull:
            return out
        usable = np.flatnonzero(self._space.usable(probes, "probes"))

        def job(start: int, stop: int) -> None:
            rows = usable[start:stop]
            found = self._entries.search(probes[rows], 2 * self._k, None, 1)
            weights = self._weights(found.nearest, found.distances, self._space.bias(found.probes))
            overlap = (self._spread(self._shares(*weights)).sqrt() @ self._roots).tocoo()
            out[rows[overlap.row], overlap.col] -= np.float32(self._pull) * overlap.data

        in_chunks(job, len(usable), _ROWS_PER_JOB, workers)
        return out

    def _others(self, rows: Floats, count: int, workers: int) -> tuple[Ints, Floats]:
        """Each row's `count` nearest other rows, and how far they are."""
        found = self._entries.search(rows, count + 1, None, workers)
        other = found.nearest != np.arange(len(rows))[:, None]
        other[other.all(axis=1), -1] = False  # a row that is not unit may miss itself
        return found.nearest[other].reshape(-1, count), found.distances[other].reshape(-1, count)

    def _weights(self, nearest: Ints, apart: Floats, bias: Floats) -> tuple[Ints, Array]:
        """Some rows' k nearest in the gallery, and a weight for each that would choose the row too.

        It rises steeply with how much nearer the two are than the strangers of each.
        """
        k, apart = self._k, apart.astype(np.float64)
        nearest, there, strangers = nearest[:, :k], apart[:, :k], apart[:, 2 * k - 1, None]
        back = there + self._bias[nearest] - bias[:, None]
        lead = ((strangers - there) + (self._strangers[nearest] - back)) / 2
        reciprocal = back <= self._reach[nearest] + 1e-4 * self._spacing  # to within rounding
        return nearest, np.square(np.square(reciprocal * lead / (SELF * self._spacing)))

    def _shares(self, columns: Ints, weights: Array) -> Any:
        """A sparse matrix of these weights, with each row's adding up to 1, or else to 0."""
        totals = weights.sum(axis=1, keepdims=True)
        shares = (weights / np.where(totals > 0, totals, 1)).astype(np.float32)
        starts = np.arange(0, columns.size + 1, columns.shape[1])
        shape = len(columns), len(self._bias)
        return _pruned(sparse.csr_matrix((shares.ravel(), columns.flatten(), starts), shape))

    def _spread(self, shares: Any) -> Any:
        return _pruned(shares @ self._step)


def _distinct(rows: Floats) -> tuple[Floats, Ints]:
    """Each different row once, in the order of their bytes, and where each of `rows` is in that.

    Ties then fall the same way however the gallery was ordered, and copies crowd out no neighbour.
    """
    as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], place


def _trust(nearest: Ints, apart: Floats) -> float:
    """From 0 to 1, by how clustered the gallery is.

    That is how far rows' nearest neighbours stand out from strangers, times the share of their
    neighbours' neighbours that are their own. In a gallery that is not, neighbours are only
    look-alikes, and would draw a probe away from its one match.
    """
    k, some = nearest.shape[1], nearest[:: 1 + len(nearest) // _SAMPLE]
    shared = (nearest[some][..., None] == some[:, None, None]).any(axis=-1).mean()
    first, near, far = apart[:, [0, 2 * k - 1, 4 * k - 1]].mean(axis=0, dtype=np.float64)
    if far <= near:
        return 0.0
    return float(np.interp(shared * (near - first) / (far - near), CLUSTERED, (0, 1)))


def _pruned(shares: Any) -> Any:
    shares.data[shares.data < LEAST_WEIGHT] = 0
    shares.eliminate_zeros()
    return shares
