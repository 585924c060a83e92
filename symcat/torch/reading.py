"""A trace's steps, run on symcat's tensors."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
import torch
from torch.utils._pytree import tree_leaves, tree_map

from symcat.errors import SymcatError
from symcat.frontend.tensors import entrywise
from symcat.frontend.tensors.declaring import resized
from symcat.frontend.tensors.node import Kind, Node, shown
from symcat.frontend.tensors.operands import integer, operand
from symcat.frontend.tensors.tensor import Tensor
from symcat.ir.budget import checkpoint
from symcat.ir.facts import Facts
from symcat.ir.index import Index
from symcat.prover.verification import verify
from symcat.torch.expanding import APART, COPY
from symcat.torch.factored import Factored
from symcat.torch.operators.filling import like
from symcat.torch.operators.table import TABLE, Lens
from symcat.torch.regions import Change
from symcat.torch.tracing import Ref, Step, Type, number

_FEW = 32  # distinct values of a constant, each of which is read as the decimal that was meant
_LIMB = 24  # bits of a mantissa in one table
_ON_SELECTIONS = ("sum.", "mean.", "index_put.", "copy_.", "detach.", "alias.", "_to_copy.")

_signature = cache(inspect.signature)


class _Cell:
    """A tensor that may be assigned to. It holds a value, or the error that a use of it raises."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def get(self) -> Any:
        return self._value

    def put(self, new: Any) -> None:
        self._value = new

    def whole(self) -> Factored:
        """The value of the tensor that owns the memory."""
        return self.get()

    def within(self, whole: Factored) -> Lens:
        """Its entries, if the memory held other values."""
        return Lens(whole, lambda new: new)


class _View(_Cell):
    """It reads its parent again after that has changed, and writes through to it."""

    def __init__(self, parent: _Cell, focus: Callable[[Factored], Lens], lens: Lens) -> None:
        self._parent, self._focus, self._seen, self._lens = parent, focus, parent.get(), lens

    def get(self) -> Any:
        if isinstance(now := self._parent.get(), SymcatError):
            return now
        if now is not self._seen:
            self._seen, self._lens = now, self._focus(now)
        return self._lens.get

    def put(self, new: Any) -> None:
        errors = [x for x in (new, self.get()) if isinstance(x, SymcatError)]
        self._parent.put(errors[0] if errors else self._lens.put(new))

    def whole(self) -> Factored:
        return self._parent.whole()

    def within(self, whole: Factored) -> Lens:
        outer = self._parent.within(whole)
        inner = self._focus(outer.get)
        return Lens(inner.get, lambda new: outer.put(inner.put(new)))


class _Unread(_Cell):
    """A view that could not be read. Assigning to it leaves its parent unknown."""

    def __init__(self, parent: _Cell, error: SymcatError) -> None:
        self._parent, self._value = parent, error

    def put(self, new: Any) -> None:
        self._parent.put(self._value)


def _check_apart(written: _Cell, read: _Cell) -> None:
    marked = written.within(like(written.whole(), 0.0))
    seen = Tensor(read.within(marked.put(like(marked.get, 1.0))).get.node)
    if not verify(seen, 0 * seen):
        raise SymcatError(
            "It may read entries that it writes, and PyTorch does not say in which order. Call "
            "clone() on what it reads."
        )


def resized_steps(steps: Sequence[Step], change: Change) -> list[Step]:
    @cache
    def size(expr: sp.Basic) -> Any:
        return number(resized(expr, change))

    def own(x: Any) -> Any:
        return size(x) if isinstance(x, sp.Basic) else x

    return [tree_map(own, step) for step in steps] if change else list(steps)


class Reading:
    """The value of each step. One that cannot be read is an error only if a result needs it.

    `given` has the values of the inputs, and of any other steps that stand for new variables.
    """

    def __init__(self, steps: Sequence[Step], given: Mapping[int, Node], facts: Facts) -> None:
        self._facts = facts
        self._cells: list[Any] = []
        for k, step in enumerate(steps):
            checkpoint()
            try:
                self._cells.append(_Cell(Factored.of(given[k])) if k in given else self._run(step))
            except SymcatError as error:
                words = re.sub(r"\bnp\.", "torch.", str(error))
                is_known = str(error).startswith("Cannot trace")
                failure = error if is_known else SymcatError(f"Cannot trace {step.place}. {words}")
                self._cells.append(self._failed(step, failure))

    def _failed(self, step: Step, error: SymcatError) -> _Cell:
        if step.operator == COPY:
            (cell := self._cells[step.arguments[0].step]).put(error)
            return cell
        is_view = step.operator != "constant" and _operator(step).is_view
        return _Unread(self._cells[step.arguments[0].step], error) if is_view else _Cell(error)

    def __getitem__(self, ref: Ref) -> Any:
        if isinstance(value := self._cells[ref.step].get(), SymcatError):
            raise value
        return value

    def _run(self, step: Step) -> Any:
        if step.operator == "constant":
            value = Factored.of(_constant(step.arguments[0].tensor))
            return _Cell(self._typed(value, step.types[0]))
        if step.operator == "item":
            whole = self._cells[step.arguments[0].step]
            return whole[step.arguments[1]] if isinstance(whole, list) else whole
        first, *rest = tree_map(
            lambda x: self[x] if isinstance(x, Ref) else _meant(x), step.arguments
        )
        options = {k: self[x] if isinstance(x, Ref) else x for k, x in step.options.items()}
        _check(step, [first, *rest, *options.values()])
        if step.operator == APART:
            _check_apart(*(self._cells[ref.step] for ref in step.arguments[1:]))
            return _Cell(first)
        if step.operator == COPY:
            cell = self._cells[step.arguments[0].step]
            cell.put(self._typed(like(first, rest[0]), step.types[0]))
            return cell
        if (dtype := options.pop("dtype", None)) and _reads_entries(step.operator, first):
            first = first.cast(kind_of(dtype))
        if (row := TABLE.get(step.operator)) is None:
            raise SymcatError(f"It needs {step.operator}, which is not supported.")
        try:
            _signature(row).bind(first, *rest, **options)
        except TypeError as error:
            raise SymcatError(f"These arguments are not supported: {error}.") from None
        found = row(first, *rest, **options)

        def cell_of(k: int | None, value: Any, type_: Type | None) -> _Cell:
            if value is None or type_ is None:
                why = "One of its results is a kernel's workspace, which cannot be read."
                return _Cell(SymcatError(f"Cannot trace {step.place}. {why}"))
            if not isinstance(value, Lens):
                return _Cell(self._typed(value, type_) if isinstance(value, Factored) else value)

            def focus(x: Factored) -> Lens:
                return row(x, *rest, **options) if k is None else row(x, *rest, **options)[k]

            self._typed(value.get, type_)
            return _View(self._cells[step.arguments[0].step], focus, value)

        if isinstance(found, Lens) or not isinstance(found, list | tuple):
            return cell_of(None, found, step.types[0])
        return [cell_of(k, *pair) for k, pair in enumerate(zip(found, step.types, strict=True))]

    def _typed(self, x: Factored, type_: Type | None) -> Factored:
        node = x.node
        if not self._facts.known <= node.facts.known:
            x = x.holding(replace(node, facts=node.facts.plus(*self._facts.known)))
        return _conformed(x, type_)


