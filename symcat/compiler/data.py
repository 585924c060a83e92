"""Constant arrays as data: evaluated once, and handed to compiled code as further inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from symcat.compiler.backend import NpArray
from symcat.compiler.numpy import function
from symcat.compiler.passes.expansion import hoisted, points
from symcat.ir.index import Index, Letter, Lookup, Table, at_axes
from symcat.ir.program import Equation, Program, mapped
from symcat.ir.terms import (
    ONE,
    BatchMean,
    Call,
    Compare,
    Count,
    Draw,
    Given,
    Kink,
    Mul,
    Reduce,
    Term,
    Test,
    entry,
    mul,
    reduced,
    rewrite,
    select,
    subterms,
)
from symcat.ir.variables import Constant, Var

_LONG = 64  # entries of a table, or nodes of a term, from which data cost less than code


@dataclass(frozen=True, eq=False, repr=False)
class Data(Constant):
    """A constant that brings its own values, and the right-hand side that gave them."""

    formula: Term = field(kw_only=True)
    values: NpArray = field(kw_only=True)

    __eq__, __hash__ = object.__eq__, object.__hash__


Arrays = dict[tuple[Term, tuple[Index, ...]], Data]


def with_data(program: Program, known: Arrays | None = None) -> Program:
    """The program, reading `Data` in place of each long formula that depends on indices alone.

    Calls that are given one dict of `known` arrays share those.
    """
    arrays = {} if known is None else known

    def visit(term: Term, sizes: Mapping[Letter, Index]) -> Term:
        if not any(_is_long(node) for node in subterms(term)):
            return term
        if _is_array(term, sizes):
            is_test = isinstance(term, Test | Compare)
            letters, shape, body = hoisted(select(term, ONE) if is_test else term, sizes, 0)
            if (body, shape) not in arrays:
                values = _evaluated(Equation(Var("c", shape), body))
                arrays[body, shape] = Data(
                    f"data_{len(arrays)}", shape, formula=body, values=values
                )
            value = entry(arrays[body, shape], *map(Index.of, letters))
            return Compare(">", value, ONE / 2) if is_test else value
        if isinstance(term, Mul):
            fixed = mul(*(factor for factor in term.factors if not factor.reads))
            if _is_array(fixed, sizes):
                others = (factor for factor in term.factors if factor.reads)
                return mul(*(visit(factor, sizes) for factor in (fixed, *others)))
        if isinstance(term, Reduce):
            letter, body = term.opened()
            return reduced(
                term.monoid, letter, term.size, visit(body, {**sizes, letter: term.size})
            )
        return term.map(lambda child: visit(child, sizes))

    def change(equation: Equation) -> Equation:
        return Equation(equation.var, visit(equation.body, at_axes(equation.var.shape)))

    if not any(map(_is_long, subterms(*program.definitions.values()))):
        return program
    return replace(program, steps=tuple(mapped(step, change) for step in program.steps))


def _lookups(term: Term) -> list[Lookup]:
    indices = [term.index] if isinstance(term, Count | Test) else []
    return [atom for index in indices for atom in index.atoms() if isinstance(atom, Lookup)]


def _is_long(term: Term) -> bool:
    is_heavy = term.weight > 4 * _LONG and not term.reads
    return is_heavy or any(len(lookup.table) > _LONG for lookup in _lookups(term))


def _is_array(term: Term, sizes: Mapping[Letter, Index]) -> bool:
    """Whether a term reads nothing, and has about as many values as it takes to write it."""
    if term.reads or term.height or not term.letters:
        return False
    nodes = list(subterms(term))
    if any(isinstance(node, BatchMean | Call | Draw | Given | Kink) for node in nodes):
        return False
    lookups = [lookup for node in nodes for lookup in _lookups(node)]
    written = max([term.weight, *(len(lookup.table) for lookup in lookups)])
    return points(term.letters, sizes) <= 4 * written


def _evaluated(equation: Equation) -> NpArray:
    """In NumPy, to which the tables go as arrays of integers so that its source stays short."""
    inputs: dict[Table, Var] = {}

    def picked(lookup: Lookup) -> Index:
        table = lookup.table
        below, shape = Index.of(table.most - table.least + 1), (Index.of(len(table)),)
        var = inputs.setdefault(table, Var("table", shape, below=below))
        return var.pick(lookup.position) + table.least

    def on_index(index: Index) -> Index:
        return index.mapped(lambda x: picked(x) if isinstance(x, Lookup) else Index.of(x))

    step = Equation(equation.var, rewrite(equation.body, lambda term: term, on_index))
    program = Program(tuple(inputs.values()), (step,), (step.var,))
    return function(program, float)(*(np.array(table) - table.least for table in inputs))[0]
