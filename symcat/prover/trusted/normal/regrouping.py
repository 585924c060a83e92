"""A last test for zero, for sums that were split in different ways."""

import itertools
from functools import partial
from typing import Any

from symcat.ir.index import Index
from symcat.prover.trusted.normal.cases import Case, IndexLiteral
from symcat.prover.trusted.normal.polynomials import UNIT
from symcat.prover.trusted.normal.ranges import interval
from symcat.prover.trusted.normal.rational import Atom, Rational
from symcat.prover.trusted.normal.sums import MOST_PEELED, opened, summed


def vanishes(value: Rational, case: Case) -> bool:
    """True only if the value is zero throughout the case."""
    return not value or not case.reduced(_regrouped(_aligned(value, case), case))


def _aligned(value: Rational, case: Case) -> Rational:
    """The value with its sums cut down to common ends, where those differ by a few terms.

    A body that is not total cannot be extended to a canonical range, but any range can shrink.
    """
    ends: dict[Atom, tuple[Index, Index]] = {}
    for atom in value.atoms:
        if atom.kind == "sum" and len(atom.bound) == 1 and not atom.total:
            letters, literals, _ = opened(atom, {})
            rows = tuple(x for x in literals if isinstance(x, IndexLiteral))
            if found := interval(letters[0], rows):
                ends[atom] = found[:2]
    changes = {}
    for atom, (first, stop) in ends.items():
        gaps = [(a - first, stop - b) for a, b in ends.values()]
        near = [g for g in gaps if all(x.is_constant and abs(int(x)) <= MOST_PEELED for x in g)]
        low, high = (max(int(gap[side]) for gap in near) for side in (0, 1))
        if (low or high) and case.holds(IndexLiteral(">=", stop - high - first - low)):
            cuts = [first + k for k in range(low + 1)] + [stop - k for k in range(high, -1, -1)]
            letters, literals, body = opened(atom, {})
            i, parts = Index.of(letters[0]), []
            for start, end in itertools.pairwise(cuts):
                within = IndexLiteral(">=", i - start), IndexLiteral(">=", end - i - 1)
                parts.append(summed(letters, literals + within, body, case))
            changes[atom] = partial(pow, value.ring.sum(parts))
    return value.replaced(changes) if changes else value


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
