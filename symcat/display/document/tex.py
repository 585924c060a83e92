"""Documents as LaTeX, and as PDF through a TeX engine on the path."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from symcat.display.diagram.tikz import POINTS, tikz
from symcat.display.document import blocks, plain
from symcat.display.math import latex
from symcat.display.math.formula import broken, kind, width
from symcat.errors import SymcatError

ENGINES = ("pdflatex", "xelatex", "lualatex")
_OPTIONS = ("-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error")
WIDTH, HEIGHT = 455, 560  # points that a figure may take
ROWS = 40  # of one alignment, which TeX holds in memory whole
_HEADINGS = ("section", "subsection", "subsubsection")
_ALIGNMENT = r"\nopagebreak\vspace{-9pt}\begin{alignat*}{2}"  # it starts a paragraph
_PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[margin=24mm]{geometry}
\usepackage[T1]{fontenc}
\usepackage{lmodern, array, booktabs, longtable, tikz, amssymb}
\usepackage[fleqn]{amsmath}
\usepackage[hidelinks, bookmarks=false]{hyperref}
\usepackage{bookmark}
% Starts a new page unless this much room is left.
\newcommand{\room}[1]{\par\vskip#1\penalty9999\vskip-#1\vskip0pt}
\definecolor{scproved}{HTML}{1A7342}
\definecolor{screfuted}{HTML}{B3261E}
\definecolor{scunknown}{HTML}{80600A}
\definecolor{scerror}{HTML}{6B3FA0}
\definecolor{sclink}{HTML}{1D5FA8}
\definecolor{scquiet}{HTML}{616B76}
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt plus 1pt}
\setlength{\mathindent}{1em}
\setlength{\jot}{5pt}
\setlength{\LTleft}{0pt}
\setlength{\LTpre}{4pt}
\setlength{\LTpost}{4pt}
\setlength{\emergencystretch}{4em}
\allowdisplaybreaks
\raggedbottom
\raggedright
\begin{document}
\setlength{\abovedisplayskip}{4pt plus 2pt}
\setlength{\belowdisplayskip}{4pt plus 2pt}"""


def page(title: str, content: Sequence[blocks.Block]) -> str:
    """A document that is complete after one run of pdflatex."""
    heading = rf"{{\LARGE\bfseries {latex.text(title)}\par}}\medskip"
    return "\n\n".join([_PREAMBLE, heading, *_blocks(content, 0), "\\end{document}\n"])


def _blocks(content: Sequence[blocks.Block], level: int) -> Iterator[str]:
    for block in content:
        match block:
            case blocks.Section():
                yield _heading(block, level)
                yield from _blocks(block.blocks, level + 1)
            case blocks.Paragraph(text, quiet):
                yield rf"{{\small\color{{scquiet}} {_text(text)}\par}}" if quiet else _text(text)
            case blocks.Equations(lines):
                for start in range(0, len(lines), ROWS):
                    rows = " \\\\\n".join(aligned(lines[start : start + ROWS], _note))
                    yield "\n".join([_ALIGNMENT, rows, r"\end{alignat*}"])
            case blocks.Figure():
                yield _figure(block)
            case blocks.Tabular():
                yield _table(block)


def aligned(lines: list[blocks.Line], note: Callable[[blocks.Text], str]) -> list[str]:
    """The rows of an alignment, with long equations broken to fit the page."""
    notes = 0.85 * max(sum(map(_width, line.note)) for line in lines)
    margin = max(width(line.lhs) for line in lines)
    # Notes too wide for a column of their own go below their equations.
    beside = notes <= 15
    room = max(14, latex.PAGE - margin - (notes + 2 if beside else 0) - 2)
    rows = []
    for line in lines:
        first, *rest = broken(line.rhs, room)
        rows.append(f"{{{latex.formula(line.lhs)}}} &{{}} {latex.formula(first)}")
        for row in rest:
            lead = {"relation": "", "times": r"\qquad {} \cdot "}.get(kind(row[0]), r"\qquad {} ")
            rows.append(f"&{{}} {lead}{latex.formula(row)}")
        if line.note and beside:
            rows[-1] += f" && {note(line.note)}"
        elif line.note:
            rows.append(rf"& \qquad {note(line.note)}")
    return rows


def _width(part: blocks.Inline) -> float:
    return (
        width(part) if isinstance(part, tuple) else 0.5 * len(part) if isinstance(part, str) else 0
    )


