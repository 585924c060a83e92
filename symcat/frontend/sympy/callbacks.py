"""Users' Python functions, such as activations, applied to SymPy expressions."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression, replaced

_USUAL = (0, 1, 2, 3, 4, -1)
_MOST_NAMED = 24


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
    if not isinstance(function, sp.Lambda | sp.FunctionClass) and not all(
        x.is_number for x in arguments
    ):
        _check_no_hidden_case(function, arguments)
    return result


def _check_no_hidden_case(function: Any, arguments: Sequence[sp.Basic]) -> None:
    """To Python a symbol equals no number, so `1 if x == 0 else x` gives x and no error.

    The formula is compared with the function at small numbers and at those that its code names.
    """
    symbols = [sp.Dummy(**({"integer": True} if x.is_integer else {})) for x in arguments]
    for number in dict.fromkeys(map(sp.sympify, (*_USUAL, *[*_named(function)][:_MOST_NAMED]))):
        if any(x.is_integer and not (number.is_integer and number > 0) for x in arguments):
            continue  # it is no size
        own = formula = None
        with suppress(Exception):  # a function need not be defined at every number
            direct = expression(function(*[number] * len(symbols)))
            general = replaced(expression(function(*symbols)), dict.fromkeys(symbols, number))
            own, formula = (None, None) if direct == general else _evaluated(direct, general)
        if own is not None and own.is_Number and own.is_finite and not _is_near(own, formula):
            raise SymcatError(
                f"{getattr(function, '__name__', function)} has a case for {number} that its "
                "formula lacks, since Python's == and `in` are false for a symbol. Write the case "
                f"as sympy.Piecewise((value, sympy.Eq(x, {number})), (other, True))."
            )


def _named(function: Any) -> Iterator[Real]:
    """The numbers in a function's code, and in the variables around it that it uses."""
    if inspect.isfunction(function):
        around = inspect.getclosurevars(function)
        values = [*function.__code__.co_consts, *(function.__defaults__ or ())]
        for value in (*values, *around.nonlocals.values(), *around.globals.values()):
            is_many = isinstance(value, tuple | list | set | frozenset | dict)
            members: Iterable[Any] = value if is_many else [value]
            yield from (x for x in members if isinstance(x, Real) and not isinstance(x, bool))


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
