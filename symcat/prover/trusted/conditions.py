"""Where the sides are defined. This is read off their own equations, before anything cancels."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import assert_never

import sympy as sp

from symcat.frontend.sympy.writer import Writer
from symcat.ir.budget import Budget, Exhausted, checkpoint
from symcat.ir.index import Index, Letter, Shape, axes
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.signs import ANY, NIL, POSITIVE, Signs, holds, plus, raised, sign, times
from symcat.ir.terms import (
    ZERO,
    Add,
    Apply,
    BatchMean,
    Call,
    Compare,
    Count,
    Entry,
    Given,
    Monoid,
    Mul,
    Number,
    Power,
    Reduce,
    Select,
    Slice,
    Term,
    Test,
    add,
    nonnegative,
    number,
    settled,
    substitute,
    subterms,
)
from symcat.ir.variables import Var
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import Normaliser
from symcat.prover.trusted.normal.rational import Ring, Undefined
from symcat.prover.trusted.problem import Problem

Guard = tuple[Term, bool]
_QUICK_WORK = 4_000
_LONGEST_CLOSED_FORM = 400
_PHRASES = {">": "is greater than", ">=": "is at least", "==": "equals", "!=": "differs from"}
_REVERSED = {">": "is less than", ">=": "is at most"}


@dataclass(frozen=True)
class Condition:
    """`term` holds for all values of the letters in `ranges` at which the guards have their truth.

    `side` is "left", "right" or "both": the sides that need it.
    """

    term: Term
    shape: Shape
    guards: tuple[Guard, ...]
    side: str
    problem: Problem = field(repr=False, compare=False)

    @property
    def ranges(self) -> tuple[tuple[Letter, Index], ...]:
        return tuple((Letter("axis", k), size) for k, size in enumerate(self.shape))

    @cached_property
    def relation(self) -> sp.Basic:
        """In the user's own symbols, unless that would be huge. A free index means "for each"."""
        terms = [self.term, *(guard for guard, _ in self.guards)]
        short = sum(map(self.problem.inlined_weight, terms)) <= _LONGEST_CLOSED_FORM
        return self._written(self.problem.inliner if short else self.problem.writer)

    @property
    def _premises(self) -> tuple[Guard, ...]:
        """The guards, after the ranges of those letters that no array's shape accounts for."""
        terms = subterms(self.term, *(guard for guard, _ in self.guards))
        bare = {x for term in terms if isinstance(term, Test | Count) for x in term.letters}
        ranges = [(Index.of(x), size) for x, size in self.ranges if x in bare]
        ends = [nonnegative(end) for i, size in ranges for end in (i, size - i - 1)]
        return (*((end, True) for end in ends), *self.guards)

    def _written(self, writer: Writer) -> sp.Basic:
        relation = writer.write(self.term)
        excuses = [writer.write(guard) for guard, _ in self._premises]
        excuses = [
            ~x if truth else x for x, (_, truth) in zip(excuses, self._premises, strict=True)
        ]
        return sp.Or(*excuses, relation, evaluate=False) if excuses else relation

    def phrases(self) -> tuple[str, str, str, str]:
        """Its subject, verb and object in words, and what qualifies them."""
        write = self.problem.writer.write
        if not isinstance(self.term, Compare):
            subject, verb, other = str(write(self.term)), "", ""
        else:
            relation, lhs, rhs = self.term.relation, self.term.lhs, self.term.rhs
            verb = _PHRASES[relation]
            if isinstance(lhs, Number) and not isinstance(rhs, Number):
                verb, lhs, rhs = _REVERSED.get(relation, verb), rhs, lhs
            subject, other = ("every " if self.shape else "") + str(write(lhs)), str(write(rhs))
        cases = [str(write(g) if truth else ~write(g)) for g, truth in self._premises]
        rest = f" wherever {' and '.join(cases)}" if cases else ""
        return (
            subject,
            verb,
            other,
            rest + ("" if self.side == "both" else f" ({self.side} side only)"),
        )

    def __str__(self) -> str:
        return sentences([self])[0]


def sentences(conditions: Iterable[Condition]) -> list[str]:
    """Conditions in words, with those about one subject joined: "h differs from 0 and 1"."""
    objects: dict[tuple[str, str, str], list[str]] = {}
    for subject, verb, other, rest in (condition.phrases() for condition in conditions):
        objects.setdefault((subject, verb, rest), []).append(other)
    return [
        f"{subject} {verb} {' and '.join(sorted(set(others)))}".rstrip() + rest
        for (subject, verb, rest), others in objects.items()
    ]


def collect(problem: Problem, budget: Budget) -> list[Condition]:
    """Every condition of every equation, except those that plainly always hold."""
    program, found = problem.program, []
    signs: dict[Var, Signs] = dict(problem.signs)
    ring = Ring(budget, program.facts)
    for premise in program.premises:
        found.append(Condition(nonnegative(premise), (), (), "both", problem))
    for var, body in program.definitions.items():
        checkpoint()
        side = "left" if var in problem.left else "right"
        for term, shape, guards in dict.fromkeys(_needs(body, var.shape, ())):
            condition = _trimmed(Condition(_tidied(term), shape, guards, side, problem))
            if not _plain(term, signs, problem) and not _always(condition, ring):
                found.append(condition)
        signs[var] = _signs(body, signs, problem)
    return found


def merged(
    conditions: list[Condition], representative: Callable[[Var], Var]
) -> tuple[Condition, ...]:
    """The conditions over the variables that were proved equal, each stated once."""
    sides: dict[Condition, str] = {}
    for condition in conditions:

        def renamed(term: Term) -> Term:
            return substitute(term, {}, {var: representative(var) for var in term.reads})

        guards = tuple((renamed(guard), truth) for guard, truth in condition.guards)
        key = replace(condition, term=renamed(condition.term), guards=guards, side="")
        sides[key] = condition.side if sides.get(key, condition.side) == condition.side else "both"
    return tuple(replace(condition, side=side) for condition, side in sides.items())


