"""Losses written by formulas."""

from collections.abc import Callable

import sympy as sp

from symcat.algebra.builder import Builder
from symcat.algebra.index import Index, Shape, axes, fresh
from symcat.algebra.primitives import exp, log
from symcat.algebra.program import Program
from symcat.algebra.reader import Reader
from symcat.algebra.terms import Term, entry, own_entry, summed
from symcat.algebra.variables import Role, Var
from symcat.categories.loss import Componentwise, ErrorFunction, total
from symcat.categories.parametrised import declared


def formula(expr: sp.Basic, x: sp.Symbol, y: sp.Symbol, name: str, role: Role) -> Program:
    """An expression in two scalars as a program."""
    ports, builder = declared(input=[x, y]), Builder()
    result = Reader(builder, ports).define(expr, name, role, ports[x])
    return builder.build(list(ports.values()), [result])


def componentwise(
    name: str,
    error: sp.Expr,
    x: sp.Symbol,
    y: sp.Symbol,
    slope: sp.Expr,
    inverse: tuple[sp.Symbol, sp.Expr],
) -> Componentwise:
    """A loss from three formulas that are known to belong together."""
    return Componentwise(
        name,
        formula(error, x, y, "e", "error"),
        formula(slope, x, y, "de", "adjoint"),
        formula(inverse[1], x, inverse[0], "r", "request"),
    )


class SoftmaxCrossEntropy(ErrorFunction):
    """Its slope, softmax(x) − y, is invertible in y, so gradient descent with it is a functor."""

    name = "softmax_cross_entropy"

    def error(self, builder: Builder, x: Var, y: Var) -> Var:
        row = x.shape[:-1]
        normaliser = own_entry(_row_sums(builder, x, "Z", lambda at: exp(entry(x, *at))))
        agreement = _row_sums(builder, x, "s", lambda at: entry(x, *at) * entry(y, *at))
        return total(builder, builder.define("e", row, log(normaliser) - own_entry(agreement)))

    def slope(self, builder: Builder, x: Var, y: Var) -> Var:
        return builder.define("de", x.shape, _softmax(builder, x) - own_entry(y), "adjoint", x)

    def inverse(self, builder: Builder, x: Var, g: Var) -> Var:
        return builder.define("r", x.shape, _softmax(builder, x) - own_entry(g), "request", x)


def _softmax(builder: Builder, x: Var) -> Term:
    normaliser = _row_sums(builder, x, "Z", lambda at: exp(entry(x, *at)))
    return own_entry(builder.define("q", x.shape, exp(own_entry(x)) / own_entry(normaliser)))


def _row_sums(builder: Builder, x: Var, name: str, summand: Callable[[Shape], Term]) -> Var:
    """Sums along the last axis. A scalar is a row of one."""
    if not x.shape:
        return builder.define(name, (), summand(()))
    k = fresh()
    at = (*axes(len(x.shape) - 1), Index.of(k))
    return builder.define(name, x.shape[:-1], summed(k, x.shape[-1], summand(at)))
