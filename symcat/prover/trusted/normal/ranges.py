"""The letters that a sum binds, and the ranges that its literals give them."""

import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import sympy as sp

from symcat.ir.budget import Exhausted
from symcat.ir.facts import tightened
from symcat.ir.index import Index, Letter
from symcat.ir.signs import sign, times
from symcat.ir.tiling import divided
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import AnyLiteral, IndexLiteral, SignLiteral
from symcat.prover.trusted.normal.rational import Rational, Ring

Letters = tuple[Letter, ...]
Literals = tuple[AnyLiteral, ...]
_HIGHEST_SUMMED = 64


def unused(number: int, taken: frozenset[Letter]) -> Letters:
    spare = (Letter("open", k) for k in itertools.count())
    return tuple(itertools.islice((letter for letter in spare if letter not in taken), number))


def binder_letters(number: int, values: Sequence[Rational], free: frozenset[Letter]) -> Letters:
    """Letters for a binder, which depend only on how deeply binders nest within it."""
    height = 1 + max([0, *(atom.height for value in values for atom in value.atoms)])
    while any(x.kind == "sum" and x.name == str(height) for x in free):
        height += 1
    return tuple(Letter("sum", k, str(height)) for k in range(number))


def namings(
    letters: Letters, names: Letters, slots: list[tuple[Any, Index]]
) -> Iterator[dict[Letter, Index]]:
    """Changes of letters that make the first-ranked slots as plain as they can be.

    Each step shifts or reflects one letter, so each change is a bijection of the integers.
    """
    if not letters:
        yield {}
        return
    name, options = Index.of(names[0]), []
    for (key, index), letter in itertools.product(slots, letters):
        slope, rest = index.linear(letter) or (Index(), Index())
        if slope.is_constant and (step := abs(slope.constant)):
            shift = Index((monomial, c // step) for monomial, c in rest.terms)
            options.append(((key[0], step, key), letter, (name - shift) * sign(slope.constant)))
    least = min((key for key, _, _ in options), default=None)
    ties = [(letter, value) for key, letter, value in options if key == least]
    for letter, value in dict.fromkeys(ties or [(letter, name) for letter in letters]):
        moved = [(key, index.substitute({letter: value})) for key, index in slots]
        for others in namings(tuple(x for x in letters if x != letter), names[1:], moved):
            yield {letter: value.substitute(others), **others}


def normal(literal: AnyLiteral) -> AnyLiteral:
    if isinstance(literal, SignLiteral):
        scale, value = literal.value.monic()
        return SignLiteral(value, times([literal.signs, frozenset({sign(scale)})]))
    index = literal.index
    for size in (x for x in index.letters if x.least and not index.constant):
        index = divided(index, Index.of(size)) or index
    if literal.relation == ">=":
        return IndexLiteral(">=", tightened(index))
    return IndexLiteral(literal.relation, max(index, -index))


def literal_order(literal: IndexLiteral) -> tuple[str, Index]:
    return literal.relation, literal.index


def by_need(rows: Sequence[IndexLiteral], letters: Letters) -> list[IndexLiteral]:
    """The order in which to drop those that others imply. A leading digit keeps its range."""
    leading = {letter for letter, _ in _strides(rows, letters)}

    def is_own_range(row: IndexLiteral) -> bool:
        own = row.letters.intersection(letters)
        return len(own) == 1 and own <= leading

    return sorted(rows, key=lambda row: (is_own_range(row), literal_order(row)))


def digit_ranges(rows: Sequence[IndexLiteral], letters: Letters) -> Iterator[IndexLiteral]:
    """Guesses at the range of each leading digit: w q + r < w n suggests q < n."""
    for (letter, width), row in itertools.product(_strides(rows, letters), rows):
        rest = row.index.substitute(dict.fromkeys(letters, Index()))
        if (end := divided(rest - rest.constant, width)) is not None:
            is_lower = rest.constant >= 0 and not end.terms
            yield IndexLiteral(">=", Index.of(letter) if is_lower else end - Index.of(letter) - 1)


def _strides(rows: Sequence[IndexLiteral], letters: Letters) -> list[tuple[Letter, Index]]:
    """Each letter that shares an index with another, and its coefficient if that is no unit."""
    shared = (row for row in rows if len(row.letters.intersection(letters)) > 1)
    slopes = ((x, parts[0]) for row in shared for x in letters if (parts := row.index.linear(x)))
    found = ((x, max(w, -w)) for x, w in slopes if not w.is_constant or abs(w.constant) > 1)
    return list(dict.fromkeys(found))


def extensible(literals: Literals, body: Rational) -> bool:
    """Whether a sum may be extended past the indices that it was written for."""
    return body.total and all(x.value.total for x in literals if isinstance(x, SignLiteral))


def doubts(value: Rational) -> frozenset[Letter]:
    """The letters on which it may depend whether a value is defined."""
    below = value.ring.ratio(value.bottom)
    found = [below.letters] * (0 in below.signs)
    for atom in (atom for atom in value.atoms if not atom.total):
        # An inverse has all of its entries or none.
        found.append(
            atom.values[0].letters if atom.head == ("of array", "inverse") else atom.letters
        )
    return frozenset[Letter]().union(*found)


def interval(letter: Letter, literals: Literals) -> tuple[Index, Index, Literals] | None:
    """If a letter has a plain range: its start, its stop, and the other literals."""
    own = [x for x in literals if letter in x.letters]
    rows = [x.index for x in own if isinstance(x, IndexLiteral) and x.relation == ">="]
    ends = {(row.linear(letter) or [None])[0]: row.solve(letter) for row in rows}
    first, last = ends.get(Index.of(1)), ends.get(Index.of(-1))
    if len(own) != 2 or first is None or last is None:
        return None
    return first, last + 1, tuple(x for x in literals if x not in own)


def powers_below(ring: Ring, degree: int, stop: Index) -> Rational:
    """0**degree + 1**degree + ... + (stop - 1)**degree, which is a Bernoulli polynomial."""
    if degree > _HIGHEST_SUMMED:
        raise Exhausted(f"a sum's index has a power higher than {_HIGHEST_SUMMED}")
    n = functions.count(ring, stop)
    coefficients = sp.Poly(sp.bernoulli(degree + 1, sp.Dummy())).all_coeffs()[::-1]
    return ring.sum(
        n**k * Fraction(int(c.p), int(c.q) * (degree + 1)) for k, c in enumerate(coefficients) if k
    )
