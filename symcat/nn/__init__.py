"""Building blocks of networks: generators, layers and recurrent cells."""

from symcat.categories.wiring import route
from symcat.nn.activations import gelu, relu, sigmoid, silu, softplus
from symcat.nn.convolution import average_pool, conv2d, max_pool
from symcat.nn.generators import (
    activation,
    add,
    bias,
    copy,
    discard,
    linear_map,
    multiply,
    parameter,
    params_to_inputs,
    scalar,
    zero,
)
from symcat.nn.graphs import graph
from symcat.nn.layers import dense, linear, softmax
from symcat.nn.normalisation import layer_norm, rms_norm
from symcat.nn.recurrent import gru, gru_cell, lstm, lstm_cell, rnn, rnn_cell
from symcat.nn.reshaping import concatenate, flatten, reshape, split
from symcat.nn.transformer import attention, dropout, embedding, residual

__all__ = [
    "activation",
    "add",
    "attention",
    "average_pool",
    "bias",
    "concatenate",
    "conv2d",
    "copy",
    "dense",
    "discard",
    "dropout",
    "embedding",
    "flatten",
    "gelu",
    "graph",
    "gru",
    "gru_cell",
    "layer_norm",
    "linear",
    "linear_map",
    "lstm",
    "lstm_cell",
    "max_pool",
    "multiply",
    "parameter",
    "params_to_inputs",
    "relu",
    "reshape",
    "residual",
    "rms_norm",
    "rnn",
    "rnn_cell",
    "route",
    "scalar",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "split",
    "zero",
]
