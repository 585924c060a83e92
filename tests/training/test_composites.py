import functools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from training import oracle

import symcat as sc

L = sc.GradientDescent(step=0.25, loss=sc.losses.quadratic)


@st.composite
def networks(draw):
    widths, layers = [draw(st.integers(1, 4))], []
    for _ in range(draw(st.integers(1, 3))):
        kind, activation = map(draw, map(st.sampled_from, (oracle.KINDS, oracle.ACTIVATIONS)))
        layers.append(kind(widths[-1], draw(st.integers(1, 3)), activation))
        widths.append(layers[-1].width)
    return widths, layers


@pytest.mark.thorough
@settings(max_examples=16, deadline=None, derandomize=True, database=None)
@given(networks(), st.booleans(), st.integers(0, 2**32))
def test_random_composites_agree_with_sums_written_out(network, is_split, seed):
    widths, layers = network
    parts = [L(layer.morphism) if is_split else layer.morphism for layer in layers]
    whole = functools.reduce(operator.rshift, parts)
    random = np.random.default_rng(seed)
    params = tuple(random.uniform(-1, 1, shape) for layer in layers for shape in layer.shapes)
    X, Y = (random.uniform(-1, 1, (2, width)) for width in (widths[0], widths[-1]))
    (I, U, r), (_, other_U, _) = (oracle.descent(layers, params, X[n], Y[n], 0.25) for n in (0, 1))

    for backend in ("numpy", "llvm"):
        model = sc.lambdify(whole if is_split else L(whole), backend, "float64")
        batch = model.fit(params, X, Y, batch_size=2, progress=False).params
        found = model.I(params, X[0]), model.U(params, X[0], Y[0]), model.r(params, X[0], Y[0])
        for actual, expected in zip((*found, batch), (I, U, r, (U + other_U) / 2), strict=True):
            np.testing.assert_allclose(oracle.flat(actual), expected, rtol=1e-9, atol=1e-11)
