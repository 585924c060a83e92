"""Whether a slope at a point is the true one, so that a difference there is a real fault.

This only passes over points. A witness that it accepts still differs exactly.
"""

from collections.abc import Container, Iterator
from dataclasses import replace
from fractions import Fraction

from symcat.ir.budget import Budget
from symcat.ir.terms import Compare, Kink, Term
from symcat.ir.variables import Var
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point, Valuation
from symcat.prover.trusted.exact.numbers import Value
from symcat.prover.trusted.problem import Problem

_STEP, _ASIDE = Fraction(1, 2**72), Fraction(1, 2**24)
_CONTINUOUS = 2.0**-30  # over `_STEP`, a continuous value changes by less than this
_DIRECTIONS = (1, -1, 2, -2)


class _Tracing(Evaluation):
    """Notes the kinks that lie on the way to each entry."""

    def __init__(self, problem: Problem, point: Point, budget: Budget) -> None:
        super().__init__(problem.kinked, point, budget)
        self.kinks: dict[tuple[Var, At], dict[tuple[object, ...], tuple[Kink, Valuation]]] = {}
        self._met: dict[tuple[object, ...], tuple[Kink, Valuation]] = {}

    def entry(self, var: Var, at: At) -> Value:
        outer, self._met = self._met, self.kinks.setdefault(self.key(var, at), {})
        try:
            return super().entry(var, at)
        finally:
            outer.update(self._met)
            self._met = outer

    def term(self, term: Term, letters: Valuation) -> Value:
        if isinstance(term, Kink) and _is_tied(self, term, letters):
            change = self.term(term.change, letters)
            if change != 0:
                self._met[term, *letters.values()] = term, letters
        return super().term(term, letters)


def is_regular(problem: Problem, point: Point, var: Var, at: At, budget: Budget) -> bool:
    """Whether an entry meets no tie but those that last all around the point, or else is
    continuous there, across branches that are."""
    here = _Tracing(problem, point, budget)
    here.prepare(tolerant=True)
    here.entry(var, at)
    if not (kinks := list(here.kinks[here.key(var, at)].values())):
        return True

    def evaluated(point: Point) -> Evaluation:
        (evaluation := Evaluation(problem.program, point, budget)).prepare(tolerant=True)
        return evaluation

    def around(point: Point) -> Iterator[Evaluation]:
        return (evaluated(_moved(problem, point, k, _STEP)) for k in _DIRECTIONS)

    def is_continuous(point: Point) -> bool:
        value = evaluated(point).entry(var, at)
        return all(
            abs(numbers.approximately(gap)) < _CONTINUOUS
            for near in around(point)
            for gap in (
                numbers.difference(near.entry(var, at), value),
                *(near.term(kink.jump, letters) for kink, letters in thin),
            )
        )

    nearby = [
        Evaluation(problem.program, _moved(problem, point, k, _STEP), budget) for k in (1, -1)
    ]
    if not (thin := [x for x in kinks if not all(_is_tied(near, *x) for near in nearby)]):
        return True
    # A factor that happens to be 0, such as the incoming gradient, must not hide a kink.
    tied = Evaluation(problem.program, replace(point, uniform=False), budget)
    for kink in thin:
        _is_tied(tied, *kink)
    return is_continuous(point) and is_continuous(_moved(problem, point, 4, _ASIDE, tied.values))


def _is_tied(evaluation: Evaluation, kink: Kink, letters: Valuation) -> bool:
    return not numbers.sign(evaluation.gap(Compare("==", kink.lhs, kink.rhs), letters))


def _moved(
    problem: Problem, point: Point, direction: int, step: Fraction, fixed: Container[object] = ()
) -> Point:
    """The point, moved a step in a direction that treats no two entries alike."""
    numbering = {v: k for k, v in enumerate((*problem.program.inputs, *problem.program.constants))}

    def entry(var: Var, at: At) -> Fraction:
        old = point.entry(var, (0,) * len(at) if point.uniform else at)
        pace = hash((abs(direction), numbering[var], *at, 0)) % 65_521 - 32_760 or 1
        new = old + step * (pace if direction > 0 else -pace)
        return new if (var, at) not in fixed and problem.admits(var, new) else old

    return replace(point, draw=entry, entries={}, uniform=False)
