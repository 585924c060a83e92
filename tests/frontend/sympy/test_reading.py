"""What is refused on the way in, and what survives the way out."""

import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, nn

m, n = sc.sizes("m n")
i, j = sp.symbols("i j", integer=True)
x, p = sp.symbols("x p")
a = sp.IndexedBase("a", shape=(n,))


@pytest.mark.parametrize(
    ("expr", "cause"),
    [
        (sp.Sum(a[i - 1], (i, 0, n - 1)), "out of range"),
        (sp.Sum(a[i], (i, 0, n)), "out of range"),
        (sp.Sum(a[i], (i, 0, m - 1)), "out of range"),
        (a[1], "out of range"),
        (a[x], "cannot be an index"),
        (sp.gamma(x), "gamma is not supported"),
        (sp.I * x, "ImaginaryUnit is not supported"),
        (sp.oo * x, "not a real number"),
        (sp.Symbol("x", real=True) - x, "both named x"),
        (sp.Symbol("c", real=True) - sp.Symbol("c"), "both named c"),
        (sp.IndexedBase("b")[0], "has no shape"),
        (2 * a, "Index it"),
        (sp.Function("f", positive=True)(x), "cannot be honoured"),
        ("__import__('os')", "never evaluated"),
    ],
)
def test_bad_expressions_name_their_fault(expr, cause):
    with pytest.raises(sc.SymcatError, match=cause):
        Para(expr, inputs=[x, a])


@pytest.mark.parametrize("size", [0, -1, 2.5, x, "3", None])
def test_bad_sizes(size):
    with pytest.raises(sc.SymcatError, match="size must be"):
        R(size)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({n: 0}, "at least 1"),
        ({n: 2.5}, "must be an integer"),
        ({p: 1}, "is a parameter"),
        ({"n": 3}, "binds symbols and functions"),
        ({sp.Function("sigma"): 3}, "is a function"),
    ],
)
def test_bad_bindings(values, cause):
    with pytest.raises(sc.SymcatError, match=cause):
        Para(p * a[0], params=[p], inputs=[a]).subs(values)


def test_binding_sizes_that_empty_a_wire_is_refused():
    with pytest.raises(sc.SymcatError, match="at least 1"):
        nn.conv2d((1, n, n), 1, m).subs({n: 2, m: 3})


def test_sympys_own_forms_of_a_derivative_are_read():
    sigma = sp.Function("sigma")
    first, second = Para([sigma(2 * x).diff(x), sigma(x).diff(x, 2)], inputs=[x]).I
    assert first == 2 * sc.derivative(sigma)(2 * x)
    assert second == sc.derivative(sigma, 0, 0)(x)


def test_a_heavily_shared_closed_form_stays_small():
    cell = Para(sp.tanh(x) * x + x, inputs=[x])
    chain = Para.id(R)
    for _ in range(40):
        chain >>= cell
    again = Para(chain.I[0], inputs=[x])  # 3**40 nodes as a tree
    assert len(again.equations) <= 40


def test_what_is_too_large_is_refused_at_once():
    with pytest.raises(sc.SymcatError, match="200,000 parts"):
        Para(sp.Add(*[sp.Pow(x, k, evaluate=False) for k in range(2, 110_000)], evaluate=False))
    with pytest.raises(sc.SymcatError, match="100,000 entries"):
        sc.array(i * j, (i, 0, 9_999), (j, 0, 9_999)).tolist()
    with pytest.raises(sc.SymcatError, match="100,000 wires"):
        R**10**12


def test_a_look_alike_key_is_not_ignored():
    with pytest.raises(sc.SymcatError, match="not the morphism's own n"):
        nn.dense(m, n).subs({sp.Symbol("n"): 3})


def test_an_index_that_nothing_limits_is_named():
    with pytest.raises(sc.SymcatError, match="nothing limits j"):
        Para(2 * a[j], inputs=[a])


def test_deeply_nested_functions_have_a_closed_form():
    chain = Para.id(R)
    for _ in range(60):
        chain >>= Para(sp.tanh(x), inputs=[x])
    expr, depth = chain.I[0], 0
    while isinstance(expr, sp.tanh):
        expr, depth = expr.args[0], depth + 1
    assert (expr, depth) == (x, 60)
