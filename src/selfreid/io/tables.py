"""Delimited text, read as people save it and written so that a spreadsheet runs none of it."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TextIO

MAX_TITLE_LINES = 100
MAX_LINE = 65_536


def rows(
    path: str | os.PathLike[str],
    begins: Callable[[list[str]], bool],
    expected: str,
    separators: str = ",;\t| ",
) -> Iterator[tuple[int, list[str]]]:
    """Each row of a UTF-8 table as (line number, cells), from the first row that `begins` accepts.

    That row also settles the separator, and any lines above it are taken for a title. Cells are
    stripped, empty cells at the end of a row are dropped, and so are empty rows. If no row is
    accepted, the error says that the file lacks `expected`.
    """
    name = os.fspath(path)
    with open(path, encoding="utf-8-sig", newline="") as file:
        lines = _lines(file, name)
        for above, line in zip(range(MAX_TITLE_LINES), lines, strict=False):
            for separator in separators:
                cells = _cells(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
                if cells and begins(cells):
                    yield from _table(chain([line], lines), separator, above, name)
                    return
    raise ValueError(f"{name} lacks {expected}")


def _lines(file: TextIO, name: str) -> Iterator[str]:
    advice = f"{name} is not UTF-8 text: save it as CSV UTF-8"
    try:
        while line := file.readline(MAX_LINE + 1):
            if "\0" in line:
                raise ValueError(advice)
            if len(line) > MAX_LINE:
                raise ValueError(f"{name} has a line of more than {MAX_LINE:,} characters")
            yield line
    except UnicodeDecodeError:
        raise ValueError(advice) from None


def _table(
    lines: Iterable[str], separator: str, above: int, name: str
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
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
    writer.writerows([_inert(cell) for cell in row] for row in table)
    return text.getvalue()


def _inert(cell: object) -> object:
    """Formulas, and numbers or dates such as 007, 1E5 and 3-4. A short integer is safe."""
    risky = r"[=+@-].*|(?!(0|[1-9]\d{0,10})$)\.?\d[\d.,:/%eE+ -]*"
    return f"'{cell}" if isinstance(cell, str) and re.fullmatch(risky, cell.strip(), re.S) else cell
