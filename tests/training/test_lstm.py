"""The LSTM against backpropagation through time, written out by hand."""

import numpy as np
import pytest
from training.oracle import flat

import symcat as sc

A, B, STEP = 3, 4, 0.1


def by_hand(params, xs, target):
    weights, biases = np.array(params[0::2]), np.array(params[1::2])
    h, C, tape = np.zeros(B), np.zeros(B), []
    for x in xs:
        z = np.r_[x, h]
        s = weights @ z + biases
        f, i, _, o = 1 / (1 + np.exp(-s))
        g, before = np.tanh(s[2]), C
        C = f * before + i * g
        h = o * np.tanh(C)
        tape.append((z, f, i, g, o, before, np.tanh(C)))
    dh, dC, dxs, dweights, dbiases = h - target, np.zeros(B), [], 0, 0
    for z, f, i, g, o, before, squashed in reversed(tape):
        dC = dC + dh * o * (1 - squashed**2)
        dgates = np.array([dC * before, dC * g, dC * i, dh * squashed])
        ds = dgates * [f * (1 - f), i * (1 - i), 1 - g**2, o * (1 - o)]
        dweights, dbiases = dweights + ds[:, :, None] * z, dbiases + ds
        dx, dh = np.split(np.einsum("gj,gjk->k", ds, weights), [A])
        dC, dxs = dC * f, [dx, *dxs]
    gradient = flat(part for pair in zip(dweights, dbiases, strict=True) for part in pair)
    return h, flat(params) - STEP * gradient, xs - dxs


@pytest.mark.parametrize("steps", [1, 300])
def test_I_U_and_r(backend, steps):
    L = sc.GradientDescent(STEP, sc.losses.quadratic)
    model = sc.lambdify(L(sc.nn.lstm(A, B, steps)), backend, "float64")
    random = np.random.default_rng(steps)
    params = [random.normal(size=p.shape) / 2 for p in model.init()]
    params[1] += 6  # the cell forgets little and takes in little, so the first step still matters
    params[3] -= 5
    xs, target = random.normal(size=(steps, A)) / 4, random.normal(size=B)
    I, U, r = by_hand(params, xs, target)
    assert abs(r - xs)[0].max() > 1e-6
    np.testing.assert_allclose(model.I(params, xs), I, rtol=0, atol=1e-8)
    np.testing.assert_allclose(flat(model.U(params, xs, target)), U, rtol=0, atol=1e-8)
    np.testing.assert_allclose(model.r(params, xs, target), r, rtol=0, atol=1e-8)
