"""Rewriting terms where they stand: within sums and branches, with parts given their own arrays."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from functools import cache

from symcat.compiler.passes.expansion import Store, expanded
from symcat.compiler.passes.support import Guards
from symcat.ir.facts import Facts
from symcat.ir.guards import is_in_range, is_total, projected, spanning, under
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.program import Equation, Program, downstream
from symcat.ir.terms import Reduce, Select, Term, reduced, select
from symcat.ir.variables import Var


@dataclass(frozen=True)
class Place:
    """Where a term stands in the equation of `owner`. `before` gains the equations it will need."""

    owner: Var
    times: int
    store: Store
    before: list[Equation]
    sizes: Mapping[Letter, Index]
    guards: Guards = ()

    def guarded(self, term: Term) -> Term | None:
        """The term with the guards that an array for it needs, if its own letters can say them."""
        gone = [(k, size) for k, size in self.sizes.items() if k not in term.letters]
        facts = spanning(Facts(), [(k, n) for k, n in self.sizes.items() if k in term.letters])
        guards, is_exact = projected(self.guards, gone, facts)
        part = under(guards, term)
        return part if is_exact or (is_total(part) and is_in_range(part, facts)) else None

    def named(self, term: Term) -> Term:
        """An entry of an array that holds a guarded term."""
        found, new = self.store.named(term, self.sizes, self.times, self.owner.label)
        self.before.extend(self.store.kept(equation, self.times) for equation in new)
        return found


def rewritten(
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
        match term:
            case Reduce(monoid, _, size):
                letter, body = term.opened()
                inner = replace(place, sizes={**place.sizes, letter: size})
                term = reduced(monoid, letter, size, visit(body, inner))
            case Select(condition, then, otherwise):
                sides = (
                    visit(side, replace(place, guards=(*place.guards, (condition, truth))))
                    for side, truth in ((then, True), (otherwise, False))
                )
                term = select(condition, *sides)
            case _:
                term = term.map(lambda child: visit(child, place))
        return rule(term, place) if wanted(term) else term

    def equations(equation: Equation, times: int) -> Iterator[Equation]:
        place = Place(equation.var, times, store, [], at_axes(equation.var.shape))
        body = visit(equation.body, place)
        yield from (*place.before, Equation(equation.var, body))

    return expanded(program, equations)


class Spans:
    """The axes that terms will have in a batch: their letters, and perhaps the batch's own."""

    def __init__(self, program: Program) -> None:
        streams = [var for var in program.inputs if var.port in ("input", "target", "noise")]
        self._varying = downstream(program.steps, streams)
        self._known = {*program.inputs, *program.definitions}

    def __call__(self, term: Term) -> Set[Letter | None]:
        varies = any(var in self._varying or var not in self._known for var in term.reads)
        return {*term.letters, *[None] * varies}
