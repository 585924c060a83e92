"""Losses given by a formula, with the inverse that Theorem 1 asks for found and checked."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import sympy as sp

from symcat.categories.descent.loss import Componentwise
from symcat.categories.para import Para
from symcat.categories.parametrised import declared_ports
from symcat.categories.spaces import Space
from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import expression
from symcat.frontend.sympy.binding import FunctionFamily
from symcat.frontend.sympy.callbacks import applied
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import as_symbol, function_of
from symcat.frontend.sympy.writer import Writer
from symcat.frontend.tensors.declaring import declared
from symcat.ir.budget import Budget
from symcat.ir.builder import Builder
from symcat.ir.derivative import reverse
from symcat.ir.program import Program, rewritten
from symcat.ir.terms import ONE, Compare, Entry, Given, Term
from symcat.ir.variables import Label, Opaque
from symcat.nn.inversion import affine_inverses, suggestions
from symcat.prover.statements import abridged
from symcat.prover.trusted.exact.evaluation import Evaluation, Point
from symcat.prover.trusted.exact.numbers import NoValue, Value
from symcat.prover.trusted.exact.standins import StandIns
from symcat.prover.verification import verify

_LENS_FORM = (
    "To train with it anyway, use the lens form, which needs no inverse: "
    "GradientDescent(step, Loss.without_inverse(expr, x, y)).lens(f)."
)
_SOLVE_AGAIN = "It must give the y at which ∂e/∂x(x, y) = g. Leave it out to have it found."
_WORK = 200_000


class Loss(Componentwise, FunctionFamily):
    """The error e(x, y) of a prediction x against a target y, summed over all entries.

    Gradient descent is a functor when y ↦ ∂e/∂x(x, y) is invertible. The inverse is found, or
    given as a function `lambda x, g: ...` or as an expression in x and one new symbol for the
    slope. Either way the prover checks it in both directions.

    If x and y are tensors with axes, the error spans a wire's last axes, and is summed over others.

    >>> import sympy as sp
    >>> x, y = sp.symbols("x y")
    >>> Loss(sp.log(sp.cosh(x - y)), x, y).formulas[2]
    x - atanh(g)
    """

    def __init__(self, expr: Any, x: Any, y: Any, inverse: Any = None, *, name: str = "e") -> None:
        error = _error(expr, x, y)
        slope = _slope(error)
        if error.inputs[0].shape:
            title, candidates = "this loss", _spanning_inverses(slope, inverse)
        else:
            title, candidates = expr, _scalar_inverses(expr, inverse, as_symbol(x), as_symbol(y))
        if inverse is None:
            found = _found(title, slope, (program for _, program in candidates))
        else:
            value, found = next(candidates)
            if fault := _fault(slope, found):
                collision = _collision(slope)
                raise SymcatError(
                    f"{value} is not the inverse of ∂e/∂x for {title}: {fault}. "
                    + (f"None exists: {collision}. {_LENS_FORM}" if collision else _SOLVE_AGAIN)
                )
        super().__init__(str(name), error, slope, found)

    @classmethod
    def _of(cls, name: str, *fields: Any) -> Loss:
        """From the fields of `Componentwise`, unchecked."""
        loss = object.__new__(cls)
        Componentwise.__init__(loss, str(name), *fields)
        return loss

    @classmethod
    def without_inverse(cls, expr: Any, x: Any, y: Any, *, name: str = "e") -> Loss:
        """Any differentiable error. It trains through `GradientDescent.lens`.

        >>> import sympy as sp
        >>> x, y = sp.symbols("x y")
        >>> Loss.without_inverse(sp.Abs(x - y), x, y, name="absolute")
        absolute
        """
        error = _error(expr, x, y)
        return cls._of(name, error, _slope(error), None)

    @classmethod
    def opaque(cls, name: str) -> Loss:
        """Any smooth error whose slope is invertible. A verdict lists that as an assumption.

        >>> Loss.opaque("e").formulas
        (e(x, y), ∂₁e(x, y), e_inv(x, g))
        """
        x, y, g = sp.symbols("x y g")
        e, scalars = sp.Function(str(name)), ((), ())
        inverse = function_of(
            Opaque(f"{name}_inv", scalars, inverts=Opaque(e.name, scalars, (), e))
        )
        error = _error(e(x, y), x, y)
        return cls._of(name, error, _slope(error), _formula(inverse(x, g), x, g, "r", "request"))

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        """The error, its slope ∂e/∂x, and the inverse of the slope if there is one."""
        programs = (self.error_program, self.slope_program, self.inverse_program)
        return tuple(Writer(x, inline=True).value(x.outputs[0]) for x in programs if x)

    def functions_as(self, other: Any) -> dict[Any, Any]:
        """What this loss's opaque functions become when `subs` binds it to another."""
        inverse = self.inverse_program.functions if self.inverse_program else ()
        if not (len(inverse) == 1 and inverse[0].inverts):
            raise SymcatError(f"subs can replace a Loss.opaque, but not {self}.")
        if not (isinstance(other, Loss) and other.inverse_program):
            raise SymcatError(
                f"{self} stands for an entrywise loss with an inverse, not {other!r}."
            )
        programs = {inverse[0].inverts: other.error_program, inverse[0]: other.inverse_program}
        return {
            function_of(function): _as_lambda(program) for function, program in programs.items()
        }


