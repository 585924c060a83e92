"""The signs of polynomials, and what linear inequalities between monomials leave possible."""

from collections.abc import Callable, Sequence
from typing import Any

from symcat.ir.signs import Signs, plus, raised, sign, times
from symcat.prover.trusted.normal.polynomials import Monomial, Polynomial

_MOST_ROWS = 200


def monomial_signs(monomial: Monomial, of: Callable[[Any], Signs]) -> Signs:
    return times(raised(of(atom), exponent) for atom, exponent in monomial)


def polynomial_signs(
    polynomial: Polynomial, of: Callable[[Any], Signs] = lambda atom: atom.signs
) -> Signs:
    if len(polynomial) == 3 and () in polynomial:
        linear, square = sorted((m for m in polynomial if m), key=lambda m: m[0][1])
        a, b, c = polynomial[square], polynomial[linear], polynomial[()]
        if square == tuple((atom, 2 * e) for atom, e in linear) and b * b < 4 * a * c:
            return frozenset({sign(a)})
    return plus(times([frozenset({sign(c)}), monomial_signs(m, of)]) for m, c in polynomial.items())


def consistent(constraints: Sequence[tuple[Polynomial, Signs]]) -> bool:
    """False only if no reals, one for each monomial, give the polynomials these signs."""
    rows = [
        ({m: c * direction for m, c in polynomial.items()}, 0 not in signs)
        for polynomial, signs in constraints
        for direction in (1, -1)
        if -direction not in signs
    ]
    for monomial in dict.fromkeys(m for row, _ in rows for m in row if m):
        lower = [(row, strict) for row, strict in rows if row.get(monomial, 0) > 0]
        upper = [(row, strict) for row, strict in rows if row.get(monomial, 0) < 0]
        rows = [(row, strict) for row, strict in rows if not row.get(monomial)]
        if len(rows) + len(lower) * len(upper) > _MOST_ROWS:
            return True
        rows += [
            ({m: a.get(m, 0) / a[monomial] - b.get(m, 0) / b[monomial] for m in a | b}, s or t)
            for a, s in lower
            for b, t in upper
        ]
    return all(row.get((), 0) > 0 or (row.get((), 0) == 0 and not strict) for row, strict in rows)
