"""Evaluation that vouches for a whole neighbourhood of its point."""

from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Program
from symcat.ir.variables import Var
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Key, Point, Valuation
from symcat.prover.trusted.exact.numbers import NoValue, Value

# How a term varies near the point: a linear form in input entries and in nonlinear subterms.
Germ = dict[Hashable, Fraction]


class Interior(Evaluation):
    """A comparison has a truth only if it has that truth all around the point.

    So a tie counts as undefined, unless its sides are equal nearby too, as two masked entries are.
    """

    def __init__(
        self, program: Program, point: Point, budget: Budget, continuous: Callable[[Var], bool]
    ) -> None:
        super().__init__(program, point, budget)
        self._continuous = continuous
        self._germs: dict[Key, Germ] = {}

    def holds(self, condition: t.Term, letters: Valuation) -> bool:
        is_tied = isinstance(condition, t.Compare) and not numbers.sign(
            self.gap(condition, letters)
        )
        if is_tied and self._germ(condition.children[0] - condition.children[1], letters):
            raise NoValue
        return super().holds(condition, letters)

    def term(self, term: t.Term, letters: Valuation) -> Value:
        match term:
            case t.Apply("pow", (base, exponent)) if self.term(base, letters) == 0:
                # 0**y jumps where y is 0. Other primitives are continuous where they are defined.
                self.holds(t.Compare("==", exponent, t.ZERO), letters)
        return super().term(term, letters)

    def _germ(self, term: t.Term, letters: Valuation) -> Germ:
        self._budget.spend()
        match term:
            case t.Entry(var, indices):
                return self._entry_germ(var, self.place(indices, letters))
            case t.Add(terms):
                return _total(self._germ(summand, letters) for summand in terms)
            case t.Reduce(t.Monoid.SUM, letter, size, body):
                steps = range(size.evaluate(letters))
                return _total(self._germ(body, {**letters, letter: k}) for k in steps)
            case t.Select(condition, then, otherwise):
                return self._germ(then if self.holds(condition, letters) else otherwise, letters)
            case t.Given(_, body) | t.BatchMean(body):
                return self._germ(body, letters)
            case t.Apply(function, arguments) if PRIMITIVES[function].slopes is None:
                return self._germ(PRIMITIVES[function].expanded(*arguments), letters)
            case t.Mul(factors):
                germs = [self._germ(factor, letters) for factor in factors]
                fixed = [
                    self.term(x, letters) for x, g in zip(factors, germs, strict=True) if not g
                ]
                scale, varying = numbers.product(fixed), [germ for germ in germs if germ]
                if scale == 0 or not varying:
                    return {}
                if isinstance(scale, Fraction) and len(varying) == 1:
                    return {key: c * scale for key, c in varying[0].items()}
            case t.Number() | t.Count() | t.Power() | t.Apply() | t.Call():
                if not any(self._germ(child, letters) for child in term.children):
                    return {}
        return _unknown()

    def _entry_germ(self, var: Var, at: At) -> Germ:
        if (body := self._program.definitions.get(var)) is None and not self._continuous(var):
            return {}
        if self.point.uniform or self.point.classes:
            # One index stands for all here, so no entry may be seen to cancel against another.
            return _unknown() if body is None or self._germ(body, self.at(at)) else {}
        if (var, at) not in self._germs:
            self._germs[var, at] = _unknown() if body is None else self._germ(body, self.at(at))
        return self._germs[var, at]


def _unknown() -> Germ:
    return {object(): Fraction(1)}


def _total(germs: Iterable[Germ]) -> Germ:
    total: Germ = {}
    for germ in germs:
        for key, c in germ.items():
            total[key] = total.get(key, 0) + c
    return {key: c for key, c in total.items() if c}
