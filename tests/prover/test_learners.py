"""Verdicts on morphisms: the functor laws, and rules derived by hand."""

import functools
import operator
import pickle

import pytest
import sympy as sp

import symcat as sc
from symcat import Learner, Para, R, laws, losses, nn

m, n, k, T = sc.sizes("m n k T")
i, j, l = sp.symbols("i j l", integer=True)
x, y, p, eps = sp.symbols("x y p epsilon")
sigma = sp.Function("sigma")
f, g = nn.dense(m, n, sigma), nn.dense(n, k, sigma)


def descent(loss=losses.quadratic, step=eps, **options):
    return sc.GradientDescent(step=step, loss=loss, **options)


L = descent()


@pytest.mark.parametrize(
    "loss", [losses.quadratic, losses.dot, losses.softmax_cross_entropy], ids=str
)
def test_dense_layers_obey_the_functor_laws(loss):
    F = descent(loss)
    for law in (laws.composition(F, f, g), laws.tensor(F, f, g), laws.identity(F, R(n))):
        verdict = sc.verify(law)
        assert (verdict.status, verdict.conditions, verdict.assumptions) == ("proved", (), ())
    assert sc.verify(F(f) >> F(g), F(f >> g))


def test_theorem_one_for_any_maps_and_loss():
    F = descent(sc.Loss.opaque("e"))
    first, second = (
        Para.opaque("f", R(m), R(n), params=R(k)),
        Para.opaque("g", R(n), R, params=R(m)),
    )
    verdict = sc.verify(laws.composition(F, first, second))
    assert verdict.status == "proved"
    assert verdict.scope == "for all k, m, n and any e, f, g"
    assert "e_inv" in str(verdict.assumptions)
    assert {step.rule for step in verdict.steps} == {"same definition", "algebra"}
    assert sc.verify(F(first >> second), F(first) >> L(second)).status == "refuted"


def test_another_step_is_refuted_where_the_closed_forms_differ():
    lhs, rhs = L(f >> g), descent(step=2 * eps)(f) >> L(g)
    witness = sc.verify(lhs, rhs).counterexample
    position, at = witness.goal.position, witness.index
    assert witness.component.startswith(f"U[{position}]")
    assert [witness.point[size] for size in (m, n, k)] == [1, 1, 1]

    def by_sympy(expr):
        stand_in = witness.functions[sigma]
        slope = sp.Lambda(x, stand_in(x).diff(x))
        expr = expr.replace(sc.derivative(sigma), slope).replace(sigma, stand_in)
        numbers = {str(symbol): value for symbol, value in witness.point.items()}
        expr = expr.subs({m: 1, n: 1, k: 1}).doit()
        return expr.xreplace({e: numbers[str(e)] for e in expr.atoms(sp.Indexed) | {eps}})

    values = [by_sympy(side.U[position][at]) for side in (lhs, rhs)]
    assert values == [witness.lhs, witness.rhs]
    assert values[0] != values[1]
    assert witness.evaluate(lhs.U[position][at]) == witness.lhs
    assert sc.verify(lhs, rhs, only="r")


def test_cross_entropy_composes_only_off_zero_and_one():
    verdict = sc.verify(laws.composition(descent(losses.cross_entropy), f, g))
    assert verdict.status == "proved"
    assert "every h[i] differs from 0 and 1 (right side only)" in repr(verdict)
    logistic = {sigma: nn.sigmoid}
    law = laws.composition(descent(losses.cross_entropy), f.subs(logistic), g.subs(logistic))
    assert sc.verify(law).conditions == ()


def test_a_hidden_zero_breaks_a_condition_of_cross_entropy():
    scale, shift = Para(p * x, params=[p], inputs=[x]), Para(x + y, params=[y], inputs=[x])
    verdict = sc.verify(laws.composition(descent(losses.cross_entropy), scale, shift))
    half = sp.S.Half
    assert all(c.subs({p: half, y: half, x: half}) for c in verdict.conditions)
    assert not all(c.subs({p: 0, y: half, x: half}) for c in verdict.conditions)


W, b = sp.IndexedBase("W", shape=(n, m)), sp.IndexedBase("b", shape=(n,))
v, t = sp.IndexedBase("v", shape=(m,)), sp.IndexedBase("t", shape=(n,))


def by_hand(activation, slope):
    z = sp.Sum(W[j, l] * v[l], (l, 0, m - 1)) + b[j]
    delta, rows, columns = (activation(z) - t[j]) * slope(z), (j, 0, n - 1), (i, 0, m - 1)
    return Learner(
        I=sc.array(activation(z), rows),
        U=[
            sc.array(W[j, i] - eps * delta * v[i], rows, columns),
            sc.array(b[j] - eps * delta, rows),
        ],
        r=sc.array(v[i] - sp.Sum(delta * W[j, i], rows), columns),
        params=[W, b],
        inputs=[v],
        targets=[t],
    )


