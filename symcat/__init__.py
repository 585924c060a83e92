"""Gradient-based learning as category theory: the equations you prove are those that train."""

from symcat import datasets, laws, losses, nn, optimisers
from symcat.algebra.arrays import array, sizes
from symcat.algebra.slopes import derivative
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
from symcat.display.reports import report
from symcat.errors import SymcatError
from symcat.nn.loss import Loss
from symcat.nn.nnet import NNet
from symcat.numeric.model import Model, lambdify
from symcat.numeric.training import Run
from symcat.prover.claims import claim
from symcat.prover.counterexample import Counterexample
from symcat.prover.law import Law
from symcat.prover.parallel import check
from symcat.prover.verdict import Verdict
from symcat.prover.verification import verify

__all__ = [
    "Counterexample",
    "GradientDescent",
    "Law",
    "Learner",
    "Lens",
    "Loss",
    "Model",
    "NNet",
    "Optic",
    "Pair",
    "Para",
    "R",
    "Run",
    "Space",
    "SymcatError",
    "TwoCell",
    "Verdict",
    "array",
    "check",
    "claim",
    "datasets",
    "derivative",
    "forward_derivative",
    "lambdify",
    "laws",
    "losses",
    "nn",
    "optimisers",
    "report",
    "reverse_derivative",
    "scan",
    "sizes",
    "tie",
    "unroll",
    "update_map",
    "verify",
]
