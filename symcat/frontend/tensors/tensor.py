"""What users hold: a tensor, which speaks NumPy's protocols and can be assigned to.

A view knows its parent. It reads the parent again after that has changed, and writes through to
it. Whether a reshape is a view depends on NumPy's memory, so after an assignment to either of the
two, the other refuses to be read.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from numpy.lib.mixins import NDArrayOperatorsMixin

from symcat.errors import SymcatError
from symcat.frontend.sympy.arrays import Array, Computed
from symcat.frontend.sympy.nodes import free_in
from symcat.frontend.sympy.numerals import write_index
from symcat.frontend.sympy.writer import Writer
from symcat.frontend.tensors import entrywise, fusion, indexing, joins, linear, reductions, views
from symcat.frontend.tensors.entrywise import unsupported
from symcat.frontend.tensors.functions import ARRAYS, COPIES, PERHAPS_VIEWS, VIEWS, called
from symcat.frontend.tensors.indexing import Mask
from symcat.frontend.tensors.node import Node, shown, written
from symcat.frontend.tensors.operands import Held, axes_of, finite, operand
from symcat.frontend.tensors.selection import NoSuchMethod, Selection
from symcat.frontend.tensors.views import View
from symcat.ir.index import axes
from symcat.ir.program import Program
from symcat.ir.variables import Var
from symcat.presentation import Typeset

_METHODS = """all any argmax argmin clip cumprod cumsum diagonal dot max mean min prod ravel repeat
    squeeze std sum swapaxes take trace var"""
_IN_SYMPY = {np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul}
_IN_SYMPY |= {np.divide: operator.truediv, np.power: operator.pow}


class Tensor(NDArrayOperatorsMixin, Held, Typeset):
    """An array of symbolic shape, on which NumPy code runs as written. `tensor` declares one.

    >>> import numpy as np, symcat as sc
    >>> m, n = sc.sizes("m n")
    >>> X, w = sc.tensor("X", m, n), sc.tensor("w", n)
    >>> np.tanh(X @ w).shape, (X @ w)[0].shape
    ((m,), ())
    """

    _op_priority = 1000.0  # so that SymPy leaves `symbol * tensor` to the tensor
    _iterable = False

    def __init__(self, node: Node, parent: Tensor | None = None, view: View | None = None) -> None:
        # NumPy's scalars are immutable, so none shares its entry with a view.
        parent = parent if parent is not None and parent._is_array else None
        self._node: Node | None = node
        self._origin = node
        self._parent, self._view = parent, view
        self._seen = parent._value() if parent is not None else None
        self._is_array: bool = bool(node.rank) or parent is not None

    @classmethod
    def _array(cls, node: Node) -> Tensor:
        """A tensor that stands for an array, and not a scalar, even if it has no axes."""
        result = cls(node)
        result._is_array = True
        return result

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_":
            raise SymcatError(f"A tensor's {name} cannot be set. Use x[...] = value, or reshape.")
        super().__setattr__(name, value)

    def _value(self) -> Node:
        if self._parent is not None and (now := self._parent._value()) is not self._seen:
            self._node, self._seen = self._view.of(now) if self._view else None, now
        if self._node is None:
            raise SymcatError(
                "This tensor and a reshape of it may share their entries in NumPy, and one was "
                "assigned to, so the other's value is unknown. Call .copy() on the reshape."
            )
        return self._node

    def _write(self, new: Node | None) -> None:
        parent, view = self._parent, self._view
        if view and not view.is_writable:
            raise SymcatError("NumPy makes this view read-only. Call .copy() on it first.")
        if parent is not None and view and new:
            parent._write(indexing.assigned(parent._value(), view, new))
            self._seen = parent._value()
        elif parent is not None:
            parent._write(None)
            self._parent = self._view = None
        self._node = new

    def _declared(self) -> Var | None:
        return self._origin.var if self._origin.body is None else None

    @classmethod
    def _program(cls, values: Sequence[Computed]) -> Program:
        return fusion.program([finite(value, "A result") for value in values])

    def _has_name(self) -> bool:
        return self._value().is_named

    @property
    def shape(self) -> tuple[Any, ...]:
        """The sizes of the axes: integers, or SymPy expressions where they are symbolic."""
        return tuple(int(n) if n.is_constant else write_index(n) for n in self._value().shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._value().rank

    @property
    def size(self) -> Any:
        """The number of entries."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """float64 for reals, whatever the precision that they are later computed in."""
        return np.dtype(self._value().kind)

    @property
    def T(self) -> Tensor:
        """The transpose."""
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        """The transpose of the last two axes."""
        return self.__array_function__(np.matrix_transpose, (), (self,), {})

    def named(self, name: str) -> Tensor:
        """The same value, with an equation under this name. That changes only how it is shown."""
        if not isinstance(name, str) or not name:
            raise SymcatError(f'A name is text, as in named("Z"), not {name!r:.60}.')
        copy = entrywise.copied(self)
        return Tensor(replace(copy, var=replace(copy.var, name=name), is_named=True))

    def map(self, function: Any) -> Tensor:
        """A function of one SymPy expression, such as a `sympy.Function`, at each entry."""
        return Tensor(entrywise.mapped(self, function))

    def transpose(self, *axes: Any) -> Tensor:
        """As in NumPy."""
        order = axes[0] if len(axes) == 1 else axes or None
        return self.__array_function__(np.transpose, (), (self, order), {})

    def reshape(self, *shape: Any, **options: Any) -> Tensor:
        """As in NumPy. A symbolic axis splits if its size is a product."""
        sizes = shape[0] if len(shape) == 1 else shape
        return self.__array_function__(np.reshape, (), (self, sizes), options)

    def flatten(self) -> Tensor:
        """As in NumPy."""
        return Tensor(joins.ravel(self))

    def copy(self) -> Tensor:
        """The same value, which assignments to this one leave alone."""
        return (Tensor._array if self._is_array else Tensor)(entrywise.copied(self))

    def astype(self, dtype: Any, *, copy: bool = True) -> Tensor:
        """As in NumPy, but reals cannot become integers."""
        node = entrywise.astype(self, dtype)
        return Tensor._array(node) if copy and self._is_array else Tensor(node, self)

    def fill(self, value: Any) -> None:
        """As in NumPy."""
        self[...] = value

    def __copy__(self) -> Tensor:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.copy()

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS.split():
            return lambda *arguments, **options: self.__array_function__(
                getattr(np, name), (), (self, *arguments), options
            )
        if name[0] != "_" and hasattr(np.ndarray, name):
            raise NoSuchMethod(str(unsupported(f"The array's {name}")))
        raise AttributeError(f"A tensor has no attribute {name!r}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_METHODS.split()]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        name, options = f"np.{function.__name__}", dict(options)
        if (out := options.pop("out", None)) is not None:
            return _into(out, self.__array_function__(function, types, arguments, options), name)
        if function in (np.shape, np.ndim, np.size):
            return _measure(function, *arguments, **options)
        if function is np.asarray and isinstance(arguments[0], Tensor) and len(arguments) == 1:
            return arguments[0].astype(options["dtype"], copy=False) if options else arguments[0]
        if function is np.diag and operand(arguments[0]).rank == 2:
            function, options = np.diagonal, {"offset": options["k"]} if "k" in options else {}
        first = arguments[0] if arguments and isinstance(arguments[0], Tensor) else None
        if function in VIEWS and first is not None:
            found = called(name, VIEWS[function], (first._value(), *arguments[1:]), options)
            return [*map(first._viewed, found)] if isinstance(found, list) else first._viewed(found)
        if function in PERHAPS_VIEWS:
            return Tensor(called(name, PERHAPS_VIEWS[function], arguments, options), first)
        if function in COPIES:
            found = called(name, COPIES[function], arguments, options)
            if isinstance(found, tuple):
                return type(found)(*map(Tensor, found))
            if function in ARRAYS:
                return Tensor._array(found)
            return Tensor(found, _aliased(function, arguments, found))
        if function in _WRITING and first is not None:
            return first._write(called(name, _WRITING[function], arguments, options))
        is_constant = all(x._is_constant() for x in arguments if isinstance(x, Tensor))
        if is_constant and first is not None and function not in _IN_PLACE:
            return function(*map(_read_only, arguments), **options)
        raise unsupported(name)

    def _viewed(self, view: View) -> Tensor:
        return Tensor(view.of(self._value()), self, view)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        title = f"np.{(name := entrywise.name_of(ufunc))}"
        if any(isinstance(x, Selection) for x in inputs):
            return NotImplemented
        (out, *_), flags = options.pop("out", (None,)), options.pop("where", True)
        if method == "at" and name in ("add", "subtract") and isinstance(inputs[0], Tensor):
            x, value = inputs[0]._value(), inputs[2]
            value = entrywise.ufunc("negative", value) if name == "subtract" else value
            if isinstance(view := indexing.located(x, inputs[1]), Mask):
                raise SymcatError(f"{title}.at takes no mask here. Use x[mask] += value.")
            return inputs[0]._write(indexing.added_at(x, view, value))
        if method == "at" and not isinstance(inputs[0], Tensor):
            return _into(inputs[0], self, f"{title}.at")
        folds = {"reduce": reductions.REDUCE, "accumulate": reductions.ACCUMULATE}.get(method, {})
        if name in folds and flags is True:
            given = {key: x for key, x in options.items() if x is not None or key == "axis"}
            result = called(f"{title}.{method}", folds[name], inputs, {"axis": 0, **given})
        elif method not in ("__call__", "outer") or (flags is not True and out is None):
            raise unsupported(
                f"{title}.{method}" if flags is True else f"{title} with where= alone"
            )
        elif options.keys() - {"dtype"}:
            raise unsupported(f"{title} with {min(options.keys() - {'dtype'})}=")
        elif ufunc in _IN_SYMPY and not self.ndim and any(map(_has_free_index, inputs)):
            return _IN_SYMPY[ufunc](*map(sp.sympify, inputs))
        else:
            nodes = list(inputs)
            if options.get("dtype") is not None:
                nodes = [entrywise.astype(x, options["dtype"]) for x in nodes]
            if method == "outer":
                x, rank = operand(nodes[0]), operand(nodes[1]).rank
                nodes[0] = views.expand_dims(x, tuple(range(-rank, 0))).of(x)
            result = linear.matmul(*nodes) if name == "matmul" else entrywise.ufunc(name, *nodes)
        if flags is not True:
            result = entrywise.where(flags, result, out)
        # NumPy's scalars are immutable, so `s += 1` makes a new one.
        is_scalar = isinstance(out, Tensor) and not out._is_array
        is_rebound = out is None or (out is inputs[0] and is_scalar)
        return Tensor(result) if is_rebound else _into(out, Tensor(result), title)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, sp.Basic) and not _is_size(part) for part in parts):
            if len(parts) != self.ndim or not all(isinstance(x, sp.Basic | int) for x in parts):
                raise SymcatError(
                    f"SymPy's indices give one entry, so a tensor of shape {self.shape} needs "
                    f"{self.ndim} of them. Write the other axes with symcat.array."
                )
            ends = zip(parts, self.shape, strict=True)
            return self._sympy_()[*(k + n if isinstance(k, int) and k < 0 else k for k, n in ends)]
        if isinstance(view := indexing.located(self._value(), key), Mask):
            return Selection(self._value(), view, Tensor)
        # A scalar indexes as a plain integer does, and any array makes a copy.
        is_gather = any(x.rank for x in view.sources) or any(map(_is_array, parts))
        is_copy = is_gather or not (view.shape or any(part is ... for part in parts))
        return Tensor(view.of(self._value())) if is_copy else self._viewed(view)

    def __setitem__(self, key: Any, value: Any) -> None:
        x = self._value()
        if not isinstance(place := indexing.located(x, key), Mask):
            # `x[1:] += 1` has already written through the view that it now assigns.
            if not (isinstance(value, Tensor) and value._parent is self and value._view == place):
                self._write(indexing.assigned(x, place, value))
        elif isinstance(value, Selection):
            new = indexing.stored(value.values(x, place), x, x.shape)
            self._write(entrywise.where(place.spread(x), new, x))
        else:
            self._write(indexing.assigned_where(x, place, value))

    def __len__(self) -> int:
        if not self.ndim or not isinstance(self.shape[0], int):
            raise SymcatError(
                f"A tensor of shape {self.shape} has no length that Python can count or loop over. "
                "Use x.shape[0] for the size, and work on the whole axis at once or with scan."
            )
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[k] for k in range(len(self)))

    def __bool__(self) -> bool:
        if self._is_constant():
            return bool(np.asarray(self))
        raise SymcatError(
            "A tensor has no value yet, so `if`, `and`, `or` and Python's max cannot test it. "
            "Use np.where(condition, x, y), np.maximum, & and |."
        )

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """The numbers of a tensor that holds no symbol, as when its code is run on real arrays."""
        if not self._is_constant():
            raise SymcatError(
                "A tensor holds symbols, so it cannot become a number or a NumPy array, or index "
                "or be stored in one. Use x.copy() for np.array(x), np.stack for a list, and "
                "np.zeros_like, symcat.zeros or symcat.eye for an array to work in."
            )
        value = self._sympy_()
        entries = np.array(value.tolist() if self.ndim else value, object)
        return np.vectorize(lambda x: float(x.doit()))(entries).astype(dtype or self.dtype)

    def _is_constant(self) -> bool:
        program = fusion.program([self._value()])
        return not (program.constants or program.sizes or program.functions)

    def _sympy_(self) -> Any:
        """The closed form, in which only named tensors stay shared."""
        x = written(self._value())
        if x.absent:
            values, gone = (Tensor(y)._sympy_() for y in (replace(x, absent=None), x.absent))
            at = [sp.Symbol(f"i_{k}", integer=True) for k in range(x.rank)]
            value, flag = (y[*at] if at else y for y in (values, gone))
            entry = sp.Piecewise((value, sp.Eq(flag, 0)), (-sp.oo, True), evaluate=False)
            ranges = (sp.Tuple(i, 0, n - 1) for i, n in zip(at, self.shape, strict=True))
            return Array(entry, *ranges) if at else entry
        steps = (node for node in fusion.ancestors([x]) if node.var.label == "value")
        named = [node.var for node in steps if node.is_named and node.rank]
        program = fusion.program([x])
        writer, (var,) = Writer(program, inline=True, named=named), program.outputs
        return writer.value(var) if var in program.definitions else writer.symbol(var)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        if self._node is None:
            return "<tensor that shares its entries with one that changed>"
        x = self._value()
        name = f" {x.var.name}" if x.body is None or x.is_named else ""
        kind = {"float": "", "bool": ", of truths", "int": ", of integers"}[x.kind]
        below = f" below {x.var.below}" if x.kind == "int" and x.var.below else ""
        return f"<tensor{name} of shape {shown(x.shape)}{kind}{below}>"


def _aliased(function: Any, arguments: Any, result: Node) -> Tensor | None:
    """The argument that NumPy hands back or views, where there is nothing to compute."""
    if not (result.rank and result.body and not result.body.height):
        return None
    if function is np.einsum and len(arguments) == 2:
        return arguments[1]
    return arguments[0] if function is np.linalg.matrix_power and arguments[1:] != (-1,) else None


def _read_only(value: Any) -> Any:
    """A constant tensor as an array. A write to that, or to a view of it, would miss the tensor."""
    if isinstance(value, Tensor):
        value = np.asarray(value)
        value.flags.writeable = False
    return value


def _measure(function: Any, a: Tensor, axis: Any = None) -> Any:
    if function is not np.size:
        return getattr(a, function.__name__)
    return math.prod(a.shape[k] for k in axes_of(axis, a.ndim))


def _into(out: Any, value: Tensor, operation: str) -> Any:
    if isinstance(out, Tensor):
        out._write(indexing.assigned(x := out._value(), View(x.shape, axes(x.rank)), value))
    elif value._is_constant() and not operation.endswith(".at"):
        out[...] = np.asarray(value)
    else:
        raise SymcatError(
            f"{operation} cannot write a tensor into a NumPy array, as `+=` does too. Start from "
            "np.zeros_like(x) or symcat.zeros(...) in place of np.zeros."
        )
    return out


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (isinstance(value, Tensor) and value._is_array)


def _is_size(value: sp.Basic) -> bool:
    return not value.has(sp.Indexed) and all(x.is_integer and x.is_positive for x in free_in(value))


def _has_free_index(value: Any) -> bool:
    """Whether it is an entry at some index that a Sum or an array is yet to bind."""
    if not isinstance(value, sp.Basic):
        return False
    used = {x for entry in value.atoms(sp.Indexed) for i in entry.indices for x in free_in(i)}
    return not all(map(_is_size, used & free_in(value)))


def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> Node:
    return indexing.assigned(x := operand(arr), indexing.along_axis(x, indices, axis), values)


def _fill_diagonal(a: Any, val: Any) -> Node:
    if (x := operand(a)).rank != 2:
        raise SymcatError("np.fill_diagonal takes a matrix.")
    return indexing.assigned(x, views.diagonal(x), val)


# These give the new value of their first argument.
_WRITING: dict[Any, Callable[..., Node]] = {
    np.put_along_axis: _put_along_axis,
    np.fill_diagonal: _fill_diagonal,
}
# These write too, so they cannot be left to NumPy even on constants.
_IN_PLACE = (np.copyto, np.place, np.put, np.putmask)
