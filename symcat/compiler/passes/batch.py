"""Mini-batches: which arrays gain their axis, and the mean of the gradients over it."""

from collections.abc import Collection, Set
from dataclasses import replace
from fractions import Fraction

from symcat.ir.index import Index, Letter, axes, fresh
from symcat.ir.mapping import widened
from symcat.ir.program import Equation, Program, Step, downstream
from symcat.ir.terms import BatchMean, Term, entry, summed
from symcat.ir.variables import Var


def streams_of(program: Program) -> list[Var]:
    """The inputs that differ from one example to the next."""
    return [var for var in program.inputs if var.port in ("input", "target", "noise")]


class Spans:
    """The axes that terms will have in a batch: their letters, and perhaps None for the batch's."""

    def __init__(self, program: Program) -> None:
        self._varying = downstream(program.steps, streams_of(program))
        self._known = {*program.inputs, *program.definitions}

    def __call__(self, term: Term) -> Set[Letter | None]:
        varies = any(var in self._varying or var not in self._known for var in term.reads)
        return {*term.letters, *[None] * varies}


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
