"""The kernel: the only code that can conclude that two variables are equal.

It trusts the normal forms and nothing else. The search only chooses what to ask.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from symcat.ir.budget import Budget, Exhausted
from symcat.ir.index import Index, Shape, axes, axis
from symcat.ir.terms import Compare, Term, entry, substitute
from symcat.ir.variables import Var
from symcat.prover.trusted.normal.cases import Case
from symcat.prover.trusted.normal.normaliser import MOST_WRITTEN_OUT, Normaliser
from symcat.prover.trusted.normal.rational import Ring, Undefined
from symcat.prover.trusted.normal.regrouping import vanishes
from symcat.prover.trusted.problem import Inference, Problem

Assumed = Callable[[Var, tuple[Index, ...], Case], Var | None]
_SEAL = object()


@dataclass(frozen=True)
class Theorem:
    """Each goal of the problem holds wherever both sides are defined."""

    problem: Problem
    steps: tuple[Inference, ...]

    def __init__(self, seal: object, problem: Problem, steps: tuple[Inference, ...]) -> None:
        if seal is not _SEAL:
            raise TypeError("Only the kernel makes theorems.")
        vars(self).update(problem=problem, steps=steps)


class Stuck(Exception):
    """The normal forms differ in some case, in which these variables still occur."""

    def __init__(self, variables: frozenset[Var], position: int = 0) -> None:
        self.variables, self.position = variables, position


class Kernel:
    """Classes of variables that are proved equal. Each class is known by its earliest member."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        program = problem.program
        self._problem = problem
        self._givens: Sequence[tuple[Shape, Compare]] = ()
        self._ring = Ring(budget, program.facts)
        self._definitions = program.definitions
        self._position = {var: k for k, var in enumerate(program.definitions)}
        self._parent: dict[Var, Var] = {}
        self._steps: list[Inference] = []

    def admit(self, givens: Sequence[tuple[Shape, Compare]]) -> None:
        """Let later steps use the sides' own conditions, each true at all indices of a shape."""
        self._givens = givens

    def representative(self, var: Var) -> Var:
        while var in self._parent:
            var = self._parent[var]
        return var

    def definition(self, var: Var) -> Term:
        """A variable's right-hand side, over representatives."""
        body = self._definitions[var]
        return substitute(
            body, {}, {v: self.representative(v) for v in body.reads if v in self._parent}
        )

    def same_definition(self, lhs: Var, rhs: Var) -> None:
        if lhs.shape != rhs.shape or self.definition(lhs) is not self.definition(rhs):
            raise Stuck(frozenset({lhs, rhs}))
        self._merge([Inference("same definition", lhs, rhs, (), (), self._problem)])

    def algebra(
        self, lhs: Var, rhs: Var, opened: Collection[Var], *, write_out: bool = False
    ) -> None:
        rule = "written out" if write_out else "algebra"
        self._merge([self._check(rule, lhs, rhs, opened)])

    def induction(
        self, pairs: Sequence[tuple[Var, Var, Collection[Var]]], along: int, *, reverse: bool
    ) -> None:
        """Strong induction along one axis. Each pair may assume every pair at earlier times, and
        those listed before it at the same time."""
        if len({var.shape[along] for lhs, rhs, _ in pairs for var in (lhs, rhs)}) != 1:
            raise Stuck(frozenset())
        partners = {
            self.representative(var): (rank, self.representative(lhs))
            for rank, (lhs, rhs, _) in enumerate(pairs)
            for var in (lhs, rhs)
        }

        def assumed(now: int, var: Var, at: tuple[Index, ...], case: Case) -> Var | None:
            if var not in partners or len(at) <= along:
                return None
            rank, partner = partners[var]
            lead = (case.index(axis(along)) - at[along]) * (-1 if reverse else 1)
            return partner if case.facts.entails(lead - (rank >= now)) else None

        steps = []
        for rank, (lhs, rhs, opened) in enumerate(pairs):
            try:
                steps.append(self._check("induction", lhs, rhs, opened, partial(assumed, rank)))
            except Stuck as stuck:
                raise Stuck(stuck.variables, rank) from None
        self._merge(steps)

    def theorem(self) -> Theorem:
        for goal in self._problem.goals:
            if self.representative(goal.lhs) != self.representative(goal.rhs):
                raise Stuck(frozenset({goal.lhs, goal.rhs}))
        return Theorem(_SEAL, self._problem, tuple(self._steps))

    def normaliser(
        self, opened: Collection[Var], assumed: Assumed | None = None, *, write_out: bool = False
    ) -> Normaliser:
        """Normal forms over the representatives, with some of them opened."""

        def resolve(var: Var, at: tuple[Index, ...], case: Case) -> tuple[Var, Term | None]:
            var = self.representative(var)
            if assumed and (partner := assumed(var, at, case)):
                return partner, None
            return var, self._definitions.get(var) if var in opened else None

        signs, times = self._problem.signs, self._problem.program.time_axes
        return Normaliser(self._ring, resolve, signs, self._givens, write_out, times)

    def _check(
        self, rule: str, lhs: Var, rhs: Var, opened: Collection[Var], assumed: Assumed | None = None
    ) -> Inference:
        if lhs.shape != rhs.shape:
            raise Stuck(frozenset())
        normaliser = self.normaliser(opened, assumed, write_out=rule == "written out")
        self._ring.uses.clear()

        def compare(at: tuple[Index, ...], case: Case) -> None:
            gap = normaliser.value(entry(lhs, *at), case) - normaliser.value(entry(rhs, *at), case)
            if not vanishes(gap := case.reduced(gap), case):
                raise Stuck(gap.variables.union(*(x.value.variables for x in case.known)))

        for at in _entries(lhs.shape) if normaliser.write_out else [axes(len(lhs.shape))]:
            try:
                normaliser.leaves(partial(compare, at), normaliser.over(lhs.shape))
            except Undefined:
                continue  # no point has both sides defined and this entry in range
            except RecursionError:
                raise Exhausted("the definitions nest too deeply") from None
        in_order = sorted(
            (v for v in opened if v in self._position), key=self._position.__getitem__
        )
        return Inference(rule, lhs, rhs, tuple(in_order), tuple(self._ring.uses), self._problem)

    def _merge(self, steps: Sequence[Inference]) -> None:
        for step in steps:
            roots = self.representative(step.lhs), self.representative(step.rhs)
            first, second = sorted(roots, key=lambda var: self._position.get(var, -1))
            if first != second:
                self._parent[second] = first
            self._steps.append(step)


def _entries(shape: Shape) -> Iterator[tuple[Index, ...]]:
    """Each index along the small fixed axes, and the axis itself along the others."""
    return itertools.product(
        *(
            map(Index.of, range(n.constant))
            if n.is_constant and n.constant <= MOST_WRITTEN_OUT
            else [i]
            for i, n in zip(axes(len(shape)), shape, strict=True)
        )
    )
