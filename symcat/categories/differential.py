"""The differential combinators on smooth maps. Each gives a Para, so they nest.

>>> import sympy as sp
>>> x = sp.Symbol("x")
>>> forward_derivative(forward_derivative(Para(x**3, inputs=[x]))).dom
R @ R @ R @ R
"""

from typing import Any

from symcat.categories.para import Para
from symcat.errors import SymcatError
from symcat.ir.builder import Builder
from symcat.ir.derivative import forward, reverse
from symcat.ir.variables import Var


def forward_derivative(f: Para) -> Para:
    """D[f]: A @ A -> B, with D[f](a, v) = J(a) v, for f: A -> B without parameters.

    >>> import sympy as sp
    >>> x = sp.Symbol("x")
    >>> forward_derivative(Para([x**2, sp.sin(x)], inputs=[x])).I
    (2*v*x, v*cos(x))
    """
    builder, a, b = _opened(f)
    v = f.dom.variables("v", "input")
    program = builder.build([*a, *v], forward(builder, dict(zip(a, v, strict=True)), b))
    return Para.box(f"D[{f}]", program, "forward derivative", f)


def reverse_derivative(f: Para) -> Para:
    """R[f]: A @ B -> A, with R[f](a, b) = J(a)ᵀ b, for f: A -> B without parameters.

    >>> import sympy as sp
    >>> x, y = sp.symbols("x y")
    >>> reverse_derivative(Para(x * y, inputs=[x, y])).I
    (u*y, u*x)
    """
    builder, a, b = _opened(f)
    u = f.cod.variables("u", "input")
    program = builder.build([*a, *u], reverse(builder, list(zip(b, u, strict=True)), a))
    return Para.box(f"R[{f}]", program, "reverse derivative", f)


def _opened(f: Any) -> tuple[Builder, tuple[Var, ...], tuple[Var, ...]]:
    """A builder that holds the equations of f, with its inputs and outputs."""
    if not isinstance(f, Para):
        raise SymcatError(f"A derivative is taken of a Para, not of {f!r}.")
    if f.param_space:
        raise SymcatError(
            f"{f} has parameters, and a derivative is taken of a map without. Make them inputs "
            "with nn.params_to_inputs, or use Lens.derivative, which keeps them."
        )
    if f.noise:
        raise SymcatError(
            f"{f} draws noise, and a derivative is taken of a map without. Make its masks inputs "
            "with nn.params_to_inputs(f, f.noise), or use Lens.derivative, which keeps them."
        )
    builder = Builder()
    return builder, f.program.inputs, builder.inline(f.program, f.program.inputs)
