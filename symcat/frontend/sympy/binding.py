"""Giving values to a program's sizes, constants and opaque functions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy.core.function import UndefinedFunction

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Computed, expression, unnamed
from symcat.frontend.sympy.declarations import check_size, check_value
from symcat.frontend.sympy.derivative import scalar_program
from symcat.frontend.sympy.folding import Folder
from symcat.frontend.sympy.numerals import given_letter, read_index, write_index
from symcat.frontend.sympy.partials import differentiated
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.symbols import as_symbol, function_of
from symcat.frontend.sympy.tables import is_long, tabulated
from symcat.ir.builder import Builder, copy
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Letter, Shape, at_axes
from symcat.ir.program import Equation, Program, Scan, Step
from symcat.ir.terms import Call, Entry, Slice, Term, inlined, own_entry, substitute
from symcat.ir.variables import Opaque, Var


class FunctionFamily(ABC):
    """Opaque functions that are bound together, as an opaque loss's error and inverse are."""

    @abstractmethod
    def functions_as(self, value: Any) -> dict[Any, Any]:
        """What each of the functions becomes when the family is bound to this value."""


class Binding:
    """A simultaneous substitution. Keys that a program does not mention are ignored."""

    def __init__(self, values: Mapping[Any, Any]) -> None:
        self._sizes: dict[Letter, Index] = {}
        self._constants: dict[sp.Basic, Any] = {}
        self._functions: dict[Any, Any] = {}
        self._formulas: dict[tuple[Opaque, tuple[int, ...]], tuple[tuple[Var, ...], Term]] = {}
        for key, value in values.items():
            key = as_symbol(key)
            if isinstance(key, FunctionFamily):
                self._functions |= key.functions_as(value)
            elif isinstance(key, UndefinedFunction):
                if not callable(value):
                    raise SymcatError(f"{key} is a function, so it needs one, not {value!r}.")
                if (base := differentiated(key)[0]) is not key:
                    raise SymcatError(f"{key} is a derivative. Bind the function {base} itself.")
                self._functions[key] = value
            elif isinstance(key, sp.Symbol) and key.is_integer:
                self._sizes[given_letter(key)] = _size(key, value)
            elif isinstance(key, sp.Symbol | sp.IndexedBase):
                self._constants[key] = _constant(key, value)
            else:
                raise SymcatError(f"subs binds symbols and functions, not {key!r}.")

    def size(self, size: Index) -> Index:
        return size.substitute(self._sizes)

    def shape(self, shape: Shape) -> Shape:
        return tuple(map(self.size, shape))

    def label(self, size: Any) -> Any:
        """A size as a morphism's name shows it."""
        index = read_index(size, {}, Facts()) if isinstance(size, sp.Basic) else None
        return size if index is None else write_index(self.size(index))

    def program(self, program: Program) -> Program:
        builder = Builder()
        keys = [*self._constants, *self._functions, *(size.symbol for size in self._sizes)]
        own = [*(size.symbol for size in program.sizes), *map(function_of, program.functions)]
        for thing in (thing for thing in own if thing not in keys):
            if any(key.name == thing.name for key in keys):
                raise SymcatError(
                    f"The {thing.name} given to subs is not the morphism's own {thing.name}: their "
                    "assumptions differ. Pass the one that it was built with."
                )
        for premise in program.premises:
            if Facts().entails(-self.size(premise) - 1):
                raise SymcatError(
                    f"These sizes leave a wire empty: {premise + 1} would be "
                    f"{self.size(premise + 1)}, but must be at least 1."
                )
        builder.require(map(self.size, program.premises))
        builder.note(program.roundings)
        renamed: dict[Var, Var] = {}
        for var in (*program.inputs, *program.constants, *program.definitions):
            below = var.below and self.size(var.below)
            renamed[var] = replace(copy(var, renamed, self.shape(var.shape)), below=below)
        values = {
            renamed[var]: self._value(builder, var, renamed[var])
            for var in program.constants
            if self._key(var) is not None
        }

        def bind(term: Term) -> Term:
            match term:
                case Entry(var, indices) if var in values:
                    return substitute(values[var][1], at_axes(indices))
                case Slice(var, indices) if var in values:
                    return Slice(values[var][0], indices)
                case Call():
                    return self._call(term)
            return term

        def bound(step: Step) -> Step:
            if isinstance(step, Scan):
                return replace(step, steps=self.size(step.steps), body=tuple(map(bound, step.body)))
            body = substitute(step.body, {}, renamed)
            if values or self._functions or self._sizes:
                body = folder.definition(renamed[step.var], body)
            return Equation(renamed[step.var], body)

        folder = Folder(bind, self.size)
        builder.steps += map(bound, program.steps)
        outputs = [renamed[var] for var in program.outputs]
        outputs = [values[var][0] if var in values else var for var in outputs]
        result = builder.build([renamed[var] for var in program.inputs], outputs)
        _check_no_port(program, result)
        return result

    def _key(self, constant: Var) -> sp.Basic | None:
        for key in self._constants:
            is_array = isinstance(key, sp.IndexedBase)
            if key.name == constant.name and is_array == bool(constant.shape):
                if not constant.shape and key != constant.symbol:
                    raise SymcatError(
                        f"The symbol {key} given to subs is not the morphism's own {key}: their "
                        "assumptions differ. Pass the symbol that it was built with."
                    )
                return key
        return None

    def _value(self, builder: Builder, old: Var, new: Var) -> tuple[Var, Term]:
        """A constant's value as a variable, and as the formula for its entries."""
        if old.below is not None:
            raise SymcatError(
                f"subs cannot bind the integers {old.name}. Index with the numbers themselves, or "
                f"pass them to a model as constants={{{old.name}: ...}}."
            )
        value = self._constants[self._key(old)]
        check_value(old.symbol, value)  # an array's key may have been declared otherwise
        if is_long(value):
            shape = tuple(map(Index.of, value.shape))
            var = builder.define(old.name, shape, tabulated(value, builder))
        else:
            var = Reader(builder, {}).define(value if old.shape else unnamed(value), old.name)
        if var.shape != new.shape:
            raise SymcatError(f"{old.name} has the shape {new.shape}, but its value {var.shape}.")
        return var, own_entry(var) if is_long(value) else builder.build((), [var]).definition(var)

    def _call(self, call: Call) -> Term:
        if function_of(call.function) not in self._functions:
            if (loss := call.function.inverts) and function_of(loss) in self._functions:
                raise SymcatError(
                    f"Binding the function {loss.name} alone would leave its inverse behind. Bind "
                    "the opaque loss itself to another, as in subs({loss: losses.quadratic})."
                )
            shapes = tuple(map(self.shape, call.function.arguments))
            resized = replace(
                call.function, arguments=shapes, shape=self.shape(call.function.shape)
            )
            return Call(resized, call.arguments, call.indices, call.partials)
        ports, formula = self._formula(call.function, tuple(k for k, _ in call.partials))
        arguments = dict(zip(ports, call.arguments, strict=True))
        folder = Folder(lambda t: arguments.get(t.var, t) if isinstance(t, Entry) else t)
        return folder.term(formula)

    def _formula(self, function: Opaque, partials: tuple[int, ...]) -> tuple[tuple[Var, ...], Term]:
        """A bound function's derivative, as one term in variables for its arguments."""
        if (function, partials) not in self._formulas:
            if function.shape or any(function.arguments):
                raise SymcatError(
                    f"{function.name} acts on arrays, so subs cannot bind it. "
                    "Compose the concrete morphism in its place."
                )
            value = self._functions[function_of(function)]
            program = scalar_program(value, len(function.arguments), partials)
            formulas: dict[Var, Term] = {}
            for inner, body in program.definitions.items():
                formulas[inner] = inlined(body, formulas)
            formula = inlined(own_entry(program.outputs[0]), formulas)
            self._formulas[function, partials] = program.inputs, formula
        return self._formulas[function, partials]


