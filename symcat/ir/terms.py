"""The right-hand sides of equations.

Terms mirror SymPy's trees, with three differences. They never cancel on construction, so `x/x` and
`exp(log(x))` keep their domains. Sums name their bound letter canonically and never capture. Equal
terms are one object, so comparing and hashing them costs nothing.

Build them with the lower-case functions and the operators, which fold constants and nothing else.

>>> from symcat.ir.index import Index, fresh
>>> a, i, j = Var("a", (Index.of(3),)), fresh(), fresh()
>>> squares = lambda k: summed(k, a.shape[0], entry(a, Index.of(k)) ** 2)
>>> squares(i) is squares(j)
True
"""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Literal, TypeAlias

from symcat.ir.facts import tightened
from symcat.ir.index import Index, Letter, axes, fresh
from symcat.ir.variables import Opaque, Var

OnTerm: TypeAlias = Callable[["Term"], "Term"]
OnIndex: TypeAlias = Callable[[Index], Index]
Operand: TypeAlias = "Term | Fraction | int"


class _Interned(type):
    _table: ClassVar[weakref.WeakValueDictionary[Any, Any]] = weakref.WeakValueDictionary()
    _lock = threading.Lock()

    def __call__(cls, *fields: Any) -> Any:
        key = (cls, *fields)
        if (term := cls._table.get(key)) is None:
            term = super().__call__(*fields)
            with cls._lock:
                term = cls._table.setdefault(key, term)
        return term


class Term(metaclass=_Interned):
    """A real number that depends on letters and on entries of variables, or a condition on them."""

    children: tuple[Term, ...]
    letters: frozenset[Letter]  # those that occur free
    reads: tuple[Var, ...]  # in order of first occurrence
    weight: int  # the number of nodes, written out as a tree
    height: int  # the highest number of a bound letter
    __match_args__: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        parts = list(_flatten(getattr(self, name) for name in self.__match_args__))
        children = tuple(part for part in parts if isinstance(part, Term))
        letters = frozenset[Letter]().union(
            *(part.letters for part in parts if isinstance(part, Term | Index))
        )
        own = [self.var] if isinstance(self, Entry | Slice) else []
        bound = {self.letter} if isinstance(self, Reduction) else set()
        vars(self).update(
            children=children,
            letters=letters - bound,
            reads=tuple(dict.fromkeys(own + [var for child in children for var in child.reads])),
            weight=1 + sum(child.weight for child in children),
            height=max([0, *(c.height for c in children), *(letter.number for letter in bound)]),
        )

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        """The same kind of node over changed children and indices."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __add__(self, other: Operand) -> Term:
        return add(self, _term(other))

    def __sub__(self, other: Operand) -> Term:
        return add(self, -_term(other))

    def __rsub__(self, other: Operand) -> Term:
        return add(_term(other), -self)

    def __mul__(self, other: Operand) -> Term:
        return mul(self, _term(other))

    def __truediv__(self, other: Operand) -> Term:
        return mul(self, power(_term(other), -1))

    def __pow__(self, exponent: Fraction | int) -> Term:
        return power(self, exponent)

    def __neg__(self) -> Term:
        return mul(number(-1), self)

    __radd__, __rmul__ = __add__, __mul__


def _flatten(fields: Iterable[Any]) -> Iterator[Any]:
    for field in fields:
        if type(field) is tuple:
            yield from _flatten(field)
        else:
            yield field


@dataclass(frozen=True, eq=False)
class Number(Term):
    value: Fraction


@dataclass(frozen=True, eq=False)
class Count(Term):
    """A size or an index, as a real number."""

    index: Index

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return count(on_index(self.index))


@dataclass(frozen=True, eq=False)
class Entry(Term):
    """`var[indices]`. Wherever it is evaluated, the indices are in range."""

    var: Var
    indices: tuple[Index, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return Entry(self.var, tuple(map(on_index, self.indices)))


@dataclass(frozen=True, eq=False)
class Slice(Term):
    """`var[indices, :, ...]`, a whole array. It occurs only as an argument of a `Call`."""

    var: Var
    indices: tuple[Index, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return Slice(self.var, tuple(map(on_index, self.indices)))


@dataclass(frozen=True, eq=False)
class Add(Term):
    terms: tuple[Term, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return add(*map(on_term, self.terms))


@dataclass(frozen=True, eq=False)
class Mul(Term):
    factors: tuple[Term, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return mul(*map(on_term, self.factors))


@dataclass(frozen=True, eq=False)
class Power(Term):
    """A negative exponent needs a base other than 0, and a fractional one a base of at least 0."""

    base: Term
    exponent: Fraction

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return power(on_term(self.base), self.exponent)


@dataclass(frozen=True, eq=False)
class Apply(Term):
    """One of the functions in `primitives.PRIMITIVES`."""

    function: str
    arguments: tuple[Term, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return Apply(self.function, tuple(map(on_term, self.arguments)))


Partial: TypeAlias = tuple[int, tuple[Index, ...]]  # an argument's position, and an entry of it


@dataclass(frozen=True, eq=False)
class Call(Term):
    """The entry at `indices` of an opaque function, differentiated once for each partial."""

    function: Opaque
    arguments: tuple[Term, ...]
    indices: tuple[Index, ...]
    partials: tuple[Partial, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        partials = tuple((position, tuple(map(on_index, at))) for position, at in self.partials)
        arguments = tuple(map(on_term, self.arguments))
        return Call(self.function, arguments, tuple(map(on_index, self.indices)), partials)


@dataclass(frozen=True, eq=False)
class Reduction(Term):
    """The body's values over `0 <= letter < size`, combined. The size holds no running letter."""

    letter: Letter
    size: Index
    body: Term

    def opened(self) -> tuple[Letter, Term]:
        """The body, with a fresh letter in place of the bound one."""
        letter = fresh()
        return letter, substitute(self.body, {self.letter: Index.of(letter)})

    @classmethod
    def over(cls, letter: Letter, size: Index, body: Term) -> Term:
        """Bind a letter, under its canonical name."""
        bound = Letter("bound", body.height + 1)
        while bound != letter and bound in body.letters:
            bound = Letter("bound", bound.number + 1)
        return cls(bound, size, substitute(body, {letter: Index.of(bound)}))


