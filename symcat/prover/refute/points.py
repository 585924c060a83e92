"""The points at which a problem is evaluated: the sampler's, and others where a branch changes."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from fractions import Fraction

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.variables import Var
from symcat.prover.refute.obeying import as_fraction, fractions
from symcat.prover.refute.sampling import Sampler
from symcat.prover.trusted import scope
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Key, Point
from symcat.prover.trusted.exact.interior import Interior
from symcat.prover.trusted.exact.numbers import NoValue
from symcat.prover.trusted.problem import Condition, Problem

MOST_ENTRIES = 48
_NUDGES = fractions("0 1 -1 1/100 -1/100 1e-9 -1e-9")


class Points:
    """They only suggest. A witness is evaluated exactly, and the kernel checks its own points."""

    def __init__(self, problem: Problem, conditions: Sequence[Condition], budget: Budget) -> None:
        self._problem, self._conditions, self._budget = problem, conditions, budget
        self.sampler = Sampler(problem)

    def simple(self) -> Iterator[Point]:
        """The simplest points. The first few are moved to a tie too, as where a mask is 0."""
        for number, point in enumerate(self.sampler.simple()):
            yield point
            yield from self._at_a_branch(point, number, _NUDGES[:1]) if number < 4 else ()

    def varied(self, count: int) -> Iterator[Point]:
        """So many of the sampler's varied points, and their neighbours at branches."""
        return self._with_neighbours(itertools.islice(self.sampler.varied(), count))

    def interior(self, conditions: Sequence[Condition]) -> list[Point]:
        """Points around which these conditions hold, at each size that the kernel asks about."""
        asked, found = scope.probes(self._problem, conditions), list[Point]()
        for sizes in (*asked, {}):
            if sizes or not found or isinstance(scope.unmet(asked, [x.sizes for x in found]), str):
                with self._budget.at_most(self._budget.left // 3):
                    points = itertools.islice(self.sampler.inner(sizes), 100 if sizes else 400)
                    for point in self._with_neighbours(points, interior=True):
                        with self.share():
                            if scope.is_interior(self._problem, conditions, point, self._budget):
                                found.append(point)
                                break
        return found

    def neighbourhoods(self) -> Iterator[Interior]:
        """Some open sets, each by an evaluation that vouches for all of it."""
        problem = self._problem
        points = (*self.sampler.signed(), *itertools.islice(self.sampler.inner({}), 30))
        for point in self._with_neighbours(points, interior=True):
            yield Interior(problem.program, point, self._budget, problem.has_neighbours)

    def generic(self) -> list[Point]:
        """Points at which no scalar is a simple number, so that a product of some can be known."""
        points = []
        for point in filter(None, (self.sampler.generic(), self.sampler.generic(within_one=True))):
            for k, var in enumerate(x for x in self._problem.ports if not x.shape):
                with suppress(NoValue):
                    value = point.entry(var, ()) + Fraction(1_234_567 + k * 765_431, 10**9 + 7)
                    if self._problem.admits(var, value) and var not in self._problem.pinned:
                        point = moved(point, (var, ()), value)
            points.append(point)
        return points

    def lookalikes(self, ours: Sequence[Var], theirs: Sequence[Var]) -> list[tuple[Var, Var]]:
        """Pairs that agree at one point. That suggests, and proves nothing."""
        pairs: list[tuple[Var, Var]] = []
        if point := self.sampler.generic():
            with suppress(NoValue, Exhausted, RecursionError), self.share():
                evaluation = Evaluation(self._problem.program, point, self._budget)
                known = self._problem.program.definitions  # a lemma is not among them
                for var in (x for x in theirs if x in known):
                    for other in (x for x in ours if x.shape == var.shape and x in known):
                        places = some_indices(evaluation.shape(var.shape))
                        values = (
                            (evaluation.entry(var, at), evaluation.entry(other, at))
                            for at in places
                        )
                        if not any(numbers.differ(*pair) for pair in values):
                            pairs.append((other, var))
                            break
        return pairs

    def share(self) -> AbstractContextManager[None]:
        """One point gets at most half of what is left."""
        return self._budget.at_most(self._budget.left // 2)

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
        with suppress(NoValue, Exhausted, RecursionError), self.share():
            whole = Evaluation(program, point, self._budget)
            for condition in self._conditions[:MOST_ENTRIES]:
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
            if not (inputs := self.inputs(before)):
                return []
            key, old = draw.choice(inputs)
            after = Evaluation(program, moved(point, key, old + 1), self._budget)
            slope = numbers.difference(after.gap(comparison, letters), start)
            shift = as_fraction(numbers.product([start, numbers.power(slope, Fraction(-1))]))
            values = [old - shift + nudge for nudge in nudges]
            return [
                moved(point, key, value) for value in values if self._problem.admits(key[0], value)
            ]
        return []

    def inputs(self, evaluation: Evaluation) -> list[tuple[Key, Fraction]]:
        """The entries of ports that an evaluation has read, with their values."""
        defined = self._problem.program.definitions
        values = evaluation.values.items()
        return [(key, x) for key, x in values if key[0] not in defined and isinstance(x, Fraction)]


def moved(point: Point, key: Key, value: Fraction) -> Point:
    return replace(point, entries={**point.entries, key: value})


def some_indices(shape: At) -> list[At]:
    """All indices of a small shape. Of a large one: the first, the last and a scattering."""
    if math.prod(shape) <= 4 * MOST_ENTRIES:
        return list(itertools.product(*map(range, shape)))
    draw = random.Random(0)
    scattered = [tuple(map(draw.randrange, shape)) for _ in range(MOST_ENTRIES // 4)]
    corner = itertools.islice(itertools.product(*(range(min(n, 2)) for n in shape)), 8)
    return [*corner, tuple(n - 1 for n in shape), *scattered]
