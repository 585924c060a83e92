"""The entries of a tensor under a mask."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from symcat.errors import SymcatError
from symcat.frontend.tensors import entrywise, indexing, reductions
from symcat.frontend.tensors.indexing import Mask
from symcat.frontend.tensors.node import Node, made
from symcat.frontend.tensors.operands import operand
from symcat.ir.index import axes
from symcat.ir.terms import ONE


class NoSuchMethod(SymcatError, AttributeError):
    """A refusal that `hasattr` understands."""


class Selection(NDArrayOperatorsMixin):
    """`x[mask]`, whose length depends on the data. It is all of x, to be read only under the mask.

    It takes arithmetic, and can be summed or assigned through the same mask.
    """

    def __init__(self, whole: Node, mask: Mask, tensor: Callable[[Node], Any]) -> None:
        self._whole, self._mask, self._tensor = whole, mask, tensor

    def values(self, like: Node, mask: Mask) -> Node:
        """The whole array, if this selects as the mask does from one like it."""
        own, other = (
            (x.shape, m.first, m.flags.at(*axes(m.flags.rank)))
            for x, m in ((self._whole, self._mask), (like, mask))
        )
        if own != other:
            raise SymcatError(
                "x[mask] can meet only a selection by the same mask from an array of the same "
                "shape. Use np.where(mask, x, y)."
            )
        return self._whole

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        after = self._whole.rank - self._mask.first - self._mask.flags.rank
        others = [x for x in inputs if not isinstance(x, Selection)]
        is_plain = method == "__call__" and options.keys() <= {"out"} and ufunc is not np.matmul
        if not is_plain or any(operand(x).rank > after for x in others):
            raise self._refusal()
        nodes = (
            x.values(self._whole, self._mask) if isinstance(x, Selection) else x for x in inputs
        )
        result = entrywise.ufunc(entrywise.name_of(ufunc), *nodes)
        if result.shape != self._whole.shape or options.get("out", (self,))[0] is not self:
            raise self._refusal()
        if "out" in options:
            self._whole = indexing.stored(result, self._whole, result.shape)
            return self
        return Selection(result, self._mask, self._tensor)

    def sum(self) -> Any:
        flags = self._mask.spread(self._whole)
        return self._tensor(reductions.total(entrywise.where(flags, self._whole, False)))

    def mean(self) -> Any:
        ones = made("c", self._whole.shape, ONE)
        return self.sum() / Selection(ones, self._mask, self._tensor).sum()

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in (np.sum, np.mean) or len(arguments) > 1 or options:
            raise self._refusal()
        return getattr(self, function.__name__)()

    def __getattr__(self, name: str) -> Any:
        raise NoSuchMethod(str(self._refusal()))

    def _refusal(self) -> SymcatError:
        return SymcatError(
            "The length of x[mask] depends on the data, so it takes only entrywise arithmetic, "
            "sum, mean and assignment through the same mask. Use np.where(mask, x, 0)."
        )

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise self._refusal()

    __array__ = __bool__ = __len__ = __getitem__ = __setitem__ = _refuse
