"""Formulas as they are laid out, whatever the format.

A formula is a flat row, with brackets as ordinary members, so that it can be broken into lines
anywhere that a typesetter would break it.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

T = TypeVar("T")
GlyphKind = Literal[
    "variable", "word", "number", "sign", "binary", "relation", "open", "close", "comma", "times"
]


@dataclass(frozen=True)
class Glyph:
    """`size` is a bracket's: 0 for the text's own height, up to 3 around a sum."""

    kind: GlyphKind
    text: str
    size: int = 0


@dataclass(frozen=True)
class Accented:
    base: Glyph | Accented
    accent: Literal["bar", "tilde"]


@dataclass(frozen=True)
class Scripted:
    """`label` and `indices` go below, and `layer` and `power` above."""

    base: Glyph | Accented
    label: Formula = ()
    layer: Formula = ()
    indices: tuple[Formula, ...] = ()
    power: Formula = ()

    @property
    def below(self) -> Formula:
        letters = all(len(i) == 1 and _is_letter(i[0]) for i in self.indices)
        indices = joined(self.indices, () if letters else (COMMA,))
        return joined(filter(None, (self.label, indices)), (COMMA,))

    @property
    def above(self) -> Formula:
        return self.layer + self.power


@dataclass(frozen=True)
class Ratio:
    top: Formula
    bottom: Formula

    @property
    def small(self) -> bool:
        """Whether it is a ratio of two numbers, which is set no taller than the line."""
        return all(len(part) == 1 and kind(part[0]) == "number" for part in (self.top, self.bottom))


@dataclass(frozen=True)
class Root:
    radicand: Formula


@dataclass(frozen=True)
class Summation:
    """The sign of a sum from 0 to `last`, or of another `operation` over that range."""

    letter: Formula
    last: Formula
    operation: Literal["sum", "product", "max", "argmax"] = "sum"


@dataclass(frozen=True)
class Piecewise:
    """Values with their conditions. An empty condition means "otherwise"."""

    rows: tuple[tuple[Formula, Formula], ...]


@dataclass(frozen=True)
class Stack:
    """Vectors or matrices above one another, or else side by side."""

    blocks: tuple[Formula, ...]
    is_vertical: bool = True


Element: TypeAlias = Glyph | Accented | Scripted | Ratio | Root | Summation | Piecewise | Stack
Formula: TypeAlias = tuple[Element, ...]

COMMA, TIMES = Glyph("comma", ","), Glyph("times", "")
PLUS, MINUS, DOT = Glyph("binary", "+"), Glyph("binary", "−"), Glyph("binary", "⋅")
NEGATIVE, DOTS, PARTIAL = Glyph("sign", "−"), Glyph("sign", "…"), Glyph("sign", "∂")
EQUALS, PRIME, COLON = Glyph("relation", "="), Glyph("sign", "′"), Glyph("sign", ":")
NABLA, TRANSPOSE = Glyph("sign", "∇"), Glyph("sign", "⊤")
HADAMARD, OVER = Glyph("binary", "⊙"), Glyph("binary", "⊘")


def kind(node: Element) -> str:
    """A glyph's kind, which a closing bracket keeps when it carries a power."""
    if isinstance(node, Scripted) and kind(node.base) == "close":
        return "close"
    return node.kind if isinstance(node, Glyph) else ""


def _is_letter(node: Element) -> bool:
    return isinstance(node, Glyph) and node.kind == "variable" and len(node.text) == 1


def numeral(value: int | str) -> Formula:
    return (Glyph("number", str(value)),)


def joined(parts: Iterable[Formula], between: Formula = (COMMA,)) -> Formula:
    row: list[Element] = []
    for part in parts:
        row += (*between, *part) if row else part
    return tuple(row)


def related(lhs: Formula, relation: str, rhs: Formula) -> Formula:
    return (*lhs, Glyph("relation", relation), *rhs)


def fenced(inside: Formula, brackets: str = "()") -> Formula:
    size = max(map(_height, inside), default=0)
    return (Glyph("open", brackets[0], size), *inside, Glyph("close", brackets[1], size))


