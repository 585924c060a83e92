"""A network from an acyclic graph with an activation at each vertex (the thesis's Definition 8)."""

import graphlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from symcat.categories.para import Para
from symcat.errors import SymcatError
from symcat.frontend.tensors.tensor import Tensor
from symcat.nn.boxes import box, tensor


def graph(
    edges: Iterable[tuple[Hashable, Hashable]],
    activations: Any = None,
    *,
    inputs: Sequence[Hashable] | None = None,
    outputs: Sequence[Hashable] | None = None,
) -> Para:
    """Each edge (from, to) has a weight, and each other vertex activates the sum that reaches it.

    `activations` is one function, or a dict by vertex; None means no activation. Inputs default to
    the vertices that no edge enters and outputs to those that none leaves, in order of mention.
    The parameters are the weights, in the order of the edges. Every wire is a scalar.

    >>> import sympy as sp
    >>> graph([("x", "h"), ("h", "y"), ("x", "y")], {"h": sp.tanh, "y": None}).I
    (w2*tanh(w1*x) + w3*x,)
    """
    pairs, inputs, outputs = _checked(edges, inputs, outputs)
    vertices = list(dict.fromkeys([*(v for pair in pairs for v in pair), *(inputs or ())]))
    weights = [tensor(f"w{k}", ()) for k in range(1, len(pairs) + 1)]
    entering: dict[Hashable, list[tuple[Hashable, Tensor]]] = {vertex: [] for vertex in vertices}
    for (start, end), weight in zip(pairs, weights, strict=True):
        entering[end].append((start, weight))
    sources, left = [v for v in vertices if not entering[v]], {start for start, _ in pairs}
    inputs = sources if inputs is None else inputs
    outputs = [v for v in vertices if v not in left] if outputs is None else outputs
    if len(inputs) != len(sources) or set(inputs) != set(sources):
        raise SymcatError(f"The inputs must be the vertices that no edge enters: {sources}.")
    if missing := [vertex for vertex in outputs if vertex not in entering]:
        raise SymcatError(f"The output {missing[0]!r} is not a vertex of any edge.")
    functions = _by_vertex(activations, [v for v in vertices if entering[v]])

    values = {v: tensor(_name(v, "x"), ()) for v in inputs}
    for vertex in _in_order({v: [start for start, _ in entering[v]] for v in vertices}):
        if entering[vertex]:
            first, *rest = (w * values[start] for start, w in entering[vertex])
            z, function = sum(rest, first).named("z"), functions[vertex]
            values[vertex] = z if function is None else z.map(function).named("h")
    return box("graph", [values[v] for v in outputs], weights, [values[v] for v in inputs])


def _checked(edges: Any, *ends: Any) -> tuple[Any, ...]:
    try:
        pairs = tuple((start, end) for start, end in edges)
        hash(checked := (pairs, *(None if end is None else tuple(end) for end in ends)))
    except (TypeError, ValueError):
        raise SymcatError(
            'Edges must be pairs of names, as in [("x", "h"), ("h", "y")], and inputs and outputs '
            "must be lists of names."
        ) from None
    return checked


def _by_vertex(activations: Any, inner: list[Hashable]) -> Mapping[Hashable, Any]:
    if not isinstance(activations, Mapping):
        return dict.fromkeys(inner, activations)
    if odd := sorted(set(inner).symmetric_difference(activations), key=repr):
        raise SymcatError(
            f"Give an activation, or None, for just the vertices that an edge enters. "
            f"{odd[0]!r} {'needs one' if odd[0] in inner else 'is not among them'}."
        )
    return activations


def _in_order(predecessors: Mapping[Hashable, list[Hashable]]) -> list[Hashable]:
    try:
        return list(graphlib.TopologicalSorter(predecessors).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise SymcatError(f"The graph has the cycle {cycle}. For recurrence, use scan.") from None


def _name(vertex: Hashable, otherwise: str) -> str:
    return vertex if isinstance(vertex, str) and vertex.isidentifier() else otherwise
