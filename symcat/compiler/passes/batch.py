"""Mini-batches: gradients are averaged before the optimiser."""

from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

from symcat.ir.index import Index, axes, fresh
from symcat.ir.mapping import widened
from symcat.ir.program import Equation, Program, Step
from symcat.ir.terms import BatchMean, Term, entry, summed
from symcat.ir.variables import Var


def averaged(program: Program, size: int, streams: Collection[Var]) -> Program:
    """The program on `size` examples of the inputs `streams`. Each output is their mean."""
    # Each mean becomes an input for now, so that the optimiser that reads it does not widen.
    sources: dict[Var, Var] = {}
    cut: list[Step] = []
    for step in program.steps:
        if isinstance(step, Equation) and isinstance(step.body, BatchMean):
            sources[each := replace(step.var)] = step.var
            step = Equation(each, step.body.body)
        cut.append(step)
    narrow = Program((*program.inputs, *sources.values()), tuple(cut), ())
    wide = widened(narrow, Index.of(size), streams)
    twin = dict(
        zip((*narrow.inputs, *narrow.definitions), (*wide.inputs, *wide.definitions), strict=True)
    )

    def mean(var: Var) -> Term:
        at, b = axes(len(var.shape)), fresh()
        if twin.get(var, var) is var:
            return entry(var, *at)
        return summed(b, Index.of(size), entry(twin[var], Index.of(b), *at)) * Fraction(1, size)

    steps: list[Step] = []
    for old, new in zip(narrow.steps, wide.steps, strict=True):
        steps.append(new)
        if isinstance(old, Equation) and old.var in sources:
            steps.append(Equation(sources[old.var], mean(old.var)))
    means = [Equation(Var(var.name, var.shape), mean(var)) for var in program.outputs]
    inputs = wide.inputs[: len(program.inputs)]
    return Program(inputs, (*steps, *means), tuple(equation.var for equation in means))
