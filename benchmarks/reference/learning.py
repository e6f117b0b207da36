"""Learning as an expert would write it with NumPy and SciPy. These are speed peers, not oracles."""

import numpy as np
from scenes import opencv_planes
from scipy import sparse
from scipy.linalg import eigh
from sklearn.decomposition import PCA

from reference import bands


def describe(pictures):
    """The default descriptor's codes as floats, in batches that stay in the cache."""
    batches = (pictures[start : start + 16] for start in range(0, len(pictures), 16))
    return np.float32(np.vstack([bands.codes(opencv_planes(some, (128, 48))) for some in batches]))


def components(blocks):
    """The paper's PCA."""
    return np.hstack([PCA(min(100, *b.shape), random_state=0).fit_transform(b) for b in blocks])


def span(rows):
    """Full PCA of centred wide rows: their scores, and the weights of the rows in each axis.

    Going through the rows' inner products is several times quicker than scikit-learn's SVD.
    """
    energy, vectors = eigh(rows @ rows.T, driver="evd")
    keep = energy > 1e-5 * energy[-1]
    return vectors[:, keep] * energy[keep] ** 0.5, vectors[:, keep] / energy[keep] ** 0.5


def means(rows, groups):
    """Each group's mean, for groups that are numbered from 0."""
    shares = np.float32(1 / np.bincount(groups)[groups])
    return sparse.csc_array((shares, groups, np.arange(len(groups) + 1))) @ rows


def centred(rows, groups):
    return rows - means(rows, groups)[groups]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def fishers(rows, ids, ridges=(0.25,), dim=512):
    """A metric for each ridge, from shared scatters."""
    ids = np.unique(ids, return_inverse=True)[1]
    people = means(rows, ids)
    residuals, weighted = rows - people[ids], people * np.float32(np.bincount(ids)[:, None] ** 0.5)
    within, between = residuals.T @ residuals, weighted.T @ weighted
    sphere = np.eye(len(within), dtype=np.float32) * within.diagonal().mean()
    for ridge in ridges:
        values, vectors = eigh(between, within + np.float32(ridge) * sphere, check_finite=False)
        kept = values[-min(dim, len(people)) :].clip(0)
        yield vectors[:, -len(kept) :] * np.sqrt(kept / (1 + kept))


def quarters(ids):
    """Masks of held-out people: each quarter, or one quarter of a large set."""
    return [ids % 4 == fold for fold in range(1 if len(ids) > 4000 else 4)]


def fit(rows, ids, ridges=(0.08, 0.25, 0.8)):
    """The outline of `Model.fit`: choose a ridge and a threshold on held-out people, then refit.

    It has no pieces, choice of width or hubness correction, and one kind of stranger for our six.
    """
    losses, strangers = np.zeros(len(ridges)), [[] for _ in ridges]
    for held in quarters(ids):
        same = ids[held, None] == ids[held]
        for i, metric in enumerate(fishers(rows[~held], ids[~held], ridges)):
            embedded = unit(rows[held] @ metric)
            alike = embedded @ embedded.T
            nearer = alike > alike.mean(axis=1, where=same, keepdims=True)
            losses[i] += np.log1p(np.count_nonzero(nearer & ~same, axis=1)).sum()
            strangers[i].append(alike[~same])
    best = losses.argmin()
    return *fishers(rows, ids, [ridges[best]]), np.quantile(np.hstack(strangers[best]), 0.99)


def lifted(rows, weights, metric):
    """A metric on the scores of `span`, as one on the rows themselves."""
    return rows.T @ (weights @ metric)
