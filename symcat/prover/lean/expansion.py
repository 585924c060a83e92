"""Expanding terms as the kernel does: variables are merged and opened, and conditions decided."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeAlias, assert_never

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.index import Index, Letter
from symcat.ir.program import Program
from symcat.ir.terms import Term
from symcat.ir.variables import Var
from symcat.prover.lean.arithmetic import Equal, versus_zero
from symcat.prover.lean.functions import Functions
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.integers import COUNT, MOST_UNROLLED, Integers
from symcat.prover.lean.notation import NOTHING, Substitution, Translation, bounded
from symcat.prover.lean.products import Products
from symcat.prover.lean.rewriting import Differ, Effort, Mode
from symcat.prover.lean.scopes import Context, NeedsCases
from symcat.prover.lean.script import Proof, Tactics, Using, applied, chain
from symcat.prover.lean.sums import Sums
from symcat.prover.lean.syntax import ATOMIC, Comparison, Operation, Unsupported, lowered, operation
from symcat.prover.trusted.normal.cases import factored
from symcat.prover.trusted.normal.normaliser import MOST_WRITTEN_OUT

Merged: TypeAlias = Callable[[Var], tuple[Var, Proof | None]]
Hypothesised: TypeAlias = Callable[[t.Entry, Context], Equal | None]
_CONGRUENCES = {"+": "add", "-": "sub", "*": "mul"}


class Expansion(Integers):
    """`merged` gives a variable's representative. `assumed` applies an induction's hypothesis."""

    def __init__(
        self,
        notation: Translation,
        hypotheses: Hypotheses,
        budget: Budget,
        effort: Effort,
        program: Program,
        merged: Merged,
    ) -> None:
        super().__init__(notation, hypotheses, budget, effort, program.definitions)
        self._program, self._merged = program, merged
        self.assumed: Hypothesised = lambda entry, scope: None
        self.present: dict[Var, list[Index]] = {}  # the only times at which these open
        self.sums, self.products, self.functions = Sums(self), Products(self), Functions(self)
        self._opening: list[Var] = []
        self._arrays: list[t.Slice] = []
        self._matrices: dict[t.Slice, None] = {}

    def expand(self, term: Term, letters: Substitution, scope: Context) -> Equal:
        term = lowered(term)
        used = {x: letters[x] for x in sorted(term.letters.intersection(letters))}
        if isinstance(term, t.Number) or (
            self.mode != Mode.OPEN and not used and term in scope.memo
        ):
            return Equal(term)
        if (key := (term, self.manner, *used.items())) not in scope.memo:
            self.ring.budget.spend(5)
            found = scope.memo[key] = self._expand(term, used, scope)
            if (
                isinstance(found.term, t.Reduce | t.Call | t.Matrix | t.Entry | t.Slice)
                and not self.plain
            ):
                scope.memo[found.term] = "a representative"
        return scope.memo[key]

    def _expand(self, term: Term, letters: Substitution, scope: Context) -> Equal:
        match term:
            case Operation():
                return self._operation(term, letters, scope)
            case t.Entry() | t.Slice():
                return self._variable(term, letters, scope)
            case t.Apply() | t.Call() | t.Matrix():
                found = self.functions.expand(term, letters, scope)
                if isinstance(found.term, t.Matrix) and isinstance(term, t.Matrix):
                    turned = self.matrix(found.term, scope.around(found.term))
                    turned = self.noted(self.notation.text(found.term), *turned, scope)
                    found = Equal(turned.term, chain(found.proof, turned.proof))
            case t.Reduce(t.Monoid.SUM):
                found = self.sums.expand(term, letters, scope)
            case t.Reduce(t.Monoid.PRODUCT):
                found = self.products.expand(term, letters, scope)
            case t.Select():
                found = self._select(term, letters, scope)
            case t.Count(index):
                normal, same = self.simplified(index, letters, scope)
                found = self.counted(normal, scope)
                found = Equal(found.term, chain(same and applied(COUNT, same), found.proof))
            case t.Number() | t.Add() | t.Mul() | t.Power() | t.Given() | t.BatchMean() | t.Kink():
                raise AssertionError("`expand` has lowered these")
            case t.Draw() | t.Reduce() | t.Test() | t.Compare():
                raise Unsupported(f"a term of the kind {type(term).__name__} has no translation")
            case _:
                assert_never(term)
        return self.noted(self.notation.text(term, letters), *found, scope)

    def _operation(self, term: Operation, letters: Substitution, scope: Context) -> Equal:
        parts = [self.expand(operand, letters, scope) for operand in term.operands]
        if term.operator == "inv":
            parts = [self.settled(parts[0], scope)]
        rule = _CONGRUENCES.get(term.operator, term.operator) + "_congr"
        proofs = [part.proof for part in parts]
        found = Equal(
            operation(term.operator, *(part.term for part in parts), exponent=term.exponent),
            applied(rule, *proofs) if any(proofs) else None,
        )
        # One denominator at a time goes into factors, which keeps the lemmas small.
        return self.settled(found, scope) if term.operator == "inv" else found

    def _variable(self, term: t.Entry | t.Slice, letters: Substitution, scope: Context) -> Equal:
        write = self.notation
        var, merge = self._merged(term.var)
        at = [self.simplified(index, letters, scope) for index in term.indices]
        normal = type(term)(var, tuple(index for index, _ in at))
        same = self.congruence(write.variable(var), merge, [proof for _, proof in at])
        first = self.noted(write.text(term, letters), normal, same, scope)
        scope = scope.around(normal)
        if (key := ("variable", normal, self.manner)) not in scope.memo:
            found = (
                self._array(normal, scope)
                if isinstance(normal, t.Slice)
                else self._entry(normal, scope)
            )
            scope.memo[key] = self.noted(write.text(normal), *found, scope)
        return Equal(scope.memo[key].term, chain(first.proof, scope.memo[key].proof))

    def _entry(self, entry: t.Entry, scope: Context) -> Equal:
        var = entry.var
        times = self._program.time_axes.get(var, ())
        if (found := self.assumed(entry, scope)) and found.proof:
            further = self.expand(found.term, NOTHING, scope)
            return Equal(further.term, chain(found.proof, further.proof))
        leads = (
            entry.indices[k] - now for k, now in zip(times, self.present.get(var, ()), strict=False)
        )
        if (found and times) or not all(scope.entails(lead, -lead) for lead in leads):
            return Equal(entry)
        # A recurrence opens once, unless its times are numbers, which run out.
        finite = all(entry.indices[k].is_constant and var.shape[k].is_constant for k in times)
        if (
            self.mode != Mode.OPEN
            or var not in self.effort.opened
            or (var in self._opening and not finite)
            or self.argmax(var)
        ):
            found = self.rewritten(entry, scope) if self.mode == Mode.OPEN else None
            return found or self.determined(entry, scope)
        if not scope.within(entry.indices, var.shape):
            return Equal(entry)
        self._opening.append(var)
        try:
            found = self.expand(self._program.definitions[var], self._at(entry), scope)
        finally:
            self._opening.pop()
        if 2 * self.canonical(self.value(found.term, scope)).weight + 8 < found.term.weight:
            found = self.settled(found, scope)
        return Equal(found.term, chain(self.unfolded(entry, scope), found.proof))

    def _array(self, array: t.Slice, scope: Context) -> Equal:
        """The first array that was seen among those with the same entries."""
        if not self.effort.arrays or not bounded(array.var.shape):
            return Equal(array)
        scope = scope.around(array)
        if (key := ("array", array)) not in scope.memo:
            scope.memo[key] = Equal(array)  # in case a comparison leads back to it
            with self.being(Mode.OPEN):
                found = self._first_like(array, scope)
            scope.memo[key] = self.noted(self.notation.text(array), *found, scope)
        return scope.memo[key]

    def _first_like(self, array: t.Slice, scope: Context) -> Equal:
        # Expanding the entries lists the arrays that they read in `_arrays`, ahead of this one.
        self.everywhere(array, array, scope, self.entrywise)
        for other in list(self._arrays):
            if other is array:
                return Equal(array)
            normal = all(scope.normal(index) == index for index in other.indices)
            if scope.sees(other) and normal and _shape(other) == _shape(array):
                with suppress(Differ):
                    return Equal(other, self.everywhere(array, other, scope, self.entrywise))
        self._arrays.append(array)
        return Equal(array)

    def matrix(self, term: t.Matrix, scope: Context) -> Equal:
        """A function of a matrix, as one of its transpose if that was seen first."""
        array, size = term.whole, term.whole.var.shape[-1]
        if (key := ("transpose", array)) not in scope.memo:
            scope.memo[key] = None
            others = itertools.takewhile(lambda x: x is not array, list(self._matrices))
            self._matrices.setdefault(array)
            for other in others:
                if scope.sees(other) and _shape(other) == _shape(array):
                    i, j = at = tuple(map(Index.of, letters := [self.fresh(), self.fresh()]))
                    inner = scope.ranging(letters, (size, size))
                    a = t.Entry(array.var, array.indices + at)
                    with suppress(Differ), self.being(Mode.OPEN):
                        same = self.equal(a, t.Entry(other.var, (*other.indices, j, i)), inner)
                        binders = " ".join(f"{self.notation.index(x)} _" for x in at)
                        scope.memo[key] = other, Tactics(inner, binders, same)
                        break
        if not scope.memo[key] or not scope.within(term.indices, (size,) * len(term.indices)):
            return Equal(term)
        other, same = scope.memo[key]
        law = self.hypotheses.law(term.function, "transposed")
        arrays = (self.notation.text(x).within(ATOMIC) for x in (array, other))
        proof = applied(law, *arrays, same, *(scope.inside(x, size) for x in term.indices))
        return Equal(t.Matrix(term.function, other, term.indices[::-1]), proof)

    def everywhere(
        self,
        lhs: t.Slice,
        rhs: t.Slice,
        scope: Context,
        equal: Callable[[t.Entry, t.Entry, Context], Proof],
    ) -> Proof:
        """Arrays are equal if their entries in range are, since all others are 0."""
        shape = _shape(lhs)
        letters = [self.fresh() for _ in shape]
        at = tuple(map(Index.of, letters))
        a, b = (t.Entry(side.var, side.indices + at) for side in (lhs, rhs))
        inner = scope.ranging(letters, shape)
        if not shape:
            return equal(a, b, scope)
        outside = applied(
            "fun _ => both_zero", self.definition(a), self.definition(b), "(by omega)"
        )
        ranges = f"({self.notation.in_range(at, shape)})"
        proof = applied("either", ranges, Tactics(inner, "_", equal(a, b, inner)), outside)
        return applied(*(f"funext fun {self.notation.letter(x)} =>" for x in letters), proof)

    def entrywise(self, lhs: t.Entry, rhs: t.Entry, scope: Context) -> Proof:
        """As `equal`, with tiled axes split, and a case for each index that is written out."""
        most = MOST_WRITTEN_OUT if self.effort.write_out else 0
        ranges = [
            (index, size, most) for index, size in zip(lhs.indices, lhs.var.shape, strict=True)
        ]
        return self._each(ranges, scope, partial(self.equal, lhs, rhs))

    def _each(
        self,
        ranges: list[tuple[Index, Index, int]],
        scope: Context,
        prove: Callable[[Context], Proof],
    ) -> Proof:
        if not ranges:
            return prove(scope)
        (index, size, most), *rest = ranges
        if size.is_constant and size.constant <= most and not scope.normal(index).is_constant:
            values = range(size.constant)
            possible = [k for k in values if scope.decides(t.Test("==", index - k)) is not False]
            test = t.Test(">=", index - possible[len(possible) // 2])
            return self.either(test, scope, partial(self._each, ranges, prove=prove))
        letter, write = scope.normal(index).letter, self.notation
        if letter not in scope.letters or not (tiles := self.tiles(size, scope)):
            return self._each(rest, scope, prove)
        count, width, fits = tiles
        q, r = (Letter("running", 0, name=f"{write.letter(letter)}_{x}") for x in "qr")
        place = write.spelling(width).combined("*", write.spelling(Index.of(q)))
        place = place.combined("+", write.spelling(Index.of(r)))
        inner = scope.ranging([q, r], (count, width)).defining(letter, place.value)
        rest += [(Index.of(q), count, most), (Index.of(r), width, max(most, MOST_UNROLLED))]
        block = Using((inner.tactic(place),), self._each(rest, inner, prove))
        binders = f"{q.name} {r.name} _ _ _"
        indices = map(write.index, (Index.of(letter), count, width))
        inside = scope.inside(Index.of(letter), size)
        return applied("in_tiles", *indices, inside, fits, Tactics(inner, binders, block))

    def _select(self, term: t.Select, letters: Substitution, scope: Context) -> Equal:
        try:
            truth, proof = self._decided(term.condition, letters, scope)
        except NeedsCases as split:
            if self.mode != Mode.INERT and (
                self.effort.signs or isinstance(split.condition, t.Test)
            ):
                raise
            return self.blended(
                self.notation.text(term, letters),
                split.condition,
                scope,
                lambda inner: self.expand(term, letters, inner),
            )
        found = self.expand(term.then if truth else term.otherwise, letters, scope)
        return Equal(
            found.term, chain(applied("if_pos" if truth else "if_neg", proof), found.proof)
        )

    def _decided(
        self, condition: Term, letters: Substitution, scope: Context
    ) -> tuple[bool, Proof]:
        """The truth of a condition and its proof, or `NeedsCases`."""
        if isinstance(condition, t.Test):
            spelling = self.spelled(condition.index, letters, scope)
            index = scope.normal(spelling.value)
            test = t.vanishes(index) if condition.relation == "==" else t.Test(">=", index)
            assert isinstance(test, t.Test)
            return scope.truth(test), scope.tactic(spelling)
        assert isinstance(condition, t.Compare)
        lhs, rhs = (self.expand(side, letters, scope) for side in (condition.lhs, condition.rhs))
        for truth in (True, False):
            claim = Comparison(t.Compare(condition.relation, lhs.term, rhs.term), truth)
            if proof := self.established(claim, scope):
                return truth, transported(claim, lhs.proof, rhs.proof, proof)
        # Each factor is positive, zero or negative, asked in that order.
        factors = [self.canonical(factor) for factor, _ in factored(self.gap(claim, scope))[1]]
        for factor, relation in itertools.product(factors, (">", "==")):
            split = versus_zero(relation, factor).compare
            if not any(self.established(Comparison(split, x), scope) for x in (True, False)):
                raise NeedsCases(split)
        raise Unsupported("a comparison of values stays undecided")

    @contextmanager
    def _consulting(self, given: object) -> Iterator[None]:
        """Within this, a given is expanded from the start, and is not itself consulted."""
        opening, self._opening = self._opening, []
        self.consulting.append(given)
        try:
            with self.being(Mode.OPEN):
                yield
        finally:
            self.consulting.pop()
            self._opening = opening

    def _at(self, entry: t.Entry) -> Substitution:
        return {Letter("axis", k): self.notation.spelling(i) for k, i in enumerate(entry.indices)}


def transported(claim: Comparison, lhs: Proof | None, rhs: Proof | None, proof: Proof) -> Proof:
    if lhs is None and rhs is None:
        return proof
    return applied(f"transport (fun a b => {claim.between('a', 'b')})", lhs, rhs, proof)


def _shape(array: t.Slice) -> tuple[Index, ...]:
    return array.var.shape[len(array.indices) :]
