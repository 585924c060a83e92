"""What is to be proved, and the record of how it was."""

import math
from dataclasses import dataclass, field, fields
from fractions import Fraction
from functools import cached_property

import sympy as sp

from symcat.frontend.sympy.writer import Writer
from symcat.ir.index import Index
from symcat.ir.program import Program
from symcat.ir.signs import ANY, declared
from symcat.ir.terms import Term, own_entry
from symcat.ir.variables import Var


def admits(symbol: sp.Symbol, value: Fraction | int) -> bool:
    """Whether a number is all that a symbol was declared to be."""
    number = sp.Rational(value.numerator, value.denominator)
    return all(getattr(number, f"is_{x}") == truth for x, truth in symbol.assumptions0.items())


@dataclass(frozen=True)
class Goal:
    """Two variables that must be equal: `component` is "I", "U", "r" or "value"."""

    component: str
    position: int
    lhs: Var
    rhs: Var


@dataclass(frozen=True, eq=False)
class Problem:
    """Both sides' own equations in one program over shared inputs: first the left's, then the
    right's. `left` holds the variables that the left side defines. `kinked` is the same program
    with its record of where slopes may have kinks.

    `hypotheses` pairs an input or constant with a symbol whose assumptions the caller declared.
    `synonyms` pairs the right side's own symbols with the shared inputs that they stand for.
    `bounds` are the program's premises on sizes that the right side alone needs.
    """

    program: Program
    kinked: Program
    goals: tuple[Goal, ...]
    left: frozenset[Var]
    hypotheses: tuple[tuple[Var, sp.Symbol], ...] = ()
    synonyms: tuple[tuple[sp.Basic, Var], ...] = ()
    bounds: tuple[Index, ...] = ()

    @cached_property
    def signs(self) -> dict[Var, frozenset[int]]:
        """The signs that the hypotheses leave to each variable."""
        signs: dict[Var, frozenset[int]] = {}
        for var, symbol in self.hypotheses:
            signs[var] = signs.get(var, ANY) & declared(symbol)
        return signs

    def admits(self, var: Var, value: Fraction) -> bool:
        """Whether the hypotheses allow an entry of a variable this value."""
        is_whole = var.below is None or value.denominator == 1
        return is_whole and all(admits(x, value) for x in self._declarations.get(var, ()))

    def has_neighbours(self, var: Var) -> bool:
        """Whether an input can be moved a little, as a rational can and an integer cannot."""
        return not (var.below or any(x.is_integer for x in self._declarations.get(var, ())))

    def is_continuous(self, var: Var) -> bool:
        """Whether an input ranges over intervals: its hypotheses say no more than its sign."""
        samples = (sp.Dummy(**{sign: True}) for sign in ("positive", "negative"))
        return var.below is None and any(
            all(
                x.assumptions0.get(fact) == truth
                for symbol in self._declarations.get(var, ())
                for fact, truth in symbol.assumptions0.items()
            )
            for x in samples
        )

    @cached_property
    def _declarations(self) -> dict[Var, list[sp.Symbol]]:
        found: dict[Var, list[sp.Symbol]] = {}
        for var, symbol in self.hypotheses:
            found.setdefault(var, []).append(symbol)
        return found

    @property
    def ports(self) -> tuple[Var, ...]:
        return (*self.program.inputs, *self.program.constants)

    def users_symbol(self, var: Var) -> sp.Basic:
        """A port's symbol: the left side's, unless symcat made that up and the right has one."""
        own = self.writer.symbol(var)
        if var.symbol is not None:
            return own
        taken = {self.writer.symbol(x).name for x in self.ports if x is not var}
        return next((x for x, port in self.synonyms if port is var and x.name not in taken), own)

    @cached_property
    def writer(self) -> Writer:
        """Writes terms with each variable by its name."""
        return Writer(self.program, inline=False)

    @cached_property
    def inliner(self) -> Writer:
        """Writes terms in closed form."""
        return Writer(self.program, inline=True)

    def inlined_weight(self, term: Term) -> float:
        """About how long a term's closed form is. A recurrence has none."""
        return term.weight + sum(self._weights.get(var, 0) for var in term.reads)

    @cached_property
    def _weights(self) -> dict[Var, float]:
        weights = dict.fromkeys(self.program.definitions, math.inf)
        for var, body in self.program.definitions.items():
            if var not in self.program.time_axes:
                weights[var] = body.weight + sum(weights.get(read, 0.0) for read in body.reads)
        return weights

    def __getstate__(self) -> dict[str, object]:
        return {own.name: getattr(self, own.name) for own in fields(self)}


@dataclass(frozen=True)
class Inference:
    """One equation that the kernel checked: `lhs` equals `rhs` at every index.

    Variables that earlier steps showed equal count as the earliest of them. The `rule` is one of

    - "same definition": the two right-hand sides are then the same term;
    - "algebra": with the variables in `opened` replaced by their definitions, the sides have one
      normal form in every case;
    - "written out": the same, with each sum and index of fixed size written out;
    - "induction": the same as algebra, given this run of induction steps at all earlier times.

    `uses` names the identities that the normal forms needed beyond those of a field.
    """

    rule: str
    lhs: Var
    rhs: Var
    opened: tuple[Var, ...]
    uses: tuple[str, ...]
    problem: Problem = field(repr=False)

    @property
    def equation(self) -> sp.Eq:
        """The equation, in the names of the problem's variables."""
        sides = (self.problem.writer.write(own_entry(var)) for var in (self.lhs, self.rhs))
        return sp.Eq(*sides, evaluate=False)

    def __repr__(self) -> str:
        return f"{self.equation.lhs} = {self.equation.rhs} by {self.rule}"
