"""Documents as Markdown with LaTeX between dollars. Diagrams are embedded, so it is one file."""

import re
from collections.abc import Iterator, Sequence

from symcat.display.diagram.picture import Picture
from symcat.display.diagram.svg import data_address
from symcat.display.document import blocks, tex
from symcat.display.math import latex
from symcat.display.math.formula import printable

_MARKUP = re.compile(r"[\\`*_\[\]|#~$!]|^[-+=]|(?<=\d)[.)](?= )|(?<=:)/")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def page(title: str, content: Sequence[blocks.Block]) -> str:
    pictures: list[Picture] = []
    body = [f"# {_escaped(title)}", *_blocks(content, 2, pictures)]
    # The images go last, where they do not get in the way of reading the source.
    images = (f"[diagram-{k}]: {data_address(p)}" for k, p in enumerate(pictures, 1))
    return "\n\n".join([*body, *images]) + "\n"


def _blocks(content: Sequence[blocks.Block], level: int, pictures: list[Picture]) -> Iterator[str]:
    for block in content:
        match block:
            case blocks.Section(title, inside, anchor):
                if anchor:
                    yield f'<a id="{anchor}"></a>'
                yield f"{'#' * min(level, 6)} {_text(title)}"
                yield from _blocks(inside, level + 1, pictures)
            case blocks.Paragraph(text):
                yield _text(text)
            case blocks.Equations(lines):
                rows = " \\\\\n".join(tex.aligned(lines, _note))
                yield f"$$\n\\begin{{aligned}}\n{rows}\n\\end{{aligned}}\n$$"
            case blocks.Figure(drawn, relation):
                numbered = enumerate(drawn, len(pictures) + 1)
                yield f" {relation} ".join(f"![String diagram][diagram-{k}]" for k, _ in numbered)
                pictures += drawn
            case blocks.Tabular(header, cells):
                table = [[*map(_escaped, header)], ["---"] * len(header)]
                table += ([*map(_text, row)] for row in cells)
                yield "\n".join(f"| {' | '.join(row)} |" for row in table)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)


def _text(text: blocks.Text) -> str:
    return "".join(map(_inline, text)).strip()


def _inline(part: blocks.Inline) -> str:
    match part:
        case str():
            return _escaped(part)
        case blocks.Code(text):
            return f"<code>{_escaped(text)}</code>"
        case blocks.Link(text, anchor):
            return f"[{_escaped(text)}](#{anchor})"
        case blocks.Badge(text):
            return f"**{_escaped(text)}**"
    return f"${latex.formula(part)}$"


def _note(note: blocks.Text) -> str:
    """A note of words and formulas, for use within mathematics."""
    return "".join(
        latex.formula(part) if isinstance(part, tuple) else rf"\text{{{latex.text(str(part))}}}"
        for part in note
    )
