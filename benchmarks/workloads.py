"""The networks and the data that `training.py` times."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
import training_peers as peers
from training_peers import Descent

import symcat as sc
from symcat import losses, nn, optimisers
from symcat.examples import gpt, tasks

STEPS = WIDTH = 64  # of attention
WORDS = 65


class Network(NamedTuple):
    build: Callable  # the Para
    loss: object
    descent: Descent
    twins: tuple  # in JAX and in PyTorch
    weight: object = 1  # of the loss

    def functor(self):
        step, decay = self.descent
        optimiser = None if decay is None else optimisers.adamw(weight_decay=decay)
        return sc.GradientDescent(step, self.loss, lambda _: self.weight, optimiser)

    def model(self, **options):
        return sc.lambdify(self.functor()(self.build()), **options)


class Row(NamedTuple):
    label: str
    network: Network
    data: Callable  # from the number of examples and MNIST's images and labels
    batch: int
    examples: int


def layers(sizes, activation="sigmoid"):
    function = {"sigmoid": nn.sigmoid, "tanh": sp.tanh}[activation]
    return [nn.dense(m, n, function) for m, n in pairwise(sizes)]


def dense(sizes, activation="sigmoid", step=0.3):
    def build():
        return reduce(sc.Para.__rshift__, layers(sizes, activation))

    return Network(build, losses.quadratic, Descent(step), peers.dense(activation))


def lstm(steps=28):
    def build():
        return nn.lstm(28, 64, steps) >> nn.dense(64, 10)

    return Network(build, losses.softmax_cross_entropy, Descent(0.05), peers.lstm(28))


def head_in_indices():
    i, j, k, n = sp.symbols("i j k n", integer=True)
    X = sp.IndexedBase("X", shape=(STEPS, WIDTH))
    weights = [sp.IndexedBase(name, shape=(WIDTH, WIDTH)) for name in ("Wq", "Wk", "Wv")]
    rows, columns = (i, 0, STEPS - 1), (j, 0, WIDTH - 1)
    q, key, v = (
        sc.array(sp.Sum(X[i, k] * W[j, k], (k, 0, WIDTH - 1)), rows, columns) for W in weights
    )
    score = sp.Sum(q[i, k] * key[j, k], (k, 0, WIDTH - 1)) / sp.sqrt(WIDTH)
    e = sc.array(sp.exp(sp.Piecewise((score, j <= i), (-sp.oo, True))), rows, (j, 0, STEPS - 1))
    mixed = sp.Sum(e[i, k] / sp.Sum(e[i, n], (n, 0, STEPS - 1)) * v[k, j], (k, 0, STEPS - 1))
    return sc.Para(sc.array(mixed, rows, columns), weights, [X])


def head_in_tensors():
    X, weights = sc.tensor("X", STEPS, WIDTH), [sc.tensor(f"W{c}", WIDTH, WIDTH) for c in "qkv"]
    q, k, v = (X @ W.T for W in weights)
    is_past = sc.arange(STEPS)[:, None] >= sc.arange(STEPS)
    scores = np.where(is_past, q @ k.T / np.sqrt(WIDTH), -np.inf)
    e = np.exp(scores - scores.max(axis=1, keepdims=True))
    return sc.Para(e / e.sum(axis=1, keepdims=True) @ v, weights, [X])


def head(build):
    return Network(build, losses.quadratic, Descent(0.001), peers.head())


def digits(shape, count, mnist, *, is_hot=False):
    images, labels = (A[:count] for A in mnist)
    targets = np.eye(10, dtype="f")[labels] if is_hot else labels.astype(int)
    return (images / np.float32(255)).reshape(-1, *shape), targets


def without_zeros(sizes, count, _):
    random, (inputs, *_, classes) = np.random.default_rng(0), sizes
    X = random.uniform(0.01, 1, (count, inputs)) * random.choice([-0.5, 0.5], (count, inputs))
    return X.astype("f"), np.eye(classes, dtype="f")[X[:, :classes].argmax(1)]


def sequences(count, _):
    return np.random.default_rng(0).standard_normal((2, count, STEPS, WIDTH), "f")


def words(count, _):
    text = np.random.default_rng(0).integers(0, WORDS, (count, STEPS + 1))
    return text[:, :-1].copy(), text[:, 1:].copy()


def plain(sizes, batch, examples, **options):
    label = f"{'-'.join(map(str, sizes))}, no zeros"
    data = partial(without_zeros, sizes)
    return Row(label, dense(sizes, **options), data, batch, examples)


MLP = (784, 128, 10)
MNIST = partial(Row, "784-128-10, MNIST", dense(MLP), partial(digits, [784], is_hot=True))
LSTM = partial(Row, "LSTM 28→64, 28 steps", lstm(), partial(digits, [28, 28]))
CONV = Network(
    tasks.TASKS["conv"].network,
    losses.softmax_cross_entropy,
    Descent(0.002, 0),
    peers.convolutions(),
)
TRANSFORMER = Network(
    partial(gpt.network, WORDS, STEPS, WIDTH, peers.HEADS, 2),
    losses.softmax_cross_entropy,
    Descent(0.001, 0.01),
    peers.transformer(),
    sp.Rational(1, STEPS),
)
ROWS = {
    "mlp-1": MNIST(1, 20_000),
    "dense-1": plain(MLP, 1, 10_000),
    "odd-1": plain((601, 93, 7), 1, 10_000),
    "mlp-32": MNIST(32, 60_000),
    "mlp-128": MNIST(128, 60_000),
    "dense-32": plain(MLP, 32, 32_000),
    "dense-128": plain(MLP, 128, 32_000),
    "wide-128": plain((1024, 1024, 1024, 10), 128, 6_400, activation="tanh", step=0.01),
    "lstm-1": LSTM(1, 2_000),
    "lstm-32": LSTM(32, 4_800),
    "conv-32": Row("The `conv` example", CONV, partial(digits, [1, 28, 28]), 32, 3_200),
    "indices-16": Row("Causal head, in indices", head(head_in_indices), sequences, 16, 1_600),
    "tensors-16": Row("Causal head, in tensors", head(head_in_tensors), sequences, 16, 1_600),
    "gpt-32": Row("Two-layer transformer", TRANSFORMER, words, 32, 640),
}
