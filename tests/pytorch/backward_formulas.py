"""PyTorch's own backward formulas, each paired with its forward operator at symbolic sizes.

An entry gives the forward pass, and the arguments that autograd would hand the formula. The formula
itself is read from the installed `torch._decomp.decomposition_table`.
"""

import torch
import torch.nn.functional as F
from pytorch.functions import X, Y, b, c, function, gain, h, k, m, n
from torch._decomp import decomposition_table

import symcat as sc

aten = torch.ops.aten
FORMULAS = {
    operator.overloadpacket.__name__: formula
    for operator, formula in decomposition_table.items()
    if "backward" in str(operator) and str(operator).endswith(".default")
}
PAIRS = {}
MEAN, EPS, ALL = 1, 1e-5, [True] * 3


def pair(name, forward, handed, *arguments, **options):
    """`handed(d, *arguments)` gives the formula's arguments. It gives the first gradients."""
    formula = FORMULAS[name]

    def backward(d, *given):
        found = formula(*handed(d, *given))
        found = [*found] if isinstance(found, tuple) else [found]
        return (*found, *[None] * len(given))[: len(given)]

    PAIRS[name] = function(forward, backward), arguments, options


def entrywise(name, forward, *options):
    pair(f"{name}_backward", lambda x: forward(x, *options), lambda d, x: (d, x, *options), X)


def loss(name, *options):
    forward = getattr(aten, name)
    handed = lambda d, x, y: (d, x, y, *options)  # noqa: E731
    pair(f"{name}_backward", lambda x, y: forward(x, y, *options), handed, X, Y, wrt=X)


for name in ("hardsigmoid", "hardswish", "gelu", "mish", "silu", "logit"):
    entrywise(name, getattr(aten, name))
entrywise("softplus", aten.softplus, 2.0, 20.0)
entrywise("hardtanh", aten.hardtanh, -1.0, 2.0)
pair("tanh_backward", torch.tanh, lambda d, x: (d, x.tanh()), X)
pair("sigmoid_backward", torch.sigmoid, lambda d, x: (d, x.sigmoid()), X)
pair("elu_backward", lambda x: aten.elu(x, 2, 3, 5), lambda d, x: (d, 2, 3, 5, False, x), X)
pair("threshold_backward", lambda x: aten.threshold(x, 1, 3), lambda d, x: (d, x, 1), X)
pair("leaky_relu_backward", lambda x: F.leaky_relu(x, 0.2), lambda d, x: (d, x, 0.2, False), X)
pair("_prelu_kernel_backward", aten._prelu_kernel, lambda *given: given, X, Y)
pair(
    "rrelu_with_noise_backward",
    lambda x: F.rrelu(x, 0.1, 0.3),
    lambda d, x: (d, x, x, 0.1, 0.3, False, False),
    X,
)
pair("log_sigmoid_backward", F.logsigmoid, lambda d, x: (d, x, aten.log_sigmoid_forward(x)[1]), X)
pair("glu_backward", F.glu, lambda d, x: (d, x, -1), sc.tensor("X", m, 2 * n))
for name in ("softmax", "log_softmax"):
    forward = lambda x, name=name: getattr(x, name)(1)  # noqa: E731
    pair(f"_{name}_backward_data", forward, lambda d, x, f=forward: (d, f(x), 1, x.dtype), X)
# The operator draws its mask. Given the mask, it is this product.
pair(
    "native_dropout_backward",
    lambda x, mask: x * mask * 1.25,
    lambda d, x, mask: (d, mask, 1.25),
    X,
    sc.tensor("mask", m, n, below=2),
)

loss("mse_loss", MEAN)
loss("smooth_l1_loss", MEAN, 0.5)
loss("huber_loss", MEAN, 2.0)
loss("soft_margin_loss", MEAN)
loss("binary_cross_entropy", None, MEAN)


def likelihood(name, scores, *rest):
    def forward(x, t, w):
        return getattr(aten, f"{name}_forward")(x, t, w, MEAN, -100)

    def handed(d, x, t, w):
        return d, x, t, w, MEAN, -100, forward(x, t, w)[1]

    pair(f"{name}_backward", lambda *given: forward(*given)[0], handed, scores, *rest, wrt=scores)


