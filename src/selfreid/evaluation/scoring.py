"""CMC and mean average precision of a distance matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from selfreid._kernels import rank
from selfreid.arrays import Array, Ints, labels, whole_number
from selfreid.threads import in_chunks

_CHUNK_DISTANCES = 1 << 23


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """How well probes found their people. Rates are fractions of the probes that were scored."""

    cmc: Array
    """``cmc[k - 1]`` is the share of probes with a true match among their k nearest."""
    mean_ap: float
    probes: int
    """How many probes were scored."""
    skipped: int
    """How many were not, because the gallery held no true match for them."""

    def rank(self, k: int) -> float:
        """The share of probes with a true match among their `k` nearest."""
        return float(self.cmc[min(whole_number(k, "k"), len(self.cmc)) - 1])

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__}: rank-1 {self.rank(1):.1%}, mAP {self.mean_ap:.1%}, "
            f"{self.probes} probes, {self.skipped} skipped>"
        )


def score(
    distances: Any,
    probe_ids: Any,
    gallery_ids: Any,
    probe_cameras: Any = None,
    gallery_cameras: Any = None,
    *,
    workers: int = 1,
) -> Score:
    """Score a (probes, gallery) matrix of distances, in which smaller is closer.

    With cameras, the same-camera rule holds: gallery items with both the probe's id and its camera
    are left out of that probe's ranking. A tie counts against the true match.
    """
    matrix = np.asarray(distances)
    if matrix.ndim != 2 or matrix.size == 0 or matrix.dtype.kind not in "fiu":
        raise ValueError(
            "distances must be a matrix of numbers, with a row per probe and a column per gallery "
            f"item, not {matrix.dtype} {matrix.shape}"
        )
    return score_rows(
        lambda start, stop: matrix[start:stop],
        _numbered(probe_ids, gallery_ids, matrix.shape, "ids"),
        None
        if probe_cameras is None and gallery_cameras is None
        else _numbered(probe_cameras, gallery_cameras, matrix.shape, "cameras"),
        workers,
    )


def score_rows(
    rows: Callable[[int, int], Array],
    ids: tuple[Ints, Ints],
    cameras: tuple[Ints, Ints] | None,
    workers: int = 1,
) -> Score:
    """`score` of a matrix that ``rows(start, stop)`` hands over in parts.

    `ids` and `cameras` each hold the probes' numbers, then the gallery's.
    """
    probe_ids, gallery_ids = ids
    count, size = len(probe_ids), len(gallery_ids)
    probe_cameras, gallery_cameras = cameras or (np.zeros(count, np.int64), np.ones(size, np.int64))
    order = gallery_ids.argsort()
    grouped = gallery_ids[order]
    first, last = grouped.searchsorted(probe_ids), grouped.searchsorted(probe_ids, "right")
    ranks, precisions = np.empty(count, np.int64), np.empty(count)

    def job(start: int, stop: int) -> None:
        part, block = slice(start, stop), rows(start, stop)
        # Rounding doubles to floats would make ties of distances that differ.
        real = np.float32 if block.dtype == np.float32 else np.float64
        rank.rank(
            np.require(block, real, ["C", "A"]),
            order,
            first[part],
            last[part],
            probe_cameras[part],
            gallery_cameras,
            ranks[part],
            precisions[part],
        )

    in_chunks(job, count, max(1, _CHUNK_DISTANCES // size), workers)
    at_rank = np.bincount(ranks, minlength=size + 1)
    skipped = int(at_rank[0])
    if skipped == count:
        raise ValueError(
            "the same-camera rule removed every match, since each probe's person is in the gallery "
            "only from the probe's own camera: to turn the rule off, leave out the cameras"
            if (last > first).any()
            else "no probe's id is among the gallery's ids, so there is nothing to score"
        )
    scored = count - skipped
    return Score(at_rank[1:].cumsum() / scored, float(precisions.sum()) / scored, scored, skipped)


def _numbered(probe: Any, gallery: Any, shape: tuple[int, ...], name: str) -> tuple[Ints, Ints]:
    """Both sides' labels as integers that are equal where the labels are."""
    if probe is None or gallery is None:
        raise ValueError(f"give both probe_{name} and gallery_{name}")
    ours, theirs = np.asarray(probe), np.asarray(gallery)
    if ours.dtype.kind == theirs.dtype.kind in "iu" and (ours.shape, theirs.shape) == (
        shape[:1],
        shape[1:],
    ):
        return ours.astype(np.int64), theirs.astype(np.int64)
    texts = [labels(ours, shape[0], f"probe_{name}"), labels(theirs, shape[1], f"gallery_{name}")]
    numbers = np.unique(np.concatenate(texts), return_inverse=True)[1]
    return numbers[: shape[0]], numbers[shape[0] :]
