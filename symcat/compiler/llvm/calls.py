"""Compiled programs as Python functions. Every array is checked before machine code sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symcat.compiler.backend import NpArray, Reached, TrainingLoop, shape_of
from symcat.compiler.llvm.compiled import Compiled, Draft, drafted
from symcat.compiler.llvm.machine import Machine, host
from symcat.compiler.llvm.schedule.loops import Ports
from symcat.errors import SymcatError
from symcat.ir.program import Equation, Program
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var


def function(
    program: Program, dtype: Any, machine: Machine | None = None, *, threads: int | None = None
) -> Callable[..., tuple[NpArray, ...]]:
    """The program as a function from one array for each input to new arrays for its outputs.

    >>> from symcat import nn
    >>> linear = function(nn.linear(2, 1).program, "float64")
    >>> linear(np.array([[1.0, 2.0]]), np.array([3.0, 4.0]))
    (array([11.]),)
    """
    machine = machine or host(dtype, threads)
    compiled = Compiled(drafted(program, Ports(program.inputs, program.outputs), machine))

    def call(*arrays: NpArray) -> tuple[NpArray, ...]:
        _check(arrays, program.inputs, machine)
        memory = compiled.memory(program.inputs, arrays)
        compiled.run(memory, np.zeros(3), (), np.zeros(1, np.int64))
        return tuple(compiled.view(memory, var).copy() for var in program.outputs)

    return call


def loop(
    program: Program,
    dtype: Any,
    carried: int,
    streams: int,
    machine: Machine | None = None,
    *,
    threads: int | None = None,
) -> TrainingLoop:
    """The program, run on one batch after another; see `TrainingLoop`.

    The inputs are `carried` parameters, `streams` batches and then the rest. Code is generated at
    a start, once for each choice of the streams whose data are mostly zeros.

    >>> from symcat.ir.index import Index
    >>> from symcat.ir.terms import entry
    >>> total, x, new = Var("total"), Var("x", (Index.of(1),)), Var("new")
    >>> step = Equation(new, entry(total) + entry(x, Index()))
    >>> adding = loop(Program((total, x), (step,), (new,)), "float64", carried=1, streams=1)
    >>> data = [np.array([1.0, 10.0])]
    >>> descent = adding.start([np.zeros(())], data, [])
    >>> descent.advance(data, np.array([1, 1, 0]))
    0.0
    >>> descent.reached()
    Reached(params=(array(21.),), error=0.0, steps=3)
    """
    olds, batches = program.inputs[:carried], program.inputs[carried : carried + streams]
    sizes = {shape_of(var)[:1] for var in batches} or {(1,)}
    shapes = [shape_of(var) for var in olds]
    if [shape_of(var) for var in program.outputs] not in (shapes, [*shapes, ()]):
        raise SymcatError("A loop's program must give its new parameters, and at most one scalar.")
    if len(sizes) > 1 or min(sizes) < (1,):
        raise SymcatError("A loop's streams must share a leading axis, of length at least 1.")
    (batch,) = min(sizes)
    program = _with_own_outputs(program)
    error = program.outputs[carried] if len(program.outputs) > carried else None
    following = dict(zip(olds, program.outputs, strict=False))
    ports = Ports(program.inputs, program.outputs, following, batches, rows=batch, error=error)
    return _Loop(olds, ports, drafted(program, ports, machine or host(dtype, threads)))


class _Loop:
    watches_data = True

    def __init__(self, params: Sequence[Var], ports: Ports, draft: Draft) -> None:
        self._params, self._ports, self._draft = params, ports, draft
        self._others = ports.inputs[len(params) + len(ports.streams) :]
        self._variants: dict[tuple[bool, ...], Compiled] = {}
        self.grain = draft.ports.rows // ports.rows

    def start(self, params: Any, data: Any, rest: Any, error: float = 0.0, /) -> "_Descent":
        machine = self._draft.machine
        _check(params, self._params, machine)
        _check(rest, self._others, machine)
        _check(data, self._ports.streams, machine, rows=True)
        if (sparse := tuple(map(_is_sparse, data))) not in self._variants:
            self._variants[sparse] = Compiled(self._draft, sparse)
        compiled = self._variants[sparse]
        memory = compiled.memory((*self._params, *self._others), (*params, *rest))
        tally = np.array([error, 0.0, 0.0])
        return _Descent(compiled, memory, tally, self._params, self._ports, machine)


@dataclass(frozen=True)
class _Descent:
    """Machine code keeps the tally, so no interruption can part it from the parameters."""

    compiled: Compiled
    memory: NpArray
    tally: NpArray
    params: Sequence[Var]
    ports: Ports
    machine: Machine

    def advance(self, data: Sequence[NpArray], order: NpArray, /) -> float:
        _check(data, self.ports.streams, self.machine, rows=True)
        order = _checked_order(order, data, self.ports.rows)
        self.compiled.run(self.memory, self.tally, data, order)
        return self._error

    def reached(self) -> Reached:
        params = tuple(self.compiled.view(self.memory, var).copy() for var in self.params)
        return Reached(params, self._error, int(self.tally[1]))

    @property
    def _error(self) -> float:
        return float(self.tally[0] + self.tally[2])


def _with_own_outputs(program: Program) -> Program:
    """With a copy for each output that is an input, a repeat or part of a scan."""
    available = {step.var for step in program.steps if isinstance(step, Equation)}
    steps, outputs = list(program.steps), []
    for var in program.outputs:
        outputs.append(var if var in available else Var(var.name, var.shape))
        if var not in available:
            steps.append(Equation(outputs[-1], own_entry(var)))
        available.discard(var)
    return Program(program.inputs, tuple(steps), tuple(outputs))


def _is_sparse(data: NpArray) -> bool:
    """Whether skipping zeros would pay, judged by evenly spaced rows."""
    sample = data[:: max(1, len(data) // 16)]
    return data.ndim > 1 and int(np.count_nonzero(sample != 0)) < 0.4 * sample.size


def _check(
    arrays: Sequence[NpArray], variables: Sequence[Var], machine: Machine, *, rows: bool = False
) -> None:
    """`rows` allows any length along the leading axis."""
    if len(arrays) != len(variables):
        raise SymcatError(f"Expected {len(variables)} array(s), but got {len(arrays)}.")
    for array, var in zip(arrays, variables, strict=True):
        if not isinstance(array, np.ndarray) or array.dtype != machine.dtype:
            kind = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
            raise SymcatError(f"{var} must be an array of {machine.dtype}, not of {kind}.")
        wanted = (*(array.shape[:1] or (1,)), *shape_of(var)[1:]) if rows else shape_of(var)
        if array.shape != wanted:
            raise SymcatError(f"{var} must have the shape {wanted}, not {array.shape}.")
        if not (array.flags.c_contiguous and array.flags.aligned):
            raise SymcatError(f"{var} must be contiguous and aligned. Pass a copy of it.")


def _checked_order(order: NpArray, data: Sequence[NpArray], batch: int) -> NpArray:
    """A copy, which no other thread can change after it is checked."""
    if not isinstance(order, np.ndarray) or order.dtype != np.int64 or order.ndim != 1:
        raise SymcatError("The order must be a one-dimensional array of int64.")
    if len(order) % batch:
        raise SymcatError(f"The order has {len(order)} rows, which is no multiple of {batch}.")
    order = np.array(order)
    if len(lengths := {len(array) for array in data}) > 1:
        raise SymcatError(f"The data must have equal numbers of rows, not {sorted(lengths)}.")
    if lengths and len(order) and not 0 <= order.min() <= order.max() < min(lengths):
        raise SymcatError(f"The order names a row outside the {min(lengths)} rows of the data.")
    return order
