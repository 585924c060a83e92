"""Between the user's code and the tracer, each operator is passed, expanded or refused."""

import random
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from symcat.errors import SymcatError
from symcat.ir.budget import checkpoint
from symcat.torch.operators import TABLE
from symcat.torch.operators.table import LIBRARY, RANDOM
from symcat.torch.places import place

aten = torch.ops.aten

COPY, APART = "copy_.default", "symcat.apart.default"  # the steps that are no rows of the table
PLACEMENT = ("layout", "device", "pin_memory", "memory_format", "non_blocking")
_QUESTIONS = ("prim::", "aten::sym_", "aten::is_", "aten::size", "aten::dim", "profiler::")
ON_VALUES = (
    "It reads a tensor's value into Python, as `if`, .item() and .tolist() do, so no one trace "
    "stands for all values. Keep it a tensor, and choose with torch.where."
)

# It gives its first argument, provided that the other two have no entry in common.
LIBRARY.define("apart(Tensor value, Tensor written, Tensor read) -> Tensor")
torch.library.register_fake("symcat::apart", lambda x, *_: torch.empty_like(x), lib=LIBRARY)


def name_of(operator: Any) -> str:
    """Its key in the table. One that changes a tensor's shape in place has its view's."""
    name = str(operator).removeprefix("aten.")
    return name.replace("_.", ".") if torch.Tag.inplace_view in operator.tags else name


@cache
def _functional(operator: Any) -> Any:
    """The operator that returns what this one writes into an argument, if there is one."""

    def signature(overload: Any) -> list[tuple[str, str]]:
        own = overload._schema.arguments
        return [
            (x.name, str(x.type))
            for x in own
            if not x.is_out and x.name not in ("dtype", *PLACEMENT)
        ]

    name = operator.overloadpacket.__name__
    name = name.replace("__i", "__") if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(torch.ops.aten, name, None)
    overloads = (getattr(packet, x) for x in packet.overloads()) if packet else ()
    pure = (x for x in overloads if not x._schema.is_mutable)
    return next((x for x in pure if signature(x) == signature(operator)), None)


def _memory(x: Any) -> int:
    return int(x.untyped_storage()._cdata)


def _is_same_view(x: Any, y: Any) -> bool:
    own, other = ((*z.shape, *z.stride(), z.storage_offset()) for z in (x, y))
    return len(own) == len(other) and statically_known_true(sym_eq(own, other))


def _unshared(operator: Any, result: Any, args: Any) -> Any:
    """A decomposition may give a view where its operator gives a copy."""
    if operator.is_view or operator._schema.is_mutable:
        return result
    given = {_memory(x) for x in tree_leaves(args) if isinstance(x, FakeTensor)}
    return tree_map_only(FakeTensor, lambda y: y.clone() if _memory(y) in given else y, result)


def _generators() -> Any:
    """The states of Python's and NumPy's own sources of random numbers."""
    _, keys, *rest = np.random.get_state()
    return random.getstate(), np.asarray(keys).tobytes(), rest


class Expanding(TorchDispatchMode):
    """Lets only the table's operators and `copy_` through to the tracer, and notes their places."""

    def __init__(self) -> None:
        super().__init__()
        self._open: list[Any] = []
        self._held: dict[int, Any] = {}  # views of the code's own tensors, by their memory
        self._generators = _generators()
        self.refusal: SymcatError | None = None  # kept, since the user's code may swallow it

    def refused(self, why: str, what: Any = None) -> SymcatError:
        error = SymcatError(f"Cannot trace {what or self._open[0]} at {place()}. {why}")
        self.refusal = self.refusal or error
        return self.refusal

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        if operator.name().startswith(_QUESTIONS):
            return operator(*args, **options)
        checkpoint()
        if not self._open and _generators() != self._generators:
            raise self.refused(RANDOM, f"the code before {operator}")
        self._open.append(operator)
        try:
            with self:
                if operator is aten.copy_.default:
                    args = (args[0], self._writable(args[0], args[1], [args[1]]))
                elif name_of(operator) not in (*TABLE, APART):
                    return self._expanded(operator, args, options)
            return self._recorded(operator, args, options)
        finally:
            self._open.pop()

    def _recorded(self, operator: Any, args: Any, options: Mapping[str, Any]) -> Any:
        result = operator(*args, **options)
        if operator.is_view and not isinstance(args[0], FakeTensor):
            self._held.update((_memory(x), x) for x in tree_leaves(result))
        where = f"{self._open[0]} at {place()}"
        for node in reversed(get_proxy_mode().tracer.graph.nodes):
            if "place" in node.meta:
                break
            node.meta["place"] = where
        return result

    def _writable(self, target: Any, value: Any, operands: Any) -> Any:
        """The value that is to be written. A kernel may read an entry that it has just written."""
        if not isinstance(target, FakeTensor) or _memory(target) in self._held:
            raise self.refused(
                "It writes to a tensor that outlives the call. Make that tensor within the code, "
                "or pass it as an argument."
            )
        for x in (x for x in tree_leaves(operands) if isinstance(x, FakeTensor)):
            if _memory(x) == _memory(target) and not _is_same_view(x, target):
                value = torch.ops.symcat.apart(value, target, x)
        return value

    def _expanded(self, operator: Any, args: Any, options: Mapping[str, Any]) -> Any:
        if operator is aten._local_scalar_dense.default:
            if (known := getattr(args[0], "constant", args[0])) is None:
                raise self.refused(ON_VALUES)
            with _disable_current_modes():
                return known.item()
        if operator is aten.lift_fresh.default:
            return args[0].clone()
        if operator.namespace not in ("aten", "prims"):
            raise self.refused(
                "It is a custom kernel, whose code cannot be read. Check a version of it that is "
                "written in PyTorch's own operators."
            )
        is_random = torch.Tag.nondeterministic_seeded in operator.tags
        if operator not in self._open[:-1] and torch.Tag.inplace_view not in operator.tags:
            if operator.namespace == "prims":
                return operator.impl_aten(*args, **options)
            if operator._schema.is_mutable and not is_random and (pure := _functional(operator)):
                return self._assigned(operator, pure, args, options)
            if (result := operator.decompose(*args, **options)) is not NotImplemented:
                return result
            formula = decomposition_table.get(operator)
            if formula and (result := formula(*args, **options)) is not NotImplemented:
                return _unshared(operator, result, args)
        tags = {tag for x in self._open for tag in x.tags}
        if torch.Tag.nondeterministic_seeded in tags:
            raise self.refused(RANDOM)
        if torch.Tag.data_dependent_output in tags:
            raise self.refused(ON_VALUES)
        subject = "It" if operator is self._open[0] else f"It needs {operator}, which"
        raise self.refused(
            f"{subject} is not supported. Write it with other operators; the manual's page on "
            "PyTorch lists the families that are."
        )

    def _assigned(self, operator: Any, pure: Any, args: Any, options: Mapping[str, Any]) -> Any:
        outs = [x.name for x in operator._schema.arguments if x.is_out]
        given = {name: x for name, x in options.items() if name not in outs}
        targets = [options[name] for name in outs] or args[:1]
        pairs = zip(targets, tree_leaves(pure(*args, **given)), strict=True)
        written = [x.copy_(self._writable(x, y, (args, given))) for x, y in pairs]
        return written[0] if len(written) == 1 else tuple(written)
