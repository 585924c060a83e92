"""Sums: their ranges are split and their deltas picked, and they are linear and commute."""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from symcat.ir.index import Index, Letter
from symcat.ir.terms import ONE, ZERO, Monoid, Reduce, Term, Test, is_sum
from symcat.prover.lean.arithmetic import Equal, term_of
from symcat.prover.lean.notation import NOTHING, Spelling, Substitution
from symcat.prover.lean.rewriting import Rewriter
from symcat.prover.lean.scopes import Context, NeedsCases
from symcat.prover.lean.script import Proof, Tactics, applied, chain, flipped
from symcat.prover.lean.syntax import Phrase, operation
from symcat.prover.trusted.normal.cases import factored
from symcat.prover.trusted.normal.functions import pieces
from symcat.prover.trusted.normal.normaliser import MOST_WRITTEN_OUT
from symcat.prover.trusted.normal.rational import Rational

_DEEPEST = 4


@dataclass(frozen=True)
class Summand:
    """A sum's body as a function of the position, which is first moved by each of the `shifts`."""

    sum: Reduce
    letters: Substitution
    shifts: tuple[Spelling, ...] = ()

    def at(self, position: Spelling) -> tuple[Term, Substitution]:
        for shift in self.shifts:
            position = position.combined("+", shift)
        return self.sum.body, {**self.letters, self.sum.letter: position}


