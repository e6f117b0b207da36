"""The manifest: a table with the columns path, id and, optionally, camera."""

from __future__ import annotations

import os
import re
from pathlib import Path
from unicodedata import normalize

from selfreid import tables

_SPELLINGS = {
    "path": ("path", "file", "filename", "filepath", "image", "imagepath"),
    "id": ("id", "person", "personid", "pid", "identity"),
    "camera": ("camera", "cameraid", "cam", "camid"),
}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_NUMBER = re.compile(r"\+?(\d+)(?:[.,]0+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_ROUNDED = re.compile(r"\d[.,]\d+e\+\d+", re.IGNORECASE)


def read(path: Path) -> list[tuple[str, str, str | None]]:
    """Each row as (image file, id, camera or None). Paths are relative to the manifest."""
    # Spaces do not separate: they occur in paths, and would make a header of "Person image list".
    rows = tables.rows(path, _is_header, "a header such as path,id,camera", ",;\t|")
    number, header = next(rows)
    found: dict[str, tuple[str, str, str | None]] = {}
    ids, cameras = _Labels("id"), _Labels("camera")
    try:
        columns = _columns(header)
        for number, cells in rows:  # noqa: B007  (the handler below reports it)
            if cells == header:  # manifests joined end to end
                continue
            if len(cells) > len(header):
                raise _RowError(f"{len(cells)} cells under {len(header)} headings")
            row = {name: "".join(cells[column : column + 1]) for name, column in columns.items()}
            file = _image(path.parent, row["path"])
            if file in found:
                raise _RowError(f"{row['path']} is listed twice")
            camera = cameras.check(row["camera"]) if "camera" in row else None
            found[file] = (file, ids.check(row["id"]), camera)
    except _RowError as error:
        raise ValueError(f"{path}, line {number}: {error}") from None
    if not found:
        raise ValueError(f"{path} lists no images")
    return list(found.values())


class _RowError(ValueError):
    pass


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _is_header(cells: list[str]) -> bool:
    headings = set(map(_plain, cells))
    return all(headings.intersection(_SPELLINGS[name]) for name in ("path", "id"))


def _columns(header: list[str]) -> dict[str, int]:
    headings = [_plain(cell) for cell in header]
    columns = {}
    for name, spellings in _SPELLINGS.items():
        fits = [i for i, heading in enumerate(headings) if heading in spellings]
        if len(fits) > 1:
            rivals = " and ".join(repr(header[i]) for i in fits[:2])
            raise _RowError(f"both {rivals} could be the {name} column: rename one")
        if fits:
            columns[name] = fits[0]
    # Overlooking the cameras would turn the same-camera rule off, and flatter every score.
    if "camera" not in columns:
        for cell, heading in zip(header, headings, strict=True):
            if "cam" in heading:
                raise _RowError(f"if {cell!r} is the camera column, name it camera")
    return columns


def _image(folder: Path, cell: str) -> str:
    if not cell:
        raise _RowError("the path is missing")
    cell = cell.replace("\\", "/")
    # macOS and other systems spell an accented letter with different code points.
    for name in (cell, normalize("NFC", cell), normalize("NFD", cell)):
        if os.path.isfile(file := os.path.abspath(os.path.join(folder, name))):
            return file
    raise _RowError(f"there is no file {file}")


class _Labels:
    """One column's labels, refusing two that may be one label typed in two ways."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.seen: dict[str, str] = {}

    def check(self, label: str) -> str:
        label = normalize("NFC", label)
        folded = " ".join(normalize("NFKC", label).casefold().split()).rstrip(".")
        if _CONTROL.search(label):
            raise _RowError(f"the {self.name} {label!r} holds a control character")
        if folded in _MISSING:
            raise _RowError(f"the {self.name} is missing ({label!r}): fill it in or drop the row")
        if _ROUNDED.fullmatch(label):
            raise _RowError(
                f"a spreadsheet rounded the {self.name} {label}: save the column as text"
            )
        number = _NUMBER.fullmatch(label)
        first = self.seen.setdefault(number[1].lstrip("0") if number else folded, label)
        if first != label:
            raise _RowError(
                f"the {self.name} {label!r} may or may not be {first!r} above: "
                "spell them alike, or clearly apart"
            )
        return label
