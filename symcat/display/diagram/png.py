"""Pictures as PNG, through Matplotlib, which is imported on first use."""

import io
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

from symcat.display.diagram.picture import (
    COLOURS,
    SCRIPT,
    Arrowhead,
    Disc,
    Label,
    Picture,
    Rectangle,
    Shape,
    layers,
    runs,
)
from symcat.display.diagram.svg import BORDER
from symcat.display.document.blocks import printable

SHARPNESS, WIDEST = 3, 30_000  # dots to a pixel, and dots across
_INK = {ink: f"#{rgb}" for ink, rgb in COLOURS.items()}


def png(picture: Picture) -> bytes:
    from matplotlib.figure import Figure

    width, height = (side + 2 * BORDER for side in (picture.width, picture.height))
    figure = Figure(figsize=(width / 96, height / 96))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-BORDER, width - BORDER), ylim=(height - BORDER, -BORDER))
    axes.set_axis_off()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as an empty box
        for shape in itertools.chain(*layers(picture)):
            for patch in _label(shape) if isinstance(shape, Label) else [_patch(shape)]:
                axes.add_artist(patch)
    dpi = 96 * min(SHARPNESS, WIDEST / max(width, height))
    figure.savefig(result := io.BytesIO(), format="png", dpi=dpi, facecolor="white")
    return result.getvalue()


def _patch(shape: Shape) -> Any:
    from matplotlib import patches
    from matplotlib.path import Path

    line: dict[str, Any] = {"linewidth": 0.9, "edgecolor": _INK["line"]}
    match shape:
        case Rectangle((x, y), (right, bottom), frame):
            dashed = {"edgecolor": _INK["frame"], "linestyle": (0, (4, 3)), "fill": False}
            style = {**line, "facecolor": _INK["box"], **(dashed if frame else {})}
            corners = "round,pad=0,rounding_size=3"
            return patches.FancyBboxPatch((x, y), right - x, bottom - y, corners, **style)
        case Disc(centre, radius, fill):
            return patches.Circle(centre, radius, facecolor=_INK[fill], **line)
        case Arrowhead(ink=ink):
            return patches.Polygon(shape.corners, facecolor=_INK[ink], linewidth=0)
    assert not isinstance(shape, Label)
    points = [shape.start, *(shape.controls or (shape.start, shape.end)), shape.end]
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    return patches.PathPatch(path, fill=False, **{**line, "edgecolor": _INK[shape.ink]})


def _label(label: Label) -> Iterator[Any]:
    """Outlines of letters, set with no markup, so that a `$` in a name stays one."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path
    from matplotlib.textpath import text_to_path
    from matplotlib.transforms import Affine2D

    outlines, x = [], 0.0
    for words, italic, rise in runs(label.formula):
        text, size = printable(words), label.size * (SCRIPT if rise else 1)
        style: Any = "italic" if italic else "normal"
        font = FontProperties(family=["STIXGeneral", "DejaVu Sans"], style=style, size=size)
        vertices, codes = text_to_path.get_text_path(font, text, ismath=False)
        scale, down = size / text_to_path.FONT_SCALE, {1: -0.38, 0: 0, -1: 0.22}[rise] * label.size
        if len(vertices):
            place = Affine2D().scale(scale, -scale).translate(x, down)
            outlines.append(Path(vertices, codes).transformed(place))
        # Between bars, the spaces at either end count too.
        wide, bars = (
            text_to_path.get_text_width_height_descent(t, font, ismath=False)[0]
            for t in (f"|{text}|", "||")
        )
        x += wide - bars + 0.04 * size * italic
    shift = Affine2D().translate(label.start[0] - label.anchor * x, label.start[1])
    for outline in outlines:
        yield PathPatch(outline.transformed(shift), facecolor=_INK[label.ink], linewidth=0)
