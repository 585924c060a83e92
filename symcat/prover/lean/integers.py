"""Between indices and values: `count` gives an index's value, and `pick` a value's index."""

import math
from collections.abc import Mapping
from functools import partial
from typing import TypeGuard

from symcat.ir.budget import Budget
from symcat.ir.index import Index, Pick
from symcat.ir.terms import Count, Entry, Monoid, Reduce, Term
from symcat.ir.tiling import divided
from symcat.ir.variables import Var
from symcat.prover.lean.arithmetic import Equal, term_of
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.notation import Spelling, Substitution, Translation, joined
from symcat.prover.lean.rewriting import Effort, Mode, Rewriter
from symcat.prover.lean.scopes import Context
from symcat.prover.lean.script import Have, Lemma, Proof, applied, chain, conjunction, flipped
from symcat.prover.lean.syntax import Phrase, Unsupported, polynomial

MOST_UNROLLED = 4  # each place in a tile this narrow is a case
COUNT = "congrArg (count (K := K))"


class Integers(Rewriter):
    def __init__(
        self,
        notation: Translation,
        hypotheses: Hypotheses,
        budget: Budget,
        effort: Effort,
        definitions: Mapping[Var, Term],
    ) -> None:
        super().__init__(notation, hypotheses, budget, effort)
        self.definitions = definitions
        self.wanted: dict[tuple[Index, Index], None] = {}  # tilings that would decide a test

    def definition(self, entry: Entry) -> Proof:
        write = self.notation
        return applied(f"{write.name(entry.var)}.eq_def s", *map(write.index, entry.indices))

    def unfolded(self, entry: Entry, scope: Context) -> Proof | None:
        """The proof that an entry in range equals its formula."""
        shape = entry.var.shape
        inside = conjunction([*map(scope.inside, entry.indices, shape)]) if shape else None
        return chain(self.definition(entry), inside and applied("if_pos", inside))

    def tiles(self, size: Index, scope: Context) -> tuple[Index, Index, Proof] | None:
        """The number and width of a size's tiles, with the proof that they fill it."""
        for whole, width in ((scope.normal(a), scope.normal(b)) for a, b in self.effort.tilings):
            if whole == size != width != Index.of(1):
                count = divided(size, width)
                if count is not None and scope.entails(count, width - 1):
                    write = self.notation
                    product = write.spelling(width).combined("*", write.spelling(count))
                    return count, width, scope.tactic(product, count, width)
        return None

    def argmax(self, var: Var) -> Reduce | None:
        """A variable's definition, if it is the position of a maximum."""
        match self.definitions.get(var):
            case Reduce(Monoid.ARGMAX, _, size) as body if size == var.below:
                return body
        return None

    def _whole(self, entry: Entry, scope: Context) -> Proof | None:
        """For an input or an argmax, the proof that an entry is the count of its own pick."""
        var = entry.var
        if var.below is None or not scope.within(entry.indices, var.shape):
            return None
        if var in self.definitions and not self.argmax(var):
            return None
        rule = "argmax_whole" if self.argmax(var) else "pick_whole"
        text, pick = self.notation.text(entry), self.notation.index(var.pick(*entry.indices))
        proof = applied(rule, self.unfolded(entry, scope), scope.tactic(var.below))
        return scope.have(f"{text.source} = count {pick}", proof)

    def determined(self, entry: Entry, scope: Context) -> Equal:
        """An entry, or its value if that is known. A mask has a case for each value."""
        below = entry.var.below
        if below is None or not (whole := self._whole(entry, scope)):
            return Equal(entry)
        pick = entry.var.pick(*entry.indices)
        is_mask = below == Index.of(2) and (self.effort.write_out or not self.argmax(entry.var))
        if is_mask and self.mode != Mode.INERT:
            scope.require(pick - 1)
        for end in (Index(), below - 1):
            if scope.entails(pick - end, end - pick):
                found = self.counted(end, scope)
                same = scope.equation(self.notation.spelling(pick), end)
                return Equal(found.term, chain(whole, applied(COUNT, same), found.proof))
        return Equal(entry)

    def counted(self, index: Index, scope: Context) -> Equal:
        """An index as a polynomial in the field."""
        write, term = self.notation, polynomial(index)
        if term is Count(index):
            return Equal(term)
        names = {atom: Var(f"x{k}") for k, atom in enumerate(dict.fromkeys(index.atoms()))}
        wholes = [
            self._whole(Entry(atom.var, atom.at), scope) if isinstance(atom, Pick) else "rfl"
            for atom in names
        ]
        if not all(wholes):
            raise Unsupported("a computed integer serves both as an index and as a value")
        binders = (f"{{n{x} : Int}} {{{x} : K}} (_ : {x} = count n{x}) " for x in names.values())
        lhs = joined(index, {atom: Phrase(f"n{x}") for atom, x in names.items()})
        rhs = write.naming({x: x.name for x in names.values()}).text(
            polynomial(index, lambda atom: Entry(names[atom], ()))
        )
        signature = f"{''.join(binders)}: (count ({lhs.source}) : K) = {rhs.source}"
        proof = applied(Lemma(signature, "subst_vars; unfold count; grind"), *wholes)
        return self.noted(Phrase(f"(count {write.index(index)} : K)"), term, proof, scope)

    def spelled(self, index: Index, letters: Substitution, scope: Context) -> Spelling:
        """An index as it is written, with the value that it has once its picks are expanded."""
        spelling = self.notation.spelling(index, letters, partial(self._picked, letters, scope))
        if spelling.value.letter is None:
            fixed = (
                x for x in scope.tilings(spelling.value) if x[0].letters.isdisjoint(scope.letters)
            )
            self.wanted.update(dict.fromkeys(fixed))
        return spelling

    def simplified(
        self, index: Index, letters: Substitution, scope: Context
    ) -> tuple[Index, Proof | None]:
        return scope.simplified(self.spelled(index, letters, scope))

    def _picked(
        self, letters: Substitution, scope: Context, pick: Pick, text: Phrase
    ) -> tuple[Index, Have | None]:
        write, entry = self.notation, Entry(pick.var, pick.at)
        found = self.expand(entry, letters, scope)
        index = self._as_index(found.term, scope)
        if _is_entry(found.term, pick) or index is None or not scope.within([index], (pick.below,)):
            if not _is_entry(found.term, pick):
                found = self.renamed(entry, letters, scope)
            if not _is_entry(found.term, pick):
                raise Unsupported("an integer is not known to be in its range")
            index = found.term.var.pick(*found.term.indices)
            proof = found.proof and applied("congrArg (pick _)", found.proof)
        else:
            counted = self.counted(index, scope)
            same = chain(self.restated(found, counted.term, scope).proof, flipped(counted.proof))
            proof = applied("pick_count", write.index(index), same, scope.tactic(index, pick.below))
        return index, scope.have(f"{text.source} = {write.index(index)}", proof) if proof else None

    def _as_index(self, term: Term, scope: Context) -> Index | None:
        value, total = self.value(term, scope), Index()
        if value.bottom != self.ring.one.top or any(c.denominator > 1 for c in value.top.values()):
            return None
        indices = {}
        for atom in value.atoms:
            match term_of(atom):
                case Count(index):
                    indices[atom] = index
                case Entry(var, at) as entry if self._whole(entry, scope):
                    indices[atom] = var.pick(*at)
                case _:
                    return None
        for monomial, c in value.top.items():
            factors = (indices[atom] for atom, k in monomial for _ in range(int(k)))
            total += math.prod(factors, start=Index.of(c.numerator))
        return total


def _is_entry(term: Term, pick: Pick) -> TypeGuard[Entry]:
    """Whether a term is an entry with the same range as a pick."""
    return isinstance(term, Entry) and term.var.below == pick.below
