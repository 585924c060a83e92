"""The right-hand sides of equations.

Terms mirror SymPy's trees, with three differences. They never cancel on construction, so `x/x` and
`exp(log(x))` keep their domains. Sums name their bound letter canonically and never capture. Equal
terms are one object, so comparing and hashing them costs nothing.

Build them with the lower-case functions and the operators, which fold constants and nothing else.
`Term` is the union of their kinds, so mypy rejects an interpreter that leaves one out.

>>> from symcat.ir.index import Index, fresh
>>> a, i, j = Var("a", (Index.of(3),)), fresh(), fresh()
>>> squares = lambda k: summed(k, a.shape[0], entry(a, Index.of(k)) ** 2)
>>> squares(i) is squares(j)
True
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from typing import Any, ClassVar, Literal, NoReturn, TypeAlias, TypeGuard, cast

from symcat.errors import SymcatError
from symcat.ir.facts import tightened
from symcat.ir.index import Index, Letter, Pick, at_axes, axes, fresh
from symcat.ir.interning import Interned
from symcat.ir.signs import SATISFYING, Relation, Signs, holds
from symcat.ir.variables import Opaque, Var

OnTerm: TypeAlias = Callable[["Term"], "Term"]
OnIndex: TypeAlias = Callable[[Index], Index]
Operand: TypeAlias = "Term | Fraction | int"


class BaseTerm(metaclass=Interned):
    """A real number that depends on letters and on entries of variables, or a condition on them."""

    children: tuple[Term, ...]
    picks: tuple[Pick, ...]  # in its own indices, not its children's
    letters: frozenset[Letter]  # those that occur free
    reads: tuple[Var, ...]  # in order of first occurrence
    weight: int  # the number of nodes, written out as a tree
    height: int  # the highest number of a bound letter
    __match_args__: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        parts = list(_flatten(getattr(self, name) for name in self.__match_args__))
        children = tuple(part for part in parts if isinstance(part, BaseTerm))
        letters = frozenset[Letter]().union(
            *(part.letters for part in parts if isinstance(part, BaseTerm | Index))
        )
        picks = tuple(pick for part in parts if isinstance(part, Index) for pick in part.picks)
        own = [self.var] if isinstance(self, Entry | Slice) else []
        own += (pick.var for pick in picks)
        bound = {self.letter} if isinstance(self, Reduce) else set()
        vars(self).update(
            children=children,
            picks=picks,
            letters=letters - bound,
            reads=tuple(dict.fromkeys(own + [var for child in children for var in child.reads])),
            weight=1 + sum(child.weight for child in children),
            height=max([0, *(c.height for c in children), *(letter.number for letter in bound)]),
        )

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        """The same kind of node over changed children and indices. Kinds that fold override it."""

        def changed(field: Any) -> Any:
            if isinstance(field, BaseTerm | Index):
                return on_index(field) if isinstance(field, Index) else on_term(_term(field))
            return tuple(map(changed, field)) if type(field) is tuple else field

        return _term(type(self)(*changed(self.__reduce__()[1])))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __add__(self, other: Operand) -> Term:
        return add(_term(self), _term(other))

    def __sub__(self, other: Operand) -> Term:
        return add(_term(self), -_term(other))

    def __rsub__(self, other: Operand) -> Term:
        return add(_term(other), -self)

    def __mul__(self, other: Operand) -> Term:
        return mul(_term(self), _term(other))

    def __truediv__(self, other: Operand) -> Term:
        return mul(_term(self), power(_term(other), -1))

    def __pow__(self, exponent: Fraction | int) -> Term:
        return power(_term(self), exponent)

    def __neg__(self) -> Term:
        return mul(number(-1), _term(self))

    __radd__, __rmul__ = __add__, __mul__


def _flatten(fields: Iterable[Any]) -> Iterator[Any]:
    for field in fields:
        if type(field) is tuple:
            yield from _flatten(field)
        else:
            yield field


@dataclass(frozen=True, eq=False)
class Number(BaseTerm):
    value: Fraction


@dataclass(frozen=True, eq=False)
class Count(BaseTerm):
    """A size or an index, as a real number."""

    index: Index

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return count(on_index(self.index))


@dataclass(frozen=True, eq=False)
class Entry(BaseTerm):
    """`var[indices]`. Wherever it is evaluated, the indices are in range."""

    var: Var
    indices: tuple[Index, ...]


@dataclass(frozen=True, eq=False)
class Slice(BaseTerm):
    """`var[indices, :, ...]`, a whole array. It is only an argument of a `Call` or a `Matrix`."""

    var: Var
    indices: tuple[Index, ...]


@dataclass(frozen=True, eq=False)
class Add(BaseTerm):
    terms: tuple[Term, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return add(*map(on_term, self.terms))


@dataclass(frozen=True, eq=False)
class Mul(BaseTerm):
    factors: tuple[Term, ...]

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return mul(*map(on_term, self.factors))


@dataclass(frozen=True, eq=False)
class Power(BaseTerm):
    """A negative exponent needs a base other than 0, and a fractional one a base of at least 0."""

    base: Term
    exponent: Fraction

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return power(on_term(self.base), self.exponent)


@dataclass(frozen=True, eq=False)
class Apply(BaseTerm):
    """One of the functions in `primitives.PRIMITIVES`."""

    function: str
    arguments: tuple[Term, ...]


Partial: TypeAlias = tuple[int, tuple[Index, ...]]  # an argument's position, and an entry of it


@dataclass(frozen=True, eq=False)
class Call(BaseTerm):
    """The entry at `indices` of an opaque function, differentiated once for each partial."""

    function: Opaque
    arguments: tuple[Term, ...]
    indices: tuple[Index, ...]
    partials: tuple[Partial, ...]


@dataclass(frozen=True, eq=False)
class Matrix(BaseTerm):
    """A function of a square matrix: an entry of its inverse, its determinant, the logarithm of
    that's magnitude, or its sign. All but the determinant need the matrix to be invertible."""

    function: Literal["inverse", "det", "logdet", "sign"]
    argument: Term
    indices: tuple[Index, ...]

    @property
    def whole(self) -> Slice:
        assert isinstance(self.argument, Slice)
        return self.argument

    @property
    def det(self) -> Term:
        return Matrix("det", self.argument, ())


