"""Looking for exact points: where the sides differ, and where their conditions hold strictly."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.variables import Var
from symcat.prover.refute.kinks import is_regular
from symcat.prover.refute.maps import DifferentiatedMaps
from symcat.prover.refute.rounding import Doubts
from symcat.prover.refute.sampling import Sampler
from symcat.prover.refute.values import Values
from symcat.prover.trusted import scope
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point
from symcat.prover.trusted.exact.interior import Interior
from symcat.prover.trusted.exact.numbers import NoValue, Undecided
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.problem import Condition, Goal, Problem

_MOST_ENTRIES = 48
_MOST_PASSED_OVER = 80
_TO_SIMPLIFY = 60_000  # units of work
_PLAIN = tuple(map(Fraction, ("1", "-1", "2", "1/2", "0")))
_NUDGES = tuple(map(Fraction, ("0", "1", "-1", "1/100", "-1/100", "1e-9", "-1e-9")))


@dataclass(frozen=True)
class Witness:
    point: Point
    goal: Goal
    at: At
    undefined: bool = False  # the right side has no value there


class Witnesses:
    """With `strict`, a point where only the left side is defined is a witness too."""

    def __init__(
        self,
        problem: Problem,
        conditions: Sequence[Condition],
        budget: Budget,
        *,
        strict: bool,
        law: Law | None = None,
    ) -> None:
        self._problem, self._conditions, self._budget = problem, conditions, budget
        self._sampler, self._doubts = Sampler(problem), Doubts(problem.program)
        self._strict = strict
        self._is_kinked = problem.kinked.definitions != problem.program.definitions
        self.values = Values(problem, conditions)
        self._maps = DifferentiatedMaps(law, problem)
        # Differences due to "rounding" or a "kink", and those where a "map" has no slope at all.
        self.passed_over = Counter[str]()

    def refute(self, goals: Sequence[Goal], points: int = 0) -> Witness | None:
        """A point where the sides certainly differ: among the simplest, or so many varied ones."""
        varied = self._with_neighbours(itertools.islice(self._sampler.varied(), points))
        return self._first(varied if points else self._simple(), goals)

    @property
    def is_large(self) -> bool:
        """Whether fixed sizes make most points slow to evaluate."""
        return self._sampler.is_large

    def at_ties(self, goals: Sequence[Goal], points: int) -> Witness | None:
        """The same, among so many varied points and then those with many ties."""
        with self._share():
            found = self.refute(goals, points)
        return found or self._first(self._sampler.tied(), goals)

    def _first(self, points: Iterable[Point], goals: Sequence[Goal]) -> Witness | None:
        most = self.passed_over.total() + _MOST_PASSED_OVER
        for point in points:
            if self.passed_over.total() > most:
                break
            if witness := self._difference(point, goals):
                return self._simplified(witness)
        return None

    def sparse(self, witness: Witness) -> Iterator[Witness]:
        """Other witnesses, with as many zeros as can be: exp and its kin are rational at 0."""
        goals = self._problem.goals
        others = (self._difference(point, goals) for point in self._simple())
        for found in itertools.chain([witness], filter(None, others)):
            with suppress(NoValue, Exhausted, RecursionError):
                for key, _ in self._measured(found)[0][:_MOST_ENTRIES]:
                    if self._problem.admits(key[0], Fraction(0)):
                        moved = _moved(found.point, key, Fraction(0))
                        found = self._difference(moved, goals) or found
                yield found

    def interior(self, conditions: Sequence[Condition]) -> list[Point]:
        """Points around which these conditions hold, at each size that the kernel asks about."""
        asked, found = scope.probes(self._problem, conditions), list[Point]()
        for sizes in (*asked, {}):
            if sizes or not found or isinstance(scope.unmet(asked, [x.sizes for x in found]), str):
                with self._budget.at_most(self._budget.left // 3):
                    points = itertools.islice(self._sampler.inner(sizes), 100 if sizes else 400)
                    for point in self._with_neighbours(points, interior=True):
                        with self._share():
                            if scope.is_interior(self._problem, conditions, point, self._budget):
                                found.append(point)
                                break
        return found

    def neighbourhoods(self) -> Iterator[Interior]:
        """Some open sets, each by an evaluation that vouches for all of it."""
        problem = self._problem
        points = (*self._sampler.signed(), *itertools.islice(self._sampler.inner({}), 30))
        for point in self._with_neighbours(points, interior=True):
            yield Interior(problem.program, point, self._budget, problem.has_neighbours)

    def generic(self) -> list[Point]:
        """Points at which no scalar is a simple number, so that a product of some can be known."""
        points = []
        for point in filter(
            None, (self._sampler.generic(), self._sampler.generic(within_one=True))
        ):
            for k, var in enumerate(x for x in self._problem.ports if not x.shape):
                with suppress(NoValue):
                    value = point.entry(var, ()) + Fraction(1_234_567 + k * 765_431, 10**9 + 7)
                    if self._problem.admits(var, value) and var not in self._problem.pinned:
                        point = _moved(point, (var, ()), value)
            points.append(point)
        return points

    def lookalikes(self, ours: Sequence[Var], theirs: Sequence[Var]) -> list[tuple[Var, Var]]:
        """Pairs that agree at one point. That suggests, and proves nothing."""
        pairs: list[tuple[Var, Var]] = []
        if point := self._sampler.generic():
            with suppress(NoValue, Exhausted, RecursionError), self._share():
                evaluation = Evaluation(self._problem.program, point, self._budget)
                known = self._problem.program.definitions  # a lemma is not among them
                for var in (x for x in theirs if x in known):
                    for other in (x for x in ours if x.shape == var.shape and x in known):
                        places = _some(evaluation.shape(var.shape))
                        values = (
                            (evaluation.entry(var, at), evaluation.entry(other, at))
                            for at in places
                        )
                        if not any(numbers.differ(*pair) for pair in values):
                            pairs.append((other, var))
                            break
        return pairs

    def _share(self) -> AbstractContextManager[None]:
        """One point gets at most half of what is left."""
        return self._budget.at_most(self._budget.left // 2)

    def _difference(self, point: Point, goals: Sequence[Goal]) -> Witness | None:
        work = self._budget.left // (5 if self._sampler.has_classes else 2)
        with suppress(NoValue, Exhausted, RecursionError), self._budget.at_most(work):
            evaluation = Evaluation(self._problem.program, point, self._budget)
            for var, _ in self._problem.hypotheses:
                evaluation.entry(var, (0,) * len(var.shape))  # no value meets contradictory ones
            if scope.failing(self._problem.assumptions, evaluation):
                return None
            evaluation.prepare(tolerant=True)
            if (failed := self.values.lacking(evaluation)) and not (
                self._strict and failed == "right"
            ):
                return None
            for goal in self._problem.goals if failed else goals:
                for at in _some(evaluation.shape(goal.lhs.shape)):
                    witness = Witness(point, goal, at, undefined=bool(failed))
                    if self._is_fault(witness, evaluation):
                        return witness
        return None

    def _is_fault(self, witness: Witness, evaluation: Evaluation) -> bool:
        """Whether the sides differ, and neither a kink nor rounded floats account for that."""
        problem, point, goal, at = self._problem, witness.point, witness.goal, witness.at
        lhs = evaluation.entry(goal.lhs, at)
        if witness.undefined:
            if not _is_undefined(evaluation, goal.rhs, at):
                return False
            variants = (Evaluation(x, point, self._budget) for x in self._doubts.variants())
            gap = lhs if lhs != 0 else Fraction(1)
            rounded = not all(_is_undefined(variant, goal.rhs, at) for variant in variants)
        elif numbers.differ(lhs, rhs := evaluation.entry(goal.rhs, at)):
            gap = numbers.difference(lhs, rhs)
            rounded = self._doubts.explain(point, goal, at, gap, self._budget)
        else:
            return False
        sides = [goal.lhs] if witness.undefined else [goal.lhs, goal.rhs]
        regular = partial(is_regular, problem, point, scale=abs(numbers.approximately(gap)))
        if rounded:
            self.passed_over["rounding"] += 1
        elif not self._maps.are_defined(point, self._budget):
            self.passed_over["map"] += 1
        elif self._is_kinked and not all(regular(var, at, self._budget) for var in sides):
            self.passed_over["kink"] += 1
        else:
            return True
        return False

    def _simple(self) -> Iterator[Point]:
        """The simplest points. The first few are moved to a tie too, as where a mask is 0."""
        for number, point in enumerate(self._sampler.simple()):
            yield point
            yield from self._at_a_branch(point, number, _NUDGES[:1]) if number < 4 else ()

    def _with_neighbours(
        self, points: Iterable[Point], *, interior: bool = False
    ) -> Iterator[Point]:
        for number, point in enumerate(points):
            if self._budget.left < 100:
                return
            yield point
            if number % 4 == 3:
                yield from self._at_a_branch(point, number, _NUDGES[interior:])

    def _at_a_branch(self, point: Point, seed: int, nudges: Sequence[Fraction]) -> list[Point]:
        """The point with one entry moved to where a comparison ties, by the secant, and near it."""
        program, draw = self._problem.program, random.Random(seed)
        with suppress(NoValue, Exhausted, RecursionError), self._share():
            whole = Evaluation(program, point, self._budget)
            for condition in self._conditions[:_MOST_ENTRIES]:
                with suppress(NoValue):
                    for at in itertools.islice(whole.positions(condition.shape, condition.term), 1):
                        if not condition.guards:
                            whole.holds(condition.term, whole.at(at))
            with suppress(NoValue):
                whole.prepare()
            if not whole.comparisons:
                return []
            comparison, letters = draw.choice(whole.comparisons)
            before = Evaluation(program, point, self._budget)
            start = before.gap(comparison, letters)
            if not (inputs := self._inputs(before)):
                return []
            key, old = draw.choice(inputs)
            after = Evaluation(program, _moved(point, key, old + 1), self._budget)
            slope = numbers.difference(after.gap(comparison, letters), start)
            shift = numbers.product([start, numbers.power(slope, Fraction(-1))])
            if not isinstance(shift, Fraction):
                shift = Fraction(
                    max(min(numbers.approximately(shift), 1e9), -1e9)
                ).limit_denominator(100)
            values = [old - shift + nudge for nudge in nudges]
            return [
                _moved(point, key, value) for value in values if self._problem.admits(key[0], value)
            ]
        return []

    def _inputs(self, evaluation: Evaluation) -> list[tuple[tuple[Var, At], Fraction]]:
        defined = self._problem.program.definitions
        values = evaluation.values.items()
        return [(key, x) for key, x in values if key[0] not in defined and isinstance(x, Fraction)]

    def _simplified(self, witness: Witness) -> Witness:
        """The witness with each entry as plain as it can be, and with as few zeros and ties."""
        work = min(self._budget.left // 2, _TO_SIMPLIFY)
        with suppress(NoValue, Exhausted, RecursionError), self._budget.at_most(work):
            inputs, degeneracy = self._measured(witness)
            for key, old in inputs[:_MOST_ENTRIES]:
                for value in (*_PLAIN, Fraction(round(old))):
                    if value == old and not degeneracy:
                        break
                    if value == old or not self._problem.admits(key[0], value):
                        continue
                    plainer = self._difference(_moved(witness.point, key, value), [witness.goal])
                    after = self._measured(plainer)[1] if plainer else math.inf
                    if plainer and (after, _rank(value)) < (degeneracy, _rank(old)):
                        witness, degeneracy, old = plainer, after, value
                        if not degeneracy:
                            break
        return witness

    def _measured(self, witness: Witness) -> tuple[list[tuple[tuple[Var, At], Fraction]], float]:
        """The input entries that a witness needs, and how many zeros and ties it has."""
        evaluation = Evaluation(self._problem.program, witness.point, self._budget)
        for var in self._problem.ports:
            if math.prod(shape := evaluation.shape(var.shape)) <= _MOST_ENTRIES:
                for at in _some(shape):
                    evaluation.entry(var, at)
        evaluation.prepare(tolerant=True)
        for var in (witness.goal.lhs, witness.goal.rhs):
            with suppress(NoValue):
                evaluation.entry(var, witness.at)
        inputs, compared = self._inputs(evaluation), list(evaluation.comparisons)
        ties = sum(evaluation.gap(*comparison) == 0 for comparison in compared)
        return inputs, ties + sum(value == 0 for _, value in inputs)


def _rank(value: Fraction) -> int:
    """The plainer a number, the lower."""
    return _PLAIN.index(value) if value in _PLAIN else len(_PLAIN) + (value.denominator > 1)


def _is_undefined(evaluation: Evaluation, var: Var, at: At) -> bool:
    try:
        evaluation.entry(var, at)
    except NoValue as failure:
        return not isinstance(failure, Undecided)
    return False


def _moved(point: Point, key: tuple[Var, At], value: Fraction) -> Point:
    return replace(point, entries={**point.entries, key: value})


def _some(shape: At) -> list[At]:
    """All indices of a small shape. Of a large one: the first, the last and a scattering."""
    if math.prod(shape) <= 4 * _MOST_ENTRIES:
        return list(itertools.product(*map(range, shape)))
    draw = random.Random(0)
    scattered = [tuple(map(draw.randrange, shape)) for _ in range(_MOST_ENTRIES // 4)]
    corner = itertools.islice(itertools.product(*(range(min(n, 2)) for n in shape)), 8)
    return [*corner, tuple(n - 1 for n in shape), *scattered]
