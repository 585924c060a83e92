"""`verify`: prove a law, refute it, or say why neither was reached."""

from dataclasses import replace
from numbers import Real
from typing import Any

import flint
import sympy as sp

from symcat.errors import SymcatError
from symcat.ir.budget import Budget, Exhausted, TimedOut, deadline
from symcat.ir.terms import Compare
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.refute.witness import Witnesses
from symcat.prover.search import Search
from symcat.prover.trusted import conditions
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.kernel import Kernel, Stuck, Theorem
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.problem import Problem
from symcat.prover.trusted.sides import pose
from symcat.prover.verdict import Verdict

BUDGET = 2_000_000
_PER_EQUATION = 2_000  # so that depth alone never exhausts the budget


def verify(
    lhs: Any,
    rhs: Any = None,
    *,
    up_to: Any = None,
    only: str | None = None,
    timeout: float | None = None,
    budget: int | None = None,
) -> Verdict:
    """Decide a law, a list of laws, or the equality of two morphisms, expressions or arrays.

    `up_to` maps the left side's parameters to the right side's; `only` picks "I", "U" or "r".
    `budget` limits the work on each law, and `timeout` the seconds on all of them.

    >>> import sympy as sp
    >>> x = sp.Symbol("x")
    >>> verify(sp.tanh(x), 2 / (1 + sp.exp(-2 * x)) - 1)
    proved
    >>> verify(sp.Abs(x), x)
    refuted: at x = -1: value is 1 on the left and -1 on the right
    """
    for name, limit in (("timeout", timeout), ("budget", budget)):
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise SymcatError(f"{name} must be a positive number, not {limit!r}.")
    claimed = stated(lhs) if rhs is None else Law(lhs, rhs)
    options = {name: x for name, x in (("up_to", up_to), ("only", only)) if x is not None}
    with deadline(timeout), flint.ctx.workprec(numbers.PRECISION):
        if isinstance(claimed, Law):
            return _verdict(replace(claimed, **options), timeout, budget)
        return Verdict(
            parts=tuple(_verdict(replace(x, **options), timeout, budget) for x in claimed)
        )


def stated(claim: Any) -> Law | list[Law]:
    """A law, a pair of sides, or a list of those, as laws."""
    if isinstance(claim, Law):
        return claim
    if isinstance(claim, sp.Eq):
        return Law(claim.lhs, claim.rhs)
    if claim is None or isinstance(claim, Verdict):
        got = "nothing" if claim is None else "a verdict"
        raise SymcatError(f"Nothing to verify: got {got}. A claim must return a law or two sides.")
    if isinstance(claim, tuple | list) and len(claim):
        is_pair = len(claim) == 2 and not any(isinstance(x, Law) for x in claim)
        if is_pair and (
            isinstance(claim, tuple) or not any(isinstance(x, tuple | list) for x in claim)
        ):
            return Law(*claim)
        found = [stated(member) for member in claim]
        return [
            law for member in found for law in (member if isinstance(member, list) else [member])
        ]
    raise SymcatError(
        f"Nothing to verify in {claim!s:.60}. Give two sides, a law, or a list of laws and pairs."
    )


def _verdict(law: Law, timeout: float | None, budget: int | None) -> Verdict:
    problem = None
    try:
        problem = pose(law)
        units = budget or BUDGET + _PER_EQUATION * len(problem.program.definitions)
        return Verdict(law, problem, *_decide(problem, int(units)))
    except TimedOut:
        return Verdict(law, problem, f"the timeout of {timeout} s passed")


def _decide(
    problem: Problem, units: int
) -> tuple[Theorem | Counterexample | str, tuple[conditions.Condition, ...]]:
    proving, sampling = Budget(units), Budget(units)
    domain = conditions.collect(problem, Budget(units))
    kernel = Kernel(problem, proving)
    witnesses = Witnesses(problem, domain, sampling)
    search = Search(problem, kernel, proving, witnesses.lookalikes)
    search.sweep()
    # A condition may be restated by the merges so far, since each used only what precedes it.
    # Later ones may use the condition itself.
    restated = conditions.merged(domain, kernel.representative)
    kernel.admit(
        [(c.shape, c.term) for c in domain if isinstance(c.term, Compare) and not c.guards]
    )

    def evidence() -> Theorem | Counterexample | str:
        if search.open_goals():
            with sampling.at_most(units // 20):
                if witness := witnesses.refute(search.open_goals(), thorough=False):
                    return Counterexample(problem, witness)
        for goal in search.open_goals():
            try:
                search.close(goal)
            except (Stuck, Exhausted) as failure:
                if witness := witnesses.refute(search.open_goals(), thorough=True):
                    return Counterexample(problem, witness)
                part = (
                    "the sides"
                    if goal.component == "value"
                    else f"{goal.component}[{goal.position}]"
                )
                if isinstance(failure, Exhausted):
                    return f"{failure} while comparing {part}, and no counterexample was found"
                return f"the normal forms of {part} differ, but no counterexample was found"
        if (domain or problem.hypotheses) and not witnesses.has_interior():
            return "no open set was found on which both sides are defined"
        return kernel.theorem()

    return evidence(), restated
