import pickle

import numpy as np
import pytest
from spaces import draw

from reference import distance as reference
from selfreid.embedding.space import Space
from selfreid.io import storage

PAPER = Space(10, unit=False, categories=2, alpha=0.5)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_references(rng, count=300, **settings):
    return Space(24, unit=True, references=draw(Space(24, unit=True), count, rng), **settings)


@pytest.mark.parametrize("categories", [0, 2])
@pytest.mark.parametrize("count", [5, 300, 5000])
def test_bias_and_distances_match_the_reference(rng, count, categories):
    space = with_references(rng, count, categories=categories, alpha=0.4)
    probes, rows = draw(space, 3, rng), draw(space, 700, rng)
    rows[::2, :24] *= 0.6  # as a mean of embeddings is
    bias = space.bias(rows)
    np.testing.assert_allclose(bias, reference.bias(space, np.float64(rows)), atol=1e-6)
    assert [space.bias(row)[0] for row in rows[:9]] == bias[:9].tolist()
    assert np.array_equal(space.bias(rows, workers=2), bias)
    expected = reference.distances(space, np.float64(probes), np.float64(rows))
    np.testing.assert_allclose(space.distances(probes, rows), expected, atol=2e-6)


def test_a_zero_row_has_no_bias_and_is_near_nothing(rng):
    space = with_references(rng)
    rows = draw(space, 3, rng)
    rows[1] = 0
    assert space.bias(rows)[1] == 0
    assert np.isinf(space.distances(rows, rows)).tolist() == [[0, 1, 0], [1, 1, 1], [0, 1, 0]]


def test_a_gallery_changed_in_place_gets_new_biases(rng):
    space = with_references(rng)
    probe, rows = draw(space, 1, rng), draw(space, 50, rng)
    space.distances(probe, rows[:40])
    rows[7, 3] += 0.5
    rows[[0, 1]] = rows[[1, 0]]
    forgetful = pickle.loads(pickle.dumps(space))
    assert np.array_equal(space.distances(probe, rows), forgetful.distances(probe, rows))
    rows[9, 0] = np.nan
    with pytest.raises(ValueError, match="row 9 of gallery"):
        space.distances(probe, rows)


def test_workers_and_jobs_change_nothing(rng):
    space = Space(600, unit=False)
    probes, rows = draw(space, 300, rng), draw(space, 1000, rng)
    found = space.distances(probes, rows, workers=2)
    assert np.array_equal(found[[0, 299]], space.distances(probes[[0, 299]], rows))
    np.testing.assert_allclose(found, reference.distances(space, probes, rows), atol=1e-5)


def test_any_layout_or_number_type_gives_the_same(rng):
    rows = draw(PAPER, 6, rng)
    expected = PAPER.distances(rows, rows)
    unaligned = np.frombuffer(b" " + rows.tobytes(), np.float32, offset=1).reshape(rows.shape)
    marked = rows.view(rows.dtype.newbyteorder("<"))  # as HDF5 readers give them
    for form in (np.asfortranarray(rows), rows.astype(">f8"), rows.tolist(), unaligned, marked):
        assert np.array_equal(PAPER.distances(form, form), expected)
    assert np.array_equal(PAPER.distances(rows[2], rows[::-1]), expected[2:3, ::-1])
    assert PAPER.distances([], rows).shape == (0, 6)
    assert PAPER.distances(rows, []).shape == (6, 0)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (0, np.nan, "holds NaN or inf"),
        (25, 1e300, "holds NaN or inf"),
        (3, 1e20, "is longer than"),
        (-1, 2, "ends in 2, which is not one of this model's categories"),
        (-1, 0.5, "ends in 0.5"),
    ],
)
def test_a_bad_row_is_named(rng, column, value, message):
    good = draw(PAPER, 4, rng)
    bad = np.float64(good)
    bad[2, column] = value
    with pytest.raises(ValueError, match=f"row 2 of probes {message}"):
        PAPER.distances(bad, good)
    with pytest.raises(ValueError, match=f"row 2 of gallery {message}"):
        PAPER.distances(good, bad)


def test_wrong_shapes_and_types_are_refused():
    with pytest.raises(ValueError, match=r"probes must have shape \(n, 31\)"):
        PAPER.distances(np.ones((2, 30)), np.ones((2, 31)))
    with pytest.raises(TypeError, match="array of numbers"):
        PAPER.check(["a.jpg"])


def test_a_space_without_a_width_takes_any_one_width():
    space = Space(None, unit=True)
    assert space.distances(np.eye(2), np.eye(2)).tolist() == [[0, 2], [2, 0]]
    with pytest.raises(ValueError, match=r"gallery must have shape \(n, 2\)"):
        space.distances(np.eye(2), np.eye(3))


def test_a_space_survives_storage(rng, tmp_path):
    for space in (Space(None, unit=True), PAPER, with_references(rng, neighbours=4, reverse=0.2)):
        storage.write(tmp_path / "space", "space", "", space.fields(), space.arrays())
        restored = Space.restore(storage.Stored(tmp_path / "space", "space"))
        assert restored.fields() == space.fields()
        assert np.array_equal(restored.references, space.references)
