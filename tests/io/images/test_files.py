import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from selfreid.io.images import as_crops, is_image, read

RGB = np.random.default_rng(0).integers(0, 256, (40, 24, 3), np.uint8)
GREY = RGB[..., 0]


def saved(image, path, **options):
    image.save(path, **options)
    return read(path)


@pytest.mark.parametrize("name", ["a.png", "a.BMP", "a.tif", "a.ppm"])
def test_lossless_formats(tmp_path, name):
    np.testing.assert_array_equal(saved(Image.fromarray(RGB), tmp_path / name), RGB)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("grey", [GREY, GREY.astype(np.uint16) * 257])
def test_grey_in_8_and_16_bits(tmp_path, name, grey):
    if name == "a.pgm" and grey.dtype == np.uint16:
        grey = grey.astype(np.int32)  # the form in which older Pillows write a 16-bit PGM
    np.testing.assert_array_equal(
        saved(Image.fromarray(grey), tmp_path / name), np.dstack([GREY] * 3)
    )


def test_palette(tmp_path):
    image = Image.fromarray(RGB // 128 * 255).quantize(8)
    np.testing.assert_array_equal(saved(image, tmp_path / "a.gif"), RGB // 128 * 255)


def test_transparent_pixels_are_white(tmp_path):
    alpha = np.where(GREY > 99, 255, 0).astype(np.uint8)
    shown = saved(Image.fromarray(np.dstack([RGB, alpha])), tmp_path / "a.png")
    np.testing.assert_array_equal(shown, np.where(alpha[..., None], RGB, 255))


def test_cmyk(tmp_path):
    image = Image.new("RGB", (16, 16), (200, 40, 90)).convert("CMYK")
    np.testing.assert_allclose(saved(image, tmp_path / "a.JPG")[8, 8], (200, 40, 90), atol=3)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_exif_rotation(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored = saved(Image.fromarray(RGB), tmp_path / name)
    shown = saved(Image.fromarray(RGB), tmp_path / name, exif=exif)
    np.testing.assert_array_equal(shown, np.rot90(stored, -1))


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.bmp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.8])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    Image.fromarray(RGB).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(ValueError, match=name):
        read(path)


@pytest.mark.parametrize("size", [(9000, 9000), (70_000, 1), (60_000, 60_000)])
def test_a_huge_image_is_refused_by_its_header(tmp_path, size):
    path = tmp_path / "huge.bmp"
    Image.fromarray(RGB).save(path)
    header = bytearray(path.read_bytes())
    struct.pack_into("<ii", header, 18, *size)
    path.write_bytes(header)
    with pytest.raises(ValueError, match=r"huge\.bmp.*too large"):
        read(path)


def test_float_pixels_are_refused(tmp_path):
    with pytest.raises(ValueError, match="floating-point"):
        saved(Image.fromarray(np.float32(GREY)), tmp_path / "a.tif")


def test_litter_is_not_an_image():
    assert all(map(is_image, ["a.JPG", "x/a.jpg.jpg", "a.bmp", ".hidden/a.png"]))
    assert not any(map(is_image, ["Thumbs.db", ".DS_Store", "x/._a.jpg", "jpg", "a.txt"]))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_colour_profile_is_applied_unless_it_is_damaged(tmp_path, mode):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    red, blue = [204, 51, 0], [0, 51, 204]
    for profile, shown in ((srgb, red), (swapped, blue), (srgb[:90], red)):
        picture = Image.new("RGB", (4, 4), tuple(red)).convert(mode)
        picture.save(path := tmp_path / "tagged.png", icc_profile=profile)
        assert read(path)[0, 0].tolist() == pytest.approx(shown, abs=2)


def test_one_path_out_of_an_array_of_paths(tmp_path):
    Image.new("RGB", (4, 8), "red").save(tmp_path / "crop.png")
    pixels, usable = as_crops(np.str_(tmp_path / "crop.png")).resized(0, 1, (8, 4))
    assert usable.all() and pixels[0, :, 0, 0].tolist() == [255, 0, 0]
