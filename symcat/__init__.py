"""Gradient-based learning as category theory: the equations you prove are those that train."""

from symcat import datasets, laws, losses, nn, optimisers
from symcat.algebra.arrays import array, derivative, sizes
from symcat.categories.descent import GradientDescent
from symcat.categories.learner import Learner
from symcat.categories.para import Para
from symcat.categories.scanning import scan
from symcat.categories.spaces import R, Space
from symcat.categories.unrolling import unroll
from symcat.errors import SymcatError
from symcat.nn.nnet import NNet

__all__ = [
    "GradientDescent",
    "Learner",
    "NNet",
    "Para",
    "R",
    "Space",
    "SymcatError",
    "array",
    "datasets",
    "derivative",
    "laws",
    "losses",
    "nn",
    "optimisers",
    "scan",
    "sizes",
    "unroll",
]
