"""Terms whose values are integers: as indices, and their ranges."""

import math
from collections.abc import Iterable

from symcat.ir import terms as t
from symcat.ir.deltas import assuming
from symcat.ir.facts import Facts
from symcat.ir.index import Factor, Index, Letter, Lookup, Pick, Shape, at_axes

Ends = tuple[Index, Index]  # the least and the greatest value, in sizes alone


def as_index(term: t.Term) -> Index | None:
    """The term as an index, if it is a polynomial in indices."""
    match term:
        case t.Number(value) if value.denominator == 1:
            return Index.of(value.numerator)
        case t.Count(index):
            return index
        case t.Add(parts) | t.Mul(parts):
            indices = [index for index in map(as_index, parts) if index is not None]
            if len(indices) == len(parts):
                is_sum = isinstance(term, t.Add)
                return sum(indices, Index()) if is_sum else math.prod(indices, start=Index.of(1))
    return None


def range_of(body: t.Term, facts: Facts, shape: Shape) -> Index | None:
    """A size that all entries of an equation are below, if they are integers from 0 upwards."""
    ends = _Ranges(at_axes(shape)).ends(body, facts.over(shape))
    return ends[1] + 1 if ends and facts.entails(ends[0]) else None


class _Ranges:
    """Interval arithmetic, where each running letter is below its size."""

    def __init__(self, sizes: dict[Letter, Index]) -> None:
        self._sizes = sizes

    def ends(self, term: t.Term, facts: Facts) -> Ends | None:
        if (index := as_index(term)) is not None:
            ends = self._index(index, facts)
            is_raised = ends and not facts.entails(ends[0]) and facts.entails(index)
            return (Index(), ends[1]) if ends and is_raised else ends
        match term:
            case t.Add(terms):
                return _total(self.ends(summand, facts) for summand in terms)
            case t.Mul(factors):
                return _product((self.ends(factor, facts) for factor in factors), facts)
            case t.Select(condition, then, otherwise):
                yes = self.ends(then, assuming(facts, condition, True))
                no = self.ends(otherwise, assuming(facts, condition, False))
                return _combined(yes, no, -1, 1, self._plain(facts))
            case t.Apply("max" | "min" as name, (x, y)):
                side = 1 if name == "max" else -1
                pair = (self.ends(x, facts), self.ends(y, facts))
                return _combined(*pair, side, side, self._plain(facts))
            case t.Reduce(t.Monoid.ARGMAX, _, size):
                return Index(), size - 1
            case t.Reduce(t.Monoid.SUM, _, size):
                letter, body = term.opened()
                self._sizes[letter] = size
                ends = self.ends(body, facts.ranging(Index.of(letter), size))
                return _product([ends, (size, size)], facts) if facts.entails(size) else None
        return None

    def _plain(self, facts: Facts) -> Facts:
        """The facts about sizes alone, which hold in every branch or concern only its ends."""
        return Facts(frozenset(x for x in facts.known if self._sizes.keys().isdisjoint(x.letters)))

    def _index(self, index: Index, facts: Facts) -> Ends | None:
        return _total(
            _product([(Index.of(c), Index.of(c)), *(self._atom(x, facts) for x in monomial)], facts)
            for monomial, c in index.terms
        )

    def _atom(self, atom: Factor, facts: Facts) -> Ends | None:
        if isinstance(atom, Letter):
            size = self._sizes.get(atom)
            return (Index.of(atom), Index.of(atom)) if size is None else (Index(), size - 1)
        if isinstance(atom, Pick):
            return Index(), atom.below - 1
        if isinstance(atom, Lookup):
            return Index.of(atom.table.least), Index.of(atom.table.most)
        ends = self._index(atom.dividend, facts)
        return ends and (ends[0] // atom.divisor, ends[1] // atom.divisor)


def _total(parts: Iterable[Ends | None]) -> Ends | None:
    least = most = Index()
    for ends in parts:
        if ends is None:
            return None
        least, most = least + ends[0], most + ends[1]
    return least, most


def _product(parts: Iterable[Ends | None], facts: Facts) -> Ends | None:
    """Of factors that each keep one sign."""
    least = most = Index.of(1)
    is_negative = False
    for ends in parts:
        if ends and not facts.entails(ends[0]):
            ends, is_negative = (-ends[1], -ends[0]), not is_negative
        if not (ends and facts.entails(ends[0])):
            return None
        least, most = least * ends[0], most * ends[1]
    return (-most, -least) if is_negative else (least, most)


def _combined(a: Ends | None, b: Ends | None, low: int, high: int, facts: Facts) -> Ends | None:
    """For each end, the greater (1) or the lesser (-1) of two."""
    if a is None or b is None:
        return None
    found = []
    for x, y, side, outwards in zip(a, b, (low, high), (-1, 1), strict=True):
        # An end that moves inwards may be either's. One that moves outwards must pass both.
        tried = (end + side * k for k in range(3 if side == outwards else 1) for end in (x, y))
        beyond = (
            z for z in tried if facts.entails(side * (z - x)) and facts.entails(side * (z - y))
        )
        if (end := next(beyond, None if side == outwards else y)) is None:
            return None
        found.append(end)
    return found[0], found[1]
