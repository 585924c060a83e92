"""The dialect of identities.txt on NumPy's own arrays. It shares no code with symcat.

An array holds `Real`s, or floats if it is too large for those. Sums and scans are Python loops.
"""

import itertools
import math
import operator
from fractions import Fraction
from functools import partial

import numpy as np
from prover import oracle
from prover.oracle import MP, Scope, Unclear, Undefined


def number(x):
    """The oracle's number, or None. A float is Python's quotient of two small integers."""
    if isinstance(x, Real):
        return x.value
    if isinstance(x, float):
        return Fraction(x).limit_denominator(10**6) if math.isfinite(x) else None
    return int(x) if isinstance(x, np.integer | np.bool_ | bool) else x


def _bounded(x):
    """A fraction's digits can double at each step of a scan, and a huge sample cancels badly."""
    if type(x) is not MP.mpf and (abs(x.numerator) | x.denominator).bit_length() > 10 * MP.prec:
        x = oracle.real(x)
    if type(x) is MP.mpf and MP.dps == oracle.DIGITS and MP.mag(x) > MP.prec // 3:
        raise Unclear
    return x


def _applied(function, *operands):
    """What is undefined spreads as NaN does, so that an inactive branch does no harm."""
    if any(isinstance(x, np.ndarray) for x in operands):
        return NotImplemented
    values = [number(x) for x in operands]
    try:
        return Real(None if any(x is None for x in values) else _bounded(function(*values)))
    except Undefined:
        return Real(None)


def _both_ways(function):
    return (lambda a, b: _applied(function, a, b)), (lambda a, b: _applied(function, b, a))


def _power(base, exponent):
    whole = isinstance(exponent, int | np.integer)
    return _applied(partial(oracle.power, whole=whole), base, exponent)


def _comparison(relation):
    def compare(a, b):
        if (gap := _applied(oracle.minus, a, b)) is NotImplemented:
            return gap
        if gap.value is None:
            raise Undefined
        return relation(oracle.sign(gap.value), 0)

    return compare


class Real:
    """An exact fraction or a long float. As an exponent it is never an integer by its form."""

    def __init__(self, value):
        self.value = value

    __add__, __radd__ = _both_ways(oracle.add)
    __sub__, __rsub__ = _both_ways(oracle.minus)
    __mul__, __rmul__ = _both_ways(oracle.times)
    __truediv__, __rtruediv__ = _both_ways(lambda a, b: oracle.times(a, oracle.power(b, -1, True)))
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, oracle.RELATIONS.values())
    __pow__ = _power

    def __rpow__(self, base):
        return _power(base, self)

    def __neg__(self):
        return 0 - self

    def __abs__(self):
        return _applied(abs, self)

    def __repr__(self):
        return str(self.value)


def _entrywise(function):
    return np.frompyfunc(partial(_applied, function), 1, 1)


def _array(body, *shape):
    return np.array([body(*at) for at in itertools.product(*map(range, shape))]).reshape(shape)


def _scan(gives, step, start, *sequences):
    states = [start]
    for entries in zip(*sequences, strict=True):
        states.append(step(states[-1], *entries))
    if gives == "last":
        return states[-1]
    states = states[:-1] if gives == "before" else states[1:]
    return np.array(states).T if isinstance(start, tuple) else np.array(states)


def _inverse(matrix):
    """Gauss and Jordan's elimination. A singular matrix has a pivot of 0, which spreads."""
    size = len(matrix)
    rows = np.hstack([matrix, np.eye(size, dtype=int)]) + 0 * matrix[0, 0]
    for k in range(size):
        best = k + abs(rows[k:, k]).argmax()
        rows[[k, best]] = rows[[best, k]]
        if rows[k, k] == 0:
            raise Undefined
        pivot = rows[k] / rows[k, k]
        rows = rows - np.outer(rows[:, k], pivot)
        rows[k] = pivot
    return rows[:, size:]


_COMMON = {
    **{name: partial(_scan, name) for name in ("scan", "before", "last")},
    "np": np,
    "arange": np.arange,
    "eye": partial(np.eye, dtype=int),
    "zeros": partial(np.zeros, dtype=int),
    "total": np.sum,
    "Eq": operator.eq,
    "Ne": operator.ne,
    "Min": min,
    "when": lambda condition, then, otherwise: then if condition else otherwise,
    "Sum": lambda body, *bounds: sum(map(body, range(*bounds))),
    "Prod": lambda body, *bounds: math.prod(map(body, range(*bounds))),
    "array": _array,
    "inv": _inverse,
    "solve": lambda matrix, b: _inverse(matrix) @ b,
    "sliding_window_view": np.lib.stride_tricks.sliding_window_view,
}


def exact(sigma):
    """The dialect's names on `Real`s, with this Lambda for the opaque function."""
    (variable,) = sigma.variables
    return _COMMON | {
        **{name: _entrywise(partial(oracle.smooth, name)) for name in ("exp", "log", "tanh")},
        "maximum": lambda a, b: _entrywise(operator.pos)(np.maximum(a, b)),
        "minimum": lambda a, b: _entrywise(operator.pos)(np.minimum(a, b)),
        "sqrt": _entrywise(lambda x: oracle.power(x, Fraction(1, 2), False)),
        "sigma": _entrywise(lambda x: oracle.value(sigma.expr, Scope({variable.name: x}))),
        "frac": lambda *parts: Real(Fraction(*parts)),
    }


def rough(sigma):
    """The same on floats, with a function of floats for the opaque one."""
    functions = {x: getattr(np, x) for x in ("exp", "log", "tanh", "sqrt", "maximum", "minimum")}
    return _COMMON | functions | {"sigma": sigma, "frac": lambda a, b=1: np.float64(a) / b}
