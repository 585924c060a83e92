"""Functions that are met whole, before PyTorch would unroll them, fix their sizes or hide them."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode, redispatch_function, resolve_name
from torch.utils._pytree import tree_leaves

from symcat.torch.operators.recurrent import layers

# These call back into Python, where more such functions may be met.
_OUTER = (
    torch.autograd.grad,
    torch.autograd.backward,
    torch.Tensor.backward,
    functional.multi_head_attention_forward,
)
_HIDDEN = {
    **dict.fromkeys(
        (getattr(torch.Tensor, name) for name in ("numpy", "__array__", "data_ptr", "__dlpack__")),
        "It hands a tensor to NumPy or to a native kernel, whose code cannot be read. Check a "
        "version that is written in PyTorch's own operators.",
    ),
    torch.Tensor.data.__set__: "Assigning to .data is hidden from the tracer. Use copy_.",
}
# Each takes its function's arguments, under their names. NotImplemented leaves it to PyTorch.
_REWRITTEN: dict[Any, Callable[..., Any]] = {}
_ALIASES = {"x": "input", "x1": "input", "a": "input", "axis": "dim"}  # PyTorch takes NumPy's too


class Composites(TorchFunctionMode):
    def __init__(self, refused: Callable[[str, str], Exception]) -> None:
        super().__init__()
        self._refused = refused

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if func in _HIDDEN:
            raise self._refused(_HIDDEN[func], resolve_name(func) or func.__name__)
        if func in _OUTER:
            with self:
                return redispatch_function(func, types, args, options)
        if func in _REWRITTEN:
            named = {_ALIASES.get(name, name): x for name, x in options.items()}
            if (result := _REWRITTEN[func](*args, **named)) is not NotImplemented:
                return result
        return func(*args, **options)


def _instead_of(*functions: Any) -> Callable[[Any], None]:
    return lambda own: _REWRITTEN.update(dict.fromkeys(functions, own))


def _recurrent(kind: str, *arguments: Any, **options: Any) -> Any:
    """A layer that autograd is to follow, or whose sequences are packed, is unrolled."""
    is_followed = any(x.requires_grad for x in tree_leaves(arguments[:3]))
    if options or not isinstance(arguments[3], bool) or (is_followed and torch.is_grad_enabled()):
        return NotImplemented
    return layers(kind, *arguments)


for _kind in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
    _instead_of(getattr(torch, _kind))(functools.partial(_recurrent, _kind))


@_instead_of(
    *(
        getattr(home, name)
        for home in (torch, functional)
        for name in dir(home)
        if re.fullmatch(r"(feature_)?(alpha_)?dropout(\dd)?", name)
    )
)
def _dropout(input: Any, p: float, train: Any = None, **options: Any) -> Any:
    """One that is off gives the tensor itself, where its decomposition gives a copy."""
    return NotImplemented if p and options.get("training", train) else input


@_instead_of(torch.Tensor.fill_diagonal_)
def _fill_diagonal(x: Any, fill_value: Any, wrap: bool = False) -> Any:
    if x.ndim != 2 or wrap:
        return NotImplemented
    x.diagonal().fill_(fill_value)
    return x


# PyTorch's own versions of the rest would fix a size.


@_instead_of(torch.tensor, torch.as_tensor)
def _tensor(data: Any, **options: Any) -> Any:
    if not isinstance(data, torch.SymInt | torch.SymFloat):
        return NotImplemented
    usual = torch.int64 if isinstance(data, torch.SymInt) else torch.get_default_dtype()
    return torch.full((), data, **{**options, "dtype": options.get("dtype") or usual})


@_instead_of(functional.one_hot)
def _one_hot(input: Any, num_classes: Any = -1) -> Any:
    count = int(input.max()) + 1 if num_classes == -1 else num_classes
    return torch.eye(count, dtype=torch.int64)[input]


@_instead_of(torch.take_along_dim, torch.Tensor.take_along_dim)
def _take_along(input: Any, indices: Any, dim: int | None = None, **options: Any) -> Any:
    if dim is None or options:
        return NotImplemented
    rest = torch.broadcast_shapes(*(x.narrow(dim, 0, 1).shape for x in (input, indices)))
    shape = [-1 if k == dim % input.ndim else n for k, n in enumerate(rest)]
    return input.expand(shape).gather(dim, indices.expand(shape))


@_instead_of(functional.max_pool1d)
def _max_pool(input: Any, *arguments: Any, **options: Any) -> Any:
    return functional.max_pool1d_with_indices(input, *arguments, **options)[0]


@_instead_of(functional.scaled_dot_product_attention)
def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Any:
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.mT
    if scale is None:
        scores = scores / scores.new_full((), query.shape[-1]).sqrt()
    else:
        scores = scores * scale
    if attn_mask is not None and attn_mask.dtype != torch.bool:
        scores = scores + attn_mask
    elif attn_mask is not None:
        scores = torch.where(attn_mask, scores, -math.inf)
    if is_causal:
        is_past = scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril()
        scores = torch.where(is_past, scores, -math.inf)
    return torch.dropout(scores.softmax(-1), dropout_p, train=True) @ value
