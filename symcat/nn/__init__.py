"""Building blocks of networks: generators, layers and recurrent cells."""

from symcat.categories.wiring import route
from symcat.nn.activations import relu, sigmoid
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
from symcat.nn.recurrent import gru, gru_cell, lstm, lstm_cell, rnn, rnn_cell
from symcat.nn.reshaping import concatenate, flatten, reshape, split

__all__ = [
    "activation",
    "add",
    "average_pool",
    "bias",
    "concatenate",
    "conv2d",
    "copy",
    "dense",
    "discard",
    "flatten",
    "graph",
    "gru",
    "gru_cell",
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
    "rnn",
    "rnn_cell",
    "route",
    "scalar",
    "sigmoid",
    "softmax",
    "split",
    "zero",
]
