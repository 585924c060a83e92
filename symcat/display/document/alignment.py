"""Equations as the rows of LaTeX alignments that fit a width, which is in ems."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from symcat.display.document.blocks import Badge, Code, Line, Link, Text
from symcat.display.math import latex
from symcat.display.math.breaking import broken, continued, fitted, sized
from symcat.display.math.cuts import cheapest_cuts
from symcat.display.math.formula import (
    COMMA,
    NEGATIVE,
    Accented,
    Formula,
    Glyph,
    Scripted,
    joined,
    kind,
    printable,
    related,
    width,
)

_ROOM = 43.0  # unless a width is asked for
ROWS = 40  # equations in one alignment, which TeX holds in memory whole
_QUAD = Glyph("sign", "\N{EM SPACE}")
_BELOW = Glyph("relation", "<")
_GAP = 2.3  # between equations that share a row
_APART, _BLANK = 0.875, 0.02  # in rows, the costs of an alignment, and of an em of blank margin
_NAMES = ("variable", "word", "number", "close")
_Shared = list[Line]  # equations in one row


class Row(NamedTuple):
    """`ends` is the equation whose last row this is, or the first of those that share it."""

    source: str
    ends: Line | None = None
    pairs: int = 1  # of columns


def sources(lines: Sequence[Line], room: float | None = None) -> list[str]:
    """The rows of one alignment, which MathJax reads too."""
    return [row.source for row in _rows([[line] for line in lines], room or _ROOM, shrinks=False)]


def aligned(rows: Iterable[str], options: str = "") -> str:
    body = " \\\\\n".join(rows)
    return f"\\begin{{aligned}}{options}\n{body}\n\\end{{aligned}}"


def halves(lines: Sequence[Line], room: float) -> tuple[float, str, str] | None:
    """The left one's width and two `aligned` columns, if the equations are many and short."""
    shared = list(_shared(lines, room / 2)) if len(lines) <= ROWS else []
    if not 6 <= len(shared) <= 24 or len(shared) > 1.5 * len(list(_shared(lines, room))):
        return None
    # A run of rows that are shared stays in one column, if that leaves the columns about level.
    middle = (len(shared) + 1) // 2
    middle += len(shared[middle - 1]) == len(shared[middle]) > len(shared[middle + 1])
    sides = shared[:middle], shared[middle:]
    left, right = (_unbroken(side) for side in sides)
    left = min(max(left, room / 2 - 1.5), room - 2.2 - right)
    first, second = _rows(sides[0], left - 0.3, shrinks=True), _rows(sides[1], right, shrinks=True)
    if left < room / 3 or len(first) > middle + 1 or any("resizebox" in x.source for x in first):
        return None
    return (
        left,
        aligned((x.source for x in first), "[t]"),
        aligned((x.source for x in second), "[t]"),
    )


def _unbroken(group: Sequence[_Shared]) -> float:
    """The width of an alignment in which nothing is broken, with room between its columns."""
    rights = (
        width(sized(line.rhs))
        + (1.2 + width(_note(line.note))) * bool(line.note)
        + sum(_GAP + width(sized(x.lhs + x.rhs)) for x in others)
        for line, *others in group
    )
    return max(width(shared[0].lhs) for shared in group) + max(rights) + 0.4


def displays(lines: Sequence[Line], room: float) -> Iterator[list[Row]]:
    """Alignments for TeX. A new one starts where a common margin would break more equations."""
    shared = list(_shared(lines, room))
    margins = [math.ceil(4 * _margin([row], room)) / 4 for row in shared]
    height = functools.cache(lambda k, margin: _height(shared[k], margin, room))

    def groups(end: int, starts: Iterable[int]) -> Iterator[tuple[int, float]]:
        margin, rows = -1.0, 0
        for start in itertools.islice(starts, ROWS):
            if margins[start] > margin:
                margin = margins[start]
                rows = sum(height(k, margin) for k in range(start + 1, end))
            rows += height(start, margin)
            blank = margin * (end - start) - sum(margins[start:end])
            # It looks least arbitrary where broken equations meet whole ones.
            is_edge = len({height(k, margins[k]) > 1 for k in (max(start - 1, 0), start)}) > 1
            apart = _APART * (0.8 if is_edge else 1)
            yield start, rows + apart + _BLANK * blank

    for start, end in itertools.pairwise(cheapest_cuts(range(1, len(shared) + 1), groups)):
        yield _rows(shared[start:end], room, shrinks=True)