class Monoid(Enum):
    """How `Reduce` combines values. The last two need at least one.

    ARGMAX gives the first position of the greatest, and defines a variable of integers. A maximum
    is the entry there, and becomes MAX only to be compiled or shown.
    """

    SUM = "sum"
    PRODUCT = "product"
    ARGMAX = "argmax"
    MAX = "max"


@dataclass(frozen=True, eq=False)
class Reduce(BaseTerm):
    """The body's values over `0 <= letter < size`, combined. The size holds no running letter."""

    monoid: Monoid
    letter: Letter
    size: Index
    body: Term

    def opened(self) -> tuple[Letter, Term]:
        """The body, with a fresh letter in place of the bound one."""
        letter = fresh()
        return letter, substitute(self.body, {self.letter: Index.of(letter)})

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        letter, body = self.opened()
        return reduced(self.monoid, letter, on_index(self.size), on_term(body))


@dataclass(frozen=True, eq=False)
class BatchMean(BaseTerm):
    """The body's mean over the examples of a batch. For one example, it is the body.

    It is always the whole right-hand side of an equation. One that `is_provisional` stands before
    a lens that may turn out not to be the optimiser.
    """

    body: Term
    is_provisional: bool


@dataclass(frozen=True, eq=False)
class Draw(BaseTerm):
    """1 with this chance and otherwise 0, for each entry anew. The chance reads only constants.

    It is always the whole right-hand side of an equation. Copies of that keep its `source`.
    """

    chance: Term
    source: object

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        if isinstance(chance := on_term(self.chance), Number) and not 0 < chance.value <= 1:
            raise SymcatError(
                f"A rate of dropout must be from 0 to below 1, not {1 - chance.value}."
            )
        return ONE if chance is ONE else Draw(chance, self.source)


@dataclass(frozen=True, eq=False)
class Test(BaseTerm):
    """A condition on indices: `index >= 0` or `index == 0`."""

    relation: Literal[">=", "=="]
    index: Index
    __test__ = False  # not a class of tests, whatever pytest makes of its name

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return (nonnegative if self.relation == ">=" else vanishes)(on_index(self.index))


@dataclass(frozen=True, eq=False)
class Compare(BaseTerm):
    """A condition on values."""

    relation: Relation
    lhs: Term
    rhs: Term


@dataclass(frozen=True, eq=False)
class Select(BaseTerm):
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
class Given(BaseTerm):
    """The body, defined only where the condition holds. Compiled code ignores the condition."""

    condition: Term
    body: Term

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return given(on_term(self.condition), on_term(self.body))


@dataclass(frozen=True, eq=False)
class Kink(BaseTerm):
    """The body, which is part of a slope. Where `lhs` equals `rhs`, branches meet, so the true
    slope may not exist unless `change`, the variation that meets the tie, is 0.

    `jump` is the difference of the branches, or 1 if that is not known.
    """

    lhs: Term
    rhs: Term
    jump: Term
    change: Term
    body: Term


