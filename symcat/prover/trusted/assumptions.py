"""Reading the caller's assumptions as conditions that hold at every index."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Computed, array
from symcat.frontend.sympy.numerals import read_index
from symcat.frontend.sympy.reader import Reader
from symcat.ir import terms as t
from symcat.ir.builder import Builder
from symcat.ir.facts import Facts
from symcat.ir.guards import Guard
from symcat.ir.index import Index, Shape, at_axes, axis
from symcat.ir.terms import ONE, ZERO, Compare, Term, own_entry
from symcat.ir.variables import Var
from symcat.prover.trusted.problem import Condition

_NAME = "assumed"
_OPPOSITE: dict[str, Any] = {">": ">=", ">=": ">", "==": "!=", "!=": "=="}


def read(
    assumed: Sequence[Any], builder: Builder, ports: Mapping[sp.Basic, Var], taken: Collection[Any]
) -> list[Condition]:
    """Each condition's owner is an equation, added to the builder, that is 1 where it holds.

    An index that is not among the `taken` symbols means "for each".
    """
    reader, found = Reader(builder, ports, free_indices=True), list[Condition]()
    for relation in assumed:
        shape, body = _mask(relation, reader, builder, taken)
        definitions = builder.build((), body.reads).definitions
        body = _opened(body, definitions)
        owner = builder.define(_NAME, shape, body)
        for term, sizes, guards in _conditions(body, shape, (), definitions):
            found.append(Condition(term, sizes, guards, "both", owner))
            builder.require(found[-1].premises)
    return found


def _mask(
    relation: Any, reader: Reader, builder: Builder, taken: Collection[Any]
) -> tuple[Shape, Term]:
    if isinstance(relation, bool | np.bool_):
        raise SymcatError(
            f"An assumption is Python's {relation}, which is what == and != give for SymPy "
            "expressions. Write sympy.Eq(a, b) or sympy.Ne(a, b), and leave out a comparison of "
            "plain numbers."
        )
    if isinstance(relation, sp.Eq) and hasattr(relation.lhs, "rows"):
        lhs, rhs = (reader.read(side, "A") for side in relation.args)
        return lhs.shape, t.select(Compare("==", own_entry(lhs), own_entry(rhs)), ONE)
    if isinstance(relation, Boolean) and not isinstance(relation, sp.Symbol):
        var = reader.read(_for_each(relation, taken), _NAME)
    elif not isinstance(relation, Computed) or (
        var := reader.read(relation, _NAME)
    ).below != Index.of(2):
        raise _no_relation(relation)
    return var.shape, own_entry(var)


def _opened(mask: Term, definitions: Mapping[Var, Term]) -> Term:
    """A mask with its comparison in view, and not behind a name."""
    match mask:
        case t.Entry(var, at) if var in definitions:
            return _opened(t.substitute(definitions[var], at_axes(at)), definitions)
        case t.Entry(var, at) if var.below is not None:
            return t.select(t.nonnegative(var.pick(*at) - 1), ONE)
    return mask


def _no_relation(value: Any) -> SymcatError:
    return SymcatError(
        f"Cannot assume {value!r:.60}. An assumption is a SymPy relation, such as p > 0, or a "
        "comparison of tensors, such as y.sum(axis=1) == 1."
    )


def _for_each(relation: sp.Basic, taken: Collection[Any]) -> sp.Basic:
    """The array over a relation's own indices that is 0 where it fails on entries in range."""
    places = [
        (index, size)
        for entry in sorted(relation.atoms(sp.Indexed), key=str)
        for index, size in zip(entry.indices, entry.base.shape or (), strict=False)
    ]
    sizes = {x for _, size in places for x in size.free_symbols}
    own = {x for index, _ in places for x in index.free_symbols if x.is_Symbol and x.is_integer}
    own = (own & relation.free_symbols) - sizes - set(taken)
    limits = {index: (index, 0, size - 1) for index, size in places if index in own}
    if loose := own - limits.keys():
        raise SymcatError(
            f"The assumption {relation!s:.60} gives {min(loose, key=str)} no range. Index an array "
            "by it alone, or compare slices of tensors."
        )
    outside = [
        (1, beyond)
        for index, size in places
        if index.free_symbols & own and index.free_symbols <= relation.free_symbols
        if read_index(index, {}, Facts()) is not None
        for beyond in (index < 0, index >= size)
    ]
    mask = sp.Piecewise(*outside, (1, relation), (0, True), evaluate=False)
    return array(mask, *limits.values()) if limits else mask


def _conditions(
    mask: Term, shape: Shape, guards: tuple[Guard, ...], definitions: Mapping[Var, Term]
) -> Iterator[tuple[Term, Shape, tuple[Guard, ...]]]:
    """A mask's clauses. That a count is at most 0, as `all` says, is a clause for each entry."""
    for term, own in _clauses(mask, guards):
        counted, sizes = ZERO, shape
        if isinstance(term, Compare) and (term.relation, term.lhs) == (">=", ZERO):
            counted = term.rhs
        if isinstance(counted, t.Entry) and counted.var in definitions:
            counted = t.substitute(definitions[counted.var], at_axes(counted.indices))
        while t.is_sum(counted):
            sizes, place = (*sizes, counted.size), axis(len(sizes))
            counted = t.substitute(counted.body, {counted.letter: place})
        if sizes != shape and (opposite := _complement(counted)):
            yield from _conditions(opposite, sizes, own, definitions)
        else:
            yield term, shape, own


def _complement(mask: Term) -> Term | None:
    """1 - mask, if it is plainly 0 or 1."""
    if isinstance(mask, t.Select):
        yes, no = _complement(mask.then), _complement(mask.otherwise)
        return yes and no and t.select(mask.condition, yes, no)
    return {ZERO: ONE, ONE: ZERO}.get(mask)


def _clauses(mask: Term, guards: tuple[Guard, ...]) -> Iterator[tuple[Term, tuple[Guard, ...]]]:
    """Conditions that hold together just where a term is 1."""
    match mask:
        case t.Select(condition, then, otherwise) if ZERO in (then, otherwise):
            yield condition if otherwise is ZERO else _negated(condition), guards
            yield from _clauses(then if otherwise is ZERO else otherwise, guards)
        case t.Select(condition, then, otherwise):
            yield from _clauses(then, (*guards, (condition, True)))
            yield from _clauses(otherwise, (*guards, (condition, False)))
        case _ if mask is not ONE:
            yield Compare("==", mask, ONE), guards


def _negated(condition: Term) -> Term:
    if isinstance(condition, Compare):
        return Compare(_OPPOSITE[condition.relation], condition.rhs, condition.lhs)
    assert isinstance(condition, t.Test)
    if condition.relation == ">=":
        return t.nonnegative(-condition.index - 1)
    return Compare("!=", t.count(condition.index), ZERO)
