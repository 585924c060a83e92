"""SymPy stays the medium: tensors give closed forms, and mix with arrays and matrices."""

import pickle

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, laws, losses, nn

m, n, k = sc.sizes("m n k")
i, j = sp.symbols("i j", integer=True)
X, A, x, s = sc.tensor("X", m, n), sc.tensor("A", n, n), sc.tensor("x", n), sc.tensor("s")
t = sc.tensor("t", m, below=n)
M, N, v = sp.MatrixSymbol("M", n, n), sp.MatrixSymbol("N", n, n), sp.MatrixSymbol("v", n, 1)
L = sc.GradientDescent(sp.Symbol("epsilon"), losses.quadratic)

random = np.random.default_rng(0)
NUMBERS = {
    "X": random.normal(size=(2, 3)),
    "A": random.normal(size=(3, 3)),
    "t": np.array([2, 0]),
    "x": random.uniform(0.1, 1, 3),
    "s": np.array(0.7),
}
CODE = {
    "labels": lambda X, A, x, s, t: np.log(np.exp(X[0]).sum()) - (X @ A)[0, t].mean(),
    "a maximum": lambda X, A, x, s, t: X.max(axis=1) - X.min(),
    "products": lambda X, A, x, s, t: np.cumprod(x) + x.prod() * np.cumsum(x),
    "an inverse": lambda X, A, x, s, t: np.linalg.solve(A, x),
    "determinants": lambda X, A, x, s, t: np.linalg.slogdet(A)[1] + np.linalg.det(A),
    "functions": lambda X, A, x, s, t: np.arctan2(x, s) + np.logaddexp(x, s) * np.log1p(x),
    "merged axes": lambda X, A, x, s, t: X.reshape(-1),
}


def value(f, *arrays):
    bound = f.subs({m: 2, n: 3})
    return sc.lambdify(bound, "numpy", "float64").I((), arrays[0] if len(arrays) == 1 else arrays)


@pytest.mark.parametrize("name", CODE)
def test_a_closed_form_reads_back_as_the_same_map(name):
    f = Para(CODE[name](X, A, x, s, t), inputs=[X, A, x, s, t])
    again = Para(f.I, inputs=f.inputs)
    assert all(isinstance(output, sp.Basic) for output in f.I)
    np.testing.assert_allclose(
        value(again, *(NUMBERS[port] for port in "XAxst")), CODE[name](**NUMBERS)
    )
    assert sc.verify(f, again)


@pytest.mark.parametrize("name", CODE)
def test_a_derivation_is_written_in_each_format(name, tmp_path):
    learner = L(Para(CODE[name](X, A, x, s, t), [A, x], [X, s, t]))
    for suffix in ("html", "tex", "md"):
        sc.report(learner, path := tmp_path / f"report.{suffix}")
        assert "Update" in path.read_text(encoding="utf-8").title()


MATRICES = [
    (M * v + 2 * v, lambda M, N, v: M @ v + 2 * v),
    ((M * N).T - M**2, lambda M, N, v: (M @ N).T - M @ M),
    (M.I * v, lambda M, N, v: np.linalg.solve(M, v)),
    (sp.Trace(M.T * N) + sp.Determinant(M), lambda M, N, v: np.trace(M.T @ N) + np.linalg.det(M)),
    (sp.HadamardProduct(M, N) + sp.Identity(n), lambda M, N, v: M * N + np.eye(3)),
    ((M * v).applyfunc(sp.tanh), lambda M, N, v: np.tanh(M @ v)),
    ((v.T * M * v)[0, 0], lambda M, N, v: (v.T @ M @ v)[0, 0]),
]


@pytest.mark.parametrize(("expression", "code"), MATRICES)
def test_matrix_expressions_are_read(expression, code):
    arrays = [np.random.default_rng(1).normal(size=shape) for shape in [(2, 3, 3), (3, 1)]]
    arrays = (*arrays[0], arrays[1])
    np.testing.assert_allclose(value(Para(expression, inputs=[M, N, v]), *arrays), code(*arrays))


