"""A tracker's boxes, read from any of its forms and written as MOT text.

MOT text is ``frame,id,left,top,width,height,confidence,...``, with frames and pixels from 1.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

from selfreid.arrays import UNTRACKED, Array, Bools, Floats, Ints
from selfreid.io.recordings import choice, folders, layouts, table
from selfreid.io.recordings.frames import Folder, Footage
from selfreid.io.recordings.table import Table
from selfreid.io.storage import Path

MAX_PER_FRAME = 5000
MAX_WHOLE = 2**53  # past which a float cannot tell two whole numbers apart
NO_TRACK = -1
_Kept: TypeAlias = "Bools | slice"
_ROWS = 50_000  # written at a time


class Tracks(NamedTuple):
    """One camera's boxes of people, in the file's own order."""

    path: str
    first_frame: int
    frames: Ints
    """Positions in the footage, from 0."""
    ids: Ints
    """The file's own, or their ranks if any is too large; `NO_TRACK` for a box in no track."""
    boxes: Floats
    """Left, top, width and height, in the footage's pixels from 0. NaN if under two across."""
    rows: Array
    """The same as MOT's columns, float64, to be written again with other ids."""
    large_ids: Sequence[int] = ()
    """The file's id for each rank, if `ids` holds ranks."""
    files: Sequence[str] = ()
    camera: str | None = None
    """What the file calls the camera, if it has room for several."""
    size: tuple[int, int] | None = None
    """The width and height that the boxes were scaled from."""
    stride: int = 1
    listed: tuple[Ints, int] | None = None
    """Each row's place among so many of the source's, unless they are all of them, in order."""

    def own_id(self, row: int) -> int:
        """The row's track id, as the file has it."""
        track = int(self.ids[row])
        return self.large_ids[track] if self.large_ids and track != NO_TRACK else track


def read(
    path: Path,
    first_frame: int | None = None,
    only_class: int | str | None = None,
    *,
    camera: str | None = None,
    truth: bool = False,
    footage: Footage | None = None,
    size: tuple[int, int] | None = None,
    stride: int = 1,
    parsed: dict[str, Table] | None = None,
) -> Tracks:
    """Read a tracker's output, or ground truth, from a file or a folder.

    `first_frame` is by default that of the file's format. `camera` chooses among several in one
    file, and `truth` says that the file is ground truth. The tracker saw every `stride`th frame of
    `footage`, at a `size` of (width, height). `parsed` keeps tables for the next camera.
    """
    source = _table(name := os.fspath(path), first_frame, footage, {} if parsed is None else parsed)
    layout = source.layout
    stem = None if footage is None else os.path.splitext(os.path.basename(footage.path))[0]
    chosen, own_camera = choice.of_camera(source, [one for one in (camera, stem) if one])
    chosen = choice.of_class(source, choice.not_ignored(source, chosen, truth), only_class)
    kept: _Kept = slice(None) if chosen.all() else chosen  # a slice copies no column
    first = layout.first_frame if first_frame is None else first_frame
    lines, counts = source.lines[kept], _frames(source, kept, first, stride)
    ids, large_ids = _ids(source, kept)

    size = (1, 1) if layout is layouts.ULTRALYTICS else size
    own = _boxes(source, kept)
    with np.errstate(all="ignore"):
        boxes = own - np.array([1, 1, 0, 0]) * (layout.first_pixel if size != (1, 1) else 0)
        if size and len(boxes):
            if footage is None:
                raise ValueError(f"{name}: its boxes are not in pixels, and need their footage")
            boxes *= np.tile(np.divide(footage.size, size), 2)
        if layout.first_pixel == 0 or size == (1, 1):
            own = np.round((boxes if size == (1, 1) else own) + np.array([1, 1, 0, 0]), 3)
        boxes = boxes.astype(np.float32, order="C")
    if len(boxes) and not (np.abs(boxes) > 1.5).any():
        raise ValueError(
            f"{name}: boxes must be in pixels, but these look normalised to 0..1: give --size 1x1"
        )
    boxes[~(boxes[:, 2:] >= 2).all(axis=1)] = np.nan

    written = counts + (1 if first_frame is None else first_frame)
    rows = np.vstack([written, ids, own.T, *_rest(source, kept)]).T
    # Ultralytics reads the last frame of each stride; a plain loop reads the first.
    frames = counts * stride + (stride - 1) * (layout is layouts.ULTRALYTICS)
    tracks = Tracks(
        name, first, frames, ids, boxes, rows, large_ids, source.files, own_camera, size, stride
    )
    _check(source, lines, tracks)
    return tracks._replace(listed=_listed(source, chosen))


def write(file: BinaryIO, tracks: Tracks, ids: Ints) -> None:
    """Write the rows of `tracks` as MOT text, with `ids` in place of their own."""
    if len(ids) != len(tracks.rows):
        raise ValueError(f"{tracks.path} has {len(tracks.rows):,} rows, not {len(ids):,}")
    for start in range(0, len(ids), _ROWS):
        columns = list(tracks.rows[start : start + _ROWS].T)
        columns[1] = np.asarray(ids[start : start + _ROWS])
        lines = map(",".join, zip(*map(_spelled, columns), strict=True))
        file.write(("\n".join(lines) + "\n").encode())


def _spelled(column: Array) -> list[str]:
    distinct, which = np.unique(column, return_inverse=True)
    words = [repr(value).removesuffix(".0") for value in distinct.tolist()]
    return np.array(words, object)[which].tolist()


