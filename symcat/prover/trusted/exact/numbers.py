"""Exact numbers: fractions, and reals known by a certified ball and by their formula."""

import math
import operator
import threading
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, TypeAlias

import flint
import sympy as sp

from symcat.ir.primitives import Primitive

_PRECISION = 256
_PRECISION_LOCK = threading.Lock()
_MOST_BITS = 4_000
_LONGEST_FORMULA = 200


class NoValue(Exception):
    """A term is undefined at this point, or the balls cannot tell whether it is."""


class Undecided(NoValue):
    """The balls cannot tell a sign that decides a branch or a domain."""


class Real:
    """The value at some arguments of a function, which is given for balls and for SymPy.

    `formula` is the SymPy function and the arguments; it is dropped once it would be too long.
    """

    __slots__ = ("ball", "formula", "length")

    def __init__(
        self, arb: Callable[..., Any], function: Callable[..., Any], arguments: Sequence["Value"]
    ) -> None:
        self.ball = _on_balls(arb, arguments)
        if not self.ball.is_finite():
            raise NoValue
        self.length: int = 1 + sum(
            x.length if isinstance(x, Real) else 1 + _bits(x) // 16 for x in arguments
        )
        self.formula = (function, arguments) if self.length <= _LONGEST_FORMULA else None


Value: TypeAlias = Fraction | Real


def _bits(x: Fraction) -> int:
    return x.numerator.bit_length() + x.denominator.bit_length()


def _ball(x: Value) -> Any:
    return x.ball if isinstance(x, Real) else flint.arb(flint.fmpq(x.numerator, x.denominator))


def _on_balls(operation: Callable[..., Any], arguments: Sequence[Value]) -> Any:
    """FLINT has one precision for the whole process, so each operation borrows it in turn."""
    with _PRECISION_LOCK, flint.ctx.workprec(_PRECISION):
        return operation(*map(_ball, arguments))


def _bounded(x: Fraction) -> Value:
    return x if _bits(x) <= _MOST_BITS else Real(lambda ball: ball, sp.Add, [x])


def to_sympy(x: Value) -> sp.Expr:
    """The exact value; past the length of a readable formula, its leading digits."""
    if isinstance(x, Fraction):
        return sp.Rational(x.numerator, x.denominator)
    if x.formula is None:
        return sp.Float(x.ball.mid().str(30, radius=False), 30)
    function, arguments = x.formula[0], list(map(to_sympy, x.formula[1]))
    if function is sp.Pow and abs(approximately(x.formula[1][1])) > _MOST_BITS:
        return sp.UnevaluatedExpr(sp.Pow(*arguments, evaluate=False))
    return function(*arguments)


def approximately(x: Value) -> float:
    return _on_balls(float, [x])


def total(terms: Sequence[Value]) -> Value:
    exact = reduce(operator.add, [x for x in terms if isinstance(x, Fraction)] or [Fraction(0)])
    rest: list[Value] = [x for x in terms if isinstance(x, Real)]
    if not rest or (len(rest) == 1 and not exact):
        return rest[0] if rest else _bounded(exact)
    return Real(lambda *balls: reduce(operator.add, balls), sp.Add, [exact, *rest])


def product(factors: Sequence[Value]) -> Value:
    fractions = [x for x in factors if isinstance(x, Fraction)]
    top = math.prod([x.numerator for x in fractions])
    exact = Fraction(top, math.prod([x.denominator for x in fractions]))
    rest: list[Value] = [x for x in factors if isinstance(x, Real)]
    if not rest or not exact:
        return _bounded(exact)
    if len(rest) == 1 and exact == 1:
        return rest[0]
    return Real(lambda *balls: reduce(operator.mul, balls), sp.Mul, [exact, *rest])


def difference(x: Value, y: Value) -> Value:
    return Fraction(0) if x is y else total([x, product([Fraction(-1), y])])


def sign(x: Value) -> int:
    if isinstance(x, Fraction):
        return (x > 0) - (x < 0)
    if x.ball > 0 or x.ball < 0:
        return 1 if x.ball > 0 else -1
    raise Undecided


def differ(x: Value, y: Value) -> bool:
    """True only if the two are certainly unequal."""
    try:
        return sign(difference(x, y)) != 0
    except NoValue:
        return False


def power(x: Value, exponent: Fraction) -> Value:
    top, bottom = exponent.numerator, exponent.denominator
    if (top < 0 and sign(x) == 0) or (bottom > 1 and sign(x) < 0):
        raise NoValue
    if isinstance(x, Fraction) and (x in (0, 1) or abs(top) * _bits(x) <= 4 * _MOST_BITS):
        if bottom == 1:
            return _bounded(x**top)
        (p, whole), (q, also) = (sp.integer_nthroot(n, bottom) for n in x.as_integer_ratio())
        if whole and also:
            return _bounded(Fraction(int(p), int(q)) ** top)
    if top == 2 and bottom == 1:
        return Real(lambda base, _: base * base, sp.Pow, [x, exponent])
    return Real(lambda base, ball: base ** (top if bottom == 1 else ball), sp.Pow, [x, exponent])


def _power(x: Value, y: Value) -> Value:
    if isinstance(y, Fraction):
        return power(x, y)
    return Real(operator.pow, sp.Pow, [x, y]) if sign(x) else Fraction(0)


def _real_power(x: Value, y: Value) -> Value:
    if sign(x) < 0 or (sign(x) == 0 and sign(y) < 0):
        raise NoValue
    return _power(x, y)


# These keep fractions exact, which Arb's own functions would not.
_ROUTINES: dict[str, Callable[..., Value]] = {
    "pi": lambda: Real(flint.arb.pi, lambda: sp.pi, []),
    "abs": lambda x: abs(x) if isinstance(x, Fraction) else Real(abs, sp.Abs, [x]),
    "max": lambda x, y: x if sign(difference(x, y)) >= 0 else y,
    "min": lambda x, y: y if sign(difference(x, y)) >= 0 else x,
    "integer power": _power,
    "real power": _real_power,
}


def applied(row: Primitive, arguments: Sequence[Value]) -> Value:
    """A primitive's value, by Arb's own function and not by the prover's definition of it."""
    assert row.arb and row.sympy
    if row.arb in _ROUTINES:
        return _ROUTINES[row.arb](*arguments)
    if len(arguments) == 1 and isinstance(x := arguments[0], Fraction) and x in row.values:
        return Fraction(row.values[int(x)])
    return Real(getattr(flint.arb, row.arb), getattr(sp, row.sympy), arguments)
