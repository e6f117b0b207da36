import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reference.resize import resize
from selfreid import _kernels

LAYOUTS = {
    "packed": lambda a: a,
    "fortran": np.asfortranarray,
    "planar": lambda a: a.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "reversed": lambda a: a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "flipped channels": lambda a: a[..., ::-1].copy()[..., ::-1],
    "with alpha": lambda a: np.dstack([a, a[..., 0]])[..., :3],
    "every other": lambda a: a.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "far apart": lambda a: a.repeat(5, 2)[..., ::5],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
}


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, (*shape, 3), np.uint8)


def resized(level, image, size, bgr=False):
    out = np.empty((1, 3, *size), np.uint8)
    _kernels.load("resize", level).pictures([image], bgr, out, np.empty(1, bool))
    return out[0]


sides = st.integers(1, 300) | st.sampled_from([48, 64, 128, 256])


@settings(max_examples=100)
@given(st.tuples(sides, sides), st.tuples(sides, sides), st.sampled_from(list(LAYOUTS)))
@example((1, 1), (128, 48), "packed")
@example((1000, 400), (128, 48), "packed")
@example((3, 65535), (2, 48), "packed")
@example((65535, 2), (128, 3), "packed")
def test_matches_the_reference(level, shape, size, layout):
    image = noise(*shape)
    np.testing.assert_array_equal(resized(level, LAYOUTS[layout](image), size), resize(image, size))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("bgr", [False, True])
def test_the_same_size_is_a_copy(level, layout, bgr):
    image = noise(128, 48)
    planes = resized(level, LAYOUTS[layout](image), (128, 48), bgr)
    np.testing.assert_array_equal(planes[::-1] if bgr else planes, image.transpose(2, 0, 1))


def test_one_colour_stays_exact(level):
    image = np.broadcast_to(np.uint8([0, 77, 255]), (333, 77, 3))
    assert (resized(level, image, (128, 48)).T == [0, 77, 255]).all()


def test_shrinking_does_not_alias(level):
    chequers = np.uint8(np.indices((1000, 400, 1)).sum(0) % 2 * 255).repeat(3, 2)
    np.testing.assert_allclose(resized(level, chequers, (128, 48)), 127.5, atol=4)


def test_enlarging_is_smooth(level):
    ramp = np.broadcast_to(np.uint8(np.arange(8) * 36)[:, None], (16, 8, 3))
    steps = np.diff(resized(level, ramp, (128, 48)).astype(int))
    assert set(steps.flat) <= {0, 3, 6}


def test_bad_arguments_are_refused(level):
    kernel = _kernels.load("resize", level)
    frame, out, usable = noise(9, 9), np.empty((1, 3, 4, 4), np.uint8), np.empty(1, bool)
    good = {"frame": frame, "places": np.array([[0, 0, 9, 9]]), "out": out, "usable": usable}
    for name, bad in [
        ("places", np.array([[0, 0, 10, 9]])),
        ("places", np.array([[-1, 0, 9, 9]])),
        ("places", np.array([[5, 0, 4, 9]])),
        ("places", np.array([[0, 0, 9]])),
        ("places", np.int32([[0, 0, 9, 9]])),
        ("frame", frame[..., :2]),
        ("frame", None),
        ("out", out[..., ::2]),
        ("out", np.broadcast_to(out, out.shape)),
        ("usable", usable[:0]),
    ]:
        with pytest.raises((ValueError, TypeError)):
            kernel.boxes(bgr=False, **{**good, name: bad})
