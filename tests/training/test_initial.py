import numpy as np
import pytest
import sympy as sp

import symcat as sc
from symcat import nn

BANDED = [(j, (j + k) % 500) for j in range(400) for k in range(5)]


@pytest.mark.parametrize(
    ("network", "fan_in"),
    [
        (nn.dense(50, 60, nn.sigmoid), 50),
        (nn.conv2d((4, 9, 9), 80, 3, padding=1), 4 * 3 * 3),
        (nn.lstm(10, 40, 7), 10 + 40),
        (sc.NNet.functor(sp.tanh)(sc.NNet.layer(500, 400, BANDED)), 5),
    ],
    ids=["dense", "convolution", "lstm", "sparse"],
)
def test_weights_have_the_variance_of_their_fan_in(network, fan_in):
    params = sc.lambdify(network).init(seed=0)
    assert [w.var() * fan_in for w in params[::2]] == pytest.approx([1] * len(params[::2]), rel=0.1)
    assert not any(bias.any() for bias in params[1::2])


def test_centres_do_not_all_start_at_one_point():
    i, j = sp.symbols("i j", integer=True)
    c, x = sp.IndexedBase("c", shape=(4,)), sp.IndexedBase("x", shape=(2,))
    bumps = sc.array(sp.exp(-((c[j] + x[i]) ** 2)), (i, 0, 1), (j, 0, 3))
    assert len(set(sc.lambdify(sc.Para(bumps, params=[c], inputs=[x])).init()[0])) == 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_seed_gives_numpys_uniform_numbers_in_order(dtype):
    params = sc.lambdify(nn.linear(700, 300) >> nn.linear(300, 5), dtype=dtype).init(seed=4)
    random = np.random.default_rng(4)
    for weights in params:
        bound = np.sqrt(3 / weights.shape[1])
        expected = random.uniform(-bound, bound, weights.shape).astype(dtype)
        np.testing.assert_array_equal(weights, expected, strict=True)


def test_state_is_zero_and_the_seed_decides_the_rest():
    L = sc.GradientDescent(0.1, sc.losses.quadratic, optimiser=sc.optimisers.adam())
    model = sc.lambdify(L(nn.linear(3, 2)))
    weights, *state = model.init(seed=1)
    assert [(s.shape, s.any()) for s in state] == [((2, 3), False), ((2, 3), False), ((), False)]
    assert np.array_equal(weights, model.init(seed=1)[0])
    assert not np.array_equal(weights, model.init(seed=2)[0])
