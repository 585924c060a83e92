"""The kernel: the only code that can make a theorem.

It poses the law and collects the conditions itself. The search chooses which equalities it checks
and which points it evaluates, and can add no assumption to them.
"""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from types import MappingProxyType
from typing import Any

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.deltas import delta
from symcat.ir.index import Index, Letter, Shape, at_axes, axes, axis, fresh
from symcat.ir.program import Equation, downstream, equations, upstream
from symcat.ir.terms import (
    ONE,
    Matrix,
    Reduce,
    Term,
    entry,
    nonnegative,
    own_entry,
    part,
    select,
    substitute,
    summed,
)
from symcat.ir.tiling import tiles
from symcat.ir.variables import Var
from symcat.prover.trusted import scope
from symcat.prover.trusted.conditions import (
    always,
    assuming_all,
    collect,
    implied,
    merged,
    needed_by,
    solved,
)
from symcat.prover.trusted.exact.evaluation import Point
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.lemmas import with_lemmas
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import Normaliser
from symcat.prover.trusted.normal.rational import Ring, Undefined
from symcat.prover.trusted.problem import Condition, Goal, Inference, Problem
from symcat.prover.trusted.refinement import Refinement
from symcat.prover.trusted.sides import pose
from symcat.prover.trusted.ties import Ties

