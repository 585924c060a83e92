"""Giving parts of an equation their own equations, as several passes do."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace

from symcat.ir.deltas import Range
from symcat.ir.facts import Facts
from symcat.ir.guards import Guard, is_in_range, opened, spanning
from symcat.ir.index import Index, Letter, Shape, at_axes, axes
from symcat.ir.program import Equation, Program, Scan, Step
from symcat.ir.sharing import Shared
from symcat.ir.terms import Add, BatchMean, Entry, Select, Term, entry, substitute
from symcat.ir.variables import Label, Var

_DEPTH = 3  # of definitions that are opened to see an array's zeros

# From an equation, and the number of its leading axes that the scans around it need.
Rule = Callable[[Equation, int], Iterable[Step]]


def expanded(program: Program, rule: Rule) -> Program:
    """The program with each equation replaced by the steps that a rule gives for it."""

    def visit(steps: Iterable[Step], times: int) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, Scan):
                yield replace(step, body=tuple(visit(step.body, step.axis + 1)))
            else:
                yield from rule(step, times)

    return replace(program, steps=tuple(visit(program.steps, 0)))


def hoisted(
    term: Term, sizes: Mapping[Letter, Index], times: int
) -> tuple[list[Letter], Shape, Term]:
    """An array for a term: the letters that it runs over, its shape and its right-hand side."""
    letters = [k for n, k in enumerate(sizes) if n < times or k in term.letters]
    body = substitute(term, dict(zip(letters, axes(len(letters)), strict=True)))
    return letters, tuple(sizes[letter] for letter in letters), body


def points(letters: Iterable[Letter], sizes: Mapping[Letter, Index]) -> int:
    """How many values some letters take together."""
    return math.prod(int(sizes[letter]) for letter in letters)


def facts_of(sizes: Mapping[Letter, Index]) -> Facts:
    """That each letter lies in its range."""
    return spanning(Facts(), list(sizes.items()))


def confined(sizes: Mapping[Letter, Index], kept: Container[Letter]) -> tuple[list[Range], Facts]:
    """For an array over the `kept` letters: the ranges that it loses, and the facts in it."""
    gone = [(k, size) for k, size in sizes.items() if k not in kept]
    return gone, facts_of({k: size for k, size in sizes.items() if k in kept})


class Store:
    """Gives terms arrays. Outside scans, a term that an earlier array holds is read from there."""

    def __init__(self) -> None:
        self._shared, self._bodies = Shared(), dict[Var, Term]()

    def kept(self, equation: Equation, times: int) -> Equation:
        """An equation that is final. It becomes a copy if its array exists already."""
        var, body = equation.var, equation.body
        if times or isinstance(body, BatchMean) or var.below is not None:
            return equation
        if body.children and (known := self._found(body, at_axes(var.shape))):
            body = known
        self._shared.add(var, body)
        self._bodies[var] = body
        return Equation(var, body)

    def named(
        self, term: Term, sizes: Mapping[Letter, Index], times: int, label: Label
    ) -> tuple[Term, list[Equation]]:
        """An entry that equals the term, and its equation if that is new."""
        if not term.children:
            return term, []
        own = {letter: size for letter, size in sizes.items() if letter in term.letters}
        if not times and (known := self._found(term, own)):
            return known, []
        letters, shape, body = hoisted(term, sizes, times)
        var = Var("s", shape, label=label)
        return entry(var, *map(Index.of, letters)), [Equation(var, body)]

    def _found(self, term: Term, sizes: Mapping[Letter, Index]) -> Term | None:
        ranges, guards, core = opened(term) if isinstance(term, Select) else ([], [], term)
        if (
            isinstance(core, Entry)
            and not ranges
            and all(self._is_masked(core, guard, _DEPTH) for guard in guards)
            and is_in_range(core, facts_of(sizes))
        ):
            return core
        return self._shared.find(term, list(sizes.items()))

    def _is_masked(self, term: Term, guard: Guard, depth: int) -> bool:
        """Whether a term is seen to be 0 where a guard fails."""
        if isinstance(term, Entry) and term.var in self._bodies and depth:
            body = substitute(self._bodies[term.var], at_axes(term.indices))
            return self._is_masked(body, guard, depth - 1)
        if isinstance(term, Add):
            return all(self._is_masked(summand, guard, depth) for summand in term.terms)
        return isinstance(term, Select) and guard in opened(term)[1]
