"""NNet: the free symmetric monoidal category on layers, and its functor into Para (the slides' IV).

>>> import sympy as sp
>>> net = NNet.layer(2, 1) @ 1 >> NNet.layer(2, 2, [(0, 0), (1, 0), (1, 1)])
>>> net
NNet layer(2, 1) @ id(1) >> layer(2, 2): 3 -> 2
>>> NNet.functor(sp.tanh)(net).param_space
R(2) @ R(1) @ R(3) @ R(2)
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from symcat.categories.morphism import Box, Composite, Morphism, Named, Swap, Tensor
from symcat.categories.para import Para
from symcat.categories.spaces import R, Space
from symcat.categories.wiring import whole
from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.ir.builder import Builder
from symcat.ir.deltas import delta
from symcat.ir.index import Index, Table, axis, fresh
from symcat.ir.program import Program
from symcat.ir.terms import entry, own_entry, summed
from symcat.nn.layers import activated
from symcat.nn.reshaping import concatenate, split

Connection = tuple[int, int]


class Width(int):
    """An object of NNet: a number of neurons, which is also a list of that many wires."""

    def __matmul__(self, other: Any) -> Width:
        return Width(self + other) if isinstance(other, int) else NotImplemented

    def __pow__(self, copies: int) -> Width:  # type: ignore[override]
        return Width(self * copies)

    def __len__(self) -> int:
        return int(self)

    def __iter__(self) -> Iterator[Width]:
        return itertools.repeat(Width(1), self)

    def __getitem__(self, key: int | slice) -> Width:
        return Width(len(range(self)[key]) if isinstance(key, slice) else 1)

    def bound(self, binding: Binding) -> Width:
        return self


@dataclass(frozen=True, eq=False)
class Layer(Box):
    """A generator. Its program is the part before the activation."""

    connections: tuple[Connection, ...] = ()


class NNet(Morphism):
    """A network's wiring alone. Objects are numbers, and `@` adds them.

    >>> NNet.layer(3, 2) @ NNet.id(1)
    NNet layer(3, 2) @ id(1): 4 -> 3
    """

    dom: Width
    cod: Width
    _objects = (int,)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise SymcatError("Make layers with NNet.layer(m, n, connections), and compose them.")

    @classmethod
    def _object(cls, value: Any) -> Width:
        return Width(whole(value, "A number of neurons"))

    def _mismatch(self, second: Self) -> str:
        return f"the first has {self.cod} output(s) but the second has {second.dom} input(s)"

    @classmethod
    def layer(cls, m: int, n: int, connections: Iterable[Connection] | None = None) -> NNet:
        """The layer m -> n in which (j, i) connects output j to input i. By default all are.

        Its parameters will be a weight for each connection, in sorted order, then n biases.

        >>> NNet.layer(2, 2, {(1, 0), (0, 1)}).connections
        ((0, 1), (1, 0))
        """
        dom, cod = cls._object(m), cls._object(n)
        pairs = _checked(int(dom), int(cod), connections)
        program = _affine(int(dom), int(cod), pairs)
        return cls.of(Layer(f"layer({dom}, {cod})", program, connections=pairs), dom, cod)

    @property
    def connections(self) -> tuple[Connection, ...]:
        """A single layer's pairs (output, input), in the order of its weights."""
        if not isinstance(self.form, Layer):
            raise SymcatError(f"{self} is not a single layer. Ask each of its layers instead.")
        return self.form.connections

    @staticmethod
    def functor(activation: Any) -> Implementation:
        """I_σ: NNet -> Para. It sends n to R(n), and a layer to x ↦ σ(Σ w x + β).

        >>> NNet.functor(None)(NNet.layer(2, 1)).I[0][0].doit()
        b[0] + w[0]*x[0] + w[1]*x[1]
        """
        activated(Para.id(R), activation)
        return Implementation(activation)


@dataclass(frozen=True)
class Implementation:
    """The functor I_σ. R(m) @ R(n) is not R(m + n), so it keeps tensors up to `comparison`."""

    activation: Any

    def __call__(self, f: Any) -> Any:
        if isinstance(f, NNet):
            return f.fold(self._image)
        if not isinstance(f, int):
            raise SymcatError(f"This functor applies to an NNet or a number of neurons, not {f!r}.")
        return _vectors(NNet.id(f).dom)

    def comparison(self, m: int, n: int) -> Para:
        """The isomorphism I(m) @ I(n) -> I(m + n)."""
        wires = _vectors(m, n)
        return concatenate(wires) if len(wires) > 1 else Para.id(wires)

    def _image(self, f: NNet, parts: tuple[Para, ...]) -> Para:
        match f.form:
            case Layer(label, program):
                return activated(Para.box("connections", program), self.activation).named(label)
            case Composite():
                return parts[0] >> parts[1]
            case Tensor():
                return _on_one_wire(parts[0] @ parts[1])
            case Swap(width):
                return _on_one_wire(Para.swap(_vectors(width), _vectors(f.dom - width)))
            case Named(label, _, sizes):
                return parts[0].named(label, *sizes)
        return Para.id(_vectors(f.dom))

    def __str__(self) -> str:
        return "I"


def _vectors(*widths: int) -> Space:
    return Space(tuple((Index.of(int(width)),) for width in widths if width))


def _on_one_wire(f: Para) -> Para:
    f = split(f.dom) >> f if len(f.dom) > 1 else f
    return f >> concatenate(f.cod) if len(f.cod) > 1 else f


def _checked(m: int, n: int, connections: Any) -> tuple[Connection, ...]:
    if connections is None:
        return tuple(itertools.product(range(n), range(m)))
    try:
        pairs = {(j.__index__(), i.__index__()) for j, i in connections}
    except (AttributeError, TypeError, ValueError):
        raise SymcatError(
            "Connections must be pairs of integers (output, input), as in [(0, 0), (0, 1)]. "
            "For a mask of the shape (n, m), pass numpy.argwhere(mask)."
        ) from None
    if bad := [(j, i) for j, i in pairs if not (0 <= j < n and 0 <= i < m)]:
        raise SymcatError(
            f"The connection {min(bad)} is out of range. Each is (output, input), counted from 0, "
            f"and this layer has {n} output(s) and {m} input(s)."
        )
    return tuple(sorted(pairs))


def _affine(m: int, n: int, connections: tuple[Connection, ...]) -> Program:
    """Σ w x + β as one sum over the connections, however many they are."""
    weights = _vectors(len(connections)).variables("w", "parameter")
    biases, inputs = _vectors(n).variables("b", "parameter"), _vectors(m).variables("x", "input")
    builder, outputs = Builder(), biases
    if connections:
        (w,), (b,), (x,), c = weights, biases, inputs, fresh()
        targets, sources = zip(*connections, strict=True)
        j, i = Table(targets, "target").at(Index.of(c)), Table(sources, "source").at(Index.of(c))
        share = delta([axis(0)], [j], entry(w, Index.of(c)) * entry(x, i))
        s = builder.define("s", b.shape, summed(c, w.shape[0], share))
        outputs = (builder.define("z", b.shape, own_entry(s) + own_entry(b)),)
    return builder.build([*weights, *biases, *inputs], outputs)
