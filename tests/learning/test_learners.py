import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from selfreid.learning.fisher import Fisher
from selfreid.learning.kissme import kissme
from selfreid.learning.lfda import lfda, local_scatters
from selfreid.learning.pca import Components
from selfreid.learning.scatters import shrunk


def labelled(seed, people=12, width=6, most=5):
    rng = np.random.default_rng(seed)
    person = rng.permutation(np.repeat(np.arange(people), [2, *rng.integers(1, most, people - 1)]))
    noise = rng.normal(size=(len(person), width)) * np.linspace(0.1, 1, width)
    return rng.normal(size=(people, width))[person] + noise, person


def pair_scatter(rows, weights):
    differences = rows[:, None] - rows
    return np.einsum("ij,ija,ijb->ab", weights, differences, differences) / 2


def textbook_scatters(rows, person):
    count, same = len(rows), person[:, None] == person
    distances = cdist(rows, rows)
    scale = np.sort(distances)[:, min(7, count - 1)]
    affinity = np.exp(-(distances**2) / np.outer(scale, scale))
    size = same.sum(axis=1, keepdims=True)
    between = np.where(same, affinity * (1 / count - 1 / size), 1 / count)
    return pair_scatter(rows, between), pair_scatter(rows, same * affinity / size)


@given(st.integers(0, 999), st.integers(2, 40), st.integers(2, 14))
def test_lfda_scatters_equal_the_textbook_formula(seed, people, most):
    rows, person = labelled(seed, people, most=most)
    np.testing.assert_allclose(
        local_scatters(rows, person), textbook_scatters(rows, person), atol=1e-4
    )


def test_lfda_gives_the_textbook_metric():
    rows, person = labelled(0)
    between, within = textbook_scatters(rows, person)
    values, vectors = eigh(between, 0.85 * within + 0.15 * np.trace(within) / 6 * np.eye(6))
    expected = (vectors / np.linalg.norm(vectors, axis=0) * np.sqrt(values))[:, -4:]
    found = lfda(rows, person, 4)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


def test_lfda_does_not_know_which_camera_is_the_probe():
    rows, person = labelled(1)
    np.testing.assert_allclose(lfda(rows, person, 4), lfda(rows[::-1], person[::-1], 4), atol=1e-4)


def test_kissme_equals_the_formula_over_all_pairs():
    rows, person = labelled(2)
    same = (person[:, None] == person) & ~np.eye(len(rows), dtype=bool)
    different = person[:, None] != person
    near, far = (pair_scatter(rows, mask) / (mask.sum() / 2) for mask in (same, different))
    values, vectors = eigh(np.linalg.inv(shrunk(near, far)) - np.linalg.inv(shrunk(far, near)))
    found = kissme(rows, person, 6)
    np.testing.assert_allclose(found @ found.T, vectors * values.clip(0) @ vectors.T, atol=1e-8)


def test_fisher_solves_the_generalised_eigenproblem():
    rows, person = labelled(3)
    rows -= rows.mean(axis=0)
    residuals = rows - np.array([rows[person == p].mean(axis=0) for p in person])
    within = residuals.T @ residuals
    ridge = 0.3 * np.trace(within) / 6 * np.eye(6)
    values, vectors = eigh(rows.T @ rows + ridge, within + ridge)
    expected = (vectors * np.sqrt(1 - 1 / values))[:, -4:]
    rows = rows.astype(np.float32)
    found = Fisher(rows, person, rows[:0]).solve(0.3, 4)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)


def test_fisher_takes_rows_as_zero_in_the_coordinates_that_only_pieces_have():
    rows, person = labelled(4)
    rows, pieces = rows.astype(np.float32), labelled(5, width=9)[0].astype(np.float32)
    narrow = Fisher(rows, person, pieces).solve(0.3, 5)
    # The ridge is in mean variances, which three columns of zeros lower by a third.
    wide = Fisher(np.pad(rows, ((0, 0), (0, 3))), person, pieces).solve(0.45, 5)
    np.testing.assert_allclose(narrow @ narrow.T, wide @ wide.T, atol=1e-4)


def test_narrowing_keeps_the_best_directions():
    rows, person = labelled(6, people=60, width=40)
    fisher = Fisher(rows.astype(np.float32), person, np.empty((0, 40), np.float32))
    before = fisher.solve(0.1, 4)
    fisher.narrow(0.3, 16)
    after = fisher.solve(0.1, 40)
    assert after.shape == (40, 16)
    error = after[:, :4] @ after[:, :4].T - before @ before.T
    assert np.linalg.norm(error) < 0.15 * np.linalg.norm(before @ before.T)


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_pca_equals_the_svd_and_stops_at_the_rank(shape):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(shape[0], 5)) @ rng.normal(size=(5, shape[1]))).astype(np.float32)
    found = Components(rows, 100)
    axes, energy = found.axes, found.energy
    _, singular, right = np.linalg.svd(rows)
    np.testing.assert_allclose(energy, singular[:5] ** 2, rtol=1e-3)
    np.testing.assert_allclose(abs(right[:5] @ axes), np.eye(5), atol=1e-3)
    np.testing.assert_allclose(found.scores(rows), rows @ axes, atol=1e-3)


def test_a_row_of_zeros_is_a_neighbour_like_any_other():
    rows, person = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) // 4
    rows[2] = 0
    np.testing.assert_allclose(
        local_scatters(rows, person), textbook_scatters(rows, person), atol=1e-4
    )
