"""Writing a problem's terms in Lean. The meaning of an exported statement rests on this file."""

import copy
import math
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeAlias, assert_never

from symcat.frontend.sympy.symbols import UNBOUNDED
from symcat.ir import terms as t
from symcat.ir.index import Factor, Index, Letter, Lookup, Pick, Product, Shape, Table
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import Term
from symcat.ir.variables import Opaque, Var
from symcat.prover.lean.names import Names
from symcat.prover.lean.script import Have
from symcat.prover.lean.syntax import (
    APPLICATION,
    ATOMIC,
    LOOSE,
    Comparison,
    Operation,
    Phrase,
    Unsupported,
    lowered,
    numeral,
    operated,
)
from symcat.prover.trusted.problem import Problem

_HEAVIEST = 5_000


class Spelling(NamedTuple):
    """An index as Lean sees it, where substituting simplifies nothing: `(i + 1) - 1` for `i`.

    `facts` equate the picks in the text with their values.
    """

    value: Index
    text: Phrase
    lookups: tuple[tuple[Table, "Spelling"], ...] = ()
    linear: bool = True
    facts: tuple[Have, ...] = ()

    def combined(self, operator: str, other: "Spelling") -> "Spelling":
        """A sum, difference or product, as written."""
        a, b, level = self.value, other.value, 70 if operator == "*" else 65
        return Spelling(
            a * b if operator == "*" else a + b if operator == "+" else a - b,
            Phrase(f"{self.text.within(level)} {operator} {other.text.within(level + 1)}", level),
            self.lookups + other.lookups,
            self.linear and other.linear and (operator != "*" or self.text.source.isdigit()),
            self.facts + other.facts,
        )


Substitution: TypeAlias = Mapping[Letter, Spelling]
Picked: TypeAlias = Callable[[Pick, Phrase], tuple[Index, Have | None]]
NOTHING: Substitution = MappingProxyType({})
Derivative: TypeAlias = tuple[Opaque, tuple[int, ...]]  # and the arguments that it is taken in


