"""Dropping the axes of length 1 from the arrays within a program."""

from dataclasses import replace

from symcat.ir.index import Index, Pick, Shape, at_axes, axes
from symcat.ir.program import Equation, Program, mapped
from symcat.ir.terms import UNITS, Entry, Reduce, Slice, Term, rewrite, substitute, subterms
from symcat.ir.variables import Var

_ONE = Index.of(1)


def squeezed(program: Program) -> Program:
    """The same map. Its outputs, axes of time and arrays that are read whole keep their shapes."""
    whole = {x.var for x in subterms(*program.definitions.values()) if isinstance(x, Slice)}
    kept = {
        var: [k for k, n in enumerate(var.shape) if n != _ONE or k <= last]
        for var in program.definitions
        if var not in whole and var not in program.outputs
        for last in [max(program.time_axes.get(var, [-1]))]
    }

    def cut(var: Var, at: Shape) -> Shape:
        return tuple(at[k] for k in kept[var]) if var in kept else at

    new = {var: replace(var, shape=cut(var, var.shape)) for var in kept}

    def picked(pick: Pick) -> Index:
        return new.get(pick.var, pick.var).pick(*cut(pick.var, pick.at))

    def rule(term: Term) -> Term:
        if isinstance(term, Reduce) and term.size == _ONE and term.monoid in UNITS:
            return substitute(term.body, {term.letter: Index()})
        if isinstance(term, Entry) and term.var in new:
            return Entry(new[term.var], cut(term.var, term.indices))
        return term

    def equation(old: Equation) -> Equation:
        var, own = old.var, iter(axes(len(old.var.shape)))
        places = (next(own) if k in kept.get(var, [k]) else Index() for k in range(len(var.shape)))
        body = substitute(old.body, at_axes(places))
        return Equation(new.get(var, var), rewrite(body, rule, lambda x: x.repicked(picked)))

    return replace(program, steps=tuple(mapped(step, equation) for step in program.steps))
