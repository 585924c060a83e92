"""Pictures as TikZ. They need the packages tikz, amsmath and amssymb, and no TikZ library."""

from symcat.display.diagram.picture import (
    COLOURS,
    Arrowhead,
    Disc,
    Label,
    Picture,
    Point,
    Rectangle,
    Shape,
    Wire,
    layers,
)
from symcat.display.document import latex

POINTS = 0.75  # to a pixel


def tikz(picture: Picture, scale: float = 1) -> str:
    """A `tikzpicture` that defines its own colours."""
    unit = POINTS * scale
    options = f"x={unit:.3f}pt, y=-{unit:.3f}pt, line width={max(0.3, 0.7 * scale):.2f}pt"
    lines = [
        rf"\begin{{tikzpicture}}[{options}, baseline=(current bounding box.center)]",
        "".join(
            rf"\definecolor{{sc{ink}}}{{HTML}}{{{rgb.upper()}}}" for ink, rgb in COLOURS.items()
        ),
        rf"\useasboundingbox (0,0) rectangle {_point((picture.width, picture.height))};",
        *(_shapes(layer, unit) for layer in layers(picture)),
        r"\end{tikzpicture}",
    ]
    return "\n".join(lines)


def _point(point: Point) -> str:
    return f"({round(point[0], 1):g},{round(point[1], 1):g})"


def _shapes(layer: list[Shape], unit: float) -> str:
    start = _point(layer[0].start)
    match shape := layer[0]:
        case Label(_, formula, size, ink, anchor):
            side = "left," if anchor == 0 else "right," if anchor == 1 else ""
            place = rf"{side}base,at=\pgfpointxy{{{shape.start[0]:.1f}}}{{{shape.start[1]:.1f}}}"
            # A node is far slower to set. Scaling needs no font in an unusual size.
            text = rf"\textcolor{{sc{ink}}}{{${latex.formula(formula)}$}}"
            return rf"\pgftext[{place}]{{\scalebox{{{0.093 * size * unit:.2f}}}{{{text}}}}}"
        case Rectangle(_, end, frame):
            style = "scframe, dashed" if frame else "scline, fill=scbox"
            style += f", rounded corners={3 * unit:.1f}pt"
            return rf"\draw[{style}] {start} rectangle {_point(end)};"
        case Disc(_, radius, fill):
            return rf"\draw[scline, fill=sc{fill}] {start} circle ({radius * unit:.2f}pt);"
    command = "fill" if isinstance(shape, Arrowhead) else "draw"
    return rf"\{command}[sc{shape.ink}] " + "\n  ".join(map(_route, layer)) + ";"


def _route(shape: Shape) -> str:
    if isinstance(shape, Arrowhead):
        return " -- ".join(map(_point, shape.corners))
    assert isinstance(shape, Wire)
    bend = shape.controls and f".. controls {' and '.join(map(_point, shape.controls))} .."
    return f"{_point(shape.start)} {bend or '--'} {_point(shape.end)}"
