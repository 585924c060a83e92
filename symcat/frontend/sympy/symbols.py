"""The users' symbols: declaring variables for them, and keeping their names apart."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Computed
from symcat.frontend.sympy.extensions import Label
from symcat.frontend.sympy.numerals import read_size, write_index
from symcat.ir.index import Index
from symcat.ir.program import Program
from symcat.ir.variables import Constant, Opaque, Port, Var

UNBOUNDED = Index.of(2**62)  # the length of an array that was given no shape


def declare(symbol: Any, port: Port, rank: int | None = None) -> Var:
    """The variable for a Symbol, a tensor or an IndexedBase. With `rank`, that needs no shape."""
    kind = Constant if port == "constant" else Var
    if isinstance(symbol, Computed) and (own := symbol._declared()):
        return kind(own.name, own.shape, port, own.symbol, below=own.below, initial=own.initial)
    if isinstance(symbol, Label):
        return kind(symbol.name, (), port, symbol.plain, below=read_size(symbol.below))
    if isinstance(symbol, sp.Symbol):
        return kind(symbol.name, (), port, _real(symbol))
    symbol = as_symbol(symbol)
    if not isinstance(symbol, sp.IndexedBase):
        raise SymcatError(
            f"Each {port} must be a Symbol, an IndexedBase or a tensor from symcat.tensor, "
            f"not {symbol!r}."
        )
    if symbol.shape is not None:
        shape = tuple(map(read_size, symbol.shape))
    elif rank is not None:
        shape = (UNBOUNDED,) * rank
    else:
        raise SymcatError(f'{symbol} has no shape. Write IndexedBase("{symbol}", shape=(n,)).')
    if isinstance(label := symbol.label, Label):
        return kind(symbol.name, shape, port, label.plain, below=read_size(label.below))
    if not isinstance(label, sp.Symbol) or label.assumptions0 != symbol.assumptions0:
        label = sp.Symbol(symbol.name, **symbol.assumptions0)
    return kind(symbol.name, shape, port, _real(label))


def as_symbol(value: Any) -> Any:
    """The Symbol or IndexedBase that a declared tensor or a MatrixSymbol stands for."""
    if isinstance(value, Computed) and (var := value._declared()):
        return symbol_of(var)
    if isinstance(value, sp.MatrixSymbol):
        return sp.IndexedBase(value.name, shape=value.shape)
    return value


def says_more_than_real(assumptions: Mapping[str, bool]) -> bool:
    return not assumptions.items() <= sp.Symbol("_", real=True).assumptions0.items()


def _real(symbol: sp.Symbol) -> sp.Symbol:
    if symbol.is_real is False or not symbol.is_commutative:
        raise SymcatError(f"Symbols stand for real numbers, but {symbol} is declared otherwise.")
    return symbol


def declare_function(function: Any, arity: int) -> Opaque:
    """The opaque function that an undefined SymPy function stands for."""
    if hasattr(function, "opaque"):
        return function.opaque
    if says_more_than_real({k: v for k, v in function._kwargs.items() if isinstance(v, bool)}):
        raise SymcatError(
            f"Assumptions on the function {function} cannot be honoured. Leave them out, and "
            f"build the property in: exp({function}(x)) is any positive function."
        )
    return Opaque(function.name, ((),) * arity, (), function)


def function_of(opaque: Opaque) -> Any:
    """The SymPy function for an opaque one; the inverse of `declare_function`."""
    return opaque.symbol or sp.Function(opaque.name, opaque=opaque)


def symbol_of(var: Var, name: str | None = None) -> sp.Basic:
    """A variable as a Symbol or IndexedBase: the user's own, unless it is given another name."""
    label = var.symbol
    if label is None or name not in (None, var.name):
        label = sp.Symbol(name or var.name, **({} if label is None else label.assumptions0))
    if var.below is not None:
        label = Label(label, write_index(var.below))
    if not var.shape:
        return label
    shape = None if UNBOUNDED in var.shape else tuple(map(write_index, var.shape))
    return sp.IndexedBase(label, shape=shape)


def shared_names(program: Program) -> set[str]:
    """The names of constants, sizes and functions, each of which must mean one thing."""
    owners: dict[str, object] = {}
    shared: Iterable[Any] = (*program.constants, *program.sizes, *program.functions)
    for thing in shared:
        is_dummy = isinstance(thing.symbol, sp.Dummy)
        if not is_dummy and owners.setdefault(thing.name, thing) != thing:
            raise SymcatError(
                f"Two different symbols are both named {thing.name}: they differ in their "
                "assumptions, shapes or arguments. Use one symbol, or rename one."
            )
    return set(owners)


def names(program: Program, *, intermediates: bool = False) -> dict[Var, str]:
    """A distinct name for each input, constant and mask, and if asked for each equation.

    The user's names come first. One that is taken gets a number: `W`, `W_2`, `W_3`. An optimiser's
    state follows its weight: `m_W_2`.
    """
    taken = shared_names(program)
    chosen = {var: var.name for var in program.constants}
    numbers: dict[str, itertools.count[int]] = {}

    def give(wishes: Mapping[Var, str]) -> None:
        for var, wish in wishes.items():
            name = wish
            while name in taken:
                name = f"{wish}_{next(numbers.setdefault(wish, itertools.count(2)))}"
            taken.add(chosen.setdefault(var, name))

    state = {var: var.about for var in program.inputs if var.about is not None}
    ports = sorted(program.inputs, key=lambda var: (var.symbol is None, var.port == "target"))
    for var in ports:
        if var.name not in taken and var not in state:
            give({var: var.name})
    give({var: var.name for var in ports if var not in chosen and var not in state})
    for var, own in state.items():
        give({var: var.name.removesuffix(own.name) + chosen.get(own, own.name)})
    others = (*program.noise, *(program.definitions if intermediates else ()))
    give({var: var.name for var in others})
    return chosen
