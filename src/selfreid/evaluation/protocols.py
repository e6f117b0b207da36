"""Which images train, and which are probes against which gallery."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Ints
from selfreid.evaluation.datasets import Dataset


class Split(NamedTuple):
    """One trial, as row numbers of a data set."""

    train: Ints
    tests: list[tuple[Ints, Ints]]
    """Each (probes, gallery) whose scores are averaged."""


def split(data: Dataset, seed: int) -> Split:
    """The data set's own split, or else one in which a random half of its people train."""
    if data.roles is not None:
        train, probes, gallery = (
            np.flatnonzero(data.roles == role) for role in ("train", "probe", "gallery")
        )
        return Split(train, [(probes, gallery)])

    people = set(data.ids.tolist())
    if data.layout == "PRID2011":
        # Only the people in both cameras are split. The others in cam_b stay, as distractors.
        people = set(data.ids[data.cameras == "cam_a"]) & set(data.ids[data.cameras == "cam_b"])
    if len(people) < 4:
        raise ValueError(f"a split needs at least 4 people, but the data has {len(people)}")
    shuffled = np.random.default_rng(seed).permutation(sorted(people, key=_in_number_order))
    trains = np.isin(data.ids, shuffled[: len(people) // 2])
    train, test = np.flatnonzero(trains), np.flatnonzero(~trains)
    if data.cameras is None:
        return Split(train, [(test, test)])

    names = sorted(set(data.cameras.tolist()), key=_in_number_order)
    if len(names) == 1:
        raise ValueError(
            f"every image is from camera {names[0]!r}, so the same-camera rule would remove every "
            "match: to turn the rule off, leave out the cameras (in a manifest, the camera column)"
        )
    views = [test[data.cameras[test] == name] for name in names]
    if data.layout == "PRID2011":
        views[0] = views[0][np.isin(data.ids[views[0]], shuffled)]
    seen = [(view, set(data.ids[view].tolist())) for view in views]
    tests = [(a, b) for (a, in_a), (b, in_b) in combinations(seen, 2) if in_a & in_b]
    if not tests:
        raise ValueError(
            "no test person was seen by two cameras, so the same-camera rule would remove every "
            "match: a person needs the same id in every camera"
        )
    return Split(train, tests)


def _in_number_order(label: str) -> tuple[int, str]:
    return len(label), label
