"""Optimisers: lenses that reparametrise a learner.

The lens goes from (weight, state) to the weight. Its get forgets the state. Its put receives the
weight's gradient, and gives the new weight and the new state.
"""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from symcat.algebra.builder import Builder
from symcat.algebra.program import Program
from symcat.algebra.reader import Reader
from symcat.algebra.variables import Var
from symcat.algebra.widening import entrywise


@dataclass(frozen=True)
class Optimiser:
    """`put(step, weight, gradient, *state)` gives the new weight and state of one entry.

    Each name in `moments` is an array of the weight's shape, and each in `counters` is a scalar.
    All state starts at 0.
    """

    name: str
    put: Callable[..., tuple[sp.Expr, ...]]
    moments: tuple[str, ...] = ()
    counters: tuple[str, ...] = ()

    def state(self, weight: Var) -> list[Var]:
        shapes = [(name, weight.shape) for name in self.moments] + [(c, ()) for c in self.counters]
        return [Var(f"{n}_{weight.name}", shape, "state", None, weight) for n, shape in shapes]

    def program(self, step: sp.Expr) -> Program:
        """The put on scalars: (weight, gradient, state) -> (weight, state)."""
        names = ("p", "g", *self.moments, *self.counters)
        ports = {sp.Dummy(f"_{name}"): Var(name) for name in names}
        weight, _, *state = ports.values()
        builder = Builder()
        reader = Reader(builder, ports)
        results = zip(self.put(step, *ports), [weight, *state], strict=True)
        outputs = [reader.define(value, "U", "update", old) for value, old in results]
        return builder.build(list(ports.values()), outputs)

    def __repr__(self) -> str:
        return self.name


def update(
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
