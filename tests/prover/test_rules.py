"""One identity for each rule on sums, powers, products, maxima and inverses, beside a slip in it.

The slip goes to the kernel with no search for a witness, which would hide a rule that proves it.
"""

from unittest import mock

import numpy as np
import pytest
import sympy as sp
from numpy.linalg import det, inv, solve
from prover.notation import T, i, j, l, m, n
from sympy import Eq, Mod, Piecewise, Product, Sum, floor

import symcat as sc
from symcat.prover.refute.witness import Witnesses

a, b = sp.symbols("a b")
f = sp.Function("f")
v, e = sp.IndexedBase("v", shape=(n,)), sp.IndexedBase("e", shape=(n + 1,))
pairs, long = sp.IndexedBase("d", shape=(2 * n,)), sp.IndexedBase("u", shape=(T * n,))
s, x, y, w = sc.tensor("s"), sc.tensor("x", n), sc.tensor("y", n), sc.tensor("w", m)
A, B, X = sc.tensor("A", n, n), sc.tensor("B", n, n), sc.tensor("X", m, n)
L, t, I = sc.tensor("L", m * n), sc.tensor("t", m, below=n), sc.eye(n)
EACH, places = (j, 0, n - 1), sc.arange(n)


def total(summand):
    return Sum(summand, EACH)


def where_even(value):
    return sc.array(Piecewise((value, Eq(Mod(j, 2), 0)), (0, True)), EACH)


def residual(weights):
    return X.T @ (X @ weights - w) + s * weights


def updated(inverse, one):
    return inverse - np.outer(inverse @ x, y @ inverse) / (one + y @ inverse @ x)


def pooled(z):
    return z.reshape(m, n).max(axis=1).max()


