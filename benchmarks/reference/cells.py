"""The paper's descriptor in NumPy: integer colour maths and one `bincount` over 4 x 4 blocks."""

import numpy as np

SIZE = (128, 64)
_BLOCK = np.arange(128)[:, None] // 4 * 16 + np.arange(64) // 4
_SLOTS = 8 * (512 * np.arange(6)[:, None, None] + _BLOCK)


def hsv_bins(r, g, b, hues, levels):
    """Equal bins over the full range of hue, saturation and value, from int16 channels."""
    value = np.maximum(np.maximum(r, g), b)
    chroma = value - np.minimum(np.minimum(r, g), b)
    hue = np.where(value == r, g - b, np.where(value == g, b - r + 2 * chroma, r - g + 4 * chroma))
    hue += 6 * chroma * (hue < 0)
    # NumPy vectorises float division only, which is exact enough for numbers this small.
    return (
        (hues * hue / np.maximum(6 * chroma, 1).astype(np.float32)).astype(np.int16),
        np.minimum(levels * chroma / np.maximum(value, 1).astype(np.float32), levels - 1).astype(
            np.int16
        ),
        value // (256 // levels),
    )


def codes(pixels):
    """The counts (22320,) of one planar RGB crop (3, 128, 64)."""
    r, g, b = wide = pixels.astype(np.uint16, order="C")
    y = 77 * r + 150 * g + 29 * b
    u = 32768 + 128 * b - 43 * r - 85 * g
    v = 32768 + 128 * r - 107 * g - 21 * b
    u, v = ((plane >> 12).clip(4, 11) - 4 for plane in (u, v))
    bins = np.stack([y >> 13, u, v, *hsv_bins(*wide.view(np.int16), 8, 8)], dtype="i2")
    return count(bins)


def count(bins):
    """The counts of six planes of bins (6, 128, 64)."""
    blocks = np.bincount((_SLOTS + bins).ravel(), minlength=6 * 512 * 8).astype(np.uint8)
    blocks = blocks.reshape(6, 32, 16 * 8)
    rows = blocks[:, 1:] + blocks[:, :-1]
    return (rows[..., 8:] + rows[..., :-8]).ravel()


def describe(pixels):
    return codes(pixels) * np.float32(1 / 64)
