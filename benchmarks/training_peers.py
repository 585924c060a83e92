"""The same networks and updates in JAX and PyTorch, written as their users would for speed.

A peer takes symcat's weights, the data and a batch size. It gives two functions: one trains from
those weights, and the other turns the result into symcat's. Only the first is timed, so the peers'
conversion and copying of the data are not counted.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F

GATES = (1, 0, 2, 3)  # symcat's gates are f, i, g, o and PyTorch's i, f, g, o
HEADS = 4


class Twin(NamedTuple):
    """A loss of (weights, inputs, targets), with maps from symcat's weights to its own and back."""

    loss: Callable
    there: Callable = list
    back: Callable = list


class Descent(NamedTuple):
    step: float
    decay: float | None = None  # with one, even of 0, the optimiser is AdamW


def jax_epoch(loss, descent, *, is_scanned=True):
    """`jit` around a `scan` over the batches, or else around each step of a loop in Python."""
    step, decay = descent

    def plain(params, batch):
        error, gradient = jax.value_and_grad(loss)(params, *batch)
        return jax.tree.map(lambda p, g: p - step * g, params, gradient), error

    def adamw(state, batch):
        params, means, squares, count = state
        error, gradient = jax.value_and_grad(loss)(params, *batch)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradient)
        a, b = step / (1 - 0.9**count), 1 / (1 - 0.999**count)
        params = [
            p * (1 - step * decay) - a * m / (jnp.sqrt(b * v) + 1e-8)
            for p, m, v in zip(params, means, squares, strict=True)
        ]
        return (params, means, squares, count + 1), error

    update = jax.jit(plain if decay is None else adamw)

    def epoch(params, X, Y):
        zeros = jax.tree.map(jnp.zeros_like, params)
        state = params if decay is None else (params, zeros, zeros, 1.0)
        if is_scanned:
            state, error = jax.lax.scan(update, state, (X, Y))
        else:
            for batch in zip(X, Y, strict=True):
                state, error = update(state, batch)
        return state if decay is None else state[0], error.mean()

    return jax.jit(epoch) if is_scanned else epoch


def jax_arguments(twin, weights, X, Y, batch):
    batches = (jnp.asarray(A.reshape(-1, batch, *A.shape[1:])) for A in (X, Y))
    return [*map(jnp.asarray, twin.there(weights))], *batches


def in_jax(twin, descent, weights, X, Y, batch, *, is_scanned=True):
    epoch = jax_epoch(twin.loss, descent, is_scanned=is_scanned)
    params, *data = jax_arguments(twin, weights, X, Y, batch)
    arguments = params, *(A if is_scanned else list(A) for A in data)
    return (
        lambda: jax.block_until_ready(epoch(*arguments)[0]),
        lambda result: twin.back([*map(np.asarray, result)]),
    )


def in_torch(twin, descent, weights, X, Y, batch):
    batches = list(zip(*(torch.from_numpy(A).split(batch) for A in (X, Y)), strict=True))
    start = [torch.from_numpy(np.ascontiguousarray(W)) for W in twin.there(weights)]

    def epoch():
        params = [W.clone().requires_grad_() for W in start]
        if descent.decay is None:
            optimiser = torch.optim.SGD(params, descent.step, fused=True)
        else:
            optimiser = torch.optim.AdamW(
                params, descent.step, weight_decay=descent.decay, fused=True
            )
        for x, y in batches:
            optimiser.zero_grad()
            twin.loss(params, x, y).backward()
            optimiser.step()
        return [W.detach().numpy() for W in params]

    return epoch, twin.back


def compiled(twin):
    return twin._replace(loss=torch.compile(twin.loss, dynamic=False))


def _transposed(weights):
    """JAX is faster with a matrix as [in, out]."""
    return [W.T if W.ndim == 2 else W for W in weights]


def _jax_entropy(scores, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(scores), labels[..., None], -1).mean()


def dense(activation):
    def jax_loss(params, x, y):
        for W, b in zip(params[::2], params[1::2], strict=True):
            x = getattr(jax.nn, activation)(x @ W + b)
        return ((x - y) ** 2).sum() / (2 * len(x))

    def torch_loss(params, x, y):
        for W, b in zip(params[::2], params[1::2], strict=True):
            x = getattr(torch, activation)(F.linear(x, W, b))
        return F.mse_loss(x, y, reduction="sum") / (2 * len(x))

    return Twin(jax_loss, _transposed, _transposed), Twin(torch_loss)


