"""A place in an expression: what its symbols mean there, and what is known of its indices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.numerals import read_index, read_size
from symcat.ir.deltas import Range, assuming
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Shape
from symcat.ir.terms import Term


@dataclass(frozen=True, eq=False)
class Scope:
    """The letters that run at a place, and the branches that lead to it."""

    facts: Facts
    meanings: Mapping[sp.Basic, Index | Term]
    ranges: tuple[Range, ...] = ()
    branches: tuple[tuple[Term, bool], ...] = ()
    done: dict[int, tuple[sp.Basic, Term]] = field(default_factory=dict)

    def meaning(self, symbol: sp.Basic, value: Index | Term) -> Scope:
        if not isinstance(symbol, sp.Symbol | sp.Idx):
            raise SymcatError(
                f"A Sum or Subs binds {symbol!s:.60}, which is not a symbol. Bind a Symbol instead."
            )
        return replace(self, meanings={**self.meanings, symbol: value}, done={})

    def running(self, letter: Letter, size: Index, symbol: sp.Basic, first: Index) -> Scope:
        return replace(
            self.meaning(symbol, first + Index.of(letter)),
            facts=self.facts.ranging(Index.of(letter), size),
            ranges=(*self.ranges, (letter, size)),
        )

    def branch(self, condition: Term, truth: bool) -> Scope:
        facts = assuming(self.facts, condition, truth)
        return Scope(facts, self.meanings, self.ranges, (*self.branches, (condition, truth)))

    def as_index(self, expr: sp.Basic) -> Index | None:
        return read_index(expr, self.meanings, self.facts)

    def index(self, expr: sp.Basic) -> Index:
        if (index := self.as_index(expr)) is None:
            raise SymcatError(
                f"{expr} cannot be an index or a limit. Those are made of integers, running "
                'indices and integer symbols, such as symcat.sizes("n") or '
                'sympy.Symbol("i", integer=True).'
            )
        return index

    def size(self, length: sp.Basic) -> Index:
        is_local = not self.meanings.keys().isdisjoint(length.free_symbols)
        return self.index(length) if is_local else read_size(length)

    def covers(self, indices: Sequence[Index], shape: Shape) -> bool:
        """Whether these indices are certain to reach every entry of a shape here."""
        sizes, letters = dict(self.ranges), [index.letter for index in indices]
        return (
            not self.branches
            and len(set(letters)) == len(letters)
            and tuple(sizes.pop(x, None) if x else None for x in letters) == shape
            and all(Facts().entails(size - 1) for size in sizes.values())
        )

    def greatest(self, index: Index) -> Index:
        """An upper bound of an index that holds no running letter."""
        for letter, size in reversed(self.ranges):
            if letter in index.letters:
                slope = (index.linear(letter) or [None])[0]
                if slope is None or not (self.facts.entails(slope) or self.facts.entails(-slope)):
                    raise SymcatError(
                        "The limits of a Sum must be affine in the indices around it."
                    )
                end = size - 1 if self.facts.entails(slope) else Index()
                index = index.substitute({letter: end})
        return index
