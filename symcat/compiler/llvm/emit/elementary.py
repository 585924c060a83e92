"""The primitive functions, on scalars and vectors alike.

Those that networks spend time in are polynomials, accurate to a few units in the last place, with
the right limits; NaN gives NaN. The others call C's library for each lane, in double precision.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import mpmath

from symcat.compiler.llvm.emit.code import SSA, Body, constant
from symcat.compiler.llvm.machine import library_address

_LN2 = Fraction("0.693147180559945309417232121458176568")


class _Format(NamedTuple):
    integer: str
    mantissa: int
    bias: int
    exp_degree: int  # on a range of ln 2, a polynomial is then exact to a fraction of a unit
    log_terms: int

    @property
    def ln2(self) -> tuple[float, float]:
        """In two parts. The first is short, so that its product with an exponent is exact."""
        scale = 2 ** (self.mantissa // 2 + 2)
        high = Fraction(round(_LN2 * scale), scale)
        return float(high), float(_LN2 - high)


_FORMATS = {
    "float": _Format("i32", 23, 127, 6, 4),
    "double": _Format("i64", 52, 1023, 12, 10),
}

# erf(x) is x P(x²) / Q(x²) in float32 up to |x| = 4. The fit has the least greatest relative error.
_ERF_ABOVE = (1.1283791, 0.19354357, 0.0531015, 0.0038832654, 0.0002845619, 1.9867657e-06)
_ERF_BELOW = (1, 0.50485605, 0.11534934, 0.015207097, 0.0011855478, 3.7419788e-05)
_ERF_LIMIT, _ERF_TERMS = 6, 34  # in float64, where erf rounds to 1 beyond the limit


def _polynomial(code: Body, x: SSA, coefficients: Sequence[float]) -> SSA:
    """Horner's rule; the constant coefficient comes first."""
    result = constant(x.element, coefficients[-1], x.lanes)
    for coefficient in reversed(coefficients[:-1]):
        result = code.intrinsic("fmuladd", result, x, coefficient)
    return result


def _at_most(code: Body, x: SSA, limit: float) -> SSA:
    return code.select(code.binary("fcmp ogt", x, limit), limit, x)


def _at_least(code: Body, x: SSA, limit: float) -> SSA:
    return code.select(code.binary("fcmp olt", x, limit), limit, x)


def _fit(function: Callable[[Any, Any], Any], ends: Sequence[float], terms: int) -> list[float]:
    """Chebyshev's approximation to a function of an mpmath context and a number."""
    exact = mpmath.MPContext()
    exact.dps = 40
    return [*map(float, reversed(exact.chebyfit(cache(partial(function, exact)), ends, terms)))]


@cache
def _exp_series(form: _Format, start: float) -> list[float]:
    """S, where exp r = 1 + r + r² S, for r / ln 2 from `start` to `start + 1`."""
    ends = [end * math.log(2) for end in (start, start + 1)]
    return _fit(lambda exact, r: exact.hyp1f1(1, 3, r) / 2, ends, form.exp_degree - 1)


def _reduced(code: Body, x: SSA, start: float) -> tuple[SSA, SSA, SSA]:
    """2**n, r and (exp(r) − 1) / r, where x = n ln 2 + r, and r / ln 2 is within 1 above `start`.

    The power is 0 or ∞ if n is just outside the exponents of normal numbers.
    """
    form = _FORMATS[x.element]
    # Adding this rounds to an integer, and leaves it in the lowest bits as a biased exponent.
    shift = constant(x.element, 1.5 * 2**form.mantissa + form.bias, x.lanes)
    if offset := start + 0.5:
        # A tie must not round down, or exp(0) would be inexact.
        turns = code.intrinsic("fmuladd", x, 1 / math.log(2), 2**-form.mantissa - offset)
        shifted = code.binary("fadd", turns, shift)
    else:
        shifted = code.intrinsic("fmuladd", x, 1 / math.log(2), shift)
    n, r = code.binary("fsub", shifted, shift), x
    for part in form.ln2:
        r = code.intrinsic("fmuladd", n, -part, r)
    bits = code.binary("shl", code.cast("bitcast", shifted, form.integer), form.mantissa)
    slope = _polynomial(code, r, [1, *_exp_series(form, start)])
    return code.cast("bitcast", bits, x.element), r, slope


