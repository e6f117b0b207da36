"""Image files and PIL images as RGB arrays."""

from __future__ import annotations

import io
import os
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from selfreid._kernels import resize
from selfreid.arrays import Bytes

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageCms import ImageCmsTransform

    from selfreid.io.storage import Path

MAX_PIXELS = 80_000_000
MAX_SIDE = resize.MAX_SIDE
_LIMITS = f"the limits are {MAX_PIXELS:,} pixels and {MAX_SIDE:,} a side"

# Pillow knows many more formats, some of which it reads by running another program.
_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "PPM": (".ppm", ".pgm", ".pnm"),
    "GIF": (".gif",),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
}
_SUFFIXES = sum(_FORMATS.values(), ())


def is_image(path: Path) -> bool:
    """Whether the name is an image's. Hidden files, such as macOS's ``._x.jpg``, are not."""
    name = os.path.basename(path).lower()
    return name.endswith(_SUFFIXES) and not name.startswith(".")


def check_size(height: int, width: int) -> None:
    """Refuse an image that is past the limits."""
    if height * width > MAX_PIXELS or height > MAX_SIDE or width > MAX_SIDE:
        raise ValueError(f"an image of {width} x {height} is too large: {_LIMITS}")


def read(path: Path) -> Bytes:
    """A file's picture as a viewer shows it: (h, w, 3) RGB."""
    from PIL import Image, UnidentifiedImageError

    with open(path, "rb") as file:
        try:
            return decode(Image.open(file, formats=tuple(_FORMATS)))
        except UnidentifiedImageError:
            problem = f"it is damaged, or none of {', '.join(_FORMATS)}"
        except Image.DecompressionBombError:
            problem = f"it is too large: {_LIMITS}"
        except Exception as error:  # each of Pillow's decoders has errors of its own
            problem = str(error)
    raise ValueError(f"cannot read the image {os.fspath(path)}: {problem}")


def decode(image: Image) -> Bytes:
    """A PIL image as (h, w, 3) RGB: upright, in 8-bit sRGB, and over white where transparent."""
    from PIL import ExifTags, Image, ImageOps

    check_size(image.height, image.width)
    if image.mode == "F":
        raise ValueError("the image has floating-point pixels; 8 or 16 bits are expected")
    profile = image.info.get("icc_profile")
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if isinstance(profile, bytes) and image.mode in ("P", "RGB", "RGBA", "CMYK"):
        mode = "RGBA" if image.has_transparency_data else "CMYK" if image.mode == "CMYK" else "RGB"
        if transform := _to_srgb(profile, mode):
            image = transform.apply(image.convert(mode))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@lru_cache(8)
def _to_srgb(profile: bytes, mode: str) -> ImageCmsTransform | None:
    """None for sRGB itself, and for a damaged profile, which viewers ignore too."""
    from PIL import ImageCms

    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        target = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(source, target, mode, mode.replace("CMYK", "RGB"))
    except ImageCms.PyCMSError:
        return None
