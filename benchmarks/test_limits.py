"""How near each kernel between pixels and an embedding comes to what this machine can do.

Limits are measured in the same run, by NumPy: reading bytes, and BLAS's float32 multiply-adds.
Each test says what its kernel is charged for.
"""

import numpy as np
import pytest
import scenes
from timing import reading

from selfreid import _kernels
from selfreid.embedding.descriptors import DESCRIPTORS
from selfreid.embedding.projection import Projection
from selfreid.io.images import as_crops

# Stated, not measured: bytes that a vector multiply-add takes in the time of one float. AVX2 has
# four times the lanes and needs two multiplies; Arm's dot product needs one.
BYTES_PER_FLOAT = {"v3": 2, "dotprod": 4}.get(_kernels.LEVEL, 1)
# Stated likewise: floats that BLAS multiplies and adds in a cycle, on a core with two vector units.
FLOATS_PER_CYCLE = 16 if _kernels.LEVEL == "v3" else 8


def described(name, count):
    """A call of a descriptor's kernel alone, and the codes that it fills."""
    descriptor = DESCRIPTORS[name]
    pixels = scenes.opencv_planes(scenes.crops([descriptor.size] * count), descriptor.size)
    codes = np.empty((count, descriptor.width), np.uint8)
    kernel = _kernels.load(name.partition("-")[0])
    kernel.describe(pixels, codes)
    return lambda: kernel.describe(pixels, codes), codes


@pytest.mark.parametrize("size", [(250, 100), (1000, 400)])
def test_resize(against_limit, size):
    crops = as_crops(scenes.crops([size] * 8), color="rgb")
    against_limit(
        f"resize, 8 of {size[0]}x{size[1]}",
        lambda: crops.resized(0, 8, (128, 48)),
        reading(8 * 3 * size[0] * size[1]),
        "reading the pixels",
    )


def test_cells(against_limit, multiply_add):
    # Counted from the source, per vector of pixels: 110 to find six bins and 75 to count them.
    operations = 8 * 185 * 128 * 64 / (2 * FLOATS_PER_CYCLE)
    against_limit(
        "cells-1, 8 crops",
        described("cells-1", 8)[0],
        operations / 4 * FLOATS_PER_CYCLE * multiply_add,
        "its vector operations, at four a cycle",
    )


def test_bands(against_limit, multiply_add):
    increments, products = 2 * 128 * 48 + 3 * 64 * 24, 2 * 66 * 64 * 24 + 15 * 6 * 11**3 // 2
    against_limit(
        "bands-1, 8 crops",
        described("bands-1", 8)[0],
        8 * (increments * FLOATS_PER_CYCLE + products) * multiply_add,
        "a count a cycle, and the moments' multiply-adds",
    )


@pytest.mark.parametrize("count", [1, 32])
def test_quantised_projection(against_limit, multiply_add, count):
    codes = described("bands-1", count)[1]
    projection = Projection.quantised([np.ones((codes.shape[1], 128))])
    needed = 128 * 4 * np.count_nonzero(codes[:, :-1].copy().view(np.int32))  # zero quads are free
    if count == 1:
        limit = reading(needed), "reading the weights"
    else:
        limit = needed * multiply_add / BYTES_PER_FLOAT, "byte multiply-adds"
    against_limit(f"byte projection to 128, {count} of 12,777", lambda: projection(codes), *limit)


def test_exact_projection(against_limit, multiply_add):
    rows, projection = np.ones((256, 512), np.float32), Projection.exact([np.ones((512, 128))])
    against_limit(
        "float projection to 128, 256 of 512",
        lambda: projection(rows),
        rows.size * 128 * multiply_add,
        "float multiply-adds",
    )
