"""`to_module`: a model's equations as a PyTorch module, forwards and backwards."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from symcat.categories.parametrised import ports
from symcat.compiler.backend import shape_of
from symcat.compiler.lowering import lowered
from symcat.compiler.python import emitter
from symcat.errors import SymcatError
from symcat.ir.builder import Builder
from symcat.ir.derivative import reverse
from symcat.ir.index import Index
from symcat.ir.mapping import widened
from symcat.ir.program import Program, upstream
from symcat.ir.variables import Var
from symcat.training.model import Model

# The generated code calls these by NumPy's names. Its other functions have the same in PyTorch.
_PRELUDE = """import numpy, torch, types

np = types.SimpleNamespace(**vars(torch))
np.float32 = lambda x: torch.as_tensor(x, dtype={dtype})
np.asarray, np.power = torch.as_tensor, torch.pow
np.where = lambda flags, x, y: torch.where(torch.as_tensor(flags), x, y)
np.zeros = lambda shape, real: real(0).new_zeros(shape)
np.broadcast_to = lambda x, shape: torch.as_tensor(x).expand(shape)
np.einsum = lambda signature, *operands, optimize: torch.einsum(signature, *operands)"""
_SPELLINGS = {
    "logistic": "torch.sigmoid",
    "erf": "torch.erf",
    "softplus": "lambda x: torch.logaddexp(x, real(0))",
}
_METHODS = {
    r"\.transpose\(": ".permute(",
    r"\.max\(": ".amax(",
    r"\.prod\(\((\d+),\)\)": r".prod(\1)",
    r"\.astype\(int\)": ".long()",
}
_DIALECT = emitter.Dialect(
    imports=_PRELUDE,
    helpers={
        "clip": "def clip(i, size):\n    return torch.as_tensor(i).clamp(0, size - 1)",
        "scatter": (
            "def scatter(shape, indices, values):\n"
            "    *places, values = torch.broadcast_tensors(*map(np.asarray, indices), values)\n"
            "    return np.zeros(shape, real).index_put_(tuple(places), values, accumulate=True)"
        ),
    },
    spelling=lambda row: _SPELLINGS[row.printed],
    decorator="",
    store="{array}[{index}] = {value}",
    loop="for {time} in range({steps}):\n{body}",
)


def to_module(model: Model, params: Any, *, constants: Mapping[Any, Any] | None = None) -> Any:
    """A `torch.nn.Module` that computes `model.I` for each example along a first axis.

    Its parameters have the model's names, and its backward pass is the model's reverse derivative.

    >>> import symcat as sc
    >>> model = sc.lambdify(sc.nn.dense(3, 2))
    >>> module = to_module(model, model.init())
    >>> [*module.state_dict()], module(torch.ones(5, 3)).shape
    (['W', 'b'], torch.Size([5, 2]))
    """
    if not isinstance(model, Model):
        raise SymcatError(f"to_module takes what lambdify gives, not {model!r:.60}.")
    runtime, names = model._runtime, model.morphism._names
    if not runtime.inputs:
        raise SymcatError("The model has no input, so there is no first axis to run along.")
    program = runtime.program("I")
    read = upstream(program.steps, program.outputs)  # an optimiser that looks ahead reads its state
    given = model._params(params, needs_state=False)
    weights = [x for x in given if x.port.about is None or x.port in read]
    free = runtime.constants("I", constants)
    inputs = (*(x.port for x in (*weights, *free)), *runtime.inputs)
    module = Equations(replace(program, inputs=inputs), str(model.morphism))
    for x in (*weights, *free):
        value = torch.tensor(x.array(model.dtype))
        module.hold(
            names.get(x.port, x.port.name),
            value,
            is_learned=x.port.port == "parameter" and x.port.about is None,
        )
    return module


class Equations(torch.nn.Module):
    """A program whose inputs are the tensors that this module holds, and then its arguments."""

    def __init__(self, program: Program, label: str) -> None:
        super().__init__()
        self._program, self._label, self._held = program, label, list[str]()

    def extra_repr(self) -> str:
        return self._label

    def hold(self, name: str, value: torch.Tensor, *, is_learned: bool) -> None:
        """A dot in a name nests a module, so that `state_dict` has the name as its key."""
        *path, last = name.split(".")
        owner: Any = self
        try:
            for part in path:
                if part not in owner._modules:
                    owner.add_module(part, torch.nn.Module())
                owner = owner._modules[part]
            if is_learned:
                owner.register_parameter(last, torch.nn.Parameter(value))
            else:
                owner.register_buffer(last, value)
        except KeyError as error:
            raise SymcatError(
                f"PyTorch does not take {name!r} as a name: {error.args[0]}. Rename the symbol."
            ) from None
        self._held.append(name)

    def forward(self, *inputs: torch.Tensor) -> Any:
        held = [operator.attrgetter(name)(self) for name in self._held]
        expected = ports(self._program, "input")
        shapes = [tuple(x.shape) if torch.is_tensor(x) else () for x in inputs]
        batch = shapes[0][:1] if shapes else ()
        if not batch or shapes != [(*batch, *shape_of(var)) for var in expected]:
            wanted = ", ".join(str(("batch", *shape_of(var))).replace("'", "") for var in expected)
            raise SymcatError(
                f"The module takes torch tensors of shape {wanted}, and not {shapes}."
            )
        for x, var in zip(inputs, expected, strict=True):
            if var.below is not None and (
                x.is_floating_point() or not ((x >= 0) & (x.long() < int(var.below))).all()
            ):
                raise SymcatError(
                    f"The input {var} must hold integers from 0 to below {var.below}."
                )
        reals = (x.dtype for x in (*held, *inputs) if x.is_floating_point())
        dtype = next(reals, torch.get_default_dtype())
        outputs = _Lens.apply(
            self._program, int(batch[0]), *(x.to(dtype) for x in (*held, *inputs))
        )
        pairs = zip(outputs, self._program.outputs, strict=True)
        results = tuple(y if var.below is None else y.long() for y, var in pairs)
        return results[0] if len(results) == 1 else results


class _Lens(torch.autograd.Function):
    """(I, R[I]). Autograd itself would meet the NaN of a branch that is not taken."""

    @staticmethod
    def forward(program: Program, batch: int, *inputs: Any) -> Any:
        with inputs[-1].device:
            outputs = _compiled(program, batch, inputs[0].dtype, None)(*inputs)
        return tuple(y.clone() for y in outputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.key = *inputs[:2], inputs[2].dtype
        ctx.save_for_backward(*inputs[2:])

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *seeds: Any) -> Any:
        wanted = ctx.needs_input_grad[2:]
        with seeds[0].device:
            gradients = iter(_compiled(*ctx.key, wanted)(*ctx.saved_tensors, *seeds))
        return None, None, *(next(gradients) if flag else None for flag in wanted)


@lru_cache(maxsize=64)
def _compiled(
    program: Program, batch: int, dtype: torch.dtype, wanted: tuple[bool, ...] | None
) -> Callable[..., Any]:
    """The outputs for a batch; or from the inputs and seeds, the gradients that are wanted."""
    wide = widened(program, Index.of(batch), ports(program, "input"))
    if wanted is not None:
        builder, seeds = Builder(), [Var("d", var.shape, "input") for var in wide.outputs]
        builder.steps += wide.steps
        varied = [var for var, flag in zip(wide.inputs, wanted, strict=True) if flag]
        gradients = reverse(builder, [*zip(wide.outputs, seeds, strict=True)], varied)
        wide = builder.build([*wide.inputs, *seeds], gradients)
    dialect = replace(_DIALECT, imports=_PRELUDE.format(dtype=dtype))
    source = emitter.source(lowered(wide, ()), "float32", dialect)
    for pattern, spelling in _METHODS.items():
        source = re.sub(pattern, spelling, source)
    return emitter.executed(source)
