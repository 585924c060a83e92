"""Activations: functions of one SymPy expression, or of each entry of a tensor."""

from typing import Any

import sympy as sp

from symcat.frontend.sympy.arrays import expression
from symcat.frontend.tensors.tensor import Tensor


def sigmoid(z: Any) -> Any:
    """The logistic function.

    >>> sigmoid(0)
    1/2
    """
    return z.map(sigmoid) if isinstance(z, Tensor) else 1 / (1 + sp.exp(-expression(z)))


def relu(z: Any) -> Any:
    """The rectifier. Its slope at 0 is 0, in proofs and in compiled code.

    >>> relu(-2), relu(3)
    (0, 3)
    """
    if isinstance(z, Tensor):
        return z.map(relu)
    z = expression(z)
    return sp.Max(0, z, evaluate=z.is_number)
