"""Sums and products over a triangle, as recurrences that take one pass.

`S[i] = Σ(j ≤ i) g[j]` becomes `S[i] = S[i − 1] + g[i]`, from either end. A summand may also hold
the product of the factors between j and i, as the slope of a running product does.
"""

from collections.abc import Iterator, Sequence

from symcat.compiler.passes.expansion import expanded, hoisted
from symcat.compiler.patterns import factors_of
from symcat.ir.deltas import eliminated
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Shape, at_axes, axes
from symcat.ir.program import Equation, Program, Scan, Step
from symcat.ir.terms import (
    ONE,
    UNITS,
    Monoid,
    Reduce,
    Select,
    Term,
    Test,
    entry,
    mul,
    nonnegative,
    reduced,
    rewrite,
    select,
    substitute,
    subterms,
)
from symcat.ir.variables import Var


def running(program: Program) -> Program:
    """An equal program."""
    return expanded(program, _steps)


def _steps(equation: Equation, times: int) -> Iterator[Step]:
    sizes, scans = at_axes(equation.var.shape), list[Step]()

    def rule(term: Term) -> Term:
        if not (isinstance(term, Reduce) and term.letters <= sizes.keys() and _edges(term)):
            return term
        letter, body = term.opened()
        edges, body = _guards(body, UNITS[term.monoid])
        candidates = [k for k in sorted(edges[0].letters - {letter}) if k.number >= times]
        if len(edges) != 1 or not candidates:
            return term
        time = candidates[-1]
        factors = factors_of(body) if term.monoid is Monoid.SUM else (body,)
        fixed = [x for x in factors if term.monoid is Monoid.SUM and letter not in x.letters]
        inner = select(
            nonnegative(edges[0]), mul(*(x for x in factors if x not in fixed)), UNITS[term.monoid]
        )
        letters, shape, own = hoisted(reduced(term.monoid, letter, term.size, inner), sizes, times)
        if not (isinstance(own, Reduce) and (scan := _scan(own, shape, letters.index(time)))):
            return term
        scans.append(scan[0])
        return mul(*fixed, entry(scan[1], *map(Index.of, letters)))

    has_triangle = any(isinstance(x, Reduce) and _edges(x) for x in subterms(equation.body))
    body = rewrite(equation.body, rule) if has_triangle else equation.body
    yield from (*scans, Equation(equation.var, body))


def _edges(term: Reduce) -> list[Index]:
    return _guards(term.body, UNITS[term.monoid])[0] if term.monoid in UNITS else []


def _guards(body: Term, unit: Term) -> tuple[list[Index], Term]:
    """The indices that are at least 0 where a body is not the unit, and what it is there."""
    edges = []
    while isinstance(body, Select) and body.otherwise is unit:
        if not (isinstance(body.condition, Test) and body.condition.relation == ">="):
            break
        edges.append(body.condition.index)
        body = body.then
    return edges, body


def _direction(edge: Index, letter: Letter) -> int:
    """1 or -1 if the edge moves so with the letter, and otherwise 0."""
    slope = (edge.linear(letter) or [Index()])[0]
    return slope.constant if slope.is_constant and abs(slope.constant) == 1 else 0


def _scan(term: Reduce, shape: Shape, along: int) -> tuple[Scan, Var] | None:
    """The recurrence of a reduction whose range gains one value at each step."""
    (letter, body), time = term.opened(), Letter("axis", along)
    (edge, *more), body = _guards(body, unit := UNITS[term.monoid])
    t, facts, step = Index.of(time), Facts().over(shape), _direction(edge, time)
    inside = facts.ranging(Index.of(letter), term.size)
    before = edge.substitute({time: Index.of(-1) if step > 0 else shape[along]})
    if more or not (step and _direction(edge, letter) and inside.entails(-before - 1)):
        return None
    weights = [factor for factor in factors_of(body) if time in factor.letters]
    reached = inside.plus(edge - 1)  # at the step before
    ratio = _ratio(weights, letter, time, step, reached) if term.monoid is Monoid.SUM else None
    if weights and ratio is None:
        return None
    var, at, newest = Var("running", shape), list(axes(len(shape))), edge.solve(letter) or Index()
    at[along] = t - step
    started = nonnegative(t - 1 if step > 0 else shape[along] - 2 - t)
    old = select(started, entry(var, *at) * (ratio or ONE), unit)
    new = _within(newest, term.size, substitute(body, {letter: newest}), unit)
    total = eliminated(old + new if term.monoid is Monoid.SUM else old * new, facts)
    return Scan(along, shape[along], step < 0, (Equation(var, total),)), var


def _ratio(
    weights: Sequence[Term], summed: Letter, time: Letter, step: int, facts: Facts
) -> Term | None:
    """The one factor that a product gains at each step, whichever summand it belongs to."""
    match weights:
        case [Reduce(Monoid.PRODUCT, _, size) as product]:
            letter, body = product.opened()
            edges, body = _guards(body, ONE)
            moving = [edge for edge in edges if time in edge.letters]
            if len(moving) != 1 or not body.letters.isdisjoint([time, summed]):
                return None
            newest = moving[0].solve(letter)
            if newest is None or summed in newest.letters or _direction(moving[0], time) != step:
                return None
            others = (edge.substitute({letter: newest}) for edge in edges)
            if all(map(facts.entails, others)):
                return _within(newest, size, substitute(body, {letter: newest}), ONE)
    return None


def _within(index: Index, size: Index, term: Term, unit: Term) -> Term:
    return select(nonnegative(index), select(nonnegative(size - index - 1), term, unit), unit)
