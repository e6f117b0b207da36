"""The default descriptor, "bands-1", from planar 128x48 RGB crops.

A crop is cut into 16 bands of 8 rows, and each of 15 cells is two neighbouring bands. Columns
are weighted by a Gaussian about the centre. Colour is measured at half size (64x24).
Every value is a code in 0..127, and each block has the cell or band as its last axis.
"""

from functools import cache

import numpy as np

BANDS = 16
POLES = (1e-4, 2e-3, 4e-2)
NEPER = 369.33  # what stands for a factor of e in LOG

# 256 log2(1 + level / 8): a float's exponent and mantissa, bent by a parabola.
_STRAIGHT = (np.arange(8, 264, dtype=np.float32).view(np.int32) >> 15) - (130 << 8)
_MANTISSA = _STRAIGHT & 255
LOG = (_STRAIGHT + (((_MANTISSA * (256 - _MANTISSA) >> 5) * 11 + 128) >> 8)).astype(np.int16)


@cache
def column_weights(width):
    """Whole numbers, 16 at the centre."""
    return np.rint(16 * np.exp(-0.5 * (((np.arange(width) + 0.5) / width - 0.5) / 0.27) ** 2))


def halve(planes):
    """Rounded means of 2x2 pixels."""
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2] + 2) >> 2


def around(plane, step):
    """Each pixel's left, right, upper and lower neighbour, with the edges repeated."""
    padded = np.pad(plane, ((0, 0), (step, step), (step, step)), "edge")
    inner, before, after = slice(step, -step), slice(-2 * step), slice(2 * step, None)
    places = (inner, before), (inner, after), (before, inner), (after, inner)
    return [padded[:, rows, columns] for rows, columns in places]


def cut(values, edges):
    """How many of the edges each value is above."""
    return sum((values > edge).view(np.uint8) for edge in edges)


def both_signs(*edges):
    return [-edge for edge in edges] + list(edges)


@cache
def blur(size, leak, circular=False):
    """The matrix that mixes each bin with `leak` of its neighbours. Rows sum to 1."""
    gap = abs(np.subtract.outer(np.arange(size), np.arange(size)))
    matrix = (gap == 0) + leak * ((gap == 1) | (circular & (gap == size - 1)))
    return (matrix / matrix.sum(1, keepdims=True)).astype(np.float32)


def histogram(axes, blurs):
    """Codes of the joint histogram of `axes`, blurred along each: 14 log2(1 + pixels).

    The logarithm is the piecewise-linear one that a float's bits spell.
    """
    count, height, width = axes[0].shape
    index = np.arange(count)[:, None, None]
    for axis, matrix in zip(axes, blurs, strict=True):
        index = index * len(matrix) + axis
    index = index * BANDS + np.arange(height)[:, None] * BANDS // height
    weights = np.broadcast_to(column_weights(width) * (384 / height / width), index.shape)
    bins = np.prod([len(matrix) for matrix in blurs])
    counts = np.bincount(index.ravel(), weights.ravel(), count * bins * BANDS)
    counts = counts.astype(np.float32).reshape(-1, BANDS)
    cells, outer = counts[:, 1:] + counts[:, :-1], count
    for matrix in blurs:
        cells = matrix @ cells.reshape(outer, len(matrix), -1)
        outer *= len(matrix)
    log2 = ((cells + 1).view(np.int32) - 0x3F800000) / np.float32(2**23)
    return log2.reshape(count, -1) * 14


def moments(channels):
    """Codes of a soft logarithm, the sum over poles c of M / (M + cI), of each cell's moments M."""
    stack = np.stack(np.broadcast_arrays(*channels, 1), 1, dtype=np.float32)
    count, size, _, width = stack.shape
    weights = column_weights(width).astype(np.float32)
    stack = (stack * np.sqrt(weights / weights.sum() / 8)).reshape(count, size, BANDS, -1)
    bands = stack.transpose(0, 2, 1, 3) @ stack.transpose(0, 2, 3, 1)
    cells, eye = bands[:, 1:] + bands[:, :-1], np.eye(size, dtype=np.float32)
    log = sum(eye - pole * np.linalg.inv(cells + pole * eye) for pole in POLES)
    i, j = np.tril_indices(size)
    codes = np.where(i == j, 42 * log[..., i, j], 64 + 60 * log[..., i, j])
    return codes.transpose(0, 2, 1).reshape(count, -1)


