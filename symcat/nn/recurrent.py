"""Recurrent cells, composed from the generators, and layers that scan them along a sequence."""

from typing import Any

import sympy as sp

from symcat.categories.para import Para
from symcat.categories.scanning import scan
from symcat.categories.spaces import R, Space
from symcat.nn import generators
from symcat.nn.activations import sigmoid
from symcat.nn.generators import add, copy, discard, multiply, zero
from symcat.nn.layers import activated, linear
from symcat.nn.reshaping import concatenate


def _layer(name: str, m: Any, n: Any, activation: Any, bias: bool) -> Para:
    affine = linear(m, n) >> generators.bias(R(n)) if bias else linear(m, n)
    return activated(affine, activation).named(name)


def lstm_cell(a: Any, b: Any, bias: bool = True) -> Para:
    """(x, h, C) -> (y, h, C), as in the thesis's Figure 8, which has no biases.

    With the gates f, i, g and o of (x, h): C′ = f C + i g, and y = h′ = o tanh C′. Each gate has
    weights (b, a + b) and then a bias (b,).

    >>> lstm_cell(3, 2, bias=False).param_space
    R(2, 5) @ R(2, 5) @ R(2, 5) @ R(2, 5)
    """
    X, H, Z = R(a), R(b), R(a + b)
    f, i, o = (
        _layer(f"{use} gate", a + b, b, sigmoid, bias) for use in ("forget", "input", "output")
    )
    g = _layer("candidate", a + b, b, sp.tanh, bias)
    cell = (
        concatenate(X @ H) @ H
        >> Para.swap(Z, H)
        >> H @ copy(Z, 4)
        >> H @ f @ i @ g @ o
        >> multiply(H) @ multiply(H) @ H
        >> (add(H) >> copy(H)) @ H
        >> H @ (generators.activation(sp.tanh, H) @ H >> multiply(H))
        >> Para.swap(H, H)
        >> copy(H) @ H
    )
    return cell.named("lstm_cell", a, b)


def rnn_cell(a: Any, b: Any, activation: Any = sp.tanh, bias: bool = True) -> Para:
    """(x, h) -> (y, h) with y = h′ = tanh(W (x, h) + β).

    >>> rnn_cell(3, 2).param_space
    R(2, 5) @ R(2)
    """
    cell = concatenate(R(a) @ R(b)) >> _layer("layer", a + b, b, activation, bias) >> copy(R(b))
    return cell.named("rnn_cell", a, b)


def gru_cell(a: Any, b: Any, bias: bool = True) -> Para:
    """(x, h) -> (y, h) with y = h′ = (1 − z) n + z h, by PyTorch's formula.

    The gates r and z each have weights (b, a + b) on (x, h). In n = tanh(N x + r (M h)), M (b, b)
    comes before N (b, a). A bias (b,) follows each of the four matrices.

    >>> gru_cell(3, 2, bias=False).param_space
    R(2, 5) @ R(2, 5) @ R(2, 2) @ R(2, 3)
    """
    X, H, Z = R(a), R(b), R(a + b)
    r, z = (_layer(f"{use} gate", a + b, b, sigmoid, bias) for use in ("reset", "update"))
    M, N = _layer("memory", b, b, None, bias), _layer("input", a, b, None, bias)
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
        copy(X @ H)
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
