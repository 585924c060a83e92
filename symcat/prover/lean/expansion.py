"""Expanding terms as the kernel does: variables are merged and opened, and conditions decided."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias, assert_never

from symcat.ir import terms as t
from symcat.ir.budget import Budget
from symcat.ir.index import Index, Letter
from symcat.ir.program import Program
from symcat.ir.terms import Term, subterms
from symcat.ir.variables import Var
from symcat.prover.lean.arithmetic import Equal, Fact, versus_zero
from symcat.prover.lean.functions import Functions
from symcat.prover.lean.hypotheses import Hypotheses, Hypothesis
from symcat.prover.lean.notation import Substitution, Translation, bounded
from symcat.prover.lean.rewriting import Differ, Effort, Mode, Rewriter
from symcat.prover.lean.scopes import Context, NeedsCases
from symcat.prover.lean.script import Proof, Tactics, applied, chain, flipped
from symcat.prover.lean.sums import Sums
from symcat.prover.lean.syntax import Comparison, Operation, Unsupported, lowered, operation
from symcat.prover.trusted.normal.cases import factored
from symcat.prover.trusted.normal.normaliser import MOST_WRITTEN_OUT

Merged: TypeAlias = Callable[[Var], tuple[Var, Proof | None]]
Hypothesised: TypeAlias = Callable[[t.Entry, Context], Equal | None]
_CONGRUENCES = {"+": "add", "-": "sub", "*": "mul"}
_MOST_INSTANCES = 16


class Expansion(Rewriter):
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
        super().__init__(notation, hypotheses, budget, effort)
        self._program, self._merged = program, merged
        self.assumed: Hypothesised = lambda entry, scope: None
        self.sums, self.functions = Sums(self), Functions(self)
        self._opening: list[Var] = []
        self._arrays: list[t.Slice] = []

    def expand(self, term: Term, letters: Substitution, scope: Context) -> Equal:
        term = lowered(term)
        used = {x: letters[x] for x in sorted(term.letters.intersection(letters))}
        if isinstance(term, t.Number) or (
            self.mode != Mode.OPEN and not used and term in scope.memo
        ):
            return Equal(term)
        if (key := (term, self.mode, *used.items())) not in scope.memo:
            self.ring.budget.spend(5)
            found = scope.memo[key] = self._expand(term, used, scope)
            if isinstance(found.term, t.Reduce | t.Call | t.Entry | t.Slice):
                scope.memo[found.term] = "a representative"
        return scope.memo[key]

    def _expand(self, term: Term, letters: Substitution, scope: Context) -> Equal:
        match term:
            case Operation():
                return self._operation(term, letters, scope)
            case t.Entry() | t.Slice():
                return self._variable(term, letters, scope)
            case t.Apply() | t.Call():
                found = self.functions.expand(term, letters, scope)
            case t.Reduce(t.Monoid.SUM):
                found = self.sums.expand(term, letters, scope)
            case t.Select():
                found = self._select(term, letters, scope)
            case t.Count(index):
                normal, same = scope.simplified(self.notation.spelling(index, letters))
                found = self.counted(normal)
                moved = same and applied("congrArg (count (K := K))", same)
                found = Equal(found.term, chain(moved, found.proof))
            case t.Number() | t.Add() | t.Mul() | t.Power() | t.Given() | t.BatchMean() | t.Kink():
                raise AssertionError("`expand` has lowered these")
            case t.Reduce() | t.Matrix() | t.Test() | t.Compare():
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
        at = [scope.simplified(write.spelling(index, letters)) for index in term.indices]
        normal = type(term)(var, tuple(index for index, _ in at))
        same = self.congruence(write.variable(var), merge, [proof for _, proof in at])
        first = self.noted(write.text(term, letters), normal, same, scope)
        if (key := ("variable", normal, self.mode)) not in scope.memo:
            found = (
                self._array(normal, scope)
                if isinstance(normal, t.Slice)
                else self._entry(normal, scope)
            )
            scope.memo[key] = self.noted(write.text(normal), *found, scope)
        return Equal(scope.memo[key].term, chain(first.proof, scope.memo[key].proof))

    def _entry(self, entry: t.Entry, scope: Context) -> Equal:
        var = entry.var
        if found := self.assumed(entry, scope):
            return found
        # A recurrence opens once, unless its times are numbers, which run out.
        times = self._program.time_axes.get(var, ())
        finite = all(entry.indices[k].is_constant and var.shape[k].is_constant for k in times)
        if (
            self.mode != Mode.OPEN
            or var not in self.effort.opened
            or (var in self._opening and not finite)
        ):
            return Equal(entry)
        if not scope.within(entry.indices, var.shape):
            return Equal(entry)
        at = {Letter("axis", k): self.notation.spelling(i) for k, i in enumerate(entry.indices)}
        self._opening.append(var)
        try:
            found = self.expand(self._program.definitions[var], at, scope)
        finally:
            self._opening.pop()
        if 2 * self.canonical(self.value(found.term, scope)).weight + 8 < found.term.weight:
            found = self.settled(found, scope)
        inside = applied("if_pos", scope.tactic(*entry.indices, *var.shape)) if var.shape else None
        return Equal(found.term, chain(self.definition(entry), inside, found.proof))

    def definition(self, entry: t.Entry) -> Proof:
        write = self.notation
        return applied(f"{write.name(entry.var)}.eq_def s", *map(write.index, entry.indices))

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
        # The arrays within it are seen first, so that no comparison needs a later one.
        self.everywhere(array, array, scope, self.entrywise)
        for other in list(self._arrays):
            if other is array:
                return Equal(array)
            visible = all(x.kind == "given" or x in scope.letters for x in other.letters)
            normal = all(scope.normal(index) == index for index in other.indices)
            if visible and normal and _shape(other) == _shape(array):
                with suppress(Differ):
                    return Equal(other, self.everywhere(array, other, scope, self.entrywise))
        self._arrays.append(array)
        return Equal(array)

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
        """As `equal`. When writing out, each index of a small fixed range is a case."""
        for index, size in zip(lhs.indices, lhs.var.shape, strict=True):
            small = size.is_constant and size.constant <= MOST_WRITTEN_OUT
            if self.effort.write_out and small and not scope.normal(index).is_constant:
                values = range(size.constant)
                possible = [
                    k for k in values if scope.decides(t.Test("==", index - k)) is not False
                ]
                test = t.Test(">=", index - possible[len(possible) // 2])
                return self.either(test, scope, partial(self.entrywise, lhs, rhs))
        return self.equal(lhs, rhs, scope)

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
            spelling = self.notation.spelling(condition.index, letters)
            test = t.Test(condition.relation, scope.normal(spelling.value))
            if (truth := scope.decides(test)) is None:
                raise NeedsCases(test)
            return truth, scope.tactic(spelling)
        assert isinstance(condition, t.Compare)
        lhs, rhs = (self.expand(side, letters, scope) for side in (condition.lhs, condition.rhs))
        for truth in (True, False):
            claim = Comparison(t.Compare(condition.relation, lhs.term, rhs.term), truth)
            if proof := self.established(claim, scope):
                return truth, _transported(claim, lhs.proof, rhs.proof, proof)
        # Each factor is positive, zero or negative, asked in that order.
        factors = [self.canonical(factor) for factor, _ in factored(self.gap(claim, scope))[1]]
        for factor, relation in itertools.product(factors, (">", "==")):
            split = versus_zero(relation, factor).compare
            if not any(self.established(Comparison(split, x), scope) for x in (True, False)):
                raise NeedsCases(split)
        raise Unsupported("a comparison of values stays undecided")

    def givens(self, about: Term, scope: Context) -> Iterator[Fact]:
        near = self.effort.opened.union(about.reads)
        indices = [
            index
            for term in subterms(about)
            if isinstance(term, t.Entry | t.Slice | t.Call)
            for index in self.notation.call(term)[1]
            if all(x.kind == "given" or x in scope.letters for x in index.letters)
        ]
        indices = list(
            dict.fromkeys([*indices, *(scope.normal(Index.of(x)) for x in scope.letters)])
        )
        for hypothesis in self.hypotheses.stated:
            reads = {self._merged(var)[0] for var in hypothesis.term.reads}
            if not isinstance(hypothesis.term, t.Compare) or hypothesis in self.consulting:
                continue
            if reads and reads.isdisjoint(near):
                continue
            fitting = [[i for i in indices if scope.within([i], (n,))] for n in hypothesis.shape]
            for at in itertools.islice(itertools.product(*fitting), _MOST_INSTANCES):
                if (key := ("instance", hypothesis, at)) not in scope.memo:
                    scope.memo[key] = self._instance(hypothesis, at, scope)
                yield from scope.memo[key]

    def _instance(self, hypothesis: Hypothesis, at: Sequence[Index], scope: Context) -> list[Fact]:
        write, term = self.notation, hypothesis.term
        assert isinstance(term, t.Compare)
        letters = {Letter("axis", k): write.spelling(index) for k, index in enumerate(at)}
        arguments: list[Proof] = []
        for index, size in zip(at, hypothesis.shape, strict=True):
            arguments += [write.index(index), scope.tactic(index, size)]
        opening, self._opening = self._opening, []
        self.consulting.append(hypothesis)
        try:
            with self.being(Mode.OPEN):
                for guard, wanted in hypothesis.guards:
                    truth, proof = self._decided(guard, letters, scope)
                    if truth != wanted:
                        return []
                    arguments.append(proof)
                lhs, rhs = (self.expand(side, letters, scope) for side in (term.lhs, term.rhs))
        except NeedsCases:
            return []
        finally:
            self.consulting.pop()
            self._opening = opening
        claim = Comparison(t.Compare(term.relation, lhs.term, rhs.term))
        original = applied(f"H.{hypothesis.name}", *arguments)
        proof = _transported(claim, flipped(lhs.proof), flipped(rhs.proof), original)
        return [(claim, scope.have(claim.written(write.text), proof))]


def _transported(claim: Comparison, lhs: Proof | None, rhs: Proof | None, proof: Proof) -> Proof:
    if lhs is None and rhs is None:
        return proof
    return applied(f"transport (fun a b => {claim.between('a', 'b')})", lhs, rhs, proof)


def _shape(array: t.Slice) -> tuple[Index, ...]:
    return array.var.shape[len(array.indices) :]
