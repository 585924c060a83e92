"""Inputs on which `sympy.lambdify` goes wrong, and their relatives."""

import math

import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import Para, nn

pytestmark = pytest.mark.filterwarnings("error")

x, y = sp.symbols("x y")
i, j = sp.symbols("i j", integer=True)
a = sp.IndexedBase("a", shape=(3,))


def value(expr, at, backend, dtype="float64", wire=x):
    return sc.lambdify(Para(expr, inputs=[wire]), backend, dtype).I((), at)


def slope(expr, at, backend, dtype="float64"):
    return sc.lambdify(sc.reverse_derivative(Para(expr, inputs=[x])), backend, dtype).I((), (at, 1))


def test_a_sum_may_reuse_the_letter_of_a_free_index(backend):
    softmax = sc.array(sp.exp(a[i]) / sp.Sum(sp.exp(a[i]), (i, 0, 2)), (i, 0, 2))
    assert value(softmax, [0, 1, 2], backend, wire=a)[0] == pytest.approx(0.0900306, abs=1e-7)


@pytest.mark.parametrize("name", ["e", "np", "real", "lambda", "x0", "a b", '"); raise (\n'])
def test_names_never_reach_the_code(backend, name):
    symbol = sp.Symbol(name)
    assert value(symbol + sp.E, 1, backend, wire=symbol) == pytest.approx(1 + math.e)


def test_two_symbols_of_one_name_are_an_error(backend):
    with pytest.raises(sc.SymcatError, match="both named x"):
        value(sp.Symbol("x", real=True) - x, 1, backend)


def test_an_index_does_not_wrap_around(backend):
    with pytest.raises(sc.SymcatError, match="out of range"):
        value(sp.Sum(a[i - 1], (i, 0, 1)), [1, 2, 3], backend, wire=a)


@pytest.mark.parametrize("branch", [1 / x, sp.sqrt(x), sp.log(x)])
@pytest.mark.parametrize("at", [0, -1])
def test_an_inactive_branch_gives_exactly_zero(backend, branch, at):
    expr = sp.Piecewise((branch, x > 0), (0, True))
    assert (value(expr, at, backend), slope(expr, at, backend)) == (0, 0)


def test_an_inactive_term_of_a_sum_gives_exactly_zero(backend):
    logs = sc.array(sp.Sum(a[j] * sp.log(a[i]), (i, 0, j)), (j, 0, 2))
    np.testing.assert_allclose(value(logs, [1, 2, -1], backend, wire=a), [0, np.log(4), np.nan])


def test_the_slope_of_relu_at_zero_is_zero(backend):
    assert slope(nn.relu(x), 0, backend) == 0


@pytest.mark.parametrize("at", [-90, 90])
def test_the_logistic_slope_is_finite_when_saturated(backend, at):
    assert slope(1 / (1 + sp.exp(-x)), at, backend, "float32") == pytest.approx(0, abs=1e-30)


def test_softplus_and_softmax_do_not_overflow(backend):
    assert value(sp.log(1 + sp.exp(x)), 800, backend) == 800
    assert sc.lambdify(nn.softmax(2), backend).I((), [800, 800]).tolist() == [0.5, 0.5]


def test_bytes_become_reals_before_any_arithmetic(backend):
    assert value(x**2, np.uint8(200), backend) == 40_000


@pytest.mark.sampled(2)
def test_a_long_sum(backend):
    v = sp.IndexedBase("v", shape=(3200,))
    total = sp.Add(*(v[k] for k in range(3200)))
    assert value(total, np.arange(3200), backend, wire=v) == 3199 * 1600


def test_deep_nesting(backend):
    expr, expected = x, 0.5
    for _ in range(120):
        expr, expected = sp.tanh(expr, evaluate=False), math.tanh(expected)
    assert value(expr, 0.5, backend) == pytest.approx(expected)


def test_nan_and_infinity_propagate(backend):
    assert np.isnan(value(nn.relu(x) + 1, np.nan, backend))
    assert np.isnan(value(sp.sqrt(x), -1, backend))
    assert value(1 / x, 0, backend) == np.inf


def test_every_function_has_its_value_and_slope(backend):
    names = "exp log tanh sinh cosh asinh atanh sin cos tan asin acos atan erf sqrt"
    exprs = [getattr(sp, name)(x) for name in names.split()] + [x**x, 2**x * sp.pi, x**-3]
    f = Para(exprs, inputs=[x])
    found = sc.lambdify(f, backend, "float64").I((), 0.3)
    slopes = sc.lambdify(sc.forward_derivative(f), backend, "float64").I((), (0.3, 1))
    assert found == pytest.approx([float(e.subs(x, 0.3)) for e in exprs], rel=1e-12)
    assert slopes == pytest.approx([float(e.diff(x).subs(x, 0.3)) for e in exprs], rel=1e-12)


def test_indices_as_numbers_diagonals_and_constant_arrays(backend):
    A = sp.IndexedBase("A", shape=(3, 3))
    exprs = [
        sp.Sum(A[i, i] * i, (i, 0, 2)),
        sc.array(A[2 - j, i] ** i, (i, 0, 1), (j, 0, 2)),
        sc.array(sp.Sum(A[0, j], (i, 0, 4)), (j, 0, 2)),
        sc.array(7, (i, 0, 1)),
    ]
    found = value(exprs, np.arange(9).reshape(3, 3), backend, "float32", wire=A)
    assert [part.tolist() for part in found] == [20, [[1, 1, 1], [7, 4, 1]], [0, 5, 10], [7, 7]]
    assert {part.dtype for part in found} == {np.dtype("float32")}


def test_the_source_runs_without_the_library():
    model, namespace = sc.lambdify(nn.dense(2, 1, nn.sigmoid), "numpy"), {}
    exec(model.source, namespace)
    (output,) = namespace["program"](np.array([[1.0, 2.0]]), np.array([-3.0]), np.ones(2))
    assert output.tolist() == [0.5]
    assert "symcat" not in model.source
    assert "p0 @ x2" in model.source
