"""Eliminating sums over Kronecker deltas, and guards that always or never hold.

>>> from symcat.ir.terms import Var, entry
>>> n, i, u = Index.of(5), fresh(), axis(0)
>>> a = Var("a", (n,))
>>> picked = summed(i, n, select(vanishes(Index.of(i) - u), entry(a, Index.of(i))))
>>> eliminated(picked, Facts().ranging(u, n)) is entry(a, u)
True
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, axis, fresh
from symcat.ir.terms import (
    ZERO,
    Given,
    Monoid,
    Reduce,
    Select,
    Term,
    Test,
    given,
    nonnegative,
    select,
    substitute,
    summed,
    vanishes,
)

Range = tuple[Letter, Index]


def fresh_ranges(sizes: Iterable[Index]) -> tuple[list[Range], list[Index]]:
    """A new letter for each size: their ranges, and the letters as indices."""
    ranges = [(fresh(), size) for size in sizes]
    return ranges, [Index.of(letter) for letter, _ in ranges]


def on_axes(term: Term, ranges: Sequence[Range]) -> Term:
    """A term in the letters of some ranges, as the equation of an array with an axis for each."""
    return substitute(term, {letter: axis(k) for k, (letter, _) in enumerate(ranges)})


def decided(test: Test, facts: Facts) -> bool | None:
    """The truth of a condition on indices, where the facts settle it."""
    if test.relation == ">=":
        return facts.entails(test.index) or (False if facts.entails(-test.index - 1) else None)
    return facts.entails_zero(test.index) or (False if facts.excludes_zero(test.index) else None)


def assuming(facts: Facts, condition: Term, truth: bool) -> Facts:
    """The facts within one branch of a condition."""
    if not isinstance(condition, Test):
        return facts
    index = condition.index
    if condition.relation == ">=":
        return facts.plus(index if truth else -index - 1)
    if truth:
        return facts.plus(index, -index)
    # Only at the end of its range does "not 0" say something that an inequality can.
    return facts.plus(*(side - 1 for side in (index, -index) if facts.entails(side)))


def guarded(conditions: Sequence[Term], body: Term) -> Term:
    """The body where all conditions hold, and 0 elsewhere."""
    for condition in reversed(conditions):
        body = select(condition, body)
    return body


def summed_over(ranges: Sequence[Range], body: Term) -> Term:
    for letter, size in reversed(ranges):
        body = summed(letter, size, body)
    return body


def nest(term: Term) -> tuple[list[Range], list[Test], Term]:
    """Open the sums and index guards at the top of a term: its ranges, its guards and its body."""
    ranges: list[Range] = []
    guards: list[Test] = []
    while True:
        match term:
            case Reduce(Monoid.SUM, _, size):
                letter, term = term.opened()
                ranges.append((letter, size))
            case Select(Test() as test, then, otherwise) if otherwise is ZERO:
                guards.append(test)
                term = then
            case _:
                return ranges, guards, term


def solutions(
    guards: Iterable[Term], unknowns: Iterable[Letter]
) -> Iterator[tuple[Test, Letter, Index]]:
    """Each delta among the guards, with each unknown that it determines and that one's value."""
    for guard, letter in itertools.product(guards, unknowns):
        match guard:
            case Test("==", index) if (value := index.solve(letter)) is not None:
                yield guard, letter, value


def eliminated(term: Term, facts: Facts, *, fully: bool = False) -> Term:
    """An equal term with fewer sums and guards.

    A delta that ties several summed letters, as in a convolution's transpose, is a scatter, which
    compiles well. It is kept unless its solution is always in range, or `fully` is set.
    """
    match term:
        case Reduce(Monoid.SUM):
            return contracted((), term, facts, fully=fully)
        case Select(Test() as test, then, otherwise):
            if (truth := decided(test, facts)) is not None:
                return eliminated(then if truth else otherwise, facts, fully=fully)
            return select(
                test,
                eliminated(then, assuming(facts, test, True), fully=fully),
                eliminated(otherwise, assuming(facts, test, False), fully=fully),
            )
        case Given(Test() as test, body):
            inner_body = eliminated(body, assuming(facts, test, True), fully=fully)
            return inner_body if decided(test, facts) else given(test, inner_body)
    return term.map(lambda child: eliminated(child, facts, fully=fully)) if term.children else term


def contracted(ranges: Sequence[Range], term: Term, facts: Facts, *, fully: bool = False) -> Term:
    """The sum of a term over some ranges, `eliminated`."""
    more, guards, body = nest(term)
    ranges = [*ranges, *more]
    running, inside = dict(ranges), facts
    for letter, size in ranges:
        inside = inside.ranging(Index.of(letter), size)
    for guard, letter, value in solutions(guards, running):
        size = running[letter]
        if fully or value.letters.isdisjoint(running) or inside.within(value, size):
            rest = guarded([other for other in guards if other is not guard], body)
            in_range = [nonnegative(value), nonnegative(size - value - 1)]
            solved = guarded(in_range, substitute(rest, {letter: value}))
            others = [other for other in ranges if other[0] != letter]
            return contracted(others, solved, facts, fully=fully)
    return summed_over(ranges, eliminated(guarded(guards, body), inside, fully=fully))


def delta(lhs: Sequence[Index], rhs: Sequence[Index], body: Term) -> Term:
    """The body where two tuples of indices agree, and 0 elsewhere."""
    return guarded([vanishes(a - b) for a, b in zip(lhs, rhs, strict=True)], body)
