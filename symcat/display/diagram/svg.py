"""Pictures as SVG."""

from html import escape

from symcat.display.diagram.picture import (
    COLOURS,
    SCRIPT,
    Arrowhead,
    Disc,
    Ink,
    Label,
    Picture,
    Point,
    Rectangle,
    Shape,
    Wire,
    extent,
    layers,
    runs,
)
from symcat.display.document.blocks import printable

BORDER = 6
_FILLED = 0.88  # the share of its `extent` that a label takes in Times
_FONTS = "'STIX Two Text','Times New Roman','Liberation Serif',serif"


def svg(picture: Picture, *, inline: bool = False) -> str:
    """A file of its own has a white ground. Within a page, the page's style gives the colours."""
    width, height = (round(side + 2 * BORDER) for side in (picture.width, picture.height))
    box = f"{-BORDER} {-BORDER} {width} {height}"
    shapes = "".join(_shapes(layer, inline) for layer in layers(picture))
    title = escape(printable(picture.description))
    head = f'viewBox="{box}" width="{width}" height="{height}" role="img"'
    if inline:
        return f'<svg {head} style="--width:{width}px"><title>{title}</title>{shapes}</svg>'
    ground = f'<rect x="{-BORDER}" y="{-BORDER}" width="100%" height="100%" rx="4" fill="#fff"/>'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {head} font-family="{_FONTS}" fill="none" '
        f'stroke-width="1.2"><title>{title}</title>{ground}{shapes}</svg>'
    )


def _point(point: Point) -> str:
    return f"{round(point[0], 1):g} {round(point[1], 1):g}"


def _paint(inline: bool, stroke: Ink | None, fill: Ink | None = None) -> str:
    inks = {name: ink for name, ink in (("stroke", stroke), ("fill", fill)) if ink}
    if inline:
        return f'class="{" ".join(f"{name[0]}-{ink}" for name, ink in inks.items())}"'
    return " ".join(f'{name}="#{COLOURS[ink]}"' for name, ink in inks.items())


def _shapes(layer: list[Shape], inline: bool) -> str:
    shape = layer[0]
    x, y = _point(shape.start).split()
    match shape:
        case Label(_, _, size, ink, anchor):
            side = "start" if anchor == 0 else "end" if anchor == 1 else "middle"
            style = f'font-size="{size:g}" text-anchor="{side}" {_paint(inline, None, ink)}'
            # Fonts differ, so a label is set to a width that its box was laid out for.
            length = extent(shape.formula, size) * _FILLED
            style += f' textLength="{length:.1f}" lengthAdjust="spacingAndGlyphs"'
            return f'<text x="{x}" y="{y}" {style}>{_spans(shape)}</text>'
        case Rectangle(start, end, frame):
            width, height = _point((end[0] - start[0], end[1] - start[1])).split()
            paint = _paint(inline, "frame") if frame else _paint(inline, "line", "box")
            style = 'rx="6" stroke-dasharray="4 3"' if frame else 'rx="3"'
            return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" {style} {paint}/>'
        case Disc(_, radius, fill):
            return f'<circle cx="{x}" cy="{y}" r="{radius:g}" {_paint(inline, "line", fill)}/>'
    inks = (None, shape.ink) if isinstance(shape, Arrowhead) else (shape.ink, None)
    return f'<path d="{"".join(map(_route, layer))}" {_paint(inline, *inks)}/>'


def _route(shape: Shape) -> str:
    if isinstance(shape, Arrowhead):
        return f"M{'L'.join(map(_point, shape.corners))}Z"
    assert isinstance(shape, Wire)
    bend = "C" + " ".join(map(_point, shape.controls)) + " " if shape.controls else "L"
    return f"M{_point(shape.start)}{bend}{_point(shape.end)}"


def _spans(label: Label) -> str:
    spans, level = [], 0.0
    for text, italic, rise in runs(label.formula):
        new = {1: -0.38, 0: 0, -1: 0.22}[rise] * label.size
        style = f' dy="{new - level:.1f}"' * (new != level) + ' font-style="italic"' * italic
        style += f' font-size="{label.size * SCRIPT:.1f}"' * bool(rise)
        content = escape(printable(text)).replace(" ", "\u00a0")
        spans.append(f"<tspan{style}>{content}</tspan>" if style else content)
        level = new
    return "".join(spans)
