"""The arguments of some PyTorch code: declared tensors, sizes and plain values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
import torch
from torch.utils._pytree import TreeSpec, tree_unflatten

from symcat.frontend.sympy.numerals import read_size
from symcat.frontend.tensors.declaring import resized
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.index import Index, Letter, Quotient
from symcat.ir.variables import Var
from symcat.torch.regions import Change, Sizes


@dataclass(frozen=True, eq=False)
class Slot:
    """A declared tensor, its type in PyTorch, and whether its gradient is asked for."""

    tensor: Tensor
    dtype: torch.dtype
    varies: bool
    example: Any = None  # the tensor that was given for it, if any
    is_parameter: bool = False

    @property
    def var(self) -> Var:
        return self.tensor._value().var

    def shape(self, sizes: Mapping[Letter, Any]) -> list[Any]:
        return [_evaluated(size, sizes) for size in self.var.shape]


@dataclass(frozen=True)
class Again:
    """A tensor that an earlier leaf holds too."""

    leaf: int


@dataclass(frozen=True)
class Arguments:
    """`leaves` are slots, sizes as indices, and plain values, which `spec` nests.

    They end with a module's parameters, if those are variables.
    """

    leaves: tuple[Any, ...]
    spec: TreeSpec

    @property
    def slots(self) -> list[Slot]:
        return [x for x in self.leaves if isinstance(x, Slot)]

    @property
    def examples(self) -> list[Slot]:
        return [x for x in self.slots if x.example is not None and not x.is_parameter]

    @property
    def seen(self) -> list[Letter]:
        """The sizes that the code can see. The range of an integer is none."""
        sizes = [n for x in self.slots for n in x.var.shape]
        sizes += (x for x in self.leaves if isinstance(x, Index))
        return [*dict.fromkeys(letter for size in sizes for letter in sorted(size.letters))]

    @property
    def letters(self) -> list[Letter]:
        ranges = (letter for x in self.slots for n in x.var.lengths for letter in sorted(n.letters))
        return [*dict.fromkeys([*self.seen, *ranges])]

    def mapped(self, change: Callable[[Slot], Slot]) -> Arguments:
        leaves = (change(x) if isinstance(x, Slot) else x for x in self.leaves)
        return replace(self, leaves=tuple(leaves))

    def asking(self, names: Collection[str]) -> Arguments:
        """With gradients asked of these alone."""
        return self.mapped(lambda x: replace(x, varies=x.var.name in names))

    def resized(self, change: Change) -> Arguments:
        own = self.mapped(lambda x: replace(x, tensor=resized(x.tensor, change)))
        leaves = (x.substitute(change) if isinstance(x, Index) else x for x in own.leaves)
        return replace(own, leaves=tuple(leaves))

    def values(self, sizes: Mapping[Letter, Any], tensor: Callable[[Slot], Any]) -> list[Any]:
        """One for each slot and each size, in order."""
        open_leaves = (x for x in self.leaves if isinstance(x, Slot | Index))
        return [tensor(x) if isinstance(x, Slot) else _evaluated(x, sizes) for x in open_leaves]

    def filled(self, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional arguments and the parameters, from such values."""
        own = iter(values)
        leaves = [next(own) if isinstance(x, Slot | Index) else x for x in self.leaves]
        leaves = [leaves[x.leaf] if isinstance(x, Again) else x for x in leaves]
        count = self.spec.num_leaves
        named = {x.var.name: y for x, y in zip(self.leaves[count:], leaves[count:], strict=True)}
        return tree_unflatten(leaves[:count], self.spec), named

    def entries(self, sizes: Sizes) -> int:
        return sum(math.prod(x.shape(sizes)) for x in self.slots)

    def fresh(self, names: Iterator[str]) -> Iterator[str]:
        """Those names that no tensor or size has."""
        return unused(names, {x.var.name for x in self.slots} | {x.name for x in self.letters})


def unused(names: Iterator[str], taken: Collection[str]) -> Iterator[str]:
    return (name for name in names if name not in taken)


def numbered(*stems: str) -> Iterator[str]:
    """The stems, and then the stems with 2, with 3, and so on."""
    numbers = itertools.chain([""], itertools.count(2))
    return (f"{stem}{number}" for number in numbers for stem in stems)


def size_names() -> Iterator[str]:
    return numbered(*"mnklpqrs")


def plain_leaf(value: Any) -> Any:
    """A size as an index, and anything else as Python has it."""
    if isinstance(value, sp.Basic) and not value.free_symbols:
        return int(value) if value.is_Integer else float(value)
    return read_size(value) if isinstance(value, sp.Basic) else value


def _evaluated(size: Index, sizes: Mapping[Letter, Any]) -> Any:
    """Also at the tracer's symbols, which only take Python's operators."""

    def atom(x: Any) -> Any:
        return _evaluated(x.dividend, sizes) // x.divisor if isinstance(x, Quotient) else sizes[x]

    return sum(math.prod(map(atom, monomial), start=c) for monomial, c in size.terms)
