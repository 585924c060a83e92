"""The equation of a subterm, which is evaluated only where the subterm would be.

It has no more axes than the subterm needs, whatever runs around it. So an array whose formula is
written out at each use costs what it would with a name.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from symcat.frontend.sympy.scope import Scope
from symcat.ir.deltas import Range
from symcat.ir.facts import Facts
from symcat.ir.guards import Guard, is_in_range, is_total, projected, reached, spanning, under
from symcat.ir.index import Index, fresh
from symcat.ir.terms import Entry, Term, nonnegative, substitute, subterms

# From this many entries on, an array is worth a guard that the prover cannot see through.
_LARGE = 2**14


class Part(NamedTuple):
    """`term` where the guards hold, for all values in `ranges`. It is read at the indices `at`."""

    term: Term
    guards: Sequence[Guard]
    ranges: Sequence[Range]
    at: Sequence[Index]

    @property
    def body(self) -> Term:
        return under(self.guards, self.term)


def part_of(
    term: Term, own: Sequence[Range], scope: Scope, facts: Facts, name: Callable[[Part], Term]
) -> Part:
    """The array for a subterm with further axes `own`. `facts` concern the sizes alone."""
    whole = Part(term, scope.branches, scope.ranges, [Index.of(x) for x, _ in scope.ranges])
    inside = spanning(facts, own)
    for part in (_merged(whole, scope.facts), whole):
        if part and (found := _confined(part, inside, name)):
            return found
    return _over(whole, _needed(whole, whole.body, facts))


def _needed(part: Part, term: Term, facts: Facts) -> list[Range]:
    """The ranges that the term runs over, and those that may be empty."""
    return [r for r in part.ranges if r[0] in term.letters or not facts.entails(r[1] - 1)]


def _over(part: Part, ranges: Sequence[Range]) -> Part:
    at = [index for r, index in zip(part.ranges, part.at, strict=True) if r in ranges]
    return part._replace(ranges=ranges, at=at)


def _confined(part: Part, facts: Facts, name: Callable[[Part], Term]) -> Part | None:
    """With only the letters of the term itself, if that leaves its domain as it is."""
    ranges = [r for r in part.ranges if r[0] in part.term.letters]
    if ranges == _needed(part, part.body, facts):
        return _over(part, ranges)
    gone = [r for r in part.ranges if r not in ranges]
    inside = spanning(facts, ranges)
    guards, is_exact = projected(part.guards, gone, inside)
    found = _over(part, ranges)._replace(guards=guards)
    if is_exact:
        return found
    if not is_in_range(found.body, inside):
        return None
    sizes = [size for _, size in _needed(part, part.body, facts)]
    is_concrete = all(size.is_constant for size in sizes)
    # An entry that a mask hides may be NaN, so a mask on data is kept where its cost is known.
    if is_total(found.body) and not (is_concrete and any(x.reads for x, _ in part.guards)):
        return found
    if not is_concrete or math.prod(map(int, sizes)) < _LARGE:
        return None

    def counted(count: Term) -> Term:
        own = [r for r in ranges if r[0] in count.letters]
        return name(Part(count, (), own, [Index.of(letter) for letter, _ in own]))

    return found._replace(guards=[reached(part.guards, gone, counted), *guards])


def _merged(part: Part, facts: Facts) -> Part | None:
    """With one letter for several that occur only together, as in a window's `i + k`."""
    sizes = dict(part.ranges)
    for read in (x for x in subterms(part.term) if isinstance(x, Entry)):
        for index, length in zip(read.indices, read.var.shape, strict=True):
            if len(letters := sorted(index.letters & sizes.keys())) < 2:
                continue
            inner = {x: Index() for x in index.letters if x.kind == "bound"}
            place, new = index.substitute(inner), fresh()
            solved = ((x, (place - Index.of(new)).solve(x)) for x in letters)
            old, value = next(((x, value) for x, value in solved if value), (new, None))
            if value is None or place.picks or not facts.within(place, length):
                continue
            term = substitute(part.term, {old: value})
            count = math.prod((sizes[x] for x in letters), start=Index.of(1))
            if not term.letters.isdisjoint(letters) or facts.entails(length - count):
                continue
            guards = [(nonnegative(x), True) for x in (value, sizes[old] - value - 1)]
            guards += ((substitute(x, {old: value}), truth) for x, truth in part.guards)
            ranges = [(new, length) if x == old else (x, size) for x, size in part.ranges]
            at = [place if x == old else i for x, i in zip(sizes, part.at, strict=True)]
            merged = Part(term, guards, ranges, at)
            return _merged(merged, facts) or merged
    return None
