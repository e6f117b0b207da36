"""Categories of difficulty, and the classifier that predicts them (the paper's 2.2 and 2.3)."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding.classifiers import Classifier, Linear, Neighbours
from selfreid.embedding.space import Space
from selfreid.learning.groups import fair_sample
from selfreid.learning.training_set import TrainingSet
from selfreid.settings import Settings

MIN_PEOPLE = 8
MAX_PROBES = 2000


def categorise(ranks: Array, person: Ints, people: int, settings: Settings) -> Ints:
    """Each person's category from the ranks of their probes; -1 for one who has no probe.

    A category with too few people to learn from joins its easier neighbour, or the next one.
    """
    order = np.lexsort((ranks, person))
    ranked, first, counts = np.unique(person[order], return_index=True, return_counts=True)
    medians = (ranks[order][first + (counts - 1) // 2] + ranks[order][first + counts // 2]) / 2
    if settings.rank_thresholds is None:
        count = min(settings.categories, len(medians))
        cuts = np.unique(np.quantile(medians, np.arange(1, count) / count, method="lower"))
    else:
        cuts = np.array(settings.rank_thresholds)
    while len(cuts):
        people_in = np.bincount(np.searchsorted(cuts, medians), minlength=len(cuts) + 1)
        if people_in.min() >= MIN_PEOPLE:
            break
        cuts = np.delete(cuts, max(int(people_in.argmin()) - 1, 0))
    category = np.full(people, -1)
    category[ranked] = np.searchsorted(cuts, medians)
    return category


def sizes(category: Ints) -> list[int]:
    """How many people each category has."""
    return np.bincount(category[category >= 0]).tolist()


def learn_classifier(
    training: TrainingSet,
    space: Space,
    embedded: Floats,
    probes: Bools,
    category: Ints,
    settings: Settings,
) -> Classifier:
    """The classifier of the training `probes`, given each row's global embedding and category."""
    rows = np.flatnonzero(probes)[fair_sample(training.person[probes], MAX_PROBES, settings.seed)]
    # However rare a category is, the sample must hold it.
    rows = np.union1d(rows, np.flatnonzero(probes)[np.unique(category[probes], True)[1]])
    if settings.classifier == "neighbours":
        return Neighbours(embedded[rows], category[rows], space.unit)
    try:
        from sklearn.svm import LinearSVC
    except ImportError:
        raise ImportError('classifier="svm" needs scikit-learn: install the svm extra') from None

    values = training.values(rows)
    mean = values.mean(axis=0)
    svm = LinearSVC(dual=True, random_state=settings.seed % 2**32).fit(
        values - mean, category[rows]
    )
    weights, intercepts = svm.coef_, svm.intercept_ - svm.coef_ @ mean
    if len(weights) == 1:  # two categories share one score
        weights, intercepts = np.vstack([-weights, weights]), np.hstack([-intercepts, intercepts])
    weights = np.ascontiguousarray((weights * training.scales).T, np.float32)
    return Linear(weights, intercepts.astype(np.float32))
