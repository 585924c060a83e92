"""What Para and Learn share: wires of reals, parameters, and closed forms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

import sympy as sp

from symcat.categories.morphism import Box, Composite, Form, Identity, Morphism, Swap, Tensor
from symcat.categories.spaces import Space, space
from symcat.errors import SymcatError
from symcat.frontend.sympy.symbols import as_symbol, declare, names, symbol_of
from symcat.frontend.sympy.writer import Writer
from symcat.ir.program import Program
from symcat.ir.variables import Port, Var

T = TypeVar("T")
Wires = tuple[Var, ...]


class Parametrised(Morphism):
    """A morphism whose meaning is a `program`. Its inputs begin with parameters, then `dom`."""

    dom: Space
    cod: Space
    program: Program
    _objects = (Space,)
    _entries: tuple[Var | int, ...]  # for each input wire: the port it meets first; see `follow`

    def _initialise(self, form: Form, dom: Space, cod: Space) -> None:
        super()._initialise(form, dom, cod)
        if isinstance(form, Box):
            entries: Sequence[Var | int] = ports(form.program, "input")
        else:
            entries = follow(self, [vars(part)["_entries"] for part in form.parts])
        vars(self)["_entries"] = tuple(entries)

    @classmethod
    def _object(cls, value: Any) -> Space:
        return space(value, f"An object of {cls.__name__}")

    def _new_ports(self) -> tuple[list[Var], list[Var]]:
        """Variables for the parameters of each box in turn, and for the inputs."""
        inputs = [
            plain if isinstance(port, int) else replace(port)
            for port, plain in zip(self._entries, self.dom.variables("x", "input"), strict=True)
        ]
        return own_params(self), inputs

    @property
    def param_space(self) -> Space:
        """The parameters' shapes, as wires."""
        return Space.of(ports(self.program, "parameter", "state"))

    @cached_property
    def _names(self) -> dict[Var, str]:
        return names(self.program)

    def _symbols(self, *kinds: Port) -> tuple[sp.Basic, ...]:
        return tuple(symbol_of(var, self._names[var]) for var in ports(self.program, *kinds))

    @property
    def params(self) -> tuple[sp.Basic, ...]:
        """The parameters' symbols, left operands first. Optimiser state follows the weights."""
        return self._symbols("parameter", "state")

    @property
    def inputs(self) -> tuple[sp.Basic, ...]:
        """The inputs' symbols."""
        return self._symbols("input")

    @property
    def noise(self) -> tuple[sp.Basic, ...]:
        """The symbols of the masks that it draws at random."""
        return tuple(symbol_of(var, self._names[var]) for var in self.program.noise)

    @cached_property
    def I(self) -> tuple[sp.Basic, ...]:
        """The implementation in closed form, one expression or array for each output."""
        return self._closed_forms(self.program.outputs[: len(self.cod)])

    def _closed_forms(self, outputs: Iterable[Var]) -> tuple[sp.Basic, ...]:
        return tuple(map(Writer(self.program, inline=True).value, outputs))

    @property
    def equations(self) -> tuple[sp.Eq, ...]:
        """The program as SymPy equations. Unlike closed forms, these stay small at any depth."""
        return tuple(map(Writer(self.program, inline=False).equation, self.program.definitions))

    def subs(self, values: Mapping[Any, Any]) -> Self:
        """Bind sizes, constants and opaque functions, all at once."""
        result = super().subs(values)
        programs = [box.program for box in self.boxes()]
        constants = {var.name for program in programs for var in program.constants}
        constants |= {size.name for program in programs for size in program.sizes}
        held = {
            var.name for program in programs for var in program.inputs if var.symbol is not None
        }
        for key in map(as_symbol, values):
            if isinstance(key, sp.Symbol | sp.IndexedBase) and key.name in held - constants:
                raise SymcatError(
                    f"{key} is a parameter, input or target, and subs binds only sizes, constants "
                    "and functions. Substitute in the closed forms, as in f.I[0].subs(...)."
                )
        return result


def ports(program: Program, *kinds: Port) -> tuple[Var, ...]:
    """A program's inputs with these kinds."""
    return tuple(var for var in program.inputs if var.port in kinds)


def own_params(morphism: Morphism) -> list[Var]:
    """New variables for the parameters of each box in turn."""
    renamed: dict[Var, Var] = {}
    params = []
    for box in morphism.boxes():
        for var in ports(box.program, "parameter", "state"):
            renamed[var] = replace(var, about=renamed.get(var.about) if var.about else None)
            params.append(renamed[var])
    return params


def state_last(params: Sequence[Var], values: Sequence[Var]) -> list[Var]:
    """One value for each parameter, in a learner's order: the weights', and then the state's."""
    pairs = sorted(zip(params, values, strict=True), key=lambda pair: pair[0].port == "state")
    return [value for _, value in pairs]


def follow(
    morphism: Morphism, parts: Sequence[Sequence[T | int]], *, backwards: bool = False
) -> list[T | int]:
    """What each input wire meets first, given the same for the parts of a composite.

    A wire that meets no box is marked by the number of the output that it becomes. `backwards`
    follows the output wires instead.
    """
    form, wires = morphism.form, len(morphism.dom)
    match form:
        case Identity():
            return list(range(wires))
        case Swap(width):
            return [(k + (width if backwards else -width)) % wires for k in range(wires)]
        case Composite():
            near, far = reversed(parts) if backwards else parts
            return [far[end] if isinstance(end, int) else end for end in near]
        case Tensor((left, _)):
            shift = len(left.dom if backwards else left.cod)
            return [*parts[0], *(end + shift if isinstance(end, int) else end for end in parts[1])]
    return list(parts[0])


def declared_ports(**groups: Any) -> dict[sp.Basic, Var]:
    """Variables for the symbols that a user lists, by port."""
    variables: dict[sp.Basic, Var] = {}
    seen: set[Any] = set()
    for port, symbols in groups.items():
        for symbol in listed(symbols):
            var, symbol = declare(symbol, port), as_symbol(symbol)  # type: ignore[arg-type]
            if port == "parameter" and var.below is not None:
                raise SymcatError(
                    f"{symbol} holds integers, so it cannot be learned. Make it an input."
                )
            if (key := var.symbol if isinstance(var.symbol, sp.Dummy) else var.name) in seen:
                raise SymcatError(f"The name {symbol} is listed twice. Give each wire its own.")
            seen.add(key)
            variables[symbol] = var
    return variables


def listed(values: Any) -> list[Any]:
    """One value or several, as a list."""
    return list(values) if isinstance(values, list | tuple | sp.Tuple) else [values]
