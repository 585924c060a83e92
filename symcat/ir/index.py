"""Sizes and indices: integer polynomials in letters.

An index is affine in the running letters, but its coefficients may be sizes, as in `w*i + j`.

>>> i, j = axis(0), axis(1)
>>> (2 * i + j).substitute({Letter("axis", 1): i + 3})
3*axis0 + 3
>>> (4 * i + 6) // 2
2*axis0 + 3
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias


class Letter(NamedTuple):
    """An integer variable.

    `kind` is "axis" for an equation's own indices, "bound" for those of sums, "fresh" for a bound
    one while its sum is open, and "given" for a user's symbol: a size, or a free index.
    """

    kind: str
    number: int = 0
    name: str = ""
    tag: str = ""  # tells apart symbols of one name, so that ordering never reaches `symbol`
    symbol: Any = None

    @property
    def least(self) -> int | None:
        """The lower bound that the user's symbol declares."""
        if self.symbol is None or not self.symbol.is_nonnegative:
            return None
        return 1 if self.symbol.is_positive else 0

    def __repr__(self) -> str:
        return self.name or f"{self.kind}{self.number}"


class Table(tuple[int, ...]):
    """A fixed list of integers, such as the sources of a sparse layer's connections."""

    def __new__(cls, values: Iterable[int], name: str = "table") -> Table:
        return super().__new__(cls, values)

    def __init__(self, values: Iterable[int], name: str = "table") -> None:
        self.name, self.least, self.most = name, min(self), max(self)
        self._hash = super().__hash__()

    def __hash__(self) -> int:
        return self._hash

    def at(self, position: Index) -> Index:
        """The entry at a position, which the caller keeps in range."""
        if position.is_constant and 0 <= position.constant < len(self):
            return Index.of(self[position.constant])
        return Index.of(Lookup("lookup", self, position))


class Lookup(NamedTuple):
    """`table[position]`."""

    kind: str
    table: Table
    position: Index

    def __repr__(self) -> str:
        return f"{self.table.name}[{self.position}]"


class Quotient(NamedTuple):
    """`dividend // divisor`, rounded down."""

    kind: str
    divisor: int
    dividend: Index

    def __repr__(self) -> str:
        return f"(({self.dividend}) // {self.divisor})"


class Pick(NamedTuple):
    """`var[at]`, an entry of an array of integers. It is at least 0, and less than `below`."""

    kind: str
    at: tuple[Index, ...]
    below: Index
    var: Any

    def __repr__(self) -> str:
        return f"{self.var}{list(self.at) or ''}"


Factor: TypeAlias = Letter | Lookup | Quotient | Pick
OnPick: TypeAlias = Callable[[Pick], "Index"]
Picked: TypeAlias = Callable[[Pick], int]
Product: TypeAlias = tuple[Factor, ...]


