"""Whether a slope at a point is the true one, so that a difference there is a real fault.

This only passes over points. A witness that it accepts still differs exactly.
"""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from symcat.ir.budget import Budget
from symcat.ir.index import Letter
from symcat.ir.terms import Compare, Kink, Term
from symcat.ir.variables import Var
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Key, Point, Valuation
from symcat.prover.trusted.exact.numbers import Value
from symcat.prover.trusted.problem import Problem

_STEP, _ASIDE = Fraction(1, 2**72), Fraction(1, 2**24)
_CONTINUOUS = 2.0**-30  # over `_STEP`, a continuous value changes by less than this


class _Met(NamedTuple):
    """A kink at its tie. `along` is the entry of a port that it is a slope in, if that is known."""

    kink: Kink
    valuation: tuple[tuple[Letter, int], ...]
    along: Key | None = None

    @property
    def letters(self) -> Valuation:
        return dict(self.valuation)

    def side(self, evaluation: Evaluation) -> int:
        tie = Compare("==", self.kink.lhs, self.kink.rhs)
        return numbers.sign(evaluation.gap(tie, self.letters))


class _Tracing(Evaluation):
    """Notes the kinks that lie on the way to each entry."""

    def __init__(self, problem: Problem, point: Point, budget: Budget) -> None:
        super().__init__(problem.kinked, point, budget)
        self.kinks: dict[Key, dict[_Met, None]] = {}
        self._met: dict[_Met, None] = {}
        self._ports = set(problem.ports)

    def entry(self, var: Var, at: At) -> Value:
        outer, self._met = self._met, self.kinks.setdefault(self.key(var, at), {})
        try:
            return super().entry(var, at)
        finally:
            port = var.about if var.label == "adjoint" else None
            along = (port, at) if port and port in self._ports else None
            outer.update({x._replace(along=x.along or along): None for x in self._met})
            self._met = outer

    def term(self, term: Term, letters: Valuation) -> Value:
        if isinstance(term, Kink):
            met = _Met(term, tuple(letters.items()))
            if not met.side(self) and self.term(term.change, letters) != 0:
                self._met[met] = None
        return super().term(term, letters)

    def met_by(self, var: Var, at: At) -> list[_Met]:
        self.prepare(tolerant=True)
        self._met = {}
        self.entry(var, at)
        return list(self._met)


def is_regular(
    problem: Problem, point: Point, var: Var, at: At, budget: Budget, scale: float = 1
) -> bool:
    """Whether each tie that an entry meets lasts along the variable that it is a slope in, or else
    the entry is continuous across the tie, and so are the branches.

    `scale` is the size of the difference that a jump would have to explain.
    """
    groups: dict[Key | None, list[_Met]] = {}
    for met in _Tracing(problem, point, budget).met_by(var, at):
        groups.setdefault(met.along, []).append(met)
    if groups and (point.uniform or point.classes):
        # One index stood for all, so the kinks that were met need not be this entry's own.
        entrywise = _moved(problem, point, Fraction(0), lambda key: False)
        return is_regular(problem, entrywise, var, at, budget, scale)

    def evaluated(point: Point) -> Evaluation:
        (evaluation := Evaluation(problem.program, point, budget)).prepare(tolerant=True)
        return evaluation

    def around(point: Point, along: Key | None) -> list[Evaluation]:
        moves = partial(_is_on, problem, along)
        return [evaluated(_moved(problem, point, step, moves)) for step in (_STEP, -_STEP)]

    def is_continuous(point: Point, along: Key | None, crossed: Sequence[_Met]) -> bool:
        value = evaluated(point).entry(var, at)
        return all(
            abs(numbers.approximately(gap)) < _CONTINUOUS * min(scale, 1)
            for near in around(point, along)
            for gap in (
                numbers.difference(near.entry(var, at), value),
                *(near.term(x.kink.jump, x.letters) for x in crossed),
            )
        )

    def crosses_several(near: Point) -> bool:
        """Another tie may lie behind the branch that is inactive at the point itself."""
        there, here = Evaluation(problem.program, near, budget), evaluated(point)
        there.entry(var, at)
        tied = (x for x in list(there.comparisons) if not numbers.sign(here.gap(*x)))
        return len({abs(numbers.approximately(there.gap(*x))) for x in tied} - {0}) > 1

    for along, kinks in groups.items():
        ahead, behind = around(point, along)
        if not (crossed := [x for x in kinks if x.side(ahead) or x.side(behind)]):
            continue
        # One line shows all of one variable's neighbourhood. In many, it shows one tie's two sides.
        if along is None and (
            len(crossed) > 1
            or crossed[0].side(ahead) == crossed[0].side(behind)
            or any(
                crosses_several(_moved(problem, point, x, partial(_is_on, problem, None)))
                for x in (_STEP, -_STEP)
            )
        ):
            return False
        # A factor that happens to be 0, such as the incoming gradient, must not hide a kink.
        tied = Evaluation(problem.program, point, budget)
        for met in kinks:
            met.side(tied)
        # A mask that an equality shuts all along this variable is no such factor.
        for near in (ahead, behind) if along else ():
            near.entry(var, at)
            for x in [x for x in near.comparisons if x[0].relation in ("==", "!=")]:
                with suppress(numbers.NoValue):
                    if ahead.gap(*x) == behind.gap(*x) == 0:
                        tied.gap(*x)
        aside = _moved(problem, point, _ASIDE, partial(_is_outside, tied.values))
        if not all(is_continuous(x, along, crossed) for x in (point, aside)):
            return False
    return True


def _is_on(problem: Problem, line: Key | None, key: Key) -> bool:
    """A morphism's slopes are never in its constants, but `grad`'s may be."""
    if line:
        return key == line
    slopes = (var.about for var in problem.program.definitions if var.label == "adjoint")
    return key[0].port != "constant" or not problem.program.inputs or key[0] in slopes


def _is_outside(fixed: Container[Key], key: Key) -> bool:
    return key not in fixed


def _moved(problem: Problem, point: Point, step: Fraction, moves: Callable[[Key], bool]) -> Point:
    """The point, with some entries moved a step in a direction that treats no two alike."""
    numbering = {var: k for k, var in enumerate(problem.ports)}

    def entry(var: Var, at: At) -> Fraction:
        old = point.entry(var, (0,) * len(at) if point.uniform else at)
        new = old + step * (hash((1, numbering[var], *at, 0)) % 65_521 - 32_760 or 1)
        return new if moves((var, at)) and problem.admits(var, new) else old

    return replace(point, draw=entry, entries={}, uniform=False, classes=None)
