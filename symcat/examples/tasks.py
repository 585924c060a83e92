"""Complete training runs: a network, how it descends, and what it learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symcat import losses, nn, optimisers
from symcat.categories.descent.functor import GradientDescent
from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.categories.recurrence.scan import scan
from symcat.categories.spaces import Space
from symcat.compiler.backend import NpArray, Params
from symcat.examples import edges, memory
from symcat.training.model import Model

STEP = sp.Symbol("epsilon")

_SGD = GradientDescent(STEP, losses.quadratic)
_ADAM = GradientDescent(STEP, losses.softmax_cross_entropy, optimiser=optimisers.adam())


def _scaled(images: NpArray) -> NpArray:
    return images * np.float32(1 / 255)


@dataclass(frozen=True)
class Task:
    """The step starts at `step` and is multiplied by `decay` after each epoch.

    `pixels` turns 28×28 digits into the network's pictures. A task with `sequences` makes its own
    data instead, as (inputs, labels) for training and for testing.

    >>> TASKS["mnist"].network(), TASKS["mnist"].schedule(0)
    (Para dense(784, 128) >> dense(128, 10): R(784) -> R(10), 0.3)
    """

    summary: str
    network: Callable[[], Para]
    descent: GradientDescent
    step: float
    decay: float
    batch: int
    epochs: int
    pixels: Callable[[NpArray], NpArray] = _scaled
    sequences: Callable[[], Any] | None = None
    most: int | None = None  # training examples
    start: Callable[[Model, int], Params] = Model.init

    def schedule(self, epoch: int) -> float:
        return self.step * self.decay**epoch

    def dreamer(self) -> Learner:
        """The network with scores from 0 to 1 and quadratic error, whose requests are pictures."""
        net = self.network()
        if self.descent.loss is losses.softmax_cross_entropy:
            net = net >> nn.softmax(net.cod)
        return GradientDescent(0, losses.quadratic)(net)

    def inputs(self, model: Model, examples: NpArray) -> NpArray:
        shape = tuple(map(int, model.morphism.dom.wires[0]))
        return examples if self.sequences else self.pixels(examples).reshape(-1, *shape)

    def targets(self, model: Model, labels: NpArray) -> NpArray:
        if self.descent.loss.takes_labels:
            return labels
        return np.eye(int(model.morphism.cod.wires[0][-1]), dtype=np.float32)[labels]

    def accuracy(self, model: Model, params: Params, examples: NpArray, labels: NpArray) -> float:
        """The share of examples that get every one of their labels right."""
        is_right = model.predict(params, self.inputs(model, examples)).argmax(-1) == labels
        return float(is_right.reshape(len(labels), -1).all(1).mean())


def _convolutional() -> Para:
    net = nn.conv2d((1, 28, 28), 16, 5)
    net = net >> nn.max_pool(net.cod)
    net = net >> nn.activation(nn.relu, net.cod) >> nn.conv2d((16, 12, 12), 32, 5)
    net = net >> nn.max_pool(net.cod)
    return net >> nn.activation(nn.relu, net.cod) >> nn.flatten(net.cod) >> nn.dense(512, 10)


def _reverser() -> Para:
    read = nn.lstm(memory.SYMBOLS, 64, memory.STEPS, sequence=True)
    return read >> scan(nn.dense(64, memory.SYMBOLS), memory.STEPS, state=Space())


TASKS = {
    "mnist": Task(
        "784-128-10 with sigmoids and quadratic error, one digit at a time",
        lambda: nn.dense(784, 128, nn.sigmoid) >> nn.dense(128, 10, nn.sigmoid),
        _SGD,
        step=0.3,
        decay=0.95,
        batch=1,
        epochs=20,
    ),
    "lstm": Task(
        "an LSTM that reads a digit row by row",
        lambda: nn.lstm(28, 64, steps=28) >> nn.dense(64, 10),
        _ADAM,
        step=0.005,
        decay=0.6,
        batch=32,
        epochs=4,
    ),
    "conv": Task(
        "two convolutions with pooling",
        _convolutional,
        _ADAM,
        step=0.002,
        decay=0.5,
        batch=32,
        epochs=3,
    ),
    "edges": Task(
        "64×64 digits, through a locally connected layer that learns edge detectors",
        edges.network,
        GradientDescent(STEP, losses.softmax_cross_entropy),
        step=0.01,
        decay=0.7,
        batch=1,
        epochs=3,
        pixels=edges.enlarged,
        most=20_000,
        start=edges.start,
    ),
    "memory": Task(
        "an LSTM that reads a word and then writes it backwards",
        _reverser,
        _ADAM,
        step=0.01,
        decay=0.7,
        batch=32,
        epochs=3,
        sequences=memory.words,
    ),
}
