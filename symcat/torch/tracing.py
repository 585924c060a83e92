"""Running PyTorch's tracer at symbolic sizes, and keeping the steps that it records."""

import contextlib
import logging
import math
import sys
import sysconfig
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from unittest import mock

import sympy as sp
import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode, make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, GuardOnDataDependentSymNode, ShapeEnv
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import symcat
from symcat.errors import SymcatError
from symcat.ir.budget import checkpoint
from symcat.ir.index import Letter
from symcat.torch.composites import Composites
from symcat.torch.operators import TABLE
from symcat.torch.operators.table import RANDOM
from symcat.torch.regions import Bound, Sizes
from symcat.torch.symbols import Translation

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_LIBRARIES = [str(Path(str(x.__file__)).parent / " ")[:-1] for x in (torch, symcat)]
_STANDARD, _PACKAGES = map(sysconfig.get_path, ("stdlib", "purelib"))
_LOCK = threading.RLock()  # the tracer sets flags of the whole process
_QUESTIONS = ("prim::", "aten::sym_", "aten::is_", "aten::size", "aten::dim", "profiler::")
_ON_VALUES = (
    "It reads a tensor's value into Python, as `if`, .item() and .tolist() do, so no one trace "
    "stands for all values. Keep it a tensor, and choose with torch.where."
)


@dataclass(frozen=True)
class Ref:
    """The result of an earlier step."""

    step: int


@dataclass(frozen=True, eq=False)
class Fixed:
    """A tensor that the code holds, or made from Python's numbers."""

    tensor: torch.Tensor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and torch.equal(self.tensor, other.tensor)


class Type(NamedTuple):
    """A size is None where it depends on the data."""

    shape: tuple[Any, ...]
    dtype: torch.dtype


class Step(NamedTuple):
    """An operator's use. `operator` may also be "input", "constant" or "item", a result's part."""

    operator: str
    arguments: tuple[Any, ...]
    options: Mapping[str, Any]
    types: tuple[Type | None, ...]  # of its results
    place: str = ""  # the operator that the user called, and where


class Trace(NamedTuple):
    """Steps that are right wherever the `bounds` hold, and what the code gave or raised."""

    steps: tuple[Step, ...]
    results: Any
    bounds: tuple[Bound, ...]


