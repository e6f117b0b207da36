import numpy as np
import pytest

from selfreid import Model


def network(people, seed, width=32):
    """Synthetic embeddings, two for each person, in which half the columns are loud noise."""
    rng = np.random.default_rng(seed)
    ids = np.arange(people).repeat(2)
    noise = rng.normal(size=(len(ids), width)) * np.repeat([0.2, 2.5], width // 2)
    return rng.normal(size=(people, width))[ids] + noise, ids


def rank_one(model, vectors):
    e = model.embed(vectors)
    return (model.distances(e[::2], e[1::2]).argmin(axis=1) == np.arange(len(e) // 2)).mean()


def test_before_fit_it_is_plain_cosine(tmp_path):
    Model(descriptor=None).save(tmp_path / "m.npz")
    model, vectors = Model.load(tmp_path / "m.npz"), network(5, 0)[0].astype(np.float32)
    given = vectors.copy()
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    e = model.embed(vectors)
    np.testing.assert_allclose(model.distances(e, e), 2 - 2 * unit @ unit.T, atol=1e-5)
    assert np.array_equal(vectors, given)


@pytest.mark.parametrize("learner", ["fisher", "lfda", "kissme"])
def test_a_metric_is_learned_on_vectors_with_constant_columns(learner):
    (vectors, ids), (unseen, _) = network(150, 0), network(50, 1)
    vectors[:, 0] = unseen[:, 0] = 3
    model = Model(descriptor=None, learner=learner)
    before = rank_one(model, unseen)
    assert rank_one(model.fit(vectors, ids), unseen) > 2 * before


def test_fit_lowers_the_ridge_when_the_data_ask_for_it():
    assert Model(descriptor=None).fit(*network(400, 0)).report["ridge"] < 0.25


def test_blocks_are_scaled_separately(tmp_path):
    (vectors, ids), (unseen, _) = network(100, 0), network(30, 1)

    def distances(scale):
        blocks = [(rows[:, :16] * scale, rows[:, 16:]) for rows in (vectors, unseen)]
        Model(descriptor=None).fit(blocks[0], ids).save(tmp_path / "m.npz")
        model = Model.load(tmp_path / "m.npz")
        e = model.embed(blocks[1])
        return model.distances(e, e)

    np.testing.assert_allclose(distances(2.0**-12), distances(1), atol=1e-3)


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("cuts", [[], [5, 21]])
def test_a_row_is_the_same_in_any_company_and_form(fitted, cuts):
    def blocks(rows):
        parts = tuple(part.copy() for part in np.split(rows, cuts, axis=1))
        return parts if cuts else parts[0]

    (vectors, ids), cameras = network(60, 0), np.arange(120) % 2
    vectors, model = np.float32(vectors), Model(descriptor=None)
    if fitted:
        model.fit(blocks(vectors), ids, cameras, thresholds=False)
    expected = model.embed(blocks(vectors), camera=1)
    with_zeros = np.vstack([vectors, 0 * vectors[:1]])
    for rows in vectors[:1], vectors[:9], np.float64(vectors), with_zeros:
        found = model.embed(blocks(rows), camera=1)[:120]
        np.testing.assert_array_equal(found, expected[: len(found)])
    np.testing.assert_array_equal(model.embed(blocks(vectors), camera=[1] * 120), expected)


def test_blocks_in_the_wrong_order_are_refused():
    vectors, ids = network(20, 0)
    blocks = np.float32(vectors[:, :10]), np.float32(vectors[:, 10:])
    model = Model(descriptor=None).fit(blocks, ids)
    for wrong in blocks[::-1], np.hstack(blocks):
        with pytest.raises(ValueError, match=r"width \(10, 22\)"):
            model.embed(wrong)


def test_bad_vectors_are_named():
    vectors, ids = network(20, 0)
    model = Model(descriptor=None).fit(vectors, ids)
    with pytest.raises(ValueError, match=r"width \(32,\), not \(5,\)"):
        model.embed(vectors[:, :5])
    with pytest.raises(ValueError, match="same number of rows"):
        model.embed((vectors, vectors[:3]))
    vectors[2], vectors[3] = 0, np.nan
    assert model.embed(vectors[:3]).any(axis=1).tolist() == [True, True, False]
    with pytest.raises(ValueError, match=r"row 3 .* NaN"):
        model.embed(vectors)
