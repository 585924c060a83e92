"""Reading SymPy's integer expressions as indices, and writing them back."""

import math
from collections.abc import Mapping
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression
from symcat.ir.facts import Facts
from symcat.ir.index import Factor, Index, Letter, Lookup, Quotient, Table


def given_letter(symbol: sp.Symbol) -> Letter:
    tag = " ".join(sorted(f"{key}={value}" for key, value in symbol.assumptions0.items()))
    return Letter("given", getattr(symbol, "dummy_index", 0), symbol.name, tag, symbol)


def read_index(expr: sp.Basic, running: Mapping[sp.Basic, Any], facts: Facts) -> Index | None:
    """An integer expression as an index, or None. `running` gives the meaning of local symbols."""
    scaled = read_scaled(expr, running)
    if scaled is None or not facts.entails_zero(scaled[0] % scaled[1]):
        return None
    return scaled[0] // scaled[1]


def read_scaled(expr: sp.Basic, running: Mapping[sp.Basic, Any]) -> tuple[Index, int] | None:
    """An index and a positive integer whose ratio is the expression, or None."""
    if expr in running:
        return (running[expr], 1) if isinstance(running[expr], Index) else None
    if expr.is_Rational:
        return Index.of(int(expr.p)), int(expr.q)
    if isinstance(expr, sp.Symbol):
        return (Index.of(given_letter(expr)), 1) if expr.is_integer else None
    table = getattr(expr.func, "table", None)
    if not (table or isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.floor | sp.ceiling | sp.Mod)):
        return None
    parts = []
    for argument in expr.args:
        if (scaled := read_scaled(argument, running)) is None:
            return None
        parts.append(scaled)
    (top, bottom), *rest = parts
    if isinstance(expr, sp.Add | sp.Mul):
        for other, scale in rest:
            top = top * scale + other * bottom if expr.is_Add else top * other
            bottom *= scale
        return top, bottom
    if isinstance(expr, sp.floor | sp.ceiling):
        return (top // bottom if isinstance(expr, sp.floor) else -(-top // bottom)), 1
    if table:
        return (table.at(top), 1) if bottom == 1 else None
    second = expr.args[1]
    if not (second.is_Integer and second > 0):
        return None
    if isinstance(expr, sp.Mod):
        return top % (int(second) * bottom), bottom
    if second > 8:
        return None
    return math.prod([top] * int(second), start=Index.of(1)), bottom ** int(second)


def read_size(value: Any) -> Index:
    """The length of an axis."""
    if not isinstance(value, Index):
        value = expression(value, "A size")
    size = value if isinstance(value, Index) else read_index(value, {}, Facts())
    if size is None:
        raise SymcatError(
            f'A size must be an integer, or be made of symbols from symcat.sizes("m n"), '
            f"but {value} is not."
        )
    if Facts().entails(-size):
        raise SymcatError(
            f"A size must be at least 1, not {size}. The space with no wires is Space()."
        )
    return size


def write_index(index: Index, running: Mapping[Any, sp.Expr] | None = None) -> sp.Expr:
    """An index as a SymPy expression. `running` gives its picks, and symcat's own letters."""

    def write(atom: Factor) -> sp.Expr:
        if isinstance(atom, Lookup):
            return table_function(atom.table)(write_index(atom.position, running))
        if isinstance(atom, Quotient):
            return sp.floor(write_index(atom.dividend, running) / atom.divisor)
        if isinstance(atom, Letter) and atom.kind == "given":
            return atom.symbol
        return (running or {})[atom]

    return sp.Add(*(c * sp.Mul(*map(write, monomial)) for monomial, c in index.terms))


def table_function(table: Table) -> Any:
    """A table as a SymPy function, which gives its entry when applied to an integer."""

    def entry(cls: Any, position: sp.Expr) -> sp.Expr | None:
        inside = position.is_Integer and 0 <= position < len(table)
        return sp.Integer(table[int(position)]) if inside else None

    return sp.Function(table.name, integer=True, table=table, __dict__={"eval": classmethod(entry)})
