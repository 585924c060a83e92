"""What sums and products share: their ranges are tiled, split, turned round and written out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

from symcat.ir.index import Index, Letter
from symcat.ir.terms import UNITS, Apply, Count, Entry, Monoid, Reduce, Slice, Term, Test, subterms
from symcat.prover.lean.arithmetic import Equal
from symcat.prover.lean.integers import MOST_UNROLLED, Integers
from symcat.prover.lean.notation import Spelling, Substitution
from symcat.prover.lean.rewriting import Mode
from symcat.prover.lean.scopes import Context, NeedsCases
from symcat.prover.lean.script import Proof, Tactics, applied, chain
from symcat.prover.lean.syntax import Phrase, operation
from symcat.prover.trusted.normal.normaliser import MOST_WRITTEN_OUT


@dataclass(frozen=True)
class Body:
    """A function of the position: its text, and its expansion."""

    text: Callable[[Spelling], Phrase]
    expand: Callable[[Spelling, Context], Equal]

    def moved(self, move: Callable[[Spelling], Spelling]) -> Body:
        return Body(lambda at: self.text(move(at)), lambda at, scope: self.expand(move(at), scope))


class Span(NamedTuple):
    """The entries from `low` to below `high` that a range visits along the axis named by `key`."""

    key: Hashable
    low: Index
    high: Index
    rises: bool


def span(term: Reduce) -> Span:
    """The span in the first array that is read, which no shift or reversal of the range changes."""
    reads = (x for x in subterms(term.body) if isinstance(x, Entry | Slice))
    places: list[tuple[Any, Index]] = [
        ((x.var, k), i) for x in reads for k, i in enumerate(x.indices)
    ]
    match term.body:
        case Apply("ipow", (base, Count(exponent))) if term.letter not in base.letters:
            places = [(None, exponent)]
    found = [
        (key, parts[1] - parts[1].constant, parts[1], parts[0].constant)
        for key, index in places
        if index.letters <= term.letters | {term.letter} | _sizes(index)
        if index.solve(term.letter) is not None and (parts := index.linear(term.letter))
    ]
    key, _, first, slope = min(found) if found else (None, None, Index(), 1)
    low = first if slope > 0 else first - term.size + 1
    return Span(key, low, low + term.size, slope > 0)


def _sizes(index: Index) -> set[Letter]:
    return {letter for letter in index.letters if letter.kind == "given"}


class Ranges(ABC):
    """`name` starts the names of the library's lemmas about this monoid."""

    monoid: ClassVar[Monoid]
    name: ClassVar[str]
    operator: ClassVar[str]

    def __init__(self, rewriter: Integers) -> None:
        self._rewriter, self._write = rewriter, rewriter.notation

    @abstractmethod
    def _distributed(self, term: Reduce, inner: Context, scope: Context) -> tuple[Term, Equal]:
        """An expanded body as the monoid combines its parts, and the whole from theirs."""

    @abstractmethod
    def _picked(self, body: Body, size: Index, root: Index, scope: Context) -> Equal:
        """The whole, if the body has another formula at one position."""

    def expand(self, term: Reduce, letters: Substitution, scope: Context) -> Equal:
        size, same = self._rewriter.simplified(term.size, letters, scope)
        found = self._over(self._body(term, letters), size, scope)
        resized = same and applied(f"{self.name}_resize", same)
        return Equal(found.term, chain(resized, found.proof))

    def _body(self, term: Reduce, letters: Substitution) -> Body:
        return Body(
            lambda at: self._write.text(term.body, {**letters, term.letter: at}),
            lambda at, scope: self._rewriter.expand(term.body, {**letters, term.letter: at}, scope),
        )

    def _at(self, position: Index | Letter | int) -> Spelling:
        return self._write.spelling(Index.of(position))

    def _text(self, body: Body, size: Index, letter: Letter | None = None) -> Phrase:
        letter = letter or self._rewriter.fresh()
        name, text = self._write.letter(letter), body.text(self._at(letter))
        return self._write.reduction(self.monoid, name, self._at(size), text)

    def _over(self, body: Body, size: Index, scope: Context) -> Equal:
        rewriter = self._rewriter
        letter = rewriter.fresh()
        whole = self._text(body, size, letter)
        most = MOST_WRITTEN_OUT if rewriter.effort.write_out else 1
        if scope.entails(-size):
            found = Equal(UNITS[self.monoid], applied(f"{self.name}_empty", scope.tactic(size)))
        elif size.is_constant and size.constant <= most:
            found = self._written_out(body, size.constant, scope)
        elif tiles := rewriter.tiles(size, scope):
            found = self._tiled(body, *tiles, scope)
        else:
            inner = scope.ranging([letter], (size,))
            try:
                found = self._apart(whole, size, body.expand(self._at(letter), inner), inner, scope)
            except NeedsCases as split:
                if letter not in split.condition.letters:
                    raise
                found = self._by_cases(whole, body, size, split.condition, inner, scope)
        return rewriter.noted(whole, *found, scope)

    def _written_out(self, body: Body, size: int, scope: Context) -> Equal:
        total = Equal(UNITS[self.monoid], f"({self.name}_empty (by decide))")
        for k in range(size):
            last = body.expand(self._at(k), scope)
            proof = applied(f"{self.name}_next", str(k), "(by decide)", total.proof, last.proof)
            total = Equal(operation(self.operator, total.term, last.term), proof)
        return total

    def _tiled(self, body: Body, count: Index, width: Index, fits: Proof, scope: Context) -> Equal:
        def tile(at: Spelling) -> Body:
            return body.moved(lambda r: self._at(width).combined("*", at).combined("+", r))

        def expand(at: Spelling, inner: Context) -> Equal:
            if not width.is_constant or width.constant > MOST_UNROLLED:
                return self._over(tile(at), width, inner)
            found = self._written_out(tile(at), width.constant, inner)
            return self._rewriter.noted(self._text(tile(at), width), *found, inner)

        found = self._over(Body(lambda at: self._text(tile(at), width), expand), count, scope)
        lengths = map(self._write.index, (count, width))
        return Equal(found.term, applied(f"{self.name}_tiles", *lengths, fits, found.proof))

    def _split(self, body: Body, size: Index, cut: Index, scope: Context) -> Equal:
        write = self._write
        first = self._over(body, cut, scope)
        rest = self._over(body.moved(lambda at: at.combined("+", self._at(cut))), size - cut, scope)
        lengths = write.index(cut), write.index(size - cut), scope.tactic(cut, size - cut)
        proof = applied(f"{self.name}_split", *lengths, first.proof, rest.proof)
        return Equal(operation(self.operator, first.term, rest.term), proof)

    def _by_cases(
        self, whole: Phrase, body: Body, size: Index, test: Term, inner: Context, scope: Context
    ) -> Equal:
        """The whole, if the body depends on a condition on its letter."""
        letter = inner.letters[-1]
        if isinstance(test, Test) and (root := test.index.solve(letter)) is not None:
            if test.relation == "==" and scope.require(root, size - root - 1):
                return self._picked(body, size, root, scope)
            cut = root if test.index == Index.of(letter) - root else root + 1
            if test.relation == ">=" and scope.require(cut, size - cut):
                return self._split(body, size, cut, scope)
        return self._apart(whole, size, self._unsplit(body, inner), inner, scope)

    def _unsplit(self, body: Body, scope: Context) -> Equal:
        """The body at the latest letter, with an indicator for each condition on that."""
        letter = scope.letters[-1]
        try:
            return body.expand(self._at(letter), scope)
        except NeedsCases as split:
            if letter not in split.condition.letters:
                raise
            self._rewriter.ring.budget.spend(200)
            text = body.text(self._at(letter))
            return self._rewriter.blended(
                text, split.condition, scope, partial(self._unsplit, body)
            )

    def _apart(
        self, whole: Phrase, size: Index, body: Equal, inner: Context, scope: Context
    ) -> Equal:
        """The whole, from its expanded body."""
        rewriter, letter = self._rewriter, inner.letters[-1]
        apart, total = self._distributed(Reduce(self.monoid, letter, size, body.term), inner, scope)
        same = self._under("congr", inner, rewriter.restated(body, apart, inner).proof)
        first = rewriter.noted(whole, Reduce(self.monoid, letter, size, apart), same, scope)
        return Equal(total.term, chain(first.proof, total.proof))

    def _under(self, rule: str, inner: Context, proof: Proof | None) -> Proof | None:
        binders = f"{self._write.letter(inner.letters[-1])} _"
        return proof and applied(f"{self.name}_{rule}", Tactics(inner, binders, proof))

    def _aligned(self, term: Reduce, scope: Context) -> Equal | None:
        """An expanded whole over ranges that rise, and that end where others do; or None."""
        rewriter, size, own = self._rewriter, term.size, span(term)
        body = self._body(term, {})
        with rewriter.being(Mode.INERT):
            if not own.rises:
                last = self._at(size).combined("-", self._at(1))
                found = self._over(body.moved(partial(last.combined, "-")), size, scope)
                proof = chain(f"{self.name}_reverse", found.proof)
                return rewriter.noted(self._write.text(term), found.term, proof, scope)
            for cut in self._cuts(own, scope):
                inside = scope.sees(cut) and scope.entails(cut, size - cut)
                if inside and not (scope.entails(-cut) or scope.entails(cut - size)):
                    found = self._split(body, size, cut, scope)
                    return rewriter.noted(self._write.text(term), *found, scope)
        return None

    def _cuts(self, own: Span, scope: Context) -> Iterator[Index]:
        """Where other ranges end, and beside a running letter's entry if this one ends there."""
        size = own.high - own.low
        for key, point in self._rewriter.effort.points:
            if key == own.key:
                cut = scope.normal(point) - own.low
                near = any(x.is_constant and x.constant > 0 for x in (cut, size - cut))
                if near and size.letters <= _sizes(size):
                    scope.require(cut, size - cut)  # the range may be too short
                yield cut
        for letter in sorted(size.letters - _sizes(size)):
            for end, side, cut in ((own.low, -1, Index.of(1)), (own.high, 1, size - 1)):
                # A letter's own entry is counted from the first, or else from the last.
                own_entry = end - (side > 0)
                if (root := own_entry.solve(letter)) is not None:
                    rises = own_entry == Index.of(letter) - root
                    if (own_entry.constant + (not rises)) * side >= 0:
                        yield cut
