"""Recurrent cells, composed from the generators, and layers that scan them along a sequence."""

from typing import Any

import sympy as sp

from symcat.categories.para import Para
from symcat.categories.recurrence.scan import scan
from symcat.categories.spaces import R, Space
from symcat.categories.wiring import with_names
from symcat.nn import generators
from symcat.nn.activations import sigmoid
from symcat.nn.generators import add, copy, discard, multiply, zero
from symcat.nn.layers import linear
from symcat.nn.reshaping import concatenate


def _layer(title: str, letter: str, m: Any, n: Any, activation: Any, bias: bool) -> Para:
    """A dense layer whose symbols carry a letter, so that formulas read as they do in print."""
    layer = with_names(linear(m, n), f"W_{letter} _ s_{letter}")
    if bias:
        layer = layer >> with_names(generators.bias(R(n)), f"b_{letter} _ z_{letter}")
    if activation is not None:
        layer = layer >> with_names(generators.activation(activation, R(n)), f"_ {letter}")
    return layer.named(title)


def lstm_cell(a: Any, b: Any, bias: bool = True) -> Para:
    """(x, h, C) -> (y, h, C), as in the thesis's Figure 8, which has no biases.

    With the gates f, i, g and o of (x, h): C′ = f C + i g, and y = h′ = o tanh C′. Each gate has
    weights (b, a + b) and then a bias (b,).

    >>> cell = lstm_cell(3, 2, bias=False)
    >>> cell.params, cell.inputs
    ((W_f, W_i, W_g, W_o), (x, h, C))
    """
    X, H, Z = R(a), R(b), R(a + b)
    f, i, o = (
        _layer(f"{use} gate", use[0], a + b, b, sigmoid, bias)
        for use in ("forget", "input", "output")
    )
    g = _layer("candidate", "g", a + b, b, sp.tanh, bias)
    squash = with_names(generators.activation(sp.tanh, H), "_ u")
    cell = (
        with_names(concatenate(X @ H), "x h z") @ H
        >> Para.swap(Z, H)
        >> H @ copy(Z, 4)
        >> H @ f @ i @ g @ o
        >> with_names(multiply(H), "C _ _") @ multiply(H) @ H
        >> (with_names(add(H), "_ _ C_new") >> copy(H)) @ H
        >> H @ (squash @ H >> with_names(multiply(H), "_ _ h_new"))
        >> Para.swap(H, H)
        >> copy(H) @ H
    )
    return cell.named("lstm_cell", a, b)


def rnn_cell(a: Any, b: Any, activation: Any = sp.tanh, bias: bool = True) -> Para:
    """(x, h) -> (y, h) with y = h′ = tanh(W (x, h) + β).

    >>> rnn_cell(3, 2).param_space
    R(2, 5) @ R(2)
    """
    join = with_names(concatenate(R(a) @ R(b)), "x h z")
    cell = join >> _layer("layer", "y", a + b, b, activation, bias) >> copy(R(b))
    return cell.named("rnn_cell", a, b)


def gru_cell(a: Any, b: Any, bias: bool = True) -> Para:
    """(x, h) -> (y, h) with y = h′ = (1 − z) n + z h, by PyTorch's formula.

    The gates r and z each have weights (b, a + b) on (x, h). In n = tanh(N x + r (M h)), M (b, b)
    comes before N (b, a). A bias (b,) follows each of the four matrices.

    >>> gru_cell(3, 2, bias=False).param_space
    R(2, 5) @ R(2, 5) @ R(2, 2) @ R(2, 3)
    """
    X, H, Z = R(a), R(b), R(a + b)
    r = _layer("reset gate", "r", a + b, b, sigmoid, bias)
    z = _layer("update gate", "z", a + b, b, sigmoid, bias)
    M, N = _layer("memory", "h", b, b, None, bias), _layer("input", "x", a, b, None, bias)
    candidate = (
        H @ (Para.swap(X, H) >> M @ N)
        >> multiply(H) @ H
        >> add(H)
        >> generators.activation(sp.tanh, H)
    ).named("candidate")
    complement = generators.activation(lambda share: 1 - share, H).named("1 − z")
    blend = (
        copy(H) @ H @ H >> complement @ Para.swap(H, H) @ H >> multiply(H) @ multiply(H) >> add(H)
    ).named("blend")
    cell = (
        with_names(copy(X @ H), "x h _ _ _ _")
        >> (concatenate(X @ H) >> copy(Z) >> r @ z >> Para.swap(H, H)) @ X @ copy(H)
        >> H @ candidate @ H
        >> blend
        >> copy(H)
    )
    return cell.named("gru_cell", a, b)


def lstm(a: Any, b: Any, steps: Any, *, sequence: bool = False) -> Para:
    """R(steps, a) -> R(b): the last h, from a zero state. `sequence` gives every step's instead.

    >>> lstm(28, 64, 28), lstm(28, 64, 28, sequence=True).cod
    (Para lstm(28, 64, 28): R(28, 28) -> R(64), R(28, 64))
    """
    return _run(lstm_cell(a, b), R(b) @ R(b), steps, sequence).named("lstm", a, b, steps)


def rnn(a: Any, b: Any, steps: Any, *, sequence: bool = False) -> Para:
    """As `lstm`, with `rnn_cell`.

    >>> rnn(3, 2, 10)
    Para rnn(3, 2, 10): R(10, 3) -> R(2)
    """
    return _run(rnn_cell(a, b), R(b), steps, sequence).named("rnn", a, b, steps)


def gru(a: Any, b: Any, steps: Any, *, sequence: bool = False) -> Para:
    """As `lstm`, with `gru_cell`.

    >>> gru(3, 2, 10)
    Para gru(3, 2, 10): R(10, 3) -> R(2)
    """
    return _run(gru_cell(a, b), R(b), steps, sequence).named("gru", a, b, steps)


def _run(cell: Para, state: Space, steps: Any, sequence: bool) -> Para:
    """Scan from a zero state, and keep either the outputs or the state's first wire."""
    run = cell.dom[0](steps) @ zero(state) >> scan(cell, steps, state)
    outputs, h, rest = run.cod[0], state[0], state[1:]
    if sequence:
        return run >> outputs @ discard(state)
    return run >> (discard(outputs) @ h @ discard(rest) if rest else discard(outputs) @ h)