def _size(key: sp.Symbol, value: Any) -> Index:
    size = read_index(expression(value, f"The value of {key}"), {}, Facts())
    least = given_letter(key).least
    if size is None or (least is not None and not Facts().entails(size - least)):
        bound = "" if least is None else f" of at least {least}"
        raise SymcatError(f"{key} must be an integer{bound}, so it cannot be {value}.")
    check_size(key, size)
    return size


def _constant(key: sp.Basic, value: Any) -> Any:
    is_array = isinstance(key, sp.IndexedBase)
    if is_array and is_long(value):
        return value
    if is_array and not isinstance(value, sp.Basic | sp.MatrixBase | Computed):
        rows = value.tolist() if hasattr(value, "tolist") else value
        value = sp.ImmutableDenseNDimArray(_nested(rows, key))
    result = expression(value, f"The value of {key}")
    check_value(key, result)
    return result


def _nested(rows: Any, key: sp.Basic) -> Any:
    if isinstance(rows, list | tuple):
        return [_nested(row, key) for row in rows]
    return expression(rows, f"An entry of {key}")


def _check_no_port(before: Program, after: Program) -> None:
    """Refuse a value that mentions a port: typed it would be the port, but bound it is constant."""
    ports = {var.symbol for var in before.inputs} - {None}
    if not ports:
        return
    new, old = (
        {x.symbol for x in program.constants} | {x.symbol for x in program.sizes}
        for program in (after, before)
    )
    if clash := (new - old) & ports:
        raise SymcatError(
            f"A value given to subs mentions {min(clash, key=str)}, which is a parameter, input or "
            "target. Values are constant: write the morphism with it, or use another symbol."
        )
