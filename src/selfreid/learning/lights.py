"""Measuring each camera's light, and how far one crop's reading strays from it."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array
from selfreid.embedding import light
from selfreid.learning.groups import chunks
from selfreid.learning.training_set import TrainingSet

FOLDS = 8
USUAL = 0.9  # the share of unseen people's crops within one unit of their camera's light
PALEST = 0.05  # the share of crops that count as a little colourless
_ROUNDING = 0.15  # codes: no reading is taken to vary by less


def measure_lights(training: TrainingSet) -> light.Lights:
    """From a descriptor's codes."""
    plain = np.eye(light.READINGS, dtype=np.float32)
    readings = np.vstack([light.read(training.rows(c), plain) for c in chunks(len(training))])
    means, whitening = _fitted(training, readings)
    # A few people stray less from their own mean than others will, so the unit is held out.
    fold, strays = training.person % FOLDS, []
    camera = training.centring(per_camera=True)[1]
    for held in (fold == number for number in np.unique(fold)):
        if not held.all():
            their_means, their_whitening = _fitted(training.take(~held), readings[~held])
            apart = (readings[held] - their_means[camera[held]]) @ their_whitening
            strays.append(np.linalg.norm(apart, axis=1))
    whitening /= max(float(np.quantile(np.hstack(strays), USUAL)) if strays else 0, 1)
    pale = np.quantile(readings[:, 0], PALEST)
    colourless = whitening[0, 0] * np.array([pale, pale - light.COLOURLESS])
    calibrated = means @ whitening
    ramps = np.hstack([light.UNFAMILIAR, colourless])
    arrays = whitening, np.pad(calibrated, ((0, 0), (0, 2))), calibrated, ramps
    return light.Lights(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def _fitted(training: TrainingSet, readings: Array) -> tuple[Array, Array]:
    """The mean readings, and the upper triangular matrix that whitens those about them."""
    weights, camera = training.centring(per_camera=True)
    means = weights @ readings.astype(np.float64)
    apart = readings - means[camera]
    scatter = apart.T * weights[0] @ apart
    scatter += np.diag(np.diag(scatter) / (training.track.max() + 1) / 3 + _ROUNDING**2)
    return means, np.triu(np.linalg.inv(np.linalg.cholesky(scatter)).T)
