"""A last test for zero, for sums and products that were split in different ways."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

from symcat.ir.index import Index, Letter, Quotient
from symcat.ir.signs import NIL, POSITIVE
from symcat.ir.tiling import WIDEST_LISTED
from symcat.prover.trusted.normal.cases import QUOTIENT, Case, IndexLiteral, Remainders, SignLiteral
from symcat.prover.trusted.normal.polynomials import UNIT
from symcat.prover.trusted.normal.products import cut_alike
from symcat.prover.trusted.normal.ranges import Letters, Literals, extensible, interval
from symcat.prover.trusted.normal.rational import Atom, Rational, within
from symcat.prover.trusted.normal.sums import MOST_PEELED, opened, summed

_ROUNDS = 2


def is_zero_regrouped(
    value: Rational, case: Case, simplified: Callable[[Rational], Rational]
) -> bool:
    """True only if the value is zero throughout the case."""
    for rule in (_short, _aligned, _products, triangles) * _ROUNDS:
        if not value:
            return True
        if changes := rule(value, case):
            value = value.replaced({atom: partial(pow, x) for atom, x in changes.items()})
            value = simplified(value)
    return not simplified(_regrouped(value, case)) or case.possible(value) <= NIL


def ask_further(value: Rational, case: Case) -> None:
    """Raise a split that was put off: by the sign of a power's base, or by a remainder."""
    divisors: dict[Letter, int] = {}
    indices = [*case.facts.known, *case.unequal]
    for atom in within(value):
        if atom.kind == "ipow":
            case.holds(SignLiteral(atom.values[0], POSITIVE))
            case.holds(SignLiteral(atom.values[0], NIL))
        indices += atom.indices
    for quotient in (
        x for index in sorted(indices) for x in index.atoms() if isinstance(x, Quotient)
    ):
        for letter in sorted(quotient.dividend.letters):
            if letter.kind in ("given", "axis") and letter.tag.count(QUOTIENT) < _ROUNDS:
                divisors[letter] = math.lcm(divisors.get(letter, 1), quotient.divisor)
    for letter, divisor in divisors.items():
        if divisor <= WIDEST_LISTED:
            raise Remainders(letter, divisor)


def _sums(value: Rational) -> dict[Atom, tuple[Letters, Literals, Rational]]:
    return {atom: opened(atom, {}, value.letters) for atom in value.atoms if atom.kind == "sum"}


def _rows(letters: Letters, literals: Literals) -> Iterator[tuple[Any, IndexLiteral]]:
    """Each inequality, with what it shares with those that differ from it by a constant."""
    for x in literals:
        if isinstance(x, IndexLiteral) and x.relation == ">=":
            slopes = [(x.index.linear(letter) or (x.index,))[0] for letter in letters]
            rest = x.index.substitute(dict.fromkeys(letters, Index()))
            yield (rest - rest.constant, *sorted(slope for slope in slopes if slope.terms)), x


def _aligned(value: Rational, case: Case) -> Mapping[Atom, Rational]:
    """Sums cut down to common ends, where those differ by a few terms.

    A body that is not total cannot be extended to a canonical range, but any range can shrink.
    """
    sums = {x: parts for x, parts in _sums(value).items() if len(x.bound) > 1 or not x.total}
    constants: dict[Any, set[int]] = {}
    for letters, literals, _ in sums.values():
        for key, row in _rows(letters, literals):
            constants.setdefault(key, set()).add(row.index.constant)
    changes = {}
    for atom, (letters, literals, body) in sums.items():
        slices = []
        for key, row in list(_rows(letters, literals)):
            gaps = (row.index.constant - c for c in constants[key])
            others = tuple(x for x in literals if x != row)
            if depth := max(gap for gap in gaps if gap <= MOST_PEELED):
                slices += [(*others, IndexLiteral("==", row.index - k)) for k in range(depth)]
                literals = (*others, IndexLiteral(">=", row.index - depth))
        if slices:
            parts = (summed(letters, part, body, case) for part in (literals, *slices))
            changes[atom] = value.ring.sum(parts)
    return changes