class Sums:
    """`cuts` records where ranges were split, so that another attempt can split them all alike."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._write = rewriter, rewriter.notation
        self._seen: dict[Hashable, list[Reduce]] = {}
        self.cuts: dict[Index, Index] = {}

    def expand(self, term: Reduce, letters: Substitution, scope: Context) -> Equal:
        size, same = scope.simplified(self._write.spelling(term.size, letters))
        found = self._over(Summand(term, letters), size, scope)
        return Equal(found.term, chain(same and applied("sum_resize", same), found.proof))

    def _over(self, summand: Summand, size: Index, scope: Context) -> Equal:
        rewriter, write = self._rewriter, self._write
        letter = rewriter.fresh()
        body = summand.at(write.spelling(Index.of(letter)))
        whole = write.sum(write.letter(letter), write.spelling(size), write.text(*body))
        most = MOST_WRITTEN_OUT if rewriter.effort.write_out else 1
        if scope.entails(-size):
            found = Equal(ZERO, applied("sum_empty", scope.tactic(size)))
        elif size.is_constant and size.constant <= most:
            found = self._written_out(summand, size.constant, scope)
        elif (cut := rewriter.effort.cuts.get(size)) and scope.entails(cut, size - cut):
            found = self._split(summand, size, cut, scope)
        else:
            inner = scope.ranging([letter], (size,))
            try:
                found = self._linear(
                    whole, letter, size, rewriter.expand(*body, inner), inner, scope
                )
            except NeedsCases as split:
                if letter not in split.condition.letters:
                    raise
                found = self._by_cases(whole, summand, letter, size, split.condition, scope)
        return rewriter.noted(whole, *found, scope)

    def _written_out(self, summand: Summand, size: int, scope: Context) -> Equal:
        total = Equal(ZERO, "(sum_empty (by decide))")
        for k in range(size):
            last = self._rewriter.expand(*summand.at(self._write.spelling(Index.of(k))), scope)
            proof = applied("sum_next", str(k), "(by decide)", total.proof, last.proof)
            total = Equal(operation("+", total.term, last.term), proof)
        return total

    def _split(self, summand: Summand, size: Index, cut: Index, scope: Context) -> Equal:
        write = self._write
        self.cuts.setdefault(size, cut)
        first = self._over(summand, cut, scope)
        shifted = replace(summand, shifts=(write.spelling(cut), *summand.shifts))
        rest = self._over(shifted, size - cut, scope)
        lengths = write.index(cut), write.index(size - cut), scope.tactic(cut, size - cut)
        proof = applied("sum_split", *lengths, first.proof, rest.proof)
        return Equal(operation("+", first.term, rest.term), proof)

    def _by_cases(
        self,
        whole: Phrase,
        summand: Summand,
        letter: Letter,
        size: Index,
        test: Term,
        scope: Context,
    ) -> Equal:
        """A sum whose body depends on a condition on its letter."""
        if isinstance(test, Test) and (root := test.index.solve(letter)) is not None:
            rises = test.index == Index.of(letter) - root
            if test.relation == "==" and scope.require(root, size - root - 1):
                return self._picked(summand, letter, size, root, scope)
            cut = root if rises else root + 1
            if test.relation == ">=" and scope.require(cut - 1, size - cut - 1):
                return self._split(summand, size, cut, scope)
        inner = scope.ranging([letter], (size,))
        found = self._unsplit(summand, letter, inner)
        return self._linear(whole, letter, size, found, inner, scope)

    def _unsplit(self, summand: Summand, letter: Letter, scope: Context) -> Equal:
        """The body, with an indicator for each condition on the letter."""
        body = summand.at(self._write.spelling(Index.of(letter)))
        try:
            return self._rewriter.expand(*body, scope)
        except NeedsCases as split:
            if letter not in split.condition.letters:
                raise
            self._rewriter.ring.budget.spend(200)
            return self._rewriter.blended(
                self._write.text(*body),
                split.condition,
                scope,
                lambda inner: self._unsplit(summand, letter, inner),
            )

    def _picked(
        self, summand: Summand, letter: Letter, size: Index, root: Index, scope: Context
    ) -> Equal:
        """The sum of the body's formula away from one position, corrected at that position."""
        rewriter, write = self._rewriter, self._write
        away, _ = scope.ranging([letter], (size,)).assuming(
            Test("==", Index.of(letter) - root), False
        )
        usual = self._unsplit(summand, letter, away)
        usual = rewriter.settled(usual, away)
        position = write.spelling(root)
        total = rewriter.renamed(Reduce(Monoid.SUM, letter, size, usual.term), NOTHING, scope)
        special = rewriter.expand(*summand.at(position), scope)
        replaced = rewriter.renamed(usual.term, {letter: position}, scope)
        name = write.letter(letter)
        proof = applied(
            f"sum_pick (g := fun {name} => {write.text(usual.term).source})",
            write.index(root),
            scope.tactic(root, size),
            Tactics(away, f"{name} _ _", usual.proof or "rfl"),
            *(part.proof for part in (total, special, replaced)),
        )
        correction = operation("-", special.term, replaced.term)
        return Equal(operation("+", total.term, correction), proof)

    def _linear(
        self,
        whole: Phrase,
        letter: Letter,
        size: Index,
        body: Equal,
        inner: Context,
        scope: Context,
    ) -> Equal:
        """By linearity, the sum as a linear combination of sums of products."""
        rewriter = self._rewriter
        parts = []
        for varying, fixed in self._separated(rewriter.value(body.term, inner), letter).items():
            term = rewriter.canonical(varying)
            found = self._product(Reduce(Monoid.SUM, letter, size, term), scope)
            if fixed.constant != 1:
                scale = rewriter.canonical(fixed)
                term = operation("*", scale, term)
                found = Equal(operation("*", scale, found.term), applied("sum_scale", found.proof))
            parts.append((term, found))
        linear, total = parts[0] if parts else (ZERO, Equal(ZERO, "sum_zero"))
        for term, found in parts[1:]:
            linear = operation("+", linear, term)
            proof = applied("sum_add", total.proof, found.proof)
            total = Equal(operation("+", total.term, found.term), proof)
        same = self._under("sum_congr", letter, inner, rewriter.restated(body, linear, inner).proof)
        tidy = Reduce(Monoid.SUM, letter, size, linear)
        first = rewriter.noted(whole, tidy, same, scope)
        return Equal(total.term, chain(first.proof, total.proof))

    def _under(
        self, rule: str, letter: Letter, inner: Context, proof: Proof | None
    ) -> Proof | None:
        return proof and applied(rule, Tactics(inner, f"{self._write.letter(letter)} _", proof))

    def _separated(self, value: Rational, letter: Letter) -> dict[Rational, Rational]:
        """Each product that depends on the letter, and the factor of it that does not."""
        ring = self._rewriter.ring
        groups: dict[Rational, Rational] = {}
        for piece in pieces(value, lambda atom: letter in term_of(atom).letters):
            varying = ring.product(
                factor**k
                for factor, k in factored(piece)[1]
                if any(letter in term_of(atom).letters for atom in factor.atoms)
            )
            groups[varying] = groups.get(varying, ring.zero) + piece / varying
        return groups

    def _product(self, term: Reduce, scope: Context) -> Equal:
        """The representative of a sum of a product: the first equal sum that was expanded."""
        rewriter = self._rewriter
        if term.body is ONE:
            if not scope.require(term.size):
                return Equal(ZERO, applied("sum_empty", scope.tactic(term.size)))
            found = rewriter.counted(term.size)
            proof = chain(applied("sum_one", scope.tactic(term.size)), found.proof)
            return rewriter.noted(self._write.text(term), found.term, proof, scope)
        inner = scope.ranging([term.letter], (term.size,))
        flat = self._flattened(term.body, (term.letter,), inner)
        nest = Reduce(Monoid.SUM, term.letter, term.size, flat.term)
        same = self._under("sum_congr", term.letter, inner, flat.proof)
        first = rewriter.noted(self._write.text(term), nest, same, scope)
        sizes = sorted(size for _, size in _nest(nest)[0])
        seen = self._seen.setdefault((nest.letters, frozenset(nest.reads), *sizes), [])
        for other in seen:
            for order in self._orders(nest, scope):
                assert is_sum(order.term)
                if match := self._matched(order.term, other, scope):
                    return Equal(other, chain(first.proof, order.proof, match.proof))
        seen.append(nest)
        return first

    def _flattened(self, body: Term, outer: tuple[Letter, ...], scope: Context) -> Equal:
        """A product, with the sums among its factors moved to the outside."""
        rewriter = self._rewriter
        value = rewriter.value(body, scope)
        for factor, exponent in factored(value)[1] if len(outer) < _DEEPEST else ():
            own = factor.atom and term_of(factor.atom)
            if exponent > 0 and is_sum(own) and own.size.letters.isdisjoint(outer):
                rest, letter = rewriter.canonical(value / factor), rewriter.fresh()
                inner = scope.ranging([letter], (own.size,))
                position = {own.letter: self._write.spelling(Index.of(letter))}
                moved = rewriter.renamed(own.body, position, inner)
                product = Equal(
                    operation("*", rest, moved.term), applied("mul_congr", None, moved.proof)
                )
                product = rewriter.settled(product, inner)
                deeper = self._flattened(product.term, (*outer, letter), inner)
                proof = self._under("sum_absorb", letter, inner, chain(product.proof, deeper.proof))
                apart = rewriter.algebra(body, operation("*", rest, own), scope)
                nest = Reduce(Monoid.SUM, letter, own.size, deeper.term)
                return rewriter.noted(self._write.text(body), nest, chain(apart, proof), scope)
        return Equal(body)

    def _orders(self, term: Term, scope: Context) -> Iterator[Equal]:
        """Each permutation of a nest of sums, with the proof that it equals the nest."""
        ranges, body = _nest(term)
        letters = {letter for letter, _ in ranges}
        independent = all(size.letters.isdisjoint(letters) for _, size in ranges)
        for order in itertools.permutations(ranges) if independent else [tuple(ranges)]:
            now, proofs = list(ranges), []
            for place, wanted in enumerate(order):
                for k in reversed(range(place, now.index(wanted))):
                    before = self._write.text(_nested(now, body))
                    now[k : k + 2] = now[k + 1], now[k]
                    proof: Proof = "sum_comm"
                    for _ in range(k):
                        proof = applied("sum_congr fun _ _ =>", proof)
                    proofs.append(
                        self._rewriter.noted(before, _nested(now, body), proof, scope).proof
                    )
            yield Equal(_nested(now, body), chain(*proofs))

    def _matched(self, ours: Reduce, theirs: Reduce, scope: Context) -> Equal | None:
        """The proof that two nests of sums agree term by term, or one is the other reversed."""
        rewriter, write = self._rewriter, self._write
        (ranges, body), (others, other) = _nest(ours), _nest(theirs)
        pairs = list(zip(ranges, others, strict=True))
        if any(size != length for (_, size), (_, length) in pairs):
            return None
        scopes = [scope]
        for letter, size in ranges:
            scopes.append(scopes[-1].ranging([letter], (size,)))
        forwards = {old: write.spelling(Index.of(new)) for (new, _), (old, _) in pairs}
        last = write.spelling(ours.size).combined("-", write.spelling(Index.of(1)))
        backwards = {theirs.letter: last.combined("-", forwards[theirs.letter])}
        for letters in (forwards, forwards | backwards):
            try:
                moved = rewriter.renamed(other, letters, scopes[-1])
            except NeedsCases:
                continue
            if rewriter.value(moved.term, scopes[-1]) == rewriter.value(body, scopes[-1]):
                proof = chain(rewriter.algebra(body, moved.term, scopes[-1]), flipped(moved.proof))
                for (letter, _), inner in reversed(list(zip(ranges, scopes[1:], strict=True))):
                    proof = self._under("sum_congr", letter, inner, proof)
                if letters is not forwards:
                    proof = flipped(chain("sum_reverse", flipped(proof)))
                return rewriter.noted(write.text(ours), theirs, proof, scope)
        return None


def _nest(term: Term) -> tuple[list[tuple[Letter, Index]], Term]:
    ranges = []
    while is_sum(term):
        ranges.append((term.letter, term.size))
        term = term.body
    return ranges, term


def _nested(ranges: list[tuple[Letter, Index]], body: Term) -> Term:
    for letter, size in reversed(ranges):
        body = Reduce(Monoid.SUM, letter, size, body)
    return body
