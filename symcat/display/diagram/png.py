"""Pictures as PNG. Importing this module imports Matplotlib."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

from matplotlib import patches, path
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from symcat.display.diagram.picture import (
    COLOURS,
    DROP,
    SCRIPT,
    Caption,
    Disc,
    Paint,
    Picture,
    Rectangle,
    Routes,
    painted,
    spans,
)
from symcat.display.diagram.svg import BORDER
from symcat.display.math.formula import printable

SHARPNESS, WIDEST = 3, 30_000  # dots to a pixel, and dots across
_INK = {ink: f"#{rgb}" for ink, rgb in COLOURS.items()}


def png(picture: Picture, scale: float = 1) -> bytes:
    width, height = (side + 2 * BORDER for side in (picture.width, picture.height))
    figure = Figure(figsize=(width / 96, height / 96))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-BORDER, width - BORDER), ylim=(height - BORDER, -BORDER))
    axes.set_axis_off()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as an empty box
        for shape in painted(picture):
            for patch in _patches(shape):
                axes.add_artist(patch)
    dpi = 96 * min(SHARPNESS * scale, WIDEST / max(width, height))
    figure.savefig(result := io.BytesIO(), format="png", dpi=dpi, facecolor="white")
    return result.getvalue()


def _patches(shape: Paint) -> Iterator[Any]:
    line: dict[str, Any] = {"linewidth": 0.9, "edgecolor": _INK["line"]}
    match shape:
        case Rectangle((x, y), (right, bottom), frame):
            dashed = {"edgecolor": _INK["frame"], "linestyle": (0, (4, 3)), "fill": False}
            style = {**line, "facecolor": _INK["box"], **(dashed if frame else {})}
            corners = "round,pad=0,rounding_size=3"
            yield patches.FancyBboxPatch((x, y), right - x, bottom - y, corners, **style)
        case Disc(centre, radius, fill):
            yield patches.Circle(centre, radius, facecolor=_INK[fill], **line)
        case Routes(ink, True, routes):
            yield from (patches.Polygon(r, facecolor=_INK[ink], linewidth=0) for r in routes)
        case Routes(ink, _, routes):
            for route in routes:
                points = route if route[2:] else route * 2
                curve = path.Path(points, [path.Path.MOVETO, *[path.Path.CURVE4] * 3])
                yield patches.PathPatch(curve, fill=False, **{**line, "edgecolor": _INK[ink]})
        case _:
            yield from _label(shape)


def _label(label: Caption) -> Iterator[Any]:
    """Outlines of letters, set with no markup, so that a `$` in a name stays one."""
    outlines, x = [], 0.0
    for words, italic, rise in spans(label.formula):
        text, size = printable(words), label.size * (SCRIPT if rise else 1)
        style: Any = "italic" if italic else "normal"
        font = FontProperties(family=["STIXGeneral", "DejaVu Sans"], style=style, size=size)
        vertices, codes = text_to_path.get_text_path(font, text, ismath=False)
        scale, down = size / text_to_path.FONT_SCALE, DROP[rise] * label.size
        if len(vertices):
            place = Affine2D().scale(scale, -scale).translate(x, down)
            outlines.append(path.Path(vertices, codes).transformed(place))
        # Between bars, the spaces at either end count too.
        wide, bars = (
            text_to_path.get_text_width_height_descent(t, font, ismath=False)[0]
            for t in (f"|{text}|", "||")
        )
        x += wide - bars + 0.04 * size * italic
    shift = Affine2D().translate(label.start[0] - label.anchor * x, label.start[1])
    for outline in outlines:
        yield patches.PathPatch(outline.transformed(shift), facecolor=_INK[label.ink], linewidth=0)