def _operator(step: Step) -> Any:
    *space, name, overload = step.operator.split(".")
    return getattr(getattr(getattr(torch.ops, *space or ["aten"]), name), overload)


def _meant(x: Any) -> Any:
    """A kernel may pass on the single that it made of a short decimal, such as a norm's eps."""
    is_single = isinstance(x, float) and abs(x) < 1e38 and np.float32(float(f"{x:.3g}")).item() == x
    return float(f"{x:.3g}") if is_single else x


def _reads_entries(operator: str, first: Any) -> bool:
    return isinstance(first, Factored) and not (operator.startswith("new_") or "_like." in operator)


def _check(step: Step, arguments: Sequence[Any]) -> None:
    """Only some rows understand a selection by a mask, and only a solve understands factors."""
    recorded = tree_leaves([*step.arguments, *step.options.values()])
    if any(x is ... for x in recorded):
        raise SymcatError("The length of x[mask] depends on the data. Count with mask.sum().")
    name, tags = step.operator.partition(".")[0], _operator(step).tags
    pairs = zip(recorded, tree_leaves(arguments), strict=True)
    for value in (x for ref, x in pairs if isinstance(ref, Ref)):
        if not isinstance(value, Factored):
            if name not in ("linalg_lu_solve", "detach"):
                raise SymcatError("The factors of a matrix can be read only by a solve.")
        elif value.flags and not (
            torch.Tag.pointwise in tags or step.operator.startswith(_ON_SELECTIONS)
        ):
            raise SymcatError(
                "The length of x[mask] depends on the data, so it takes only entrywise arithmetic, "
                "sum, mean and assignment through the same mask. Use torch.where(mask, x, 0)."
            )


def kind_of(dtype: torch.dtype) -> Kind:
    if dtype.is_complex:
        raise SymcatError("Complex numbers are not supported. Keep real and imaginary parts apart.")
    return "bool" if dtype == torch.bool else "float" if dtype.is_floating_point else "int"


def _conformed(x: Factored, type_: Type | None) -> Factored:
    """A row's result in the type that PyTorch gives it, and checked against PyTorch's shape."""
    assert type_ is not None
    x = x.cast(kind_of(type_.dtype))
    if x.node.kind == "int" and type_.dtype.itemsize < 4:
        below = x.node.var.below
        if below is None or not x.node.facts.entails(torch.iinfo(type_.dtype).max + 1 - below):
            raise SymcatError(f"Arithmetic in {type_.dtype} wraps round. Use torch.int64.")
    sizes = [Index() if n is ... else integer(n, "A size") for n in type_.shape]
    gaps = (a - b for a, b, n in zip(sizes, x.shape, type_.shape, strict=False) if n is not ...)
    is_selected = ... in type_.shape
    if (
        len(sizes) != x.rank
        or is_selected != bool(x.flags)
        or not all(map(x.node.facts.entails_zero, gaps))
    ):
        raise SymcatError(
            f"PyTorch gives it the shape {type_.shape}, which is not known to be {shown(x.shape)}. "
            "Check it at fixed sizes."
        )
    return x


def _constant(tensor: torch.Tensor) -> Node:
    """A tensor that is no argument. Many different floats are taken exactly, bit for bit."""
    kind_of(tensor.dtype)
    is_short = tensor.dtype.is_floating_point and tensor.dtype.itemsize < 4
    array = (tensor.float() if is_short else tensor).detach().cpu().numpy()
    if array.dtype.kind != "f" or len(np.unique(array)) <= _FEW or not np.isfinite(array).all():
        return operand(array)
    rest, exponents = np.frexp(array.astype(float))
    total = operand(0.0)
    for limb in range(1, 4):
        rest, digits = np.modf(rest * 2**_LIMB)
        if digits.any():
            part = entrywise.ufunc("divide", digits.astype(int), 2 ** (_LIMB * limb))
            total = entrywise.ufunc("add", total, part)
    return entrywise.ufunc("multiply", total, entrywise.ufunc("power", 2.0, exponents))
