"""The ties of branches that are thin: they hold on no open set, at any size.

Only such a tie may be left out of a proof about slopes. After a mask or a ReLU, ties fill whole
regions, and leaving those out would excuse a backward pass that forgets the mask.

Call some entries of the inputs *pivots* of a term if, for almost all values of the other entries,
each level set of the term is null in the pivots. A tie is thin if its gap has pivots.

Integers that are read from the data count as fixed. They take finitely many values, and a finite
union of null sets is null.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import assert_never

from symcat.ir import terms as t
from symcat.ir.budget import Budget, Exhausted
from symcat.ir.deltas import assuming, decided
from symcat.ir.facts import Facts
from symcat.ir.index import Index, at_axes
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import downstream
from symcat.ir.terms import ZERO, Entry, Term
from symcat.ir.variables import Var
from symcat.prover.trusted.positivity import Positivity
from symcat.prover.trusted.problem import Problem

Pivots = frozenset[Entry]

_WORK = 20_000  # for one tie
_MOST_CHOICES = 4


class Ties:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self._problem, self._program, self._budget = problem, problem.program, budget
        self._positivity = Positivity(problem.program, problem.signs)
        self._affected = cache(lambda var: downstream(problem.program.steps, [var]))

    def excluded(self, var: Var) -> Term:
        """A variable's right-hand side, made undefined at the thin ties of its kinks."""
        return self._visit(
            self._problem.kinked.definitions[var], self._program.facts.over(var.shape)
        )

    def _visit(self, term: Term, facts: Facts) -> Term:
        match term:
            case t.Reduce(monoid, _, size):
                letter, body = term.opened()
                inner = self._visit(body, facts.ranging(Index.of(letter), size))
                return t.reduced(monoid, letter, size, inner)
            case t.Select(condition, then, otherwise):
                yes = self._visit(then, assuming(facts, condition, True))
                no = self._visit(otherwise, assuming(facts, condition, False))
                return t.select(self._visit(condition, facts), yes, no)
            case t.Kink(lhs, rhs, _, change, body):
                tie, change = map(t.unkinked, (t.Compare("!=", lhs, rhs), change))
                return self._without_tie(tie, change, self._visit(body, facts), facts)
        return term.map(lambda child: self._visit(child, facts))

    def _without_tie(self, tie: Term, change: Term, body: Term, facts: Facts) -> Term:
        with suppress(Exhausted, RecursionError), self._budget.at_most(_WORK):
            if (apart := self._apart(tie, body, facts)) is not body:
                return t.select(t.Compare("!=", change, ZERO), apart, body)
        return body

    def _apart(self, tie: Term, body: Term, facts: Facts) -> Term:
        """The body, undefined at a tie in those cases of its sides in which the tie is thin."""
        if self._is_rarely_zero(term := tie.children[0] - tie.children[1], facts):
            return t.given(tie, body)
        if not (split := self._split(tie, facts)):
            # Two entries of one array may cancel, but only where their indices agree.
            for gap in _offsets(tie):
                if all(self._is_rarely_zero(term, facts.plus(x - 1)) for x in (gap, -gap)):
                    return t.select(t.vanishes(gap), body, t.given(tie, body))
            return body
        condition, then, otherwise = split
        yes = self._apart(then, body, assuming(facts, condition, True))
        no = self._apart(otherwise, body, assuming(facts, condition, False))
        if (yes, no) == (t.given(then, body), t.given(otherwise, body)):
            return t.given(tie, body)
        return body if yes is no is body else t.select(condition, yes, no)

    def _split(self, term: Term, facts: Facts) -> tuple[Term, Term, Term] | None:
        """The first condition outside any sum, with the term where it holds and where not."""
        self._budget.spend(5)
        match term:
            case t.Select(condition, then, otherwise):
                truth = decided(condition, facts) if isinstance(condition, t.Test) else None
                if truth is None:
                    return condition, then, otherwise
                return self._split(then if truth else otherwise, facts)
            case Entry(var) if var not in self._program.time_axes:
                return self._split(body, facts) if (body := self._opened(term)) else None
            case t.Apply(function, arguments) if PRIMITIVES[function].slopes is None:
                return self._split(PRIMITIVES[function].expanded(*arguments), facts)
            case t.Compare() | t.Add() | t.Mul() | t.Power() | t.Apply():
                for child in term.children:
                    if split := self._split(child, facts):
                        yes, no = (_replaced(term, child, branch) for branch in split[1:])
                        return split[0], yes, no
        return None

    def _is_rarely_zero(self, term: Term, facts: Facts) -> bool:
        return 0 not in self._positivity.signs(term, facts) or any(self._pivots(term, facts))

    def _opened(self, entry: Entry) -> Term | None:
        body = self._program.definitions.get(entry.var)
        return body and t.substitute(body, at_axes(entry.indices))

    def _pivots(self, term: Term, facts: Facts) -> Iterator[Pivots]:
        """Some sets of pivots."""
        self._budget.spend(5)
        match term:
            case Entry(var):
                if (body := self._opened(term)) is None:
                    yield from [frozenset({term})] * self._problem.is_continuous(var)
                elif var not in self._program.time_axes:
                    yield from self._pivots(body, facts)
            case t.Add(parts) if factored := _factored(parts):
                yield from self._pivots(factored, facts)
            case t.Add(parts) | t.Mul(parts):
                # Plain entries go first: a bias settles the matter at any depth.
                for k in sorted(range(len(parts)), key=lambda k: not self._is_input(parts[k])):
                    others = parts[:k] + parts[k + 1 :]
                    for pivots in self._choices(parts[k], facts):
                        if not any(self._reads(x, pivots, facts) for x in others) and (
                            isinstance(term, t.Add)
                            or all(self._is_rarely_zero(x, facts) for x in others)
                        ):
                            yield pivots
            case t.Power(base, exponent):
                yield from self._pivots(base, facts) if exponent else ()
            case t.Apply(function, arguments):
                if (row := PRIMITIVES[function]).nowhere_constant:
                    yield from self._pivots(arguments[0], facts)
                elif row.meaning:
                    yield from self._pivots(row.expanded(*arguments), facts)
            case t.Reduce(t.Monoid.SUM, _, size):
                letter, body = term.opened()
                later = facts.ranging(Index.of(letter) - 1, size - 1)
                first = t.substitute(body, {letter: Index()})
                for pivots in self._choices(first, facts) if facts.entails(size - 1) else ():
                    if not self._reads(body, pivots, later):
                        yield pivots
            case t.Select(condition, then, otherwise):
                if (
                    isinstance(condition, t.Test)
                    and (truth := decided(condition, facts)) is not None
                ):
                    yield from self._pivots(then if truth else otherwise, facts)
                    return
                yes = self._choices(then, assuming(facts, condition, True))
                no = self._choices(otherwise, assuming(facts, condition, False))
                yield from itertools.starmap(frozenset.union, itertools.product(yes, no))
            case t.Given(_, body) | t.BatchMean(body) | t.Kink(body=body):
                yield from self._pivots(body, facts)
            case t.Number() | t.Count() | t.Call() | t.Reduce() | t.Matrix():
                pass  # an opaque function may be constant
            case t.Draw() | t.Slice() | t.Test() | t.Compare():
                pass
            case _:
                assert_never(term)

    def _choices(self, term: Term, facts: Facts) -> Iterator[Pivots]:
        return itertools.islice(self._pivots(term, facts), _MOST_CHOICES)

    def _is_input(self, term: Term) -> bool:
        return all(var not in self._program.definitions for var in term.reads)

    def _reads(self, term: Term, pivots: Pivots, facts: Facts) -> bool:
        """False only if the term's value is the same whatever the pivots' are."""
        self._budget.spend(5)
        if all(self._affected(x.var).isdisjoint(term.reads) for x in pivots):
            return False
        match term:
            case Entry(var, indices) if var not in self._program.time_axes:
                if body := self._opened(term):
                    return self._reads(body, pivots, facts)
                return any(x.var == var and _may_equal(x.indices, indices, facts) for x in pivots)
            case Entry() | t.Slice():
                return True
            case t.Reduce(_, _, size):
                letter, body = term.opened()
                return self._reads(body, pivots, facts.ranging(Index.of(letter), size))
        return any(self._reads(child, pivots, facts) for child in term.children)


def _factored(summands: Sequence[Term]) -> Term | None:
    """A sum with a factor of all its terms taken out, as x is from a leaky ReLU's x - x/100."""
    rows: list[list[Term]] = [list(x.factors) if isinstance(x, t.Mul) else [x] for x in summands]
    for factor in rows[0]:
        if all(factor in row for row in rows):
            for row in rows:
                row.remove(factor)
            return factor * t.add(*(t.mul(*row) for row in rows))
    return None


def _may_equal(these: Sequence[Index], those: Sequence[Index], facts: Facts) -> bool:
    return not any(facts.excludes_zero(i - j) for i, j in zip(these, those, strict=True))


def _offsets(term: Term) -> Iterator[Index]:
    """The differences between free indices at which a term reads one array."""
    entries = [x for x in t.subterms(term) if isinstance(x, Entry) and x.letters <= term.letters]
    for one, other in itertools.combinations(entries, 2):
        pairs = zip(one.indices, other.indices, strict=True) if one.var == other.var else ()
        yield from (i - j for i, j in pairs if not (i - j).is_constant)


def _replaced(term: Term, child: Term, new: Term) -> Term:
    return term.map(lambda other: new if other is child else other)
