"""Sets of the signs that a real number can have, and their arithmetic."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, Literal, TypeAlias

Signs: TypeAlias = frozenset[int]
Relation: TypeAlias = Literal[">", ">=", "==", "!="]

ANY, NONZERO = frozenset({-1, 0, 1}), frozenset({-1, 1})
POSITIVE, NEGATIVE = frozenset({1}), frozenset({-1})
NONNEGATIVE, NIL = frozenset({0, 1}), frozenset({0})

# The signs of lhs - rhs at which each relation holds.
SATISFYING: dict[Relation, Signs] = {">": POSITIVE, ">=": NONNEGATIVE, "==": NIL, "!=": NONZERO}


def declared(symbol: Any) -> Signs:
    """The signs that a SymPy symbol's assumptions leave to it."""
    facts = {-1: symbol.is_negative, 0: symbol.is_zero, 1: symbol.is_positive}
    return frozenset(sign for sign, fact in facts.items() if fact is not False)


def holds(relation: Relation, difference: Fraction | int) -> bool:
    """Whether a difference of two sides, or its sign, satisfies the relation between them."""
    return sign(difference) in SATISFYING[relation]


def sign(value: Fraction | int) -> int:
    return (value > 0) - (value < 0)


def times(factors: Iterable[Signs]) -> Signs:
    result = POSITIVE
    for signs in factors:
        result = frozenset(a * b for a in result for b in signs)
    return result


def plus(terms: Iterable[Signs]) -> Signs:
    result = NIL
    for signs in terms:
        if any(a * b < 0 for a in result for b in signs):
            return ANY
        result = frozenset(a or b for a in result for b in signs)
    return result


def raised(signs: Signs, exponent: Fraction | int) -> Signs:
    """The signs of a power, where it is defined."""
    if exponent == 0:
        return POSITIVE
    signs = signs & (NONNEGATIVE if exponent.denominator > 1 else ANY)
    signs = signs & (NONZERO if exponent < 0 else ANY)
    return signs if exponent % 2 else frozenset(map(abs, signs))
