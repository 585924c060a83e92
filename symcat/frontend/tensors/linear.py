"""Products of arrays, all of them one contraction; and inverses and determinants."""

import string
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from symcat.errors import SymcatError
from symcat.frontend.tensors import joins, reductions, views
from symcat.frontend.tensors.entrywise import astype, copied
from symcat.frontend.tensors.node import (
    Node,
    check_meaning,
    differing,
    flagged,
    is_one,
    made,
    shown,
    widest,
)
from symcat.frontend.tensors.operands import axes_of, finite, several, whole
from symcat.ir.deltas import summed_over
from symcat.ir.index import Index, axes, fresh
from symcat.ir.terms import Matrix, Slice, mul

Labels = Sequence[Hashable]


def contracted(
    operation: str, nodes: Sequence[Node], labels: Sequence[Labels], result: Labels
) -> Node:
    """Einstein's sum. A label's sizes agree or are 1, and a label `("strict", k)`'s just agree."""
    sizes: dict[Hashable, Index] = {}
    for node, own in zip(nodes, labels, strict=True):
        for label, size in zip(own, node.shape, strict=True):
            known = sizes.setdefault(label, size)
            may_spread = not isinstance(label, tuple) and list(own).count(label) == 1
            if known != size and not (may_spread and (is_one(known) or is_one(size))):
                raise SymcatError(
                    f"{operation} cannot join the shapes "
                    f"{' and '.join(shown(x.shape) for x in nodes)}: {differing(known, size)} "
                    "Check the order of the operands, and whether one needs a transpose."
                )
            sizes[label] = size if is_one(known) else known
    summed = {label: fresh() for label in sizes if label not in result}
    at = dict(zip(result, axes(len(result)), strict=True))
    at |= {label: Index.of(letter) for label, letter in summed.items()}
    factors = (
        node.at(
            *(at[x] if sizes[x] == n else Index() for x, n in zip(own, node.shape, strict=True))
        )
        for node, own in zip(nodes, labels, strict=True)
    )
    body = summed_over([(letter, sizes[x]) for x, letter in summed.items()], mul(*factors))
    if summed:
        check_meaning(operation, *nodes)
    shape, kind = [sizes[label] for label in result], widest(nodes)
    total = made("s" if summed else "u", shape, body, nodes, widest(nodes, "int"))
    return astype(total, bool) if kind == "bool" else flagged(total, nodes)


def matmul(a: Any, b: Any) -> Node:
    x, y = finite(a, "@"), finite(b, "@")
    if not (x.rank and y.rank):
        raise SymcatError("@ does not take a scalar. Multiply with * instead.")
    rows, columns, inner = ["i"] * (x.rank > 1), ["j"] * (y.rank > 1), ("strict", 0)
    left, right = ([*range(2 - z.rank, 0)] for z in (x, y))
    labels = [[*left, *rows, inner], [*right, inner, *columns]]
    return contracted("@", [x, y], labels, [*max(left, right, key=len), *rows, *columns])


def tensordot(a: Any, b: Any, axes: Any = 2) -> Node:
    x, y = finite(a, "A product"), finite(b, "A product")
    if not isinstance(axes, tuple | list):
        axes = [*range(-whole(axes, "The number of axes"), 0)], [*range(axes)]
    if len(axes) != 2 or len(several(axes[0])) != len(several(axes[1])):
        raise SymcatError("np.tensordot needs as many axes of each operand.")
    labels: list[list[Hashable]] = []
    for side, z, own in zip("ab", (x, y), axes, strict=True):
        along = axes_of(own, z.rank)
        labels.append(
            [("strict", along.index(k)) if k in along else f"{side}{k}" for k in range(z.rank)]
        )
    result = [label for own in labels for label in own if isinstance(label, str)]
    return contracted("np.dot", [x, y], labels, result)


