import numpy as np
import pytest

import selfreid
from reference import score as reference


@pytest.mark.parametrize(
    ("probes", "gallery", "people", "target"),
    [(3368, 15913, 750, 10), (316, 316, 316, 2), (10, 30, 10, 2), (200, 20000, 10, 2)],
)
def test_score(race, probes, gallery, people, target):
    rng = np.random.default_rng(0)
    arguments = (
        rng.random((probes, gallery), np.float32),
        rng.integers(people, size=probes),
        rng.permutation(gallery) % people,
        rng.integers(6, size=probes),
        rng.integers(6, size=gallery),
    )
    race(
        f"score, {probes:,} x {gallery:,}, {people} people",
        lambda: selfreid.score(*arguments),
        {"NumPy argsort": lambda: reference.score(*arguments)},
        target,
    )
