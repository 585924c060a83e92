"""The sources' worked examples, as morphisms, with data to train them on."""

import itertools
from typing import Any

import numpy as np
import sympy as sp

from symcat import nn
from symcat.categories.para import Para
from symcat.categories.spaces import R
from symcat.nn.nnet import NNet


def polynomial() -> Para:
    """The slides' first model.

    >>> polynomial().I
    (p1 + p2*x + p3*x**2,)
    """
    p1, p2, p3, x = sp.symbols("p1 p2 p3 x")
    return Para(p1 + p2 * x + p3 * x**2, params=[p1, p2, p3], inputs=[x], name="polynomial")


def figure3(first: Any = nn.sigmoid, second: Any = nn.sigmoid, last: Any = nn.sigmoid) -> Para:
    """The thesis's Figure 3: a 2-2-1 network drawn with generators, given its three activations.

    >>> figure3(*sp.symbols("s t u", cls=sp.Function)).I
    (u(p_5*s(p*x + p_3*x_2) + p_6*t(p_2*x + p_4*x_2)),)
    """
    scalar, add = nn.scalar(), nn.add()
    return (
        nn.copy() @ nn.copy()
        >> scalar @ scalar @ scalar @ scalar
        >> R @ Para.swap(R, R) @ R
        >> add @ add
        >> nn.activation(first) @ nn.activation(second)
        >> scalar @ scalar
        >> add
        >> nn.activation(last)
    )


def london(activation: Any = nn.sigmoid) -> Para:
    """The slides' neuron: (cheapness, weather) -> whether to go to London.

    >>> london(sp.Function("sigma")).I
    (sigma(beta + w1*x1 + w2*x2),)
    """
    w1, w2, beta, x1, x2 = sp.symbols("w1 w2 beta x1 x2")
    weigh = Para(w1 * x1 + w2 * x2 + beta, params=[w1, w2, beta], inputs=[x1, x2], name="weigh")
    return (weigh >> nn.activation(activation)).named("london")


def kite_layers() -> tuple[NNet, NNet]:
    """(cheapness, weather, kite found) -> (London, weather, kite found) -> whether to fly it.

    The slides give the story; this wiring is one reading of it.

    >>> kite_layers()[0].connections
    ((0, 0), (0, 1), (1, 1), (2, 2))
    """
    return NNet.layer(3, 3, [(0, 0), (0, 1), (1, 1), (2, 2)]), NNet.layer(3, 1)


def kite(activation: Any = nn.sigmoid) -> Para:
    """The two-layer kite network, with 7 + 4 parameters.

    >>> kite().param_space.dimension
    11
    """
    hidden, decision = kite_layers()
    return NNet.functor(activation)(hidden >> decision)


def polynomial_data() -> tuple[np.ndarray, np.ndarray]:
    """Points on the parabola 1 − 2x + 3x².

    >>> polynomial_data()[1][[0, -1]]
    array([6., 2.])
    """
    x = np.linspace(-1, 1, 21)
    return x, 1 - 2 * x + 3 * x**2


def figure3_data() -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Whether x is greater than y, a rule that needs no bias.

    >>> figure3_data()[1]
    array([0., 0., 1., 0., 1., 1.])
    """
    x, y = np.array(list(itertools.permutations((-1.0, 0.0, 1.0), 2))).T
    return (x, y), (x > y).astype(float)


def london_data() -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Going to London takes both a cheap ticket and good weather.

    >>> london_data()[1]
    array([0., 0., 0., 1.])
    """
    cheap, fine = _cases(2).T
    return (cheap, fine), cheap * fine


def kite_data() -> tuple[np.ndarray, np.ndarray]:
    """Flying the kite takes good weather, the kite, and no trip to London.

    >>> x, y = kite_data()
    >>> x[y[:, 0] == 1]
    array([[0., 1., 1.]])
    """
    cheap, fine, found = (x := _cases(3)).T
    return x, (fine * found * (1 - cheap * fine))[:, None]


def _cases(conditions: int) -> np.ndarray:
    return np.array(list(itertools.product((0.0, 1.0), repeat=conditions)))
