"""Pictures as TikZ. They need the packages tikz, amsmath and amssymb, and no TikZ library."""

from symcat.display import latex
from symcat.display.picture import (
    COLOURS,
    Arrowhead,
    Disc,
    Label,
    Picture,
    Point,
    Rectangle,
    Shape,
)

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
        *(_shape(shape, unit) for shape in picture.shapes),
        r"\end{tikzpicture}",
    ]
    return "\n".join(lines)


def _point(point: Point) -> str:
    return f"({round(point[0], 1):g},{round(point[1], 1):g})"


def _shape(shape: Shape, unit: float) -> str:
    start = _point(shape.start)
    match shape:
        case Label(_, formula, size, ink, anchor):
            side = "base west" if anchor == 0 else "base east" if anchor == 1 else "base"
            # Scaling one size of type needs no font in a size that may not exist.
            style = f"sc{ink}, anchor={side}, inner sep=0, scale={0.093 * size * unit:.2f}"
            return rf"\node[{style}] at {start} {{${latex.formula(formula)}$}};"
        case Rectangle(_, end, frame):
            style = "scframe, dashed" if frame else "scline, fill=scbox"
            style += f", rounded corners={3 * unit:.1f}pt"
            return rf"\draw[{style}] {start} rectangle {_point(end)};"
        case Disc(_, radius, fill):
            return rf"\draw[scline, fill=sc{fill}] {start} circle ({radius * unit:.2f}pt);"
        case Arrowhead(ink=ink):
            return rf"\fill[sc{ink}] {' -- '.join(map(_point, shape.corners))};"
    bend = shape.controls and f".. controls {' and '.join(map(_point, shape.controls))} .."
    return rf"\draw[sc{shape.ink}] {start} {bend or '--'} {_point(shape.end)};"
