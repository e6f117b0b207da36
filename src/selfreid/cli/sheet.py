"""A picture of crops in rows, such as each probe beside its matches."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from selfreid.arrays import Bytes
from selfreid.cli import printable
from selfreid.cli.common import check_writable
from selfreid.io import storage

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont, ImageFont

PLAIN, RIGHT = "#d0d0d0", "#1a9641"
MAX_ROWS, MAX_COLUMNS = 300, 51

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_CROP = (64, 128)
_BORDER, _GAP, _LINE = 3, 8, 13
_STEP = (_CROP[0] + 2 * _BORDER + _GAP, _CROP[1] + 2 * _BORDER + 2 * _LINE + _GAP)


class Tile(NamedTuple):
    pixels: Bytes
    """(h, w, 3) RGB, of any size."""
    caption: str = ""
    """Up to two lines."""
    colour: str = PLAIN


def check(path: str, inputs: Iterable[str | None] = ()) -> None:
    """Refuse, before any long work, a name that `write` would refuse."""
    check_name(path)
    check_writable(path, inputs)


def check_name(path: str) -> None:
    if os.path.splitext(path)[1].lower() not in _FORMATS:
        raise ValueError(f"a picture's name must end in .png or .jpg, unlike {path}")


def shrunk(pixels: Bytes) -> Bytes:
    """A crop at the size that it is drawn, for callers that collect many."""
    from PIL import Image

    return np.asarray(Image.fromarray(pixels).resize(_CROP))


def write(path: str, rows: Sequence[Sequence[Tile]], title: str = "") -> None:
    """Draw the first `MAX_ROWS` rows, up to `MAX_COLUMNS` tiles each, and say if any are cut."""
    from PIL import Image, ImageDraw, ImageFont

    check(path)
    columns = max(map(len, rows), default=0)
    if len(rows) > MAX_ROWS or columns > MAX_COLUMNS:
        title += f" (cut to {MAX_ROWS} rows of {MAX_COLUMNS})"
        rows, columns = [row[:MAX_COLUMNS] for row in rows[:MAX_ROWS]], min(columns, MAX_COLUMNS)
    font = ImageFont.load_default(_LINE - 2)
    top = _GAP + (_LINE + _GAP if title else 0)
    width = _GAP + max(columns * _STEP[0], int(font.getlength(title)) + _GAP)
    picture = Image.new("RGB", (width, top + len(rows) * _STEP[1]), "white")
    draw = ImageDraw.Draw(picture)
    draw.text((_GAP, _GAP), title, "black", font)
    for row, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            x, y = _GAP + column * _STEP[0], top + row * _STEP[1]
            bottom = y + _CROP[1] + 2 * _BORDER
            picture.paste(tile.colour, (x, y, x + _STEP[0] - _GAP, bottom))
            picture.paste(Image.fromarray(shrunk(tile.pixels)), (x + _BORDER, y + _BORDER))
            for number, line in enumerate(tile.caption.split("\n", 1)):
                draw.text((x, bottom + number * _LINE), _fitted(line, font), "black", font)
    with storage.replacing(path) as file:
        picture.save(file, _FORMATS[os.path.splitext(path)[1].lower()])


def _fitted(line: str, font: FreeTypeFont | ImageFont) -> str:
    """`line`, less as much of its middle as keeps it under its tile."""
    line = short = printable(line)
    keep = min(len(line) // 2, 10)
    while keep > 1 and font.getlength(short) > _STEP[0] - 2:
        short = f"{line[:keep]}..{line[-keep:]}"
        keep -= 1
    return short
