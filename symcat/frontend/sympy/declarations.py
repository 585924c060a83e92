"""Holding symbols to their assumptions.

SymPy uses an assumption as an expression is typed: `sign(q)` arrives as 1 if q is positive. So
whatever stands for a symbol must meet its assumptions, even where the symbol no longer occurs.
"""

import itertools
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Array
from symcat.frontend.sympy.nodes import nodes
from symcat.frontend.sympy.numerals import read_index, write_index
from symcat.frontend.sympy.scope import Scope
from symcat.ir.deltas import fresh_ranges, summed_over
from symcat.ir.facts import Facts
from symcat.ir.index import Index
from symcat.ir.primitives import positive
from symcat.ir.program import Program
from symcat.ir.signs import Signs, declared
from symcat.ir.terms import (
    ONE,
    ZERO,
    Compare,
    Entry,
    Slice,
    Term,
    apply,
    entry,
    given,
    having,
    own_entry,
    subterms,
)
from symcat.ir.variables import Label, Var

Assumption = tuple[str, bool]  # an assumption, such as ("positive", True)
_MOST_TRIED = 1_000
_SIGNS = {-1: "negative", 0: "zero", 1: "positive"}


def check_index(symbol: Any, scope: Scope, facts: Facts) -> None:
    """Refuse a bound index that may take a value which its declaration rules out."""
    index = scope.meanings[symbol]
    assert isinstance(index, Index)
    if isinstance(symbol, sp.Idx):
        for end, side in ((symbol.lower, 1), (symbol.upper, -1)):
            if end is not None and not end.is_infinite:
                bound = read_index(end, scope.meanings, facts)
                if bound is None or not facts.entails(side * (index - bound)):
                    raise SymcatError(
                        f"{symbol} was declared to run from {symbol.lower} to {symbol.upper}, but "
                        "its limits may leave that range. Use an Idx without a range."
                    )
    elif fact := _unmet_by_index(symbol, index, facts, scope):
        raise SymcatError(
            f"The index {symbol} was declared {fact}, but not all of its values are known to be. "
            "SymPy may have used that to simplify the expression. Declare it as "
            f'sympy.Symbol("{symbol.name}", integer=True).'
        )


def check_size(symbol: sp.Symbol, size: Index) -> None:
    """Refuse a value for an integer symbol that is not known to meet its assumptions."""
    if _unmet_by_index(symbol, size, Facts(), Scope(Facts(), {})):
        check_value(symbol, write_index(size))


def check_value(symbol: sp.Basic, value: Any) -> None:
    """Refuse a number or array that is not known to meet a symbol's assumptions."""
    if not _unmet(symbol, real=True):
        return
    if isinstance(value, sp.NDimArray | sp.MatrixBase):
        entries = [value[at] for at in itertools.product(*map(range, value.shape))]
    elif isinstance(value, np.ndarray):
        entries = [*map(sp.S, np.unique(value + 0).tolist())]
    else:
        entries = [value.function if isinstance(value, Array) else value]
    for one in entries:
        plain = [x for x in nodes(one) if isinstance(x, sp.Symbol) and x.is_real is None]
        real = one.xreplace({x: sp.Dummy(**{**x.assumptions0, "real": True}) for x in plain})
        for fact, truth in _unmet(symbol, real=True):
            if truth not in (getattr(x, f"is_{fact}", None) for x in (one, real)):
                raise SymcatError(
                    f"{symbol} was declared {_worded(fact, truth)}, which {one} is not known to "
                    f"be. Give a value that is, or declare {symbol} without that assumption."
                )


def assumed(symbol: sp.Symbol, value: Term, body: Term) -> Term:
    """The body, defined only where a real value meets the symbol's assumptions."""
    conditions, unmet = _conditions(symbol, value)
    if unmet:
        raise SymcatError(
            f"{symbol} was declared {_worded(*unmet[0])}, which cannot be required of a wire or of "
            "the point of a Subs. Leave that assumption out."
        )
    for condition in conditions:
        body = given(condition, body)
    return body


def is_declared(condition: Term, hypotheses: Sequence[tuple[Var, sp.Symbol]]) -> bool:
    """Whether a condition of `assumed` only repeats a variable's hypothesis."""
    entries = (x for x in subterms(condition) if isinstance(x, Entry))
    return any(
        value.var is var and condition in _conditions(symbol, value)[0]
        for value, (var, symbol) in itertools.product(entries, hypotheses)
    )


