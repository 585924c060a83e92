"""The forward and reverse derivatives of a program, as further equations."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, assert_never

from symcat.ir import terms as t
from symcat.ir.builder import Builder
from symcat.ir.deltas import Range, contracted, delta, fresh_ranges, summed_over
from symcat.ir.guards import is_in_range, spanning
from symcat.ir.index import Index, at_axes, axes, fresh
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import (
    Equation,
    Scan,
    Step,
    downstream,
    equations,
    filtered,
    mapped,
    upstream,
)
from symcat.ir.terms import (
    ONE,
    ZERO,
    Term,
    add,
    entry,
    given,
    mul,
    number,
    own_entry,
    refuse,
    select,
    substitute,
)
from symcat.ir.variables import Var


class _Tie(NamedTuple):
    kink: Callable[[Term, Term], Term]
    variables: Set[Var]


@dataclass(frozen=True)
class _Path:
    """The way from the top of a term down to one place in it.

    `slope` is the product of the partial derivatives on the way. It is multiplied in below all
    branches, so that an inactive branch gives exactly 0 even where its slope is infinite.

    `integer` is the term's value if it defines an integer. That has no slope, but may have kinks.
    """

    ranges: tuple[Range, ...] = ()
    branches: tuple[Callable[[Term], Term] | _Tie, ...] = ()
    slope: Term = ONE
    integer: Index | None = None

    def times(self, slope: Term) -> "_Path":
        return replace(self, slope=self.slope * slope)

    def under(self, branch: Callable[[Term], Term]) -> "_Path":
        return replace(self, branches=(*self.branches, branch))

    def over(self, *ranges: Range) -> "_Path":
        return replace(self, ranges=self.ranges + ranges)

    def carry(self, change: Term, var: Var, *, along: Term = ONE) -> Term:
        """A change times the slope in `var`. A kink is met only if `along` is not 0."""
        term = change * self.slope if self.integer is None else ZERO
        for branch in reversed(self.branches):
            if not isinstance(branch, _Tie):
                term = branch(term)
            elif var in branch.variables:
                term = branch.kink(along, term)
        return term


def _paths(
    term: Term, varied: Set[Var], path: _Path, value: Term
) -> Iterator[tuple[t.Entry, _Path]]:
    """The chain rule: each varied entry in a term, with the path to it. `value` names the term."""
    if varied.isdisjoint(term.reads):
        return
    below: list[tuple[Term, _Path]] = []
    for pick in term.condition.picks if isinstance(term, t.Select) else term.picks:
        if pick.var in varied:
            yield t.Entry(pick.var, pick.at), replace(path, slope=ONE)
    match term:
        case t.Entry(var):
            yield from [(term, path)] * (var in varied)
        case t.Add(terms):
            below = [(summand, path) for summand in terms]
        case t.Mul(factors):
            below = [
                (factor, path.times(mul(*factors[:k], *factors[k + 1 :])))
                for k, factor in enumerate(factors)
                if not varied.isdisjoint(factor.reads)
            ]
        case t.Power(base, exponent):
            slope = number(exponent) * base ** (exponent - 1)
            below = [(base, path.times(slope))] if exponent else []
        case t.Apply(function, arguments):
            primitive = PRIMITIVES[function]
            if primitive.slopes:
                slopes = primitive.slopes(value, *arguments)
                below = [(x, path.times(slope)) for x, slope in zip(arguments, slopes, strict=True)]
            else:
                below = [(primitive.expanded(*arguments), path)]
        case t.Call(function, arguments, indices, partials):
            for position, (x, shape) in enumerate(zip(arguments, function.arguments, strict=True)):
                ranges, at = fresh_ranges(shape)
                slope = t.Call(function, arguments, indices, (*partials, (position, tuple(at))))
                inner = entry(x.var, *x.indices, *at) if isinstance(x, t.Slice) else x
                below.append((inner, path.over(*ranges).times(slope)))
        case t.Matrix(function, _, indices):
            var = term.whole.var
            rows, (k, l) = fresh_ranges(var.shape[-2:])
            inverse = partial(t.Matrix, "inverse", term.argument)
            if function == "inverse":
                slope = -inverse((indices[0], k)) * inverse((l, indices[1]))
            else:
                slope = inverse((l, k)) * {"det": value, "logdet": ONE, "sign": ZERO}[function]
            below = [(entry(var, *term.whole.indices, k, l), path.over(*rows).times(slope))]
        case t.Reduce(t.Monoid.SUM, _, size):
            letter, body = term.opened()
            below = [(body, path.over((letter, size)))]
        case t.Reduce(t.Monoid.PRODUCT, _, size):
            # The factors before it and those after: dividing the whole would fail at a zero.
            (letter, body), (other, factor) = term.opened(), term.opened()
            gap = Index.of(letter) - Index.of(other)
            sides = (select(t.nonnegative(x - 1), factor, ONE) for x in (gap, -gap))
            slope = mul(*(t.reduced(term.monoid, other, size, side) for side in sides))
            below = [(body, path.over((letter, size)).times(slope))]
        case t.Reduce(t.Monoid.ARGMAX, _, size) if path.integer is not None:
            letter, body = term.opened()
            tie = _Tie(partial(_level, term, path.integer, Index.of(letter)), varied)
            below = [(body, replace(path, branches=(*path.branches, tie)).over((letter, size)))]
        case t.Select(condition, then, otherwise):
            if isinstance(condition, t.Compare) and not varied.isdisjoint(condition.reads):
                # The slope is the active branch's. In the variables that the condition reads, and
                # in no others, it may have a kink where the branches meet.
                crossing = {var for var in condition.reads if var in varied}
                known = {*then.reads, *otherwise.reads} <= {*condition.reads}
                kink = partial(
                    t.Kink, condition.lhs, condition.rhs, then - otherwise if known else ONE
                )
                path = replace(path, branches=(*path.branches, _Tie(kink, crossing)))
                unread = crossing - {*then.reads, *otherwise.reads}
                for side in condition.children:
                    yield from _paths(side, unread, path.under(lambda term: ZERO), side)
            below = [
                (then, path.under(lambda term: select(condition, term, ZERO))),
                (otherwise, path.under(lambda term: select(condition, ZERO, term))),
            ]
        case t.Given(condition, body):
            below = [(body, path.under(lambda term: given(condition, term)))]
        case t.Kink(lhs, rhs, jump, change, body):
            below = [(body, path.under(partial(t.Kink, lhs, rhs, jump, change)))]
        case t.Number() | t.Count():
            pass
        case t.Reduce() | t.BatchMean() | t.Draw() | t.Slice() | t.Test() | t.Compare():
            refuse(term, "differentiate")
        case _:
            assert_never(term)
    for child, child_path in below:
        yield from _paths(child, varied, child_path, child)


def _level(term: t.Reduce, best: Index, at: Index, change: Term, slope: Term) -> Term:
    """The slope in an argmax's candidate, with a kink where another is level with the best."""

    def rival(index: Index, instead: Term, body: Term) -> Term:
        own, top = (substitute(term.body, {term.letter: x}) for x in (index, best))
        return select(t.vanishes(index - best), instead, t.Kink(own, top, ONE, change, body))

    other = fresh()
    return rival(at, slope + t.summed(other, term.size, rival(Index.of(other), ZERO, ZERO)), slope)