def _split_exp(code: Body, x: SSA) -> tuple[SSA, SSA]:
    """Two factors of exp(x). One is from 1 to 2, so the other overflows just where exp does."""
    bias = _FORMATS[x.element].bias
    x = _at_least(code, _at_most(code, x, (bias + 1.5) * math.log(2)), (0.5 - bias) * math.log(2))
    scale, r, slope = _reduced(code, x, 0)
    return scale, code.intrinsic("fmuladd", r, slope, 1)


def exp(code: Body, x: SSA) -> SSA:
    return code.binary("fmul", *_split_exp(code, x))


def logistic(code: Body, x: SSA) -> SSA:
    return code.binary("fdiv", 1, code.intrinsic("fmuladd", *_split_exp(code, negated(code, x)), 1))


def _expm1(code: Body, x: SSA) -> SSA:
    """exp(x) − 1 for a moderate x. It loses nothing near 0."""
    scale, r, slope = _reduced(code, x, -0.5)
    small = code.binary("fmul", r, slope)
    return code.intrinsic("fmuladd", small, scale, code.binary("fsub", scale, 1))


@cache
def _erf_series() -> list[float]:
    """S, where log(1 − erf x) = x (x S − 2/√π), in a variable that runs from −1 to 1."""

    def ratio(exact: Any, t: Any) -> Any:
        x = (t + 1) * _ERF_LIMIT / 2
        return (exact.log(exact.erfc(x)) / x + 2 / exact.sqrt(exact.pi)) / x

    return _fit(ratio, [-1, 1], _ERF_TERMS)


def erf(code: Body, x: SSA) -> SSA:
    if x.element == "float":
        square = _at_most(code, code.binary("fmul", x, x), 16)
        above, below = (_polynomial(code, square, side) for side in (_ERF_ABOVE, _ERF_BELOW))
        ratio = code.binary("fdiv", code.binary("fmul", x, above), below)
        return _at_least(code, _at_most(code, ratio, 1), -1)
    size = _at_most(code, code.intrinsic("fabs", x), _ERF_LIMIT)
    t = code.intrinsic("fmuladd", size, 2 / _ERF_LIMIT, -1)
    series = _polynomial(code, t, _erf_series())
    slope = code.intrinsic("fmuladd", size, series, -2 / math.sqrt(math.pi))
    return code.intrinsic("copysign", _expm1(code, code.binary("fmul", size, slope)), x)


def tanh(code: Body, x: SSA) -> SSA:
    """e / (e + 2) with e = exp(2|x|) − 1, which loses nothing near 0."""
    size = _at_most(code, code.intrinsic("fabs", x), 20)
    e = _expm1(code, code.binary("fadd", size, size))
    return code.intrinsic("copysign", code.binary("fdiv", e, code.binary("fadd", e, 2)), x)


def log(code: Body, x: SSA) -> SSA:
    """With x = 2**n * (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh(s)."""
    form, element = _FORMATS[x.element], x.element
    tiny = code.binary("fcmp olt", x, 2.0 ** (1 - form.bias))
    normal = code.select(tiny, code.binary("fmul", x, 2.0**form.mantissa), x)
    bits = code.cast("bitcast", normal, form.integer)
    root = code.cast("bitcast", constant(element, math.sqrt(0.5), x.lanes), form.integer)
    exponent = code.binary("ashr", code.binary("sub", bits, root), form.mantissa)
    rest = code.binary("sub", bits, code.binary("shl", exponent, form.mantissa))
    f = code.binary("fsub", code.cast("bitcast", rest, element), 1)
    n = code.cast("sitofp", code.cast("trunc", exponent, "i32"), element)
    n = code.select(tiny, code.binary("fsub", n, form.mantissa), n)
    s = code.binary("fdiv", f, code.binary("fadd", f, 2))
    z = code.binary("fmul", s, s)
    series = _polynomial(code, z, [-2 / (2 * k + 3) for k in range(form.log_terms)])
    result = code.intrinsic("fmuladd", negated(code, s), code.intrinsic("fmuladd", z, series, f), f)
    for part in reversed(form.ln2):
        result = code.intrinsic("fmuladd", n, part, result)
    result = code.select(code.binary("fcmp oeq", x, math.inf), math.inf, result)
    result = code.select(code.binary("fcmp oeq", x, 0), -math.inf, result)
    return code.select(code.binary("fcmp ult", x, 0), math.nan, result)


