"""A morphism's form as a string diagram: nodes, each applied to some adjacent wires."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from symcat.categories.learner import Learner, LearnerBox
from symcat.categories.morphism import Box, Composite, Identity, Morphism, Named, Swap, Tensor
from symcat.categories.optics.bidirectional import Bidirectional
from symcat.categories.para import Para
from symcat.categories.parametrised import ports
from symcat.display.math import signatures
from symcat.display.math.formula import Formula
from symcat.display.math.notation import Name, port_names, written
from symcat.display.math.signatures import Strand, strands
from symcat.display.math.spelling import spelt
from symcat.errors import SymcatError
from symcat.ir.terms import ZERO, Add, Mul, own_entry

VertexKind = Literal["box", "frame", "gap", "permutation", "copy", "add", "multiply"]
MOST_BOXES = 20_000
FRAMES = 3  # how deeply the images of functors are drawn within each other


@dataclass(frozen=True)
class Vertex:
    """A permutation's output k is its input `order[k]`. A frame holds the diagram `inner`.

    `rules` label the boxes on its parameter wire, the nearest first. An optimiser's `state` enters
    with the parameters.
    """

    kind: VertexKind
    inputs: tuple[Strand, ...]
    outputs: tuple[Strand, ...]
    label: Formula = ()
    params: tuple[Formula, ...] = ()
    order: tuple[int, ...] = ()
    inner: Wiring | None = None
    name: str = ""
    rules: tuple[Formula, ...] = ()
    state: tuple[Formula, ...] = ()


Placed: TypeAlias = tuple[int, Vertex]  # the number of wires above the node, and the node


@dataclass(frozen=True)
class Wiring:
    dom: tuple[Strand, ...]
    cod: tuple[Strand, ...]
    layers: tuple[Placed, ...]
    both_ways: bool


def check_size(f: Morphism) -> None:
    """Refuse, before any equation is written, a morphism that is too large to show."""
    boxes: int = f.fold(lambda _, parts: sum(parts) or 1, origins=False)
    if boxes > MOST_BOXES:
        raise SymcatError(
            f"This morphism has {boxes:,} parts, and at most {MOST_BOXES:,} can be shown. "
            "Show the blocks that it repeats instead."
        )


def port_labels(f: Morphism, port: Literal["parameter", "state", "input"]) -> list[Formula]:
    """The symbols that the morphism's equations use for its parameters or inputs."""
    if (program := getattr(f, "program", None)) is None:
        return []
    names = port_names(program)
    return [(written(names.of[var]),) for var in ports(program, port)]


def wiring(f: Morphism, depth: int | None, frames: int = FRAMES) -> Wiring:
    """The diagram, with named composites opened to `depth`, or all of them for None."""
    check_size(f)
    both_ways = isinstance(f, Learner | Bidirectional)
    params = iter(port_labels(f, "parameter") if frames == FRAMES else ())
    states = iter(port_labels(f, "state") if frames == FRAMES else ())

    def ends(g: Morphism) -> tuple[tuple[Strand, ...], tuple[Strand, ...]]:
        return strands(g.dom, both_ways=both_ways), strands(g.cod, both_ways=both_ways)

    layers: list[Placed] = []
    pending: list[tuple[Morphism | Vertex, int, int | None]] = [(f, 0, depth)]
    while pending:
        g, offset, left = pending.pop()
        if isinstance(g, Vertex):
            layers.append((offset, g))
            continue
        match g.form:
            case Identity():
                pass
            case Swap(width):
                order = (*range(width, len(g.dom)), *range(width))
                layers += _permutation(offset, ends(g)[0], order)
            case Composite((first, second)):
                pending.append((second, offset, left))
                # Equal pairs of spaces can be cut into two-way wires in different ways.
                if (given := ends(first)[1]) != (taken := ends(second)[0]):
                    pending.append(
                        (Vertex("box", given, taken, signatures.name("≅")), offset, left)
                    )
                pending.append((first, offset, left))
            case Tensor((top, bottom)):
                pending += [(bottom, offset + len(top.cod), left), (top, offset, left)]
            case Named(parts=(inner,)) if left != 0:
                pending.append((inner, offset, left and left - 1))
            case Box(origin="converted", parts=(inner,)) if _has_rules(inner) and ends(
                inner
            ) == ends(g):
                pending.append((inner, offset, left))
            case Box(origin="generator") if isinstance(g, Para) and (dots := _dots(g)) is not None:
                layers += ((offset + above, node) for above, node in dots)
            case _:
                count = sum(len(ports(box.program, "parameter")) for box in g.boxes())
                masks = (
                    written(Name(spelt(x.name)[0])) for b in g.boxes() for x in b.program.noise
                )
                own = (*itertools.islice(params, count), *((mask,) for mask in masks))
                count = sum(len(ports(box.program, "state")) for box in g.boxes())
                core, rules = _peeled(g)
                node = Vertex("box", *ends(g), signatures.expression(core, 5), own, name=str(g))
                node = replace(node, rules=rules, state=tuple(itertools.islice(states, count)))
                layers.append((offset, _framed(core, node, left, frames)))
    return Wiring(*ends(f), tuple(layers), both_ways)


