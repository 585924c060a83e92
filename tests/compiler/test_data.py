"""Constant arrays reach compiled code as data, and mean the same in proofs and in checkpoints."""

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, losses, nn
from symcat.compiler.data import with_data
from symcat.ir.terms import Count, subterms

draw = np.random.default_rng(0)
L = sc.GradientDescent(1, losses.dot)  # as a lens, r is the gradient of <output, target>
ARRAYS = {
    "doubles": draw.normal(size=(30, 20)) * 10.0 ** draw.integers(-9, 3, (30, 20)),
    "singles": draw.normal(size=(30, 20)).astype("f"),
    "decimals": draw.normal(size=(30, 20)).round(3),
    "integers": draw.integers(-(10**9), 10**9, (30, 20)),
    "few values": draw.choice([2**0.5, np.pi, 0.123456789123, 0], (30, 20)),
    "truths": draw.random((30, 20)) < 0.5,
    "small": draw.normal(size=(9, 12)),
}


def check_linear(f, M, backend="numpy"):
    model, M = sc.lambdify(L.lens(f), backend, dtype="float64"), np.asarray(M, float)
    x, y = draw.normal(size=M.shape[1]), draw.normal(size=len(M))
    for found, expected in ((model.I((), x), M @ x), (model.r((), x, y), y @ M)):
        np.testing.assert_allclose(found, expected, atol=1e-12 * np.abs(expected).max())
    nodes = list(subterms(*with_data(f.program).definitions.values()))
    assert len(nodes) < 20
    assert not any(isinstance(node, Count) for node in nodes)


@pytest.mark.parametrize("name", ARRAYS)
def test_a_linear_map_of_any_kind_of_numbers(name):
    check_linear(nn.linear_map(ARRAYS[name]), ARRAYS[name])


@pytest.mark.parametrize("backend", ["llvm", "numpy", "jax"])
def test_a_large_matrix_trains(backend):
    pytest.importorskip("jax" if backend == "jax" else "numpy")
    M, X, Y = draw.normal(size=(300, 200)), draw.normal(size=(4, 200)), draw.normal(size=(4, 300))
    f = sc.GradientDescent(1e-3, losses.quadratic)(nn.bias(R(200)) >> nn.linear_map(M))
    (b,) = sc.lambdify(f, backend).fit((np.zeros(200),), X, Y, batch_size=4, progress=False).params
    np.testing.assert_allclose(b, -1e-3 * (X @ M.T - Y).mean(0) @ M, atol=1e-5)


def test_every_way_to_give_a_matrix():
    M, (i, j) = ARRAYS["doubles"], sp.symbols("i j", integer=True)
    x, A = sc.tensor("x", 20), sp.IndexedBase("A", shape=M.shape)
    exact = sp.ImmutableMatrix(30, 20, lambda i, j: sp.Rational(i - j, i + j + 1))
    v = sp.IndexedBase("v", shape=(20,))
    in_indices = sc.array(sp.Sum(exact[i, j] * v[j], (j, 0, 19)), (i, 0, 29))
    for f in (
        nn.linear_map(M.tolist()),
        nn.linear_map(sp.Matrix(M)),
        nn.linear_map(A).subs({A: M}),
        Para((x * M).sum(axis=1), [], [x]),
        Para(nn.linear_map(M).I[0], [], nn.linear_map(M).inputs),
    ):
        check_linear(f, M)
    check_linear(nn.linear_map(exact), exact)
    check_linear(Para(in_indices, [], [v]), exact)


def test_constants_as_masks_summands_and_tables_of_rows(backend):
    C, mask, X = ARRAYS["doubles"], ARRAYS["truths"], draw.normal(size=(30, 20))
    rows, bias = draw.integers(0, 30, 30), np.where(mask, 0, -np.inf)

    def code(x, t, table):
        return np.where(mask, np.tanh(x + C), x * table[t]) + np.exp(x + bias) * (x < C)

    x, t = sc.tensor("x", 30, 20), sc.tensor("t", 30, below=30)
    f = Para(code(x, t, sc.zeros((30, 20)) + C), [], [x, t])
    found = sc.lambdify(f, backend, dtype="float64").I((), (X, rows))
    np.testing.assert_allclose(found, code(X, rows, C), rtol=1e-10)


def test_bad_constants_are_refused():
    M, A = ARRAYS["doubles"], sp.IndexedBase("A", shape=(30, 20), positive=True)
    for make, message in (
        (lambda: nn.linear_map(np.where(M > 0, np.nan, M)), "NaN"),
        (lambda: nn.linear_map(M.ravel()), "two axes"),
        (lambda: nn.linear_map(ARRAYS["integers"] + 2**62), "too large"),
        (lambda: nn.linear_map(A).subs({A: M}), "positive"),
        (lambda: nn.linear_map(A).subs({A: np.abs(M.T)}), "shape"),
    ):
        with pytest.raises(sc.SymcatError, match=message):
            make()


@pytest.mark.thorough
def test_proofs_see_the_numbers():
    A, B = (np.random.default_rng(seed).normal(size=(17, 17)) for seed in (1, 2))
    other, x = A.copy(), sc.tensor("x", 17)
    other[0, 0] += 1
    assert sc.verify(nn.linear_map(A), Para(x @ A.T.copy(), [], [x])).status == "proved"
    assert sc.verify(nn.linear_map(A), nn.linear_map(other)).status == "refuted"
    rounded = sc.verify(Para(A @ x + B @ x, [], [x]), nn.linear_map(A + B), budget=200_000)
    assert rounded.status == "unknown"
    assert "rounding" in str(rounded)


def test_a_checkpoint_is_for_its_own_constants(tmp_path):
    M = ARRAYS["singles"]
    other = M.copy()
    other[0, 0] += 0.001
    first, same, second = (
        sc.lambdify(nn.bias(R(20)) >> nn.linear_map(A), "numpy") for A in (M, M.tolist(), other)
    )
    first.save(params := (np.arange(20, dtype="f"),), tmp_path / "p")
    assert np.array_equal(same.load(tmp_path / "p"), params)
    with pytest.raises(sc.SymcatError, match="a constant array differs"):
        second.load(tmp_path / "p")


def test_a_torch_module_holds_its_constants():
    torch, M = pytest.importorskip("torch"), ARRAYS["singles"]
    from symcat.torch import to_module

    module = to_module(sc.lambdify(nn.linear_map(M), "numpy"), ())
    np.testing.assert_allclose(module(torch.eye(20)), M.T, rtol=1e-6)
