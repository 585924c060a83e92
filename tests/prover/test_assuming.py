"""Assumptions: proofs use them, witnesses obey them, and those that cannot be met prove nothing."""

from unittest import mock

import numpy as np
import pytest
import sympy as sp
from numpy.linalg import inv, slogdet
from prover.notation import ROWS, i, j, m, n, v
from sympy import Abs, Eq, Sum

import symcat as sc
from symcat.prover.refute.witness import Witnesses

(p, q), r = sp.symbols("p q"), sp.Symbol("r", positive=True)
x, y, w, t = sc.tensor("x", n), sc.tensor("y", n), sc.tensor("w", m), sc.tensor("t", m, below=n)
A, B = sc.tensor("A", n, n), sc.tensor("B", n, n)
Y, Z, M = sc.tensor("Y", m, n), sc.tensor("Z", m, n), sp.MatrixSymbol("M", n, n)
P = np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True)

# The sides, assumptions under which they are equal, and weaker ones under which they are not.
CLAIMS = {
    "a range": (Abs(p - 4), p - 4, [p > 5, p < 6], [(p > 3) & (p < 6)]),
    "a chain": (Abs(p), p, [p > q, q >= 1], [p > q, q >= -1]),
    "an equation": (p * p + p * q, p, [Eq(p + q, 1)], [Eq(p + q, 2)]),
    "either of two": (Abs(p - 1), 1, [Eq(p, 0) | Eq(p, 2)], [Eq(p, 0) | Eq(p, 3)]),
    "a size": (sp.Max(n, 3), n, [n >= 3], [n >= 2]),
    "one size": (x[0] + x[-1], x.sum(), [Eq(n, 2)], [n >= 2]),
    "a parity": ((-1) ** n, 1, [Eq(sp.Mod(n, 2), 0)], [Eq(sp.Mod(n, 3), 0)]),
    "each index": (
        Sum(Abs(v[j + 1] - v[j]), (j, 0, n - 2)),
        v[n - 1] - v[0],
        [v[i + 1] >= v[i]],
        [v[i] >= 0],
    ),
    "targets": (
        sc.grad(-(Y * np.log(P)).sum(), Z),
        P - Y,
        [Y.sum(axis=1) == 1, Y >= 0],
        [Y.sum(axis=0) == 1, Y >= 0],
    ),
    "symmetric": (sc.grad(x @ A @ x, x), 2 * A @ x, [A == A.T], [A == -A.T]),
    "a symmetric inverse": (sc.grad(slogdet(A)[1], A), inv(A), [A == A.T], [A > 0]),
    "a matrix symbol": (M * M, M.T * M, [Eq(M, M.T)], []),
    "orthogonal": ((A @ x) @ (A @ y), x @ y, [sc.eye(n) == A.T @ A], [(A * A).sum(axis=0) == 1]),
    "triangular": (np.tril(A) @ x, A @ x, [np.triu(A, 1) == 0], [np.tril(A, -1) == 0]),
    "commuting": ((A + B) @ (A - B), A @ A - B @ B, [A @ B == B @ A], [A == A.T, B == B.T]),
    "entry by entry": (np.maximum(x, y).sum(), x.sum(), [x >= y], [x.sum() >= y.sum()]),
    "all": (abs(x), x, np.all(x >= 0), np.any(x >= 0)),
    "labels": (np.where(t == 0, 0, w), w, [t > 0], [t < 2]),
    "a scale": ((p * x).max(), p * x.max(), [p >= 0], [sp.Ne(p, 0)]),
    "a declared port": (
        sc.Para(abs(r - 1), inputs=[r]),
        sc.Para(r - 1, inputs=[r]),
        [r > 1],
        [r < 2],
    ),
    "a port": (sc.Para(abs(x), inputs=[x]), sc.Para(y, inputs=[y]), [y > 0], [y > -1]),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", CLAIMS)
def test_a_proof_uses_them(name):
    lhs, rhs, enough, _ = CLAIMS[name]
    verdict = sc.verify(lhs, rhs, assuming=enough)
    assert verdict
    assert verdict.assumptions
    assert "assuming" in repr(verdict)


@pytest.mark.parametrize("name", CLAIMS)
def test_weaker_ones_are_not_enough(name):
    lhs, rhs, _, weaker = CLAIMS[name]
    assert sc.verify(lhs, rhs, assuming=weaker).status == "refuted"


def test_a_witness_obeys_them():
    assumed = [Y.sum(axis=0) == 1, Y > 0, sc.eye(n) == A.T @ A]
    at = sc.verify(Y @ A @ A, Y, assuming=assumed).counterexample.arrays
    np.testing.assert_allclose(at["Y"].sum(axis=0), 1)
    np.testing.assert_allclose(at["A"].T @ at["A"], np.eye(len(at["A"])), atol=1e-15)
    assert (at["Y"] > 0).all()
    assert not np.allclose(at["Y"] @ at["A"] @ at["A"], at["Y"])


@pytest.mark.thorough
@pytest.mark.parametrize(
    "assumed",
    [
        [p > 1, p < 0],
        [p > q, q > p],
        [Eq(p**2, -1)],
        [sp.false],
        [p >= 1, p <= 1],  # that is an equation, and is to be written as one
        [x.sum() == 1, x >= 1],  # only at n = 1
    ],
    ids=str,
)
def test_those_that_cannot_be_met_prove_nothing(assumed):
    verdict = sc.verify(p * x, p * x, assuming=assumed, budget=50_000)
    assert verdict.status == "unknown"
    assert "the assumptions hold" in verdict.reason


def test_one_equation_is_not_read_within_the_cases_of_another():
    """Off B's diagonal, A's equation says that its sum is 0. On that diagonal it does not."""
    identity = sc.eye(n)
    assumed = [identity == A.T @ A, identity + (1 - identity) * np.trace(A.T @ A) == B]
    sides = np.triu(B, 1), np.triu(n * sc.ones((n, n)), 1)
    assert sc.verify(*sides, assuming=assumed)
    with mock.patch.object(Witnesses, "refute", return_value=None):
        assert not sc.verify(sides[0], 0 * sides[1], assuming=assumed)


def test_conditions_that_follow_are_left_out():
    sides = np.log(x * (1 - x)), np.log(x) + np.log(1 - x)
    verdict = sc.verify(*sides, assuming=(x > 0) & (x < 1), strict=True)
    assert verdict
    assert verdict.conditions == ()
    assert sc.verify(sp.Max(n, 3), n, assuming=[n >= 3]).conditions == ()
    assert repr(sc.verify(x[0], x[-1], assuming=Eq(n, 1))) == "proved for all n, assuming Eq(n, 1)"
    assert str(sc.verify(1.0 * t, 0.0 * t, assuming=[t == 0]).assumptions) == "(Eq(t[i], 0),)"


def test_an_index_of_the_sides_is_not_every_index():
    assert sc.verify(Abs(v[i]), v[i], assuming=[v[i] > 0])
    assert not sc.verify(Abs(v[i]) + Abs(v[0]), v[i] + v[0], assuming=[v[i] > 0])
    assert sc.verify(Sum(Abs(v[i]), ROWS), Sum(v[i], ROWS), assuming=[v[i] > 0])


def test_a_tie_that_an_equation_fills_is_not_thin():
    def by_hand(d, x, y):
        return d * (x >= y), None

    assert sc.verify_gradient(lambda x, y: np.maximum(x - y, 0), by_hand, x, y)
    assert not sc.verify_gradient(
        lambda x, y: np.maximum(x - y, 0), by_hand, x, y, assuming=[x == y]
    )


def test_a_gradient_check_takes_them():
    passes = np.prod, lambda d, x: d * np.prod(x) / x
    assert sc.verify_gradient(*passes, x).status == "refuted"
    assert sc.verify_gradient(*passes, x, assuming=[x != 0])


def test_a_law_carries_them():
    law = sc.Law(sp.log(p**2), 2 * sp.log(p), strict=True, assuming=[q > 0])
    assert sc.verify(law).status == "refuted"
    assert set(sc.verify(law, assuming=[p > q]).assumptions) == {q > 0, p > q}


@pytest.mark.parametrize(
    ("assumed", "message"),
    [
        (p == 1, "sympy.Eq"),
        (p != 1, "sympy.Eq"),
        (x, "Cannot assume"),
        (p, "Cannot assume"),
        ("p > 0", "Cannot assume"),
        (v[2 * i] > 0, "no range"),
        (sp.Q.positive(p), "comparison"),
    ],
    ids=str,
)
def test_what_is_no_relation_is_refused(assumed, message):
    with pytest.raises(sc.SymcatError, match=message):
        sc.verify(p, p, assuming=[assumed])
