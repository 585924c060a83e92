"""Derivatives of undefined functions, as other undefined functions.

A prime marks the derivative of a function of one number. Otherwise ∂₂g is the derivative of g in
its second argument, and ∂₂[i]g that in entry i of it.

>>> g, (a, b) = sp.Function("g"), sp.symbols("a b")
>>> partial_derivative(g, 0)(a), partial_derivative(g, 0)(a, b), partial_derivative(g, 1, 0)(a, b)
(g'(a), ∂₁g(a, b), ∂₁∂₂g(a, b))
"""

import itertools
from typing import Any

import sympy as sp
from sympy.printing.pretty.stringpict import prettyForm

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def partial_derivative(function: Any, *positions: int) -> Any:
    """An undefined function's derivative in the arguments at some positions, counted from 0."""
    base, earlier = differentiated(function)
    partials = tuple(sorted(earlier + positions))
    name = "".join(map(_sign, partials)) + base.name
    # The printers are given as attributes, since SymPy pickles those and not a base class.
    return sp.Function(
        name if any(partials) else base.name + "'" * len(partials),
        derivative_of=base,
        partials=partials,
        _sympystr=_sympystr,
        _latex=_latex,
        _pretty=_pretty,
    )


def differentiated(function: Any) -> tuple[Any, tuple[int, ...]]:
    """The function that this one is a derivative of, and the positions."""
    return getattr(function, "derivative_of", function), getattr(function, "partials", ())


def _sign(position: int) -> str:
    return "∂" + str(position + 1).translate(_LOWERED)


def _parts(call: Any, printer: Any) -> tuple[list[tuple[int, list[str]]], Any]:
    """Each partial's position and printed indices, and the call that is differentiated."""
    base, partials = differentiated(call.func)
    shapes = base.opaque.arguments if hasattr(base, "opaque") else ()
    ranks = [len(shapes[k]) if k < len(shapes) else 0 for k in partials]
    cut = max(0, len(call.args) - sum(ranks))
    indices = (str(printer._print(index)) for index in call.args[cut:])
    slots = [(k, [*itertools.islice(indices, n)]) for k, n in zip(partials, ranks, strict=True)]
    return slots, base(*call.args[:cut])


def _is_ordinary(call: Any) -> bool:
    return len(call.args) == 1 and not any(call.partials)


def _signs(slots: list[tuple[int, list[str]]]) -> str:
    return "".join(_sign(k) + f"[{', '.join(at)}]" * bool(at) for k, at in slots)


def _sympystr(call: Any, printer: Any) -> str:
    if _is_ordinary(call):
        return printer._print_Function(call)
    slots, inner = _parts(call, printer)
    return _signs(slots) + printer._print(inner)


def _latex(call: Any, printer: Any, exp: str | None = None) -> str:
    if _is_ordinary(call):
        head = f"{{{printer._print(call.derivative_of)}}}" + "'" * len(call.partials)
        text = rf"{head}{{\left({printer._print(call.args[0])} \right)}}"
    else:
        slots, inner = _parts(call, printer)
        signs = (rf"\partial_{{{','.join([str(k + 1), *at])}}} " for k, at in slots)
        text = "".join(signs) + printer._print(inner)
    return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


def _pretty(call: Any, printer: Any) -> Any:
    if _is_ordinary(call):
        return printer._print_Function(call)
    slots, inner = _parts(call, printer)
    signs = _signs(slots)
    if not printer._use_unicode:
        signs = signs.translate(str.maketrans("∂₀₁₂₃₄₅₆₇₈₉", "D0123456789")) + " "
    # It binds as a product does, so that a power of it gets brackets.
    return prettyForm(*printer._print(inner).left(signs), binding=prettyForm.MUL)