class Translation:
    """Names for a problem's variables, and for the fields of the `Setting` that they depend on."""

    def __init__(self, problem: Problem) -> None:
        program = problem.program
        self.fields = Names(PRIMITIVES)
        self.tables: dict[Table, str] = {}
        self.derivatives: dict[Derivative, str] = {}
        self.primitives: dict[str, str] = {}
        self.sizes = {size: self.fields.of(size, size.name) for size in program.sizes}
        ends = (var for goal in problem.goals for var in (goal.lhs, goal.rhs))
        free = (*program.inputs, *program.constants, *ends)
        self.inputs = {v: self.fields.of(v, v.name) for v in free if v not in program.definitions}
        self._variables: MutableMapping[Var, str] = {
            var: f"Input.{name} s" if restricted(var) else f"s.{name}"
            for var, name in self.inputs.items()
        }
        sides = {"Left": Names(), "Right": Names(), "Auxiliary": Names()}
        for var in program.definitions:
            side = "Auxiliary" if var in problem.auxiliary else "Right"
            side = "Left" if var in problem.left else side
            self._variables[var] = f"{side}.{sides[side].of(var, var.name)} s"
        self._written: dict[Term, Phrase] = {}

    def naming(self, variables: Mapping[Var, str]) -> "Translation":
        """The same notation, but with some variables written otherwise."""
        other = copy.copy(self)
        other._variables, other._written = ChainMap(dict(variables), self._variables), {}
        return other

    def variable(self, var: Var) -> str:
        return self._variables[var]

    def name(self, var: Var) -> str:
        return self._variables[var].split()[0]

    def letter(self, letter: Letter) -> str:
        if letter.kind == "given":
            return f"s.{self.sizes[letter]}"
        return letter.name or {"axis": "i", "bound": "j"}.get(letter.kind, "k") + str(letter.number)

    def table(self, table: Table) -> str:
        return self.tables.setdefault(table, f"Table.t{len(self.tables) + 1}")

    def derivative(self, function: Opaque, positions: tuple[int, ...]) -> str:
        wish = function.name + "".join(f"_d{position + 1}" for position in positions)
        key = function, positions
        return "s." + self.derivatives.setdefault(key, self.fields.of(key, wish))

    def primitive(self, function: str) -> str:
        own = function if function in PRIMITIVES else self.fields.of(function, function)
        return "s." + self.primitives.setdefault(function, own)

    def spelling(
        self, index: Index, letters: Substitution = NOTHING, picked: Picked | None = None
    ) -> Spelling:
        if (letter := index.letter) is not None:
            return letters.get(letter) or Spelling(index, Phrase(self.letter(letter)))
        atoms = {atom: self._atom(atom, letters, picked) for atom in index.atoms()}
        parts = (math.prod((atoms[x].value for x in m), start=Index.of(c)) for m, c in index.terms)
        return Spelling(
            sum(parts, Index()) if index.picks or letters else index,
            joined(index, {atom: spelling.text for atom, spelling in atoms.items()}),
            tuple(lookup for atom in atoms.values() for lookup in atom.lookups),
            all(len(m) < 2 for m, _ in index.terms) and all(a.linear for a in atoms.values()),
            tuple(fact for atom in atoms.values() for fact in atom.facts),
        )

    def _atom(self, atom: Factor, letters: Substitution, picked: Picked | None) -> Spelling:
        if isinstance(atom, Letter):
            return self.spelling(Index.of(atom), letters)
        if isinstance(atom, Pick):
            entry = self.text(t.Entry(atom.var, atom.at), letters).within(ATOMIC)
            text = Phrase(f"pick {self.index(atom.below)} {entry}", APPLICATION)
            moved = Index.of(atom).substitute({old: new.value for old, new in letters.items()})
            value, fact = picked(atom, text) if picked else (moved, None)
            return Spelling(value, text, facts=(fact,) if fact else ())
        inner = self.spelling(atom[2], letters, picked)
        if isinstance(atom, Lookup):
            text = Phrase(f"{self.table(atom.table)} {inner.text.within(ATOMIC)}", APPLICATION)
            lookups = (*inner.lookups, (atom.table, inner))
            return inner._replace(value=atom.table.at(inner.value), text=text, lookups=lookups)
        # Lean's division of integers rounds down when the divisor is positive.
        text = Phrase(f"{inner.text.within(71)} / {atom.divisor}", 70)
        return inner._replace(value=inner.value // atom.divisor, text=text)

    def index(self, index: Index, letters: Substitution = NOTHING, level: int = ATOMIC) -> str:
        return self.spelling(index, letters).text.within(level)

    def in_range(self, indices: Sequence[Index], shape: Shape) -> str:
        ranges = [
            f"0 ≤ {self.index(i, level=51)} ∧ {self.index(i, level=51)} < {self.index(n, level=51)}"
            for i, n in zip(indices, shape, strict=True)
        ]
        return ranges[0] if len(ranges) == 1 else " ∧ ".join(f"({x})" for x in ranges)

    def condition(self, term: Term, letters: Substitution = NOTHING) -> str:
        if isinstance(term, t.Compare):
            return Comparison(term).written(lambda side: self.text(side, letters))
        assert isinstance(term, t.Test)
        strict = term.relation == ">=" and term.index.constant == -1
        index = term.index + strict
        high = Index(summand for summand in index.terms if summand[1] > 0)
        lhs, rhs = (self.index(side, letters, 51) for side in (high - index, high))
        if not any(c.isalpha() for c in lhs + rhs):
            lhs = f"({lhs} : Int)"
        return (
            f"{rhs} = {lhs}" if term.relation == "==" else f"{lhs} {'<' if strict else '≤'} {rhs}"
        )

    def call(
        self, term: t.Entry | t.Slice | t.Apply | t.Call | t.Matrix
    ) -> tuple[str, tuple[Index, ...], tuple[Term, ...]]:
        """A function, with the indices and then the values that it is applied to."""
        match term:
            case t.Entry(var, indices) | t.Slice(var, indices):
                return self.variable(var), indices, ()
            case t.Apply(function, arguments):
                return self.primitive(function), (), arguments
            case t.Matrix(name, argument, indices):
                return f"{name} {self.index(term.whole.var.shape[-1])}", indices, (argument,)
            case t.Call(function, arguments, indices, partials):
                head = self.derivative(function, tuple(position for position, _ in partials))
                return head, (*indices, *(i for _, at in partials for i in at)), arguments
            case _:
                assert_never(term)

    def text(self, term: Term, letters: Substitution = NOTHING) -> Phrase:
        if term.weight > _HEAVIEST:
            raise Unsupported("a term is too large to write out")
        if not term.letters.isdisjoint(letters):
            return self._text(lowered(term), letters)
        if term not in self._written:
            self._written[term] = self._text(lowered(term), NOTHING)
        return self._written[term]

    def _text(self, term: Term, letters: Substitution) -> Phrase:
        match term:
            case t.Number(value):
                return numeral(value)
            case Operation():
                return operated(term, lambda operand: self.text(operand, letters))
            case t.Count(index):
                return Phrase(f"(count {self.index(index, letters)} : K)")
            case t.Reduce(monoid, letter, size, body) if monoid is not t.Monoid.MAX:
                inner = {old: new for old, new in letters.items() if old != letter}
                name = self.letter(letter)
                used = {x for new in inner.values() for x in re.findall(r"[\w']+", new.text.source)}
                while name in used:  # it would be captured
                    name += "'"
                    inner[letter] = Spelling(Index.of(letter), Phrase(name))
                length = self.spelling(size, letters)
                return self.reduction(monoid, name, length, self.text(body, inner))
            case t.Select(condition, then, otherwise):
                yes, no = (self.text(branch, letters).source for branch in (then, otherwise))
                return Phrase(
                    f"if {self.condition(condition, letters)} then {yes} else {no}", LOOSE
                )
            case t.Apply("ipow", (base, t.Count(index))):
                exponent = f"({self.index(index, letters, LOOSE)} : Int)"
                return Phrase(f"{self.text(base, letters).within(APPLICATION)} ^ {exponent}", 75)
            case t.Entry() | t.Slice() | t.Apply() | t.Call() | t.Matrix():
                head, indices, arguments = self.call(term)
            case t.Add() | t.Mul() | t.Power() | t.Given() | t.BatchMean() | t.Kink():
                raise AssertionError("`text` has lowered these")
            case t.Draw() | t.Reduce() | t.Test() | t.Compare():
                raise Unsupported(f"a term of the kind {type(term).__name__} has no translation")
            case _:
                assert_never(term)
        words = [head, *(self.index(index, letters) for index in indices)]
        words += [self.text(argument, letters).within(ATOMIC) for argument in arguments]
        source = " ".join(words)
        return Phrase(source, APPLICATION if " " in source else ATOMIC)

    def reduction(self, monoid: t.Monoid, letter: str, size: Spelling, body: Phrase) -> Phrase:
        if monoid is t.Monoid.ARGMAX:
            return Phrase(f"argmax {size.text.within(ATOMIC)} fun {letter} => {body.source}", LOOSE)
        sign = "∑" if monoid is t.Monoid.SUM else "∏"
        return Phrase(f"{sign} {letter} < {size.text.source}, {body.within(67)}", LOOSE)


def joined(index: Index, atoms: Mapping[Factor, Phrase]) -> Phrase:
    """An index, from the text of its factors."""

    def summand(monomial: Product, size: int) -> Phrase:
        if len(monomial) < 2:
            product = atoms[monomial[0]] if monomial else Phrase(str(size))
        else:
            product = Phrase(" * ".join(atoms[atom].within(71) for atom in monomial), 70)
        return Phrase(f"{size} * {product.within(71)}", 70) if monomial and size > 1 else product

    text = None
    for monomial, c in sorted(index.terms, key=lambda term: (term[1] < 0, not term[0])):
        part = summand(monomial, abs(c))
        if text is not None:
            text = Phrase(f"{text.within(65)} {'+' if c > 0 else '-'} {part.within(66)}", 65)
        else:
            text = part if c > 0 else Phrase(f"-{part.within(APPLICATION)}", 65)
    return text or Phrase("0")


def restricted(var: Var) -> bool:
    """Whether an input is not any function: it is 0 out of range, or it holds integers."""
    return bounded(var.shape) or var.below is not None


def bounded(shape: Shape) -> bool:
    """Whether an array of this shape has entries out of range."""
    return bool(shape) and UNBOUNDED not in shape
