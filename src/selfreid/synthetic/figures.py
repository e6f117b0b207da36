"""Drawing people."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from selfreid.arrays import Array, Bytes, Ints, whole_number

HEIGHT, WIDTH = 128, 64
_BATCH = 128
_WALL, _FLOOR, _CLUTTER, _HAIR, _SKIN, _SHIRT, _PRINT, _LEGS, _SHOES, _BAG = range(10)


def people(
    count: int, cameras: int = 2, images: int = 1, seed: int = 0
) -> tuple[Bytes, Ints, Ints]:
    """Draw `images` crops of each of `count` people in each of `cameras` cameras.

    Returns RGB crops (n, 128, 64, 3), their ids and their cameras, both counted from 0. Rows are
    ordered by person, then camera. A camera's light depends on its number alone, so another
    `seed` gives new people at the same site.
    """
    shape = (
        whole_number(count, "count"),
        whole_number(cameras, "cameras"),
        whole_number(images, "images"),
    )
    ids, seen_by, _ = np.indices(shape, np.int64).reshape(3, -1)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    outfits, cuts = _outfits(rng, count), rng.random((count, 7), np.float32)
    colours = _lit(rng, outfits[ids], seen_by)
    grain = rng.normal(0, 5, (2 * HEIGHT, WIDTH, 3)).astype(np.int16)
    crops = np.empty((len(ids), HEIGHT, WIDTH, 3), np.uint8)
    for start in range(0, len(ids), _BATCH):
        for row, parts in enumerate(_figures(rng, cuts[ids[start : start + _BATCH]]), start):
            shift = rng.integers(HEIGHT)
            crops[row] = (colours[row].take(parts, 0) + grain[shift : shift + HEIGHT]).clip(0, 255)
    return crops, ids, seen_by


def cutouts(rng: np.random.Generator, count: int, cameras: int, poses: int) -> Iterator[Bytes]:
    """For each camera, the same people in its light with no background: (count, poses, h, w, 4)."""
    outfits, cuts = _outfits(rng, count), rng.random((count, 7), np.float32)
    opaque = np.broadcast_to(255 * (np.arange(_BAG + 1) >= _HAIR)[:, None], (count, _BAG + 1, 1))
    for camera in range(cameras):
        colours = _lit(rng, outfits.copy(), np.full(count, camera)).clip(0, 255)
        colours = np.concatenate([colours, opaque], axis=2).astype(np.uint8)
        parts = _figures(rng, cuts.repeat(poses, 0)).reshape(count, poses, HEIGHT, WIDTH)
        yield np.array([own.take(shown, 0) for own, shown in zip(colours, parts, strict=True)])


def _outfits(rng: np.random.Generator, count: int) -> Array:
    """Each person's colour of each part, (count, parts, 3) in 0..1."""
    colours = rng.uniform(0.08, 0.92, (count, _BAG + 1, 3))
    grey = colours.mean(2, keepdims=True)
    colours = grey + (colours - grey) * rng.uniform(0.3, 1, grey.shape)
    colours[:, _HAIR] = rng.uniform(0.08, 0.6, (count, 1)) * [1, 0.8, 0.55]
    colours[:, _SKIN] = rng.uniform(0.35, 0.95, (count, 1)) * [1, 0.76, 0.62]
    colours[:, [_LEGS, _SHOES]] *= 0.7
    return colours


def _lit(rng: np.random.Generator, colours: Array, cameras: Ints) -> Array:
    """Each crop's colours (n, parts, 3) in 0..255: a new background, under its camera's light."""
    count = len(colours)
    colours[:, :_HAIR] = rng.uniform(0.3, 0.7, (count, 3, 1)) + rng.normal(0, 0.03, (count, 3, 3))
    # Steps of the golden angle keep any number of cameras' tints apart.
    turn = 2.4 * cameras[:, None, None]
    tint = 1 + 0.07 * np.cos(turn + np.array([0, 2.1, 4.2]))
    exposure = (0.94 + 0.06 * np.cos(turn)) * rng.uniform(0.9, 1.1, (count, 1, 1))
    return (255 * colours * tint * exposure).astype(np.int16)


def _figures(rng: np.random.Generator, cuts: Array) -> Bytes:
    """Which part shows at each pixel, (n, 128, 64), for clothes of these `cuts` in a new pose."""
    build, hem, sleeve, cuff, pattern, period, bag = cuts.T[:, :, None, None]
    left, top, zoom, stride, side, horizon, post = rng.random((7, len(cuts), 1, 1), np.float32)
    y = np.linspace(0, 1, HEIGHT, dtype=np.float32)[:, None]
    x = np.linspace(-1, 1, WIDTH, dtype=np.float32)
    # v runs from the crown (0) to the soles (1); u is 1 at the edge of the trunk.
    v = (y - 0.06 * top) / (0.88 + 0.08 * zoom)
    u = (x - 0.3 * (left - 0.5)) / (0.36 + 0.1 * build + 0.04 * zoom)
    off_centre = np.abs(u)
    waist = 0.47 + 0.12 * hem
    trunk = (v > 0.15) & (v < waist)
    arms = (v > 0.17) & (v < 0.52) & (off_centre < 1.4)
    spread = 0.48 + stride * (v - waist)
    legs = (v >= waist) & (v < 1) & (np.abs(off_centre - spread) < 0.46)
    head = (u / 0.5) ** 2 < 1 - ((v - 0.08) / 0.08) ** 2
    across, down = np.sin(v * (40 + 80 * period)) > 0, np.sin(u * (5 + 8 * period)) > 0
    printed = (
        ((pattern < 0.35) & across)
        | ((pattern > 0.25) & (pattern < 0.5) & down)
        | ((pattern > 0.75) & (off_centre < 0.5) & (np.abs(v - 0.3) < 0.03 + 0.08 * period))
    )
    carried = np.abs(u - np.where(side < 0.5, np.float32(-1.2), np.float32(1.2))) < 0.5

    parts = np.full((len(cuts), HEIGHT, WIDTH), _WALL, np.uint8)
    for part, where in (
        (_CLUTTER, np.abs(x + 1 - 2 * post) < 0.3),
        (_FLOOR, y > 0.4 + 0.4 * horizon),
        (_SKIN, head | arms | legs),
        (_HAIR, head & (v < 0.06)),
        (_LEGS, legs & (v < 0.72 + cuff)),
        (_SHOES, legs & (v > 0.94)),
        (_SHIRT, (trunk & (off_centre < 1)) | (arms & (v < 0.28 + 0.2 * sleeve))),
        (_PRINT, trunk & (off_centre < 1) & printed),
        (_BAG, (bag < 0.3) & (np.abs(v - 0.47) < 0.08) & carried),
    ):
        np.copyto(parts, part, where=where)
    return parts