class Index:
    """A polynomial with integer coefficients. `terms` is sorted, so equal values compare equal."""

    __slots__ = ("_hash", "letters", "picks", "terms")

    def __init__(self, terms: Iterable[tuple[Product, int]] = ()) -> None:
        merged: dict[Product, int] = {}
        for monomial, coefficient in terms:
            merged[monomial] = merged.get(monomial, 0) + coefficient
        self.terms = tuple(sorted([item for item in merged.items() if item[1]]))
        atoms = [atom for monomial, _ in self.terms for atom in monomial]
        self.letters: frozenset[Letter] = frozenset([x for x in atoms if isinstance(x, Letter)])
        self.picks: tuple[Pick, ...] = ()  # those within other atoms are included, and come first
        for atom in atoms:
            if not isinstance(atom, Letter):
                self.letters |= _letters(atom)
                self.picks += tuple(_picks(atom))
        self._hash = hash(self.terms)

    @staticmethod
    def of(value: Index | Factor | int) -> Index:
        if isinstance(value, Index):
            return value
        return _plain(value) if isinstance(value, int | Letter) else Index([((value,), 1)])

    def atoms(self) -> Iterator[Factor]:
        return (atom for monomial, _ in self.terms for atom in monomial)

    @property
    def is_constant(self) -> bool:
        return not self.terms or not self.terms[-1][0]

    @property
    def constant(self) -> int:
        """The constant term."""
        return self.terms[0][1] if self.terms and not self.terms[0][0] else 0

    @property
    def letter(self) -> Letter | None:
        """The letter that this index is, if it is just a letter."""
        match self.terms:
            case [([Letter() as letter], 1)]:
                return letter
        return None

    def __int__(self) -> int:
        if not self.is_constant:
            raise ValueError(f"{self} is symbolic")
        return self.constant

    def linear(self, letter: Letter) -> tuple[Index, Index] | None:
        """(a, b) with self = a*letter + b and neither holding the letter, if there are such."""
        slope, rest = [], []
        for monomial, coefficient in self.terms:
            holders = [atom for atom in monomial if letter in _letters(atom)]
            if not holders:
                rest.append((monomial, coefficient))
            elif holders == [letter]:
                slope.append((tuple(atom for atom in monomial if atom != letter), coefficient))
            else:
                return None
        return Index(slope), Index(rest)

    def solve(self, letter: Letter) -> Index | None:
        """The letter's value where this index is 0, if its coefficient is 1 or -1."""
        parts = self.linear(letter)
        if parts is None or not parts[0].is_constant or abs(parts[0].constant) != 1:
            return None
        return parts[1] * -parts[0].constant

    def substitute(self, values: Mapping[Letter, Index]) -> Index:
        if not any(letter in values for letter in self.letters):
            return self
        if (letter := self.letter) is not None:
            return values[letter]

        def change(atom: Factor) -> Index:
            if isinstance(atom, Letter):
                return values[atom] if atom in values else Index.of(atom)
            return _over(atom, lambda index: index.substitute(values))

        return self.mapped(change)

    def repicked(self, rule: OnPick) -> Index:
        """With a rule applied to each pick, inner ones first."""

        def change(atom: Factor) -> Index:
            if isinstance(atom, Pick):
                return rule(atom._replace(at=tuple(index.repicked(rule) for index in atom.at)))
            if isinstance(atom, Letter):
                return Index.of(atom)
            return _over(atom, lambda index: index.repicked(rule))

        return self.mapped(change) if self.picks else self

    def mapped(self, change: Callable[[Factor], Index]) -> Index:
        """With each atom changed."""
        terms: list[tuple[Product, int]] = []
        for monomial, coefficient in self.terms:
            product = reduce(Index.__mul__, map(change, monomial)).terms if monomial else [((), 1)]
            terms += [(m, c * coefficient) for m, c in product]
        return Index(terms)

    def evaluate(self, values: Mapping[Letter, int], picked: Picked | None = None) -> int:
        """`picked` gives the value of each pick."""
        total = 0
        for monomial, coefficient in self.terms:
            for atom in monomial:
                coefficient *= _evaluate(atom, values, picked)
            total += coefficient
        return total

    def __add__(self, other: Index | int) -> Index:
        terms = Index.of(other).terms
        return Index(self.terms + terms) if terms else self

    def __mul__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return self if other == 1 else Index((m, c * other) for m, c in self.terms)
        return Index((tuple(sorted(m + n)), c * d) for m, c in self.terms for n, d in other.terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        return Index([*self.terms, *((m, -c) for m, c in Index.of(other).terms)])

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __floordiv__(self, divisor: int) -> Index:
        """Division by a positive integer. Whole multiples and common factors are taken out."""
        whole = Index((monomial, c // divisor) for monomial, c in self.terms)
        if (rest := self - whole * divisor).is_constant:
            return whole
        common = math.gcd(divisor, *(c for monomial, c in rest.terms if monomial))
        rest = Index((monomial, c // common) for monomial, c in rest.terms)
        return whole + Index.of(Quotient("quotient", divisor // common, rest))

    def __mod__(self, divisor: int) -> Index:
        return self - (self // divisor) * divisor

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Index) and self.terms == other.terms)

    def __lt__(self, other: Index) -> bool:
        """An arbitrary total order, for sorting. `Facts` compares values."""
        return self.terms < other.terms

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.terms,)

    def __repr__(self) -> str:
        parts = []
        for monomial, c in sorted(self.terms, key=lambda term: (not term[0], term[1] < 0)):
            factors = [str(abs(c))] if abs(c) != 1 or not monomial else []
            parts.append(("- " if c < 0 else "+ ") + "*".join(factors + list(map(repr, monomial))))
        text = " ".join(parts) or "+ 0"
        return text[2:] if text[0] == "+" else "-" + text[2:]


Shape: TypeAlias = tuple[Index, ...]
_serials = itertools.count()


@lru_cache(maxsize=1024)
def _plain(value: Letter | int) -> Index:
    return Index([((), value)] if isinstance(value, int) else [((value,), 1)])


def axis(number: int) -> Index:
    """An equation's own index along one axis."""
    return Index.of(Letter("axis", number))


def axes(rank: int) -> tuple[Index, ...]:
    return tuple(axis(number) for number in range(rank))


def at_axes(indices: Iterable[Index]) -> dict[Letter, Index]:
    """The substitution that reads an equation at these indices."""
    return {Letter("axis", number): index for number, index in enumerate(indices)}


def fresh() -> Letter:
    """A letter that occurs nowhere yet."""
    return Letter("fresh", next(_serials))


def position(at: Iterable[Index], shape: Shape) -> Index:
    """Where an entry is among all, if the last axis runs fastest."""
    return sum((index * volume(shape[k + 1 :]) for k, index in enumerate(at)), Index())


def volume(shape: Shape) -> Index:
    return math.prod(shape, start=Index.of(1))


def _inner(atom: Lookup | Quotient | Pick) -> tuple[Index, ...]:
    return (*atom.at, atom.below) if isinstance(atom, Pick) else (atom[2],)


def _letters(atom: Factor) -> frozenset[Letter]:
    if isinstance(atom, Letter):
        return frozenset([atom])
    return frozenset[Letter]().union(*(index.letters for index in _inner(atom)))


def _picks(atom: Lookup | Quotient | Pick) -> list[Pick]:
    found = [pick for index in _inner(atom) for pick in index.picks]
    return [*found, atom] if isinstance(atom, Pick) else found


def _over(atom: Lookup | Quotient | Pick, change: Callable[[Index], Index]) -> Index:
    """The same kind of atom over changed indices."""
    if isinstance(atom, Pick):
        return Index.of(atom._replace(at=tuple(map(change, atom.at)), below=change(atom.below)))
    if isinstance(atom, Lookup):
        return atom.table.at(change(atom.position))
    return change(atom.dividend) // atom.divisor


def _evaluate(atom: Factor, values: Mapping[Letter, int], picked: Picked | None) -> int:
    if isinstance(atom, Letter):
        return values[atom]
    if isinstance(atom, Lookup):
        if (place := atom.position.evaluate(values, picked)) < 0:
            raise IndexError(place)
        return atom.table[place]
    if isinstance(atom, Pick):
        if picked is None:
            raise ValueError(f"{atom} depends on the data")
        return picked(atom)
    return atom.dividend.evaluate(values, picked) // atom.divisor
