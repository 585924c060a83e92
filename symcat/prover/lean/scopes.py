"""What is known at one place in a proof, and the arithmetic of indices there."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from symcat.ir.deltas import assuming
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Lookup, Product, Shape
from symcat.ir.terms import Compare, Term, Test
from symcat.prover.lean.notation import Spelling, Translation
from symcat.prover.lean.script import Have, Proof
from symcat.prover.lean.syntax import ATOMIC, LOOSE, Comparison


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
    solved: Mapping[Letter, Index] = field(default_factory=dict)
    known: tuple[tuple[Comparison, Proof], ...] = ()
    outer: Context | None = None
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def ranging(self, letters: Sequence[Letter], shape: Shape) -> Context:
        ranges = zip(map(Index.of, letters), shape, strict=True)
        rows = [row for index, size in ranges for row in (index, size - index - 1)]
        return replace(self, letters=(*self.letters, *letters), outer=self)._with(rows)

    @property
    def _own(self) -> frozenset[Letter]:
        return frozenset(self.letters[len(self.outer.letters) :] if self.outer else ())

    def around(self, term: Term) -> Context:
        """The outermost scope that knows as much about a term."""
        scope = self
        while scope.outer and scope._own.isdisjoint(term.letters):
            scope = scope.outer
        return scope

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
            products = [row * Index([(sizes, 1)]) for row, sizes in self._products([index])]
            facts = self._facts.plus(*map(_linear, products))
            self.memo[key] = facts.entails(_linear(index))
        return self.memo[key]

    def _products(self, indices: Iterable[Index]) -> list[tuple[Index, Product]]:
        """Rows to multiply by sizes, which relates a product like `w*i` to `w*h`."""
        pending = sorted({m for x in (*indices, *self.rows) for m, _ in x.terms if len(m) > 1})
        found: dict[tuple[Index, Product], None] = {}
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
        for index in map(self.normal, nonnegative):
            if (truth := self.decides(test := Test(">=", index))) is None:
                raise NeedsCases(test)
            if not truth:
                return False
        return True

    def tactic(self, *about: Spelling | Index) -> str:
        """A proof of what `entails` and `normal` have found about some indices."""
        write = self.notation
        spellings = [x if isinstance(x, Spelling) else write.spelling(x) for x in about]
        values = [y for x in spellings for y in (x.value, self.normal(x.value))]
        hints = list(dict.fromkeys(self._table_hints(spellings, values)))
        if all(x.linear for x in spellings) and all(_linear(x) == x for x in (*values, *self.rows)):
            return f"(by {'; '.join([*hints, 'omega'])})"
        for row, sizes in self._products(values):
            hint = f"(by omega : 0 ≤ {write.index(row, level=LOOSE)})"
            for size in sizes:
                hint = f"(Int.mul_nonneg {hint} (by omega : 0 ≤ {write.index(Index.of(size))}))"
            hints.append(f"have := {hint}")
        return f"(by {'; '.join([*hints, 'first | omega | grind'])})"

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
        text = self.notation.index(index)
        if text == spelling.text.within(ATOMIC):
            return index, None
        return index, f"({self.tactic(spelling)} : ({spelling.text.source} : Int) = {text})"

    def have(self, statement: str, proof: Proof) -> Proof:
        if (key := ("have", statement)) not in self.memo:
            self.memo[key] = Have(self, statement, proof)
        return self.memo[key]


def _linear(index: Index) -> Index:
    """The index with each product of letters replaced by a new letter."""
    if all(len(monomial) < 2 for monomial, _ in index.terms):
        return index
    return Index(((_unknown(m),) if m[1:] else m, c) for m, c in index.terms)


def _unknown(product: Product) -> Letter:
    tags = " ".join(atom.tag for atom in product if isinstance(atom, Letter))
    return Letter("product", name=repr(product), tag=tags)
