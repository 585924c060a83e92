"""Lean accepts each kind of claim about tensors, and rejects it once its statement is altered."""

import re
from importlib import resources

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Law, Para, R, nn
from symcat.prover import lean

pytestmark = pytest.mark.usefixtures("with_lean")

m, n, k = sc.sizes("m n k")
i, j = sp.symbols("i j", integer=True)
x, y, mask = sc.tensor("x", n), sc.tensor("y", n), sc.tensor("mask", n, below=2)
A, E, t = sc.tensor("A", n, n), sc.tensor("E", k, n), sc.tensor("t", m, below=k)
b, each = sp.Symbol("b"), (j, 0, n - 1)


@pytest.mark.thorough
def test_integers_and_maxima(accepted, rejected):
    source = accepted(
        [
            Law(E[t], sc.eye(k)[t] @ E),
            Law(np.where(mask, x, 0), mask * x),
            Law(np.exp(x + b).max(), np.exp(x.max() + b)),
            Law(np.maximum(x, x.max()), x.max() * sc.ones(n)),
        ]
    )
    assert "count (pick s.k (s.t i0))" in source
    bound = sc.verify(np.maximum(x, x.max()), x.max() * sc.ones(n)).to_lean()
    rejected(bound, "def argmaxBelow", "f n > f best", "f n < f best")


@pytest.mark.thorough
def test_products_and_series(accepted):
    accepted(
        [
            Law((x * y)[::-1].prod(), x.prod() * y.prod()),
            Law(np.exp(x).prod(), np.exp(x.sum())),
            Law((1 - b) * sp.Sum(b**j, each), 1 - b**n),
            Law(sp.Sum(j**2, each), n * (n - 1) * (2 * n - 1) / 6),
            Law(np.diff(x).sum(), x[-1] - x[0]),
            Law(2 * np.triu(np.outer(x, x), 1).sum(), x.sum() ** 2 - x @ x),
        ]
    )


@pytest.mark.thorough
def test_tiles(accepted):
    u, pairs = sc.tensor("u", m * n), sc.tensor("pairs", 2 * n)
    accepted(
        [
            Law(u.reshape(m, n).sum(), u.sum()),
            Law(u.reshape(m, n).reshape(m * n), u),
            Law(pairs.sum(), (pairs[::2] + pairs[1::2]).sum()),
        ]
    )


@pytest.mark.thorough
def test_a_recurrence_against_its_closed_form(accepted):
    z, h = sp.symbols("z h")
    u = sp.IndexedBase("u", (n,))
    loop = sc.scan(Para([b * h + z] * 2, inputs=[z, h]), n, state=R)
    closed = sc.array(sp.Sum(b ** (j - i) * u[i], (i, 0, j)), each)
    source = accepted(
        Law(Para([u, 0], inputs=[u]) >> loop >> R(n) @ nn.discard(), Para(closed, inputs=[u]))
    )
    assert "def Auxiliary." in source


@pytest.mark.thorough
def test_assumptions_are_hypotheses(accepted, rejected):
    symmetric = Law(A @ x, x @ A, assuming=[A == A.T])
    source = accepted([symmetric, Law((y * b).sum(), b, assuming=[y.sum() == 1])])
    assert source.count("\n  assumed1 : ") == 2
    rejected(sc.verify(symmetric).to_lean(), "assumed1 :", "A s i1 i0", "A s i0 i1")


def test_a_witness_must_obey_the_assumptions(accepted, rejected):
    source = accepted(Law(b**2, b, assuming=[b > 1]), "refuted")
    rejected(source, "assumed1 :", "(1 : K)", "(100 : K)")


@pytest.mark.thorough
def test_inverses(accepted, rejected):
    left = Law(np.linalg.inv(A) @ A, sc.eye(n))
    accepted([left, Law(A @ np.linalg.solve(A, x), x), Law(np.linalg.inv(A.T), np.linalg.inv(A).T)])
    rejected(sc.verify(left).to_lean(), "defined1 :", "≠ (0 : K)", "≠ (1 : K)")


@pytest.mark.thorough
def test_the_laws_of_matrices_hold_of_their_definitions(checked):
    """They are assumed and not proved, so a slip in either would make a theorem empty."""
    inverse = np.linalg.inv
    laws = [(inverse(A) @ A, sc.eye(n)), (A @ inverse(A), sc.eye(n)), (inverse(A.T), inverse(A).T)]
    source = sc.verify([*laws, (np.linalg.det(A.T), np.linalg.det(A))]).to_lean()
    stated = dict(re.findall(r"^  ((?:inverse|det)_\w+) : .* → (.*)$", source, re.MULTILINE))
    assert len(stated) == 4
    theorem = (
        "def n : Int := 3\n"
        "def B (i j : Int) : Rat := lookup [2, 7, 1, 8, 3, 5, 9, 4, 6] (3 * i + j)\n"
        "def A (i j : Int) : Rat := B j i\n"
        "theorem laws : det n A = -20 ∧ ∀ i, 0 ≤ i ∧ i < n → ∀ j, 0 ≤ j ∧ j < n →\n  "
        f"{' ∧ '.join(f'({law})' for law in stated.values())} := by decide +kernel\n"
        "#print axioms laws\n"
    )
    library = resources.files(lean).joinpath("library.lean").read_text("utf-8")
    assert checked(library + theorem) == lean.LeanResult("accepted")


@pytest.mark.thorough
def test_refutations(accepted):
    """Each states both sides' values, so Lean's definitions are compared with symcat's."""
    source = accepted(
        [
            Law((x + y).max(), x.max() + y.max()),
            Law((x + y).prod(), x.prod() + y.prod()),
            Law(E[t], E[t[::-1]]),
            Law(np.linalg.inv(A), np.linalg.inv(A).T),
            Law(x, x * y / y, strict=True),
        ],
        "refuted",
    )
    assert source.count("theorem sides_differ") == 5
