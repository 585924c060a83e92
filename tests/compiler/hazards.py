"""Formulas whose literal float32 form overflows or gives NaN, with the points at which it does.

Each is NumPy code in x and m, so it runs on tensors and on NumPy's long doubles. `N` may give its
argument an equation of its own.
"""

import numpy as np
from numpy import exp, log, maximum, sqrt, where

V = np.array([[1, -2, 0.5], [3, 0, 1], [-1, 1, 2], [0.25, 4, -3]])
U = np.array([[1, -2, 3, 0.5], [2, 1, -1, 4]])  # a cotangent, and a direction
LOWEST = float(np.finfo("f").min)

MASK = [[0, 1, 1, 0], [1, 0, 1, 1]]
MASKED = [
    ([[60, -30, -31, 0], [0.5, 1, -1, 2]], MASK),
    ([[900, -300, -301, 0], [200, 700, 201, 199]], MASK),
]
MILD = [([[160, 100, 99, 0], [0.5, 1, -1, 2]], MASK)]
EMPTY = [(x, [[0, 1, 1, 0], [0, 0, 0, 0]]) for x, _ in MASKED] + [
    ([[0.5, 1, -1, 2], [-200, -201, -300, -199]], [[0, 0, 0, 0], [1, 1, 0, 1]])
]
WEIGHTED = [
    *MASKED,
    ([[90, 0, 25, 24], [0, 1, 2, 3]], [[0, 3, 1e-10, 2e-10], [1e21, 2e21, 0, 1e21]]),
]
FAR = [([[-500, -95, -3, 1e-3], [0.7, 20, 95, 500]], [[1, 2, 3, 4], [0.5, 1, 2, 1]])]
WIDE = [(U * U * scale, U * U[::-1] ** 2 * scale) for scale in (1e-25, 1, 1e25)]
NULL = [([[0, 0, 0, 0], [1, -2, 3, 4]], [[0, 0, 0, 0], [1, 0, 1, 1]])]
SIGNED = [([[-3, 0.5, -200, 2], [200, -1, 4, -0.5]], [[0, 1, 0, 1], [0, 0, 1, 0]])]


def total(x):
    return x.sum(axis=1, keepdims=True)


def shares(e, N):
    e = N(e)
    return e / N(total(e))


def shifted(s, N):
    return shares(exp(N(s - s.max(axis=1, keepdims=True))), N)


def mean_of(e, x, N):
    e = N(e)
    return x * N(total(e * x)) / N(total(e))


def unless_empty(e, N):
    e = N(e)
    z = N(total(e))
    return where(z > 0, e / z, 0)


def safe_denominator(e, N):
    e = N(e)
    z = N(total(e))
    return e / N(where(z > 0, z, 1))


def mixed(p):
    return (p @ V) @ V.T


def upper(x):
    return np.arange(2)[:, None] < np.arange(4)


def norm(x, N):
    return N(sqrt(N(total(x**2))))


