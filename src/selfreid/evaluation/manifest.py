"""The manifest: a table with the columns path, id and, optionally, camera, time and split."""

from __future__ import annotations

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

from selfreid.evaluation import stamps
from selfreid.io import tables

_SPELLINGS = {
    "path": ("path", "file", "filename", "filepath", "image", "imagepath"),
    "id": ("id", "person", "personid", "pid", "identity"),
    "camera": ("camera", "cameraid", "cam", "camid"),
    "time": ("timestamp", "datetime", "time", "times", "seconds"),
    "split": ("split", "subset", "partition", "role"),
}
_ROLES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["query", "probe"], "probe"),
    "gallery": "gallery",
}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_NUMBER = re.compile(r"\+?(\d+)(?:[.,]0+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ROUNDED = re.compile(r"\d[.,]\d+e\+\d+", re.IGNORECASE)


def read(path: Path) -> tuple[list[str], list[str], Any, Any, Any]:
    """The image files and their ids; then their cameras, times and roles, or None for each."""
    # Spaces do not separate: they occur in paths, and would make a header of "Person image list".
    rows = tables.rows(path, _is_header, "a header such as path,id,camera", ",;\t|")
    line, header = next(rows)
    width, lines, cells = len(header), [], []
    with naming(path):
        columns = _columns(header, line)
        for line, row in rows:
            if len(row) > width:
                raise RowError(line, f"{len(row)} cells under {width} headings")
            if row != header:  # as where manifests are joined end to end
                lines.append(line)
                cells += row
                cells += [""] * (width - len(row))
        if not lines:
            raise ValueError(f"{path} lists no images")
        table = {name: cells[column::width] for name, column in columns.items()}
        times = _optional(path, "time", table, lines, stamps.reader())
        if times and stamps.may_be_days(times):
            problem = "the times may be a spreadsheet's days: write dates, or seconds from 0"
            _ignored(path, RowError(lines[0], problem))
            times = None
        return (
            files(path.parent, table["path"], lines),
            _labels("id", table["id"], lines),
            _labels("camera", table["camera"], lines) if "camera" in table else None,
            times,
            _optional(path, "split", table, lines, _role),
        )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before that of a bad row."""
    try:
        yield
    except RowError as error:
        raise ValueError(f"{path}, {error}") from None


class RowError(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _is_header(cells: list[str]) -> bool:
    headings = set(map(_plain, cells))
    return all(headings.intersection(_SPELLINGS[name]) for name in ("path", "id"))


def _columns(header: list[str], line: int) -> dict[str, int]:
    headings = [_plain(cell) for cell in header]
    columns = {}
    for name, spellings in _SPELLINGS.items():
        fits = [i for i, heading in enumerate(headings) if heading in spellings]
        if name in ("time", "split"):  # a table may well have a role beside its split
            fits = sorted(fits, key=lambda i: spellings.index(headings[i]))[:1]
        if len(fits) > 1:
            rivals = " and ".join(repr(header[i]) for i in fits[:2])
            raise RowError(line, f"both {rivals} could be the {name} column: rename one")
        if fits:
            columns[name] = fits[0]
    # Overlooking the cameras would turn the same-camera rule off, and flatter every score.
    if "camera" not in columns:
        for cell, heading in zip(header, headings, strict=True):
            if "cam" in heading:
                raise RowError(line, f"if {cell!r} is the camera column, name it camera")
    return columns


def files(root: Path, cells: list[str], lines: Sequence[int]) -> list[str]:
    """The absolute path of the file that each cell names, refusing one that is named twice."""
    cells = [cell.replace("\\", "/") for cell in cells]
    listed: dict[str, str] = {}
    for folder, count in Counter(cell[: cell.rfind("/") + 1] for cell in cells).items():
        listed |= _listed(root, folder, 8 * count)
    found = [listed.get(cell) or _file(root, cell, n) for cell, n in zip(cells, lines, strict=True)]
    if len(set(found)) < len(found):
        first: dict[str, int] = {}
        again = next(row for row, file in enumerate(found) if first.setdefault(file, row) != row)
        raise RowError(lines[again], f"{cells[again]} is listed twice")
    return found


def _listed(root: Path, folder: str, most: int) -> dict[str, str]:
    """Some files of a folder, by the cell that names each. This is quicker than asking for each."""
    with suppress(OSError, ValueError), os.scandir(os.path.abspath(root / folder)) as entries:
        return {folder + e.name: e.path for e in islice(entries, most) if e.is_file()}
    return {}


def _file(root: Path, cell: str, line: int) -> str:
    if not cell:
        raise RowError(line, "the path is missing")
    # macOS and other systems spell an accented letter with different code points.
    spellings = cell, normalize("NFC", cell), normalize("NFD", cell)
    paths = [os.path.abspath(os.path.join(root, name)) for name in dict.fromkeys(spellings)]
    if not (found := next(filter(os.path.isfile, paths), None)):
        raise RowError(line, f"there is no file {paths[0]}")
    return found


def _labels(name: str, cells: list[str], lines: list[int]) -> list[str]:
    """One column's labels, refusing two that may be one label typed in two ways."""
    labels = {cell: normalize("NFC", cell) for cell in dict.fromkeys(cells)}
    seen: dict[str, str] = {}
    for cell, label in labels.items():
        folded = " ".join(normalize("NFKC", label).casefold().split()).rstrip(".")
        number = _NUMBER.fullmatch(label)
        first = seen.setdefault(number[1].lstrip("0") if number else folded, label)
        if _CONTROL.search(label):
            problem = f"the {name} {label!r} holds a control character"
        elif folded in _MISSING:
            problem = f"the {name} is missing ({label!r}): fill it in or drop the row"
        elif _ROUNDED.fullmatch(label):
            problem = f"a spreadsheet rounded the {name} {label}: save the column as text"
        elif first != label:
            problem = (
                f"the {name} {label!r} may or may not be {first!r} above: "
                "spell them alike, or clearly apart"
            )
        else:
            continue
        raise RowError(lines[cells.index(cell)], problem)
    return [labels[cell] for cell in cells]


def _optional(
    path: Path, name: str, table: dict[str, list[str]], lines: list[int], read: Callable[[str], Any]
) -> list[Any] | None:
    """A column's values. If none can be read it is about something else, as a "role" may be."""
    values, first = [], None
    for cell, line in zip(table.get(name, ()), lines, strict=False):
        try:
            values.append(read(cell))
        except ValueError as error:
            first = first or RowError(line, f"the {name} {cell[:40]!r} {error}")
    if first and values:
        raise first
    if first:
        _ignored(path, first)
    return values or None


def _ignored(path: Path, problem: RowError) -> None:
    warnings.warn(f"{path}, {problem}. That column is ignored", stacklevel=2)


def _role(cell: str) -> str:
    if not (role := _ROLES.get(cell.lower().rstrip("."))):
        raise ValueError("is not train, val, test, query or gallery")
    return role
