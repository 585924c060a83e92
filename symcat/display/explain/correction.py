"""Two arrays that differ: both formulas, and a witness in the same symbols.

If one is a gradient that symcat took, that is the correct formula, and the other is the user's.
"""

from symcat.categories.morphism import Box, Morphism
from symcat.display.document.blocks import Block, Equations, Limits, Paragraph, Text, listed
from symcat.display.explain import comparison, listing, refutation
from symcat.display.explain.conventions import conventions
from symcat.display.math import signatures
from symcat.display.math.notation import Notation
from symcat.ir.variables import Var
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.trusted.law import Law


def _true_side(law: Law, witness: Counterexample) -> int | None:
    """Which side of the failed goal is a gradient that symcat took, if just one is."""
    goal = witness.goal
    slopes = [var.label == "adjoint" and bool(var.about) for var in (goal.lhs, goal.rhs)]
    if isinstance(law.lhs, Morphism):
        is_check = _forward(law) is not None and len(witness.problem.goals) == 1
        return 0 if is_check and slopes[0] else None
    return slopes.index(True) if sum(slopes) == 1 else None


def _forward(law: Law) -> Morphism | None:
    form = law.lhs.form if isinstance(law.lhs, Morphism) else None
    return form.parts[0] if isinstance(form, Box) and form.origin == "reverse derivative" else None


def correction(law: Law, witness: Counterexample, limits: Limits, *, matrices: bool) -> list[Block]:
    program, side = comparison.of_goal(witness.problem, witness.goal), _true_side(law, witness)
    own, worked = refutation.restated(law, witness, program)
    order = slice(None, None, -1 if side else 1)
    names = ("left", "right") if side is None else ("correct", "yours")
    called = dict(zip(program.outputs[order], names, strict=True))
    whole = witness.problem.program
    notation = Notation(whole, own.definitions, {}, called=called, matrices=matrices)
    sheet = own.sheet(notation, limits.summands)
    if side is None:
        opening: Text = ["The sides differ:"]
        openings = ["On the left:", "On the right:"]
    else:
        subject = (witness.goal.lhs, witness.goal.rhs)[side].about
        opening = _opening(law, witness, subject, notation)
        openings = ["The correct gradient:", "Yours:"][order]
    return [
        Paragraph(opening),
        Equations([*map(sheet.equation, called)]),
        *listing.where(limits.equations(own.parts(sheet), sheet.equation)),
        *listing.ports(whole, notation, quiet=True),
        *conventions(notation, sheet.shown, sheet),
        *refutation.refutation(worked, sheet.printer, limits, witness, openings),
    ]


def is_due(law: Law, witness: Counterexample, *, matrices: bool) -> bool:
    """Whether the law is about a gradient, or is one equation in matrix notation."""
    problem = witness.problem
    is_equation = not isinstance(law.lhs, Morphism) and len(problem.goals) == 1
    has_arrays = any(var.shape for var in problem.ports)
    return (matrices and is_equation and has_arrays) or _true_side(law, witness) is not None


def _opening(law: Law, witness: Counterexample, subject: Var | None, notation: Notation) -> Text:
    is_known = subject in witness.problem.ports or subject in notation.definitions
    text: Text = ["The gradient"]
    text += [" in ", notation.symbol(subject)] if subject and is_known else []
    if forward := _forward(law):
        given = [var for var in witness.problem.program.inputs if var.port == "input"]
        if seeds := [*map(notation.symbol, given[len(forward.dom) :])]:
            text.append(f", for the incoming gradient{'s' * (len(seeds) > 1)} ")
            text += listed(signatures.shortened(seeds, 4))
    return [*text, ":"]
