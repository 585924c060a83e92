"""What values arrays can take. The answers decide only where a precaution is worth its cost."""

from functools import cache

from symcat.compiler.passes.support import occupied, peeled
from symcat.ir import signs
from symcat.ir.facts import Facts
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Program
from symcat.ir.signs import ANY, NONNEGATIVE, POSITIVE, Signs
from symcat.ir.terms import (
    Add,
    Apply,
    Entry,
    Matrix,
    Monoid,
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Term,
    is_sum,
)
from symcat.ir.variables import Var

_GROWING = ("exp", "expm1", "sinh", "cosh")


class ValueRanges:
    """Reads the equations in order. Of an earlier step of a scan, nothing is assumed."""

    def __init__(self, program: Program) -> None:
        self._signs = {var: NONNEGATIVE for var in program.inputs if var.nonnegative}
        self._maxima: set[Var] = set()
        self._shifted: set[Var] = set()  # exponentials of something less its maximum
        self._normalisers: set[Var] = set()
        self._failing: set[Var] = set()
        self.signs, self.may_fail = cache(self._signs_of), cache(self._may_fail)
        for var, body in program.definitions.items():
            self._define(var, body)

    def _define(self, var: Var, body: Term) -> None:
        self._signs[var] = self.signs(body)
        core = peeled(body)[1]
        is_maximum = isinstance(core, Reduce) and core.monoid is Monoid.MAX
        if is_maximum or (body.reads and self._maxima.issuperset(body.reads)):
            self._maxima.add(var)
        elif self.may_fail(body):
            self._failing.add(var)
        if self._is_shifted(core):
            self._shifted.add(var)
        elif (
            is_sum(body)
            and self._is_shifted(peeled(body.body)[1])
            and occupied(body, Facts().over(var.shape))
        ):
            self._normalisers.add(var)
            self._signs[var] = POSITIVE

    def is_normaliser(self, term: Term) -> bool:
        """Whether this is a sum of exponentials of which the greatest is 1."""
        return isinstance(term, Entry) and term.var in self._normalisers

    def _is_shifted(self, term: Term) -> bool:
        match term:
            case Entry(var):
                return var in self._shifted
            case Apply("exp", (Add((*_, Mul((Number(value), Entry(var))))),)):
                return value == -1 and var in self._maxima
        return False

    def _signs_of(self, term: Term) -> Signs:
        match term:
            case Number(value):
                return frozenset([signs.sign(value)])
            case Entry(var):
                return self._signs.get(var, ANY)
            case Add(terms):
                return signs.plus(map(self.signs, terms))
            case Mul(factors):
                return signs.times(map(self.signs, factors))
            case Power(base, exponent):
                return signs.raised(self.signs(base), exponent)
            case Apply("exp" | "logistic" | "softplus"):
                return NONNEGATIVE  # in floats
            case Apply(function, arguments):
                return PRIMITIVES[function].signs(*map(self.signs, arguments))
            case Select(_, then, otherwise):
                return self.signs(then) | self.signs(otherwise)
            case Reduce(Monoid.SUM, _, _, body):
                return signs.plus([self.signs(body)] * 2)
        return ANY

    def _may_fail(self, term: Term) -> bool:
        """Whether a term may be infinite or NaN when the inputs are moderate."""
        match term:
            case Entry(var):
                return var in self._failing
            case Matrix():
                return True
            case Power(base, exponent):
                own = self.signs(base)
                if (exponent < 0 and 0 in own) or (exponent.denominator > 1 and -1 in own):
                    return True
            case Apply("log", (x,)):
                return self.signs(x) != POSITIVE or self.may_fail(x)
            case Apply("exp", (x,)) if self._is_shifted(term) or 1 not in self.signs(x):
                pass
            case Apply(function) if term.reads:
                if function in _GROWING or PRIMITIVES[function].domain:
                    return True
        return any(map(self.may_fail, term.children))
