"""The closed form of h[t] = a[t] h[t - 1] + z[t], which is the sum of a[t] ... a[s + 1] z[s]."""

from collections.abc import Iterator

from symcat.ir import terms as t
from symcat.ir.deltas import eliminated
from symcat.ir.index import Index, Letter, at_axes, axes, axis, fresh
from symcat.ir.terms import ONE, ZERO, Entry, Term
from symcat.ir.variables import Var
from symcat.prover.recurrences.cycles import Cycle, inlined, only_moves

_DEEPEST = 24


def closed_forms(cycle: Cycle, state: Var) -> Iterator[Term]:
    """Guesses, of which the last is always right. There are none unless the cycle is linear."""
    program, k, step = cycle.program, cycle.scan.axis, cycle.step
    time, now, steps = Letter("axis", k), axis(k), cycle.scan.steps
    own = axes(len(state.shape))
    previous = t.entry(state, *own[:k], now - step, *own[k + 1 :])
    # A scan keeps the state before each turn in a variable, which starts at `first`.
    first, body = cycle.start(state), cycle.members[state]
    before = (x for x, own in cycle.members.items() if own.children[1:] == (previous, first))
    unknown = next(map(t.own_entry, before), previous)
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
        if first and unknown is not previous:
            origin = steps - 1 if cycle.scan.reverse else Index()
            carried = t.substitute(weight, {s: origin}) * t.substitute(a, {time: origin})
            total += carried * first
        yield total


def _affine(
    term: Term, unknown: Term, cycle: Cycle, depth: int, state: Var
) -> tuple[Term, Term] | None:
    """(a, z) with term = a * unknown + z, and neither on the cycle."""

    def is_on(part: Term) -> bool:
        return any(var in cycle.members for var in part.reads)

    def of(part: Term, depth: int = depth) -> tuple[Term, Term] | None:
        return _affine(part, unknown, cycle, depth, state)

    lone = {Letter("axis", k): Index() for k, n in enumerate(state.shape) if n == Index.of(1)}
    if isinstance(term, Entry) and t.substitute(term, lone) is t.substitute(unknown, lone):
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