def layout(channels):
    """Codes of the mean of each channel, softly limited to -1..1, on a grid of 32x12."""
    stack = np.stack(channels, 1)
    count, size, height, width = stack.shape
    means = stack.reshape(count, size, BANDS, height // BANDS // 2, 2, width // 2, 2).mean((4, 6))
    means = np.moveaxis(means, 2, -1)
    return 64 + 63 * (means / np.sqrt(1 + means * means)).reshape(count, -1)


def hue_saturation_value(rgb):
    """12 hues, 4 saturations (cut on their root) and 4 values."""
    red, green, blue = rgb.swapaxes(0, 1)
    value = rgb.max(1)
    chroma = value - rgb.min(1)
    sector = np.where(value == red, 0, np.where(value == green, 4, 8))
    turn = np.where(value == red, green - blue, np.where(value == green, blue - red, red - green))
    hue = (sector + 2 * turn // np.maximum(chroma, 1)) % 12
    return hue, cut(16 * chroma, (value, 4 * value, 9 * value)), value >> 6


def opponents(rgb):
    """Lightness; it standardised, and two log-opponents less 0.85 of their means; their bins."""
    red, green, blue = LOG[rgb].swapaxes(0, 1)
    planes = light, _, _ = red + green + blue, red - green, 2 * blue - red - green
    mean, u_mean, v_mean = (plane.mean((1, 2), keepdims=True) for plane in planes)
    squares = np.square(light, dtype=np.int32).mean((1, 2), keepdims=True)
    centres = mean, 0.85 * u_mean, 0.85 * v_mean
    units = np.sqrt(squares - mean * mean + 123), NEPER, 2 * NEPER
    edges = (-0.9, -0.1, 0.7), *[both_signs(0.05, 0.15, 0.35)] * 2
    scaled, bins = [], []
    for plane, centre, unit, steps in zip(planes, centres, units, edges, strict=True):
        scaled.append((plane - np.float32(centre)) / np.float32(unit))
        bins.append(cut(plane, [np.int16(np.floor(centre + unit * step)) for step in steps]))
    return light / np.float32(3 * NEPER), scaled, bins


def blocks(pixels):
    """The descriptor's blocks, unrounded, for uint8 crops of shape (n, 3, 128, 48)."""
    wide = pixels.astype(np.uint16)
    grey = ((77 * wide[:, 0] + 150 * wide[:, 1] + 29 * wide[:, 2] + 128) >> 8).view(np.int16)
    rgb, small = halve(wide.view(np.int16)), halve(grey)
    light, (standard, u, v), opponent_bins = opponents(rgb)

    yield histogram(hue_saturation_value(rgb), (blur(12, 0.25, True), blur(4, 0.25), blur(4, 0.5)))
    yield histogram(opponent_bins, (blur(4, 0.25), blur(7, 0.25), blur(7, 0.25)))

    # Texture: is each neighbour, five pixels away, darker, alike or lighter?
    margin = (5 * (grey + 4)) >> 5
    sides = [cut(side - grey, (-margin - 1, margin)) for side in around(grey, 5)]
    yield histogram(sides, [blur(3, 0)] * 4)

    # Fine detail: second differences of log grey, across and down.
    log = LOG[grey]
    left, right, up, down = around(log, 1)
    bends = (2 * log - left - right, 2 * log - up - down)
    yield histogram([cut(bend, both_signs(26, 81, 196)) for bend in bends], [blur(7, 0.25)] * 2)

    # Edges, jointly with how light the pixel is for this crop.
    left, right, up, down = around(small, 1)
    across, downward = abs(right - left), abs(down - up)
    steps = [(edge * (small + 16)) >> 6 for edge in (3, 8, 19, 45)]
    mean = small.mean((1, 2), keepdims=True) + 1
    shade = cut(small, [mean * edge for edge in (0.5, 0.8, 1.1, 1.5)])
    yield histogram((shade, cut(across, steps), cut(downward, steps)), [blur(5, 0.25)] * 3)

    y = np.arange(64, dtype=np.float32)[:, None] / 16
    x = (np.arange(24, dtype=np.float32) - 11.5) / 12
    red, green, blue = rgb.swapaxes(0, 1).astype(np.float32) / 255
    slopes = across, downward, abs(2 * small - left - right), abs(2 * small - up - down)
    third = 3 / (red + green + blue + 0.05)
    slopes = [slope.astype(np.float32) / 255 for slope in slopes]
    yield moments([red, green, blue, *slopes, red * third - 1, blue * third - 1, y])

    left, right, up, down = around(light, 1)
    outward, downward = 0.5 * (right - left) * np.sign(x), 0.5 * (down - up)
    saturation = np.ptp(rgb, 1).astype(np.float32) / (rgb.max(1) + 5)
    yield moments(
        [
            0.3 * standard,
            u,
            v,
            saturation,
            outward,
            downward,
            abs(outward),
            abs(downward),
            x,
            abs(x),
        ]
    )

    yield layout([standard, 7 * u, 6 * v])


def codes(pixels):
    """uint8 codes, a row for each crop."""
    return (np.hstack(list(blocks(pixels))).clip(0, 127) + 0.5).astype(np.uint8)
