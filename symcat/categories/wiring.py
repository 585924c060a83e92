"""The cartesian structure of maps without parameters: copying, dropping and permuting wires."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from symcat.categories.morphism import Box, Morphism, Origin
from symcat.categories.para import Para
from symcat.categories.spaces import Space, space
from symcat.errors import SymcatError
from symcat.ir.builder import Builder
from symcat.ir.program import Program, renamed, unbatched
from symcat.ir.variables import Port, Var


def route(blocks: Sequence[Space], order: Iterable[int], *, name: str = "route") -> Para:
    """Takes these spaces side by side, and gives those at the positions in `order`.

    >>> from symcat import R
    >>> route([R, R(2), R(3)], [2, 0, 0])
    Para route: R @ R(2) @ R(3) -> R(3) @ R @ R
    """
    if not (isinstance(blocks, Iterable) and isinstance(order, Iterable)):
        raise SymcatError("route takes a list of spaces and a list of positions in it.")
    groups = [space(block, "Each block").variables("x", "input") for block in blocks]
    order = [whole(k, "The position of a block") for k in order]
    if bad := [k for k in order if k >= len(groups)]:
        raise SymcatError(f"There is no block {bad[0]!r}: count them from 0 to {len(groups) - 1}.")
    inputs = [var for group in groups for var in group]
    outputs = [var for k in order for var in groups[k]]
    return Para.box(name, Builder(inputs).build(inputs, outputs), "generator")


def side_by_side(first: Any, *others: Any) -> Any:
    """The tensor of several spaces or morphisms."""
    return functools.reduce(operator.matmul, others, first)


def as_para(
    label: str,
    program: Program,
    params: Sequence[Var],
    inputs: Sequence[Var],
    outputs: Sequence[Var],
    origin: Origin = "",
    *parts: Morphism,
    batched: bool = False,
) -> Para:
    """Some outputs of a program as a Para. Any of its variables may serve as a port."""
    ports = recast(params, "parameter") + recast(inputs, "input")
    # A batch averages gradients, but a Para treats each example by itself.
    steps = program.steps if batched else unbatched(program.steps)
    cut = replace(program, inputs=(*params, *inputs), steps=steps, outputs=tuple(outputs))
    builder = Builder(ports)
    return Para.box(label, builder.build(ports, builder.inline(cut, ports)), origin, *parts)


def recast(variables: Sequence[Var], port: Port) -> tuple[Var, ...]:
    """New ports with the names, shapes and ranges of these variables."""
    return tuple(
        Var(v.name, v.shape, port, v.symbol, None, "value", v.nonnegative, v.below, v.initial)
        for v in variables
    )


def with_names(box: Para, names: str) -> Para:
    """A box with these names for its parameters, inputs and outputs in turn. `_` keeps a name."""
    assert isinstance(box.form, Box)
    ends = zip((*box.program.inputs, *box.program.outputs), names.split(), strict=True)
    new = {var: replace(var, name=name) for var, name in ends if name != "_"}
    return Para.of(replace(box.form, program=changed(box.program, new)), box.dom, box.cod)


def changed(program: Program, new: Mapping[Var, Var]) -> Program:
    """The program with some of its variables replaced."""
    inputs, outputs = (
        tuple(new.get(v, v) for v in end) for end in (program.inputs, program.outputs)
    )
    steps = tuple(renamed(step, new) for step in program.steps)
    return replace(program, inputs=inputs, steps=steps, outputs=outputs)


def whole(value: Any, what: str, least: int = 0) -> int:
    """The value, checked to be an integer that is known now."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise SymcatError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(operator.index(value))
