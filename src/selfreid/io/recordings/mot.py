"""MOT text: ``frame,id,left,top,width,height,confidence,...``, frames and pixels counted from 1."""

from __future__ import annotations

import array
import os
import re
import stat
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.io import tables
from selfreid.io.storage import Path

MAX_BYTES = 1 << 30  # about 20 million rows
MAX_PER_FRAME = 5000
MAX_WHOLE = 2**53  # past which a float, and so many a tracker, cannot tell two ids apart
NO_TRACK = -1

_EXPECTED = "rows of frame,id,left,top,width,height"
# What a header may call each column, less case, punctuation, units and a leading "bb" or "box".
_NAMES = {
    "frame": "frame frameid frameno framenumber framenum frameidx frameindex",
    "id": "trackid trackerid track targetid objectid objid personid identity id",
    "left": "left x1 xmin xtl x",
    "top": "top y1 ymin ytl y",
    "width": "width w",
    "height": "height h",
    "right": "right x2 xmax xbr",
    "bottom": "bottom y2 ymax ybr",
    "confidence": "conf confidence score flag consider",
    "class": "class classid cls category categoryid",
}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Tracks(NamedTuple):
    """A file's boxes, in its own order, less those that it says to ignore."""

    path: str
    first_frame: int
    frames: Ints
    """Counted from 0."""
    ids: Ints
    """`NO_TRACK` where the file's is negative."""
    boxes: Floats
    """Left, top, width and height, with pixels counted from 0. NaN if under two pixels across."""
    kept: Bools
    """Which of the file's rows these are."""


def read(path: Path, first_frame: int = 1, only_class: int | None = None) -> Tracks:
    """Read a tracker's output, or ground truth.

    A seventh column of zeros and ones is ground truth's, where 0 means ignore. The eighth is a
    class if there are under ten; with ten it is a place in the world, unless `only_class` is given.
    """
    name = os.fspath(path)
    wholes, reals, classed = array.array("q"), array.array("f"), False
    for line, row in _rows(name):
        if row[0] < first_frame:
            raise ValueError(
                f"{name}, line {line}: frame {row[0]:.0f} is before the first, {first_frame}"
                + (row[0] == 0) * ": if frames are counted from 0, give --first-frame 0"
            )
        wholes.extend((line, int(row[0]) - first_frame, max(int(row[1]), NO_TRACK)))
        reals.extend([*row, 1, 1][2:8])
        classed = classed or len(row) in (8, 9)
    lines, frames, ids = np.frombuffer(wholes, np.int64).reshape(-1, 3).T
    values = np.frombuffer(reals, np.float32).reshape(-1, 6)
    if not len(values):  # the camera saw nobody
        return Tracks(name, first_frame, frames, ids, values[:, :4], np.ones(0, bool))

    flags, classes = values[:, 4], values[:, 5]
    kept = flags != 0 if set(np.unique(flags)) == {0, 1} else np.ones(len(flags), bool)
    if classed or only_class is not None:
        kept &= _of_class(name, classes, kept, only_class)
    boxes = values[kept, :4]
    if (ids[kept] == NO_TRACK).all():
        raise ValueError(f"{name} holds detections, with no track ids: run a tracker on them first")
    if not (np.abs(boxes) > 1.5).any():
        raise ValueError(f"{name}: boxes must be in pixels, but these look normalised to 0..1")
    _refuse_repeats(name, lines[kept], frames[kept], ids[kept])
    if np.unique(frames, return_counts=True)[1].max() > MAX_PER_FRAME:
        raise ValueError(f"{name} has a frame of more than {MAX_PER_FRAME:,} boxes")
    boxes[~(boxes[:, 2:] >= 2).all(axis=1)] = np.nan
    boxes[:, :2] -= 1
    return Tracks(name, first_frame, frames[kept], ids[kept], boxes, kept)


def write(file: BinaryIO, tracks: Tracks, ids: Ints) -> None:
    """Write the rows of `tracks` again, separated by commas, with `ids` in place of their own."""
    rows = (row for kept, (_, row) in zip(tracks.kept, _rows(tracks.path), strict=False) if kept)
    for old, new in zip(tracks.ids, ids, strict=True):
        row = next(rows, None)
        if row is None or max(row[1], NO_TRACK) != old:
            raise ValueError(f"{tracks.path} has changed since it was read")
        row[1] = float(new)
        file.write(",".join(repr(value).removesuffix(".0") for value in row).encode() + b"\n")


def _of_class(name: str, classes: Array, kept: Bools, wanted: int | None) -> Bools:
    found = np.unique(classes[kept])
    whole = (found == np.rint(found)).all()
    listed = ", ".join(f"{value:g}" for value in found[:10])
    if wanted is None:
        if whole and len(found) > 1:
            raise ValueError(
                f"{name} has the classes {listed} in its eighth column: "
                "say which is people with --class (1 in MOTChallenge, 0 in COCO)"
            )
        return kept
    if not whole or abs(wanted) > MAX_WHOLE or wanted not in found:
        raise ValueError(f"{name} has no class {wanted} in its eighth column, which holds {listed}")
    return classes == wanted


