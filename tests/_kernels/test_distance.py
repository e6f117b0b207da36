import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spaces import draw, spaces

from reference import distance as reference
from selfreid import _kernels
from selfreid.embedding.space import Space


def distances(level, space, probes, gallery, bias=None):
    """As for probes of the last category."""
    out, form = np.empty((len(probes), len(gallery)), np.float32), space.form(space.dim)
    kernel = _kernels.load("distance", level)
    valid = kernel.distances(form, probes, gallery, bias, out, 0, len(gallery), space.categories)
    return out if valid else None


@given(
    space=spaces,
    probes=st.sampled_from([1, 2, 7, 40, 260]),
    count=st.sampled_from([1, 5, 67, 131]),
    seed=st.integers(0, 1000),
)
def test_distances_match_the_reference_alone_or_in_a_batch(level, space, probes, count, seed):
    rng = np.random.default_rng(seed)
    p, g, bias = draw(space, probes, rng), draw(space, count, rng), rng.random(count, np.float32)
    if space.categories:
        p[:, -1] = space.categories - 1
    found = distances(level, space, p, g, bias)
    expected = reference.distances(space, p.astype(float), g.astype(float), bias)
    # Near zero, a root magnifies the rounding of its square.
    np.testing.assert_allclose(found, expected, atol=1e-5 if space.width > 3 else 1e-3)
    assert np.array_equal(distances(level, space, p[-1:], g, bias), found[-1:])
    order = rng.permutation(count)[: count // 2 + 1]
    assert np.array_equal(distances(level, space, p, g[order], bias[order]), found[:, order])


@pytest.mark.parametrize("count", [1, 30])
def test_equal_rows_are_exactly_zero_apart(level, count):
    space = Space(100, unit=False, categories=2, alpha=0.5)
    rows = draw(space, count, np.random.default_rng(0), "any length")
    assert not distances(level, space, rows, rows).diagonal().any()


@given(space=spaces, probes=st.sampled_from([1, 20]), seed=st.integers(0, 1000))
def test_zero_rows_are_infinitely_far_and_bad_ones_are_noticed(level, space, probes, seed):
    rng = np.random.default_rng(seed)
    p, g = draw(space, probes, rng), draw(space, 70, rng)
    row, column = rng.integers(70), rng.integers(space.dim - (space.categories > 0))
    g[row] = 0
    assert np.isinf(distances(level, space, p, g)).nonzero()[1].tolist() == [row] * probes
    assert np.isinf(distances(level, space, g, p)).nonzero()[0].tolist() == [row] * probes
    g[row, column] = rng.choice([np.nan, np.inf, -np.inf])
    assert distances(level, space, p, g) is None
    assert distances(level, space, g, p) is None


@pytest.mark.parametrize("width", [1, 7, 96])
def test_a_digest_sees_every_value(level, width):
    rng = np.random.default_rng(0)
    rows = rng.random(width, np.float32).view(np.uint32) ^ np.eye(width + 1, width, dtype=np.uint32)
    key = rng.integers(2**32, size=width + width % 2, dtype=np.uint32)
    hashes = np.empty(width + 1, np.uint64)
    _kernels.load("distance", level).digest(rows.view(np.float32), key, hashes)
    assert len(set(hashes)) == width + 1


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (0, (0, 0, True, 1.0)),
        (0, (4, -1, True, 1.0)),
        (0, (4, 1, True, 1.0)),
        (0, (4, 0, True, np.nan)),
        (1, None),
        (2, np.ones((3, 5), np.float32)),
        (3, np.ones(2, np.float32)),
        (4, np.ones((3, 3), np.float32)),
        (5, -1),
        (6, 4),
        (7, 1),
    ],
)
def test_wrong_arguments_are_refused(level, place, value):
    p, g, out = (np.ones(shape, np.float32) for shape in [(2, 4), (3, 4), (2, 3)])
    arguments = [(4, 0, True, 1.0), p, g, None, out, 0, 3, 0]
    arguments[place] = value
    with pytest.raises((TypeError, ValueError)):
        _kernels.load("distance", level).distances(*arguments)
