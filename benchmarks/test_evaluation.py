"""Scoring and evaluating, beside what a user would write."""

import cv2
import numpy as np
import pytest

import selfreid
from reference import learning, score
from selfreid import synthetic


@pytest.mark.parametrize(("probes", "gallery", "people"), [(316, 316, 316), (3368, 15913, 750)])
def test_score(race, probes, gallery, people):
    """The sizes are VIPeR's and Market-1501's."""
    rng = np.random.default_rng(0)
    arguments = (
        rng.random((probes, gallery), np.float32),
        rng.integers(people, size=probes),
        rng.permutation(gallery) % people,
        rng.integers(6, size=probes),
        rng.integers(6, size=gallery),
    )
    race(
        f"`score`, {probes:,} x {gallery:,}",
        lambda: selfreid.score(*arguments),
        {"NumPy": lambda: score.score(*arguments)},
    )


def test_evaluate(race, tmp_path):
    people, trials = 420, 3
    crops, ids, cameras = synthetic.people(people)
    paths = [f"{tmp_path}/{i}.jpg" for i in range(len(crops))]
    for path, crop in zip(paths, crops, strict=True):
        cv2.imwrite(path, crop[..., ::-1])
    data, model = selfreid.Dataset(paths, ids, cameras), selfreid.Model()

    def by_hand():
        """Describe once. Each trial has one untuned fit, where selfreid searches for a ridge."""
        rows = learning.describe([cv2.imread(path) for path in paths])
        for trial in range(trials):
            train = np.random.default_rng(trial).permutation(people)[ids] < people // 2
            centred = rows - learning.means(rows[train], cameras[train])[cameras]
            scores, weights = learning.span(centred[train])
            metric = next(learning.fishers(scores, ids[train], dim=128))
            e = learning.unit(centred[~train] @ learning.lifted(centred[train], weights, metric))
            who, where = ids[~train], cameras[~train]
            score.score(-e[::2] @ e[1::2].T, who[::2], who[1::2], where[::2], where[1::2])

    race(
        f"`evaluate`, {len(paths)} files, {trials} trials",
        lambda: selfreid.evaluate(model, data, trials),
        {"NumPy": by_hand},
    )
