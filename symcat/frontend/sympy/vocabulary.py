"""SymPy's functions, and the terms that they stand for."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.codegen import cfunctions, numpy_nodes
from sympy.core.function import AppliedUndef

from symcat.errors import SymcatError
from symcat.frontend.sympy.nodes import Cases
from symcat.frontend.sympy.operations import chosen, extremum
from symcat.ir.primitives import HALF, PRIMITIVES, log, positive
from symcat.ir.terms import ONE, ZERO, Compare, Term, add, apply, mul

# These are built as terms, since SymPy would cancel their parts and lose a domain.
REWRITTEN: dict[Any, Callable[[Term], Term]] = {
    sp.acos: lambda x: apply("pi") / 2 - apply("asin", x),
    sp.acosh: lambda x: 2 * log(((x + 1) / 2) ** HALF + ((x - 1) / 2) ** HALF),
    sp.conjugate: lambda x: x,
    sp.cot: lambda x: apply("cos", x) / apply("sin", x),
    sp.coth: lambda x: apply("tanh", x) ** -1,
    sp.csc: lambda x: apply("sin", x) ** -1,
    sp.csch: lambda x: apply("sinh", x) ** -1,
    sp.erfc: lambda x: 1 - apply("erf", x),
    sp.im: lambda x: 0 * x,
    sp.re: lambda x: x,
    sp.sec: lambda x: apply("cos", x) ** -1,
    sp.sech: lambda x: apply("cosh", x) ** -1,
    sp.UnevaluatedExpr: lambda x: x,
}
COMBINED = (sp.Add, sp.Mul, sp.sign, sp.Heaviside, *REWRITTEN)
_RELATIONS = (sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge)
# The kinds that are recognised by isinstance. A subclass of one may mean anything.
_KINDS = (
    *(sp.Add, sp.Mul, sp.Pow, sp.exp, sp.log, sp.floor, sp.ceiling, sp.Mod, sp.Max, sp.Min),
    *(sp.Sum, sp.Product, sp.Piecewise, sp.KroneckerDelta, sp.Derivative, sp.Subs, sp.Indexed),
    *(sp.And, sp.Or, sp.Not, sp.ITE, sp.Implies, sp.Xor, *_RELATIONS),
)


def check_kind(expr: sp.Basic) -> None:
    """Refuse a subclass of one of SymPy's nodes. Its own two for matrices are read apart."""
    if type(expr) not in (*_KINDS, sp.MatAdd, sp.MatMul) and isinstance(expr, _KINDS):
        raise SymcatError(
            f"{type(expr).__name__} is not supported, in {expr!s:.60}: a subclass need not mean "
            "what its parent does. Write out its entries or its formula with SymPy's own functions."
        )


def functions() -> dict[Any, str]:
    """The primitive that each of SymPy's functions stands for."""
    heads = {getattr(sp, row.sympy): name for name, row in PRIMITIVES.items() if row.sympy}
    heads |= {cfunctions.log1p: "log1p", cfunctions.expm1: "expm1"}
    heads[numpy_nodes.logaddexp] = "logaddexp"
    return {head: name for head, name in heads.items() if head not in (sp.Pow, sp.pi)}


def positional(expr: sp.Basic) -> tuple[sp.Basic, tuple[int, ...]]:
    """A function's application, and the positions of the arguments that a Derivative varies."""
    if not isinstance(expr, sp.Derivative):
        return expr, ()
    call, positions = expr.expr, []
    if not expr.derivative_count.is_Integer:
        raise SymcatError(f"The order of {expr} must be a number.")
    for variable in expr.variables:
        # Another entry of the same array may be this one.
        source = variable.base if isinstance(variable, sp.Indexed) else variable
        holders = [k for k, argument in enumerate(call.args) if argument.has(source)]
        if not isinstance(call, AppliedUndef) or [call.args[k] for k in holders] != [variable]:
            raise SymcatError(
                f"{expr!s:.80} is not a derivative in one argument of an unspecified function. "
                "Evaluate it with .doit(), declaring its symbols real, or use reverse_derivative."
            )
        positions += holders
    return call, tuple(positions)


def combined(expr: sp.Basic, arguments: list[Term]) -> Term:
    if isinstance(expr, sp.Add | sp.Mul):
        return (add if expr.is_Add else mul)(*arguments)
    x = arguments[0]
    if expr.func in REWRITTEN:
        return REWRITTEN[expr.func](x)
    if isinstance(expr, sp.sign | sp.Heaviside):
        below, at = (-ONE, ZERO) if isinstance(expr, sp.sign) else (ZERO, arguments[1])
        return chosen(positive(x), ONE, chosen(Compare(">", ZERO, x), below, at))
    name = functions()[expr.func]
    if name in ("max", "min"):
        return extremum(name, *arguments)
    if name == "log" and len(arguments) == 2:
        return log(x) / log(arguments[1])
    return apply(name, *arguments)


def exponent_after_one(expr: sp.Basic) -> sp.Basic | None:
    """The x of `1 + exp(x)`."""
    if isinstance(expr, sp.Add) and len(expr.args) == 2:
        for one, other in (expr.args, expr.args[::-1]):
            if one.is_Number and (one - 1).is_zero and other.func is sp.exp:
                return other.args[0]
    return None


def masked_exp(expr: sp.exp) -> list[tuple[sp.Basic, sp.Basic]]:
    """The exponential of cases that give −∞, each plus the rest or times a positive number."""
    for summand in sp.Add.make_args(expr.exp):
        for factor in sp.Mul.make_args(summand):
            if isinstance(factor, sp.Piecewise | Cases) and factor.has(-sp.oo):
                scale = sp.Mul(*(x for x in sp.Mul.make_args(summand) if x is not factor))
                rest = sp.Add(*(x for x in sp.Add.make_args(expr.exp) if x is not summand))
                return [
                    (sp.S.Zero if x is -sp.oo else sp.exp(rest + scale * x), condition)
                    for x, condition in factor.args
                    if scale.is_positive
                ]
    return []
