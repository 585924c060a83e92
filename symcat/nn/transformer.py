"""The layers of a transformer: embedding, attention, residual connections and dropout."""

from typing import Any

import numpy as np
import sympy as sp

from symcat.categories.para import Para
from symcat.categories.spaces import R
from symcat.errors import SymcatError
from symcat.frontend.sympy.floats import setting
from symcat.frontend.sympy.numerals import read_size, write_index
from symcat.frontend.tensors.declaring import arange
from symcat.ir.noise import drawn
from symcat.nn.boxes import box, tensor
from symcat.nn.generators import add, copy


def embedding(vocabulary: Any, width: Any, steps: Any) -> Para:
    """The rows of a table (vocabulary, width) that `steps` integers name.

    >>> embedding(100, 8, 5)
    Para embedding(100, 8, 5): range(100)(5) -> R(5, 8)
    """
    E, t = tensor("E", (vocabulary, width)), tensor("t", steps, below=vocabulary)
    return box("embedding", E[t].named("e"), E, t).named("embedding", vocabulary, width, steps)


def attention(steps: Any, width: Any, heads: Any, *, causal: bool = False) -> Para:
    """Self-attention on R(steps, width). With `causal`, no step reads a later one.

    W_q, W_k, W_v and W_o are each (width, width), as [out, in]. Each head has a contiguous slice of
    the width, as in PyTorch, so a symbolic width is written as a multiple of `heads`.

    >>> import symcat as sc
    >>> T, h, k = sc.sizes("T h k")
    >>> attention(T, h * k, h).params
    (W_q, W_k, W_v, W_o)
    """
    steps, width, heads = (write_index(read_size(n)) for n in (steps, width, heads))
    if not (size := sp.cancel(width / heads)).is_polynomial() or sp.denom(size) != 1:
        raise SymcatError(
            f"{heads} heads do not divide the width {width}. Make the width a multiple of the "
            "heads: if it is symbolic, a product such as heads * k."
        )
    if not isinstance(causal, bool | np.bool_):
        raise SymcatError(f"causal must be True or False, not {causal!r:.60}.")
    x, W = tensor("x", (steps, width)), [tensor(f"W_{c}", (width, width)) for c in "qkvo"]
    Q, K, V = (
        (x @ weights.T).named(name).reshape(steps, heads, size)
        for weights, name in zip(W, "QKV", strict=False)
    )
    S = (np.einsum("thk,shk->hts", Q, K) / sp.sqrt(size)).named("S")
    A = np.where(arange(steps)[:, None] >= arange(steps), np.exp(S), 0) if causal else np.exp(S)
    P = (A / A.sum(axis=-1).named("Z")[..., None]).named("P")
    O = np.einsum("hts,shk->thk", P, V).reshape(steps, width).named("O")
    return box("attention", (O @ W[3].T).named("z"), W, x).named("attention", steps, width, heads)


def residual(f: Para) -> Para:
    """x + f(x).

    >>> from symcat import nn
    >>> residual(nn.scalar()).I
    (p*x + x,)
    """
    if not isinstance(f, Para):
        raise SymcatError(f"residual takes a Para, not {f!r:.60}.")
    if f.dom != f.cod:
        raise SymcatError(
            f"Cannot add the output of {f}, which is {f.cod}, to its input, which is {f.dom}. "
            "End it with a layer that gives the input's shape."
        )
    return copy(f.dom) >> f.dom @ f >> add(f.dom)


def dropout(rate: Any, shape: Any) -> Para:
    """ξ x / (1 − rate), where each entry of the mask ξ is 0 with the chance `rate`, and else 1.

    A law is decided for every mask. `fit` draws the masks, and a model's other methods use none.

    >>> layer = dropout(0.2, R)
    >>> layer.I, layer.noise, layer.params
    ((5*xi*x/4,), (xi,), ())
    """
    x, keep = tensor("x", shape), 1 - setting(rate, "The rate of dropout", below=1)
    if keep == 1:
        return Para.id(R(*x.shape)).named("dropout")
    mask = tensor("xi", x.shape, below=2)
    program = box("dropout", (mask * x / keep).named("u"), inputs=[x, mask]).program
    chance = Para(keep).program
    if len(chance.steps) > 1 or chance.outputs[0].shape:
        raise SymcatError(f"The rate of dropout must be a number or a symbol, not {rate!s:.60}.")
    return Para.box(
        "dropout", drawn(program, program.inputs[1], chance.definition(*chance.outputs))
    )