def applied(head: Formula, *arguments: Formula) -> Formula:
    return (*head, *fenced(joined(arguments)))


def raised(base: Formula, power: Formula) -> Formula:
    """A power. The base is bracketed unless it is one symbol with room above it."""
    match base:
        case [Glyph() | Accented() as symbol]:
            return (Scripted(symbol, power=power),)
        case [Scripted(symbol, label, (), indices, ())]:
            return (Scripted(symbol, label, (), indices, power),)
    *opened, closing = fenced(base)
    assert isinstance(closing, Glyph)
    return (*opened, Scripted(closing, power=power))


def _height(node: Element) -> int:
    match node:
        case Summation() | Piecewise():
            return 3
        case Stack(_, is_vertical):
            return 3 if is_vertical else 1
        case Ratio():
            return 1 if node.small else 2
        case Root(radicand):
            return max(1, *map(_height, radicand))
        case Scripted(base, layer=layer):
            return max(_height(base), int(bool(layer)))
        case Accented():
            return 0
    return node.size


def width(formula: Iterable[Element]) -> float:
    """An estimate of the printed width, in ems."""
    return sum(map(_width, formula))


def _width(node: Element) -> float:
    match node:
        case Accented(base):
            return _width(base)
        case Scripted(base):
            return _width(base) + 0.72 * max(width(node.below), width(node.above))
        case Ratio(top, bottom):
            return 0.3 + (0.72 if node.small else 1) * max(width(top), width(bottom))
        case Root(radicand):
            return 1 + width(radicand)
        case Summation(_, last, operation):
            return 0.3 + max({"max": 2, "argmax": 3.5}.get(operation, 1.5), 0.6 * width(last))
        case Stack(blocks, is_vertical):
            return 1.1 + (
                max(map(width, blocks)) if is_vertical else sum(1 + width(x) for x in blocks)
            )
        case Piecewise(rows):
            return 2 + max(width(v) for v, _ in rows) + max(4.2, *(1 + width(c) for _, c in rows))
    if node.kind in ("open", "close"):
        return 0.4 + 0.12 * node.size
    spaced = {"binary": 1.25, "relation": 1.35, "comma": 0.45, "times": 0.17}
    return spaced.get(node.kind) or sum(0.8 if c.isupper() else 0.53 for c in node.text)


def broken(formula: Formula, room: float) -> list[Formula]:
    """Lines of at most `room` ems where possible, broken outside as many brackets as possible."""
    lines: list[Formula] = []
    start, depth, used = 0, 0, 0.0
    breaks: list[tuple[float, int]] = []
    for position, node in enumerate(formula):
        own = kind(node)
        if own in _RELUCTANCE and position > start:
            within = 9 if depth and own == "relation" else 0  # a condition in brackets stays whole
            cost = 3 * depth + _RELUCTANCE[own] + within - 8 * used / room
            breaks.append((cost, position + (own == "comma")))
        depth += (own == "open") - (own == "close")
        used += _width(node)
        if used > room and breaks:
            cut = min(breaks)[1]
            lines.append(formula[start:cut])
            start, used = cut, width(formula[cut : position + 1])
            breaks = [(cost + 8, at) for cost, at in breaks if at > cut]
    return [*lines, formula[start:]] if start < len(formula) or not lines else lines


_RELUCTANCE = {"relation": -3, "binary": 0, "comma": 2, "times": 3}


def printable(text: str) -> str:
    """Text in which each control character is a space or a visible mark."""
    return text if text.isprintable() else "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isspace():
        return character if character == "\N{EM SPACE}" else " "
    return "\ufffd" if unicodedata.category(character)[0] == "C" else character


def elided(items: Sequence[T], most: int) -> tuple[list[T], int, list[T]]:
    """The first items, the number left out, and the last items."""
    if len(items) <= most + 1:
        return list(items), 0, []
    return list(items[: most - most // 2]), len(items) - most, list(items[-(most // 2) :])


def outermost(row: Formula) -> Iterator[Element]:
    """The members of a formula that no bracket encloses."""
    depth = 0
    for node in row:
        depth += (kind(node) == "open") - (kind(node) == "close")
        if not depth:
            yield node
