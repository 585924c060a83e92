"""Tensors whose merged axes stay factored.

PyTorch writes a batched product as view, mm and view, over an axis of b·t entries. Here that axis
remains two, so such views cost nothing and the equations are those that the user had in mind.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypeAlias

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_index, write_index
from symcat.frontend.tensors import entrywise, joins, reductions
from symcat.frontend.tensors.node import Kind, Node, broadcast, compared, is_one, made
from symcat.frontend.tensors.operands import axis_of, counted, integer, operand, several
from symcat.ir.deltas import eliminated
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Shape, volume
from symcat.ir.terms import UNDEFINED, Compare, Select, Term, Test, rewrite, select, subterms

Groups: TypeAlias = tuple[Shape, ...]
_MOST_TESTS = 3
UNIT: Shape = (Index.of(1),)


def _operator(name: str, *, is_reflected: bool = False) -> Callable[..., Factored]:
    return lambda *operands: ufunc(name, *(operands[::-1] if is_reflected else operands))


@dataclass(frozen=True, eq=False)
class Factored:
    """A reshape of `node`, each of whose axes merges one of the `groups` of the node's.

    In `x[flags]`, the first axis merges those of the mask, and counts only where that holds.
    """

    node: Node
    groups: Groups
    flags: Node | None = None

    @staticmethod
    def of(value: Any) -> Factored:
        if isinstance(value, Factored):
            return value
        if isinstance(value, float) and math.isnan(value):
            value = made("c", (), UNDEFINED)
        node = counted(value) if isinstance(value, Index) else operand(value)
        return Factored(node, tuple((size,) for size in node.shape))

    @property
    def shape(self) -> Shape:
        return tuple(map(volume, self.groups))

    @property
    def rank(self) -> int:
        return len(self.groups)

    @property
    def flat(self) -> Node:
        """With its axes really merged."""
        return self.regrouped((size,) for size in self.shape).node

    def regrouped(self, groups: Iterable[Shape]) -> Factored:
        """The same entries in the same order, on other axes."""
        groups = tuple(groups)
        shape = tuple(itertools.chain(*groups))
        node = self.node if shape == self.node.shape else joins.reshape(self.node, shape)
        return replace(self, node=node, groups=groups)

    def merged(self, dim: Any) -> Factored:
        """With one axis in one piece."""
        k = self.dim(dim)
        return self.regrouped(put(self.groups, k, (self.shape[k],)))

    def reshaped(self, shape: Sequence[Index]) -> Factored:
        return self.regrouped(_refined(self.node.shape, shape) or ((size,) for size in shape))

    def dim(self, dim: Any) -> int:
        """An axis by its place from the front. PyTorch lets a scalar have the axis 0."""
        return axis_of(dim, self.rank or 1)

    def dims(self, dims: Any) -> list[int]:
        """The axes to reduce. None and the empty list name all."""
        named = {self.dim(k) for k in (() if dims is None else several(dims))}
        return [k for k in range(self.rank) if k in named or not named]

    def axes(self, *dims: int) -> tuple[int, ...]:
        """The node's axes that make up these."""
        starts = [0, *itertools.accumulate(map(len, self.groups))]
        return tuple(k for dim in dims for k in range(starts[dim], starts[dim + 1]))

    def holding(self, node: Node) -> Factored:
        return replace(self, node=node)

    def cast(self, kind: Kind) -> Factored:
        return self if kind == self.node.kind else self.holding(entrywise.astype(self.node, kind))

    def reduced(self, fold: Callable[..., Node], dims: Any, keepdim: bool) -> Factored:
        along = self.dims(dims)
        node = fold(self.node, self.axes(*along), keepdims=keepdim)
        kept = ((k, group) for k, group in enumerate(self.groups) if keepdim or k not in along)
        result = Factored(node, tuple(UNIT * len(g) if k in along else g for k, g in kept))
        return result.regrouped(map(_without_ones, result.groups))

    def sum(self, dims: Any = None, keepdim: bool = False) -> Factored:
        if self.flags is None or 0 not in self.dims(dims):
            return replace(self.reduced(reductions.total, dims, keepdim), flags=self.flags)
        flags = Factored(self.flags, self.groups[:1]).regrouped(
            (self.groups[0], *[UNIT] * (self.rank - 1))
        )
        return where(flags, replace(self, flags=None), False).sum(dims, keepdim)

    def count(self, dims: Any = None) -> Factored:
        """How many entries a reduction takes."""
        if self.flags is not None:
            return self.holding(entrywise.where(True, 1.0, self.node)).sum(dims, True)
        return Factored.of(volume(tuple(self.shape[k] for k in self.dims(dims))))

    def mean(self, dims: Any = None, keepdim: bool = False) -> Factored:
        total = self.sum(dims, keepdim)
        return total / (self.count(dims).reshaped(total.shape) if self.flags else self.count(dims))

    __add__, __radd__ = _operator("add"), _operator("add", is_reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", is_reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", is_reflected=True)
    __pow__, __neg__ = _operator("power"), _operator("negative")
    __gt__, __lt__ = _operator("greater"), _operator("less")


