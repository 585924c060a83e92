"""Slopes that are 0 by algebra, and the work that only they needed.

Softmax does not change when its row's maximum is taken off, so the slope in that maximum is 0. The
chain rule computes it all the same, and then looks for the place of the maximum to send it to.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

from symcat.compiler.passes.expansion import expanded
from symcat.ir.guards import opened, under
from symcat.ir.index import at_axes
from symcat.ir.program import Equation, Program
from symcat.ir.sharing import ordered
from symcat.ir.terms import (
    ONE,
    UNDEFINED,
    ZERO,
    Add,
    Entry,
    Monoid,
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Term,
    Test,
    mul,
    own_entry,
    rewrite,
    substitute,
    subterms,
    summed,
)
from symcat.ir.variables import Var

# A product of integer powers. A guard is a factor that is 1 or 0, and so its own square.
# Under a guard a divisor may be 0. So 1/0 counts as 0, and the power 0 stays: it says "not 0".
Monomial: TypeAlias = frozenset[tuple[Term, int]]
Polynomial: TypeAlias = Mapping[Monomial, Fraction]

_MOST_TERMS = 8  # of a polynomial; an array with more is not looked into
_DEPTH = 8  # of the definitions that are opened


def invariant(program: Program) -> Program:
    """An equal program, wherever this one is defined."""
    bodies = {step.var: step.body for step in program.steps if isinstance(step, Equation)}
    # What is sent to a place that the program itself computes: the slope in a maximum.
    slopes = {
        var
        for node in subterms(*bodies.values())
        if isinstance(node, Select) and any(x.var in bodies for x in node.condition.picks)
        for var in node.then.reads
    }
    algebra = _Algebra(bodies)
    zeros = {x for x in slopes if x in bodies and not algebra.form(x, _DEPTH)}

    def folded(term: Term) -> Term:
        is_zero = (
            (isinstance(term, Entry) and term.var in zeros)
            or (isinstance(term, Mul) and _vanishes(term))
            or (isinstance(term, Select) and term.then is term.otherwise is ZERO)
        )
        return ZERO if is_zero else term

    def rule(equation: Equation, times: int) -> Iterator[Equation]:
        var, body = equation.var, equation.body
        if not zeros.isdisjoint(body.reads) and (body := rewrite(body, folded)) is ZERO:
            zeros.update([var] * (not times))
        yield Equation(var, ZERO if var in zeros else body)

    return expanded(program, rule) if zeros else program


class _Algebra:
    """Expands terms through their definitions, but not through matrix products."""

    def __init__(self, bodies: Mapping[Var, Term]) -> None:
        self._bodies, self._forms = bodies, dict[Var, Polynomial]()

    def form(self, var: Var, depth: int) -> Polynomial:
        """An array's entry at its axes. It is fixed when first asked for, so all uses agree."""
        if var not in self._forms:
            body, own = self._bodies.get(var), own_entry(var)
            is_open = body is not None and depth and not _is_product(body)
            found = self._expanded(body, depth - 1) if body and is_open else None
            self._forms[var] = _atom(own) if found is None or len(found) > _MOST_TERMS else found
        return self._forms[var]

    def _expanded(self, term: Term, depth: int) -> Polynomial:
        match term:
            case Number(value):
                return {frozenset(): value} if value else {}
            case Entry(var, indices):
                at = at_axes(indices)
                return _total(
                    (_monomial((ordered(substitute(x, at)), n) for x, n in factors), c)
                    for factors, c in self.form(var, depth).items()
                )
            case Add(terms):
                return _total(item for x in terms for item in self._expanded(x, depth).items())
            case Mul():
                forms = [self._expanded(x, depth).items() for x in term.factors]
                if math.prod(map(len, forms)) <= _MOST_TERMS:
                    return _total(
                        (_monomial(x for m, _ in row for x in m), math.prod(c for _, c in row))
                        for row in itertools.product(*forms)
                    )
            case Power(_, 0):
                return self._expanded(ONE, depth)
            case Power(base, exponent) if exponent.denominator == 1:
                match [*self._expanded(base, depth).items()]:
                    case [(factors, c)] if not any(_is_guard(x) for x, _ in factors):
                        n = int(exponent)
                        return {_monomial((x, n * m) for x, m in factors): c**n}
            case Select(Test() as test, then, otherwise) if ZERO in (then, otherwise):
                guard = under([(test, otherwise is ZERO)], ONE)
                inner = self._expanded(then if otherwise is ZERO else otherwise, depth)
                return _total((_monomial([*m, (guard, 1)]), c) for m, c in inner.items())
            case Reduce(Monoid.SUM, _, size):
                letter, body = term.opened()
                parts = []
                for factors, c in self._expanded(body, depth).items():
                    inside = sorted((x**n for x, n in factors if letter in x.letters), key=repr)
                    total = ordered(summed(letter, size, mul(*inside)))
                    outside = [(x, n) for x, n in factors if letter not in x.letters]
                    parts.append((_monomial([*outside, (total, 1)]), c))
                return _total(parts)
        return _atom(ordered(term))


def _vanishes(product: Mul) -> bool:
    return product.factors[0] is ZERO and not {*UNDEFINED.children} <= {*product.factors}


def _is_product(term: Term) -> bool:
    ranges, _, body = opened(term)
    return bool(ranges) and not any(body.letters <= x.letters for x in body.children or [body])


def _is_guard(term: Term) -> bool:
    return isinstance(term, Select) and {term.then, term.otherwise} == {ZERO, ONE}


def _atom(term: Term) -> Polynomial:
    return {frozenset([(term, 1)]): Fraction(1)}


def _monomial(powers: Iterable[tuple[Term, int]]) -> Monomial:
    exponents = Counter[Term]()
    for factor, n in powers:
        exponents[factor] += n
    return frozenset((x, 1 if _is_guard(x) else n) for x, n in exponents.items())


def _total(terms: Iterable[tuple[Monomial, Any]]) -> Polynomial:
    total: dict[Monomial, Fraction] = {}
    for monomial, c in terms:
        total[monomial] = total.get(monomial, Fraction(0)) + c
    return {monomial: c for monomial, c in total.items() if c}
