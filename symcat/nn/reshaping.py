"""The isomorphisms between spaces of one dimension: concatenate, split and reshape."""

import itertools
from typing import Any

import numpy as np

from symcat.categories.para import Para
from symcat.categories.spaces import Space
from symcat.errors import SymcatError
from symcat.frontend.tensors.tensor import Tensor
from symcat.nn.boxes import box, tensor, tensors


def concatenate(wires: Space) -> Para:
    """Joins wires along their first axis. A scalar counts as a vector of one.

    >>> from symcat import R
    >>> concatenate(R(2) @ R @ R(3))
    Para concatenate: R(2) @ R @ R(3) -> R(6)
    """
    inputs = tensors("x", wires)
    return box("concatenate", _joined(inputs, wires).named("c"), (), inputs, "generator")


def split(wires: Space) -> Para:
    """The inverse of `concatenate(wires)`.

    >>> from symcat import R
    >>> split(R @ R(2)).I[1][0]
    x[1]
    """
    parts = tensors("x", wires)
    x = tensor("x", _joined(parts, wires).shape)
    starts = itertools.accumulate((np.atleast_1d(part).shape[0] for part in parts), initial=0)
    outputs = [
        (x[start:end] if part.ndim else x[start]).named("u")
        for part, (start, end) in zip(parts, itertools.pairwise(starts), strict=True)
    ]
    return box("split", outputs, (), x, "generator")


def _joined(parts: list[Tensor], wires: Space) -> Any:
    if len({x.shape[1:] for x in parts}) != 1:
        raise SymcatError(
            f"Wires are joined along their first axis, so there must be one or more, all alike "
            f"in their other axes. That is not so for {wires}: flatten them first."
        )
    return np.concatenate([np.atleast_1d(x) for x in parts])


def reshape(old: Any, new: Any) -> Para:
    """The same entries in another shape, with the last axis running fastest as in NumPy.

    >>> reshape(6, (2, 3)).I[0][1, 0]
    x[3]
    """
    x, like = tensor("x", old), tensor("u", new)
    return box("reshape", x.reshape(like.shape).named("u"), (), x, "generator")


def flatten(shape: Any) -> Para:
    """All entries of an array as one vector.

    >>> flatten((8, 5, 5))
    Para flatten: R(8, 5, 5) -> R(200)
    """
    x = tensor("x", shape)
    return box("flatten", x.flatten().named("u"), (), x, "generator")
