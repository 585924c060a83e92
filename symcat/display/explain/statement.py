"""What a law claims and where it holds, in the symbols that its proof or witness goes on with."""

from collections.abc import Mapping, Sequence

from symcat.categories.learner import Learner
from symcat.categories.morphism import Box, Morphism
from symcat.display.document.blocks import (
    Block,
    Equations,
    Limits,
    Line,
    Paragraph,
    Tabular,
    Text,
    listed,
)
from symcat.display.explain import comparison, listing
from symcat.display.explain.comparison import Comparison
from symcat.display.explain.derivation import figure
from symcat.display.math import signatures
from symcat.display.math.notation import Notation
from symcat.display.math.printer import Printer
from symcat.display.math.tidy.inlining import foldable, folded, inlinable
from symcat.display.math.titles import Title, titles
from symcat.ir.terms import Mul, Power, Term, own_entry, subterms
from symcat.ir.variables import Var
from symcat.prover.trusted.problem import Condition, Goal
from symcat.prover.verdict import Verdict

LONGEST = 160  # the weight of the heaviest side that a statement writes out in one piece
_NEEDED_BY = {
    "left": "the left side",
    "right": "the right side",
    "both": "both sides",
    "tie": "a kink",
}
_HEAVIEST_FRACTION = 40


def _as_stated(side: Morphism) -> Morphism:
    """Lenses and optics are compared through a Para that computes their get and put."""
    is_stand_in = isinstance(side.form, Box) and side.form.origin == "behaviour"
    return side.form.parts[0] if is_stand_in and side.form.parts else side


def _hidden(candidates: set[Var], verdict: Verdict) -> set[Var]:
    """The candidates for folding that no condition mentions and no step needs by name."""
    terms = (t for x in verdict.domain for t in (x.term, *(guard for guard, _ in x.guards)))
    hidden = candidates - {var for term in terms for var in term.reads}
    while needed := {
        var
        for step in verdict.steps
        if step.rule != "same definition" or not {step.lhs, step.rhs} <= hidden
        for var in (step.lhs, step.rhs)
        if var in hidden
    }:
        hidden -= needed
    return hidden


