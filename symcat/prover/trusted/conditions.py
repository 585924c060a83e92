"""Where the sides are defined. This is read off their own equations, before anything cancels."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, assert_never

from symcat.frontend.sympy.declarations import is_declared
from symcat.ir import terms as t
from symcat.ir.budget import Budget, Exhausted, checkpoint
from symcat.ir.deltas import assuming, decided, solutions
from symcat.ir.facts import Facts
from symcat.ir.guards import Guard
from symcat.ir.index import Index, Letter, Shape, at_axes, axes
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import upstream
from symcat.ir.signs import SATISFYING
from symcat.ir.terms import ZERO, Compare, Term
from symcat.ir.variables import Var
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import Normaliser
from symcat.prover.trusted.normal.rational import Ring, Undefined
from symcat.prover.trusted.positivity import Positivity
from symcat.prover.trusted.problem import Condition, Problem, Side

_QUICK_WORK = 4_000
_MOST_INSTANCES = 8
_DEEPEST = 8


def collect(problem: Problem, budget: Budget) -> list[Condition]:
    """Every condition of every equation in order, except those that are shown always to hold."""
    program, holds = problem.program, always(problem, budget.left)
    found = [Condition(t.nonnegative(premise), (), (), "both") for premise in program.premises]
    for var, body in program.definitions.items():
        checkpoint()
        side: Side = "left" if var in problem.left else "right"
        side = "both" if var in problem.auxiliary else side
        found += itertools.filterfalse(holds, needed_by(var, body, side, problem))
    return found


def always(problem: Problem, units: int) -> Callable[[Condition], bool]:
    """A test that is true only of conditions that hold wherever their parts are defined."""
    program = problem.program
    positivity, ring = Positivity(program, problem.signs), Ring(Budget(units), program.facts)

    def holds(condition: Condition) -> bool:
        if t.settled(condition.term) or is_declared(condition.term, problem.hypotheses):
            return True
        facts = program.facts.over(condition.shape)
        for term, is_wanted in (
            *((x, not truth) for x, truth in condition.guards),
            (condition.term, True),
        ):
            if isinstance(term, Compare):
                signs, own = positivity.signs(term.lhs - term.rhs, facts), SATISFYING[term.relation]
                if signs <= own if is_wanted else signs.isdisjoint(own):
                    return True
            facts = assuming(facts, term, not is_wanted)
        if t.settled(condition.term) is False:
            return False
        near = {var for term in condition.terms for var in term.reads}
        opened = {v: x for v in near if (x := program.definitions.get(v)) and not x.height}

        def resolve(var: Var, *_: object) -> tuple[Var, Term | None]:
            return var, opened.get(var)

        if condition.owner in problem.auxiliary:  # an assumption must not vouch for its own parts
            return follows(condition, Normaliser(ring, resolve, problem.signs), _QUICK_WORK)
        if problem.assumptions:
            opened |= {
                v: x for v in near | problem.assumed_cone if (x := program.definitions.get(v))
            }
        return follows(condition, assuming_all(problem, ring, resolve, ()), _QUICK_WORK)

    return holds


def needed_by(var: Var, body: Term, side: Side, problem: Problem) -> list[Condition]:
    """The conditions of one equation, each after those that its own parts need."""
    return [
        _trimmed(Condition(_tidied(term), shape, guards, side, var), problem.program.facts)
        for term, shape, guards in dict.fromkeys(_needs(body, var.shape, ()))
    ]


def _trimmed(condition: Condition, facts: Facts) -> Condition:
    """An axis that a condition does not mention says nothing, unless that axis may be empty."""
    used = frozenset[Letter]().union(*(part.letters for part in condition.terms))
    kept = [
        (Letter("axis", k), size)
        for k, size in enumerate(condition.shape)
        if Letter("axis", k) in used or not facts.entails(size - 1)
    ]
    change = dict(zip((letter for letter, _ in kept), axes(len(kept)), strict=True))
    condition = condition.mapped(partial(t.substitute, letters=change))
    return replace(condition, shape=tuple(size for _, size in kept))


def solved(condition: Condition, facts: Facts) -> Condition | None:
    """The same condition, with no guard on indices that is settled or can be solved for an axis.

    None if its guards never hold together.
    """
    sizes = {Letter("axis", k): size for k, size in enumerate(condition.shape)}
    inside, guards = facts.over(condition.shape), list[Guard]()
    for guard, truth in condition.guards:
        known = decided(guard, inside) if isinstance(guard, t.Test) else t.settled(guard)
        if known == (not truth) or (guard, not truth) in guards:
            return None
        if known is None and (guard, truth) not in guards:
            guards.append((guard, truth))
            inside = assuming(inside, guard, truth)
    for _, letter, value in solutions((guard for guard, truth in guards if truth), sizes):
        ends = ((t.nonnegative(end), True) for end in (value, sizes[letter] - value - 1))
        ranged = replace(condition, guards=(*ends, *guards))
        return solved(ranged.mapped(partial(t.substitute, letters={letter: value})), facts)
    return _trimmed(replace(condition, guards=tuple(guards)), facts)


def follows(
    condition: Condition, normaliser: Normaliser, work: int, known: Sequence[Condition] = ()
) -> bool:
    """Whether normal forms show that a condition holds wherever its parts are defined and the
    `known` conditions hold."""

    def fails(condition: Condition, case: Case) -> bool:
        return condition.fails(lambda term: normaliser.holds(term, case))

    def excluded(other: Condition, case: Case) -> bool:
        try:
            return all(found for _, found in normaliser.leaves(partial(fails, other), case))
        except Undefined:
            return True

    def check(case: Case) -> None:
        if fails(condition, case):
            others = (x for other in known for x in _instances(other, condition, case))
            if not any(excluded(other, case) for other in others):
                raise Exhausted

    with suppress(Exhausted, Undefined, RecursionError), normaliser.ring.budget.at_most(work):
        normaliser.leaves(check, normaliser.over(condition.shape))
        return True
    return False


def implied(
    condition: Condition,
    problem: Problem,
    representative: Callable[[Var], Var],
    ring: Ring,
    known: Sequence[Condition],
) -> bool:
    """Whether a condition follows from known ones, with more and more definitions opened."""
    wanted, definitions = condition.renamed(representative), problem.program.definitions
    known = [other.renamed(representative) for other in known]
    if any(replace(other, side=wanted.side) == wanted for other in known):
        return True

    def reads(terms: Iterable[Term]) -> set[Var]:
        return {representative(var) for term in terms for var in term.reads}

    def resolve(var: Var, *_: object) -> tuple[Var, Term | None]:
        var = representative(var)
        return var, definitions.get(var) if var in opened else None

    opened, near = {*map(representative, problem.assumed_cone)}, reads(wanted.terms)
    cone = {representative(var) for var in upstream(problem.program.steps, near)}
    for _ in range(_DEEPEST):
        related = [x for x in known if not reads(x.terms) or reads(x.terms) & (near | opened)]
        normaliser = assuming_all(problem, ring, resolve, known)
        if follows(wanted, normaliser, 10 * _QUICK_WORK, related):
            return True
        theirs = {
            var for var in reads(x for other in known for x in other.terms) if var not in cone
        }
        if not (more := {var for var in near | theirs if var in definitions} - opened):
            break
        opened |= more
        near |= reads(definitions[var] for var in more)
    return False


def assuming_all(
    problem: Problem, ring: Ring, resolve: Any, givens: Sequence[Condition], **options: Any
) -> Normaliser:
    """Normal forms under the problem's hypotheses, where the givens hold."""
    equations = [
        x
        for x in problem.assumptions
        if x.is_equation and not x.guards and all(ring.facts.entails(n - 1) for n in x.shape)
    ]
    return Normaliser(
        ring,
        resolve,
        options.pop("signs", problem.signs),
        [x for x in givens if isinstance(x.term, Compare)],
        times=problem.program.time_axes,
        assumed=[x for x in problem.assumptions if x not in equations],
        equations=equations,
        definitions=problem.program.definitions,
        **options,
    )


