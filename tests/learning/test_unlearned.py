import numpy as np
import pytest

import selfreid
from selfreid import Model, synthetic
from selfreid.state import state


@pytest.mark.parametrize("learn", [Model().fit, selfreid.calibrate])
def test_a_tiny_set_keeps_the_unfitted_metric_and_learns_camera_means(learn, tmp_path):
    crops, ids, cameras = synthetic.people(4, images=2)
    learn(crops, ids, cameras, color="rgb").save(tmp_path / "tiny.npz")
    model = Model.load(tmp_path / "tiny.npz")
    assert (model.dim, model.cameras) == (Model().dim, ("0", "1"))
    assert "too few" in model.report["metric"]

    crops, ids, cameras = synthetic.people(100, seed=1)

    def rank_one(model):
        e = model.embed(crops, color="rgb", camera=cameras)
        return selfreid.score(model.distances(e[::2], e[1::2]), ids[::2], ids[1::2]).rank(1)

    assert rank_one(model) >= rank_one(Model())


def test_a_tiny_set_still_measures_strangers_and_obeys_dim():
    data = synthetic.people(12)
    assert state(Model().fit(*data, color="rgb")).strangers.pairs > 0
    assert Model(dim=16).fit(*data, color="rgb").dim == 16


@pytest.mark.parametrize(("width", "error"), [(300, 1e-5), (3000, 0.15)])
def test_vectors_keep_their_cosines_about_the_mean(width, error):
    rows = np.random.default_rng(0).normal(3, 1, size=(10, width))
    e = Model(descriptor=None).fit(rows, np.arange(10) // 2).embed(rows)
    expected = Model(descriptor=None).embed(rows - rows.mean(axis=0))
    np.testing.assert_allclose(e @ e.T, expected @ expected.T, atol=error)
