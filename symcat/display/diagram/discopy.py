"""String diagrams as DisCoPy's symmetric diagrams. Importing this module imports DisCoPy."""

from collections.abc import Iterable
from typing import Any

from discopy import monoidal, symmetric

from symcat.categories.spaces import Space
from symcat.display.diagram.wiring import Vertex, Wiring
from symcat.display.math.signatures import Strand
from symcat.display.math.text import formula


def to_discopy(diagram: Wiring) -> Any:
    """One box for each node, with its parameters' names as `data`. Parameters are not wires."""
    wires, layers = _type(diagram.dom), []
    for offset, node in diagram.layers:
        for above, box in _boxes(node):
            start = offset + above
            left, right = wires[:start], wires[start + len(box.dom) :]
            layers.append(monoidal.Layer(left, box, right))
            wires = left @ box.cod @ right
    return symmetric.Diagram(tuple(layers), _type(diagram.dom), _type(diagram.cod))


def _type(wires: Iterable[Strand]) -> Any:
    def half(wire: Space | None) -> str:
        return str(wire or Space())

    names = (half(a) if b in (None, a) else f"({half(a)}, {half(b)})" for a, b in wires)
    return symmetric.Ty(*names)


def _boxes(node: Vertex) -> list[tuple[int, Any]]:
    dom, cod = _type(node.inputs), _type(node.outputs)
    if node.kind != "permutation":
        data = [formula(name) for name in node.params] or None
        return [(0, symmetric.Box(node.name or formula(node.label), dom, cod, data=data))]
    # A bubble sort, since DisCoPy swaps two wires at a time.
    current, swaps = list(range(len(node.order))), []
    for place, source in enumerate(node.order):
        for k in range(current.index(source), place, -1):
            swaps.append((k - 1, symmetric.Swap(dom[current[k - 1]], dom[current[k]])))
            current[k - 1 : k + 1] = current[k], current[k - 1]
    return swaps
