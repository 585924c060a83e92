"""Functions of a whole matrix, in the form that they are first given."""

from collections.abc import Sequence

from symcat.ir.index import Index
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import Case, expanded, factored, in_range
from symcat.prover.trusted.normal.ranges import Letters, interval, unused
from symcat.prover.trusted.normal.rational import Rational, Ring
from symcat.prover.trusted.normal.sums import array, of_array, opened, substituted, summed


def determinant(letters: Letters, size: Index, formula: Rational, case: Case) -> Rational:
    scale, rest = _scaled(letters, formula)
    if pair := _factors(letters, size, rest):
        det = rest.ring.product(determinant(own, size, factor, case) for own, factor in pair)
    else:
        det = of_array("det", array(letters, (size, size), rest))
    return det * functions.integer_power(scale, size, case)


def inverse(
    letters: Letters, size: Index, formula: Rational, at: tuple[Index, ...], case: Case
) -> Rational:
    """An entry of the inverse."""
    scale, rest = _scaled(letters, formula)
    own, atom = tuple(map(Index.of, letters)), rest.atom
    if atom and atom.head == ("of array", "inverse") and {*atom.indices} == {*own}:
        whole = atom.values[0].atoms[0]
        if whole.letters.isdisjoint(letters) and whole.indices[0] == size:
            places = at if atom.indices == own else at[::-1]
            return substituted(whole.values[0], dict(zip(whole.bound, places, strict=True))) / scale
    if pair := _factors(letters, size, rest):
        ((left, a), (right, b)), (k,) = (
            pair,
            unused(1, rest.letters.union(*(x.letters for x in at), pair[0][0])),
        )
        one = inverse(right, size, b, (at[0], Index.of(k)), case)
        other = inverse(left, size, a, (Index.of(k), at[1]), case)
        return summed((k,), in_range(Index.of(k), size), one * other, case) / scale
    return of_array("inverse", array(letters, (size, size), rest), at) / scale


def _factors(letters: Letters, size: Index, formula: Rational) -> list[tuple[Letters, Rational]]:
    """Two square matrices whose product this is, each with its letters, if there are such."""
    if not (formula.atom and formula.atom.kind == "sum" and len(formula.atom.bound) == 1):
        return []
    (k,), literals, body = opened(formula.atom, {}, frozenset(letters))
    (row, column), (constant, found) = letters, factored(body)
    second = [pair for pair in found if column in pair[0].letters]
    if interval(k, literals) != (Index(), size, ()) or any(row in f.letters for f, _ in second):
        return []
    first = expanded(body.ring, (pair for pair in found if pair not in second)) * constant
    return [((row, k), first), ((k, column), expanded(body.ring, second))]


def by_cofactors(rows: Sequence[Sequence[Rational]], at: Sequence[int], ring: Ring) -> Rational:
    """The determinant of a small matrix, or at two indices, its inverse's entry."""

    def cofactor(i: int, j: int) -> Rational:
        minor = [[*row[:j], *row[j + 1 :]] for k, row in enumerate(rows) if k != i]
        return by_cofactors(minor, (), ring) * (-1) ** (i + j)

    det = ring.sum(x * cofactor(0, j) for j, x in enumerate(rows[0])) if rows else ring.one
    return cofactor(*at[::-1]) / det if at else det


def _scaled(letters: Letters, formula: Rational) -> tuple[Rational, Rational]:
    """The factor that all entries share, and the rest."""
    ring, (constant, found) = formula.ring, factored(formula)
    shared = [(f, k) for f, k in found if f.letters.isdisjoint(letters)]
    scale = expanded(ring, shared)
    return (scale * constant, formula / (scale * constant)) if formula else (ring.one, formula)
