"""Guessing the inverse of a loss's slope. These are suggestions: the prover checks each one."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from symcat.ir.builder import Builder
from symcat.ir.derivative import reverse
from symcat.ir.program import Program
from symcat.ir.terms import ONE, ZERO, own_entry
from symcat.ir.variables import Var

_UNDO = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.tanh: sp.atanh,
    sp.atanh: sp.tanh,
    sp.sinh: sp.asinh,
    sp.asinh: sp.sinh,
}
_MOST_OPERATIONS = 40  # SymPy's solvers can run for minutes on more


def suggestions(error: sp.Expr, x: sp.Symbol, y: sp.Symbol, g: sp.Symbol) -> Iterator[sp.Expr]:
    """Expressions in x and g that may be the y at which ∂error/∂x = g."""
    u, v = sp.Dummy("x", real=True), sp.Dummy("y", real=True)
    slope = error.xreplace({x: u, y: v}).diff(u)
    if slope.has(sp.Piecewise, sp.Heaviside, sp.sign, sp.Derivative, sp.Subs) or not slope.has(v):
        return
    for solution in _solutions(slope, v, g):
        yield solution.xreplace({u: x})


def affine_inverses(slope: Program) -> Iterator[Program]:
    """Guesses at the inverse of a slope whose entries are affine in those of the target."""
    (x, y), g, builder = slope.inputs, Var("g", slope.inputs[0].shape, "input"), Builder()
    zero, one = (builder.define("y", x.shape, value) for value in (ZERO, ONE))
    rates = Builder()
    (value,) = rates.inline(slope, slope.inputs)
    rate = rates.build([x, y, g], reverse(rates, [(value, g)], [y]))
    (start,), (change,) = builder.inline(slope, [x, zero]), builder.inline(rate, [x, zero, one])
    a, b, c, d = map(own_entry, (x, g, start, change))
    # The first two are cases of the last, in forms that cancel against the slope when compiled.
    for target in (a + b / d, c - b, (b - c) / d):
        yield builder.build([x, g], [builder.define("r", x.shape, target, "request", x)])


def _solutions(slope: sp.Expr, y: sp.Symbol, g: sp.Symbol) -> Iterator[sp.Expr]:
    if not (rate := slope.diff(y)).has(y):
        yield sp.factor(-slope.subs(y, 0) / rate) + g * sp.factor(1 / rate)
    yield from _unwrapped(slope, y, g)
    if sp.count_ops(slope) <= _MOST_OPERATIONS:
        for tidy in (sp.factor, sp.simplify, lambda e: e.apart(y)):
            with suppress(sp.PolynomialError, NotImplementedError, ValueError):
                yield from _unwrapped(tidy(slope), y, g)
        with suppress(NotImplementedError, ValueError):
            yield from sp.solve(slope - g, y, check=False, cubics=False, quartics=False)


def _unwrapped(expr: sp.Expr, y: sp.Symbol, value: sp.Expr) -> Iterator[sp.Expr]:
    """Undo one function after another, where y occurs once."""
    while expr != y:
        holders = [argument for argument in expr.args if argument.has(y)]
        if len(holders) != 1:
            return
        others = [argument for argument in expr.args if not argument.has(y)]
        if expr.is_Add or expr.is_Mul:
            value = value - sp.Add(*others) if expr.is_Add else value / sp.Mul(*others)
        elif expr.is_Pow and expr.exp.is_odd and expr.exp != -1:
            value = sp.sign(value) * sp.Abs(value) ** (1 / expr.exp)  # the real root
        elif expr.is_Pow:
            value = value ** (1 / expr.exp) if expr.base.has(y) else sp.log(value, expr.base)
        elif expr.func in _UNDO:
            value = _UNDO[expr.func](value)
        else:
            return
        (expr,) = holders
    yield value
