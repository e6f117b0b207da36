"""One checked form for crops, whether they are files, arrays or boxes of a frame."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from selfreid._kernels import resize
from selfreid.arrays import Array, Bools, Bytes, Ints
from selfreid.io.images import files

# Whether a box holds its size (not its far corner), and its centre (not its near corner).
_BOX_FORMATS = {"xyxy": (False, False), "xywh": (True, False), "cxcywh": (True, True)}
# Boxes that all stay this close to zero are fractions of the frame, which may overshoot a little.
_NORMALISED_REACH = 1.5


class Crops(ABC):
    """A sequence of crops, whose pixels are read only when they are asked for."""

    __slots__ = ("_bgr", "_items")

    _items: Any  # one for each crop
    _bgr: bool

    def __len__(self) -> int:
        return len(self._items)

    @property
    def edges(self) -> Ints | None:
        """Where each lies in its frame, if they are boxes of one."""
        return None

    @abstractmethod
    def take(self, indices: Any) -> Crops:
        """The crops at these indices, without copying pixels."""

    @abstractmethod
    def _fill(self, items: Any, out: Bytes, usable: Bools) -> None: ...

    def resized(self, start: int, stop: int, size: tuple[int, int]) -> tuple[Bytes, Bools]:
        """Crops ``start:stop`` as planar RGB (n, 3, h, w), and which of them have any pixels."""
        items, (height, width) = self._items[start:stop], size
        out, usable = np.empty((len(items), 3, height, width), np.uint8), np.empty(len(items), bool)
        self._fill(items, out, usable)
        return out, usable


class _Boxes(Crops):
    """Places (left, top, right, bottom) in one frame."""

    __slots__ = ("_frame",)

    def __init__(self, frame: Bytes, places: Ints, bgr: bool) -> None:
        self._frame, self._items, self._bgr = frame, places, bgr

    @property
    def edges(self) -> Ints:
        return self._items

    def take(self, indices: Any) -> Crops:
        return _Boxes(self._frame, self._items[_listed(indices, len(self))], self._bgr)

    def _fill(self, items: Any, out: Bytes, usable: Bools) -> None:
        resize.boxes(self._frame, items, self._bgr, out, usable)


class _Pictures(Crops):
    """A stack of checked arrays, or a list of them, paths and PIL images, of any sizes."""

    __slots__ = ("_encoded",)

    def __init__(self, items: Bytes | list[Any], bgr: bool, encoded: bool = False) -> None:
        self._items, self._bgr, self._encoded = items, bgr, encoded

    def take(self, indices: Any) -> Crops:
        items = [self._items[i] for i in _listed(indices, len(self))]
        return _Pictures(items, self._bgr, self._encoded)

    def _fill(self, items: Any, out: Bytes, usable: Bools) -> None:
        if not self._encoded:
            resize.pictures(items, self._bgr, out, usable)
            return
        for i, item in enumerate(items):  # one decoded image in memory at a time
            pixels, bgr = (_decoded(item), False) if _is_encoded(item) else (item, self._bgr)
            resize.pictures([pixels], bgr, out[i : i + 1], usable[i : i + 1])


def as_crops(
    source: Any, boxes: Any = None, *, color: str | None = None, box_format: str = "xyxy"
) -> Crops:
    """Check a user's pictures. Files are not read yet, except a frame that comes with boxes.

    `source` is a path, a PIL image, an (h, w, 3) uint8 array, a list of any of these, or an
    (n, h, w, 3) array. With `boxes` (n, 4), it is one frame. `color` is the order of arrays'
    channels, "rgb" or "bgr"; files and PIL images know their own.
    """
    if color not in (None, "rgb", "bgr"):
        raise ValueError(f'color must be "rgb" or "bgr", not {color!r}')
    if boxes is not None:
        if type(source) is not np.ndarray and _is_encoded(source):
            source, color = _decoded(source), "rgb"
        frame = _pixels(source, color, "with boxes, the frame")
        return _Boxes(frame, box_edges(boxes, box_format, *frame.shape[:2]), color == "bgr")
    items = list(source) if type(source) is list else [source]
    if color and resize.are_plain(items, files.MAX_PIXELS):  # spared the slower tests below
        return _Pictures(items, color == "bgr")
    if hasattr(source, "__array__") and not isinstance(source, str):  # NumPy's str has both
        source = np.asarray(source)
        if source.ndim == 3:
            return _Pictures([_pixels(source, color, "a crop")], color == "bgr")
        if source.ndim != 1 or (source.dtype.kind not in "OU" and source.size):
            return _Pictures(_pixels(source, color, "crops", stacked=True), color == "bgr")
    elif isinstance(source, Crops):
        return source
    elif _is_encoded(source):
        source = [source]
    elif not isinstance(source, Iterable) or isinstance(source, bytes | Mapping | Set):
        kind = type(source).__name__
        raise TypeError(f"crops must be a list of paths, images or uint8 arrays, not {kind}")
    items, encoded = list(source), False
    for i, item in enumerate(items):
        if _is_encoded(item):
            encoded = True
        else:
            items[i] = _pixels(item, color, f"crop {i}")
    return _Pictures(items, color == "bgr", encoded)


def _is_encoded(item: Any) -> bool:
    """Whether it is a path or a PIL image, which cannot exist until Pillow has been imported."""
    pillow = sys.modules.get("PIL.Image")
    return isinstance(item, (str, os.PathLike, getattr(pillow, "Image", ())))


def _decoded(item: Any) -> Bytes:
    return files.read(item) if isinstance(item, str | os.PathLike) else files.decode(item)


def _pixels(given: Any, color: str | None, name: str, stacked: bool = False) -> Bytes:
    if not hasattr(given, "__array__"):
        raise TypeError(
            f"{name} must be a path, a PIL image or a uint8 array, not {type(given).__name__}"
        )
    pixels: Array = np.asarray(given)
    shape = pixels.shape
    if len(shape) != 3 + stacked or shape[-1] != 3:
        first = len(shape) > 2 and shape[-3] == 3
        raise ValueError(
            f"{name} must have shape ({'n, ' * stacked}height, width, 3), not {shape}"
            + first * ": move the channels last, with np.moveaxis(pixels, -3, -1)"
        )
    if pixels.dtype.char != "B":
        raise ValueError(f"{name} must be uint8, from 0 to 255, not {pixels.dtype}")
    if color is None:
        raise ValueError('arrays need color="rgb" or color="bgr" (OpenCV gives "bgr")')
    files.check_size(shape[-3], shape[-2])
    return pixels


def _listed(indices: Any, count: int) -> Ints:
    """Whatever NumPy takes as an index, as an array of positions."""
    return np.arange(count)[indices].reshape(-1)


def box_edges(
    boxes: Any, box_format: str, height: int = files.MAX_SIDE, width: int = files.MAX_SIDE
) -> Ints:
    """Checked boxes as (left, top, right, bottom): whole pixels, clipped to a frame's size."""
    if not isinstance(box_format, str) or box_format not in _BOX_FORMATS:
        raise ValueError(f"box_format must be one of {', '.join(_BOX_FORMATS)}, not {box_format!r}")
    try:
        given = np.asarray(boxes)
    except ValueError:
        raise ValueError(
            "boxes must be numbers of shape (n, 4), not rows of mixed lengths"
        ) from None
    if given.shape in ((0,), (4,)):
        given = given.reshape(-1, 4)
    if given.ndim != 2 or given.shape[1] != 4 or given.dtype.kind not in "iuf":
        raise ValueError(f"boxes must be numbers of shape (n, 4), not {given.dtype} {given.shape}")
    places = np.empty((len(given), 4), np.int64)
    exact = given.astype(np.float64, order="C")
    reach = resize.place(exact, *_BOX_FORMATS[box_format], height, width, places)
    if 0 < reach <= _NORMALISED_REACH < min(height, width) and given.dtype.kind == "f":
        raise ValueError(
            "boxes must be in pixels, but these look normalised to 0..1: "
            "multiply them by the frame's width and height"
        )
    return places