def softplus(code: Body, x: SSA) -> SSA:
    """max(x, 0) + log(1 + u) with u = exp(−|x|), corrected for the rounding of 1 + u."""
    u = exp(code, negated(code, code.intrinsic("fabs", x)))
    w = code.binary("fadd", u, 1)
    lost = code.binary("fdiv", code.binary("fsub", u, code.binary("fsub", w, 1)), w)
    return code.binary("fadd", _at_least(code, x, 0), code.binary("fadd", log(code, w), lost))


def negated(code: Body, x: SSA) -> SSA:
    return code.pure(x.type, f"fneg {x}", x)


def extreme(code: Body, x: SSA, y: SSA, relation: str = "ogt") -> SSA:
    """The greater, or with "olt" the lesser. NaN in either gives NaN."""
    better = code.select(code.binary(f"fcmp {relation}", y, x), y, x)
    return code.select(code.binary("fcmp uno", y, y), y, better)


def power(code: Body, x: SSA, exponent: Fraction) -> SSA:
    if exponent < 0:
        return code.binary("fdiv", 1, power(code, x, -exponent))
    if exponent.denominator > 2:
        return _library(code, "pow", x, constant("double", float(exponent)))
    n, result = int(exponent), None
    if exponent.denominator == 2:
        result = code.intrinsic("sqrt", x)
    while n:
        if n & 1:
            result = x if result is None else code.binary("fmul", result, x)
        n >>= 1
        x = code.binary("fmul", x, x) if n else x
    return result or constant(x.element, 1)


def _library(code: Body, name: str, *arguments: SSA) -> SSA:
    function = f"inttoptr (i64 {library_address(name)} to ptr)"
    lanes = max(argument.lanes for argument in arguments)
    wide = [code.cast("fpext", argument, "double") for argument in arguments]
    results = [
        code.invoke("double", function, *(code.lane(x, k) for x in wide)) for k in range(lanes or 1)
    ]
    return code.cast("fptrunc", code.joined(results) if lanes else results[0], arguments[0].element)


_WRITTEN: dict[str, Callable[..., SSA]] = {
    "erf": erf,
    "exp": exp,
    "log": log,
    "logistic": logistic,
    "softplus": softplus,
    "tanh": tanh,
    "max": extreme,
    "min": lambda code, x, y: extreme(code, x, y, "olt"),
    "abs": lambda code, x: code.intrinsic("fabs", x),
    "pi": lambda code, like: constant(like.element, math.pi),
}


def primitive(code: Body, name: str, *arguments: SSA) -> SSA:
    """The routine that a primitive names: one written here, or C's. A constant gets a dummy."""
    if name in _WRITTEN:
        return _WRITTEN[name](code, *arguments)
    return _library(code, name, *arguments)


def outlined(code: Body, name: str, *arguments: SSA) -> SSA:
    """The same value through a call, which keeps a long formula's code short."""
    module, key = code.module, (name, *(argument.type for argument in arguments))
    if key not in module.helpers:
        inner = Body(module)
        result = primitive(inner, name, *map(inner.argument, key[1:]))
        module.helpers[key] = SSA(result.type, module.define(inner, result))
    return code.invoke(module.helpers[key].type, module.helpers[key].name, *arguments)
