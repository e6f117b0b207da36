import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from reference import score as reference
from selfreid import _kernels


def arguments(distances, probe_ids, gallery_ids, probe_cameras, gallery_cameras):
    order = gallery_ids.argsort()
    spans = [gallery_ids[order].searchsorted(probe_ids, side) for side in ("left", "right")]
    outputs = np.empty(len(probe_ids), np.int64), np.empty(len(probe_ids))
    return [distances, order, *spans, probe_cameras, gallery_cameras, *outputs]


@example(size=1203, people=2, values=10**6, dtype=np.float32, seed=0)
@example(size=1203, people=2, values=5, dtype=np.float64, seed=0)
@example(size=1203, people=2, values=1, dtype=np.float32, seed=0)
@given(
    size=st.sampled_from([1, 2, 17, 100, 700, 1203]),
    people=st.sampled_from([1, 2, 9, 50]),
    values=st.sampled_from([1, 5, 10**6]),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 1000),
)
def test_each_probe_matches_the_reference(level, size, people, values, dtype, seed):
    rng = np.random.default_rng(seed)
    distances = (rng.integers(values, size=(6, size)) - 2).astype(dtype)
    distances[:2][rng.random((2, size)) < 0.05] = np.inf
    distances[1:3][rng.random((2, size)) < 0.05] = -np.inf
    ids, cameras = rng.integers(people, size=6 + size), rng.integers(3, size=6 + size)
    *_, ranks, precisions = given = arguments(distances, ids[:6], ids[6:], cameras[:6], cameras[6:])
    _kernels.load("rank", level).rank(*given)
    for i in range(6):
        cmc, precision, skipped = reference.score(
            distances[[i]], ids[[i]], ids[6:], cameras[[i]], cameras[6:], ties=True
        )
        assert ranks[i] == (0 if skipped else cmc.argmax() + 1)
        assert precisions[i] == pytest.approx(precision or 0)


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("column", [0, 2])
def test_nan_is_refused(level, size, column):
    distances = np.ones((1, size), np.float32)
    distances[0, column] = np.nan
    ids = np.arange(size)
    with pytest.raises(ValueError, match="NaN"):
        _kernels.load("rank", level).rank(*arguments(distances, ids[:1], ids, ids[1:2], ids))


@pytest.mark.parametrize("position", range(1, 8))
def test_short_arrays_and_wild_indices_are_refused(level, position):
    ids = np.arange(4)
    good = arguments(np.ones((4, 4)), ids, ids, ids, ids)
    bad = [good[position][:3]] + ([ids + 9, ids - 9] if position <= 3 else [])
    for wrong in bad:
        with pytest.raises(ValueError, match=r"disagree|outside"):
            _kernels.load("rank", level).rank(*good[:position], wrong, *good[position + 1 :])
