"""A range of length N, run through as `width * q + r`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from symcat.ir.deltas import guarded, nest, summed_over
from symcat.ir.facts import Facts
from symcat.ir.index import Index, fresh, position, volume
from symcat.ir.terms import (
    Monoid,
    Reduce,
    Select,
    Term,
    Test,
    add,
    is_sum,
    mul,
    reduced,
    substitute,
)

WIDEST_LISTED = 16


class Tile(NamedTuple):
    """For q below `length`, and r that is the `remainder` or, without one, any below `width`."""

    length: Index
    width: Index
    remainder: int | None


def tiles(size: Index, width: Index) -> Iterator[Tile]:
    """Tiles that cover a range once. A small fixed width need not divide its length."""
    if width.is_constant and 1 <= (step := width.constant) <= WIDEST_LISTED:
        yield from (Tile((size - r + step - 1) // step, width, r) for r in range(step))
    elif (count := divided(size, width)) is not None and Facts().entails(width - 1):
        yield Tile(count, width, None)
    else:
        raise ValueError(f"{width} does not divide {size}.")


def divided(size: Index, width: Index) -> Index | None:
    """The exact quotient of two polynomials, if there is one."""
    quotient, rest = Index(), size
    lead, scale = max(width.terms, key=_degree, default=((), 0))
    while rest.terms and scale:
        monomial, c = max(rest.terms, key=_degree)
        left = list(monomial)
        for atom in lead:
            if atom not in left:
                return None
            left.remove(atom)
        if c % scale:
            return None
        part = Index([(tuple(left), c // scale)])
        quotient, rest = quotient + part, rest - part * width
    return quotient if scale else None


def _degree(term: tuple[tuple[object, ...], int]) -> tuple[int, tuple[object, ...]]:
    return len(term[0]), term[0][::-1]


def tiled(term: Reduce, width: Index) -> Term:
    """A sum or a product, tile by tile."""
    parts = []
    for count, _, remainder in tiles(term.size, width):
        q, r = fresh(), fresh()
        at = width * Index.of(q) + (Index.of(r) if remainder is None else remainder)
        body = substitute(term.body, {term.letter: at})
        body = reduced(term.monoid, r, width, body) if remainder is None else body
        parts.append(reduced(term.monoid, q, count, body))
    return {Monoid.SUM: add, Monoid.PRODUCT: mul}[term.monoid](*parts)


def at_digits(term: Reduce, facts: Facts, normal: Callable[[Index], Index]) -> Term | None:
    """The one term of a reshape's sum, if its index is plainly made of digits in range.

    `normal` writes an index as the facts do.
    """
    body: Term = term
    while is_sum(body):
        body = body.body
    if not (isinstance(body, Select) and isinstance(body.condition, Test) and term.height > 1):
        return None
    ranges, guards, body = nest(term)
    for guard in (x for x in guards if x.relation == "=="):
        for side in (1, -1):
            own = [(x, normal(size)) for x, size in ranges if x in guard.letters]
            shape = tuple(size for _, size in own)
            rest = position((Index.of(x) for x, _ in own), shape) - normal(guard.index) * side
            if len(own) < 2 or not rest.letters.isdisjoint(dict(ranges)):
                continue
            values = {}
            for k, (letter, _) in enumerate(own, 1):
                parts = (divided(Index([x]), volume(shape[k:])) for x in rest.terms)
                values[letter] = sum((x for x in parts if x is not None), Index())
                rest -= values[letter] * volume(shape[k:])
            if all(facts.within(values[x], size) for x, size in own):
                others = [x for x in guards if x is not guard]
                inner = substitute(guarded(others, body), values)
                return summed_over([x for x in ranges if x[0] not in values], inner)
    return None
