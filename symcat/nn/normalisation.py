"""Normalising along the last axis, with PyTorch's formulas."""

from typing import Any

import numpy as np

from symcat.categories.para import Para
from symcat.frontend.sympy.floats import setting
from symcat.frontend.tensors.tensor import Tensor
from symcat.nn.boxes import box, tensor


def layer_norm(shape: Any, eps: Any = 1e-5) -> Para:
    """g (x − mean) / √(variance + eps) + b along the last axis. The gain g starts at 1.

    >>> layer_norm((10, 4)).param_space
    R(4) @ R(4)
    """
    x = tensor("x", shape, least=1)
    g, b = tensor("g", x.shape[-1], init=1), tensor("b", x.shape[-1], init=0)
    centred = (x - x.mean(axis=-1).named("mu")[..., None]).named("c")
    return box("layer_norm", (g * _unit(centred, eps) + b).named("z"), [g, b], x)


def rms_norm(shape: Any, eps: Any = 1e-5) -> Para:
    """g x / √(mean of x² + eps) along the last axis. The gain g starts at 1.

    >>> rms_norm((10, 4)).param_space
    R(4)
    """
    x = tensor("x", shape, least=1)
    g = tensor("g", x.shape[-1], init=1)
    return box("rms_norm", (g * _unit(x, eps)).named("z"), g, x)


def _unit(x: Tensor, eps: Any) -> Tensor:
    scale = 1 / np.sqrt((x**2).mean(axis=-1) + setting(eps, "eps"))
    return (x * scale.named("rho")[..., None]).named("u")
