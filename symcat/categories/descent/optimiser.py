"""Optimisers: lenses that reparametrise a learner.

The lens goes from (weight, state) to the weight. Its get forgets the state. Its put receives the
weight's gradient, and gives the new weight and the new state.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symcat.categories.morphism import Box
from symcat.categories.optics.bidirectional import Pair
from symcat.categories.optics.lens import Lens
from symcat.categories.spaces import Space, space
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Array, expression
from symcat.frontend.sympy.reader import Reader
from symcat.ir.builder import Builder
from symcat.ir.mapping import entrywise
from symcat.ir.program import Program
from symcat.ir.terms import BatchMean, own_entry
from symcat.ir.variables import Port, Var


@dataclass(frozen=True)
class Optimiser:
    """`put(step, weight, gradient, *state)` gives the new weight and state of one entry.

    Each name in `moments` is an array of the weight's shape, and each in `counters` is a scalar.
    All state starts at 0. Counters never fall below it, nor do the moments in `squares`.
    """

    name: str
    put: Callable[..., tuple[sp.Expr, ...]]
    moments: tuple[str, ...] = ()
    counters: tuple[str, ...] = ()
    squares: tuple[str, ...] = ()

    def state(self, weight: Var) -> list[Var]:
        never_negative = (*self.counters, *self.squares)
        shapes = [(name, weight.shape) for name in self.moments] + [(c, ()) for c in self.counters]
        return [
            Var(f"{n}_{weight.name}", shape, "state", None, weight, nonnegative=n in never_negative)
            for n, shape in shapes
        ]

    def program(self, step: sp.Expr) -> Program:
        """The put on scalars: (weight, gradient, state) -> (weight, state)."""
        if isinstance(step, Array | sp.IndexedBase):
            raise SymcatError(f"The step must be a scalar, not the array {step}.")
        names = ("p", "g", *self.moments, *self.counters)
        ports = {sp.Dummy(f"_{name}"): Var(name) for name in names}
        weight, _, *state = ports.values()
        builder = Builder()
        reader = Reader(builder, ports)
        results = zip(self.put(step, *ports), [weight, *state], strict=True)
        outputs = [reader.define(value, "U", "update", old) for value, old in results]
        return builder.build(list(ports.values()), outputs)

    def lens(self, params: Space, step: Any) -> Lens:
        """The lens from (weights @ state) to weights of these shapes, for `Lens.reparametrise`.

        >>> from symcat import R, optimisers
        >>> optimisers.momentum(0.5).lens(R, step=1).put.I
        (-g + p - v_p/2, g + v_p/2)
        """
        weights = space(params, "params").variables("p", "input")
        gradients = params.variables("g", "target")
        builder = Builder(weights)
        state, updates = self.descend(builder, step, weights, gradients, "input")
        program = builder.build([*weights, *state, *gradients], [*weights, *updates])
        return Lens.of(Box(self.name, program), Pair(params @ Space.of(state)), Pair(params))

    def descend(
        self,
        builder: Builder,
        step: Any,
        weights: Sequence[Var],
        adjoints: Sequence[Var],
        port: Port = "state",
    ) -> tuple[list[Var], list[Var]]:
        """The state of these weights, and the new values of the weights and then of the state."""
        put = self.program(expression(step, "The step"))
        state: list[Var] = []
        new_weights: list[Var] = []
        new_state: list[Var] = []
        for weight, adjoint in zip(weights, adjoints, strict=True):
            gradient = builder.define(
                f"g{weight.name}", weight.shape, BatchMean(own_entry(adjoint)), "adjoint", weight
            )
            state += (own := [replace(var, port=port) for var in self.state(weight)])
            new, *others = _update(builder, put, weight, gradient, own)
            new_weights.append(new)
            new_state += others
        return state, new_weights + new_state

    def __repr__(self) -> str:
        return self.name


def _update(
    builder: Builder, put: Program, weight: Var, gradient: Var, state: list[Var]
) -> list[Var]:
    """Apply a put to every entry of a weight."""
    arguments, olds = [weight, gradient, *state], [weight, *state]
    parts = [put.giving([output]) for output in put.outputs]
    # A counter's formula reads only scalars, so it is not repeated for each entry.
    return [
        entrywise(builder, part, old.shape, arguments)[0]
        for part, old in zip(parts, olds, strict=True)
    ]


def _descend(step: sp.Expr, p: sp.Expr, g: sp.Expr) -> tuple[sp.Expr, ...]:
    return (p - step * g,)


plain = Optimiser("gradient descent", _descend)
