"""A tracker's rows as one array of numbers."""

from __future__ import annotations

import array
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, count, islice

import numpy as np

from selfreid.arrays import Array, Ints
from selfreid.io import tables
from selfreid.io.recordings import layouts
from selfreid.io.recordings.layouts import EXPECTED, MISSING, Layout

GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_SEPARATORS = ",;\t| "
_SAMPLE = 1000  # rows, enough to see a track twice among many cameras' people
_OPTIONAL = ("confidence", "flag", "class", "other")


class Table:
    """Rows in a `layout`. Ids, labels and cameras are held as codes, so that they stay exact."""

    def __init__(self, path: str, layout: Layout, separator: str, header: Sequence[str] = ()):
        self.path, self.layout, self.header, self.files = path, layout, list(header), [path]
        self.place: Callable[[int], str] = lambda line: f"{path}, line {line}"
        self.codes: dict[str, dict[str, int]] = {
            role: defaultdict(count().__next__) for role in ("id", "label", "camera")
        }
        self._separator = separator
        self._values, self._lines = array.array("d"), array.array("q")
        self._converters: dict[int | str, Callable[[str], int]] = {
            column: self.codes[role].__getitem__ if role else len
            for column, role in enumerate(layout.roles)
            if not role or role in self.codes
        }
        # The first cell of each kind, with its line: 1.5, 1,5, and 1,500, which may be either.
        self._marks: dict[str, tuple[int, str]] = {}

    @property
    def values(self) -> Array:
        """(rows, columns) float64."""
        return np.frombuffer(self._values).reshape(-1, len(self.layout.roles))

    @property
    def lines(self) -> Ints:
        return np.frombuffer(self._lines, np.int64)

    def column(self, role: str) -> Array:
        return self.values[:, self.layout.roles.index(role)]

    def words(self, role: str) -> list[str]:
        """The text of each code."""
        return [word.strip() for word in self.codes[role]]

    def fill(self, blocks: Iterable[list[str]], above: int = 0) -> Table:
        """Read these lines. NumPy takes each block that is plain; any other goes cell by cell."""
        for lines in blocks:
            numbers = [number for number, line in enumerate(lines, above + 1) if line]
            if (values := self._plain(lines, len(numbers))) is None:
                numbers, values = self._untidy(lines, above)
            self._lines.extend(numbers)
            self._values.frombytes(values.tobytes())
            above += len(lines)
        if doubt := self._marks.get("point" if "comma" in self._marks else "grouped"):
            raise doubtful(self.place(doubt[0]), doubt[1])
        return self

    def _plain(self, lines: list[str], rows: int) -> Array | None:
        text = "".join(lines)
        if text.strip() and '"' not in text and "#" not in text:
            with suppress(ValueError):
                values = np.loadtxt(
                    lines,
                    delimiter=self._separator.strip(" ") or None,
                    converters=self._converters,
                    encoding=None,
                    ndmin=2,
                )
                if values.shape == (rows, len(self.layout.roles)):
                    return values
        return None

    def _untidy(self, lines: list[str], above: int) -> tuple[list[int], Array]:
        numbers, rows, width = [], [], len(self.layout.roles)
        lines = ["" if line.lstrip().startswith("#") else line for line in lines]
        for line, cells in tables.split_rows(lines, self._separator, above, self.path):
            if cells == self.header:  # files joined end to end
                continue
            if len(cells) < 6:
                raise ValueError(f"{self.place(line)} has {len(cells)} values: expected {EXPECTED}")
            if len(cells) > width or (len(cells) < width and not self.header):
                raise ValueError(
                    f"{self.place(line)} has {len(cells)} values, after rows of {width}"
                )
            cells += [""] * (width - len(cells))
            numbers.append(line)
            rows.append([self._number(cell, column, line) for column, cell in enumerate(cells)])
        return numbers, np.array(rows, float)

    def _number(self, cell: str, column: int, line: int) -> float:
        role = self.layout.roles[column]
        if role in ("", "label", "camera"):
            return self._converters[column](cell)
        if "," in cell:
            mark = "grouped" if GROUPED.fullmatch(cell) else "comma"
            if mark == "grouped" and role == "frame":
                raise doubtful(self.place(line), cell)
            self._marks.setdefault(mark, (line, cell))
        elif "." in cell:
            self._marks.setdefault("point", (line, cell))
        if role == "id":
            return self._converters[column](cell)
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            if role != "frame" and cell.lower() in MISSING:
                return -1 if role in _OPTIONAL else np.nan
            if re.match(r"-?\d+[^\w]\d{3}\b", cell):
                raise doubtful(self.place(line), cell) from None
            raise ValueError(f"{self.place(line)}: {cell[:40]!r} is not a number") from None


def doubtful(place: str, cell: str) -> ValueError:
    return ValueError(f"{place}: {cell[:40]!r} may be thousands or decimals: save plain numbers")


def read(path: str) -> Table:
    """A text file's rows, below any title and header."""
    blocks = tables.blocks(path)
    lines: list[str] = []
    while len(lines) < tables.MAX_TITLE_LINES + _SAMPLE and (block := next(blocks, None)):
        lines += block
    above, separator = _start(path, lines)
    body = [line for line in lines[above : above + _SAMPLE] if not line.lstrip().startswith("#")]
    sample = [cells for line in body if (cells := tables.split(line, separator))]
    line, header = _header(lines[:above], separator, len(sample[0]) if sample else 0)
    if header:
        layout = layouts.by_name(header, sample, f"{path}, line {line}")
    else:
        layout = layouts.by_place(sample or [[]])
    return Table(path, layout, separator, header).fill(chain([lines[above:]], blocks), above)


def _start(path: str, lines: list[str]) -> tuple[int, str]:
    """How many lines come before the first row, and the separator."""
    headed, titled = False, False
    for above, line in enumerate(islice(lines, tables.MAX_TITLE_LINES)):
        headed = headed or bool(_header([line], ",", 0)[1])
        if line.lstrip().startswith("#"):
            continue
        splits = {separator: tables.split(line, separator) for separator in _SEPARATORS}
        separator = max(splits, key=lambda one: layouts.count_numbers(splits[one]))
        cells, numbers = splits[separator], layouts.count_numbers(splits[separator])
        # A damaged row must not pass for a title, nor pandas' 0,1,2,... for a row.
        is_row = numbers >= 2 if headed else numbers >= 4 and 2 * numbers > len(cells)
        if is_row and cells != [str(n) for n in range(len(cells))]:
            return above, separator
        titled = titled or bool(cells)
    if (titled and not headed) or any(map(str.strip, islice(lines, tables.MAX_TITLE_LINES, None))):
        raise ValueError(f"{path} lacks {EXPECTED}")
    return len(lines), ","  # the camera saw nobody


def _header(lines: list[str], separator: str, width: int) -> tuple[int, list[str]]:
    """The number and cells of the line that names the columns of rows this wide, if one does.

    It has several known names, or else is as wide as a header. Any other line is a title.
    """
    best: tuple[int, int, list[str]] = (0, 0, [])
    for number, line in enumerate(lines, 1):
        for one in _SEPARATORS:
            cells = tables.split(line.lstrip("#% "), one)
            names = len(layouts.known(cells))
            if one == " ":  # where a sentence splits too, and so does a heading such as "track id"
                fits = len(cells) == width or names >= 4
                if names >= 4 and len(cells) > width > 0:
                    cells = [line.strip()]
            else:
                fits = names >= 3 or (one == separator and len(cells) >= 6 and width > 0)
            if fits and len(cells) > layouts.count_numbers(cells) and (names, number) > best[:2]:
                best = names, number, cells
    return best[1:]
