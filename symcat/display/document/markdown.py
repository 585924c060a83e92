"""Documents as GitHub's Markdown. Mathematics is set as code, so that none of it becomes markup."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from symcat.display.diagram.svg import svg
from symcat.display.document import alignment, blocks, plain
from symcat.display.math import latex
from symcat.display.math.formula import Glyph, printable

MOST_BRACES = 900  # GitHub refuses a formula with about 1,000
_MARKUP = re.compile(r"[\\`*_\[\]|#~!]|^[-+=]|(?<=\d)[.)](?= )|(?<=:)/|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub finds dollars, addresses and emoji in the parsed text, where a backslash no longer shows.
_FOUND_LATER = re.compile(r"[$@]|:(?=[\w\\+-]+:)")
# It also reads formulas as HTML once more, and cuts a table's row at any bar.
_SPELLINGS = {"<": r"\lt ", ">": r"\gt ", "|": r"\vert ", r"\|": r"\Vert ", r"\&": r"{\&}"}


def page(
    title: str,
    content: Sequence[blocks.Block],
    link: Callable[[str], str],
    room: float | None = None,
) -> str:
    """`link` gives the address of a file that will hold some SVG."""
    return "\n\n".join([f"# {_escaped(title)}", *_blocks(content, 2, link, room)]) + "\n"


def _blocks(
    content: Sequence[blocks.Block], level: int, link: Callable[[str], str], room: float | None
) -> Iterator[str]:
    for block in content:
        match block:
            case blocks.Section(title, inside, anchor):
                if anchor:
                    yield f'<a id="{anchor}"></a>'
                yield f"{'#' * min(level, 6)} {_text(title)}"
                yield from _blocks(inside, level + 1, link, room)
            case blocks.Paragraph(text):
                yield _text(text)
            case blocks.Equations(lines):
                shown = [part for line in lines for part in (line.lhs, line.rhs, *line.note)]
                rows = _for_github("\n".join(alignment.sources(lines, room)), shown)
                yield from _fences(rows.split("\n"))
            case blocks.Figure(drawn, relation):
                yield f" {relation} ".join(f"![String diagram]({link(svg(x))})" for x in drawn)
            case blocks.Tabular(header, cells):
                table = [[*map(_escaped, header)], ["---"] * len(header)]
                table += ([*map(_text, row)] for row in cells)
                yield "\n".join(f"| {' | '.join(row)} |" for row in table)


def _fences(rows: Iterable[str]) -> Iterator[str]:
    groups: list[list[str]] = []
    braces = 0
    for row in rows:
        braces += row.count("{")
        if not groups or braces > MOST_BRACES:
            groups.append([])
            braces = row.count("{")
        groups[-1].append(row)
    for group in groups:
        body = "\n\\\\ ".join(group)  # GitHub adds a backslash to a line that ends in one
        yield f"```math\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}\n```"


def _for_github(source: str, shown: blocks.Text) -> str:
    """The LaTeX of these formulas, with no macro that MathJax lacks or GitHub refuses."""
    for character in sorted(set(plain.text(shown))):
        # MathJax sets any character, and lacks the commands by which pdflatex gets round that.
        spelling = latex.formula((Glyph("variable", character),))
        if not character.isascii() and spelling.startswith(r"\text{"):
            source = source.replace(spelling, rf"\text{{{character}}}")
    source = re.sub(r"\\operatorname\*?(\{[\w\\]+\})", r"\\mathop{\\mathrm\1}", source)
    return re.sub(r"\\.|[<>|]", lambda sign: _SPELLINGS.get(sign[0], sign[0]), source)


def _escaped(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)
    return _FOUND_LATER.sub(r"<span>\g<0></span>", escaped)


def _text(text: blocks.Text) -> str:
    """GitHub sees a formula only after a space or a bracket, and before no letter or digit."""
    pieces = [""]
    for part in filter(None, text):
        piece = _inline(part)
        opens = isinstance(part, tuple) and pieces[-1][-1:] not in " ("
        follows = pieces[-1].endswith("`$") and piece[:1].isalnum()
        pieces.append(" " * (opens or follows) + piece)
    return "".join(pieces).strip()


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
    return f"$`{_for_github(latex.formula(part), [part]).strip()}`$"
