"""Learning, beside scikit-learn and metric-learn on the same synthetic rows.

Every side spends most of its time in the same BLAS and LAPACK.
"""

import numpy as np
import pytest
from metric_learn import LFDA
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from selfreid import Model, synthetic


def vectors(people, images, width):
    rng = np.random.default_rng(0)
    ids = np.arange(people).repeat(images)
    rows = rng.normal(size=(people, width))[ids] + 2 * rng.normal(size=(len(ids), width))
    return rows.astype(np.float32), ids


def local_fisher(blocks, ids):
    reduced = np.hstack([PCA(min(100, *b.shape), random_state=0).fit_transform(b) for b in blocks])
    return LFDA(n_components=min(100, reduced.shape[1])).fit(reduced, ids)


def test_local_fisher_on_crops(race):
    crops, ids, _ = synthetic.people(316)
    model = Model.preset("lf")
    blocks = np.hsplit(model.describe(crops, color="rgb"), 2)
    race(
        "fit lf, 632 crops (the peer is given their descriptors)",
        lambda: model.fit(crops, ids, color="rgb", thresholds=False),
        {"metric-learn": lambda: local_fisher(blocks, ids)},
    )


sizes = pytest.mark.parametrize(("people", "images", "width"), [(100, 4, 64), (750, 8, 512)])


@sizes
def test_local_fisher_on_vectors(race, people, images, width):
    rows, ids = vectors(people, images, width)
    race(
        f"fit lfda, {len(rows):,} vectors of {width}",
        lambda: Model(descriptor=None, learner="lfda").fit(rows, ids, thresholds=False),
        {"metric-learn": lambda: local_fisher([rows], ids)},
    )


@sizes
def test_default_on_vectors(race, people, images, width):
    rows, ids = vectors(people, images, width)
    held = [ids % 4 == fold for fold in range(1 if len(rows) > 4000 else 4)]

    def searched():
        """The least that `fit` does: three ridges on each fold, then everyone. It ranks nothing."""
        for shrinkage in (0.07, 0.2, 0.45):
            learner = LinearDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage)
            for fold in held:
                learner.fit(rows[~fold], ids[~fold]).transform(rows[fold])
        return learner.fit(rows, ids)

    race(
        f"fit with a ridge search, {len(rows):,} vectors of {width}",
        lambda: Model(descriptor=None).fit(rows, ids, thresholds=False),
        {"scikit-learn": searched},
    )