Clock = tuple[Index, ...]
# What an induction's hypothesis says that an entry equals, if it is an earlier one.
Partner = Callable[[Var, tuple[Index, ...], Case], Var | None]
TERMWISE = "sums agree term by term"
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
    problem: Problem | None  # a rewriting of a program has none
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

    def __init__(self, law: Law, *, units: int | None = None) -> None:
        self._law, self._strict, problem = law, law.strict, pose(law)
        self.units = units or BUDGET + _PER_EQUATION * len(problem.program.definitions)
        self._conditions = tuple(collect(problem, Budget(self.units)))
        self._start(problem)

    def with_lemmas(self, lemmas: Sequence[Equation]) -> "Kernel":
        """A new kernel for the law, with those lemmas that are defined wherever the sides are."""
        problem, other, conditional = self._problem, copy.copy(self), set[Var]()
        ring, holds = Ring(Budget(self.units), problem.program.facts), always(problem, self.units)

        def is_defined(var: Var, body: Term) -> bool:
            needed = list(itertools.filterfalse(holds, needed_by(var, body, "both", problem)))
            if needed or conditional.intersection(body.reads):
                conditional.add(var)
            return all(implied(x, problem, lambda v: v, ring, self._conditions) for x in needed)

        other._start(with_lemmas(problem, lemmas, is_defined), conditional)
        return other

    def _start(self, problem: Problem, conditional: Collection[Var] = ()) -> None:
        """`conditional` are the lemmas that rely on the sides' conditions to be defined."""
        self._problem, program, self.budget = problem, problem.program, Budget(self.units)
        self._conditional = conditional
        self._givens: Sequence[Condition] = ()
        self._signs, self._ring = problem.signs, Ring(self.budget, program.facts)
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
        self._givens, self._reach = self._conditions, math.inf
        if (signs := self._problem.signs_where(self._conditions)) != self._signs:
            self._signs, self._ring = signs, Ring(self.budget, self._problem.program.facts)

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
        self._givens = (*self._conditions, *ties)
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
        self,
        lhs: Var,
        rhs: Var,
        opened: Collection[Var],
        *,
        write_out: bool = False,
        widths: Mapping[Index, Index] = MappingProxyType({}),
        unsplit: bool = False,
    ) -> None:
        normaliser = self._normaliser(
            opened, write_out=write_out, widths=dict(widths), unsplit=unsplit
        )
        rule = "written out" if write_out else "algebra"
        self._merge([self._check(rule, lhs, rhs, opened, normaliser)])

    def termwise(self, lhs: Var, rhs: Var, opened: Collection[Var]) -> None:
        """Two sums, products or places of maxima over one range, whose terms are equal."""
        one, other, place = self.definition(lhs), self.definition(rhs), axis(len(lhs.shape))
        if not (isinstance(one, Reduce) and isinstance(other, Reduce)):
            raise Stuck(frozenset())
        if (one.monoid, one.size) != (other.monoid, other.size):
            raise Stuck(frozenset())
        terms = [substitute(x.body, {x.letter: place}) for x in (one, other)]
        normaliser = self._normaliser(opened)
        step = self._check("algebra", lhs, rhs, opened, normaliser, (*terms, one.size))
        self._merge([replace(step, uses=(TERMWISE, *step.uses))])

    def stepwise(self, lhs: Var, rhs: Var, opened: Collection[Var], *, along: int) -> None:
        """Two arrays that start alike along an axis, and change alike at each step along it."""
        later, back = nonnegative(axis(along) - 1), {Letter("axis", along): axis(along) - 1}
        terms = [x - select(later, substitute(x, back)) for x in map(own_entry, (lhs, rhs))]
        if along not in range(len(lhs.shape)):
            raise Stuck(frozenset())
        step = self._check("algebra", lhs, rhs, opened, self._normaliser(opened), terms)
        self._merge_whole(step, "induction along an axis")

    def inverse(self, lhs: Var, rhs: Var, opened: Collection[Var], *, on_left: bool) -> None:
        """`lhs` is a matrix's inverse, and the matrix times `rhs`, or `rhs` times it, is I."""
        body, shape, k = self.definition(lhs), lhs.shape, fresh()
        *leading, i, j = axes(max(len(shape), 2))
        matrix = next((var for var in body.reads if var.shape == shape), lhs)
        if body is not Matrix("inverse", part(matrix, *leading), (i, j)):
            raise Stuck(frozenset())
        first, second = (rhs, matrix) if on_left else (matrix, rhs)
        product = entry(first, *leading, i, Index.of(k)) * entry(second, *leading, Index.of(k), j)
        terms = summed(k, shape[len(leading)], product), delta([i], [j], ONE)
        step = self._check("algebra", lhs, rhs, opened, self._normaliser(opened), terms)
        self._merge_whole(step, "an inverse is unique")

    def induction(
        self,
        pairs: Sequence[tuple[Var, Var, Collection[Var], Clock]],
        present: Mapping[Var, Clock] = MappingProxyType({}),
    ) -> None:
        """Each pair may assume each pair at the entries whose clock is lexicographically earlier.

        At any sizes there are finitely many entries, so that order is well founded. A variable of
        another recurrence that has `present` times opens only at those.
        """
        partners = {
            self.representative(var): (self.representative(lhs), clock)
            for lhs, rhs, _, clock in pairs
            for var in (lhs, rhs)
        }
        sizes = set(self._problem.program.sizes)
        for lhs, _, _, clock in pairs:
            known = sizes.union(at_axes(axes(len(lhs.shape))))
            if any(x.picks or not x.letters <= known for x in clock):
                raise Stuck(frozenset())

        def partner_of(now: Clock, var: Var, at: tuple[Index, ...], case: Case) -> Var | None:
            if var not in partners:
                return None
            (partner, clock), place = partners[var], at_axes(at)
            for present, past in zip(now, clock, strict=False):
                if not past.letters <= sizes.union(place):
                    return None  # a whole slice has no one time
                lead = case.index(present) - case.index(past.substitute(place))
                if not case.facts.entails(lead):
                    return None
                if case.facts.entails(lead - 1):
                    return partner
            return None

        steps = []
        for rank, (lhs, rhs, opened, clock) in enumerate(pairs):
            normaliser = self._normaliser(opened, partial(partner_of, clock), present)
            try:
                step = self._check("induction", lhs, rhs, opened, normaliser)
            except Stuck as stuck:
                raise Stuck(stuck.variables, rank) from None
            steps.append(replace(step, clock=clock, present=tuple(present.items())))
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
        ring = Ring(self.budget, problem.program.facts)  # whose atoms' signs rest on no condition
        for condition in (x for x in self._conditions if x.side == "right"):
            derived = partial(implied, condition, problem, self._before(condition), ring)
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
        self,
        opened: Collection[Var],
        partner_of: Partner | None = None,
        present: Mapping[Var, Clock] = MappingProxyType({}),
        **options: Any,
    ) -> Normaliser:
        """Normal forms over the representatives, with some of them opened."""
        problem, times = self._problem, self._problem.program.time_axes
        opened = {*opened, *map(self.representative, problem.assumed_cone)}

        def resolve(var: Var, at: tuple[Index, ...], case: Case) -> tuple[Var, Term | None]:
            var = self.representative(var)
            if partner_of and (partner := partner_of(var, at, case)):
                var = partner
                if var in times:
                    return var, None
            own = (index for k, index in enumerate(at) if k in times.get(var, ()))
            for then, now in zip(own, present.get(var, ()), strict=False):
                if not case.facts.entails_zero(then - case.index(now)):
                    return var, None
            return var, self._definitions.get(var) if var in opened else None

        return assuming_all(
            problem, self._ring, resolve, self._givens, signs=self._signs, **options
        )

    def _check(
        self,
        rule: str,
        lhs: Var,
        rhs: Var,
        opened: Collection[Var],
        normaliser: Normaliser,
        terms: Sequence[Any] = (),
    ) -> Inference:
        """`terms` are two to compare instead of the entries, and the size of any extra axis."""
        if lhs.shape != rhs.shape:
            raise Stuck(frozenset())
        self._ring.uses.clear()
        one, other, *more = terms or (own_entry(lhs), own_entry(rhs))

        def compare(at: tuple[Index, ...], case: Case) -> None:
            a, b = (normaliser.value(substitute(x, at_axes(at)), case) for x in (one, other))
            if not normaliser.is_zero(gap := case.reduced(a - b), case):
                raise Stuck(gap.variables.union(*(x.value.variables for x in case.known)))

        for at, shape in _entries((*lhs.shape, *more), normaliser):
            try:
                normaliser.leaves(partial(compare, at), normaliser.over(shape))
            except Undefined:
                pass  # no point has both sides defined and this entry in range
            except RecursionError:
                raise Exhausted("the definitions nest too deeply") from None
        in_order = sorted(
            (v for v in opened if v in self._position), key=self._position.__getitem__
        )
        uses, widths = tuple(self._ring.uses), tuple(normaliser.widths.items())
        return Inference(rule, lhs, rhs, tuple(in_order), uses, self._problem, widths)

    def _merge_whole(self, step: Inference, use: str) -> None:
        """An equality that rests on other entries than those that each is computed from."""
        self._reach = math.inf
        self._merge([replace(step, uses=(use, *step.uses))])

    def _merge(self, steps: Sequence[Inference]) -> None:
        pairs = [self._roots(step) for step in steps]
        last = max(self._stage[second] for _, second in pairs)
        # An entry's equality with an earlier step's rests only on what the entry is computed from,
        # so a scan's conditions can be restated as they come. Any other may rest on all of them.
        own = {
            second for first, second in pairs if self._stage[first] < self._stage[second] == last
        }
        if any(var in self._conditional for step in steps for var in (step.lhs, step.rhs)):
            self._reach = math.inf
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


