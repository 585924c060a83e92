"""Rational functions with rational coefficients, over atoms that stand for real numbers."""

from __future__ import annotations

import math
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter
from symcat.ir.signs import ANY, NONZERO, Signs, times
from symcat.ir.variables import Var
from symcat.prover.trusted.normal import polynomials
from symcat.prover.trusted.normal.polynomials import UNIT, Monomial, Polynomial
from symcat.prover.trusted.normal.signs import polynomial_signs

HIGHEST_POWER = 10_000
_RELATIONS = {"sin": "sin² + cos² = 1", "parity": "(−1)² = 1"}


class Undefined(Exception):
    """The term is defined at no point of the current case."""


class Atom:
    """A function `head` of some values and indices. Within a ring, equal atoms are one object.

    `signs` are those it can have, and `total` says that it is defined everywhere. An atom with a
    `cap` (k, value) satisfies atom**k = value. `bound` are the letters that it binds.
    """

    signs: Signs = ANY
    cap: tuple[int, Rational] | None = None

    def __init__(
        self,
        serial: int,
        head: tuple[Any, ...],
        values: tuple[Rational, ...],
        indices: tuple[Index, ...],
        bound: tuple[Letter, ...],
    ) -> None:
        self.serial, self.head, self.values, self.indices = serial, head, values, indices
        self.kind: str = head[0]
        self.bound = bound
        inner = [atom for value in values for atom in value.atoms]
        parts: list[Atom | Index] = [*inner, *indices]
        self.letters: frozenset[Letter] = frozenset().union(*(p.letters for p in parts)) - {*bound}
        own = frozenset(part for part in head if isinstance(part, Var))
        own |= {pick.var for index in indices for pick in index.picks}
        self.variables: frozenset[Var] = own.union(*(atom.variables for atom in inner))
        self.total: bool = all(value.total for value in values)
        self.height: int = max([0, *(atom.height for atom in inner)]) + bool(bound)
        # The skeleton ignores indices, so an order by skeletons survives renaming them.
        self.skeleton: int = 0
        self.slots: dict[Index, tuple[int, int]] = {}

    def __lt__(self, other: Atom) -> bool:
        return self.serial < other.serial

    def __repr__(self) -> str:
        name = " ".join(str(getattr(part, "name", part)) for part in self.head)
        return f"{name}({', '.join(map(repr, self.values + self.indices))})"


