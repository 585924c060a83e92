"""Laying out one row of a string diagram, from left to right.

Wires stay level and bend only at dots and crossings. Parameters enter from above. In a learner or
an optic each wire has a second lane that runs backwards, and updates leave upwards.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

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
from symcat.display.diagram.wiring import Column, Vertex, Wiring
from symcat.display.math import signatures
from symcat.display.math.formula import Formula, joined
from symcat.display.math.signatures import Strand

LANE = 4.5  # from a two-way wire's middle to each lane
STUB = 36.0  # the room above a box for its parameters
RULE, STEM = 22, 16  # the height of a box on a parameter wire, and of each piece of that wire
HEADING = 16  # the room in a frame for its functor's name
EM = 14  # the size of labels in boxes
SMALL = 12  # the size of labels on wires


@dataclass(frozen=True)
class Style:
    """`room` is the width to keep within. Where there is any such limit, all is set tighter."""

    columns: int
    room: float = math.inf

    @property
    def tight(self) -> bool:
        return self.room < math.inf

    @property
    def margin(self) -> float:
        """Between a frame and what it holds."""
        return 10 if self.tight else 18


@dataclass
class _Cell:
    """A node, with the heights of its edges and its wires as unknowns."""

    node: Vertex
    top: int
    bottom: int
    inputs: list[int]
    outputs: list[int]
    inner: Drawing | None


@dataclass(frozen=True)
class Drawing:
    picture: Picture
    dom: list[float]
    cod: list[float]


class Row:
    """Columns side by side. `held` has what each frame holds, by the frame's identity."""

    def __init__(
        self, diagram: Wiring, every: list[Column], held: dict[int, Drawing], style: Style
    ) -> None:
        self._diagram, self._held, self._style, self._spacing = diagram, held, style, Spacing()
        self._lane = LANE * diagram.both_ways
        self.widths: list[float] = []  # of each column, with the gap after it
        self.heights: list[float] = []  # the least that each column needs
        self._shapes: list[Mark] = []
        self._dom = wires = self._new_wires(len(self._diagram.dom))
        self._cells: list[list[_Cell]] = []
        for column in every:
            cells, wires = self._place(column, wires)
            self._cells.append(cells)
        self._cod, self._y = wires, self._spacing.solve()
        for cell in itertools.chain(*self._cells):
            # Where there is room to spare, a box stays just as tall as its wires need.
            if not cell.inner and (heights := [self._y[k] for k in cell.inputs + cell.outputs]):
                self._y[cell.top] = min(heights) - self._pad(cell.node)
                self._y[cell.bottom] = max(heights) + self._pad(cell.node)

    def _pad(self, node: Vertex) -> float:
        return self._lane + (
            14 - 3 * self._style.tight if node.kind in ("box", "gap", "frame") else 7
        )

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
                top, bottom, above, below = cell.top, cell.bottom, _headroom(item), 0.0
                cells.append(cell)
                outgoing += cell.outputs
            else:
                top = bottom = next(incoming)
                above, below = self._lane, self._lane
                outgoing.append(top)
            if last:
                self._spacing.apart(
                    last[0], top, last[1] + (7 if self._style.tight else 10) + above
                )
            last = bottom, below
        self._keep_apart(outgoing)
        tall = sum(c.inner.picture.height for c in cells if c.inner)
        tall += sum(_headroom(c.node) + 2 * self._pad(c.node) - 14 for c in cells)
        self.heights.append(tall + (24 + 2 * self._lane) * max(len(wires), len(outgoing)))
        return cells, outgoing

    def _cell(self, node: Vertex, inputs: list[int]) -> _Cell:
        spacing = self._spacing
        inner = self._held.get(id(node))
        level = len(inputs) == len(node.outputs) and not inner
        leaving = inputs if level else self._new_wires(len(node.outputs))
        top, bottom = spacing.new(), spacing.new()
        pad = self._pad(node)
        spacing.apart(top, bottom, inner.picture.height + HEADING + 6 if inner else 2 * pad)
        for side in filter(None, (inputs, leaving)):
            spacing.apart(top, side[0], pad)
            spacing.apart(side[-1], bottom, pad)
        if inner:
            for wire, height in zip(inputs + leaving, inner.dom + inner.cod, strict=False):
                spacing.prefer([top], [wire], HEADING + height)
        elif inputs and leaving and not level:
            spacing.prefer([inputs[0], inputs[-1]], [leaving[0], leaving[-1]])
        return _Cell(node, top, bottom, inputs, leaving, inner)

    def draw(self, names: Sequence[Formula], labelled: bool, *, first: bool, last: bool) -> None:
        """With `labelled`, the wires' types are written where the whole diagram begins and ends."""
        y, shapes, dom = self._y, self._shapes, self._diagram.dom
        x, opens, edges = indent(names), labelled and first, [0.0]
        for name, wire in zip(names, self._dom, strict=False):
            shapes.append(Caption((x - 6, y[wire] + 4), name, anchor=1))
        # Where each open wire began, and what it carries.
        begun = {wire: (x, strand) for wire, strand in zip(self._dom, dom, strict=True)}
        x = self._gap(x, list(zip(self._dom, dom, strict=True)) * opens, 22 * opens)
        for number, cells in enumerate(self._cells, 1):
            room = max(max(self._width(cell), _overhead_width(cell.node)) for cell in cells)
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
            if number < len(self._cells) or not last:
                x = self._gap(x, changed, 24 if self._lane else 6 if self._style.tight else 12)
                edges.append(x)
        if last:
            ends = list(zip(self._cod, self._diagram.cod, strict=True))
            least = 22 * labelled or 30 * (x == 0)
            x = self._gap(x, ends * (labelled and bool(self._cells)), least)
            edges.append(x)
        self.widths = [right - left for left, right in itertools.pairwise(edges)]
        for wire in self._cod:
            self._run(*begun.pop(wire), x, y[wire])

    def drawing(self) -> Drawing:
        y, shapes = self._y, self._shapes
        tops = [y[cell.top] - _headroom(cell.node) for c in self._cells for cell in c]
        tops += (shape.start[1] - 14 for shape in shapes if isinstance(shape, Caption))
        start = min([*tops, -self._lane]) - 4
        height = max([0, *y]) + self._lane + 8 - start
        placed = tuple(moved(shape, 0, -start) for shape in shapes)
        at = [[y[wire] - start for wire in end] for end in (self._dom, self._cod)]
        return Drawing(Picture(sum(self.widths), height, placed), *at)

    def _gap(self, x: float, wires: Sequence[tuple[int, Strand]], least: float) -> float:
        """Leave room between columns, and write there what these wires carry."""
        labels = [(wire, text) for wire, strand in wires if (text := _carried(strand))]
        room = gap_width([strand for _, strand in wires], self._style, least)
        for wire, text in labels:
            at = (x + room / 2, self._y[wire] - self._lane - 6)
            self._shapes.append(Caption(at, text, SMALL, "quiet"))
        return x + room

    def _run(self, start: float, strand: Strand, end: float, y: float) -> None:
        for shift, ink in lanes(strand, self._diagram):
            self._shapes.append(Stroke((start, y + shift), (end, y + shift), ink))
            if self._lane and end - start >= 12:
                heading = (1 if ink == "line" else -1, 0)
                self._shapes.append(Arrowhead(((start + end) / 2, y + shift), heading, ink))

    def _width(self, cell: _Cell) -> float:
        node, y = cell.node, self._y
        if cell.inner:
            return max(
                cell.inner.picture.width + 2 * self._style.margin, extent(node.label, 13) + 12
            )
        if node.kind in ("box", "gap"):
            return max(28, extent(node.label, EM) + (4 if self._style.tight else 14))
        if self._style.tight and cell.inputs and cell.outputs:
            # Rows are cut by their widths, so these must not depend on heights.
            return min(64, 16 + 5 * max(len(cell.inputs), len(cell.outputs)))
        spread = y[cell.bottom] - y[cell.top]
        if node.kind == "permutation":
            return min(70, 14 + 0.45 * spread)
        return min(64, 20 + 0.3 * spread) if cell.inputs and cell.outputs else 16

    def _node(self, cell: _Cell, left: float, right: float) -> Iterator[Mark]:
        node, y = cell.node, self._y
        top, bottom, middle = y[cell.top], y[cell.bottom], (left + right) / 2
        if node.kind == "permutation":
            for wire, source, strand in zip(cell.outputs, node.order, node.outputs, strict=True):
                for shift, ink in lanes(strand, self._diagram):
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
        yield from self._parameters(node, middle, top)

    def _parameters(self, node: Vertex, x: float, y: float) -> Iterator[Mark]:
        """The wire above a node, from there upwards through each box on it."""
        wires: list[tuple[float, Ink]] = [(-self._lane, "parameter"), (self._lane, "backward")]
        for rule in (*node.rules, None) if _headroom(node) else ():
            for shift, ink in wires[: 1 + bool(self._lane)]:
                yield Stroke((x + shift, y - STEM), (x + shift, y), ink)
                yield Arrowhead(
                    (x + shift, y - STEM / 2), (0, 1 if ink == "parameter" else -1), ink
                )
            if rule is not None:
                y, half = y - STEM - RULE, _rule_width(rule) / 2
                yield Rectangle((x - half, y), (x + half, y + RULE))
                yield Caption((x, y + RULE / 2 + 4), rule, SMALL)
        if label := _stub(node):
            yield Caption((x, y - STEM - 5), label, SMALL, "parameter")

    def _frame(self, cell: _Cell, inner: Drawing, left: float, right: float) -> Iterator[Mark]:
        y, top = self._y, self._y[cell.top]
        start = (left + right - inner.picture.width) / 2
        end, down = start + inner.picture.width, top + HEADING
        yield Rectangle((left, top), (right, y[cell.bottom]), frame=True)
        if cell.node.label:
            yield Caption((left + 6, top + 14), cell.node.label, 13, anchor=0)
        yield from (moved(shape, start, down) for shape in inner.picture.shapes)
        assert cell.node.inner
        held = cell.node.inner
        for wire, height, strand in zip(cell.inputs, inner.dom, held.dom, strict=False):
            for shift, ink in lanes(strand, held):
                yield Stroke((left, y[wire] + shift), (start, down + height + shift), ink)
        for wire, height, strand in zip(cell.outputs, inner.cod, held.cod, strict=False):
            for shift, ink in lanes(strand, held):
                yield Stroke((end, down + height + shift), (right, y[wire] + shift), ink)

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


