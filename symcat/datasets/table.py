"""CSV, one digit to a row, as programs write it and spreadsheets save it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from symcat.datasets import digits
from symcat.datasets.digits import MAX_LABEL, MAX_PIXEL, PIXELS, SIDE, Digits
from symcat.datasets.streams import check_whole, unpacked
from symcat.errors import SymcatError

MAX_LINE = 1 << 16  # np.savetxt's default format makes lines of 20,000 characters
MAX_EMPTY_LINES = 1 << 20  # a whole sheet
MAX_TITLE_LINES = 20

_LABEL_NAMES = {"label", "labels", "class", "target", "digit", "y"}
_INDEX_NAMES = {"", "unnamed: 0", "id", "index"}
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?", re.ASCII)
_EMPTY = re.compile(r'[\s,;|"\x1a]*')

Row = tuple[int, str]


def read_csv(path: Path) -> Digits:
    """Read rows of a label and 784 pixels. No row is ever dropped or repaired in silence."""
    with unpacked(path) as stream:
        start = stream.read(4)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise SymcatError(f"{path} is a workbook or a zip archive. Save or unpack it as CSV.")
        check_whole(stream, path)
        # Only titles and headers hold more than ASCII, so replacing bad bytes changes no data.
        with io.TextIOWrapper(stream, json.detect_encoding(start), errors="replace") as text:
            return _read_table(_lines(text, path), path)


def _read_table(lines: Iterator[Row], path: Path) -> Digits:
    header, first = _skip_to_data(lines, path)
    delimiter = _delimiter(first[1])
    width, label, pixel_columns = _columns(header, path)
    pixel = _Spellings().__getitem__
    pixels, labels = bytearray(), bytearray()
    for number, line in chain([first], lines):
        where = f"{path}, line {number}"
        cells = _cells(line, delimiter, where)
        if len(cells) != width:
            raise SymcatError(
                f"{where} has length {len(cells)}, not {width}. Each row needs its label and "
                f"{PIXELS} pixels: complete or delete it, or fetch the file again if it is cut off."
            )
        try:
            labels.append(_whole_number(cells[label], MAX_LABEL))
            pixels += bytes(map(pixel, cells[pixel_columns]))
        except ValueError:
            raise _bad_cell(cells, label, pixel_columns, where) from None
        digits.check_count(len(labels), path)
    x = np.frombuffer(pixels, np.uint8).reshape(-1, SIDE, SIDE)
    y = np.frombuffer(labels, np.uint8).astype(np.int64)
    # A digit's corners are blank, so a table with its labels last reads as all zeros.
    if label == 0 and not y.any() and 0 < x[:, -1, -1].max() <= MAX_LABEL:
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
    """A line's cells, without the empty ones that pad a sheet's rows to one width."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise SymcatError(f"{where} is not CSV ({error}). Save the file again as CSV.") from error
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _skip_to_data(lines: Iterator[Row], path: Path) -> tuple[list[str], Row]:
    """The header's names, if there is one, and the first row of data."""
    header: list[str] = []
    for number, line in islice(lines, MAX_TITLE_LINES + 2):
        cells = [cell.strip() for cell in _cells(line, _delimiter(line), f"{path}, line {number}")]
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        # pandas numbers its columns in a header. Pixels stop at 255, so no row of data counts so.
        counting = any(numbers[-PIXELS:] == list(map(str, range(n, n + PIXELS))) for n in (0, 1))
        # A row with a few spoilt cells is still data, to be reported rather than skipped.
        if not counting and (len(numbers) > SIDE or len(numbers) == len(cells)):
            return header, (number, line)
        if len(cells) >= PIXELS:
            header = [cell.lower() for cell in cells]
    raise SymcatError(
        f"{path} does not start with rows of numbers. Use a CSV file with a label and {PIXELS} "
        f"pixels in each row, under at most {MAX_TITLE_LINES} lines of title and a header."
    )


def _columns(header: list[str], path: Path) -> tuple[int, int, slice]:
    """How many columns there are, which holds the label, and which the pixels."""
    if not header:
        return PIXELS + 1, 0, slice(1, None)
    start = int(len(header) == PIXELS + 2 and header[0] in _INDEX_NAMES)
    unlabelled = header[start] in ("id", "index") and header[-1] not in _LABEL_NAMES
    if len(header) - start != PIXELS + 1 or unlabelled:
        raise SymcatError(
            f"{path} has {len(header)} columns, starting with {header[0][:20]!r}. "
            f"Use a file with a column of labels and {PIXELS} of pixels, and no others."
        )
    if header[-1] in _LABEL_NAMES:
        label, pixels = len(header) - 1, slice(start, -1)
    else:
        label, pixels = start, slice(start + 1, None)
    names = header[pixels]
    places = [[int(n) for n in re.findall(r"[0-9]{1,9}", name)] for name in names]
    # Either coordinate may be named first, as in 1x2 or x2y1.
    ordered = any(all(a[::s] <= b[::s] for a, b in pairwise(places)) for s in (1, -1))
    if not ordered or _LABEL_NAMES.intersection(names):
        raise SymcatError(
            f"{path} has its columns out of order, going by its header. "
            "Put the label first, then the pixels row by row."
        )
    return len(header), label, pixels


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


def _bad_cell(cells: list[str], label: int, pixels: slice, where: str) -> SymcatError:
    expected = [(label, "label", MAX_LABEL)]
    expected += [(column, "pixel", MAX_PIXEL) for column in range(len(cells))[pixels]]
    for column, what, largest in expected:
        try:
            _whole_number(cells[column], largest)
        except ValueError:
            return SymcatError(
                f"{where}, column {column + 1} has the {what} {cells[column].strip()[:30]!r}. "
                f"Save each {what} unscaled, as a whole number from 0 to {largest}."
            )
    raise AssertionError("Every cell is valid.")
