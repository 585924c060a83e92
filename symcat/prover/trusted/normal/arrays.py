"""Functions of a whole matrix, in the form that they are first given."""

from collections.abc import Sequence

from symcat.ir.index import Index
from symcat.prover.trusted.normal import functions
from symcat.prover.trusted.normal.cases import Case, factored
from symcat.prover.trusted.normal.ranges import Letters
from symcat.prover.trusted.normal.rational import Rational, Ring
from symcat.prover.trusted.normal.sums import array, of_array, substituted


def determinant(letters: Letters, size: Index, formula: Rational, case: Case) -> Rational:
    scale, rest = _scaled(letters, formula)
    det = of_array("det", array(letters, (size, size), rest))
    return det * functions.integer_power(scale, size, case)


def inverse(letters: Letters, size: Index, formula: Rational, at: tuple[Index, ...]) -> Rational:
    """An entry of the inverse."""
    scale, rest = _scaled(letters, formula)
    own, atom = tuple(map(Index.of, letters)), rest.atom
    if atom and atom.head == ("of array", "inverse") and {*atom.indices} == {*own}:
        whole = atom.values[0].atoms[0]
        if whole.letters.isdisjoint(letters) and whole.indices[0] == size:
            places = at if atom.indices == own else at[::-1]
            return substituted(whole.values[0], dict(zip(whole.bound, places, strict=True))) / scale
    return of_array("inverse", array(letters, (size, size), rest), at) / scale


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
    scale = ring.product(ring.of(f.atom, k) if f.atom else f ** int(k) for f, k in shared)
    return (scale * constant, formula / (scale * constant)) if formula else (ring.one, formula)
