import copy
import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl

from selfreid import Model, synthetic
from selfreid.io import storage
from selfreid.state import state

KINDS = {
    "unfitted": lambda: Model(),
    "default": lambda: Model(dim=48),
    "categories": lambda: Model(dim=24, categories=2),
    "paper": lambda: Model.preset("paper", learner=first_axes, categories=2),
    "svm": lambda: Model.preset("paper", learner=first_axes, categories=2, classifier="svm"),
    "kissme": lambda: Model.preset("kissme"),
}


@pytest.fixture(scope="module")
def site():
    return synthetic.people(40)


@pytest.fixture(scope="module")
def visitors():
    return synthetic.people(30, seed=1)


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    model = KINDS[request.param]()
    if request.param == "unfitted":
        return model
    if request.param == "svm":
        pytest.importorskip("sklearn")
    crops, ids, cameras = synthetic.people(48)
    # Wrong labels for some people make them hard, so that there are two categories.
    ids = np.where((ids < 20) & (cameras == 1), (ids + 1) % 20, ids)
    model.fit(crops, ids, cameras, color="rgb", thresholds=False)
    assert state(model).space.categories == (state(model).settings.categories > 1) * 2
    return model


def first_axes(rows, person, dim):
    return np.eye(rows.shape[1])[:, : len(rows) // 8]


def embedded(model, people):
    crops, _, cameras = people
    return model.embed(crops, color="rgb", camera=cameras)


def rank_one(model, e):
    return (model.distances(e[::2], e[1::2]).argmin(axis=1) == np.arange(len(e) // 2)).mean()


def test_reordering_the_gallery_changes_no_distance(model, visitors):
    e = embedded(model, visitors)
    order = np.random.default_rng(0).permutation(len(e))
    assert np.array_equal(model.distances(e, e[order]), model.distances(e, e)[:, order])


def test_no_probe_depends_on_other_probes(model, visitors):
    crops, _, cameras = visitors
    e = embedded(model, visitors)
    together = model.distances(e, e)
    for i in (0, 33, 59):
        alone = model.embed(crops[i], color="rgb", camera=cameras[i])
        assert np.array_equal(model.distances(alone, e)[0], together[i])


def test_embeddings_are_plain_rows_whatever_the_workers(model, visitors):
    crops, _, cameras = visitors
    e = model.embed(crops, color="rgb", camera=cameras, workers=2)
    assert (type(e), e.dtype, e.shape) == (np.ndarray, np.float32, (60, model.dim))
    assert np.array_equal(e, embedded(model, visitors))
    assert model.embed([], camera=None).shape == (0, model.dim)


def test_an_unusable_box_is_a_zero_row_infinitely_far_from_everything(model, visitors):
    boxes = [[0, 0, 64, 128], [9, 9, 9, 50], [np.nan, 0, 5, 5], [0, 0, 60, 100]]
    e = model.embed(visitors[0][0], boxes, color="rgb", camera=0)
    assert e.any(axis=1).tolist() == [True, False, False, True]
    assert np.isinf(model.distances(e, e)[1:3]).all()


def test_a_saved_or_pickled_model_computes_the_same(model, visitors, tmp_path):
    model.save(tmp_path / "site")
    e = embedded(model, visitors)
    for twin in (Model.load(tmp_path / "site"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(embedded(twin, visitors), e)
        assert np.array_equal(twin.distances(e, e), model.distances(e, e))
        assert (twin.fingerprint, twin.report) == (model.fingerprint, model.report)


def test_the_default_distance_is_an_inner_product_less_the_bias(site, visitors):
    model = Model()
    assert not model.bias(embedded(model, visitors)).any()
    e = embedded(model.fit(*site, color="rgb"), visitors)
    np.testing.assert_allclose(np.linalg.norm(e, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(model.distances(e, e), 2 - 2 * e @ e.T - model.bias(e), atol=1e-5)
    assert model.bias(e).all()


@pytest.mark.parametrize("preset", ["default", "lf", "kissme"])
def test_it_learns_and_fitting_twice_gives_the_same_model(preset, site, visitors):
    model = Model.preset(preset)
    before = rank_one(model, embedded(model, visitors))
    assert model.fit(*site, color="rgb", thresholds=False) is model
    first, fingerprint = embedded(model, visitors), model.fingerprint
    assert rank_one(model, first) > (before if preset == "default" else 0.3)
    assert np.array_equal(embedded(model.fit(*site, color="rgb"), visitors), first)
    assert model.fingerprint == fingerprint


def test_alpha_one_is_the_global_metric(site, visitors):
    keywords = {"learner": first_axes, "descriptor": "cells"}
    blended = Model(categories=2, alpha=1, **keywords).fit(*site, color="rgb", thresholds=False)
    plain = Model(**keywords).fit(*site, color="rgb", thresholds=False)
    a, b = embedded(blended, visitors), embedded(plain, visitors)
    np.testing.assert_allclose(blended.distances(a, a), plain.distances(b, b), atol=0.05)


def test_a_model_with_camera_means_needs_a_camera_that_it_knows(site):
    crops, ids, cameras = site
    model = Model(dim=8).fit(crops, ids, cameras, color="rgb", thresholds=False)
    assert model.cameras == ("0", "1")
    for keywords in ({}, {"camera": "yard"}, {"camera": ["0", "yard"]}):
        with pytest.raises(ValueError, match=r"\('0', '1'\)"):
            model.embed(crops[:2], color="rgb", **keywords)
    rows = [model.embed(crops[0], color="rgb", camera=c) for c in (1, "1", np.int8(1), 0, None)]
    assert len(np.unique(rows, axis=0)) == 3
    model.fit(crops, ids, color="rgb", thresholds=False)
    assert model.embed(crops[0], color="rgb", camera="yard").any()


@pytest.mark.parametrize("preset", ["default", "paper", "kissme"])
@pytest.mark.parametrize("case", ["duplicates", "singles", "two people", "black", "uneven"])
def test_awkward_training_sets_give_a_finite_model(preset, case, site):
    crops, ids, cameras = (part[:20].copy() for part in site)
    if case == "duplicates":
        crops[1::2] = crops[::2]
    elif case == "singles":
        ids[2:] = np.arange(2, 20)
    elif case == "two people":
        crops, ids, cameras = crops[:3], ids[:3], cameras[:3]
    elif case == "black":
        crops[:, :100] = 0
    else:
        ids[:12], cameras[:] = 0, np.arange(20) % 7
    model = Model.preset(preset).fit(crops, ids, cameras, color="rgb")
    e = model.embed(site[0], color="rgb", camera=None)
    assert np.isfinite(model.distances(e, e)).all()


@pytest.mark.resources
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_no_matrix_of_descriptor_by_descriptor_is_formed(preset, site):
    model = Model.preset(preset)
    tracemalloc.start()
    model.fit(*site, color="rgb", thresholds=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 11160**2 / 2


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["a"] * 6, "at least two people"),
        (range(6), "nobody is seen twice"),
        ([0, 0, 1], "6 labels"),
        (iter([0, 0, 1, 1, 2, 2]), "list or an array"),
        ([0, 0, 1, 1, None, 2], "missing"),
        ([0, 0, 1, 1, np.nan, 2], "NaN"),
    ],
)
def test_bad_labels_are_named_and_leave_the_model_as_it_was(ids, message, site):
    model = Model()
    fingerprint = model.fingerprint
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(site[0][:6], ids, color="rgb")
    assert model.fingerprint == fingerprint


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_identical_crops_are_refused(preset, site):
    with pytest.raises(ValueError, match="all alike"):
        Model.preset(preset).fit(site[0][[0] * 6], [0, 0, 1, 1, 2, 2], color="rgb")


def test_grey_crops_draw_a_warning(site):
    crops, ids, cameras = (part[:8] for part in site)
    with pytest.warns(UserWarning, match="colour"):
        Model().fit(crops[..., [1, 1, 1]], ids, cameras, color="rgb")


def test_a_learner_is_any_function_and_runs_on_one_core(site, tmp_path):
    threads = []

    def learner(rows, person, dim):
        threads.extend(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
        return np.eye(rows.shape[1], dim)

    model = Model(learner=learner, dim=5).fit(*site, color="rgb", thresholds=False)
    assert (model.dim, set(threads)) == (5, {1})
    model.save(tmp_path / "m.npz")
    with pytest.raises(ValueError, match="learner was a function"):
        Model.load(tmp_path / "m.npz").fit(*site, color="rgb")
    with pytest.raises(ValueError, match="must return a matrix"):
        Model(learner=lambda *_: np.eye(2)).fit(*site, color="rgb")


def test_a_model_shows_only_what_the_docs_name():
    manual = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    public = {name for name in dir(Model()) if not name.startswith("_")}
    assert public == set(re.findall(r"`Model\.(\w+)", manual))


def test_a_report_is_not_state(tmp_path):
    rows, ids = np.random.default_rng(0).normal(size=(60, 20)), np.arange(60) // 3
    model = Model(descriptor=None, dim=4).fit(rows, ids)
    model.report.clear()
    model.save(tmp_path / "m.npz")
    loaded = Model.load(tmp_path / "m.npz")
    assert loaded.fitted and loaded.report["people"] == 20
    assert np.array_equal(loaded.embed(rows), model.embed(rows))


def test_fitting_a_copy_leaves_the_original(site):
    model = Model(dim=8)
    assert copy.copy(model).fit(*site, color="rgb", thresholds=False).fitted
    assert not model.fitted


@pytest.mark.parametrize(
    "keywords",
    [
        {"descriptor": "hog"},
        {"learner": "svm"},
        {"dim": 0},
        {"categories": 1.5},
        {"rank_thresholds": (5, 1)},
        {"rank_thresholds": 1},
        {"alpha": 2},
        {"classifier": "tree"},
        {"seed": -1},
    ],
)
def test_a_bad_keyword_is_named(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        Model(**keywords)


def test_files_that_are_not_this_releases_models_say_why(tmp_path, monkeypatch):
    path = tmp_path / "m.npz"
    Model().save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="truncated"):
        Model.load(path)
    storage.write(path, "gallery", "", {}, {})
    with pytest.raises(ValueError, match="wrong kind"):
        Model.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        Model().save(path)
    with pytest.raises(ValueError, match="newer"):
        Model.load(path)
