import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from selfreid.embedding.classifiers import VOTERS, Neighbours


@given(st.integers(1, 40), st.integers(1, 4))
def test_the_nearest_probes_vote_with_ties_to_the_earlier_and_the_lower(count, kinds):
    rng = np.random.default_rng(count)
    probes, rows = (np.float32(rng.integers(0, 4, (n, 3))) for n in (count, 20))
    categories = rng.integers(0, kinds, count)
    nearest = np.square(rows[:, None] - probes).sum(axis=2).argsort(kind="stable")[:, :VOTERS]
    expected = np.eye(kinds)[categories[nearest]].sum(axis=1).argmax(axis=1)
    assert np.array_equal(Neighbours(probes, categories, unit=False)(rows, rows), expected)