def dot(a: Any, b: Any) -> Node:
    x, y = finite(a, "np.dot"), finite(b, "np.dot")
    return tensordot(x, y, (-1, max(y.rank - 2, 0)) if x.rank and y.rank else 0)


def inner(a: Any, b: Any) -> Node:
    x, y = finite(a, "np.inner"), finite(b, "np.inner")
    return tensordot(x, y, (-1, -1) if x.rank and y.rank else 0)


def outer(a: Any, b: Any) -> Node:
    return tensordot(_flat(a), _flat(b), 0)


def vdot(a: Any, b: Any) -> Node:
    x, y = finite(a, "np.vdot"), finite(b, "np.vdot")
    return tensordot(x, y, x.rank) if x.shape == y.shape else dot(_flat(x), _flat(y))


def _flat(a: Any) -> Node:
    x = finite(a, "A product")
    return x if x.rank == 1 else joins.ravel(x)


def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Node:
    x = finite(a, "np.trace")
    return reductions.total(views.diagonal(x, offset, axis1, axis2).of(x), -1)


def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Node:
    if not isinstance(subscripts, str):
        raise SymcatError('np.einsum takes its subscripts as text here, as in "ij,jk->ik".')
    nodes = [finite(x, "np.einsum") for x in operands]
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    words = given.split(",")
    if len(words) != len(nodes):
        raise SymcatError(f"np.einsum has {len(words)} subscripts for {len(nodes)} operands.")
    labels = [_labels(word, x.rank) for word, x in zip(words, nodes, strict=True)]
    every = [label for own in labels for label in own]
    spread = len({label for label in every if isinstance(label, int)})
    if not arrow:
        wanted = "..." + "".join(sorted(x for x in given if x.isalpha() and given.count(x) == 1))
    result = _labels(wanted, spread + len(wanted.replace("...", "")))
    if len(set(result)) < len(result) or not {*result} <= {*every}:
        raise SymcatError("The result of np.einsum must use its operands' letters, each once.")
    return contracted("np.einsum", nodes, labels, result)


def _labels(word: str, rank: int) -> list[Hashable]:
    """A word's letters, with the axes under an ellipsis numbered from their end."""
    before, dots, after = word.partition("...")
    hidden = rank - len(before + after)
    if hidden < 0 or (hidden and not dots) or not {*before, *after} <= {*string.ascii_letters}:
        raise SymcatError(f"The subscripts {word!r} of np.einsum do not fit {rank} axes.")
    return [*before, *range(-hidden, 0), *after]


def _function(function: Any, a: Any) -> Node:
    x = finite(a, "np.linalg")
    if x.rank < 2 or x.shape[-1] != x.shape[-2]:
        raise SymcatError(
            f"np.linalg needs square matrices, but the shape is {shown(x.shape)}. Use one size "
            "for both of the last axes."
        )
    x = x if x.kind == "float" else astype(x, float)
    shape = x.shape if function == "inverse" else x.shape[:-2]
    at = axes(len(shape))
    body = Matrix(function, Slice(x.var, at[: x.rank - 2]), at[x.rank - 2 :])
    return made("Y" if function == "inverse" else "u", shape, body, [x])


def inv(a: Any) -> Node:
    return _function("inverse", a)


def det(a: Any) -> Node:
    return _function("det", a)


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def slogdet(a: Any) -> SlogdetResult:
    return SlogdetResult(_function("sign", a), _function("logdet", a))


def solve(a: Any, b: Any) -> Node:
    return matmul(inv(a), b)


def matrix_power(a: Any, n: Any) -> Node:
    x, count = finite(a, "np.linalg.matrix_power"), whole(n, "The power of a matrix")
    if count < 0:
        return matrix_power(inv(x), -count)
    if count == 0 or x.rank < 2 or x.shape[-1] != x.shape[-2]:
        raise SymcatError("matrix_power takes square matrices, and a power other than 0.")
    if count == 1:
        return copied(x)
    half = matrix_power(matmul(x, x), count // 2)
    return matmul(half, x) if count % 2 else half
