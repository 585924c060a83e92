"""CSV, one digit to a row, as programs write it and spreadsheets save it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import IO

import numpy as np

from symcat.datasets import digits
from symcat.datasets.columns import Columns, columns
from symcat.datasets.digits import MAX_LABEL, MAX_PIXEL, PIXELS, SIDE, Digits
from symcat.datasets.streams import check_whole, unpacked
from symcat.errors import SymcatError

MAX_LINE = 1 << 16  # np.savetxt's default format makes lines of 20,000 characters
MAX_EMPTY_LINES = 1 << 20  # a whole sheet
MAX_TITLE_LINES = 20

_COUNTING = frozenset(map(str, range(1, PIXELS)))
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?", re.ASCII)
_EMPTY = re.compile(r'[\s,;|"\x1a]*')

Row = tuple[int, str]


def read_csv(path: Path) -> Digits:
    """Read rows of a label and 784 pixels. No row is ever dropped or repaired in silence."""
    with unpacked(path) as stream:
        check_whole(stream, path)
        with _text(stream, path) as text:
            return _read_table(_lines(text, path), path)


def is_narrow(path: Path) -> bool:
    """Whether a file starts with rows too short for an image. One that cannot be read does not."""
    try:
        with unpacked(path) as stream, _text(stream, path) as text:
            start = islice(_lines(text, path), MAX_TITLE_LINES + 2)
            widths = [len(_cells(line, _delimiter(line), str(path))) for _, line in start]
    except SymcatError:
        return False
    return 0 < max(widths, default=0) < PIXELS


def _text(stream: IO[bytes], path: Path) -> io.TextIOWrapper:
    start = stream.read(4)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SymcatError(f"{path} is a workbook or a zip archive. Save or unpack it as CSV.")
    stream.seek(0)
    # Labels and pixels are ASCII, so replacing bad bytes changes no data.
    return io.TextIOWrapper(stream, json.detect_encoding(start), errors="replace")


def _read_table(lines: Iterator[Row], path: Path) -> Digits:
    header, first = _skip_to_data(lines, path)
    delimiter, start = _delimiter(first[1]), [first, *islice(lines, 2)]
    samples = [_trimmed(_cells(line, delimiter, f"{path}, line {n}")) for n, line in start]
    table = columns(_trimmed(header), samples, path)
    pixel, pixel_cells = _Spellings().__getitem__, itemgetter(*table.pixels)
    pixels, labels = bytearray(), bytearray()
    for number, line in chain(start, lines):
        where = f"{path}, line {number}"
        cells = _cells(line, delimiter, where)
        if cells[-1].endswith("\n"):
            raise SymcatError(
                f"{where} ends within quotes. Close them, or take the line break out of that cell."
            )
        # Empty cells at the end are padding, unless the row has as many cells as the header.
        length = len(_trimmed(cells))
        if length > table.width or (length < table.width and len(cells) != len(header)):
            raise SymcatError(
                f"{where} has length {length}, not {table.width}. Each row needs its label and "
                f"{PIXELS} pixels: complete or delete it, or fetch the file again if it is cut off."
            )
        try:
            labels.append(_whole_number(cells[table.label], MAX_LABEL))
            pixels += bytes(map(pixel, pixel_cells(cells)))
        except ValueError:
            raise _bad_cell(cells, table, where) from None
        digits.check_count(len(labels), path)
    x = np.frombuffer(pixels, np.uint8).reshape(-1, SIDE, SIDE)
    y = np.frombuffer(labels, np.uint8).astype(np.int64)
    # A digit's corners are blank, so a table with its labels last reads as all zeros.
    if not table.is_label_named and not y.any() and 0 < x[:, -1, -1].max() <= MAX_LABEL:
        raise SymcatError(
            f"{path} seems to have its labels in the last column, for the first is all 0. "
            "Move them first, or add a header that names their column 'label'."
        )
    return x, y


def _lines(text: io.TextIOWrapper, path: Path) -> Iterator[Row]:
    """The lines that hold anything, numbered as an editor shows them."""
    empty = 0
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), start=1):
        if len(line) > MAX_LINE:
            raise SymcatError(
                f"{path}, line {number} is longer than the limit of {MAX_LINE:,} characters. "
                "Use a CSV file with one digit to a row."
            )
        if not _EMPTY.fullmatch(line):
            yield number, line
        elif (empty := empty + 1) > MAX_EMPTY_LINES:
            raise SymcatError(
                f"{path} has more than the limit of {MAX_EMPTY_LINES:,} empty lines. Delete them."
            )


def _delimiter(line: str) -> str:
    # A row has one more decimal comma than delimiters, so a comma counts only in their absence.
    delimiter = max(";\t|", key=line.count)
    if 2 * line.count(delimiter) > line.count(","):
        return delimiter
    return "," if "," in line else " "


def _cells(line: str, delimiter: str, where: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise SymcatError(f"{where} is not CSV ({error}). Save the file again as CSV.") from error


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that pad a sheet's rows to one width."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _skip_to_data(lines: Iterator[Row], path: Path) -> tuple[list[str], Row]:
    """The header's names, if there is one, and the first row of data."""
    header: list[str] = []
    for number, line in islice(lines, MAX_TITLE_LINES + 2):
        cells = [cell.strip() for cell in _cells(line, _delimiter(line), f"{path}, line {number}")]
        numbers, length = [cell for cell in cells if _NUMBER.fullmatch(cell)], len(_trimmed(cells))
        # pandas numbers its columns in a header. Pixels stop at 255, so no row of data counts so.
        counting = _COUNTING.issubset(numbers)
        # A row with a few spoilt cells is still data, to be reported rather than skipped.
        if not counting and (len(numbers) > SIDE or len(numbers) == length):
            return header, (number, line)
        # Of several wide lines, such as names and then units, the header tells the most apart.
        if length > PIXELS // 2 and len(set(cells)) >= len(set(header)):
            header = [cell.lower() for cell in cells]
    raise SymcatError(
        f"{path} does not start with rows of numbers. Use a CSV file with a label and {PIXELS} "
        f"pixels in each row, under at most {MAX_TITLE_LINES} lines of title and a header."
    )


def _whole_number(cell: str, largest: int = MAX_PIXEL) -> int:
    text = cell.strip()
    if _NUMBER.fullmatch(text):
        value = float(text.replace(",", "."))
        if 0 <= value <= largest and value.is_integer():
            return int(value)
    raise ValueError(cell)


class _Spellings(dict[str, int]):
    """Pixels by their text, since a table repeats a few hundred spellings millions of times."""

    def __missing__(self, cell: str) -> int:
        value = _whole_number(cell)
        if len(self) < 1024:
            self[cell] = value
        return value


def _bad_cell(cells: list[str], table: Columns, where: str) -> SymcatError:
    expected = [(table.label, "label", MAX_LABEL)]
    expected += [(column, "pixel", MAX_PIXEL) for column in table.pixels]
    for column, what, largest in expected:
        try:
            _whole_number(cells[column], largest)
        except ValueError:
            return SymcatError(
                f"{where}, column {column + 1} has the {what} {cells[column].strip()[:30]!r}. "
                f"Save each {what} unscaled, as a whole number from 0 to {largest}."
            )
    raise AssertionError("Every cell is valid.")
