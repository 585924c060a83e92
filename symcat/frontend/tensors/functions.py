"""Which of NumPy's functions tensors take, and the operation that each one is."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from symcat.errors import SymcatError
from symcat.frontend.tensors import entrywise, filling, indexing, joins, linear, reductions, views
from symcat.frontend.tensors.operands import operand

Operation = Callable[..., Any]
_FILLING = "zeros ones full empty eye tri arange array zeros_like ones_like full_like empty_like"


def _named(module: Any, names: str, home: Any = np) -> dict[Any, Operation]:
    return {getattr(home, name): getattr(module, name) for name in names.split()}


def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None or y is None:
        raise SymcatError(
            "np.where needs its three arguments here: how many places a condition has depends on "
            "the data. Assign through the mask itself, as in x[mask] = 0."
        )
    return entrywise.where(condition, x, y)


def _reshape(a: Any, shape: Any = None, *, newshape: Any = None) -> Any:
    return joins.reshape(a, newshape if shape is None else shape)


def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return indexing.along_axis(x := operand(arr), indices, axis).of(x)


# NumPy's result shares its entries with the first argument. These take a node, and give views.
VIEWS: dict[Any, Operation] = {
    **_named(views, "transpose moveaxis swapaxes flip expand_dims squeeze"),
    **_named(views, "broadcast_to diagonal split"),
    np.matrix_transpose: partial(views.swapaxes, axis1=-1, axis2=-2),
    np.flipud: partial(views.flip, axis=0),
    np.fliplr: partial(views.flip, axis=1),
    np.vsplit: partial(views.split, axis=0),
    np.hsplit: lambda ary, indices_or_sections: views.split(
        ary, indices_or_sections, min(ary.rank - 1, 1)
    ),
    np.atleast_1d: views.at_least(1),
    np.atleast_2d: views.at_least(2),
    sliding_window_view: views.sliding_window_view,
}
# It may share them or not, as they happen to lie in memory.
PERHAPS_VIEWS: dict[Any, Operation] = {np.reshape: _reshape, np.ravel: joins.ravel}
COPIES: dict[Any, Operation] = {
    **_named(entrywise, "clip"),
    **_named(filling, _FILLING),
    **_named(joins, "concatenate stack vstack hstack column_stack repeat tile roll pad"),
    **_named(joins, "tril triu diag"),
    **_named(linear, "dot inner outer vdot tensordot einsum trace"),
    **_named(linear, "inv det slogdet solve matrix_power", np.linalg),
    **_named(reductions, "mean var std cumsum cumprod argmax argmin count_nonzero diff"),
    **dict.fromkeys((np.max, np.amax), reductions.greatest),
    **dict.fromkeys((np.min, np.amin), reductions.least),
    np.sum: reductions.total,
    np.prod: reductions.product,
    np.any: reductions.some,
    np.all: reductions.every,
    np.linalg.norm: reductions.norm,
    np.where: _where,
    np.copy: entrywise.copied,
    np.astype: entrywise.astype,
    np.take: indexing.take,
    np.take_along_axis: _take_along_axis,
    np.identity: lambda n, dtype=None: filling.eye(n, dtype=dtype),
}
# Without axes, these still give an array, which can be assigned to. The others give a scalar.
ARRAYS = {np.where, np.copy, np.tensordot, *_named(filling, _FILLING)}

_signature = cache(inspect.signature)


def called(name: str, operation: Operation, arguments: Any, options: Mapping[str, Any]) -> Any:
    """An operation's result, if it takes these arguments."""
    if options.get("order", "C") in ("C", None):
        options = {key: value for key, value in options.items() if key != "order"}
    try:
        _signature(operation).bind(*arguments, **options)
    except TypeError as error:
        raise SymcatError(
            f"{name} on tensors {error}. It takes {', '.join(_signature(operation).parameters)}."
        ) from None
    return operation(*arguments, **options)
