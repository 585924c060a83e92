"""Numbers, sums and products of formulas, with just the brackets that they need."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction

from symcat.display.math.formula import (
    DOT,
    MINUS,
    NABLA,
    NEGATIVE,
    PLUS,
    TIMES,
    Element,
    Formula,
    Glyph,
    Piecewise,
    Ratio,
    Scripted,
    Summation,
    fenced,
    kind,
    numeral,
    outermost,
    raised,
)

DIGITS = 30  # a longer integer is shown by its first and last digits


def number(value: Fraction, *, decimal: bool = False) -> Formula:
    """An exact number. With `decimal`, 3/10 is written 0.3, though 1/2 and 1/64 are not."""
    if value < 0:
        return (NEGATIVE, *number(-value, decimal=decimal))
    if value.denominator == 1:
        return _integer(value.numerator)
    places = next((k for k in range(1, 40) if 10**k % value.denominator == 0), 0)
    digits = int(value * 10**places)
    is_long = value.numerator == 1 and digits >= 100
    if not (decimal and places and value.denominator >= 10) or is_long:
        return (Ratio(_integer(value.numerator), _integer(value.denominator)),)
    if places <= 4 or digits >= 100:
        return numeral(f"{digits // 10**places}.{digits % 10**places:0{places}}")
    power = raised(numeral(10), (NEGATIVE, *numeral(places)))
    return power if digits == 1 else (*numeral(digits), DOT, *power)


def _integer(value: int) -> Formula:
    digits = f"{Decimal(value):f}"  # str refuses long integers
    if len(digits) <= DIGITS:
        return numeral(digits)
    return (*numeral(digits[:8]), Glyph("sign", "…"), *numeral(digits[-8:]))


def total(summands: Iterable[Formula]) -> Formula:
    """A sum, which starts with a positive summand if that needs only one to move."""
    rows = list(summands) or [numeral(0)]
    if rows[0][0] == NEGATIVE:
        positive = (k for k, row in enumerate(rows) if row[0] != NEGATIVE and not _runs_on(row))
        rows.insert(0, rows.pop(next(positive, 0)))
    result = list(rows[0])
    for row in rows[1:]:
        result += (MINUS, *row[1:]) if row[0] == NEGATIVE else (PLUS, *row)
    return tuple(result)


def product(
    coefficient: Fraction,
    above: Sequence[Formula],
    below: Sequence[Formula],
    *,
    decimal: bool = False,
) -> Formula:
    """`coefficient` times the factors `above`, over those `below`."""
    size = abs(coefficient)
    own = number(size, decimal=decimal)
    if below and size.denominator > 1 and not isinstance(own[0], Ratio):
        row = juxtaposed([own, product(Fraction(1), above, below)])
    elif below and any(isinstance(x[0], Ratio) and len(x) == 1 for x in above):
        row = juxtaposed([product(size, [], below), *above])  # no fraction within a fraction
    elif below:
        top, bottom = (
            rows[0] if n == 1 and len(rows) == 1 else product(Fraction(n), rows, [])
            for n, rows in ((size.numerator, above), (size.denominator, below))
        )
        row = (Ratio(top, bottom),)
    else:
        row = juxtaposed([own, *above][size == 1 and bool(above) :])
    return (NEGATIVE, *row) if coefficient < 0 else row


def juxtaposed(factors: Sequence[Formula]) -> Formula:
    row: list[Element] = []
    for position, own in enumerate(factors, 1):
        own = fenced(own) if position < len(factors) and reaches(own) else factor(own)
        row += (DOT if _is_numeric(own) else TIMES, *own) if row else own
    return tuple(row)


def factor(row: Formula) -> Formula:
    """The formula, in brackets if it is a sum or has a sign."""
    loose = any(node in (PLUS, MINUS) for node in outermost(row))
    return fenced(row) if loose or row[0] == NEGATIVE else row


def reaches(row: Formula) -> bool:
    """Whether a factor after a formula would seem to be a part of it."""
    return _runs_on(row) or any(isinstance(x, Scripted) and x.base == NABLA for x in outermost(row))


def _runs_on(row: Formula) -> bool:
    """Whether even a summand after it would."""
    return any(isinstance(node, Summation | Piecewise) for node in outermost(row))


def _is_numeric(row: Formula) -> bool:
    """Whether a factor starts with a number, or is a negative one in brackets."""
    node = row[2] if len(row) == 4 and row[1] == NEGATIVE else row[0]
    if isinstance(node, Ratio):
        return node.small
    return kind(node.base if isinstance(node, Scripted) else node) == "number"
