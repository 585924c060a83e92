"""Large fixed sizes, where points with interchangeable indices stand in for general ones."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from numpy.linalg import det, inv

import symcat as sc
from symcat import laws, losses, nn
from symcat.ir.budget import Budget
from symcat.prover.trusted.exact import numbers
from symcat.prover.trusted.exact.classes import Classes
from symcat.prover.trusted.exact.evaluation import Evaluation, Point
from symcat.prover.trusted.exact.standins import StandIns

FORMULAS = {
    "products": lambda A, X, t: (X @ A @ A.T).prod(axis=0) + np.trace(A),
    "a diagonal": lambda A, X, t: np.diag(np.diag(A)) @ X.T,
    "an inverse": lambda A, X, t: inv(A + X.T @ X) * det(A),
    "inverses by rows": lambda A, X, t: inv(A + X[:, None, :] * X[:, :, None])[:, :, 1],
    "a gather": lambda A, X, t: A[t].T @ X,
    "a triangle": lambda A, X, t: np.tril(A) @ X.T + A[3, 0] + X[:, ::-1].T,
    "a count": lambda A, X, t: (A * np.arange(7)).sum(axis=1),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_few_entries_give_all(name):
    tensors = sc.tensor("A", 7, 7), sc.tensor("X", 5, 7), sc.tensor("t", 5, below=7)
    program = sc.Para(FORMULAS[name](*tensors), inputs=list(tensors)).program

    def draw(var, at):
        return Fraction(random.Random(f"{var}{at}").randrange(-9, 10), 1 if var.below else 7)

    point = Point({}, StandIns(0, 1, frozenset()), draw, classes=Classes({5, 7}))
    evaluation = Evaluation(program, point, Budget(10**6))

    def whole(var, entry):
        shape = evaluation.shape(var.shape)
        values = [entry(var, at) for at in itertools.product(*map(range, shape))]
        return np.reshape([*map(numbers.approximately, values)], shape)

    A, X, t = (whole(var, point.entry) for var in program.inputs)
    expected = FORMULAS[name](A, X, t.astype(int))
    np.testing.assert_allclose(
        whole(*program.outputs, evaluation.entry), expected, rtol=1e-9, atol=1e-12
    )


def test_a_convolution_with_pooling():
    L = sc.GradientDescent(sp.Symbol("epsilon"), losses.quadratic)
    layers = nn.conv2d((1, 28, 28), 8, 5, nn.relu), nn.max_pool((8, 24, 24))
    assert sc.verify(laws.composition(L, *layers), budget=100_000)


A, B, x = sc.tensor("A", 128, 128), sc.tensor("B", 128, 128), sc.tensor("x", 128)


@pytest.mark.thorough
def test_a_domain_is_found_with_little_work():
    assert sc.verify(A @ inv(A) @ x, x, budget=100_000)
    assert sc.verify((A @ x) @ (A @ x), x @ x, assuming=[sc.eye(128) == A.T @ A], budget=100_000)
    assert not sc.verify(inv(np.outer(x, x)), inv(np.outer(x, x)), budget=100_000)


def test_so_is_a_witness():
    witness = sc.verify(A @ B, B @ A, budget=500_000).counterexample
    at = witness.arrays
    assert (at["A"] @ at["B"])[witness.index] == pytest.approx(float(witness.lhs))
    assert (at["B"] @ at["A"])[witness.index] == pytest.approx(float(witness.rhs))
    formula = next(value for name, value in witness.point.items() if str(name) == "A")
    for place in itertools.product((0, 1, 2, 3, 127), repeat=2):
        assert float(formula[place]) == pytest.approx(at["A"][place])
