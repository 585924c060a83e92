"""Forward passes in NumPy, each with its backward pass and a usual mistake in that."""

from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import det, inv, norm, slogdet, solve

import symcat as sc

g, k, m, n = sc.sizes("g k m n")
X, W, A = sc.tensor("X", m, n), sc.tensor("W", n, k), sc.tensor("A", n, n)
x, y = sc.tensor("x", n), sc.tensor("y", n)
labels, mask = sc.tensor("t", m, below=n), sc.tensor("M", m, n, below=2)
ROWS = {"axis": -1, "keepdims": True}


class Passes(NamedTuple):
    arguments: tuple[Any, ...]
    forward: Any
    right: Any
    wrong: Any


def places(like):
    """0, 1, 2 and so on down the first axis, for arrays and for tensors."""
    return (sc if isinstance(like, sc.Tensor) else np).arange(like.shape[0])


def placed(like, where, values):
    result = np.zeros_like(like)
    result[where] = values
    return result


def scattered(like, where, values):
    result = np.zeros_like(like)
    np.add.at(result, where, values)
    return result


def standardised(X):
    deviation = np.sqrt(X.var(**ROWS) + 1e-5)
    return (X - X.mean(**ROWS)) / deviation, deviation


def unstandardised(d, X, axis=-1):
    h, deviation = standardised(X)
    return (d - d.mean(axis, keepdims=True) - h * (d * h).mean(**ROWS)) / deviation


def softmax(X):
    e = np.exp(X - X.max(**ROWS))
    return e / e.sum(**ROWS)


def unsoftmax(d, p):
    return p * (d - (d * p).sum(**ROWS))


def less_labels(X, t):
    p = softmax(X)
    p[places(X), t] -= 1
    return p


def margins(X, t):
    result = np.maximum(0, X - X[places(X), t][:, None] + 1)
    result[places(X), t] = 0
    return result


def unhinge(d, X, t, count):
    result = placed(X, margins(X, t) > 0, 1)
    result[places(X), t] -= count(margins(X, t) > 0, axis=1)
    return d * result


def attention(Q, K):
    scores = Q @ K.T
    return softmax(np.where(np.tril(np.ones_like(scores)) > 0, scores, -np.inf))


def backwards(v):
    return np.cumsum(v[::-1])[::-1]


def others(x):
    return np.where(places(x)[:, None] == places(x), 1, x).prod(axis=1)


