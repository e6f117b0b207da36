import numpy as np
import pytest
from PIL import Image

from reference.resize import resize
from selfreid.io.images import MAX_PIXELS, MAX_SIDE, as_crops

SIZE = (128, 48)
FRAME = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
CROP = FRAME[20:170, 30:100]


def resized(source, boxes=None, color="rgb", **options):
    crops = as_crops(source, boxes, color=color, **options)
    return crops.resized(0, len(crops), SIZE)


def test_every_form_of_a_crop_gives_the_same_pixels(tmp_path):
    path = tmp_path / "crop.png"
    Image.fromarray(CROP).save(path)
    forms = [CROP, CROP[None], [CROP], (CROP,), iter([CROP]), Image.fromarray(CROP)]
    forms += [path, str(path), [path], np.array([str(path)]), np.array([path])]
    for form in forms:
        pixels, usable = resized(form)
        np.testing.assert_array_equal(pixels, [resize(CROP, SIZE)])
        assert usable.tolist() == [True]


def test_color_applies_to_arrays_only():
    mixed = [CROP[..., ::-1].copy(), Image.fromarray(CROP), CROP[..., ::-1]]
    np.testing.assert_array_equal(resized(mixed, color="bgr")[0], [resize(CROP, SIZE)] * 3)


@pytest.mark.parametrize(
    ("box_format", "box"),
    [("xyxy", [30, 20, 100, 170]), ("xywh", [30, 20, 70, 150]), ("cxcywh", [65, 95, 70, 150])],
)
def test_box_formats(box_format, box):
    for boxes in box, [box], np.float32([box]) + 0.2, np.uint8([box]), np.array([box], ">i2"):
        np.testing.assert_array_equal(
            resized(FRAME, boxes, box_format=box_format)[0], resized(CROP)[0]
        )


def test_a_frame_can_be_a_file(tmp_path):
    Image.fromarray(FRAME).save(tmp_path / "frame.png")
    pixels, _ = resized(tmp_path / "frame.png", [[30, 20, 100, 170]], color=None)
    np.testing.assert_array_equal(pixels, resized(CROP)[0])


@pytest.mark.parametrize(
    "bad",
    [
        [50, 20, 50, 90],
        [400, 20, 450, 90],
        [-90, -90, -10, -10],
        [100, 170, 30, 20],
        [np.nan, 20, 100, 170],
        [30, 20, np.inf, 170],
        [1e300, 0, 2e300, 50],
    ],
)
def test_a_bad_box_is_unusable_and_moves_no_other(bad):
    pixels, usable = resized(FRAME, [[30, 20, 100, 170], bad, [-50, 150, 40, 1e12]])
    assert usable.tolist() == [True, False, True]
    assert not pixels[1].any()
    np.testing.assert_array_equal(pixels[[0, 2]], resized([CROP, FRAME[150:, :40]])[0])


def test_an_empty_slice_is_unusable():
    assert resized([CROP, FRAME[5:5], FRAME[:, 9:3]])[1].tolist() == [True, False, False]


@pytest.mark.parametrize(
    "given", [([],), (np.array([]),), (np.empty((0, 9, 9, 3), "u1"),), (FRAME, [])]
)
def test_no_crops(given):
    pixels, usable = resized(*given)
    assert pixels.shape == (0, 3, *SIZE)
    assert usable.shape == (0,)


@pytest.mark.parametrize("indices", [[2, 0, 2], [], slice(1, None), [True, False, True]])
def test_take(indices):
    stack = FRAME.reshape(-1, 50, 400, 3)[:3]
    boxes = [[0, 0, 9, 9], [5, 5, 90, 90], [7, 7, 7, 7]]
    for given in (stack,), (list(stack),), (FRAME, boxes):
        taken = as_crops(*given, color="rgb").take(indices)
        np.testing.assert_array_equal(resized(taken)[0], resized(*given)[0][indices])


def test_files_are_read_only_when_needed(tmp_path):
    crops = as_crops([CROP, tmp_path / "absent.png"], color="rgb")
    assert crops.resized(0, 1, SIZE)[1].all()
    with pytest.raises(FileNotFoundError, match="absent"):
        crops.resized(1, 2, SIZE)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((CROP / 255,), "uint8"),
        ((CROP.astype(np.uint16),), "uint8"),
        (([CROP, CROP / 255],), "crop 1 must be uint8"),
        ((CROP.transpose(2, 0, 1),), "channels last"),
        ((CROP.transpose(2, 0, 1)[None],), "channels last"),
        ((CROP[..., 0],), "height, width, 3"),
        ((FRAME[None], [[0, 0, 9, 9]]), "the frame must have shape"),
        ((FRAME, [[0.1, 0.2, 0.4, 1.01], [np.nan] * 4]), "normalised"),
        ((FRAME, [[0, 0, 9, 9, 0.9]]), r"shape \(n, 4\)"),
        ((FRAME, [[0, 0, 9, 9], [1]]), r"shape \(n, 4\)"),
        ((FRAME, [["0", "0", "9", "9"]]), "numbers"),
        ((np.broadcast_to(CROP[0, 0], (1, MAX_SIDE + 1, 3)),), "too large"),
        ((np.broadcast_to(CROP[0, 0], (10_000, MAX_PIXELS // 10_000 + 1, 3)),), "too large"),
    ],
)
def test_wrong_arrays_are_explained(given, message):
    with pytest.raises(ValueError, match=message):
        as_crops(*given, color="rgb")


@pytest.mark.parametrize("given", [None, 3, b"bytes", {"a.png"}, {"a.png": 1}, [None], [[1, 2]]])
def test_wrong_types_are_explained(given):
    with pytest.raises(TypeError, match="uint8 array"):
        as_crops(given, color="rgb")


def test_wrong_options_are_explained():
    with pytest.raises(ValueError, match="arrays need color"):
        as_crops(CROP)
    with pytest.raises(ValueError, match="color must be"):
        as_crops(CROP, color="yuv")
    with pytest.raises(ValueError, match="box_format must be"):
        as_crops(FRAME, [], color="rgb", box_format="ltrb")
