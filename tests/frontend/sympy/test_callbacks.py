"""Users' Python functions keep all their cases, or are refused."""

import pytest
import sympy as sp
from prover.notation import m, n, p, when

import symcat as sc
from symcat import losses, nn

SPECIAL = {784, 10}


@pytest.mark.parametrize(
    "function",
    [
        lambda t: 1 if t == 0 else t,
        lambda t: t if t else p,
        lambda t: 1 if t == 0 else sp.sin(t) / t,
        lambda t: t * int(t != 0.25),
        lambda t, knee=17: 0 if t == knee else t,
    ],
)
def test_an_activation_that_tests_equality_is_refused(function):
    with pytest.raises(sc.SymcatError, match="has a case for"):
        nn.activation(function)


@pytest.mark.parametrize(
    "alpha",
    [
        lambda s: 1 if s == 1 else sp.S.Half,
        lambda s: 1 if s % 2 == 0 else 2,
        lambda s: {1: 1, 2: 5}.get(s, 1),
        lambda s: 2 if s in SPECIAL else 1,
    ],
)
def test_such_a_weight_is_refused_at_symbolic_sizes_only(alpha):
    L = sc.GradientDescent(p, losses.quadratic, alpha=alpha)
    with pytest.raises(sc.SymcatError, match="Piecewise"):
        L(nn.dense(m, n))
    assert L(nn.dense(2, 1)).cod == sc.R(1)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: when(sp.Eq(t, 0), 1, sp.sin(t) / t),
        lambda t: t * sp.log(t),
        lambda t: sp.real_root(t, 3),
        lambda t: 0.5 * t * (1 + sp.tanh(0.7978845608 * (t + 0.044715 * t**3))),
        lambda t: sp.Max(t, p * t) + sp.Function("sigma")(t / 3.0),
    ],
)
def test_a_formula_is_taken_as_it_is(function):
    x = sp.Symbol("x")
    assert sc.verify(nn.activation(function), sc.Para(function(x), inputs=[x]))
