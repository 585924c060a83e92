"""Gradient-based learning as category theory: the equations you prove are those that train."""

from symcat import datasets, laws, losses, nn, optimisers
from symcat.algebra.arrays import array, derivative, sizes
from symcat.categories.bidirectional import Pair
from symcat.categories.cells import TwoCell, tie
from symcat.categories.descent import GradientDescent
from symcat.categories.differential import forward_derivative, reverse_derivative
from symcat.categories.hyper import update_map
from symcat.categories.learner import Learner
from symcat.categories.lens import Lens
from symcat.categories.optic import Optic
from symcat.categories.para import Para
from symcat.categories.scanning import scan
from symcat.categories.spaces import R, Space
from symcat.categories.unrolling import unroll
from symcat.errors import SymcatError
from symcat.nn.nnet import NNet

__all__ = [
    "GradientDescent",
    "Learner",
    "Lens",
    "NNet",
    "Optic",
    "Pair",
    "Para",
    "R",
    "Space",
    "SymcatError",
    "TwoCell",
    "array",
    "datasets",
    "derivative",
    "forward_derivative",
    "laws",
    "losses",
    "nn",
    "optimisers",
    "reverse_derivative",
    "scan",
    "sizes",
    "tie",
    "unroll",
    "update_map",
]
