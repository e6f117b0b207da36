import cv2
import numpy as np
import pytest
import scenes

import selfreid
from reference import bands, cells
from selfreid.io.images import as_crops

SIZE = (128, 48)


def opencv_cells(crop):
    """The NumPy reference's counting, on OpenCV's colour conversions."""
    y, *chromas = cv2.split(cv2.cvtColor(crop, cv2.COLOR_RGB2YUV))
    hsv = cv2.split(cv2.cvtColor(crop, cv2.COLOR_RGB2HSV_FULL))
    chromas = [cv2.addWeighted(plane, 2, plane, 0, -128) for plane in chromas]  # saturates
    return cells.count(np.stack([y, *chromas, *hsv]) >> 5)


def numpy_bands(crops):
    return bands.codes(scenes.opencv_planes(crops, SIZE))


def numpy_cells(crop):
    return cells.codes(crop.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("count", "peer", "target"),
    [(1, "NumPy", 12), (64, "NumPy", 20), (1, "OpenCV + NumPy", 2), (64, "OpenCV + NumPy", 2)],
)
def test_the_papers_descriptor(race, count, peer, target):
    model, crops = selfreid.Model.preset("paper"), np.stack(scenes.crops([cells.SIZE] * count))
    codes = numpy_cells if peer == "NumPy" else opencv_cells

    def described():
        out = np.empty((count, 22320), np.float32)
        for crop, row in zip(crops, out, strict=True):
            np.multiply(codes(crop), np.float32(1 / 64), out=row)

    race(
        f"describe, paper, {count} of 128x64",
        lambda: model.describe(crops, color="rgb"),
        {peer: described},
        target,
    )


@pytest.mark.parametrize("count", [1, 16])
def test_the_default_descriptor(race, count):
    model, crops = selfreid.Model(), np.stack(scenes.crops([SIZE] * count))
    race(
        f"describe, default, {count} of 128x48",
        lambda: model.describe(crops, color="rgb"),
        {"NumPy": lambda: numpy_bands(crops)},
    )


def test_boxes(race):
    model, (frame, boxes) = selfreid.Model(), scenes.frame()
    race(
        "describe, default, 20 boxes of a 1080p frame",
        lambda: model.describe(frame, boxes, color="rgb"),
        {"OpenCV + NumPy": lambda: numpy_bands(scenes.cut(frame, boxes))},
    )


def test_files(race, tmp_path):
    model, paths = selfreid.Model(), [str(tmp_path / f"{i}.bmp") for i in range(16)]
    for path, crop in zip(paths, scenes.crops([SIZE] * 16), strict=True):
        cv2.imwrite(path, crop)
    race(
        "describe, default, 16 BMP files of 128x48",
        lambda: model.describe(paths),
        {"OpenCV + NumPy": lambda: numpy_bands([cv2.imread(path) for path in paths])},
    )


@pytest.mark.parametrize(
    "size", [(16, 8), (64, 32), (128, 48), (128, 64), (250, 100), (256, 96), (1000, 400)]
)
def test_resize(race, size):
    crops = scenes.crops([size] * 8)
    race(
        f"resize to 128x48, 8 of {size[0]}x{size[1]}",
        lambda: as_crops(crops, color="rgb").resized(0, 8, SIZE),
        {"OpenCV": lambda: scenes.opencv_planes(crops, SIZE)},
    )
