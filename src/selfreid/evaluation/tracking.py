"""Scoring people's ids on boxes against the truth: IDF1, id switches and people counted.

IDF1 is that of Ristani et al. (2016), and id switches are CLEAR MOT's (Bernardin and Stiefelhagen,
2008). Both hold a box to be right at an IoU of 0.5.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from selfreid.arrays import Array, Ints
from selfreid.io.images.overlap import iou
from selfreid.io.recordings import mot
from selfreid.pairs import runs, spread

LEAST_IOU = 0.5


class TrackScores(NamedTuple):
    """`idf1` asks one id of a person in all cameras, and `idf1_within` only in each camera."""

    idf1: float
    idf1_within: float
    id_precision: float
    id_recall: float
    id_switches: int
    people: int
    true_people: int
    cameras: dict[str, TrackScores]


class _Boxes(NamedTuple):
    """In order of frames. `ids` are the user's own, with -1 for a box that has none."""

    frames: Ints
    ids: Array
    edges: Array


class _Camera(NamedTuple):
    """The ids of all boxes, and of each pair of a true box and a result that overlap."""

    given: Array
    true: Array
    pairs: tuple[Array, Array]
    switches: int


def score_tracks(cameras: Mapping[Any, tuple[Any, Any]]) -> TrackScores:
    """Score ``{camera: (result, truth)}``, where an id is the same person in every camera.

    Each is a MOT text file, or an array with rows of frame, id, left, top, width and height.
    A result's box with a negative id counts against IDF1, and is not counted as a person.
    """
    if not isinstance(cameras, Mapping) or not cameras:
        raise ValueError("give at least one camera, as {camera: (result, truth)}")
    compared = {
        str(name): _compare(_boxes(result, "result"), _boxes(truth, "truth"))
        for name, (result, truth) in cameras.items()
    }
    if not any(len(camera.true) for camera in compared.values()):
        raise ValueError("the truth has no boxes")
    each = {name: _scores([camera]) for name, camera in compared.items()}
    sizes = [len(camera.given) + len(camera.true) for camera in compared.values()]
    within = float(np.average([scores.idf1 for scores in each.values()], weights=sizes))
    return _scores(list(compared.values()))._replace(idf1_within=within, cameras=each)


def matched_rows(true: Array, given: Array) -> int:
    """How many rows are right, under the best one-to-one match of true ids with given ones."""
    if not len(true):
        return 0
    places = tuple(np.unique(ids, return_inverse=True)[1] for ids in (true, given))
    shared = sparse.csr_array((np.ones(len(true)), places))
    shared.data += 1  # so that everyone can be matched, if only to a stand-in that is worth 1
    padded = sparse.csr_matrix(sparse.hstack([shared, sparse.eye(shared.shape[0])]))
    rows, columns = min_weight_full_bipartite_matching(padded, maximize=True)
    return int(padded[rows, columns].sum()) - len(rows)


def _scores(cameras: list[_Camera]) -> TrackScores:
    given, true = (np.concatenate(ids) for ids in zip(*(c[:2] for c in cameras), strict=True))
    right = matched_rows(*map(np.concatenate, zip(*(c.pairs for c in cameras), strict=True)))
    idf1 = 2 * right / (len(given) + len(true)) if len(given) + len(true) else 1.0
    return TrackScores(
        idf1,
        idf1,
        right / max(len(given), 1),
        right / max(len(true), 1),
        sum(camera.switches for camera in cameras),
        len(np.unique(given[given != mot.NO_TRACK])),
        len(np.unique(true)),
        {},
    )


def _boxes(source: Any, role: str) -> _Boxes:
    if isinstance(source, str | os.PathLike):
        source = mot.read(source)
    if isinstance(source, mot.Tracks):
        frames, ids, boxes = source.frames + source.first_frame, source.ids, source.boxes + 0.0
        boxes[:, :2] += 1
        if source.large_ids:  # their bits compare as well as they do
            ids = np.array([*source.large_ids, 2**64 - 1], np.uint64).view(np.int64)[ids]
    else:
        table = np.asarray(source, np.float64) if len(source) else np.empty((0, 6))
        if table.ndim != 2 or table.shape[1] < 6 or not (table[:, :2] % 1 == 0).all():
            raise ValueError(f"the {role} must have rows of frame, id, left, top, width, height")
        frames, ids = table[:, :2].astype(np.int64).T
        ids, boxes = np.maximum(ids, mot.NO_TRACK), table[:, 2:6]
        tracked = table[ids != mot.NO_TRACK, :2]
        if len(np.unique(tracked, axis=0)) < len(tracked):
            raise ValueError(f"the {role} has an id twice in one frame")
    if role == "truth" and (ids == mot.NO_TRACK).any():
        raise ValueError("the truth has boxes with no id: give the result first, then the truth")
    order = np.argsort(frames, kind="stable")
    corner, size = np.hsplit(boxes[order].astype(np.float64), 2)
    return _Boxes(frames[order], ids[order], np.hstack([corner, corner + size]))


def _compare(result: _Boxes, truth: _Boxes) -> _Camera:
    first, last = (np.searchsorted(result.frames, truth.frames, side) for side in ("left", "right"))
    found = []
    for true, given in spread(first, last):
        overlap = iou(truth.edges[true], result.edges[given])
        keep = (overlap >= LEAST_IOU) & (result.ids[given] != mot.NO_TRACK)
        found.append((true[keep], given[keep], overlap[keep]))
    true, given, overlap = map(np.concatenate, zip(*found, strict=True))
    pairs = truth.ids[true], result.ids[given]
    return _Camera(result.ids, truth.ids, pairs, _switches(truth.frames[true], *pairs, overlap))


def _switches(frames: Ints, true: Array, given: Array, overlap: Array) -> int:
    """How often a person's id changes. They keep their last id while its box still fits them."""
    last: dict[int, int] = {}
    switches = 0
    for frame in runs(frames):
        pairs = list(zip(true[frame].tolist(), given[frame].tolist(), strict=True))
        kept = {id_: person for person, id_ in reversed(pairs) if last.get(person) == id_}
        free = [i for i, (p, id_) in enumerate(pairs) if id_ not in kept and p not in kept.values()]
        if not free:
            continue
        (people, rows), (ids, columns) = (
            np.unique(side[frame][free], return_inverse=True) for side in (true, given)
        )
        worth = np.zeros((len(people), len(ids)))
        worth[rows, columns] = len(free) + overlap[frame][free]  # as many matches as there can be
        for row, column in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
            if worth[row, column]:
                person, id_ = int(people[row]), int(ids[column])
                switches += last.get(person, id_) != id_
                last[person] = id_
    return switches
