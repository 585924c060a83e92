"""Convolution and pooling on images of the shape (channels, height, width)."""

from typing import Any

from symcat.categories.para import Para
from symcat.categories.spaces import Space
from symcat.categories.wiring import whole
from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_size, write_index
from symcat.ir.builder import Builder
from symcat.ir.deltas import guarded, summed_over
from symcat.ir.index import Index, Shape, axes, fresh
from symcat.ir.terms import Term, apply, entry, nonnegative, own_entry
from symcat.ir.variables import Var
from symcat.nn.layers import activated
from symcat.nn.reshaping import shape_of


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
    x, k, stride = _image(shape), read_size(kernel), whole(stride, "The stride", 1)
    W = Var("K", (read_size(channels), x.shape[0], k, k), "parameter")
    b = Var("b", W.shape[:1], "parameter")
    builder = Builder([W, x])
    image = _padded(builder, x, whole(padding, "The padding"))
    out = (W.shape[0], *_windows(builder, image, k, stride))
    ranges = [(fresh(), size) for size in W.shape[1:]]
    (o, i, j), (c, u, v) = axes(3), (Index.of(letter) for letter, _ in ranges)
    products = entry(W, o, c, u, v) * entry(image, c, stride * i + u, stride * j + v)
    s = builder.define("s", out, summed_over(ranges, products))
    z = builder.define("z", out, own_entry(s) + entry(b, o))
    layer = Para.box("convolution", builder.build([W, b, x], [z]))
    return activated(layer, activation).named("conv2d", write_index(x.shape[0]), channels, kernel)


def max_pool(shape: Any, size: int = 2) -> Para:
    """The greatest entry of each size × size block. At a tie, the first one has the slope.

    >>> max_pool((8, 24, 24))
    Para max_pool(2): R(8, 24, 24) -> R(8, 12, 12)
    """
    x, k = _image(shape), whole(size, "The size of a pool", 1)
    builder, (c, i, j) = Builder([x]), axes(3)
    height, width = _windows(builder, x, Index.of(k), k)
    in_row = _greatest([entry(x, c, i, k * j + v) for v in range(k)])
    rows = builder.define("u", (x.shape[0], k * height, width), in_row)
    in_block = _greatest([entry(rows, c, k * i + u, j) for u in range(k)])
    pooled = builder.define("m", (x.shape[0], height, width), in_block)
    return Para.box(f"max_pool({k})", builder.build([x], [pooled]))


def average_pool(shape: Any, size: int = 2) -> Para:
    """The mean of each size × size block.

    >>> average_pool((1, 2, 2)).I[0][0, 0, 0].doit()
    x[0, 0, 0]/4 + x[0, 0, 1]/4 + x[0, 1, 0]/4 + x[0, 1, 1]/4
    """
    x, k = _image(shape), whole(size, "The size of a pool", 1)
    builder, ranges = Builder([x]), [(fresh(), Index.of(k)) for _ in range(2)]
    (c, i, j), (u, v) = axes(3), (Index.of(letter) for letter, _ in ranges)
    mean = summed_over(ranges, entry(x, c, k * i + u, k * j + v) / k**2)
    pooled = builder.define("m", (x.shape[0], *_windows(builder, x, Index.of(k), k)), mean)
    return Para.box(f"average_pool({k})", builder.build([x], [pooled]))


def _image(shape: Any) -> Var:
    x = Var("x", shape_of(shape), "input")
    if len(x.shape) != 3:
        raise SymcatError(
            f"An image has the shape (channels, height, width), as in (1, 28, 28), not {x.shape}."
        )
    return x


def _padded(builder: Builder, x: Var, margin: int) -> Var:
    if not margin:
        return x
    (c, i, j), (channels, height, width) = axes(3), x.shape
    i, j = i - margin, j - margin
    inside = [nonnegative(room) for room in (i, height - i - 1, j, width - j - 1)]
    shape = (channels, height + 2 * margin, width + 2 * margin)
    return builder.define("u", shape, guarded(inside, entry(x, c, i, j)))


def _windows(builder: Builder, x: Var, size: Index, stride: int) -> Shape:
    """How many whole windows fit down and across an image."""
    rooms = [side - size for side in x.shape[1:]]
    if any(builder.facts.entails(-room - 1) for room in rooms):
        raise SymcatError(
            f"A window of {size} × {size} does not fit in {Space.of([x])}. Use a smaller one."
        )
    builder.require(rooms)
    return tuple(room // stride + 1 for room in rooms)


def _greatest(values: list[Term]) -> Term:
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return apply("max", _greatest(values[:half]), _greatest(values[half:]))
