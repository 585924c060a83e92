"""A term that grows like an exponential, written as `mantissa * exp(exponent)`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from symcat.compiler.passes.cancel import LARGE
from symcat.compiler.passes.support import Guards, joined, moved
from symcat.compiler.patterns import collected
from symcat.ir.guards import under
from symcat.ir.index import Index, at_axes
from symcat.ir.primitives import exp, log, positive
from symcat.ir.terms import ONE, ZERO, Add, Apply, Mul, Number, Term, apply, mul, select, substitute
from symcat.ir.variables import Var

Linear = dict[Term, Fraction]  # a sum of terms, each with its coefficient

EXPONENTIALS = {"exp", "expm1", "sinh", "cosh", "pow"}  # the functions that `exponential` knows


@dataclass(frozen=True)
class Scaled:
    """`mantissa * exp(exponent)` within the guards, and 0 elsewhere.

    `degree` counts the exponentials in the numerator less those in the denominator. Outside the
    `support` the mantissa is 0, and the exponential may overflow. `weights` are the variables that
    scale or switch the exponentials. One that `is_mixed` has summands of other kinds, and is used
    only as a denominator or under a logarithm.
    """

    mantissa: Term
    exponent: Linear
    degree: Fraction
    guards: Guards = ()
    support: Guards = ()
    weights: frozenset[Var] = frozenset()
    is_mixed: bool = False

    @property
    def branches(self) -> Guards:
        return joined([self.guards, self.support])

    @property
    def whole(self) -> Term:
        """The mantissa, with its guards."""
        return under(self.guards, self.mantissa)

    def at(self, indices: Sequence[Index]) -> Scaled:
        place = at_axes(indices)
        return replace(
            self,
            mantissa=substitute(self.mantissa, place),
            exponent=collected((substitute(t, place), c) for t, c in self.exponent.items()),
            guards=moved(self.guards, place),
            support=moved(self.support, place),
        )

    def guarded(self, branches: Guards) -> Scaled:
        weights = self.weights.union(*(condition.reads for condition, _ in branches))
        return replace(self, guards=joined([branches, self.guards]), weights=weights)


def exponential(term: Apply) -> Scaled | None:
    """The scaled form of a function that grows like an exponential."""
    one = Fraction(1)
    match term.function, term.arguments:
        case "exp", (x,):
            return Scaled(ONE, linear(x), one)
        case "pow", (Number(value) as base, x) if value > 1:
            return Scaled(ONE, linear(x * log(base)), one)
        case "expm1", (x,):
            mantissa = select(positive(x), -apply("expm1", -x), term)
            return Scaled(mantissa, {apply("max", ZERO, x): one}, one)
        case "cosh", (x,):
            return Scaled((1 + exp(-2 * apply("abs", x))) / 2, {apply("abs", x): one}, one)
        case "sinh", (x,):
            mantissa = apply("tanh", x) * (1 + exp(-2 * apply("abs", x))) / 2
            return Scaled(mantissa, {apply("abs", x): one}, one)
    return None


def linear(term: Term) -> Linear:
    """A large multiple of a sum stays whole, so that the sum cancels before it is scaled."""
    match term:
        case Add(terms):
            return combined((1, linear(summand)) for summand in terms)
        case Mul((Number(value), Add() as inner)) if abs(value) >= LARGE:
            return {inner: value}
        case Mul((Number(value), *rest)):
            return combined([(value, linear(mul(*rest)))])
    return {} if term is ZERO else {term: Fraction(1)}


def combined(multiples: Iterable[tuple[Fraction | int, Linear]]) -> Linear:
    return collected((term, scale * c) for scale, form in multiples for term, c in form.items())
