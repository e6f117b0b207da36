"""Fitting, beside plain NumPy and SciPy, metric-learn and scikit-learn."""

import numpy as np
import pytest
from metric_learn import LFDA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from reference import cells
from reference import learning as peer
from selfreid import Model, synthetic


@pytest.mark.parametrize(("people", "cameras", "images"), [(20, 2, 2), (316, 2, 1)])
def test_crops(race, people, cameras, images):
    crops, ids, seen_by = synthetic.people(people, cameras, images)

    def by_numpy():
        rows = peer.centred(peer.describe(crops), seen_by)
        scores, weights = peer.span(rows)
        return peer.lifted(rows, weights, peer.fit(scores, ids)[0])

    work = f"`fit`, {len(crops)} crops"
    race(work, lambda: Model().fit(crops, ids, seen_by, color="rgb"), {"NumPy": by_numpy})


def test_the_papers_pipeline(race):
    """The peers learn one metric, and so leave out the categories."""
    crops, ids, _ = synthetic.people(316)

    def scores(pca):
        rows = np.float32([cells.codes(crop.transpose(2, 0, 1)) for crop in crops])
        return pca(np.hsplit(rows - rows.mean(axis=0), 2))

    def by_numpy():
        rows = scores(lambda blocks: np.hstack([peer.span(b)[0][:, -100:] for b in blocks]))
        return next(peer.fishers(rows, ids, dim=100))

    race(
        "`fit`, paper, 632 crops, no thresholds",
        lambda: Model.preset("paper").fit(crops, ids, color="rgb", thresholds=False),
        {
            "NumPy": by_numpy,
            "metric-learn": lambda: LFDA(n_components=100).fit(scores(peer.components), ids),
        },
    )


def test_vectors(race):
    rng, ids = np.random.default_rng(0), np.arange(750).repeat(8)
    rows = np.float32(rng.normal(size=(750, 512))[ids] + 2 * rng.normal(size=(len(ids), 512)))
    race(
        "`fit`, 6,000 vectors of 512",
        lambda: Model(descriptor=None).fit(rows, ids),
        {
            "NumPy": lambda: peer.fit(rows, ids),
            "untuned scikit-learn": lambda: LinearDiscriminantAnalysis().fit(rows, ids),
        },
    )
