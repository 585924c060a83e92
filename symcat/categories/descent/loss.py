"""What gradient descent needs to know of an error function."""

from __future__ import annotations

from dataclasses import dataclass, replace

from symcat.errors import SymcatError
from symcat.frontend.sympy.binding import Binding
from symcat.ir.builder import Builder
from symcat.ir.deltas import summed_over
from symcat.ir.index import Index, fresh
from symcat.ir.mapping import entrywise
from symcat.ir.program import Program
from symcat.ir.terms import entry
from symcat.ir.variables import Var


class ErrorFunction:
    """An error e(x, y) between a prediction x and a target y on one wire."""

    name: str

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

    def bound(self, binding: Binding) -> ErrorFunction:
        """This error with its constants and functions bound."""
        return self

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False)
class Componentwise(ErrorFunction):
    """The sum over all entries of a scalar error, given by programs of two scalars."""

    name: str
    error_program: Program
    slope_program: Program
    inverse_program: Program | None

    def error(self, builder: Builder, x: Var, y: Var) -> Var:
        return total(builder, entrywise(builder, self.error_program, x.shape, (x, y))[0])

    def slope(self, builder: Builder, x: Var, y: Var) -> Var:
        return entrywise(builder, self.slope_program, x.shape, (x, y))[0]

    def inverse(self, builder: Builder, x: Var, g: Var) -> Var:
        if self.inverse_program is None:
            return super().inverse(builder, x, g)
        return entrywise(builder, self.inverse_program, x.shape, (x, g))[0]

    def bound(self, binding: Binding) -> ErrorFunction:
        inverse = self.inverse_program and binding.program(self.inverse_program)
        error, slope = map(binding.program, (self.error_program, self.slope_program))
        return Componentwise(self.name, error, slope, inverse)


def total(builder: Builder, errors: Var) -> Var:
    """The sum of all entries."""
    ranges = [(fresh(), size) for size in errors.shape]
    body = summed_over(ranges, entry(errors, *(Index.of(letter) for letter, _ in ranges)))
    return builder.define("E", (), body, "error")


@dataclass(frozen=True)
class Objective:
    """What gradient descent minimises on one output wire: `scale` times the error."""

    loss: ErrorFunction
    scale: Program

    def bound(self, binding: Binding) -> Objective:
        return replace(self, loss=self.loss.bound(binding), scale=binding.program(self.scale))