def common_ranges(lines: Sequence[Line]) -> tuple[Text, list[Line]]:
    """A sentence that gives each index's usual range, and the lines without those ranges."""
    ranges = [_ranges(line.note) for line in lines]
    counts = Counter(pair for own in ranges for pair in own.items())
    usual = {letter: end for (letter, end), _ in reversed(counts.most_common())}
    often = (pair for pair, n in counts.items() if n > 1 or len(lines) == 1)
    common = {letter: end for letter, end in often if usual[letter] == end}

    def shortened(line: Line, own: dict[Formula, Formula]) -> Line:
        if own.items().isdisjoint(common.items()):
            return line
        rest = _written({letter: end for letter, end in own.items() if common.get(letter) != end})
        return replace(line, note=[*line.note[:-1], rest] if rest else line.note[:-2])

    has_exceptions = any(common.get(letter, end) != end for letter, end in counts)
    sentence: Text = ["For ", _written(common), ", unless noted" * has_exceptions + ":"]
    return sentence if common else [], list(map(shortened, lines, ranges))


def _ranges(note: Text) -> dict[Formula, Formula]:
    """Each index's end, if a note ends with nothing but ranges, as in `i, j < n, k < m`."""
    if not note or not isinstance(note[-1], tuple) or note[-2:-1] not in ([], ["; "]):
        return {}
    ranges: dict[Formula, Formula] = {}
    waiting: list[Formula] = []
    runs = itertools.groupby(note[-1], lambda node: node == COMMA)
    for piece in (tuple(run) for is_comma, run in runs if not is_comma):
        waiting.append(piece[:1])
        if piece[1:]:
            if piece[1] != _BELOW or any(kind(node) == "relation" for node in piece[2:]):
                return {}
            ranges |= dict.fromkeys(waiting, piece[2:])
            waiting = []
    return {} if waiting else ranges


def _written(ranges: dict[Formula, Formula]) -> Formula:
    runs = itertools.groupby(ranges, ranges.__getitem__)
    return joined(related(joined(letters), "<", end) for end, letters in runs)


def _shared(lines: Sequence[Line], room: float) -> Iterator[_Shared]:
    """Short equations share a row where they repeat a pattern, as each gate of a cell does."""
    signs = [_outline(line.rhs) for line in lines]

    def run(start: int, period: int, size: int) -> list[_Shared]:
        rows: list[_Shared] = []
        for at in range(start, len(lines) - size + 1, size):
            row = list(lines[at : at + size])
            alike = all(signs[at + k] == signs[start + k % period] for k in range(size))
            simple = all(x.lhs and x.rhs and not x.note for x in row)
            if not (alike and simple and _height(row, width(row[0].lhs) + 0.5, room) == 1):
                break
            rows.append(row)
        return rows if len(rows) * size >= max(3, 2 * period) else []

    start = 0
    while start < len(lines):
        options = (run(start, *shape) for shape in ((2, 2), (1, 2), (1, 3)))
        rows = max(options, key=lambda rows: sum(map(len, rows))) or [[lines[start]]]
        yield from rows
        start += sum(map(len, rows))


def _outline(row: Formula) -> list[object]:
    """A formula without its names."""
    own = (x for x in row if not isinstance(x, Scripted | Accented))
    return [x.text if isinstance(x, Glyph) else type(x) for x in own if kind(x) not in _NAMES]


def _margin(group: Sequence[_Shared], room: float) -> float:
    return max(width(_aligned_on(shared[0], room).lhs) for shared in group)


def _aligned_on(line: Line, room: float) -> Line:
    """A left side that would leave too little room is not aligned on, so that it can be broken."""
    left = width(line.lhs)
    widest = max((width([node]) for node in line.rhs), default=0) + 1.4
    is_in_the_way = left > 0.4 * room or (left > 0.2 * room and left + widest > room)
    if is_in_the_way and left + width(line.rhs) > room:
        return Line((), line.lhs + line.rhs, line.note)
    return line


