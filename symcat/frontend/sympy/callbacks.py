"""Users' Python functions, such as activations, applied to SymPy expressions."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression, replaced
from symcat.frontend.sympy.watching import is_library, watched

_USUAL = (0, 1, 2, 3, 4, -1)


def applied(function: Any, *arguments: sp.Basic) -> sp.Basic:
    """What a user's function makes of SymPy expressions."""
    if isinstance(function, sp.Lambda) and len(function.signature) == len(arguments):
        real = sp.Symbol("_", real=True).assumptions0.items()
        pairs = [*zip(function.signature, arguments, strict=True)]
        # SymPy has used the variables' assumptions, so the reader must see what they stand for.
        if declared := [x for x, _ in pairs if not x.assumptions0.items() <= real]:
            held = {x: sp.Dummy(x.name, **x.assumptions0) for x in declared}
            body = replaced(function.expr, {x: held.get(x, value) for x, value in pairs})
            return sp.Subs(body, [*held.values()], [value for x, value in pairs if x in held])
    try:
        result = function(*arguments)
    except (TypeError, ValueError, AttributeError) as error:
        name = getattr(function, "__name__", repr(function))
        raise SymcatError(
            f"{name} cannot be applied to {len(arguments)} SymPy expression(s): {error}. "
            "Write it with SymPy's functions, such as sympy.tanh, sympy.Max or sympy.Piecewise."
        ) from error
    result = expression(result, "A function's result")
    if not (is_library(function) or all(x.is_number for x in arguments)):
        _check_no_hidden_case(function, arguments)
    return result


def _check_no_hidden_case(function: Any, arguments: Sequence[sp.Basic]) -> None:
    """To Python a symbol equals no number, so `1 if x == 0 else x` gives x and no error.

    The formula must agree with the function wherever one of its comparisons would have held,
    wherever a value that it computes is 0 and so false, and at small integers.
    """
    symbols = [
        sp.Dummy("x", integer=True, positive=True) if x.is_integer else sp.Dummy("x")
        for x in arguments
    ]
    seen = watched(function, symbols)
    if seen.result is None and not seen.compared:
        return  # it is a table of the very arguments that it was given, with no default
    if seen.result is None or seen.missed:
        raise _lost(function, "each member of a set or a dict")
    places = [dict.fromkeys(symbols, sp.Integer(number)) for number in _USUAL]
    places += [root for value in seen.values if (root := _root(value, symbols))]
    for a, b in seen.compared:
        gap = a - b if isinstance(a, sp.Expr) and isinstance(b, sp.Expr) else None
        if gap is not None and (root := _root(gap, symbols)):
            places.append(root)
        elif gap is None or not _is_never_zero(gap):
            raise _lost(function, f"{a} == {b}")
    for place in places:
        sizes = [value for x, value in place.items() if x.is_integer]
        if any(size.is_integer is False or size.is_nonpositive for size in sizes):
            continue
        pairs = []
        with suppress(Exception):  # a function need not be defined at every number
            direct = expression(function(*(place.get(x, x) for x in symbols)))
            general = replaced(expression(seen.result), place)
            parts = (
                zip(direct, general, strict=True)
                if type(direct) is sp.Tuple
                else [(direct, general)]
            )
            pairs = [_evaluated(own, formula) for own, formula in parts if own != formula]
        if any(x.is_Number and x.is_finite and not _is_near(x, formula) for x, formula in pairs):
            raise _lost(function, str(next(iter(place.values()))))


def _lost(function: Any, case: str) -> SymcatError:
    return SymcatError(
        f"{getattr(function, '__name__', function)} has a case for {case.replace('_x', 'x')} that "
        "its formula lacks, since Python's == and `in` are false for a symbol. Write the case as "
        "sympy.Piecewise((value, sympy.Eq(x, number)), (other, True))."
    )


def _root(value: sp.Expr, symbols: Sequence[sp.Symbol]) -> dict[sp.Symbol, sp.Expr] | None:
    """The one place where a value is 0, if it is a multiple of a symbol plus something else."""
    for x in symbols:
        rest, multiple = value.as_independent(x, as_Add=True)
        slope, last = multiple.as_independent(x, as_Add=False)
        if last == x and slope.is_number:
            return {x: -rest / slope}
    return None


def _is_never_zero(value: sp.Expr) -> bool:
    plain = [x for x in value.free_symbols if x.is_Symbol and x.is_real is None]
    return value.xreplace({x: sp.Dummy(real=True) for x in plain}).is_zero is False


def _evaluated(*values: sp.Basic) -> list[sp.Basic]:
    """As floats, with a number for each other symbol."""
    others = sorted(sp.Tuple(*values).free_symbols, key=str)
    point = {x: sp.Integer(k) for k, x in enumerate(others, 5)}
    return [value.xreplace(point).evalf() for value in values]


def _is_near(number: sp.Basic, other: sp.Basic) -> bool:
    """False only if the other is plainly a different number, or undefined."""
    if other.has(sp.nan, sp.zoo):
        return False
    return not (other.is_Number and abs(number - other) > 1e-9 * (1 + abs(number)))
