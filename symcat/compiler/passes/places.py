"""Rewriting terms where they stand: within sums and branches, with parts given their own arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from symcat.compiler.passes.expansion import Store, confined, expanded
from symcat.compiler.passes.support import Guards
from symcat.ir.guards import is_in_range, is_total, projected, under
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.program import Equation, Program
from symcat.ir.terms import Reduce, Select, Term, reduced, select
from symcat.ir.variables import Label


@dataclass(frozen=True, eq=False)
class Place:
    """Where a term stands in an equation: the letters that run there, and the guards above it.

    `before` gains the equations of the arrays that are named. They get the `label`, and keep the
    first `times` axes for the scans around them.
    """

    store: Store
    label: Label
    times: int
    sizes: Mapping[Letter, Index]
    guards: Guards = ()
    before: list[Equation] = field(default_factory=list)

    def map(self, term: Term, visit: Callable[[Term, Place], Term]) -> Term:
        """The term with each child visited at its own place. A branch's condition is left alone."""
        match term:
            case Reduce(monoid, _, size):
                letter, body = term.opened()
                inner = replace(self, sizes={**self.sizes, letter: size})
                return reduced(monoid, letter, size, visit(body, inner))
            case Select(condition, then, otherwise):
                sides = (
                    visit(side, replace(self, guards=(*self.guards, (condition, truth))))
                    for side, truth in ((then, True), (otherwise, False))
                )
                return select(condition, *sides)
        return term.map(lambda child: visit(child, self)) if term.children else term

    def guarded(self, term: Term) -> Term | None:
        """The term with the guards that an array for it needs, if its own letters can say them."""
        gone, facts = confined(self.sizes, term.letters)
        guards, is_exact = projected(self.guards, gone, facts)
        part = under(guards, term)
        return part if is_exact or (is_total(part) and is_in_range(part, facts)) else None

    def named(self, term: Term) -> Term:
        """An entry of an array that holds a guarded term."""
        found, new = self.store.named(term, self.sizes, self.times, self.label)
        self.before.extend(self.store.kept(equation, self.times) for equation in new)
        return found


def rewritten_at_places(
    program: Program, wanted: Callable[[Term], bool], rule: Callable[[Term, Place], Term]
) -> Program:
    """The program with a rule applied to each wanted term, children first."""
    store = Store()

    @cache
    def holds(term: Term) -> bool:
        return wanted(term) or any(map(holds, term.children))

    def visit(term: Term, place: Place) -> Term:
        if not holds(term):
            return term
        term = place.map(term, visit)
        return rule(term, place) if wanted(term) else term

    def equations(equation: Equation, times: int) -> Iterator[Equation]:
        place = Place(store, equation.var.label, times, at_axes(equation.var.shape))
        body = visit(equation.body, place)
        yield from (*place.before, Equation(equation.var, body))

    return expanded(program, equations)
