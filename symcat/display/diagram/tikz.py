"""Pictures as TikZ. They need the packages tikz, amsmath and amssymb, and no TikZ library."""

from symcat.display.diagram.picture import (
    COLOURS,
    XY,
    Caption,
    Disc,
    Paint,
    Picture,
    Rectangle,
    Routes,
    painted,
)
from symcat.display.math import latex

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
        *(_command(shape, unit) for shape in painted(picture)),
        r"\end{tikzpicture}",
    ]
    return "\n".join(lines)


def _point(point: XY) -> str:
    return f"({round(point[0], 1):g},{round(point[1], 1):g})"


def _command(shape: Paint, unit: float) -> str:
    match shape:
        case Routes(ink, filled, routes):
            route = "\n  ".join(map(_route, routes))
            return rf"\{'fill' if filled else 'draw'}[sc{ink}] {route};"
        case Caption((x, y), formula, size, ink, anchor):
            side = "left," if anchor == 0 else "right," if anchor == 1 else ""
            place = rf"{side}base,at=\pgfpointxy{{{x:.1f}}}{{{y:.1f}}}"
            # A node is far slower to set. Scaling needs no font in an unusual size.
            text = rf"\textcolor{{sc{ink}}}{{${latex.formula(formula)}$}}"
            return rf"\pgftext[{place}]{{\scalebox{{{0.093 * size * unit:.2f}}}{{{text}}}}}"
        case Rectangle(start, end, frame):
            style = "scframe, dashed" if frame else "scline, fill=scbox"
            style += f", rounded corners={3 * unit:.1f}pt"
            return rf"\draw[{style}] {_point(start)} rectangle {_point(end)};"
        case Disc(start, radius, fill):
            return rf"\draw[scline, fill=sc{fill}] {_point(start)} circle ({radius * unit:.2f}pt);"


def _route(route: list[XY]) -> str:
    points = list(map(_point, route))
    return "{} .. controls {} and {} .. {}".format(*points) if points[3:] else " -- ".join(points)
