"""Cases: regions in which every condition met so far has one answer.

A question that a case cannot answer raises `Split`. Whoever owns the letters in it, a sum or the
top of the proof, asks again in each smaller case. So an inactive branch is never looked at.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal

from symcat.ir.deltas import solutions
from symcat.ir.facts import Facts, tightened
from symcat.ir.index import Index, Letter
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.signs import ANY, NIL, NONNEGATIVE, NONZERO, Signs, raised, sign, times
from symcat.ir.terms import vanishes
from symcat.prover.trusted.normal import polynomials
from symcat.prover.trusted.normal.rational import Rational, Ring, Undefined
from symcat.prover.trusted.normal.signs import consistent, monomial_signs, polynomial_signs

_HIGHEST_ROOT = 4
QUOTIENT = "quotient of "


@dataclass(frozen=True)
class IndexLiteral:
    """`index >= 0`, `index == 0` or `index != 0`."""

    relation: Literal[">=", "==", "!="]
    index: Index

    @property
    def letters(self) -> frozenset[Letter]:
        return self.index.letters

    def negated(self) -> IndexLiteral:
        if self.relation == ">=":
            return IndexLiteral(">=", -self.index - 1)
        return IndexLiteral("!=" if self.relation == "==" else "==", self.index)


@dataclass(frozen=True)
class SignLiteral:
    """The value has one of these signs."""

    value: Rational
    signs: Signs

    @property
    def letters(self) -> frozenset[Letter]:
        return self.value.letters


AnyLiteral = IndexLiteral | SignLiteral


class Split(Exception):
    """The case must be divided: by a condition on indices, or by the signs of a value.

    A `weak` split asks only whether the value is positive. The literal's signs are those that are
    possible `within` one case; a wider case that is split instead must find its own.
    """

    def __init__(
        self, literal: AnyLiteral, *, weak: bool = False, within: Case | None = None
    ) -> None:
        self.literal, self.weak, self.within = literal, weak, within

    def of(self, case: Case) -> Split:
        """The same question, about all of a case."""
        if isinstance(self.literal, IndexLiteral) or case is self.within:
            return self
        value = self.literal.value
        return Split(SignLiteral(value, case.signs(value)), weak=self.weak, within=case)

    def branches(self) -> Iterator[AnyLiteral]:
        if isinstance(self.literal, IndexLiteral):
            yield from (self.literal, self.literal.negated())
        else:
            for group in ({-1, 0}, {1}) if self.weak else ({-1}, {1}, {0}):
                if signs := self.literal.signs & group:
                    yield SignLiteral(self.literal.value, signs)


class Remainders(Split):
    """A split by a letter's remainder: it is `divisor * q + r` for a new letter q."""

    def __init__(self, letter: Letter, divisor: int) -> None:
        quotient = Index.of(Letter("given", letter.number + 1, f"{letter}'", QUOTIENT + letter.tag))
        super().__init__(IndexLiteral("==", Index.of(letter) - quotient * divisor))
        self._rows = [Index.of(letter) - quotient * divisor - r for r in range(divisor)]

    def branches(self) -> Iterator[AnyLiteral]:
        return (IndexLiteral("==", row) for row in self._rows)


class Defining(Split):
    """A split with one branch: a literal that holds by the definition of a new letter."""

    def branches(self) -> Iterator[AnyLiteral]:
        yield self.literal


