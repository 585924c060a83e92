"""Sparse polynomials over atoms. FLINT does their gcds, factors and remainders.

Exponents are positive. Only atoms that are never negative carry fractional ones.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import flint

from symcat.ir.budget import Budget, Exhausted

Monomial: TypeAlias = tuple[tuple[Any, Any], ...]  # atoms with exponents, in the atoms' order
Polynomial: TypeAlias = dict[Monomial, Fraction]
UNIT: Polynomial = {(): Fraction(1)}

# FLINT cannot be interrupted, so it gets only what it finishes quickly.
MOST_TERMS = 20_000
HIGHEST_DEGREE = 256
MOST_BITS = 50_000
MOST_FACTORS = 256  # work is counted by the monomial, which holds only while those are short
_MOST_TO_FACTOR = 300


def total(terms: Iterable[Polynomial]) -> Polynomial:
    result: Polynomial = {}
    for polynomial in terms:
        for monomial, coefficient in polynomial.items():
            result[monomial] = result[monomial] + coefficient if monomial in result else coefficient
    return {monomial: coefficient for monomial, coefficient in result.items() if coefficient}


def denominator(polynomial: Polynomial) -> int:
    """The least number that makes the coefficients whole."""
    return math.lcm(*(c.denominator for c in polynomial.values()))


def scaled(polynomial: Polynomial, factor: Fraction | int) -> Polynomial:
    return polynomial if factor == 1 else {m: c * factor for m, c in polynomial.items()}


def product(a: Polynomial, b: Polynomial, budget: Budget) -> Polynomial:
    if a == UNIT or b == UNIT:
        return b if a == UNIT else a
    if len(a) * len(b) > 10 * MOST_TERMS:
        raise Exhausted(f"an expression grew past {MOST_TERMS} terms")

    widest = max(map(len, b), default=0)

    def row(m: Monomial, c: Fraction) -> Polynomial:
        budget.spend(len(b))
        if len(m) + widest > MOST_FACTORS:
            raise Exhausted(f"a product grew past {MOST_FACTORS} factors")
        if c.numerator.bit_length() + c.denominator.bit_length() > MOST_BITS:
            raise Exhausted(f"a coefficient grew past {MOST_BITS} bits")
        return {_times(m, n): c * d for n, d in b.items()}

    result = total(row(m, c) for m, c in a.items())
    if len(result) > MOST_TERMS:
        raise Exhausted(f"an expression grew past {MOST_TERMS} terms")
    return result


def _times(a: Monomial, b: Monomial, sign: int = 1) -> Monomial:
    exponents = dict(a)
    for atom, exponent in b:
        exponents[atom] = exponents.get(atom, 0) + sign * exponent
    return tuple(sorted((p for p in exponents.items() if p[1]), key=lambda p: p[0].serial))


def atoms(*polynomials: Polynomial) -> list[Any]:
    """The atoms that occur, in an order that mostly survives renaming their indices."""
    found = {atom for polynomial in polynomials for monomial in polynomial for atom, _ in monomial}
    return sorted(found, key=lambda atom: (atom.skeleton, atom.serial))


def skeleton(monomial: Monomial) -> int:
    return hash(tuple(sorted((atom.skeleton, exponent) for atom, exponent in monomial)))


def leading(polynomial: Polynomial) -> Fraction:
    """The coefficient of the monomial that comes first, in an order like that of `atoms`."""
    if len(polynomial) == 1:
        return next(iter(polynomial.values()))
    return polynomial[
        max(polynomial, key=lambda m: (bool(m), skeleton(m), [(a.serial, e) for a, e in m]))
    ]


def content(*polynomials: Polynomial) -> Monomial:
    """The greatest monomial that divides every term."""
    first, *others = (monomial for polynomial in polynomials for monomial in polynomial)
    for other in map(dict, others):
        first = tuple((atom, min(e, other[atom])) for atom, e in first if atom in other)
        if not first:
            break
    return first


def without(polynomial: Polynomial, factor: Monomial) -> Polynomial:
    return {_times(m, factor, -1): c for m, c in polynomial.items()} if factor else polynomial


def cancelled(a: Polynomial, b: Polynomial, budget: Budget) -> tuple[Polynomial, Polynomial]:
    """Both divided by their greatest common divisor."""
    common = content(b, a)
    a, b = without(a, common), without(b, common)
    if len(a) == 1 or len(b) == 1 or set(atoms(a)).isdisjoint(atoms(b)):
        return a, b
    (x, y), back = _to_flint([a, b], atoms(a, b), budget)
    divisor = x.gcd(y)
    return (a, b) if divisor.is_constant() else (back(x / divisor), back(y / divisor))


def factors(
    polynomial: Polynomial, budget: Budget
) -> tuple[Fraction, list[tuple[Polynomial, int]]]:
    """A constant and monic factors, of a polynomial without content. A huge one is left whole."""
    constant, found = Fraction(1), [(polynomial, 1)] if len(polynomial) > 1 else []
    if not found:
        constant = leading(polynomial)
    elif len(polynomial) <= _MOST_TO_FACTOR and any(
        len(m) > 1 or m[0][1] != 1 for m in polynomial if m
    ):
        budget.spend(20 * len(polynomial))
        (x,), back = _to_flint([polynomial], atoms(polynomial), budget)
        unit, parts = x.factor()
        constant, found = _fraction(unit), [(back(part), int(power)) for part, power in parts]
    constant *= math.prod(leading(part) ** power for part, power in found)
    return constant, [(scaled(part, 1 / leading(part)), power) for part, power in found]


def divided(
    a: Polynomial, b: Polynomial, order: Sequence[Any], budget: Budget
) -> tuple[Polynomial, Polynomial]:
    """The quotient and remainder, with monomials in the lexicographic order of these atoms."""
    (x, y), back = _to_flint([a, b], order, budget)
    quotient, remainder = divmod(x, y)
    return back(quotient), back(remainder)


def _to_flint(
    polynomials: Sequence[Polynomial], order: Sequence[Any], budget: Budget
) -> tuple[list[Any], Callable[[Any], Polynomial]]:
    """The polynomials in one FLINT context, and the way back."""
    budget.spend(sum(map(len, polynomials)) * (1 + len(order) // 4) + 10)
    scales: dict[Any, Any] = dict.fromkeys(order, 1)
    powers = [pair for polynomial in polynomials for monomial in polynomial for pair in monomial]
    for atom, exponent in powers:
        scales[atom] = math.lcm(scales[atom], exponent.denominator)
    for atom in dict.fromkeys(a for a, e in powers if e * scales[a] > HIGHEST_DEGREE):
        # Dividing an atom's exponents by their gcd lowers the degree: exp(1702 x/1000) gets 1.
        common = math.gcd(*(int(e * scales[a]) for a, e in powers if a is atom))
        scales[atom] = Fraction(scales[atom], common)
    if any(exponent * scales[atom] > HIGHEST_DEGREE for atom, exponent in powers):
        raise Exhausted(f"a polynomial's degree grew past {HIGHEST_DEGREE}")
    context = flint.fmpq_mpoly_ctx.get(("x", len(order)), "lex")

    def vector(monomial: Monomial) -> tuple[int, ...]:
        exponents = dict(monomial)
        return tuple(int(exponents.get(atom, 0) * scale) for atom, scale in scales.items())

    def monomial(vector: Sequence[Any]) -> Monomial:
        pairs = zip(scales.items(), map(int, vector), strict=True)
        return _times((), tuple((a, e if s == 1 else Fraction(e, s)) for (a, s), e in pairs if e))

    def back(x: Any) -> Polynomial:
        budget.spend(len(x) * (1 + len(order) // 4))
        return {monomial(exponents): _fraction(c) for exponents, c in x.terms()}

    return [
        context.from_dict({vector(m): flint.fmpq(c.numerator, c.denominator) for m, c in p.items()})
        for p in polynomials
    ], back


def _fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))
