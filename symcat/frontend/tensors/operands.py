"""What NumPy's functions are given, as nodes: tensors, numbers, arrays and SymPy expressions."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Computed, expression
from symcat.frontend.sympy.floats import read_number
from symcat.frontend.sympy.numerals import read_index
from symcat.frontend.sympy.reader import Reader
from symcat.frontend.sympy.tables import tabulated
from symcat.frontend.tensors.node import Kind, Node, adopted, defined, made, masked, written
from symcat.ir.builder import Builder
from symcat.ir.facts import Facts
from symcat.ir.index import Index, Shape
from symcat.ir.terms import Term, count

_KINDS: dict[str, Kind] = {"b": "bool", "i": "int", "u": "int", "f": "float"}


class Held(Computed):
    """What holds a node, which may be another after an assignment."""

    @abstractmethod
    def _value(self) -> Node: ...


def finite(value: Any, operation: str, *, is_level: bool = False) -> Node:
    """An operand in which no entry is −∞, or else it is undefined in the rare case that one is."""
    if (result := written(operand(value, is_level=is_level))).absent and not result.is_rare:
        raise SymcatError(
            f"{operation} cannot take −∞, which is only a mask. Add to it, scale it by a positive "
            "number, and then take exp, max or maximum; or replace it with np.where."
        )
    return defined(result)


def operand(value: Any, *, is_level: bool = False) -> Node:
    """Any operand. A level is a summand or a threshold, as in `read_number`."""
    if isinstance(value, Node | Held):
        return value if isinstance(value, Node) else value._value()
    if value is -sp.oo:
        value = -math.inf
    if isinstance(value, sp.Basic | sp.MatrixBase) and not isinstance(value, sp.Number):
        return _symbolic(expression(value))
    if isinstance(value, list | tuple) and _has_symbols(value):
        raise SymcatError("A list of tensors or symbols is no array. Join them with np.stack.")
    if isinstance(value, list | tuple | range | np.ndarray | np.generic | bool | float):
        return _array(value, is_level)
    number = expression(value, "An operand of a tensor")
    builder = Builder()
    return _literal((), read_number(number, builder, is_level=is_level).term, builder, number)


def _has_symbols(rows: Sequence[Any]) -> bool:
    return any(
        _has_symbols(x) if isinstance(x, list | tuple) else isinstance(x, Held | sp.Basic)
        for x in rows
    )


def _literal(shape: Shape, body: Term, builder: Builder, like: Any) -> Node:
    kind = _KINDS[like.dtype.kind] if hasattr(like, "dtype") else "int" if like.is_integer else None
    node = made("c", shape, body, (), kind or "float")
    return replace(node, roundings=builder.build((), ()).roundings, is_literal=not shape)


def counted(index: Index) -> Node:
    return replace(made("c", (), count(index), (), "int"), is_literal=True)


def _symbolic(value: sp.Basic) -> Node:
    builder = Builder()
    if (index := read_index(value, {}, Facts())) is not None:
        return counted(index)
    program = builder.build((), [Reader(builder, {}).define(value, "c")])
    (node,) = adopted(program)
    return replace(node, is_literal=not node.shape, bypassed=frozenset(program.constants))


def _array(value: Any, is_level: bool) -> Node:
    if isinstance(value, np.matrix):
        raise SymcatError(
            "An np.matrix makes * a product of matrices, in all that is computed from it, and a "
            "tensor's * is entrywise. Convert it with np.asarray, and multiply matrices with @."
        )
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise SymcatError(f"An operand of a tensor is no array of numbers: {error}") from error
    if array.dtype.kind not in _KINDS or np.ma.is_masked(value):
        raise SymcatError(f"A tensor holds real numbers, so it cannot meet {value!r:.60}.")
    if (gone := np.isneginf(array)).any():
        return masked(_array(np.where(gone, 0, array), is_level), _array(gone, is_level))
    shape, builder = tuple(map(Index.of, array.shape)), Builder()
    return _literal(shape, tabulated(array, builder, is_level=is_level), builder, array)


def integer(value: Any, what: str) -> Index:
    """A whole number, which may be made of sizes."""
    if isinstance(value, Index):
        return value
    is_scalar = isinstance(value, int | np.integer | sp.Basic) and not isinstance(value, bool)
    if is_scalar and (index := read_index(expression(value), {}, Facts())) is not None:
        return index
    raise SymcatError(
        f"{what} must be an integer or be made of sizes, but {value!s:.60} is not. To divide a "
        "size, declare it as a product, such as heads * width."
    )


def whole(value: Any, what: str) -> int:
    if not (index := integer(value, what)).is_constant:
        raise SymcatError(f"{what} must be a number, not {value}.")
    return index.constant


def several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list | sp.Tuple | np.ndarray) else (value,)


def axis_of(value: Any, rank: int) -> int:
    if not -rank <= (number := whole(value, "An axis")) < rank:
        raise SymcatError(f"There is no axis {number} in a tensor with {rank} axes.")
    return number % rank


def axes_of(value: Any, rank: int) -> tuple[int, ...]:
    """The axes that NumPy's `axis` names. None names all."""
    found = tuple(range(rank) if value is None else (axis_of(x, rank) for x in several(value)))
    if len(set(found)) < len(found):
        raise SymcatError(f"An axis is repeated in {value}. Name each once.")
    return found


def kind_of(dtype: Any, otherwise: Kind = "float") -> Kind:
    """Every type of float stands for the reals, and int32 and int64 for the integers."""
    if dtype is None:
        return otherwise
    if (own := np.dtype(dtype)).kind not in _KINDS:
        raise SymcatError(f"A tensor holds reals, integers or truths, not {own}.")
    if _KINDS[own.kind] == "int" and not np.can_cast(np.int32, own):
        raise SymcatError(f"Arithmetic in {own} wraps round, and a tensor's does not. Use int.")
    return _KINDS[own.kind]
