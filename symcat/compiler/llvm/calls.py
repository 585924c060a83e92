"""Compiled programs as Python functions. Every array is checked before machine code sees it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symcat.compiler.backend import NpArray, TrainingLoop, shape_of
from symcat.compiler.llvm.compiled import Compiled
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
    machine = machine or host(dtype)
    compiled = Compiled(program, Ports(program.inputs, program.outputs), machine)

    def call(*arrays: NpArray) -> tuple[NpArray, ...]:
        _check(arrays, program.inputs, machine)
        memory = compiled.memory(program.inputs, arrays)
        compiled.run(memory, (), np.empty(0, np.int64), 1, 0.0)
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
    """`run(params, data, order, rest, total=0)`, which applies the program to batch after batch.

    The inputs are `carried` parameters, `streams` batches and then the rest. The outputs are the
    new parameters and perhaps a scalar error. Each step takes the next rows of `data` that `order`
    names. `run` updates `params` in place and gives `total` with each step's error added.

    Code is generated at the first call, when it can be seen which data are mostly zeros.

    >>> from symcat.ir.index import Index
    >>> from symcat.ir.terms import entry
    >>> total, x, new = Var("total"), Var("x", (Index.of(1),)), Var("new")
    >>> step = Equation(new, entry(total) + entry(x, Index()))
    >>> run = loop(Program((total, x), (step,), (new,)), "float64", carried=1, streams=1)
    >>> params = [np.zeros(())]
    >>> run(params, [np.array([1.0, 10.0])], np.array([1, 1, 0]), []), params
    (0.0, [array(21.)])
    """
    machine = machine or host(dtype)
    olds, others = program.inputs[:carried], program.inputs[carried + streams :]
    batches = program.inputs[carried : carried + streams]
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
    variants: dict[frozenset[Var], Compiled] = {}

    def run(params: Any, data: Any, order: NpArray, rest: Any, total: float = 0.0) -> float:
        _check(params, olds, machine)
        _check(rest, others, machine)
        _check(data, batches, machine, rows=True)
        if not all(array.flags.writeable for array in params):
            raise SymcatError("The parameters are updated in place, so they must be writable.")
        order = _checked_order(order, data, batch)
        sparse = frozenset(var for var, x in zip(batches, data, strict=True) if _is_sparse(x))
        if sparse not in variants:
            ports = Ports(program.inputs, program.outputs, following, batches, sparse)
            variants[sparse] = Compiled(program, ports, machine, error)
        compiled = variants[sparse]
        memory = compiled.memory((*olds, *others), (*params, *rest))
        total = compiled.run(memory, data, order, len(order) // batch, float(total))
        for var, array in zip(olds, params, strict=True):
            array[...] = compiled.view(memory, var)
        return total

    return run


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
