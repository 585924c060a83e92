"""Optimisers for `GradientDescent(optimiser=...)`, with PyTorch's formulas and defaults.

Each adds state to a learner's parameters, listed after all the weights and starting at 0.
`optimiser.lens(P, step)` is the same rule as a lens that reparametrises.
"""

from functools import partial
from typing import Any

import sympy as sp

from symcat.categories.descent import optimiser
from symcat.categories.descent.optimiser import Optimiser
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression
from symcat.frontend.sympy.floats import reading

__all__ = ["adagrad", "adam", "momentum", "nesterov", "plain"]


def plain() -> Optimiser:
    """p' = p − ε g, with no state. It is the default.

    >>> plain()
    gradient descent
    """
    return optimiser.plain


def momentum(mu: Any = 0.9) -> Optimiser:
    """v' = μ v + g and p' = p − ε v'.

    >>> momentum(0.5)
    momentum(0.5)
    """
    return Optimiser(f"momentum({mu})", partial(_momentum, _decay(mu, "mu")), ("v",))


def nesterov(mu: Any = 0.9) -> Optimiser:
    """v' = μ v + g and p' = p − ε (g + μ v').

    >>> nesterov()
    nesterov(0.9)
    """
    return Optimiser(f"nesterov({mu})", partial(_nesterov, _decay(mu, "mu")), ("v",))


def adagrad(eps: Any = 1e-10) -> Optimiser:
    """s' = s + g² and p' = p − ε g / (√s' + eps).

    >>> adagrad()
    adagrad(1e-10)
    """
    return Optimiser(
        f"adagrad({eps})", partial(_adagrad, _exact(eps, "eps")), ("s",), squares=("s",)
    )


def adam(beta1: Any = 0.9, beta2: Any = 0.999, eps: Any = 1e-8) -> Optimiser:
    """Running means m of g and v of g², corrected for their bias after t steps.

    >>> adam()
    adam(0.9, 0.999, 1e-08)
    """
    put = partial(_adam, _decay(beta1, "beta1"), _decay(beta2, "beta2"), _exact(eps, "eps"))
    return Optimiser(f"adam({beta1}, {beta2}, {eps})", put, ("m", "v"), ("t",), ("v",))


def _momentum(mu: Any, step: Any, p: Any, g: Any, v: Any) -> tuple[sp.Expr, ...]:
    return p - step * (mu * v + g), mu * v + g


def _nesterov(mu: Any, step: Any, p: Any, g: Any, v: Any) -> tuple[sp.Expr, ...]:
    return p - step * (g + mu * (mu * v + g)), mu * v + g


def _adagrad(eps: Any, step: Any, p: Any, g: Any, s: Any) -> tuple[sp.Expr, ...]:
    return p - step * g / (sp.sqrt(s + g**2) + eps), s + g**2


def _adam(
    beta1: Any, beta2: Any, eps: Any, step: Any, p: Any, g: Any, m: Any, v: Any, t: Any
) -> tuple[sp.Expr, ...]:
    m, v, t = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2, t + 1
    mean, square = m / (1 - beta1**t), v / (1 - beta2**t)
    return p - step * mean / (sp.sqrt(square) + eps), m, v, t


def _exact(value: Any, name: str) -> sp.Expr:
    """Floats become fractions first: 1 − 0.999 would lose digits."""
    result = expression(value, name)
    if result.is_negative:
        raise SymcatError(f"{name} must not be negative, but it is {value}.")
    return reading(result).value if result.is_Number else result


def _decay(value: Any, name: str) -> sp.Expr:
    result = _exact(value, name)
    if (result - 1).is_nonnegative:
        raise SymcatError(f"{name} must be below 1, but it is {value}.")
    return result