def _start(var: Var, at: Sequence[Index]) -> _Path:
    """The path to the top of a variable's equation."""
    return _Path(integer=None if var.below is None else var.pick(*at))


def _active(steps: Sequence[Step], varied: Sequence[Var], wanted: Sequence[Var]) -> set[Var]:
    reals = [var for var in varied if var.below is None]
    return downstream(steps, reals) & upstream(steps, wanted)


def reverse(builder: Builder, seeds: Sequence[tuple[Var, Var]], wrt: Sequence[Var]) -> list[Var]:
    """Pull cotangents back. `seeds` pairs outputs with theirs; the result has those of `wrt`."""
    steps, facts = list(builder.steps), builder.facts
    active = _active(steps, wrt, [output for output, _ in seeds])
    received: dict[Var, list[Term]] = defaultdict(list)
    for output, cotangent in seeds:
        received[output] += [own_entry(cotangent)] * (output.below is None)

    def send(equation: Equation, adjoint: Var) -> None:
        ranges, at = fresh_ranges(equation.var.shape)
        body = substitute(equation.body, at_axes(at))
        start = _start(equation.var, at).over(*ranges)
        for read, path in _paths(body, active, start, entry(equation.var, *at)):
            if read.var.below is not None:
                continue
            shape, change = read.var.shape, entry(adjoint, *at)
            scatter = partial(delta, axes(len(shape)), read.indices)
            # An index such as t[i - 1] may exist only within the branches that lead to it.
            if is_in_range(scatter(ONE), spanning(facts, path.ranges)):
                share = scatter(path.carry(change, read.var))
            else:
                share = path.under(scatter).carry(change, read.var)
            received[read.var].append(contracted(path.ranges, share, facts.over(shape)))

    def collect(var: Var) -> Var:
        total = add(*received[var])
        return builder.define(f"d{var.name}", var.shape, total, "adjoint", var, var.below)

    def backwards(step: Step, adjoints: Mapping[Var, Var]) -> Step:
        if isinstance(step, Equation):
            return Equation(adjoints[step.var], add(*received[step.var]))
        body = tuple(backwards(inner, adjoints) for inner in reversed(step.body))
        return Scan(step.axis, step.steps, not step.reverse, body)

    for step in reversed(list(filtered(steps, active.__contains__))):
        if isinstance(step, Equation):
            if received[step.var] or step.var.below is not None:
                send(step, collect(step.var))
        else:
            inside = list(equations(step.body))
            adjoints = {
                e.var: Var(f"d{e.var.name}", e.var.shape, about=e.var, label="adjoint")
                for e in inside
            }
            for equation in reversed(inside):
                send(equation, adjoints[equation.var])
            loop = backwards(step, adjoints)
            assert isinstance(loop, Scan)
            builder.scan(loop)
    return [collect(var) for var in wrt]


def forward(builder: Builder, seeds: Mapping[Var, Var], outputs: Sequence[Var]) -> list[Var]:
    """Push tangents forward. `seeds` maps inputs to theirs; the result has those of `outputs`."""
    steps = list(builder.steps)
    active = _active(steps, list(seeds), outputs)
    tangents = {var: seed for var, seed in seeds.items() if var.below is None}
    for equation in equations(filtered(steps, active.__contains__)):
        var = equation.var
        tangents[var] = Var(f"D{var.name}", var.shape, below=var.below)

    def tangent(equation: Equation) -> Equation:
        start = _start(equation.var, axes(len(equation.var.shape)))
        shares = [
            summed_over(path.ranges, path.carry(change, read.var, along=change))
            for read, path in _paths(equation.body, active, start, own_entry(equation.var))
            for change in [entry(tangents[read.var], *read.indices)]
        ]
        return Equation(tangents[equation.var], add(*shares))

    builder.steps += [mapped(step, tangent) for step in filtered(steps, active.__contains__)]
    return [
        tangents.get(var) or builder.define("zero", var.shape, ZERO, below=var.below)
        for var in outputs
    ]