def _short(value: Rational, case: Case) -> Mapping[Atom, Rational]:
    """The terms of each sum that the case has cut to a few."""
    changes = {}
    for atom, (letters, literals, body) in _sums(value).items() if case.solved else ():
        for letter in letters:
            first, stop, _ = interval(letter, literals) or (Index(), Index(), ())
            if (length := stop - first).is_constant and 0 < int(length) <= MOST_PEELED:
                rows = (
                    IndexLiteral("==", first + k - Index.of(letter)) for k in range(int(length))
                )
                terms = (summed(letters, (*literals, row), body, case) for row in rows)
                changes[atom] = value.ring.sum(terms)
                break
    return changes


def _products(value: Rational, case: Case) -> Mapping[Atom, Rational]:
    atoms = [atom for atom in value.atoms if atom.head == ("of array", "product")]
    return cut_alike(atoms, case) if len(atoms) > 1 else {}


def triangles(value: Rational, case: Case) -> Mapping[Atom, Rational]:
    """A square is its diagonal and two triangles, so one of those four can go."""
    ring, sums = value.ring, {x: y for x, y in _sums(value).items() if len(x.bound) > 1}
    changes, rows = (
        {},
        {x.index - x.index.constant for y in sums.values() for _, x in _rows(*y[:2])},
    )
    for atom, (letters, literals, body) in sums.items():

        def over(*rows: IndexLiteral, less: Any = None) -> Rational:
            rest = tuple(x for x in literals if x != less)  # noqa: B023
            return summed(letters, rest + rows, body, case)  # noqa: B023

        for i, j in itertools.permutations(map(Index.of, letters), 2):
            if rows.isdisjoint({j - i, i - j}):
                continue
            above, on, below = (
                IndexLiteral(*x) for x in ((">=", j - i - 1), ("==", j - i), (">=", i - j - 1))
            )
            weak = IndexLiteral(">=", j - i)
            starts, stops = _ends(i, 1, letters, literals), _ends(j, -1, letters, literals)
            square = [
                IndexLiteral(">=", x) for x in (*(j + x for x in starts), *(x - i for x in stops))
            ]
            if weak in literals:
                changes[atom] = over(above, less=weak) + over(on, less=weak)
            elif len(starts) != 1 or len(stops) != 1:
                continue
            elif not extensible(literals, body):
                if {*square} <= {*literals}:
                    changes[atom] = ring.sum(over(x) for x in (above, on, below))
            elif above in literals:
                scale, other = over(*square, below, less=above).monic()
                rest = over(*square, less=above) - over(*square, on, less=above)
                if other.atom is atom and scale != -1:
                    changes[atom] = rest * (1 / Fraction(1 + scale))
                elif other.atom and other.atom < atom:
                    changes[atom] = rest - other * scale
            if atom in changes:
                ring.uses["a square is two triangles and a diagonal"] = None
                break
    return changes


def _ends(index: Index, side: int, letters: Letters, literals: Literals) -> list[Index]:
    """Each r, free of the letters, for which `side * index + r >= 0` is a literal."""
    rows = (x for x in literals if isinstance(x, IndexLiteral) and x.relation == ">=")
    rests = (row.index - index * side for row in rows)
    return [rest for rest in rests if rest.letters.isdisjoint(letters)]


def _regrouped(value: Rational, case: Case) -> Rational:
    """The numerator, with the sums over one range taken together.

    This finds cancellations between bodies whose denominators differ.
    """
    ring, terms = value.ring, []
    groups: dict[Any, list[tuple[Rational, Atom]]] = {}
    for monomial, coefficient in value.top.items():
        sums = [
            atom for atom, _ in monomial if atom.kind == "sum" and atom.values[0].bottom != UNIT
        ]
        term = ring.ratio({monomial: coefficient})
        if not sums:
            terms.append(term)
            continue
        rest = tuple((a, e - (a is sums[0])) for a, e in monomial if e - (a is sums[0]))
        letters, literals, _ = opened(sums[0], {}, value.letters)
        groups.setdefault((letters, frozenset(literals)), []).append(
            (ring.ratio({rest: coefficient}), sums[0])
        )
    for members in groups.values():
        letters, literals, _ = opened(members[0][1], {}, value.letters)
        body = ring.sum(factor * opened(atom, {}, value.letters)[2] for factor, atom in members)
        terms.append(summed(letters, literals, body, case))
    return ring.sum(terms)
