"""Whether the rounding of floats explains a gap, which is then no refutation."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from symcat.frontend.sympy.floats import complexity
from symcat.ir.budget import Budget
from symcat.ir.program import Program, rewritten
from symcat.ir.terms import Number, Power, Term, number, power, subterms
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point
from symcat.prover.trusted.problem import Goal

_LONG = 20  # bits; a number that is shorter to write came from no rounded float
_MOST_APART = 16  # numbers that are varied one by one


class Doubts:
    """Constants are folded as terms are built, so any long one may hold a rounded float."""

    def __init__(self, program: Program) -> None:
        doubt = max((rounding.doubt for rounding in program.roundings), default=0)
        nodes = subterms(*program.definitions.values()) if doubt else ()
        holders = [x for x in nodes if isinstance(x, Number | Power)]
        found = [x.value if isinstance(x, Number) else x.exponent for x in holders]
        long = [x for x in dict.fromkeys(map(abs, found)) if complexity(x) > _LONG]
        groups = [frozenset(long[k::_MOST_APART]) for k in range(min(len(long), _MOST_APART))]
        self._variants = [list(_varied(program, group, Fraction(doubt))) for group in groups]

    def explain(self, point: Point, goal: Goal, at: At, gap: numbers.Value, budget: Budget) -> bool:
        """Whether those numbers, each within its error, could close the gap at a point."""

        def effect(program: Program) -> float:
            evaluation = Evaluation(program, point, budget)
            evaluation.prepare()
            sides = (evaluation.entry(var, at) for var in (goal.lhs, goal.rhs))
            change = numbers.difference(numbers.difference(*sides), gap)
            return abs(numbers.approximately(numbers.product([change, scale])))

        scale = numbers.power(gap, Fraction(-1))
        return sum(max(map(effect, pair)) for pair in self._variants) >= 1

    def variants(self) -> Iterator[Program]:
        return (program for pair in self._variants for program in pair)


def _varied(program: Program, group: frozenset[Fraction], doubt: Fraction) -> Iterator[Program]:
    for factor in (1 + doubt, 1 - doubt):

        def rule(term: Term, factor: Fraction = factor) -> Term:
            match term:
                case Number(value) if abs(value) in group:
                    return number(value * factor)
                case Power(base, exponent) if abs(exponent) in group:
                    return power(base, exponent * factor)
            return term

        yield replace(program, steps=rewritten(program.steps, rule))
