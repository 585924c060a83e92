"""An evaluator of SymPy trees that shares no code with symcat: fractions, or 60-digit floats."""

import math
import operator
import random
from fractions import Fraction

import mpmath
import sympy as sp

MP = mpmath.mp.clone()
MP.dps = 60
RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class Undefined(Exception):
    """Undefined here, or too close to a boundary for floats to tell."""


def real(x):
    return MP.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else x


def combine(operation, values):
    exact = all(isinstance(x, Fraction) for x in values)
    return operation(values if exact else map(real, values))


def clear_of_zero(x):
    """The number, if its sign is beyond doubt."""
    if not isinstance(x, Fraction) and abs(x) < 1e-25:
        raise Undefined
    return x


def value(e, at, look_up, functions):
    """`at` gives the integers; `look_up(name, indices)` gives every other number."""

    def go(child):
        return value(child, at, look_up, functions)

    if e.is_Rational:
        return Fraction(int(e.p), int(e.q))
    if e is sp.true or e is sp.false:
        return bool(e)
    if e is sp.E or e is sp.pi:
        return +(MP.e if e is sp.E else MP.pi)
    if isinstance(e, sp.Indexed):
        indices = tuple(int(go(i)) for i in e.indices)
        if e.base.shape and not all(0 <= i < go(n) for i, n in zip(indices, e.shape, strict=True)):
            raise Undefined
        return look_up(e.base.name, indices)
    if e.is_Symbol:
        return at[e] if e in at else look_up(e.name, ())
    if isinstance(e, sp.Sum):

        def total(body, limits, at):
            if not limits:
                return value(body, at, look_up, functions)
            i, first, last = limits[-1]
            first, last = (int(value(end, at, look_up, functions)) for end in (first, last))
            terms = [
                total(body, limits[:-1], {**at, i: Fraction(k)}) for k in range(first, last + 1)
            ]
            return combine(sum, [Fraction(0), *terms])

        return total(e.function, e.limits, at)
    if isinstance(e, sp.Piecewise):
        for branch, condition in e.args:
            if go(condition):
                return go(branch)
        raise Undefined
    if isinstance(e, sp.ITE):
        return go(e.args[1] if go(e.args[0]) else e.args[2])
    return applied(e, [go(child) for child in e.args], look_up, functions)


def applied(e, xs, look_up, functions):
    if e.is_Add or e.is_Mul:
        return combine(sum if e.is_Add else math.prod, xs)
    if e.is_Relational:
        return RELATIONS[e.rel_op](clear_of_zero(combine(sum, [xs[0], -xs[1]])), 0)
    if isinstance(e, sp.And | sp.Or | sp.Not):
        return all(xs) if isinstance(e, sp.And) else any(xs) == isinstance(e, sp.Or)
    if e.is_Pow:
        base, exponent = xs
        whole = isinstance(exponent, Fraction) and exponent.denominator == 1
        if (exponent < 0 and clear_of_zero(base) == 0) or (not whole and clear_of_zero(base) < 0):
            raise Undefined
        return base ** int(exponent) if whole else real(base) ** real(exponent)
    if e.func in functions:
        stand_in = functions[e.func]
        return value(stand_in.expr, dict(zip(stand_in.variables, xs, strict=True)), look_up, {})
    exact = {
        sp.Abs: lambda x: abs(x),
        sp.Max: lambda *xs: combine(max, xs),
        sp.Min: lambda *xs: combine(min, xs),
        sp.sign: lambda x: Fraction((clear_of_zero(x) > 0) - (x < 0)),
        sp.KroneckerDelta: lambda i, j: Fraction(i == j),
        sp.Mod: operator.mod,
        sp.floor: lambda x: Fraction(math.floor(x)),
        sp.re: lambda x: x,
    }
    if e.func in exact:
        return exact[e.func](*xs)
    if not xs or abs(xs[0]) > 60 or (e.func is sp.log and clear_of_zero(xs[0]) <= 0):
        raise Undefined
    return getattr(MP, e.func.__name__)(real(xs[0]))


def differ(lhs, rhs, at, look_up, functions):
    a, b = (value(side, at, look_up, functions) for side in (lhs, rhs))
    if isinstance(a, Fraction) and isinstance(b, Fraction):
        return a != b
    return abs(real(a) - real(b)) > 1e-40 * (1 + abs(real(a)))


def sample(lhs, rhs, sizes, functions, points=30):
    """How many random points had both sides defined, and whether they differed at one."""
    draw, defined = random.Random(0), 0
    pools = [[-2, -1, 0, 1, 2], [Fraction(k, 7) for k in range(-20, 21)], [Fraction(1, 3), 1, 2, 3]]
    for number in range(points):
        at = {size: Fraction(draw.choice([1, 2, 2, 3, 4])) for size in sizes}
        drawn = {}

        def look_up(name, indices, drawn=drawn, pool=pools[number % 3]):
            return drawn.setdefault((name, indices), Fraction(draw.choice(pool)))

        try:
            if differ(lhs, rhs, at, look_up, functions):
                return defined + 1, True
        except Undefined:
            continue
        defined += 1
    return defined, False


def confirms(witness, lhs, rhs):
    """Whether the sides differ at symcat's witness; None if floats cannot tell."""
    at = {s: Fraction(int(x)) for s, x in witness.point.items() if s.is_Symbol and s.is_integer}
    numbers = {
        (s.base.name, tuple(map(int, s.indices))) if isinstance(s, sp.Indexed) else (s.name, ()): x
        for s, x in witness.point.items()
    }

    def look_up(name, indices):
        x = sp.Rational(numbers.get((name, indices), 1))  # what symcat never read is immaterial
        return Fraction(int(x.p), int(x.q))

    sides = sp.Tuple(lhs, rhs)
    spare = {s: Fraction(1) for s in sides.atoms(sp.Symbol) if s.is_integer}
    functions = {f.func: sp.Id for f in sides.atoms(sp.core.function.AppliedUndef)}
    try:
        return differ(lhs, rhs, spare | at, look_up, functions | witness.functions)
    except Undefined:
        return None
