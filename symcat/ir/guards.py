"""Where a subterm is evaluated, said in the subterm's own letters.

A subterm that gets an array of its own needs an axis for each letter in its guards. Projecting the
guards saves those axes: under `j < i`, a subterm in i alone is evaluated just where `i >= 1`.

>>> from symcat.ir.index import axis, fresh
>>> n, i, j = Index.of(5), axis(0), fresh()
>>> below = nonnegative(i - Index.of(j) - 1)
>>> projected([(below, True)], [(j, n)], Facts().ranging(i, n))
([(Test(relation='>=', index=axis0 - 1), True)], True)
"""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeGuard

from symcat.ir.deltas import Range, assuming, summed_over
from symcat.ir.facts import Facts, tightened
from symcat.ir.index import Index, Letter, Lookup, Quotient
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import (
    ONE,
    ZERO,
    Apply,
    Call,
    Compare,
    Count,
    Entry,
    Given,
    Matrix,
    Power,
    Reduce,
    Select,
    Term,
    Test,
    is_sum,
    nonnegative,
    select,
    subterms,
)

Guard: TypeAlias = tuple[Term, bool]  # a condition, and the truth that it must have


def under(guards: Sequence[Guard], term: Term, otherwise: Term = ZERO) -> Term:
    """The term where the guards hold, and the other elsewhere."""
    for condition, truth in reversed(guards):
        term = select(condition, term, otherwise) if truth else select(condition, otherwise, term)
    return term


def opened(term: Term) -> tuple[list[Range], list[Guard], Term]:
    """The sums and the guards at the top of a term, on indices or on values, and its body."""
    ranges, guards = list[Range](), list[Guard]()
    while True:
        if is_sum(term):
            letter, body = term.opened()
            ranges.append((letter, term.size))
            term = body
        elif isinstance(term, Select) and ZERO in (term.then, term.otherwise):
            guards.append((term.condition, truth := term.otherwise is ZERO))
            term = term.then if truth else term.otherwise
        else:
            return ranges, guards, term


def spanning(facts: Facts, ranges: Sequence[Range]) -> Facts:
    for letter, size in ranges:
        facts = facts.ranging(Index.of(letter), size)
    return facts


def projected(
    guards: Sequence[Guard], gone: Sequence[Range], facts: Facts
) -> tuple[list[Guard], bool]:
    """Guards that hold wherever these do at some values of the letters `gone`, without those.

    The second result says whether they hold only there. `facts` concern the letters that stay.
    """
    letters, is_exact = {letter for letter, _ in gone}, True
    rows = list(spanning(Facts(), gone).known)
    for condition, truth in guards:
        if letters.isdisjoint(condition.letters):
            continue
        if _is_arithmetic(condition) and (truth or condition.relation == ">="):
            rows += assuming(Facts(), condition, truth).known
        else:
            is_exact = False
    for letter in reversed([letter for letter, _ in gone]):
        rows, is_tight = _eliminated(rows, letter)
        is_exact &= is_tight
    needed = sorted(set(rows))
    for row in list(needed):
        if facts.plus(*(other for other in needed if other != row)).entails(row):
            needed.remove(row)
    own = [guard for guard in guards if letters.isdisjoint(guard[0].letters)]
    return [*((nonnegative(row), True) for row in needed), *own], is_exact


def _is_arithmetic(condition: Term) -> TypeGuard[Test]:
    """Whether it tests an index that reads nothing, so that it can be evaluated anywhere."""
    return isinstance(condition, Test) and not condition.reads and not _lookups(condition.index)


def _lookups(index: Index) -> list[Lookup]:
    """Those within other atoms are included, but not those that say where a pick is."""
    found = []
    for atom in index.atoms():
        if isinstance(atom, Lookup):
            found += [atom, *_lookups(atom.position)]
        elif isinstance(atom, Quotient):
            found += _lookups(atom.dividend)
    return found


def _eliminated(rows: Sequence[Index], letter: Letter) -> tuple[list[Index], bool]:
    """One step of Fourier–Motzkin, and whether it is sure to be exact over the integers."""
    rest, is_exact = [row for row in rows if letter not in row.letters], True
    bounds: list[tuple[int, Index]] = []
    for row in rows:
        if letter in row.letters:
            if (parts := row.linear(letter)) and parts[0].is_constant:
                bounds.append((parts[0].constant, row))
            else:
                is_exact = False
    for (a, lower), (b, upper) in itertools.permutations(bounds, 2):
        if a > 0 > b:
            rest.append(tightened(lower * -b + upper * a))
            is_exact &= 1 in (a, -b)
    return list(dict.fromkeys(rest)), is_exact


def reached(guards: Sequence[Guard], gone: Sequence[Range], name: Callable[[Term], Term]) -> Guard:
    """The exact projection of any guards, at the price of an array that counts where they hold."""
    return Compare(">", name(summed_over(gone, under(guards, ONE))), ONE / 2), True


def is_partial(term: Term) -> bool:
    """Whether a term's own operation is undefined for some operands."""
    if isinstance(term, Power):
        return term.exponent < 0 or term.exponent.denominator > 1
    if isinstance(term, Apply):
        return PRIMITIVES[term.function].domain is not None
    return isinstance(term, Given)


def is_total(term: Term) -> bool:
    """Whether a term is defined wherever the entries that it reads are."""
    return not any(is_partial(x) or isinstance(x, Matrix | Call) for x in subterms(term))


def is_in_range(term: Term, facts: Facts) -> bool:
    """Whether all that a term reads is shown to exist, given only these facts."""
    if isinstance(term, Reduce):
        letter, body = term.opened()
        return is_in_range(body, facts.ranging(Index.of(letter), term.size))
    if isinstance(term, Select):
        sides = ((term.then, True), (term.otherwise, False))
        return is_in_range(term.condition, facts) and all(
            is_in_range(side, assuming(facts, term.condition, truth)) for side, truth in sides
        )
    if isinstance(term, Call | Matrix):
        return False
    places = [(pick.at, pick.var.shape) for pick in term.picks]
    places += [(term.indices, term.var.shape)] if isinstance(term, Entry) else []
    indices = [index for at, _ in places for index in at]
    indices += [term.index] if isinstance(term, Test | Count) else []
    places += [((x.position,), (Index.of(len(x.table)),)) for i in indices for x in _lookups(i)]
    return all(all(map(facts.within, at, shape)) for at, shape in places) and all(
        is_in_range(child, facts) for child in term.children
    )
