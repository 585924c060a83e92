"""Branches in matrix notation: masks, triangles, unit vectors and concatenations."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Protocol

from symcat.display.math import arithmetic, linear, patterns
from symcat.display.math.formula import (
    BY,
    Formula,
    Piecewise,
    Scripted,
    Stack,
    fenced,
    joined,
    named,
)
from symcat.display.math.frames import Frame, NoForm, lower
from symcat.display.math.linear import transposed
from symcat.display.math.printer import Bindings
from symcat.display.math.tidy.algebra import negated, picked, plain
from symcat.ir import terms as t
from symcat.ir.deltas import eliminated
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter
from symcat.ir.terms import ZERO, Term, substitute
from symcat.ir.variables import Var

_UNIT = Index.of(1)


class Arrays(Protocol):
    """What prints the parts of a branch."""

    facts: Facts

    def array(self, term: Term, frame: Frame) -> Formula: ...
    def measure(self, letter: Letter, *terms: Term) -> None: ...
    def operand(self, term: Term, frame: Frame) -> Formula: ...
    def term(self, term: Term, scope: Bindings) -> Formula: ...
    def index(self, index: Index, scope: Bindings) -> Formula: ...
    def compare(self, term: t.Compare, lhs: Formula, rhs: Formula) -> Formula: ...


def selected(printer: Arrays, term: t.Select, frame: Frame) -> Formula:
    condition, scope = term.condition, frame.scope
    if frame.letters.isdisjoint(condition.letters):
        rows = [(printer.array(term.then, frame), printer.term(condition, scope))]
        return (Piecewise((*rows, (printer.array(term.otherwise, frame), ()))),)
    if isinstance(condition, t.Compare) and term is patterns.indicator(condition):
        sides = [printer.operand(x, frame) for x in (condition.lhs, condition.rhs)]
        return fenced(printer.compare(condition, *sides), "[]")
    if isinstance(condition, t.Compare) and (other := negated(condition)):
        branches = t.select(condition, term.then), t.select(other, term.otherwise)
        return printer.array(t.add(*branches), frame)
    if isinstance(condition, t.Test) and term is patterns.indicator(condition):
        with contextlib.suppress(NoForm):
            return _unit(printer, condition, frame)
    test, body = patterns.masked(term) or (None, term)
    for word, side in (("tril", frame), ("triu", frame.T)):
        if test and test is lower(side) and any(frame.sides(body)):
            return named(word, printer.array(body, frame))
    return stacked(printer, term, frame)


def _unit(printer: Arrays, test: t.Test, frame: Frame) -> Formula:
    """The identity matrix, a vector of the basis, or one such row for each label."""
    if test.relation != "==" or not frame.rows:
        raise NoForm
    letter, size = frame.columns or frame.rows
    if (value := test.index.solve(letter)) is None:
        raise NoForm
    if frame.columns and (value.letter, size) == frame.rows:
        return (linear.IDENTITY,)
    if not printer.facts.within(value, size):
        raise NoForm
    if not frame.columns:
        return (Scripted(linear.BASIS, printer.index(value, frame.scope)),)
    if labels := picked(value):
        return named("onehot", printer.array(labels, frame.along(frame.rows, None)))
    raise NoForm


def stacked(printer: Arrays, term: Term, frame: Frame) -> Formula:
    """A concatenation, in which each block is the term where its guards are settled."""
    for k, span in enumerate(frame[:2]):
        if span is None:
            continue
        letter, size = span
        for cut in patterns.cuts(term, letter):
            is_inside = printer.facts.entails(cut - 1) and printer.facts.entails(size - cut)
            if is_inside and cut != size and frame.letters.isdisjoint(cut.letters):
                ends = ((Index(), cut), (cut, size - cut))
                blocks = (_block(printer, term, frame, k, *pair) for pair in ends)
                return (Stack(tuple(x for own in blocks for x in own), k == 0),)
    raise NoForm


def _block(
    printer: Arrays, term: Term, frame: Frame, k: int, start: Index, size: Index
) -> Sequence[Formula]:
    letter = frame.spans[min(k, len(frame.spans) - 1)][0]
    place = start if size == _UNIT else start + Index.of(letter)
    facts = printer.facts.ranging(Index.of(letter), size)
    body = plain(Var(""), eliminated(substitute(term, {letter: place}), facts))
    spans = [frame.rows, frame.columns]
    spans[k] = None if size == _UNIT else (letter, size)
    frame = frame.along(*spans)
    if body is ZERO and frame.spans:
        sizes = [printer.index(n, frame.scope) for _, n in frame.spans]
        sizes = [*map(arithmetic.factor, sizes)] if sizes[1:] else sizes
        zeros = (Scripted(linear.ZEROS, joined(sizes, (BY,))),)
        return [zeros if frame.rows else transposed(zeros)]
    if spans[k]:
        printer.measure(letter, body)
    match row := printer.array(body, frame):
        case [Stack(blocks, is_vertical)] if is_vertical == (k == 0):
            return blocks
    return [row]
