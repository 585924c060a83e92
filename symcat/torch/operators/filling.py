"""Rows for tensors that read no other's entries."""

import math
from collections.abc import Callable
from typing import Any

from symcat.frontend.tensors import filling
from symcat.torch.factored import Factored, each
from symcat.torch.operators.table import row


def full(size: Any, value: Any) -> Factored:
    return Factored.of(filling.full(size, Factored.of(value).node))


def like(x: Factored, value: Any) -> Factored:
    """A value that broadcasts to x, on x's own axes."""
    return each(lambda own, new: filling.full(own.shape, new), x, Factored.of(value))


def _constant(name: str, value: Callable[[], Any]) -> None:
    row(name)(lambda size: full(size, value()))
    row(f"new_{name}")(lambda x, size: full(size, value()))
    row(f"{name}_like")(lambda x: like(x, value()))


_constant("zeros", lambda: False)
_constant("ones", lambda: True)
row("full")(full)
row("new_full")(lambda x, size, value: full(size, value))
row("full_like fill.Scalar fill.Tensor copy")(lambda x, value, non_blocking=False: like(x, value))
row("_efficientzerotensor")(lambda size: full(size, False))
row("zero")(lambda x: like(x, False))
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