Term: TypeAlias = (
    Number | Count | Entry | Slice | Add | Mul | Power | Apply | Call | Matrix | Reduce
) | (BatchMean | Draw | Test | Compare | Select | Given | Kink)


def refuse(term: Term, action: str) -> NoReturn:
    """What an interpreter does with a kind of term that it has no rule for."""
    kind = f"{term.monoid.value} over a range" if isinstance(term, Reduce) else type(term).__name__
    raise SymcatError(f"Cannot {action} a {kind}: symcat has no rule for that.")


def is_sum(term: object) -> TypeGuard[Reduce]:
    return isinstance(term, Reduce) and term.monoid is Monoid.SUM


def number(value: Fraction | int) -> Term:
    return Number(Fraction(value))


ZERO, ONE = number(0), number(1)
UNITS = {Monoid.SUM: ZERO, Monoid.PRODUCT: ONE}


def _term(operand: Operand | BaseTerm) -> Term:
    return cast("Term", operand) if isinstance(operand, BaseTerm) else number(operand)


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
    rest: list[Term] = [term for term in flat if not isinstance(term, Number)]
    if constant or not rest:
        rest.insert(0, number(constant))
    return rest[0] if len(rest) == 1 else Add(tuple(rest))


def mul(*factors: Term) -> Term:
    """A product. A factor 0 does not erase the others, whose domains still count."""
    flat = [f for term in factors for f in (term.factors if isinstance(term, Mul) else (term,))]
    constant = math.prod(term.value for term in flat if isinstance(term, Number))
    rest: list[Term] = [term for term in flat if not isinstance(term, Number)]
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


UNDEFINED = ZERO * ZERO**-1  # compiled, it is NaN


def reduced(monoid: Monoid, letter: Letter, size: Index, body: Term) -> Term:
    """Combine `body` over `0 <= letter < size`, giving the letter its canonical name."""
    if monoid in UNITS and (body is UNITS[monoid] or (size.is_constant and size.constant <= 0)):
        return UNITS[monoid]
    bound = Letter("bound", body.height + 1)
    while bound != letter and bound in body.letters:
        bound = Letter("bound", bound.number + 1)
    return Reduce(monoid, bound, size, substitute(body, {letter: Index.of(bound)}))


def summed(letter: Letter, size: Index, body: Term) -> Term:
    return reduced(Monoid.SUM, letter, size, body)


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


def having(term: Term, signs: Signs) -> Term | None:
    """The comparison that says a term has one of these signs; None if they are all, or none."""
    for relation, satisfying in SATISFYING.items():
        if signs == satisfying:
            return Compare(relation, term, ZERO)
        if signs == {-sign for sign in satisfying}:
            return Compare(relation, ZERO, term)
    return None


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
        index = index.substitute(letters)
        if not any(pick.var in renamed for pick in index.picks):
            return index
        return index.repicked(lambda x: Index.of(x._replace(var=renamed.get(x.var, x.var))))

    def visit(term: Term) -> Term:
        if term.letters.isdisjoint(letters) and not any(var in renamed for var in term.reads):
            return term
        if term not in done:
            match term:
                case Entry(var, indices) | Slice(var, indices):
                    done[term] = type(term)(renamed.get(var, var), tuple(map(on_index, indices)))
                case Reduce(monoid, bound, size, body) if bound not in involved:
                    # Nothing can be captured, so the sum need not be opened.
                    done[term] = reduced(monoid, bound, on_index(size), visit(body))
                case _:
                    done[term] = term.map(visit, on_index)
        return done[term]

    return visit(term)


def rewrite(term: Term, rule: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
    """Apply a rule to every node, children first. The rule sees sums' letters as fresh ones."""
    done: dict[Term, Term] = {}

    def visit(term: Term) -> Term:
        if term not in done:
            done[term] = rule(term.map(visit, on_index))
        return done[term]

    return visit(term)


def inlined(term: Term, formulas: Mapping[Var, Term]) -> Term:
    """The term with each entry of these variables replaced by its formula, one level deep."""

    def rule(node: Term) -> Term:
        if isinstance(node, Entry) and node.var in formulas:
            return substitute(formulas[node.var], at_axes(node.indices))
        return node

    return rewrite(term, rule) if any(var in formulas for var in term.reads) else term


def unkinked(term: Term) -> Term:
    """The term with no record of its kinks."""
    if not any(isinstance(node, Kink) for node in subterms(term)):
        return term
    return rewrite(term, lambda node: node.body if isinstance(node, Kink) else node)


def subterms(*terms: Term) -> Iterator[Term]:
    """Each distinct node once, parents first."""
    seen: set[Term] = set()
    pending = list(reversed(terms))
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            yield term
            pending += reversed(term.children)
