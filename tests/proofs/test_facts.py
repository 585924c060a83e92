"""What the sources say, or nearly say, that is not an equation between morphisms."""

import pytest
import sympy as sp
from categories.exact import at

import symcat as sc
from symcat import Learner, Para, R, SymcatError, laws, losses, nn
from symcat.examples import worked

Q = sp.Rational
p, x, h, y = sp.symbols("p x h y")
L = sc.GradientDescent(Q(1, 10), losses.quadratic)


def test_the_printed_middle_step_of_definition_15_is_ill_typed():
    X, Y, H = R(1), R(2), R
    f = Para.opaque("f", X @ H, Y @ H)
    with pytest.raises(SymcatError, match=r"output 2 is R\(2\) but input 2 is R\(1\)"):
        X @ Y @ f >> X @ Para.swap(X, Y) @ H
    assert sc.unroll(f, 3, state=H).cod == Y**3 @ H


def test_unrolled_steps_drift_apart_and_tied_ones_add_their_changes():
    unrolled = sc.unroll(Para([p * x + h] * 2, params=[p], inputs=[x, h]), 2, state=R)
    assert at(L(unrolled), "U", 1, 1, 1, 2, 0, 0, 0, 0) == (Q(-3, 5), Q(2, 5))
    assert at(L(sc.tie(unrolled, 2)), "U", 1, 1, 2, 0, 0, 0, 0) == (Q(-6, 5),)


def test_no_steps_is_the_identity_on_the_state():
    assert at(sc.unroll(nn.add() >> nn.copy(), 0, state=R), "I", h) == (h,)


def test_a_request_can_raise_the_error():
    (request,) = at(L(nn.scalar()), "r", 2, 1, 0)
    assert (request, (2 * request) ** 2 / 2) == (-3, 18)


def test_an_update_can_raise_the_error():
    learner = L(worked.polynomial())
    new = at(learner, "U", 1, 2, 3, 2, 10)
    assert (new, at(learner, "r", 1, 2, 3, 2, 10)) == ((Q(3, 10), Q(3, 5), Q(1, 5)), (-96,))
    assert (at(learner, "I", *new, 2)[0] - 10) ** 2 / 2 == Q(5929, 200) > Q(49, 2)


def test_one_step_of_the_london_neuron():
    learner, point = L(worked.london()), (1, -1, 0, 1, 1, 1)
    assert at(learner, "U", *point) == (Q(81, 80), Q(-79, 80), Q(1, 80))
    assert at(learner, "r", *point) == (Q(9, 8), Q(7, 8))


@pytest.mark.parametrize(
    ("G", "component"), [(lambda f: f @ f, nn.copy), (lambda f: Para.id(sc.Space()), nn.discard)]
)
def test_copy_and_discard_are_natural_only_without_parameters(G, component):
    assert sc.verify(laws.naturality(lambda f: f, G, component, Para.opaque("f", R, R)))
    with pytest.raises(SymcatError, match="parameters"):
        sc.verify(laws.naturality(lambda f: f, G, component, nn.scalar()))


def test_the_unit_of_learn_is_not_terminal():
    assert sc.verify(L(nn.discard()), Learner(I=[], r=0, inputs=[x])).status == "refuted"


def test_equivalent_maps_differ_once_their_parameter_is_an_input():
    moved = [nn.params_to_inputs(Para(x + k * p, [p], [x])) for k in (1, Q(1, 2))]
    assert [at(f, "I", 1, 0) for f in moved] == [(1,), (Q(1, 2),)]


def test_a_shear_does_not_carry_a_learner():
    f, shear = nn.linear(1, 2).reparametrise(nn.reshape(2, (2, 1))), nn.linear_map([[1, 1], [0, 1]])
    assert sc.verify(L(f.reparametrise(shear)), L(f), up_to=shear).status == "refuted"


def test_the_bimonoid_under_cross_entropy_needs_wires_away_from_0_and_1():
    L = sc.GradientDescent(1, losses.cross_entropy)
    claims = laws.bimonoid(*map(L, (nn.add(), nn.zero(), nn.copy(), nn.discard())))
    verdicts = {law.name: sc.verify(law) for law in claims}
    assert verdicts["associativity"] and verdicts["associativity"].conditions
    assert all(verdict.status != "refuted" for verdict in verdicts.values())


def test_relu_has_the_slope_of_its_active_branch():
    slope = sc.forward_derivative(nn.activation(nn.relu))
    assert [at(slope, "I", point, 1) for point in (-1, 0, 1)] == [(0,), (0,), (1,)]
    assert repr(sc.verify(laws.cd6(nn.activation(nn.relu)))) == "proved"


def test_derivatives_have_their_corrected_types():
    f = Para.opaque("f", R(2), R(3))
    D, Rf = sc.forward_derivative(f), sc.reverse_derivative(f)
    assert (D.dom, D.cod, Rf.dom, Rf.cod) == (R(2) @ R(2), R(3), R(2) @ R(3), R(2))
