"""What is to be proved, and the record of how it was."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

import sympy as sp

from symcat.frontend.sympy.writer import Writer
from symcat.ir.guards import Guard
from symcat.ir.index import Index, Shape
from symcat.ir.program import Program, upstream
from symcat.ir.signs import ANY, SATISFYING, Signs, declared, sign
from symcat.ir.terms import Compare, Number, Term, Test, own_entry, substitute
from symcat.ir.variables import Var

# A "tie" is needed by neither side: there, a slope may have a kink.
Side = Literal["left", "right", "both", "tie"]
# For a port: numbers that all its entries are compared with, and the signs of the differences.
Limits = dict[Var, list[tuple[Fraction, Signs]]]


@dataclass(frozen=True)
class Condition:
    """`term` holds at all indices of a shape at which the guards have their truth.

    `side` needs it, for the equation of `owner`.
    """

    term: Term
    shape: Shape
    guards: tuple[Guard, ...]
    side: Side
    owner: Var | None = field(default=None, compare=False)

    @property
    def terms(self) -> tuple[Term, ...]:
        return (self.term, *(guard for guard, _ in self.guards))

    @property
    def is_equation(self) -> bool:
        return isinstance(self.term, Compare) and self.term.relation == "=="

    @property
    def premises(self) -> list[Index]:
        """If it is about the sizes alone: the indices that it says are at least 0."""
        if not isinstance(self.term, Test) or self.shape or self.guards or self.term.reads:
            return []
        return [self.term.index, *[-self.term.index] * (self.term.relation == "==")]

    def mapped(self, change: Callable[[Term], Term]) -> "Condition":
        guards = tuple((change(guard), truth) for guard, truth in self.guards)
        return replace(self, term=change(self.term), guards=guards)

    def renamed(self, representative: Callable[[Var], Var]) -> "Condition":
        names = {var: representative(var) for term in self.terms for var in term.reads}
        return self.mapped(lambda term: substitute(term, {}, names))

    def fails(self, holds: Callable[[Term], bool]) -> bool:
        """Whether it is reached and false at one index, where `holds` decides comparisons."""
        return all(holds(guard) == truth for guard, truth in self.guards) and not holds(self.term)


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
    `assumptions` are the caller's relations, and `auxiliary` the variables that neither side needs:
    those of the assumptions, and the `lemmas`, each of which is `about` a variable of a recurrence.
    """

    program: Program
    kinked: Program
    goals: tuple[Goal, ...]
    left: frozenset[Var]
    hypotheses: tuple[tuple[Var, sp.Symbol], ...] = ()
    synonyms: tuple[tuple[sp.Basic, Var], ...] = ()
    bounds: tuple[Index, ...] = ()
    assumptions: tuple[Condition, ...] = ()
    auxiliary: frozenset[Var] = frozenset()
    lemmas: tuple[Var, ...] = ()

    @cached_property
    def limits(self) -> Limits:
        return self._limits(self.assumptions)

    def _limits(self, conditions: Iterable[Condition]) -> Limits:
        found: Limits = {}
        for x in conditions:
            if isinstance(x.term, Compare) and not x.guards and len(x.term.reads) == 1:
                (var,), signs = x.term.reads, SATISFYING[x.term.relation]
                is_port = var not in self.program.definitions
                for side in (1, -1) if is_port and var.shape == x.shape else ():
                    value, limit = x.term.children[::side]
                    if value is own_entry(var) and isinstance(limit, Number):
                        own = frozenset(s * side for s in signs)
                        found.setdefault(var, []).append((limit.value, own))
        return found

    @cached_property
    def assumed_cone(self) -> set[Var]:
        """The computed variables that the assumptions read."""
        reads = (var for x in self.assumptions for term in x.terms for var in term.reads)
        cone = upstream(self.program.steps, reads) if self.assumptions else set()
        return cone & self.program.definitions.keys()

    @cached_property
    def assumed_sizes(self) -> list[Index]:
        """What the assumptions say of the sizes alone, each as `index >= 0`."""
        return [row for x in self.assumptions for row in x.premises]

    @cached_property
    def pinned(self) -> set[Var]:
        """The variables that an assumed equation depends on."""
        equations = (x for x in self.assumptions if x.is_equation)
        return upstream(self.program.steps, (var for x in equations for var in x.term.reads))

    @cached_property
    def signs(self) -> dict[Var, frozenset[int]]:
        """The signs that the hypotheses leave to each variable."""
        return self.signs_where(())

    def signs_where(self, conditions: Iterable[Condition]) -> dict[Var, Signs]:
        signs: dict[Var, Signs] = {}
        for var, symbol in self.hypotheses:
            signs[var] = signs.get(var, ANY) & declared(symbol)
        for var, limits in self._limits((*self.assumptions, *conditions)).items():
            for limit, own in limits:
                # The least value has the limit's sign, unless there is none or it is left out.
                low = -1 if -1 in own else sign(limit) or int(0 not in own)
                high = 1 if 1 in own else sign(limit) or -int(0 not in own)
                between = frozenset(range(low, high + 1)) - ({0} - own if not limit else set())
                signs[var] = signs.get(var, ANY) & between
        return signs

    def admits(self, var: Var, value: Fraction) -> bool:
        """Whether the hypotheses allow an entry of a variable this value."""
        is_whole = var.below is None or value.denominator == 1
        is_within = all(sign(value - limit) in own for limit, own in self.limits.get(var, ()))
        declarations = self._declarations.get(var, ())
        return is_whole and is_within and all(admits(x, value) for x in declarations)

    def has_neighbours(self, var: Var) -> bool:
        """Whether an input can be moved a little, as a rational can and an integer cannot."""
        return not (var.below or any(x.is_integer for x in self._declarations.get(var, ())))

    def is_continuous(self, var: Var) -> bool:
        """Whether an input ranges over intervals: its hypotheses say no more than its sign."""
        samples = (sp.Dummy(**{sign: True}) for sign in ("positive", "negative"))
        if var.below is not None or var in self.pinned:
            return False
        return any(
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
      An entry's time is the step's `clock` at its indices, in lexicographic order. The
      variables in `present` are opened only at those times.

    `widths` pairs sizes with the widths of the tiles that their sums and axes were cut into.

    `uses` names the identities that the normal forms needed beyond those of a field.
    """

    rule: str
    lhs: Var
    rhs: Var
    opened: tuple[Var, ...]
    uses: tuple[str, ...]
    problem: Problem = field(repr=False)
    widths: tuple[tuple[Index, Index], ...] = ()
    clock: tuple[Index, ...] = ()
    present: tuple[tuple[Var, tuple[Index, ...]], ...] = ()

    @property
    def equation(self) -> sp.Eq:
        """The equation, in the names of the problem's variables."""
        sides = (self.problem.writer.write(own_entry(var)) for var in (self.lhs, self.rhs))
        return sp.Eq(*sides, evaluate=False)

    def __repr__(self) -> str:
        return f"{self.equation.lhs} = {self.equation.rhs} by {self.rule}"
