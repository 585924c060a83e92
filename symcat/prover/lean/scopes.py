"""What is known at one place in a proof, and the arithmetic of indices there."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

from symcat.ir.deltas import assuming
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Lookup, Pick, Product, Quotient, Shape
from symcat.ir.terms import Compare, Term, Test
from symcat.ir.tiling import divided
from symcat.prover.lean.notation import Spelling, Translation
from symcat.prover.lean.script import Have, Lemma, Proof, Using, applied
from symcat.prover.lean.syntax import ATOMIC, LOOSE, Comparison, Unsupported

Multiple: TypeAlias = tuple[Index, Product]  # a row, and the sizes that it is multiplied by


class NeedsCases(Exception):
    """The proof must go on by cases of this condition."""

    def __init__(self, condition: Term) -> None:
        self.condition = condition


@dataclass(frozen=True, eq=False)
class Context:
    """`rows` are not negative and `excluded` are not zero. Lean's context has these facts too.

    `solved` holds the letters that they determine, and `known` the cases taken on values.
    `outer` is the scope outside the latest letters, unless more is known here about the others.
    """

    notation: Translation
    rows: tuple[Index, ...] = ()
    excluded: tuple[Index, ...] = ()
    letters: tuple[Letter, ...] = ()
    lengths: Shape = ()
    solved: Mapping[Letter, Index] = field(default_factory=dict)
    known: tuple[tuple[Comparison, Proof], ...] = ()
    outer: Context | None = None
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def ranging(self, letters: Sequence[Letter], shape: Shape) -> Context:
        ranges = zip(map(Index.of, letters), shape, strict=True)
        rows = [row for index, size in ranges for row in (index, size - index - 1)]
        letters, shape = (*self.letters, *letters), self.lengths + shape
        return replace(self, letters=letters, lengths=shape, outer=self)._with(rows)

    @property
    def _own(self) -> frozenset[Letter]:
        return frozenset(self.letters[len(self.outer.letters) :] if self.outer else ())

    def around(self, term: Term) -> Context:
        """The outermost scope that knows as much about a term."""
        scope = self
        while scope.outer and scope._own.isdisjoint(term.letters):
            scope = scope.outer
        return scope

    def sees(self, thing: Index | Term) -> bool:
        return all(x.kind == "given" or x in self.letters for x in thing.letters)

    def defining(self, letter: Letter, value: Index) -> Context:
        """The scope in which a letter is known to equal an index in later ones."""
        gap, change = Index.of(letter) - value, {letter: value}
        solved = {x: old.substitute(change) for x, old in self.solved.items()} | change
        return replace(self, rows=(*self.rows, gap, -gap), solved=solved, outer=None)

    def assuming(self, condition: Term, truth: bool) -> tuple[Context, str]:
        """One case of a condition, and the name to give its hypothesis."""
        outer = self.outer if self._own & condition.letters else None
        if isinstance(condition, Compare):
            name = f"case{len(self.known) + 1}"
            known = (*self.known, (Comparison(condition, truth), name))
            return replace(self, known=known, outer=outer), name
        assert isinstance(condition, Test)
        facts = Facts(frozenset(self.rows))
        rows = sorted(assuming(facts, condition, truth).known - facts.known)
        differs = (condition.index,) if condition.relation == "==" and not truth else ()
        return replace(self, excluded=self.excluded + differs, outer=outer)._with(rows), "_"

    def _with(self, rows: Iterable[Index]) -> Context:
        scope = replace(self, rows=(*self.rows, *rows))
        for row in scope.rows[len(self.rows) :]:
            row = scope.normal(row)
            if row.terms and scope.entails(-row):
                for letter in sorted(row.letters, key=scope._depth, reverse=True):
                    if (value := row.solve(letter)) is not None:
                        change = {letter: value}
                        solved = {x: old.substitute(change) for x, old in scope.solved.items()}
                        scope = replace(scope, solved=solved | change)
                        break
        return scope

    def _depth(self, letter: Letter) -> tuple[int, Letter]:
        return self.letters.index(letter) if letter in self.letters else -1, letter

    def normal(self, index: Index) -> Index:
        return index.substitute(self.solved)

    def entails(self, *nonnegative: Index) -> bool:
        """Only what linear arithmetic gives, with the products that `tactic` hands to Lean."""
        return all(self._entails(index) for index in nonnegative)

    @cached_property
    def _facts(self) -> Facts:
        return Facts(frozenset(map(_linear, self.rows)))

    def _entails(self, index: Index) -> bool:
        if (key := ("entails", index)) not in self.memo:
            picks = {pick for x in (index, *self.rows) for pick in x.picks}
            tops = [pick.below - Index.of(pick) - 1 for pick in sorted(picks)]
            facts = self._facts.plus(*map(_linear, tops)) if tops else self._facts

            def suffice(products: Iterable[Multiple]) -> bool:
                rows = (_linear(row * Index([(sizes, 1)])) for row, sizes in products)
                return facts.plus(*rows).entails(_linear(index))

            self.memo[key] = suffice(self._needed)
            if not self.memo[key] and (more := self._products([index, *tops])) and suffice(more):
                for product in list(more):
                    fewer = [other for other in more if other != product]
                    more = fewer if suffice([*self._needed, *fewer]) else more
                self._needed.extend(more)
                self.memo[key] = True
        return self.memo[key]

    @cached_property
    def _needed(self) -> list[Multiple]:
        """The products that `entails` has relied on."""
        return []

    def _products(self, indices: Iterable[Index]) -> list[Multiple]:
        """Rows to multiply by sizes, which relates a product like `w*i` to `w*h`."""
        pending = sorted({m for x in (*indices, *self.rows) for m, _ in x.terms if len(m) > 1})
        found: dict[Multiple, None] = {}
        for monomial in pending:
            for position, atom in enumerate(monomial):
                rest = monomial[:position] + monomial[position + 1 :]
                if all(isinstance(size, Letter) and size.least is not None for size in rest):
                    for row in self.rows:
                        if atom in row.atoms() and _linear(row) == row:
                            found[row, rest] = None
                            product = row * Index([(rest, 1)])
                            pending += [m for m, _ in product.terms if m[1:] and m not in pending]
        return list(found)

    def within(self, indices: Iterable[Index], shape: Shape) -> bool:
        return all(self.entails(i, n - i - 1) for i, n in zip(indices, shape, strict=True))

    def decides(self, test: Test) -> bool | None:
        index = test.index
        if test.relation == ">=":
            return self.entails(index) or (False if self.entails(-index - 1) else None)
        if self.entails(index, -index):
            return True
        excluded = {self.normal(x) * sign for x in self.excluded for sign in (1, -1)}
        differs = index in excluded or self.entails(index - 1) or self.entails(-index - 1)
        return False if differs else None

    def require(self, *nonnegative: Index) -> bool:
        """Whether all these indices are at least 0. Raises `NeedsCases` if that is not known."""
        return all(self.truth(Test(">=", self.normal(index))) for index in nonnegative)

    def truth(self, test: Test) -> bool:
        """As `decides`, or else `NeedsCases`. Tiled indices are compared by their tiles first."""
        if (truth := self.decides(test)) is not None:
            return truth
        index = test.index
        for width in self._strides(index):
            plain = _quotient(index - index.constant, width)
            for tiles in (plain + shift for shift in (0, -1, 1)):
                rest = index - tiles * width
                if self.entails(width - rest - 1, width + rest - 1):
                    for coarse in (Test(">=", tiles), Test(">=", -tiles)):
                        if self.decides(coarse) is None:
                            raise NeedsCases(coarse)
        raise NeedsCases(test)

    def _strides(self, index: Index) -> list[Index]:
        """The monomials other than 1 that multiply running letters, the largest first."""
        slopes = (index.linear(letter) for letter in index.letters.intersection(self.letters))
        found = {(m, abs(c)) for x in slopes if x for m, c in x[0].terms if not x[0].terms[1:]}
        found -= {((), 1)}
        return [Index([x]) for x in sorted(found, key=lambda x: (len(x[0]), x[1], x), reverse=True)]

    def tilings(self, index: Index) -> Iterator[tuple[Index, Index]]:
        """The tilings that would let an index be compared, divided or summed place by place."""
        quotients = (x for x in index.atoms() if isinstance(x, Quotient))
        strides = [(x.dividend, Index.of(x.divisor)) for x in quotients]
        for part, width in (*strides, *((index, width) for width in self._strides(index))):
            lengths = dict(zip(self.letters, self.lengths, strict=True))
            for size in (n for letter, n in lengths.items() if part.solve(letter) is not None):
                if size != width and divided(size, width) is not None:
                    yield size, width
                for letter, count in lengths.items() if size == width else ():
                    if (part.linear(letter) or (None,))[0] == width:
                        yield count * width, width

    def tactic(self, *about: Spelling | Index) -> Proof:
        """A proof of what `entails` and `normal` have found about some indices."""
        write = self.notation
        spellings = [x if isinstance(x, Spelling) else write.spelling(x) for x in about]
        values = [y for x in spellings for y in (x.value, self.normal(x.value))]
        known = (*values, *self.rows, *self.excluded)
        picks = list(dict.fromkeys(pick for x in known for pick in x.picks))
        hints = list(dict.fromkeys(self._table_hints(spellings, values)))
        facts: list[Proof] = [fact for x in spellings for fact in x.facts]
        for value in values[::2]:
            if _linear(value) == value != self.normal(value) and not value.picks:
                self.entails(value - self.normal(value), self.normal(value) - value)
        facts += (self._multiplied_out(x) for x in spellings if not (x.linear or x.lookups))
        if not self.entails(*(pick.below - 1 for pick in picks)):
            raise Unsupported("an array of integers may have no values")
        products = [self._multiple(*product) for product in self._needed]
        finish = "omega"
        if not all(x.linear for x in spellings) or any(_linear(x) != x for x in known) or products:
            finish = "first | omega | grind"
        for pick in picks:
            facts += self._about_pick(pick, Using(tuple(products), f"by {finish}"))
        return Using((*products, *facts), f"(by {'; '.join([*hints, finish])})")

    def _multiplied_out(self, spelling: Spelling) -> Proof:
        """The proof that a product of indices is its normal form, since `omega` cannot multiply."""
        write = self.notation
        premises: dict[str, Proof] = {fact.statement: fact for fact in spelling.facts}
        for letter in sorted(self.solved.keys() & spelling.value.letters):
            premise = f"{write.letter(letter)} = {write.index(self.solved[letter])}"
            self.entails(*((self.solved[letter] - Index.of(letter)) * k for k in (1, -1)))
            needed = tuple(self._multiple(*product) for product in self._needed)
            premises[premise] = Using(needed, "(by first | omega | grind)")
        text, normal = spelling.text.source, write.index(self.normal(spelling.value), level=LOOSE)
        return "rfl" if text == normal else self._by_ring(f"({text} : Int) = {normal}", premises)

    def _by_ring(self, statement: str, premises: Mapping[str, Proof]) -> Proof:
        """An identity of integers, as a lemma apart from this scope's other facts."""
        text = "".join(f"(_ : {premise}) " for premise in premises) + f": {statement}"
        letters = list(dict.fromkeys(re.findall(r"(?<![\w.])k\d\w*", text)))
        setting = ["s"] * bool(re.search(r"\bs\b", text))
        binders = [f"({x} : {'Setting K' if x == 's' else 'Int'})" for x in (*setting, *letters)]
        lemma = Lemma(" ".join([*binders, text]))
        return self.have(statement, applied(lemma, *setting, *letters, *premises.values()))

    def _multiple(self, row: Index, sizes: Product) -> Proof:
        if self.outer and row in self.outer.rows:
            return self.outer._multiple(row, sizes)
        write, product = self.notation, self.notation.spelling(row)
        proof: Proof = f"(by omega : (0 : Int) ≤ {product.text.source})"
        for size in (write.spelling(Index.of(x)) for x in sizes):
            product = product.combined("*", size)
            proof = applied("Int.mul_nonneg", proof, f"(by omega : 0 ≤ {size.text.source})")
        text = write.index(product.value, level=LOOSE)
        same = self._by_ring(f"({product.text.source} : Int) = {text}", {})
        return self.have(
            f"0 ≤ {text}", applied("Int.le_trans", proof, applied("Int.le_of_eq", same))
        )

    def _about_pick(self, pick: Pick, tactic: Proof) -> Iterator[Proof]:
        """A pick's bounds, and that it equals its normal form."""
        write, (normal,) = self.notation, self.normal(Index.of(pick)).atoms()
        assert isinstance(normal, Pick)
        tactic = applied(tactic)
        if normal != pick:
            same: Proof = f"(Eq.refl ({write.variable(pick.var)}))"
            for _ in pick.at:
                same = applied("congr", same, tactic)
            statement = " = ".join(write.index(Index.of(x)) for x in (pick, normal))
            yield self.have(statement, applied("congr", applied("congrArg pick", tactic), same))
        bounds = write.in_range([Index.of(pick)], (pick.below,))
        yield self.have(bounds, applied("pick_bounds _ _", tactic))

    def inside(self, index: Index, size: Index) -> Proof:
        """The proof that an index is in range, which is written once and as far out as it holds."""
        outer, letters = self.outer, index.letters | size.letters
        if outer and self._own.isdisjoint(letters) and outer.within([index], (size,)):
            return outer.inside(index, size)
        if (key := ("inside", index, size)) not in self.memo:
            at, below = self.notation.index(index), self.notation.index(size)
            self.within([index], (size,))
            statement = f"(0 : Int) ≤ {at} ∧ ({at} : Int) < {below}"
            self.memo[key] = Have(self, statement, self.tactic(index, size))
        return self.memo[key]

    def _table_hints(self, spellings: list[Spelling], values: list[Index]) -> Iterator[str]:
        write = self.notation
        for table, position in (lookup for x in spellings for lookup in x.lookups):
            name, at = write.table(table), self.normal(position.value)
            same = (
                f"(congrArg {name} (by omega : ({position.text.source} : Int) = {write.index(at)}))"
            )
            if (entry := table.at(at)).is_constant:
                same = f"Eq.trans {same} (by decide +kernel : {name} {at} = {entry})"
            yield f"have := {same}"
        for atom in (atom for x in (*values, *self.rows) for atom in x.atoms()):
            if isinstance(atom, Lookup):
                yield f"have := {write.table(atom.table)}_bounds {write.index(atom.position)}"

    def simplified(self, spelling: Spelling) -> tuple[Index, Proof | None]:
        """An index's normal form, and the proof that it is equal."""
        index = self.normal(spelling.value)
        for monomial, c in index.terms:
            match monomial:
                case [Quotient(_, divisor, dividend) as atom] if dividend.constant:
                    gap = Index.of(atom) - (dividend - dividend.constant) // divisor
                    steps = (gap - k for k in (0, 1) if self.entails(gap - k, k - gap))
                    index -= next(steps, Index()) * c
        same = self.notation.index(index) == spelling.text.within(ATOMIC)
        return index, None if same else self.equation(spelling, index)

    def equation(self, spelling: Spelling, index: Index) -> Proof:
        statement = f"({spelling.text.source} : Int) = {self.notation.index(index)}"
        return applied(f"show {statement} from", self.tactic(spelling, index))

    def have(self, statement: str, proof: Proof) -> Have:
        if (key := ("have", statement)) not in self.memo:
            self.memo[key] = Have(self, statement, proof)
        return self.memo[key]


def _linear(index: Index) -> Index:
    """The index with each product of letters replaced by a new letter."""
    if not any(_is_product(monomial) for monomial, _ in index.terms):
        return index
    return Index(((_unknown(m),) if _is_product(m) else m, c) for m, c in index.terms)


def _is_product(monomial: Product) -> bool:
    inner = (x.dividend for x in monomial if isinstance(x, Quotient))
    return len(monomial) > 1 or any(_linear(index) != index for index in inner)


def _quotient(index: Index, width: Index) -> Index:
    """The summands of an index that are multiples of a monomial, each over that."""
    ((factors, scale),) = width.terms
    rests = ((Counter(monomial), c) for monomial, c in index.terms if c % scale == 0)
    return Index(
        (tuple(sorted((own - Counter(factors)).elements())), c // scale)
        for own, c in rests
        if Counter(factors) <= own
    )


def _unknown(product: Product) -> Letter:
    tags = " ".join(atom.tag for atom in product if isinstance(atom, Letter))
    return Letter("product", name=repr(product), tag=tags)
