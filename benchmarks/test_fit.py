"""Learning, beside scikit-learn, metric-learn and plain SciPy on the same synthetic rows."""

from functools import partial

import numpy as np
import pytest
import timing
from metric_learn import LFDA
from scipy.linalg import eigh
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import selfreid
from reference import learning as peer
from selfreid import Model, synthetic

sizes = pytest.mark.parametrize(("people", "images", "width"), [(100, 4, 64), (750, 8, 512)])


def vectors(people, images, width):
    rng = np.random.default_rng(0)
    ids = np.arange(people).repeat(images)
    rows = rng.normal(size=(people, width))[ids] + 2 * rng.normal(size=(len(ids), width))
    return rows.astype(np.float32), ids


def local_fisher(rows, ids):
    return LFDA(n_components=min(100, rows.shape[1])).fit(rows, ids)


def two_categories(rows, ids):
    """The paper's steps, for two crops of each person in turn."""
    embedded = local_fisher(rows, ids).transform(rows)
    probes, gallery = embedded[::2], embedded[1::2]
    nearest = ((gallery**2).sum(axis=1) - 2 * probes @ gallery.T).argmin(axis=1)
    hard = nearest != np.arange(len(probes))
    if 8 <= hard.sum() <= len(hard) - 8:  # selfreid, too, merges a smaller category
        for chosen in (hard.repeat(2), ~hard.repeat(2)):
            local_fisher(rows[chosen], ids[chosen])
        KNeighborsClassifier().fit(probes, hard)


PUBLISHED = {
    "lfda": ("metric-learn", local_fisher),
    "kissme": ("scikit-learn + NumPy", peer.kissme),
    "paper": ("metric-learn", two_categories),
}


@pytest.mark.parametrize("learner", PUBLISHED)
def test_presets_on_crops(race, learner):
    preset, (name, learn) = learner.replace("lfda", "lf"), PUBLISHED[learner]
    crops, ids, _ = synthetic.people(316)
    model = Model.preset(preset)
    blocks = np.hsplit(model.describe(crops, color="rgb"), 2)
    race(
        f"fit {preset}, 632 crops, no thresholds (the peer is given their descriptors)",
        lambda: model.fit(crops, ids, color="rgb", thresholds=False),
        {name: lambda: learn(peer.components(blocks), ids)},
    )


@sizes
@pytest.mark.parametrize("learner", ["lfda", "kissme"])
def test_published_on_vectors(race, learner, people, images, width):
    (rows, ids), (name, learn) = vectors(people, images, width), PUBLISHED[learner]
    race(
        f"fit {learner}, {len(rows):,} vectors of {width}, no thresholds",
        lambda: Model(descriptor=None, learner=learner).fit(rows, ids, thresholds=False),
        {name: lambda: learn(peer.components([rows]), ids)},
    )


def test_kissme_against_its_pca(against_limit):
    rows, ids = vectors(750, 8, 512)
    with threadpool_limits(1):
        against_limit(
            "fit kissme, 6,000 vectors of 512",
            lambda: Model(descriptor=None, learner="kissme").fit(rows, ids, thresholds=False),
            timing.seconds(lambda: rows @ eigh(rows.T @ rows, subset_by_index=(412, 511))[1]),
            "BLAS and LAPACK's time for the PCA",
        )


@sizes
def test_default_on_vectors(race, people, images, width):
    rows, ids = vectors(people, images, width)

    def searched():
        """Three ridges on each fold, then everyone. It ranks nothing."""
        for shrinkage in (0.07, 0.2, 0.45):
            learner = LinearDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage)
            for held in peer.quarters(ids):
                learner.fit(rows[~held], ids[~held]).transform(rows[held])
        return learner.fit(rows, ids)

    race(
        f"fit, {len(rows):,} vectors of {width}, against a ridge search",
        lambda: Model(descriptor=None).fit(rows, ids),
        {"scikit-learn": searched, "NumPy + SciPy": lambda: peer.fit(rows, ids)},
    )


@sizes
def test_default_against_one_fit(race, people, images, width):
    rows, ids = vectors(people, images, width)
    race(
        f"fit, {len(rows):,} vectors of {width}, against one untuned fit with no thresholds",
        lambda: Model(descriptor=None).fit(rows, ids),
        {"scikit-learn": lambda: LinearDiscriminantAnalysis().fit(rows, ids)},
    )


def on_crops(crops, cameras, learn):
    rows = peer.centred(peer.describe(crops), cameras)
    scores, weights = peer.span(rows)
    return peer.lifted(rows, weights, learn(scores)[0])


@pytest.mark.parametrize(("people", "cameras", "images"), [(316, 2, 1), (35, 3, 6)])
def test_default_on_crops(race, people, cameras, images):
    crops, ids, seen_by = synthetic.people(people, cameras, images)
    race(
        f"fit, {len(crops)} crops of {people} people",
        lambda: Model().fit(crops, ids, seen_by, color="rgb"),
        {"NumPy + SciPy": lambda: on_crops(crops, seen_by, lambda rows: peer.fit(rows, ids))},
    )


def test_calibrate(race):
    crops, ids, cameras = synthetic.people(30, 2, 8)
    learn = partial(peer.calibrate, tracks=2 * ids + cameras, cameras=cameras)
    race(
        "calibrate, 480 crops of 60 tracks",
        lambda: selfreid.calibrate(crops, ids, cameras, color="rgb"),
        {"NumPy + SciPy": lambda: on_crops(crops, cameras, learn)},
    )
