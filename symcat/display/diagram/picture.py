"""Pictures, whatever the format. Units are pixels at 96 an inch, and y runs downwards."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from symcat.display.math.formula import Accented, Formula, Glyph, Scripted

Point: TypeAlias = tuple[float, float]
Ink = Literal["line", "backward", "parameter", "quiet", "box", "frame", "paper"]
COLOURS: dict[Ink, str] = {
    "line": "1f2933",
    "backward": "b4451f",
    "parameter": "1d5fa8",
    "quiet": "616b76",
    "box": "eef3f9",
    "frame": "8a94a0",
    "paper": "ffffff",
}
SCRIPT = 0.72  # the size of a subscript


@dataclass(frozen=True)
class Wire:
    """A straight line, or a curve that leaves and arrives horizontally.

    Wires lie beneath everything else, unless they are drawn `over` a disc.
    """

    start: Point
    end: Point
    ink: Ink = "line"
    over: bool = False

    @property
    def controls(self) -> tuple[Point, Point] | None:
        (x0, y0), (x1, y1) = self.start, self.end
        if abs(x0 - x1) < 0.1 or abs(y0 - y1) < 0.1:
            return None
        return ((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1)


@dataclass(frozen=True)
class Rectangle:
    """A box, or with `frame` the dashed outline of a functor's image."""

    start: Point
    end: Point
    frame: bool = False


@dataclass(frozen=True)
class Disc:
    start: Point
    radius: float
    fill: Ink


@dataclass(frozen=True)
class Arrowhead:
    """Its centre, and the unit vector in which it points."""

    start: Point
    direction: Point
    ink: Ink

    @property
    def corners(self) -> list[Point]:
        (x, y), (u, v) = self.start, self.direction
        return [
            (x + a * u - b * v, y + a * v + b * u) for a, b in ((3.5, 0), (-3, 2.6), (-3, -2.6))
        ]


@dataclass(frozen=True)
class Label:
    """`start` is on the baseline, at this share of the label's width."""

    start: Point
    formula: Formula
    size: float = 14
    ink: Ink = "line"
    anchor: float = 0.5


Shape: TypeAlias = Wire | Rectangle | Disc | Arrowhead | Label


@dataclass(frozen=True)
class Picture:
    """`hidden` counts the boxes that are left out. `description` stands in where it is not seen."""

    width: float
    height: float
    shapes: tuple[Shape, ...]
    description: str = ""
    hidden: int = 0


def layers(picture: Picture) -> list[list[Shape]]:
    """The shapes from the bottom up. Wires of one ink come together, and so do arrowheads."""
    strokes: dict[tuple[bool, type, Ink], list[Shape]] = {}
    others: list[list[Shape]] = []
    for shape in picture.shapes:
        if isinstance(shape, Wire | Arrowhead):
            over = isinstance(shape, Wire) and shape.over
            strokes.setdefault((over, type(shape), shape.ink), []).append(shape)
        else:
            others.append([shape])
    beneath, above = ([own for key, own in strokes.items() if key[0] == x] for x in (False, True))
    return [*beneath, *others, *above]


def moved(shape: Shape, dx: float, dy: float) -> Shape:
    start = (shape.start[0] + dx, shape.start[1] + dy)
    if isinstance(shape, Wire | Rectangle):
        return replace(shape, start=start, end=(shape.end[0] + dx, shape.end[1] + dy))
    return replace(shape, start=start)


class Run(NamedTuple):
    """Text in one style. `rise` is 1 in a superscript and -1 in a subscript."""

    text: str
    italic: bool
    rise: int


def runs(formula: Formula, rise: int = 0) -> Iterator[Run]:
    """A label, for formats that set text but not mathematics."""
    for node in formula:
        match node:
            case Scripted(base):
                yield from runs((base,), rise)
                yield from runs(node.below, rise or -1)
                yield from runs(node.above, rise or 1)
            case Accented(base):
                yield from runs((base,), rise)
            case Glyph(kind, text):
                gap = "" if rise else " "
                spaced = {"binary": gap + text + gap, "relation": gap + text + gap}
                text = {**spaced, "comma": text + gap}.get(kind, text)
                yield Run(text, kind == "variable", rise)


def extent(formula: Formula, size: float) -> float:
    """A label's width, erring on the wide side for Times and for Computer Modern."""
    return size * sum(
        sum(map(_advance, run.text)) * (SCRIPT if run.rise else 1) for run in runs(formula)
    )


def _advance(character: str) -> float:
    if character in " ,;.:'′()[]iljtfr":
        return 0.36
    if character in "mwMW" or character > "\u2000":
        return 1.0 if character in "MW" or character > "\u2e00" else 0.86
    return 0.78 if character.isupper() or character in "+=<>%&@×" else 0.54
