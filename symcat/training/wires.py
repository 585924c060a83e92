"""The arrays that callers pass: each is checked here before any back end sees it."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symcat.compiler.backend import NpArray, shape_of
from symcat.errors import SymcatError
from symcat.frontend.sympy.symbols import as_symbol
from symcat.ir.index import Index
from symcat.ir.variables import Var

_ADD_STATE = (
    "Training and saving need the optimiser's state too. To start that afresh, pass "
    "model.named(model.init()) | model.named(weights)."
)


@dataclass(frozen=True)
class Argument:
    """What a caller passed for one port, and what to call it in an error."""

    value: Any
    port: Var
    what: str

    def array(self, dtype: np.dtype[Any]) -> NpArray:
        """One value, as compiled code reads it."""
        return converted(self._in_range(self.checked(self._numbers())), dtype)

    def as_labels(self, leading: int) -> "Argument":
        """The argument of a port for integers, if it lacks just the last axis of its own."""
        *shape, classes = self.port.shape or (Index.of(1),)
        rank = self.value.ndim if hasattr(self.value, "ndim") else self._numbers().ndim
        if int(classes) < 2 or rank != leading + len(shape) or self.port.below is not None:
            return self
        return replace(self, port=Var(self.port.name, tuple(shape), "target", below=classes))

    def native(self) -> Any:
        """A back end's own array. One that is being traced has no numbers to check."""
        if self.port.below is not None:
            with contextlib.suppress(TypeError):
                self._in_range(np.asarray(self.value))
        return self.checked(self.value)

    def checked(self, array: NpArray) -> NpArray:
        shape = shape_of(self.port)
        if (shape, array.shape, self.port.port) == ((1,), (), "target"):
            array = array[None]
        if self._real(array).shape != shape:
            raise SymcatError(f"{self.what} has the shape {array.shape}, but must have {shape}.")
        return array

    def rows(self) -> NpArray:
        """One value for each example, not copied if it is an array already."""
        array, shape = self._real(self._numbers()), shape_of(self.port)
        array = array[:, None] if (shape, array.ndim) == ((1,), 1) else array
        if not array.ndim or array.shape[1:] != shape:
            wanted = f"(N, {', '.join(map(str, shape))})" if shape else "(N,)"
            hint = ""
            if self.port.port == "target" and array.ndim == len(shape) == 1:
                one_hot = f"numpy.eye({shape[0]})[labels]"
                hint = f" For labels, use softmax_cross_entropy, or pass {one_hot}."
            raise SymcatError(
                f"{self.what} has the shape {array.shape}, but N examples have {wanted}.{hint}"
            )
        return self._in_range(array)

    def _in_range(self, array: NpArray) -> NpArray:
        if self.port.below is None or not array.size:
            return array
        below = int(self.port.below)

        def is_label(x: NpArray) -> NpArray:
            return (x >= 0) & (x < below) & (x == np.floor(x) if x.dtype.kind == "f" else True)

        if (position := _first_wrong(array, is_label)) is not None:
            raise SymcatError(
                f"{self.what} holds {array[position]}{f' at {list(position)}' * bool(position)}, "
                f"but {self.port} takes the integers from 0 to {below - 1}. Check the labels, or "
                "give the wire a larger range."
            )
        return array

    def _numbers(self) -> NpArray:
        if np.ma.is_masked(self.value):
            raise SymcatError(f"{self.what} has masked entries. Fill them in, or leave them out.")
        if self.value is None:
            raise SymcatError(f"{self.what} is missing. Its shape is {shape_of(self.port)}.")
        try:
            array = np.asarray(_detached(self.value))
            if array.dtype == object and not any(isinstance(x, str | None) for x in array.flat):
                return array.astype(float)
        except (TypeError, ValueError, OverflowError, RuntimeError) as error:
            raise SymcatError(f"{self.what} is no array of numbers: {error!s:.200}") from error
        return array

    def _real(self, array: NpArray) -> NpArray:
        if array.dtype.kind in "cOSUTMm" or array.dtype.names:
            raise SymcatError(f"{self.what} must hold real numbers, not {array.dtype}.")
        return array


def _detached(value: Any) -> Any:
    """PyTorch hands NumPy no tensor that it tracks gradients of, or that is on a GPU."""
    if isinstance(value, list | tuple) and value and hasattr(value[0], "requires_grad"):
        return [*map(_detached, value)]
    return value.detach().cpu() if hasattr(value, "requires_grad") else value


