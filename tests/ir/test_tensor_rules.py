"""The slopes of gathers, maxima, products and matrix functions, against finite differences."""

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para
from symcat.ir.terms import Kink, subterms

random = np.random.default_rng(0)
A, t = sc.tensor("A", 2, 3, 3), sc.tensor("t", 4, below=3)
POINT, LABELS = random.normal(size=A.shape), np.array([2, 0, 2, 1])
POINT[0, 1, 1] = 0  # a product's slope must not divide by its factors

CODE = {
    "inverse": lambda A, t: np.linalg.inv(A),
    "determinant": lambda A, t: np.linalg.det(A),
    "its logarithm": lambda A, t: np.linalg.slogdet(A)[1],
    "its sign": lambda A, t: np.linalg.slogdet(A)[0] * A[:, 0, 0],
    "product": lambda A, t: A.prod(axis=2),
    "running product": lambda A, t: A.cumprod(axis=1),
    "maximum": lambda A, t: np.sin(A).max(axis=1),
    "position": lambda A, t: A.argmax(axis=1) * A[:, 0],
    "gather": lambda A, t: A[:, t] ** 2,
    "labels as numbers": lambda A, t: A[0, 0, t] * t + t,
    "labels in a branch": lambda A, t: np.where(t == A[0, 0].argmin(), A[1, 0, t], 0),
}


def run(f, *arrays):
    return sc.lambdify(f, "numpy", "float64").I((), arrays)


@pytest.mark.parametrize("name", CODE)
def test_both_derivatives(name):
    code, along = CODE[name], random.normal(size=A.shape)
    f = Para(code(A, t), inputs=[A, t])
    ends = [code(POINT + step * along, LABELS) for step in (1e-6, -1e-6)]
    change = (ends[0] - ends[1]) / 2e-6

    pushed = run(sc.forward_derivative(f), POINT, LABELS, along, LABELS)
    np.testing.assert_allclose(pushed, change, rtol=1e-5, atol=1e-7)

    seed = random.normal(size=change.shape)
    pulled, in_labels = run(sc.reverse_derivative(f), POINT, LABELS, seed)
    assert (pulled * along).sum() == pytest.approx((seed * change).sum(), rel=1e-5)
    assert not in_labels.any()


def test_an_integer_result_has_no_slope():
    f = Para([A.argmax(axis=2), t], inputs=[A, t])
    ones = np.ones((2, 3), int)
    pushed = run(sc.forward_derivative(f), POINT, LABELS, POINT, LABELS)
    pulled = run(sc.reverse_derivative(f), POINT, LABELS, ones, LABELS)
    assert [np.any(x) for x in (*pushed, *pulled)] == [False] * 4


n = sc.sizes("n")
x, v, d = sc.tensor("x", n), sc.tensor("v", n), sc.tensor("d")
best = x == x.max()


def reverse(value, by_hand):
    true = sc.reverse_derivative(Para(value, inputs=[x]))
    return sc.verify(true, Para(by_hand, inputs=[x, d]), strict=True)


def forward(value, by_hand):
    true = sc.forward_derivative(Para(value, inputs=[x]))
    return sc.verify(true, Para(by_hand, inputs=[x, v]), strict=True)


@pytest.mark.parametrize("is_first", [True, False])
def test_the_slope_of_a_gather_reads_its_labels_only_where_the_gather_does(is_first):
    i, labels, dy = sp.Symbol("i", integer=True), sc.tensor("t", 4, below=n), sc.tensor("dy", 4)
    previous = x[labels[i - 1]]
    cases = [(previous, i > 0), (0, True)] if is_first else [(0, sp.Eq(i, 0)), (previous, True)]
    shifted = dy * sc.array(sp.Piecewise(*cases), (i, 0, 3))
    right, wrong = np.zeros_like(x), np.zeros_like(x)
    np.add.at(right, labels[:-1], dy[1:])
    np.add.at(wrong, labels, dy)
    true = sc.grad(shifted.sum(), x)
    assert sc.verify(true, wrong).status == "refuted"
    found = run(
        Para(true - right, inputs=[x, labels, dy]).subs({n: 3}), POINT[0, 0], LABELS, LABELS + 1.0
    )
    assert not found.any()


def test_a_tie_for_the_maximum_excuses_its_slope():
    verdict = reverse(x.max(), d * best)
    assert verdict and "kink" in repr(verdict)
    assert forward(x.max(), (v * best).sum()).status != "refuted"
    assert forward(x.max(), v[x.argmax()]).conditions == ()


def test_a_tie_excuses_nothing_else():
    assert reverse(x.max(), 2 * d * best).status == "refuted"
    assert forward(x.max(), v[0]).status == "refuted"
    assert sc.verify(x.max(), (x * best).sum()).status == "refuted"


def test_the_slope_of_an_inverse_needs_a_matrix_that_has_one():
    M = sc.tensor("M", n, n)
    for value in (np.linalg.inv(M), *np.linalg.slogdet(M)):
        (condition,) = sc.verify(value, value.copy()).conditions
        assert isinstance(condition, sp.Ne) and condition.rhs == 0
    assert sc.verify(np.linalg.det(M), np.linalg.det(M)).conditions == ()


def test_an_argmax_in_a_branch_has_its_ties():
    verdict = reverse(np.where(sc.arange(n) == x.argmax(), x, 0).sum(), d * best)
    assert verdict and "kink" in repr(verdict)


def test_a_forward_slope_through_a_branch_on_an_argmax_has_its_ties():
    value = np.where(sc.arange(n) == x.argmax(), x, 0).sum()
    assert forward(value, (v * best).sum()).status != "refuted"


def test_where_an_argmax_jumps_there_is_no_slope_to_differ_from():
    y = sc.tensor("y", 2)
    true = sc.reverse_derivative(Para(y.argmax() + y.sum(), inputs=[y]))
    by_hand = Para(d * np.where(y[0] == y[1], 2 + 0 * y, 1), inputs=[y, d])
    assert sc.verify(true, by_hand).status != "refuted"


def test_an_argmax_marks_its_ties_though_no_gradient_reaches_it():
    program = sc.reverse_derivative(Para(x.max(), inputs=[x])).program
    assert any(isinstance(term, Kink) for term in subterms(*program.definitions.values()))
