"""PyTorch's recurrent layers as scans, so that their equations do not grow with time.

The tracer would unroll them. `layers` puts one operator of symcat's own in each layer's place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
import torch

from symcat.categories.para import Para
from symcat.categories.recurrence.scan import scan
from symcat.categories.spaces import Space
from symcat.errors import SymcatError
from symcat.frontend.tensors.declaring import declared
from symcat.frontend.tensors.node import adopted
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.builder import Builder
from symcat.torch.factored import Factored
from symcat.torch.operators.table import LIBRARY, RANDOM, row

LIBRARY.define(
    "recurrence(Tensor drive, Tensor[] state, Tensor W, Tensor? b, Tensor? P, str kind) -> Tensor[]"
)


@torch.library.register_fake("symcat::recurrence", lib=LIBRARY)
def _shapes(drive: Any, state: Sequence[Any], *rest: Any) -> list[Any]:
    return [drive.new_empty((drive.shape[0], *state[0].shape)), *map(torch.empty_like, state)]


def _logistic(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _step(kind: str, drive: Any, memory: Any, state: Sequence[Any], P: Any) -> list[Any]:
    """The next state, from the input's and the last output's shares of each gate."""
    if kind == "lstm":
        i, f, g, o = np.split(drive + memory, 4, -1)
        c = (_logistic(f) * state[1] + _logistic(i) * np.tanh(g)).named("c")
        h = _logistic(o) * np.tanh(c)
        return [(h if P is None else h @ P.T).named("h"), c]
    if kind == "gru":
        (r, z, n), (hr, hz, hn) = np.split(drive, 3, -1), np.split(memory, 3, -1)
        keep = _logistic(z + hz)
        return [((1 - keep) * np.tanh(n + _logistic(r + hr) * hn) + keep * state[0]).named("h")]
    return [(np.tanh(drive + memory) if kind == "rnn_tanh" else np.maximum(drive + memory, 0))]


@row("symcat.recurrence.default")
def _recurrence(drive: Factored, state: Sequence[Factored], *rest: Any) -> list[Factored]:
    *weights, kind = rest

    def port(name: str, x: Factored | None, first: int = 0) -> Any:
        return x and declared(sp.Symbol(name), x.shape[first:], None)

    x, own = port("x", drive, 1), [*map(port, "hc", state)]
    W, b, P = params = [*map(port, "WbP", weights)]
    new = _step(kind, x, own[0] @ W.T if b is None else own[0] @ W.T + b, own, P)
    cell = Para([new[0], *new], params=[p for p in params if p is not None], inputs=[x, *own])
    looped = scan(cell, drive.shape[0], Space.of(y._value().var for y in own))
    sources = [Tensor(y.flat).copy()._value() for y in (*filter(None, weights), drive, *state)]
    builder = Builder()
    outputs = builder.inline(looped.program, [node.var for node in sources])
    return [*map(Factored.of, adopted(builder.build((), outputs), sources))]


def layers(kind: str, x: Any, state: Any, weights: Sequence[Any], *options: Any) -> Any:
    """What `torch.lstm` and its like compute."""
    has_bias, depth, dropout, trains, is_two_way, is_batch_first = options
    if dropout and trains and depth > 1:
        raise SymcatError(f"Cannot trace torch.{kind} with dropout. {RANDOM}")
    starts, ways, ends = state if kind == "lstm" else [state], 1 + is_two_way, []
    width = len(weights) // (depth * ways)
    x = x.transpose(0, 1) if is_batch_first else x
    for layer in range(depth):
        outputs = []
        for way in range(ways):
            k = layer * ways + way
            V, W, *rest = weights[k * width : (k + 1) * width]
            a, b = rest[:2] if has_bias else (None, None)
            drive = torch.nn.functional.linear(x.flip(0) if way else x, V, a)
            P = rest[-1] if len(rest) % 2 else None
            y, *end = torch.ops.symcat.recurrence(drive, [h[k] for h in starts], W, b, P, kind)
            outputs.append(y.flip(0) if way else y)
            ends.append(end)
        x = torch.cat(outputs, -1) if is_two_way else outputs[0]
    return x.transpose(0, 1) if is_batch_first else x, *map(torch.stack, zip(*ends, strict=True))
