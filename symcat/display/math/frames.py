"""The letters along which a term is read as a vector or a matrix."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from symcat.display.math.formula import Formula
from symcat.display.math.linear import transposed
from symcat.display.math.printer import Bindings
from symcat.ir import terms as t
from symcat.ir.deltas import Range
from symcat.ir.index import Index, Letter
from symcat.ir.terms import Term

_UNIT = Index.of(1)


class NoForm(Exception):
    """The term has no form in matrix notation."""


class Frame(NamedTuple):
    """The letters along an array's rows and columns, with their sizes, and the fixed letters."""

    rows: Range | None
    columns: Range | None
    fixed: tuple[tuple[Letter, Formula], ...]

    @property
    def spans(self) -> list[Range]:
        return [span for span in (self.rows, self.columns) if span]

    @property
    def letters(self) -> set[Letter]:
        return {letter for letter, _ in self.spans}

    @property
    def scope(self) -> Bindings:
        return dict(self.fixed)

    @property
    def T(self) -> Frame:
        return self.along(self.columns, self.rows)

    def along(self, rows: Range | None, columns: Range | None) -> Frame:
        return Frame(rows, columns, self.fixed)

    def sides(self, term: Term) -> tuple[bool, bool]:
        """Whether a term varies along the rows, and along the columns."""
        a, b = (span is not None and span[0] in term.letters for span in self[:2])
        return a, b


def lower(frame: Frame) -> Term | None:
    """The condition that an entry is on or below the diagonal."""
    if not (frame.rows and frame.columns):
        return None
    return t.nonnegative(Index.of(frame.rows[0]) - Index.of(frame.columns[0]))


def oriented(symbol: Formula, places: Iterable[tuple[Index, Index]], frame: Frame) -> Formula:
    """A whole array that is read at these indices, along axes of these sizes."""
    own = [(index.letter, size) for index, size in places if size != _UNIT]
    if own == frame.spans and frame.rows:
        return symbol
    if own == frame.T.spans:
        return transposed(symbol)
    raise NoForm
