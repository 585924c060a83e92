"""Derivatives of functions of scalars, by the same rules as those of programs."""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.core.function import UndefinedFunction

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression, replaced
from symcat.frontend.sympy.callbacks import applied
from symcat.frontend.sympy.partials import partial_derivative
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.writer import Writer
from symcat.ir.builder import Builder
from symcat.ir.derivative import reverse
from symcat.ir.program import Program
from symcat.ir.terms import ONE
from symcat.ir.variables import Var


def derivative(function: Any, *positions: int) -> Any:
    """A function's derivative in the arguments at `positions`, by default once in the first.

    >>> import sympy as sp
    >>> sigma, z = sp.Function("sigma"), sp.Symbol("z")
    >>> derivative(sigma)(z), derivative(derivative(sigma))(z), derivative(sp.tanh)(z)
    (sigma'(z), sigma''(z), 1 - tanh(z)**2)

    Positions count from 0, but print from 1, as in mathematics.

    >>> derivative(sp.Function("g"), 1)(z, 2 * z)
    ∂₂g(z, 2*z)
    """
    if not all(isinstance(position, int) and position >= 0 for position in positions):
        raise SymcatError(f"Positions of arguments count from 0, so {positions} cannot be used.")
    if isinstance(function, UndefinedFunction):
        return partial_derivative(function, *positions or [0])
    if not callable(function):
        raise SymcatError(
            f'derivative takes a function such as sympy.Function("sigma"), not {function!r}.'
        )

    def slope(*arguments: Any) -> sp.Expr:
        if max(positions, default=0) >= len(arguments):
            raise SymcatError(f"This derivative needs more than {len(arguments)} argument(s).")
        program = scalar_program(function, len(arguments), positions or [0])
        writer = Writer(program, inline=True)
        values = zip(map(writer.symbol, program.inputs), map(expression, arguments), strict=True)
        return replaced(writer.value(program.outputs[0]), dict(values))

    return slope


def scalar_program(function: Any, arity: int, positions: Sequence[int]) -> Program:
    """A user's function of scalars, differentiated once for each position."""
    ports = {sp.Dummy("_z"): Var("z") for _ in range(arity)}
    builder, inputs = Builder(), list(ports.values())
    result = Reader(builder, ports).define(applied(function, *ports), "h")
    if result.shape:
        raise SymcatError("The function must give one number, not an array.")
    for position in positions:
        (result,) = reverse(builder, [(result, builder.define("one", (), ONE))], [inputs[position]])
    return builder.build(inputs, [result])