def lanes(strand: Strand, diagram: Wiring) -> Iterator[tuple[float, Ink]]:
    if strand.forward is not None:
        yield -LANE * diagram.both_ways, "line"
    if strand.backward is not None:
        yield LANE * diagram.both_ways, "backward"


def indent(names: Sequence[Formula]) -> float:
    return max([0, *(extent(name, EM) + 8 for name in names)])


def gap_width(wires: Sequence[Strand], style: Style, least: float = 24) -> float:
    """The width of a gap in which these wires' types are written."""
    labels = filter(None, map(_carried, wires))
    return max([least, *(extent(text, SMALL) + (6 if style.tight else 12) for text in labels)])


def _carried(strand: Strand) -> Formula:
    """A wire's type. A scalar wire has no label."""
    wires = dict.fromkeys(wire for wire in strand if wire is not None)
    return joined(map(signatures.space, wires)) if wires.keys() - {R} else ()


def _stub(node: Vertex) -> Formula:
    return joined(signatures.shortened(node.params, 4) + signatures.shortened(node.state, 3))


def _headroom(node: Vertex) -> float:
    return STUB + (STEM + RULE) * len(node.rules) if _stub(node) or node.rules else 0


def _rule_width(rule: Formula) -> float:
    return max(28, extent(rule, SMALL) + 10)


def _overhead_width(node: Vertex) -> float:
    return max([extent(_stub(node), SMALL), *map(_rule_width, node.rules)])
