import numpy as np
import pytest

from selfreid.embedding.descriptors import DESCRIPTORS
from selfreid.io.images import as_crops

FRAME = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
BOXES = [[3 * i, 0, 3 * i + 60 * (i % 7 > 0), 150] for i in range(70)]  # each seventh is empty


@pytest.fixture(params=DESCRIPTORS)
def descriptor(request):
    return DESCRIPTORS[request.param]


def test_values_are_scaled_codes_and_unusable_rows_are_zero(descriptor):
    crops = as_crops(FRAME, BOXES, color="rgb")
    codes, usable = descriptor.codes(crops, 0, len(crops))
    assert usable.tolist() == codes.any(axis=1).tolist() == [i % 7 > 0 for i in range(70)]
    assert codes.max() <= 127
    np.testing.assert_array_equal(descriptor.codes(crops, 5, 99)[0], codes[5:])
    scales = np.repeat(np.float32(descriptor.scales), descriptor.blocks)
    for workers in 1, 2:
        np.testing.assert_array_equal(descriptor.describe(crops, workers), codes * scales)


def test_bgr_gives_the_same_values(descriptor):
    np.testing.assert_array_equal(
        descriptor.describe(as_crops(FRAME[..., ::-1].copy(), BOXES, color="bgr")),
        descriptor.describe(as_crops(FRAME, BOXES, color="rgb")),
    )


def test_plain_crops_have_finite_values(descriptor):
    plain = [np.zeros((99, 40, 3), np.uint8), np.full((9, 9, 3), 255, np.uint8), FRAME[:1, :1]]
    values = descriptor.describe(as_crops(plain, color="rgb"))
    assert np.isfinite(values).all()
    assert values.any(axis=1).all()


def test_no_crops(descriptor):
    assert descriptor.describe(as_crops([])).shape == (0, descriptor.width)


@pytest.mark.parametrize(
    ("name", "means"),
    [
        ("cells-1", [39.94, 39.99]),
        ("bands-1", [91.96, 91.78, 88.49, 154.39, 110.51, 348.72, 352.63, 320.4]),
    ],
)
def test_definitions_do_not_drift(name, means):
    """Stored models name their descriptor, so the kernel and its reference may not both change."""
    descriptor = DESCRIPTORS[name]
    y, x, channel = np.indices((150, 60, 3))
    crop = np.uint8((y * (channel + 1) + x * x // (channel + 2) + y * x % 7) % 256)
    codes = descriptor.codes(as_crops(crop, color="rgb"), 0, 1)[0][0]
    placed = codes * (np.arange(descriptor.width) % 11)
    found = [block.mean() for block in np.split(placed, np.cumsum(descriptor.blocks)[:-1])]
    np.testing.assert_allclose(found, means, atol=0.06)


def test_heights_say_which_codes_a_stripe_changes(descriptor):
    plain = np.full((*descriptor.size, 3), 120, np.uint8)
    above, below = plain.copy(), plain.copy()
    above[20:24] = below[100:104] = 250, 20, 20
    first, second = descriptor.describe(as_crops([above, below], color="rgb"))
    changed = descriptor.heights[first != second]
    assert len(changed) > 100
    assert (np.minimum(abs(changed - 22 / 128), abs(changed - 102 / 128)) < 0.12).all()
