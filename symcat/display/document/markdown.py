"""Documents as Markdown with LaTeX between dollars. Diagrams are embedded, so it is one file."""

import re
from collections.abc import Iterator, Sequence

from symcat.display.diagram.picture import Picture
from symcat.display.document import blocks as doc
from symcat.display.document import html, latex
from symcat.display.math.formula import Formula

_MARKUP = re.compile(r"[\\`*_\[\]|#~$!]|^[-+=]|(?<=\d)[.)](?= )|(?<=:)/")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def page(title: str, blocks: Sequence[doc.Block]) -> str:
    pictures: list[Picture] = []
    body = [f"# {_escaped(title)}", *_blocks(blocks, 2, pictures)]
    # The images go last, where they do not get in the way of reading the source.
    images = (f"[diagram-{k}]: {html.data_address(p)}" for k, p in enumerate(pictures, 1))
    return "\n\n".join([*body, *images]) + "\n"


def _blocks(blocks: Sequence[doc.Block], level: int, pictures: list[Picture]) -> Iterator[str]:
    for block in blocks:
        match block:
            case doc.Section(title, inside, anchor):
                if anchor:
                    yield f'<a id="{anchor}"></a>'
                yield f"{'#' * min(level, 6)} {_text(title)}"
                yield from _blocks(inside, level + 1, pictures)
            case doc.Paragraph(text):
                yield _text(text)
            case doc.Equations(lines):
                rows = " \\\\\n".join(latex.aligned(lines, latex.in_math))
                yield f"$$\n\\begin{{aligned}}\n{rows}\n\\end{{aligned}}\n$$"
            case doc.Figure(drawn, relation):
                numbered = enumerate(drawn, len(pictures) + 1)
                yield f" {relation} ".join(f"![String diagram][diagram-{k}]" for k, _ in numbered)
                pictures += drawn
            case doc.Table(header, cells):
                table = [[*map(_escaped, header)], ["---"] * len(header)]
                table += ([*map(_text, row)] for row in cells)
                yield "\n".join(f"| {' | '.join(row)} |" for row in table)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", doc.printable(text)).translate(_ENTITIES)


def _text(text: doc.Text) -> str:
    return "".join(map(_inline, text)).strip()


def _inline(part: str | Formula | doc.Code | doc.Link | doc.Badge) -> str:
    match part:
        case str():
            return _escaped(part)
        case doc.Code(text):
            return f"<code>{_escaped(text)}</code>"
        case doc.Link(text, anchor):
            return f"[{_escaped(text)}](#{anchor})"
        case doc.Badge(text):
            return f"**{_escaped(text)}**"
    return f"${latex.formula(part)}$"
