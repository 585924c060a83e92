"""Library layers are written on tensors, as users' are. Only their wires' names are not fixed."""

from dataclasses import replace
from typing import Any

import sympy as sp

from symcat.categories.morphism import Origin
from symcat.categories.para import Para
from symcat.categories.parametrised import listed
from symcat.categories.spaces import R, Space, space
from symcat.categories.wiring import changed
from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_size
from symcat.frontend.tensors.declaring import declared
from symcat.frontend.tensors.tensor import Tensor


def tensors(name: str, wires: Space) -> list[Tensor]:
    """A new tensor for each wire."""
    types = zip(space(wires, "wires").wires, wires.ranges, strict=True)
    return [declared(sp.Dummy(name), shape, below) for shape, below in types]


def tensor(
    name: str, shape: Any, least: int = 0, *, below: Any = None, init: float | None = None
) -> Tensor:
    """A new tensor, for a size, a tuple of sizes or a space of one wire with `least` axes."""
    wires = shape if isinstance(shape, Space) else R(*listed(shape))
    if len(wires) != 1 or len(wires.wires[0]) < least:
        raise SymcatError(f"This takes one wire with {least} or more axes, not {wires}.")
    bound = wires.ranges[0] if below is None else read_size(below)
    return declared(sp.Dummy(name), wires.wires[0], bound, init)


def box(label: str, I: Any, params: Any = (), inputs: Any = (), origin: Origin = "") -> Para:
    """`Para(I, params, inputs)`, whose names give way to a user's in a composite."""
    program = Para(I, params, inputs).program
    unnamed = {var: replace(var, symbol=None) for var in program.inputs}
    return Para.box(label, changed(program, unnamed), origin)
