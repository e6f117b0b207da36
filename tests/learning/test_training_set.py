import numpy as np

from selfreid import Model, synthetic
from selfreid.learning import blocks, pieces, reduction, training_set
from selfreid.learning.training_set import choose_rows


def test_long_tracks_are_thinned_before_anyone_is_dropped():
    person, camera = np.arange(20).repeat(50), np.tile(np.repeat([0, 1], [48, 2]), 20)
    chosen = choose_rows(person, camera, 80, seed=0)
    assert (np.bincount(person[chosen] * 2 + camera[chosen]) == 2).all()


def test_too_many_people_are_dropped_as_whole_pairs():
    person, camera = np.arange(100).repeat(2), np.tile([0, 1], 100)
    assert set(np.bincount(person[choose_rows(person, camera, 50, seed=0)])) == {0, 2}


def test_a_large_set_is_sampled_and_reduced_block_by_block(monkeypatch):
    monkeypatch.setattr(training_set, "MAX_ROWS", 150)
    monkeypatch.setattr(reduction, "MAX_COMPONENTS", 100)
    monkeypatch.setattr(blocks, "MAX_COMPONENTS", 100)
    monkeypatch.setattr(pieces, "MAX_WHOLES", 8)
    crops, ids, cameras = synthetic.people(40, images=3)
    model = Model().fit(crops, ids, cameras, color="rgb", thresholds=False)
    assert [model.report[key] for key in ("crops", "people", "components")] == [150, 40, 100]
    crops, _, cameras = synthetic.people(20, seed=1)
    e = model.embed(crops, color="rgb", camera=cameras)
    assert (model.distances(e[::2], e[1::2]).argmin(axis=1) == np.arange(20)).mean() > 0.7
