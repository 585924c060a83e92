"""Guessing the inverse of a loss's slope. These are suggestions: the prover checks each one."""

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from symcat.ir.builder import Builder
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
    """Programs of x and g that invert a slope if each of its entries is affine in the target's."""
    x, g = slope.inputs[0], Var("g", slope.inputs[0].shape, "input")
    builder = Builder()
    at_zero, at_one = (
        own_entry(builder.inline(slope, [x, builder.define("y", x.shape, y)])[0])
        for y in (ZERO, ONE)
    )
    # The first is the usual case, and it keeps the digits that the quotient would lose.
    for y in (at_zero - own_entry(g), (own_entry(g) - at_zero) / (at_one - at_zero)):
        yield builder.build([x, g], [builder.define("r", x.shape, y, "request", x)])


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
