"""Delimited text, read as people save it and written so that a spreadsheet runs none of it."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

MAX_BYTES = 1 << 30
MAX_TITLE_LINES = 100
MAX_LINE = 65_536
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK = 1 << 20  # characters, or bytes, between two chances to hear Ctrl-C


def rows(
    path: str | os.PathLike[str],
    begins: Callable[[list[str]], bool],
    expected: str,
    separators: str = ",;\t| ",
) -> Iterator[tuple[int, list[str]]]:
    """Each row of a table, as `split_rows` gives it, from the first row that `begins` accepts.

    That row also settles the separator, and any lines above it are taken for a title. If no row is
    accepted, the error says that the file lacks `expected`.
    """
    name = os.fspath(path)
    lines = chain.from_iterable(blocks(name))
    for above, line in zip(range(MAX_TITLE_LINES), lines, strict=False):
        for separator in separators:
            if (cells := split(line, separator)) and begins(cells):
                return split_rows(chain([line], lines), separator, above, name)
    raise ValueError(f"{name} lacks {expected}")


def blocks(name: str) -> Iterator[list[str]]:
    """A text file's lines, without their ends, many at a time."""
    # Files that were joined end to end have a byte-order mark where each began.
    text = _text(name).replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _BLOCK) + 1 or len(text)
        lines = text[start:stop].removesuffix("\n").split("\n")
        if max(map(len, lines)) > MAX_LINE:
            raise ValueError(f"{name} has a line of more than {MAX_LINE:,} characters")
        yield lines
        start = stop


def _text(name: str) -> str:
    from charset_normalizer import from_bytes

    # Every reading is asked for, however unlike prose it looks, and the first that is valid wins.
    readings = from_bytes(_bytes(name), threshold=math.inf, cp_isolation=_ENCODINGS)
    first = min(readings, key=lambda one: _ENCODINGS.index(one.encoding), default=None)
    if first is None or "\0" in (text := str(first)):
        raise ValueError(f"{name} is not UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8")
    return text


def _bytes(name: str) -> bytes:
    data = io.BytesIO()
    with open(name, "rb") as file:
        size = os.fstat(file.fileno()).st_size  # which is 0 for a pipe
        while piece := file.read(_BLOCK):
            data.write(piece)
            if max(size, data.tell()) > MAX_BYTES:
                raise ValueError(f"{name} is over {MAX_BYTES:,} bytes: cut it into parts")
            if b"\0" * 4 in piece:  # as in a video, which need not be read to its end
                raise ValueError(f"{name} is not text: save it as CSV UTF-8")
    return data.getvalue()


def split(line: str, separator: str) -> list[str]:
    """One line's cells, stripped, less any empty ones at its end."""
    return _cells(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))


def split_rows(
    lines: Iterable[str], separator: str, above: int, name: str
) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each row that is not empty, where `above` lines came before these."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    number = above + 1
    try:
        for row in reader:
            last = above + reader.line_num
            if last > number and _swallows(row, separator):
                raise csv.Error("a quotation mark is not closed")
            if cells := _cells(row):
                yield number, cells
            number = last + 1
    except csv.Error as error:
        raise ValueError(f"{name}, line {number}: {error}") from None


def _swallows(row: list[str], separator: str) -> bool:
    """Whether a cell that spans lines holds what look like whole rows of the table."""
    return any(
        line.count(separator) >= max(1, len(row) - 1)
        for cell in row
        for line in cell.splitlines()[1:]
    )


def _cells(row: list[str]) -> list[str]:
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def as_csv(table: Iterable[Sequence[object]]) -> str:
    """CSV text, with an apostrophe before any string that a spreadsheet would run or rewrite."""
    text = io.StringIO()
    # Quoting every string keeps it in one cell even where the spreadsheet splits at semicolons.
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([inert(cell) for cell in row] for row in table)
    return text.getvalue()


def inert(cell: object) -> object:
    """A cell as `as_csv` writes it, before quoting. Only strings change."""
    return f"'{cell}" if isinstance(cell, str) and _risky(cell) else cell


def original(cell: str) -> str:
    """The string that `inert` made this cell of. Any other cell is itself."""
    return cell[1:] if cell.startswith("'") and _risky(cell) else cell


def _risky(text: str) -> bool:
    """Formulas, and numbers or dates such as 007, 1E5 and 3-4. A short integer is safe.

    Apostrophes before it do not make it safe, or `original` could not undo `inert`.
    """
    risky = r"[=+@-].*|(?!(0|[1-9]\d{0,10})$)\.?\d[\d.,:/%eE+ -]*"
    return bool(re.fullmatch(risky, text.lstrip("'").strip(), re.S))