@pytest.mark.sampled(8)
@pytest.mark.parametrize(
    ("activation", "slope", "status"),
    [
        (nn.sigmoid, lambda z: nn.sigmoid(z) * (1 - nn.sigmoid(z)), "proved"),
        (nn.sigmoid, lambda z: nn.sigmoid(z) * (1 + nn.sigmoid(z)), "refuted"),
        (sp.tanh, lambda z: 1 - sp.tanh(z) ** 2, "proved"),
        (sp.tanh, lambda z: 1 - sp.tanh(z), "refuted"),
        (sigma, sc.derivative(sigma), "proved"),
        (sigma, sigma, "refuted"),
        (nn.relu, lambda z: sp.Piecewise((1, z >= 0), (0, True)), "proved"),
        (nn.relu, lambda z: sp.Piecewise((1, z > 1), (0, True)), "refuted"),
    ],
)
def test_rules_derived_by_hand(activation, slope, status):
    assert sc.verify(by_hand(activation, slope), L(nn.dense(m, n, activation))).status == status


def test_the_softmax_jacobian_by_hand():
    total = sp.Sum(sp.exp(b[l]), (l, 0, n - 1))
    q = sc.array(sp.exp(b[j]) / total, (j, 0, n - 1))
    pulled = sp.Sum(t[j] * q[j] * (sp.KroneckerDelta(i, j) - q[i]), (j, 0, n - 1))
    derivative = sc.reverse_derivative(Para(q, inputs=[b]))
    assert sc.verify(derivative, Para(sc.array(pulled, (i, 0, n - 1)), inputs=[b, t]))


def test_the_printed_reading_of_alpha_breaks_updates_only():
    law = laws.composition(descent(alpha=lambda d: 1 / d, reading="codomain"), f, g)
    assert [sc.verify(law, only=part).status for part in "IUr"] == ["proved", "refuted", "proved"]
    assert sc.verify(laws.composition(descent(alpha=lambda d: 1 / d), f, g))


def test_comparison_up_to_a_reparametrisation():
    whole, half = (Para(x + p * c, params=[p], inputs=[x]) for c in (1, sp.S.Half))
    double = Para(2 * p, inputs=[p], name="double")
    assert sc.verify(whole, half).status == "refuted"
    assert "up to the reparametrisation double" in repr(sc.verify(whole, half, up_to=double))
    assert sc.verify(L(whole), L(half), up_to=double).counterexample.component == "U[0]"


def test_induction_proves_and_does_not_overreach():
    cell = Para.opaque("c", R(m) @ R(n), R @ R(n), params=R(k))
    lhs = L(sc.scan(cell, T, state=R(n)))
    verdict = sc.verify(lhs, sc.scan(L(cell), T, state=R(n)))
    assert verdict
    assert "induction" in {step.rule for step in verdict.steps}
    # These agree for one step and part at the second.
    h = sp.Symbol("h")
    sums = [sc.scan(Para([h + x, state], inputs=[x, h]), T, state=R) for state in (h + x, h - x)]
    outputs = [side >> R(T) @ nn.discard(R) for side in sums]
    assert sc.verify(*outputs).counterexample.point[T] == 2


def test_large_fixed_sizes_are_proved_and_refuted():
    first, second = nn.dense(4096, 4096, nn.relu), nn.dense(4096, 10, nn.relu)
    assert sc.verify(laws.composition(L, first, second))
    wrong = sc.verify(L(first >> second), L(first) >> descent(step=2 * eps)(second))
    assert wrong.counterexample.lhs != wrong.counterexample.rhs


def test_wide_sigmoid_layers_are_refuted_without_saturating():
    first, second = nn.dense(784, 128, nn.sigmoid), nn.dense(128, 10, nn.sigmoid)
    printed = descent(alpha=lambda d: 1 / d, reading="codomain")
    assert sc.verify(laws.composition(printed, first, second), budget=200_000).status == "refuted"


@pytest.mark.thorough
def test_depth_needs_no_recursion():
    layers = [Para(sigma(p * x), params=[p], inputs=[x])] * 1100
    whole = L(functools.reduce(operator.rshift, layers))
    assert sc.verify(whole, functools.reduce(operator.rshift, [L(layers[0])] * len(layers)))


@pytest.mark.parametrize(
    ("rhs", "cause"),
    [(L(g), "different types"), (L(nn.linear(m, n)), "up_to=eta"), (f, "Cannot compare")],
)
def test_sides_that_cannot_be_compared(rhs, cause):
    with pytest.raises(sc.SymcatError, match=cause):
        sc.verify(L(f), rhs)


def test_verdicts_pickle():
    proved = sc.verify(laws.composition(descent(losses.cross_entropy), f, g))
    refuted = sc.verify(L(f), descent(step=1)(f))
    for verdict in (proved, refuted):
        copy = pickle.loads(pickle.dumps(verdict))
        assert (repr(copy), copy.conditions) == (repr(verdict), verdict.conditions)
        assert list(map(repr, copy.steps)) == list(map(repr, verdict.steps))
