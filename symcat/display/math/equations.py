"""Whole equations in matrix notation, or in indices where they have no such form."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from symcat.display.math import patterns
from symcat.display.math.formula import Formula, numeral
from symcat.display.math.frames import Frame, NoForm
from symcat.display.math.matrices import ArrayPrinter
from symcat.display.math.printer import Bindings, Sides
from symcat.display.math.tidy.algebra import plain
from symcat.ir.index import Index, Letter, at_axes, axes
from symcat.ir.terms import ZERO, Term
from symcat.ir.variables import Var

_UNIT = Index.of(1)
_HEAVIEST = 1500  # the weight of the heaviest equation that is searched for a matrix form


class MatrixPrinter(ArrayPrinter):
    def sides(self, var: Var, *bodies: Term, at: Mapping[int, Index] | None = None) -> Sides:
        """`at` fixes some of the variable's subscripts."""
        terms = [plain(var, body) for body in bodies]
        places = [(at or {}).get(k, own) for k, own in enumerate(axes(len(var.shape)))]
        sizes = {x: n for x, n in at_axes(var.shape).items() if x.number not in (at or {})}
        if not at and all(term is ZERO for term in terms):
            return Sides(self.place(Var(""), ()), [numeral(0)] * len(terms), ())
        if all(term.weight <= _HEAVIEST for term in terms):
            with contextlib.suppress(NoForm):
                if self._is_whole(var, terms):
                    return self._whole(var, terms)
                if len(terms) == 1 and (blocks := patterns.in_blocks(var.shape, terms[0])):
                    return self._laid(var, *blocks[:2], [plain(Var(""), blocks[2])])
                return self._laid(var, places, sizes, terms)
        scope, ranges = self._bound(var, sizes)
        indices = [self.index(x, scope) if x.letters <= {*scope} else numeral(0) for x in places]
        values = [self.entries.term(term, scope) for term in terms]
        return Sides(self.place(var, indices), values, ranges)

    def _bound(self, var: Var, sizes: Mapping[Letter, Index]) -> tuple[Bindings, Formula]:
        scope: Bindings = {}
        for letter in (letter for letter, size in sizes.items() if size != _UNIT):
            is_time = letter.kind == "axis" and self.is_time([(var, letter.number)])
            scope = self.bind(scope, letter, time=is_time)
        return scope, self.ranges(scope, [sizes[letter] for letter in scope])

    def _laid(
        self, var: Var, at: Sequence[Index], sizes: Mapping[Letter, Index], terms: Sequence[Term]
    ) -> Sides:
        running = [
            None if k is None else next(x for x in reversed([*sizes]) if x in at[k].letters)
            for k in self.layouts[var][1:]
        ]
        scope, ranges = self._bound(var, {x: n for x, n in sizes.items() if x not in running})
        rows, columns = (letter and (letter, sizes[letter]) for letter in running)
        frame = Frame(rows, columns, tuple(scope.items()))
        # A gradient has the shape of its subject, and a start that of the later steps.
        is_step = var in self._read and not self.notation.title(var)
        if (is_step or var.label == "value") and len(sizes) == len(var.shape):
            for letter in frame.letters:
                self.measure(letter, *terms, tests=not is_step)
        units = {letter: Index() for letter, size in sizes.items() if size == _UNIT}
        place = self._located(var, [index.substitute(units) for index in at], frame)
        return Sides(place, [self.array(x, frame) for x in terms], ranges)

    def _is_whole(self, var: Var, terms: Sequence[Term]) -> bool:
        """Whether a step of descent on a family of matrices can do without its subscripts."""
        is_family = var.label in ("update", "request") and bool(self.layouts[var].subscripts)
        is_named = all(read not in self._inlined for term in terms for read in term.reads)
        return is_family and is_named and all(patterns.is_entrywise(var, term) for term in terms)

    def _whole(self, var: Var, terms: Sequence[Term]) -> Sides:
        span = next(pair for pair in at_axes(var.shape).items() if pair[1] != _UNIT)
        self._is_flat = True
        try:
            values = [self.array(term, Frame(span, None, ())) for term in terms]
        finally:
            self._is_flat = False
        return Sides(self.place(Var(""), ()), values, ())
