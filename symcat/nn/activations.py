"""Activations: functions of one SymPy expression, or of each entry of a tensor."""

from typing import Any

import sympy as sp

from symcat.frontend.sympy.arrays import expression
from symcat.frontend.tensors.tensor import Tensor


def sigmoid(z: Any) -> Any:
    """The logistic function.

    >>> sigmoid(0)
    1/2
    """
    return z.map(sigmoid) if isinstance(z, Tensor) else 1 / (1 + sp.exp(-expression(z)))


def relu(z: Any) -> Any:
    """The rectifier. Its slope at 0 is 0, in proofs and in compiled code.

    >>> relu(-2), relu(3)
    (0, 3)
    """
    if isinstance(z, Tensor):
        return z.map(relu)
    z = expression(z)
    return sp.Max(0, z, evaluate=z.is_number)


def gelu(z: Any) -> Any:
    """z Φ(z), where Φ is the normal distribution function, written with erf.

    >>> gelu(sp.Symbol("z"))
    z*(erf(sqrt(2)*z/2) + 1)/2
    """
    if isinstance(z, Tensor):
        return z.map(gelu)
    z = expression(z)
    return z * (1 + sp.erf(z / sp.sqrt(2))) / 2


def silu(z: Any) -> Any:
    """z times its sigmoid.

    >>> silu(sp.Symbol("z"))
    z/(1 + exp(-z))
    """
    return z.map(silu) if isinstance(z, Tensor) else expression(z) * sigmoid(z)


def softplus(z: Any) -> Any:
    """log(1 + exp z). Compiled, it does not overflow.

    >>> softplus(0)
    log(2)
    """
    return z.map(softplus) if isinstance(z, Tensor) else sp.log(1 + sp.exp(expression(z)))