class Ring:
    """The atoms of one proof, its budget, and the names of the identities that it has used."""

    def __init__(self, budget: Budget, facts: Facts) -> None:
        self.budget, self.facts = budget, facts
        self.uses: dict[str, None] = {}
        self.memo: dict[Hashable, Any] = {}
        self._atoms: dict[Hashable, Atom] = {}
        self._serials: dict[Hashable, int] = {}
        self.zero, self.one = self.constant(0), self.constant(1)

    def constant(self, value: Fraction | int) -> Rational:
        return Rational(self, {(): Fraction(value)} if value else {}, UNIT)

    def serial(self, thing: Hashable) -> int:
        """A number for anything, fixed at first sight: an arbitrary but stable order."""
        return self._serials.setdefault(thing, len(self._serials))

    def atom(
        self,
        head: tuple[Any, ...],
        values: tuple[Rational, ...] = (),
        indices: tuple[Index, ...] = (),
        *,
        bound: tuple[Letter, ...] = (),
        signs: Signs = ANY,
        total: bool = True,
        symmetric: bool = False,
    ) -> Atom:
        """The order of a `symmetric` atom's indices is immaterial."""
        indices = tuple(sorted(indices)) if symmetric else indices
        if (key := (head, values, indices, bound)) not in self._atoms:
            self.budget.spend(10)
            atom = self._atoms[key] = Atom(len(self._atoms), head, values, indices, bound)
            atom.signs, atom.total = signs, atom.total and total
            label = (zlib.crc32(head[0].encode()), 0 if bound else self.serial(head))
            atom.skeleton = hash((*label, *(value.skeleton for value in values)))
            for position, index in enumerate(() if bound else indices):
                path = hash((atom.skeleton, 0 if symmetric else position))
                _offer(atom.slots, index, (head[0] in ("count", "parity"), path))
            for position, value in enumerate(values):
                for index, (rank, path) in value.slots().items():
                    if index.letters.isdisjoint(bound):
                        _offer(atom.slots, index, (rank, hash((atom.skeleton, position, path))))
        return self._atoms[key]

    def of(self, atom: Atom, exponent: Fraction | int = 1) -> Rational:
        """A power of an atom."""
        monomial: Polynomial = {((atom, abs(exponent)),): Fraction(1)} if exponent else UNIT
        return self.ratio(monomial, UNIT) if exponent >= 0 else self.ratio(UNIT, monomial)

    def ratio(self, top: Polynomial, bottom: Polynomial = UNIT) -> Rational:
        """A quotient in lowest terms, with the atoms' own relations applied."""
        if not bottom:
            raise Undefined
        if any(_over_cap(monomial) for side in (top, bottom) for monomial in side):
            return self._capped(top) / self._capped(bottom)
        if not top or bottom == UNIT:
            return Rational(self, top, UNIT)
        top, bottom = polynomials.cancelled(top, bottom, self.budget)
        if spare := [(a, a.cap[0] - e) for a, e in polynomials.content(bottom) if a.cap]:
            # A root in a denominator is not zero, so it can be cleared: 1/√p is √p/p.
            factor = {tuple(spare): Fraction(1)}
            return self.ratio(*(polynomials.product(p, factor, self.budget) for p in (top, bottom)))
        scale = 1 / polynomials.leading(bottom)
        return Rational(self, polynomials.scaled(top, scale), polynomials.scaled(bottom, scale))

    def _capped(self, polynomial: Polynomial) -> Rational:
        terms = []
        for monomial, coefficient in polynomial.items():
            kept, factors = [], []
            for atom, exponent in monomial:
                if atom.cap and exponent >= atom.cap[0]:
                    whole, exponent = divmod(exponent, atom.cap[0])
                    factors.append(atom.cap[1] ** int(whole))
                    self.uses[_RELATIONS.get(atom.kind, "(√x)² = x")] = None
                if exponent:
                    kept.append((atom, exponent))
            terms.append(self.product([Rational(self, {tuple(kept): coefficient}, UNIT), *factors]))
        return self.sum(terms)

    def sum(self, terms: Iterable[Rational]) -> Rational:
        groups: dict[Hashable, list[Rational]] = {}
        for term in terms:
            self.budget.spend(len(term.top))
            groups.setdefault(frozenset(term.bottom.items()), []).append(term)
        sums = [
            self.ratio(polynomials.total(term.top for term in group), group[0].bottom)
            if len(group) > 1
            else group[0]
            for group in groups.values()
        ]
        return reduce(self._add, sums) if sums else self.zero

    def _add(self, a: Rational, b: Rational) -> Rational:
        left, right = polynomials.cancelled(a.bottom, b.bottom, self.budget)
        tops = [polynomials.product(*pair, self.budget) for pair in ((a.top, right), (b.top, left))]
        return self.ratio(
            polynomials.total(tops), polynomials.product(a.bottom, right, self.budget)
        )

    def product(self, factors: Iterable[Rational]) -> Rational:
        return reduce(Rational.__mul__, factors, self.one)


def _over_cap(monomial: Monomial) -> bool:
    return any(atom.cap and exponent >= atom.cap[0] for atom, exponent in monomial)


def _offer(slots: dict[Index, tuple[int, int]], index: Index, key: tuple[int, int]) -> None:
    if index.letters:
        slots[index] = min(key, slots.get(index, key))


