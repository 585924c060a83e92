"""CSV as programs and spreadsheets write it."""

import random

import pytest

from symcat.datasets import digits, mnist
from symcat.errors import SymcatError

from .digit_files import PIXEL_NAMES, assert_digits, packed, rows, text, write_csv

ROWS = rows()
HEADER = ["label", *PIXEL_NAMES]
TABLE = [HEADER, *ROWS]
GRID = [(row, column) for row in range(1, 29) for column in range(1, 29)]


def with_cell(row, column, value):
    table = rows()
    table[row][column] = value
    return text(table)


def shuffled(table):
    order = random.Random(0).sample(range(len(table[0])), len(table[0]))
    return text([row[k] for k in order] for row in table)


def with_column(table, position, name, values):
    cells = zip(table, [name, *values], strict=True)
    return [[*row[:position], cell, *row[position:]] for row, cell in cells]


BY_COLUMN = [0, *(1 + 28 * row + column for column in range(28) for row in range(28))]
GRID_TABLE = [["label", *(f"{r}x{c}" for r, c in GRID)], *ROWS]
UNLABELLED = [row[1:] for row in TABLE]
NOTES = ["", '"a, b"', "", "7", ""]

GOOD = {
    "bare": text(ROWS),
    "header": text(TABLE),
    "row by column header": text([["label", *(f"{r}x{c}" for r, c in GRID)], *ROWS]),
    "column by row header": text([["label", *(f"x{c}y{r}" for r, c in GRID)], *ROWS]),
    "counting header": text([range(785), *ROWS]),
    "label and counting header": text([["label", *range(784)], *ROWS]),
    "index column": text([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "named label last": text([[*PIXEL_NAMES, "class"], *([*row[1:], row[0]] for row in ROWS)]),
    "any order": shuffled(TABLE),
    "any order of a grid": shuffled(GRID_TABLE),
    "any order, by x and y": shuffled([["label", *(f"x{c}_y{r}" for r, c in GRID)], *ROWS]),
    "any order of numbers": shuffled([range(785), *ROWS]),
    "any order, with units": shuffled([HEADER, ["-", *["grey"] * 784], *ROWS]),
    "column by column": text([row[k] for k in BY_COLUMN] for row in GRID_TABLE),
    "extra column among others": shuffled(with_column(TABLE, 0, "fold2", range(5))),
    "extra column, often empty": text(with_column(TABLE, 785, "note", NOTES)),
    "label beside class": text(with_column(TABLE, 0, "class", "abcde")),
    "id and a label of another name": text(
        with_column([["Ziffer", *PIXEL_NAMES], *ROWS], 0, "ImageId", range(5))
    ),
    "label with no name": text([["", *PIXEL_NAMES], *ROWS]),
    "pixels of one name": text([["label", *["pixel"] * 784], *ROWS]),
    "names made unique": shuffled([["y", "p", *(f"p.{n}" for n in range(1, 784))], *ROWS]),
    "bom without header": text(ROWS).encode("utf-8-sig"),
    "utf-16 with tabs": text(TABLE, "\t", "\r\n").encode("utf-16"),
    "windows-1252": text([["étiquette", *PIXEL_NAMES], *ROWS], ";").encode("cp1252"),
    "crlf": text(TABLE, end="\r\n"),
    "cr": text(TABLE, end="\r"),
    "no last newline": text(ROWS)[:-1],
    "quotes": text(TABLE, cell='"{}"'),
    "spaces": text(TABLE, " , "),
    "aligned": text(ROWS, " ", cell="{:3}"),
    "decimal commas": text(ROWS, ";", cell="{},00"),
    "savetxt": text(ROWS, cell="{:.18e}"),
    "padded rows": text(TABLE, end=",,\n"),
    "empty rows": "\n" + text(TABLE, ";", "\n\n" + ";" * 784 + "\n"),
    "title": "sep=;\nDigits, 2018" + ";" * 784 + "\n# a note\n" + text(TABLE, ";"),
    "gzip": packed(text(TABLE).encode()),
}


@pytest.mark.parametrize("case", GOOD)
def test_csv(tmp_path, case):
    assert_digits(mnist(write_csv(tmp_path, GOOD[case])))


BAD = {
    "empty": ("", "does not start with rows"),
    "header alone": (text([HEADER]), "does not start with rows"),
    "web page": ("<html><body>Sign in", "web page"),
    "workbook": (b"PK\3\4", "workbook"),
    "cut": (text(TABLE)[:-400], "line 6 has length .*, not 785"),
    "short first row": (text([[5, 0, 0], *ROWS]), "line 1 has length 3,"),
    "no labels": (text(UNLABELLED[1:]), "has no labels"),
    "no labels, by header": (text(UNLABELLED), "has no labels"),
    "no labels, by numbers": (text([range(784), *UNLABELLED[1:]]), "has no labels"),
    "ids for labels": (text([["id", *PIXEL_NAMES], *ROWS]), "has no labels"),
    "an index for labels": (text(with_column(UNLABELLED, 0, "", range(5))), "has no labels"),
    "empty labels": (text(with_column(UNLABELLED, 784, "label", [""] * 5)), "has no labels"),
    "perhaps no labels": (text(with_column(UNLABELLED, 784, "fold", range(5))), "column 'fold'"),
    "two labels": (text(with_column(TABLE, 9, "label", range(5))), "'label' or 'label'"),
    "line break in a cell": (
        text(with_column(TABLE, 785, "note", ['"a\nb"'] * 5)),
        "2 ends within",
    ),
    "a pixel twice": (text([[*HEADER[:-1], "pixel3"], *ROWS]), "columns 5 and 785"),
    "a pixel too few": (text(row[:-1] for row in TABLE), "783 columns of pixels"),
    "a pixel too many": (text(with_column(TABLE, 1, "pixel784", range(5))), "785 columns of"),
    "names that place nothing": (
        shuffled([["label", *(f"{chr(96 + c % 26 + 1)}{r}" for r, c in GRID)], *ROWS]),
        "where each pixel belongs",
    ),
    "a cell lost before an extra one": (
        text([[*HEADER, "fold"], [*ROWS[0], 1], [*ROWS[1][1:], 1]]),
        "line 3 has length 785, not 786",
    ),
    "label last": (text([[0] * 784 + [7]] * 3), "last column"),
    "spoilt first label": (with_cell(0, 0, "five"), "line 1, column 1 has the label 'five'"),
    "blank first label": (with_cell(0, 0, ""), "line 1, column 1 has the label ''"),
    "not a digit": (with_cell(1, 0, 10), "line 2, column 1 has the label '10'"),
    **{
        f"pixel {value!r}": ("\n" + with_cell(2, 7, value), "line 4, column 8 has the pixel")
        for value in ("", "NaN", "inf", "1e999", "-1", "256", "0.5", "1_0", "=1+1", "#N/A")
    },
    "endless line": (packed(b"0," * (1 << 20)), "line 1 is longer"),
    "endless empty lines": (packed(b"\n" * (2 << 20)), "empty lines"),
    # The spoilt first row shows that the bomb is refused before any row is parsed.
    "bomb": (packed(b"1,2\n") + packed(text([[0] * 785]).encode() * 1000) * 3000, "bomb"),
    "cut gzip": (packed(text(TABLE).encode())[:-9], "truncated"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_csv(tmp_path, case):
    data, message = BAD[case]
    with pytest.raises(SymcatError, match=rf"mnist_train\.csv.*{message}"):
        mnist(write_csv(tmp_path, data))


def test_a_test_file_with_no_labels_is_named(tmp_path):
    (tmp_path / "train.csv").write_text(text(TABLE))
    (tmp_path / "test.csv").write_text(text(UNLABELLED))
    with pytest.raises(SymcatError, match=r"test\.csv has no labels"):
        mnist(tmp_path)


def test_the_limit_on_examples(tmp_path, monkeypatch):
    monkeypatch.setattr(digits, "MAX_EXAMPLES", 5)
    assert_digits(mnist(write_csv(tmp_path)))
    with pytest.raises(SymcatError, match="limit of 5"):
        mnist(write_csv(tmp_path, text([*ROWS, ROWS[0]])))
