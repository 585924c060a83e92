"""Where indices run: the limits of a sum, and the bounds of an entry."""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.nodes import nodes
from symcat.frontend.sympy.scope import Scope
from symcat.frontend.sympy.symbols import UNBOUNDED
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Lookup, Shape, fresh
from symcat.ir.terms import Term, nonnegative


def within_limit(limit: sp.Tuple, scope: Scope) -> tuple[Scope, list[Term]]:
    """The scope inside one `(index, first, last)`, and the guards on its new, last range."""
    if len(limit) != 3:
        raise SymcatError(f"A Sum needs limits (index, first, last), not {limit}.")
    # The first of several ends makes the range, and the others guard it.
    (first, *above), (last, *below) = (
        [scope.index(x) for x in (end.args if isinstance(end, kind) else [end])]
        for end, kind in zip(limit[1:], (sp.Max, sp.Min), strict=True)
    )
    letter, length = fresh(), last - first + 1
    size = scope.greatest(length)
    # A range that depends on other indices is a guarded part of its longest instance.
    # If only its start moves, the letter counts from the earliest, as the arrays do.
    if size != length and last.letters.isdisjoint(dict(scope.ranges)):
        first, above, length = last - size + 1, [first, *above], size
    here = first + Index.of(letter)
    margins = [] if size == length else [length - Index.of(letter) - 1]
    margins += [here - x for x in above] + [x - here for x in below]
    scope, guards = scope.running(letter, size, limit[0], first), [*map(nonnegative, margins)]
    for guard in guards:
        scope = scope.branch(guard, True)
    return scope, guards


def unproved_bounds(
    indices: Sequence[Index], shape: Shape, facts: Facts
) -> Iterator[tuple[Index, Index, Index]]:
    """Each index that may leave its axis, the axis's length, and what must be at least 0."""
    lookups = [a for index in indices for a in index.atoms() if isinstance(a, Lookup)]
    positions = [(lookup.position, Index.of(len(lookup.table))) for lookup in lookups]
    for index, size in (*zip(indices, shape, strict=True), *positions):
        margins = [index] if size == UNBOUNDED else [size - index - 1, index]
        yield from ((index, size, margin) for margin in margins if not facts.entails(margin))


def out_of_range(expr: sp.Basic, index: Index, size: Index, scope: Scope) -> SymcatError:
    shown = f"{expr!s:.60}"
    loose = [x for x in index.letters if x.kind == "given" and x.least != 1]
    if loose and loose[0].symbol not in scope.meanings:
        return SymcatError(
            f"{shown} can fall out of range, since nothing limits {loose[0]}. Sum over it, or make "
            f"it an axis of the result with array(entry, ({loose[0]}, 0, {size - 1}))."
        )
    return SymcatError(
        f"An index of {shown} can fall out of range: on an axis of length {size} it must stay "
        f"within 0 to {size - 1}. Check the order of the indices and the limits, which include "
        "their ends."
    )


def unwound(expr: sp.Expr, scope: Scope) -> list[Any] | None:
    """An entry at Mod(i, n) as cases, for a symbolic n that i passes at most once."""
    whole, *at = expr.args
    for mod in (x for x in nodes(*at) if isinstance(x, sp.Mod)):
        i, n = mod.args
        index, size = map(scope.as_index, mod.args)
        if index and size and not n.is_Integer and scope.facts.within(index + size, 3 * size):
            turns = ((i + n, sp.Lt(i, 0)), (i, sp.Lt(i, n)), (i - n, sp.true))
            return [
                (expr.func(whole, *(x.xreplace({mod: value}) for x in at)), case)
                for value, case in turns
            ]
    return None
