"""The maps that a law's sides are derivatives of.

A derivative's equations may have a value where its map has none, as 1/x has for log. There is no
slope at such a point, so a difference there shows no fault. This only passes over points.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from symcat.categories.morphism import Box, Morphism
from symcat.ir.budget import Budget
from symcat.ir.variables import Var
from symcat.prover.trusted import scope
from symcat.prover.trusted.exact.evaluation import At, Evaluation, Point
from symcat.prover.trusted.kernel import Kernel
from symcat.prover.trusted.law import Law
from symcat.prover.trusted.problem import Problem


class DifferentiatedMaps:
    def __init__(self, law: Law | None, problem: Problem) -> None:
        self._sides = () if law is None else (law.lhs, law.rhs)
        self._inputs = problem.program.inputs

    @cached_property
    def _kernels(self) -> list[Kernel]:
        """Each map against itself, for its conditions."""
        return [Kernel(Law(f, f)) for side in self._sides for f in _maps(side)]

    def are_defined(self, point: Point, budget: Budget) -> bool:
        for kernel in (x for x in self._kernels if x.conditions):
            program = kernel.problem.program
            # A derivative's first inputs are those of its map.
            ours = dict(zip(program.inputs, self._inputs, strict=False))

            def entry(var: Var, at: At, ours: dict[Var, Var] = ours) -> Fraction:
                return point.entry(ours.get(var, var), at)

            if not point.sizes.keys() >= set(program.sizes):
                continue
            evaluation = Evaluation(program, replace(point, draw=entry, entries={}), budget)
            evaluation.prepare(tolerant=True)
            if scope.failing((x for x in kernel.conditions if x.side != "right"), evaluation):
                return False
        return True


def _maps(side: Any) -> Iterator[Morphism]:
    while isinstance(side, Morphism) and isinstance(box := side.form, Box):
        if box.origin not in ("forward derivative", "reverse derivative"):
            break
        yield (side := box.parts[0])
