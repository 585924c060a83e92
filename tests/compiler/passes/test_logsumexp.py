"""Quotients and logarithms of exponentials, against SymPy's arithmetic, which cannot overflow."""

import numpy as np
import pytest
import sympy as sp
from sympy import Sum, exp, log

import symcat as sc
from symcat import Para, R, nn

i, j = sp.symbols("i j", integer=True)
x = sp.IndexedBase("x", shape=(3,))
ALL, BEFORE = (i, 0, 2), (i, 0, j)
FORMULAS = {
    "softmax": exp(x[j]) / Sum(exp(x[i]), ALL),
    "softmin with a temperature": exp(-x[j] / 2) / Sum(exp(-x[i] / 2), ALL),
    "log-sum-exp": log(Sum(exp(x[i]), ALL)),
    "log of softmax": log(exp(x[j]) / Sum(exp(x[i]), ALL)),
    "log-mean-exp": log(Sum(exp(x[i]) / 3, ALL)),
    "written out": exp(x[j]) / (exp(x[0]) + exp(x[1]) + exp(x[2])),
    "log written out": log(exp(x[0]) + 2 * exp(x[j])),
    "plus one": exp(x[j]) / (1 + Sum(exp(x[i]), ALL)),
    "weighted mean": Sum(exp(x[i]) * (i + j), ALL) / Sum(exp(x[i]), ALL),
    "causal": exp(x[j]) / Sum(exp(x[i]), BEFORE),
    "under a guard": sp.Piecewise((exp(x[j - 1]) / Sum(exp(x[i]), BEFORE), j > 0), (0, True)),
    "logistic": exp(x[j]) / (1 + exp(x[j])),
    "log of logistic": log(1 / (1 + exp(-x[j]))),
    "log of its complement": log(1 - 1 / (1 + exp(-x[j]))),
    "tanh": (exp(x[j]) - exp(-x[j])) / (exp(x[j]) + exp(-x[j])),
}
POINTS = [(0, 1, -2), (800, 801, 799), (-800, -801, -799), (-300, 400, 0)]
WEIGHTS = (1, -2, 3)


def check(f, entry, backend):
    """Values, and the gradient of a weighted sum of them."""
    scalars = sp.symbols("s:3")
    entries = [entry.subs(j, n).doit() for n in range(3)]
    entries = [e.xreplace({x[n]: s for n, s in enumerate(scalars)}) for e in entries]
    total = sum(w * e for w, e in zip(WEIGHTS, entries, strict=True))
    exprs = entries + [total.diff(s) for s in scalars]
    forward, reverse = (sc.lambdify(g, backend) for g in (f, sc.reverse_derivative(f)))
    for point in POINTS:
        at = {s: sp.Float(v, 400) for s, v in zip(scalars, point, strict=True)}
        found = [*forward.I((), point), *reverse.I((), (point, WEIGHTS))]
        expected = [float(e.xreplace(at)) for e in exprs]
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-6, err_msg=str(point))


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", FORMULAS)
def test_one_formula(backend, name):
    check(Para(sc.array(FORMULAS[name], (j, 0, 2)), inputs=[x]), FORMULAS[name], backend)


def test_a_formula_spread_over_morphisms(backend):
    normalise = Para(sc.array(x[j] / Sum(x[i], ALL), (j, 0, 2)), inputs=[x])
    f = nn.activation(exp, R(3)) >> normalise
    check(f, FORMULAS["softmax"], backend)
    check(f >> nn.activation(log, R(3)), FORMULAS["log of softmax"], backend)


def test_softmax_within_a_scan(backend):
    h = sp.IndexedBase("h", shape=(3,))
    mixed = sc.array(900 * h[j] + x[j], (j, 0, 2))
    f = sc.scan(Para(mixed, inputs=[x, h]) >> nn.softmax(3), 2, state=R(3))
    found = sc.lambdify(f, backend).I((), ([[900, 900, 0], [0, np.log(3), 0]], [0, 0, 0]))
    np.testing.assert_allclose(found, [0.25, 0.75, 0], atol=1e-4)


def test_softmax_cross_entropy_on_large_logits(backend):
    L = sc.GradientDescent(1, sc.losses.softmax_cross_entropy)
    model = sc.lambdify(L(nn.bias(R(3))), backend)
    run = model.fit(model.init(), [[800, 800, -800]], [[0, 0, 1]], progress=False)
    assert run.params[0].tolist() == [-0.5, -0.5, 1]
    assert run.losses == pytest.approx([1600 + np.log(2)])
