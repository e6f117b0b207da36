"""The file of corrections. It names cameras, tracks and times, so it outlives a change of ids."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from selfreid.io import tables

SAME, DIFFERENT, NOT_A_PERSON = VERDICTS = "same person", "different people", "not a person"
_STRETCH = "camera", "track", "start", "end"
COLUMNS = "verdict", *_STRETCH, *(f"other_{name}" for name in _STRETCH)
MAX_ROWS = 100_000


class Stretch(NamedTuple):
    """A track between two times, both included, in seconds from the start of its footage."""

    camera: str
    track: int
    start: float = -math.inf
    end: float = math.inf


class Correction(NamedTuple):
    """A row of the file. It has two `stretches`, or one that is not a person."""

    row: int
    verdict: str
    stretches: tuple[Stretch, ...]


def read(path: str) -> list[Correction]:
    def is_header(cells: list[str]) -> bool:
        return set(COLUMNS[:3]) <= set(map(_word, cells))

    rows = tables.rows(path, is_header, f"the header {','.join(COLUMNS)}", ",;\t|")
    header = list(map(_word, next(rows)[1]))
    found: list[Correction] = []
    if missing := [name for name in COLUMNS if header.count(name) != 1]:
        raise ValueError(f"{path} must have one column named {missing[0]}")
    for row, cells in rows:
        if is_header(cells):  # of files that were joined end to end
            header = list(map(_word, cells))
            continue
        if len(found) == MAX_ROWS:
            raise ValueError(f"{path} has more than {MAX_ROWS:,} corrections")
        try:
            if len(cells) > len(header):
                raise ValueError(f"it has {len(cells)} cells, and the header has {len(header)}")
            found.append(_correction(row, dict(zip(header, cells, strict=False))))
        except ValueError as error:
            raise ValueError(f"{path}, row {row}: {error}") from None
    return found


def _word(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.casefold())


def _correction(row: int, cells: Mapping[str, str]) -> Correction:
    said, *values = (tables.original(cells.get(name, "")) for name in COLUMNS)
    verdicts = {_word(form): one for one in VERDICTS for form in (one, one.split()[0])}
    if (verdict := verdicts.get(_word(said))) is None:
        raise ValueError(f"the verdict must be {', '.join(map(repr, VERDICTS))}, not {said!r}")
    sides = [values[:4], values[4:]]
    if verdict == NOT_A_PERSON and any(sides.pop()):
        raise ValueError(f"{verdict!r} is said of one track: leave the other's cells empty")
    if not all(camera and track for camera, track, _, _ in sides):
        raise ValueError(f"{verdict!r} needs a camera and a track{' twice' * (len(sides) - 1)}")
    return Correction(row, verdict, tuple(_stretch(*side) for side in sides))


def _stretch(camera: str, track: str, start: str, end: str) -> Stretch:
    if not (whole := re.fullmatch(r"(\d{1,20})(?:[.,]0{1,2})?", track)):
        raise ValueError(f"a track is a whole number, not {track!r}")
    stretch = Stretch(camera, int(whole[1]), _seconds(start, -math.inf), _seconds(end, math.inf))
    if stretch.end < stretch.start:
        raise ValueError(f"the end, {end}, is before the start, {start}")
    return stretch


def _seconds(cell: str, empty: float) -> float:
    if cell and not re.fullmatch(r"-?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", cell):
        raise ValueError(f"a time is a number of seconds into the footage, not {cell!r}")
    return float(cell.replace(",", ".")) if cell else empty