def _table(
    name: str, first: int | None, footage: Footage | None, parsed: dict[str, Table]
) -> Table:
    mode = os.stat(name).st_mode
    if stat.S_ISDIR(mode) and isinstance(footage, Folder):
        return folders.read(name, footage.numbered(1 if first is None else first))
    if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
        raise ValueError(f"{name} is not a file")
    if name not in parsed:
        parsed[name] = folders.read(name, {}) if stat.S_ISDIR(mode) else table.read(name)
    return parsed[name]


def _listed(source: Table, chosen: Bools) -> tuple[Ints, int] | None:
    if source.files == [source.path]:
        return None if chosen.all() else (np.flatnonzero(chosen), len(chosen))
    # A folder was written by frame, but is read by name, which puts 10 before 9.
    order = np.lexsort((source.column("frame"), source.column("camera")))
    return np.argsort(order)[chosen], len(chosen)


def _frames(source: Table, kept: _Kept, first: int, stride: int) -> Ints:
    """How many frames the tracker had seen before each row's."""
    frames = source.column("frame")[kept]
    whole = (frames == np.rint(frames)) & (np.abs(frames) < MAX_WHOLE // stride)
    for row in np.flatnonzero(~whole | (frames < first))[:1]:
        place, frame = source.place(source.lines[kept][row]), float(frames[row])
        if not whole[row]:
            raise ValueError(
                f"{place}: the frame must be a whole number under {MAX_WHOLE // stride:.0e}, "
                f"not {frame:g}"
            )
        raise ValueError(
            f"{place}: frame {frame:.0f} is before the first, {first}"
            + (frame == 0) * ": if frames are counted from 0, give --first-frame 0"
        )
    return frames.astype(np.int64) - first


def _ids(source: Table, kept: _Kept) -> tuple[Ints, list[int]]:
    """The `ids` and `large_ids` of `Tracks`."""
    words, codes = source.words("id"), source.column("id")[kept].astype(int)
    own = [NO_TRACK] * len(words)
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        if (track := _id(word := words[code])) is None:
            place = source.place(source.lines[kept][np.argmax(codes == code)])
            if table.GROUPED.fullmatch(word):
                raise table.doubtful(place, word)
            raise ValueError(
                f"{place}: the id must be a whole number of up to 64 bits, written in full, "
                f"not {word[:40]!r}"
            )
        own[code] = track
    large = sorted(set(own) - {NO_TRACK}) if max(own, default=0) >= 2**63 else []
    ranks = {track: rank for rank, track in enumerate(large)}
    return np.array([ranks.get(track, track) for track in own], np.int64)[codes], large


def _id(word: str) -> int | None:
    """An id's exact value, or None if it is no whole number or has been rounded, as 1.2E+15 has."""
    if word.lower() in layouts.MISSING:
        return NO_TRACK
    if word.isdecimal() and len(word) <= 20:
        return None if int(word) > UNTRACKED else NO_TRACK if int(word) == UNTRACKED else int(word)
    with suppress(InvalidOperation):
        value = Decimal(word.replace(",", "."))
        exact = value.is_finite() and int(value.as_tuple().exponent) <= 0
        if exact and value < MAX_WHOLE and value == value.to_integral_value():
            return None if table.GROUPED.fullmatch(word) else int(max(value, Decimal(NO_TRACK)))
    return None


def _boxes(source: Table, kept: _Kept) -> Array:
    """Left, top, width and height, in the file's own units."""

    def columns(*roles: str) -> Array:
        return np.stack([source.column(role)[kept] for role in roles]).T

    with np.errstate(all="ignore"):
        if "right" in source.layout.roles:
            near = columns("left", "top")
            return np.hstack([near, np.round(columns("right", "bottom") - near, 6)])
        if "left" in source.layout.roles:
            return columns("left", "top", "width", "height")
        size = columns("width", "height")
        return np.hstack([np.round(columns("centre_x", "centre_y") - size / 2, 9), size])


def _rest(source: Table, kept: _Kept) -> list[Array]:
    """MOT's columns after the box. All are numbers, so that any reader of MOT text takes them."""
    roles, ones = source.layout.roles, np.ones(len(source.lines[kept]))
    if source.layout.kind == "MOT":
        return [
            source.values[kept, c] if roles[c] == "other" else -ones for c in range(6, len(roles))
        ]
    scores = [source.column(role)[kept] for role in ("confidence", "flag") if role in roles][:1]
    if source.layout.kind != "named":
        return [*(scores or [ones]), -ones, -ones, -ones]
    return [*(scores or [ones]), source.column("class")[kept]] if "class" in roles else scores


def _check(source: Table, lines: Ints, tracks: Tracks) -> None:
    if not len(lines):  # the camera saw nobody
        return
    if (tracks.ids == NO_TRACK).all():
        raise ValueError(
            f"{tracks.path} holds detections, with no track ids: run a tracker on them first"
        )
    order = np.lexsort((tracks.ids, tracks.frames))
    frames, ids = tracks.frames[order], tracks.ids[order]
    repeats = (np.diff(ids) == 0) & (np.diff(frames) == 0) & (ids[1:] != NO_TRACK)
    for at in np.flatnonzero(repeats)[:1]:
        first, second = (source.place(lines[row]) for row in order[at : at + 2])
        raise ValueError(
            f"{first} and {second.removeprefix(tracks.path + ', ')}: "
            f"track {tracks.own_id(order[at])} is twice in one frame"
        )
    if (frames[MAX_PER_FRAME:] == frames[:-MAX_PER_FRAME]).any():
        raise ValueError(f"{tracks.path} has a frame of more than {MAX_PER_FRAME:,} boxes")
