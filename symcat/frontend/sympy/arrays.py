"""The SymPy objects that users write with: sizes, arrays and derivatives of functions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from symcat.errors import SymcatError
from symcat.frontend.sympy.nodes import Cases, check_not_folded, nodes, total
from symcat.ir.stack import Deferred, each, run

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


class Array(sp.Expr):
    """An array given by a formula for its entries. `array` makes one."""

    is_commutative = True
    _iterable = False

    @property
    def function(self) -> sp.Expr:
        return self.args[0]

    @property
    def limits(self) -> tuple[sp.Tuple, ...]:
        return tuple(limit for limit in self.args[1:] if isinstance(limit, sp.Tuple))

    @property
    def name(self) -> str | None:
        return self.args[-1].name if isinstance(self.args[-1], Str) else None

    @property
    def bound_symbols(self) -> list[sp.Symbol]:
        return [index for index, _, _ in self.limits]

    @property
    def shape(self) -> tuple[sp.Expr, ...]:
        return tuple(last - first + 1 for _, first, last in self.limits)

    @cached_property
    def free_symbols(self) -> set[sp.Basic]:
        inside = self.function.free_symbols - set(self.bound_symbols)
        return inside.union(*(size.free_symbols for size in self.shape))

    def __getitem__(self, key: Any) -> sp.Expr:
        indices = [expression(k, "An index") for k in (key if isinstance(key, tuple) else [key])]
        if len(indices) != len(self.limits):
            raise SymcatError(
                f"An array of shape {self.shape} takes {len(self.limits)} indices, "
                f"not {len(indices)}."
            )
        for index, size in zip(indices, self.shape, strict=True):
            if index.is_negative or (index - size).is_nonnegative:
                raise SymcatError(f"The index {index} is out of range: use 0 to {size - 1}.")
        return NamedEntry(self, *indices) if self.name else self.formula(indices)

    def formula(self, indices: Sequence[sp.Basic]) -> sp.Expr:
        values = zip(self.limits, indices, strict=True)
        return replaced(self.function, {i: first + k for (i, first, _), k in values})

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
        return printer._print(sp.IndexedBase(self.args[0].name)[self.args[1:]])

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
    if branches := [node for node in nodes(formula) if isinstance(node, sp.Piecewise)]:
        for branch in branches:
            check_not_folded(branch)
        formula = replaced(formula, {})  # which hides the cases that depend on an index
    return Array(formula, *ranges, *label)


def applied(function: Any, *arguments: sp.Basic) -> sp.Basic:
    """What a user's function makes of SymPy expressions."""
    try:
        result = function(*arguments)
    except (TypeError, ValueError, AttributeError) as error:
        name = getattr(function, "__name__", repr(function))
        raise SymcatError(
            f"{name} cannot be applied to {len(arguments)} SymPy expression(s): {error}. "
            "Write it with SymPy's functions, such as sympy.tanh, sympy.Max or sympy.Piecewise."
        ) from error
    return expression(result, "A function's result")


def partial_derivative(function: Any, *positions: int) -> Any:
    """An undefined function's derivative in the arguments at some positions, as another one."""
    base, earlier = differentiated(function)
    partials = tuple(sorted(earlier + positions))
    suffix = "_" + "".join(map(str, partials)) if any(partials) else "'" * len(partials)
    return sp.Function(base.name + suffix, derivative_of=base, partials=partials)


def differentiated(function: Any) -> tuple[Any, tuple[int, ...]]:
    """The function that this one is a derivative of, and the positions."""
    return getattr(function, "derivative_of", function), getattr(function, "partials", ())


def replaced(root: sp.Basic, values: Mapping[sp.Symbol, sp.Basic]) -> sp.Basic:
    """Replace free symbols, renaming any bound index that would capture one of the values."""
    incoming = {node.name for node in nodes(*values.values()) if isinstance(node, sp.Symbol)}
    taken = incoming | {node.name for node in nodes(root) if isinstance(node, sp.Symbol)}
    spare: dict[sp.Symbol, sp.Symbol] = {}

    def apart(index: sp.Symbol) -> sp.Symbol:
        if index.name in incoming and index not in spare:
            names = itertools.chain("ijkl", (f"{index.name}_{k}" for k in itertools.count(1)))
            spare[index] = sp.Symbol(next(n for n in names if n not in taken), integer=True)
            taken.add(spare[index].name)
        return spare.get(index, index)

    done: dict[tuple[int, frozenset[sp.Symbol]], sp.Basic] = {}

    def visit(node: sp.Basic, bound: frozenset[sp.Symbol]) -> Deferred[sp.Basic]:
        if not node.args:
            return apart(node) if node in bound else values.get(node, node)
        if (key := (id(node), bound)) not in done:
            if isinstance(node, sp.Sum | Array):
                limits: list[sp.Tuple] = []
                for index, *ends in reversed(node.limits):
                    ends = yield each(visit(end, bound) for end in ends)
                    limits.insert(0, sp.Tuple(apart(index), *ends))
                    if index in values or index.name in incoming:
                        bound = bound | {index}
                body = yield visit(node.function, bound)
                if isinstance(node, Array):
                    done[key] = Array(body, *limits, *node.args[1 + len(limits) :])
                else:
                    done[key] = total(body, limits)
            elif isinstance(node, sp.Piecewise):
                pairs = []
                for pair in node.args:
                    pairs.append((yield each(visit(part, bound) for part in pair.args)))
                done[key] = Cases(*pairs)
            else:
                arguments = yield each(visit(argument, bound) for argument in node.args)
                same = all(new is old for new, old in zip(arguments, node.args, strict=True))
                done[key] = node if same else node.func(*arguments)
        return done[key]

    return run(visit(root, frozenset()))
