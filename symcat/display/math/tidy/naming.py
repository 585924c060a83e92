"""Shortening a term by names that its parts already have: ρ³ for (s + ε)^(−3/2)."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from symcat.display.math.tidy.algebra import Monomial, expanded, factors, ordered, simplified
from symcat.display.math.tidy.inlining import opened
from symcat.ir.index import Index, Letter, Shape, at_axes
from symcat.ir.terms import (
    ONE,
    ZERO,
    Add,
    Count,
    Entry,
    Mul,
    Number,
    OnTerm,
    Power,
    Reduce,
    Select,
    Term,
    own_entry,
    select,
    substitute,
    subterms,
)
from symcat.ir.variables import Var


class Identity(NamedTuple):
    """`var` is `base` to the power `exponent`, times `rest`. So `base` can be solved for."""

    var: Var
    base: Term
    exponent: Fraction
    rest: Term


def identities(var: Var, body: Term) -> Iterator[Identity]:
    """For a definition that scales one array, or takes a power or a function of it."""
    monomial = Monomial.of(simplified(body))
    for base, exponent in monomial.powers.items():
        rest = Monomial.of(monomial.term / base**exponent).term
        is_whole = _running(base) == _running(body)
        is_copy = isinstance(base, Entry) and rest is ONE and exponent == 1
        is_scale = rest is ONE or (exponent == 1 and _running(rest) < _running(base))
        is_multiple = isinstance(rest, Number) and rest is not ONE  # 2 u for x + y helps nobody
        if base.reads and is_whole and is_scale and not (is_copy or is_multiple):
            yield Identity(var, base, exponent, rest)


def _running(term: Term) -> set[Letter]:
    return {letter for letter in term.letters if letter.kind == "axis"}


def shortened(term: Term, identity: Identity, known: OnTerm) -> Term:
    """The term in the identity's variable, if that is shorter and divides by nothing new."""
    var, base, exponent, rest = identity

    def visit(node: Term) -> Term:
        if not set(base.reads) <= set(node.reads):
            return node
        inner, own = (node.base, node.exponent) if isinstance(node, Power) else (node, Fraction(1))
        if (own / exponent).denominator == 1 and (at := binding(var, base, inner)) is not None:
            return substitute(own_entry(var) / rest, at) ** (own / exponent)
        match base, node:
            case Select(_, pattern, zero), Select(test, then, other) if zero is other is ZERO:

                def within(part: Term) -> Term:
                    """Under its own guard, a guarded definition is what it guards."""
                    guarded = Select(test, part, ZERO)
                    is_match = type(part) is type(pattern) and binding(var, base, guarded)
                    if is_match:
                        return visit(guarded)
                    return part.map(within) if isinstance(part, Mul | Add | Select) else visit(part)

                return select(test, within(then))
        return node.map(visit)

    if (result := visit(term)) is term:
        return term
    options = (simplified(x, known) for x in (result, expanded(result, known)))
    result = min(options, key=lambda option: option.weight)
    divisors = (_divisors(result) - _divisors(term)).intersection(rest.reads)
    return result if result.weight < term.weight and not divisors else term


def unguarded(term: Term, bodies: Mapping[Var, Term]) -> Term:
    """A product needs no guard if one of its factors is defined to be 0 outside it."""
    match term:
        case Select(test, then, otherwise) if otherwise is ZERO:
            for x in (x for x in factors(then) if isinstance(x, Entry) and x.var in bodies):
                own = factors(opened(x, bodies))
                masks = (y.condition for y in own if isinstance(y, Select) and y.otherwise is ZERO)
                if test in masks and _is_total(then, x.var.shape):
                    return then
    return term


def binding(var: Var, pattern: Term, term: Term) -> dict[Letter, Index] | None:
    """The entry of the variable at which a part of its definition is this term."""
    if type(pattern) is not type(term) or pattern.weight != term.weight:
        return None
    found = at_axes(Index() for _ in var.shape)
    ours, theirs = (ordered(x) for x in (pattern, term))
    for a, b in zip(_entries(ours), _entries(theirs), strict=False):
        if a.var == b.var:
            pairs = zip(a.indices, b.indices, strict=True)
            found.update((x.letter, y) for x, y in pairs if x.letter in found and x.letter)
    # Each axis must be as long as one that it indexes, or a match could be out of range.
    lengths = {
        (index.letter, size)
        for entry in _entries(pattern)
        for index, size in zip(entry.indices, entry.var.shape, strict=True)
    }
    fits = all(pair in lengths for pair in at_axes(var.shape).items() if pair[1] != Index.of(1))
    return found if fits and ordered(substitute(pattern, found)) is theirs else None


def _entries(term: Term) -> Iterator[Entry]:
    return (node for node in subterms(term) if isinstance(node, Entry))


def _is_total(term: Term, shape: Shape) -> bool:
    """Whether it is a polynomial whose entries are in range all over an array of this shape."""
    sums = [x for x in subterms(term) if isinstance(x, Reduce)]
    sizes = {*shape, *(x.size for x in sums)}
    return all(
        isinstance(x, Add | Mul | Number | Count | Reduce)
        or (isinstance(x, Power) and not x.reads)
        or (isinstance(x, Entry) and set(x.var.shape) <= sizes and _is_plain(x))
        for x in subterms(term)
    )


def _is_plain(entry: Entry) -> bool:
    return all(index.letter or not index.terms for index in entry.indices)


def _divisors(term: Term) -> set[Var]:
    below = (x for x in subterms(term) if isinstance(x, Power) and x.exponent < 0)
    return {var for x in below for var in x.reads}
