"""Which images train, and which are probes against which gallery."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Ints
from selfreid.evaluation.datasets import Dataset


class Split(NamedTuple):
    """One trial, as row numbers of a data set."""

    train: Ints
    tests: list[tuple[Ints, Ints]]
    """Each (probes, gallery) whose scores are averaged."""


def split(data: Dataset, seed: int) -> Split:
    """The data set's own split, or else one in which a random half of its people train."""
    if data.roles is not None:
        return _own(data, data.roles)
    people = set(data.ids.tolist())
    if data.probing is not None:
        # Only the people on both sides are split. The gallery's others stay, as distractors.
        people = set(data.ids[data.probing].tolist()) & set(data.ids[~data.probing].tolist())
    if len(people) < 4:
        raise ValueError(f"a split needs at least 4 people, but the data has {len(people)}")
    shuffled = np.random.default_rng(seed).permutation(sorted(people, key=_in_number_order))
    trains = np.isin(data.ids, shuffled[: len(people) // 2])
    train, test = np.flatnonzero(trains), np.flatnonzero(~trains)
    if data.probing is None:
        return Split(train, _camera_pairs(data, test))
    probing = data.probing[test]
    return Split(train, [(test[probing & np.isin(data.ids[test], shuffled)], test[~probing])])


def _own(data: Dataset, roles: Array) -> Split:
    train, test, probes = (np.flatnonzero(roles == role) for role in ("train", "test", "probe"))
    gallery = np.flatnonzero(np.isin(roles, ["gallery", "test"]))
    if not len(gallery) or not (len(probes) or len(test) == len(gallery)):
        raise ValueError("the split must mark images as query and gallery, or else as test")
    # Public sets may number their training and test people apart.
    if data.layout in ("manifest", "list") and (
        both := set(data.ids[train].tolist()) & set(data.ids[np.append(probes, gallery)].tolist())
    ):
        raise ValueError(
            f"the id {min(both)!r} both trains and is tested, which would flatter every score: "
            "keep each person on one side, and give different people different ids"
        )
    return Split(train, [(probes, gallery)] if len(probes) else _camera_pairs(data, test))


def _camera_pairs(data: Dataset, test: Ints) -> list[tuple[Ints, Ints]]:
    """The `test` rows of each two cameras that share a person. Without cameras, all against all."""
    if data.cameras is None:
        return [(test, test)]

    names = sorted(set(data.cameras.tolist()), key=_in_number_order)
    if len(names) == 1:
        raise ValueError(
            f"every image is from camera {names[0]!r}, so the same-camera rule would remove every "
            "match: to turn the rule off, leave out the cameras (in a manifest, the camera column)"
        )
    views = [test[data.cameras[test] == name] for name in names]
    seen = [(view, set(data.ids[view].tolist())) for view in views]
    tests = [(a, b) for (a, in_a), (b, in_b) in combinations(seen, 2) if in_a & in_b]
    if not tests:
        raise ValueError(
            "no test person was seen by two cameras, so the same-camera rule would remove every "
            "match: a person needs the same id in every camera"
        )
    return tests


def _in_number_order(label: str) -> tuple[int, str]:
    return len(label), label
