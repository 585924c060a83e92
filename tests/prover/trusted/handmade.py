"""Terms and problems written directly, so that a test reaches one rule with nothing in between."""

from fractions import Fraction

import sympy as sp

from symcat.ir import terms as t
from symcat.ir.index import Index, Letter, axes, fresh
from symcat.ir.program import Equation, Program, Scan
from symcat.ir.variables import Opaque, Var
from symcat.prover.trusted.exact.evaluation import Point
from symcat.prover.trusted.exact.standins import StandIns
from symcat.prover.trusted.problem import Condition, Problem

HALF = Fraction(1, 2)
_STEPS = {}  # each variable's step, in the order of their making


class Array(Var):
    def __getitem__(self, at):
        return t.entry(self, *map(Index.of, at if isinstance(at, tuple) else [at]))


def integer(name, **assumptions):
    return Index.of(Letter("given", name=name, symbol=sp.Symbol(name, integer=True, **assumptions)))


def array(name, *shape):
    return Array(name, tuple(map(Index.of, shape)))


def named(body, *shape):
    """A variable with this equation; of a scalar, its entry."""
    var = array("h", *shape)
    _STEPS[var] = Equation(var, term(body))
    return var if shape else var[()]


def recurrence(step, start):
    """h[0] is `start`, and h[i] is `step(h[i - 1])`."""
    h = array("h", n)
    _STEPS[h] = Scan(0, n, False, (Equation(h, when(t.nonnegative(i - 1), step(h[i - 1]), start)),))
    return h


def term(value):
    return t.ONE * value


def above(lhs, rhs=0):
    return t.Compare(">", term(lhs), term(rhs))


def at_least(lhs, rhs=0):
    return t.Compare(">=", term(lhs), term(rhs))


def equal(lhs, rhs=0):
    return t.Compare("==", term(lhs), term(rhs))


def differs(lhs, rhs=0):
    return t.Compare("!=", term(lhs), term(rhs))


def when(condition, then, otherwise=0):
    return t.select(condition, term(then), term(otherwise))


def total(size, body):
    return t.summed(k := fresh(), Index.of(size), term(body(Index.of(k))))


def call(name, *arguments):
    return t.apply(name, *map(term, arguments))


def opaque(argument):
    """An unknown function of a scalar, or of a whole array."""
    if isinstance(argument, Var):
        return t.Call(Opaque("f", (argument.shape,)), (t.part(argument),), (), ())
    return t.Call(Opaque("f", ((),)), (argument,), (), ())


def needs(comparison, *shape, guards=(), side="left"):
    """A condition. A guard without its truth must hold."""
    guards = tuple(guard if isinstance(guard, tuple) else (guard, True) for guard in guards)
    return Condition(comparison, tuple(map(Index.of, shape)), guards, side)


def problem_for(*terms, premises=()):
    """All that these terms read, as a left side with no goal."""
    read = {var for one in terms for var in one.reads}
    for var in (var for var in reversed(_STEPS) if var in read):
        read.update(Program((), (_STEPS[var],), ()).definitions[var].reads)
    steps = tuple(step for var, step in _STEPS.items() if var in read)
    program = Program(tuple(read - _STEPS.keys()), steps, (), tuple(premises))
    hypotheses = tuple((var, var.symbol) for var in program.inputs if var.symbol is not None)
    return Problem(program, program, (), frozenset(program.definitions), hypotheses)


def declared(**assumptions):
    return t.entry(Var("q", symbol=sp.Symbol("q", **assumptions)))


def point(sizes, draw, *, uniform=False):
    letters = {size.letter: value for size, value in sizes.items()}
    return Point(letters, StandIns(0, 1, frozenset()), lambda *key: Fraction(draw(*key)), uniform)


m, n = integer("m", positive=True), integer("n", positive=True)
i, j = axes(2)
x, y, z, d = (array(name)[()] for name in "xyzd")
v, w, W = array("v", n), array("w", n), array("W", n, n)
