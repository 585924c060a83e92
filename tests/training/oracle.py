"""Layers written twice: as morphisms, and as Python lists of scalars for SymPy's `diff`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy as sp

import symcat as sc
from symcat import Para, R, nn

i, j = sp.symbols("i j", integer=True)
ACTIVATIONS = [sp.tanh, nn.sigmoid, sp.sin, lambda z: z * z / 2, lambda z: sp.log(1 + sp.exp(z))]


@dataclass
class Layer:
    morphism: Para
    width: int
    shapes: list
    written: Callable  # (parameters as object arrays, list of inputs) -> list of outputs

    def __repr__(self):
        return str(self.morphism)


def vector(n, name="x"):
    return sp.IndexedBase(name, shape=(n,))


def dense(m, n, activation):
    def written(W, b, x):
        return [activation(sum(W[r, c] * x[c] for c in range(m)) + b[r]) for r in range(n)]

    return Layer(nn.dense(m, n, activation), n, [(n, m), (n,)], written)


def padded_convolution(m, stride, _):
    w, x, n = vector(2, "w"), vector(m), m // stride + 1
    at = stride * j + i - 1
    tap = sp.Piecewise((w[i] * x[at], (at >= 0) & (at < m)), (0, True))
    f = Para(sc.array(sp.Sum(tap, (i, 0, 1)), (j, 0, n - 1)), params=[w], inputs=[x], name="conv")

    def written(w, x):
        x = [0, *x, 0]
        return [w[0] * x[stride * r] + w[1] * x[stride * r + 1] for r in range(n)]

    return Layer(f, n, [(2,)], written)


def running_sum(m, _, activation):
    w, x = vector(m, "w"), vector(m)
    entry = sp.Sum(activation(w[j - i] * x[m - 1 - i]), (i, 0, j))
    f = Para(sc.array(entry, (j, 0, m - 1)), params=[w], inputs=[x], name="running")

    def written(w, x):
        return [sum(activation(w[r - c] * x[-1 - c]) for c in range(r + 1)) for r in range(m)]

    return Layer(f, m, [(m,)], written)


def softmax(m, *_):
    return Layer(nn.softmax(m), m, [], lambda x: [sp.exp(z) / sum(map(sp.exp, x)) for z in x])


def sparse(m, n, activation):
    pairs = sorted({(c * c % n, (2 * c + 1) % m) for c in range(4)})

    def written(w, b, x):
        terms = [(r, w[k] * x[c]) for k, (r, c) in enumerate(pairs)]
        return [activation(b[r] + sum(t for row, t in terms if row == r)) for r in range(n)]

    f = sc.NNet.functor(activation)(sc.NNet.layer(m, n, pairs))
    return Layer(f, n, [(len(pairs),), (n,)], written)


def recurrence(m, _, activation):
    p, x, h = sp.symbols("p x h")
    cell = Para([activation(p * h + x)] * 2, params=[p], inputs=[x, h])
    v = vector(m)
    start = Para([v, sp.Rational(1, 3)], inputs=[v])
    f = start >> sc.scan(cell, m, state=R) >> Para(v, inputs=[v, h])

    def written(p, x):
        states = [sp.Rational(1, 3)]
        for value in x:
            states.append(activation(p[()] * states[-1] + value))
        return states[1:]

    return Layer(f, m, [()], written)


KINDS = [dense, padded_convolution, running_sum, softmax, sparse, recurrence]


def descent(layers, params, a, b, step):
    """I, U and r under quadratic error, by the chain rule on each layer's scalar Jacobian."""
    jacobians, remaining, value = [], iter(params), np.array(a)
    for layer in layers:
        own = [sp.symarray(f"p{n}", shape) for n, shape in enumerate(layer.shapes)]
        x = list(sp.symarray("x", len(value)))
        symbols = [s for p in own for s in p.flat] + x
        numbers = [v for _ in own for v in np.ravel(next(remaining))] + list(value)
        point = {s: sp.Float(v, 30) for s, v in zip(symbols, numbers, strict=True)}
        outputs = [sp.sympify(y) for y in layer.written(*own, x)]
        slopes = [[float(y.diff(s).xreplace(point)) for s in symbols] for y in outputs]
        jacobians.append(np.split(np.array(slopes), [len(symbols) - len(x)], axis=1))
        value = np.array([float(y.xreplace(point)) for y in outputs])
    cotangent, gradient = value - b, np.zeros(0)
    for by_params, by_input in reversed(jacobians):
        gradient, cotangent = np.r_[cotangent @ by_params, gradient], cotangent @ by_input
    return value, flat(params) - step * gradient, a - cotangent


def flat(arrays):
    return np.concatenate([np.zeros(0), *(np.ravel(array) for array in arrays)])
