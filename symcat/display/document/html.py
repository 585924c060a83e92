"""Documents as HTML that needs no script and no network: MathML, SVG and one style sheet."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources

from symcat.display.diagram.svg import image, svg
from symcat.display.document import blocks
from symcat.display.math import mathml
from symcat.display.math.breaking import broken
from symcat.display.math.formula import Formula, Glyph, printable
from symcat.display.math.text import formula

_STOPS = (",", ".", ";", ":", ")")
PIECE = 13  # ems: a long formula is cut into pieces of this width, which the browser wraps


@functools.cache
def _resource(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def page(title: str, content: Sequence[blocks.Block], room: float | None = None) -> str:
    """A whole report, at most `room` ems wide."""
    import jinja2

    templates = jinja2.Environment(loader=jinja2.FunctionLoader(_resource), autoescape=True)
    body = _Html(notebook=False).written(content, 2)
    body = f'<div style="max-width:{room:.1f}em">{body}</div>' if room else body
    return templates.get_template("report.html").render(title=printable(title), body=body)


def fragment(content: Sequence[blocks.Block]) -> str:
    """A notebook's output.

    Until a notebook is trusted, Jupyter removes style sheets, MathML and inline SVG. So diagrams
    are images, and each formula has a twin in plain text, which the style sheet hides.
    """
    style = " ".join(f"{_resource('document.css')} {_resource('notebook.css')}".split())
    body = _Html(notebook=True).written(content, 5)
    return f'<div class="symcat"><style>{style}</style>{body}</div>'


def _escaped(text: str) -> str:
    return escape(printable(text))


@dataclass(frozen=True)
class _Html:
    notebook: bool

    def written(self, content: Iterable[blocks.Block], level: int) -> str:
        return "\n".join(self._block(block, level) for block in content)

    def _block(self, block: blocks.Block, level: int) -> str:
        match block:
            case blocks.Paragraph(text, quiet):
                style = ' class="quiet"' * quiet
                return f"<p{style}>{self._text(text)}</p>"
            case blocks.Equations(lines):
                rows = "\n".join(map(self._line, lines))
                return f'<div class="equations">{rows}</div>'
            case blocks.Figure(pictures, relation):
                drawn = (image(p) if self.notebook else svg(p, inline=True) for p in pictures)
                sign = f'<span class="relation">{_escaped(relation)}</span>'
                return f'<div class="figure">{sign.join(f"<div>{x}</div>" for x in drawn)}</div>'
            case blocks.Tabular(header, cells):
                head = "".join(f"<th>{_escaped(name)}</th>" for name in header)
                rows = "\n".join(
                    "<tr>" + "".join(f"<td>{self._text(cell)}</td>" for cell in row) + "</tr>"
                    for row in cells
                )
                table = f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
                return f'<div class="table">{table}</div>'
        title, inside = self._text(block.title), self.written(block.blocks, level + 1)
        if block.folded:
            return f"<details><summary>{title}</summary>\n{inside}</details>"
        if self.notebook:  # a heading would enter the notebook's table of contents
            return f'<div><p class="title"><b>{title}</b></p>\n{inside}</div>'
        anchor, tag = f' id="{block.anchor}"' * bool(block.anchor), f"h{min(level, 6)}"
        return f"<section{anchor}><{tag}>{title}</{tag}>\n{inside}</section>"

    def _line(self, line: blocks.Line) -> str:
        lhs, rhs = (self._formula(side) for side in (line.lhs, line.rhs))
        parts = {"lhs": lhs, "rhs": rhs, "note": self._text(line.note)}
        spans = (f'<span class="{name}">{part}</span>' for name, part in parts.items())
        return f"<div>{' '.join(spans)}</div>"

    def _formula(self, row: Formula) -> str:
        math = "<wbr>".join(map(mathml.math, broken(row, PIECE)))
        if not self.notebook:
            return math
        twin = _escaped(formula(row))
        return f'<span class="set" style="display:none">{math}</span><tt>{twin}</tt>'

    def _text(self, text: blocks.Text) -> str:
        parts = list(text)
        for k, (part, following) in enumerate(itertools.pairwise(text)):
            # A browser would start a line with the stop that follows a formula.
            if isinstance(part, tuple) and isinstance(following, str) and following[:1] in _STOPS:
                parts[k : k + 2] = (*part, Glyph("sign", following[0])), following[1:]
        return "".join(map(self._inline, parts))

    def _inline(self, part: blocks.Inline) -> str:
        match part:
            case str():
                return _escaped(part)
            case blocks.Code(text):
                return f"<code>{_escaped(text)}</code>"
            case blocks.Link(text, anchor):
                return f'<a href="#{anchor}">{_escaped(text)}</a>'
            case blocks.Badge(status):
                return f'<b class="badge {status}">{status}</b>'
        return self._formula(part)