# fmt: off
HAZARDS = {
    "multiplied mask": (WEIGHTED, lambda x, m, N: shares(m * N(exp(x)), N)),
    "complemented mask": (MASKED, lambda x, m, N: shares((1 - N(1 - m)) * exp(x), N)),
    "two masks": (MASKED, lambda x, m, N: shares(N(m * upper(x)) * m * exp(x), N)),
    "mask of columns": (MASKED[:1], lambda x, m, N: shares(m[0] * N(exp(x)), N)),
    "one score for every row": (MASKED, lambda x, m, N: shares(m[::-1] * N(exp(x[0])), N)),
    "compared mask": (MASKED, lambda x, m, N: shares(N((m > 0.5) * 1.0) * N(exp(x)), N)),
    "chosen": (MASKED, lambda x, m, N: shares(where(m > 0, N(exp(x)), 0), N)),
    "chosen otherwise": (MASKED, lambda x, m, N: shares(where(m == 0, 0, N(exp(x))), N)),
    "chosen by indices": (FAR, lambda x, m, N: shares(where(upper(x), N(exp(-x)), 0), N)),
    "masked afterwards": (MASKED, lambda x, m, N: m * N(exp(x) / N(total(m * exp(x))))),
    "chosen afterwards": (
        MASKED, lambda x, m, N: where(m > 0, N(exp(x) / total(where(m > 0, exp(x), 0))), 0)),
    "renormalised": (MILD, lambda x, m, N: shares(m * N(shares(exp(x), N)), N)),
    "filled with -inf": (MASKED, lambda x, m, N: shares(exp(where(m > 0, x, -np.inf)), N)),
    "filled and shifted": (MASKED, lambda x, m, N: shifted(where(m > 0, x, -np.inf), N)),
    "filled with -1e9": (EMPTY, lambda x, m, N: shifted(where(m > 0, x / 3, -1e9), N)),
    "filled with the lowest": (EMPTY, lambda x, m, N: shifted(
        where(upper(x), N(where(m > 0, x, LOWEST)), -np.inf), N)),
    "-1e9 added": (MASKED, lambda x, m, N: shares(exp(N(x - 1e9 * (1 - m))), N)),
    "-1e4 added and shifted": (MASKED, lambda x, m, N: shifted(x / 3 + (1 - m) * -1e4, N)),
    "masked attention": (MASKED, lambda x, m, N: mixed(N(shares(m * exp(x), N)))),
    "divided last": (MASKED, lambda x, m, N: N(mixed(N(m * exp(x)))) / total(m * exp(x))),
    "masked mean": (MASKED[:1], lambda x, m, N: mean_of(m * exp(x), x, N)),
    "masked log-sum-exp": (WEIGHTED, lambda x, m, N: x - log(N(total(m * exp(x))))),
    "empty rows, with an epsilon": (
        EMPTY, lambda x, m, N: N(m * exp(x)) / N(total(m * exp(x)) + 1e-9)),
    "empty rows, with a floor": (
        EMPTY, lambda x, m, N: N(m * exp(x)) / N(maximum(total(m * exp(x)), 1e-9))),
    "empty rows, skipped": (EMPTY, lambda x, m, N: unless_empty(m * exp(x), N)),
    "empty rows, divided by 1": (EMPTY, lambda x, m, N: safe_denominator(m * exp(x), N)),
    "empty rows, dropped later": (EMPTY, lambda x, m, N: where(
        total(m) > 0, N(mixed(N(shares(where(m > 0, exp(x), 0), N)))), 0)),
    "empty rows of -inf": (EMPTY, lambda x, m, N: where(
        total(m) > 0, N(shifted(where(m > 0, x, -np.inf), N)), 0)),
    "empty log-sum-exp": (EMPTY, lambda x, m, N: where(
        total(m) > 0, N(x - N(log(total(m * exp(x))))), 0)),
    "sigmoid": (FAR, lambda x, m, N: N(exp(x)) / N(1 + N(exp(x)))),
    "sigmoid of halves": (FAR, lambda x, m, N: exp(x / 2) / N(exp(x / 2) + exp(-x / 2))),
    "reciprocal sigmoid": (FAR, lambda x, m, N: 1 / N(1 + N(exp(-x)))),
    "tanh": (FAR, lambda x, m, N: N(exp(2 * x) - 1) / N(exp(2 * x) + 1)),
    "tanh from below": (FAR, lambda x, m, N: N(1 - exp(-2 * x)) * N(1 / (1 + exp(-2 * x)))),
    "tanh by expm1": (FAR, lambda x, m, N: N(np.expm1(2 * x)) / (np.expm1(2 * x) + 2)),
    "sinh over cosh": (FAR, lambda x, m, N: N(np.sinh(x)) / N(np.cosh(x))),
    "log cosh": (FAR, lambda x, m, N: log(N(np.cosh(x)))),
    "sech squared": (FAR, lambda x, m, N: 1 / N(np.cosh(x)) ** 2),
    "sigmoid's slope": (FAR, lambda x, m, N: N(exp(-x)) / N(1 + exp(-x)) ** 2),
    "softplus": (FAR, lambda x, m, N: np.log1p(N(exp(x)))),
    "swish": (FAR, lambda x, m, N: x / N(1 + exp(-m * x))),
    "mish": (FAR, lambda x, m, N: x * np.tanh(log(N(1 + exp(x))))),
    "odds": (FAR, lambda x, m, N: exp(x) / N(m + N(exp(x)))),
    "a temperature": (FAR, lambda x, m, N: shares(exp(x / m[:, :1]), N)),
    "powers of two": (FAR, lambda x, m, N: shares(2**x, N)),
    "a ratio of sums": (FAR, lambda x, m, N: x * N(total(m * exp(x))) / N(total(exp(x + m)))),
    "a share of squares": (FAR, lambda x, m, N: exp(x) / sqrt(N(total(N(exp(x)) ** 2)))),
    "quotient": (WIDE, lambda x, m, N: m / N(x)),
    "shares": (WIDE, lambda x, m, N: shares(x, N)),
    "mixed shares": (WIDE, lambda x, m, N: N(mixed(m)) / N(total(x))),
    "shares under a guard": (WIDE, lambda x, m, N: where(upper(x), m / total(x), 0)),
    "saturation": (WIDE, lambda x, m, N: x / N(m + x)),
    "a clamped norm": (NULL, lambda x, m, N: x / maximum(norm(x, N), 1e-6)),
    "a norm that is skipped": (NULL, lambda x, m, N: where(
        total(m) > 0, N(N(x / norm(x, N)) * 3), x)),
    "a norm before a layer": (NULL, lambda x, m, N: where(
        total(m) > 0, N(np.sin(N(N(x / norm(x, N)) @ x.T) @ x / 9)), 0)),
    "a masked mean": (NULL, lambda x, m, N: where(m > 0, N(x - N(total(m * x) / total(m))), 0)),
    "a root": (SIGNED, lambda x, m, N: where(x > 0, N(sqrt(x)), 0)),
    "a root of a rectifier": (SIGNED, lambda x, m, N: sqrt(N(maximum(x, 0)))),
    "a logarithm": (SIGNED, lambda x, m, N: where(m > 0, N(N(np.tanh(N(log(x)))) * x), x)),
    "an exponential unit": (SIGNED, lambda x, m, N: where(x > 0, x, N(N(exp(x)) - 1))),
    "entries that are not read": (
        NULL, lambda x, m, N: x + N(sqrt(x * x))[1] + N(1 / x)[1, 2]),
}
# fmt: on
