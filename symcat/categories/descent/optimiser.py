"""Optimisers: lenses that reparametrise a learner.

The lens goes from (weight, state) to the weight. Its get says where the gradient is taken, which is
at the weight unless it looks ahead. Its put receives that gradient, and gives the new weight and
the new state.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symcat.categories.morphism import Box
from symcat.categories.optics.bidirectional import Pair
from symcat.categories.optics.lens import Lens
from symcat.categories.optics.means import batch_mean
from symcat.categories.parametrised import listed
from symcat.categories.spaces import Space, space
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Array, expression
from symcat.frontend.sympy.callbacks import applied
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.watching import is_library
from symcat.ir.builder import Builder
from symcat.ir.mapping import entrywise
from symcat.ir.program import Program, upstream
from symcat.ir.variables import Port, Var

State = Sequence[Sequence[Var]]  # for each weight


@dataclass(frozen=True)
class Optimiser:
    """A rule for one entry: `put(step, weight, gradient, *state)` gives the new weight and state.

    Each name in `moments` is an array of the weight's shape, and each in `counters` is a scalar.
    All state starts at 0. Proofs assume that counters, and the moments in `squares`, are never
    negative. `get(weight, *state)` is where the gradient is taken, by default at the weight.

    >>> import sympy as sp
    >>> from symcat import R
    >>> soft = Optimiser("soft", lambda step, p, g, v: (p - step * sp.tanh(v + g), v + g), ["v"])
    >>> soft.lens(R, step=1).put.I
    (p - tanh(g + v_p), g + v_p)
    """

    name: str
    put: Callable[..., Any]
    moments: Sequence[str] = ()
    counters: Sequence[str] = ()
    squares: Sequence[str] = ()
    get: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        for field in ("moments", "counters", "squares"):
            vars(self)[field] = tuple(listed(getattr(self, field)))
        names = (*self.moments, *self.counters)
        if not (callable(self.put) and (self.get is None or callable(self.get))):
            raise SymcatError(
                "An Optimiser takes a name and then functions, as in "
                'Optimiser("descent", lambda step, p, g: p - step * g).'
            )
        if not all(isinstance(x, str) and x and names.count(x) == 1 for x in names):
            raise SymcatError(f"moments and counters need a distinct name each, not {names}.")
        for rule, first in ((self.put, ("step", "weight", "gradient")), (self.get, ("weight",))):
            try:
                inspect.signature(rule or (lambda *_: None)).bind(*first, *names)
            except (TypeError, ValueError):
                raise SymcatError(
                    f"A function of {self} must take ({', '.join([*first, *names])}), and "
                    f"{getattr(rule, '__name__', rule)} does not."
                ) from None
        if strangers := [x for x in self.squares if x not in self.moments]:
            raise SymcatError(f"squares names {strangers[0]!r}, which is not among the moments.")

    def lens(self, params: Space, step: Any) -> Lens:
        """The lens from (weights @ state) to weights of these shapes, for `Lens.reparametrise`.

        >>> from symcat import R, optimisers
        >>> optimisers.momentum(0.5).lens(R, step=1).put.I
        (-g + p - v_p/2, g + v_p/2)
        """
        weights = space(params, "params").variables("p", "input")
        gradients, state = params.variables("g", "target"), self.state_of(weights, "input")
        builder, given = Builder(weights), [var for own in (weights, *state) for var in own]
        seen = self.seen(builder, weights, state)
        updates = self.updates(builder, step, weights, state, gradients)
        program = builder.build([*given, *gradients], [*seen, *updates])
        return Lens.of(Box(str(self), program), Pair(Space.of(given)), Pair(params))

    def state_of(self, weights: Sequence[Var], port: Port) -> State:
        def own(weight: Var, name: str) -> Var:
            shape = weight.shape if name in self.moments else ()
            var = Var(f"{name}_{weight.name}", shape, port, about=weight)
            return replace(var, nonnegative=name in (*self.counters, *self.squares))

        return [[own(w, name) for name in (*self.moments, *self.counters)] for w in weights]

    def seen(self, builder: Builder, weights: Sequence[Var], state: State) -> list[Var]:
        """The get of each weight."""
        if self.get is None:
            return list(weights)
        ports, own = self._ports("p"), Builder()
        values = _formulas(self.get, [], list(ports))
        if len(values) != 1 or (ahead := Reader(own, ports).define(values[0], "q")).shape:
            raise SymcatError(f"The get of {self} must give one number for each entry of a weight.")
        get = own.build(list(ports.values()), [ahead])
        pairs = zip(weights, state, strict=True)
        return [entrywise(builder, get, w.shape, [w, *its])[0] for w, its in pairs]

    def updates(
        self, builder: Builder, step: Any, weights: Sequence[Var], state: State, adjoints: Any
    ) -> list[Var]:
        """The new values of the weights, and then of the state."""
        put, rows = self._put(expression(step, "The step")), []
        for weight, own, adjoint in zip(weights, state, adjoints, strict=True):
            arguments = [weight, batch_mean(builder, adjoint, weight, is_provisional=False), *own]
            # A counter's formula reads only scalars, so it is not repeated for each entry.
            pairs = zip(put.outputs, [weight, *own], strict=True)
            rows.append(
                [entrywise(builder, put.giving([x]), y.shape, arguments)[0] for x, y in pairs]
            )
        return [row[0] for row in rows] + [var for row in rows for var in row[1:]]

    def _ports(self, *first: str) -> dict[sp.Basic, Var]:
        return {sp.Dummy(f"_{x}"): Var(x) for x in (*first, *self.moments, *self.counters)}

    def _put(self, step: sp.Expr) -> Program:
        """The put on scalars: (weight, gradient, state) -> (weight, state)."""
        if isinstance(step, Array | sp.IndexedBase):
            raise SymcatError(f"The step must be a scalar, not the array {step}.")
        ports, builder = self._ports("p", "g"), Builder()
        weight, _, *state = inputs = list(ports.values())
        reader, values = Reader(builder, ports), _formulas(self.put, [step], list(ports))
        if len(values) != len(names := ("the weight", *self.moments, *self.counters)):
            raise SymcatError(
                f"The put of {self} gives {len(values)} value(s), but must give {len(names)}: "
                f"{', '.join(names)}."
            )
        pairs = zip(values, [weight, *state], strict=True)
        outputs = [reader.define(value, "U", "update", old) for value, old in pairs]
        if any(var.shape for var in outputs):
            raise SymcatError(f"The put of {self} is a formula for one entry, but gives an array.")
        counted = upstream(builder.steps, outputs[1 + len(self.moments) :])
        if not counted.isdisjoint(inputs[: 2 + len(self.moments)]):
            raise SymcatError(
                f"A counter of {self} is one number for a whole array, so its new value may read "
                "only counters. List it in moments to have one for each entry."
            )
        return builder.build(inputs, outputs)

    def __repr__(self) -> str:
        return str(self.name)


def _formulas(rule: Any, fixed: Sequence[sp.Basic], symbols: Sequence[sp.Basic]) -> list[Any]:
    """A rule's results. A user's is watched for cases that Python hides, which is slow."""

    def results(*arguments: Any) -> sp.Tuple:
        return sp.Tuple(*map(expression, listed(rule(*fixed, *arguments))))

    results.__name__ = getattr(rule, "__name__", "The rule")
    return list(results(*symbols) if is_library(rule) else applied(results, *symbols))


def _descend(step: sp.Expr, p: sp.Expr, g: sp.Expr) -> sp.Expr:
    return p - step * g


plain = Optimiser("gradient descent", _descend)