class Statement:
    """`sheet` has the equations of both sides, for a proof to list."""

    def __init__(self, verdict: Verdict, limits: Limits, matrices: bool) -> None:
        assert verdict.problem and verdict.law is not None
        self._verdict, self._limits = verdict, limits
        self._problem, self._law, program = verdict.problem, verdict.law, verdict.problem.program
        right = set(program.definitions) - self._problem.left - self._problem.auxiliary
        learns = isinstance(self._law.lhs, Learner)
        titled = titles(program, learns=learns, right=right)
        self._shown = folded(program, _hidden(foldable(program, titled), verdict))
        # A statement and its proof share one notation, so that no symbol changes its meaning.
        self._stated = self._comparison(titled) if self._is_of_arrays(matrices) else None
        named = self._shown | {
            var: body
            for var, body in (self._stated.definitions if self._stated else {}).items()
            if var not in self._shown
        }
        self._notation = Notation(
            program, named, titled, learns=learns, right=right, matrices=matrices
        )
        self.sheet = Comparison(program, self._shown).sheet(self._notation, limits.summands)
        self._printer = self.sheet.printer
        self.witness_printer = self._printer if self._stated else Printer(self._notation)

    def _is_of_arrays(self, matrices: bool) -> bool:
        """Whether the law equates expressions that matrix notation can tidy."""
        program = self._problem.program
        has_arrays = any(var.shape for var in (*program.constants, *program.definitions))
        is_plain = not isinstance(self._law.lhs, Morphism) and comparison.is_tidiable(program)
        return matrices and has_arrays and is_plain

    def _comparison(self, titled: Mapping[Var, Title]) -> Comparison:
        sides = [var for goal in self._problem.goals for var in (goal.lhs, goal.rhs)]
        return comparison.tidy(self._law, self._problem.program.giving(sides), titled)

    def blocks(self, drawn: bool) -> list[Block]:
        verdict, law = self._verdict, self._law
        relation = "≠" if verdict.status == "refuted" else "≅" if law.up_to else "="
        if not isinstance(law.lhs, Morphism):
            return self._expressions(relation if len(self._problem.goals) == 1 else "=")
        sides = [_as_stated(law.lhs), _as_stated(law.rhs)]
        lhs, rhs = (
            signatures.expression(sides[0]),
            signatures.signature(sides[1], signatures.LONGEST),
        )
        blocks: list[Block] = [Equations([Line.relating(lhs, relation, rhs)])]
        blocks += figure(sides, self._limits, relation) if drawn else []
        weights = any(var.port == "parameter" for var in self._problem.program.inputs)
        if sides[0] is not law.lhs:
            blocks.append(Paragraph(["Compared through get and put, as one map I."], quiet=True))
        elif weights or law.only:
            blocks.append(Paragraph([f"Compared {verdict.comparison}."], quiet=True))
        return blocks

    def ports(self) -> list[Block]:
        """The shapes of the arrays that a witness gives entries of."""
        has_arrays = any(var.shape for var in self._problem.ports)
        return listing.ports(self._problem.program, self._notation, quiet=True) * has_arrays

    def _expressions(self, relation: str) -> list[Block]:
        """Expressions as they were written, unless that would be long."""
        if stated := self._stated:
            own = stated.sheet(self._notation, self._limits.summands)
            parts = stated.parts(own)
            bodies = {var: body for var, body in own.shown.items() if var not in parts}
            blocks = self._relations(relation, bodies, own.printer)
            blocks += listing.where(self._limits.equations(parts, own.equation))
            if _fits(blocks):
                self.sheet.lines.extend(_lines(blocks))  # so that their signs are explained
                return blocks + self._gradients()
        blocks = self._relations(relation, self._inlined(), self._printer)
        return blocks if _fits(blocks) else self._relations(relation, {}, self._printer)

    def _gradients(self) -> list[Block]:
        """A gradient is stated worked out, so that it can look just like the other side."""
        text: Text = []
        for goal in self._problem.goals if len(self._problem.goals) == 1 else ():
            for side, var in (("left", goal.lhs), ("right", goal.rhs)):
                if var.label == "adjoint" and var.about and var.about in self._problem.ports:
                    subject = self._notation.symbol(var.about)
                    text += [f"The {side} side is a gradient in ", subject, ", worked out. "]
        return [Paragraph(text, quiet=True)] if text else []

    def _inlined(self) -> dict[Var, Term]:
        problem = self._problem
        sides = (own_entry(var) for var in problem.program.outputs)
        short = all(problem.inlined_weight(side) <= LONGEST for side in sides)
        bodies = folded(problem.program, inlinable(problem.program)) if short else {}
        # A line breaks between summands, but not within a fraction.
        nodes = subterms(*(bodies.get(var) or own_entry(var) for var in problem.program.outputs))
        is_wide = any(x.weight > _HEAVIEST_FRACTION and _is_fraction(x) for x in nodes)
        return {} if is_wide else bodies

    def _relations(
        self, relation: str, bodies: Mapping[Var, Term], printer: Printer
    ) -> list[Block]:
        def line(goal: Goal) -> Line:
            terms = (bodies.get(var) or own_entry(var) for var in (goal.lhs, goal.rhs))
            _, (lhs, rhs), ranges = printer.sides(goal.lhs, *terms)
            lhs, rhs = listing.flattened(lhs), listing.flattened(rhs)
            return Line.relating(lhs, relation, rhs, [ranges] * bool(ranges))

        return self._limits.equations(self._problem.goals, line)

    def conditions(self) -> list[Block]:
        """Where a law that was proved holds, and what it assumes."""
        items = [listing.expression(assumption) for assumption in self._verdict.assumptions]
        return self._domain() + ([Paragraph(["It assumes ", *listed(items), "."])] if items else [])

    def _domain(self) -> list[Block]:
        domain = self._verdict.domain
        if not domain:
            return [Paragraph(["Both sides are defined everywhere."], quiet=True)]
        first, hidden, last = self._limits.kept(domain)
        rows = [self._condition(condition) for condition in first + last]
        table = Tabular(["Condition", "Needed by"], rows, [0.75, 0.25])
        kinks = ", apart from kinks" * any(condition.side == "tie" for condition in domain)
        reads = (var for condition in domain for term in condition.terms for var in term.reads)
        later = " (the proof defines these symbols)" * any(var in self._shown for var in reads)
        opening = Paragraph([f"It holds wherever both sides are defined{kinks}{later}:"])
        return [opening, table, *self._limits.notice(hidden, "conditions")]

    def _condition(self, condition: Condition) -> list[Text]:
        printer = self._printer.entries
        scope = printer.axes(Var("", condition.shape))
        text: Text = [printer.term(condition.term, scope)]
        for k, (guard, truth) in enumerate(condition.guards):
            words = (" if ", " unless ", " and if ", " and unless ")[2 * bool(k) + (not truth)]
            text += [words, printer.term(guard, scope)]
        text += [", for all ", printer.ranges(scope, condition.shape)] if scope else []
        return [text, [_NEEDED_BY[condition.side]]]


def _lines(blocks: Sequence[Block]) -> list[Line]:
    return [line for block in blocks if isinstance(block, Equations) for line in block.lines]


def _fits(blocks: Sequence[Block]) -> bool:
    return all(listing.is_breakable(line.rhs) for line in _lines(blocks))


def _is_fraction(term: Term) -> bool:
    return isinstance(term, Mul) and any(
        isinstance(x, Power) and x.exponent < 0 for x in term.factors
    )
