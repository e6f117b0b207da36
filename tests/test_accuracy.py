"""Floors on real data, a few points under docs/accuracy.md to allow for so few trials."""

import pytest

from selfreid import Dataset, Model, evaluate


@pytest.mark.parametrize(
    ("preset", "name", "unit", "least", "most"),
    [
        ("default", "viper", "image", 0.50, 0.62),
        ("default", "prid2011", "image", 0.39, 0.62),
        ("default", "ward", "track", 0.93, 1),
        ("lf", "viper", "image", 0.20, 0.28),
        ("paper", "viper", "image", 0.20, 0.28),
    ],
)
def test_rank_one(real_data, preset, name, unit, least, most):
    result = evaluate(Model.preset(preset), Dataset.open(real_data(name)), trials=2, unit=unit)
    assert least <= result.rank(1) <= most