def place_in(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first of these lines that is the user's."""
    for frame, line in frames:
        file = frame.f_code.co_filename
        is_standard = file.startswith(_STANDARD) and not file.startswith(_PACKAGES)
        if not (is_standard or file.startswith((*_LIBRARIES, "<frozen"))):
            return f"{file}, line {line}"
    return "a line of PyTorch's"


def described(error: BaseException) -> str:
    """An exception in one line, with the user's line that raised it."""
    frames = [*traceback.walk_tb(error.__traceback__)][::-1]
    place = place_in([*frames, *traceback.walk_stack(sys._getframe())])
    return f"{type(error).__name__} at {place}: {str(error).strip().partition(chr(10))[0]:.200}"


def name_of(operator: Any) -> str:
    """Its key in the table. One that changes a tensor's shape in place has its view's."""
    name = str(operator).removeprefix("aten.")
    return name.replace("_.", ".") if torch.Tag.inplace_view in operator.tags else name


@cache
def _functional(operator: Any) -> Any:
    """The operator that returns what this one writes into an argument, if there is one."""

    def signature(overload: Any) -> list[tuple[str, str]]:
        own = overload._schema.arguments
        return [(x.name, str(x.type)) for x in own if not x.is_out and x.name not in _PLACEMENT]

    name = operator.overloadpacket.__name__
    name = name.replace("__i", "__") if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(torch.ops.aten, name, None)
    overloads = (getattr(packet, x) for x in packet.overloads()) if packet else ()
    pure = (x for x in overloads if not x._schema.is_mutable)
    return next((x for x in pure if signature(x) == signature(operator)), None)


_PLACEMENT = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking")


class _Expanding(TorchDispatchMode):
    """Lets only the table's operators and `copy_` through to the tracer, and notes their places."""

    def __init__(self) -> None:
        super().__init__()
        self._open: list[Any] = []
        self.refusal: SymcatError | None = None  # kept, since the user's code may swallow it

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        if operator.name().startswith(_QUESTIONS):
            return operator(*args, **options)
        checkpoint()
        self._open.append(operator)
        try:
            if operator is not torch.ops.aten.copy_.default and name_of(operator) not in TABLE:
                with self:
                    return self._expanded(operator, args, options)
            result = operator(*args, **options)
            graph = get_proxy_mode().tracer.graph
            for node in reversed(graph.nodes):
                if "place" in node.meta:
                    break
                node.meta["place"] = self._place()
            return result
        finally:
            self._open.pop()

    def _place(self) -> str:
        return f"{self._open[0]} at {place_in(traceback.walk_stack(sys._getframe()))}"

    def _expanded(self, operator: Any, args: Any, options: Mapping[str, Any]) -> Any:
        if operator is torch.ops.aten._local_scalar_dense.default:
            if (known := getattr(args[0], "constant", args[0])) is None:
                raise self._refused(_ON_VALUES)
            with torch.utils._python_dispatch._disable_current_modes():
                return known.item()
        if operator.namespace not in ("aten", "prims"):
            raise self._refused(
                "It is a custom kernel, whose code cannot be read. Check a version of it that is "
                "written in PyTorch's own operators."
            )
        if operator not in self._open[:-1] and torch.Tag.inplace_view not in operator.tags:
            if operator.namespace == "prims":
                return operator.impl_aten(*args, **options)
            if operator._schema.is_mutable and (pure := _functional(operator)):
                outs = [x.name for x in operator._schema.arguments if x.is_out]
                result = pure(*args, **{k: x for k, x in options.items() if k not in outs})
                targets = [options[name] for name in outs] or args[:1]
                written = [x.copy_(y) for x, y in zip(targets, tree_leaves(result), strict=True)]
                return written[0] if len(written) == 1 else tuple(written)
            for expansion in (operator.decompose, decomposition_table.get(operator)):
                if expansion and (result := expansion(*args, **options)) is not NotImplemented:
                    return result
        tags = {tag for x in self._open for tag in x.tags}
        if torch.Tag.nondeterministic_seeded in tags:
            raise self._refused(RANDOM)
        if torch.Tag.data_dependent_output in tags:
            raise self._refused(_ON_VALUES)
        subject = "It" if operator is self._open[0] else f"It needs {operator}, which"
        raise self._refused(
            f"{subject} is not supported. Write it with other operators; the manual's page on "
            "PyTorch lists the families that are."
        )

    def _refused(self, why: str) -> SymcatError:
        self.refusal = self.refusal or SymcatError(f"Cannot trace {self._place()}. {why}")
        return self.refusal


def _square_root(x: Any, plain: Callable[[Any], float] = math.sqrt) -> Any:
    """`math.sqrt` asks for a float, which would fix the size that attention scales by."""
    return torch.sym_sqrt(x) if isinstance(x, _SYMBOLIC) else plain(x)


@contextlib.contextmanager
def plain_kernels() -> Iterator[None]:
    """Without the fused kernels that PyTorch prefers for some sizes, and without warnings."""
    with (
        _LOCK,
        warnings.catch_warnings(action="ignore"),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
    ):
        yield


def traced(
    make: Callable[[Mapping[Letter, Any]], Sequence[Any]],
    code: Callable[..., Any],
    sizes: Sizes,
) -> Trace:
    """Trace `code` on the tensors and sizes that `make` gives, at symbols with these values.

    The tracer takes a symbol to be at least 2, so a size of 1 stays a number.
    """
    shapes, mode = ShapeEnv(duck_shape=False), _Expanding()
    symbols = {
        letter: shapes.create_symbol(size, ConstantSource(f"n{k}"), DimDynamic.DYNAMIC)
        for k, (letter, size) in enumerate(sizes.items())
        if size > 1
    }
    own = {x: shapes.create_symintnode(symbol, hint=sizes[x]) for x, symbol in symbols.items()}
    # A kernel that was handed a fake tensor's address would crash.
    with torch._functorch.config.patch(fake_tensor_allow_unsafe_data_ptr_access=False):
        fake = FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=True)
    fake.cache_enabled = False  # an entry at symbolic sizes costs more than it saves
    outcome: list[Any] = []

    def run(inputs: Sequence[Any]) -> list[Any]:
        with mode:
            outcome.append(code(*inputs))
        return [x for x in tree_leaves(outcome) if isinstance(x, torch.Tensor)]

    with (
        plain_kernels(),
        mock.patch.object(math, "sqrt", _square_root),
        mock.patch.object(logging.getLogger(FakeTensorMode.__module__), "disabled", True),
        torch.enable_grad(),
        fake,
        enable_python_dispatcher(),
        Composites(),
    ):
        # The inputs are symbolic already, and the tracer's own mode would make new symbols.
        module = make_fx(run, _error_on_data_dependent_ops=False)(make({**sizes, **own}))
    if mode.refusal:
        raise mode.refusal
    for error in tree_leaves(outcome):
        if isinstance(error, GuardOnDataDependentSymNode):
            raise SymcatError(f"Cannot trace the code after {described(error):.160}. {_ON_VALUES}")
    reader = Translation({symbol: x for x, symbol in symbols.items()}, sizes)
    checked = (x for group in shapes.deferred_runtime_asserts.values() for x in group)
    for guard in [*shapes.guards, *checked]:
        if reader.knows(guard.expr):
            reader.guard(guard.expr)
    steps, results = _steps(module, reader)
    found = iter(results)
    own_results = tree_map(lambda x: next(found) if isinstance(x, torch.Tensor) else x, outcome[0])
    return Trace(steps, own_results, tuple(dict.fromkeys(reader.bounds)))


