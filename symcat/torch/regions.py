"""Sets of sizes, each given by the answers that some code got to its questions about them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import sympy as sp

from symcat.frontend.sympy.numerals import given_letter
from symcat.ir.budget import checkpoint
from symcat.ir.facts import Facts, tightened
from symcat.ir.index import Index, Letter, Quotient
from symcat.ir.signs import holds
from symcat.prover.trusted.problem import admits

Sizes: TypeAlias = Mapping[Letter, int]
Change: TypeAlias = Mapping[Letter, Index]

_MOST_TRIES = 10_000  # of values for some linked sizes
_REASONING_COST = 20  # in tries, of asking whether the other sizes can still be found
_MARGIN = 8  # between generic sizes and the edges of their region
_LONGEST_PERIOD = 1024
_FAR = 2**10 * 3**4 * 5**2 * 7  # a multiple of the usual divisors, so that a slope comes out exact


@dataclass(frozen=True)
class Bound:
    """That an index has some relation to 0."""

    index: Index
    relation: Literal[">=", "==", "!="] = ">="

    @staticmethod
    def of(gap: Index, relation: Any) -> Bound:
        """From any of the six relations."""
        forms = {">": gap - 1, "<": -gap - 1, "<=": -gap}
        return Bound(forms[relation]) if relation in forms else Bound(gap, relation)

    def __invert__(self) -> Bound:
        if self.relation == ">=":
            return Bound(-self.index - 1)
        return Bound(self.index, "==" if self.relation == "!=" else "!=")

    @property
    def is_linear(self) -> bool:
        return all(len(monomial) <= 1 for monomial, _ in self.index.terms)

    def holds(self, sizes: Sizes) -> bool:
        return holds(self.relation, self.index.evaluate(sizes))

    def remainders(self) -> tuple[Letter, int, list[int]] | None:
        """A size, a period, and the remainders at which this holds, if it depends on no more."""
        period = math.lcm(*(x.divisor for x in self.index.atoms() if isinstance(x, Quotient)))
        if len(self.index.letters) != 1 or not 1 < period <= _LONGEST_PERIOD:
            return None
        (letter,) = self.index.letters
        if self.index.substitute({letter: Index.of(letter) + period}) != self.index:
            return None
        return letter, period, [rest for rest in range(period) if self.holds({letter: rest})]

    def __str__(self) -> str:
        if found := self.remainders():
            letter, period, rests = found
            if len(rests) in (1, period - 1):
                others = sorted({*range(period)} - {*rests})
                return f"{letter} % {period} " + (
                    f"= {rests[0]}" if len(rests) == 1 else f"≠ {others[0]}"
                )
        index = tightened(self.index) if self.relation == ">=" else self.index
        more, less = (Index((m, c * s) for m, c in index.terms if c * s > 0) for s in (1, -1))
        relation = {"==": "=", "!=": "≠", ">=": "≥"}[self.relation]
        if more.is_constant:
            more, less, relation = less, more, relation.replace("≥", "≤")
        return f"{more} {relation} {less}"


@dataclass(frozen=True)
class Region:
    """The sizes at which all of some bounds hold."""

    bounds: tuple[Bound, ...] = ()

    def plus(self, *bounds: Bound) -> Region:
        return Region(tuple(dict.fromkeys((*self.bounds, *bounds))))

    @cached_property
    def facts(self) -> Facts:
        """The linear bounds, but for the `gaps`. A value excluded at the end of a range cuts it."""
        own = [x for x in self.bounds if x.is_linear]
        facts = Facts().plus(*(x.index for x in own if x.relation != "!="))
        facts = facts.plus(*(-x.index for x in own if x.relation == "=="))
        sides = [x.index * sign for x in own if x.relation == "!=" for sign in (1, -1)]
        while new := [x - 1 for x in sides if x - 1 not in facts.known and facts.entails(x)]:
            facts = facts.plus(*new)
        return facts

    @property
    def gaps(self) -> list[Index]:
        """What is not 0, and may have either sign."""
        excluded = (x.index for x in self.bounds if x.relation == "!=" and x.is_linear)
        return [index for index in excluded if not self.facts.excludes_zero(index)]

    def entails(self, bound: Bound) -> bool:
        if bound in self.bounds:
            return True
        if bound.relation == "!=":
            return Bound(-bound.index, "!=") in self.bounds or self.facts.excludes_zero(bound.index)
        entailed = self.facts.entails if bound.relation == ">=" else self.facts.entails_zero
        return entailed(bound.index)

    def contains(self, sizes: Sizes) -> bool:
        return all(x.index.letters <= sizes.keys() and x.holds(sizes) for x in self.bounds)

    def changed(self, change: Change) -> Region:
        bounds = (Bound(x.index.substitute(change), x.relation) for x in self.bounds)
        return Region().plus(*(x for x in bounds if not Region().entails(x)))

    def point(self, letters: Sequence[Letter], start: int = 0) -> Sizes | None:
        """Small sizes in the region, unequal and above 1 where they can be. `start` varies them."""
        return self.near({x: 2 + (k + start) % 3 for k, x in enumerate(letters)}, 0)

    def generic(self, letters: Sequence[Letter]) -> Sizes | None:
        """Sizes away from the region's edges, and with few coincidences. The first are greatest."""
        primes = (int(sp.prime(k + 4)) for k in range(len(letters), 0, -1))
        return self.near(dict(zip(letters, primes, strict=True)))

    def near(self, wishes: Sizes, margin: int = _MARGIN) -> Sizes | None:
        """These sizes, or others in the region: with a `margin` to its edges, or else the least."""
        letters, found = [*wishes], dict[Letter, int]()
        for letter in (x for x in letters if x not in found):
            linked = self._linked(letter)
            own = Region(tuple(x for x in self.bounds if x.index.letters & linked))
            solutions = own._extended({}, {x: n for x, n in wishes.items() if x in linked}, margin)
            sizes = next(filter(None, itertools.islice(solutions, _MOST_TRIES)), None)
            if sizes is None:
                return None
            found |= sizes
        is_possible = all(x.holds(found) for x in self.bounds)
        return {x: found[x] for x in letters} if is_possible else None

    def _linked(self, letter: Letter) -> set[Letter]:
        """A size, and those that a chain of bounds ties it to."""
        linked, groups = {letter}, [x.index.letters for x in self.bounds]
        while more := {x for group in groups if group & linked for x in group} - linked:
            linked |= more
        return linked

    def _extended(self, sizes: Sizes, wishes: Sizes, margin: int) -> Iterator[Sizes | None]:
        """Values for the other letters too, with None for each try that fails."""
        checkpoint()
        if len(sizes) == len(wishes):
            yield sizes
            return
        letter = [*wishes][len(sizes)]
        due = [x for x in self.bounds if letter in x.index.letters <= {*sizes, letter}]
        for size in self._candidates(letter, {**wishes, **sizes}, margin):
            own = {**sizes, letter: size}
            if all(x.holds(own) for x in due) and admits(letter.symbol, size):
                rest = self.changed({x: Index.of(n) for x, n in own.items()})
                rest = Region(tuple(x for x in rest.bounds if x.is_linear and x.relation != "!="))
                if not any(rest.entails(~x) for x in rest.bounds):
                    yield from self._extended(own, wishes, margin)
                yield from [None] * _REASONING_COST
            yield None

    def _candidates(self, letter: Letter, wishes: Sizes, margin: int) -> list[int]:
        """The wish, then values beside those at which a bound turns, and then any."""
        roots = set[int]()
        for index in (x.index for x in self.bounds if letter in x.index.letters):
            near, far = (index.evaluate({**wishes, letter: n}) for n in (0, _FAR))
            roots.add(near * _FAR // (near - far) if near != far else 0)
        beside = [
            [x + step for x in sorted(roots)] for k in range(_MARGIN, -1, -1) for step in (k, -k)
        ]
        found = [*itertools.chain(*beside), *range(2, 65), *(2**k for k in range(7, 40))]
        found = [size for size in (found if margin else sorted(found)) if size > 1]
        return [*dict.fromkeys([wishes[letter], *found, 1])]

    def solved(
        self, names: Iterator[str], first: Sequence[Letter] = ()
    ) -> tuple[Change, list[Index]]:
        """Values for sizes that make the equations hold, and those equations that are left.

        The `first` sizes are the first to be given one. A size with a known remainder is
        written in a new one.
        """
        zeros = [x.index for x in self.bounds if x.relation == "=="]
        zeros += (tightened(x) for x in sorted(self.facts.known) if self.facts.entails(-x))
        change = dict[Letter, Index]()
        for index in sorted(zeros, key=lambda x: len(x.terms) + len(x.letters)):
            if found := _solution(index.substitute(change), names, first):
                change = {x: size.substitute(found) for x, size in change.items()} | found
        return change, [x for x in zeros if x.substitute(change) != Index()]


def _solution(index: Index, names: Iterator[str], first: Sequence[Letter]) -> dict[Letter, Index]:
    letters = [x for x in (*first, *sorted(index.letters, reverse=True)) if x in index.letters]
    lowest = tightened(index)
    values = {x: value for x in letters if (value := lowest.solve(x)) is not None}
    for letter, value in sorted(values.items(), key=lambda x: not Facts().entails(x[1] - 1)):
        return {letter: value}
    if (found := Bound(index, "==").remainders()) and len(found[2]) == 1:
        letter, period, (rest,) = found
        new = Index.of(given_letter(sp.Symbol(next(names), integer=True, positive=True)))
        return {letter: period * new - -rest % period}
    return {}
