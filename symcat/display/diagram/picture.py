"""Pictures, whatever the format. Units are pixels at 96 an inch, and y runs downwards."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from symcat.display.math.formula import Accented, Formula, Glyph, Scripted

XY: TypeAlias = tuple[float, float]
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
DROP = {1: -0.38, 0: 0, -1: 0.22}  # ems below the baseline, for each `rise`


@dataclass(frozen=True)
class Stroke:
    """A straight line, or a curve that leaves and arrives `level`, or else upright.

    Wires lie beneath everything else, unless they are drawn `over` a disc.
    """

    start: XY
    end: XY
    ink: Ink = "line"
    over: bool = False
    level: tuple[bool, bool] = (True, True)

    @property
    def route(self) -> list[XY]:
        (x0, y0), (x1, y1) = self.start, self.end
        if abs(x0 - x1) < 0.1 or abs(y0 - y1) < 0.1:
            return [self.start, self.end]
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        first, second = (x, y0) if self.level[0] else (x0, y), (x, y1) if self.level[1] else (x1, y)
        return [self.start, first, second, self.end]


@dataclass(frozen=True)
class Rectangle:
    """A box, or with `frame` the dashed outline of a functor's image."""

    start: XY
    end: XY
    frame: bool = False


@dataclass(frozen=True)
class Disc:
    start: XY
    radius: float
    fill: Ink


@dataclass(frozen=True)
class Arrowhead:
    """Its centre, and the unit vector in which it points."""

    start: XY
    direction: XY
    ink: Ink

    @property
    def route(self) -> list[XY]:
        (x, y), (u, v) = self.start, self.direction
        return [
            (x + a * u - b * v, y + a * v + b * u) for a, b in ((3.5, 0), (-3, 2.6), (-3, -2.6))
        ]


@dataclass(frozen=True)
class Caption:
    """`start` is on the baseline, at this share of the label's width."""

    start: XY
    formula: Formula
    size: float = 14
    ink: Ink = "line"
    anchor: float = 0.5


Mark: TypeAlias = Stroke | Rectangle | Disc | Arrowhead | Caption


@dataclass(frozen=True)
class Picture:
    """`hidden` counts the boxes that are left out. `description` stands in where it is not seen."""

    width: float
    height: float
    shapes: tuple[Mark, ...]
    description: str = ""
    hidden: int = 0


class Routes(NamedTuple):
    """Shapes in one ink: triangles if `filled`, or else lines and cubic Bézier curves."""

    ink: Ink
    filled: bool
    routes: list[list[XY]]


Paint: TypeAlias = Routes | Rectangle | Disc | Caption


def painted(picture: Picture) -> list[Paint]:
    """What to paint, from the bottom up. Wires of one ink are one path, and so are arrowheads."""
    paths: dict[tuple[bool, bool, Ink], Routes] = {}
    others: list[Paint] = []
    for shape in picture.shapes:
        if isinstance(shape, Stroke | Arrowhead):
            over, filled = isinstance(shape, Stroke) and shape.over, isinstance(shape, Arrowhead)
            path = paths.setdefault((over, filled, shape.ink), Routes(shape.ink, filled, []))
            path.routes.append(shape.route)
        else:
            others.append(shape)
    beneath, above = ([own for key, own in paths.items() if key[0] == x] for x in (False, True))
    return [*beneath, *others, *above]


def moved(shape: Mark, dx: float, dy: float) -> Mark:
    start = (shape.start[0] + dx, shape.start[1] + dy)
    if isinstance(shape, Stroke | Rectangle):
        return replace(shape, start=start, end=(shape.end[0] + dx, shape.end[1] + dy))
    return replace(shape, start=start)


class Span(NamedTuple):
    """Text in one style. `rise` is 1 in a superscript and -1 in a subscript."""

    text: str
    italic: bool
    rise: int


def spans(formula: Formula, rise: int = 0) -> Iterator[Span]:
    """A label, for formats that set text but not mathematics."""
    for node in formula:
        match node:
            case Scripted(base):
                yield from spans((base,), rise)
                yield from spans(node.below, rise or -1)
                yield from spans(node.above, rise or 1)
            case Accented(base):
                yield from spans((base,), rise)
            case Glyph(kind, text):
                gap = "" if rise else " "
                if kind in ("binary", "relation", "comma"):
                    text = gap * (kind != "comma") + text + gap
                yield Span(text, kind == "variable", rise)


def extent(formula: Formula, size: float) -> float:
    """A label's width, erring on the wide side for Times and for Computer Modern."""
    return size * sum(
        sum(map(_advance, span.text)) * (SCRIPT if span.rise else 1) for span in spans(formula)
    )


def _advance(character: str) -> float:
    if character in " ,;.:'′()[]iljtfr":
        return 0.36
    if character in "mwMW" or character > "\u2000":
        return 1.0 if character in "MW" or character > "\u2e00" else 0.86
    return 0.78 if character.isupper() or character in "+=<>%&@×" else 0.54
