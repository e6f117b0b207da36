"""Trackers' output as a text file for each frame: Ultralytics' labels, and DeepStream's KITTI."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice

from selfreid.io import tables
from selfreid.io.recordings import layouts
from selfreid.io.recordings.table import Table

_NAME = re.compile(r"(.*?)[_-]?([0-9]+)", re.DOTALL)  # the video or stream, and the frame
_DEEPSTREAM_NAME = re.compile(r"[0-9]{2,}_[0-9]{3,}_[0-9]{6,}")
# A label, an id unless untracked, three unused values, the corners, seven unused, a confidence.
_KITTI = re.compile(
    r"(.*?)(?: (-?\d+))? -?\d+\.\d+ -?\d -?\d+\.\d+((?: \S+){4})(?: \S+){7}( \S+)?.*"
)
_POSES = (39, 56)  # values before the confidence: a class, a box, and 17 points of two or three


def read(path: str, stills: Mapping[str, int]) -> Table:
    """A folder's rows. `stills` is the frame of each image, for files that are named after one."""
    folder = inner if os.path.isdir(inner := os.path.join(path, "labels")) else path
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    found = {
        os.path.join(folder, name): source
        for name in names
        if name.lower().endswith(".txt") and (source := _source(name[:-4], stills))
    }
    if names and not found:
        raise ValueError(
            f"{path} is a folder, but not of a text file for each frame: name the MOT file"
        )
    if sum(map(os.path.getsize, found)) > tables.MAX_BYTES:
        raise ValueError(f"{path} is over {tables.MAX_BYTES:,} bytes: cut it into parts")

    rows = [(file, number, line) for file in found for number, line in _lines(file)]
    named = found and all(_DEEPSTREAM_NAME.match(os.path.basename(file)) for file in found)
    convert: Callable[[str], list[str]]
    if named and (not rows or _KITTI.fullmatch(" " + rows[0][2])):
        layout, convert = layouts.DEEPSTREAM, _deepstream
    else:
        layout, convert = layouts.ULTRALYTICS, _ultralytics_reader([line for *_, line in rows])
    table = Table(path, layout, "\t")
    table.files = list(found)
    table.place = lambda row: "{}, line {}".format(*rows[row - 1])
    for camera, _ in found.values():
        table.codes["camera"][camera]  # a stream in which nobody was seen is still there

    def converted() -> Iterator[str]:
        for row, (file, _, line) in enumerate(rows, 1):
            try:
                cells = convert(line)
            except ValueError:
                raise ValueError(
                    f"{table.place(row)} is not a row as {layout.kind} writes them: {line[:60]!r}"
                ) from None
            yield "\t".join([*found[file], *cells])

    lines = converted()
    return table.fill(iter(lambda: list(islice(lines, 10_000)), []))


def _source(stem: str, stills: Mapping[str, int]) -> tuple[str, str] | None:
    """The camera and the frame that a file is for."""
    if stem in stills:
        return "images", str(stills[stem])
    found = _NAME.fullmatch(stem)
    return (re.sub(r'[\s"#]', "_", found[1]) or "images", found[2]) if found else None


def _lines(file: str) -> list[tuple[int, str]]:
    """Those that are not empty, with their numbers, and with single spaces."""
    if not os.path.isfile(file):
        raise ValueError(f"{file} is not a file")
    lines = [" ".join(line.split()) for block in tables.blocks(file) for line in block]
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def _deepstream(line: str) -> list[str]:
    if not (found := _KITTI.fullmatch(" " + line.replace('"', ""))):
        raise ValueError(line)
    label, track, corners, confidence = found.groups()
    return [track or "-1", *corners.split(), confidence or "1", label or "?"]


def _ultralytics_reader(lines: list[str]) -> Callable[[str], list[str]]:
    """A row is a class, a box or outline, a confidence if asked for, and an id if it is tracked.

    Nothing says which of the last two are there, so the rows that end in an id settle it.
    """
    widths = [line.count(" ") + 1 for line in lines]
    least, most = min(widths, default=5), max(widths, default=5)
    fixed = next((base for base in (5, *_POSES) if base <= least and most <= base + 2), None)
    ends = [line.rpartition(" ")[2] for line in lines]
    # A confidence or a coordinate may be exactly 1, but no more.
    tracked = [w for w, end in zip(widths, ends, strict=True) if end.isdecimal() and end > "1"]
    tracked = tracked or [width for width, end in zip(widths, ends, strict=True) if end == "1"]
    if fixed and (most == fixed + 2 or not tracked):
        scored = most > fixed
    elif fixed:
        scored = any("." in end for w, end in zip(widths, ends, strict=True) if w > fixed)
    else:
        scored = bool(tracked) and tracked[0] % 2 == 1
    return partial(_ultralytics, fixed, scored)


def _ultralytics(fixed: int | None, scored: bool, line: str) -> list[str]:
    cells = line.split()
    track = cells.pop() if (len(cells) - scored - (fixed or 1)) % 2 else "-1"
    confidence = cells.pop() if scored and cells else "1"
    if len(cells) < 5 or len(cells) != (fixed or len(cells)):
        raise ValueError(line)
    box, values = cells[1:5], [float(cell) for cell in cells[1 : 5 if fixed else None]]
    if not all(-1 <= value <= 2 for value in values):
        raise ValueError(line)
    if len(values) > 4 and not fixed:
        xs, ys = values[::2], values[1::2]
        low, high = (min(xs), min(ys)), (max(xs), max(ys))
        centre = [(a + b) / 2 for a, b in zip(low, high, strict=True)]
        box = list(map(str, [*centre, high[0] - low[0], high[1] - low[1]]))
    return [track, *box, confidence, cells[0]]
