"""Describing and embedding, beside NumPy on OpenCV's resizing, and beside a network."""

import os
import timeit
from functools import cache
from itertools import cycle

import cv2
import numpy as np
import onnxruntime
import pytest
import scenes

import selfreid
from reference import bands, cells, projection

DIM = 192  # the width that `calibrate` gives
SIZE, CODES = (128, 48), 12777


@cache
def weights(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def numpy_embed(crops):
    codes = bands.codes(scenes.opencv_planes(crops, SIZE))
    return projection.centre(np.float32(codes) @ weights(CODES, DIM), weights(DIM), DIM)


@cache
def network():
    """A function that runs the model in SELFREID_ONNX on crops, `step` at a time, on one core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(os.environ["SELFREID_ONNX"], options)
    given = session.get_inputs()[0]
    batch, _, height, width = (n if isinstance(n, int) else None for n in given.shape)

    def run(crops, step):
        for start in range(0, len(crops), step := batch or step):
            some = (crops * step)[start : start + step]  # a fixed batch is filled with repeats
            blob = cv2.dnn.blobFromImages(some, 1 / 255, (width or 128, height or 256), swapRB=True)
            session.run(None, {given.name: blob})

    return run


def against_the_network(race, work, ours, crops):
    """`crops()` gives the next crops. The network takes them in whichever batches suit it."""
    peers, goal = {"NumPy": lambda: numpy_embed(crops())}, {}
    if "SELFREID_ONNX" in os.environ:
        run, sample = network(), crops()
        step = min(
            {1, len(sample)}, key=lambda n: min(timeit.repeat(lambda: run(sample, n), number=1))
        )
        peers["OSNet"], goal = lambda: run(crops(), step), {"target": 60, "against": "OSNet"}
    race(work, ours, peers, **goal)


def test_one_crop(race):
    """Crops take turns, so that the CPU cannot learn one crop's branches."""
    model, crops = scenes.fitted("default", DIM), cycle(scenes.crops([(128, 64)] * 32))
    against_the_network(
        race,
        "`embed`, one crop",
        lambda: model.embed(next(crops), color="bgr", camera=0),
        lambda: [next(crops)],
    )


def test_a_frame(race):
    model, (frame, boxes) = scenes.fitted("default", DIM), scenes.frame()
    against_the_network(
        race,
        "`embed`, 20 boxes of 1080p",
        lambda: model.embed(frame, boxes, color="bgr", camera=0),
        lambda: scenes.cut(frame, boxes),
    )


def test_files(race, tmp_path):
    model, paths = scenes.fitted("default", DIM), [str(tmp_path / f"{i}.jpg") for i in range(32)]
    for path, crop in zip(paths, scenes.crops([(128, 64)] * 32), strict=True):
        cv2.imwrite(path, crop)
    race(
        "`embed`, 32 JPEG files",
        lambda: model.embed(paths, camera=0),
        {"NumPy": lambda: numpy_embed([cv2.imread(path) for path in paths])},
    )


def test_two_workers(race):
    model, crops = scenes.fitted("default", DIM), scenes.crops([(250, 100)] * 16)
    race(
        "`embed`, 512 crops, two workers",
        lambda: model.embed(crops * 32, color="rgb", camera=0, workers=2),
        {
            "NumPy": lambda: [numpy_embed(crops) for _ in range(32)],
            "one worker": lambda: model.embed(crops * 32, color="rgb", camera=0),
        },
        threads=2,
    )


@pytest.mark.parametrize("count", [1, 64])
def test_the_papers_descriptor(race, count):
    model, crops = selfreid.Model.preset("paper"), np.stack(scenes.crops([cells.SIZE] * count))

    def described():
        out = np.empty((count, 22320), np.float32)
        for crop, row in zip(crops, out, strict=True):
            np.multiply(cells.codes(crop.transpose(2, 0, 1)), np.float32(1 / 64), out=row)

    work = f"`describe`, paper, {count} crop{'s' * (count > 1)}"
    race(work, lambda: model.describe(crops, color="rgb"), {"NumPy": described})


def test_the_papers_model(race):
    model, (crop,) = scenes.fitted("paper"), scenes.crops([cells.SIZE])
    blocks, mix = weights(2, 11160, 100), weights(200, model.dim)
    race(
        "`embed`, paper, one crop",
        lambda: model.embed(crop, color="rgb"),
        {"NumPy": lambda: projection.project(cells.describe(crop.transpose(2, 0, 1)), blocks, mix)},
    )


@cache
def vector_model():
    rng, ids = np.random.default_rng(0), np.arange(900) // 3
    rows = np.float32(rng.normal(size=(300, 512))[ids] + rng.normal(size=(900, 512)))
    return selfreid.Model(descriptor=None).fit(rows, ids, thresholds=False, progress=False)


@pytest.mark.parametrize("count", [1, 1000])
def test_own_vectors(race, count):
    """The peer has a full matrix, as other libraries learn it, and does not check its input."""
    model, rows = vector_model(), weights(count, 512)
    matrix, offset = weights(512, model.dim), weights(model.dim)
    race(
        f"`embed`, {count:,} vector{'s' * (count > 1)} of 512",
        lambda: model.embed(rows),
        {"NumPy": lambda: projection.centre(rows @ matrix, offset, len(offset))},
    )
