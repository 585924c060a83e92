"""What a float stands for: the number that whoever typed or computed it meant.

>>> [str(reading(sp.Float(x)).value) for x in (0.1 + 0.2, 1 / 3, 1 - 0.9999, 0.044715, 2**-0.5)]
['3/10', '1/3', '1/10000', '8943/200000', 'sqrt(2)/2']
"""

import itertools
import math
from collections.abc import Iterator
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Array, expression
from symcat.ir.builder import Builder
from symcat.ir.program import Rounding
from symcat.ir.terms import Term, apply, mul, number

_DOUBLE = 53  # bits
_FARTHEST = 1200  # binary exponents
_SHORT = 12  # digits of a double that was surely typed, and so is its own decimal
_ROUNDED = 7  # digits from which a decimal may be a constant that was cut short


class Reading(NamedTuple):
    """`fraction` times √2, √π and e, each to a power."""

    fraction: Fraction
    two: int = 0
    pi: int = 0
    e: Fraction = Fraction(0)

    @property
    def value(self) -> sp.Expr:
        surds = sp.sqrt(2) ** self.two * sp.sqrt(sp.pi) ** self.pi
        return sp.S(self.fraction) * surds * sp.exp(sp.S(self.e))

    @property
    def term(self) -> Term:
        powers = ((number(2), self.two), (apply("pi"), self.pi))
        factors = [x ** Fraction(k, 2) for x, k in powers if k]
        return mul(number(self.fraction), *factors, *[apply("exp", number(self.e))] * bool(self.e))


_SURDS = [
    (two, pi, Fraction(str(Reading(Fraction(1), two, pi).value.evalf(60))))
    for two, pi in itertools.product((0, 1), (0, -1, 1, -2, 2))
]


def read_number(value: sp.Number, builder: Builder, *, is_level: bool = False) -> Reading:
    """A number's reading. The builder notes a float that may not be just what it says.

    A level is a summand or a threshold. One beside an integer, like 1 - eps, is meant to be off it.
    """
    if value.is_Float and abs(value._mpf_[2]) > _FARTHEST:
        # No double is so small or large. SymPy takes such a factor out of exp(x - 1e9).
        power = read_number(sp.log(abs(value)), builder, is_level=True).fraction
        return Reading(Fraction(int(sp.sign(value))), e=power)
    found = reading(value)
    if value.is_Float and not _is_whole(value):
        written = _own_decimal(value)
        if is_level and found == Reading(Fraction(round(written))) != Reading(written):
            builder.note(
                [Rounding(_text(written), _text(written), 2 * abs(1 - written / found.fraction))]
            )
            return Reading(written)
        changed = found != Reading(written)
        # 0.9999999 and 1.0000001 are as short as 1e-7.
        length = min(_digits(x) for x in (written, abs(written - round(written)) or written))
        rounded = length >= _ROUNDED and (not changed or complexity(found.fraction) > 32)
        if changed or rounded:
            meant = _text(found.fraction) if rounded else str(found.value)
            doubt = Fraction(1, 10 ** min(length - 1, _ROUNDED)) if rounded else Fraction(0)
            if rounded and abs(written) < 2.0 ** (-0.75 * value._prec):
                doubt = Fraction(1)  # it may be all that is left of terms that should cancel
            builder.note([Rounding(_text(written), meant, doubt)])
    return found


