"""Documents as LaTeX: a whole one, or a fragment for someone's paper. Widths are in ems."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

from symcat.display.diagram.picture import Picture
from symcat.display.diagram.tikz import POINTS, tikz
from symcat.display.document import alignment, blocks, plain
from symcat.display.math import latex
from symcat.display.math.breaking import SLASH, broken, fitted, sized
from symcat.display.math.formula import Formula, kind, width
from symcat.display.math.text import formula

EM = 10  # points
PAGE, COLUMN = 46.0, 22.5  # the widths of a document and of a fragment, unless one is asked for
SMALLEST = 0.6  # a diagram's labels, against the text: it wraps rather than shrink further
HEIGHT = 480  # points that a figure may take
_NUMBER = 2.8  # an equation's number, and the space before it
_RUNNING = (blocks.Paragraph, blocks.Equations)
_PREAMBLE = r"""\documentclass{article}
\usepackage[paperwidth=PAPER, paperheight=297mm, hmargin=24mm, vmargin=18mm, footskip=9mm]{geometry}
\usepackage[T1]{fontenc}
\usepackage{lmodern, booktabs, longtable, tikz, amssymb}
\usepackage[fleqn]{amsmath}
\usepackage[hidelinks, bookmarks=false]{hyperref}
\usepackage{bookmark}
% Starts a new page unless this much room is left.
\newcommand{\room}[1]{\par\vskip#1\penalty9999\vskip-#1\vskip0pt}
% Sets equations in two columns.
\newcommand{\halves}[3]{\leavevmode\par\nopagebreak
  \mbox{\quad\makebox[#1][l]{$#2$}{\color{scquiet}\vrule}\quad$#3$}\par\vskip2pt}
\definecolor{scproved}{HTML}{1A7342}
\definecolor{screfuted}{HTML}{B3261E}
\definecolor{scunknown}{HTML}{80600A}
\definecolor{scerror}{HTML}{6B3FA0}
\definecolor{sclink}{HTML}{1D5FA8}
\definecolor{scquiet}{HTML}{616B76}
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt plus 1pt}
\setlength{\mathindent}{1em}
\setlength{\jot}{2.5pt}
\setlength{\LTleft}{0pt}
\setlength{\LTpre}{4pt}
\setlength{\LTpost}{4pt}
\makeatletter
\renewcommand{\subsection}{\@startsection{subsection}{2}{0pt}{10pt plus 8pt}{1pt}{\large\bfseries}}
\renewcommand{\subsubsection}{\@startsection{paragraph}{3}{0pt}{5pt plus 2pt}{-1em}{\bfseries}}
\makeatother
\allowdisplaybreaks
\raggedbottom
\raggedright
\begin{document}
\setlength{\abovedisplayskip}{3pt plus 2pt}
\setlength{\belowdisplayskip}{3pt plus 2pt}"""
_OPENING = r"""% Written by symcat. It needs \usepackage{amsmath, amssymb, tikz}.
\begingroup
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{2pt plus 1pt}
\setlength{\jot}{2pt}
\setlength{\emergencystretch}{\linewidth}
\setlength{\abovedisplayskip}{4pt plus 2pt}
\setlength{\belowdisplayskip}{4pt plus 2pt}"""
_WORDS = {"∇": "grad", "∂": "d", "\N{COMBINING TILDE}": "tilde", "\N{COMBINING MACRON}": "bar"}
_WORDS |= {"−": "minus", "+": "plus", "′": "prime"}


def page(title: str, content: Sequence[blocks.Block], room: float | None = None) -> str:
    """A document that is complete after one run of pdflatex."""
    preamble = _PREAMBLE.replace("PAPER", f"{(room or PAGE) * EM / 72.27 * 25.4 + 48.3:.0f}mm")
    heading = rf"{{\Large\bfseries {_words(title)}\par}}"
    body = _Page(room or PAGE).written(content, 0)
    return "\n\n".join([preamble, heading, *body, "\\end{document}\n"])


def fragment(
    title: str | None, content: Sequence[blocks.Block], room: float | None, stem: str
) -> str:
    r"""LaTeX for `\input`, whose labels start with `eq:` and the stem of its file."""
    prefix = re.sub(r"[^A-Za-z0-9_.-]", lambda match: f"+{ord(match[0]):x}", stem)
    writer = _Fragment(room or COLUMN, f"eq:{prefix}")
    heading = [] if title is None else [rf"\subsection*{{\raggedright {_words(title)}}}"]
    source = "\n\n".join([_OPENING, *heading, *writer.written(content, 0), "\\endgroup\n"])
    # TeX's default encoding, which the paper may have, lacks these.
    source = source.replace(r"\textquotedbl{}", r"\texttt{\char34}")
    return re.sub("[ĄąĘęĮįŲų]", r"{\\fontencoding{T1}\\selectfont \g<0>}", source)


class _Writer(ABC):
    """What documents and fragments have in common."""

    def __init__(self, room: float) -> None:
        self._room = room

    def written(self, content: Sequence[blocks.Block], level: int) -> Iterator[str]:
        paragraphs: list[str] = []
        for before, block in zip((None, *content), content, strict=False):
            own = list(self._block(block, level))
            # A display that starts a paragraph would have an empty line above it.
            if isinstance(block, blocks.Equations) and isinstance(before, _RUNNING):
                if not own[0].startswith("For "):
                    own = [f"{paragraphs.pop()}\n{own[0]}"]
                elif paragraphs[-1].endswith(":"):
                    own = [f"{paragraphs.pop()[:-1]}, for {own[0].removeprefix('For ')}"]
            paragraphs += own
        return iter(paragraphs)

    def _block(self, block: blocks.Block, level: int) -> Iterator[str]:
        match block:
            case blocks.Section():
                heading, inside = self._heading(block, level), self.written(block.blocks, level + 1)
                yield f"{heading}\n{next(inside, '')}"
                yield from inside
            case blocks.Paragraph(text, quiet):
                yield self._paragraph(text, quiet)
            case blocks.Equations(lines):
                ranges, lines = alignment.common_ranges(lines)
                opening = [self._text(ranges)] if ranges else []
                yield "\n".join([*opening, *self._displays(lines)])
            case blocks.Figure():
                yield self._figure(block)
            case blocks.Tabular(header) if self._room < 30 and header[2:]:
                yield self._list(block)
            case blocks.Tabular():
                yield self._table(block)

    @abstractmethod
    def _heading(self, section: blocks.Section, level: int) -> str: ...

    @abstractmethod
    def _displays(self, lines: list[blocks.Line]) -> Iterator[str]: ...

    @abstractmethod
    def _table(self, table: blocks.Tabular) -> str: ...

    @abstractmethod
    def _paragraph(self, text: blocks.Text, quiet: bool) -> str: ...

    def _marked(self, part: blocks.Link | blocks.Badge) -> str:
        return (
            rf"\textbf{{{_words(part.text)}}}"
            if isinstance(part, blocks.Badge)
            else _words(part.text)
        )

    def _arranged(self, figure: blocks.Figure) -> tuple[bool, float, float]:
        """Whether the pictures fit side by side, their scale, and the height."""
        pictures: list[Picture] = figure.pictures
        widths = [POINTS * picture.width for picture in pictures]
        heights = [POINTS * picture.height for picture in pictures]
        room = EM * self._room - 2 - 32 * (len(widths) - 1)
        beside = SMALLEST * sum(widths) <= room
        room = room if beside else EM * self._room - 2
        across = max(1, sum(widths) if beside else max(widths))
        scale = max(0.01, min(0.8, room / across, HEIGHT / max(heights)))
        return beside, scale, scale * (max(heights) if beside else sum(heights))

    def _figure(self, figure: blocks.Figure) -> str:
        beside, scale, _ = self._arranged(figure)
        sign = latex.text(figure.relation)
        between = f"%\n\\quad{sign}\\quad\n" if beside else f"\\\\*\n{sign}\\\\*\n"
        drawn = between.join(tikz(picture, scale) for picture in figure.pictures)
        return f"\\smallskip{{\\centering\n{drawn}\n\\par}}\\smallskip"

    def _cells(self, table: blocks.Tabular) -> tuple[str, str, list[str]]:
        """The columns, the header and the rows of a table as wide as the text."""
        room = self._room - 1.2 * (len(table.shares) - 1) - 0.3
        rooms = [share * room for share in table.shares]
        columns = "".join(f"p{{{own:.1f}em}}" for own in rooms)
        names: list[blocks.Text] = [[name] for name in table.header]
        header, *rows = (
            " & ".join(
                rf"\raggedright {self._text(*cell)}" for cell in zip(row, rooms, strict=True)
            )
            + r" \tabularnewline"
            for row in (names, *table.rows)
        )
        return f"@{{}}{columns}@{{}}", header, [rf"{row}\noalign{{\smallskip}}" for row in rows]

    def _list(self, table: blocks.Tabular) -> str:
        """A table with too many columns for the width. Only a fourth column needs its name."""
        items = []
        for row in table.rows:
            first, *rest = (self._text(cell, self._room - 3) for cell in row)
            rest[2:] = (
                f"{_words(name)}: {x}"
                for name, x in zip(table.header[3:], rest[2:], strict=True)
                if x
            )
            items.append(rf"\item \textbf{{{first}}}\quad " + "\\\\*\n  ".join(filter(None, rest)))
        opening = r"\begin{list}{}{\leftmargin=1.5em \itemindent=-1.5em \itemsep=0pt \parsep=3pt}"
        return "\n".join([opening + r"\raggedright", *items, r"\end{list}"])

    def _text(self, text: blocks.Text, room: float | None = None) -> str:
        return "".join(self._inline(part, room or self._room) for part in text)

    def _inline(self, part: blocks.Inline, room: float) -> str:
        match part:
            case str():
                return _words(part)
            case blocks.Code(text):
                return rf"\texttt{{{_words(text)}}}"
            case blocks.Link() | blocks.Badge():
                return self._marked(part)
        return _inline_formula(part, room - 1.5) if part else ""


class _Page(_Writer):
    def _heading(self, section: blocks.Section, level: int) -> str:
        """On a new page if too little room is left for what it introduces."""
        title, anchor = self._text(section.title, self._room / 1.25), section.anchor
        quiet = [isinstance(x, blocks.Paragraph) and x.quiet for x in section.blocks]
        level += bool(quiet) and all(quiet)  # a footnote gets no large heading
        if anchor:
            entry = re.sub(r"[^\w .,:;()-]|_", " ", plain.text(section.title), flags=re.ASCII)
            title = rf"\hypertarget{{{anchor}}}{{}}\bookmark[dest={anchor}]{{{entry}}}{title}"
        room = rf"\room{{{min(self._opening(section), HEIGHT):.0f}pt}}" * (not level)
        return rf"{room}\{'sub' * bool(level)}subsection*{{{title}}}" + _ending(section, level)

    def _opening(self, section: blocks.Section) -> float:
        """The height of a section's opening, down to the end of its first figure."""
        for block in section.blocks[:6]:
            if isinstance(block, blocks.Figure):
                return 110 + self._arranged(block)[2]
            if isinstance(block, blocks.Section):
                return 40 + self._opening(block)
        return 50

    def _displays(self, lines: list[blocks.Line]) -> Iterator[str]:
        if self._room > 40 and (halves := alignment.halves(lines, self._room)):
            yield "\\halves{{{:.1f}em}}{{{}}}{{{}}}".format(*halves)
            return
        for rows in alignment.displays(lines, self._room - 1.3):
            yield _environment(rows, "*")

    def _table(self, table: blocks.Tabular) -> str:
        columns, header, rows = self._cells(table)
        opening = [rf"\begin{{longtable}}{{{columns}}}", rf"\toprule {header}"]
        rules = r"\midrule\endhead\bottomrule\endlastfoot"
        return "\n".join([*opening, rules, *rows, r"\end{longtable}"])

    def _paragraph(self, text: blocks.Text, quiet: bool) -> str:
        source = self._text(text)
        return rf"{{\leavevmode\small\color{{scquiet}}{source}\par}}" if quiet else source

    def _marked(self, part: blocks.Link | blocks.Badge) -> str:
        if isinstance(part, blocks.Link):
            return rf"\hyperlink{{{part.anchor}}}{{\textcolor{{sclink}}{{{_words(part.text)}}}}}"
        return rf"\textcolor{{sc{part.text}}}{{\textsf{{{super()._marked(part)}}}}}"


class _Fragment(_Writer):
    def __init__(self, room: float, prefix: str) -> None:
        super().__init__(room)
        self._prefix, self._item = prefix, ""
        self._labels: Counter[str] = Counter()

    def _heading(self, section: blocks.Section, level: int) -> str:
        words = (x.text.capitalize() if isinstance(x, blocks.Badge) else x for x in section.title)
        title = self._text(list(words), self._room / 1.1)
        if level or not section.anchor:
            return rf"\paragraph*{{{title}}}" + _ending(section, 1)
        self._item = "" if section.anchor == "item-1" else section.anchor.removeprefix("item-")
        return rf"\subsubsection*{{\raggedright {title}}}"

    def _displays(self, lines: list[blocks.Line]) -> Iterator[str]:
        for rows in alignment.displays(lines, self._room - _NUMBER):
            yield _environment([x._replace(source=f"{x.source} {self._tag(x)}") for x in rows], "")

    def _paragraph(self, text: blocks.Text, quiet: bool) -> str:
        """A list of formulas or a line of code has too few spaces to be justified."""
        source = self._text(text).strip()
        formulas = sum(width(part) for part in text if isinstance(part, tuple))
        words = sum(0.5 * len(part) for part in text if isinstance(part, str))
        is_ragged = formulas > max(words, self._room / 2) or not words
        return rf"{{\raggedright {source}\par}}" if is_ragged else source

    def _tag(self, row: alignment.Row) -> str:
        return rf"\label{{{self._label(row.ends)}}}" if row.ends and row.ends.rhs else r"\notag"

    def _label(self, line: blocks.Line) -> str:
        """From the left side, as `eq:cell:grad-W-f-E`. A repeated one is numbered."""
        side = formula(line.lhs or line.rhs).partition(" = ")[0]
        letters = (_spelt(character) for character in unicodedata.normalize("NFKC", side))
        name = "-".join(re.findall("[A-Za-z0-9]+", "".join(letters))[:8])[:48] or "statement"
        label = ":".join(filter(None, (self._prefix, self._item, name)))
        self._labels[label] += 1
        return label + f".{self._labels[label]}" * (self._labels[label] > 1)

    def _table(self, table: blocks.Tabular) -> str:
        """A few rows at a time, since a column cannot break within a `tabular`."""
        columns, header, rows = self._cells(table)
        rows = (
            [rf"{header}\hline\noalign{{\smallskip}}{chr(10)}{rows[0]}", *rows[1:]] if rows else []
        )
        parts = (
            "\n".join(
                [
                    rf"\begin{{tabular}}[t]{{{columns}}}",
                    *rows[k : k + 4],
                    r"\end{tabular}\par",
                ]
            )
            for k in range(0, len(rows), 4)
        )
        return "\n".join([r"\smallskip", *parts, r"\smallskip"])


def _ending(section: blocks.Section, level: int) -> str:
    """A heading runs into what follows it, unless that is another heading or is wide."""
    runs_in = any(isinstance(x, _RUNNING) for x in section.blocks[:1])
    return r"\leavevmode\par\nopagebreak" * bool(level and not runs_in)


def _environment(rows: list[alignment.Row], star: str) -> str:
    """A page may end between equations, but not within one of a few rows."""
    pairs = max(row.pairs for row in rows)
    name, columns = ("alignat", f"{{{pairs}}}") if pairs > 1 else ("align", "")
    source, held = [f"\\begin{{{name}{star}}}{columns}"], 0
    for row in rows[:-1]:
        held = 0 if row.ends or held == 2 else held + 1
        source.append(rf"  {row.source} \\" + "*" * bool(held))
    return "\n".join([*source, f"  {rows[-1].source}", f"\\end{{{name}{star}}}"])


def _spelt(character: str) -> str:
    """A character in ASCII, for a label."""
    name = unicodedata.name(character, "")
    if name.startswith("GREEK"):
        word = name.split()[-1].replace("LAMDA", "LAMBDA")
        return f" {word.capitalize() if character.isupper() else word.lower()} "
    return f" {_WORDS[character]} " if character in _WORDS else character


def _words(text: str) -> str:
    """Text in which even a very long word can be broken."""
    pieces = re.split(r"(\S{20,})", text)
    return "".join(
        r"\allowbreak{}".join(map(latex.text, re.findall(r".{0,11}?[_/(,.]|.{1,12}", piece)))
        if k % 2
        else latex.text(piece)
        for k, piece in enumerate(pieces)
    )


def _inline_formula(row: Formula, room: float) -> str:
    """TeX breaks a line after an operator by itself, but not between factors or arguments."""
    row = sized(fitted(row, room - 1.5), most=1)
    if width(row) <= min(room, 9):
        return f"${{{latex.formula(row)}}}$" if _is_membership(row) else f"${latex.formula(row)}$"
    source = ""
    for piece in broken(row, min(room, 12)):
        is_operation = kind(piece[0]) in ("binary", "relation") and piece[0] != SLASH
        sign, rest = piece[:is_operation], piece[is_operation:]
        own = latex.formula(piece)
        if width(rest) > room:
            own = (
                rf"{latex.formula(sign)} \resizebox{{{room:.1f}em}}{{!}}{{${latex.formula(rest)}$}}"
            )
        source += (r" \allowbreak " if source and not sign else " ") + own
    return f"${source.strip()}$"


def _is_membership(row: Formula) -> bool:
    """Whether it gives a type, as x ∈ ℝⁿ does, which reads badly when broken."""
    return any(getattr(node, "text", "") == "∈" for node in row)
