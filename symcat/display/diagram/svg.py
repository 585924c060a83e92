"""Pictures as SVG."""

import base64
from html import escape

from symcat.display.diagram.picture import (
    COLOURS,
    DROP,
    SCRIPT,
    XY,
    Caption,
    Disc,
    Ink,
    Paint,
    Picture,
    Rectangle,
    Routes,
    extent,
    painted,
    spans,
)
from symcat.display.math.formula import printable

BORDER = 6
_FILLED = 0.88  # the share of its `extent` that a label takes in Times
_FONTS = "'STIX Two Text','Times New Roman','Liberation Serif',serif"


def svg(picture: Picture, *, inline: bool = False, scale: float = 1) -> str:
    """A file of its own has a white ground. Within a page, the page's style gives the colours."""
    width, height = (round(side + 2 * BORDER) for side in (picture.width, picture.height))
    box = f"{-BORDER} {-BORDER} {width} {height}"
    shapes = "".join(_element(shape, inline) for shape in painted(picture))
    title = escape(printable(picture.description))
    size = f'width="{round(width * scale, 1):g}" height="{round(height * scale, 1):g}"'
    head = f'viewBox="{box}" {size} role="img"'
    if inline:
        return f'<svg {head} style="--width:{width}px"><title>{title}</title>{shapes}</svg>'
    ground = f'<rect x="{-BORDER}" y="{-BORDER}" width="100%" height="100%" rx="4" fill="#fff"/>'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {head} font-family="{_FONTS}" fill="none" '
        f'stroke-width="1.2"><title>{title}</title>{ground}{shapes}</svg>'
    )


def image(picture: Picture, scale: float = 1) -> str:
    content = svg(picture, scale=scale).encode()
    address = "data:image/svg+xml;base64," + base64.b64encode(content).decode()
    return f'<img src="{address}" alt="{escape(printable(picture.description))}">'


def _point(point: XY) -> str:
    return f"{round(point[0], 1):g} {round(point[1], 1):g}"


def _paint(inline: bool, stroke: Ink | None, fill: Ink | None = None) -> str:
    inks = {name: ink for name, ink in (("stroke", stroke), ("fill", fill)) if ink}
    if inline:
        return f'class="{" ".join(f"{name[0]}-{ink}" for name, ink in inks.items())}"'
    return " ".join(f'{name}="#{COLOURS[ink]}"' for name, ink in inks.items())


def _element(shape: Paint, inline: bool) -> str:
    if isinstance(shape, Routes):
        inks = (None, shape.ink) if shape.filled else (shape.ink, None)
        return f'<path d="{"".join(map(_route, shape.routes))}" {_paint(inline, *inks)}/>'
    x, y = _point(shape.start).split()
    match shape:
        case Caption(_, _, size, ink, anchor):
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


def _route(route: list[XY]) -> str:
    return {2: "M{}L{}", 3: "M{}L{}L{}Z", 4: "M{}C{} {} {}"}[len(route)].format(*map(_point, route))


def _spans(label: Caption) -> str:
    tags, level = [], 0.0
    for text, italic, rise in spans(label.formula):
        new = DROP[rise] * label.size
        style = f' dy="{new - level:.1f}"' * (new != level) + ' font-style="italic"' * italic
        style += f' font-size="{label.size * SCRIPT:.1f}"' * bool(rise)
        content = escape(printable(text)).replace(" ", "\u00a0")
        tags.append(f"<tspan{style}>{content}</tspan>" if style else content)
        level = new
    return "".join(tags)
