"""What a proof's conditions leave out that its reader would expect it to cover."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.program import upstream
from symcat.ir.terms import ZERO, Call, Compare, settled, subterms
from symcat.prover.refute.points import Points
from symcat.prover.refute.values import Values
from symcat.prover.trusted import scope
from symcat.prover.trusted.conditions import implied
from symcat.prover.trusted.exact.evaluation import Evaluation
from symcat.prover.trusted.exact.numbers import NoValue
from symcat.prover.trusted.kernel import Theorem
from symcat.prover.trusted.normal.rational import Ring
from symcat.prover.trusted.problem import Condition, Problem

_WORK = 100_000  # its own, so that a caller's low budget hides nothing
_ALONE = "but the {} side {} undefined on a whole region where the other is defined"
_ROOT = "but not on a whole region where a root is 0 and so has no slope"


def left_out(theorem: Theorem, conditions: Sequence[Condition]) -> tuple[str, ...]:
    """Those regions in words. `conditions` are the sides' own, before any was restated."""
    assert theorem.problem
    problem, program, budget = theorem.problem, theorem.problem.program, Budget(_WORK)
    points, values = Points(problem, conditions, budget), Values(problem, conditions)
    sides = ["left"] if theorem.strict else ["left", "right"]
    lone = [side for side in sides if any(x.side == side for x in theorem.conditions)]
    seen: set[str] = set()
    for around in points.neighbourhoods() if lone or values.has_roots else ():
        with suppress(NoValue, Exhausted, RecursionError), budget.at_most(budget.left // 4):
            if scope.failing(problem.assumptions, Evaluation(program, around.point, budget)):
                continue
            around.prepare(tolerant=True)
            if (failed := scope.failing(conditions, around)) and values.only_roots_fail(around):
                seen.add(_ROOT)
            others = (x for x in conditions if failed and x.side != failed.side)
            if failed and failed.side in lone and not _is_an_accident(failed, problem):
                seen |= set() if scope.failing(others, around) else {failed.side}
        if seen >= {*(lone or [_ROOT])}:
            break
    found = [_ALONE.format(side, "is") for side in lone if side in seen]
    found += [_ALONE.format(x, "may be") for x in lone if x not in seen and _is_wide(theorem, x)]
    return (*found, *[_ROOT] * (_ROOT in seen and seen.isdisjoint(lone)))


def _is_an_accident(failed: Condition, problem: Problem) -> bool:
    """Whether only a stand-in's choice made a constant 0, as it may the weight alpha(n)."""
    program = problem.program
    cone = upstream(program.steps, failed.term.reads)
    terms = subterms(failed.term, *(program.definitions.get(var, ZERO) for var in cone))
    is_gap = isinstance(failed.term, Compare) and failed.term.relation == "!="
    return is_gap and cone.isdisjoint(program.inputs) and any(isinstance(x, Call) for x in terms)


def _is_wide(theorem: Theorem, side: str) -> bool:
    """Whether a side needs an inequality that the other's conditions are not shown to give."""
    assert theorem.problem
    ring = Ring(Budget(_WORK), theorem.problem.program.facts)
    known = [x for x in theorem.conditions if x.side != side]
    for condition in (x for x in theorem.conditions if x.side == side):
        match term := condition.term:
            case Compare("!=") if settled(term) is None:
                continue
            case Compare(">", lhs, rhs):  # its boundary is no region
                condition = replace(condition, term=Compare(">=", lhs, rhs))
        if isinstance(term, Compare) and not implied(
            condition, theorem.problem, lambda var: var, ring, known
        ):
            return True
    return False