PASSES = {
    "dense": Passes(
        (X, W),
        lambda X, W: np.tanh(X @ W),
        lambda d, X, W: ((e := d / np.cosh(X @ W) ** 2) @ W.T, X.T @ e),
        lambda d, X, W: (d / np.cosh(X @ W) ** 2 @ W.T, X.T @ d),
    ),
    "normalisation": Passes(
        (X,),
        lambda X: standardised(X)[0],
        unstandardised,
        lambda d, X: unstandardised(d, X, axis=0),
    ),
    "softmax": Passes(
        (X,),
        softmax,
        lambda d, X: unsoftmax(d, softmax(X)),
        lambda d, X: d * softmax(X) * (1 - softmax(X)),
    ),
    "cross-entropy": Passes(
        (X, labels),
        lambda X, t: -np.log(softmax(X)[places(X), t]).mean(),
        lambda d, X, t: d * less_labels(X, t) / X.shape[0],
        lambda d, X, t: d * less_labels(X, t),
    ),
    "hinge": Passes(
        (X, labels),
        lambda X, t: margins(X, t).sum(),
        lambda d, X, t: unhinge(d, X, t, np.sum),
        lambda d, X, t: unhinge(d, X, t, np.any),
    ),
    "embedding": Passes(
        (W, labels),
        lambda W, t: W[t],
        lambda d, W, t: scattered(W, t, d),
        lambda d, W, t: placed(W, t, d),
    ),
    "dropout": Passes((X, mask), lambda X, M: X * M, lambda d, X, M: d * M, lambda d, X, M: d),
    "causal attention": Passes(
        (X, sc.tensor("K", m, n)),
        attention,
        lambda d, Q, K: (None, unsoftmax(d, attention(Q, K)).T @ Q),
        lambda d, Q, K: (None, unsoftmax(d, attention(Q, K)) @ Q),
    ),
    "max": Passes(
        (X,),
        lambda X: X.max(axis=1),
        lambda d, X: placed(X, (places(X), X.argmax(axis=1)), d),
        lambda d, X: placed(X, (places(X), X.argmin(axis=1)), d),
    ),
    "min": Passes(
        (x,),
        np.min,
        lambda d, x: d * (places(x) == x.argmin()),
        lambda d, x: d * (places(x) == 0),
    ),
    "clip": Passes(
        (x,),
        lambda x: np.clip(x, -1, 1),
        lambda d, x: d * (abs(x) < 1),
        lambda d, x: d * (x > -1),
    ),
    "norm": Passes((x,), norm, lambda d, x: d * x / norm(x), lambda d, x: d * x),
    "cumsum": Passes((x,), np.cumsum, lambda d, x: backwards(d), lambda d, x: np.cumsum(d)),
    "product": Passes((x,), np.prod, lambda d, x: d * others(x), lambda d, x: d * x * others(x)),
    "inverse": Passes(
        (A,), inv, lambda d, A: -inv(A).T @ d @ inv(A.T), lambda d, A: -inv(A) @ d @ inv(A)
    ),
    "solve": Passes(
        (A, W),
        solve,
        lambda d, A, W: (-solve(A.T, d) @ solve(A, W).T, solve(A.T, d)),
        lambda d, A, W: (None, solve(A, d)),
    ),
    "det": Passes((A,), det, lambda d, A: d * det(A) * inv(A).T, lambda d, A: d * inv(A).T),
    "log det": Passes(
        (A,), lambda A: slogdet(A)[1], lambda d, A: d * inv(A).T, lambda d, A: d * inv(A)
    ),
    "atan2": Passes(
        (y, x),
        np.arctan2,
        lambda d, y, x: (d * x / (x * x + y * y), -d * y / (x * x + y * y)),
        lambda d, y, x: (None, d * y / (x * x + y * y)),
    ),
    "log1p": Passes((x,), np.log1p, lambda d, x: d / (1 + x), lambda d, x: d / (2 + x)),
    "expm1": Passes((x,), np.expm1, lambda d, x: d * np.exp(x), lambda d, x: d * np.expm1(x)),
    "logaddexp": Passes(
        (x, y),
        np.logaddexp,
        lambda d, x, y: (d / (1 + np.exp(y - x)), d * np.exp(y - np.logaddexp(x, y))),
        lambda d, x, y: (d / (1 + np.exp(x - y)), None),
    ),
    "roll": Passes(
        (x,), lambda x: np.roll(x, 1), lambda d, x: np.roll(d, -1), lambda d, x: np.roll(d, 1)
    ),
    "stride": Passes(
        (x,),
        lambda x: x[::2],
        lambda d, x: placed(x, slice(None, None, 2), d),
        lambda d, x: placed(x, slice(None, None, -2), d),
    ),
    "flatten": Passes(
        (X,),
        np.ravel,
        lambda d, X: d.reshape(X.shape),
        lambda d, X: d.reshape(X.shape[::-1]).T,
    ),
    "groups": Passes(
        (sc.tensor("x", g * k), sc.tensor("y", g)),
        lambda x, y: y * x.reshape(y.shape[0], -1).sum(axis=1),
        lambda d, x, y: (np.repeat(d * y, x.reshape(y.shape[0], -1).shape[1]), None),
        lambda d, x, y: (np.tile(d * y, x.reshape(y.shape[0], -1).shape[1]), None),
    ),
}