def _as_lambda(program: Program) -> sp.Lambda:
    writer = Writer(program, inline=True)
    return sp.Lambda(tuple(map(writer.symbol, program.inputs)), writer.value(program.outputs[0]))


def _formula(expr: Any, x: Any, y: Any, name: str, label: Label) -> Program:
    """An expression in x and y as a program. An error is a scalar, and the others are like x."""
    ports, builder = declared_ports(input=[x, y]), Builder()
    result = Reader(builder, ports).define(expr, name, label, own := ports[as_symbol(x)])
    if result.shape and not own.shape:
        raise SymcatError(f"A loss is a formula for one entry, but {expr} is an array.")
    if result.shape != (wanted := () if label == "error" else own.shape):
        raise SymcatError(
            f"A loss's {'error' if label == 'error' else 'inverse'} must be in {Space((wanted,))}, "
            f"not in {Space.of([result])}." + " Sum it, or take its mean." * (label == "error")
        )
    return builder.build(list(ports.values()), [result])


def componentwise(
    name: str,
    error: sp.Expr,
    x: sp.Symbol,
    y: sp.Symbol,
    slope: sp.Expr,
    inverse: tuple[sp.Symbol, sp.Expr],
    interval: tuple[float, float] | None = None,
) -> Loss:
    """A loss from three formulas, unchecked, so that importing the package proves nothing."""
    return Loss._of(
        name,
        _error(error, x, y),
        _formula(slope, x, y, "de", "adjoint"),
        _formula(inverse[1], x, inverse[0], "r", "request"),
        interval,
    )


def _error(expr: Any, x: Any, y: Any) -> Program:
    if not all(isinstance(as_symbol(own), sp.Symbol | sp.IndexedBase) for own in (x, y)):
        raise SymcatError(
            f"A loss is written in two plain symbols or declared tensors, not in {x!r} and {y!r}."
        )
    prediction, target = (Space.of([var]) for var in declared_ports(input=[x, y]).values())
    if prediction != target or any(target.ranges):
        raise SymcatError(
            f"A loss compares reals of one shape, not {prediction} with {target}. For labels, "
            "write it for a one-hot target: fit takes integers in place of that. For other "
            "data, make the error the network's output and the data an input, and train on "
            "losses.dot with targets of 1."
        )
    return _formula(expr, x, y, "e", "error")


def _slope(error: Program) -> Program:
    """∂e/∂x as a program. It is undefined at kinks, but drops the domains of logarithms in e."""
    builder = Builder()
    (value,) = builder.inline(error, error.inputs)
    seeds = [(value, builder.define("one", (), ONE))]
    slope = builder.build(error.inputs, reverse(builder, seeds, error.inputs[:1]))

    def plain(term: Term) -> Term:
        match term:
            case Given(Compare(">", _, _), body):
                return body
            case Entry(var, _) if var is seeds[0][1]:
                return ONE
        return term

    return replace(slope, steps=rewritten(slope.steps, plain)).giving(slope.outputs)


def _slope_symbol(expr: Any, inverse: Any, x: sp.Symbol, y: sp.Symbol) -> sp.Symbol:
    """The symbol that stands for the slope in the inverse."""
    taken = expression(expr).free_symbols | {x, y}
    if inverse is None or callable(inverse):
        names = ("g" * k for k in itertools.count(1))
        return sp.Symbol(next(name for name in names if name not in {s.name for s in taken}))
    new = expression(inverse, "The inverse").free_symbols - taken
    if len(new) > 1:
        raise SymcatError(
            f"The inverse has several new symbols, {sorted(map(str, new))}, so which is the slope "
            "is unclear. Give it as a function: inverse=lambda x, g: ..."
        )
    return new.pop() if new else y


