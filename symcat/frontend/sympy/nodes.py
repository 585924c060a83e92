"""Sums and cases that SymPy leaves as they are written.

SymPy's `Sum` folds every `Piecewise` within it outwards, even through an inner sum, whose index
then escapes. So a case that depends on an index is not a `Piecewise` until the index is a number.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from symcat.errors import SymcatError


class Cases(sp.Expr):
    """A Piecewise in all but class. Its arguments are (value, condition) pairs."""

    is_commutative = True

    def __new__(cls, *pairs: Any) -> Any:
        pairs = tuple(pair for pair in pairs if pair[1] is not sp.false)
        if pairs and pairs[0][1] is sp.true:
            return pairs[0][0]
        hidden = any(_has_index(condition) for _, condition in pairs)
        return cases(pairs, hidden=hidden) if pairs else sp.nan

    def _eval_derivative(self, symbol: sp.Basic) -> sp.Expr:
        return Cases(*((value.diff(symbol), condition) for value, condition in self.args))

    def _printed(self, printer: Any) -> Any:
        return printer._print(cases(self.args, hidden=False))

    _sympystr = _latex = _pretty = _pythoncode = _numpycode = _mpmathcode = _printed


def cases(pairs: Sequence[Sequence[Any]], *, hidden: bool) -> sp.Expr:
    """`Cases` or a `Piecewise`, built without walking the branches."""
    outer, inner = (Cases, sp.Tuple) if hidden else (sp.Piecewise, ExprCondPair)
    return sp.Expr.__new__(outer, *(sp.Basic.__new__(inner, *map(sp.S, pair)) for pair in pairs))


def total(body: sp.Expr, limits: Sequence[Sequence[Any]]) -> sp.Sum:
    """A `Sum`, built without walking its body."""
    if isinstance(body, sp.Sum):
        body, limits = body.function, (*body.limits, *limits)
    result = sp.Expr.__new__(sp.Sum, body, *(sp.Tuple(*limit) for limit in limits))
    result.is_commutative = True
    return result


def nodes(*roots: sp.Basic) -> Iterator[sp.Basic]:
    """Each distinct subexpression once. A closed form is far larger as a tree than as a graph."""
    seen: set[int] = set()
    pending = list(reversed(roots))
    while pending:
        if id(node := pending.pop()) not in seen:
            seen.add(id(node))
            yield node
            pending += reversed(node.args)


def indices_in(expr: sp.Basic) -> tuple[set[sp.Symbol], set[sp.Symbol]]:
    """The symbols that may be indices in an expression, and those that a sum in it binds."""
    found, bound = set(), set()
    for node in nodes(expr):
        if isinstance(node, sp.Symbol) and node.is_integer and not node.is_positive:
            found.add(node)
        elif isinstance(node, sp.Indexed):
            found.update(x for x in nodes(*node.indices) if isinstance(x, sp.Symbol))
        elif isinstance(node, sp.Sum):
            bound.update(node.variables)
    return found, bound


def check_not_folded(expr: sp.Expr) -> None:
    """Refuse a Piecewise that tests an index outside the sum that binds it."""
    for value, condition in expr.args if isinstance(expr, sp.Piecewise) else ():
        found, bound = indices_in(condition)
        if found - bound and (escaped := (found - bound) & indices_in(value)[1]):
            raise SymcatError(
                f"The condition {condition!s:.60} stands outside a sum over "
                f"{min(escaped, key=str)}. SymPy's Sum moves a Piecewise out of an inner Sum, "
                "which changes its meaning. Make the inner sum or the Piecewise a symcat.array, "
                "and index that. If you meant it, rename the index."
            )


def _has_index(condition: sp.Basic) -> bool:
    found, bound = indices_in(sp.S(condition))
    return bool(found - bound)
