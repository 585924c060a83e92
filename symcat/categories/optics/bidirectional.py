"""What lenses and optics share: two-way wires, a get and a put.

Both may have parameters, so they are also the morphisms of Para(Lens) and Para(Optic).

           P │ │ P′
          ┌──▼─┴──┐
    A  ──►│       ├──► B         get: P × A → B
    A′ ◄──┤       │◄── B′        put: P × A × B′ → P′ × A′
          └───────┘
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from symcat.categories.descent.loss import Goal
from symcat.categories.learner import LearnerBox
from symcat.categories.morphism import Box, Morphism
from symcat.categories.para import Para
from symcat.categories.parametrised import follow, ports
from symcat.categories.spaces import Space, space
from symcat.categories.wiring import as_para, side_by_side, whole
from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.ir.program import Program
from symcat.ir.variables import Var

T = TypeVar("T")


@dataclass(frozen=True, init=False)
class Pair:
    """An object (A, A′): what flows `forward`, and what flows `backward`, by default the same.

    >>> from symcat import R
    >>> Pair(R, R(2)) @ Pair(R(3))
    Pair(R @ R(3), R(2) @ R(3))
    """

    forward: Space
    backward: Space

    def __init__(self, forward: Space, backward: Space | None = None) -> None:
        space(forward, "Each half of a Pair")
        backward = forward if backward is None else space(backward, "Each half of a Pair")
        wires = tuple(itertools.zip_longest(forward, backward, fillvalue=Space()))
        vars(self).update(forward=forward, backward=backward, _wires=wires)

    @staticmethod
    def _of(wires: tuple[tuple[Space, Space], ...]) -> Pair:
        """A pair from its (forward, backward) wires, which it keeps so that it can be sliced."""
        halves = (side_by_side(Space(), *(wire[k] for wire in wires)) for k in (0, 1))
        vars(pair := Pair(*halves))["_wires"] = wires
        return pair

    @property
    def wires(self) -> tuple[tuple[Space, Space], ...]:
        return vars(self)["_wires"]

    def bound(self, binding: Binding) -> Pair:
        return Pair._of(tuple((a.bound(binding), b.bound(binding)) for a, b in self.wires))

    def __matmul__(self, other: Pair) -> Pair:
        return Pair._of(self.wires + other.wires) if isinstance(other, Pair) else NotImplemented

    def __pow__(self, copies: int) -> Pair:
        return Pair._of(self.wires * whole(copies, "The number of copies"))

    def __len__(self) -> int:
        return len(self.wires)

    def __iter__(self) -> Iterator[Pair]:
        return (Pair._of((wire,)) for wire in self.wires)

    def __getitem__(self, key: int | slice) -> Pair:
        return Pair._of(self.wires[key] if isinstance(key, slice) else (self.wires[key],))

    def __repr__(self) -> str:
        halves = [self.forward] if self.forward == self.backward else [self.forward, self.backward]
        return f"Pair({', '.join(map(repr, halves))})"


class Bidirectional(Morphism):
    """A morphism whose `program` is (P, A, B′) -> (B, P′, A′). A space A stands for (A, A)."""

    dom: Pair
    cod: Pair
    program: Program
    _objects = (Pair, Space)

    @classmethod
    def _object(cls, value: Any) -> Pair:
        return value if isinstance(value, Pair) else Pair(value)

    @property
    def results(self) -> tuple[tuple[Var, ...], ...]:
        """The program's outputs, as B, P′ and A′."""
        outputs = self.program.outputs
        first, last = len(self.cod.forward), len(outputs) - len(self.dom.backward)
        return outputs[:first], outputs[first:last], outputs[last:]

    @property
    def param_space(self) -> Pair:
        """(P, P′)."""
        return Pair(Space.of(ports(self.program, "parameter", "state")), Space.of(self.results[1]))

    @property
    def _objectives(self) -> tuple[Goal | None, ...]:
        """For each output, the loss whose lens it comes straight from."""

        def own(box: Box) -> Sequence[Goal | None]:
            return (box.objectives if isinstance(box, LearnerBox) else None) or ()

        return tuple(met(self, own, backwards=True))

    @cached_property
    def get(self) -> Para:
        """A -> B, with the parameters P."""
        return self._map(f"get({self})", ports(self.program, "input"), self.results[0])

    @cached_property
    def put(self) -> Para:
        """A @ B′ -> P′ @ A′, with the parameters P."""
        _, updates, requests = self.results
        return self._map(f"put({self})", ports(self.program, "input", "target"), updates + requests)

    @cached_property
    def behaviour(self) -> Para:
        """Get and put as one map A @ B′ -> B @ P′ @ A′. Two optics are equal when these are."""
        inputs = ports(self.program, "input", "target")
        return self._map(str(self), inputs, self.program.outputs, "behaviour", self)

    def compared_with(self, other: Any, up_to: Any = None) -> tuple[Para, Para]:
        """Both behaviours. `up_to` is a lens from these parameters to the other's."""
        other = other if up_to is None else other.reparametrise(up_to)
        if (self.dom, self.cod, self.param_space) != (other.dom, other.cod, other.param_space):
            raise SymcatError(
                f"Cannot compare {self!r}, whose parameters are {self.param_space}, with "
                f"{other!r}, whose parameters are {other.param_space}: their types must agree."
            )
        return self.behaviour, other.behaviour

    def _map(
        self, label: str, inputs: tuple[Var, ...], outputs: tuple[Var, ...], *origin: Any
    ) -> Para:
        params = ports(self.program, "parameter", "state")
        return as_para(label, self.program, params, inputs, outputs, *origin)


def met(f: Morphism, own: Callable[[Box], Sequence[T]], *, backwards: bool) -> list[T | None]:
    """For each input, or `backwards` each output, what the first box on its way says of that wire.

    It is None where there is no such box, or where the way crosses wires that run one way only.
    """

    def is_even(end: Pair) -> bool:
        return all(forward and backward for forward, backward in end.wires)

    def combined(g: Morphism, parts: tuple[list[Any], ...]) -> list[Any]:
        near, far = (g.cod, g.dom) if backwards else (g.dom, g.cod)
        if not is_even(near):
            return [None] * len(near)
        if isinstance(g.form, Box):
            return [*own(g.form)] or [None] * len(near)
        ends = follow(g, parts, backwards=backwards)
        return [None if isinstance(x, int) and not is_even(far) else x for x in ends]

    return [None if isinstance(x, int) else x for x in f.fold(combined, origins=False)]


def plain_map(value: Any, what: str) -> Para:
    """The value, checked to be a Para without parameters."""
    if not isinstance(value, Para) or value.param_space:
        raise SymcatError(f"{what} must be a Para without parameters, not {value!r}.")
    return value


def after(start: Space, wires: Space, what: str) -> Space:
    """The wires that follow `start`."""
    if wires[: len(start)] != start:
        raise SymcatError(f"{what} must begin with {start}, but it is {wires}.")
    return wires[len(start) :]
