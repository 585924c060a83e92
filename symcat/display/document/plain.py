"""Formulas and documents as plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from symcat.display.document import blocks as doc
from symcat.display.math.formula import (
    Accented,
    Cases,
    Formula,
    Glyph,
    Node,
    Ratio,
    Root,
    Scripted,
    Summation,
    kind,
)

_RAISED = dict(zip("0123456789()−′∗", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾⁻′*", strict=True))
_LOWERED = dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True))
COLUMNS = 100


def formula(row: Formula) -> str:
    parts = [_node(node) for node in row]
    for k, node in enumerate(row[:-1]):
        # Written on one line, a/b c would divide by c too.
        if isinstance(node, Ratio) and kind(row[k + 1]) in ("times", "open"):
            parts[k] = f"({parts[k]})"
    return "".join(parts)


def _node(node: Node) -> str:
    match node:
        case Accented(base, accent):
            return _node(base) + {"bar": "\u0304", "tilde": "\u0303"}[accent]
        case Scripted(base, label, layer, indices, power):
            at = f"[{', '.join(map(formula, indices))}]" if indices else ""
            name = _node(base) + _script(label, "_", _LOWERED) + _script(layer, "^", _RAISED)
            return name + at + _script(power, "^", _RAISED)
        case Ratio(top, bottom):
            return f"{_grouped(top, 'binary')}/{_grouped(bottom, 'binary', 'times')}"
        case Root(radicand):
            return f"√({formula(radicand)})"
        case Summation(letter, last):
            return f"Σ({formula(letter)}=0..{formula(last).replace(' ', '')}) "
        case Cases(rows):
            cases = (f"{formula(v)} {f'if {formula(c)}' if c else 'otherwise'}" for v, c in rows)
            return "{" + "; ".join(cases) + "}"
    if node.kind in ("binary", "relation"):
        return f" {node.text} "
    return {"comma": f"{node.text} ", "times": " "}.get(node.kind, node.text)


def _script(row: Formula, mark: str, forms: dict[str, str]) -> str:
    text = formula(row).replace(" × ", "×")
    if all(character in forms for character in text):
        return "".join(forms[character] for character in text)
    return mark + (text if len(row) == 1 and isinstance(row[0], Glyph) else f"({text})")


def _grouped(row: Formula, *loose: str) -> str:
    depth = 0
    for node in row:
        depth += (kind(node) == "open") - (kind(node) == "close")
        if not depth and (kind(node) in loose or isinstance(node, Ratio | Summation)):
            return f"({formula(row)})"
    return formula(row)


def text(parts: doc.Text) -> str:
    return "".join(
        part if isinstance(part, str) else formula(part) if isinstance(part, tuple) else part.text
        for part in parts
    )


def write(blocks: Sequence[doc.Block]) -> str:
    """A document for a terminal. Control characters in users' names are not passed on."""
    return "\n".join(map(doc.printable, _lines(blocks, ""))).strip("\n")


def _lines(blocks: Sequence[doc.Block], indent: str) -> Iterator[str]:
    for block in blocks:
        match block:
            case doc.Section(title, inside):
                yield from ("", indent + text(title))
                yield from _lines(inside, indent + "  ")
            case doc.Paragraph(parts):
                yield from _wrapped("".join(map(_unbroken, parts)), indent, indent)
            case doc.Equations(lines):
                margin = min(28, max(_length(formula(line.lhs)) for line in lines))
                for line in lines:
                    lhs, note = formula(line.lhs), _unbroken(text(line.note), words=True)
                    row = lhs + formula(line.rhs) + (f"    ({note})" if note else "")
                    start = indent + " " * (margin - _length(lhs))
                    yield from _wrapped(row, start, indent + " " * (margin + 5))
            case doc.Table(header, rows):
                cells = [[*header], *([text(cell) for cell in row] for row in rows)]
                widths = [max(map(_length, column)) for column in zip(*cells, strict=True)]
                for entries in cells:
                    pairs = zip(entries, widths, strict=True)
                    padded = (cell + " " * (room - _length(cell)) for cell, room in pairs)
                    yield (indent + "  ".join(padded)).rstrip()


def _unbroken(part: Any, *, words: bool = False) -> str:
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
