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
    "variable", "word", "number", "sign", "binary", "relation", "open", "close", "comma", "times",
    "text", "newline",
]  # fmt: skip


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
    is_entrywise: bool = False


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
HADAMARD, OVER, BY = Glyph("binary", "⊙"), Glyph("binary", "⊘"), Glyph("binary", "×")
INVERSE = (NEGATIVE, Glyph("number", "1"))  # as a power
NEWLINE = Glyph("newline", "")  # within a case or a block. After a case, its condition is beneath.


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


def named(word: str, *arguments: Formula) -> Formula:
    """A function whose name is a word, such as det, applied."""
    return applied((Glyph("word", word),), *arguments)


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


def width(formula: Iterable[Element], script: bool = False) -> float:
    """The printed width in ems of Computer Modern, erring on the wide side."""
    rows = [0.0]
    for node in formula:
        if isinstance(node, Glyph) and node.kind == "newline":
            rows.append(1.25)
        else:
            rows[-1] += _width(node, script)
    return max(rows)


def _width(node: Element, script: bool) -> float:
    match node:
        case Accented(base):
            return max(0.5, _width(base, script))
        case Scripted(base):
            scripts = max(width(node.below, True), width(node.above, True))
            return _width(base, script) + 0.05 + (0.9 if script else 0.8) * scripts
        case Ratio(top, bottom):
            small = node.small or script
            return 0.25 + (0.8 if small else 1) * max(width(top, small), width(bottom, small))
        case Root(radicand):
            return 1 + width(radicand, script)
        case Summation(letter, last, operation):
            limits = 0.8 * max(width(last, True), 1.3 + width(letter, True))
            return 0.34 + max({"max": 1.9, "argmax": 3.3}.get(operation, 1.45), limits)
        case Stack(blocks, True):
            return 1.4 + max(map(width, blocks))
        case Stack(blocks):
            return 0.4 + sum(1 + width(x) for x in blocks)
        case Piecewise(rows):
            values = max(width(value) + _in_a_case(value) for value, _ in rows)
            conditions = max(1 + width(condition) if condition else 4.2 for _, condition in rows)
            is_beneath = rows[0][0][-1:] == (NEWLINE,)
            return 1.2 + (max(values, 2 + conditions) if is_beneath else values + 1 + conditions)
    if node.kind in ("open", "close"):
        return {"[": 0.28, "]": 0.28, "(": 0.39, ")": 0.39}.get(node.text, 0.5) + 0.12 * node.size
    if node.kind == "sign" and node.text == ":":
        return 0.28 + _SPACES["relation"] * (not script)
    if node.kind in _SPACES:
        sign = 0.28 if node.text in ",;:⋅" else 1 if node.text in "→↦" else 0.78
        return sign * bool(node.text) + _SPACES[node.kind] * (not script)
    advances = _UPRIGHT if node.kind in ("word", "text") else _ITALIC
    return sum(advances.get(c) or _advance(c) for c in node.text) + 0.17 * (node.kind == "word")


def _in_a_case(row: Formula) -> float:
    """What is added to a case's width, where fractions are small and limits are beside a sum."""
    sums = 1.2 * sum(isinstance(node, Summation) for node in row)
    ratios = [node for node in row if isinstance(node, Ratio) and not node.small]
    return sums - 0.15 * width(ratios) * (NEWLINE not in row)


def _advance(character: str) -> float:
    if character < "\u0180" or "\u0370" <= character < "\u0400":
        return 0.82 if character.isupper() else 0.6
    is_sign = "\u2000" <= character < "\u2300" or "\U0001d400" <= character < "\U0001d800"
    return 0.84 if is_sign else 4.8  # as its code point


def _advances(letters: dict[str, float]) -> dict[str, float]:
    common = {"0123456789/": 0.5, ".,:;′⋅ ": 0.33, "+=<>&#%@~": 0.84, "…𝐌\N{EM SPACE}": 1.17}
    return {c: advance for group, advance in (common | letters).items() for c in group}


_SPACES = {"binary": 0.45, "relation": 0.56, "comma": 0.17, "times": 0.08}
_ITALIC = _advances({"ilt": 0.37, "bcegjopqrszδε": 0.5, "mw": 0.88, "DHKNX": 0.92, "MW": 1.09})
_UPRIGHT = _advances({"fijl": 0.31, "rst": 0.4, "acegoz": 0.5, "mw": 0.84, "MW": 1.03})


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
