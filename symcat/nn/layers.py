"""Dense layers, composed from a linear map, a bias and an activation."""

from typing import Any

import sympy as sp

from symcat.algebra.binding import applied
from symcat.algebra.builder import Builder
from symcat.algebra.index import Index, axis, fresh
from symcat.algebra.reader import Reader
from symcat.algebra.terms import entry, own_entry, summed
from symcat.algebra.variables import Var
from symcat.algebra.widening import entrywise
from symcat.categories.para import Para
from symcat.categories.spaces import R, Space, space
from symcat.errors import SymcatError


def linear(m: Any, n: Any) -> Para:
    """Multiplication by a matrix of parameters: R(m) -> R(n).

    >>> linear(3, 2).I[0][0]
    Sum(W[0, j]*x[j], (j, 0, 2))
    """
    (W,), (x,) = R(n, m).variables("W", "parameter"), R(m).variables("x", "input")
    i = fresh()
    product = summed(i, x.shape[0], entry(W, axis(0), Index.of(i)) * entry(x, Index.of(i)))
    builder = _builder(W)
    return Para.box("linear", builder.build([W, x], [builder.define("s", W.shape[:1], product)]))


def bias(wires: Space) -> Para:
    """Adds a parameter to each entry.

    >>> bias(R).I
    (b + x,)
    """
    params, inputs = (
        space(wires, "wires").variables("b", "parameter"),
        wires.variables("x", "input"),
    )
    builder = _builder(*inputs)
    outputs = [
        builder.define("z", x.shape, own_entry(x) + own_entry(b))
        for b, x in zip(params, inputs, strict=True)
    ]
    return Para.box("bias", builder.build([*params, *inputs], outputs))


def activation(function: Any, wires: Space = R) -> Para:
    """Applies a function of one SymPy expression to each entry.

    >>> activation(sp.tanh, R(2)).I[0][1]
    tanh(x[1])
    """
    if not callable(function):
        raise SymcatError(
            f"An activation must be a function, such as nn.sigmoid or sympy.tanh, not {function!r}."
        )
    z, port, scalar = sp.Dummy("_z"), Var("z"), Builder()
    value = Reader(scalar, {z: port}).define(applied(function, z), "h")
    if value.shape:
        raise SymcatError("An activation must give one number for each number, not an array.")
    formula = scalar.build([port], [value])
    inputs = space(wires, "wires").variables("x", "input")
    builder = _builder(*inputs)
    outputs = [entrywise(builder, formula, x.shape, [x])[0] for x in inputs]
    name = getattr(function, "__name__", "")
    return Para.box(name if name.isidentifier() else "activation", builder.build(inputs, outputs))


_activation = activation


def dense(m: Any, n: Any, activation: Any = None) -> Para:
    """A fully connected layer R(m) -> R(n), with weights (n, m) and then a bias (n,).

    >>> layer = dense(784, 128, sp.tanh)
    >>> layer, layer.param_space
    (Para dense(784, 128): R(784) -> R(128), R(128, 784) @ R(128))
    """
    layer = linear(m, n) >> bias(R(n))
    if activation is not None:
        layer = layer >> _activation(activation, R(n))
    return layer.named("dense", m, n)


def _builder(*variables: Var) -> Builder:
    builder = Builder()
    builder.require(size - 1 for var in variables for size in var.shape)
    return builder