class Rational:
    """`top / bottom` in lowest terms, with a monic denominator."""

    __slots__ = ("_atoms", "_hash", "bottom", "ring", "top")

    def __init__(self, ring: Ring, top: Polynomial, bottom: Polynomial) -> None:
        self.ring, self.top, self.bottom = ring, top, bottom
        self._hash: int | None = None
        self._atoms: tuple[Atom, ...] | None = None

    @property
    def atoms(self) -> tuple[Atom, ...]:
        if self._atoms is None:
            self._atoms = tuple(polynomials.atoms(self.top, self.bottom))
        return self._atoms

    @property
    def letters(self) -> frozenset[Letter]:
        return frozenset[Letter]().union(*(atom.letters for atom in self.atoms))

    @property
    def variables(self) -> frozenset[Var]:
        return frozenset[Var]().union(*(atom.variables for atom in self.atoms))

    @property
    def total(self) -> bool:
        """Whether it is defined at every point, whatever the case."""
        return polynomial_signs(self.bottom) <= NONZERO and all(atom.total for atom in self.atoms)

    @property
    def constant(self) -> Fraction | None:
        return None if self.atoms else self.top.get((), Fraction(0))

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is just one."""
        if len(self.atoms) == 1 and self.bottom == UNIT and self.top == {((self.atoms[0], 1),): 1}:
            return self.atoms[0]
        return None

    @property
    def index(self) -> Index | None:
        """The index that this counts, if it is one."""
        whole = all(c.denominator == 1 for c in self.top.values())
        if not whole or self.bottom != UNIT or any(x.kind != "count" for x in self.atoms):
            return None
        powers = ((c, [x.indices[0] for x, k in m for _ in range(k)]) for m, c in self.top.items())
        return sum((math.prod(factors, start=Index.of(int(c))) for c, factors in powers), Index())

    @property
    def signs(self) -> Signs:
        """Those that it can have, whatever the case."""
        return times(map(polynomial_signs, (self.top, self.bottom)))

    @property
    def skeleton(self) -> int:
        sides = (sorted(map(polynomials.skeleton, side)) for side in (self.top, self.bottom))
        return hash(tuple(map(tuple, sides)))

    def slots(self) -> dict[Index, tuple[int, int]]:
        """The indices that occur within, each with a key for its place that renaming keeps."""
        slots: dict[Index, tuple[int, int]] = {}
        for side, polynomial in enumerate((self.top, self.bottom)):
            for monomial in polynomial:
                for atom, exponent in monomial:
                    for index, (rank, path) in atom.slots.items():
                        _offer(slots, index, (rank, hash((path, side, exponent))))
        return slots

    def monic(self) -> tuple[Fraction, Rational]:
        """A constant, and the multiple of this whose leading coefficient is 1."""
        scale = polynomials.leading(self.top) if self.top else Fraction(1)
        return scale, self * (1 / scale)

    def replaced(self, values: Mapping[Atom, Any]) -> Rational:
        """With some atoms replaced. Each value is a function from an exponent to that power."""
        ring = self.ring

        def side(polynomial: Polynomial) -> Rational:
            return ring.sum(
                ring.product(
                    [Rational(ring, {tuple(p for p in monomial if p[0] not in values): c}, UNIT)]
                    + [values[atom](exponent) for atom, exponent in monomial if atom in values]
                )
                for monomial, c in polynomial.items()
            )

        return side(self.top) / side(self.bottom)

    def __add__(self, other: Rational | int) -> Rational:
        return self.ring.sum([self, self.ring.constant(other) if isinstance(other, int) else other])

    def __neg__(self) -> Rational:
        return self * -1

    def __sub__(self, other: Rational | int) -> Rational:
        return self + -other

    def __mul__(self, other: Rational | Fraction | int) -> Rational:
        ring = self.ring
        if not isinstance(other, Rational):
            return (
                Rational(ring, polynomials.scaled(self.top, other), self.bottom)
                if other
                else ring.zero
            )
        if self is ring.one or other is ring.one:
            return other if self is ring.one else self
        top = polynomials.product(self.top, other.top, ring.budget)
        return ring.ratio(top, polynomials.product(self.bottom, other.bottom, ring.budget))

    def __truediv__(self, other: Rational) -> Rational:
        return self if other.constant == 1 else self * self.ring.ratio(other.bottom, other.top)

    def __pow__(self, exponent: int) -> Rational:
        if abs(exponent) > HIGHEST_POWER:
            raise Exhausted(f"a power is higher than {HIGHEST_POWER}")
        if exponent < 0:
            return (self.ring.one / self) ** -exponent
        if exponent <= 1:
            return self if exponent else self.ring.one
        half = self ** (exponent // 2)
        return half * half * self ** (exponent % 2)

    def __bool__(self) -> bool:
        return bool(self.top)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rational) and (self.top, self.bottom) == (other.top, other.bottom)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((frozenset(self.top.items()), frozenset(self.bottom.items())))
        return self._hash

    def __repr__(self) -> str:
        top, bottom = (
            " + ".join("*".join([str(c), *(f"{a}^{e}" for a, e in m)]) for m, c in side.items())
            for side in (self.top, self.bottom)
        )
        return (top or "0") if self.bottom == UNIT else f"({top})/({bottom})"


def within(value: Rational) -> Iterator[Atom]:
    """Its atoms, and theirs."""
    pending, seen = list(value.atoms), set(value.atoms)
    for atom in pending:
        yield atom
        pending += (new := [x for inner in atom.values for x in inner.atoms if x not in seen])
        seen.update(new)
