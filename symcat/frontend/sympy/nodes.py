"""Sums and cases that SymPy leaves as they are written.

SymPy's `Sum` folds every `Piecewise` within it outwards, even through an inner sum, whose index
then escapes. So a case that depends on an index is not a `Piecewise` until the index is a number.
"""

from collections.abc import Container, Iterator, Sequence, Set
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanFunction

from symcat.errors import SymcatError
from symcat.ir.stack import Deferred, each, run


class Cases(sp.Expr):
    """A Piecewise in all but class. Its arguments are (value, condition) pairs."""

    is_commutative = True

    def __new__(cls, *pairs: Any) -> Any:
        return open_cases(pairs)

    def _eval_derivative(self, symbol: sp.Basic) -> sp.Expr:
        return Cases(*((value.diff(symbol), condition) for value, condition in self.args))

    def _printed(self, printer: Any) -> Any:
        return printer._print(cases(self.args, hidden=False))

    _sympystr = _latex = _pretty = _pythoncode = _numpycode = _mpmathcode = _printed


def open_cases(pairs: Sequence[Sequence[Any]], indices: Set[sp.Basic] = frozenset()) -> sp.Expr:
    """The cases that are not yet settled, hidden if they test these indices or likely ones."""
    pairs = [pair for pair in pairs if pair[1] is not sp.false]
    if pairs and pairs[0][1] is sp.true:
        return pairs[0][0]
    hidden = any(_has_index(sp.S(condition), indices) for _, condition in pairs)
    return cases(pairs, hidden=hidden) if pairs else sp.nan


def cases(pairs: Sequence[Sequence[Any]], *, hidden: bool) -> sp.Expr:
    """`Cases` or a `Piecewise`, built without walking the branches."""
    outer, inner = (Cases, sp.Tuple) if hidden else (sp.Piecewise, ExprCondPair)
    return sp.Expr.__new__(outer, *(sp.Basic.__new__(inner, *map(sp.S, pair)) for pair in pairs))


def delta_cases(delta: sp.KroneckerDelta) -> list[tuple[sp.Expr, Any]]:
    """A delta as cases. One with a range is 0 outside it."""
    i, j = delta.args[:2]
    ends = zip(delta.args[2] if delta.args[2:] else (), (sp.Lt, sp.Gt), strict=False)
    unlimited = ((-sp.oo, sp.Lt), (sp.oo, sp.Gt))
    outside = [past(i, end, evaluate=False) for end, past in ends if (end, past) not in unlimited]
    cases = [(sp.S.Zero, condition) for condition in outside]
    return [*cases, (sp.S.One, sp.Eq(i, j, evaluate=False)), (sp.S.Zero, sp.true)]


def total(body: sp.Expr, limits: Sequence[Sequence[Any]], kind: Any = sp.Sum) -> sp.Expr:
    """A `Sum` or a `Product`, built without walking its body."""
    if isinstance(body, kind):
        body, limits = body.function, (*body.limits, *limits)
    result = sp.Expr.__new__(kind, body, *(sp.Tuple(*limit) for limit in limits))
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


def free_in(root: sp.Basic) -> set[sp.Basic]:
    """The free symbols, found in time linear in the graph. An `Idx` counts as a symbol."""
    done: dict[int, set[sp.Basic]] = {}

    def visit(node: sp.Basic) -> Deferred[set[sp.Basic]]:
        if isinstance(node, sp.Symbol | sp.Idx):
            return {node}
        if id(node) not in done:
            parts = node.args[1:] if isinstance(node, sp.IndexedBase) else node.args
            if not (bindings := binders(node)):
                done[id(node)] = set[sp.Basic]().union(*(yield each(map(visit, parts))))
            else:
                free = yield visit(node.args[0])
                for symbol, *ends in reversed(bindings):
                    free = (free - {symbol}).union(*(yield each(map(visit, ends))))
                done[id(node)] = free
        return done[id(node)]

    return run(visit(root))


def binders(node: sp.Basic) -> Sequence[Sequence[sp.Basic]]:
    """What a node binds, outermost first: each symbol, then the expressions that give its values.

    Those see the symbols before them. So `Subs` is sequential, as its `doit` and its nesting are.
    """
    if isinstance(node, sp.Sum | sp.Product):
        return node.limits[::-1]
    if isinstance(node, sp.Subs):
        return [*zip(node.variables, node.point, strict=True)][::-1]
    return node.limits if isinstance(node, Ranged) else ()


class Ranged(sp.Expr):
    """A formula in indices that run over `limits`, outermost first."""

    @property
    def limits(self) -> tuple[sp.Tuple, ...]:
        return tuple(limit for limit in self.args[1:] if isinstance(limit, sp.Tuple))


def check_not_folded(expr: sp.Expr, known: Container[sp.Basic] | None = None) -> None:
    """Refuse a Piecewise that tests a symbol outside the sum that binds it.

    Folding may leave the sum in the case's value or in another of its comparisons. For a symbol
    that is not among the `known` ones around it, a sum in any case counts.
    """
    for value, condition in expr.args if isinstance(expr, sp.Piecewise) else ():
        tests = _comparisons(condition)
        for test in tests:
            if not (free := free_in(test)):
                continue
            escaped = free & _bound_in(value, *(other for other in tests if other is not test))
            if known is not None and (loose := {x for x in free if x not in known}):
                escaped |= loose & _bound_in(*(pair[0] for pair in expr.args))
            if escaped:
                raise SymcatError(
                    f"The condition {condition!s:.60} stands outside a sum over "
                    f"{min(escaped, key=str)}. SymPy's Sum moves a Piecewise out of an inner Sum "
                    "or Subs, which changes its meaning. Make the inner sum or the Piecewise a "
                    "symcat.array, and index that. If you meant it, rename the index."
                )


def _comparisons(condition: sp.Basic) -> list[sp.Basic]:
    if isinstance(condition, BooleanFunction):
        return [test for part in condition.args for test in _comparisons(part)]
    return [condition]


def _bound_in(*roots: sp.Basic) -> set[sp.Basic]:
    """The symbols that SymPy may have moved a case away from. Arrays hide their cases."""
    found: set[sp.Basic] = set()
    seen, pending = set(), list(roots)
    while pending:
        if id(node := pending.pop()) not in seen and not isinstance(node, Ranged):
            seen.add(id(node))
            found.update(symbol for symbol, *_ in binders(node))
            pending += node.args
    return found


def _has_index(condition: sp.Basic, indices: Set[sp.Basic]) -> bool:
    entries = [node for node in nodes(condition) if isinstance(node, sp.Indexed)]
    used = set(nodes(*(index for entry in entries for index in entry.indices)))
    return any(x in indices or x in used or is_index(x) for x in free_in(condition))


def is_index(symbol: sp.Basic) -> bool:
    """Whether a symbol looks like an index wherever it stands. A positive one looks like a size."""
    return bool(symbol.is_integer and not symbol.is_positive)