def _refuse_repeats(name: str, lines: Ints, frames: Ints, ids: Ints) -> None:
    order = np.lexsort((frames, ids))
    lines, frames, ids = lines[order], frames[order], ids[order]
    repeats = np.flatnonzero((np.diff(ids) == 0) & (np.diff(frames) == 0) & (ids[1:] != NO_TRACK))
    if len(repeats):
        at = repeats[0]
        raise ValueError(
            f"{name}, lines {lines[at]} and {lines[at + 1]}: track {ids[at]} is twice in one frame"
        )


def _rows(name: str) -> Iterator[tuple[int, list[float]]]:
    """Each line's number, and its values in MOT's order."""
    status = os.stat(name)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{name} is not a file")
    if status.st_size > MAX_BYTES:
        raise ValueError(f"{name} is over {MAX_BYTES:,} bytes: cut the recording into parts")
    if not status.st_size:
        return
    table = tables.rows(name, _begins, _EXPECTED)
    top, first = next(table)
    header = None if _is_data(first) else first
    columns, corners = _columns(header, f"{name}, line {top}") if header else (None, False)
    numbers, width = _Numbers(name), None
    for line, cells in table if header else chain([(top, first)], table):
        if cells == header:  # files joined end to end
            continue
        if columns:
            cells = [*cells, *[""] * (max(columns) + 1 - len(cells))]
            cells = [cells[column] if column >= 0 else "1" for column in columns]
        if len(cells) < 6:
            raise ValueError(f"{name}, line {line} has {len(cells)} values: expected {_EXPECTED}")
        if len(cells) != (width := width or len(cells)):
            raise ValueError(f"{name}, line {line} has {len(cells)} values, after rows of {width}")
        row = numbers.parse(cells, line)
        if corners:
            row[4:6] = round(row[4] - row[2], 6), round(row[5] - row[3], 6)
        yield line, row
    numbers.finish()


def _begins(cells: list[str]) -> bool:
    return _is_data(cells) or (len(cells) >= 6 and _find("frame", cells) >= 0)


def _is_data(cells: list[str]) -> bool:
    """Whether it is mostly numbers, so that a damaged first row is not skipped as a title."""
    count = sum(re.fullmatch(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?", c) is not None for c in cells)
    return count >= 4 and 2 * count > len(cells)


def _find(column: str, header: list[str]) -> int:
    bare = [re.sub(r"\(.*|[^a-z0-9]", "", cell.lower()) for cell in header]
    bare = [re.sub("^(bbox|bb|box)", "", cell) for cell in bare]
    return next((bare.index(word) for word in _NAMES[column].split() if word in bare), -1)


def _columns(header: list[str], place: str) -> tuple[list[int], bool]:
    """Where each of MOT's columns is, and whether boxes are given by their far corners."""
    at = {column: _find(column, header) for column in _NAMES}
    corners = at["width"] < 0 <= at["right"]
    needed = [
        "frame",
        "id",
        "left",
        "top",
        *(("right", "bottom") if corners else ("width", "height")),
    ]
    if missing := [column for column in needed if at[column] < 0]:
        raise ValueError(f"{place}: the header has no column for {' or '.join(missing)}")
    rest = [at["confidence"], at["class"]]
    while rest and rest[-1] < 0:
        rest.pop()
    return [at[column] for column in needed] + rest, corners


class _Numbers:
    """Reads cells with decimal points or commas, and refuses what may be thousands."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._doubt: str | None = None  # about the first cell such as 1,234
        self._point: str | None = None  # about the first with a point
        self._decimal_commas = False

    def parse(self, cells: list[str], line: int) -> list[float]:
        try:
            row = list(map(float, cells))
        except ValueError:
            row = [self._number(cell, line, column) for column, cell in enumerate(cells)]
        if not self._point and (cell := next((cell for cell in cells if "." in cell), None)):
            self._point = _doubtful(f"{self._name}, line {line}", cell)
        for column, what in enumerate(("frame", "id")):
            if not (row[column].is_integer() and abs(row[column]) < MAX_WHOLE):
                raise ValueError(
                    f"{self._name}, line {line}: the {what} must be a whole number under "
                    f"{MAX_WHOLE:.0e}, not {cells[column]!r}"
                )
        return row

    def finish(self) -> None:
        if doubt := self._point if self._decimal_commas else self._doubt:
            raise ValueError(doubt)

    def _number(self, cell: str, line: int, column: int) -> float:
        place = f"{self._name}, line {line}"
        if not cell and column >= 6:
            return -1.0
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            raise ValueError(f"{place}: {cell[:40]!r} is not a number") from None
        if _GROUPED.fullmatch(cell):
            doubt = _doubtful(place, cell)
            if column < 2:
                raise ValueError(doubt)
            self._doubt = self._doubt or doubt
        elif "," in cell:
            self._decimal_commas = True
        return value


def _doubtful(place: str, cell: str) -> str:
    return f"{place}: {cell[:40]!r} may be thousands or decimals: save plain numbers"