class Sum(Reduction):
    """The sum over `0 <= letter < size`. The size may be below 1."""

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        letter, body = self.opened()
        return summed(letter, on_index(self.size), on_term(body))


@dataclass(frozen=True, eq=False)
class Test(Term):
    """A condition on indices: `index >= 0` or `index == 0`."""

    relation: Literal[">=", "=="]
    index: Index
    __test__ = False  # not a class of tests, whatever pytest makes of its name

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return (nonnegative if self.relation == ">=" else vanishes)(on_index(self.index))


@dataclass(frozen=True, eq=False)
class Compare(Term):
    """A condition on values."""

    relation: Literal[">", ">=", "==", "!="]
    lhs: Term
    rhs: Term

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return Compare(self.relation, on_term(self.lhs), on_term(self.rhs))


@dataclass(frozen=True, eq=False)
class Select(Term):
    """One of two branches. The other is not evaluated, so it may be undefined or out of range."""

    condition: Term
    then: Term
    otherwise: Term

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        condition = on_term(self.condition)
        if (truth := settled(condition)) is not None:
            return on_term(self.then if truth else self.otherwise)
        return select(condition, on_term(self.then), on_term(self.otherwise))


@dataclass(frozen=True, eq=False)
class Given(Term):
    """The body, defined only where the condition holds. Compiled code ignores the condition."""

    condition: Term
    body: Term

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return given(on_term(self.condition), on_term(self.body))


def number(value: Fraction | int) -> Term:
    return Number(Fraction(value))


ZERO, ONE = number(0), number(1)


def _term(operand: Operand) -> Term:
    return operand if isinstance(operand, Term) else number(operand)


def count(index: Index) -> Term:
    return number(index.constant) if index.is_constant else Count(index)


def entry(var: Var, *indices: Index) -> Term:
    return Entry(var, indices)


def own_entry(var: Var) -> Term:
    """The variable's entry at an equation's own axes."""
    return Entry(var, axes(len(var.shape)))


def part(var: Var, *leading: Index) -> Term:
    """What is left of a variable after some leading indices, as an argument of a `Call`."""
    return (Entry if len(leading) == len(var.shape) else Slice)(var, leading)


def apply(function: str, *arguments: Term) -> Term:
    return Apply(function, arguments)


