"""The slope in a maximum is dropped where it is 0, and only there."""

import itertools
import random

import numpy as np
import pytest

import symcat as sc
from symcat import Para, losses
from symcat.compiler.lowering import lowered
from symcat.ir.terms import subterms

L = sc.GradientDescent(1, losses.dot)  # as a lens, r is the gradient of <output, target>
# From the entries less their row's maximum, their exponentials, and those's sum along the row.
INVARIANT = {
    "softmax": lambda np, z, e, Z: e / Z,
    "log softmax": lambda np, z, e, Z: z - np.log(Z),
    "scaled": lambda np, z, e, Z: 3 * e * (1 / Z),
}
VARYING = {
    "smoothed": lambda np, z, e, Z: e / (Z + 1),
    "squared": lambda np, z, e, Z: e / Z**2,
    "unshifted": lambda np, z, e, Z: z + np.log(Z),
    "bare": lambda np, z, e, Z: e,
}


@pytest.mark.parametrize(("name", "is_causal"), [*itertools.product(INVARIANT | VARYING, [0, 1])])
def test_against_torch(name, is_causal):
    torch, function = pytest.importorskip("torch"), (INVARIANT | VARYING)[name]
    x, is_past = sc.tensor("x", 4, 5), (sc.arange(4)[:, None] >= sc.arange(5))
    top = (np.where(is_past, x, -np.inf) if is_causal else x).max(axis=1, keepdims=True)
    e = np.where(is_past, np.exp(x - top), 0) if is_causal else np.exp(x - top)
    f = L.lens(Para(function(np, x - top, e, e.sum(axis=1, keepdims=True)), [], [x]))
    nodes = subterms(*lowered(f.program).definitions.values())
    assert any(node.picks for node in nodes) == (name in VARYING)

    X, Y = np.random.default_rng(0).normal(size=(2, 4, 5))
    x, mask = torch.tensor(X, requires_grad=True), torch.ones(4, 5).tril(0 if is_causal else 5)
    z = x - x.masked_fill(mask == 0, -np.inf).amax(1, keepdim=True)
    e = z.exp() * mask
    function(torch, z, e, e.sum(1, keepdim=True)).backward(torch.tensor(Y))
    found = sc.lambdify(f, "numpy", dtype="float64").r((), X, Y)
    np.testing.assert_allclose(found, x.grad, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_random_functions_of_shifted_rows_against_torch(seed):
    """Some rows are empty, so a sum of exponentials may be 0 where it is never divided by."""
    torch = pytest.importorskip("torch")

    def code(np, x, top, rows, columns):
        choose = random.Random(seed).choice
        mask = rows[:, None] + choose([-1, 0, 9]) >= columns
        e = np.where(mask, np.exp(x - top), 0)
        Z = e.sum(axis=1, keepdims=True)
        P = np.where(mask, e / (Z if np is not torch else Z + (Z == 0)), 0)
        parts = [P, P, P * P, P.sum(axis=1, keepdims=True), x, x, x - top, e, Z]
        return choose(parts) * choose(parts) + choose([-1, 2]) * choose(parts[:5]) + x

    x, (X, Y) = sc.tensor("x", 3, 4), np.random.default_rng(seed).normal(size=(2, 3, 4))
    f = Para(code(np, x, x.max(axis=1, keepdims=True), sc.arange(3), sc.arange(4)), [], [x])
    x = torch.tensor(X, requires_grad=True)
    code(torch, x, x.amax(1, True), torch.arange(3), torch.arange(4)).backward(torch.tensor(Y))
    found = sc.lambdify(L.lens(f), "numpy", dtype="float64").r((), X, Y)
    np.testing.assert_allclose(found, x.grad, atol=1e-12)
