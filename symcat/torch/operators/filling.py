"""Rows for tensors that read no other's entries."""

import math
from typing import Any

from symcat.frontend.tensors import filling
from symcat.torch.factored import Factored, each
from symcat.torch.operators.table import row


def full(size: Any, value: Any) -> Factored:
    return Factored.of(filling.full(size, Factored.of(value).node))


def like(x: Factored, value: Any) -> Factored:
    """A value that broadcasts to x, on x's own axes."""
    return each(lambda own, new: filling.full(own.shape, new), x, Factored.of(value))


row("zeros _efficientzerotensor")(lambda size: full(size, False))
row("new_zeros")(lambda x, size: full(size, False))
row("zeros_like zero")(lambda x: like(x, False))
row("ones")(lambda size: full(size, True))
row("new_ones")(lambda x, size: full(size, True))
row("ones_like")(lambda x: like(x, True))
row("full")(full)
row("new_full")(lambda x, size, value: full(size, value))
row("full_like fill.Scalar fill.Tensor copy")(lambda x, value, non_blocking=False: like(x, value))
row("scalar_tensor")(Factored.of)
row("empty.memory_format empty_strided")(lambda size, stride=(): Factored.of(filling.empty(size)))
row("new_empty new_empty_strided")(lambda x, size, stride=(): Factored.of(filling.empty(size)))
row("empty_like")(lambda x: x.holding(filling.empty(x.node.shape)))
row("eye eye.m")(lambda n, m=None: Factored.of(filling.eye(n, m, dtype=bool)))


@row("arange arange.start arange.start_step")
def _arange(*ends: Any) -> Factored:
    whole = [int(x) if isinstance(x, float) and x.is_integer() else x for x in ends]
    if all(isinstance(x, int | float) for x in whole) and not all(type(x) is int for x in whole):
        start, stop, step = (0, *whole, 1) if len(whole) == 1 else (*whole, 1)[:3]
        return Factored.of(filling.arange(math.ceil((stop - start) / step))) * step + start
    return Factored.of(filling.arange(*whole))