likelihood("nll_loss", sc.tensor("X", m, k), sc.tensor("t", m, below=k), sc.tensor("w", k))
likelihood("nll_loss2d", sc.tensor("X", m, k, h, n), sc.tensor("t", m, h, n, below=k), None)

pair("slice_backward", lambda x: x[:, 1::2], lambda d, x: (d, x.shape, 1, 1, 2**63 - 1, 2), X)
pair("select_backward", lambda x: x[:, -1], lambda d, x: (d, x.shape, 1, -1), X)
pair("diagonal_backward", lambda x: x.diagonal(1), lambda d, x: (d, x.shape, 1, 0, 1), X)
pair("unfold_backward", lambda x: x.unfold(1, 3, 2), lambda d, x: (d, x.shape, 1, 3, 2), X)
pair(
    "embedding_dense_backward",
    aten.embedding,
    lambda d, table, t: (d, t, table.shape[0], -1, False),
    sc.tensor("E", k, n),
    sc.tensor("t", b, m, below=k),
)
for rank in (1, 2, 3):
    widths = [1, 2] * rank
    pair(
        f"reflection_pad{rank}d_backward",
        lambda x, widths=widths: F.pad(x, widths, "reflect"),
        lambda d, x, widths=widths: (d, x, widths),
        sc.tensor("X", c, *(n, m, k)[:rank]),
    )
window = ([2, 2], [2, 2], [0, 0], [1, 1], False)
pair(
    "max_pool2d_with_indices_backward",
    lambda x: aten.max_pool2d_with_indices(x, *window)[0],
    lambda d, x: (d, x, *window, aten.max_pool2d_with_indices(x, *window)[1]),
    sc.tensor("X", b, c, 2 * m, 2 * n),
)

bias = sc.tensor("bias", n)


def layer_norm(x, w, bias):
    return aten.native_layer_norm(x, x.shape[1:], w, bias, EPS)


def group_norm(x, w, bias):
    return aten.native_group_norm(x, w, bias, *x.shape, 2, EPS)


def batch_norm(x, w, bias):
    return aten.native_batch_norm(x, w, bias, None, None, True, 0.1, EPS)


def rms_norm(x, w):
    """The fused operator fixes the sizes that it normalises, so this is the public one."""
    return F.rms_norm(x, x.shape[1:], w, EPS), (x.square().mean(1, True) + EPS).rsqrt()


def first(forward):
    return lambda *given: forward(*given)[0]


pair(
    "native_layer_norm_backward",
    first(layer_norm),
    lambda d, x, *rest: (d, x, x.shape[1:], *layer_norm(x, *rest)[1:], *rest, ALL),
    X,
    gain,
    bias,
)
pair(
    "native_group_norm_backward",
    first(group_norm),
    lambda d, x, w, bias: (d, x, *group_norm(x, w, bias)[1:], w, *x.shape, 2, ALL),
    sc.tensor("X", b, 2 * c, n),
    sc.tensor("w", 2 * c),
    sc.tensor("bias", 2 * c),
)
pair(
    "_fused_rms_norm_backward",
    first(rms_norm),
    lambda d, x, w: (d, x, x.shape[1:], rms_norm(x, w)[1], w, ALL[:2]),
    X,
    gain,
)
# The forward operators of cuDNN and MIOpen need a GPU, and are this one's kernels there.
for name, handed in {
    "native_batch_norm": lambda d, x, *saved: (d, x, *saved, True, EPS, ALL),
    "batch_norm": lambda d, x, *saved: (d, x, *saved, True, EPS, ALL, x),
    "miopen_batch_norm": lambda d, x, *saved: (x, d, *saved, EPS),
    "cudnn_batch_norm": lambda d, x, *saved: (x, d, *saved, EPS, x),
}.items():
    pair(
        f"{name}_backward",
        first(batch_norm),
        lambda d, x, w, bias, f=handed: f(d, x, w, None, None, *batch_norm(x, w, bias)[1:]),
        X,
        gain,
        bias,
    )
