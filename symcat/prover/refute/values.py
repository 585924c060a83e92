"""Where a side has a value, which may be beyond its conditions.

A root is defined at 0, but its slope is not. After a ReLU or a mask that is so on a whole region,
where the gradient exists. If only an inactive branch reads the slope, it is computed too.
"""

from collections.abc import Sequence

from symcat.ir import terms as t
from symcat.ir.program import upstream
from symcat.prover.trusted import scope
from symcat.prover.trusted.conditions import needed_by
from symcat.prover.trusted.exact.evaluation import Evaluation
from symcat.prover.trusted.exact.numbers import NoValue, Undecided
from symcat.prover.trusted.problem import Condition, Problem


class Values:
    def __init__(self, problem: Problem, conditions: Sequence[Condition]) -> None:
        self._goals, self._conditions = problem.goals, conditions
        program = problem.program
        choices = (x for x in t.subterms(*program.definitions.values()) if isinstance(x, t.Select))
        read = {var for x in choices for var in (*x.then.reads, *x.otherwise.reads)}
        behind = upstream(program.steps, read)
        sides = {x.owner: x.side for x in conditions if x.owner}
        bodies = {var: t.rewrite(program.definitions[var], _finite) for var in sides}
        roots = {var: x for var, x in bodies.items() if x is not program.definitions[var]}
        self.has_roots, self.exceed_conditions = bool(roots), not behind.isdisjoint(roots)
        # Any other failure counts even if it is not read: the differentiated map fails there too.
        self._firm = [x for x in conditions if x.owner not in roots]
        self._firm += [x for v in roots for x in needed_by(v, roots[v], sides[v], problem)]

    def only_roots_fail(self, evaluation: Evaluation) -> bool:
        """Whether a side's conditions fail at a point, but would hold if roots had slopes at 0."""
        return self.has_roots and any(
            scope.failing(_of(side, self._conditions), evaluation)
            and not scope.failing(_of(side, self._firm), evaluation)
            for side in ("left", "right")
        )

    def lacking(self, evaluation: Evaluation) -> str | None:
        """The first side that has no value at a point."""
        # The left side's conditions come first, so they hold if `failed` is the right's.
        failed = scope.failing(self._conditions, evaluation)
        if not (failed and self.exceed_conditions):
            return failed.side if failed else None
        for side in ("left", "right"):
            try:
                if scope.failing(_of(side, self._firm), evaluation):
                    return side
                for var in (goal.lhs if side == "left" else goal.rhs for goal in self._goals):
                    for at in evaluation.positions(var.shape, t.own_entry(var)):
                        evaluation.entry(var, at)
            except Undecided:
                raise
            except NoValue:
                return side
        return None


def _of(side: str, conditions: Sequence[Condition]) -> list[Condition]:
    return [x for x in conditions if x.side in (side, "both")]


def _finite(term: t.Term) -> t.Term:
    """The slope of a root, with some value at 0."""
    match term:
        case t.Power(base, exponent) if -1 < exponent < 0:
            return t.select(t.Compare("==", base, t.ZERO), t.ZERO, term)
        case t.Apply("pow", (base, power)):
            inner = t.select(t.Compare(">", power, -t.ONE), t.ZERO, term)
            return t.select(t.Compare("==", base, t.ZERO), inner, term)
    return term
