"""Building blocks of networks: generators, layers and recurrent cells."""

from symcat.nn.activations import relu, sigmoid
from symcat.nn.layers import activation, bias, dense, linear

__all__ = ["activation", "bias", "dense", "linear", "relu", "sigmoid"]