def _scalar_inverses(expr: Any, inverse: Any, x: Any, y: Any) -> Iterator[tuple[Any, Program]]:
    """The inverse that was given, or else guesses at one. Each comes with its name for errors."""
    g = _slope_symbol(expr, inverse, x, y)
    if inverse is not None:
        value = applied(inverse, x, g) if callable(inverse) else expression(inverse)
        yield value, _formula(value, x, g, "r", "request")
    for value in suggestions(expression(expr), x, y, g):
        with suppress(SymcatError):
            yield value, _formula(value, x, g, "r", "request")


def _spanning_inverses(slope: Program, inverse: Any) -> Iterator[tuple[Any, Program]]:
    if inverse is None:
        yield from (("", program) for program in affine_inverses(slope))
    elif callable(inverse):
        x, g = (declared(sp.Dummy(name), slope.inputs[0].shape, None) for name in "xg")
        yield "That", _formula(inverse(x, g), x, g, "r", "request")
    else:
        raise SymcatError("Give the inverse as a function of tensors: inverse=lambda x, g: ...")


def _found(expr: Any, slope: Program, candidates: Iterable[Program]) -> Program:
    for inverse in candidates:
        with suppress(SymcatError):
            if not _fault(slope, inverse):
                return inverse
    if collision := _collision(slope):
        raise SymcatError(f"∂e/∂x has no inverse for {expr}: {collision}. {_LENS_FORM}")
    raise SymcatError(
        f"No inverse of ∂e/∂x was found for {expr}. If you know the y at which ∂e/∂x(x, y) = g, "
        f"pass it as inverse=lambda x, g: ... {_LENS_FORM}"
    )


def _fault(slope: Program, inverse: Program) -> str | None:
    """Why two maps are not shown to undo each other in their second argument, if they are not."""
    for first, second, wanted in ((slope, inverse, "y"), (inverse, slope, "g")):
        builder, (x, other) = Builder(), first.inputs
        there_and_back = builder.inline(second, [x, *builder.inline(first, [x, other])])
        sides = (builder.build(first.inputs, outputs) for outputs in (there_and_back, [other]))
        verdict = verify(*(Para.box("side", side) for side in sides), budget=_WORK)
        if witness := verdict.counterexample:
            at = abridged([f"{symbol} = {value}" for symbol, value in witness.point.items()], 8)
            return f"at {at}, going there and back gives {witness.lhs} in place of {wanted}"
        if not verdict:
            return f"the prover could not confirm it ({verdict.reason})"
    # Both verdicts hold only on the inverse's domain, which may omit a slope that two targets give.
    return _collision(slope, inverse)


def _collision(slope: Program, inverse: Program | None = None) -> str | None:
    """Two targets with one slope, in words, if a small search finds them.

    Predictions at which an `inverse` is nowhere defined are left to the verdicts' conditions.
    """
    values = [Fraction(k) for k in (0, 1, 2, 3, -1, -2, -3, "1/2", "-1/2", 10, 20, 1000, 2000)]
    for x in () if slope.functions or slope.inputs[0].shape else values[:8]:
        if inverse and all(_value(inverse, x, g) is None for g in values):
            continue
        seen: dict[Fraction, Fraction] = {}
        for y in values:
            if isinstance(g := _value(slope, x, y), Fraction) and seen.setdefault(g, y) != y:
                given = "".join(f", with {constant} = 1" for constant in slope.constants)
                return f"at x = {x}, the targets {seen[g]} and {y} both give the slope {g}{given}"
    return None


def _value(program: Program, *arguments: Fraction) -> Value | None:
    """A formula's exact value with all its constants 1, or None where it is undefined."""
    given = dict(zip(program.inputs, arguments, strict=True))
    sizes, functions = dict.fromkeys(program.sizes, 1), StandIns(0, 2, frozenset())
    point = Point(sizes, functions, lambda var, at: given.get(var, Fraction(1)))
    try:
        return Evaluation(program, point, Budget(_WORK)).entry(program.outputs[0], ())
    except NoValue:
        return None