def add(*terms: Term) -> Term:
    flat = [t for term in terms for t in (term.terms if isinstance(term, Add) else (term,))]
    constant = sum(term.value for term in flat if isinstance(term, Number))
    rest = [term for term in flat if not isinstance(term, Number)]
    if constant or not rest:
        rest.insert(0, number(constant))
    return rest[0] if len(rest) == 1 else Add(tuple(rest))


def mul(*factors: Term) -> Term:
    """A product. A factor 0 does not erase the others, whose domains still count."""
    flat = [f for term in factors for f in (term.factors if isinstance(term, Mul) else (term,))]
    constant = math.prod(term.value for term in flat if isinstance(term, Number))
    rest = [term for term in flat if not isinstance(term, Number)]
    if constant != 1 or not rest:
        rest.insert(0, number(constant))
    return rest[0] if len(rest) == 1 else Mul(tuple(rest))


def power(base: Term, exponent: Fraction | int) -> Term:
    exponent = Fraction(exponent)
    if exponent == 1:
        return base
    foldable = exponent.denominator == 1 and abs(exponent) <= 1024
    if foldable and isinstance(base, Number) and (base.value or exponent >= 0):
        return number(base.value ** int(exponent))
    return Power(base, exponent)


def summed(letter: Letter, size: Index, body: Term) -> Term:
    """The sum of `body` over `0 <= letter < size`."""
    if body is ZERO or (size.is_constant and size.constant <= 0):
        return ZERO
    return Sum.over(letter, size, body)


def nonnegative(index: Index) -> Term:
    return Test(">=", tightened(index))


def vanishes(index: Index) -> Term:
    return Test("==", -index if index.terms and index.terms[-1][1] < 0 else index)


def settled(condition: Term) -> bool | None:
    """The truth of a condition on constants."""
    match condition:
        case Test(relation, index) if index.is_constant:
            return holds(relation, index.constant)
        case Compare(comparison, Number(lhs), Number(rhs)):
            return holds(comparison, lhs - rhs)
    return None


def holds(relation: str, difference: Fraction | int) -> bool:
    """Whether a difference of two sides, or its sign, satisfies the relation between them."""
    sign = (difference > 0) - (difference < 0)
    return sign in {">": (1,), ">=": (0, 1), "==": (0,), "!=": (-1, 1)}[relation]


def select(condition: Term, then: Term, otherwise: Term = ZERO) -> Term:
    if (truth := settled(condition)) is not None:
        return then if truth else otherwise
    if then is otherwise and isinstance(condition, Test):
        return then
    return Select(condition, then, otherwise)


def given(condition: Term, body: Term) -> Term:
    return body if settled(condition) else Given(condition, body)


def substitute(
    term: Term, letters: Mapping[Letter, Index], variables: Mapping[Var, Var] | None = None
) -> Term:
    """Replace free letters and rename variables, all at once and without capture."""
    letters = {old: new for old, new in letters.items() if new.letter != old}
    renamed = variables or {}
    involved = frozenset(letters).union(*(index.letters for index in letters.values()))
    done: dict[Term, Term] = {}

    def on_index(index: Index) -> Index:
        return index.substitute(letters)

    def visit(term: Term) -> Term:
        if term.letters.isdisjoint(letters) and not any(var in renamed for var in term.reads):
            return term
        if term not in done:
            match term:
                case Entry(var, indices) | Slice(var, indices):
                    done[term] = type(term)(renamed.get(var, var), tuple(map(on_index, indices)))
                case Sum(bound, size, body) if bound not in involved:
                    # Nothing can be captured, so the sum need not be opened.
                    done[term] = summed(bound, on_index(size), visit(body))
                case _:
                    done[term] = term.map(visit, on_index)
        return done[term]

    return visit(term)


def rewrite(term: Term, rule: OnTerm) -> Term:
    """Apply a rule to every node, children first. The rule sees sums' letters as fresh ones."""
    done: dict[Term, Term] = {}

    def visit(term: Term) -> Term:
        if term not in done:
            done[term] = rule(term.map(visit))
        return done[term]

    return visit(term)


def subterms(*terms: Term) -> Iterator[Term]:
    """Each distinct node once, parents first."""
    seen: set[Term] = set()
    pending = list(reversed(terms))
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            yield term
            pending += reversed(term.children)
