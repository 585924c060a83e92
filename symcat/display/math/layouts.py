"""Which axes of each array are rows and columns, and which stay as subscripts, as time does."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

from symcat.display.math.titles import LETTERS
from symcat.ir.index import Index, Letter
from symcat.ir.program import Program
from symcat.ir.terms import Entry, Reduce, Slice, Term, subterms
from symcat.ir.variables import Var

Axis: TypeAlias = tuple[Var, int]


class Layout(NamedTuple):
    """An axis that is none of these has length 1. A vector is a column unless it has no `rows`."""

    subscripts: tuple[int, ...]
    rows: int | None = None
    columns: int | None = None

    @property
    def is_leading(self) -> bool:
        """Whether the subscripts are its first axes, as a reader takes those of X_i to be."""
        sides = (k for k in (self.rows, self.columns) if k is not None)
        return max(self.subscripts, default=-1) < min(sides, default=math.inf)


class Layouts:
    """An array of three axes or more is a family of matrices, as over a batch or over heads."""

    def __init__(self, definitions: Mapping[Var, Term], times: Collection[Axis]) -> None:
        kinds = alike_axes(definitions)
        self.times = {x for kind in kinds if not kind.isdisjoint(times) for x in kind}
        self._subscripts = set(self.times)
        self._known: dict[Var, Layout] = {}
        kind_of = {x: kind for kind in kinds for x in kind}

        def repeats(kind: frozenset[Axis]) -> int:
            """A kind that is both axes of some matrix, as in attention's scores, stays within."""
            return max(Counter(var for var, _ in kind).values())

        for var in dict.fromkeys(x for v, body in definitions.items() for x in (*body.reads, v)):
            while len(long := self._long(var)) > 2:
                own = (kind_of.get((var, k), frozenset([(var, k)])) for k in long)
                self._subscripts |= min(own, key=repeats)

    def _long(self, var: Var) -> list[int]:
        own = (k for k, size in enumerate(var.shape) if size != Index.of(1))
        return [k for k in own if (var, k) not in self._subscripts]

    def has_subscript(self, axes: Collection[Axis]) -> bool:
        return not self._subscripts.isdisjoint(axes)

    def __getitem__(self, var: Var) -> Layout:
        if var not in self._known:
            self._known[var] = self._layout(var)
        return self._known[var]

    def _layout(self, var: Var) -> Layout:
        marked = [k for k in range(len(var.shape)) if (var, k) in self._subscripts]
        others = [k for k in range(len(var.shape)) if k not in marked]
        long = self._long(var)
        extra = long[:-2]  # of an array that no equation reads
        rows, columns = [None, None, *long][-2:]
        subscripts = tuple(sorted(k for k in marked + extra if var.shape[k] != Index.of(1)))
        layout = Layout(subscripts, rows, columns)
        is_row = len(others) == 2 and columns == others[1] and layout.is_leading
        return Layout(subscripts, columns) if rows is None and not is_row else layout


def time_axes(program: Program) -> set[Axis]:
    """The axes that a scan runs along, and those that are indexed together with one."""
    found = {(var, axis) for var, own in program.time_axes.items() for axis in own}
    kinds = alike_axes(program.definitions) if found else ()
    return found.union(*(kind for kind in kinds if kind & found))


def alike_axes(definitions: Mapping[Var, Term]) -> list[frozenset[Axis]]:
    """All axes, in groups that the equations index with the same letters."""
    kinds: dict[Axis, set[Axis]] = {}
    for var, body in definitions.items():
        groups = [indexed_by(x.letter, x.body) for x in subterms(body) if isinstance(x, Reduce)]
        for k in range(len(var.shape)):
            is_slope = var.label in LETTERS and var.about and var.about.shape == var.shape
            own = {(var, k), (var.about if is_slope and var.about else var, k)}
            groups.append(own | indexed_by(Letter("axis", k), body))
        for group in filter(None, groups):
            largest, *others = sorted((kinds.get(x, {x}) for x in group), key=len, reverse=True)
            joining = [x for other in others if other is not largest for x in other]
            largest.update(joining)
            kinds.update(dict.fromkeys([*group, *joining], largest))
    return [*map(frozenset, {id(kind): kind for kind in kinds.values()}.values())]


def indexed_by(letter: Letter, term: Term) -> set[Axis]:
    """The axes at which a term reads with this letter alone, give or take a constant."""
    return {
        (node.var, position)
        for node in subterms(term)
        if isinstance(node, Entry | Slice)
        for position, index in enumerate(node.indices)
        if (index - index.constant).letter == letter
    }