def refined(law: Law, search: Callable[[Refinement], None], units: int) -> Theorem:
    """That a law's second program has each value of the first's outputs, if a search shows so.

    Its only condition is that the first has a value, so no point is needed to vouch for any.
    """
    search(refinement := Refinement(law.lhs, law.rhs, Budget(units)))
    if not refinement.is_complete:
        raise Unproved("an output is not proved")
    return Theorem(_SEAL, law=law, problem=None, conditions=(), strict=True, unmet=(), steps=())


def _entries(shape: Shape, normaliser: Normaliser) -> Iterator[tuple[tuple[Index, ...], Shape]]:
    """Indices that cover a shape, with the ranges of their axes: tiled, written out or plain."""

    def cover(at: tuple[Index, ...], ranges: Shape, k: int) -> Iterator[Any]:
        def moved(value: Index) -> tuple[Index, ...]:
            return tuple(index.substitute({Letter("axis", k): value}) for index in at)

        if k == len(ranges):
            yield at, ranges
        elif normaliser.lists(ranges[k]):
            for place in range(int(ranges[k])):
                yield from cover(moved(Index.of(place)), ranges, k + 1)
        elif ranges[k] in normaliser.widths:
            for count, width, r in tiles(ranges[k], normaliser.widths[ranges[k]]):
                rest, more = (axis(len(ranges)), (width,)) if r is None else (Index.of(r), ())
                own = (*ranges[:k], count, *ranges[k + 1 :], *more)
                yield from cover(moved(width * axis(k) + rest), own, k)
        else:
            yield from cover(at, ranges, k + 1)

    return cover(axes(len(shape)), shape, 0)