def put(items: Sequence[Any], k: int, *new: Any) -> tuple[Any, ...]:
    """With some others in place of one item."""
    return (*items[:k], *new, *items[k + 1 :])


def _without_ones(group: Shape) -> Shape:
    return tuple(size for size in group if not is_one(size)) or UNIT


@lru_cache(maxsize=1024)
def quotient(size: Index, factor: Index) -> Index | None:
    """One size over another, if that is a whole number whatever they are."""
    return read_index(sp.cancel(write_index(size) / write_index(factor)), {}, Facts())


def grouped(x: Factored, dim: int, groups: Any) -> Factored:
    """With one axis split in two, of which the first counts the groups."""
    number = integer(groups, "The number of groups")
    if (share := quotient(x.shape[dim], number)) is None:
        raise SymcatError(f"Declare the number of channels as a multiple of {number}.")
    return x.reshaped((*x.shape[:dim], number, share, *x.shape[dim + 1 :]))


def _refined(old: Shape, new: Sequence[Index]) -> Groups | None:
    """Factors of the new sizes that are also factors of the old ones, in order."""
    left, groups = [size for size in old if not is_one(size)], []
    for size in new:
        group, rest = list[Index](), size
        while left and not is_one(rest):
            if (share := quotient(rest, left[0])) is not None:
                group, rest = [*group, left.pop(0)], share
            elif (share := quotient(left[0], rest)) is not None:
                group, rest, left[0] = [*group, rest], UNIT[0], share
            else:
                return None
        if not is_one(rest):
            return None
        groups.append(tuple(group) or UNIT)
    return tuple(groups)


def matched(values: Sequence[Factored]) -> list[Factored]:
    """With the same factors for each axis that they share, counting from the last."""
    finest: dict[tuple[int, Index], Shape] = {}
    for x in values:
        for k, group in enumerate(x.groups, -x.rank):
            finest[k, volume(group)] = max(finest.get((k, volume(group)), ()), group, key=len)
    return [x.regrouped(finest[key] for key in enumerate(x.shape, -x.rank)) for x in values]


def each(function: Callable[..., Node], *operands: Any) -> Factored:
    """An entrywise function of nodes and numbers, with broadcasting."""
    given = {
        k: Factored.of(x)
        for k, x in enumerate(operands)
        if isinstance(x, Factored | Index) or (isinstance(x, float) and math.isnan(x))
    }
    values = matched([*given.values()])
    shape = broadcast("An operator", *(x.shape for x in values))
    groups = tuple(
        next(x.groups[k] for x in values if x.rank >= -k and x.shape[k] == size)
        for k, size in enumerate(shape, -len(shape))
    )

    def spread(x: Factored) -> Node:
        pairs = zip(x.groups, groups[len(groups) - x.rank :], strict=True)
        return x.regrouped(own if own == all_ else UNIT * len(all_) for own, all_ in pairs).node

    nodes = dict(zip(given, map(spread, values), strict=True))
    result = function(*(nodes.get(k, x) for k, x in enumerate(operands)))
    return Factored(_by_cases(result), groups, _shared_flags(values, len(groups)))


def _by_cases(x: Node) -> Node:
    """Integers and truths with each test on top, so that where(t == -100, 0, t) is seen to be an
    index when t is itself a choice between -100 and an index."""

    def split(term: Term, depth: int) -> Term:
        inner = (y for node in subterms(term) if isinstance(node, Compare) for y in subterms(node))
        test = next((y for y in inner if isinstance(y, Test)), None)
        if test is None or not depth:
            return term
        return select(
            test, *(split(rewrite(term, partial(_given, test, k)), depth - 1) for k in (1, 2))
        )

    if x.kind == "float" or x.body is None or x.body.height or x.absent:
        return x
    body = eliminated(split(x.body, _MOST_TESTS), x.facts.over(x.shape))
    return x if body is x.body else made("u", x.shape, body, [x], x.kind)


def _given(test: Term, side: int, term: Term) -> Term:
    if not isinstance(term, Select):
        return term
    return term.children[side] if term.condition is test else compared(*term.children)


def _shared_flags(values: Sequence[Factored], rank: int) -> Node | None:
    masks = {x.flags for x in values if x.flags or (x.rank == rank > 0 and x.groups[0] != UNIT)}
    if len(masks) > 1 or any(x.flags and x.rank < rank for x in values):
        raise SymcatError(
            "x[mask] can meet only a selection by the same mask. Use torch.where(mask, x, y)."
        )
    return next(iter(masks), None)


def ufunc(name: str, *operands: Any) -> Factored:
    return each(partial(entrywise.ufunc, name), *operands)


def where(condition: Any, x: Any, y: Any) -> Factored:
    return each(entrywise.where, condition, x, y)
