"""The kernel: the only code that can make a theorem.

It poses the law and collects the conditions itself. The search chooses which equalities it checks
and which points it evaluates, and can add no assumption to them.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import Index, Shape, axes, axis
from symcat.ir.program import downstream, equations, upstream
from symcat.ir.terms import Compare, Term, entry, own_entry, substitute
from symcat.ir.variables import Var
from symcat.prover.trusted import scope
from symcat.prover.trusted.conditions import collect, implied, merged, needed_by, solved, unguarded
from symcat.prover.trusted.exact.evaluation import Point
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import MOST_WRITTEN_OUT, Normaliser
from symcat.prover.trusted.normal.rational import Ring, Undefined
from symcat.prover.trusted.normal.regrouping import vanishes
from symcat.prover.trusted.problem import Condition, Goal, Inference, Problem
from symcat.prover.trusted.sides import pose
from symcat.prover.trusted.ties import Ties

Assumed = Callable[[Var, tuple[Index, ...], Case], Var | None]
_SEAL = object()


BUDGET = 2_000_000
_PER_EQUATION = 2_000  # so that depth alone never exhausts the budget


@dataclass(frozen=True)
class Theorem:
    """The law holds under the problem's hypotheses, wherever the `conditions` do.

    Those hold on an open set, though none was seen at the sizes `unmet`. If it is `strict`, the
    right side's conditions follow from the others.
    """

    law: Law
    problem: Problem
    conditions: tuple[Condition, ...]
    strict: bool
    unmet: tuple[scope.Sizes, ...]
    steps: tuple[Inference, ...]

    def __init__(self, seal: object, **fields: Any) -> None:
        if seal is not _SEAL:
            raise TypeError("Only the kernel makes theorems.")
        vars(self).update(fields)


class Unproved(Exception):
    """Why the kernel gives no theorem."""


class Stuck(Exception):
    """The normal forms differ in some case, in which these variables still occur."""

    def __init__(self, variables: frozenset[Var], position: int = 0) -> None:
        self.variables, self.position = variables, position


class Kernel:
    """Classes of variables that are proved equal. Each class is known by its earliest member."""

    def __init__(self, law: Law, *, strict: bool = False, units: int | None = None) -> None:
        self._law, self._strict, self._problem = law, strict or law.strict, pose(law)
        program = self._problem.program
        self.units = units or BUDGET + _PER_EQUATION * len(program.definitions)
        self.budget = Budget(self.units)
        self._conditions = tuple(collect(self._problem, Budget(self.units)))
        self._givens: Sequence[tuple[Shape, Compare]] = ()
        self._ring = Ring(self.budget, program.facts)
        self._definitions = program.definitions
        # The number of each variable's equation, and of its step. An input's are 0.
        self._position = Counter({var: k for k, var in enumerate(program.definitions, 1)})
        self._stage = Counter[Var | None](
            {e.var: k for k, step in enumerate(program.steps, 1) for e in equations([step])}
        )
        self._parent: dict[Var, Var] = {}
        # For each merge: the first stage whose conditions may be restated through it.
        self._relies: dict[Var, float] = {}
        self._reach: float = 0
        self._steps: list[Inference] = []
        self._excused: dict[Goal, tuple[Condition, ...]] = {}
        self._ties: dict[Var, tuple[Term, list[Condition]]] = {}
        self._strictness: list[Condition] | None = None
        self._thin = cache(lambda: Ties(self._problem, Budget(self.units)))

    @property
    def problem(self) -> Problem:
        return self._problem

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """Where the sides are defined."""
        return self._conditions

    @property
    def restated(self) -> tuple[Condition, ...]:
        """The same, over the variables that were proved equal, and each once."""
        return merged(x.renamed(self._before(x)) for x in self._conditions)

    def use_conditions(self) -> None:
        """Let later steps use the sides' own conditions. Those steps cannot then restate them."""
        self._givens, self._reach = unguarded(self._conditions), math.inf

    def representative(self, var: Var) -> Var:
        while var in self._parent:
            var = self._parent[var]
        return var

    def is_proved(self, goal: Goal) -> bool:
        same = self.representative(goal.lhs) == self.representative(goal.rhs)
        return same or goal in self._excused

    def ties(self, goal: Goal) -> tuple[Condition, ...]:
        """The thin ties that may excuse a goal: those met on the way to its own slopes."""
        return tuple(tie for var in self._kinked([goal]) for tie in self._excluded(var)[1])

    @contextmanager
    def apart_from_ties(self, goals: Sequence[Goal]) -> Iterator[None]:
        """Within this, steps may leave out the ties that excuse all of these goals.

        Afterwards only those goals stay proved, so no tie excuses anything else.
        """
        if self._definitions is not self._problem.program.definitions:
            raise RuntimeError("One set of ties is left out at a time.")
        saved = self._parent, self._relies, self._definitions, self._givens
        kinked = self._kinked(goals)
        ties = tuple(tie for var in kinked for tie in self._excluded(var)[1])
        self._parent, self._relies, self._reach = dict(self._parent), {}, math.inf
        self._definitions = self._problem.program.definitions | {
            var: self._excluded(var)[0] for var in kinked
        }
        self._givens = unguarded((*self._conditions, *ties))
        try:
            yield
        finally:
            proved = [g for g in goals if self.representative(g.lhs) == self.representative(g.rhs)]
            self._parent, self._relies, self._definitions, self._givens = saved
            self._excused |= {goal: ties for goal in proved if not self.is_proved(goal)}

    def definition(self, var: Var) -> Term:
        """A variable's right-hand side, over representatives. An input's is its own entry."""
        body = self._definitions.get(var) or own_entry(var)
        return substitute(
            body, {}, {v: self.representative(v) for v in body.reads if v in self._parent}
        )

    def same_definition(self, lhs: Var, rhs: Var) -> None:
        if lhs.shape != rhs.shape or self.definition(lhs) is not self.definition(rhs):
            raise Stuck(frozenset({lhs, rhs}))
        self._merge([Inference("same definition", lhs, rhs, (), (), self._problem)])

    def algebra(
        self, lhs: Var, rhs: Var, opened: Collection[Var], *, write_out: bool = False
    ) -> None:
        rule = "written out" if write_out else "algebra"
        self._merge([self._check(rule, lhs, rhs, opened)])

    def induction(
        self, pairs: Sequence[tuple[Var, Var, Collection[Var]]], along: int, *, reverse: bool
    ) -> None:
        """Strong induction along one axis. Each pair may assume every pair at earlier times, and
        those listed before it at the same time."""
        if len({lhs.shape[along] for lhs, _, _ in pairs}) != 1:
            raise Stuck(frozenset())
        partners = {
            self.representative(var): (rank, self.representative(lhs))
            for rank, (lhs, rhs, _) in enumerate(pairs)
            for var in (lhs, rhs)
        }

        def assumed(now: int, var: Var, at: tuple[Index, ...], case: Case) -> Var | None:
            if var not in partners or len(at) <= along:
                return None
            rank, partner = partners[var]
            lead = (case.index(axis(along)) - at[along]) * (-1 if reverse else 1)
            return partner if case.facts.entails(lead - (rank >= now)) else None

        steps = []
        for rank, (lhs, rhs, opened) in enumerate(pairs):
            try:
                steps.append(self._check("induction", lhs, rhs, opened, partial(assumed, rank)))
            except Stuck as stuck:
                raise Stuck(stuck.variables, rank) from None
        self._merge(steps)

    def domain(self) -> tuple[Condition, ...]:
        """The conditions of the statement so far, with the ties that it leaves out."""
        ties = [tie for own in self._excused.values() for tie in own]
        if self._strict and self._strictness is None:
            self._strictness = self._right_side_defined()
        ties += self._strictness or []
        # Under `strict`, a tie still narrows the statement if the right side needs the same.
        needed = self.restated
        derived = [x for x in needed if self._strict and x.side == "right"]
        rest = [x for x in needed if x not in derived]
        return (*merged([*rest, *(x.renamed(self._before(x)) for x in ties)]), *derived)

    def theorem(self, points: Iterable[Point]) -> Theorem:
        """The law, if its goals are proved and the points show that its domain is not empty."""
        problem = self._problem
        if self._definitions is not problem.program.definitions:
            raise Unproved("ties are still left out")
        if not all(map(self.is_proved, problem.goals)):
            raise Unproved("a goal is not proved")
        domain, budget = self.domain(), Budget(self.units)
        own = (*self._conditions, *(x for x in domain if x.side == "tie"))
        met = [x.sizes for x in points if scope.is_interior(problem, own, x, budget)]
        if isinstance(unmet := scope.unmet(scope.probes(problem, own), met), str):
            raise Unproved(unmet + ", and the assumptions hold" * bool(problem.assumptions))
        fields = {"conditions": domain, "unmet": unmet, "steps": tuple(self._steps)}
        return Theorem(_SEAL, law=self._law, problem=problem, strict=self._strict, **fields)

    def _before(self, condition: Condition) -> Callable[[Var], Var]:
        """Representatives by only those merges that do not rely on this condition."""
        stage = self._stage[condition.owner]

        def representative(var: Var) -> Var:
            while self._relies.get(var, math.inf) <= stage:
                var = self._parent[var]
            return var

        return representative

    def _right_side_defined(self) -> list[Condition]:
        """Derive the right side's conditions in turn from the left's. Gives the ties needed."""
        problem, needed = self._problem, list[Condition]()
        if problem.bounds:
            raise Unproved(f"the right side needs {problem.bounds[0]} >= 0, but the left does not")
        known = [x for x in self._conditions if x.side != "right"]
        for condition in (x for x in self._conditions if x.side == "right"):
            derived = partial(implied, condition, problem, self._before(condition), self._ring)
            if not derived(known):
                fed = downstream(problem.program.steps, filter(None, [condition.owner]))
                goals = [goal for goal in problem.goals if goal.rhs in fed]
                kinked = [var for var in self._kinked(goals) if var in problem.left]
                ties = [tie for var in kinked for tie in self._excluded(var)[1]]
                if not derived(known + ties):
                    raise Unproved(
                        "the right side was not shown to be defined wherever the left is"
                    )
                needed += ties
        return needed

    def _kinked(self, goals: Sequence[Goal]) -> list[Var]:
        """The variables with kinks that each of these goals depends on."""
        program = self._problem.kinked
        plain = self._problem.program.definitions
        marked = [var for var, body in program.definitions.items() if body is not plain[var]]
        cones = [upstream(program.steps, [goal.lhs, goal.rhs]) for goal in goals if marked]
        return [var for var in marked if cones and all(var in cone for cone in cones)]

    def _excluded(self, var: Var) -> tuple[Term, list[Condition]]:
        """A right-hand side that is undefined at its thin ties, and those as conditions."""
        if var not in self._ties:
            problem, body = self._problem, self._thin().excluded(var)
            own = set(needed_by(var, problem.program.definitions[var], "tie", problem))
            ties = (x for x in needed_by(var, body, "tie", problem) if x not in own)
            simple = (solved(tie, problem.program.facts) for tie in ties)
            self._ties[var] = body, [*dict.fromkeys(filter(None, simple))]
        return self._ties[var]

    def _normaliser(
        self, opened: Collection[Var], assumed: Assumed | None, write_out: bool
    ) -> Normaliser:
        """Normal forms over the representatives, with some of them opened."""

        def resolve(var: Var, at: tuple[Index, ...], case: Case) -> tuple[Var, Term | None]:
            var = self.representative(var)
            if assumed and (partner := assumed(var, at, case)):
                return partner, None
            return var, self._definitions.get(var) if var in opened else None

        signs, times = self._problem.signs, self._problem.program.time_axes
        return Normaliser(self._ring, resolve, signs, self._givens, write_out, times)

    def _check(
        self, rule: str, lhs: Var, rhs: Var, opened: Collection[Var], assumed: Assumed | None = None
    ) -> Inference:
        if lhs.shape != rhs.shape:
            raise Stuck(frozenset())
        normaliser = self._normaliser(opened, assumed, rule == "written out")
        self._ring.uses.clear()

        def compare(at: tuple[Index, ...], case: Case) -> None:
            gap = normaliser.value(entry(lhs, *at), case) - normaliser.value(entry(rhs, *at), case)
            if not vanishes(gap := case.reduced(gap), case):
                raise Stuck(gap.variables.union(*(x.value.variables for x in case.known)))

        for at in _entries(lhs.shape) if normaliser.write_out else [axes(len(lhs.shape))]:
            try:
                normaliser.leaves(partial(compare, at), normaliser.over(lhs.shape))
            except Undefined:
                pass  # no point has both sides defined and this entry in range
            except RecursionError:
                raise Exhausted("the definitions nest too deeply") from None
        in_order = sorted(
            (v for v in opened if v in self._position), key=self._position.__getitem__
        )
        return Inference(rule, lhs, rhs, tuple(in_order), tuple(self._ring.uses), self._problem)

    def _merge(self, steps: Sequence[Inference]) -> None:
        pairs = [self._roots(step) for step in steps]
        last = max(self._stage[second] for _, second in pairs)
        # An entry's equality with an earlier step's rests only on what the entry is computed from,
        # so a scan's conditions can be restated as they come. Any other may rest on all of them.
        own = {
            second for first, second in pairs if self._stage[first] < self._stage[second] == last
        }
        self._reach = max(self._reach, last + (len(own) < len(pairs)))
        for step in steps:
            first, second = self._roots(step)
            if first != second:
                self._parent[second], self._relies[second] = first, self._reach
            self._steps.append(step)

    def _roots(self, step: Inference) -> list[Var]:
        """The representatives of its two variables, the earlier first."""
        return sorted(
            map(self.representative, (step.lhs, step.rhs)), key=self._position.__getitem__
        )


def _entries(shape: Shape) -> Iterator[tuple[Index, ...]]:
    """Each index along the small fixed axes, and the axis itself along the others."""
    return itertools.product(
        *(
            map(Index.of, range(n.constant))
            if n.is_constant and n.constant <= MOST_WRITTEN_OUT
            else [i]
            for i, n in zip(axes(len(shape)), shape, strict=True)
        )
    )
