"""Documents as HTML that needs no script and no network: MathML, SVG and one style sheet."""

import base64
import functools
import itertools
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from typing import Any

from symcat.display.diagram.picture import Picture
from symcat.display.diagram.svg import svg
from symcat.display.document import blocks as doc
from symcat.display.document import mathml, plain
from symcat.display.math.formula import Formula, Glyph, broken

_STOPS = (",", ".", ";", ":", ")")
PIECE = 13  # ems: a long formula is cut into pieces of this width, which the browser wraps


@functools.cache
def _templates() -> Any:
    import jinja2

    return jinja2.Environment(loader=jinja2.FunctionLoader(_resource), autoescape=True)


@functools.cache
def _resource(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def page(title: str, blocks: Sequence[doc.Block]) -> str:
    """A whole report."""
    body = _Writer(notebook=False).blocks(blocks, 2)
    return _templates().get_template("report.html").render(title=doc.printable(title), body=body)


def fragment(blocks: Sequence[doc.Block]) -> str:
    """A notebook's output.

    Until a notebook is trusted, Jupyter removes style sheets, MathML and inline SVG. So diagrams
    are images, and each formula has a twin in plain text, which the style sheet hides.
    """
    style = " ".join(f"{_resource('document.css')} {_resource('notebook.css')}".split())
    body = _Writer(notebook=True).blocks(blocks, 5)
    return f'<div class="symcat"><style>{style}</style>{body}</div>'


def image(picture: Picture) -> str:
    return f'<img src="{data_address(picture)}" alt="{_escaped(picture.description)}">'


def data_address(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg(picture).encode()).decode()


def _escaped(text: str) -> str:
    return escape(doc.printable(text))


class _Writer:
    def __init__(self, *, notebook: bool) -> None:
        self._notebook = notebook

    def blocks(self, blocks: Iterable[doc.Block], level: int) -> str:
        return "\n".join(self._block(block, level) for block in blocks)

    def _block(self, block: doc.Block, level: int) -> str:
        match block:
            case doc.Paragraph(text, quiet):
                style = ' class="quiet"' * quiet
                return f"<p{style}>{self._text(text)}</p>"
            case doc.Equations(lines):
                rows = "\n".join(map(self._line, lines))
                return f'<div class="equations">{rows}</div>'
            case doc.Figure(pictures, relation):
                drawn = (image(p) if self._notebook else svg(p, inline=True) for p in pictures)
                sign = f'<span class="relation">{_escaped(relation)}</span>'
                return f'<div class="figure">{sign.join(f"<div>{x}</div>" for x in drawn)}</div>'
            case doc.Table(header, cells):
                head = "".join(f"<th>{_escaped(name)}</th>" for name in header)
                rows = "\n".join(
                    "<tr>" + "".join(f"<td>{self._text(cell)}</td>" for cell in row) + "</tr>"
                    for row in cells
                )
                table = f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
                return f'<div class="table">{table}</div>'
        title, inside = self._text(block.title), self.blocks(block.blocks, level + 1)
        if block.folded:
            return f"<details><summary>{title}</summary>\n{inside}</details>"
        if self._notebook:  # a heading would enter the notebook's table of contents
            return f'<div><p class="title"><b>{title}</b></p>\n{inside}</div>'
        anchor, tag = f' id="{block.anchor}"' * bool(block.anchor), f"h{min(level, 6)}"
        return f"<section{anchor}><{tag}>{title}</{tag}>\n{inside}</section>"

    def _line(self, line: doc.Line) -> str:
        lhs, rhs = (self._formula(side) for side in (line.lhs, line.rhs))
        parts = {"lhs": lhs, "rhs": rhs, "note": self._text(line.note)}
        spans = (f'<span class="{name}">{part}</span>' for name, part in parts.items())
        return f"<div>{' '.join(spans)}</div>"

    def _formula(self, row: Formula) -> str:
        math = "<wbr>".join(map(mathml.math, broken(row, PIECE)))
        if not self._notebook:
            return math
        twin = _escaped(plain.formula(row))
        return f'<span class="set" style="display:none">{math}</span><tt>{twin}</tt>'

    def _text(self, text: doc.Text) -> str:
        parts = list(text)
        for k, (part, following) in enumerate(itertools.pairwise(text)):
            # A browser would start a line with the stop that follows a formula.
            if isinstance(part, tuple) and isinstance(following, str) and following[:1] in _STOPS:
                parts[k : k + 2] = (*part, Glyph("sign", following[0])), following[1:]
        return "".join(map(self._inline, parts))

    def _inline(self, part: str | Formula | doc.Code | doc.Link | doc.Badge) -> str:
        match part:
            case str():
                return _escaped(part)
            case doc.Code(text):
                return f"<code>{_escaped(text)}</code>"
            case doc.Link(text, anchor):
                return f'<a href="#{anchor}">{_escaped(text)}</a>'
            case doc.Badge(text, tone):
                return f'<b class="badge {tone}">{_escaped(text)}</b>'
        return self._formula(part)
