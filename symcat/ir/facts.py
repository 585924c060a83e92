"""What follows from inequalities between indices, by Fourier–Motzkin elimination.

"Entailed" and "impossible" are certain. The opposite answers may only mean "not shown".

>>> from symcat.ir.index import axis
>>> i, n = axis(0), axis(1)
>>> facts = Facts().ranging(i, n)
>>> facts.entails(2 * n - (2 * i + 2)), facts.entails(n - (i + 2))
(True, False)
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

from symcat.ir.index import Factor, Index, Letter, Lookup, Pick, Product, Quotient, Shape, axes
from symcat.ir.samples import EVERYWHERE, satisfying

_MOST_ROWS = 600


@dataclass(frozen=True)
class Facts:
    """A conjunction of inequalities `index >= 0`."""

    known: frozenset[Index] = frozenset()

    def plus(self, *nonnegative: Index) -> Facts:
        return Facts(self.known.union(nonnegative))

    def ranging(self, index: Index, size: Index) -> Facts:
        return self.plus(index, size - index - 1)

    def over(self, shape: Shape) -> Facts:
        """With an equation's axes in range."""
        facts = self
        for index, size in zip(axes(len(shape)), shape, strict=True):
            facts = facts.ranging(index, size)
        return facts

    def entails(self, nonnegative: Index) -> bool:
        if nonnegative.is_constant:
            return nonnegative.constant >= 0
        if nonnegative in self.known:
            return True
        is_plausible = not self._samples & ~satisfying(nonnegative)
        return is_plausible and _refutes(self.known, -nonnegative - 1)

    @cached_property
    def _samples(self) -> int:
        return reduce(operator.and_, map(satisfying, self.known), EVERYWHERE)

    def entails_zero(self, index: Index) -> bool:
        return self.entails(index) and self.entails(-index)

    def excludes_zero(self, index: Index) -> bool:
        if index.is_constant:
            return index.constant != 0
        is_plausible = not self._samples & satisfying(index) & satisfying(-index)
        return is_plausible and _refutes(self.known | {index}, -index)

    def excludes(self, sizes: Mapping[Letter, int]) -> bool:
        """Whether one of the inequalities fails at these values."""
        return any(x.letters <= sizes.keys() and x.evaluate(sizes) < 0 for x in self.known)

    def within(self, index: Index, size: Index) -> bool:
        return self.entails(index) and self.entails(size - index - 1)


def tightened(nonnegative: Index) -> Index:
    """The same inequality over the integers, in lowest terms."""
    divisor = math.gcd(*(c for monomial, c in nonnegative.terms if monomial))
    if divisor <= 1:
        return nonnegative
    return Index((monomial, c // divisor) for monomial, c in nonnegative.terms)


@lru_cache(maxsize=1 << 14)
def _refutes(known: frozenset[Index], claim: Index) -> bool:
    """Whether no integers satisfy `claim >= 0` together with the known inequalities."""
    rows, unknowns, others = {claim}, {*claim.letters, *claim.picks}, set(known)
    while near := {x for x in others if x.letters & unknowns or not unknowns.isdisjoint(x.picks)}:
        rows |= near
        others -= near
        unknowns.update(*(row.letters for row in near), *(row.picks for row in near))
    rows |= _bounds(atom for row in rows for atom in row.atoms())
    return _impossible(rows) or (
        any(len(monomial) > 1 for row in rows for monomial, _ in row.terms)
        and _impossible(rows | _products(rows))
    )


def _bounds(atoms: Iterable[Factor]) -> set[Index]:
    """What atoms satisfy by their nature."""
    rows: set[Index] = set()
    for atom in set(atoms):
        value = Index.of(atom)
        match atom:
            case Letter() if atom.least is not None:
                rows.add(value - atom.least)
            case Lookup(_, table, _):
                rows |= {value - table.least, table.most - value}
            case Pick(below=below):
                rows |= {value, below - 1 - value} | _bounds(below.atoms())
            case Quotient(_, divisor, dividend):
                rest = dividend - divisor * value
                rows |= {rest, divisor - 1 - rest} | _bounds(dividend.atoms())
    return rows


def _products(rows: set[Index]) -> set[Index]:
    """Rows multiplied by sizes, which relate a product like `w*i` to `w*h`."""
    linear = [row for row in sorted(rows) if all(len(m) <= 1 for m, _ in row.terms)]
    pending = sorted({m for row in rows for m, _ in row.terms if len(m) > 1})
    seen, products = set(pending), set[Index]()
    while pending and len(products) < _MOST_ROWS // 4:
        monomial = pending.pop(0)
        for position, atom in enumerate(monomial):
            rest = monomial[:position] + monomial[position + 1 :]
            if not all(isinstance(size, Letter) and size.least is not None for size in rest):
                continue
            for row in linear:
                if atom in row.atoms():
                    products.add(product := row * Index([(rest, 1)]))
                    pending += [m for m, _ in product.terms if len(m) > 1 and m not in seen]
                    seen.update(pending)
    return products


def _impossible(inequalities: set[Index]) -> bool:
    """Eliminate one monomial after another, each as an integer unknown of its own."""
    monomials: list[Product] = sorted({m for row in inequalities for m, _ in row.terms} | {()})
    sparse = (dict(row.terms) for row in inequalities)
    rows = {tuple([row.get(m, 0) for m in monomials]) for row in sparse}
    while True:
        least: dict[tuple[int, ...], int] = {}
        for constant, *slopes in rows:
            divisor = math.gcd(*slopes)
            if divisor == 0 and constant < 0:
                return True
            if divisor:
                key = tuple(slope // divisor for slope in slopes)
                least[key] = min(constant // divisor, least.get(key, constant // divisor))
        if not least or len(least) > _MOST_ROWS:
            return False
        rows = {(constant, *slopes) for slopes, constant in least.items()}
        # Unit coefficients go first: eliminating them loses nothing over the integers.
        *_, k = min(
            (max(map(abs, column)), sum(c > 0 for c in column) * sum(c < 0 for c in column), k)
            for k, column in enumerate(zip(*rows, strict=True))
            if k and any(column)
        )
        rows = {row for row in rows if row[k] == 0} | {
            tuple(a * -upper[k] + b * lower[k] for a, b in zip(lower, upper, strict=True))
            for lower in rows
            if lower[k] > 0
            for upper in rows
            if upper[k] < 0
        }
