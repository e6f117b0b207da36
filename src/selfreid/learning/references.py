"""Choosing the embeddings against which hubness is measured."""

from __future__ import annotations

from selfreid.arrays import Floats
from selfreid.learning.groups import fair_sample
from selfreid.learning.training_set import TrainingSet

MAX_REFERENCES = 2000
REFERENCE_FLOATS = 1 << 18  # a megabyte of the model's file


def choose_references(training: TrainingSet, embedded: Floats, seed: int) -> Floats:
    """A sample of the training rows' embeddings, taken from each track in turn."""
    count = min(MAX_REFERENCES, REFERENCE_FLOATS // embedded.shape[1])
    return embedded[fair_sample(training.track, count, seed)]
