"""What tensors cannot do is refused, with the operation and the way round."""

from types import SimpleNamespace

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para, losses

m, n, k = sc.sizes("m n k")
X, W, x = sc.tensor("X", m, n), sc.tensor("W", n, k), sc.tensor("x", n)
t, mask = sc.tensor("t", m, below=k), sc.tensor("mask", n, below=2)
# A ufunc that is compiled from a user's function has that function's name.
home_made = SimpleNamespace(__name__="tanh")


def through_a_reshape():
    y = X.copy()
    y.reshape(-1)[0] = 1
    return y + 1


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (lambda: X + W, r"np.add cannot broadcast.*m and n need not be equal.*keepdims"),
        (lambda: X @ X, r"@ cannot join.*n and m need not be equal.*transpose"),
        (lambda: np.einsum("ij,ij->i", X, W), "np.einsum cannot join.*need not be equal"),
        (lambda: np.concatenate([X, W]), "np.concatenate cannot join.*need not be equal"),
        (lambda: np.stack([X, W]), "np.stack needs arrays of one shape"),
        (lambda: np.where(X > 0, W, 0), "np.where cannot broadcast"),
        (lambda: X.copy().__setitem__(..., W), "need not be equal"),
        (lambda: np.linalg.inv(X), "needs square matrices"),
        (lambda: X.reshape(k, -1), "Cannot reshape.*as a product"),
        (lambda: np.sort(x), "np.sort is not supported.*np.where"),
        (lambda: x.argsort(), "argsort is not supported"),
        (lambda: np.floor(x), "np.floor is not supported"),
        (lambda: 1 if x.sum() > 0 else 0, "`if`.*np.where"),
        (lambda: max(x.sum(), 0), "np.maximum"),
        (lambda: list(x), r"x.shape\[0\]"),
        (lambda: np.array(x), r"x.copy\(\)"),
        (lambda: np.zeros(3).__iadd__(sc.tensor("y", 3)), "zeros_like"),
        (lambda: x[x > 0].max(), "depends on the data.*np.where"),
        (lambda: x[t], "below k.*axis of n.*below=n"),
        (lambda: sc.tensor("y", 3)[3], "out of range"),
        (through_a_reshape, r"may share their entries.*\.copy\(\)"),
        (lambda: np.tanh(np.where(x > 0, x, -np.inf)), "only a mask"),
        (lambda: np.put(sc.zeros(3), 0, 1.0), "np.put is not supported"),
        (lambda: np.copyto(sc.zeros(3), 1.0), "np.copyto is not supported"),
        (lambda: sc.tensor("Y", 2, 2) * np.eye(2).view(np.matrix), "np.matrix.*np.asarray"),
        (lambda: x * sp.MatrixSymbol("M", n, n), "not for a SymPy matrix.*@"),
        (lambda: Para(sp.MatrixSymbol("M", n, n) * x), "stands where a number is needed"),
        (lambda: x.__array_ufunc__(home_made, "__call__", x), "not NumPy's or SciPy's"),
        (lambda: mask * mask + mask, "truths or integers.*astype"),
        (lambda: np.outer(mask, mask) @ mask, "truths or integers.*astype"),
        (lambda: mask.copy().fill(2), "truths or integers.*astype"),
        (lambda: sc.grad(X.sum(), t), "carry no gradient"),
        (lambda: sc.grad(X, X), "takes a scalar"),
        (lambda: Para(W[:, t], params=[W, t]), "cannot be learned"),
    ],
)
def test_bad_code(code, message):
    with pytest.raises(sc.SymcatError, match=message):
        code()


def test_a_write_that_would_miss_a_constant_tensor_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        np.rot90(sc.zeros(2, 2))[0] = 1


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
@pytest.mark.parametrize("label", [4, -1, 0.5, 2**40])
def test_an_integer_out_of_range_never_runs(backend, label):
    f = Para(W[:, t], [W], [t]).subs({m: 2, n: 3, k: 4})
    model = sc.lambdify(sc.GradientDescent(0.1, losses.quadratic)(f), backend)
    params, tokens, Y = model.init(), np.array([[0, 1], [3, label]]), np.zeros((2, 3, 2))
    calls = (
        lambda: model.I(params, tokens[1]),
        lambda: model.predict(params, tokens),
        lambda: model.fit(params, tokens, Y, progress=False),
    )
    for call in calls:
        with pytest.raises(sc.SymcatError, match="takes the integers from 0 to 3"):
            call()
