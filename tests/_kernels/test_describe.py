import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import bands, cells
from selfreid import _kernels
from selfreid.io import images


def described(kernel, level, pixels):
    out = np.empty((len(pixels), {"cells": 22320, "bands": 12777}[kernel]), np.uint8)
    _kernels.load(kernel, level).describe(np.ascontiguousarray(pixels), out)
    return out


@st.composite
def pictures(draw, width):
    """Synthetic planar crops: patches of colour under noise, some grey and some of few levels."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    patch, noise = draw(st.sampled_from([1, 4, 16])), draw(st.sampled_from([0, 2, 20]))
    levels, channels = draw(st.sampled_from([2, 4, 256])), draw(st.sampled_from([3, 1]))
    coarse = rng.integers(0, levels, (channels, 128 // patch, width // patch)) * 255 // (levels - 1)
    fine = coarse.repeat(patch, 1).repeat(patch, 2) + rng.normal(0, noise, (channels, 128, width))
    return np.broadcast_to(fine.clip(0, 255).astype(np.uint8), (1, 3, 128, width))


def assert_bands_agree(level, pixels):
    gap = abs(described("bands", level, pixels).astype(int) - bands.codes(pixels))
    assert gap.max() <= 1
    assert gap.mean() < 0.01


@given(pictures(64))
def test_cells_match_the_reference(level, pixels):
    np.testing.assert_array_equal(described("cells", level, pixels)[0], cells.codes(pixels[0]))


def test_cells_of_one_colour(level):
    blue = np.broadcast_to(np.uint8([0, 0, 255])[:, None, None], (1, 3, 128, 64))
    counts = described("cells", level, blue).reshape(6, 465, 8)
    assert (counts == 64 * np.eye(8)[[0, 7, 2, 5, 7, 7], None]).all()


@given(pictures(48))
def test_bands_match_the_reference(level, pixels):
    assert_bands_agree(level, pixels)


def test_bands_of_one_colour(level):
    colours = np.uint8([[0, 0, 0], [255, 255, 255], [255, 0, 0], [9, 200, 255]])
    assert_bands_agree(level, np.broadcast_to(colours[..., None, None], (4, 3, 128, 48)))


def test_bands_of_real_crops(level, real_data):
    paths = sorted((real_data("viper") / "cam_a").glob("*.bmp"))[:16]
    assert_bands_agree(level, images.as_crops(paths).resized(0, 16, (128, 48))[0])


@pytest.mark.parametrize(("kernel", "width"), [("cells", 64), ("bands", 48)])
def test_a_crop_is_the_same_alone_and_in_a_batch(level, kernel, width):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 3, 128, width), np.uint8)
    alone = [described(kernel, level, crop[None])[0] for crop in pixels]
    np.testing.assert_array_equal(described(kernel, level, pixels), alone)


@pytest.mark.parametrize("kernel", ["cells", "bands"])
def test_wrong_sizes_are_refused(level, kernel):
    with pytest.raises(ValueError, match="pixels must be"):
        described(kernel, level, np.zeros((1, 3, 128, 32), np.uint8))
