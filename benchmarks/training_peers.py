"""The same networks and updates in JAX and PyTorch, written as their users would for speed.

A peer takes symcat's parameters, the data and a batch size. It gives two functions: one trains from
those parameters, and the other turns the result into symcat's parameters. Only the first is timed,
so the peers' conversion and copying of the data are not counted.
"""

import jax
import jax.numpy as jnp
import numpy as np
import torch

MLP_STEP, LSTM_STEP = 0.3, 0.05
GATES = (1, 0, 2, 3)  # symcat's gates are f, i, g, o and PyTorch's i, f, g, o


def jax_epoch(loss, step):
    """`jit` around a `scan` over the batches."""

    def update(params, batch):
        error, gradient = jax.value_and_grad(loss)(params, *batch)
        return jax.tree.map(lambda p, g: p - step * g, params, gradient), error

    def epoch(params, X, Y):
        params, errors = jax.lax.scan(update, params, (X, Y))
        return params, errors.mean()

    return jax.jit(epoch)


def jax_mlp_loss(params, x, y):
    W, b, V, c = params
    output = jax.nn.sigmoid(jax.nn.sigmoid(x @ W + b) @ V + c)
    return ((output - y) ** 2).sum() / (2 * len(x))


def jax_lstm_loss(params, x, y):
    W, b, V, c = params
    width = x.shape[-1]

    def cell(state, given):
        f, i, g, o = jnp.split(given + state[0] @ W[width:], 4, axis=-1)
        memory = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(memory), memory), None

    zero = jnp.zeros((len(x), len(V)))
    (h, _), _ = jax.lax.scan(cell, (zero, zero), x.swapaxes(0, 1) @ W[:width] + b)
    return -(jax.nn.log_softmax(h @ V + c) * y).sum() / len(x)


def jax_arguments(params, X, Y, batch):
    batches = (jnp.asarray(A.reshape(-1, batch, *A.shape[1:])) for A in (X, Y))
    return [jnp.asarray(p.T) for p in params], *batches


def jax_mlp(params, X, Y, batch):
    epoch, arguments = jax_epoch(jax_mlp_loss, MLP_STEP), jax_arguments(params, X, Y, batch)
    return lambda: jax.block_until_ready(epoch(*arguments)[0]), _transposed


def jax_lstm(params, X, Y, batch):
    joined = [np.concatenate(params[0:8:2]), np.concatenate(params[1:8:2]), *params[8:]]
    epoch, arguments = jax_epoch(jax_lstm_loss, LSTM_STEP), jax_arguments(joined, X, Y, batch)
    return (
        lambda: jax.block_until_ready(epoch(*arguments)[0]),
        lambda result: _apart(*_transposed(result), order=range(4)),
    )


def _transposed(params):
    return [np.asarray(p).T for p in params]


def _apart(W, b, V, c, order):
    return [*(np.split(array, 4)[k] for k in order for array in (W, b)), V, c]


def _torch_epoch(weights, start, loss, step, X, Y, batch):
    batches = list(zip(*(torch.from_numpy(A).split(batch) for A in (X, Y)), strict=True))
    optimiser = torch.optim.SGD(weights, lr=step)

    def epoch():
        for weight, value in zip(weights, start, strict=True):
            weight.data.copy_(torch.from_numpy(value))
        for x, y in batches:
            optimiser.zero_grad()
            loss(x, y).backward()
            optimiser.step()
        return [weight.detach().numpy().copy() for weight in weights]

    return epoch


def torch_mlp(params, X, Y, batch):
    first, second = (torch.nn.Linear(*W.shape[::-1]) for W in params[::2])
    net = torch.nn.Sequential(first, torch.nn.Sigmoid(), second, torch.nn.Sigmoid())

    def loss(x, y):
        return torch.nn.functional.mse_loss(net(x), y, reduction="sum") / (2 * len(x))

    return _torch_epoch(list(net.parameters()), params, loss, MLP_STEP, X, Y, batch), list


def torch_lstm(params, X, Y, batch):
    width, (classes, hidden) = X.shape[-1], params[8].shape
    lstm, head = torch.nn.LSTM(width, hidden, batch_first=True), torch.nn.Linear(hidden, classes)
    lstm.bias_hh_l0.requires_grad_(False).zero_()  # one bias for each gate, as in symcat
    weights = [lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0, *head.parameters()]
    W, b = (np.concatenate([params[2 * k + part] for k in GATES]) for part in (0, 1))

    def loss(x, y):
        return torch.nn.functional.cross_entropy(head(lstm(x)[1][0][0]), y)

    start = [W[:, :width], W[:, width:], b, *params[8:]]
    return (
        _torch_epoch(weights, start, loss, LSTM_STEP, X, Y, batch),
        lambda result: _apart(np.hstack(result[:2]), *result[2:], order=GATES),
    )