def _steps(module: Any, reader: Translation) -> tuple[tuple[Step, ...], list[Ref]]:
    steps, refs = list[Step](), dict[Node, Ref]()

    def plain(x: Any) -> Any:
        if isinstance(x, Node):
            return refs.get(x) or plain(x.meta["val"])
        if isinstance(x, list | tuple):
            return [*map(plain, x)]
        if isinstance(x, _SYMBOLIC):
            return number(reader.expression(x.node.expr)) if reader.knows(x.node.expr) else None
        return x

    def type_of(x: Any) -> Type | None:
        return Type(tuple(plain([*x.shape])), x.dtype) if isinstance(x, torch.Tensor) else None

    *nodes, output = module.graph.nodes
    for node in nodes:
        value = node.meta.get("val")
        if node.op == "get_attr":
            value = getattr(module, node.target)
            head: tuple[Any, ...] = "constant", (Fixed(value),), {}
        elif not any(isinstance(x, torch.Tensor) for x in tree_leaves(value)):
            continue
        elif node.op == "placeholder":
            head = "input", (), {}
        else:
            name = name_of(node.target) if hasattr(node.target, "tags") else "item"
            options = {k: plain(x) for k, x in node.kwargs.items() if k not in _PLACEMENT[1:]}
            head = name, tuple(plain(node.args)), options
        refs[node] = Ref(len(steps))
        types = tuple(map(type_of, value if isinstance(value, list | tuple) else [value]))
        steps.append(Step(head[0], head[1], head[2], types, node.meta.get("place", "")))
    return tuple(steps), plain(tree_leaves(output.args))


def number(expr: sp.Basic) -> Any:
    """A Python number, unless it holds sizes."""
    if expr.free_symbols:
        return sp.expand(expr) if expr.is_integer else expr
    return int(expr) if expr.is_Integer else expr if expr.is_number else bool(expr)
