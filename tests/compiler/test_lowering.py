"""Lowered programs on NumPy against the original ones, evaluated entry by entry in plain Python."""

import random

import numpy as np
import pytest
import sympy as sp
from compiler.plain_python import evaluate, shape
from compiler.random_programs import Generator

import symcat as sc
from symcat import Para, R, losses, nn
from symcat.compiler import numpy as on_numpy
from symcat.compiler.lowering import lowered

pytestmark = pytest.mark.filterwarnings("error")


def assert_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-8, atol=1e-10, equal_nan=False)


@pytest.mark.parametrize("seed", range(20))
def test_random_programs(seed):
    program, values = Generator(random.Random(seed)).program(), np.random.default_rng(seed)
    arrays = [np.array(values.uniform(-1, 1, shape(var))) for var in program.inputs]
    found = on_numpy.function(lowered(program), "float64")(*arrays)
    assert_close(found, evaluate(program, *arrays))


def causal_attention():
    t, s, u, d = sp.symbols("t s u d", integer=True)
    x, w = sp.IndexedBase("x", shape=(3, 2)), sp.IndexedBase("w", shape=(2,))

    def score(key):
        return sp.exp(sp.Sum(x[t, d] * w[d] * x[key, d], (d, 0, 1)))

    mixed = sp.Sum(score(s) / sp.Sum(score(u), (u, 0, t)) * x[s, d], (s, 0, t))
    return Para(sc.array(mixed, (t, 0, 2), (d, 0, 1)), params=[w], inputs=[x])


def test_attention_on_large_scores_picks_the_best_key_so_far(backend):
    L = sc.GradientDescent(1, losses.quadratic)
    model = sc.lambdify(L(causal_attention()), backend)
    x, target = [[30, 0], [20, 1], [60, 0]], np.zeros((3, 2))
    assert model.I(([1, 1],), x).tolist() == [[30, 0], [30, 0], [60, 0]]
    np.testing.assert_allclose(model.r(([1, 1],), x, target), [[-30, 0], [20, 1], [0, 0]], atol=0.1)


def squashed(cell):
    return cell >> nn.activation(nn.sigmoid, cell.cod)


LEARNERS = {
    "scan of a learner": lambda L: sc.scan(L(squashed(nn.gru_cell(1, 2))), 3, state=R(2)),
    "scan of composed learners": lambda L: sc.scan(
        L(squashed(nn.rnn_cell(1, 2))) >> L(nn.softmax(2)) @ L(nn.dense(2, 2, nn.sigmoid)),
        3,
        state=R(2),
    ),
    "nested scans": lambda L: sc.scan(sc.scan(L(squashed(nn.rnn_cell(1, 2))), 2, R(2)), 2, R(2)),
    "attention": lambda L: L(causal_attention()) >> L(nn.softmax((3, 2)) >> causal_attention()),
    "pooling": lambda L: (
        L(nn.conv2d((1, 3, 3), 2, 2, nn.sigmoid, padding=1)) >> L(nn.max_pool((2, 4, 4)))
    ),
}


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("scan of a learner", "cross_entropy"),
        ("scan of composed learners", "cross_entropy"),
        ("scan of composed learners", "softmax_cross_entropy"),
        ("nested scans", "quadratic"),
        ("attention", "quadratic"),
        ("pooling", "cross_entropy"),
    ],
)
def test_the_mean_of_a_batch_of_learners(name, loss):
    L = sc.GradientDescent(0.3, getattr(losses, loss), alpha=lambda n: 1 / n)
    program, values = LEARNERS[name](L).with_error(), np.random.default_rng(0)
    is_stream = [var.port != "parameter" for var in program.inputs]
    first, second = ([values.uniform(0.1, 0.9, shape(v)) for v in program.inputs] for _ in "12")
    second = [b if varies else a for a, b, varies in zip(first, second, is_stream, strict=True)]
    batch = [a if a is b else np.stack([a, b]) for a, b in zip(first, second, strict=True)]
    found = on_numpy.function(lowered(program, batch=2, mean=True), "float64")(*batch)
    pairs = zip(evaluate(program, *first), evaluate(program, *second), strict=True)
    assert_close(found, [(a + b) / 2 for a, b in pairs])