@dataclass(frozen=True, eq=False)
class Case:
    """`solved` gives the letters that equal other indices here, and `known` the signs of values.

    `levels` are the letters of the sums that are open, and `outer` is the case around the last.
    """

    facts: Facts
    solved: Mapping[Letter, Index] = field(default_factory=dict)
    unequal: tuple[Index, ...] = ()
    known: tuple[SignLiteral, ...] = ()
    levels: tuple[Letter, ...] = ()
    outer: Case | None = None
    memo: dict[Any, Any] = field(default_factory=dict)

    def index(self, index: Index) -> Index:
        return index.substitute(self.solved)

    def assuming(self, *literals: AnyLiteral) -> Case:
        case = replace(self, memo={})
        for literal in literals:
            if isinstance(literal, SignLiteral):
                case = replace(case, known=(*case.known, literal))
            elif literal.relation == "!=":
                case = replace(case, unequal=(*case.unequal, case.index(literal.index)))
            else:
                index = case.index(literal.index)
                rows = [index] if literal.relation == ">=" else [index, -index]
                case = replace(case, facts=case.facts.plus(*rows))
        return case._solving() if any(isinstance(x, IndexLiteral) for x in literals) else case

    def _solving(self) -> Case:
        """Replace each letter that the facts pin down, so that equal indices look alike."""
        facts = self.facts
        for index in self.unequal:
            facts = facts.plus(*(side - 1 for side in (index, -index) if facts.entails(side)))
        sizes = {x for row in facts.known for x in row.letters if x.least is not None}
        rows = facts.known | {Index.of(size) - (size.least or 0) for size in sizes}
        for row in sorted(row for row in rows if not row.is_constant):
            if not facts.entails(-row):
                continue
            inward = sorted(row.letters, key=_inwardness, reverse=True)
            for _, letter, value in solutions([vanishes(row)], inward):
                change = {letter: value}
                solved = {x: index.substitute(change) for x, index in self.solved.items()}
                return replace(
                    self,
                    facts=Facts(frozenset(other.substitute(change) for other in rows)),
                    solved=solved | change,
                    unequal=tuple(index.substitute(change) for index in self.unequal),
                )._solving()
        return replace(self, facts=facts)

    def truth(self, literal: IndexLiteral) -> bool | None:
        index = self.index(literal.index)
        if literal.relation == ">=":
            return self.facts.entails(index) or (False if self.facts.entails(-index - 1) else None)
        if index in self.unequal or -index in self.unequal or self.facts.excludes_zero(index):
            return literal.relation == "!="
        return literal.relation == "==" if self.facts.entails_zero(index) else None

    def holds(self, literal: AnyLiteral) -> bool:
        """The truth of a literal. If it varies within the case, this raises `Split`."""
        if isinstance(literal, IndexLiteral):
            if (truth := self.truth(literal)) is not None:
                return truth
            index = self.index(literal.index)
            if literal.relation == ">=":
                raise Split(IndexLiteral(">=", tightened(index)))
            raise Split(IndexLiteral("==", index))
        value = self.reduced(literal.value)
        if not (possible := self.possible(value)):
            raise Undefined
        if possible <= literal.signs or not possible & literal.signs:
            return possible <= literal.signs
        factors = self.factors(value)[1]
        raise Split(next(SignLiteral(f, signs) for f, _, signs in factors if len(signs) > 1))

    def leaning(self, value: Rational) -> int:
        """1 if the value is at least 0 throughout, or -1 if it is at most 0.

        That settles a maximum, whose branches agree at a tie, without a case for the tie.
        """
        direction, factors = self.factors(value)
        direction = direction or 1
        for factor, power, signs in factors:
            if power % 2 and signs >= NONZERO:
                raise Split(SignLiteral(factor, signs), weak=True)
            direction *= -1 if power % 2 and 1 not in signs else 1
        return direction

    def possible(self, value: Rational) -> Signs:
        """The signs that a value can have here."""
        direction, factors = self.factors(value)
        return times([frozenset({direction}), *(raised(signs, k) for _, k, signs in factors)])

    def factors(self, value: Rational) -> tuple[int, list[tuple[Rational, Any, Signs]]]:
        """A sign, and polynomials with their powers and signs, whose product has the value's."""
        constant, own = factored(value)
        direction, found = sign(constant), []
        for factor, power in own:
            signs = self.signs(factor)
            if factor.atom and factor.atom.kind == "root" and signs == NONNEGATIVE:
                # A root has the sign of its base's square, so that one split settles both.
                inner = factored(factor.atom.values[0])[1]
                found += [(f, 2 * k * sign(power), self.signs(f)) for f, k in inner]
            elif len(signs) > 1 and (simpler := _comparison(factor)) is not None:
                turn, parts = self.factors(simpler)
                direction *= turn ** abs(int(power))
                found += [(f, k * power, x & (ANY if k > 0 else NONZERO)) for f, k, x in parts]
            else:
                found.append((factor, power, signs))
        return direction, [(f, k, x & (ANY if k > 0 else NONZERO)) for f, k, x in found]

    def narrowed(self, literal: SignLiteral) -> list[SignLiteral]:
        """What a literal says of polynomials: of its own value, and of each factor."""
        direction, factors = self.factors(literal.value)
        found = [literal] * (literal.value.bottom == polynomials.UNIT)
        for k, (factor, power, signs) in enumerate(factors):
            others = [raised(own, e) for j, (_, e, own) in enumerate(factors) if j != k]
            rest = times([frozenset({direction}), *others])
            each = {s: times([rest, raised(frozenset({s}), power)]) for s in signs}
            found.append(
                SignLiteral(factor, frozenset(s for s in signs if each[s] & literal.signs))
            )
        return [x for x in found if x.signs != ANY]

    def signs(self, factor: Rational) -> Signs:
        """The signs that a polynomial can have here."""
        if (key := ("signs", factor)) not in self.memo:
            of = self._atom_signs()
            signs = polynomial_signs(factor.top, of)
            if (index := (factor * polynomials.denominator(factor.top)).index) is not None:
                signs &= self._index_signs(index)
            near = [
                (x.value.top, x.signs) for x in self.known if x.value.bottom == polynomials.UNIT
            ]
            waves = [((atom, 1),) for atom in factor.atoms if atom.kind in ("cos", "sin")]
            for wave, side in itertools.product(waves, (1, -1)):
                near.append(({(): Fraction(1), wave: Fraction(side)}, NONNEGATIVE))
            if near and len(signs) > 1:
                factor.ring.budget.spend(10 * len(near) ** 2)
                monomials = dict.fromkeys(m for top, _ in [*near, (factor.top, ANY)] for m in top)
                near += [({m: Fraction(1)}, monomial_signs(m, of)) for m in monomials if m]
                signs = frozenset(
                    s for s in signs if consistent([*near, (factor.top, frozenset({s}))])
                )
            for literal in self.known:
                signs &= literal.signs if literal.value == factor else ANY
            self.memo[key] = signs
        return self.memo[key]

    def _atom_signs(self) -> Callable[[Any], Signs]:
        known = {literal.value.atom: literal.signs for literal in self.known}

        def of(atom: Any) -> Signs:
            signs = atom.signs & known.get(atom, ANY)
            return signs & self._index_signs(atom.indices[0]) if atom.kind == "count" else signs

        return of

    def _index_signs(self, index: Index) -> Signs:
        index = self.index(index)
        never = {-side for side in (1, -1) if self.facts.entails(index * side)}
        return ANY - never - ({0} if self.facts.excludes_zero(index) else set())

    def reduced(self, value: Rational) -> Rational:
        """The value, modulo the polynomials that are zero here."""
        for literal in self.known:
            if literal.signs == NIL:
                value = modulo(value, literal.value)
            elif len(literal.signs) == 1 and (x := literal.value.atom) and x.kind == "parity":
                value = modulo(value, literal.value - min(literal.signs))
        return value