def _heading(section: blocks.Section, level: int) -> str:
    """On a new page if too little room is left for what it introduces."""
    title, anchor = _text(section.title), section.anchor
    if anchor:
        entry = re.sub(r"[^\w .,:;()-]|_", " ", plain.text(section.title), flags=re.ASCII)
        title = rf"\hypertarget{{{anchor}}}{{}}\bookmark[dest={anchor}]{{{entry}}}{title}"
    return rf"\room{{{min(_room(section), HEIGHT):.0f}pt}}\{_HEADINGS[min(level, 2)]}*{{{title}}}"


def _room(section: blocks.Section) -> float:
    """The height of a section's opening, down to the end of its first figure."""
    for block in section.blocks[:6]:
        if isinstance(block, blocks.Figure):
            return 130 + _arranged(block)[2]
        if isinstance(block, blocks.Section):
            return 80 + _room(block)
    return 90


def _note(note: blocks.Text) -> str:
    return rf"\qquad \text{{\footnotesize {_text(note)}}}"


def _arranged(figure: blocks.Figure) -> tuple[bool, float, float]:
    """Whether the pictures fit side by side with little shrinking, their scale, and the height."""
    widths = [POINTS * picture.width for picture in figure.pictures]
    heights = [POINTS * picture.height for picture in figure.pictures]
    room = WIDTH - 40 * (len(widths) - 1)
    beside = 0.72 * sum(widths) <= room
    scale = min(0.9, room / max(1, sum(widths) if beside else max(widths)), HEIGHT / max(heights))
    return beside, max(scale, 0.01), scale * (max(heights) if beside else sum(heights))


def _figure(figure: blocks.Figure) -> str:
    beside, scale, _ = _arranged(figure)
    sign = rf"\quad {latex.text(figure.relation)}\quad"
    between = f"\n{sign}\n" if beside else f"\\par\\smallskip\n{sign}\n"
    drawn = between.join(tikz(picture, scale) for picture in figure.pictures)
    return f"\\smallskip\n{drawn}\\par\\smallskip"


def _table(table: blocks.Tabular) -> str:
    room = WIDTH - 12 * len(table.shares)
    columns = "".join(
        rf">{{\raggedright\arraybackslash}}p{{{share * room:.0f}pt}}" for share in table.shares
    )
    header = " & ".join(map(latex.text, table.header))
    rows = (" & ".join(map(_text, row)) + r" \\[3pt]" for row in table.rows)
    opening = [rf"{{\small\begin{{longtable}}{{@{{}}{columns}@{{}}}}", rf"\toprule {header} \\"]
    return "\n".join(
        [*opening, r"\midrule\endhead\bottomrule\endlastfoot", *rows, r"\end{longtable}}"]
    )


def _text(text: blocks.Text) -> str:
    return "".join(map(_inline, text))


def _inline(part: blocks.Inline) -> str:
    match part:
        case str():
            return latex.text(part)
        case blocks.Code(text):
            return rf"\texttt{{{latex.text(text)}}}"
        case blocks.Link(text, anchor):
            return rf"\hyperlink{{{anchor}}}{{\textcolor{{sclink}}{{{latex.text(text)}}}}}"
        case blocks.Badge(text, tone):
            return rf"\textcolor{{sc{tone}}}{{\textsf{{\textbf{{{latex.text(text)}}}}}}}"
    # TeX breaks a line after an operator by itself, but not between factors or arguments.
    pieces = (
        r"\allowbreak " * (k > 0 and kind(piece[0]) not in ("binary", "relation"))
        + latex.formula(piece)
        for k, piece in enumerate(broken(part, 12))
    )
    return f"${' '.join(pieces)}$" if part else ""


def engine() -> str:
    """The path of a TeX engine."""
    if found := next(filter(None, map(shutil.which, ENGINES)), None):
        return found
    raise SymcatError(
        f"A PDF needs one of {', '.join(ENGINES)} on the PATH, and none was found. Install TeX "
        "Live or MiKTeX, or write a .tex or .html report instead."
    )


def pdf(source: str) -> bytes:
    """Typeset a document in a folder of its own, with shell escape off."""
    command = [engine(), *_OPTIONS, "report.tex"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "report.tex").write_text(source, encoding="utf-8")
        try:
            run = subprocess.run(
                command,
                cwd=folder,
                env={**os.environ, "openout_any": "p"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise SymcatError(f"Cannot run {command[0]}: {error}. Write a .tex report.") from None
        if run.returncode == 0 and (result := Path(folder, "report.pdf")).exists():
            return result.read_bytes()
    complaint = next(
        (line for line in run.stdout.splitlines() if line[:1] == "!"), run.stderr[-200:]
    )
    raise SymcatError(
        f"{Path(command[0]).name} failed: {complaint.lstrip('! ').strip()} It needs the packages "
        "amsmath, booktabs, geometry, hyperref, lmodern and tikz. A .tex report has the source."
    )