def _height(shared: _Shared, margin: float, room: float) -> int:
    if not shared[1:]:
        return len(_pieces(_aligned_on(shared[0], room), room - margin))
    rest = sum(_GAP + width(sized(x.lhs + x.rhs)) for x in shared[1:])
    return 1 if margin + width(sized(shared[0].rhs)) + rest <= room else ROWS


def _note(note: Text) -> Formula:
    row = tuple(itertools.chain(*(x if isinstance(x, tuple) else _words(x) for x in note)))
    return (Glyph("open", "("), *row, Glyph("close", ")")) if row else ()


def _words(part: str | Code | Link | Badge) -> Iterator[Glyph]:
    """MathJax has few commands for text, so unusual characters are set as mathematics."""
    words = printable(part if isinstance(part, str) else part.text)
    for plain, other in re.findall(r"([A-Za-z0-9,.;:'()]+ *| +)|(.)", words):
        yield Glyph("text", plain) if plain else Glyph("word", other)


def _pieces(line: Line, room: float) -> list[Formula]:
    """What stands to the right of the margin in each row, with the note after it or beneath."""
    room = max(room, 6)
    if width(rhs := sized(line.rhs)) > room:
        is_alone = len(rhs) == 2 and line.lhs
        rhs = sized(fitted(line.rhs, room - (1.4 if is_alone else 2.8)))
    # With no left side, a relation is indented like the rest.
    first, *rest = broken(rhs, room - (not line.lhs and width(rhs) > room), 1.2)
    rows = [first]
    for row in rest:
        rows.append(row if kind(row[0]) == "relation" and line.lhs else (_QUAD, *continued(row)))
    if note := _note(line.note):
        if width(rows[-1]) + 1.2 + width(note) <= room:
            return [*rows[:-1], (*rows[-1], _QUAD, *note)]
        rows += ((_QUAD, *continued(row)) for row in broken(fitted(note, room - 3), room - 1.2))
    return rows


def _rows(group: Sequence[_Shared], room: float, *, shrinks: bool) -> list[Row]:
    """What cannot be broken is scaled down, if the reader of the source `shrinks` things."""
    margin = _margin(group, room)
    group = [x if x[1:] else [_aligned_on(x[0], room)] for x in group]
    bare = [_pieces(replace(shared[0], note=[]), room - margin) for shared in group]
    first = max(width(piece) for pieces in bare for piece in pieces)
    notes = max(width(_note(shared[0].note)) for shared in group)
    # Notes and further equations get columns of their own if these fit and leave no wide gap.
    later = itertools.zip_longest(*(shared[1:] for shared in group), fillvalue=Line((), ()))
    columns = sum(
        _GAP + max(width(x.lhs) for x in column) + max(width(sized(x.rhs)) for x in column)
        for column in later
    )
    own = max((width(shared[0].rhs) for shared in group if shared[1:]), default=first)
    has_columns = not notes and margin + first + columns <= room and first <= own + 4
    has_notes = not columns and margin + first + 2.2 + notes <= room

    rows = []
    for (line, *others), pieces in zip(group, bare, strict=True):
        pieces = pieces if has_notes or not line.note else _pieces(line, room - margin)
        sources = [_right(piece, room - margin, shrinks) for piece in pieces]
        sources[0] = f"{latex.cell(line.lhs)} {sources[0]}".lstrip()
        for other in others:
            lhs, rhs = latex.formula(other.lhs), latex.formula(sized(other.rhs))
            sources[-1] += rf", &\quad {lhs} &{rhs}" if has_columns else rf", \quad {lhs} {rhs}"
        if line.note and has_notes:
            sources[-1] += rf" &\quad& {latex.formula(_note(line.note))}"
        pairs = 1 + len(others) * has_columns + bool(line.note and has_notes)
        rows += [*map(Row, sources[:-1]), Row(sources[-1], line, pairs)]
    return rows


def _right(piece: Formula, room: float, shrinks: bool) -> str:
    source = latex.formula(piece)
    if shrinks and width(piece) > room + 0.01:
        return rf"&\resizebox{{{room:.1f}em}}{{!}}{{$\displaystyle {{}}{source}$}}"
    if piece[:1] == (NEGATIVE,):  # an alignment would take it for a subtraction
        source = "{-}" + source[1:]
    return "&" + " " * (source[:1] not in "=\\") + source
