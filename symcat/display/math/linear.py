"""Products, transposes and norms of formulas for arrays, with just the brackets that they need."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from symcat.display.math import arithmetic
from symcat.display.math.formula import (
    HADAMARD,
    INVERSE,
    NEGATIVE,
    OVER,
    TIMES,
    TRANSPOSE,
    Accented,
    Element,
    Formula,
    Glyph,
    Root,
    Scripted,
    fenced,
    joined,
    kind,
    numeral,
    outermost,
    raised,
)

ONES, ZEROS, IDENTITY, MASK, BASIS = (Glyph("sign", letter) for letter in "𝟏𝟎𝐈𝐌𝐞")


def marked(row: Formula, mark: Formula) -> Formula:
    """With a mark above. One after σ(z) or x[a:b] needs no further brackets."""
    *start, last = row
    if _is_one_piece(row) and isinstance(last, Glyph) and kind(last) == "close":
        return (*start, Scripted(last, power=mark))
    if mark == (TRANSPOSE,) and not start and isinstance(last, Scripted) and not last.power:
        return (replace(last, power=mark),)
    return raised(row, mark)


def transposed(row: Formula) -> Formula:
    match row:
        case [*start, Scripted(power=power) as last] if power == INVERSE and _is_one_piece(row):
            return (*start, replace(last, power=(NEGATIVE, TRANSPOSE)))
    return marked(row, (TRANSPOSE,))


def _is_one_piece(row: Formula) -> bool:
    return not arithmetic.reaches(row) and not any(
        kind(x) in ("binary", "times") or x == NEGATIVE for x in outermost(row)
    )


def transposes(row: Formula) -> int:
    """How many a formula has. Of two ways to write an array, that with fewer reads better."""

    def count(node: Element) -> int:
        if isinstance(node, Root):
            return transposes(node.radicand)
        return isinstance(node, Scripted) and TRANSPOSE in node.power and node.base != ONES

    return sum(map(count, row))


def chained(rows: Sequence[Formula]) -> Formula:
    """A product of matrices and vectors."""
    if len(rows := [x for x in rows if x != (IDENTITY,)] or rows[:1]) == 1:
        return rows[0]
    return arithmetic.juxtaposed([fenced(x) if has(x, HADAMARD, OVER) else x for x in rows])


def entrywise(above: Sequence[Formula], below: Sequence[Formula]) -> Formula:
    """a ⊙ b ⊘ c. A product of matrices within it is in brackets."""

    def operand(row: Formula, is_last: bool) -> Formula:
        is_loose = has(row, TIMES, HADAMARD, OVER) or (arithmetic.reaches(row) and not is_last)
        return fenced(row) if is_loose else arithmetic.factor(row)

    if len(above) == 1 and not below:
        return above[0]
    rows = (operand(x, k == len(above) and not below) for k, x in enumerate(above, 1))
    top = joined(rows, (HADAMARD,)) or numeral(1)
    return (*top, OVER, *operand(entrywise(below, ()), False)) if below else top


def norm(row: Formula, label: str = "", power: Formula = ()) -> Formula:
    *start, last = fenced(row, "‖‖")
    assert isinstance(last, Glyph | Accented)
    below = (Glyph("number" if label.isdigit() else "word", label),) * bool(label)
    return (*start, Scripted(last, below, power=power))


def root(row: Formula, exponent: Fraction) -> Formula | None:
    """A power of a norm's square, as a power of the norm."""
    *start, last = row
    is_square = isinstance(last, Scripted) and last.power == numeral(2) and _is_one_piece(row)
    if not (is_square and isinstance(last, Scripted) and getattr(last.base, "text", "") == "‖"):
        return None
    power = numeral(str(2 * exponent)) * (2 * exponent != 1)
    return (*start, replace(last, power=power))


def has(row: Formula, *signs: Glyph) -> bool:
    return any(node in signs for node in outermost(row))
