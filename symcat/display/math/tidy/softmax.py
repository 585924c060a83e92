"""Finding softmax in equations that spell it out, with or without a mask or a shift by the max."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from symcat.display.math.tidy.algebra import simplified, summands
from symcat.display.math.tidy.inlining import opened
from symcat.display.math.tidy.naming import Identity, binding
from symcat.ir.index import Index, Letter, at_axes, axes, axis, fresh
from symcat.ir.terms import (
    ZERO,
    Apply,
    Entry,
    Monoid,
    Reduce,
    Select,
    Term,
    add,
    apply,
    entry,
    is_sum,
    substitute,
    subterms,
    summed,
)
from symcat.ir.variables import Var


class Softmax(NamedTuple):
    """`identity.var` is `body`, and adds up to 1 along an axis. `steps` served only to reach it."""

    identity: Identity
    body: Term
    axis: int
    steps: set[Var]


def softmaxes(bodies: Mapping[Var, Term]) -> Iterator[Softmax]:
    """One for each sum of exponentials. It is a new variable unless an equation computes it."""
    for total, body in bodies.items():
        if not is_sum(body):
            continue
        long = [k for k, size in enumerate(total.shape) if size != Index.of(1)]
        at = [axis(long.index(k)) if k in long else Index() for k in range(len(total.shape))]
        var = Var("P" if long else "p", (*(total.shape[k] for k in long), body.size))
        along = Letter("axis", len(long))
        top = substitute(body.body, {**at_axes(at), body.letter: Index.of(along)})
        steps = {total, *(top.reads[:1] if isinstance(top, Entry) else ())}
        if (weight := _unshifted(_masked(opened(top, bodies)), along, bodies, steps)) is None:
            continue
        other, rest = fresh(), entry(total, *at) ** -1
        quotient = weight / summed(other, body.size, substitute(weight, {along: Index.of(other)}))
        own, last = at_axes(axes(len(var.shape))), len(long)
        for named, text in bodies.items():
            found = binding(var, top * rest, simplified(text)) if total in text.reads else None
            if found and _is_permutation(found, var, named):
                var, own, last = named, found, axes(len(named.shape)).index(found[along])
                break
        identity = Identity(var, substitute(top, own), Fraction(1), substitute(rest, own))
        yield Softmax(identity, substitute(quotient, own), last, steps)


def _is_permutation(at: Mapping[Letter, Index], var: Var, other: Var) -> bool:
    """Whether one array at these indices is all of the other."""
    whole = zip(axes(len(other.shape)), other.shape, strict=True)
    long = sorted(pair for pair in whole if pair[1] != Index.of(1))
    return sorted(zip(at.values(), var.shape, strict=True)) == long


def _masked(term: Term) -> Term:
    """Without the branches of a mask that are 0 either way."""
    return simplified(term) if isinstance(term, Select) else term


def _unshifted(
    term: Term, along: Letter, bodies: Mapping[Var, Term], steps: set[Var]
) -> Term | None:
    """An exponential, perhaps masked, without the maximum that was subtracted for safety."""

    def is_shift(summand: Term) -> bool:
        nodes = subterms(summand, *(bodies.get(var, ZERO) for var in summand.reads))
        is_maximum = any(isinstance(x, Reduce) and x.monoid is Monoid.MAX for x in nodes)
        return is_maximum and along not in summand.letters

    match term:
        case Select(condition, then, otherwise) if otherwise is ZERO:
            inner = _unshifted(then, along, bodies, steps)
            return inner and Select(condition, inner, ZERO)
        case Apply("exp", (exponent,)) if along in exponent.letters:
            parts = summands(opened(exponent, bodies))
            if not (shifts := [x for x in parts if is_shift(x)]):
                return term
            steps.update(exponent.reads[:1] if isinstance(exponent, Entry) else ())
            steps.update(var for x in shifts for var in x.reads if is_shift(entry(var)))
            return apply("exp", add(*(x for x in parts if x not in shifts)))
    return None
