"""The shapes of terms that matrix notation has a sign for."""

import itertools
from collections.abc import Iterator, Sequence

from symcat.display.math.tidy.algebra import factors, is_fixed, ordered, summands
from symcat.ir import terms as t
from symcat.ir.deltas import Range, guarded, nest, summed_over
from symcat.ir.index import Index, Letter, Shape, axes
from symcat.ir.terms import ONE, ZERO, Term, is_sum, mul, substitute, subterms
from symcat.ir.variables import Var


def is_constant(term: Term) -> bool:
    """Whether it is a plain number, which is added to or compared with each entry of an array."""
    return is_fixed(term) and not any(var.shape for var in term.reads)


def masked(term: Term) -> tuple[Term, Term] | None:
    """The condition outside which a term is 0, and its value within."""
    if isinstance(term, t.Select) and term.otherwise is ZERO:
        return term.condition, term.then
    return None


def indicator(condition: Term) -> Term:
    return t.Select(condition, ONE, ZERO)


def stricter(mask: Term) -> Term | None:
    """For [a ≥ b], the [a > b] that would make it needless."""
    match mask:
        case t.Select(t.Compare(">=", lhs, rhs)):
            return indicator(t.Compare(">", lhs, rhs))
    return None


def softmax(term: Term, spans: Sequence[Range]) -> tuple[Range, Term | None, Term] | None:
    """The range that a softmax runs along, its mask and its argument."""
    match factors(term):
        case [weight, t.Power(t.Reduce() as total, -1)] if is_sum(total):
            mask, value = masked(weight) or (None, weight)
            for letter, size in spans:
                summand = substitute(total.body, {total.letter: Index.of(letter)})
                is_along = size == total.size and letter not in total.letters
                is_total = is_along and ordered(summand) is ordered(weight)
                if is_total and isinstance(value, t.Apply) and value.function == "exp":
                    return (letter, size), mask, value.arguments[0]
    return None


def cuts(term: Term, letter: Letter) -> Iterator[Index]:
    """The values of a letter at which another branch takes over."""
    for summand in summands(term):
        match summand:
            case t.Select(t.Test(">=", index)) if parts := index.linear(letter):
                slope, rest = parts
                if slope in (Index.of(1), Index.of(-1)):
                    yield -rest if slope.constant == 1 else rest + 1


def in_blocks(shape: Shape, body: Term) -> tuple[list[Index], dict[Letter, Index], Term] | None:
    """An equation that fills an axis block by block: where, the letters' sizes, and with what."""
    *scale, last = factors(body) or [body]
    ranges, tests, inside = nest(last)
    at = list(axes(len(shape)))
    for (block, count), (within, size) in itertools.permutations(ranges, 2):
        place = Index.of(block) * size + Index.of(within)
        for k, own in enumerate(at):
            if (test := t.vanishes(place - own)) in tests and shape[k] == count * size:
                others = [x for x in ranges if x[0] not in (block, within)]
                rest = summed_over(others, guarded([x for x in tests if x is not test], inside))
                sizes = {
                    x.letter: n for x, n in zip(at, shape, strict=True) if x.letter and x != own
                }
                at[k], letter = place, Letter("axis", k)
                value = substitute(mul(*scale, rest), {letter: place})
                return at, {**sizes, block: count, within: size}, value
    return None


def is_entrywise(var: Var, body: Term) -> bool:
    """Whether each entry of a variable reads just the same entry of others, and constants."""
    own = [
        Index() if n == Index.of(1) else x
        for x, n in zip(axes(len(var.shape)), var.shape, strict=True)
    ]

    def fits(node: Term) -> bool:
        if isinstance(node, t.Entry):
            return not node.indices or (node.var.shape == var.shape and [*node.indices] == own)
        if isinstance(node, t.Count):
            return is_constant(node)
        return isinstance(node, t.Number | t.Add | t.Mul | t.Power | t.Apply)

    return all(map(fits, subterms(body)))
