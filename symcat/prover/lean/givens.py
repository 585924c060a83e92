"""What is known about values beyond algebra: hypotheses, signs, maxima and inverses."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction

from symcat.ir import terms as t
from symcat.ir.index import Index, Letter, Pick
from symcat.ir.program import upstream
from symcat.ir.signs import NIL, NONNEGATIVE
from symcat.ir.terms import Compare, Term, subterms
from symcat.ir.variables import Var
from symcat.prover.lean.arithmetic import Equal, Fact, Sign, term_of, versus_zero
from symcat.prover.lean.expansion import Expansion, transported
from symcat.prover.lean.hypotheses import Hypothesis
from symcat.prover.lean.notation import NOTHING, Substitution
from symcat.prover.lean.rewriting import Differ, Mode
from symcat.prover.lean.scopes import Context, NeedsCases
from symcat.prover.lean.script import Proof, Tactics, applied, chain, flipped
from symcat.prover.lean.sums import depth, triangle
from symcat.prover.lean.syntax import ATOMIC, Comparison, indicator, operation
from symcat.prover.trusted.normal.cases import factored

_MOST_INSTANCES = 16


class Givens(Expansion):
    def defined_sign(self, entry: t.Entry, scope: Context) -> Sign | None:
        var, program = entry.var, self._program
        if var not in program.definitions or not scope.within(entry.indices, var.shape):
            return None
        if not self.hypotheses.positivity.signs(t.own_entry(var), program.facts, 0) <= NONNEGATIVE:
            return None
        with self.being(Mode.CLOSED):
            found = self._sign(program.definitions[var], self._at(entry), scope)
        return found and found.transported(self.unfolded(entry, scope))

    def _sign(self, term: Term, letters: Substitution, scope: Context) -> Sign | None:
        """The sign of a term as it is written, since a sum of squares loses it on expansion."""
        write = self.notation
        if t.is_sum(term):
            letter = self.fresh()
            inner = scope.ranging([letter], (term.size,))

            def at(place: Index, scope: Context) -> Sign | None:
                return self._sign(term.body, {**letters, term.letter: write.spelling(place)}, scope)

            if not term.size.letters.isdisjoint(letters) or not (
                each := at(Index.of(letter), inner)
            ):
                return None
            weak = Tactics(inner, f"{write.letter(letter)} _", each.weak)
            for place in (Index(), term.size - 1, *(x.value for x in letters.values())):
                if scope.within([place], (term.size,)) and (one := at(place, scope)) and one.strict:
                    there = write.index(place), scope.inside(place, term.size), one.proof
                    return Sign(True, applied("sum_positive_at", *there, weak))
            return Sign(False, applied("sum_nonnegative", weak))
        try:
            found = self.expand(term, letters, scope)
        except NeedsCases as split:
            cases = [scope.assuming(split.condition, truth) for truth in (True, False)]
            signs = [x for inner, _ in cases if (x := self._sign(term, letters, inner))]
            if len(signs) < 2:
                return None
            strict = all(x.strict for x in signs)
            proofs = (x.proof if strict else x.weak for x in signs)
            blocks = (Tactics(*case, proof) for case, proof in zip(cases, proofs, strict=True))
            return Sign(strict, applied("either", f"({write.condition(split.condition)})", *blocks))
        sign = self.sign_of_part(found.term, scope)
        return sign and sign.transported(found.proof)

    def givens(self, about: Term, scope: Context) -> Iterator[Fact]:
        indices = self._indices(about, scope)
        yield from self._stated(self.hypotheses.stated, about, indices, scope)
        if self.effort.signs and not self.consulting:
            yield from self._monotone(about, scope)
            for term in filter(scope.sees, subterms(about)):
                yield from self._series(term, scope)
            cases = [claim.compare for claim, _ in scope.known]
            indices += (index for case in cases for index in self._indices(case, scope))
            bounds: list[Fact] = []
            for _ in range(2):  # a maximum of maxima brings in further ones
                indices += (x for claim, _ in bounds for x in self._indices(claim.compare, scope))
                picks = list(dict.fromkeys(pick for index in indices for pick in index.picks))
                places = [*indices, *map(Index.of, picks)]
                bounds = [x for pick in picks for x in self._bounds(pick, places, scope)]
            yield from bounds[: 2 * _MOST_INSTANCES]

    def _indices(self, about: Term, scope: Context) -> list[Index]:
        """Where an instance may bear on a term."""
        reads = (x for x in subterms(about) if isinstance(x, t.Entry | t.Slice | t.Call | t.Matrix))
        own = (index for term in reads for index in self.notation.call(term)[1])
        running = (scope.normal(Index.of(letter)) for letter in scope.letters)
        return list(dict.fromkeys(filter(scope.sees, (*own, *running))))

    def _stated(
        self, stated: Sequence[Hypothesis], about: Term, indices: list[Index], scope: Context
    ) -> Iterator[Fact]:
        near = self.effort.opened.union(about.reads, *(x.compare.reads for x, _ in scope.known))
        for hypothesis in stated:
            reads = {self._merged(var)[0] for var in hypothesis.term.reads}
            if not isinstance(hypothesis.term, Compare) or hypothesis in self.consulting:
                continue
            if reads and reads.isdisjoint(near):
                continue
            fitting = [[i for i in indices if scope.within([i], (n,))] for n in hypothesis.shape]
            for at in itertools.islice(itertools.product(*fitting), _MOST_INSTANCES):
                if (key := ("instance", hypothesis, at, self.plain)) not in scope.memo:
                    scope.memo[key] = []
                    with suppress(NeedsCases), self._consulting(hypothesis):
                        scope.memo[key] = self._instance(hypothesis, at, scope)
                yield from scope.memo[key]

    def _instance(self, hypothesis: Hypothesis, at: Sequence[Index], scope: Context) -> list[Fact]:
        write, term = self.notation, hypothesis.term
        assert isinstance(term, Compare)
        letters = {Letter("axis", k): write.spelling(index) for k, index in enumerate(at)}
        arguments: list[Proof] = []
        for index, size in zip(at, hypothesis.shape, strict=True):
            arguments += [write.index(index), scope.inside(index, size)]
        for guard, wanted in hypothesis.guards:
            truth, proof = self._decided(guard, letters, scope)
            if truth != wanted:
                return []
            arguments.append(proof)
        lhs, rhs = (self.expand(side, letters, scope) for side in term.children)
        return [self._fact(term, lhs, rhs, applied(f"H.{hypothesis.name}", *arguments), scope)]

    def _fact(self, term: Compare, lhs: Equal, rhs: Equal, proof: Proof, scope: Context) -> Fact:
        """A proved comparison, between its expanded sides."""
        claim = Comparison(Compare(term.relation, lhs.term, rhs.term))
        proof = transported(claim, flipped(lhs.proof), flipped(rhs.proof), proof)
        return claim, scope.have(claim.written(self.notation.text), proof)

    def _monotone(self, about: Term, scope: Context) -> Iterator[Fact]:
        """Exponentials are ordered as their arguments are."""
        atoms = [x for x in subterms(about) if isinstance(x, t.Apply) and x.function == "exp"]
        for a, b in itertools.permutations(filter(scope.sees, atoms[:4]), 2):
            for relation, law in ((">", "increases"), (">=", "monotone")):
                claim = Compare(relation, *a.arguments, *b.arguments)  # type: ignore[arg-type]
                if proof := self.established(Comparison(claim), scope):
                    proof = applied(self.hypotheses.law("exp", law), "_", "_", proof)
                    yield self._fact(claim, Equal(a), Equal(b), proof, scope)
                    break

    def _bounds(self, pick: Pick, indices: list[Index], scope: Context) -> Iterator[Fact]:
        """The entry at an argmax is at least each other."""
        write, entry = self.notation, t.Entry(pick.var, pick.at)
        if not (term := self.argmax(pick.var)) or not scope.within(pick.at, pick.var.shape):
            return
        for index in dict.fromkeys(indices):
            key = "bound", pick, index
            if index != Index.of(pick) and scope.within([index], (term.size,)):
                if key not in scope.memo:
                    scope.memo[key] = []
                    with self._consulting(key), self._wishing(scope):
                        places = (write.spelling(x) for x in (Index.of(pick), index))
                        at = ({**self._at(entry), term.letter: place} for place in places)
                        best, other = (self.expand(term.body, x, scope) for x in at)
                        given = self.unfolded(entry, scope), write.index(index)
                        proof = applied("argmax_bound", *given, scope.inside(index, term.size))
                        claim = Compare(">=", best.term, other.term)
                        scope.memo[key] = [self._fact(claim, best, other, proof, scope)]
                yield from scope.memo[key]

    @contextmanager
    def _wishing(self, scope: Context) -> Iterator[None]:
        """A given that needs cases is put off, and its cases are tried if the proof fails."""
        try:
            yield
        except NeedsCases as split:
            scope.memo.setdefault("wish", split.condition)

    def closed(self, claim: Comparison, scope: Context) -> Proof | None:
        if proof := self.established(claim, scope):
            return proof
        for factor, exponent in factored(self.gap(claim, scope))[1]:
            zero = versus_zero("==", self.canonical(factor))
            if exponent > 0 and (proof := self.established(zero, scope)):
                return self.derived(claim, [(zero, proof)], scope)
        if wish := scope.memo.get("wish"):
            raise NeedsCases(wish)
        return None

    def equal(self, lhs: Term, rhs: Term, scope: Context) -> Proof:
        """Two argmaxes are equal if their arrays order the entries alike."""
        if not (isinstance(lhs, t.Entry) and isinstance(rhs, t.Entry)):
            return super().equal(lhs, rhs, scope)
        f, g = self.argmax(lhs.var), self.argmax(rhs.var)
        if not (f and g and f.size == g.size):
            return super().equal(lhs, rhs, scope)
        write, letters = self.notation, [self.fresh(), self.fresh()]
        inner = scope.ranging(letters, (f.size, f.size))

        def comparison(entry: t.Entry, term: t.Reduce, case: Context) -> tuple[Comparison, Proof]:
            at = ({**self._at(entry), term.letter: write.spelling(Index.of(x))} for x in letters)
            a, b = (self.expand(term.body, x, case) for x in at)
            same = applied("congr", applied("congrArg GT.gt", a.proof), b.proof)
            return Comparison(Compare(">", a.term, b.term)), same

        def alike(case: Context) -> Proof:
            try:
                (a, first), (b, second) = comparison(lhs, f, case), comparison(rhs, g, case)
            except NeedsCases as split:
                return self.either(split.condition, case, alike)
            for truth, rule in ((True, "iff_of_true"), (False, "iff_of_false")):
                x, y = (self.established(c._replace(truth=truth), case) for c in (a, b))
                if x and y:
                    return applied("iff_transport", first, second, applied(rule, x, y))
            simpler = min(a, b, key=lambda claim: claim.compare.weight)
            if any(claim.compare is simpler.compare for claim, _ in case.known):
                raise Differ(t.ZERO, case)
            return self.either(simpler.compare, case, alike)

        block = Tactics(inner, " ".join(f"{write.letter(x)} _" for x in letters), alike(inner))
        ours, theirs = (self.unfolded(entry, scope) for entry in (lhs, rhs))
        return applied("argmax_congr", ours, theirs, block)

    def has_equations(self, term: Term) -> bool:
        if not term.reads:
            return False
        inverses = [x.whole.var for x in subterms(term) if isinstance(x, t.Matrix) and x.indices]
        if len(inverses) == 1:
            sources = upstream(self._program.steps, inverses)
        else:
            sources = self.hypotheses.pinned
        return {self._merged(var)[0] for var in sources}.issuperset(term.reads)

    def rewritten(self, term: Term, scope: Context) -> Equal | None:
        """An atom in terms of lesser ones, or as the mean of itself and its mirror image."""
        if self.plain or not (
            isinstance(term, t.Reduce) or scope.known or self.has_equations(term)
        ):
            return None
        self.plain = True
        try:
            facts = list(self._equations(term, scope))
        finally:
            self.plain = False
        value = self.value(term, scope)
        for claim, proof in facts:
            gap = self.gap(claim, scope)
            if value.atom is None or value.atom not in gap.atoms:
                continue
            scale = gap - gap.replaced({value.atom: lambda _: self.ring.zero})
            if not scale or value.atom in (scale := scale / value).atoms:
                continue
            if not self.is_invertible(self.canonical(scale), scope):
                continue
            result = value - gap / scale
            ranks = [_rank(term_of(atom)) for atom in result.atoms]
            if value.atom in result.atoms or any(rank > _rank(term) for rank in ranks):
                continue
            if is_mean := _rank(term) in ranks:
                result = (result + value) * Fraction(1, 2)
            goal = Comparison(Compare("==", term, self.canonical(result)))
            found = Equal(goal.compare.rhs, self.derived(goal, [(claim, proof)], scope))
            further = Equal(found.term) if is_mean else self.renamed(found.term, NOTHING, scope)
            return Equal(further.term, chain(found.proof, further.proof))
        return None

    def _equations(self, term: Term, scope: Context) -> Iterator[Fact]:
        if self.has_equations(term):
            indices = self._indices(term, scope)
            assumed = [x for x in self.hypotheses.assumed if x.is_equation]
            yield from self._stated(assumed, term, indices, scope)
            yield from self._inverses(term, indices, scope)
        for claim, proof in scope.known:
            if claim.signs == NIL and len(self.gap(claim, scope).atoms) == 1:
                yield claim, proof
        yield from self._series(term, scope)
        for lhs, rhs, proof in self.sums.squares(term) if self.effort.triangles else ():
            with suppress(NeedsCases), self.being(Mode.CLOSED):
                a, b = (self.expand(side, NOTHING, scope) for side in (lhs, rhs))
                yield self._fact(Compare("==", lhs, rhs), a, b, proof, scope)

    def _series(self, term: Term, scope: Context) -> Iterator[Fact]:
        """The equation of a geometric series."""
        match term:
            case t.Reduce(t.Monoid.SUM, k, size, t.Apply("ipow", (ratio, t.Count(index))) as body):
                first = index - Index.of(k)
                if scope.sees(ratio) and scope.sees(first) and scope.entails(size, first):
                    write = self.notation
                    ends = (
                        self.renamed(body, {k: write.spelling(x)}, scope) for x in (size, Index())
                    )
                    a, b = ends
                    rhs = Equal(
                        operation("-", a.term, b.term), applied("sub_congr", a.proof, b.proof)
                    )
                    lhs = Equal(operation("*", operation("-", ratio, t.ONE), term))
                    rule = f"sum_geometric (e := fun {write.letter(k)} => {write.index(index)})"
                    proof = applied(rule, scope.tactic(size, first), "(by omega)")
                    yield self._fact(Compare("==", lhs.term, rhs.term), lhs, rhs, proof, scope)

    def _inverses(self, term: Term, indices: list[Index], scope: Context) -> list[Fact]:
        """A matrix times its inverse is the identity, wherever a sum may be part of that."""
        write, letter, facts = self.notation, self.fresh(), []
        k, matrices = Index.of(letter), (x for x in subterms(term) if isinstance(x, t.Matrix))
        for matrix in (x for x in matrices if x.indices and scope.sees(x.whole)):
            array, size = matrix.whole, matrix.whole.var.shape[-1]
            fitting = [index for index in indices if scope.within([index], (size,))]
            regular = self.established(versus_zero("!=", matrix.det), scope)
            for (side, own), other in itertools.product(enumerate(matrix.indices), fitting):
                if not regular or own not in fitting or scope.sees(matrix.indices[1 - side]):
                    continue
                order = -1 if side else 1
                entry = t.Entry(array.var, array.indices + (k, other)[::order])
                body = operation("*", t.Matrix("inverse", array, (own, k)[::order]), entry)
                law = self.hypotheses.law("inverse", "right" if side else "left")
                given = (scope.inside(index, size) for index in (own, other))
                proof = applied(law, write.text(array).within(ATOMIC), regular, *given)
                one = indicator(t.Test("==", own - other))
                with suppress(NeedsCases), self._consulting(matrix):
                    total = self.expand(t.Reduce(t.Monoid.SUM, letter, size, body), NOTHING, scope)
                    identity = self.renamed(one, NOTHING, scope)
                    same = applied("same_test", scope.tactic(own, other))
                    claim = Compare("==", total.term, identity.term)
                    facts.append(
                        self._fact(claim, total, identity, chain(proof, same) or "", scope)
                    )
        return facts


def _rank(term: Term) -> tuple[int, int, int, list[Var]]:
    """Equations rewrite the greatest atom. Triangles that end at a letter are the plainer ones."""
    slant = 2 - bool(pair[1][1].letter) if (pair := triangle(term)) else 0
    return slant, depth(term), term.weight, sorted(term.reads)
