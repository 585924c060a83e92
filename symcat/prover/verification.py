"""`verify`: prove a law, refute it, or say why neither was reached."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.ir.budget import Budget, Exhausted, TimedOut, deadline
from symcat.ir.program import upstream
from symcat.ir.variables import Var
from symcat.prover.recurrences.guesses import Guesses
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.refute.points import Points
from symcat.prover.refute.regions import left_out
from symcat.prover.refute.witness import Witness, Witnesses
from symcat.prover.search import Search
from symcat.prover.statements import abridged
from symcat.prover.trusted.kernel import Kernel, Stuck, Unproved
from symcat.prover.trusted.law import Law, assumptions
from symcat.prover.trusted.problem import Goal, Problem
from symcat.prover.verdict import Verdict

_THOROUGH, _AT_TIES, _BEYOND = 400, 80, 30  # how many points each search tries


def verify(
    lhs: Any,
    rhs: Any = None,
    *,
    up_to: Any = None,
    only: str | None = None,
    timeout: float | None = None,
    budget: int | None = None,
    strict: bool = False,
    assuming: Any = (),
) -> Verdict:
    """Decide a law, a list of laws, or the equality of two morphisms, expressions or arrays.

    `up_to` maps the left side's parameters to the right side's; `only` picks "I", "U" or "r".
    `budget` limits the work on each law, and `timeout` the seconds on all of them. With
    `strict`, the right side must also be defined wherever the left is. `assuming` lists SymPy
    relations, and comparisons of tensors that hold at every entry.

    >>> import sympy as sp
    >>> x = sp.Symbol("x")
    >>> verify(sp.tanh(x), 2 / (1 + sp.exp(-2 * x)) - 1)
    proved
    >>> verify(sp.Abs(x), x)
    refuted: at x = -1: value is 1 on the left and -1 on the right
    """
    check_limits(timeout, budget)
    if not isinstance(strict, bool):
        raise SymcatError(f"strict must be True or False, not {strict!r:.60}.")
    claimed = _laws(lhs) if rhs is None else Law(lhs, rhs)
    options = {name: x for name, x in (("up_to", up_to), ("only", only)) if x is not None}

    def verdict(law: Law) -> Verdict:
        assumed = law.assuming + assumptions(assuming)
        law = replace(law, **options, assuming=assumed, strict=strict or law.strict)
        return _verdict(law, timeout, budget)

    with deadline(timeout):
        if isinstance(claimed, Law):
            return verdict(claimed)
        return Verdict(parts=tuple(map(verdict, claimed)))


def check_limits(timeout: Any, budget: Any) -> None:
    for name, limit in (("timeout", timeout), ("budget", budget)):
        if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
            raise SymcatError(f"{name} must be a positive number, not {limit!r}.")


def _laws(claim: Any) -> Law | list[Law]:
    """A law, an equation, a pair of sides, or a list of those, as laws."""
    if isinstance(claim, Law):
        return claim
    if isinstance(claim, sp.Eq):
        return Law(claim.lhs, claim.rhs)
    if claim is None or isinstance(claim, Verdict):
        got = "nothing" if claim is None else "a verdict"
        raise SymcatError(f"Nothing to verify: got {got}. A claim must return a law or two sides.")
    if isinstance(claim, tuple | list) and len(claim):
        is_pair = len(claim) == 2 and not any(isinstance(x, Law | sp.Eq) for x in claim)
        if is_pair and (
            isinstance(claim, tuple) or not any(isinstance(x, tuple | list) for x in claim)
        ):
            return Law(*claim)
        found = [_laws(member) for member in claim]
        return [
            law for member in found for law in (member if isinstance(member, list) else [member])
        ]
    raise SymcatError(
        f"Nothing to verify in {claim!s:.60}. Give two sides, a law, or a list of laws and pairs."
        + " For lhs == rhs, which Python has already decided, write (lhs, rhs)."
        * (type(claim) is bool)
    )


class _Refuted(Exception):
    """A witness, found in the midst of a proof."""


def _verdict(law: Law, timeout: float | None, budget: int | None) -> Verdict:
    problem = None
    try:
        kernel = Kernel(law, units=budget and max(int(budget), 1))
        problem = kernel.problem
        return _decided(law, kernel)
    except TimedOut:
        return Verdict(law, problem, f"the timeout of {timeout} s passed")


def _decided(law: Law, kernel: Kernel) -> Verdict:
    problem, sampling = kernel.problem, Budget(kernel.units)
    witnesses = Witnesses(problem, kernel.conditions, sampling, strict=law.strict, law=law)
    search = Search(kernel, witnesses.points.lookalikes)

    def refuted(witness: Witness) -> Verdict:
        return Verdict(law, problem, Counterexample(problem, witness), kernel.restated)

    # Large fixed sizes make a thorough search of a true claim slow, and find little more.
    is_large = witnesses.points.sampler.is_large
    brief = kernel.units // (60 if is_large else 20)
    search.sweep()
    kernel.use_conditions()
    if unmatched := search.open_goals():
        with sampling.at_most(brief):
            if witness := witnesses.refute(unmatched):
                return refuted(witness)

    @cache
    def look_again() -> None:
        """A proof that takes long is often of a false claim."""
        with sampling.at_most(kernel.units // 10):
            if witness := witnesses.refute(unmatched, _AT_TIES):
                raise _Refuted(witness)

    failure = Unproved()
    for prover, own in _attempts(kernel, search, witnesses.points):
        prover.budget.after(kernel.units // 12, look_again)
        try:
            _close(prover, own)
            ties = [x for x in prover.domain() if x.side == "tie"]
            # A tie may be left out, but not one at which the slope exists and a side gets it wrong.
            with sampling.at_most(brief * (2 if is_large else 4)):
                if ties and (witness := witnesses.at_ties(unmatched, _AT_TIES)):
                    return refuted(witness)
            with sampling.at_most(2 * brief):
                if witness := _beyond_conditions(law, kernel, sampling):
                    return refuted(witness)
            theorem = prover.theorem(witnesses.points.interior([*kernel.conditions, *ties]))
            regions = left_out(theorem, kernel.conditions)
            return Verdict(law, prover.problem, theorem, _regions=regions)
        except _Refuted as found:
            return refuted(*found.args)
        except Unproved as unproved:
            failure = unproved
    if witness := witnesses.refute(unmatched) or witnesses.refute(unmatched, _THOROUGH):
        return refuted(witness)
    return Verdict(law, problem, _reason(failure, witnesses, problem), kernel.restated)


def _attempts(kernel: Kernel, search: Search, points: Points) -> Iterator[tuple[Kernel, Search]]:
    """The plain kernel, and others with lemmas. Those go first if a recurrence has no partner."""
    problem, find = kernel.problem, kernel.representative
    if not (search.open_goals() and problem.program.time_axes):
        yield kernel, search
        return
    classes = Counter(map(find, problem.program.time_axes))
    matched = {var for var in problem.program.time_axes if classes[find(var)] > 1}
    guesses = Guesses(problem, matched, points.generic(), Budget(kernel.units // 10))
    yield from [(kernel, search)] * (not guesses.unmatched)
    for attempt in guesses.attempts():
        other = kernel.with_lemmas([x for guess in attempt for x in (*guess.needs, guess.lemma)])
        if other.problem.lemmas:
            (own := Search(other, search.lookalikes, attempt)).sweep()
            other.use_conditions()
            yield other, own
    yield from [(kernel, search)] * bool(guesses.unmatched)


def _beyond_conditions(law: Law, kernel: Kernel, budget: Budget) -> Witness | None:
    """A difference that a condition hides, because only an inactive branch or another component
    needs it."""
    problem = kernel.problem
    for component in dict.fromkeys(x.component for x in problem.goals if kernel.conditions):
        goals = tuple(goal for goal in problem.goals if goal.component in (component, "I"))
        cone = upstream(problem.program.steps, [x for goal in goals for x in (goal.lhs, goal.rhs)])
        own = [x for x in kernel.conditions if x.owner is None or x.owner in cone]
        witnesses = Witnesses(
            replace(problem, goals=goals), own, budget, strict=law.strict, law=law
        )
        if len(own) < len(kernel.conditions) or witnesses.values.exceed_conditions:
            with budget.at_most(budget.left // 2):
                if witness := witnesses.refute(goals) or witnesses.refute(goals, _BEYOND):
                    return witness
    return None


def _close(kernel: Kernel, search: Search) -> None:
    """Prove each goal with no exception, or failing that, apart from its thin ties."""
    waiting: dict[frozenset[Var | None], list[Goal]] = {}  # by the slopes that have the ties
    for goal in search.open_goals():
        ties = kernel.ties(goal)
        try:
            with kernel.budget.at_most(kernel.budget.left // (8 if ties else 1)):
                search.close(goal)
        except (Stuck, Exhausted) as failure:
            if not ties:
                raise _unproved(goal, failure) from None
            waiting.setdefault(frozenset(tie.owner for tie in ties), []).append(goal)
    for goals in waiting.values():
        with kernel.apart_from_ties(goals):
            (again := Search(kernel, search.lookalikes, search.guesses)).sweep()
            for goal in goals:
                try:
                    again.close(goal)
                except (Stuck, Exhausted) as failure:
                    raise _unproved(goal, failure) from None


def _unproved(goal: Goal, failure: Exception) -> Unproved:
    part = "the sides" if goal.component == "value" else f"{goal.component}[{goal.position}]"
    if isinstance(failure, Exhausted):
        return Unproved(f"{failure} while comparing {part}, and no counterexample was found")
    return Unproved(f"the normal forms of {part} differ, but no counterexample was found")


def _reason(failure: Unproved, witnesses: Witnesses, problem: Problem) -> str:
    if witnesses.passed_over["rounding"]:
        floats = [*{x.written.lstrip("-"): 0 for x in problem.program.roundings if x.doubt}]
        return (
            "the sides differ, but by no more than the rounding of the floats "
            f"{abridged(floats, 4)} explains. Write those exactly, as in sympy.sqrt(2 / sympy.pi)"
        )
    places = {
        "kink": "at a tie, where a slope may not exist",
        "map": "where the differentiated map is undefined",
    }
    found = (f"; they do differ {x}" for kind, x in places.items() if witnesses.passed_over[kind])
    return str(failure) + "".join(found)
