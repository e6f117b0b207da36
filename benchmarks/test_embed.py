import os
from functools import cache

import cv2
import numpy as np
import pytest
import scenes
import timing
from PIL import Image
from scipy.sparse import csr_array

import selfreid
from reference import bands, cells, projection
from selfreid.state import state

DIMS = (128, 192)  # those that `fit` chooses between
LAYOUTS = {
    "BGR": lambda frame: frame,
    "reversed channels": lambda frame: frame[..., ::-1],
    "BGRA": lambda frame: np.dstack([frame, frame[..., 0]])[..., :3],
    "every other pixel": lambda frame: frame.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "planar": lambda frame: frame.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "Fortran": np.asfortranarray,
}


def weights(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.fixture(scope="module")
def embed():
    model = scenes.fitted("default", DIMS[0])
    return lambda *given, color="bgr": model.embed(*given, color=color, camera=0)


@pytest.fixture(scope="module")
def numpy_embed():
    """The default model's work on a list of crops, by OpenCV and NumPy."""
    model = scenes.fitted("default", DIMS[0])
    matrix, offset = weights(state(model).settings.describer.width, model.dim), weights(model.dim)

    def run(crops):
        codes = bands.codes(scenes.opencv_planes(crops, state(model).settings.describer.size))
        return projection.centre(np.float32(codes) @ matrix, offset, model.dim)

    return run


@pytest.fixture(scope="module")
def network():
    """The ONNX model in SELFREID_ONNX on one core, as (run on planes, height and width, batch)."""
    if "SELFREID_ONNX" not in os.environ:
        pytest.skip("set SELFREID_ONNX to a re-identification network; osnet.py writes one")
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = runtime.InferenceSession(os.environ["SELFREID_ONNX"], options)
    given = session.get_inputs()[0]
    batch, _, height, width = (n if isinstance(n, int) else None for n in given.shape)
    size = height or 256, width or 128
    return lambda planes: session.run(None, {given.name: planes}), size, batch


def test_the_papers_model(race):
    model, (crop,) = scenes.fitted("paper"), scenes.crops([cells.SIZE])
    blocks, mix = weights(2, 11160, 100), weights(200, model.dim)
    race(
        "embed, paper, one crop",
        lambda: model.embed(crop, color="rgb"),
        {"NumPy": lambda: projection.project(cells.describe(crop.transpose(2, 0, 1)), blocks, mix)},
        target=5,
    )


@pytest.mark.parametrize("dim", DIMS)
def test_one_crop_against_a_network(race, network, dim):
    model = scenes.fitted("default", dim)
    run, size, batch = network
    if batch not in (None, 1):
        pytest.skip(f"the network takes only batches of {batch}")
    (crop,) = scenes.crops([(128, 64)])
    planes = cv2.dnn.blobFromImage(crop, 1 / 255, size[::-1])  # its resize is not timed
    race(
        f"embed, one crop, {dim} dimensions",
        lambda: model.embed(crop, color="bgr", camera=0),
        {"ONNX Runtime": lambda: run(planes)},
        target=50,
    )


@pytest.mark.parametrize("dim", DIMS)
def test_a_frame_against_a_network(race, network, dim):
    model = scenes.fitted("default", dim)
    run, size, batch = network
    frame, boxes = scenes.frame()

    def peer(step):
        crops = scenes.cut(frame, boxes)
        for start in range(0, len(crops), step):
            some = (crops * step)[start : start + step]  # a fixed batch is filled with repeats
            run(cv2.dnn.blobFromImages(some, 1 / 255, size[::-1], swapRB=True))

    steps = [batch] if batch else [1, 20]
    race(
        f"embed, 20 boxes of a 1080p frame, {dim} dimensions",
        lambda: model.embed(frame, boxes, color="bgr", camera=0),
        {f"OpenCV + ONNX Runtime, {n} a run": lambda n=n: peer(n) for n in steps},
        target=40,
    )


@pytest.mark.parametrize("size", [(16, 8), (128, 64), (250, 100), (1000, 400)])
def test_one_crop(race, embed, numpy_embed, size):
    (crop,) = scenes.crops([size])
    race(
        f"embed, one crop of {size[0]}x{size[1]}",
        lambda: embed(crop),
        {"OpenCV + NumPy": lambda: numpy_embed([crop])},
    )


def test_mixed_sizes(race, embed, numpy_embed):
    crops = scenes.crops([(h, h * 2 // 5) for h in np.geomspace(20, 600, 50).astype(int)])
    race(
        "embed, 50 crops of mixed sizes",
        lambda: embed(crops),
        {"OpenCV + NumPy": lambda: numpy_embed(crops)},
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_frame_layouts(race, embed, numpy_embed, layout):
    frame, boxes = scenes.frame()
    frame = LAYOUTS[layout](frame)
    race(
        f"embed, 20 boxes, {layout} frame",
        lambda: embed(frame, boxes),
        {"OpenCV + NumPy": lambda: numpy_embed(scenes.cut(frame, boxes))},
    )


def jpeg_files(folder, sizes):
    paths = [str(folder / f"{i}.jpg") for i in range(len(sizes))]
    for path, crop in zip(paths, scenes.crops(sizes), strict=True):
        cv2.imwrite(path, crop)
    return paths


@pytest.mark.parametrize("size", [(128, 64), (500, 200)])
def test_jpeg_files(race, embed, numpy_embed, tmp_path, size):
    paths = jpeg_files(tmp_path, [size] * 32)
    race(
        f"embed, 32 JPEG files of {size[0]}x{size[1]}",
        lambda: embed(paths, color=None),
        {"OpenCV + NumPy": lambda: numpy_embed([cv2.imread(path) for path in paths])},
    )


def test_jpeg_files_against_their_decoding(against_limit, embed, tmp_path):
    paths = jpeg_files(tmp_path, [(500, 200)] * 8)

    def decode():
        for path in paths:
            Image.open(path).load()

    against_limit(
        "embed, 8 JPEG files of 500x200",
        lambda: embed(paths, color=None),
        timing.seconds(decode),
        "Pillow's `open` and `load` (libjpeg), and nothing else",
    )


def test_pil_images(race, embed, numpy_embed):
    images = [Image.fromarray(crop) for crop in scenes.crops([(250, 100)] * 16)]
    race(
        "embed, 16 PIL images of 250x100",
        lambda: embed(images, color=None),
        {"OpenCV + NumPy": lambda: numpy_embed([np.asarray(image) for image in images])},
    )


@pytest.mark.parametrize("count", [1, 16])
def test_the_unfitted_model(race, count):
    model, crops = selfreid.Model(), scenes.crops([(128, 64)] * count)
    inputs, offset = state(model).settings.describer.width, weights(model.dim)
    places = np.arange(inputs) % model.dim, np.arange(inputs)
    sketch = csr_array((weights(inputs), places))

    def peer():
        codes = bands.codes(scenes.opencv_planes(crops, state(model).settings.describer.size))
        return projection.centre((sketch @ np.float32(codes.T)).T, offset, model.dim)

    race(
        f"embed, unfitted, {count} of 128x64",
        lambda: model.embed(crops, color="rgb"),
        {"OpenCV + NumPy": peer},
    )


def test_two_workers(race):
    model, crops = scenes.fitted("default", DIMS[0]), scenes.crops([(250, 100)] * 32) * 16
    race(
        "embed, 512 crops of 250x100, two workers",
        lambda: model.embed(crops, color="rgb", camera=0, workers=2),
        {"selfreid, one worker": lambda: model.embed(crops, color="rgb", camera=0)},
        target=1.7,
    )


def split(rows, blocks):
    return tuple(part.copy() for part in np.hsplit(rows, blocks)) if blocks > 1 else rows


@cache
def vector_model(width, blocks=1, noise=1, **keywords):
    rng, ids = np.random.default_rng(0), np.arange(900) // 3
    rows = np.float32(rng.normal(size=(300, width))[ids] + rng.normal(0, noise, (900, width)))
    model = selfreid.Model(descriptor=None, **keywords)
    return model.fit(split(rows, blocks), ids, thresholds=False, progress=False)


@pytest.mark.parametrize("count", [1, 1000])
@pytest.mark.parametrize(("width", "blocks"), [(64, 1), (512, 1), (2048, 1), (512, 2)])
def test_own_vectors(race, width, blocks, count):
    """The peer has a full matrix, as other libraries learn it, and does not check its input."""
    model, rows = vector_model(width, blocks), split(weights(count, width), blocks)
    dim = model.dim
    matrix, offset = weights(width, dim), weights(dim)

    def peer():
        joined = np.concatenate(rows, axis=1) if blocks > 1 else rows
        return projection.centre(joined @ matrix, offset, dim)

    name = f"{count:,} x {width:,}" + f" in {blocks} blocks" * (blocks > 1)
    race(f"embed, own vectors, {name}", lambda: model.embed(rows), {"NumPy": peer})


@pytest.mark.parametrize("width", [64, 512, 2048])
def test_own_vectors_against_the_machine(against_limit, multiply_add, width):
    model, rows = vector_model(width, 1), weights(480, width)
    below_diagonal = model.dim * (width - (model.dim - 1) / 2)
    against_limit(
        f"embed, own vectors, 480 of {width:,} to {model.dim}",
        lambda: model.embed(rows),
        len(rows) * below_diagonal * multiply_add,
        "float multiply-adds",
    )


@pytest.mark.parametrize("count", [1, 1000])
def test_own_vectors_before_fit(race, count):
    model, rows = selfreid.Model(descriptor=None), weights(count, 512)
    race(
        f"embed, own vectors, unfitted, {count:,} x 512",
        lambda: model.embed(rows),
        {"NumPy": lambda: projection.normalise(rows)},
    )


@pytest.mark.parametrize("count", [1, 1000])
def test_own_vectors_with_categories(race, count):
    model, rows = vector_model(512, noise=3, learner="lfda", categories=2), weights(count, 512)
    assert state(model).space.categories == 2
    width = state(model).space.width
    first, second, offset = weights(512, 100), weights(100, 3 * width), weights(3 * width)
    voters, votes = weights(width, 300), np.arange(300) % 2
    halved_squares = np.square(voters).sum(axis=0) / 2

    def peer():
        parts = rows @ first @ second
        parts -= offset
        nearest = (halved_squares - parts[:, :width] @ voters).argpartition(4)[:, :5]
        return np.column_stack([parts, votes[nearest].sum(axis=1) > 2])

    race(
        f"embed, own vectors, two categories, {count:,} x 512",
        lambda: model.embed(rows),
        {"NumPy": peer},
    )
