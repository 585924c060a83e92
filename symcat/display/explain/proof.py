"""A proof: the equations of each side, then the steps that the kernel checked."""

from collections.abc import Collection, Sequence
from functools import partial

from symcat.categories.learner import Learner
from symcat.display.document import plain
from symcat.display.document.blocks import (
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
from symcat.display.explain import calculation, listing
from symcat.display.explain.conventions import conventions
from symcat.display.explain.sheet import Sheet
from symcat.display.math import signatures
from symcat.display.math.formula import Formula, related
from symcat.display.math.spelling import label
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var
from symcat.prover.trusted.normal.functions import INVERSE_LAW
from symcat.prover.trusted.problem import Goal, Inference
from symcat.prover.verdict import Verdict

_RULES = {
    "same definition": "Same definition",
    "algebra": "Algebra",
    "written out": "Algebra, with sums written out",
    "induction": "Induction on time",
}


def proof(verdict: Verdict, sheet: Sheet, limits: Limits) -> Block:
    own = _Proof(verdict, sheet, limits)
    return own.section() if verdict.steps else Paragraph(own.conclusion())


class _Proof:
    def __init__(self, verdict: Verdict, sheet: Sheet, limits: Limits) -> None:
        assert verdict.problem and verdict.law is not None
        self._verdict, self._problem, self._law = verdict, verdict.problem, verdict.law
        self._sheet, self._limits = sheet, limits
        self._shown, self._notation, self._right = sheet.shown, sheet.notation, sheet.notation.right

    def _sides(self, skipped: set[Var]) -> list[Block]:
        program = self._problem.program
        has_ports = program.inputs or any(var.shape for var in self._problem.ports)
        blocks = listing.ports(program, self._notation) if has_ports else []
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

    def section(self) -> Section:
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
        blocks.append(Paragraph(self.conclusion()))
        if merged := len(checked) - len(steps):
            note = f"The kernel checked {counted(merged, 'further step')} on subterms of these."
            blocks.append(Paragraph([note], quiet=True))
        blocks += listing.glossary(self._notation, self._shown)
        blocks += conventions(self._notation, self._shown, self._sheet)
        title = f"Proof in {counted(len(steps), 'step')}"
        return Section([title], blocks, folded=True, kind="proof")

    def _is_namesake(self, ours: Var, theirs: Var) -> bool:
        """Whether a reader can tell from a symbol with a tilde which equation it repeats."""
        a, b = self._notation.title(ours), self._notation.title(theirs)
        if a and b:
            return a.letter == b.letter
        symbols = (plain.text([self._notation.symbol(var)]) for var in (ours, theirs))
        return len({symbol.replace("\N{COMBINING TILDE}", "") for symbol in symbols}) == 1

    def _calculations(self, steps: Sequence[Inference], numbers: set[int]) -> dict[int, list[Line]]:
        """The working of those listed steps that have a short one, while there is room."""
        classes = calculation.Classes([*self._problem.program.definitions])
        found: dict[int, list[Line]] = {}
        room = self._limits.lines
        for number, step in enumerate(steps, 1):
            links = (
                calculation.chain(step, classes, self._sheet)
                if number in numbers and room > 0
                else []
            )
            if links and (lines := calculation.lines(links, step.lhs, self._sheet)):
                found[number], room = lines, room - len(lines)
            classes.merge(step, number)
        return found

    def _equal(self, lhs: Var, rhs: Var) -> Formula:
        left, right = self._sheet.printer.sides(lhs, own_entry(lhs), own_entry(rhs)).values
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

    def conclusion(self) -> Text:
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


def _runs(steps: Sequence[Inference]) -> list[list[tuple[int, Inference]]]:
    """The steps with their numbers. A few in a row that need no algebra are taken together."""
    runs: list[list[tuple[int, Inference]]] = []
    for number, step in enumerate(steps, 1):
        if runs and len(runs[-1]) < 3 and runs[-1][0][1].rule == step.rule == "same definition":
            runs[-1].append((number, step))
        else:
            runs.append([(number, step)])
    return runs
