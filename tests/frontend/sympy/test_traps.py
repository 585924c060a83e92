"""Derivatives and indices on which SymPy alone goes wrong."""

import pytest
import sympy as sp

import symcat as sc
from symcat import Para

n = sc.sizes("n")
i, j, k = sp.symbols("i j k", integer=True)
x, c = sp.symbols("x c")
a, w = (sp.IndexedBase(name, shape=(n,)) for name in "aw")


def gradient(expr, wrt):
    """The closed form of the gradient of a scalar."""
    derivative = sc.reverse_derivative(Para(expr, inputs=[wrt]))
    return derivative.I[0].subs(derivative.inputs[1], 1)


def test_a_bound_index_may_share_its_name_with_the_one_asked_for():
    assert gradient(sp.Sum(a[i] ** 2, (i, 0, n - 1)), a)[i] == 2 * a[i]


def test_a_strided_sum_reaches_only_its_own_entries():
    long = sp.IndexedBase("a", shape=(6,))
    slopes = gradient(sp.Sum(long[2 * i], (i, 0, 2)), long)
    assert [slopes[at].doit() for at in range(6)] == [1, 0, 1, 0, 1, 0]


def test_indexing_an_array_does_not_capture():
    three = sp.IndexedBase("a", shape=(3,))
    entry = sc.array(sp.Sum(three[i] * w[j], (i, 0, 2)), (j, 0, n - 1))[i]
    assert sp.expand(entry.doit() - w[i] * (three[0] + three[1] + three[2])) == 0


def test_substituting_into_an_array_does_not_capture():
    assert sc.array(w[j] * i, (j, 0, n - 1)).subs(i, j)[0] == w[0] * j


def test_partials_go_by_position_even_where_the_arguments_coincide():
    f, u, v = sp.Function("f"), *sp.symbols("u v")
    one = sp.IndexedBase("a", shape=(1,))
    derivative = sc.reverse_derivative(Para(f(one[0], one[0]), inputs=[one]))
    bound = derivative.subs({f: sp.Lambda((u, v), u * v**2)})
    assert bound.I[0][0].subs(bound.inputs[1], 1).doit() == 3 * one[0] ** 2


def test_a_branch_on_one_point_is_a_stated_condition():
    derivative = sc.reverse_derivative(
        Para(sp.Piecewise((3, sp.Eq(x, 1)), (3 * x, True)), inputs=[x])
    )
    verdict = sc.verify(derivative, Para(3 * c, inputs=[x, c]))
    assert verdict.status == "proved"
    assert verdict.conditions == (sp.Ne(x, 1),)


@pytest.mark.parametrize(
    "relu",
    [
        sp.Max(0, x),
        sp.Piecewise((x, x > 0), (0, True)),
        sp.Piecewise((x, x >= 0), (0, True)),
        sp.Piecewise((0, x < 0), (x, True)),
    ],
)
def test_the_slope_of_relu_at_zero_is_zero_however_it_is_spelt(relu):
    assert [gradient(relu, x).subs(x, at) for at in (-2, 0, 3)] == [0, 0, 1]


def test_a_plain_symbol_is_real():
    assert [gradient(sp.Abs(c), c).subs(c, at) for at in (-2, 3)] == [-1, 1]


def test_the_gradient_of_a_trace_is_twice_the_transpose():
    X = sp.IndexedBase("X", shape=(n, n))
    trace = sp.Sum(X[i, j] * X[j, i], (i, 0, n - 1), (j, 0, n - 1))
    assert gradient(trace + 1, X)[i, k] == 2 * X[k, i]


@pytest.mark.parametrize("function", [sp.Max, sp.Min])
def test_a_tie_passes_the_gradient_on_once(function):
    derivative = sc.reverse_derivative(Para(function(x, c), inputs=[x, c]))
    at = dict(zip(derivative.inputs, (2, 2, 1), strict=True))
    assert sorted(part.subs(at) for part in derivative.I) == [0, 1]
