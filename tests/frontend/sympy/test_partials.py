import pickle

import pytest
import sympy as sp

import symcat as sc
from symcat import Para, R, losses

g, sigma, (a, b) = sp.Function("g"), sp.Function("sigma"), sp.symbols("a b")
L = sc.GradientDescent(1, losses.quadratic)


@pytest.mark.parametrize(
    ("positions", "text", "latex"),
    [
        ((), "∂₁g", r"\partial_{1} g"),
        ((1,), "∂₂g", r"\partial_{2} g"),
        ((1, 0), "∂₁∂₂g", r"\partial_{1} \partial_{2} g"),
        ((0, 0), "∂₁∂₁g", r"\partial_{1} \partial_{1} g"),
    ],
)
def test_a_partial_derivative_names_its_arguments(positions, text, latex):
    call = pickle.loads(pickle.dumps(sc.derivative(g, *positions)(a, b)))
    assert call == sc.derivative(g, *positions)(a, b)
    assert str(call) == sp.pretty(call, use_unicode=True) == f"{text}(a, b)"
    assert sp.pretty(call, use_unicode=False).isascii()
    assert sp.latex(call) == latex + r"{\left(a,b \right)}"


def test_the_square_of_a_derivative_is_not_the_derivative_of_a_square():
    square = sc.derivative(g, 1)(a, b) ** 2
    assert sp.latex(square) == r"\left(\partial_{2} g{\left(a,b \right)}\right)^{2}"
    assert "(∂₂g(a, b))" in sp.pretty(square, use_unicode=True)


def test_a_function_of_one_number_keeps_its_prime():
    call = sc.derivative(sigma, 0, 0)(a)
    assert (str(call), sp.latex(call)) == ("sigma''(a)", r"{\sigma}''{\left(a \right)}")


def test_a_learner_says_which_argument_and_which_entry():
    learner = L(Para(g(a, b), params=[a], inputs=[b]))
    assert "∂₁g(a, b)" in str(learner.U)
    assert "∂₂g(a, b)" in str(learner.r)
    (request,) = L(Para.opaque("f", R(2), R, params=R)).r
    assert "∂₂[1]f(p, array(" in str(request[1])
    assert r"\partial_{2,1} f" in sp.latex(request[1])
