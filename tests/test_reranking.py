import tracemalloc

import numpy as np
import pytest

from selfreid import Dataset, Model, evaluate, rerank, score, synthetic

COSINE = Model(descriptor=None)


def crowd(people, each, noise=1.0, seed=0):
    """Synthetic probes and a gallery, with the ids of each."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(people, 1, 32)) + noise * rng.normal(size=(people, each + 1, 32))
    probes, gallery = COSINE.embed(rows[:, 0]), COSINE.embed(rows[:, 1:].reshape(-1, 32))
    return probes, gallery, np.arange(people), np.arange(people).repeat(each)


@pytest.fixture(scope="module")
def crops():
    return synthetic.people(24, images=4)


def test_shared_neighbours_find_a_persons_harder_rows():
    probes, gallery, *ids = crowd(60, 15)
    before = score(COSINE.distances(probes, gallery), *ids)
    after = score(rerank(COSINE, probes, gallery), *ids)
    assert after.mean_ap > before.mean_ap + 0.1
    assert after.rank(1) >= before.rank(1)


def test_a_gallery_of_one_row_a_person_is_left_as_it_was():
    probes, gallery, *_ = crowd(300, 1)
    assert np.array_equal(rerank(COSINE, probes, gallery), COSINE.distances(probes, gallery))


@pytest.mark.parametrize("tied", [False, True])
def test_order_copies_other_probes_and_workers_change_no_bit(tied):
    probes, gallery, *_ = crowd(300, 16, noise=0.5)
    if tied:  # rows of signs are at only a few different distances
        probes, gallery = COSINE.embed(np.sign(probes)), COSINE.embed(np.sign(gallery))
    expected = rerank(COSINE, probes, gallery)
    assert (expected < COSINE.distances(probes, gallery)).any(axis=1).mean() > 0.9

    order = np.random.default_rng(1).permutation(np.r_[: len(gallery), [7] * 50, :200])
    assert np.array_equal(rerank(COSINE, probes, gallery[order]), expected[:, order])
    assert np.array_equal(rerank(COSINE, probes[::-1], gallery, workers=2), expected[::-1])
    for row in (0, 299):
        assert np.array_equal(rerank(COSINE, probes[row], gallery), expected[[row]])


def test_rows_of_zeros_are_infinitely_far_and_change_nothing_else():
    probes, gallery, *_ = crowd(20, 10)
    found = rerank(COSINE, np.insert(probes, 3, 0, axis=0), np.insert(gallery, [5, 5], 0, axis=0))
    assert np.isposinf(found[3]).all()
    assert np.isposinf(found[:, 5:7]).all()
    rest = np.delete(np.delete(found, 3, axis=0), [5, 6], axis=1)
    assert np.array_equal(rest, rerank(COSINE, probes, gallery))
    assert np.isposinf(rerank(COSINE, 0 * probes, gallery)).all()
    assert np.isposinf(rerank(COSINE, probes, 0 * gallery)).all()


@pytest.mark.parametrize("size", [0, 1, 2, 12, 13, 14, 19, 40])
def test_tiny_galleries(size):
    probes, gallery, *_ = crowd(10, 4, noise=0.3)
    found = rerank(COSINE, probes, gallery[:size])
    assert (found.shape, found.dtype) == ((10, size), np.float32)
    assert np.isfinite(found).all()
    assert size > 12 or np.array_equal(found, COSINE.distances(probes, gallery[:size]))
    assert rerank(COSINE, [], gallery[:size]).shape == (0, size)


@pytest.mark.parametrize("gallery", [np.eye(200), np.ones((200, 200))], ids=["apart", "alike"])
def test_a_gallery_of_equal_distances_has_no_neighbours(gallery):
    rows = COSINE.embed(gallery)
    assert np.array_equal(rerank(COSINE, rows[:3], rows), COSINE.distances(rows[:3], rows))


@pytest.mark.parametrize("preset", ["unfitted", "default", "categories", "paper", "kissme"])
def test_every_kind_of_model(preset, crops):
    model = Model(categories=2) if preset == "categories" else Model()
    if preset in ("paper", "kissme"):
        model = Model.preset(preset)
    if preset != "unfitted":
        model.fit(*synthetic.people(40, seed=1), color="rgb", thresholds=False)
    rows = model.embed(crops[0], color="rgb", camera=None)
    probes, gallery = rows[::8], np.delete(rows, slice(None, None, 8), axis=0)
    found, plain = rerank(model, probes, gallery), model.distances(probes, gallery)
    assert np.isfinite(found).all()
    assert (found <= plain).all()
    assert (found < plain).any()
    assert np.array_equal(rerank(model, probes[5], gallery[::-1])[0], found[5, ::-1])


def test_bad_rows_are_named_and_no_input_is_changed():
    probes, gallery, *_ = crowd(10, 10)
    probes.flags.writeable = gallery.flags.writeable = False
    assert np.array_equal(rerank(COSINE, probes, gallery), rerank(COSINE, probes, gallery.tolist()))
    with pytest.raises(ValueError, match="row 4 of gallery holds NaN"):
        rerank(COSINE, probes, np.insert(gallery, 4, np.nan, axis=0))
    with pytest.raises(ValueError, match=r"gallery must have shape \(n, 32\)"):
        rerank(COSINE, probes, gallery[:, :8])
    with pytest.raises(ValueError, match="workers"):
        rerank(COSINE, probes, gallery, workers=0)
    with pytest.raises(TypeError, match=r"must be a selfreid\.Model"):
        rerank(None, probes, gallery)


@pytest.mark.resources
def test_memory_is_far_less_than_a_matrix_of_the_gallery():
    probes, gallery, *_ = crowd(800, 15, noise=0.7)
    tracemalloc.start()
    found = rerank(COSINE, probes[:5], gallery)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found < COSINE.distances(probes[:5], gallery)).any()
    assert peak < len(gallery) ** 2  # a quarter of one in float32


def test_a_real_gallery_of_one_image_a_person_is_unharmed(real_data):
    data = Dataset.open(real_data("viper"))
    before, after = (evaluate(Model(), data, 1, rerank=on) for on in (False, True))
    assert after.mean_ap >= before.mean_ap
