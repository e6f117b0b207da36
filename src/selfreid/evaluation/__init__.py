"""Measuring accuracy: data sets, their protocols, and the scores of a distance matrix."""

from selfreid.evaluation.datasets import Dataset
from selfreid.evaluation.scoring import Score, score
from selfreid.evaluation.trials import Evaluation, evaluate

__all__ = ["Dataset", "Evaluation", "Score", "evaluate", "score"]