def merged(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Each condition once, with all the sides that need it."""
    sides: dict[Condition, set[Side]] = {}
    for condition in conditions:
        sides.setdefault(replace(condition, side="both"), set()).add(condition.side)
    return tuple(replace(condition, side=joint_side(own)) for condition, own in sides.items())


def joint_side(sides: set[Side]) -> Side:
    """Who needs a condition that each of these needs. A tie counts only if no side does."""
    own = sides - {"tie"} or sides
    return min(own) if len(own) == 1 else "both"


def _instances(known: Condition, wanted: Condition, case: Case) -> Iterator[Condition]:
    """A known condition at those of another's indices that are in its range."""
    entries = [x for x in t.subterms(*wanted.terms) if isinstance(x, t.Entry)]
    indices: list[Index] = [*axes(len(wanted.shape)), *(i for x in entries for i in x.indices)]
    fitting = [
        [i for i in dict.fromkeys(indices) if case.facts.within(case.index(i), case.index(size))]
        for size in known.shape
    ]
    for at in itertools.islice(itertools.product(*fitting), _MOST_INSTANCES):
        yield known.mapped(partial(t.substitute, letters=at_axes(at)))


def _needs(
    term: Term, shape: Shape, guards: tuple[Guard, ...]
) -> Iterator[tuple[Term, Shape, tuple[Guard, ...]]]:
    """The conditions within a term. Each sum's letter becomes one more axis."""
    match term:
        case t.Reduce(_, letter, size, body):
            last = axes(len(shape) + 1)[-1]
            yield from _needs(t.substitute(body, {letter: last}), (*shape, size), guards)
            return
        case t.Select(condition, then, otherwise):
            yield from _needs(condition, shape, guards)
            yield from _needs(then, shape, (*guards, (condition, True)))
            yield from _needs(otherwise, shape, (*guards, (condition, False)))
            return
    for child in term.children:
        yield from _needs(child, shape, guards)
    for condition in own_needs(term):
        match condition:
            case Compare(relation, t.Select(test, then, other), rhs) if t.ONE in (then, other):
                # A function's domain that depends on a case reads better case by case.
                for branch, truth in ((then, True), (other, False)):
                    yield Compare(relation, branch, rhs), shape, (*guards, (test, truth))
            case _:
                yield condition, shape, guards


def own_needs(term: Term) -> Sequence[Term]:
    """What a node needs to have a value, beyond what its children and its indices do."""
    match term:
        case t.Given(condition, _):
            return [condition]
        case t.Power(base, exponent) if exponent.denominator > 1:
            return [Compare(">" if exponent < 0 else ">=", base, ZERO)]
        case t.Power(base, exponent):
            return [Compare("!=", factor, ZERO) for factor in _factors(base) if exponent < 0]
        case t.Apply(function, arguments):
            return domain(*arguments) if (domain := PRIMITIVES[function].domain) else ()
        case t.Matrix(function):
            return [Compare("!=", term.det, ZERO)] * (function != "det")
        case t.Number() | t.Count() | t.Entry() | t.Slice() | t.Add() | t.Mul() | t.Call():
            return ()
        case t.Reduce() | t.Select() | t.BatchMean() | t.Test() | Compare():
            return ()
        case t.Draw() | t.Kink():
            t.refuse(term, "find the domain of")
        case _:
            assert_never(term)


def _factors(term: Term) -> Iterator[Term]:
    if isinstance(term, t.Mul):
        for factor in term.factors:
            yield from _factors(factor)
    elif isinstance(term, t.Power) and term.exponent > 0:
        yield from _factors(term.base)
    else:
        yield term


def _tidied(term: Term) -> Term:
    """With numbers on a side of their own: `1 - h != 0` becomes `h != 1`."""
    if not isinstance(term, Compare):
        return term
    relation, lhs, rhs = term.relation, term.lhs, term.rhs
    if isinstance(lhs, t.Add) and isinstance(lhs.terms[0], t.Number) and isinstance(rhs, t.Number):
        rhs, lhs = rhs - lhs.terms[0], t.add(*lhs.terms[1:])
    if isinstance(lhs, t.Mul) and lhs.factors[0] is t.number(-1) and isinstance(rhs, t.Number):
        lhs, rhs = -rhs, -lhs
    swap = relation in ("==", "!=") and isinstance(lhs, t.Number)
    return Compare(relation, rhs, lhs) if swap else Compare(relation, lhs, rhs)