def in_range(index: Index, size: Index) -> tuple[IndexLiteral, ...]:
    return IndexLiteral(">=", index), IndexLiteral(">=", size - index - 1)


def _comparison(factor: Rational) -> Rational | None:
    """For f(a) - f(b) with f strictly increasing, a value of the same sign that is free of f."""
    ring, kinds = factor.ring, {atom.head for atom in factor.atoms}
    if len(kinds) != 1 or len(factor.top) > 2:
        return None
    (head,), terms = kinds, sorted(factor.top.items(), key=lambda term: -term[1])
    is_gap = len(terms) == 2 and terms[0][1] == -terms[1][1]
    is_linear = all(len(m) == 1 and m[0][1] == 1 for m, _ in terms)
    if head == ("exp",) and is_gap:
        a, b = (ring.sum(atom.values[0] * k for atom, k in m) for m, _ in terms)
    elif head == ("log",) and is_linear and (is_gap or len(terms) == 1):
        a, b = (*(m[0][0].values[0] ** 2 for m, _ in terms), ring.one)[:2]
    elif head == ("root",) and len(terms) == 2 and terms[0][1] > 0 > terms[1][1]:
        degree = math.lcm(*(k.denominator for m, _ in terms for _, k in m))
        if degree > _HIGHEST_ROOT:
            return None
        a, b = (ring.ratio({m: abs(c)}) ** degree for m, c in terms)
    elif head[0] == "primitive" and PRIMITIVES[head[1]].increasing and is_linear and is_gap:
        a, b = (m[0][0].values[0] for m, _ in terms)
    else:
        return None
    return a - b


def modulo(value: Rational, zero: Rational) -> Rational:
    """An equal value where `zero` vanishes."""
    if set(zero.atoms).isdisjoint(value.atoms):
        return value
    ring, order = value.ring, polynomials.atoms(value.top, value.bottom, zero.top)
    sides = (value.top, value.bottom)
    return ring.ratio(*(polynomials.divided(p, zero.top, order, ring.budget)[1] for p in sides))


def factored(value: Rational) -> tuple[Fraction, list[tuple[Rational, Any]]]:
    """A constant, and monic polynomials with their powers. Lone atoms are factors of their own."""
    ring = value.ring
    if not value:
        return Fraction(0), []
    if (key := ("factored", value)) not in ring.memo:
        constant, found = Fraction(1), []
        for side, direction in ((value.top, 1), (value.bottom, -1)):
            common = polynomials.content(side)
            scale, parts = polynomials.factors(polynomials.without(side, common), ring.budget)
            constant *= scale**direction
            lone: list[tuple[polynomials.Polynomial, Any]] = [
                ({((atom, 1),): Fraction(1)}, power) for atom, power in common
            ]
            # `Ring.ratio` is bypassed, since it would reduce a root atom to the root's base.
            found += [(Rational(ring, p, polynomials.UNIT), k * direction) for p, k in lone + parts]
        ring.memo[key] = constant, found
    return ring.memo[key]


def expanded(ring: Ring, factors: Iterable[tuple[Rational, Any]]) -> Rational:
    """The product of some of those powers."""
    return ring.product(ring.of(f.atom, k) if f.atom else f ** int(k) for f, k in factors)


def _inwardness(letter: Letter) -> tuple[int, Letter]:
    return {"given": 0 if letter.least == 1 else 1, "axis": 2}.get(letter.kind, 3), letter