# Each gives two sides, which are equal at c = 0 and not at c = 1.
RULES = {
    "by remainder": lambda c: (
        Sum(pairs[j], (j, 0, 2 * n - 1)),
        total(pairs[2 * j] + pairs[2 * j + 1 - c]),
    ),
    "alternating": lambda c: (
        Sum((-1) ** (j + c) * pairs[j], (j, 0, 2 * n - 1)),
        total(pairs[2 * j] - pairs[2 * j + 1]),
    ),
    "tiles": lambda c: (
        Sum(long[j], (j, 0, T * n - 1)),
        Sum(long[(n - c) * i + j], EACH, (i, 0, T - 1)),
    ),
    "flattened": lambda c: (
        X.reshape(-1) @ L,
        (X * (L.reshape(n, m).T if c else L.reshape(m, n))).sum(),
    ),
    "flattened either way": lambda c: (X.T.reshape(-1).sum(), X.reshape(-1).sum() + c * X[0, 0]),
    "reshaped and back": lambda c: ((X.T if c else X).reshape(n, m).reshape(m, n), X),
    "floor under a parity": lambda c: (
        where_even(floor(j / 2)),
        where_even(floor((j + 1 + c) / 2)),
    ),
    "floors of a size": lambda c: (sum(floor((n + k) / 3) for k in (0, 1, 2 + c)), n),
    "a real exponent": lambda c: (total(v[j] ** b), total(v[j] * v[j] ** (b - 1 + c))),
    "a base of any sign": lambda c: (
        (x ** (m - T) * x**T).sum(),
        (abs(x) ** m if c else x**m).sum(),
    ),
    "geometric": lambda c: ((1 - b) * total(b**j), 1 - b ** (n + c)),
    "geometric, at the ratio 1": lambda c: (
        total(b**j),
        Piecewise((n + c, Eq(b, 1)), ((1 - b**n) / (1 - b), True)),
    ),
    "geometric, at the ratio 0": lambda c: (
        (1 - b) * total(b**j),
        Piecewise((1 - c, Eq(b, 0)), (1 - b**n, True)),
    ),
    "arithmetico-geometric": lambda c: (
        (1 - b) ** 2 * total(j * b**j),
        b - n * b**n + (n - 1 + c) * b ** (n + 1),
    ),
    "a parity beside a polynomial": lambda c: (
        total((-1) ** j + j),
        total((-1) ** j) + n * (n - 1 + c) / 2,
    ),
    "telescoping": lambda c: (total(1 / e[j + 1] - 1 / e[j]), 1 / e[n - c] - 1 / e[0]),
    "partial fractions": lambda c: (
        total(2 / ((j + 1) * (j + 3))),
        sp.Rational(3, 2) - 1 / (n + 1) - 1 / (n + 2 + c),
    ),
    "telescoping waves": lambda c: (
        total(sp.sin((j + 1) * b) - sp.sin(j * b)),
        sp.sin((n - c) * b),
    ),
    "half of a square": lambda c: (
        2 * Sum(v[i] * v[j], (i, 0, j - 1 + c), EACH),
        total(v[j]) ** 2 - total(v[j] ** 2),
    ),
    "two triangles": lambda c: (np.tril(A).sum() + np.triu(A.T if c else A, 1).sum(), A.sum()),
    "triangles with a domain": lambda c: (
        2 * np.triu(1 / (x[:, None] + x), 1 - c).sum() + (0.5 / x).sum(),
        (1 / (x[:, None] + x)).sum(),
    ),
    "a maximum bounds": lambda c: (
        abs(x - (y if c else x).max()).sum(),
        n * (y if c else x).max() - x.sum(),
    ),
    "a maximum is attained": lambda c: ((x - x.max() - c).prod(), 0 * s),
    "an increasing map": lambda c: (
        np.tanh((1 - 2 * c) * X).max(axis=1),
        np.tanh((1 - 2 * c) * X.max(axis=1)),
    ),
    "a map that never decreases": lambda c: (
        np.maximum(x, -c * x).max(),
        np.maximum(x.max(), -c * x.max()),
    ),
    "the place of a maximum": lambda c: (
        y[(np.exp(x) / ((1 - 2 * c) * np.exp(x).sum())).argmax()],
        y[x.argmax()],
    ),
    "maxima in either order": lambda c: (
        X.max(axis=0).max(),
        (X.min if c else X.max)(axis=1).max(),
    ),
    "maxima of tiles": lambda c: (pooled(L), L.reshape(m, n)[0].max() if c else L.max()),
    "a gather": lambda c: (x[t], (t[:, None] + c == places) @ x),
    "a product of exponentials": lambda c: (np.exp(x).prod(), np.exp(x.sum() + c)),
    "a product of factors": lambda c: ((s * x * y).prod(), s ** (n - c) * x.prod() * y.prod()),
    "a product's logarithm": lambda c: (np.exp(np.log(x).sum()), x.prod() + c),
    "a product's first factor": lambda c: (
        Product(e[j], (j, 0, n)),
        e[c] * Product(e[j + 1], EACH),
    ),
    "a product that ends in 0": lambda c: (Product(1 - 1 / (n - j), EACH), c * n),
    "breaking a stick": lambda c: (
        1 - np.cumprod(1 - x),
        sc.array(Sum(x[i] * Product(1 - x[l], (l, 0, i - 1 + c)), (i, 0, j)), EACH),
    ),
    "an inverse on the right": lambda c: ((A.T if c else A) @ inv(A), I),
    "an inverse on the left": lambda c: (inv(A).T @ (A if c else A.T) @ x, x),
    "the inverse of a product": lambda c: (inv(B @ A if c else A @ B), inv(B) @ inv(A)),
    "an inverse is unique": lambda c: (inv(A + np.outer(x, y)), updated(inv(A), 1 + c)),
    "a determinant": lambda c: (det(s * A @ B), s ** (n - c) * det(A) * det(B)),
    "ridge regression": lambda c: (residual(solve(X.T @ X + (s + c) * I, X.T @ w)), sc.zeros(n)),
    "a sign that holds only within a sum": lambda c: (
        np.where(x * x == b, np.where(b * np.exp(y) > 0, b, 0), 0).sum(),
        np.where(x * x == b, b, 0).sum() + c * sp.Max(-b, 0),
    ),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", RULES)
def test_the_identity_is_proved(name):
    assert sc.verify(*RULES[name](0))


@pytest.mark.parametrize("name", RULES)
def test_the_slip_is_refuted(name):
    assert sc.verify(*RULES[name](1)).status == "refuted"


@pytest.mark.parametrize("name", RULES)
def test_no_rule_proves_the_slip(name):
    with mock.patch.object(Witnesses, "refute", return_value=None):
        assert sc.verify(*RULES[name](1), budget=60_000).status == "unknown"
