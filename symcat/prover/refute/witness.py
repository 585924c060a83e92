"""The search for witnesses: exact points at which the sides differ."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.variables import Var
from symcat.prover.refute.kinks import is_regular
from symcat.prover.refute.maps import DifferentiatedMaps
from symcat.prover.refute.obeying import fractions
from symcat.prover.refute.points import MOST_ENTRIES, Points, moved, some_indices
from symcat.prover.refute.rounding import Doubts
from symcat.prover.refute.values import Values
from symcat.prover.trusted import scope
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Key, Point
from symcat.prover.trusted.exact.numbers import NoValue, Undecided
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.problem import Condition, Goal, Problem

_MOST_PASSED_OVER = 80
_TO_SIMPLIFY = 60_000  # units of work
_PLAIN = fractions("1 -1 2 1/2 0")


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
        self._problem, self._budget, self._strict = problem, budget, strict
        self.points, self._doubts = Points(problem, conditions, budget), Doubts(problem.program)
        self._is_kinked = problem.kinked.definitions != problem.program.definitions
        self.values = Values(problem, conditions)
        self._maps = DifferentiatedMaps(law, problem)
        # Differences due to "rounding" or a "kink", and those where a "map" has no slope at all.
        self.passed_over = Counter[str]()

    def refute(self, goals: Sequence[Goal], count: int = 0) -> Witness | None:
        """A point where the sides certainly differ: among the simplest, or so many varied ones."""
        return self._first(self.points.varied(count) if count else self.points.simple(), goals)

    def at_ties(self, goals: Sequence[Goal], count: int) -> Witness | None:
        """The same, among so many varied points and then those with many ties."""
        with self.points.share():
            found = self.refute(goals, count)
        return found or self._first(self.points.sampler.tied(), goals)

    def _first(self, points: Iterable[Point], goals: Sequence[Goal]) -> Witness | None:
        most = self.passed_over.total() + _MOST_PASSED_OVER
        for point in points:
            if self.passed_over.total() > most:
                break
            if witness := self.difference(point, goals):
                return self._simplified(witness)
        return None

    def sparse(self, witness: Witness) -> Iterator[Witness]:
        """Other witnesses, with as many zeros as can be: exp and its kin are rational at 0."""
        goals = self._problem.goals
        others = (self.difference(point, goals) for point in self.points.simple())
        for found in itertools.chain([witness], filter(None, others)):
            with suppress(NoValue, Exhausted, RecursionError):
                for key, _ in self._measured(found)[0][:MOST_ENTRIES]:
                    if self._problem.admits(key[0], Fraction(0)):
                        zeroed = moved(found.point, key, Fraction(0))
                        found = self.difference(zeroed, goals) or found
                yield found

    def difference(self, point: Point, goals: Sequence[Goal]) -> Witness | None:
        """A witness at this point, if there is one."""
        work = self._budget.left // (5 if self.points.sampler.has_classes else 2)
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
                for at in some_indices(evaluation.shape(goal.lhs.shape)):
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

    def _simplified(self, witness: Witness) -> Witness:
        """The witness with each entry as plain as it can be, and with as few zeros and ties."""
        work = min(self._budget.left // 2, _TO_SIMPLIFY)
        with suppress(NoValue, Exhausted, RecursionError), self._budget.at_most(work):
            inputs, degeneracy = self._measured(witness)
            for key, old in inputs[:MOST_ENTRIES]:
                for value in (*_PLAIN, Fraction(round(old))):
                    if value == old and not degeneracy:
                        break
                    if value == old or not self._problem.admits(key[0], value):
                        continue
                    plainer = self.difference(moved(witness.point, key, value), [witness.goal])
                    after = self._measured(plainer)[1] if plainer else math.inf
                    if plainer and (after, _rank(value)) < (degeneracy, _rank(old)):
                        witness, degeneracy, old = plainer, after, value
                        if not degeneracy:
                            break
        return witness

    def _measured(self, witness: Witness) -> tuple[list[tuple[Key, Fraction]], float]:
        """The input entries that a witness needs, and how many zeros and ties it has."""
        evaluation = Evaluation(self._problem.program, witness.point, self._budget)
        for var in self._problem.ports:
            if math.prod(shape := evaluation.shape(var.shape)) <= MOST_ENTRIES:
                for at in some_indices(shape):
                    evaluation.entry(var, at)
        evaluation.prepare(tolerant=True)
        for var in (witness.goal.lhs, witness.goal.rhs):
            with suppress(NoValue):
                evaluation.entry(var, witness.at)
        inputs, compared = self.points.inputs(evaluation), list(evaluation.comparisons)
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