def _needs(
    term: Term, shape: Shape, guards: tuple[Guard, ...]
) -> Iterator[tuple[Term, Shape, tuple[Guard, ...]]]:
    """The conditions within a term. Each sum's letter becomes one more axis."""
    own: list[Term] = []
    match term:
        case Reduce(_, letter, size, body):
            last = axes(len(shape) + 1)[-1]
            yield from _needs(substitute(body, {letter: last}), (*shape, size), guards)
            return
        case Select(condition, then, otherwise):
            yield from _needs(condition, shape, guards)
            yield from _needs(then, shape, (*guards, (condition, True)))
            yield from _needs(otherwise, shape, (*guards, (condition, False)))
            return
        case Given(condition, _):
            own = [condition]
        case Power(base, exponent) if exponent.denominator > 1:
            own = [Compare(">" if exponent < 0 else ">=", base, ZERO)]
        case Power(base, exponent):
            own = [Compare("!=", factor, ZERO) for factor in _factors(base) if exponent < 0]
        case Apply(function, arguments):
            own = list(domain(*arguments)) if (domain := PRIMITIVES[function].domain) else []
        case Number() | Count() | Entry() | Slice() | Add() | Mul() | Call():
            pass
        case BatchMean() | Test() | Compare():
            pass
        case _:
            assert_never(term)
    for child in term.children:
        yield from _needs(child, shape, guards)
    yield from ((condition, shape, guards) for condition in own)


def _factors(term: Term) -> Iterator[Term]:
    if isinstance(term, Mul):
        for factor in term.factors:
            yield from _factors(factor)
    elif isinstance(term, Power) and term.exponent > 0:
        yield from _factors(term.base)
    else:
        yield term


def _tidied(term: Term) -> Term:
    """With numbers on a side of their own: `1 - h != 0` becomes `h != 1`."""
    if not isinstance(term, Compare):
        return term
    relation, lhs, rhs = term.relation, term.lhs, term.rhs
    if isinstance(lhs, Add) and isinstance(lhs.terms[0], Number) and isinstance(rhs, Number):
        rhs, lhs = rhs - lhs.terms[0], add(*lhs.terms[1:])
    if isinstance(lhs, Mul) and lhs.factors[0] is number(-1) and isinstance(rhs, Number):
        lhs, rhs = -rhs, -lhs
    swap = relation in ("==", "!=") and isinstance(lhs, Number)
    return Compare(relation, rhs, lhs) if swap else Compare(relation, lhs, rhs)


def _trimmed(condition: Condition) -> Condition:
    """Without the axes that it does not mention, unless they may be empty."""
    facts = condition.problem.program.facts
    used = condition.term.letters.union(*(guard.letters for guard, _ in condition.guards))
    kept = [(x, n) for x, n in condition.ranges if x in used or not facts.entails(n - 1)]
    change = dict(zip((letter for letter, _ in kept), axes(len(kept)), strict=True))
    return replace(
        condition,
        term=substitute(condition.term, change),
        shape=tuple(size for _, size in kept),
        guards=tuple((substitute(guard, change), truth) for guard, truth in condition.guards),
    )


def _plain(term: Term, signs: Mapping[Var, Signs], problem: Problem) -> bool:
    """Whether a condition holds by the signs of its parts alone."""
    if not isinstance(term, Compare) or settled(term) is not None:
        return bool(settled(term))
    return all(holds(term.relation, s) for s in _signs(term.lhs - term.rhs, signs, problem))


def _signs(term: Term, known: Mapping[Var, Signs], problem: Problem) -> Signs:
    parts = [_signs(child, known, problem) for child in term.children]
    match term:
        case Number(value):
            return frozenset({sign(value)})
        case Count(index):
            return POSITIVE if problem.program.facts.entails(index - 1) else ANY
        case Entry(var, _):
            return known.get(var, ANY)
        case Add():
            return plus(parts)
        case Mul():
            return times(parts)
        case Power(_, exponent):
            return raised(parts[0], exponent) or ANY
        case Apply(function):
            return PRIMITIVES[function].signs(*parts)
        case Reduce(Monoid.SUM, _, size):
            certain = problem.program.facts.entails(size - 1)
            return plus([parts[0], parts[0]]) | (frozenset() if certain else NIL)
        case Select():
            return parts[1] | parts[2]
        case Reduce() | Slice() | Call() | BatchMean() | Given() | Test() | Compare():
            return ANY
        case _:
            assert_never(term)


def _always(condition: Condition, ring: Ring) -> bool:
    """Whether normal forms show quickly that a condition holds wherever its parts are defined."""
    problem, definitions = condition.problem, condition.problem.program.definitions
    near = [var for term in (condition.term, *dict(condition.guards)) for var in term.reads]
    opened = {var for var in near if var in definitions and not definitions[var].height}

    def resolve(var: Var, at: tuple[Index, ...], case: Case) -> tuple[Var, Term | None]:
        return var, definitions[var] if var in opened else None

    def check(case: Case) -> None:
        reached = all(normaliser.holds(guard, case) == truth for guard, truth in condition.guards)
        if reached and not normaliser.holds(condition.term, case):
            raise Exhausted

    normaliser = Normaliser(ring, resolve, problem.signs)
    with suppress(Exhausted, Undefined), ring.budget.at_most(_QUICK_WORK):
        normaliser.leaves(check, normaliser.over(condition.shape))
        return True
    return False
