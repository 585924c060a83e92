"""The slope in a maximum that was subtracted only to keep exponentials in range.

In `exp(x - m) / Σ exp(x - m)` the slope in m is 0. Computed, it is rounding noise, which costs an
argmax and a scatter to deliver. Multiplying out its equation and the few that it reads shows that.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction

from symcat.compiler.passes.support import peeled
from symcat.compiler.patterns import collected
from symcat.ir.guards import under
from symcat.ir.index import Index, Letter, at_axes, fresh
from symcat.ir.program import Program
from symcat.ir.terms import (
    ONE,
    Add,
    Apply,
    Entry,
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Term,
    is_sum,
    mul,
    substitute,
    subterms,
    summed,
)
from symcat.ir.variables import Var

Monomial = frozenset[tuple[Term, int]]  # factors with their powers
Polynomial = dict[Monomial, Fraction]

_DEPTH = 5  # of the definitions that are multiplied out
_MOST = 32  # monomials in one product
_SUMMED = fresh()


def scattered_by_data(program: Program) -> set[Var]:
    """The arrays that are sent to places that the data choose, as the slope in a maximum is."""
    nodes = subterms(*program.definitions.values())
    deltas = (x for x in nodes if isinstance(x, Select) and x.condition.picks)
    return {x.then.var for x in deltas if isinstance(x.then, Entry)} - program.time_axes.keys()


def is_zero(var: Var, definitions: Mapping[Var, Term]) -> bool:
    """Whether an array is seen to be 0 wherever it is defined."""
    opened, level = dict[Var, Term](), [var]
    for _ in range(_DEPTH):
        # Only rows: a product of matrices is left closed.
        bodies = {x: definitions[x] for x in level if x in definitions and x not in opened}
        bodies = {x: body for x, body in bodies.items() if _rank(x, body) <= _rank(var, ONE) + 1}
        opened |= bodies
        level = [x for body in bodies.values() for x in body.reads]
    nodes = subterms(*opened.values())
    if var not in opened or not any(isinstance(x, Apply) and x.function == "exp" for x in nodes):
        return False
    return not _Expansion(opened).of(opened.pop(var))


def _rank(var: Var, body: Term) -> int:
    sizes = [*var.shape, *(x.size for x in subterms(body) if isinstance(x, Reduce))]
    return sum(int(size) > 1 for size in sizes)


class _Expansion:
    """A guard is a factor that is 0 or 1. Whatever cannot be multiplied out is a factor too."""

    def __init__(self, definitions: dict[Var, Term]) -> None:
        self._definitions, self._open = definitions, set[Var]()
        self._order: dict[Term, int] = {}

    def of(self, term: Term) -> Polynomial:
        found: Polynomial | None = None
        match term:
            case Number(value):
                return collected([(frozenset(), value)])
            case Entry(var, indices) if var in self._definitions and var not in self._open:
                self._open.add(var)  # a recurrence reads itself
                found = self.of(substitute(self._definitions[var], at_axes(indices)))
                self._open.remove(var)
            case Add(terms):
                return collected(item for summand in terms for item in self.of(summand).items())
            case Mul(factors):
                found = _product(map(self.of, factors))
            case Power(base, p) if p.denominator == 1 and len(inner := self.of(base)) == 1:
                ((monomial, c),) = inner.items()
                found = {frozenset((x, n * int(p)) for x, n in monomial): c ** int(p)}
            case Select() if (parts := peeled(term))[0]:
                guards = (_factor(under([branch], ONE)) for branch in parts[0])
                found = _product([*guards, self.of(parts[1])])
            case Reduce(_, letter, size, body) if is_sum(term):
                if int(size) == 1:
                    return self.of(substitute(body, {letter: Index()}))
                letter, body = term.opened()
                return collected((self._sum(m, letter, size), c) for m, c in self.of(body).items())
        return _factor(term) if found is None else found

    def _sum(self, monomial: Monomial, letter: Letter, size: Index) -> Monomial:
        """With the factors that hold the letter made one, written in a fixed order."""
        inside = {(x, n) for x, n in monomial if letter in x.letters}
        common = {letter: Index.of(_SUMMED)}
        powers = [substitute(x, common) ** n for x, n in inside]
        powers.sort(key=lambda x: self._order.setdefault(x, len(self._order)))
        return _times(monomial - inside, frozenset([(summed(_SUMMED, size, mul(*powers)), 1)]))


def _factor(term: Term) -> Polynomial:
    return {frozenset([(term, 1)]): Fraction(1)}


def _times(first: Monomial, second: Monomial) -> Monomial:
    powers = Counter(dict(first))
    powers.update(dict(second))
    return frozenset((x, 1 if peeled(x)[1] is ONE else n) for x, n in powers.items() if n)


def _product(factors: Iterable[Polynomial]) -> Polynomial | None:
    product: Polynomial = {frozenset(): Fraction(1)}
    for factor in factors:
        if len(product) * len(factor) > _MOST:
            return None
        product = collected(
            (_times(m, n), c * d) for m, c in product.items() for n, d in factor.items()
        )
    return product
