"""Both sides of a law as formulas in one set of symbols, with the parts that they share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from symcat.categories.parametrised import listed
from symcat.display.explain.expression import TASTE
from symcat.display.explain.sheet import Sheet, is_nameless, printed, subjects_of
from symcat.display.math.notation import Notation
from symcat.display.math.tidy.algebra import ordered
from symcat.display.math.tidy.folding import tidied
from symcat.display.math.tidy.inlining import foldable, folded
from symcat.display.math.tidy.naming import binding
from symcat.display.math.titles import Title
from symcat.frontend.tensors import fusion
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.program import Equation, Program
from symcat.ir.terms import Term, own_entry, rewrite, substitute
from symcat.ir.variables import Var
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.problem import Goal, Problem

_MOST = 150  # equations


class Comparison(NamedTuple):
    """The equations of a `program` whose outputs are the sides. Matrix notation prints those that
    are `inlined` where they are read."""

    program: Program
    definitions: Mapping[Var, Term]
    inlined: Collection[Var] = ()

    def sheet(self, notation: Notation, summands: int) -> Sheet:
        return printed(self.program, self.definitions, notation, summands, self.inlined)

    def parts(self, sheet: Sheet) -> list[Var]:
        """What needs an equation, beside the sides themselves."""
        read = {var for body in self.definitions.values() for var in body.reads}
        return [var for var in sheet.shown if var in read or var not in self.program.outputs]


def literal(program: Program) -> Comparison:
    """The equations as they are, but for copies and single steps."""
    return Comparison(program, folded(program, foldable(program, {})))


def is_tidiable(program: Program) -> bool:
    return not program.time_axes and len(program.definitions) <= _MOST


def tidy(law: Law, program: Program, titled: Mapping[Var, Title]) -> Comparison:
    """The outputs are a left side and a right side in turn. Each is tidied alone, as `latex` does
    it, or one would be written in terms of the other."""
    definitions: dict[Var, Term] = {}
    inlined: set[Var] = set()
    is_spare = _spare(law)
    for outputs in (program.outputs[::2], program.outputs[1::2]):
        side = program.giving(outputs)
        subjects = subjects_of({var: x for var, x in titled.items() if var in side.definitions})
        result = tidied(side, is_spare, subjects, TASTE)
        inlined.update(result.inlined)
        values = (var for var in definitions if var.label == "value" and var not in program.outputs)
        known = {var: definitions[var] for var in values}
        twins: dict[Var, Var] = {}
        for var, body in result.definitions.items():
            body = substitute(body, {}, twins)
            alike = (x for x in known if is_spare(var) or x.name == var.name)
            twin = next((x for x in alike if _is_twin(var, body, x, known[x])), None)
            if twin and var not in program.outputs and var not in subjects.values():
                twins[var] = twin
                inlined -= {twin} if var not in inlined else set()
            else:
                definitions[var] = _named(body, {x: known[x] for x in known if x not in inlined})
    return Comparison(program, definitions, inlined & definitions.keys())


def _spare(law: Law) -> Callable[[Var], bool]:
    """Tells which variables the user did not name. Only tensors keep a record of that."""
    sides = [x for side in (law.lhs, law.rhs) for x in listed(side)]
    if not all(isinstance(x, Tensor) for x in sides):
        return is_nameless
    nodes = fusion.ancestors([x._value() for x in sides])
    names = {node.var.name for node in nodes if node.is_named}
    return lambda var: var.label != "value" or var.name not in names


def _is_twin(var: Var, body: Term, other: Var, theirs: Term) -> bool:
    is_alike = (var.shape, var.below, body.weight) == (other.shape, other.below, theirs.weight)
    return is_alike and ordered(body) is ordered(theirs)


def _named(term: Term, definitions: Mapping[Var, Term]) -> Term:
    """The term, with the symbols that its parts have on the other side."""

    def rule(node: Term) -> Term:
        for var, body in definitions.items():
            if body.children and (at := binding(var, body, node)) is not None:
                return substitute(own_entry(var), at)
        return node

    return rewrite(term, rule) if definitions else term


def of_goal(problem: Problem, goal: Goal) -> Program:
    """The program for one goal, in which each side is a variable that nothing else reads."""
    program = problem.program.giving([goal.lhs, goal.rhs])
    read = {var for body in program.definitions.values() for var in body.reads}
    steps, outputs = [*program.steps], []
    for var in program.outputs:
        is_own = var in program.definitions and var not in read
        outputs.append(var if is_own else Var("v", var.shape))
        steps += [Equation(outputs[-1], own_entry(var))] * (not is_own)
    return replace(program, steps=tuple(steps), outputs=tuple(outputs))
