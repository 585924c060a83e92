"""Every row of the table of operators, against PyTorch on PyTorch's own sample inputs."""

import functools
import re

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import torch.nn.functional as F
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import symcat as sc
from symcat.torch.cases import Cases
from symcat.torch.declaring import subject_of
from symcat.torch.operators import TABLE
from symcat.torch.regions import Region
from symcat.torch.sides import Sides
from symcat.torch.subjects import Code

aten = torch.ops.aten
INFOS = {info.full_name.removeprefix("nn.functional."): info for info in op_db}
MOST_SAMPLES, MOST_ENTRIES = 12, 500
# The OpInfo whose samples reach a row, where that has another name. A "'" marks its backward pass.
REACHED_BY = {
    "_linalg_det": "linalg.det",
    "_linalg_slogdet": "linalg.slogdet",
    "_linalg_solve_ex": "linalg.solve",
    "_log_softmax": "log_softmax",
    "_safe_softmax": "torch.ops.aten._safe_softmax.default",
    "_softmax": "softmax",
    "_to_copy": "float",
    "_unsafe_view": "matmul",
    "div": "div.no_rounding_mode",
    "alias": "alias_copy",
    "avg_pool2d_backward": "avg_pool2d'",
    "avg_pool3d_backward": "avg_pool3d'",
    "convolution": "conv2d conv_transpose2d conv1d conv3d",
    "convolution_backward": "conv2d' conv_transpose2d' conv1d'",
    "detach": "exp'",
    "index": "__getitem__",
    "linalg_inv_ex": "linalg.inv",
    "linalg_lu_solve": "linalg.solve'",
    "linalg_vector_norm": "linalg.vector_norm",
    "log_sigmoid_forward": "logsigmoid",
    "max.dim": "max.reduction_with_dim",
    "max": "max.reduction_no_dim",
    "min.dim": "min.reduction_with_dim",
    "min": "min.reduction_no_dim",
    "max_pool2d_with_indices": "max_pool2d max_pool2d'",
    "max_pool3d_with_indices": "max_pool3d",
    "native_group_norm": "group_norm",
    "nll_loss_forward": "nll_loss",
    "nll_loss2d_forward": "nll_loss",
    "rrelu_with_noise": "rrelu",
    "scatter_reduce": "scatter_reduce.sum",
    "slice": "narrow slice",
    **{f"reflection_pad{n}d": "pad.reflect" for n in (1, 2)},
    **{f"replication_pad{n}d": "pad.replicate" for n in (1, 2)},
}

random = torch.Generator().manual_seed(0)
x, y, z = (torch.randn(3, 4, dtype=torch.float64, generator=random) for _ in range(3))
volume = torch.randn(2, 3, 4, 5, dtype=torch.float64, generator=random)
places = torch.tensor([[1, 1, 0, 3], [2, 0, 2, 2], [3, 3, 3, 0]])
lstm = torch.nn.LSTM(4, 2).double().requires_grad_(False)


def assigned(fresh):
    return lambda x: fresh(x).copy_(x)


