"""What gradient descent needs to know of an error function."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from numpy.typing import NDArray

from symcat.categories.para import Para
from symcat.categories.spaces import Space, space
from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.frontend.sympy.numerals import write_index
from symcat.ir.builder import Builder
from symcat.ir.deltas import fresh_ranges, summed_over
from symcat.ir.mapping import entrywise
from symcat.ir.program import Program
from symcat.ir.terms import ONE, Term, add, entry
from symcat.ir.variables import Var


class ErrorFunction:
    """An error e(x, y) between a prediction x and a target y on one wire."""

    name: str

    @property
    def takes_labels(self) -> bool:
        """Whether it spans the last axis, so that a label may stand for a one-hot target."""
        return False

    def para(self, wires: Space) -> Para:
        """The total error on these wires, as a map to R whose parameters are the targets.

        >>> from symcat import R, losses
        >>> losses.quadratic.para(R).params, losses.quadratic.para(R).I
        ((y,), ((x - y)**2/2,))
        """
        x, y = space(wires, "wires").variables("x", "input"), wires.variables("y", "parameter")
        if any(wires.ranges):
            raise SymcatError(f"A loss is taken of reals, not of the integers in {wires}.")
        builder = Builder(x)
        errors = [entry(self.error(builder, *pair)) for pair in zip(x, y, strict=True)]
        error = builder.define("E", (), add(*errors), "error")
        return Para.box(str(self), builder.build(y + x, [error]))

    def error(self, builder: Builder, x: Var, y: Var) -> Var:
        """The error, a scalar."""
        raise SymcatError(f"{self.name} does not define its error.")

    def slope(self, builder: Builder, x: Var, y: Var) -> Var:
        """∂e/∂x."""
        raise SymcatError(f"{self.name} does not define its slope.")

    def inverse(self, builder: Builder, x: Var, g: Var) -> Var:
        """The y at which ∂e/∂x(x, y) = g."""
        raise SymcatError(
            f"The loss {self.name} has no inverse of ∂e/∂x, so it gives no functor into Learn. "
            "Use the lens form, GradientDescent(...).lens(f), which needs none."
        )

    def doubt(self, targets: NDArray[Any]) -> str | None:
        """Why the targets of these examples are probably a mistake, if they are."""
        return None

    def fitted(self, x: Var) -> ErrorFunction:
        """This error with the sizes of a wire in place of its own."""
        return self

    def bound(self, binding: Binding) -> ErrorFunction:
        """This error with its constants and functions bound."""
        return self

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False)
class Componentwise(ErrorFunction):
    """A sum of errors, given by programs of two scalars or of two arrays of one shape.

    Arrays stand for a wire's last axes, and each of their sizes that is a symbol fits any length.
    """

    name: str
    error_program: Program
    slope_program: Program
    inverse_program: Program | None
    interval: tuple[float, float] | None = None  # that the targets are meant to lie in

    @property
    def takes_labels(self) -> bool:
        return bool(self.error_program.inputs[0].shape)

    def error(self, builder: Builder, x: Var, y: Var) -> Var:
        return total(builder, _applied(builder, self.fitted(x).error_program, x, y))

    def slope(self, builder: Builder, x: Var, y: Var) -> Var:
        return _applied(builder, self.fitted(x).slope_program, x, y)

    def inverse(self, builder: Builder, x: Var, g: Var) -> Var:
        if (program := self.fitted(x).inverse_program) is None:
            return super().inverse(builder, x, g)
        return _applied(builder, program, x, g)

    def doubt(self, targets: NDArray[Any]) -> str | None:
        least, most = self.interval or (-math.inf, math.inf)
        if (outside := targets[(targets < least) | (targets > most)]).size:
            return (
                f"{self} is meant for targets from {least} to {most}, but Y holds {outside[0]:g}, "
                "so the error may fall without bound. Renumber or rescale them."
            )
        return None

    def fitted(self, x: Var) -> Componentwise:
        if not (own := self.error_program.inputs[0].shape):
            return self
        ends = zip(own, x.shape[-len(own) :], strict=False)
        binding = Binding({n.letter.symbol: write_index(size) for n, size in ends if n.letter})
        if binding.shape(own) != x.shape[-len(own) :]:
            raise SymcatError(
                f"The loss {self} is written for {Space((own,))}, and the wire {Space.of([x])} "
                "does not end in such axes. Give its tensors sizes from sc.sizes."
            )
        return self.bound(binding)

    def bound(self, binding: Binding) -> Componentwise:
        inverse = self.inverse_program and binding.program(self.inverse_program)
        error, slope = map(binding.program, (self.error_program, self.slope_program))
        return Componentwise(self.name, error, slope, inverse, self.interval)


def _applied(builder: Builder, program: Program, x: Var, other: Var) -> Var:
    leading = x.shape[: len(x.shape) - len(program.inputs[0].shape)]
    return entrywise(builder, program, leading, (x, other))[0]


def total(builder: Builder, errors: Var) -> Var:
    """The sum of all entries."""
    ranges, at = fresh_ranges(errors.shape)
    return builder.define("E", (), summed_over(ranges, entry(errors, *at)), "error")


def _one() -> Program:
    builder = Builder()
    return builder.build((), [builder.define("alpha", (), ONE)])


@dataclass(frozen=True)
class Objective:
    """What gradient descent minimises on one output wire: `scale` times the error."""

    loss: ErrorFunction
    scale: Program = field(default_factory=_one)

    @property
    def takes_labels(self) -> bool:
        return self.loss.takes_labels

    def errors(self, builder: Builder, x: Sequence[Var], y: Sequence[Var], k: int) -> list[Term]:
        """The share of output `k` in the error between all outputs and their targets."""
        if x[k].below is not None:
            return []
        (scale,) = builder.inline(self.scale, ())
        return [entry(scale) * entry(self.loss.error(builder, x[k], y[k]))]

    def bound(self, binding: Binding) -> Objective:
        return replace(self, loss=self.loss.bound(binding), scale=binding.program(self.scale))


@dataclass(frozen=True)
class Joint:
    """One `wire` of a loss that may read several: a program from their targets and their values."""

    program: Program
    wire: int
    takes_labels = True

    def is_whole(self, objectives: Sequence[object]) -> bool:
        """Whether it has one wire, or these outputs are just its wires, in order."""
        wires = [goal.wire if isinstance(goal, Joint) else None for goal in objectives]
        return self._width == 1 or wires == list(range(self._width))

    @property
    def _width(self) -> int:
        return len(self.program.inputs) // 2

    def errors(self, builder: Builder, x: Sequence[Var], y: Sequence[Var], k: int) -> list[Term]:
        own = slice(k, k + self._width)
        results = () if self.wire else builder.inline(self.program, [*y[own], *x[own]])
        return [entry(total(builder, result)) for result in results]

    def bound(self, binding: Binding) -> Joint:
        return replace(self, program=binding.program(self.program))


Goal: TypeAlias = Objective | Joint
