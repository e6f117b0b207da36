"""What `fit` does with too few crops to learn a metric: it keeps the unfitted model's.

A metric keeps only directions that its training set spans, and a tiny set spans too few. Such a set
still shows each camera's mean.
"""

from __future__ import annotations

import numpy as np

from selfreid.embedding.embedder import SKETCH_WIDTH, Embedder
from selfreid.embedding.projection import Projection
from selfreid.learning.reduction import Reduced
from selfreid.learning.training_set import TrainingSet
from selfreid.settings import Settings

MIN_VIEWS = 36
VIEWS_PER_TRACK = 6  # further frames of one track span little more


def too_small(training: TrainingSet, settings: Settings) -> bool:
    """Whether a learned metric is likely to be worse than none, and no keyword asks for one."""
    views = np.bincount(training.track).clip(0, VIEWS_PER_TRACK).sum()
    return bool(views < MIN_VIEWS) and settings.dim is None and settings.categories == 1


def unlearned(training: TrainingSet) -> Reduced:
    """The training set in no coordinates. Its projection is `sketch`, which needs no metric."""
    y = np.empty((len(training), 0), np.float32)
    return Reduced(training, y, y[:0], training.index[:0], np.asarray)


def sketch(training: TrainingSet) -> Projection:
    """A descriptor's own. Users' vectors keep their cosines, or nearly so if they are wider."""
    if training.descriptor:
        return Embedder.untrained(training.descriptor).projection
    inputs = np.arange(len(training.scales))
    fold = np.zeros((len(inputs), min(len(inputs), SKETCH_WIDTH)), np.float32)
    fold[inputs, inputs % SKETCH_WIDTH] = np.random.default_rng(0).choice([-1, 1], len(inputs))
    return training.projection([fold])
