"""Functions that are met whole, before PyTorch would unroll them, fix their sizes or hide them."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, redispatch_function, resolve_name
from torch.utils._pytree import tree_leaves

from symcat.torch.operators.recurrent import layers

_RECURRENT = {getattr(torch, name): name for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")}
# These call back into Python, where more such functions may be met.
_OUTER = (
    torch.autograd.grad,
    torch.autograd.backward,
    torch.Tensor.backward,
    torch.nn.functional.multi_head_attention_forward,
)
_BEHIND = {
    **dict.fromkeys(
        (
            torch.Tensor.numpy,
            torch.Tensor.__array__,
            torch.Tensor.data_ptr,
            torch.Tensor.__dlpack__,
        ),
        "It hands a tensor to NumPy or to a native kernel, whose code cannot be read. Check a "
        "version that is written in PyTorch's own operators.",
    ),
    torch.Tensor.data.__set__: "Assigning to .data is hidden from the tracer. Use copy_.",
}


class Composites(TorchFunctionMode):
    def __init__(self, refused: Callable[[str, str], Exception]) -> None:
        super().__init__()
        self._refused = refused

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = kwargs or {}
        if func in _BEHIND:
            raise self._refused(_BEHIND[func], resolve_name(func) or func.__name__)
        if func in _OUTER:
            with self:
                return redispatch_function(func, types, args, options)
        if func is torch.nn.functional.scaled_dot_product_attention:
            return _attention(*args, **options)
        if func is torch.nn.functional.one_hot:
            return _one_hot(*args, **options)
        if func in _RECURRENT and not options and isinstance(args[3], bool):
            # Where autograd is to follow a layer, it is left to be unrolled.
            is_followed = any(x.requires_grad for x in tree_leaves(args[:3]))
            if not (is_followed and torch.is_grad_enabled()):
                return layers(_RECURRENT[func], *args)
        return func(*args, **options)


def _one_hot(tensor: Any, num_classes: Any = -1) -> Any:
    count = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return (tensor[..., None] == torch.arange(count)).long()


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
    """PyTorch's own plain version would fix the width, by taking its root as a float."""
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
