"""Closed forms. That of h[t] = a[t] h[t - 1] + z[t] is the sum of a[t] ... a[s + 1] z[s]."""

from collections.abc import Iterator

from symcat.ir import terms as t
from symcat.ir.deltas import eliminated
from symcat.ir.index import Index, Letter, at_axes, axes, axis, fresh
from symcat.ir.program import Equation
from symcat.ir.terms import ONE, ZERO, Entry, Term
from symcat.ir.variables import Var
from symcat.prover.recurrences.cycles import Cycle, inlined, only_moves

_DEEPEST = 24


def closed_forms(cycle: Cycle, state: Var) -> Iterator[Term]:
    """Guesses, of which the last is always right. There are none unless the cycle is linear."""
    program, k, step = cycle.program, cycle.scan.axis, cycle.step
    time, now, steps = Letter("axis", k), axis(k), cycle.scan.steps
    unknown, first = _before(cycle, state)
    body = cycle.members[state]
    if (parts := _affine(body, unknown, cycle, _DEEPEST, state)) is None:
        return
    later = program.facts.over(state.shape).ranging(now - step, steps)

    def is_light(var: Var) -> bool:
        body = program.definitions[var]
        if var in program.time_axes:
            return only_moves(body) and var not in body.reads
        return var.below is None and not any(isinstance(x, t.Reduce) for x in t.subterms(body))

    a, z = parts
    plain = eliminated(inlined(a, program.definitions, is_light), later)
    s, r = fresh(), fresh()
    lag = (now - Index.of(s)) * step

    def at_source(node: Term) -> Term:
        if isinstance(node, Entry) and now - step in node.indices:
            return t.substitute(node, {time: Index.of(s) + step})
        return node

    if time not in plain.letters:
        weights = [ONE if plain is ONE else t.apply("ipow", plain, t.count(lag))]
    else:
        factor = t.substitute(eliminated(a, later), {time: Index.of(r)})
        for margin in ((Index.of(r) - Index.of(s)) * step - 1, (now - Index.of(r)) * step):
            factor = t.select(t.nonnegative(margin), factor, ONE)
        # The product telescopes if a[t] is f[t - 1]/f[t], as when a maximum rescales a sum.
        weights = [t.rewrite(plain, at_source), t.reduced(t.Monoid.PRODUCT, r, steps, factor)]
    for weight in weights:
        summand = weight * t.substitute(z, {time: Index.of(s)})
        total = t.summed(s, steps, t.select(t.nonnegative(lag), summand))
        if first:
            origin = steps - 1 if cycle.scan.reverse else Index()
            carried = t.substitute(weight, {s: origin}) * t.substitute(a, {time: origin})
            total += carried * first
        yield total


def running_extreme(cycle: Cycle, state: Var) -> tuple[Equation, Term] | None:
    """For h[t] = max(h[t - 1], z[t]), or min: the place of the extreme so far, and h."""
    (unknown, first), k, steps = _before(cycle, state), cycle.scan.axis, cycle.scan.steps
    match cycle.members[state]:
        case t.Apply("max" | "min" as function, pair) if first:
            others = [x for x in pair if not _is_entry(x, unknown, state)]
            if len(others) == 1 and cycle.members.keys().isdisjoint(others[0].reads):

                def so_far(s: Index) -> Term:
                    z = t.substitute(others[0], {Letter("axis", k): s})
                    return t.select(t.nonnegative((axis(k) - s) * cycle.step), z, others[0])

                place, s = Var("place", state.shape, about=state, below=steps), fresh()
                rival = so_far(Index.of(s)) * (1 if function == "max" else -1)
                best = so_far(place.pick(*axes(len(state.shape))))
                argmax = t.reduced(t.Monoid.ARGMAX, s, steps, rival)
                return Equation(place, argmax), t.apply(function, first, best)
    return None


def _before(cycle: Cycle, state: Var) -> tuple[Term, Term | None]:
    """The state before a turn. `scan` keeps that in a variable, whose first value is given too."""
    own, k, first = axes(len(state.shape)), cycle.scan.axis, cycle.start(state)
    previous = t.entry(state, *own[:k], own[k] - cycle.step, *own[k + 1 :])
    for var, body in cycle.members.items():
        if body.children[1:] == (previous, first):
            return t.own_entry(var), first
    return previous, None


def _is_entry(term: Term, entry: Term, state: Var) -> bool:
    lone = {Letter("axis", k): Index() for k, n in enumerate(state.shape) if n == Index.of(1)}
    return isinstance(term, Entry) and t.substitute(term, lone) is t.substitute(entry, lone)


def _affine(
    term: Term, unknown: Term, cycle: Cycle, depth: int, state: Var
) -> tuple[Term, Term] | None:
    """(a, z) with term = a * unknown + z, and neither on the cycle."""

    def is_on(part: Term) -> bool:
        return any(var in cycle.members for var in part.reads)

    def of(part: Term, depth: int = depth) -> tuple[Term, Term] | None:
        return _affine(part, unknown, cycle, depth, state)

    if _is_entry(term, unknown, state):
        return ONE, ZERO
    if not is_on(term):
        return ZERO, term
    match term:
        case Entry(var, indices) if depth and var in cycle.members and var is not state:
            return of(t.substitute(cycle.members[var], at_axes(indices)), depth - 1)
        case t.Add(summands):
            found = [x for x in map(of, summands) if x]
            if len(found) == len(summands):
                return t.add(*(a for a, _ in found)), t.add(*(z for _, z in found))
        case t.Mul(factors) if len(own := [x for x in factors if is_on(x)]) == 1:
            if parts := of(own[0]):
                scale = t.mul(*(x for x in factors if x is not own[0]))
                a, z = (ZERO if part is ZERO else scale * part for part in parts)
                return a, z
        case t.Select(condition, then, otherwise) if not is_on(condition):
            if (yes := of(then)) and (no := of(otherwise)):
                return t.select(condition, yes[0], no[0]), t.select(condition, yes[1], no[1])
        case t.Given(_, body) | t.BatchMean(body):
            return of(body)
    return None
