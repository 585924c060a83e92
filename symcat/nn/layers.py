"""Dense layers, composed from a linear map, a bias and an activation; and the softmax."""

from typing import Any

import numpy as np

from symcat.categories.para import Para
from symcat.categories.spaces import R
from symcat.nn import generators
from symcat.nn.boxes import box, tensor


def linear(m: Any, n: Any) -> Para:
    """Multiplication by a matrix of parameters: R(m) -> R(n).

    >>> linear(3, 2).I[0][0]
    Sum(W[0, j]*x[j], (j, 0, 2))
    """
    W, x = tensor("W", (n, m)), tensor("x", R(m))
    return box("linear", (W @ x).named("s"), W, x)


def dense(m: Any, n: Any, activation: Any = None) -> Para:
    """A fully connected layer R(m) -> R(n), with weights (n, m) and then a bias (n,).

    >>> import sympy as sp
    >>> layer = dense(784, 128, sp.tanh)
    >>> layer, layer.param_space
    (Para dense(784, 128): R(784) -> R(128), R(128, 784) @ R(128))
    """
    return activated(linear(m, n) >> generators.bias(R(n)), activation).named("dense", m, n)


def activated(layer: Para, activation: Any) -> Para:
    """The layer followed by an activation, if there is one."""
    return layer if activation is None else layer >> generators.activation(activation, layer.cod)


def softmax(shape: Any) -> Para:
    """exp(x) divided by its sum along the last axis.

    >>> softmax(2).I[0][0].doit()
    exp(x[0])/(exp(x[0]) + exp(x[1]))
    """
    x = tensor("x", shape, least=1)
    Z = np.exp(x).sum(axis=-1).named("Z")
    return box("softmax", (np.exp(x) / Z[..., None]).named("q"), inputs=x)
