"""Guesses for a state from what the other side computes."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache

from symcat.ir import terms as t
from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import Index, Shape, axes, axis
from symcat.ir.program import downstream
from symcat.ir.terms import Entry, Term
from symcat.ir.tiling import divided
from symcat.ir.variables import Var
from symcat.prover.recurrences.cycles import Cycle, inlined, with_time
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.elimination import inverted
from symcat.prover.trusted.exact.numbers import Value

Samples = Callable[[Term], Sequence[Value]]  # at some entries of the state
_MOST_PERMUTED = 4
_MOST_FACTORS = 3


def places(cycle: Cycle, state: Var, shape: Shape) -> Iterator[tuple[Index, ...]]:
    """Where an array of this shape may hold a state's entry: in another order of axes, with time
    reversed, with two times merged, or at the end of a chunk."""
    times = cycle.program.time_axes[state]
    own = list(zip(axes(len(state.shape)), state.shape, strict=True))
    k, (now, steps) = times[0], own[times[0]]
    layouts = [own, [*own[:k], (steps - 1 - now, steps), *own[k + 1 :]]]
    if k + 1 in times:
        inner, width = own[k + 1]
        layouts.append([*own[:k], (width * now + inner, steps * width), *own[k + 2 :]])
    for size in dict.fromkeys(shape):
        if (width := divided(size, steps)) and size != steps:  # type: ignore[assignment]
            layouts.append([*own[:k], (width * now + width - 1, size), *own[k + 1 :]])
    for layout in layouts:
        yield from _arranged(layout, shape)


def _arranged(layout: Sequence[tuple[Index, Index]], shape: Shape) -> Iterator[tuple[Index, ...]]:
    """Orders of some indices that fit a shape, apart from its axes of length 1 and theirs."""
    long = [pair for pair in layout if pair[1] != Index.of(1)]
    for order in itertools.permutations(long) if len(long) <= _MOST_PERMUTED else [tuple(long)]:
        if [size for _, size in order] == [size for size in shape if size != Index.of(1)]:
            indices = (index for index, _ in order)
            yield tuple(Index() if size == Index.of(1) else next(indices) for size in shape)


def so_far(cycle: Cycle, state: Var, total: Var) -> Iterator[Term]:
    """What a variable that sums over all steps, or reads the last, would be if these were all."""
    program, k, steps = cycle.program, cycle.scan.axis, cycle.scan.steps
    own = list(zip(axes(len(state.shape)), state.shape, strict=True))
    fewer = {steps.letter: axis(k) + 1} if steps.letter else {}

    @cache
    def knows_length(var: Var) -> bool:
        body = program.definitions.get(var)
        if body is None or var in program.time_axes or var.below is not None:
            return False
        sizes = (node.size for node in t.subterms(body) if isinstance(node, t.Reduce))
        mentions = steps in sizes or not body.letters.isdisjoint(fewer)
        return mentions or any(map(knows_length, body.reads))

    def rule(node: Term) -> Term:
        match node:
            case t.Reduce(monoid, _, size) if size == steps and monoid in t.UNITS:
                letter, body = node.opened()
                done = t.nonnegative(axis(k) - Index.of(letter))
                return t.reduced(monoid, letter, size, t.select(done, body, t.UNITS[monoid]))
            case Entry() | t.Count() | t.Test():
                return t.substitute(node, fewer)
        return node

    if not cycle.scan.reverse and knows_length(total):
        for at in _arranged([*own[:k], *own[k + 1 :]], total.shape):
            with suppress(Exhausted):
                yield t.rewrite(
                    inlined(t.entry(total, *at), program.definitions, knows_length), rule
                )


def as_at_first(cycle: Cycle, state: Var, source: Cycle) -> Iterator[Term]:
    """The map from another cycle's states that gives this one's start from theirs."""
    program, k = cycle.program, cycle.scan.axis
    starts = {x.var: h for h in source.states if isinstance(x := source.start(h), Entry)}
    fed = downstream(program.steps, starts) - starts.keys() - program.time_axes.keys()

    def rule(node: Term) -> Term:
        if isinstance(node, Entry | t.Slice) and node.var in starts:
            return type(node)(starts[node.var], with_time(node.indices, source.scan.axis, axis(k)))
        return node

    ranks = (len(h.shape) - len(var.shape) for var, h in starts.items())
    if (first := cycle.start(state)) and source.scan.steps == cycle.scan.steps and {*ranks} == {1}:
        with suppress(Exhausted):
            yield t.rewrite(inlined(first, program.definitions, fed.__contains__), rule)


def combinations(
    state: Term, sources: Sequence[Term], constants: Sequence[Term], values: Samples, budget: Budget
) -> Iterator[Term]:
    """A state as a linear combination, with coefficients that are short products of constants."""

    def dot(a: Term, b: Term) -> Value:
        return numbers.total([numbers.product(x) for x in zip(values(a), values(b), strict=True)])

    _, inverse = inverted([[dot(a, b) for b in sources] for a in sources], budget)
    factors = [x for c in constants for x in (c, 1 - c, 1 + c)]
    weights = (
        numbers.total(
            [numbers.product([x, dot(a, state)]) for x, a in zip(row, sources, strict=True)]
        )
        for row in inverse or ()
    )
    magnitudes = {x: numbers.approximately(values(x)[0]) for x in factors}
    found = [_recognised(numbers.approximately(x), magnitudes, budget) for x in weights]
    if found and None not in found:
        yield t.add(*(c * a for c, a in zip(found, sources, strict=True) if c and c is not t.ZERO))


def _recognised(value: float, factors: dict[Term, float], budget: Budget) -> Term | None:
    if abs(value) < 1e-30:
        return t.ZERO
    powers = [
        (x**k, size**k) for k in (1, -1) for x, size in factors.items() if 1e-30 < abs(size) < 1e30
    ]
    for number in range(_MOST_FACTORS + 1):
        for chosen in itertools.combinations_with_replacement(powers, number):
            budget.spend()
            rest = value
            for _, size in chosen:
                rest /= size
            if not math.isfinite(rest):
                continue
            simple = Fraction(rest).limit_denominator(1000 if chosen else 10**6)
            if abs(rest - simple) <= 1e-14 * abs(rest):
                return t.mul(t.number(simple), *(x for x, _ in chosen))
    return None
