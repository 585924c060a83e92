"""Sums: their deltas are picked, and they are linear and commute."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

import sympy as sp

from symcat.ir.deltas import Range
from symcat.ir.index import Index, Letter
from symcat.ir.terms import (
    ONE,
    ZERO,
    Count,
    Monoid,
    Reduce,
    Select,
    Term,
    Test,
    add,
    is_sum,
    mul,
    power,
    substitute,
    subterms,
)
from symcat.prover.lean.arithmetic import Equal, term_of
from symcat.prover.lean.integers import Integers
from symcat.prover.lean.notation import NOTHING
from symcat.prover.lean.ranges import Body, Ranges
from symcat.prover.lean.rewriting import Mode
from symcat.prover.lean.scopes import Context, NeedsCases
from symcat.prover.lean.script import Lemma, Proof, Tactics, applied, chain, flipped
from symcat.prover.lean.syntax import operation
from symcat.prover.trusted.normal.cases import factored
from symcat.prover.trusted.normal.functions import pieces
from symcat.prover.trusted.normal.rational import Rational

_DEEPEST = 5
_HIGHEST_DEGREE = 8


class Sums(Ranges):
    monoid, name, operator = Monoid.SUM, "sum", "+"

    def __init__(self, rewriter: Integers) -> None:
        super().__init__(rewriter)
        self._seen: dict[Hashable, list[Reduce]] = {}

    def _picked(self, body: Body, size: Index, root: Index, scope: Context) -> Equal:
        """The sum of the body's formula away from one position, corrected at that position."""
        rewriter, write, letter = self._rewriter, self._write, self._rewriter.fresh()
        away, _ = scope.ranging([letter], (size,)).assuming(
            Test("==", Index.of(letter) - root), False
        )
        usual = rewriter.settled(self._unsplit(body, away), away)
        total = rewriter.renamed(Reduce(Monoid.SUM, letter, size, usual.term), NOTHING, scope)
        special = body.expand(self._at(root), scope)
        replaced = rewriter.renamed(usual.term, {letter: self._at(root)}, scope)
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

    def _distributed(self, term: Reduce, inner: Context, scope: Context) -> tuple[Term, Equal]:
        """The body as a linear combination of products, and the sum of that."""
        rewriter, letter, size = self._rewriter, term.letter, term.size
        parts = []
        for varying, fixed in self._separated(rewriter.value(term.body, inner), letter).items():
            part = rewriter.canonical(varying)
            found = self._product(Reduce(Monoid.SUM, letter, size, part), scope)
            if fixed.constant != 1:
                scale = rewriter.canonical(fixed)
                part = operation("*", scale, part)
                found = Equal(operation("*", scale, found.term), applied("sum_scale", found.proof))
            parts.append((part, found))
        linear, total = parts[0] if parts else (ZERO, Equal(ZERO, "sum_zero"))
        for part, found in parts[1:]:
            linear = operation("+", linear, part)
            proof = applied("sum_add", total.proof, found.proof)
            total = Equal(operation("+", total.term, found.term), proof)
        return linear, total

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
        """The sum of a product."""
        rewriter = self._rewriter
        if term.body is ONE:
            if not scope.require(term.size):
                return Equal(ZERO, applied("sum_empty", scope.tactic(term.size)))
            found = rewriter.counted(term.size, scope)
            proof = chain(applied("sum_one", scope.tactic(term.size)), found.proof)
            return rewriter.noted(self._write.text(term), found.term, proof, scope)
        if (
            simpler := self._at_delta(term, scope)
            or self._of_powers(term, scope)
            or self._aligned(term, scope)
        ):
            return simpler
        inner = scope.ranging([term.letter], (term.size,))
        flat = self._flattened(term.body, 1, inner)
        nest = Reduce(Monoid.SUM, term.letter, term.size, flat.term)
        same = self._under("congr", inner, flat.proof)
        first = rewriter.noted(self._write.text(term), nest, same, scope)
        if not (second := self._contracted(nest, scope)):
            first = self._representative(first, scope)
            second = rewriter.rewritten(first.term, scope) or Equal(first.term)
        return Equal(second.term, chain(first.proof, second.proof))

    def _of_powers(self, term: Reduce, scope: Context) -> Equal | None:
        """The sum of a power of the letter, by induction."""
        rewriter, write, size = self._rewriter, self._write, term.size
        own = Count(Index.of(term.letter))
        degree = next((k for k in range(1, _HIGHEST_DEGREE) if term.body is power(own, k)), 0)
        if not degree or not scope.entails(size):
            return None
        n = sp.Symbol("n")
        total = (sp.bernoulli(degree + 1, n) - sp.bernoulli(degree + 1, 0)) / (degree + 1)
        powers = sp.Poly(total, n).terms()
        result = add(*(Fraction(c.p, c.q) * power(own, k) for (k,), c in powers))
        name, closed = write.letter(term.letter), write.text(result).source
        total = write.text(Reduce(Monoid.SUM, term.letter, Index.of(term.letter), term.body)).source
        tactic = (
            f"induction {name} using sum_induction with\n"
            "  | empty n h => rw [sum_empty h, show n = 0 by omega]; unfold count; grind\n"
            "  | next n h ih => rw [sum_succ h, ih h]; clear ih; unfold count; grind"
        )
        lemma = Lemma(f"({name} : Int) (_ : 0 ≤ {name}) : ({total}) = {closed}", tactic)
        found = rewriter.renamed(result, {term.letter: self._at(size)}, scope)
        proof = applied(lemma, write.index(size), scope.tactic(size))
        return rewriter.noted(write.text(term), found.term, chain(proof, found.proof), scope)

    def squares(self, term: Term) -> Iterator[tuple[Term, Term, Proof]]:
        """Equations about a nest with a triangle: how it is summed the other way round, and that
        it and its mirror image fill a square but for the diagonal."""
        if pair := triangle(term):
            ((i, n), (j, size)), (ranges, body) = pair, _nest(term)
            a, b, others = Index.of(i), Index.of(j), [x for x in ranges if x not in pair]
            rows, columns = [(i, n), (j, n)], [(j, n), (i, n)]
            if size == a:
                parts = (Select(x, body, ZERO) for x in (Test(">=", a - b - 1), Test("==", a - b)))
                upper = _nested(columns, Select(Test(">=", b - a - 1), body, ZERO))
                sides = (
                    _nested(rows, body),
                    operation("+", _nested(rows, operation("+", *parts)), upper),
                )
            else:
                body = Select(Test(">=", b - n + size), substitute(body, {j: b - n + size}), ZERO)
                sides = _nested(rows, body), _nested(columns, body)
            rule = "sum_square" if size == a else "sum_comm"
            proof = applied(*["sum_congr fun _ _ =>"] * len(others), rule)
            yield _nested(others, sides[0]), _nested(others, sides[1]), proof

    def _at_delta(self, term: Reduce, scope: Context) -> Equal | None:
        """A sum that an indicator among its factors confines to one position."""
        for test in _deltas(term.body):
            root = test.index.solve(term.letter)
            if root is not None and scope.sees(root) and scope.within([root], (term.size,)):
                with suppress(NeedsCases), self._rewriter.being(Mode.CLOSED):
                    found = self._picked(self._body(term, NOTHING), term.size, root, scope)
                    return self._rewriter.noted(self._write.text(term), *found, scope)
        return None

    def _contracted(self, nest: Reduce, scope: Context) -> Equal | None:
        """A nest with fewer sums, if a delta or an equation removes some when innermost."""
        rewriter, (ranges, body) = self._rewriter, _nest(nest)
        within = _scopes(ranges, scope)[-1]
        factors = [rewriter.canonical(x) for x, _ in factored(rewriter.value(body, within))[1]]
        for count in range(1, min(len(ranges), 3)):
            for inside in itertools.combinations(ranges, count):
                part = mul(*(x for x in factors if not x.letters.isdisjoint(dict(inside))))
                roots = (x.index.solve(inside[0][0]) for x in _deltas(part) if count == 1)
                if all(root is None for root in roots) and (
                    rewriter.plain or not rewriter.has_equations(part)
                ):
                    continue
                outside = [x for x in ranges if x not in inside]
                if any(not size.letters.isdisjoint(dict(inside)) for _, size in outside):
                    continue
                scopes = _scopes(outside, scope)
                found = rewriter.renamed(_nested(inside, body), NOTHING, scopes[-1])
                old, new = (rewriter.value(x, scopes[-1]).atoms for x in (body, found.term))
                if all(depth(term_of(atom)) < count for atom in new if atom not in old):
                    moved, proof = self._reordered(nest, [*outside, *inside], scope), found.proof
                    for inner in reversed(scopes[1:]):
                        proof = self._under("congr", inner, proof)
                    rest = _nested(outside, found.term)
                    second = rewriter.noted(self._write.text(moved.term), rest, proof, scope)
                    third = rewriter.renamed(rest, NOTHING, scope)
                    return Equal(third.term, chain(moved.proof, second.proof, third.proof))
        return None

    def _representative(self, found: Equal, scope: Context) -> Equal:
        """The first equal nest that was expanded."""
        nest = found.term
        assert isinstance(nest, Reduce)
        ranges = _nest(nest)[0]
        seen = self._seen.setdefault((nest.letters, frozenset(nest.reads), len(ranges)), [])
        for other in seen:
            others = _nest(other)[0]
            for wanted in itertools.permutations(ranges):
                names = {
                    old: self._at(new) for (old, _), (new, _) in zip(others, wanted, strict=True)
                }
                sizes = [self._write.index(size, names) for _, size in others]
                if sizes != [self._write.index(size) for _, size in wanted]:
                    continue
                order = self._reordered(nest, wanted, scope)
                assert isinstance(order.term, Reduce)
                if match := self._matched(order.term, other, scope):
                    return Equal(other, chain(found.proof, order.proof, match.proof))
        seen.append(nest)
        return found

    def _flattened(self, body: Term, nesting: int, scope: Context) -> Equal:
        """A product, with the sums among its factors moved to the outside."""
        rewriter = self._rewriter
        value = rewriter.value(body, scope)
        for factor, exponent in factored(value)[1] if nesting < _DEEPEST else ():
            own = factor.atom and term_of(factor.atom)
            if exponent > 0 and is_sum(own):
                rest, letter = rewriter.canonical(value / factor), rewriter.fresh()
                inner = scope.ranging([letter], (own.size,))
                position = {own.letter: self._write.spelling(Index.of(letter))}
                moved = rewriter.renamed(own.body, position, inner)
                product = Equal(
                    operation("*", rest, moved.term), applied("mul_congr", None, moved.proof)
                )
                product = rewriter.settled(product, inner)
                deeper = self._flattened(product.term, nesting + 1, inner)
                proof = self._under("absorb", inner, chain(product.proof, deeper.proof))
                apart = rewriter.algebra(body, operation("*", rest, own), scope)
                nest = Reduce(Monoid.SUM, letter, own.size, deeper.term)
                return rewriter.noted(self._write.text(body), nest, chain(apart, proof), scope)
        return Equal(body)

    def _reordered(self, term: Term, order: Sequence[Range], scope: Context) -> Equal:
        """A nest of sums in another order, by exchanges of neighbours."""
        (now, body), proofs = _nest(term), []
        for place, wanted in enumerate(order):
            for k in reversed(range(place, now.index(wanted))):
                before = self._write.text(_nested(now, body))
                now[k : k + 2] = now[k + 1], now[k]
                proof: Proof = "sum_comm"
                for _ in range(k):
                    proof = applied("sum_congr fun _ _ =>", proof)
                proofs.append(self._rewriter.noted(before, _nested(now, body), proof, scope).proof)
        return Equal(_nested(now, body) if proofs else term, chain(*proofs))

    def _matched(self, ours: Reduce, theirs: Reduce, scope: Context) -> Equal | None:
        """The proof that two nests of sums agree term by term, or one is the other reversed."""
        rewriter, write = self._rewriter, self._write
        (ranges, body), (others, other) = _nest(ours), _nest(theirs)
        pairs = list(zip(ranges, others, strict=True))
        scopes = _scopes(ranges, scope)
        forwards = {old: write.spelling(Index.of(new)) for (new, _), (old, _) in pairs}
        last = write.spelling(ours.size).combined("-", write.spelling(Index.of(1)))
        backwards = {theirs.letter: last.combined("-", forwards[theirs.letter])}
        for letters in (forwards,) if triangle(ours) else (forwards, forwards | backwards):
            try:
                moved = rewriter.renamed(other, letters, scopes[-1])
            except NeedsCases:
                continue
            if rewriter.value(moved.term, scopes[-1]) == rewriter.value(body, scopes[-1]):
                proof = chain(rewriter.algebra(body, moved.term, scopes[-1]), flipped(moved.proof))
                for inner in reversed(scopes[1:]):
                    proof = self._under("congr", inner, proof)
                if letters is not forwards:
                    proof = flipped(chain(f"{self.name}_reverse", flipped(proof)))
                return rewriter.noted(write.text(ours), theirs, proof, scope)
        return None