def within_domain(ports: Iterable[Var], program: Program, label: Label) -> Term:
    """A program's output, defined only where all entries of the ports meet their assumptions."""
    body, varying = program.definition(program.outputs[0]), _varying(program)
    for var in ports:
        ranges, at = fresh_ranges(var.shape)
        value = entry(var, *at)
        if var not in varying and label not in ("update", "request"):
            body += 0 * summed_over(ranges, value)  # so that its slope, 0, has the domain too
        if var.shape:
            # There is no "for all", but a sum is defined only where each of its terms is.
            each = summed_over(ranges, assumed(var.symbol, value, ONE))
            body = given(positive(1 + each**2), body)
        else:
            body = assumed(var.symbol, value, body)
    return body


def _varying(program: Program) -> set[Var]:
    """The variables that the output reads other than in a condition."""
    found: set[Var] = set()
    seen, pending = set(), [own_entry(program.outputs[0])]
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            if isinstance(term, Entry | Slice):
                found.add(term.var)
                pending.append(program.definition(term.var))
            pending += () if isinstance(term, Compare) else term.children
    return found


def is_restricted(var: Var) -> bool:
    """Whether a port's symbol rules out some real numbers."""
    return var.port != "constant" and var.symbol is not None and bool(_unmet(var.symbol, real=True))


def _conditions(symbol: sp.Symbol, value: Term) -> tuple[list[Term], list[Assumption]]:
    """What the assumptions say of a real value, and those that no condition can say."""
    signs, stated, conditions = declared(symbol), {"real": True}, []
    if condition := having(value, signs):
        stated |= _ruling_out(signs)
        conditions.append(condition)
    angle = apply("pi") * value
    waves = {"even": ("sin", angle / 2), "odd": ("cos", angle / 2), "integer": ("sin", angle)}
    # The strongest facts go first, so that those which they imply need no condition.
    for fact, truth in [*((x, True) for x in waves), *((x, False) for x in reversed(waves))]:
        if (fact, truth) in _unmet(symbol, **stated):
            stated[fact], wave = truth, apply(*waves[fact])
            conditions.append(Compare("==" if truth else "!=", wave, ZERO))
    return conditions, _unmet(symbol, **stated)


def _unmet_by_index(symbol: sp.Symbol, index: Index, facts: Facts, scope: Scope) -> str | None:
    """An assumption that some value of an index may fail, in words."""
    if not _unmet(symbol, integer=True):
        return None
    if facts.entails(index) and facts.entails(-index - 1):
        return None  # it takes no value
    possible = (not facts.entails(index), not facts.excludes_zero(index), not facts.entails(-index))
    known = _ruling_out(frozenset(itertools.compress(_SIGNS, possible))) | {"integer": True}
    if not _unmet(symbol, **known):
        return None
    for parity, rest in (("even", index % 2), ("odd", (index + 1) % 2)):
        if any(possible) and facts.entails_zero(rest):
            known[parity] = True
    unmet = _unmet(symbol, **known)
    if unmet and (values := _values(index, scope)) is not None:
        unmet = [
            (f, truth) for f, truth in unmet if {getattr(x, f"is_{f}") for x in values} - {truth}
        ]
    return _worded(*unmet[0]) if unmet else None


def _values(index: Index, scope: Scope) -> list[sp.Integer] | None:
    """The values of an index, if it is a number or runs over a few."""
    ranges = [(letter, size) for letter, size in scope.ranges if letter in index.letters]
    if len(ranges) != len(index.letters) or len(ranges) > 1:
        return None
    if not all(size.is_constant and size.constant <= _MOST_TRIED for _, size in ranges):
        return None
    points = [{letter: k} for letter, size in ranges for k in range(size.constant)]
    return [sp.Integer(index.evaluate(point)) for point in (points if ranges else [{}])]


def _ruling_out(signs: Signs) -> dict[str, bool]:
    """The assumptions of a real number with one of these signs."""
    return {name: False for sign, name in _SIGNS.items() if signs and sign not in signs}


def _unmet(symbol: sp.Basic, **known: bool) -> list[Assumption]:
    """The symbol's assumptions that do not follow from the known ones, those typed first."""
    implied = _implied(frozenset(known.items()))
    unmet = [item for item in symbol.assumptions0.items() if item not in implied]
    typed = getattr(symbol, "label", symbol)._assumptions_orig
    return sorted(unmet, key=lambda item: (item[0] not in typed, "_" in item[0], item))


@lru_cache(maxsize=256)
def _implied(known: frozenset[Assumption]) -> frozenset[Assumption]:
    return frozenset(sp.Symbol("_", **dict(known)).assumptions0.items())


def _worded(fact: str, truth: bool) -> str:
    return ("" if truth else "not ") + fact.replace("_", " ")
