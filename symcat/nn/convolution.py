"""Convolution and pooling on images of the shape (channels, height, width)."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from symcat.categories.para import Para
from symcat.categories.wiring import whole
from symcat.errors import SymcatError
from symcat.nn.boxes import box, tensor
from symcat.nn.layers import activated


def conv2d(
    shape: Any,
    channels: Any,
    kernel: Any,
    activation: Any = None,
    *,
    stride: int = 1,
    padding: int = 0,
) -> Para:
    """A convolution as PyTorch defines it, with weights (channels, c, kernel, kernel) and a bias.

    >>> conv2d((1, 28, 28), 8, 5)
    Para conv2d(1, 8, 5): R(1, 28, 28) -> R(8, 24, 24)
    """
    x, margin = _image(shape), whole(padding, "The padding")
    K, b = tensor("K", (channels, x.shape[0], kernel, kernel)), tensor("b", [channels])
    image = np.pad(x, [(0, 0), (margin, margin), (margin, margin)])
    windows = _windows(image, K.shape[-1], whole(stride, "The stride", 1))
    s = np.einsum("ocuv,cijuv->oij", K, windows).named("s")
    layer = box("convolution", (s + b[:, None, None]).named("z"), [K, b], x)
    return activated(layer, activation).named("conv2d", x.shape[0], channels, kernel)


def max_pool(shape: Any, size: int = 2) -> Para:
    """The greatest entry of each size × size block. At a tie, the first one has the slope.

    >>> max_pool((8, 24, 24))
    Para max_pool(2): R(8, 24, 24) -> R(8, 12, 12)
    """
    x, k = _image(shape), whole(size, "The size of a pool", 1)
    _, height, width, *_ = _windows(x, k, k).shape
    rows = _greatest([x[:, : k * height, v : k * width : k] for v in range(k)]).named("u")
    pooled = _greatest([rows[:, u::k] for u in range(k)]).named("m")
    return box(f"max_pool({k})", pooled, inputs=x)


def average_pool(shape: Any, size: int = 2) -> Para:
    """The mean of each size × size block.

    >>> average_pool((1, 2, 2)).I[0][0, 0, 0].doit()
    x[0, 0, 0]/4 + x[0, 0, 1]/4 + x[0, 1, 0]/4 + x[0, 1, 1]/4
    """
    x, k = _image(shape), whole(size, "The size of a pool", 1)
    return box(f"average_pool({k})", _windows(x, k, k).mean(axis=(3, 4)).named("m"), inputs=x)


def _image(shape: Any) -> Any:
    if (x := tensor("x", shape)).ndim != 3:
        raise SymcatError(
            f"An image has the shape (channels, height, width), as in (1, 28, 28), not {x.shape}."
        )
    return x


def _windows(image: Any, size: Any, stride: int) -> Any:
    """The whole windows: by channel, down and across the image, and then within each."""
    return sliding_window_view(image, (size, size), (1, 2))[:, ::stride, ::stride]


def _greatest(values: list[Any]) -> Any:
    half = len(values) // 2
    return np.maximum(_greatest(values[:half]), _greatest(values[half:])) if half else values[0]
