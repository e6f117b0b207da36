import hashlib
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import projection as reference
from selfreid import Model, _kernels, synthetic
from selfreid.embedding import projection
from selfreid.embedding.projection import Projection
from selfreid.io import storage
from selfreid.state import state

shapes = st.lists(st.tuples(st.integers(1, 700), st.integers(1, 140)), min_size=1, max_size=3)


@pytest.fixture(scope="module", autouse=True)
def at_each_level(level):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(projection, "project", _kernels.load("project", level))
        yield


def problem(shapes, count=5, mixed=True):
    rng = np.random.default_rng(np.ravel(shapes))
    blocks = [rng.normal(size=shape) for shape in shapes]
    inputs, middle = np.sum(shapes, axis=0)
    codes = rng.integers(0, 128, (count, inputs), np.uint8) * (rng.random((count, inputs)) < 0.3)
    return codes, blocks, rng.normal(size=(middle, 19)) if mixed else None


def examples():
    codes, blocks, mix = problem([(300, 20), (77, 9)], count=103)
    yield Projection.quantised(blocks, mix), codes
    yield Projection.quantised(blocks[:1]), codes[:, :300]
    yield Projection.packed(blocks[0]), codes[:, :300]
    yield Projection.exact(blocks, mix), np.float32(codes)
    yield Projection.exact(blocks), np.float32(codes)
    yield Projection.compact(problem([(300, 290)])[1][0]), np.float32(codes[:, :300])
    yield Projection.sketch(377, 64, (300, 77), (0.5, 3)), codes


@given(shapes, st.integers(0, 110), st.booleans())
def test_matches_the_reference(level, shapes, count, mixed):
    codes, blocks, mix = problem(shapes, count, mixed)
    expected = reference.project(codes, blocks, mix)
    size = np.linalg.norm(codes, axis=1, keepdims=True) * (
        np.linalg.norm(mix, axis=0) if mixed else 1
    )
    assert (abs(Projection.exact(blocks, mix)(np.float32(codes)) - expected) <= 1e-5 * size).all()
    assert (abs(Projection.quantised(blocks, mix)(codes) - expected) <= 0.05 * size).all()


@given(st.integers(1, 600), st.integers(1, 300), st.integers(1, 110))
def test_a_compact_matrix_keeps_inner_products(inputs, outputs, count):
    rng = np.random.default_rng(inputs)
    units = 10 ** rng.uniform(-6, 6, inputs)  # no input is too small to keep its precision
    rows, matrix = rng.normal(size=(count, inputs)) * units, rng.normal(size=(inputs, outputs))
    made = Projection.compact(matrix / units[:, None])
    found, expected = made(np.float32(rows)), rows / units @ matrix
    size = inputs * outputs
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, rtol=0.02, atol=0.02 * size)
    (stored,) = made.arrays().values()
    np.testing.assert_allclose(found, rows @ stored, atol=1e-4 * np.sqrt(size))


@given(st.integers(1, 700), st.integers(1, 260), st.sampled_from([1, 3, 4, 99]), st.booleans())
def test_four_bits_give_exactly_the_product_with_their_rounded_weights(
    inputs, outputs, count, flat
):
    """Flat weights and the largest codes are the worst case for the 16-bit sums."""
    codes, (matrix,), _ = problem([(inputs, outputs)], count)
    if flat:
        codes[:], matrix[:] = 127, np.sign(matrix[0])
    matrix[1 : inputs * (outputs % 3) // 2 : 2] = 0
    made = Projection.packed(matrix)
    rounded = reference.unpacked(*list(made.arrays().values())[1:])[:inputs, :outputs]
    assert abs(rounded - matrix).max() < 0.35 * abs(matrix).max()
    np.testing.assert_allclose(made(codes), codes @ rounded, rtol=1e-5, atol=1e-2)


def test_four_bit_errors_cancel_on_smooth_codes():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(1280, 32))
    codes = rng.integers(128, size=(50, 80), dtype=np.uint8).repeat(16, axis=1)
    step = abs(matrix).reshape(10, 128, 32).max(axis=1).repeat(128, axis=0) / 7
    nearest = codes @ (np.rint(matrix / step) * step - matrix)
    assert (Projection.packed(matrix)(codes) - codes @ matrix).std() < 0.7 * nearest.std()


@pytest.mark.parametrize("outputs", [8, 64, 100, 192])
def test_the_first_formats_panels_are_read(outputs, tmp_path):
    codes, (matrix,), _ = problem([(256, outputs)])
    whole = np.pad(np.int8(20 * matrix), ((0, 0), (0, -outputs % 8)))
    quads = whole.reshape(2, 32, 4, -1).swapaxes(2, 3)
    panels = [quads[:, :, at : at + 64].reshape(2, -1) for at in range(0, whole.shape[1], 64)]
    arrays = {
        "projection_shape_0": np.array([256, outputs]),
        "projection_weights_0": np.hstack(panels),
        "projection_scales_0": np.ones((2, whole.shape[1]), np.float32),
    }
    storage.write(tmp_path / "p", "model", "", {}, arrays)
    restored = Projection.restore(storage.Stored(tmp_path / "p", "model"))
    np.testing.assert_array_equal(restored(codes), np.int64(codes) @ whole[:, :outputs])


