"""Sums and cases that SymPy leaves as they are written.

Whenever SymPy rebuilds a `Sum` or a `Piecewise`, as `subs` and `doit` do, it folds inner cases
outwards, and a condition can then leave the sum that binds its index. These subclasses never fold.
They appear only around an inner `Piecewise`, and become the plain classes once that is gone.
"""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair


class Sum(sp.Sum):
    def __new__(cls, body: sp.Expr, *limits: Any, **assumptions: Any) -> Any:
        if not sp.S(body).has(sp.Piecewise):
            return sp.Sum(body, *limits, **assumptions)
        return total(body, limits, branching=True)


class Case(ExprCondPair):
    def __new__(cls, value: sp.Expr, condition: sp.Basic) -> Any:
        return sp.Basic.__new__(cls, sp.S(value), sp.S(condition))


class Piecewise(sp.Piecewise):
    def __new__(cls, *pairs: Any, **options: Any) -> Any:
        pairs = tuple(tuple(getattr(pair, "args", pair)) for pair in pairs)
        if not any(sp.S(condition).has(sp.Piecewise) for _, condition in pairs):
            return sp.Piecewise(*pairs, **options)
        return cases(pairs, branching=True)


def total(body: sp.Expr, limits: Sequence[Sequence[Any]], *, branching: bool) -> sp.Sum:
    """A sum, built without walking its body. `branching` says whether that has a Piecewise."""
    if isinstance(body, sp.Sum):
        body, limits = body.function, (*body.limits, *limits)
    result = sp.Expr.__new__(Sum if branching else sp.Sum, body, *(sp.Tuple(*x) for x in limits))
    result.is_commutative = True
    return result


def cases(pairs: Sequence[Sequence[Any]], *, branching: bool) -> sp.Piecewise:
    """A Piecewise, built without walking it. `branching` says whether a condition has another."""
    pair = Case if branching else ExprCondPair
    arguments = (sp.Basic.__new__(pair, *map(sp.S, x)) for x in pairs)
    return sp.Basic.__new__(Piecewise if branching else sp.Piecewise, *arguments)
