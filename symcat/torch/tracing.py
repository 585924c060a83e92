"""Running PyTorch's tracer at symbolic sizes, and keeping the steps that it records."""

import builtins
import contextlib
import itertools
import logging
import math
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest import mock

import sympy as sp
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import DimDynamic, GuardOnDataDependentSymNode, ShapeEnv
from torch.utils._pytree import tree_leaves, tree_map

from symcat.errors import SymcatError
from symcat.ir.index import Letter
from symcat.torch.composites import Composites
from symcat.torch.expanding import ON_VALUES, PLACEMENT, Expanding, name_of
from symcat.torch.places import described
from symcat.torch.regions import Bound, Sizes
from symcat.torch.symbols import Translation

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_LOCK = threading.RLock()  # the tracer sets flags of the whole process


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
    """A size is `...` where it depends on the data."""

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


def _square_root(x: Any, plain: Callable[[Any], float] = math.sqrt) -> Any:
    """`math.sqrt` asks for a float, which would fix the size that attention scales by."""
    return torch.sym_sqrt(x) if isinstance(x, _SYMBOLIC) and x >= 0 else plain(x)


def _length(x: Any, plain: Callable[[Any], int] = len, fake: Any = FakeTensor) -> Any:
    """`len` asks for an int, which would fix the size of a batch."""
    return x.shape[0] if type(x) is fake and x.ndim else plain(x)


@contextlib.contextmanager
def _restoring_modules() -> Iterator[None]:
    """A module's cache would be left with the tracer's tensors, and its statistics changed."""
    before: dict[Any, list[tuple[dict[str, Any], dict[str, Any]]]] = {}
    thread = threading.current_thread()

    def note(module: Any, arguments: Any) -> None:
        if module not in before and threading.current_thread() is thread:
            own = (
                x
                for name, x in vars(module).items()
                if isinstance(x, dict) and name != "_parameters"
            )
            tables = [vars(module), *own]
            before[module] = [(table, table.copy()) for table in tables]
            buffers = module._buffers.items()
            module._buffers.update({name: x.clone() for name, x in buffers if x is not None})

    try:
        with torch.nn.modules.module.register_module_forward_pre_hook(note):
            yield
    finally:
        for table, old in itertools.chain(*before.values()):
            table.clear()
            table.update(old)


@contextlib.contextmanager
def plain_kernels() -> Iterator[None]:
    """Without fused kernels or warnings, and with modules put back as they were afterwards."""
    with (
        _LOCK,
        _restoring_modules(),
        torch.inference_mode(False),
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
    shapes, mode = ShapeEnv(duck_shape=False), Expanding()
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
        mock.patch.object(builtins, "len", _length),
        mock.patch.object(logging.getLogger(FakeTensorMode.__module__), "disabled", True),
        torch.enable_grad(),
        fake,
        enable_python_dispatcher(),
        Composites(mode.refused),
    ):
        # The inputs are symbolic already, and the tracer's own mode would make new symbols.
        module = make_fx(run, _error_on_data_dependent_ops=False)(make({**sizes, **own}))
    if mode.refusal:
        raise mode.refusal
    for error in tree_leaves(outcome):
        if isinstance(error, GuardOnDataDependentSymNode):
            raise SymcatError(f"Cannot trace the code after {described(error):.160}. {ON_VALUES}")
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
            return number(reader.expression(x.node.expr)) if reader.knows(x.node.expr) else ...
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
            options = {k: plain(x) for k, x in node.kwargs.items() if k not in PLACEMENT}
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
