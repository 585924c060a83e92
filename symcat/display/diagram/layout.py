"""Laying out a string diagram: abridged if it is long, and in several rows if it is wide."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from symcat.categories.morphism import Morphism
from symcat.display.diagram import wrapping
from symcat.display.diagram.picture import Picture, Stroke, moved
from symcat.display.diagram.row import EM, Drawing, Row, Style, gap_width, indent, lanes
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
from symcat.display.math.formula import DOTS, Formula, Glyph
from symcat.display.math.signatures import Strand
from symcat.display.math.text import formula

MOST_WIRES, MOST_CELLS = 48, 1500


def picture(
    f: Morphism,
    depth: int | None,
    most_columns: int,
    like: Morphism | None = None,
    room: float | None = None,
) -> Picture:
    """The diagram of a morphism, with its middle left out if it has too many columns.

    Its inputs are named as those of `like`, if that is given. If it is wider than `room`, in ems
    of its own labels, it is set tighter and wraps. Only a box too wide for a row still overflows.
    """
    diagram = wiring(f, depth)
    names = port_labels(like or f, "input")
    if len(names) != len(diagram.dom) or len(diagram.dom) > MOST_WIRES:
        names = []
    drawing = _drawn(diagram, Style(most_columns), names, labelled=True)
    if room is not None and drawing.picture.width > EM * room:
        whole = drawing
        drawing = _drawn(diagram, Style(most_columns, EM * room), names, labelled=True)
        if (least := drawing.picture.width) > EM * room:
            # Rows narrower than the widest would only add height.
            options = [whole, _drawn(diagram, Style(most_columns, least), names, labelled=True)]
            drawing = next((x for x in options if x.picture.width <= least + 1), drawing)
    description = f"String diagram of {formula(signatures.signature(f))}"
    return replace(drawing.picture, description=description)


def _drawn(diagram: Wiring, style: Style, names: Sequence[Formula], *, labelled: bool) -> Drawing:
    """The diagram in one row, or in as many as its room demands."""
    diagram, every, hidden = _abridged(diagram, style.columns)
    across = [diagram.dom, *(tuple(outputs(column)) for column in every)]
    cut = [0, *(sum(1 for w in wires for _ in lanes(w, diagram)) for wires in across[1:-1]), 0]
    ends = [gap_width(wires, style) * labelled for wires in (diagram.dom, diagram.cod)]
    ends[0] += indent(names)

    def inside(k: int) -> Style:
        """What a frame holds has the room that is left if its column is a row by itself."""
        before = wrapping.clearance(cut[k]) if k else ends[0]
        gap = gap_width(across[k + 1], style)
        after = gap + wrapping.clearance(cut[k + 1]) if k + 1 < len(every) else ends[1]
        return replace(style, room=max(EM, style.room - before - after - 2 * style.margin))

    held = {
        id(node): _drawn(node.inner, inside(k), [], labelled=False)
        for k, column in enumerate(every)
        for node in column
        if isinstance(node, Vertex) and node.inner
    }
    hidden += sum(inner.picture.hidden for inner in held.values())

    def row(start: int, end: int) -> Row:
        part = replace(diagram, dom=across[start], cod=across[end])
        result = Row(part, every[start:end], held, style)
        result.draw(() if start else names, labelled, first=start == 0, last=end == len(every))
        return result

    whole = row(0, len(every))
    drawing = whole.drawing()
    if drawing.picture.width > style.room and every:
        starts = wrapping.cuts(whole.widths, whole.heights, cut, style.room)
        rows = [row(*span).drawing() for span in itertools.pairwise(starts)]
        drawing = _stacked(rows, [across[k] for k in starts[1:-1]], diagram)
    return replace(drawing, picture=replace(drawing.picture, hidden=hidden))


def _stacked(rows: list[Drawing], cut: list[tuple[Strand, ...]], diagram: Wiring) -> Drawing:
    """Rows below each other, with the wires that were cut between them led back to the left."""
    shapes, top, width = list(rows[0].picture.shapes), 0.0, 0.0
    right = rows[0].picture.width
    for (upper, lower), wires in zip(itertools.pairwise(rows), cut, strict=True):
        turning = [(k, *lane) for k, wire in enumerate(wires) for lane in lanes(wire, diagram)]
        left, bottom = wrapping.clearance(len(turning)), top + upper.picture.height - 4
        ends = [(right, top + upper.cod[k] + shift) for k, shift, _ in turning]
        top = bottom + left
        starts = [(left, top + lower.dom[k] + shift) for k, shift, _ in turning]
        shapes += wrapping.returning(ends, starts, [ink for _, _, ink in turning], bottom)
        shapes += (moved(shape, left, top) for shape in lower.picture.shapes)
        width, right = max(width, right + left), left + lower.picture.width
    width = max(width, right)
    cod = [top + y for y in rows[-1].cod]
    for y, wire in zip(cod, diagram.cod, strict=True):
        shapes += (Stroke((right, y + d), (width, y + d), ink) for d, ink in lanes(wire, diagram))
    seen = tuple(x for x in shapes if not isinstance(x, Stroke) or math.dist(x.start, x.end) > 0.01)
    return Drawing(Picture(width, top + rows[-1].picture.height, seen), rows[0].dom, cod)


def _abridged(diagram: Wiring, most: int) -> tuple[Wiring, list[Column], int]:
    """The columns to draw, and how many nodes they leave out."""
    widths = itertools.accumulate(
        (len(node.outputs) - len(node.inputs) for _, node in diagram.layers),
        initial=len(diagram.dom),
    )
    if max(widths) > MOST_WIRES:
        text = f"{len(diagram.dom)} wires in, {len(diagram.cod)} out"
        node = Vertex("gap", diagram.dom[:4], diagram.cod[:4], (Glyph("word", text),))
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
