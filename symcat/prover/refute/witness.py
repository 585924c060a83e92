"""Looking for exact points: where the sides differ, and where their conditions hold strictly."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.terms import own_entry
from symcat.ir.variables import Var
from symcat.prover.refute.sampling import Draw, Sampler
from symcat.prover.trusted.conditions import Condition
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point
from symcat.prover.trusted.exact.numbers import NoValue
from symcat.prover.trusted.problem import Goal, Problem

_MOST_POINTS = 400
_MOST_ENTRIES = 48
_PLAIN = tuple(map(Fraction, ("1", "0", "-1", "2", "1/2")))
_NUDGES = tuple(map(Fraction, ("0", "1", "-1", "1/100", "-1/100", "1e-9", "-1e-9")))


@dataclass(frozen=True)
class Witness:
    point: Point
    goal: Goal
    at: At


class Witnesses:
    def __init__(self, problem: Problem, conditions: Sequence[Condition], budget: Budget) -> None:
        self._problem, self._conditions, self._budget = problem, conditions, budget
        self._sampler = Sampler(problem)

    def refute(self, goals: Sequence[Goal], *, thorough: bool) -> Witness | None:
        """A point where both sides are defined and certainly differ."""
        points = self._sampler.varied() if thorough else self._sampler.simple()
        for point in self._with_neighbours(points, interior=False, mutate=thorough):
            if witness := self._difference(point, goals):
                return self._simplified(witness)
        return None

    def has_interior(self) -> bool:
        """Whether the conditions hold with room to spare at some point, and so on an open set."""
        for point in self._with_neighbours(self._sampler.varied(interior=True), True, True):
            with suppress(NoValue, Exhausted, RecursionError), self._share():
                self._defined(point, interior=True)
                return True
        return False

    def lookalikes(self, ours: Sequence[Var], theirs: Sequence[Var]) -> list[tuple[Var, Var]]:
        """Pairs that agree at one point. That suggests, and proves nothing."""
        pairs: list[tuple[Var, Var]] = []
        if point := self._sampler.generic():
            with suppress(NoValue, Exhausted, RecursionError), self._share():
                evaluation = Evaluation(self._problem.program, point, self._budget)
                for var in theirs:
                    for other in (other for other in ours if other.shape == var.shape):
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

    def _defined(self, point: Point, *, interior: bool = False) -> Evaluation:
        """An evaluation at a point, which has met every condition."""
        evaluation = Evaluation(self._problem.program, point, self._budget, interior=interior)
        for var, _ in self._problem.hypotheses:
            evaluation.entry(var, (0,) * len(var.shape))  # no value meets contradictory ones
        evaluation.prepare()
        for condition in self._conditions:
            terms = [condition.term, *(guard for guard, _ in condition.guards)]
            for letters in map(evaluation.at, evaluation.positions(condition.shape, *terms)):
                reached = all(
                    evaluation.holds(g, letters) == truth for g, truth in condition.guards
                )
                if reached and not evaluation.holds(condition.term, letters):
                    raise NoValue
        return evaluation

    def _difference(self, point: Point, goals: Sequence[Goal]) -> Witness | None:
        with suppress(NoValue, Exhausted, RecursionError), self._share():
            evaluation = self._defined(point)
            for goal in goals:
                for at in _some(evaluation.shape(goal.lhs.shape)):
                    if numbers.differ(
                        evaluation.entry(goal.lhs, at), evaluation.entry(goal.rhs, at)
                    ):
                        return Witness(point, goal, at)
        return None

    def _with_neighbours(
        self, points: Iterable[Point], interior: bool, mutate: bool
    ) -> Iterator[Point]:
        for number, point in enumerate(itertools.islice(points, _MOST_POINTS)):
            if self._budget.left < 100:
                return
            yield point
            if mutate and number % 4 == 3:
                yield from self._at_a_branch(point, random.Random(number), interior)

    def _at_a_branch(self, point: Point, draw: random.Random, interior: bool) -> list[Point]:
        """The point with one entry moved to where a comparison ties, by the secant, and near it."""
        program = self._problem.program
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
            values = [old - shift + nudge for nudge in _NUDGES[interior:]]
            return [_moved(point, key, value) for value in values if _admits(point, key[0], value)]
        return []

    def _inputs(self, evaluation: Evaluation) -> list[tuple[tuple[Var, At], Fraction]]:
        defined = self._problem.program.definitions
        values = evaluation.values.items()
        return [(key, x) for key, x in values if key[0] not in defined and isinstance(x, Fraction)]

    def _simplified(self, witness: Witness) -> Witness:
        """The witness with each entry as plain as it can be while the sides still differ."""
        with suppress(NoValue, Exhausted, RecursionError), self._share():
            evaluation = self._defined(witness.point)
            for var in (witness.goal.lhs, witness.goal.rhs):
                evaluation.term(own_entry(var), evaluation.at(witness.at))
            for key, old in self._inputs(evaluation)[:_MOST_ENTRIES]:
                for value in () if old in (0, 1) else (*_PLAIN, Fraction(round(old))):
                    if value == old:
                        break
                    moved = _moved(witness.point, key, value)
                    if _admits(moved, key[0], value) and (
                        plainer := self._difference(moved, [witness.goal])
                    ):
                        witness = plainer
                        break
        return witness


def _moved(point: Point, key: tuple[Var, At], value: Fraction) -> Point:
    return replace(point, entries={**point.entries, key: value})


def _admits(point: Point, var: Var, value: Fraction) -> bool:
    return isinstance(point.draw, Draw) and point.draw.admits(var, value)


def _some(shape: At) -> list[At]:
    """All indices of a small shape. Of a large one: the first, the last and a scattering."""
    if math.prod(shape) <= 4 * _MOST_ENTRIES:
        return list(itertools.product(*map(range, shape)))
    draw = random.Random(0)
    scattered = [tuple(map(draw.randrange, shape)) for _ in range(_MOST_ENTRIES // 4)]
    return [(0,) * len(shape), tuple(n - 1 for n in shape), *scattered]
