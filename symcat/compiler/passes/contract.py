"""Summing as early as linearity allows, so that no array exists only to be summed."""

from dataclasses import replace
from fractions import Fraction

from symcat.compiler.patterns import factors_of
from symcat.ir.index import Index, Letter, at_axes, axes, fresh
from symcat.ir.program import Equation, Program, Step, equations
from symcat.ir.terms import (
    ZERO,
    Add,
    Entry,
    Monoid,
    Mul,
    Number,
    Reduce,
    Select,
    Term,
    add,
    entry,
    is_sum,
    mul,
    select,
    substitute,
    summed,
)
from symcat.ir.variables import Var

# A sum of small differences must not become a difference of large sums.
_UNMOVED = ("value", "error")


def contracted(program: Program) -> Program:
    """Move sums up into the equations of arrays that exist only to be summed.

    Thus the outer product of each example, or of each time step, is never stored.
    """
    return _EarlySums(program).program


class _EarlySums:
    """Walks backwards, so that on reaching an equation it knows whether any reader needs it."""

    def __init__(self, program: Program) -> None:
        self._stored = set(program.outputs)
        self._waiting = {step.var for step in program.steps if isinstance(step, Equation)}
        self._totals: dict[Var, dict[tuple[int, Fraction], Var]] = {}
        pending, done = list(program.steps), list[Step]()
        while pending:
            step = pending.pop()
            if isinstance(step, Equation):
                if totals := self._totals.pop(step.var, None):
                    pending.append(step)
                    pending += (self._total(step, *key, var) for key, var in totals.items())
                    continue
                self._waiting.discard(step.var)
                if step.var not in self._stored:
                    continue
                step = Equation(step.var, self._visit(step.body, Fraction(1)))
            self._stored.update(var for own in equations([step]) for var in own.body.reads)
            done.append(step)
        self.program = replace(program, steps=tuple(reversed(done)))

    def _total(self, equation: Equation, axis: int, scale: Fraction, total: Var) -> Equation:
        """The equation of `scale` times an array's sum along one axis."""
        k, at = fresh(), list(axes(len(total.shape)))
        at.insert(axis, Index.of(k))
        is_stored = equation.var in self._stored
        body = entry(equation.var, *at) if is_stored else substitute(equation.body, at_axes(at))
        return Equation(total, _distributed(k, equation.var.shape[axis], body, scale))

    def _visit(self, term: Term, scale: Fraction) -> Term:
        """`scale` times the term, reading totals in place of its plain sums of an array."""
        match term:
            case Mul((Number(value), Reduce(Monoid.SUM) as inner)):
                return self._visit(inner, scale * value)
            case Reduce(Monoid.SUM, _, size):
                k, body = term.opened()
                body = self._visit(body, Fraction(1))
                fixed, varying = _split(body, k)
                if len(varying) == 1 and (total := self._read(varying[0], k, size, scale)):
                    return mul(*fixed, total)
                scalars = [factor for factor in fixed if not factor.letters and varying]
                rest = [factor for factor in fixed if factor not in scalars]
                term = mul(*scalars, summed(k, size, mul(*rest, *varying) if scalars else body))
            case Add() | Mul() | Select() if term.height:
                term = term.map(lambda child: self._visit(child, Fraction(1)))
        return term * scale

    def _read(self, term: Term, k: Letter, size: Index, scale: Fraction) -> Term | None:
        if not isinstance(term, Entry) or term.var not in self._waiting or term.var in self._stored:
            return None
        var, at = term.var, term.indices
        axis, *others = (n for n, index in enumerate(at) if k in index.letters)
        if others or at[axis].letter != k or var.shape[axis] != size or var.label in _UNMOVED:
            return None
        new = Var(var.name, var.shape[:axis] + var.shape[axis + 1 :], label=var.label)
        total = self._totals.setdefault(var, {}).setdefault((axis, scale), new)
        self._waiting.add(total)
        return entry(total, *at[:axis], *at[axis + 1 :])


def _split(term: Term, k: Letter) -> tuple[list[Term], list[Term]]:
    """The factors without the letter, and those with it."""
    factors = factors_of(term)
    return [f for f in factors if k not in f.letters], [f for f in factors if k in f.letters]


def _distributed(k: Letter, size: Index, term: Term, scale: Fraction) -> Term:
    """`scale` times the sum of a term over k, with the sum as far in as linearity allows."""
    if k not in term.letters:
        return term if term is ZERO else term * (scale * int(size))
    match term:
        case Add(terms) if any(t.height or k not in t.letters or _is_linear(t, k) for t in terms):
            return add(*(_distributed(k, size, summand, scale) for summand in terms))
        case Select(condition, then, otherwise) if k not in condition.letters:
            return select(condition, *(_distributed(k, size, t, scale) for t in (then, otherwise)))
        case Mul(factors):
            fixed, varying = _split(term, k)
            if len(varying) == 1:
                return mul(*fixed, _distributed(k, size, varying[0], scale))
            product = mul(*(factor for factor in factors if factor.letters))
            scalars = [factor for factor in factors if not factor.letters]
            return mul(*scalars, summed(k, size, product)) * scale
        case Reduce(Monoid.SUM) if _is_linear(term, k):
            letter, body = term.opened()
            return summed(letter, term.size, _distributed(k, size, body, scale))
    return summed(k, size, term) * scale


def _is_linear(term: Term, k: Letter) -> bool:
    """Whether the letter occurs in one entry alone, by which the term is multiplied."""
    if is_sum(term):
        return _is_linear(term.body, k)
    varying = _split(term, k)[1]
    return len(varying) == 1 and isinstance(varying[0], Entry)
