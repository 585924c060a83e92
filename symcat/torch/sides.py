"""One case's trace, as symcat's tensors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
import torch

from symcat.categories.para import Para
from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_size
from symcat.frontend.tensors.declaring import declared
from symcat.frontend.tensors.entrywise import astype
from symcat.frontend.tensors.node import Node, may_fail
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.facts import Facts
from symcat.ir.index import Index
from symcat.prover.gradients import gradient_law
from symcat.prover.trusted.law import Law
from symcat.torch.arguments import numbered
from symcat.torch.cases import Case
from symcat.torch.factored import Factored
from symcat.torch.operators.filling import like
from symcat.torch.reading import Reading, kind_of, resized_steps
from symcat.torch.regions import Bound, Region
from symcat.torch.subjects import Subject
from symcat.torch.tracing import Ref, Step

_RAGGED = "The shape of a result depends on the data. Use torch.where for x[mask]."


@dataclass(frozen=True, eq=False)
class Sides:
    """An `Outcome` in symcat's terms. A claim is undefined if PyTorch raised in making it."""

    subject: Subject
    region: Region
    steps: Sequence[Step]
    outputs: Mapping[str, Factored]
    seeds: Mapping[str, Tensor]
    claims: Sequence[Factored]
    has_raised: bool

    @staticmethod
    def of(subject: Subject, case: Case) -> Sides:
        """It is read without the region's bounds if it can be, so that one proof serves more."""
        subject = subject.on(subject.arguments.resized(case.change))
        region = case.region.changed(case.change)
        steps = resized_steps(case.trace.steps, case.change)
        with suppress(SymcatError):
            if not (sides := _read(subject, case, region, steps, Facts())).needs:
                return sides
        sides = _read(subject, case, region, steps, region.facts)
        if unmet := [x for x in sides.needs if region.entails(~x)]:
            raise SymcatError(f"The code can be read only where {unmet[0]}. Declare such sizes.")
        return sides

    @property
    def inputs(self) -> list[Tensor]:
        return [*(x.tensor for x in self.subject.arguments.slots), *self.seeds.values()]

    @cached_property
    def whole(self) -> Para:
        """From the arguments and the seeds to the outputs and the claims."""
        return Para([*map(real, [*self.outputs.values(), *self.claims])], inputs=self.inputs)

    @property
    def premises(self) -> tuple[Index, ...]:
        return self.whole.program.premises

    @property
    def is_partial(self) -> bool:
        """Whether the outputs may be undefined for some values."""
        program = self.whole.program
        forward = program.giving(program.outputs[: len(self.outputs)])
        return any(map(may_fail, forward.definitions.values()))

    @property
    def needs(self) -> list[Bound]:
        """What the equations need of the sizes, and PyTorch does not, as for a roll by 30."""
        return [x for x in map(Bound, self.premises) if not self.region.entails(x)]

    @property
    def precision(self) -> float:
        """The relative rounding of the shortest float that the code uses."""
        types = (x.dtype for step in self.steps for x in step.types if x)
        return max(torch.finfo(x).eps for x in (torch.float64, *types) if x.is_floating_point)

    def law(
        self, k: int, where: str, premises: Sequence[Index], *, within_domain: bool = False
    ) -> Law:
        """That a claim is right, at sizes that leave the premises at least 0."""
        first, second, slots = self.subject.first, self.subject.second, self.subject.arguments.slots
        claim = Para(
            real(self.claims[k]), inputs=self.inputs, name=second.name if second else "backward"
        )
        if second:
            path, y = [*self.outputs.items()][k]
            program = Para(real(y), inputs=self.inputs).program
            own = Para.box(first.name, replace(program, premises=(*program.premises, *premises)))
            return Law(own, claim, f"the result{path}{where}", strict=self.has_raised)
        outputs = [self.outputs[path] for path in self.seeds]
        f = Para([*map(real, outputs)], inputs=[x.tensor for x in slots], name=first.name)
        pairs = zip(self.seeds.values(), outputs, strict=True)
        weighed = sum(real((Factored.of(d) * y).sum()) for d, y in pairs)
        x = [x.tensor for x in slots if x.varies][k]
        return gradient_law(f, weighed, x, self.inputs, claim, premises, where, within_domain)


def real(x: Factored) -> Tensor:
    if x.flags:
        raise SymcatError(_RAGGED)
    return Tensor(x.cast("float").flat)


def _given_inputs(subject: Subject, steps: Sequence[Step], facts: Facts) -> dict[int, Node]:
    """The declared tensors, by the steps that stand for them."""
    places = (k for k, step in enumerate(steps) if step.operator == "input")
    found = {}
    for k, slot in zip(places, subject.arguments.slots, strict=True):
        node = slot.tensor._value()
        node = replace(node, facts=node.facts.plus(*facts.known))
        found[k] = astype(node, kind_of(slot.dtype)) if node.is_flag else node
    return found


def _read(subject: Subject, case: Case, region: Region, steps: list[Step], facts: Facts) -> Sides:
    outcome, given = case.trace.results, _given_inputs(subject, steps, facts)
    names, seeds = subject.arguments.fresh(numbered("d")), {}
    for path, ref in outcome.seeds.items():
        shape = _shape(steps, ref)
        seeds[path] = declared(sp.Symbol(next(names)), shape, None)
        given[ref.step] = replace(node := seeds[path]._value(), facts=node.facts.plus(*facts.known))
    reading = Reading(steps, given, facts)
    outputs = {path: reading[ref] for path, ref in outcome.outputs.items()}
    varied = [Factored.of(x.tensor) for x in subject.arguments.slots if x.varies]
    likes = varied if subject.is_gradient else [*outputs.values()] * bool(subject.second)
    if outcome.claims is None:
        claims = [Factored.of(_undefined(x)) for x in likes]
    else:
        pairs = zip(outcome.claims, likes, strict=True)
        claims = [like(x, 0.0) if ref is None else reading[ref] for ref, x in pairs]
    return Sides(subject, region, steps, outputs, seeds, claims, outcome.claims is None)


def _undefined(x: Factored) -> Node:
    return like(Factored.of(x.flat), math.nan).node


def _shape(steps: Sequence[Step], ref: Ref) -> tuple[Index, ...]:
    (type_,) = steps[ref.step].types
    if type_ is None or ... in type_.shape:
        raise SymcatError(_RAGGED)
    return tuple(read_size(sp.S(n)) for n in type_.shape)
