"""Tied recurrence: one cell with one set of parameters, run along a time axis.

The program holds the cell's equations once, so it does not grow with the number of steps.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from symcat.categories.descent.loss import Objective
from symcat.categories.learner import Learner
from symcat.categories.morphism import Operator
from symcat.categories.para import Para
from symcat.categories.parametrised import ports
from symcat.categories.recurrence.unroll import cell_type
from symcat.categories.spaces import Space
from symcat.categories.wiring import changed
from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_size
from symcat.ir.builder import Builder
from symcat.ir.index import Index, axes, axis, fresh
from symcat.ir.mapping import widened
from symcat.ir.program import Equation, Program, Scan, Step, filtered, upstream
from symcat.ir.terms import entry, nonnegative, own_entry, select, summed
from symcat.ir.variables import Var

Cell = TypeVar("Cell", bound=Para | Learner)


def scan(cell: Cell, steps: Any, state: Space) -> Cell:
    """Run a cell X @ H -> Y @ H in order along a new leading axis of X and Y.

    A learner's update is the sum of the changes that its steps ask for.

    >>> import sympy as sp
    >>> from symcat import R
    >>> p, x, h = sp.symbols("p x h")
    >>> scan(Para([h, p * h + x], params=[p], inputs=[x, h]), 2, state=R).I[1]
    p*(h*p + x[0]) + x[1]
    """
    return _along(cell, steps, state, "scan")


def vmap(f: Cell, size: Any) -> Cell:
    """f along a new leading axis, with one set of parameters: a scan with no state.

    >>> from symcat import nn
    >>> vmap(nn.dense(3, 2), 10)
    Para vmap(dense(3, 2)): R(10, 3) -> R(10, 2)
    """
    return _along(f, size, Space(), "vmap")


def _along(cell: Cell, steps: Any, state: Space, operator: Operator) -> Cell:
    if not isinstance(cell, Para | Learner):
        raise SymcatError(f"{operator} takes a Para or a Learner, not {cell!r}.")
    X, Y = cell_type(cell, state)
    if ports(cell.program, "state"):
        raise SymcatError(
            f"An optimiser's state cannot be shared between steps. {operator.capitalize()} the "
            "Para first, and apply GradientDescent to the result."
        )
    length = read_size(steps)
    wide = widened(cell.program, length, ports(cell.program, "input", "target"))
    builder = Builder()
    builder.require([*wide.premises, length - 1])
    builder.note(wide.roundings)

    inputs, outputs = ports(wide, "input"), wide.outputs[: len(cell.cod)]
    forward = upstream(wide.steps, outputs)
    first, last = _loop(
        builder, wide, forward, inputs[len(X) :], outputs[len(Y) :], length, reverse=False
    )
    params = ports(wide, "parameter")
    given, results = [*params, *inputs[: len(X)], *first], [*outputs[: len(Y)], *last]
    label = f"{operator}({cell})"
    if isinstance(cell, Para):
        return cast(Cell, Para.box(label, _program(builder, given, results), operator, cell))

    targets, requests = ports(wide, "target"), wide.outputs[len(cell.cod) + len(params) :]
    backward = set(wide.definitions) - forward
    wanted, asked = _loop(
        builder, wide, backward, targets[len(Y) :], requests[len(X) :], length, reverse=True
    )
    for p, each in zip(params, wide.outputs[len(cell.cod) :], strict=False):
        t = fresh()
        change = entry(each, Index.of(t), *axes(len(p.shape))) - own_entry(p)
        total = own_entry(p) + summed(t, length, change)
        results.append(builder.define("U", p.shape, total, "update", p))
    program = _program(
        builder, [*given, *targets[: len(Y)], *wanted], [*results, *requests[: len(X)], *asked]
    )
    objectives = cell.objectives
    known = tuple(goal for goal in objectives or () if isinstance(goal, Objective))
    goals = known if objectives == known else None
    return cast(Cell, Learner.box(label, program, operator, cell, objectives=goals))


def _loop(
    builder: Builder,
    wide: Program,
    members: set[Var],
    received: Sequence[Var],
    produced: Sequence[Var],
    length: Index,
    *,
    reverse: bool,
) -> tuple[list[Var], list[Var]]:
    """Feed what each step produces to the next. Gives the state before and after all steps."""
    t = axis(0)
    before, end = (t + 1, Index()) if reverse else (t - 1, length - 1)
    exists = nonnegative(length - before - 1 if reverse else before)
    starts = [replace(var, shape=var.shape[1:]) for var in received]
    body: list[Step] = []
    for var, start, source in zip(received, starts, produced, strict=True):
        rest = axes(len(var.shape))[1:]
        body.append(
            Equation(var, select(exists, entry(source, before, *rest), entry(start, *rest)))
        )
    own = list(filtered(wide.steps, members.__contains__))
    builder.scan(Scan(0, length, reverse, (*body, *own)))
    lasts = ((var, entry(var, end, *axes(len(var.shape) - 1))) for var in produced)
    ends = [builder.define(var.name, var.shape[1:], x, below=var.below) for var, x in lasts]
    return starts, ends


def _program(builder: Builder, inputs: Sequence[Var], outputs: Sequence[Var]) -> Program:
    """The finished program, in which the cell's state ports have become intermediate values."""
    program = builder.build(inputs, outputs)
    fed = [var for var in program.definitions if var.port]
    return changed(program, {var: Var(var.name, var.shape, below=var.below) for var in fed})
