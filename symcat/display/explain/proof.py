"""A verdict in full: what was claimed, where it holds, and the proof or the witness."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from symcat.categories.learner import Learner
from symcat.categories.morphism import Box, Morphism
from symcat.display.document import plain
from symcat.display.document.blocks import (
    Badge,
    Block,
    Equations,
    Limits,
    Line,
    Paragraph,
    Section,
    Tabular,
    Text,
    counted,
    listed,
)
from symcat.display.explain import calculation, comparison, listing
from symcat.display.explain.comparison import Comparison
from symcat.display.explain.conventions import conventions
from symcat.display.explain.correction import correction, is_due
from symcat.display.explain.derivation import figure
from symcat.display.explain.refutation import refutation
from symcat.display.math import signatures
from symcat.display.math.formula import Formula, related
from symcat.display.math.notation import Notation
from symcat.display.math.printer import Printer
from symcat.display.math.spelling import label
from symcat.display.math.tidying import Title, foldable, folded, inlinable, titles
from symcat.ir.terms import Mul, Power, Term, own_entry, subterms
from symcat.ir.variables import Var
from symcat.prover.trusted.normal.functions import INVERSE_LAW
from symcat.prover.trusted.problem import Condition, Goal, Inference
from symcat.prover.verdict import Verdict

LONGEST = 160  # the weight of the heaviest side that a statement writes out in one piece
_NEEDED_BY = {
    "left": "the left side",
    "right": "the right side",
    "both": "both sides",
    "tie": "a kink",
}
_WIDEST = 40  # nodes
_RULES = {
    "same definition": "Same definition",
    "algebra": "Algebra",
    "written out": "Algebra, with sums written out",
    "induction": "Induction on time",
}


def singles(verdict: Verdict) -> list[Verdict]:
    return [single for part in verdict.parts for single in singles(part)] or [verdict]


def heading(verdict: Verdict) -> Text:
    """The status, the law's name, and what it ranges over."""
    name = "" if verdict.law is None else verdict.law.name
    text: Text = [Badge(verdict.status, verdict.status), f" {name}" * bool(name)]
    if verdict.parts:
        tally = Counter(single.status for single in singles(verdict))
        counts = ", ".join(f"{number} {status}" for status, number in tally.items())
        text.append(f" {counted(tally.total(), 'law')}" + f": {counts}" * (len(tally) > 1))
    scope = _scope(verdict) if verdict else []
    text += [", " if name or verdict.parts else " ", *scope] if scope else []
    return [*text, *(f", {caveat}" for caveat in verdict._caveats())] if verdict else text


def _scope(verdict: Verdict) -> Text:
    if verdict._unmet:
        return [verdict.scope]
    programs = [single.problem.program for single in singles(verdict) if single.problem]
    sizes = (size.name for size in verdict._sizes)
    functions = ((f.inverts or f).name for program in programs for f in program.functions)
    text: Text = []
    for word, names in (("all", sizes), ("any", functions)):
        for k, name in enumerate(signatures.shortened([*map(label, sorted(set(names)))], 6)):
            text += [", " if k else f"{' and' if text else 'for'} {word} ", name]
    return text


def argument(
    verdict: Verdict, limits: Limits, *, matrices: bool, drawn: bool = True
) -> list[Block]:
    """What follows the heading."""
    if not verdict.parts:
        witness, law = verdict.counterexample, verdict.law
        if witness and law is not None and is_due(law, witness, matrices=matrices):
            return correction(law, witness, limits, matrices=matrices)
        own = verdict.problem and _Argument(verdict, limits, matrices)
        return own.blocks(drawn) if own else _unknown(verdict)
    numbered = list(enumerate(singles(verdict), 1))
    # Those that failed come first.
    chosen = sorted(numbered, key=lambda part: bool(part[1]))[: limits.parts]
    sections: list[Block] = [
        Section(
            [f"{k}. ", *heading(part)],
            argument(part, limits, matrices=matrices, drawn=drawn),
            folded=bool(part),
        )
        for k, part in chosen
    ]
    return sections + limits.notice(len(numbered) - len(chosen), "laws")