@lru_cache(maxsize=4096, typed=True)
def reading(value: sp.Number) -> Reading:
    if not (value.is_Rational or value.is_Float):
        raise SymcatError(f"{value} is not a real number. Remove it from the expression.")
    exact = _exact(value)
    if value.is_Rational or _is_whole(value):
        return Reading(exact)
    if exact < 0:
        positive = reading(-value)
        return positive._replace(fraction=-positive.fraction)
    written, precision = _own_decimal(value), value._prec
    if _digits(written) <= _SHORT * precision // _DOUBLE:
        return Reading(written)
    # Double arithmetic loses a few units in the last place. A shorter format has none to spare.
    slack = _ulp(value) * (8 if precision >= _DOUBLE else 2 if precision >= 24 else Fraction(1, 2))
    _, _, exponent, bits = value._mpf_
    if exact < 1 and precision == _DOUBLE and exponent >= -_DOUBLE:
        # It may be a difference of numbers near 1, as 1 - 0.9999 is, with their error.
        slack = max(slack, Fraction(1, 2**_DOUBLE))
    if bits <= 8 * precision // _DOUBLE:
        return Reading(exact)  # a power of 2, or nearly
    # Only what is far shorter than the float itself is no coincidence.
    most = 0.64 * math.log2(exact / slack) + 1
    candidates = [
        (complexity(x) + 3 * bool(two or pi), Reading(x, two, pi))
        for two, pi, surd in (_SURDS if precision >= 24 else _SURDS[:1])
        for near in [(exact / surd, slack / surd)]
        for x in (_simplest(near[0] - near[1], near[0] + near[1]), _decimal(*near))
        if x
    ]
    cost, best = min(candidates, default=(math.inf, Reading(written)))
    if cost <= most:
        return best
    return Reading(_decimal(exact, slack / 2) if precision >= _DOUBLE else written)


def setting(value: Any, name: str, below: int | None = None) -> sp.Expr:
    """A layer's or an optimiser's setting. A float is read first: 1 − 0.999 would lose digits."""
    result = expression(value, name)
    if not isinstance(result, sp.Expr) or isinstance(result, Array | sp.IndexedBase):
        raise SymcatError(f"{name} must be a number or a symbol, not {value!r:.60}.")
    if result.is_negative:
        raise SymcatError(f"{name} must not be negative, but it is {value}.")
    if below is not None and (result - below).is_nonnegative:
        raise SymcatError(f"{name} must be below {below}, but it is {value}.")
    return reading(result).value if result.is_Number else result


def complexity(x: Fraction) -> float:
    """About how many bits it takes to write a number, as a fraction or as a decimal."""
    as_fraction = math.log2(abs(x.numerator) * x.denominator or 1)
    is_decimal = pow(10, x.denominator.bit_length(), x.denominator) == 0
    return min(as_fraction, 3.33 * _digits(x) + 2) if is_decimal else as_fraction


def _exact(value: sp.Number) -> Fraction:
    return Fraction(*map(int, sp.Rational(value).as_numer_denom()))


def _is_whole(value: sp.Float) -> bool:
    """Whether it is an integer whose digits are all meant."""
    return _exact(value).denominator == 1 and abs(value) < max(2**value._prec, 10**6)


def _ulp(value: sp.Float) -> Fraction:
    _, _, exponent, bits = value._mpf_
    return Fraction(2) ** int(exponent + bits - value._prec)


def _own_decimal(value: sp.Float) -> Fraction:
    """The shortest decimal that rounds to a float, which is how Python prints it."""
    return _decimal(_exact(value), _ulp(value) / 2) if value else Fraction(0)


def _decimals(x: Fraction) -> Iterator[Decimal]:
    """A number to 1, 2, 3, ... significant digits."""
    for digits in itertools.count(1):
        with localcontext(prec=digits, Emax=10**9, Emin=-(10**9)):
            rounded = Decimal(x.numerator) / x.denominator
        yield rounded


def _decimal(x: Fraction, slack: Fraction) -> Fraction:
    """The shortest decimal this near a number."""
    return next(y for y in map(Fraction, _decimals(x)) if abs(y - x) <= slack)


def _text(x: Fraction) -> str:
    return str(next(y for y in _decimals(x) if y == x)).lower()


def _digits(decimal: Fraction) -> int:
    return next(k for k, y in enumerate(_decimals(decimal), 1) if y == decimal)


def _simplest(low: Fraction, high: Fraction) -> Fraction:
    """The fraction of least denominator in a closed interval, by continued fractions."""
    quotients = []
    while math.ceil(low) > high:
        quotients.append(whole := math.floor(low))
        low, high = 1 / (high - whole), 1 / (low - whole)
    result = Fraction(math.ceil(low))
    for whole in reversed(quotients):
        result = whole + 1 / result
    return result
