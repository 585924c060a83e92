"""Laying out a string diagram from left to right.

Wires stay level and bend only at dots and crossings. Parameters enter from above. In a learner or
an optic each wire has a second lane that runs backwards, and updates leave upwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from symcat.categories.morphism import Morphism
from symcat.categories.spaces import R
from symcat.display.diagram.picture import (
    Arrowhead,
    Caption,
    Disc,
    Ink,
    Mark,
    Picture,
    Rectangle,
    Stroke,
    extent,
    moved,
)
from symcat.display.diagram.spacing import Spacing
from symcat.display.diagram.wiring import (
    Column,
    Vertex,
    Wiring,
    columns,
    outputs,
    port_labels,
    wiring,
)
from symcat.display.math import signatures
from symcat.display.math.formula import DOTS, Formula, Glyph, joined
from symcat.display.math.signatures import Strand
from symcat.display.math.text import formula

LANE = 4.5  # from a two-way wire's middle to each lane
STUB = 36.0  # the room above a box for its parameters
HEADING = 16  # the room in a frame for its functor's name
MARGIN = 18  # between a frame and what it holds
SMALL = 12  # the size of labels on wires
MOST_WIRES, MOST_CELLS = 48, 1500


@dataclass
class _Cell:
    """A node, with the heights of its edges and its wires as unknowns."""

    node: Vertex
    top: int
    bottom: int
    inputs: list[int]
    outputs: list[int]
    inner: _Drawing | None


@dataclass(frozen=True)
class _Drawing:
    picture: Picture
    dom: list[float]
    cod: list[float]


def picture(
    f: Morphism, depth: int | None, most_columns: int, like: Morphism | None = None
) -> Picture:
    """The diagram of a morphism, with its middle left out if it has too many columns.

    Its inputs are named as those of `like`, if that is given.
    """
    diagram = wiring(f, depth)
    names = port_labels(like or f, "input")
    if len(names) != len(diagram.dom) or len(diagram.dom) > MOST_WIRES:
        names = []
    drawing = _Sheet(diagram, most_columns).draw(names, labelled=True)
    description = f"String diagram of {formula(signatures.signature(f))}"
    return replace(drawing.picture, description=description)


def _abridged(diagram: Wiring, most: int) -> tuple[Wiring, list[Column], int]:
    """The columns to draw, and how many nodes they leave out."""
    widths = itertools.accumulate(
        (len(node.outputs) - len(node.inputs) for _, node in diagram.layers),
        initial=len(diagram.dom),
    )
    if max(widths) > MOST_WIRES:
        dom, cod = diagram.dom[:MOST_WIRES], diagram.cod[:MOST_WIRES]
        text = f"{len(diagram.dom)} wires in, {len(diagram.cod)} out"
        node = Vertex("gap", dom[:4], cod[:4], (Glyph("word", text),))
        stand_in = replace(diagram, dom=node.inputs, cod=node.outputs, layers=())
        return stand_in, [[node]], len(diagram.layers)
    every = columns(diagram)
    most = max(2, min(most, MOST_CELLS // max([1, *map(len, every)])))
    if len(every) <= most + 1:
        return diagram, every, 0
    first, middle, last = every[: most // 2], every[most // 2 : -(most // 2)], every[-(most // 2) :]
    hidden = sum(isinstance(cell, Vertex) for column in middle for cell in column)
    more = (DOTS, Glyph("word", f" {hidden} more "), DOTS)
    gap = Vertex("gap", tuple(outputs(first[-1])), tuple(outputs(middle[-1])), more)
    return diagram, [*first, [gap], *last], hidden


class _Sheet:
    def __init__(self, diagram: Wiring, most_columns: int) -> None:
        self._diagram, self._columns, self._hidden = _abridged(diagram, most_columns)
        self._most, self._spacing = most_columns, Spacing()
        self._lane = LANE * diagram.both_ways
        self._shapes: list[Mark] = []
        self._dom = wires = self._new_wires(len(self._diagram.dom))
        self._cells: list[list[_Cell]] = []
        for column in self._columns:
            cells, wires = self._place(column, wires)
            self._cells.append(cells)
        self._cod, self._y = wires, self._spacing.solve()
        for cell in itertools.chain(*self._cells):
            # Where there is room to spare, a box stays just as tall as its wires need.
            if not cell.inner and (heights := [self._y[k] for k in cell.inputs + cell.outputs]):
                self._y[cell.top] = min(heights) - self._pad(cell.node)
                self._y[cell.bottom] = max(heights) + self._pad(cell.node)

    def _pad(self, node: Vertex) -> float:
        return self._lane + (14 if node.kind in ("box", "gap", "frame") else 7)

    def _new_wires(self, count: int) -> list[int]:
        wires = [self._spacing.new() for _ in range(count)]
        self._keep_apart(wires)
        return wires

    def _keep_apart(self, wires: Sequence[int]) -> None:
        for upper, lower in itertools.pairwise(wires):
            self._spacing.apart(upper, lower, 24 + 2 * self._lane)

    def _place(self, column: Column, wires: list[int]) -> tuple[list[_Cell], list[int]]:
        """State the distances within one column. Gives its cells and its outgoing wires."""
        incoming, cells, outgoing = iter(wires), [], []
        last: tuple[int, float] | None = None
        for item in column:
            if isinstance(item, Vertex):
                cell = self._cell(item, list(itertools.islice(incoming, len(item.inputs))))
                top, bottom, above, below = cell.top, cell.bottom, STUB * bool(item.params), 0.0
                cells.append(cell)
                outgoing += cell.outputs
            else:
                top = bottom = next(incoming)
                above, below = self._lane, self._lane
                outgoing.append(top)
            if last:
                self._spacing.apart(last[0], top, last[1] + 10 + above)
            last = bottom, below
        self._keep_apart(outgoing)
        return cells, outgoing

    def _cell(self, node: Vertex, inputs: list[int]) -> _Cell:
        spacing = self._spacing
        inner = _Sheet(node.inner, self._most).draw([], labelled=False) if node.inner else None
        level = len(inputs) == len(node.outputs) and not inner
        leaving = inputs if level else self._new_wires(len(node.outputs))
        top, bottom = spacing.new(), spacing.new()
        pad = self._pad(node)
        spacing.apart(top, bottom, inner.picture.height + HEADING + 6 if inner else 2 * pad)
        for side in filter(None, (inputs, leaving)):
            spacing.apart(top, side[0], pad)
            spacing.apart(side[-1], bottom, pad)
        if inner:
            self._hidden += inner.picture.hidden
            for wire, height in zip(inputs + leaving, inner.dom + inner.cod, strict=False):
                spacing.prefer([top], [wire], HEADING + height)
        elif inputs and leaving and not level:
            spacing.prefer([inputs[0], inputs[-1]], [leaving[0], leaving[-1]])
        return _Cell(node, top, bottom, inputs, leaving, inner)

    def draw(self, names: Sequence[Formula], *, labelled: bool) -> _Drawing:
        y, shapes, dom = self._y, self._shapes, self._diagram.dom
        x = max([0, *(extent(name, 14) + 8 for name in names)])
        for name, wire in zip(names, self._dom, strict=False):
            shapes.append(Caption((x - 6, y[wire] + 4), name, anchor=1))
        # Where each open wire began, and what it carries.
        begun = {wire: (x, strand) for wire, strand in zip(self._dom, dom, strict=True)}
        x = self._gap(x, list(zip(self._dom, dom, strict=True)) * labelled, 22 * labelled)
        for number, cells in enumerate(self._cells, 1):
            room = max(max(self._width(cell), extent(_stub(cell.node), SMALL)) for cell in cells)
            changed = []
            for cell in cells:
                left = x + (room - self._width(cell)) / 2
                right = left + self._width(cell)
                for wire in cell.inputs:
                    self._run(*begun.pop(wire), left, y[wire])
                for wire, strand in zip(cell.outputs, cell.node.outputs, strict=True):
                    begun[wire] = right, strand
                    changed += [(wire, strand)] * (strand not in cell.node.inputs)
                shapes += self._node(cell, left, right)
            x += room
            if number < len(self._cells):
                x = self._gap(x, changed, 24 if self._lane else 12)
        ends = list(zip(self._cod, self._diagram.cod, strict=True))
        x = self._gap(x, ends * (labelled and bool(self._cells)), 22 * labelled or 30 * (x == 0))
        for wire in self._cod:
            self._run(*begun.pop(wire), x, y[wire])

        tops = [y[cell.top] - STUB * bool(cell.node.params) for c in self._cells for cell in c]
        tops += (shape.start[1] - 14 for shape in shapes if isinstance(shape, Caption))
        start = min([*tops, -self._lane]) - 4
        height = max([0, *y]) + self._lane + 8 - start
        placed = tuple(moved(shape, 0, -start) for shape in shapes)
        at = [[y[wire] - start for wire in end] for end in (self._dom, self._cod)]
        return _Drawing(Picture(x, height, placed, hidden=self._hidden), *at)

    def _gap(self, x: float, wires: Sequence[tuple[int, Strand]], least: float) -> float:
        """Leave room between columns, and write there what these wires carry."""
        labels = [(wire, text) for wire, strand in wires if (text := _carried(strand))]
        room = max([least, *(extent(text, SMALL) + 12 for _, text in labels)])
        for wire, text in labels:
            at = (x + room / 2, self._y[wire] - self._lane - 6)
            self._shapes.append(Caption(at, text, SMALL, "quiet"))
        return x + room

    def _lanes(self, strand: Strand) -> Iterator[tuple[float, Ink]]:
        if strand.forward is not None:
            yield -self._lane, "line"
        if strand.backward is not None:
            yield self._lane, "backward"

    def _run(self, start: float, strand: Strand, end: float, y: float) -> None:
        for shift, ink in self._lanes(strand):
            self._shapes.append(Stroke((start, y + shift), (end, y + shift), ink))
            if self._lane and end - start >= 12:
                heading = (1 if ink == "line" else -1, 0)
                self._shapes.append(Arrowhead(((start + end) / 2, y + shift), heading, ink))

    def _width(self, cell: _Cell) -> float:
        node, y = cell.node, self._y
        if cell.inner:
            return max(cell.inner.picture.width + 2 * MARGIN, extent(node.label, 13) + 12)
        if node.kind in ("box", "gap"):
            return max(28, extent(node.label, 14) + 14)
        spread = y[cell.bottom] - y[cell.top]
        if node.kind == "permutation":
            return min(70, 14 + 0.45 * spread)
        return min(64, 20 + 0.3 * spread) if cell.inputs and cell.outputs else 16

    def _node(self, cell: _Cell, left: float, right: float) -> Iterator[Mark]:
        node, y = cell.node, self._y
        top, bottom, middle = y[cell.top], y[cell.bottom], (left + right) / 2
        if node.kind == "permutation":
            for wire, source, strand in zip(cell.outputs, node.order, node.outputs, strict=True):
                for shift, ink in self._lanes(strand):
                    start = (left, y[cell.inputs[source]] + shift)
                    yield Stroke(start, (right, y[wire] + shift), ink)
        elif cell.inner:
            yield from self._frame(cell, cell.inner, left, right)
        elif node.kind in ("box", "gap"):
            yield Rectangle((left, top), (right, bottom), frame=node.kind == "gap")
            ink = "quiet" if node.kind == "gap" else "line"
            yield Caption((middle, (top + bottom) / 2 + 4.5), node.label, ink=ink)
        else:
            yield from self._dot(cell, left, right)
        if node.params:
            yield Caption((middle, top - 21), _stub(node), SMALL, "parameter")
            lanes: list[tuple[float, Ink]] = [(-self._lane, "parameter"), (self._lane, "backward")]
            for shift, ink in lanes[: 1 + bool(self._lane)]:
                yield Stroke((middle + shift, top - 16), (middle + shift, top), ink)
                heading = (0, 1 if ink == "parameter" else -1)
                yield Arrowhead((middle + shift, top - 8), heading, ink)

    def _frame(self, cell: _Cell, inner: _Drawing, left: float, right: float) -> Iterator[Mark]:
        y, top = self._y, self._y[cell.top]
        start = (left + right - inner.picture.width) / 2
        end, down = start + inner.picture.width, top + HEADING
        yield Rectangle((left, top), (right, y[cell.bottom]), frame=True)
        yield Caption((left + 6, top + 14), cell.node.label, 13, anchor=0)
        yield from (moved(shape, start, down) for shape in inner.picture.shapes)
        for wire, height in zip(cell.inputs, inner.dom, strict=False):
            yield Stroke((left, y[wire]), (start, down + height))
        for wire, height in zip(cell.outputs, inner.cod, strict=False):
            yield Stroke((end, down + height), (right, y[wire]))

    def _dot(self, cell: _Cell, left: float, right: float) -> Iterator[Mark]:
        """Copying is a black dot. Adding and multiplying are ⊕ and ⊙, and zero is a white dot."""
        y, copies = self._y, cell.node.kind == "copy"
        centre = (left + 7, y[cell.inputs[0]]) if copies else (right - 7, y[cell.outputs[0]])
        yield from (Stroke((left, y[wire]), centre) for wire in cell.inputs)
        yield from (Stroke(centre, (right, y[wire])) for wire in cell.outputs)
        if copies or not cell.inputs:
            yield Disc(centre, 3.4 if copies else 4, "line" if copies else "paper")
            return
        yield Disc(centre, 7, "paper")
        if cell.node.kind == "multiply":
            yield Disc(centre, 1.2, "line")
        else:
            u, v = centre
            yield Stroke((u - 4, v), (u + 4, v), over=True)
            yield Stroke((u, v - 4), (u, v + 4), over=True)


def _carried(strand: Strand) -> Formula:
    """A wire's type. A scalar wire has no label."""
    wires = dict.fromkeys(wire for wire in strand if wire is not None)
    return joined(map(signatures.space, wires)) if wires.keys() - {R} else ()


def _stub(node: Vertex) -> Formula:
    return joined(signatures.shortened(node.params, 4))
