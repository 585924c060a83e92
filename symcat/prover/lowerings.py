"""Verdicts on a compiler's passes: each gives a program that refines the one that it was given."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from symcat.ir.budget import Budget, TimedOut, deadline
from symcat.ir.program import Equation, Program, mapped, renamed
from symcat.ir.variables import Var
from symcat.prover.matching import Matching, Unmatched
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.refute.witness import Witnesses
from symcat.prover.trusted.conditions import needed_by
from symcat.prover.trusted.kernel import BUDGET, refined
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.lemmas import in_range
from symcat.prover.trusted.listings import Batch, Malformed, StageReader
from symcat.prover.trusted.problem import Goal, Problem
from symcat.prover.trusted.refinement import Gap
from symcat.prover.verdict import Verdict
from symcat.prover.verification import check_limits

_PER_EQUATION = 10_000  # units of work
_POINTS = 60


class Lowering(NamedTuple):
    """A program for one example, and what each pass in turn made of it.

    Each stage has its pass's name, its program, and whether that has the batch's axis yet.
    """

    name: str
    original: Program
    stages: Sequence[tuple[str, Program, bool]]
    batch: Batch | None


def verify_lowerings(
    lowerings: Iterable[Lowering], timeout: float | None, budget: int | None
) -> Verdict:
    """A part for each pass of each lowering, as far as the first that is not proved."""
    check_limits(timeout, budget)
    parts = []
    with deadline(timeout):
        for part in (x for lowering in lowerings for x in _passes(lowering, timeout, budget)):
            parts.append(part)
            if not part:
                break
    return Verdict(parts=tuple(parts))


def _passes(lowering: Lowering, timeout: float | None, budget: int | None) -> Iterator[Verdict]:
    reader, before = StageReader(lowering.batch), None
    for k, (name, program, is_batched) in enumerate(lowering.stages, 1):
        law = Law(lowering.original, program, f"the pass {name} on {lowering.name}", strict=True)
        try:
            before = before or reader.read(lowering.original, is_batched=False)
            after = reader.read(program, is_batched=is_batched or k == len(lowering.stages))
            yield _verdict(replace(law, lhs=before, rhs=after), reader.narrow, budget)
        except (Malformed, TimedOut) as failure:
            yield Verdict(law, None, str(failure) or f"the timeout of {timeout} s passed")
            return
        before = after


def _verdict(law: Law, formerly: Mapping[Var, Var], budget: int | None) -> Verdict:
    units = max(int(budget), 1) if budget else BUDGET + _PER_EQUATION * len(law.lhs.definitions)
    try:
        return Verdict(law, None, refined(law, lambda x: Matching(x, formerly).run(), units))
    except Unmatched as failure:
        place, reason = failure.args
    except Gap:
        place, reason = "an output or a recurrence", "its shape or its range has changed"
    law, problem = replace(law, name=f"{law.name}, at {place}"), _side_by_side(law.lhs, law.rhs)
    conditions = [
        condition
        for var, body in problem.program.definitions.items()
        for condition in needed_by(var, body, "left" if var in problem.left else "right", problem)
    ]
    witnesses = Witnesses(problem, conditions, Budget(min(units, BUDGET) // 8), strict=True)
    if witness := witnesses.refute(problem.goals) or witnesses.refute(problem.goals, _POINTS):
        return Verdict(law, problem, Counterexample(problem, witness))
    return Verdict(law, None, f"{reason}, and no counterexample was found")


def _side_by_side(before: Program, after: Program) -> Problem:
    """Both programs over the first one's inputs. A read out of range has no value."""
    new = dict(zip(after.inputs, before.inputs, strict=True))
    new |= {var: replace(var) for var in after.definitions}
    steps = itertools.chain(before.steps, (renamed(step, new) for step in after.steps))
    guarded = tuple(mapped(step, lambda e: Equation(e.var, in_range(e.body))) for step in steps)
    pairs = list(zip(before.outputs, map(new.__getitem__, after.outputs), strict=True))
    program = Program(before.inputs, guarded, tuple(x for pair in pairs for x in pair))
    goals = tuple(Goal("value", k, *pair) for k, pair in enumerate(pairs))
    return Problem(program, program, goals, frozenset(before.definitions))
