"""Running a program once for each position along a new leading axis.

This one operation makes batches, the time axis of a scan, and entrywise losses and optimisers.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from symcat.ir.builder import Builder, copy
from symcat.ir.index import Index, Pick, Shape, at_axes, axes, axis
from symcat.ir.program import Equation, Program, Scan, Step, downstream, equations
from symcat.ir.terms import Entry, Slice, Term, entry, rewrite, substitute
from symcat.ir.variables import Var


def widened(program: Program, size: Index, inputs: Collection[Var]) -> Program:
    """The program with a leading axis on these inputs, its noise, all they affect, and outputs."""
    varying = downstream(program.steps, [*inputs, *program.noise])
    for step in program.steps:
        # The variables of a scan share their time axis, so they widen together.
        inside = [equation.var for equation in equations([step])]
        if isinstance(step, Scan) and not varying.isdisjoint(inside):
            varying = downstream(program.steps, [*varying, *inside])
    wide: dict[Var, Var] = {}
    for var in (*program.inputs, *program.definitions):
        wide[var] = copy(var, wide, (size, *var.shape)) if var in varying else var

    def at_position(term: Term) -> Term:
        if isinstance(term, Entry | Slice) and term.var in varying:
            return type(term)(wide[term.var], (axis(0), *term.indices))
        return term

    def picking(pick: Pick) -> Index:
        if pick.var in varying:
            pick = pick._replace(var=wide[pick.var], at=(axis(0), *pick.at))
        return Index.of(pick)

    def widen(step: Step) -> Step:
        if next(equations([step])).var not in varying:
            return step
        if isinstance(step, Scan):
            return Scan(step.axis + 1, step.steps, step.reverse, tuple(map(widen, step.body)))
        shifted = substitute(step.body, at_axes(axes(len(step.var.shape) + 1)[1:]))
        body = rewrite(shifted, at_position, lambda index: index.repicked(picking))
        return Equation(wide[step.var], body)

    steps = [widen(step) for step in program.steps]
    outputs = []
    for var in program.outputs:
        repeated = Var(var.name, (size, *var.shape), below=var.below)
        outputs.append(wide[var] if var in varying else repeated)
        if var not in varying:
            steps.append(Equation(outputs[-1], entry(var, *axes(len(var.shape) + 1)[1:])))
    ports = tuple(wide[var] for var in program.inputs)
    return replace(program, inputs=ports, steps=tuple(steps), outputs=tuple(outputs))


def entrywise(
    builder: Builder, program: Program, shape: Shape, arguments: Sequence[Var]
) -> tuple[Var, ...]:
    """Apply a program of scalars to each entry of arrays of one shape. Scalars are shared."""
    for size in reversed(shape):
        varying = [port for port, var in zip(program.inputs, arguments, strict=True) if var.shape]
        program = widened(program, size, varying)
    return builder.inline(program, arguments)