def _peeled(g: Morphism) -> tuple[Morphism, tuple[Formula, ...]]:
    """A morphism without its reparametrisations, and their labels and its optimiser's."""
    rules = []
    while isinstance(g.form, Box) and g.form.origin == "reparametrise":
        g, eta = g.form.parts
        rules.append(signatures.expression(eta, 4))
    if isinstance(g.form, LearnerBox) and g.form.optimiser and ports(g.form.program, "parameter"):
        rules.append(signatures.name(g.form.optimiser))
    return g, tuple(reversed(rules))


def _has_rules(f: Morphism) -> bool:
    """Whether a morphism has a box on a parameter wire, to be seen if it is opened."""
    return any(
        box.origin == "reparametrise" or (isinstance(box, LearnerBox) and bool(box.optimiser))
        for box in f.boxes()
    )


def _framed(g: Morphism, node: Vertex, depth: int | None, frames: int) -> Vertex:
    """The image of a diagram under a functor is drawn as that diagram in a frame.

    So is a composite whose parameters pass through one box together.
    """
    if isinstance(g.form, Box) and (made := signatures.construction(g.form)):
        label, held = made[0], g.form.parts[0]
    elif node.rules and not isinstance(g.form, Box):
        label, held = (), g
    else:
        return node
    if not frames:
        return node
    inner = wiring(held, depth, frames - 1)
    if (len(inner.dom), len(inner.cod)) != (len(node.inputs), len(node.outputs)):
        return node
    if [(above, only.kind) for above, only in inner.layers] == [(0, "box")]:
        only = inner.layers[0][1]
        if (only.inputs, only.outputs) == (inner.dom, inner.cod) and not only.rules:
            return node
    return replace(node, kind="frame", label=label, inner=inner)


def _permutation(offset: int, wires: tuple[Strand, ...], order: tuple[int, ...]) -> list[Placed]:
    """A permutation without the wires that it leaves in place at either end."""
    moved = [k for k, source in enumerate(order) if k != source]
    if not moved:
        return []
    first, last = moved[0], moved[-1] + 1
    inputs, own = wires[first:last], tuple(k - first for k in order[first:last])
    node = Vertex("permutation", inputs, tuple(inputs[k] for k in own), order=own)
    return [(offset + first, node)]


def _dots(g: Para) -> list[Placed] | None:
    """A generator that only copies, drops, adds or multiplies whole wires, as dots on them."""
    program = g.program
    if ports(program, "parameter"):
        return None
    position = {own_entry(var): k for k, var in enumerate(program.inputs)}
    results: list[tuple[VertexKind, list[int]]] = []
    for var in program.outputs:
        body = program.definition(var)
        operands = body.children if isinstance(body, Add | Mul) else () if body is ZERO else (body,)
        if any(x not in position or x.reads[0].shape != var.shape for x in operands):
            return None
        results.append(
            ("multiply" if isinstance(body, Mul) else "add", [position[x] for x in operands])
        )
    return list(_copy_then_combine(strands(g.dom), strands(g.cod), results))


def _copy_then_combine(
    dom: tuple[Strand, ...], cod: tuple[Strand, ...], results: list[tuple[VertexKind, list[int]]]
) -> Iterator[Placed]:
    uses = [source for _, sources in results for source in sources]
    copies = sorted(range(len(uses)), key=uses.__getitem__)
    offset = 0
    for k, wire in enumerate(dom):
        if (count := uses.count(k)) != 1:
            name = "copy" if count else "discard"
            yield offset, Vertex("copy", (wire,), (wire,) * count, name=name)
        offset += count
    order = tuple(sorted(range(len(uses)), key=copies.__getitem__))
    yield from _permutation(0, tuple(dom[uses[k]] for k in copies), order)
    for offset, (wire, (kind, sources)) in enumerate(zip(cod, results, strict=True)):
        if len(sources) != 1:
            name = kind if sources else "zero"
            yield offset, Vertex(kind, (wire,) * len(sources), (wire,), name=name)


Column: TypeAlias = list[Vertex | Strand]


def outputs(column: Column) -> list[Strand]:
    return [wire for c in column for wire in (c.outputs if isinstance(c, Vertex) else [c])]


def columns(diagram: Wiring) -> list[Column]:
    """The nodes slid as far left as they go, so that parallel ones stand one above another."""
    result: list[Column] = []
    for offset, node in diagram.layers:
        places, width = [], len(node.inputs)
        for column in reversed(result):
            if (found := _clear(column, offset, width)) is None:
                break
            places.append((column, found[0]))
            offset = found[1]
        if not places:
            result.append([*(outputs(result[-1]) if result else diagram.dom)])
            places.append((result[-1], offset))
        for column, cell in places:
            column[cell : cell + width] = [node] if column is places[-1][0] else node.outputs
    return result


def _clear(column: Column, offset: int, width: int) -> tuple[int, int] | None:
    """If these outputs of a column are bare wires: the first one's cell, and its input's offset."""
    given = taken = 0
    for position in range(len(column) + 1):
        run = column[position : position + width]
        if given == offset and len(run) == width and not any(isinstance(c, Vertex) for c in run):
            return position, taken
        if given > offset or position == len(column):
            break
        cell = column[position]
        given += len(cell.outputs) if isinstance(cell, Vertex) else 1
        taken += len(cell.inputs) if isinstance(cell, Vertex) else 1
    return None
