"""Optimisers for `GradientDescent(optimiser=...)`, with PyTorch's formulas and defaults.

Each adds state to a learner's parameters, listed after all the weights and starting at 0.
`optimiser.lens(P, step)` is the same rule as a lens that reparametrises.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symcat.categories.descent import optimiser
from symcat.categories.descent.optimiser import Optimiser
from symcat.frontend.sympy.floats import setting

__all__ = ["Optimiser", "adagrad", "adam", "adamw", "momentum", "nesterov", "plain", "rmsprop"]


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
    return Optimiser(f"momentum({mu})", partial(_momentum, setting(mu, "mu", below=1)), ("v",))


def nesterov(mu: Any = 0.9, *, look_ahead: bool = False) -> Optimiser:
    """v' = μ v + g and p' = p − ε (g + μ v').

    With `look_ahead` it is the textbook's form of the same method: the network runs at p + μ s,
    and then s' = μ s − ε g and p' = p + s'.

    >>> nesterov(), nesterov(look_ahead=True)
    (nesterov(0.9), look_ahead(0.9))
    """
    if look_ahead:
        put, get = (partial(f, setting(mu, "mu", below=1)) for f in (_moved, _ahead))
        return Optimiser(f"look_ahead({mu})", put, ("s",), get=get)
    return Optimiser(f"nesterov({mu})", partial(_nesterov, setting(mu, "mu", below=1)), ("v",))


def adagrad(eps: Any = 1e-10) -> Optimiser:
    """s' = s + g² and p' = p − ε g / (√s' + eps).

    >>> adagrad()
    adagrad(1e-10)
    """
    return Optimiser(
        f"adagrad({eps})", partial(_adagrad, setting(eps, "eps")), ("s",), squares=("s",)
    )


def adam(beta1: Any = 0.9, beta2: Any = 0.999, eps: Any = 1e-8) -> Optimiser:
    """Running means m of g and v of g², corrected for their bias after t steps.

    >>> adam()
    adam(0.9, 0.999, 1e-08)
    """
    put = partial(
        _adam,
        setting(beta1, "beta1", below=1),
        setting(beta2, "beta2", below=1),
        setting(eps, "eps"),
    )
    return Optimiser(f"adam({beta1}, {beta2}, {eps})", put, ("m", "v"), ("t",), ("v",))


def adamw(
    beta1: Any = 0.9, beta2: Any = 0.999, eps: Any = 1e-8, weight_decay: Any = 0.01
) -> Optimiser:
    """Adam, from the weight p (1 − ε weight_decay). The decay does not enter m or v.

    >>> adamw()
    adamw(0.9, 0.999, 1e-08, 0.01)
    """
    rule = adam(beta1, beta2, eps)
    put = partial(_decayed, rule.put, setting(weight_decay, "weight_decay"))
    return replace(rule, name=f"adamw({beta1}, {beta2}, {eps}, {weight_decay})", put=put)


def rmsprop(alpha: Any = 0.99, eps: Any = 1e-8) -> Optimiser:
    """s' = α s + (1 − α) g² and p' = p − ε g / (√s' + eps).

    >>> rmsprop()
    rmsprop(0.99, 1e-08)
    """
    put = partial(_rmsprop, setting(alpha, "alpha", below=1), setting(eps, "eps"))
    return Optimiser(f"rmsprop({alpha}, {eps})", put, ("s",), squares=("s",))


def _momentum(mu: Any, step: Any, p: Any, g: Any, v: Any) -> tuple[sp.Expr, ...]:
    return p - step * (mu * v + g), mu * v + g


def _nesterov(mu: Any, step: Any, p: Any, g: Any, v: Any) -> tuple[sp.Expr, ...]:
    return p - step * (g + mu * (mu * v + g)), mu * v + g


def _ahead(mu: Any, p: Any, s: Any) -> sp.Expr:
    return p + mu * s


def _moved(mu: Any, step: Any, p: Any, g: Any, s: Any) -> tuple[sp.Expr, ...]:
    return p + mu * s - step * g, mu * s - step * g


def _rmsprop(alpha: Any, eps: Any, step: Any, p: Any, g: Any, s: Any) -> tuple[sp.Expr, ...]:
    s = alpha * s + (1 - alpha) * g**2
    return p - step * g / (sp.sqrt(s) + eps), s


def _decayed(put: Any, decay: Any, step: Any, p: Any, *others: Any) -> tuple[sp.Expr, ...]:
    return put(step, p - step * decay * p, *others)


def _adagrad(eps: Any, step: Any, p: Any, g: Any, s: Any) -> tuple[sp.Expr, ...]:
    return p - step * g / (sp.sqrt(s + g**2) + eps), s + g**2


def _adam(
    beta1: Any, beta2: Any, eps: Any, step: Any, p: Any, g: Any, m: Any, v: Any, t: Any
) -> tuple[sp.Expr, ...]:
    m, v, t = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2, t + 1
    mean, square = m / (1 - beta1**t), v / (1 - beta2**t)
    return p - step * mean / (sp.sqrt(square) + eps), m, v, t
