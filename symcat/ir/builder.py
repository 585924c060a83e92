"""Writing programs, and joining them by renaming apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from symcat.ir.budget import checkpoint
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Shape
from symcat.ir.program import (
    Equation,
    Program,
    Rounding,
    Scan,
    Step,
    downstream,
    equations,
    filtered,
    renamed,
    upstream,
)
from symcat.ir.terms import Draw, Entry, Term, own_entry, substitute
from symcat.ir.variables import Label, Var


class Builder:
    """A program under construction. A value that is defined twice is computed once, unless drawn.

    The sizes are required to leave each of the `variables` some entries.
    """

    def __init__(self, variables: Iterable[Var] = ()) -> None:
        self.steps: list[Step] = []
        self._premises: dict[Index, None] = {}
        self._roundings: dict[Rounding, None] = {}
        self._defined: dict[tuple[Shape, Index | None, Term], Var] = {}
        self.require(size - 1 for var in variables for size in var.lengths)

    @property
    def facts(self) -> Facts:
        return Facts(frozenset(self._premises))

    def require(self, nonnegative: Iterable[Index]) -> None:
        """Record what the sizes must satisfy."""
        self._premises.update(dict.fromkeys(n for n in nonnegative if not Facts().entails(n)))

    def note(self, roundings: Iterable[Rounding]) -> None:
        """Record how floats were read, for a verdict to say."""
        self._roundings.update(dict.fromkeys(roundings))

    def define(
        self,
        name: str,
        shape: Shape,
        body: Term,
        label: Label = "value",
        about: Var | None = None,
        below: Index | None = None,
    ) -> Var:
        """A variable equal to `body`, which is written in the letters `axis(0)`, `axis(1)`, ..."""
        checkpoint()
        is_copy = isinstance(body, Entry) and (body.var.shape, body.var.below) == (shape, below)
        if is_copy and body is own_entry(body.reads[0]):
            return body.reads[0]
        if (key := (shape, below, body)) not in self._defined or isinstance(body, Draw):
            self._defined[key] = Var(name, shape, about=about, label=label, below=below)
            self.steps.append(Equation(self._defined[key], body))
        return self._defined[key]

    def scan(self, scan: Scan) -> None:
        """Add a recurrence. Equations that are not on its cycle move before or after the loop."""
        pending = {equation.var for equation in equations(scan.body)}
        fed_back: list[Var] = []
        for step in scan.body:
            own = list(equations([step]))
            reads = [var for equation in own for var in equation.body.reads if var in pending]
            pending.difference_update(equation.var for equation in own)
            # A scan within may read its own variables on account of either loop.
            fed_back += reads
        feeding, fed = upstream(scan.body, fed_back), downstream(scan.body, fed_back)
        before: list[Step] = []
        inside: list[Step] = []
        after: list[Step] = []
        for step in scan.body:
            defined = {equation.var for equation in equations([step])}
            (before if not defined & fed else inside if defined & feeding else after).append(step)
        self.steps += before + ([replace(scan, body=tuple(inside))] if inside else []) + after

    def inline(self, program: Program, arguments: Sequence[Var]) -> tuple[Var, ...]:
        """Apply a program to variables of this one."""
        instance = Instance(self, program)
        instance.bind(program.inputs, arguments)
        return instance.compute(program.outputs)

    def build(self, inputs: Sequence[Var], outputs: Sequence[Var]) -> Program:
        notes = tuple(self._premises), tuple(self._roundings)
        return Program(tuple(inputs), tuple(self.steps), (), *notes).giving(outputs)


class Instance:
    """One use of a program within another, whose outputs can be asked for in stages.

    A learner's outputs are needed before its targets exist; its update then reuses that work.
    """

    def __init__(self, builder: Builder, program: Program) -> None:
        self._builder, self._program = builder, program
        self._renamed: dict[Var, Var] = {}
        builder.require(program.premises)
        builder.note(program.roundings)

    def bind(self, inputs: Sequence[Var], arguments: Sequence[Var]) -> None:
        self._renamed.update(zip(inputs, arguments, strict=True))

    def compute(self, outputs: Sequence[Var]) -> tuple[Var, ...]:
        new, needed = self._renamed, upstream(self._program.steps, outputs)
        needed.difference_update(new)
        for step in filtered(self._program.steps, needed.__contains__):
            if isinstance(step, Scan):
                for equation in equations(step.body):
                    new[equation.var] = copy(equation.var, new)
                self._builder.steps.append(renamed(step, new))
            else:
                var, body = step.var, substitute(step.body, {}, new)
                about = new.get(var.about) if var.about else None
                new[var] = self._builder.define(
                    var.name, var.shape, body, var.label, about, var.below
                )
        return tuple(new.get(var, var) for var in outputs)


def copy(var: Var, new: Mapping[Var, Var], shape: Shape | None = None) -> Var:
    """A new variable like this one, among variables that have been renamed."""
    about = new.get(var.about) if var.about else None
    return replace(var, shape=var.shape if shape is None else shape, about=about)
