"""Shapes of terms that the passes and the back ends look for."""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import TypeVar

from symcat.ir.guards import Guard
from symcat.ir.terms import Mul, Power, Term, Test

K = TypeVar("K", bound=Hashable)


def factors_of(term: Term) -> tuple[Term, ...]:
    return term.factors if isinstance(term, Mul) else (term,)


def as_power(term: Term) -> tuple[Term, Fraction]:
    return (term.base, term.exponent) if isinstance(term, Power) else (term, Fraction(1))


def is_divisor(term: Term) -> bool:
    return isinstance(term, Power) and term.exponent < 0


def is_delta(guard: Guard) -> bool:
    condition, truth = guard
    return truth and isinstance(condition, Test) and condition.relation == "=="


def collected(multiples: Iterable[tuple[K, Fraction]]) -> dict[K, Fraction]:
    """Like terms with their coefficients added, and without those that cancel."""
    total: dict[K, Fraction] = {}
    for key, c in multiples:
        total[key] = total.get(key, 0) + c
    return {key: c for key, c in total.items() if c}
