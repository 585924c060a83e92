"""Learn: learners (I, U, r), and how they compose (the thesis's Proposition 2).

>>> import sympy as sp
>>> p, x, y = sp.symbols("p x y")
>>> f = Learner(I=p * x, U=p + y, r=x - y, params=[p], inputs=[x], targets=[y])
>>> (f >> f).U
(p*x + p - y, p_2 + y)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import sympy as sp

from symcat.categories.composition import passes
from symcat.categories.descent.loss import Goal, Joint
from symcat.categories.morphism import Box, Form, Morphism, Origin
from symcat.categories.para import opaque_ports, opaque_results
from symcat.categories.parametrised import (
    Parametrised,
    Wires,
    declared_ports,
    follow,
    listed,
    ports,
    state_last,
)
from symcat.categories.spaces import Space, space
from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import shared_names
from symcat.ir.builder import Builder
from symcat.ir.program import Program, upstream
from symcat.ir.stack import run
from symcat.ir.terms import add, own_entry
from symcat.ir.variables import Label, Port, Var


@dataclass(frozen=True, eq=False)
class LearnerBox(Box):
    """`objectives` has one entry for each output, if the box knows what it minimises there.

    `optimiser` names the one that its equations have built in, for drawings.
    """

    objectives: tuple[Goal | None, ...] | None = None
    optimiser: str = ""

    def bound(self, binding: Binding) -> Self:
        objectives = self.objectives and tuple(x and x.bound(binding) for x in self.objectives)
        return replace(super().bound(binding), objectives=objectives)


class Learner(Parametrised):
    """An implementation I(p, a), an update U(p, a, b) and a request r(p, a, b), of any kind.

    >>> import sympy as sp
    >>> p, x, y = sp.symbols("p x y")
    >>> Learner(I=p * x, U=p + x * (y - p * x), r=x, params=[p], inputs=[x], targets=[y])
    Learner learner: R -> R
    """

    # For each output: the target and objective of its last box, or an int if it meets no box.
    _exits: tuple[tuple[Var, Goal | None] | int, ...]

    def __init__(
        self,
        I: Any,
        U: Any = (),
        r: Any = (),
        params: Any = (),
        inputs: Any = (),
        targets: Any = (),
        *,
        name: str = "learner",
    ) -> None:
        variables = declared_ports(parameter=params, input=inputs, target=targets)
        builder = Builder()
        reader = Reader(builder, variables)
        reader.expect([*listed(I), *listed(U), *listed(r)])
        outputs: list[Var] = []
        components: list[tuple[str, Any, Port, Label]] = [
            ("I", I, "target", "value"),
            ("U", U, "parameter", "update"),
            ("r", r, "input", "request"),
        ]
        for letter, values, matching, label in components:
            wanted = [var for var in variables.values() if var.port == matching]
            if len(listed(values)) != len(wanted):
                raise SymcatError(
                    f"{letter} has {len(listed(values))} component(s) but there are "
                    f"{len(wanted)} {matching}(s). Give one for each."
                )
            for value, port in zip(listed(values), wanted, strict=True):
                own, about = ("h", None) if letter == "I" else (letter, port)
                var = reader.define(value, own, label, about)
                below = var.below and port.below  # integers may go where reals are wanted
                outputs.append(builder.define(own, var.shape, own_entry(var), label, about, below))
                if Space.of(outputs[-1:]) != Space.of([port]) or below not in (None, var.below):
                    raise SymcatError(
                        f"{letter} gives {Space.of([var])} for the {matching} {port}, "
                        f"which is {Space.of([port])}. Their shapes must agree."
                    )
        program = builder.build(list(variables.values()), outputs)
        shared_names(program)
        goals = ports(program, "target")
        read = upstream(program.steps, outputs[: len(goals)])
        if seen := [var for var in goals if var in read]:
            raise SymcatError(f"I reads the target {seen[0]}. Only U and r may depend on targets.")
        self._initialise(LearnerBox(str(name), program), *_type(program))

    def _initialise(self, form: Form, dom: Space, cod: Space) -> None:
        super()._initialise(form, dom, cod)
        if isinstance(form, LearnerBox):
            objectives = form.objectives or (None,) * len(cod)
            exits: Sequence[Any] = list(zip(ports(form.program, "target"), objectives, strict=True))
        else:
            exits = follow(self, [vars(part)["_exits"] for part in form.parts], backwards=True)
        vars(self)["_exits"] = tuple(exits)

    @classmethod
    def box(
        cls,
        label: str,
        program: Program,
        origin: Origin = "",
        *parts: Morphism,
        objectives: tuple[Goal | None, ...] | None = None,
        optimiser: str = "",
    ) -> Learner:
        """A program (parameters, inputs, targets) -> (I, U, r) as a learner."""
        form = LearnerBox(label, program, origin, parts, objectives, optimiser)
        return cls.of(form, *_type(program))

    @classmethod
    def opaque(cls, name: str, dom: Space, cod: Space, params: Space | None = None) -> Learner:
        """Any learner of this type, with three unrelated functions as I, U and r.

        >>> from symcat import R
        >>> Learner.opaque("f", R, R, params=R).r
        (r_f(p, x, y),)
        """
        builder = Builder(given := opaque_ports(params, dom))
        inputs = given + space(cod, "cod").variables("y", "target")
        outputs = opaque_results(builder, f"I_{name}", given, cod, "h")
        outputs += opaque_results(builder, f"U_{name}", inputs, params or Space(), "U", "update")
        outputs += opaque_results(builder, f"r_{name}", inputs, dom, "r", "request")
        return cls.box(str(name), builder.build(inputs, outputs))

    @cached_property
    def program(self) -> Program:  # type: ignore[override]
        """(parameters, inputs, targets) -> (I, U, r)."""
        if isinstance(self.form, Box):
            return self.form.program
        params, inputs = self._new_ports()
        builder = Builder(inputs)
        targets = tuple(
            plain if isinstance(last, int) else replace(last[0])
            for last, plain in zip(self._exits, self.cod.variables("y", "target"), strict=True)
        )
        outputs, backward = run(passes(self, builder, iter(params), tuple(inputs)))
        updates, requests = run(backward(targets))
        return builder.build(
            [*state_last(params, params), *inputs, *targets],
            [*outputs, *state_last(params, updates), *requests],
        )

    @property
    def results(self) -> tuple[Wires, Wires, Wires]:
        """The program's outputs, as those of I, of U and of r."""
        outputs = self.program.outputs
        first, last = len(self.cod), len(outputs) - len(self.dom)
        return outputs[:first], outputs[first:last], outputs[last:]

    @property
    def targets(self) -> tuple[sp.Basic, ...]:
        """The targets' symbols."""
        return self._symbols("target")

    @cached_property
    def U(self) -> tuple[sp.Basic, ...]:
        """The update in closed form, one expression or array for each parameter."""
        return self._closed_forms(self.results[1])

    @cached_property
    def r(self) -> tuple[sp.Basic, ...]:
        """The request in closed form, one expression or array for each input."""
        return self._closed_forms(self.results[2])

    @property
    def objectives(self) -> tuple[Goal | None, ...] | None:
        """What is minimised on each output wire, or None unless every box does gradient descent."""
        boxes = list(self.boxes())
        if not boxes or any(getattr(box, "objectives", None) is None for box in boxes):
            return None
        goals = tuple(None if isinstance(last, int) else last[1] for last in self._exits)
        return goals if all(x.is_whole(goals) for x in goals if isinstance(x, Joint)) else None

    def with_error(self) -> Program | None:
        """The program with the total error E as one more output, if the learner has one."""
        if (objectives := self.objectives) is None:
            return None
        builder = Builder()
        outputs = builder.inline(self.program, self.program.inputs)
        ends = outputs[: len(self.cod)], ports(self.program, "target")
        errors = [
            x for k, goal in enumerate(objectives) if goal for x in goal.errors(builder, *ends, k)
        ]
        error = builder.define("E", (), add(*errors), "error")
        return builder.build(self.program.inputs, [*outputs, error])


def _type(program: Program) -> tuple[Space, Space]:
    return Space.of(ports(program, "input")), Space.of(ports(program, "target"))
