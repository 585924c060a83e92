"""Which errors are admissible in Theorem 1."""

import pytest
import sympy as sp

import symcat as sc
from symcat import Loss, Para, laws, losses

x, y, g, p = sp.symbols("x y g p")
scale = Para(p * x, params=[p], inputs=[x])
CROSS_ENTROPY = -y * sp.log(x) - (1 - y) * sp.log(1 - x)
HUBER = sp.Piecewise(((x - y) ** 2 / 2, abs(x - y) <= 1), (abs(x - y) - sp.S.Half, True))


def composition(loss):
    return sc.verify(laws.composition(sc.GradientDescent(sp.Rational(1, 10), loss), scale, scale))


@pytest.mark.parametrize(
    ("error", "inverse", "everywhere"),
    [
        ((x - y) ** 2 / 2, x - g, True),
        ((x - y) ** 2, x - g / 2, True),
        (x * y, g, True),
        ((x - y) ** 4, x - sp.real_root(g / 4, 3), True),
        (sp.log(sp.cosh(x - y)), x - sp.atanh(g), False),
        (sp.exp(x - y) - (x - y), x - sp.log(1 + g), False),
        (CROSS_ENTROPY, x - x * (1 - x) * g, False),
    ],
    ids=str,
)
def test_the_inverse_is_found(error, inverse, everywhere):
    loss = Loss(error, x, y)
    for at in ({x: 0.3, g: 0.6}, {x: 0.8, g: -0.4}):
        assert float(loss.formulas[2].subs(at)) == pytest.approx(float(inverse.subs(at)))
    verdict = composition(loss)
    assert verdict.status == "proved"
    assert (verdict.conditions == ()) == everywhere


@pytest.mark.parametrize(
    ("error", "weight", "target"),
    [(sp.log(sp.cosh(x - y)), 2, -sp.log(3)), (sp.exp(x - y) - (x - y), 4, sp.log(2))],
)
def test_a_slope_that_is_not_onto_leaves_some_requests_undefined(error, weight, target):
    learner = sc.GradientDescent(1, Loss(error, x, y))(scale)
    (condition,) = sc.verify(learner, learner).conditions
    assert not condition.subs({p: weight, x: 0, y: target})
    assert condition.subs({p: 1, x: 0, y: target})


@pytest.mark.parametrize(
    ("error", "witness"),
    [
        (abs(x - y), "targets 1 and 2 both give the slope -1"),
        (HUBER, "targets 1 and 2 both give the slope -1"),
    ],
)
def test_no_inverse_gives_a_witness_and_the_lens_form(error, witness):
    with pytest.raises(sc.SymcatError, match=f"{witness}.*lens form"):
        Loss(error, x, y)
    L = sc.GradientDescent(1, Loss.without_inverse(error, x, y))
    with pytest.raises(sc.SymcatError, match="lens"):
        L(scale)
    assert L.lens(scale).U[0].subs({p: 5, x: 2, y: 0}) == 3


@pytest.mark.parametrize("inverse", [x - g / 2, x - y / 2, lambda x, g: x - g / 2])
def test_an_inverse_may_be_given(inverse):
    assert composition(Loss((x - y) ** 2, x, y, inverse))


@pytest.mark.parametrize(
    ("error", "inverse"),
    [
        ((x - y) ** 2, x - g),
        (x * y**2, sp.sqrt(g)),  # a right inverse only
        (x * sp.sqrt(y), g**2),  # a left inverse only
        (HUBER, x - g),
    ],
    ids=str,
)
def test_a_given_inverse_is_checked_both_ways(error, inverse):
    with pytest.raises(sc.SymcatError, match="not the inverse"):
        Loss(error, x, y, inverse)


def test_a_suggested_inverse_is_checked_too():
    with pytest.raises(sc.SymcatError, match="no inverse"):
        Loss(x * y**2, x, y)


@pytest.mark.parametrize("loss", [losses.quadratic, losses.dot, losses.cross_entropy], ids=str)
def test_the_ready_made_formulas_belong_together(loss):
    error, slope, inverse = loss.formulas
    assert sp.cancel(error.diff(x) - slope) == 0
    assert sp.cancel(inverse.subs(g, slope)) == y
