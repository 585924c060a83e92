"""Shortening a term by names that its parts already have: ρ³ for (s + ε)^(−3/2)."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from symcat.display.math.tidy.algebra import Monomial, factors, simplified
from symcat.ir.index import Index, Letter, Shape, at_axes
from symcat.ir.sharing import ordered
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
    Select,
    Term,
    mul,
    own_entry,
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
    """One for each factor of a definition that runs along all of its axes."""
    monomial = Monomial.of(simplified(body))
    for base, exponent in monomial.powers.items():
        rest = Monomial.of(monomial.term / base**exponent).term
        is_whole = base.letters >= {letter for letter in body.letters if letter.kind == "axis"}
        is_copy = isinstance(base, Entry) and rest is ONE and exponent == 1
        if base.reads and is_whole and not is_copy and (exponent == 1 or rest is ONE):
            yield Identity(var, base, exponent, rest)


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
            # Where a definition is 0 outside a guard, a product with it needs no guard of its own.
            case Select(_, pattern, zero), Select(test, then, other) if zero is other is ZERO:
                for k, factor in enumerate(own_factors := factors(then)):
                    others = mul(*own_factors[:k], *own_factors[k + 1 :])
                    if type(factor) is type(pattern) and _is_total(others, var.shape):
                        guarded = Select(test, factor, ZERO)
                        if binding(var, base, guarded) is not None:
                            return visit(guarded) * others.map(visit)
        return node.map(visit)

    if (result := visit(term)) is term:
        return term
    result = simplified(result, known)
    divisors = (_divisors(result) - _divisors(term)).intersection(rest.reads)
    return result if result.weight < term.weight and not divisors else term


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
    """Whether it is a polynomial in arrays as large as this shape, and so needs no guard."""
    return all(
        isinstance(x, Add | Mul | Number | Count)
        or (isinstance(x, Entry) and set(x.var.shape) <= set(shape) and _is_plain(x))
        for x in subterms(term)
    )


def _is_plain(entry: Entry) -> bool:
    return all(index.letter or not index.terms for index in entry.indices)


def _divisors(term: Term) -> set[Var]:
    below = (x for x in subterms(term) if isinstance(x, Power) and x.exponent < 0)
    return {var for x in below for var in x.reads}
