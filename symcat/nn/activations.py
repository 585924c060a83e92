"""Activations: functions of one SymPy expression."""

from typing import Any

import sympy as sp

from symcat.frontend.sympy.arrays import expression


def sigmoid(z: Any) -> sp.Expr:
    """The logistic function.

    >>> sigmoid(0)
    1/2
    """
    return 1 / (1 + sp.exp(-expression(z)))


def relu(z: Any) -> sp.Expr:
    """The rectifier. Its slope at 0 is 0, in proofs and in compiled code.

    >>> relu(-2), relu(3)
    (0, 3)
    """
    z = expression(z)
    return sp.Max(0, z, evaluate=z.is_number)