def parameters(values: Any, ports: Mapping[str, Var], *, needs_state: bool) -> list[Argument]:
    """Parameters from a tuple or a dict. Unless it is needed, the state may be left out."""
    weights = {name: var for name, var in ports.items() if var.about is None}
    if not isinstance(values, Mapping):
        is_short = isinstance(values, tuple | list) and len(values) == len(weights) < len(ports)
        if is_short and needs_state:
            raise SymcatError(f"params has the weights alone. {_ADD_STATE}")
        return listed(values, list((weights if is_short else ports).values()), "params")
    given = {str(as_symbol(key)): value for key, value in values.items()}
    names = ", ".join([*ports][:12]) + ", ..." * (len(ports) > 12) or "none"
    if strangers := [name for name in given if name not in ports]:
        raise SymcatError(f"params has {strangers[0]!r:.60}, but this model's are: {names}.")
    own = weights if not needs_state and given.keys() <= weights.keys() else ports
    if missing := [name for name in own if name not in given]:
        advice = f"This model's are: {names}." if missing[0] in weights else _ADD_STATE
        raise SymcatError(f"params has no {missing[0]!r}. {advice}")
    return [Argument(given[name], var, f"params[{name!r}]") for name, var in own.items()]


def unpacked(value: Any, ports: Sequence[Var], what: str) -> list[Argument]:
    """One wire is passed bare, and several as a tuple."""
    if len(ports) == 1:
        return [Argument(value, ports[0], what)]
    return listed(() if value is None else value, ports, what)


def listed(values: Any, ports: Sequence[Var], what: str) -> list[Argument]:
    """Values that are always passed as a tuple."""
    if not isinstance(values, tuple | list) or len(values) != len(ports):
        found = len(values) if isinstance(values, tuple | list) else type(values).__name__
        shapes = ", ".join(str(shape_of(port)) for port in ports[:8]) + ", ..." * (len(ports) > 8)
        raise SymcatError(
            f"{what} must be a tuple of {len(ports)} array(s), not {found}. "
            f"Their shapes are: {shapes or 'none'}."
        )
    return [
        Argument(value, port, f"{what}[{n}] ({port.name})")
        for n, (value, port) in enumerate(zip(values, ports, strict=True))
    ]


def packed(arrays: Sequence[Any]) -> Any:
    """Results as callers get them: bare for one wire, and numbers for scalar wires."""
    values = tuple(array if array.shape else array[()] for array in arrays)
    return values[0] if len(values) == 1 else values


def converted(array: NpArray, dtype: np.dtype[Any]) -> NpArray:
    """The array as compiled code reads it, copied only if it must be."""
    with np.errstate(over="ignore"):
        return np.require(array, dtype, ["C", "A"])


def examples(wires: Sequence[Argument]) -> list[NpArray]:
    """Arrays with the same number of examples along their first axes."""
    if not wires:
        raise SymcatError("This morphism has no wire to carry examples. Call I or U directly.")
    arrays = [wire.rows() for wire in wires]
    for wire, array in zip(wires, arrays, strict=True):
        if len(array) != len(arrays[0]):
            raise SymcatError(
                f"{wires[0].what} has {len(arrays[0])} examples but {wire.what} has {len(array)}. "
                "Each needs one row for each example."
            )
    return arrays


def first_fault(array: NpArray, dtype: Any = None) -> tuple[int, ...] | None:
    """The position of the first number that is not finite, or would not be as a `dtype`."""
    if array.dtype.kind != "f":
        return None
    largest = np.finfo(dtype or array.dtype).max
    if np.can_cast(array.dtype, dtype or array.dtype) and _has_finite_sum(array):
        return None

    def is_finite(x: NpArray) -> Any:
        return (x.max() <= largest and x.min() >= -largest) or abs(x) <= largest

    return _first_wrong(array, is_finite)


def _has_finite_sum(array: NpArray) -> bool:
    """One fast pass, which no NaN or infinity survives."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(np.einsum(array, range(array.ndim), [])))


def _first_wrong(array: NpArray, is_right: Callable[[NpArray], Any]) -> tuple[int, ...] | None:
    """The position of the first entry that fails a test."""
    rows = np.atleast_1d(array)
    block = max(1, 2**17 // max(1, rows[:1].size))  # small enough to stay in the cache
    for first in range(0, len(rows), block):
        if not (right := is_right(rows[first : first + block])).all():
            row, *rest = map(int, np.argwhere(~right)[0])
            return (first + row, *rest)[: array.ndim]
    return None


def finite(array: NpArray, what: str, dtype: Any = None) -> NpArray:
    if (position := first_fault(array, dtype)) is not None:
        place = f" at {list(position)}" if position else ""
        raise SymcatError(
            f"{what} holds {array[position]}{place}. NaN and infinity cannot be trained on or "
            f"saved: every number must be finite in {dtype or array.dtype}."
        )
    return array


def whole(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise SymcatError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
