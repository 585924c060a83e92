"""Moving a point until it obeys the assumptions. Whoever uses the point checks that it does."""

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.terms import Compare
from symcat.ir.variables import Var
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Key, Point
from symcat.prover.trusted.exact.numbers import NoValue
from symcat.prover.trusted.problem import Condition, Problem


def fractions(text: str) -> tuple[Fraction, ...]:
    return tuple(map(Fraction, text.split()))


Move = Mapping[Key, Fraction]
_WORK = 250_000  # for all points
_ROUNDS, _GUESSES = 12, 60
_MARGINS = fractions("1 1/2 1/3 2/7 1/100")
# Many equations that are not linear have solutions among these, as rotations do.
_POOLS = [*map(fractions, ("0 0 1 -1", "0 3/5 4/5 -3/5 -4/5", "0 1 2 3 1/2 -1/2 -1 -2"))]


class Obeying:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._budget = problem, Budget(_WORK)

    def __call__(self, point: Point) -> Point:
        """Each instance that fails is mended in turn, by entries that were not yet relied on."""
        if not self._problem.assumptions:
            return point
        entries, draw = dict(point.entries), random.Random(point.functions.seed)
        moved, share = replace(point, entries=entries), self._budget.left // 12
        with suppress(NoValue, Exhausted, RecursionError), self._budget.at_most(share):
            whole = Evaluation(self._problem.program, point, self._budget)
            assumed = sorted(self._problem.assumptions, key=lambda x: not x.is_equation)
            places = [(x, at) for x in assumed for at in whole.positions(x.shape, *x.terms)]
            for _ in range(_ROUNDS):
                fixed, is_settled = set[Key](), True
                for condition, at in places:
                    holds, _, keys = self._read(condition, at, moved, {})
                    if not holds:
                        free = [key for key in keys if key not in fixed] or keys
                        entries.update(self._mended(condition, at, moved, free, draw))
                        is_settled = False
                    fixed.update(keys if condition.is_equation else ())
                if is_settled:
                    break
        return moved

    def _read(
        self, condition: Condition, at: At, point: Point, move: Move
    ) -> tuple[bool, Fraction | None, list[Key]]:
        """Whether an instance holds after a move, the gap between its sides, and what it reads."""
        program = self._problem.program
        self._budget.spend(25)

        def entry(var: Var, place: At) -> Fraction:
            return move[var, place] if (var, place) in move else point.entry(var, place)

        evaluation = Evaluation(program, replace(point, draw=entry, entries={}), self._budget)
        holds, gap, letters = False, None, evaluation.at(at)
        with suppress(NoValue):
            if isinstance(condition.term, Compare) and not condition.guards:
                gap = as_fraction(evaluation.gap(condition.term, letters))
            holds = not condition.fails(lambda term: evaluation.holds(term, letters))
            if evaluation.comparisons and not holds:
                gap = as_fraction(evaluation.gap(*evaluation.comparisons[-1]))
        return holds, gap, [key for key in evaluation.values if key[0] not in program.definitions]

    def _mended(
        self, condition: Condition, at: At, point: Point, keys: Sequence[Key], draw: random.Random
    ) -> Move:
        for move in self._moves(condition, at, point, keys, draw):
            allowed = all(self._problem.admits(var, x) for (var, _), x in move.items())
            if allowed and self._read(condition, at, point, move)[0]:
                return move
        raise NoValue

    def _moves(
        self, condition: Condition, at: At, point: Point, keys: Sequence[Key], draw: random.Random
    ) -> Iterator[Move]:
        """Along each of some lines, where the secant has its root; and then guesses."""
        old = {key: point.entry(*key) for key in keys}
        start = self._read(condition, at, point, {})[1]
        margin = Fraction(0) if condition.is_equation else draw.choice(_MARGINS)
        last = {key: x for key, x in old.items() if key[0] == keys[-1][0]}
        # Scaling an array keeps its signs, as a distribution needs.
        lines = [last, *({key: Fraction(1)} for key in draw.sample(keys, min(len(keys), 8)))]
        for line in lines if start is not None else ():
            end = self._read(condition, at, point, {k: old[k] + x for k, x in line.items()})[1]
            if start is not None and end is not None and end != start:
                root = start / (start - end)
                erases = line is last and root == -1
                for step in () if erases else (root + margin, root - margin):
                    yield {key: old[key] + step * x for key, x in line.items()}
        for pool in itertools.islice(itertools.cycle(draw.sample(_POOLS, len(_POOLS))), _GUESSES):
            yield {key: draw.choice(pool) for key in keys}


def as_fraction(value: numbers.Value) -> Fraction:
    """The value if it is a fraction, and otherwise a simple one near it."""
    if isinstance(value, Fraction):
        return value
    return Fraction(max(min(numbers.approximately(value), 1e9), -1e9)).limit_denominator(100)