def _unknown(verdict: Verdict) -> list[Block]:
    return [Paragraph([f"Neither proved nor refuted: {verdict.reason}"])] if verdict.reason else []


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


class _Argument:
    def __init__(self, verdict: Verdict, limits: Limits, matrices: bool) -> None:
        assert verdict.problem and verdict.law is not None
        self._verdict, self._limits = verdict, limits
        self._problem, self._law, program = verdict.problem, verdict.law, verdict.problem.program
        self._right = right = (
            set(program.definitions) - self._problem.left - self._problem.auxiliary
        )
        learns = isinstance(self._law.lhs, Learner)
        titled = titles(program, learns=learns, right=right)
        self._hidden = _hidden(foldable(program, titled), verdict)
        options: dict[str, Any] = {"learns": learns, "right": right, "matrices": matrices}
        self._shown = folded(program, self._hidden)
        # A statement and its proof share one notation, so that no symbol changes its meaning.
        self._stated = self._comparison(titled) if self._is_of_arrays(matrices) else None
        named = self._shown | {
            var: body
            for var, body in (self._stated.definitions if self._stated else {}).items()
            if var not in self._shown
        }
        self._notation = Notation(program, named, titled, **options)
        self._sheet = Comparison(program, self._shown).sheet(self._notation, limits.summands)
        self._printer = self._sheet.printer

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
        blocks: list[Block]
        if isinstance(law.lhs, Morphism):
            sides = [_as_stated(law.lhs), _as_stated(law.rhs)]
            rhs = signatures.signature(sides[1], signatures.LONGEST)
            blocks = [Equations([Line.relating(signatures.expression(sides[0]), relation, rhs)])]
            blocks += figure(sides, self._limits, relation) if drawn else []
            weights = any(var.port == "parameter" for var in self._problem.program.inputs)
            if sides[0] is not law.lhs:
                blocks.append(
                    Paragraph(["Compared through get and put, as one map I."], quiet=True)
                )
            elif weights or law.only:
                blocks.append(Paragraph([f"Compared {verdict.comparison}."], quiet=True))
        else:
            blocks = self._statement(relation if len(self._problem.goals) == 1 else "=")
        if witness := verdict.counterexample:
            blocks += (
                listing.ports(self._problem.program, self._notation, quiet=True)
                if self._has_arrays()
                else []
            )
            printer = self._printer if self._stated else Printer(self._notation)
            return blocks + refutation(witness, printer, self._limits)
        if not verdict:
            return blocks + _unknown(verdict)
        proof = self._proof() if verdict.steps else Paragraph(self._conclusion())
        return [*blocks, *self._conditions(), *self._assumptions(), proof]

    def _has_arrays(self) -> bool:
        return any(var.shape for var in self._problem.ports)

    def _statement(self, relation: str) -> list[Block]:
        """Expressions as they were written, unless that would be long."""
        if stated := self._stated:
            own = stated.sheet(self._notation, self._limits.summands)
            parts = stated.parts(own)
            bodies = {var: body for var, body in own.shown.items() if var not in parts}
            blocks = self._relations(relation, bodies, own.printer)
            blocks += listing.where(self._limits.equations(parts, own.equation))
            if _fits(blocks):
                self._sheet.lines.extend(_lines(blocks))  # so that their signs are explained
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
        return {} if any(x.weight > _WIDEST and _is_fraction(x) for x in nodes) else bodies

    def _relations(
        self, relation: str, bodies: Mapping[Var, Term], printer: Printer
    ) -> list[Block]:
        def line(goal: Goal) -> Line:
            terms = (bodies.get(var) or own_entry(var) for var in (goal.lhs, goal.rhs))
            _, (lhs, rhs), ranges = printer.sides(goal.lhs, *terms)
            lhs, rhs = listing.flattened(lhs), listing.flattened(rhs)
            return Line.relating(lhs, relation, rhs, [ranges] * bool(ranges))

        return self._limits.equations(self._problem.goals, line)

    def _conditions(self) -> list[Block]:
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

    def _assumptions(self) -> list[Block]:
        items = [listing.expression(assumption) for assumption in self._verdict.assumptions]
        return [Paragraph(["It assumes ", *listed(items), "."])] if items else []

    def _sides(self, skipped: set[Var]) -> list[Block]:
        program = self._problem.program
        blocks: list[Block] = []
        blocks += (
            listing.ports(program, self._notation) if program.inputs or self._has_arrays() else []
        )
        for right in (False, True):
            sides = (var for var in self._shown if var not in self._problem.auxiliary)
            own = [var for var in sides if (var in self._right) == right]
            kept = [var for var in own if var not in skipped]
            lines = self._limits.equations(kept, self._sheet.equation)
            opening = "The right side, marked with a tilde" if right else "The left side"
            opening += ", where it is not defined as the left is:" if kept != own else ":"
            if own and not kept:
                opening = "The right side, marked with a tilde, has the same equations."
            blocks += [Paragraph([opening]), *lines] if own else []
        lemmas = {*self._problem.lemmas}
        for opening, group in (
            ("The assumptions are about:", self._problem.auxiliary - lemmas),
            ("To say what each recurrence computes, define:", lemmas),
        ):
            own = [var for var in self._shown if var in group]
            lines = self._limits.equations(own, self._sheet.equation)
            blocks += [Paragraph([opening]), *lines] if own else []
        return blocks

    def _proof(self) -> Section:
        checked = self._verdict.steps
        unseen = self._problem.program.definitions.keys() - self._shown.keys()
        steps = [step for step in checked if unseen.isdisjoint((step.lhs, step.rhs))]
        twins = [
            ours
            for step in steps
            for ours, theirs in ((step.lhs, step.rhs), (step.rhs, step.lhs))
            if step.rule == "same definition" and ours in self._right and theirs not in self._right
            if self._is_namesake(ours, theirs)
        ]
        blocks = self._sides(set(twins))
        first, hidden, last = self._limits.kept(_runs(steps))
        gap: list[list[Text]] = [[["…"], [], []]] if hidden else []
        worked = self._calculations(steps, {number for run in first + last for number, _ in run})
        row = partial(self._steps, worked)
        rows = [*map(row, first), *gap, *map(row, last)]
        is_terse = all(len(plain.text(reason)) < 25 for *_, reason in rows)
        shares = [0.08, 0.68, 0.24] if is_terse else [0.08, 0.52, 0.4]
        blocks += [Tabular(["Step", "Equation", "Reason"], rows, shares)] if rows else []
        blocks += self._limits.notice(hidden, "rows")
        for number, lines in worked.items():
            blocks += [Paragraph([f"Step {number}:"]), Equations(lines)]
        blocks.append(Paragraph(self._conclusion()))
        if merged := len(checked) - len(steps):
            note = f"The kernel checked {counted(merged, 'further step')} on subterms of these."
            blocks.append(Paragraph([note], quiet=True))
        blocks += listing.glossary(self._notation, self._shown)
        blocks += conventions(self._notation, self._shown, self._sheet)
        return Section([f"Proof in {counted(len(steps), 'step')}"], blocks, folded=True)

    def _is_namesake(self, ours: Var, theirs: Var) -> bool:
        """Whether a reader can tell from a symbol with a tilde which equation it repeats."""
        a, b = self._notation.title(ours), self._notation.title(theirs)
        if a and b:
            return a.letter == b.letter
        symbols = (plain.text([self._notation.symbol(var)]) for var in (ours, theirs))
        return len({symbol.replace("\N{COMBINING TILDE}", "") for symbol in symbols}) == 1

    def _calculations(self, steps: Sequence[Inference], listed: set[int]) -> dict[int, list[Line]]:
        """The working of those listed steps that have a short one, while there is room."""
        classes = calculation.Classes([*self._problem.program.definitions])
        found: dict[int, list[Line]] = {}
        room = self._limits.lines
        for number, step in enumerate(steps, 1):
            links = (
                calculation.chain(step, classes, self._sheet)
                if number in listed and room > 0
                else []
            )
            if links and (lines := calculation.lines(links, step.lhs, self._sheet)):
                found[number], room = lines, room - len(lines)
            classes.merge(step, number)
        return found

    def _equal(self, lhs: Var, rhs: Var) -> Formula:
        left, right = self._printer.sides(lhs, own_entry(lhs), own_entry(rhs)).values
        return related(left, "=", right)

    def _steps(self, worked: Collection[int], run: Sequence[tuple[int, Inference]]) -> list[Text]:
        (first, step), (last, _) = run[0], run[-1]
        reason = ["Algebra, shown below"] if first in worked else self._reason(step)
        claims = [
            part for _, own in run for part in (",\N{EM SPACE}", self._equal(own.lhs, own.rhs))
        ]
        return [[f"{first}–{last}" if last > first else str(first)], [*claims[1:]], [*reason, "."]]

    def _reason(self, step: Inference) -> Text:
        reason: Text = [_RULES.get(step.rule, step.rule.capitalize())]
        opened = [v for v in step.opened if v in self._shown and v not in (step.lhs, step.rhs)]
        if opened:
            symbols = signatures.shortened([self._notation.symbol(var) for var in opened], 6)
            reason += [", after substituting for ", *listed(symbols)]
        if step.widths:
            reason.append(", with ranges cut into tiles")
        if step.uses:
            uses = (use.replace(INVERSE_LAW, "the inverse law of ") for use in step.uses)
            reason.append(f". Uses: {'; '.join(uses)}")
        return reason

    def _conclusion(self) -> Text:
        groups: dict[str, list[Goal]] = {}
        for goal in self._problem.goals:
            groups.setdefault(goal.component, []).append(goal)
        text: Text = []
        for position, (component, goals) in enumerate(groups.items(), 1):
            text += [" and " if position == len(groups) else ", "] if text else []
            is_lettered = isinstance(self._law.lhs, Learner)
            noun = "their value" if component == "value" else "their output"
            text.append(label(component) if is_lettered else noun)
            # U[p] and r[x] say for themselves which component they are.
            unclear = [goal for goal in goals if goal.lhs != goal.rhs and not self._is_result(goal)]
            distinct = dict.fromkeys(self._equal(goal.lhs, goal.rhs) for goal in unclear)
            equal = signatures.shortened(list(distinct), 4)
            text += [" (", *listed(equal), ")"] if equal else []
        if not text:
            return ["Neither side has a result, so there is nothing to check."]
        if not self._verdict.steps:
            return ["Both sides give the very same wires, so there is nothing to derive."]
        return ["So the sides agree on ", *text, "."]

    def _is_result(self, goal: Goal) -> bool:
        found = (self._notation.title(var) for var in (goal.lhs, goal.rhs))
        return all(title and title.letter == goal.component for title in found)


def _lines(blocks: Sequence[Block]) -> list[Line]:
    return [line for block in blocks if isinstance(block, Equations) for line in block.lines]


def _fits(blocks: Sequence[Block]) -> bool:
    return all(listing.is_breakable(line.rhs) for line in _lines(blocks))


def _is_fraction(term: Term) -> bool:
    return isinstance(term, Mul) and any(
        isinstance(x, Power) and x.exponent < 0 for x in term.factors
    )


def _runs(steps: Sequence[Inference]) -> list[list[tuple[int, Inference]]]:
    """The steps with their numbers. A few in a row that need no algebra are taken together."""
    runs: list[list[tuple[int, Inference]]] = []
    for number, step in enumerate(steps, 1):
        if runs and len(runs[-1]) < 3 and runs[-1][0][1].rule == step.rule == "same definition":
            runs[-1].append((number, step))
        else:
            runs.append([(number, step)])
    return runs
