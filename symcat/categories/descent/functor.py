"""Gradient descent as a functor from Para to Learn (the thesis's Theorem 1).

    E(p, a, b) = α(B) Σ e(I(p, a), b)
    U(p, a, b) = p − ε ∇ₚE
    r(p, a, b) = (∂e/∂x(a, −))⁻¹ (∇ₐE / α(A))

U and r come from differentiating the morphism's own program, never from the learners of its parts.
That is why the functor laws can fail, and are worth checking.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import sympy as sp

from symcat.categories.descent.loss import ErrorFunction, Objective
from symcat.categories.descent.optimiser import Optimiser, plain
from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.categories.parametrised import ports
from symcat.categories.spaces import Space
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression
from symcat.frontend.sympy.callbacks import applied
from symcat.frontend.sympy.reader import Reader
from symcat.ir.builder import Builder
from symcat.ir.derivative import reverse
from symcat.ir.program import Program
from symcat.ir.terms import Term, own_entry


@dataclass(frozen=True)
class GradientDescent:
    """The functor L, for a step ε, a loss e and a weight α(dimension) on the error.

    The thesis divides the request by α of the codomain, which breaks the composition law unless α
    is constant. `reading="codomain"` selects that reading.

    >>> import sympy as sp
    >>> from symcat import losses
    >>> p, x, eps = sp.symbols("p x epsilon")
    >>> L = GradientDescent(step=eps, loss=losses.quadratic)
    >>> L(Para(p * x, params=[p], inputs=[x])).U
    (-epsilon*x*(p*x - y) + p,)
    """

    step: Any
    loss: ErrorFunction
    alpha: Callable[[sp.Expr], Any] | None = None
    optimiser: Optimiser | None = None
    reading: Literal["domain", "codomain"] = "domain"

    def __post_init__(self) -> None:
        if _scalar(expression(self.step, "The step")).outputs[0].shape:
            raise SymcatError(f"The step must be a scalar, not the array {self.step}.")
        if not isinstance(self.loss, ErrorFunction):
            raise SymcatError(f"loss must come from losses or from Loss(...), not {self.loss!r}.")
        if not (self.alpha is None or callable(self.alpha)):
            raise SymcatError(f"alpha must be a function, such as lambda n: 1/n, not {self.alpha}.")
        if not isinstance(self.optimiser, Optimiser | None):
            raise SymcatError(
                f"optimiser must be one such as optimisers.adam(), not {self.optimiser!r}."
            )
        if self.reading not in ("domain", "codomain"):
            raise SymcatError(f'reading must be "domain" or "codomain", not {self.reading!r}.')

    def __call__(self, f: Any) -> Any:
        """The learner of a Para morphism. A space goes to itself."""
        return f if isinstance(f, Space) else self._learner(f, invert=True)

    def lens(self, f: Para) -> Learner:
        """The lens form: the same I and U, with the gradient ∇ₐE itself as the request.

        It needs no inverse of the loss, so it trains with any. Apply it to a whole network: its
        request is no target, so these learners do not compose as the networks do.
        """
        return self._learner(f, invert=False)

    def _learner(self, f: Para, *, invert: bool) -> Learner:
        if not isinstance(f, Para):
            raise SymcatError(f"GradientDescent applies to a Para, not to {f!r}.")
        weights, inputs = ports(f.program, "parameter"), ports(f.program, "input")
        targets = f.cod.variables("y", "target")
        builder, optimiser = Builder(), self.optimiser or plain
        state = optimiser.state_of(weights, "state")
        seen = optimiser.seen(builder, weights, state)
        outputs = builder.inline(f.program, [*seen, *inputs])

        scale = self._weight(f.cod)
        seeds = []
        for x, y in (pair for pair in zip(outputs, targets, strict=True) if not pair[0].below):
            slope = own_entry(self.loss.slope(builder, x, y)) * _factor(builder, scale)
            seeds.append((x, builder.define(f"d{x.name}", x.shape, slope, "adjoint", x)))
        gradients = reverse(builder, seeds, [*seen, *inputs])
        updates = optimiser.updates(builder, self.step, weights, state, gradients[: len(weights)])

        requests = gradients[len(weights) :]
        if invert:
            divisor = _factor(builder, self._weight(f.dom if self.reading == "domain" else f.cod))
            for k, (a, g) in enumerate(zip(inputs, requests, strict=True)):
                scaled = builder.define("g", a.shape, own_entry(g) / divisor, "request", a)
                # Integers carry no gradient, so they are asked to stay as they are.
                requests[k] = a if a.below else self.loss.inverse(builder, a, scaled)
        program = builder.build(
            [*weights, *itertools.chain(*state), *inputs, *targets], [*outputs, *updates, *requests]
        )
        objectives = tuple(
            Objective(self.loss if y.below else self.loss.fitted(y), scale) for y in targets
        )
        rule = str(self.optimiser or "")
        return Learner.box(f"L({f})", program, "descent", f, objectives=objectives, optimiser=rule)

    def _weight(self, space: Space) -> Program:
        """α of a space's dimension. The unit space has no entries to weigh."""
        if self.alpha is None or not space:
            return _scalar(sp.S.One)
        value = applied(self.alpha, space.dimension)
        if value.is_positive is False:
            raise SymcatError(f"alpha must be positive, but alpha({space.dimension}) is {value}.")
        return _scalar(value)

    def __str__(self) -> str:
        return "L"


def _scalar(value: sp.Basic) -> Program:
    builder = Builder()
    return builder.build((), [Reader(builder, {}).define(value, "alpha")])


def _factor(builder: Builder, scalar: Program) -> Term:
    """A scalar program's formula, for use within another equation."""
    if len(scalar.steps) <= 1:
        builder.note(scalar.roundings)
        return scalar.definition(scalar.outputs[0])
    return own_entry(builder.inline(scalar, ())[0])
