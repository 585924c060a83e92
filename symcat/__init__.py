"""Gradient-based learning as category theory: the equations you prove are those that train."""

from symcat import datasets, laws, losses, nn, optimisers
from symcat.categories.cells import TwoCell, tie
from symcat.categories.descent.functor import GradientDescent
from symcat.categories.descent.hyper import update_map
from symcat.categories.descent.supervised import supervised
from symcat.categories.differential import forward_derivative, reverse_derivative
from symcat.categories.learner import Learner
from symcat.categories.optics.bidirectional import Pair
from symcat.categories.optics.lens import Lens
from symcat.categories.optics.optic import Optic
from symcat.categories.para import Para
from symcat.categories.recurrence.scan import scan, vmap
from symcat.categories.recurrence.unroll import unroll
from symcat.categories.spaces import R, Space
from symcat.display.reports import report
from symcat.display.snippets import latex
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import array, sizes
from symcat.frontend.sympy.derivative import derivative
from symcat.frontend.tensors.declaring import arange, eye, ones, tensor, zeros
from symcat.frontend.tensors.gradient import grad
from symcat.frontend.tensors.tensor import Tensor
from symcat.nn.loss import Loss
from symcat.nn.nnet import NNet
from symcat.prover.claims.declaration import claim
from symcat.prover.claims.parallel import check
from symcat.prover.gradients import verify_gradient
from symcat.prover.refute.counterexample import Counterexample
from symcat.prover.trusted.law import Law
from symcat.prover.verdict import Verdict
from symcat.prover.verification import verify
from symcat.training.fit import Run
from symcat.training.model import Model, lambdify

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
    "Tensor",
    "TwoCell",
    "Verdict",
    "arange",
    "array",
    "check",
    "claim",
    "datasets",
    "derivative",
    "eye",
    "forward_derivative",
    "grad",
    "lambdify",
    "latex",
    "laws",
    "losses",
    "nn",
    "ones",
    "optimisers",
    "report",
    "reverse_derivative",
    "scan",
    "sizes",
    "supervised",
    "tensor",
    "tie",
    "unroll",
    "update_map",
    "verify",
    "verify_gradient",
    "vmap",
    "zeros",
]
