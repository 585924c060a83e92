"""Terms in matrix notation.

A term is read as an array along at most two of its letters: one for the rows and one for the
columns. Its other letters are fixed, and printed. A sum over a letter that both factors run along
is their product. What has no such form raises `NoForm`, and its equation stays in indices.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

from symcat.display.math import arithmetic, branches, linear, patterns
from symcat.display.math.entries import EntryPrinter
from symcat.display.math.formula import (
    COLON,
    INVERSE,
    NEGATIVE,
    PLUS,
    TIMES,
    Formula,
    Glyph,
    Root,
    Summation,
    fenced,
    joined,
    named,
    numeral,
)
from symcat.display.math.frames import Frame, NoForm, lower, oriented
from symcat.display.math.layouts import Layouts, indexed_by
from symcat.display.math.linear import chained, transposed, transposes
from symcat.display.math.notation import Notation, Place
from symcat.display.math.printer import Bindings
from symcat.display.math.tidy.algebra import factors, picked, plain, sign_of
from symcat.ir import terms as t
from symcat.ir.deltas import Range
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, fresh
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import ZERO, Term, is_sum, mul, substitute, subterms
from symcat.ir.variables import Var


class ArrayPrinter(EntryPrinter):
    def __init__(
        self,
        notation: Notation,
        summands: int,
        facts: Facts,
        definitions: Mapping[Var, Term],
        inlined: Mapping[Var, Term],
    ) -> None:
        layouts = Layouts(definitions or notation.definitions, notation.times)
        super().__init__(notation, summands, layouts, inlined)
        self.entries = EntryPrinter(notation, summands, layouts, inlined)
        self.facts, self._is_flat = facts, False
        self._read = {var for body in notation.definitions.values() for var in body.reads}
        # If blocks are to have names: the axis and the length of each, and the slices so named.
        self.blocking: dict[Var, tuple[int, Index]] | None = None
        self.blocks: dict[Formula, Formula] = {}
        self._known: dict[tuple[Term, Frame, bool], Formula | None] = {}

    # Scalars

    def term(self, term: Term, scope: Bindings) -> Formula:
        with contextlib.suppress(NoForm):
            frame = Frame(None, None, tuple(scope.items()))
            if is_sum(term) and not self._is_subscript(term):
                return self._scalar(term, frame)
            if isinstance(term, t.Slice) and term.var in self._inlined:
                sizes = term.var.shape[len(term.indices) :]
                at = [Index() if size == Index.of(1) else Index.of(fresh()) for size in sizes]
                spans = [(x.letter, size) for x, size in zip(at, sizes, strict=True) if x.letter]
                body = self.opened(term.var, [*term.indices, *at])
                if spans:  # in a square matrix, either axis says how long both are
                    first = spans[0][0]
                    alike = {x: Index.of(first) for x, size in spans if size == spans[0][1]}
                    self.measure(first, substitute(body, alike))
                if len(spans) <= 2:
                    return self.array(body, frame.along(*[*spans, None, None][:2]))
            if isinstance(term, t.Entry) and term.var in self._inlined:
                raise NoForm
            if not isinstance(term, t.Reduce) or is_sum(term):
                return super().term(term, scope)
        return self.entries.term(term, scope)

    def _has_sum(self, term: Term) -> bool:
        sums = (factor for factor in factors(term) if isinstance(factor, t.Reduce))
        return any(not is_sum(total) or self._is_subscript(total) for total in sums)

    def _product(self, own: Sequence[Term], scope: Bindings) -> Formula:
        """A mean is 1/n times a sum, which stays out of the fraction."""
        rest = [factor for factor in own if not patterns.is_constant(factor)]
        if (
            len(own) > len(rest) == 1
            and is_sum(rest[0])
            and any(isinstance(x, t.Power) for x in own)
        ):
            scale = super()._product([factor for factor in own if factor not in rest], scope)
            sign = scale[:1] * (scale[0] == NEGATIVE)
            return (*sign, *arithmetic.juxtaposed([scale[len(sign) :], self.term(rest[0], scope)]))
        return super()._product(own, scope)

    def _power(self, base: Formula, exponent: Fraction) -> Formula:
        return linear.root(base, exponent) or super()._power(base, exponent)

    def _is_subscript(self, total: t.Reduce) -> bool:
        return self.layouts.has_subscript(indexed_by(total.letter, total.body))

    def _scalar(self, total: t.Reduce, frame: Frame) -> Formula:
        """A norm, a trace or an inner product."""
        self.measure(total.letter, total.body)
        span = total.letter, total.size
        vector, own = frame.along(span, None), self._factors(total.body, frame.along(span, None))
        match own:
            case [t.Power(base, 2)]:
                return linear.norm(self.array(base, vector), power=numeral(2))
            case [t.Apply("abs", (base,))]:
                return linear.norm(self.array(base, vector), "1")
            case [t.Entry() | t.Matrix() as atom] if square := self._diagonal(atom, vector):
                return named("tr", square)
            case [t.Reduce() as inner] if is_sum(inner) and not self._is_subscript(inner):
                matrix = frame.along(span, (inner.letter, inner.size))
                parts = self._factors(inner.body, matrix)
                if all(matrix.sides(part) == (True, True) for part in parts):
                    if (
                        isinstance(only := parts[0], t.Power)
                        and only.exponent == 2
                        and not parts[1:]
                    ):
                        return linear.norm(self.array(only.base, matrix), "F", numeral(2))
                    if parts[1:]:
                        return named("tr", self._paired(parts, matrix.T, matrix))
        if len(own) == 1:
            return chained([transposed((linear.ONES,)), self.array(own[0], vector)])
        return self._paired(own, vector.T, vector)

    def _paired(self, own: Sequence[Term], left: Frame, right: Frame) -> Formula:
        """One factor times the others, in whichever order needs the fewest transposes."""
        pairs = [(own[0], mul(*own[1:])), (mul(*own[1:]), own[0])]
        frames = [(left, right), *[(right, left)] * bool(left.rows)]
        rows = (chained([self.array(a, x), self.array(b, y)]) for x, y in frames for a, b in pairs)
        return min(rows, key=lambda row: (transposes(row), len(row)))

    # Arrays

    def measure(self, letter: Letter, *terms: Term, tests: bool = False) -> None:
        """Some array must run along a letter, for 𝟏, 𝐈 and 𝐞 do not say how long they are."""
        seen: set[Term] = set()

        def runs(node: Term) -> bool:
            if letter not in node.letters or node in seen:
                return False
            seen.add(node)
            if isinstance(node, t.Entry) and node.var in self._inlined:
                return runs(self.opened(node.var, node.indices))
            if isinstance(node, t.Test | t.Count):
                is_unit = tests and isinstance(node, t.Test) and node.relation == "=="
                return is_unit or any(letter in x.letters for pick in node.picks for x in pick.at)
            return isinstance(node, t.Entry | t.Matrix | t.Call) or any(map(runs, node.children))

        if not any(map(runs, terms)):
            raise NoForm

    def array(self, term: Term, frame: Frame) -> Formula:
        if not frame.spans:
            return self.term(term, frame.scope)
        if (key := (term, frame, self._is_flat)) not in self._known:
            options = [lambda: self._direct(term, frame)]
            if frame.columns and frame.sides(term) == (bool(frame.rows), True):
                is_usual = not frame.rows and isinstance(
                    term, t.Apply | t.Call | t.Power | t.Select
                )
                options.insert(
                    0 if is_usual else 1, lambda: transposed(self._direct(term, frame.T))
                )
            # Aᵀ Bᵀ stays as it was written, though (B A)ᵀ has fewer transposes.
            is_product = is_sum(term) and len(frame.spans) == 2
            free = 2 if is_product and frame.sides(factors(term.children[0])[0])[0] else 0
            rows = _possible(options)
            self._known[key] = min(rows, key=lambda row: max(transposes(row), free), default=None)
        if (row := self._known[key]) is None:
            raise NoForm
        return row

    def _direct(self, term: Term, frame: Frame) -> Formula:
        if term is ZERO:
            return numeral(0)
        if found := patterns.softmax(term, frame.spans):
            return self._softmax(*found, frame)
        own = self._factors(term, frame)
        is_divisor = isinstance(term, t.Power) and term.exponent < 0
        if own != [term] or is_divisor or frame.sides(term) != tuple(map(bool, frame[:2])):
            return self._multiplied(own, frame)
        match term:
            case t.Entry():
                return self._entry(term, frame)
            case t.Count(index) if entry := picked(index):
                return self.array(entry, frame)
            case t.Add(terms) if len(terms) <= self._summands:
                with contextlib.suppress(NoForm):
                    return branches.stacked(self, term, frame)
                late = not any(isinstance(x, t.Apply) for x in terms)
                terms = tuple(sorted(terms, key=lambda x: late and isinstance(x, t.Number)))
                rows = [self.operand(x, frame) for x in terms]
                if len({x.reads for x in terms}) == 1:  # S + Sᵀ
                    rows.sort(key=transposes)
                return arithmetic.total(sorted(rows, key=lambda row: isinstance(row[0], Summation)))
            case t.Power(base, exponent):
                if exponent == Fraction(1, 2):
                    return (Root(self.array(base, frame), is_entrywise=True),)
                mark = (Glyph("sign", "⊙"), *numeral(str(exponent)))
                return linear.marked(self.array(base, frame), mark)
            case t.Apply(function, arguments) if PRIMITIVES[function].printed != "^":
                return self._apply(function, [self.operand(x, frame) for x in arguments])
            case t.Call():
                return self._called(term, frame)
            case t.Matrix("inverse", argument, at) if frame.letters.isdisjoint(argument.letters):
                if square := self._diagonal(term, frame):
                    return named("diag", square)
                inverse = linear.marked(self.term(argument, frame.scope), INVERSE)
                shape = term.whole.var.shape[-2:]
                with contextlib.suppress(NoForm):
                    return oriented(inverse, zip(at, shape, strict=True), frame)
                part = fenced(joined(self._part(whole := Var("", shape), at, frame)), "[]")
                return self._turned((*fenced(inverse), *part), whole, at, frame)
            case t.Reduce() if is_sum(term):
                return self._contracted(term, frame)
            case t.Select() if signed := sign_of(term):
                return named("sign", self.array(signed, frame))
            case t.Select():
                return branches.selected(self, term, frame)
        raise NoForm

    def operand(self, term: Term, frame: Frame) -> Formula:
        return (
            self.term(term, frame.scope) if patterns.is_constant(term) else self.array(term, frame)
        )

    def _factors(self, term: Term, frame: Frame) -> list[Term]:
        """With each mask as a factor of zeros and ones, where there is a sign for that."""
        found: list[Term] = []
        masks: list[Term] = []
        pending = list(factors(term))
        while pending:
            factor = pending.pop(0)
            if any(isinstance(node, t.Draw) for node in subterms(factor)):
                raise NoForm  # each entry is drawn anew
            condition, body = patterns.masked(factor) or (None, factor)
            is_fixed = condition is not None and frame.letters.isdisjoint(condition.letters)
            if condition is None or (
                isinstance(condition, t.Test) and condition.relation == ">=" and not is_fixed
            ):
                found.append(factor)
            else:
                masks.append(patterns.indicator(condition))
                pending[:0] = factors(body)
        return found + [x for x in dict.fromkeys(masks) if patterns.stricter(x) not in masks]

    def _multiplied(self, own: Sequence[Term], frame: Frame) -> Formula:
        """Scalars come first. A factor that varies only along the rows scales them, by diag."""
        scalars, by_row, by_column, both = (
            [x for x in own if frame.sides(x) == sides]
            for sides in ((False, False), (True, False), (False, True), (True, True))
        )
        if len(own) == len(both if frame.rows and frame.columns else by_row + by_column) > 0:
            below = [x for x in own if isinstance(x, t.Power) and x.exponent < 0]
            above = [x for x in own if x not in below]
            if isinstance(own[0], t.Add) and all(isinstance(x, t.Entry) for x in above[1:]):
                above = [*above[1:], above[0]]  # a long bracket reads better last
            return linear.entrywise(
                [self.array(x, frame) for x in above],
                [self.array(x.base**-x.exponent, frame) for x in below],
            )
        if both:
            middle = self.array(mul(*both), frame)
            sides = [
                self._scaling(by_row, frame.rows, frame),
                self._scaling(by_column, frame.columns, frame),
            ]
            row = chained([*sides[0], middle, *sides[1]])
        else:
            ends = [
                (by_row, frame.along(frame.rows, None)),
                (by_column, frame.along(None, frame.columns)),
            ]
            row = chained([self._vector(x, end) for x, end in ends if end.spans])
        number = next((x.value for x in scalars if isinstance(x, t.Number)), Fraction(1))
        others = [x for x in scalars if not (isinstance(x, t.Number) or is_sum(x))]
        leading = [self._inline(mul(t.number(abs(number)), *others), frame.scope)]
        leading *= bool(others) or abs(number) != 1
        products = (self.term(x, frame.scope) for x in scalars if is_sum(x))
        leading += (fenced(x) if linear.has(x, TIMES) else x for x in products)
        row = arithmetic.juxtaposed([*leading, row])
        return (NEGATIVE, *row) if number < 0 else row

    def _vector(self, own: Sequence[Term], frame: Frame) -> Formula:
        if own:
            return self.array(mul(*own), frame)
        if self._is_flat:
            raise NoForm
        return (linear.ONES,) if frame.rows else transposed((linear.ONES,))

    def _scaling(self, own: Sequence[Term], span: Range | None, frame: Frame) -> list[Formula]:
        if not own:
            return []
        vector = frame.along(span, None)
        if all(isinstance(x, t.Power) and x.exponent < 0 for x in own):
            inverse = mul(*(x.base**-x.exponent for x in own if isinstance(x, t.Power)))
            return [linear.marked(named("diag", self.array(inverse, vector)), INVERSE)]
        return [named("diag", self.array(mul(*own), vector))]

    def _contracted(self, total: t.Reduce, frame: Frame) -> Formula:
        letter, span = total.letter, (total.letter, total.size)
        if self._is_subscript(total):
            scope = self.bind(
                frame.scope, letter, time=self.is_time(indexed_by(letter, total.body))
            )
            body = self.array(total.body, frame._replace(fixed=tuple(scope.items())))
            return (
                Summation(scope[letter], self.index(total.size - 1, scope)),
                *arithmetic.factor(body),
            )
        own = self._factors(total.body, frame.along(span, frame.rows or frame.columns))
        self.measure(letter, total.body)
        if scalars := [x for x in own if x.letters.isdisjoint({letter, *frame.letters})]:
            rest = t.summed(*span, mul(*(x for x in own if x not in scalars)))
            return self.array(mul(*scalars, rest), frame)
        for k, factor in enumerate(own):
            if frame.sides(factor) == (True, True):
                if not isinstance(factor, t.Add) or len(factor.terms) > 4:
                    raise NoForm
                parts = (t.summed(*span, mul(*own[:k], x, *own[k + 1 :])) for x in factor.terms)
                return self.array(plain(Var(""), t.add(*parts)), frame)
        left, right, between = (
            [x for x in own if frame.sides(x) == sides]
            for sides in ((True, False), (False, True), (False, False))
        )
        first, last = frame.along(frame.rows, span), frame.along(span, frame.columns)
        if not frame.columns:
            return chained([self.array(mul(*left), first), self._vector(between, last)])
        if not frame.rows:
            return chained([self._vector(between, first), self.array(mul(*right), last)])
        middle = self._scaling(between, span, frame)
        return chained([self.array(mul(*left), first), *middle, self.array(mul(*right), last)])

    def _softmax(self, span: Range, mask: Term | None, argument: Term, frame: Frame) -> Formula:
        if not frame.rows or span != (frame.columns or frame.rows):
            raise NoForm  # it runs along each row
        row = self.array(argument, frame)
        if mask is not None and mask is lower(frame):
            row = (*row, PLUS, linear.MASK)
        elif mask is not None:
            row = (*row, PLUS, *named("log", self.array(patterns.indicator(mask), frame)))
        return named("softmax", row)

    # Parts of arrays

    def _located(self, var: Var, at: Sequence[Index], frame: Frame) -> Place:
        """The i-th of a matrix's equal blocks, such as a head's columns, may be written Qᵢ."""
        place, subject = self.place(var, self._part(var, at, frame)), var
        if self.blocking is None or len(var.shape) != 2 or (COLON,) not in place.indices:
            return place
        if (title := self.notation.title(var)) and title.about:
            subject = title.about
        k = 1 - place.indices.index((COLON,))
        for (letter, size), (block, name) in itertools.product(frame.spans, frame.fixed):
            is_block = at[k] == Index.of(block) * size + Index.of(letter)
            if is_block and self.blocking.setdefault(subject, (k, size)) == (k, size):
                short = Place((), [name])
                self.blocks[self.notation.symbol(subject, short)] = self.notation.symbol(
                    subject, place
                )
                return short
        return place

    def _part(self, var: Var, at: Sequence[Index], frame: Frame) -> list[Formula]:
        """Each index as NumPy would have it: a position, a slice or an array of positions."""
        subscripts, scope, place = self.layouts[var].subscripts, frame.scope, []
        if sum(bool(picked(x) and x.letters & frame.letters) for x in at) > 1:
            raise NoForm  # NumPy pairs two arrays of positions up, and others cross them
        for k, (index, length) in enumerate(zip(at, var.shape, strict=True)):
            match [span for span in frame.spans if span[0] in index.letters]:
                case []:
                    place.append(self.index(index, scope))
                case [span] if k not in subscripts and (entry := picked(index)):
                    place.append(self.array(entry, frame.along(span, None)))
                case [(letter, size)] if (
                    k not in subscripts
                    and letter not in (start := index - Index.of(letter)).letters
                ):
                    ends = (self.index(x, scope) for x in (start, start + size))
                    is_all = not start.terms and size == length
                    place.append((COLON,) if is_all else joined(ends, (COLON,)))
                case _:
                    raise NoForm
        return place

    def _entry(self, entry: t.Entry, frame: Frame) -> Formula:
        var, at = entry.var, entry.indices
        if var in self._inlined:
            return self.array(self.opened(var, at), frame)
        if self._is_flat:
            return self.notation.symbol(var)
        if square := self._diagonal(entry, frame):
            return named("diag", square)
        symbol = self.notation.symbol(var, self._located(var, at, frame))
        return self._turned(symbol, var, at, frame)

    def _turned(self, symbol: Formula, var: Var, at: Sequence[Index], frame: Frame) -> Formula:
        """A part of an array, transposed if the frame has it the other way round."""
        own = [set() if k is None else at[k].letters & frame.letters for k in self.layouts[var][1:]]
        if not (self.layouts[var].is_leading or own[0]):
            own.reverse()  # B[0, :, j] is no row of a matrix, but a vector
        wanted = [{span[0]} if span else set() for span in frame[:2]]
        if own not in (wanted, wanted[::-1]):
            raise NoForm
        return symbol if own == wanted else transposed(symbol)

    def _diagonal(self, term: t.Entry | t.Matrix, frame: Frame) -> Formula | None:
        """The square matrix whose diagonal a column is."""
        if frame.columns or not frame.rows:
            return None
        (letter, size), other = frame.rows, fresh()
        twice = [k for k, index in enumerate(term.indices) if index.letter == letter]
        if len(twice) != 2:
            return None
        at = tuple(Index.of(other) if k == twice[1] else x for k, x in enumerate(term.indices))
        whole = (
            t.Entry(term.var, at)
            if isinstance(term, t.Entry)
            else t.Matrix(term.function, term.argument, at)
        )
        return self.array(whole, frame.along(frame.rows, (other, size)))

    def _called(self, call: t.Call, frame: Frame) -> Formula:
        """A function of numbers acts on each entry. That of arrays has a Jacobian."""
        function = call.function
        if not (function.shape or any(function.arguments)):
            return self._call(call, [self.operand(x, frame) for x in call.arguments], frame.scope)
        if call.partials[1:] or any(
            not frame.letters.isdisjoint(x.letters) for x in call.arguments
        ):
            raise NoForm
        places = [*zip(call.indices, function.shape, strict=True)]
        for k, at in call.partials:
            places += zip(at, function.arguments[k], strict=True)
        whole = t.Call(function, call.arguments, (), tuple((k, ()) for k, _ in call.partials))
        return oriented(self.term(whole, frame.scope), places, frame)


def _possible(options: Iterable[Callable[[], Formula]]) -> Iterator[Formula]:
    for option in options:
        with contextlib.suppress(NoForm):
            yield option()