def _nest(term: Term) -> tuple[list[Range], Term]:
    """The ranges of directly nested sums, or of one product, and the body within."""
    if isinstance(term, Reduce) and not is_sum(term):
        return [(term.letter, term.size)], term.body
    ranges = []
    while is_sum(term):
        ranges.append((term.letter, term.size))
        term = term.body
    return ranges, term


def depth(term: Term) -> int:
    return len(_nest(term)[0])


def triangle(term: Term) -> tuple[Range, Range] | None:
    """Two ranges of a nest, if the first's letter bounds the second, and no others are so."""
    ranges = _nest(term)[0]
    found = [(a, b) for a, b in itertools.combinations(ranges, 2) if a[0] in b[1].letters]
    return found[0] if len(found) == 1 else None


def _scopes(ranges: Sequence[Range], scope: Context) -> list[Context]:
    """A scope, and the one within each range in turn."""
    scopes = [scope]
    for letter, size in ranges:
        scopes.append(scopes[-1].ranging([letter], (size,)))
    return scopes


def _deltas(term: Term) -> list[Test]:
    return [x for x in subterms(term) if isinstance(x, Test) and x.relation == "=="]


def _nested(ranges: Sequence[Range], body: Term) -> Term:
    for letter, size in reversed(ranges):
        body = Reduce(Monoid.SUM, letter, size, body)
    return body