# For the rows that no OpInfo reaches. Each is a function of x, y and z, or of as many as it takes.
OWN = {
    **{
        f"{name}.Scalar": lambda x, name=name: getattr(aten, name).Scalar(x, 0.5)
        for name in ["add", "sub", "rsub", "mul", "div", "eq", "ne", "gt", "ge", "lt", "le", "fill"]
    },
    **{
        f"bitwise_{name}.Scalar": lambda x, name=name: getattr(aten, f"bitwise_{name}")(x > 0, True)
        for name in ("and", "or", "xor")
    },
    "pow.Scalar": lambda x: 2.5**x,
    "pow.Tensor_Scalar": lambda x: x**3 + x.abs() ** -0.25,
    "floor_divide.default": lambda x: x * (places // torch.tensor(2)),
    "floor_divide.Scalar": lambda x: x * aten.floor_divide.Scalar(places - 2, 2),
    "remainder.Tensor": lambda x: x * ((places - 2) % torch.tensor(3)),
    "remainder.Scalar": lambda x: x * ((places - 2) % 3),
    "div.Tensor_mode": lambda x: x * torch.div(places - 2, 2, rounding_mode="floor"),
    "div.Scalar_mode": lambda x: aten.div.Scalar_mode(x, 2, rounding_mode=None),
    "clamp.default": lambda x: x.clamp(-0.5, 0.25) + x.clamp(1, -1),
    "clamp_min.default": lambda x: x.clamp_min(0.25),
    "clamp_max.default": lambda x: x.clamp_max(0.25),
    "arange.default": lambda x: x * torch.arange(4),
    "squeeze.dims": lambda x: x[None, :, None].squeeze((0, 1, 2)),
    "_efficientzerotensor.default": lambda x: x + torch._efficientzerotensor(4, dtype=x.dtype),
    "slice_scatter.default": lambda x, y: x.slice_scatter(y[:, :2], 1, 1, None, 2),
    "fill.Tensor": lambda x, y: x.clone().fill_(y[0, 0]),
    "copy.default": lambda x, y: aten.copy(x, y[0]),
    "zero.default": lambda x, y: x.clone().zero_() + y,
    "isinf.default": lambda x: x.masked_fill(x > 0, -torch.inf).isinf(),
    "isneginf.default": lambda x: x.masked_fill(x > 0, -torch.inf).isneginf(),
    "empty.memory_format": assigned(lambda x: torch.empty(x.shape)),
    "empty_like.default": assigned(torch.empty_like),
    "empty_strided.default": assigned(lambda x: torch.empty_strided(x.shape, (1, 3))),
    "new_empty.default": assigned(lambda x: x.new_empty(x.shape)),
    "new_empty_strided.default": assigned(lambda x: x.new_empty_strided(x.shape, (1, 3))),
    "_unsafe_index.Tensor": lambda x: aten._unsafe_index(x, [None, places]),
    "_unsafe_index_put.default": lambda x, y: aten._unsafe_index_put(
        x, [places[:, 1] % 3], y, True
    ),
    "scatter.reduce": lambda x, y: x.scatter(1, places, y, reduce="add"),
    "scatter.value_reduce": lambda x: x.scatter(1, places, 2.0, reduce="add"),
    "scatter.value": lambda x: x.scatter(1, places[:2], 2.0),
    "unsafe_split_with_sizes.default": lambda x: x.unsafe_split_with_sizes([1, 3], 1),
    "reflection_pad3d.default": lambda x: F.pad(volume * x[0, 0], (1, 2, 0, 1, 2, 1), "reflect"),
    "replication_pad3d.default": lambda x: F.pad(volume * x[0, 0], (1, 2, 0, 1, 3, 1), "replicate"),
    "symcat.recurrence.default": lambda x: lstm(x),
}
NO_RESULT = {"_linalg_check_errors.default", "_assert_async.msg"}  # met in inv and in one_hot


def agreeing(function, tensors, is_gradient):
    """The rows that a function's trace uses, once its values have been compared with PyTorch's."""
    subject = subject_of(Code(function, "f"), None, tensors, is_gradient=is_gradient)
    case = next(iter(Cases(subject, Region())))
    if case.trace.results.error or (is_gradient and not case.trace.results.seeds):
        return set()  # a sample that PyTorch cannot differentiate in all its tensors
    sides = Sides.of(subject, case)
    leaves = [x.clone().requires_grad_(is_gradient) for x in tensors]
    wanted = tree_leaves(function(*(x.clone() for x in leaves)))
    ends = [y for y in wanted if is_gradient and y.requires_grad]
    seeds = [torch.rand(y.shape, generator=random).to(y.dtype) for y in ends]
    if ends:
        wanted += torch.autograd.grad(ends, leaves, seeds, materialize_grads=True)
    inputs = tuple(x.detach().numpy() for x in (*tensors, *seeds))
    model = sc.lambdify(sides.whole, "numpy", "float64")
    found = tree_leaves(model.I((), inputs[0] if len(inputs) == 1 else inputs))
    for ours, theirs in zip(found, wanted, strict=True):
        tolerance = 1e-8 if theirs.dtype == torch.float64 else 1e-5
        theirs = theirs.detach().double().numpy()
        finite = np.isfinite(theirs)
        assert np.shape(ours) == theirs.shape
        np.testing.assert_allclose(np.array(ours)[finite], theirs[finite], tolerance, tolerance)
    return {step.operator for step in case.trace.steps}


# What the table refuses on purpose, among the samples of operators that it has.
REFUSALS = (
    "cannot be empty|ceil_mode|may be negative|random numbers|only assign|depends on the data"
)
REFUSALS += "|embedding_renorm"


@functools.cache
def reached(name):
    info, rows = INFOS[name.rstrip("'")], set()
    dtype = torch.float64 if info.supports_dtype(torch.float64, "cpu") else torch.bool
    samples = []
    for sample in info.sample_inputs("cpu", dtype):
        leaves, spec = tree_flatten((sample.input, sample.args, sample.kwargs))
        tensors = [x for x in leaves if torch.is_tensor(x)]
        if all(0 < x.numel() <= MOST_ENTRIES and x.isfinite().all() for x in tensors):
            samples.append((leaves, spec))
    # A stride that is prime, since samples come as products of their options.
    stride = next(
        k for k in (1, 3, 5, 7, 11, 23, 47, 101, 211) if len(samples) <= 2 * k * MOST_SAMPLES
    )
    for leaves, spec in samples[::stride]:
        free = [k for k, x in enumerate(leaves) if torch.is_tensor(x) and x.is_floating_point()]

        def function(*tensors, leaves=leaves, spec=spec, free=free):
            given = dict(zip(free, tensors, strict=True))
            first, rest, options = tree_unflatten([given.get(*x) for x in enumerate(leaves)], spec)
            return info.op(first, *rest, **options)

        try:
            rows |= agreeing(function, [leaves[k].detach() for k in free], name.endswith("'"))
        except sc.SymcatError as error:
            if not re.search(REFUSALS, str(error)):
                raise
    return rows


@pytest.mark.parametrize("row", sorted(TABLE.keys() - NO_RESULT))
def test_a_row_agrees_with_pytorch(row):
    if function := OWN.get(row):
        assert row in agreeing(
            function,
            [x, y, z][: function.__code__.co_argcount - len(function.__defaults__ or ())],
            False,
        )
    else:
        packet = row.partition(".")[0]
        names = REACHED_BY.get(row) or REACHED_BY.get(packet, packet)
        assert all(row in reached(name) for name in names.split())
