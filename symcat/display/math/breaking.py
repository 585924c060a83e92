"""Fitting a formula into a width: where its lines break, and what is rewritten so that they can."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from symcat.display.math.cuts import cheapest_cuts
from symcat.display.math.formula import (
    BY,
    MINUS,
    NEWLINE,
    PLUS,
    Element,
    Formula,
    Glyph,
    Piecewise,
    Ratio,
    Root,
    Scripted,
    Stack,
    Summation,
    fenced,
    joined,
    kind,
    numeral,
    raised,
    width,
)

SLASH = Glyph("binary", "/")
_RELUCTANCE = {"relation": -5, "binary": 3, "comma": 2, "times": 6, "text": 0, "sum": 14}
_LINE, _NESTED, _OVERFLOW = 10, 4, 50  # the costs of a line, an open bracket, and an em too many


def broken(formula: Formula, room: float, indent: float = 0) -> list[Formula]:
    """Lines of at most `room` ems where possible: few, even, and broken outside brackets.

    A later line has `indent` less room, unless it starts with a relation.
    """
    ends = [0, *itertools.accumulate(width([node]) for node in formula)]
    if ends[-1] <= room:
        return [formula]
    depths = list(itertools.accumulate((kind(x) == "open") - (kind(x) == "close") for x in formula))
    reluctances = dict([*_breaks(formula, ends, room), (len(formula), 0)])

    def lines(end: int, starts: Iterable[int]) -> Iterator[tuple[int, float]]:
        for start in starts:
            own = kind(formula[start])
            is_flush = not start or (own == "relation" and not depths[start - 1])
            lead = 0 if is_flush else indent * (1 + 1.25 * (own == "times"))
            slack = room - lead - ends[end] + ends[start]
            cost = _OVERFLOW * (2 - slack) if slack < 0 else 4 * (slack / room) ** 2
            yield start, _LINE + reluctances[end] + cost
            if slack < -3 * indent:
                return

    cuts = cheapest_cuts(reluctances, lines)
    return [formula[start:end] for start, end in itertools.pairwise(cuts)]


def _breaks(formula: Formula, ends: list[float], room: float) -> Iterator[tuple[int, float]]:
    """Where a line may start, and how much worse that is than before a plus."""
    closers = dict(_pairs(formula))
    opened: list[int] = []
    for position, (before, node) in enumerate(itertools.pairwise(formula), 1):
        if kind(before) == "open":
            opened.append(position - 1)
            continue
        if kind(before) == "close":
            del opened[-1:]
        own = "comma" if kind(before) == "comma" else kind(node)
        own = "sum" if isinstance(before, Summation) else own
        if own not in _RELUCTANCE or _text(node) in (",", ", ", "; "):
            continue
        cost = 0 if node in (PLUS, MINUS) else _RELUCTANCE[own]
        if opened:
            start = opened[-1]
            is_short = ends[closers.get(start, start) + 1] - ends[start] < 0.75 * room
            is_bound = own == "relation" or _text(formula[start]) == "["  # a condition or an index
            cost += _NESTED * len(opened) + _LINE * is_short + 2 * _LINE * is_bound
        yield position, cost


def _pairs(formula: Formula) -> Iterator[tuple[int, int]]:
    """The places of matching brackets, each pair before any that encloses it."""
    opened = []
    for position, node in enumerate(formula):
        if kind(node) == "open":
            opened.append(position)
        elif kind(node) == "close" and opened:
            yield opened.pop(), position


def _text(node: Element) -> str:
    return node.text if isinstance(node, Glyph) else ""


def continued(line: Formula) -> Formula:
    """A later line. A product that was broken shows its sign."""
    return (BY, *line[1:]) if kind(line[0]) == "times" else line


def fitted(formula: Formula, room: float, *, only_ratios: bool = False) -> Formula:
    """The same value, with no fraction, root, cases or stack wider than `room` where possible."""
    row: list[Element] = []
    for before, node, after in zip((None, *formula), formula, (*formula[1:], None), strict=False):
        is_due = (isinstance(node, Ratio) or not only_ratios) and width([node]) > room
        own = _narrowed(node, room, only_ratios) if is_due else (node,)
        is_term = _ends_a_term(before, "open") and _ends_a_term(after, "close")
        row += fenced(own) if isinstance(node, Ratio) and own[1:] and not is_term else own
    return tuple(row)


def _ends_a_term(node: Element | None, bracket: str) -> bool:
    return node is None or node in (PLUS, MINUS) or kind(node) in ("relation", "comma", bracket)


def _narrowed(node: Element, room: float, only_ratios: bool) -> Formula:
    match node:
        case Ratio(top, bottom) if any(kind(x) in _RELUCTANCE for x in top + bottom):
            top, bottom = (fitted(x, room - 1, only_ratios=only_ratios) for x in (top, bottom))
            return (*_operand(top), SLASH, *_operand(bottom))
        case Root(radicand, is_entrywise):  # A^(1/2) would be the root of a matrix
            half = (*numeral(1), Glyph("sign", "/"), *numeral(2))
            return raised(fitted(radicand, room - 1), (Glyph("sign", "⊙"),) * is_entrywise + half)
        case Stack(blocks, is_vertical):
            each = room - 1.4 if is_vertical else room / len(blocks) - 1.2
            return (Stack(tuple(_wrapped(block, each) for block in blocks), is_vertical),)
        case Piecewise(rows):
            beside = room - width([Piecewise(tuple(((), condition) for _, condition in rows))])
            if beside >= min(12, 0.7 * max(width(value) for value, _ in rows)):
                return (Piecewise(tuple((_wrapped(v, beside), c) for v, c in rows)),)
            cases = (
                ((*_wrapped(v, room - 1.2), NEWLINE), _wrapped(c, room - 4.2)) for v, c in rows
            )
            return (Piecewise(tuple(cases)),)
    return (node,)


def _operand(row: Formula) -> Formula:
    return row if len(row) == 1 and isinstance(row[0], Glyph | Scripted | Root) else fenced(row)


def _wrapped(row: Formula, room: float) -> Formula:
    room = max(room, 4)
    first, *rest = broken(fitted(row, room - 2.5), room, 1.25) if width(row) > room else [row]
    return joined([first, *map(continued, rest)], (NEWLINE,))


def sized(formula: Formula, most: float = math.inf) -> Formula:
    """With brackets no larger than `most`, and a little larger around a bracketed sum."""
    row = list(formula)
    opened: list[int] = []
    sums: set[int] = set()
    grown: set[int] = set()
    for position, node in enumerate(formula):
        if kind(node) == "open":
            opened.append(position)
        elif kind(node) == "binary":
            sums.update(opened[-1:])
        elif kind(node) == "close" and opened:
            start = opened.pop()
            if start in sums | grown and _text(formula[start]) == "(":
                grown.update(opened[-1:])
            for at in (start, position):
                row[at] = _resized(row[at], int(start in grown), most)
    return tuple(row)


def _resized(bracket: Element, least: int, most: float) -> Element:
    if isinstance(bracket, Scripted) and isinstance(base := bracket.base, Glyph):
        return replace(bracket, base=replace(base, size=int(min(most, max(least, base.size)))))
    assert isinstance(bracket, Glyph)
    return replace(bracket, size=int(min(most, max(least, bracket.size))))
