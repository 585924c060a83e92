"""Morphisms and their types in mathematical notation: L(f ; g) : ℝᵐ → ℝᵏ."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from symcat.categories.morphism import (
    OPERATORS,
    Box,
    Composite,
    Identity,
    Morphism,
    Named,
    Swap,
    Tensor,
)
from symcat.categories.optics.bidirectional import Pair
from symcat.categories.spaces import R, Space
from symcat.display.math.formula import (
    BY,
    COMMA,
    DOTS,
    PRIME,
    Element,
    Formula,
    Glyph,
    Scripted,
    applied,
    fenced,
    joined,
    numeral,
    printable,
    raised,
)
from symcat.display.math.spelling import label
from symcat.ir.index import Index

THEN, BESIDE = Glyph("binary", ";"), Glyph("binary", "⊗")
REALS = Glyph("sign", "ℝ")
LONGEST = 40  # characters of a name, and boxes of an expression


class Strand(NamedTuple):
    """What a wire carries each way. None means that nothing flows that way."""

    forward: Space | None
    backward: Space | None = None


def strands(end: Any, *, both_ways: bool = False) -> tuple[Strand, ...]:
    """The wires of an object of any category here."""
    if isinstance(end, Pair):
        return tuple(Strand(*(half or None for half in wire)) for wire in end.wires)
    wires = end if isinstance(end, Space) else [R] * len(end)
    return tuple(Strand(wire, wire if both_ways else None) for wire in wires)


def size(value: Any) -> Formula:
    """A size, from its text."""
    row: list[Element] = []
    for token in re.findall(r"\w+|//|\*\*\d+|\S", str(value)):
        if token.startswith("**") and row:
            row[-1:] = raised((row[-1],), numeral(token[2:]))
        elif token in ("+", "-") and row:
            row.append(Glyph("binary", token.replace("-", "−")))
        else:
            row += (Glyph("sign", "⋅"),) if token == "*" else label(token)
    return tuple(row)


def arrays(shape: Sequence[Index], below: Index | None) -> Formula:
    """The arrays of reals with a shape, or those of integers below a size."""
    sizes = [fenced(size(n)) if len(shape) > 1 and len(n.terms) > 1 else size(n) for n in shape]
    base = (REALS,) if below is None else fenced(size(below), "[]")
    return raised(base, joined(sizes, (BY,))) if shape else base


def space(end: Any) -> Formula:
    """An object: the product of its wires. A long run of one wire is a power, as in (ℝⁿ)⁴."""
    if isinstance(end, Pair):
        return fenced(joined([space(end.forward), space(end.backward)]))
    if not isinstance(end, Space):
        return numeral(len(end))
    factors: list[Formula] = []
    for wire, run in itertools.groupby(zip(end.wires, end.ranges, strict=True)):
        copies = len(list(run))
        *opened, closing = fenced(arrays(*wire))  # even ℝ, since ℝ⁴ is one wire
        many = (*opened, *raised((closing,), numeral(copies)))
        factors += [many] if copies > 3 else [arrays(*wire)] * copies
    return joined(shortened(factors, 8), (BY,)) or raised((REALS,), numeral(0))


def shortened(items: Sequence[Formula], most: int) -> list[Formula]:
    return list(items) if len(items) <= most else [*items[: most - 2], (DOTS,), items[-1]]


def signature(f: Morphism, most: int = 5) -> Formula:
    arrow = (*space(f.dom), Glyph("relation", "→"), *space(f.cod))
    return (*expression(f, most), Glyph("relation", ":"), *arrow)


def name(text: str) -> Formula:
    """A box's label: `dense(m, n)`, `sigma`, or any other text as it is."""
    text = printable(text if len(text) <= LONGEST else text[: LONGEST - 1] + "…")
    if match := re.fullmatch(r"(\w+)\(([\w\s,+*-]+)\)", text):
        return applied(label(match[1]), *map(size, match[2].split(",")))
    if match := re.fullmatch(r"(\w+)(['′]+)", text):
        return raised(label(match[1]), (PRIME,) * len(match[2]))
    return label(text) if text.isidentifier() else (Glyph("word", text or " "),)


def construction(box: Box) -> tuple[Formula, str] | None:
    """For a box such as L(f) or R[f]: the operation, and the brackets around its first part."""
    if box.origin == "reparametrise":
        return raised(expression(box.parts[1], 4), (Glyph("sign", "∗"),)), "()"
    if box.origin in OPERATORS:
        symbol, brackets = OPERATORS[box.origin]
        return name(symbol), brackets
    return None


def expression(f: Morphism, most: int = LONGEST) -> Formula:
    """How a morphism was composed, in the diagram's order, cut short after `most` boxes."""
    row: list[Element] = []
    closing: list[Element] = []
    for piece in _pieces(f):
        if isinstance(piece, tuple):
            if (most := most - 1) < 0:
                return (*row, DOTS, *reversed(closing))
            row += piece
            continue
        row.append(piece)
        if piece.kind == "open":
            closing.append(Glyph("close", {"(": ")", "[": "]"}[piece.text]))
        elif piece.kind == "close":
            closing.pop()
    return tuple(row)


def _pieces(f: Morphism) -> Iterator[Formula | Glyph]:
    """Each box as a formula, and the signs between them."""
    pending: list[Morphism | Glyph] = [f]

    def within(part: Morphism, brackets: str) -> list[Morphism | Glyph]:
        return [Glyph("close", brackets[1]), part, Glyph("open", brackets[0])]

    while pending:
        if isinstance(item := pending.pop(), Glyph):
            yield item
            continue
        match item.form:
            case Box() as box if made := construction(box):
                yield made[0]
                pending += within(box.parts[0], made[1])
            case Box(origin="" | "converted" | "behaviour", parts=(inner,)):
                pending += (
                    within(inner, "()") if isinstance(inner.form, Composite | Tensor) else [inner]
                )
            case Box(text):
                yield name(text)
            case Named(text, _, sizes):
                yield applied(name(text), *map(size, sizes)) if sizes else name(text)
            case Identity():
                yield (Scripted(Glyph("word", "id"), space(item.dom)),)
            case Swap(width):
                ends = (*space(item.dom[:width]), COMMA, *space(item.dom[width:]))
                yield (Scripted(Glyph("word", "swap"), ends),)
            case Composite((first, second)) | Tensor((first, second)):
                # Composing to the left needs no brackets. Any other nesting shows.
                sign = THEN if isinstance(item.form, Composite) else BESIDE
                for part, between in ((second, [sign]), (first, [])):
                    flat = not between and type(part.form) is type(item.form)
                    nested = isinstance(part.form, Composite | Tensor) and not flat
                    pending += [*(within(part, "()") if nested else [part]), *between]
