"""Documents as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from symcat.display.document import blocks
from symcat.display.math.formula import printable
from symcat.display.math.text import formula

COLUMNS = 100


def text(parts: blocks.Text) -> str:
    return "".join(
        part if isinstance(part, str) else formula(part) if isinstance(part, tuple) else part.text
        for part in parts
    )


def write(content: Sequence[blocks.Block]) -> str:
    """A document for a terminal. Control characters in users' names are not passed on."""
    return "\n".join(map(printable, _lines(content, ""))).strip("\n")


def _lines(content: Sequence[blocks.Block], indent: str) -> Iterator[str]:
    for block in content:
        match block:
            case blocks.Section(title, inside):
                yield from ("", indent + text(title))
                yield from _lines(inside, indent + "  ")
            case blocks.Paragraph(parts):
                yield from _wrapped("".join(map(_unbroken, parts)), indent, indent)
            case blocks.Equations(lines):
                margin = min(28, max(_length(formula(line.lhs)) for line in lines))
                for line in lines:
                    lhs, note = formula(line.lhs), _unbroken(text(line.note), words=True)
                    row = lhs + formula(line.rhs) + (f"    ({note})" if note else "")
                    start = indent + " " * (margin - _length(lhs))
                    yield from _wrapped(row, start, indent + " " * (margin + 5))
            case blocks.Tabular(header, rows):
                cells = [[*header], *([text(cell) for cell in row] for row in rows)]
                widths = [max(map(_length, column)) for column in zip(*cells, strict=True)]
                for entries in cells:
                    pairs = zip(entries, widths, strict=True)
                    padded = (cell + " " * (room - _length(cell)) for cell, room in pairs)
                    yield (indent + "  ".join(padded)).rstrip()


def _unbroken(part: blocks.Inline, *, words: bool = False) -> str:
    """A short formula is kept on one line, by spaces that `write` turns back into plain ones."""
    own = text([part])
    whole = (words or isinstance(part, tuple)) and len(own) < COLUMNS // 2
    return own.replace(" ", "\u00a0") if whole else own


def _wrapped(line: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        line, COLUMNS, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _length(line: str) -> int:
    return len(line) - line.count("\u0303") - line.count("\u0304")