def test_the_largest_codes_and_weights_do_not_saturate():
    weights = np.ones((1000, 2)) * [1, -1]
    out = Projection.quantised([weights])(np.full((1, 1000), 127, np.uint8))
    np.testing.assert_allclose(out, [[127_000, -127_000]], rtol=1e-6)


def test_small_weights_survive_beside_large_ones():
    weights = np.repeat([[1e-6, 0], [1e3, 0]], 128, axis=0)
    out = Projection.quantised([weights])(np.uint8([np.arange(256) < 128]))
    np.testing.assert_allclose(out, [[128e-6, 0]], rtol=1e-6)


def test_a_row_is_the_same_alone_and_in_a_batch():
    for made, rows in examples():
        np.testing.assert_array_equal(made(rows), [made(row[None])[0] for row in rows])


def test_storing_and_pickling_change_nothing(tmp_path):
    for made, rows in examples():
        storage.write(tmp_path / "p", "model", "", {}, made.arrays())
        restored = Projection.restore(storage.Stored(tmp_path / "p", "model"))
        np.testing.assert_array_equal(restored(rows), made(rows))
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(made))(rows), made(rows))


def test_damaged_arrays_are_refused(tmp_path):
    for made, _ in examples():
        for name, array in made.arrays().items():
            storage.write(tmp_path / "p", "model", "", {}, {**made.arrays(), name: array[:0]})
            with pytest.raises(ValueError, match="damaged"):
                Projection.restore(storage.Stored(tmp_path / "p", "model"))


def test_a_weight_takes_about_a_byte():
    arrays = Projection.quantised([np.ones((12777, 128))]).arrays()
    assert sum(array.nbytes for array in arrays.values()) < 1.04 * 12777 * 128


def test_a_default_model_keeps_half_a_byte_for_two_thirds_of_the_codes():
    model = Model(dim=32).fit(*synthetic.people(20), color="rgb", thresholds=False)
    nibbles = state(model).embedder.projection.arrays()["projection_nibbles_0"]
    assert nibbles.nbytes < 0.35 * 12777 * 32


def test_wrong_rows_are_refused():
    for made, rows in examples():
        for wrong in rows[:, 1:], rows[0], np.float64(rows):
            with pytest.raises(ValueError, match="rows must be"):
                made(wrong)


def test_a_sketch_sends_each_code_to_one_column():
    columns = Projection.sketch(300, 64, (200, 100), (0.5, 3))(np.eye(300, dtype=np.uint8))
    assert (np.count_nonzero(columns, axis=1) == 1).all()
    assert abs(columns).max(axis=1).tolist() == [0.5] * 200 + [3] * 100
    # Stored models depend on exactly these places and signs.
    assert hashlib.sha256((columns + 0).tobytes()).hexdigest()[:12] == "8ba9b9f0d204"


def test_a_sketch_keeps_distances():
    codes = np.random.default_rng(0).integers(0, 128, (20, 12000), np.uint8)
    folded = Projection.sketch(12000, 1024, (12000,), (1,))(codes)
    after, before = (np.linalg.norm(np.diff(x, axis=0), axis=1) for x in (folded, 1.0 * codes))
    np.testing.assert_allclose(after, before, rtol=0.1)


@given(st.integers(1, 70), st.integers(1, 3), st.sampled_from([1e-30, 1, 1e30]), st.booleans())
def test_centre(width, runs, scale, shared):
    rng = np.random.default_rng(width)
    rows, offsets = np.float32(scale * rng.normal(size=(2, 4, width * runs)))
    which, usable = 2 if shared else np.array([3, 0, 0, 1]), np.array([True, False, True, True])
    plain, unit = rows.copy(), rows.copy()
    projection.project.centre(plain, offsets, which, usable, width, False)
    projection.project.centre(unit, offsets, which, usable, width, True)
    np.testing.assert_array_equal(plain, (rows - offsets[which]) * usable[:, None])
    expected = reference.centre(np.float64(rows), offsets[which], width) * usable[:, None]
    np.testing.assert_allclose(unit, expected, atol=1e-6)


def test_centre_leaves_a_zero_row_finite_and_checks_its_choice():
    rows = np.ones((1, 4), np.float32)
    projection.project.centre(rows, rows.copy(), 0, np.array([True]), 4, True)
    assert not rows.any()
    for which in -1, 1, np.array([1]):
        with pytest.raises(ValueError, match="does not exist"):
            projection.project.centre(rows, rows.copy(), which, np.array([True]), 4, True)
