"""Terms with the shape that Lean gives them: operators of one or two operands, never folded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, cast

from symcat.ir.index import Factor, Index, Pick
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.signs import ANY, SATISFYING
from symcat.ir.terms import (
    ONE,
    ZERO,
    Add,
    Apply,
    BaseTerm,
    BatchMean,
    Compare,
    Count,
    Entry,
    Given,
    Matrix,
    Mul,
    Number,
    OnIndex,
    OnTerm,
    Power,
    Select,
    Term,
    add,
    mul,
    number,
    own_entry,
    power,
)
from symcat.ir.variables import Var

LOOSE, APPLICATION, ATOMIC = 0, 100, 1024
ROOT = "root"  # followed by its degree, it names a function
_INFIX = {"+": 65, "-": 65, "*": 70}
_RELATIONS = {">": ">", ">=": "≥", "==": "=", "!=": "≠"}


class Unsupported(Exception):
    """Why something cannot be exported."""


@dataclass(frozen=True, eq=False)
class Operation(BaseTerm):
    """One of "+", "-", "*", "neg", "inv", and "pow" with a natural `exponent`."""

    operator: str
    operands: tuple[Term, ...]
    exponent: int

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        return operation(self.operator, *map(on_term, self.operands), exponent=self.exponent)


def operation(operator: str, *operands: Term, exponent: int = 0) -> Term:
    return cast(Term, Operation(operator, operands, exponent))  # a kind that only Lean has


def indicator(condition: Term) -> Term:
    return Select(condition, ONE, ZERO)


def _value(atom: Factor) -> Term:
    return Entry(atom.var, atom.at) if isinstance(atom, Pick) else Count(Index.of(atom))


def polynomial(index: Index, leaf: Callable[[Factor], Term] = _value) -> Term:
    """An index's value, from those of its factors. A pick's value is the entry that it reads."""
    return add(*(mul(number(c), *map(leaf, monomial)) for monomial, c in index.terms))


def lowered(term: Term) -> Term:
    """The term with an `Operation` at its top, if it is arithmetic."""
    match term:
        case Given(_, body):  # its condition is among the hypotheses
            return lowered(body)
        case BatchMean(body):
            return lowered(body)
        case Count(index) if any(isinstance(atom, Pick) for atom in index.atoms()):
            return lowered(polynomial(index))
        case Matrix("logdet"):
            return Apply("log", (Apply("abs", (term.det,)),))
        case Matrix("sign"):
            return Select(Compare(">", term.det, ZERO), ONE, number(-1))
        case Add((*first, last)):
            rest = first[0] if len(first) == 1 else Add(tuple(first))
            lead = last.factors[0] if isinstance(last, Mul) else last
            if isinstance(lead, Number) and lead.value < 0:
                return operation("-", rest, -last)
            return operation("+", rest, last)
        case Mul((Number(sign), *others)) if sign == -1:
            return operation("neg", mul(*others))
        case Mul((*first, last)):
            return operation("*", first[0] if len(first) == 1 else Mul(tuple(first)), last)
        case Apply("ipow", (base, Number(exponent))):
            return lowered(power(base, exponent))
        case Power(base, exponent) if exponent.denominator > 1:
            root = Apply(f"{ROOT}{exponent.denominator}", (base,))
            return lowered(power(root, exponent.numerator))
        case Power(base, exponent) if exponent < 0:
            return operation("inv", power(base, -exponent))
        case Power(base, exponent):
            return operation("pow", base, exponent=int(exponent))
    return term


def is_defined(function: str) -> bool:
    """Whether a function is written out in Lean, and not known only by hypotheses."""
    return function in PRIMITIVES and PRIMITIVES[function].meaning is not None


def parameters(name: str) -> tuple[Var, ...]:
    """Variables for the arguments of a primitive that has a definition."""
    definition = PRIMITIVES[name].meaning
    assert definition
    return tuple(Var(letter) for letter in "xy"[: definition.__code__.co_argcount])


def meaning(name: str, arguments: Sequence[Term]) -> Term:
    """A primitive's definition as Lean unfolds it, with nothing folded at the arguments."""
    values = dict(zip(map(own_entry, parameters(name)), arguments, strict=True))

    def visit(term: Term) -> Term:
        term = lowered(term)
        if term in values or isinstance(term, Number):
            return values.get(term, term)
        fields = (getattr(term, field) for field in term.__match_args__)
        return cast(Any, type(term))(*map(within, fields))

    def within(field: object) -> object:
        if isinstance(field, tuple):
            return tuple(map(within, field))
        return visit(cast(Term, field)) if isinstance(field, BaseTerm) else field

    return visit(PRIMITIVES[name].expanded(*values))


class Phrase(NamedTuple):
    """Lean source, and how tightly it binds."""

    source: str
    precedence: int = ATOMIC

    def within(self, precedence: int) -> str:
        return self.source if self.precedence >= precedence else f"({self.source})"


def numeral(value: Fraction) -> Phrase:
    return Phrase(f"({value} : K)")


def operated(term: Operation, write: Callable[[Term], Phrase]) -> Phrase:
    first, last = write(term.operands[0]), write(term.operands[-1]) if term.operands[1:] else None
    if last is not None:
        level = _INFIX[term.operator]
        return Phrase(f"{first.within(level)} {term.operator} {last.within(level + 1)}", level)
    if term.operator == "inv":
        return Phrase(f"{first.within(ATOMIC)}⁻¹", APPLICATION)
    if term.operator == "neg":
        text = f"-{first.within(APPLICATION)}"
        # A power's type is found late, and by then Lean would have taken this for an integer.
        return Phrase(f"({text} : K)") if " ^ " in text else Phrase(text, 65)
    return Phrase(f"{first.within(APPLICATION)} ^ {term.exponent}", 75)


class Comparison(NamedTuple):
    """A comparison of values, or its negation."""

    compare: Compare
    truth: bool = True

    @property
    def signs(self) -> frozenset[int]:
        """The signs of lhs - rhs at which the comparison has its truth."""
        signs = SATISFYING[self.compare.relation]
        return signs if self.truth else ANY - signs

    def between(self, lhs: str, rhs: str) -> str:
        plain = f"{lhs} {_RELATIONS[self.compare.relation]} {rhs}"
        return plain if self.truth else f"¬({plain})"

    def written(self, write: Callable[[Term], Phrase]) -> str:
        return self.between(write(self.compare.lhs).within(51), write(self.compare.rhs).within(51))
