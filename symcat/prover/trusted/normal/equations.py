"""Rewriting by equations: assumed ones, and that a matrix times its inverse is the identity."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from symcat.ir.index import Index, Letter, Shape
from symcat.ir.signs import NONZERO
from symcat.prover.trusted.normal import polynomials
from symcat.prover.trusted.normal.cases import Case, IndexLiteral, Split, in_range
from symcat.prover.trusted.normal.literals import Change
from symcat.prover.trusted.normal.ranges import Letters, Literals, normal
from symcat.prover.trusted.normal.rational import Atom, Rational, Undefined, within
from symcat.prover.trusted.normal.sums import (
    guarded,
    literals_at,
    of_array,
    opened,
    substituted,
    summed,
)

_MOST_MATCHES = 256


def wildcards(number: int, name: str = "") -> Letters:
    """Letters that stand for any index, and occur in no value."""
    return tuple(Letter("any", k, name) for k in range(number))


@dataclass(frozen=True)
class Rule:
    """A sum equals `result`, for all values of the `free` letters below their sizes."""

    free: Mapping[Letter, Index]
    letters: Letters
    literals: Literals
    body: Rational
    result: Rational

    @staticmethod
    def of(zero: Rational, free: Mapping[Letter, Index]) -> "Rule | None":
        """From a value that is 0: its largest sum, in terms of the rest."""
        ring, choices = zero.ring, []
        for monomial, c in zero.top.items():
            for atom in (atom for atom, k in monomial if atom.kind == "sum" and k == 1):
                scale = tuple(pair for pair in monomial if pair[0] is not atom)
                if atom.bound and all(x.signs <= NONZERO and x.total for x, _ in scale):
                    size = len(atom.bound), len(list(within(atom.values[0]))), atom.skeleton
                    choices.append((size, atom, ring.ratio({scale: c})))
        if not choices:
            return None
        _, atom, factor = max(choices, key=lambda choice: choice[0])
        old, literals, body = opened(atom, {})
        letters = wildcards(len(old), "summed")
        change = dict(zip(old, map(Index.of, letters), strict=True))
        result = ring.of(atom) - ring.ratio(zero.top) / factor
        if atom in result.atoms or not free.keys() & result.letters <= atom.letters:
            return None
        own = {x: size for x, size in free.items() if x in atom.letters}
        return Rule(own, letters, literals_at(literals, change), substituted(body, change), result)

    @property
    def _fixed(self) -> frozenset[Letter]:
        """Its letters, some of which may be those of the sum that it is applied to."""
        return self.body.letters.union(self.result.letters, *(x.letters for x in self.literals))

    def applied(
        self, letters: Letters, literals: Literals, body: Rational, case: Case
    ) -> Rational | None:
        """A sum over more letters and factors, with this one taken out of it."""
        for change in matches(self.body, (*self.letters, *self.free), body):
            used = {change[x].letter for x in self.letters}
            outer = [change[x] for x in self.free]
            if len(used) < len(self.letters) or not used <= {*letters}:
                continue
            if not used.isdisjoint(self._fixed):
                continue
            theirs = {x for x in literals if not used.isdisjoint(x.letters)}
            others = tuple(x for x in literals if x not in theirs)
            if {*map(normal, literals_at(self.literals, change))} != {*map(normal, theirs)}:
                continue
            facts = case.assuming(*(x for x in others if isinstance(x, IndexLiteral)))
            if not all(
                used.isdisjoint(at.letters) and facts.facts.within(facts.index(at), facts.index(n))
                for at, n in zip(outer, self.free.values(), strict=True)
            ):
                continue
            with suppress(Undefined):
                # Dividing by the pattern must only take factors away, which may be 0.
                rest = body / substituted(self.body, change)
                if used.isdisjoint(rest.letters) and _divides(rest.bottom, body):
                    remaining = tuple(x for x in letters if x not in used)
                    return summed(remaining, others, rest * substituted(self.result, change), case)
        return None


def _divides(bottom: polynomials.Polynomial, body: Rational) -> bool:
    return body.ring.ratio(body.bottom, bottom).bottom == polynomials.UNIT


def matches(pattern: Rational, unknowns: Letters, value: Rational) -> Iterator[Change]:
    """Guesses for some letters, at which a pattern's atoms may be among a value's."""
    choices: dict[Letter, dict[Index, None]] = {letter: {} for letter in unknowns}
    theirs = list(within(value))
    for atom, other in itertools.product(within(pattern), theirs):
        pairs: Iterable[tuple[Index, Index]]
        pairs = zip(atom.indices, other.indices, strict=False) if atom.head == other.head else ()
        # A matrix and its transpose share their inverse's atoms.
        if atom.head == other.head == ("of array", "inverse"):
            pairs = itertools.product(atom.indices, other.indices)
        for (ours, index), letter in itertools.product(pairs, unknowns):
            root = (ours - index).solve(letter)
            if root is not None and all(
                x in value.letters or x.kind == "given" for x in root.letters
            ):
                choices[letter][root] = None
    for at in itertools.islice(itertools.product(*choices.values()), _MOST_MATCHES):
        value.ring.budget.spend(2)
        yield dict(zip(unknowns, at, strict=True))


def inverse_rules(inverse: Atom, case: Case) -> list[Rule]:
    """Σ A[i, k] inv(A)[k, j] and Σ inv(A)[i, k] A[k, j] are 1 where i = j, and otherwise 0."""
    whole, ring = inverse.values[0], inverse.values[0].ring
    assert whole.atom
    (size, _), formula, names = whole.atom.indices, whole.atom.values[0], whole.atom.bound
    i, j, k = map(Index.of, letters := wildcards(3))

    def entry(*at: Index) -> Rational:
        return substituted(formula, dict(zip(names, at, strict=True)))

    inside, rules = case.assuming(*in_range(i, size), *in_range(j, size)), []
    identity = guarded((IndexLiteral("==", i - j),), ring.one)
    for order in (1,) if entry(i, j) == entry(j, i) else (1, -1):
        with suppress(Split, Undefined):
            body = entry(*(i, k)[::order]) * of_array("inverse", whole, (k, j)[::order])
            total = summed(letters[2:], in_range(k, size), body, inside, strict=False)
            rules.append(Rule.of(total - identity, dict.fromkeys(letters[:2], size)))
    return [rule for rule in rules if rule]


def mirror(
    zero: Rational, letters: Letters, shape: Shape
) -> tuple[Atom, Callable[..., Rational]] | None:
    """If an array equals its own transpose, or the negative of that: its entry, and the mean of
    the two at some indices. That is a normal form, where a choice between them would not be."""
    ring, at = zero.ring, tuple(map(Index.of, letters))
    if len(zero.atoms) != 2 or len({atom.head for atom in zero.atoms}) != 1:
        return None
    for (one, other), sign in itertools.product(itertools.permutations(zero.atoms), (1, -1)):
        is_mirror = zero.monic()[1] == (ring.of(one) - ring.of(other) * sign).monic()[1]
        if is_mirror and one.kind == "entry" and one.indices == at and one.head[1].shape == shape:
            swap = dict(zip(letters, other.indices, strict=True))
            if tuple(index.substitute(swap) for index in other.indices) == at:
                mean = (ring.of(one) + ring.of(other) * sign) * Fraction(1, 2)
                return one, lambda *to: substituted(mean, dict(zip(letters, to, strict=True)))  # noqa: B023
    return None
