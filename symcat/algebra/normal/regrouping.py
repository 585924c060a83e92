"""A last test for zero, for sums that were split in different ways."""

from typing import Any

from symcat.algebra.normal.cases import (
    Case,
)
from symcat.algebra.normal.rational import Atom, Rational
from symcat.algebra.normal.sums import opened, summed


def regrouped(value: Rational, case: Case) -> Rational:
    """The numerator, with the sums over one range taken together.

    This finds cancellations between bodies whose denominators differ.
    """
    ring, terms = value.ring, []
    groups: dict[Any, list[tuple[Rational, Atom]]] = {}
    for monomial, coefficient in value.top.items():
        sums = [
            atom for atom, _ in monomial if atom.kind == "sum" and atom.values[0].bottom != {(): 1}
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
