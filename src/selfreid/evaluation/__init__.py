"""Measuring accuracy: data sets, their protocols, and the scores of a distance matrix."""

from selfreid.evaluation.scoring import Score, score

__all__ = ["Score", "score"]
