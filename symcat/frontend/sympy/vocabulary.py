"""SymPy's functions, and the terms that they stand for."""

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symcat.errors import SymcatError
from symcat.ir.index import Index
from symcat.ir.primitives import PRIMITIVES, positive
from symcat.ir.terms import ONE, ZERO, Compare, Term, add, apply, mul, select

REWRITTEN = {
    sp.acos: lambda x: sp.pi / 2 - sp.asin(x),
    sp.acosh: lambda x: 2 * sp.log(sp.sqrt((x + 1) / 2) + sp.sqrt((x - 1) / 2)),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.coth: lambda x: 1 / sp.tanh(x),
    sp.csc: lambda x: 1 / sp.sin(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
    sp.erfc: lambda x: 1 - sp.erf(x),
    sp.sec: lambda x: 1 / sp.cos(x),
    sp.sech: lambda x: 1 / sp.cosh(x),
}


def functions() -> dict[Any, str]:
    """The primitive that each of SymPy's functions stands for."""
    heads = {getattr(sp, row.sympy): name for name, row in PRIMITIVES.items() if row.sympy}
    return {head: name for head, name in heads.items() if head not in (sp.Pow, sp.pi)}


def positional(expr: sp.Basic) -> tuple[sp.Basic, tuple[int, ...]]:
    """A function's application, and the positions of the arguments that a Derivative varies."""
    if not isinstance(expr, sp.Derivative):
        return expr, ()
    call, positions = expr.expr, []
    if not expr.derivative_count.is_Integer:
        raise SymcatError(f"The order of {expr} must be a number.")
    for variable in expr.variables:
        holders = [k for k, argument in enumerate(call.args) if argument.has(variable)]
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
    if isinstance(expr, sp.re | sp.im):
        return x if isinstance(expr, sp.re) else 0 * x
    if isinstance(expr, sp.sign | sp.Heaviside):
        below, at = (-ONE, ZERO) if isinstance(expr, sp.sign) else (ZERO, arguments[1])
        return select(positive(x), ONE, select(Compare(">", ZERO, x), below, at))
    name = functions()[expr.func]
    if len(arguments) == 1:
        return apply(name, x)
    if name not in ("max", "min"):
        raise SymcatError(f"{expr} has too many arguments. Write log(x)/log(b) for another base.")
    arguments.sort(key=lambda term: bool(term.reads))
    while len(arguments) > 1:
        pairs = [arguments[k : k + 2] for k in range(0, len(arguments), 2)]
        arguments = [apply(name, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return arguments[0]


def exponent_after_one(expr: sp.Basic) -> sp.Basic | None:
    """The x of `1 + exp(x)`."""
    if isinstance(expr, sp.Add) and len(expr.args) == 2:
        for one, other in (expr.args, expr.args[::-1]):
            if one.is_Number and (one - 1).is_zero and isinstance(other, sp.exp):
                return other.args[0]
    return None


def out_of_range(expr: sp.Basic, index: Index, size: Index, running: Mapping[Any, Any]) -> str:
    """Why an entry was refused."""
    shown = f"{expr!s:.60}"
    loose = [x for x in index.letters if x.kind == "given" and x.least != 1]
    if loose and loose[0].symbol not in running:
        return (
            f"{shown} can fall out of range, since nothing limits {loose[0]}. Sum over it, or make "
            f"it an axis of the result with array(entry, ({loose[0]}, 0, {size - 1}))."
        )
    return (
        f"An index of {shown} can fall out of range: on an axis of length {size} it must stay "
        f"within 0 to {size - 1}. Check the order of the indices and the limits, which include "
        "their ends."
    )
