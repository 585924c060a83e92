"""An evaluator of SymPy trees that shares no code with symcat.

A number is an int, a Fraction or a float of `MP`, and a `Dual` carries one with its slopes.
An array is a dict from index tuples to numbers, with None for an entry that is undefined.
"""

import math
import operator
from fractions import Fraction
from functools import lru_cache, reduce
from typing import NamedTuple

import mpmath
import sympy as sp

MP = mpmath.mp.clone()
MP.dps = DIGITS = 60
RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def precisely():
    """A context for witnesses, whose values may be huge, or differ only in a late digit."""
    return MP.workdps(600)


def _error():
    """What rounding may explain: a third of the digits can be lost."""
    return MP.ldexp(1, -2 * MP.prec // 3)


def _largest():
    """The greatest exponent. At sample points, one that cannot lose more than `_error`."""
    return 40 if MP.dps == DIGITS else 10**6


class Undefined(Exception):
    """The expression has no value here."""


class Unclear(Exception):
    """The oracle cannot tell, as when a float is too close to a boundary."""


class Dual(NamedTuple):
    value: object
    slopes: dict


class Scope(dict):
    """Values by name. `ties` collects the names that a comparison of equal numbers read."""

    def __init__(self, values, functions=None):
        super().__init__(values)
        self.functions = functions or {}
        self.ties = set()

    def __missing__(self, name):
        raise Unclear(name)


def real(x):
    return x if type(x) is MP.mpf else MP.mpf(x.numerator) / x.denominator


def plain(x):
    return x.value if type(x) is Dual else x


def add(a, b):
    if type(a) is Dual or type(b) is Dual:
        a, b = (a, b) if type(a) is Dual else (b, a)
        slopes = a.slopes
        if type(b) is Dual:
            slopes = dict(slopes)
            for key, slope in b.slopes.items():
                slopes[key] = add(slopes[key], slope) if key in slopes else slope
        return Dual(add(a.value, plain(b)), slopes)
    if type(a) is MP.mpf or type(b) is MP.mpf:
        return real(a) + real(b) or 0
    return a + b


def times(a, b):
    if type(a) is Dual or type(b) is Dual:
        a, b = (a, b) if type(a) is Dual else (b, a)
        product = chained(times(a.value, plain(b)), plain(b), a)
        return add(product, chained(0, a.value, b)) if type(b) is Dual else product
    if type(a) is int and a == 1:
        return b
    if type(a) is MP.mpf or type(b) is MP.mpf:
        return real(a) * real(b) or 0
    return a * b


def minus(a, b):
    return add(a, -b) if b else a


def chained(value, slope, inner):
    return Dual(value, {key: times(x, slope) for key, x in inner.slopes.items()})


def sign(x):
    if type(x) is MP.mpf and abs(x) < _error():
        raise Unclear
    return (x > 0) - (x < 0)


def close(a, b):
    """Equal, or as near as floats can tell."""
    return a == b or ((type(a) is MP.mpf or type(b) is MP.mpf) and near(real(a), real(b), _error()))


def near(a, b, tolerance):
    return abs(minus(a, b)) <= tolerance * (1 + abs(a))


def power(base, exponent, whole):
    """Only an exponent that was typed as a `whole` number allows a negative base. 0**0 is 1."""
    if type(base) is Dual:
        slope = times(exponent, power(base.value, minus(exponent, 1), whole))
        return chained(power(base.value, exponent, whole), slope, base)
    if whole and exponent >= 0:
        return base ** int(exponent)
    side = sign(base)
    if (side < 0 and not whole) or (side == 0 and exponent < 0):
        raise Undefined
    if side == 0 or base == 1:
        return 1 if exponent == 0 else base
    if abs(exponent) > _largest():
        raise Unclear
    if type(base) is not MP.mpf and type(exponent) is not MP.mpf:
        if exponent.denominator == 1:
            return Fraction(base) ** int(exponent)
        root = Fraction(math.isqrt(base.numerator), math.isqrt(base.denominator))
        if exponent.denominator == 2 and root**2 == base:
            return root**exponent.numerator
    return real(base) ** (exponent if whole else real(exponent))


# Each function's one rational point, and its slope from its argument and its value.
SMOOTH = {
    "exp": ((0, 1), lambda x, y: y),
    "log": ((1, 0), lambda x, y: power(x, -1, True)),
    "tanh": ((0, 0), lambda x, y: 1 - y * y),
    "sinh": ((0, 0), lambda x, y: smooth("cosh", x)),
    "cosh": ((0, 1), lambda x, y: smooth("sinh", x)),
    "sin": ((0, 0), lambda x, y: smooth("cos", x)),
    "cos": ((0, 1), lambda x, y: -smooth("sin", x)),
}


def smooth(name, x):
    (argument, result), slope = SMOOTH[name]
    if type(x) is Dual:
        y = smooth(name, x.value)
        return chained(y, slope(x.value, y), x)
    if name == "log" and sign(x) <= 0:
        raise Undefined
    if name != "log" and abs(x) > _largest():
        raise Unclear
    return result if x == argument else _rounded(name, x, MP.prec)


@lru_cache(10_000)
def _rounded(name, x, precision):
    return getattr(MP, name)(real(x))


def value(expr, scope):
    return compiled(expr)(scope)


@lru_cache(20_000)
def compiled(e):
    """The expression as a function of a `Scope`. The slope of a branch is the active one's."""
    if e in (sp.E, sp.pi):
        return lambda scope: +(MP.e if e is sp.E else MP.pi)
    if e.is_Rational or e.is_Float or e in (sp.true, sp.false):
        constant = _constant(e)
        return lambda scope: constant
    if isinstance(e, sp.Indexed) or e.is_Symbol:
        return _entry(e)
    if isinstance(e, sp.Sum):
        return reduce(_sum, e.limits, compiled(e.function))
    if isinstance(e, sp.Piecewise):
        return _first([(compiled(condition), compiled(branch)) for branch, condition in e.args])
    parts = [compiled(child) for child in e.args]
    if e.is_Add or e.is_Mul:
        return reduce(lambda a, b: _binary(add if e.is_Add else times, a, b), parts)
    if e.is_Pow:
        whole = bool(e.exp.is_integer)
        return _binary(lambda base, exponent: power(base, exponent, whole), *parts)
    if e.is_Relational or isinstance(e, sp.Abs | sp.sign | sp.Max | sp.Min):
        return _comparing(e, parts)
    if isinstance(e, sp.And | sp.Or):
        combine = all if isinstance(e, sp.And) else any
        return lambda scope: combine(part(scope) for part in parts)
    if isinstance(e, sp.ITE):
        return _first([parts[:2], (lambda scope: True, parts[2])])
    name = e.func.__name__

    def applied(scope):
        xs = [part(scope) for part in parts]
        if name in SMOOTH:
            return smooth(name, *xs)
        if name in EXACT:
            return EXACT[name](*xs)
        if (stand_in := scope.functions.get(e.func)) is None:
            raise Unclear(name)
        names = (variable.name for variable in stand_in.variables)
        return value(stand_in.expr, Scope(zip(names, xs, strict=True)))

    return applied


EXACT = {
    "KroneckerDelta": lambda i, j: int(i == j),
    "Mod": operator.mod,
    "Not": operator.not_,
    "floor": math.floor,
    "re": lambda x: x,
}


def _constant(e):
    if e.is_Rational:
        return int(e) if e.is_Integer else Fraction(int(e.p), int(e.q))
    return bool(e) if e in (sp.true, sp.false) else MP.mpf(str(e))


def _binary(operation, a, b):
    return lambda scope: operation(a(scope), b(scope))


def _entry(e):
    name = e.name if e.is_Symbol and not e.is_Indexed else str(e.base.label)
    indices = [compiled(i) for i in e.indices] if e.is_Indexed else []

    def entry(scope):
        x = scope[name]
        if type(x) is dict:
            x = x.get(tuple([i(scope) for i in indices]))
        elif indices:
            raise Unclear(name)
        if x is None:
            raise Undefined
        return x

    return entry


def _sum(body, limit):
    name, first, last = limit[0].name, compiled(limit[1]), compiled(limit[2])

    def total(scope):
        result, outer = 0, scope.get(name)
        try:
            for k in range(int(first(scope)), int(last(scope)) + 1):
                scope[name] = k
                result = add(result, body(scope))
        finally:
            scope[name] = outer
        return result

    return total


def _first(branches):
    def first(scope):
        for condition, branch in branches:
            if condition(scope):
                return branch(scope)
        raise Undefined

    return first


def _comparing(e, parts):
    names = {x.name for x in e.atoms(sp.Symbol)}

    def order(scope, a, b=0):
        side = sign(minus(plain(a), plain(b)))
        if not side:
            scope.ties |= names
        return side

    if e.is_Relational:
        holds, (lhs, rhs) = RELATIONS[e.rel_op], parts
        return lambda scope: holds(order(scope, lhs(scope), rhs(scope)), 0)
    if isinstance(e, sp.sign):
        return lambda scope: order(scope, parts[0](scope))
    if isinstance(e, sp.Abs):
        return lambda scope: times(order(scope, x := parts[0](scope)), x)
    better = 1 if isinstance(e, sp.Max) else -1
    return lambda scope: reduce(
        lambda a, b: b if order(scope, b, a) == better else a, [part(scope) for part in parts]
    )
