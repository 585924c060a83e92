"""Rows for convolution and pooling, which read a tensor through sliding windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from symcat.errors import SymcatError
from symcat.frontend.tensors import filling, indexing, reductions
from symcat.frontend.tensors.node import made
from symcat.frontend.tensors.operands import integer, several, whole
from symcat.frontend.tensors.views import View
from symcat.ir.index import Index, Shape, axes, position, volume
from symcat.ir.terms import count
from symcat.torch.factored import UNIT, Factored, grouped
from symcat.torch.operators.filling import like
from symcat.torch.operators.products import contraction
from symcat.torch.operators.table import row
from symcat.torch.operators.views import padded


@dataclass(frozen=True)
class _Windows:
    """Entry k of window i lies at stride·i + dilation·k − padding, along each of the last axes."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape

    @staticmethod
    def of(rank: int, *options: Any) -> "_Windows":
        each = ([integer(n, "An option of a window") for n in several(x)] for x in options)
        return _Windows(*(tuple(x * (rank // len(x))) for x in each))

    @property
    def rank(self) -> int:
        return len(self.kernel)

    def places(self, windows: Sequence[Index], entries: Sequence[Index]) -> list[Index]:
        """In the padded tensor."""
        steps = zip(self.stride, windows, self.dilation, entries, strict=True)
        return [s * i + d * k for s, i, d, k in steps]

    def counts(self, sizes: Shape) -> Shape:
        own = zip(sizes[-self.rank :], *vars(self).values(), strict=True)
        return tuple(
            (n + 2 * p - d * (k - 1) - 1) // whole(s, "A stride") + 1 for n, k, s, p, d in own
        )

    def _view(self, lead: Shape, counts: Shape) -> View:
        shape = (*lead, *counts, *self.kernel)
        at = axes(len(shape))
        places = self.places(at[len(lead) : -self.rank], at[-self.rank :])
        return View(shape, (*at[: len(lead)], *places))

    def read(self, x: Factored, counts: Shape = (), *, filler: float = 0.0) -> Factored:
        """With axes for the windows, as many as fit unless they are counted, and then their own."""
        wide = padded(x, [p for p in reversed(self.padding) for _ in range(2)], "constant", filler)
        view = self._view(wide.node.shape[: -self.rank], counts or self.counts(x.shape))
        own = ((size,) for size in view.shape[-2 * self.rank :])
        return Factored(view.of(wide.node), (*wide.groups[: -self.rank], *own))

    def added(self, windows: Factored, sizes: Shape) -> Factored:
        """The adjoint of `read`: each entry is added at its place."""
        lead, own = windows.groups[: -2 * self.rank], windows.shape[-2 * self.rank :]
        node = windows.regrouped((*lead, *((size,) for size in own))).node
        view = self._view(node.shape[: -2 * self.rank], own[: self.rank])
        kept = len(view.at) - self.rank
        shifted = (i - p for i, p in zip(view.at[kept:], self.padding, strict=True))
        view = View(view.shape, (*view.at[:kept], *shifted))
        total = indexing.added_at(filling.zeros((*view.shape[:kept], *sizes)), view, node)
        return Factored(total, (*lead, *((size,) for size in sizes)))


def _ungrouped(x: Factored, dim: int) -> Factored:
    return x.reshaped((*x.shape[:dim], volume(x.shape[dim : dim + 2]), *x.shape[dim + 2 :]))


@dataclass(frozen=True)
class _Convolution:
    """The three contractions of an input's windows, the weights and an output."""

    windows: _Windows
    groups: Any

    def _product(self, subscripts: str, *operands: Factored) -> Factored:
        rank = self.windows.rank
        return contraction(
            subscripts.replace("I", "xyz"[:rank]).replace("K", "uvw"[:rank]), *operands
        )

    def output(self, x: Factored, weight: Factored, sizes: Shape = ()) -> Factored:
        read = self.windows.read(grouped(x, 1, self.groups), sizes)
        weight = grouped(weight, 0, self.groups)
        return _ungrouped(self._product("bgcIK,gocK->bgoI", read, weight), 1)

    def input(self, y: Factored, weight: Factored, sizes: Shape) -> Factored:
        y, weight = grouped(y, 1, self.groups), grouped(weight, 0, self.groups)
        parts = self._product("bgoI,gocK->bgcIK", y, weight)
        return _ungrouped(self.windows.added(parts, sizes), 1)

    def weight(self, x: Factored, y: Factored) -> Factored:
        read = self.windows.read(grouped(x, 1, self.groups), y.shape[2:])
        return _ungrouped(self._product("bgcIK,bgoI->gocK", read, grouped(y, 1, self.groups)), 0)


@row("convolution")
def _convolution(x: Factored, weight: Factored, bias: Factored | None, *options: Any) -> Factored:
    *steps, is_transposed, extra, groups = options
    windows = _Windows.of(x.rank - 2, weight.shape[2:], *steps)
    if is_transposed:
        last = windows.places([n - 1 for n in x.shape[2:]], [k - 1 for k in windows.kernel])
        ends = zip(last, windows.padding, [*extra] * (windows.rank // len(extra)), strict=True)
        sizes = tuple(i + 1 - 2 * p + more for i, p, more in ends)
        y = _Convolution(windows, groups).input(x, weight, sizes)
    else:
        y = _Convolution(windows, groups).output(x, weight)
    return y if bias is None else y + bias.regrouped((*bias.groups, *[UNIT] * windows.rank))


@row("convolution_backward")
def _convolution_backward(d: Factored, x: Factored, weight: Factored, *options: Any) -> Any:
    _, *steps, is_transposed, _, groups, wanted = options
    own = _Convolution(_Windows.of(x.rank - 2, weight.shape[2:], *steps), groups)
    dx = (own.output if is_transposed else own.input)(d, weight, x.shape[2:]) if wanted[0] else None
    dw = (own.weight(d, x) if is_transposed else own.weight(x, d)) if wanted[1] else None
    return dx, dw, d.sum([0, *range(2, d.rank)])


def _pool(rank: int, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil: bool) -> _Windows:
    if ceil:
        raise SymcatError("Pooling with ceil_mode=True is not supported. Pad the tensor first.")
    return _Windows.of(rank, kernel, stride or kernel, padding, dilation)


def _max_pool(
    rank: int,
    x: Factored,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> tuple[Factored, ...]:
    """Each window's maximum, and its position among all entries of the pooled axes."""
    windows = _pool(rank, kernel, stride, padding, dilation, ceil_mode)
    kernel = [whole(k, "The size of a pool") for k in windows.kernel]

    def entries(number: Index) -> list[Index]:
        shares = [number // math.prod(kernel[k + 1 :]) for k in range(rank)]
        return [share % kernel[k] if k else share for k, share in enumerate(shares)]

    read = windows.read(x, filler=-math.inf)
    *at, last = axes(read.node.rank - rank + 1)
    listed = View((*read.node.shape[:-rank], volume(windows.kernel)), (*at, *entries(last)))
    best = reductions.argmax(candidates := listed.of(read.node), -1)
    places = zip(
        windows.places(at[-rank:], entries(best.var.pick(*at))), windows.padding, strict=True
    )
    sizes = x.shape[-rank:]
    place = count(position((i - p for i, p in places), sizes))
    found = made("i", best.shape, place, [best], "int", below=volume(sizes))
    return tuple(
        Factored(y, read.groups[:-rank]) for y in (reductions.greatest(candidates, -1), found)
    )


def _mean_pool(
    rank: int,
    x: Factored,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: Any = None,
) -> tuple[_Windows, Any]:
    """The windows, and what each one's sum is divided by."""
    windows = _pool(rank, kernel, stride, padding, 1, ceil_mode)
    if divisor is None and not count_include_pad:
        return windows, windows.read(like(x, 1.0)).sum([*range(-rank, 0)])
    return windows, volume(windows.kernel) if divisor is None else divisor


def _average(rank: int, x: Factored, *options: Any) -> Factored:
    windows, divisor = _mean_pool(rank, x, *options)
    return windows.read(x).sum([*range(-rank, 0)]) / divisor


def _average_backward(rank: int, d: Factored, x: Factored, *options: Any) -> Factored:
    windows, divisor = _mean_pool(rank, x, *options)
    share = d / divisor
    share = share.regrouped((*share.groups, *[UNIT] * rank))
    return windows.added(like(windows.read(x), share), x.shape[-rank:])


for _rank in (2, 3):
    row(f"max_pool{_rank}d_with_indices")(partial(_max_pool, _rank))
    row(f"avg_pool{_rank}d")(partial(_average, _rank))
    row(f"avg_pool{_rank}d_backward")(partial(_average_backward, _rank))