def test_tensors_mix_with_arrays_sums_and_matrices():
    B = sp.IndexedBase("B", shape=(n,))
    rows = sc.array(sp.Sum(A[i, j] * np.tanh(x)[j], (j, 0, n - 1)), (i, 0, n - 1))
    mixed = (A @ (M * M)) @ x * sc.array(B[i] ** 2, (i, 0, n - 1)) + rows
    mixed = mixed + sp.Product(x[i], (i, 0, n - 1))
    a, y, b, c = NUMBERS["A"], NUMBERS["x"], NUMBERS["X"][0], NUMBERS["A"].T
    expected = a @ c @ c @ y * b**2 + a @ np.tanh(y) + y.prod()
    np.testing.assert_allclose(value(Para(mixed, inputs=[A, x, B, M]), a, y, b, c), expected)


def test_a_mutable_matrix_is_an_operand():
    y = sc.tensor("y", 2)
    assert sc.verify(y @ sp.Matrix([[0, 1], [1, 0]]), y[::-1])


def test_an_entry_is_a_sympy_expression():
    assert (2 * x + 1)[i] == 2 * sp.IndexedBase("x", shape=(n,))[i] + 1
    assert str((2 * X).named("Z")[i, j]) == "Z[i, j]"


def test_activations_apply_entrywise():
    y = NUMBERS["x"] - 0.5
    for function, expected in [(nn.sigmoid, 1 / (1 + np.exp(-y))), (nn.relu, y * (y > 0))]:
        np.testing.assert_allclose(value(Para(function(x), inputs=[x]), y), expected)
    np.testing.assert_allclose(value(nn.activation(np.tanh, R(n)), y), np.tanh(y))
    sigma = sp.Function("sigma")
    np.testing.assert_allclose(
        value(Para(x.map(sigma), [], [x]).subs({sigma: sp.sin}), y), np.sin(y)
    )


def test_what_takes_an_array_takes_a_tensor():
    a, y = NUMBERS["A"], NUMBERS["x"]
    np.testing.assert_allclose(value(nn.linear_map(A.T).subs({n: 3, A: a}), y), a.T @ y)
    np.testing.assert_allclose(value(nn.params_to_inputs(Para(A @ x, [A], [x]), [A]), a, y), a @ y)


def test_grad_nests():
    u = sc.tensor("u", n)
    curvature = sc.grad(sc.grad(x @ A @ x + (x**3).sum(), x) @ u, x)
    assert sc.verify(curvature, (A + A.T) @ u + 6 * x * u)
    assert sc.verify(curvature, 2 * A @ u + 6 * x * u).status == "refuted"


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", CODE)
def test_descent_is_a_functor_on_layers_of_tensors(name):
    first = nn.dense(k, n, sp.tanh) @ R(m, n) @ Para(t, inputs=[t])
    second = Para(CODE[name](X, A, x, s, t), [A, s], [x, X, t])
    assert sc.verify(laws.composition(L, first, second))


@pytest.mark.parametrize(
    "use",
    [
        lambda h: sp.Sum(h[i] ** 2, (i, 0, n - 1)),
        lambda h: x.map(lambda z: z * h[0]).sum(),
        lambda h: sc.grad((h**3).sum(), x).sum(),
    ],
)
def test_no_slope_is_taken_in_a_step_that_was_written_out(use):
    h = 2 * x
    with pytest.raises(sc.SymcatError, match="its slope would be missed"):
        sc.grad(h.sum() + use(h), h)


def test_the_slope_in_a_step_counts_each_use():
    rate = sp.Symbol("rate")
    h, named = rate * x, (2 * x).named("h")
    assert sc.verify(sc.grad((rate * h * x).sum(), h), rate * x)
    assert sc.verify(sc.grad(sc.grad((h**3).sum(), h).sum(), h), 6 * h)
    assert sc.verify(sc.grad(sc.grad((named**3).sum(), x).sum(), named), 12 * named)


def test_a_name_changes_no_cost():
    def attention(named):
        scores = named(np.exp(X @ X.T), "S")
        weights = named(scores / scores.sum(axis=1, keepdims=True), "P")
        return Para(weights @ X, inputs=[X]).subs({m: 7, n: 5}).program

    for program in (attention(lambda y, _: y), attention(lambda y, name: y.named(name))):
        assert max(len(var.shape) + body.height for var, body in program.definitions.items()) == 3


def test_a_declared_value_starts_a_parameter_and_pickles():
    gain = sc.tensor("g", 3, init=1.5)
    f = pickle.loads(pickle.dumps(Para(gain * (y := sc.tensor("y", 3)), [gain], [y])))
    assert sc.lambdify(f, "numpy").init()[0].tolist() == [1.5] * 3
