"""Documents, whatever the format. A `str` in one is always text, and each format escapes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

from symcat.display.diagram.picture import Picture
from symcat.display.math.formula import DOTS, Formula, elided, related, width

T = TypeVar("T")
# The parts of a report that can be asked for.
Kind = Literal[
    "summary", "statement", "diagram", "implementation", "error", "chain rule", "update", "request",
    "get", "put", "conventions", "proof", "witness", "notation",
]  # fmt: skip


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    anchor: str


@dataclass(frozen=True)
class Badge:
    """A status, in its colour: "proved", "refuted", "unknown" or "error"."""

    text: str


Inline: TypeAlias = str | Formula | Code | Link | Badge
Text: TypeAlias = list[Inline]


@dataclass(frozen=True)
class Paragraph:
    text: Text
    quiet: bool = False


@dataclass(frozen=True)
class Line:
    """An equation. `rhs` starts with its relation, on which lines are aligned."""

    lhs: Formula
    rhs: Formula
    note: Text = field(default_factory=list)

    @staticmethod
    def relating(lhs: Formula, relation: str, rhs: Formula, note: Text | None = None) -> Line:
        """Two sides of any length. A long left side is not aligned on, so that it can be broken."""
        cut = len(lhs) if width(lhs) <= 7 else 0
        return Line(lhs[:cut], related(lhs[cut:], relation, rhs), note or [])


@dataclass(frozen=True)
class Equations:
    lines: list[Line]


@dataclass(frozen=True)
class Figure:
    """One diagram, or two with a relation between them."""

    pictures: list[Picture]
    relation: str = "="


@dataclass(frozen=True)
class Tabular:
    """`shares` are the columns' parts of the page's width, for formats that cannot measure."""

    header: list[str]
    rows: list[list[Text]]
    shares: list[float]


@dataclass(frozen=True)
class Section:
    """A folded section shows only its title, in formats where a reader can open it.

    One with no `kind` holds parts of several kinds, as that of one law among others does.
    """

    title: Text
    blocks: list[Block]
    anchor: str = ""
    folded: bool = False
    kind: Kind | None = None


Block: TypeAlias = Paragraph | Equations | Figure | Tabular | Section


@dataclass(frozen=True)
class Limits:
    """The most that is shown of each list. What is left out is counted, and `remedy` shows it."""

    lines: int
    columns: int
    parts: int
    summands: int
    remedy: str = ""
    room: float | None = None  # the width at which a diagram wraps, in ems of its labels

    def kept(self, items: Sequence[T], most: int | None = None) -> tuple[list[T], int, list[T]]:
        return elided(items, self.lines if most is None else most)

    def notice(self, hidden: int, what: str) -> list[Block]:
        if not hidden:
            return []
        remedy: Text = [" ", Code(self.remedy), " shows more."] if self.remedy else []
        return [Paragraph([f"{hidden:,} {what} are left out.", *remedy], quiet=True)]

    def equations(self, items: Sequence[T], line: Callable[[T], Line]) -> list[Block]:
        """A line for each item, with the middle of a long list left out before it is laid out."""
        first, hidden, last = self.kept(items)
        lines = [*map(line, first), *[Line((DOTS,), ())] * bool(hidden), *map(line, last)]
        return [Equations(lines), *self.notice(hidden, "equations")] if lines else []


BRIEF = Limits(lines=12, columns=16, parts=12, summands=24, remedy=".show(full=True)")
REPORT = Limits(lines=200, columns=32, parts=100, summands=200, remedy="report(..., full=True)")
FULL = Limits(lines=20_000, columns=1_000, parts=2_000, summands=20_000)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str | Formula | Code]) -> Text:
    """Items in a sentence: "a, b and c"."""
    text: Text = []
    for position, item in enumerate(items):
        text += [" and " if position == len(items) - 1 else ", ", item] if position else [item]
    return text
