"""A lemma for each state: the first guess that agrees with it at a point."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from symcat.ir import terms as t
from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import Index
from symcat.ir.program import Equation, Scan, downstream, separated, upstream
from symcat.ir.terms import Entry, Term, own_entry
from symcat.ir.variables import Var
from symcat.prover.recurrences import maps
from symcat.prover.recurrences.cycles import Cycle, inlined, only_moves
from symcat.prover.recurrences.solving import closed_forms, running_extreme
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point
from symcat.prover.trusted.exact.numbers import NoValue, Value
from symcat.prover.trusted.problem import Problem

_TURNS = 4
_WORK = 20_000  # for one guess
_MOST_CONSTANTS = 4


@dataclass(frozen=True)
class Guess:
    """A lemma, and the times at which the other recurrences that it reads are to be opened."""

    lemma: Equation
    present: Mapping[Var, tuple[Index, ...]]
    needs: tuple[Equation, ...] = ()  # other lemmas, which it reads


class Guesses:
    """`matched` are the variables that are known to equal one of another recurrence."""

    def __init__(
        self, problem: Problem, matched: Collection[Var], points: Sequence[Point], budget: Budget
    ) -> None:
        self._problem, self._budget = problem, budget
        steps = tuple(separated(problem.program.steps))
        self._program = program = replace(problem.program, steps=steps)
        self._cycles = [Cycle(step, program) for step in steps if isinstance(step, Scan)]
        self.unmatched = [x for x in self._cycles if x.members.keys().isdisjoint(matched)]
        self._evaluations = [Evaluation(program, point, budget) for point in points]

    def attempts(self) -> Iterator[list[Guess]]:
        """Sets of lemmas: first from the other side wherever it has the state, then by solving."""
        solved = {x: self._solved(x) for x in self._cycles}
        mapped = {x: self._mapped(x) if x in self.unmatched else [] for x in self._cycles}
        first = [guess for x in self._cycles for guess in mapped[x] or solved[x]]
        second = [guess for x in self._cycles for guess in solved[x] or mapped[x]]
        yield from filter(None, [first] + [second] * (second != first))
        # A running maximum mostly cancels, and its closed form has many cases.
        if extremes := [x for cycle in self._cycles for x in self._extreme(cycle)]:
            known = {guess.lemma.var.about for guess in second}
            yield second + [x for x in extremes if x.lemma.var.about not in known]

    def _solved(self, cycle: Cycle) -> list[Guess]:
        """Closed forms. Those of the scans within it are written into the cycle first."""
        found: dict[Var, Term] = {}
        with suppress(Exhausted):
            for scan in (step for step in cycle.scan.body if isinstance(step, Scan)):
                found |= self._closed(Cycle(scan, self._program))
            outer = self._closed(Cycle(cycle.scan, self._program, found))
            known = cycle.members | found | outer
            return [
                Guess(_lemma(state, inlined(body, known, cycle.members.__contains__)), {})
                for state, body in (found | outer if outer else {}).items()
            ]
        return []

    def _closed(self, cycle: Cycle) -> dict[Var, Term]:
        for state in cycle.states:
            if forms := list(closed_forms(cycle, state)):
                return {state: next(self._agreeing(cycle, state, iter(forms[:-1])), forms[-1])}
        return {}

    def _extreme(self, cycle: Cycle) -> Iterator[Guess]:
        for state in cycle.states:
            if found := running_extreme(cycle, state):
                yield Guess(_lemma(state, found[1]), {}, (found[0],))

    def _mapped(self, cycle: Cycle) -> list[Guess]:
        """A lemma for each state that computes something, or none at all."""
        found = []
        for state in cycle.states:
            with self._budget.at_most(self._budget.left // 4):
                body = next(self._agreeing(cycle, state, self._candidates(cycle, state)), None)
            if body is not None:
                found.append(Guess(_lemma(state, body), self._present(body)))
            elif not only_moves(cycle.members[state]):
                return []
        return found

    def _candidates(self, cycle: Cycle, state: Var) -> Iterator[Term]:
        program, left = self._program, self._problem.left
        later = downstream(program.steps, cycle.members) | self._problem.auxiliary
        others = [
            x for x in program.definitions if x not in later and (x in left) != (state in left)
        ]
        others.sort(key=lambda var: var not in program.time_axes)
        after = downstream(program.steps, program.time_axes) - program.time_axes.keys()
        after = {var for var in after if var.below is None}
        # A state that only remembers another says more as a combination of the present ones.
        moves = {x for x in program.time_axes if only_moves(program.definitions[x])}
        for var in (x for x in others if x.below is None and not {x, state} <= moves):
            for at in maps.places(cycle, state, var.shape):
                with suppress(Exhausted):
                    yield inlined(t.entry(var, *at), program.definitions, after.__contains__)
            yield from maps.so_far(cycle, state, var)
        for source in (x for x in self._cycles if x.states and x.states[0] in others):
            yield from maps.as_at_first(cycle, state, source)
            read = upstream(program.steps, [*cycle.members, *source.members])
            constants = [own_entry(x) for x in self._problem.ports if x in read and not x.shape]
            alike = [x for x in source.states if x.shape == source.states[0].shape]
            for at in maps.places(cycle, state, alike[0].shape):
                with suppress(NoValue, Exhausted), self._budget.at_most(_WORK):
                    sources, values = [t.entry(x, *at) for x in alike], self._values(cycle, state)
                    for own in (sources, [*sources, t.ONE]):
                        found = maps.combinations(
                            own_entry(state), own, constants[:_MOST_CONSTANTS], values, self._budget
                        )
                        yield from filter(self._is_defined, list(found))

    def _is_defined(self, body: Term) -> bool:
        """Whether it divides by no constant that the assumptions let be 0."""
        powers = (x for x in t.subterms(body) if isinstance(x, t.Power) and x.exponent < 0)
        signs = self._problem.signs
        return all(
            isinstance(x.base, Entry) and 0 not in signs.get(x.base.var, {0}) for x in powers
        )

    def _agreeing(self, cycle: Cycle, state: Var, bodies: Iterator[Term]) -> Iterator[Term]:
        with suppress(NoValue, Exhausted, RecursionError):
            values = self._values(cycle, state)
            for body in bodies:
                with suppress(NoValue, Exhausted), self._budget.at_most(_WORK):
                    if any(map(numbers.differ, values(body), values(own_entry(state)))):
                        continue
                    yield body

    def _values(self, cycle: Cycle, state: Var) -> maps.Samples:
        """A term's values at the state's first turns, at a point where the state has some."""
        for evaluation in self._evaluations:
            places = self._places(cycle, state, evaluation.shape(state.shape))

            @cache
            def values(
                term: Term, at: Evaluation = evaluation, where: list[At] = places
            ) -> list[Value]:
                return [at.term(term, at.at(place)) for place in where]

            with suppress(NoValue):
                values(own_entry(state))
                return values
        raise NoValue

    def _places(self, cycle: Cycle, state: Var, shape: At) -> list[At]:
        ranges = [
            range(n)[:: cycle.step if k == cycle.scan.axis else 1][:_TURNS]
            if k in self._program.time_axes[state]
            else sorted({0, n - 1})
            for k, n in enumerate(shape)
        ]
        found = list(itertools.product(*ranges))
        return found[:: 1 + 2 * (len(found) // 32)]

    def _present(self, body: Term) -> dict[Var, tuple[Index, ...]]:
        present, times = dict[Var, tuple[Index, ...]](), self._program.time_axes
        for node in (x for x in t.subterms(body) if isinstance(x, Entry) and x.var in times):
            now = tuple(node.indices[k] for k in times[node.var])
            if any(x.kind == "bound" for index in now for x in index.letters):
                continue
            members = next(x.members for x in self._cycles if node.var in x.members)
            present |= {var: now for var, own in members.items() if not only_moves(own)}
        return present


def _lemma(state: Var, body: Term) -> Equation:
    return Equation(Var(state.name, state.shape, about=state), body)