def lstm(width):
    whole_lstm = torch.compiler.disable(torch.lstm)  # as `torch.compile` treats `nn.LSTM`

    def jax_loss(params, x, y):
        W, b, V, c = params

        def cell(state, given):
            f, i, g, o = jnp.split(given + state[0] @ W[width:], 4, axis=-1)
            memory = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            return (jax.nn.sigmoid(o) * jnp.tanh(memory), memory), None

        zero = jnp.zeros((len(x), len(V)))
        (h, _), _ = jax.lax.scan(cell, (zero, zero), x.swapaxes(0, 1) @ W[:width] + b)
        return _jax_entropy(h @ V + c, y)

    def torch_loss(params, x, y):
        W, U, b, V, c = params
        zero = torch.zeros(1, len(x), U.shape[1])
        weights = [W, U, b, torch.zeros_like(b)]  # one bias for each gate, as in symcat
        _, h, _ = whole_lstm(x, (zero, zero), weights, True, 1, 0.0, True, False, True)
        return F.cross_entropy(F.linear(h[0], V, c), y)

    def joined(weights, order):
        gates = (np.concatenate([weights[2 * k + part] for k in order]) for part in (0, 1))
        return [*gates, *weights[8:]]

    def apart(W, b, V, c, order):
        return [*(np.split(array, 4)[k] for k in order for array in (W, b)), V, c]

    def for_torch(weights):
        W, *rest = joined(weights, GATES)
        return [W[:, :width], W[:, width:], *rest]

    return (
        Twin(
            jax_loss,
            lambda weights: _transposed(joined(weights, range(4))),
            lambda result: apart(*_transposed(result), range(4)),
        ),
        Twin(torch_loss, for_torch, lambda r: apart(np.hstack(r[:2]), *r[2:], GATES)),
    )


def convolutions():
    def jax_loss(params, x, y):
        x = x.transpose(0, 2, 3, 1)  # channels last
        for K, b in zip(params[:4:2], params[1:4:2], strict=True):
            x = jax.lax.conv_general_dilated(x, K, (1, 1), "VALID", None, None, _CHANNELS_LAST) + b
            window = (1, 2, 2, 1)
            x = jax.nn.relu(
                jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, window, "VALID")
            )
        return _jax_entropy(x.transpose(0, 3, 1, 2).reshape(len(x), -1) @ params[4] + params[5], y)

    def torch_loss(params, x, y):
        for K, b in zip(params[:4:2], params[1:4:2], strict=True):
            x = F.conv2d(x, K.contiguous(memory_format=torch.channels_last), b)
            x = F.relu(F.max_pool2d(x, 2))
        return F.cross_entropy(F.linear(x.flatten(1), *params[4:]), y)

    def moved(*axes):
        return lambda weights: _transposed(K.transpose(axes) if K.ndim == 4 else K for K in weights)

    return Twin(jax_loss, moved(2, 3, 1, 0), moved(3, 2, 0, 1)), Twin(torch_loss)


_CHANNELS_LAST = ("NHWC", "HWIO", "NHWC")


def _jax_attention(x, weights, heads):
    q, k, v = ((x @ W).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for W in weights)
    scores = q @ k.swapaxes(2, 3) / q.shape[-1] ** 0.5
    shares = jax.nn.softmax(jnp.where(np.tri(x.shape[1], dtype=bool), scores, -jnp.inf))
    return (shares @ v).swapaxes(1, 2).reshape(x.shape)


def _torch_attention(x, weights, heads):
    q, k, v = (F.linear(x, W).unflatten(2, (heads, -1)).transpose(1, 2) for W in weights)
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)


def head():
    def loss(attention):
        return lambda params, x, y: ((attention(x, params, 1) - y) ** 2).sum() / (2 * len(x))

    return Twin(loss(_jax_attention), _transposed, _transposed), Twin(loss(_torch_attention))


def transformer():
    def scores(params, x, attention, norm, linear, gelu):
        table, positions, *blocks, gain, bias, W, b = params
        x = table[x] + positions
        for first in range(0, len(blocks), 12):
            g, c, *qkv, out, h, d, U, u, V, v = blocks[first : first + 12]
            x = x + linear(attention(norm(x, g, c), qkv, HEADS), out)
            x = x + linear(gelu(linear(norm(x, h, d), U, u)), V, v)
        return linear(norm(x, gain, bias), W, b)

    def jax_loss(params, x, y):
        parts = (
            lambda x, gain, bias: gain * jax.nn.standardize(x, epsilon=1e-5) + bias,
            lambda x, W, b=0: x @ W + b,
            lambda x: jax.nn.gelu(x, approximate=False),
        )
        return _jax_entropy(scores(params, x, _jax_attention, *parts), y)

    def torch_loss(params, x, y):
        def norm(x, gain, bias):
            return F.layer_norm(x, gain.shape, gain, bias)

        z = scores(params, x, _torch_attention, norm, F.linear, F.gelu)
        return F.cross_entropy(z.flatten(0, 1), y.flatten())

    def moved(weights):
        return [*weights[:2], *_transposed(weights[2:])]

    return Twin(jax_loss, moved, moved), Twin(torch_loss)
