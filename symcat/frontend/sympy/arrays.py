"""The SymPy objects that users write with: sizes and arrays."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from symcat.errors import SymcatError
from symcat.frontend.sympy.nodes import (
    Cases,
    Ranged,
    binders,
    check_not_folded,
    delta_cases,
    free_in,
    is_index,
    nodes,
    open_cases,
    total,
)
from symcat.ir.program import Program
from symcat.ir.stack import Deferred, each, run
from symcat.ir.variables import Var

MOST_LISTED = 100_000


def sizes(names: str) -> Any:
    """Positive integer symbols, to stand for any size. One name gives one symbol.

    >>> m, n = sizes("m n")
    >>> m.is_integer and m.is_positive
    True
    """
    if not isinstance(names, str) or not names.strip():
        raise SymcatError(f'sizes takes names in one string, as in sizes("m n"), not {names!r}.')
    return sp.symbols(names, integer=True, positive=True)


def expression(value: Any, what: str = "An expression") -> sp.Basic:
    """A SymPy object from one, or from a number. A string is never evaluated."""
    if not isinstance(value, str | bool):
        try:
            return sp.sympify(value, strict=True)
        except sp.SympifyError:
            pass
    raise SymcatError(
        f"{what} must be a SymPy expression or a number, not the {type(value).__name__} "
        f"{value!r:.60}. Build it from sympy.symbols; text is never evaluated."
    )


class Computed(ABC):
    """A value that already has equations, as a tensor does. They are read as they are."""

    @classmethod
    @abstractmethod
    def _program(cls, values: Sequence[Computed]) -> Program:
        """The equations of several, in which each declared value is a constant."""

    @abstractmethod
    def _declared(self) -> Var | None:
        """The constant that it was declared as, unless it was computed."""

    @abstractmethod
    def _has_name(self) -> bool:
        """Whether its own equation is to keep its name."""


class Array(Ranged):
    """An array given by a formula for its entries. `array` makes one."""

    is_commutative = True
    _iterable = False

    @property
    def function(self) -> sp.Expr:
        return self.args[0]

    @property
    def name(self) -> str | None:
        return self.args[-1].name if isinstance(self.args[-1], Str) else None

    @property
    def bound_symbols(self) -> list[sp.Symbol]:
        return [index for index, _, _ in self.limits]

    @property
    def shape(self) -> tuple[sp.Expr, ...]:
        lengths = (last - first + 1 for _, first, last in self.limits)
        return tuple(x.expand() if x.has(*self.bound_symbols) else x for x in lengths)

    @cached_property
    def free_symbols(self) -> set[sp.Basic]:
        free = self.function.free_symbols
        for index, first, last in reversed(self.limits):
            free = (free - {index}) | first.free_symbols | last.free_symbols
        return free

    def __getitem__(self, key: Any) -> sp.Expr:
        indices = [expression(k, "An index") for k in (key if isinstance(key, tuple) else [key])]
        if len(indices) != len(self.limits):
            raise SymcatError(
                f"An array of shape {self.shape} takes {len(self.limits)} indices, "
                f"not {len(indices)}."
            )
        for index, size in zip(indices, self.located(indices)[1], strict=True):
            if index.is_integer is False:
                raise SymcatError(f"The index {index} is not an integer: use 0 to {size - 1}.")
            if index.is_negative or (index - size).is_nonnegative:
                raise SymcatError(f"The index {index} is out of range: use 0 to {size - 1}.")
        # Only the reader can hold an index to its assumptions, so such an entry stays a reference.
        return (
            NamedEntry(self, *indices) if self.name or self._is_doubtful else self.formula(indices)
        )

    @cached_property
    def _is_doubtful(self) -> bool:
        """Whether an index was declared to be more than its first value is known to ensure."""
        for index, first, _ in self.limits:
            sign = next(
                (x for x in ("positive", "nonnegative") if getattr(first, f"is_{x}")), "real"
            )
            ensured = sp.Symbol("_", integer=True, **{sign: True}).assumptions0
            if not index.assumptions0.items() <= ensured.items():
                return True
        return False

    def located(self, indices: Sequence[sp.Basic]) -> tuple[dict[Any, Any], list[sp.Expr]]:
        """The value of each index at an entry, and the length of each axis there."""
        values: dict[Any, Any] = {}
        lengths = []
        for (i, first, _), length, k in zip(self.limits, self.shape, indices, strict=True):
            lengths.append(replaced(length, values) if length.args or length.is_Symbol else length)
            values[i] = (first if first.is_Number else replaced(first, values)) + k
        return values, lengths

    def formula(self, indices: Sequence[sp.Basic]) -> sp.Expr:
        return replaced(self.function, self.located(indices)[0], indexing=True)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def tolist(self) -> list[Any]:
        """The entries as nested lists, once the sizes are numbers."""
        if not all(size.is_Integer for size in self.shape):
            raise SymcatError(f"An array of shape {self.shape} cannot be listed: bind its sizes.")
        if math.prod(self.shape) > MOST_LISTED:
            raise SymcatError(
                f"An array of shape {self.shape} has more than {MOST_LISTED:,} entries to write "
                "out. Index the ones that you need."
            )
        entries = [self[at] for at in itertools.product(*map(range, self.shape))]
        for size in map(int, reversed(self.shape[1:])):
            entries = [entries[k : k + size] for k in range(0, len(entries), size)]
        return entries

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return replaced(self, {old: new}) if isinstance(old, sp.Symbol) else None

    def _sympystr(self, printer: Any) -> str:
        return f"array({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Any) -> str:
        ranges = r",\; ".join(
            rf"{printer._print(first)} \le {printer._print(i)} \le {printer._print(last)}"
            for i, first, last in self.limits
        )
        return rf"\left({printer._print(self.function)}\right)_{{{ranges}}}"


class NamedEntry(sp.Expr):
    """An entry of a named array: the array, then the indices. `doit` gives its formula."""

    is_commutative = True

    def doit(self, **hints: Any) -> sp.Expr:
        formula = self.args[0].formula(self.args[1:])
        return formula.doit(**hints) if hints.get("deep", True) else formula

    def _eval_derivative(self, symbol: sp.Basic) -> sp.Expr:
        return self.doit(deep=False).diff(symbol)

    def _printed(self, printer: Any) -> Any:
        return printer._print(sp.IndexedBase(self.args[0].name or "array")[self.args[1:]])

    _sympystr = _latex = _pretty = _printed


def array(entry: Any, *limits: tuple[Any, Any, Any], name: str | None = None) -> Array:
    """The array whose entries a formula gives, with one `(index, first, last)` for each axis.

    Indexing it gives an entry's formula. With a `name` it gives a reference instead, and the array
    keeps an equation of its own under that name, in derivations and in worked counterexamples.

    >>> import sympy as sp
    >>> i, v = sp.Symbol("i", integer=True), sp.IndexedBase("v", shape=(3,))
    >>> squares = array(v[i] ** 2, (i, 0, 2))
    >>> squares.shape, squares[1]
    ((3,), v[1]**2)
    """
    ranges = []
    for limit in limits or [None]:
        if not (isinstance(limit, tuple | list | sp.Tuple) and len(limit) == 3):
            raise SymcatError(f"Each axis of an array is (index, first, last), not {limit!r}.")
        ranges.append(sp.Tuple(*(expression(part, "A limit") for part in limit)))
    indices = [limit[0] for limit in ranges]
    if not all(isinstance(i, sp.Symbol) for i in indices) or len(set(indices)) < len(indices):
        raise SymcatError(f"The indices of an array must be distinct symbols, not {indices}.")
    label = [Str(str(name))] if name else []
    formula = expression(entry, "An array's entry")
    branches = [node for node in nodes(formula) if isinstance(node, sp.Piecewise | Cases)]
    for branch in branches:
        check_not_folded(branch)
    result = Array(formula, *ranges, *label)
    return replaced(result, {}) if branches else result  # which hides cases that test an index


def unnamed(expr: sp.Basic) -> sp.Basic:
    """The expression with no name on the arrays whose entries it reads."""
    arrays = (node for node in nodes(expr) if isinstance(node, Array) and node.name)
    names = {node: Array(unnamed(node.function), *node.limits) for node in arrays}
    return expr.xreplace(names) if names else expr


def replaced(root: sp.Basic, values: Mapping[Any, sp.Basic], *, indexing: bool = False) -> sp.Basic:
    """Replace free symbols, renaming any bound one that would capture one of the values.

    With `indexing` the values are indices, which the names and shapes of arrays do not depend on.
    """
    incoming = {node.name for node in nodes(*values.values()) if isinstance(node, sp.Symbol)}
    taken = incoming | {node.name for node in nodes(root) if isinstance(node, sp.Symbol)}
    given = frozenset().union(*map(free_in, values.values()) if indexing else ())
    spare: dict[sp.Basic, sp.Basic] = {}

    def apart(index: Any) -> sp.Basic:
        if getattr(index, "name", None) in incoming and index not in spare:
            names = itertools.chain("ijkl", (f"{index.name}_{k}" for k in itertools.count(1)))
            taken.add(name := next(n for n in names if n not in taken))
            if isinstance(index, sp.Idx):
                spare[index] = sp.Idx(name, *index.args[1:])
            else:
                spare[index] = sp.Symbol(name, **index.assumptions0)
        return spare.get(index, index)

    done: dict[tuple[int, frozenset[sp.Basic]], sp.Basic] = {}
    kept = []  # `done` knows nodes by their ids, so those made on the way must stay alive

    def visit(node: sp.Basic, bound: frozenset[sp.Basic]) -> Deferred[sp.Basic]:
        if not node.args or isinstance(node, sp.Idx):
            return apart(node) if node in bound else values.get(node, node)
        if isinstance(node, sp.IndexedBase):
            if indexing:
                return node
            bound = frozenset()
        if (key := (id(node), bound)) not in done:
            if bindings := binders(node):
                limits: list[sp.Tuple] = []
                for index, *ends in bindings:
                    ends = yield each(visit(end, bound) for end in ends)
                    limits.append(sp.Tuple(apart(index), *ends))
                    # Other indices need no record, which keeps shared parts shared.
                    if index in values or apart(index) != index or not is_index(index):
                        bound = bound | {index}
                done[key] = _rebound(node, (yield visit(node.args[0], bound)), limits)
            elif branches := _branches(node):
                kept.append(branches)
                pairs = []
                for pair in branches:
                    pairs.append((yield each(visit(part, bound) for part in pair)))
                done[key] = open_cases(pairs, given.union(map(apart, bound)))
            else:
                arguments = yield each(visit(argument, bound) for argument in node.args)
                same = all(new is old for new, old in zip(arguments, node.args, strict=True))
                done[key] = node if same else node.func(*arguments)
        return done[key]

    return run(visit(root, frozenset()))


def _branches(node: sp.Basic) -> Sequence[Any]:
    """A node's (value, condition) pairs. SymPy forgets a delta's range once its indices agree."""
    if isinstance(node, sp.KroneckerDelta) and node.args[2:]:
        return delta_cases(node)
    return node.args if isinstance(node, sp.Piecewise | Cases) else ()


def _rebound(node: sp.Basic, body: sp.Basic, limits: Sequence[sp.Tuple]) -> sp.Basic:
    """A node that binds symbols, from a new body and new `binders`."""
    if isinstance(node, Ranged):
        return type(node)(body, *limits, *node.args[1 + len(limits) :])
    if isinstance(node, sp.Subs):
        return sp.Subs(body, *zip(*limits[::-1], strict=True))
    return total(body, limits[::-1], type(node))
