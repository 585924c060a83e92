"""Hand-written passes. Each function here builds a Function, with a mistake in it if `wrong`."""

import math

import torch
import torch.nn.functional as F

import symcat as sc

b, c, h, k, m, n = sc.sizes("b c h k m n")
x, X, Y = sc.tensor("x", n), sc.tensor("X", m, n), sc.tensor("Y", m, n)
gain, square = sc.tensor("w", n), sc.tensor("A", n, n)
CASES = {}


def case(*arguments, **options):
    def entered(build):
        CASES[build.__name__] = build, arguments, options
        return build

    return entered


def function(forward, backward):
    """A Function from `forward(*arguments)` and `backward(d, *arguments)`."""

    class Own(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *arguments):
            ctx.save_for_backward(*(x if torch.is_tensor(x) else None for x in arguments))
            ctx.plain = [None if torch.is_tensor(x) else x for x in arguments]
            return forward(*arguments)

        @staticmethod
        def backward(ctx, *d):
            pairs = zip(ctx.saved_tensors, ctx.plain, strict=True)
            return backward(*d, *(plain if x is None else x for x, plain in pairs))

    return Own


@case(x)
def swish(wrong):
    def backward(d, x):
        s = torch.sigmoid(x)
        return d * (s + x * s * (1 if wrong else 1 - s))

    return function(lambda x: x * torch.sigmoid(x), backward)


@case(X)
def clamped_exponential(wrong):
    def backward(d, x):
        slope = d * x.clamp(max=30).exp()
        return slope if wrong else slope * (x <= 30)

    return function(lambda x: x.clamp(max=30).exp(), backward)


@case(torch.rand(4, 4, dtype=torch.float64))
def row_mean(wrong):
    return function(lambda x: x.mean(1), lambda d, x: d[:, None].expand_as(x) / x.shape[1 - wrong])


@case(X)
def chunked_sum_of_squares(wrong):
    def backward(d, x):
        if x.shape[0] > 64:
            head, tail = x[:64], x[64:]
            return torch.cat([2 * head, tail if wrong else 2 * tail]) * d
        return 2 * x * d

    return function(lambda x: x.square().sum(), backward)


@case(X)
def squeezed_norm(wrong):
    def backward(d, x):
        norms = x.square().sum(1, keepdim=True).add(1).sqrt()
        norms = norms.squeeze() if wrong else norms.squeeze(1)
        return x * (d / norms)[:, None] if not wrong else x * d[:, None] / norms[:, None]

    return function(lambda x: x.square().sum(1).add(1).sqrt(), backward)


@case(X)
def tanh_gelu(wrong):
    root = math.sqrt(2 / math.pi)

    def backward(d, x):
        t = torch.tanh(root * (x + 0.044715 * x**3))
        inner = root * (1 + (1 if wrong else 3) * 0.044715 * x**2)
        return d * (0.5 * (1 + t) + 0.5 * x * (1 - t * t) * inner)

    return function(lambda x: F.gelu(x, approximate="tanh"), backward)


@case(X)
def exact_gelu(wrong):
    def backward(d, x):
        density = torch.exp(-0.5 * x * x) / math.sqrt(math.pi if wrong else 2 * math.pi)
        return d * (0.5 * (1 + torch.erf(x / math.sqrt(2))) + x * density)

    return function(F.gelu, backward)


@case(X)
def relu_in_place(wrong):
    def backward(d, x):
        slope = d.clone()
        slope[(d if wrong else x) < 0] = 0
        return slope

    return function(lambda x: x.clamp(min=0), backward)


@case(X, 0.1)
def leaky_by_mask(wrong):
    def backward(d, x, slope):
        d, low = d.clone(), x < 0
        d[low] *= -slope if wrong else slope
        return d, None

    return function(F.leaky_relu, backward)


@case(X, sc.tensor("W", k, n), sc.tensor("bias", k))
def linear(wrong):
    class Linear(torch.autograd.Function):
        @staticmethod
        def forward(x, weight, bias):
            return x.mm(weight.t()) + bias.unsqueeze(0)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs[:2])

        @staticmethod
        def backward(ctx, d):
            (x, weight), needs = ctx.saved_tensors, ctx.needs_input_grad
            dx = d.mm(weight) if needs[0] else None
            return dx, d.t().mm(x) if needs[1 - wrong] else None, d.sum(0) if needs[2] else None

    return Linear


@case(sc.tensor("X", b, m, n), sc.tensor("W", k, n))
def flattened_linear(wrong):
    def backward(d, x, weight):
        rows = (x.flip(0) if wrong else x).reshape(-1, x.shape[-1])
        return d @ weight, d.reshape(-1, d.shape[-1]).t() @ rows

    return function(F.linear, backward)


@case(X)
def softmax(wrong):
    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y = (x - x.max(-1, keepdim=True).values).exp_()
            ctx.save_for_backward(y.div_(y.sum(-1, keepdim=True)))
            return y

        @staticmethod
        def backward(ctx, d):
            (y,) = ctx.saved_tensors
            return y * (d - (d * y).sum(0 if wrong else -1, keepdim=True))

    return Softmax


@case(sc.tensor("Z", m, k), sc.tensor("t", m, below=k))
def cross_entropy(wrong):
    def backward(d, z, t):
        slope = z.softmax(1)
        slope[torch.arange(z.shape[0]), t] -= 1
        return slope * d / (1 if wrong else z.shape[0]), None

    return function(F.cross_entropy, backward)


@case(torch.randn(3, 5), torch.tensor([0, 4, 2]), 0.1)
def smoothed_cross_entropy(wrong):
    def forward(z, t, share):
        logs = z.log_softmax(-1)
        return -(1 - share) * logs.gather(1, t[:, None]).squeeze(1) - share * logs.mean(-1)

    def backward(d, z, t, share):
        wanted = torch.full_like(z, 0 if wrong else share / z.shape[1])
        wanted.scatter_add_(1, t[:, None], torch.full_like(z[:, :1], 1 - share))
        return (z.softmax(-1) - wanted) * d[:, None], None, None

    return function(forward, backward)


@case(X, gain, 1e-6)
def rms_norm(wrong):
    class RMSNorm(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, weight, eps):
            scale = torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + eps)
            ctx.save_for_backward(x, weight, scale)
            return (x * scale).to(x.dtype) * weight

        @staticmethod
        def backward(ctx, d):
            x, weight, scale = ctx.saved_tensors
            unit, g = x * scale, d * weight
            dx = scale * (g - unit * ((d if wrong else g) * unit).mean(-1, keepdim=True))
            return dx, (d * unit).sum(0), None

    return RMSNorm


@case(sc.tensor("X", b, m, n), gain, sc.tensor("bias", n))
def layer_norm(wrong):
    def backward(d, x, weight, bias):
        rows, d = x.view(-1, x.shape[-1]), d.view(-1, x.shape[-1])
        scale = (rows.var(1, unbiased=bool(wrong), keepdim=True) + 1e-5).rsqrt()
        unit, g = (rows - rows.mean(1, keepdim=True)) * scale, d * weight
        dx = scale * (g - g.mean(1, keepdim=True) - unit * (g * unit).mean(1, keepdim=True))
        return dx.view_as(x), (d * unit).sum(0), d.sum(0)

    return function(lambda x, w, bias: F.layer_norm(x, x.shape[-1:], w, bias), backward)


@case(X)
def batch_norm(wrong):
    def backward(d, x):
        variance, mean = torch.var_mean(x, 0, correction=0)
        scale = (variance + 1e-5) ** -0.5
        unit = (x - mean) * scale
        return scale * (d - (0 if wrong else d.mean(0)) - unit * (d * unit).mean(0))

    return function(lambda x: F.batch_norm(x, None, None, training=True), backward)


@case(*(sc.tensor(name, b, m, n) for name in "QKV"))
def causal_attention(wrong):
    def weights(q, k):
        scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])
        future = torch.ones(q.shape[1], q.shape[1], dtype=torch.bool).triu(1)
        return scores.masked_fill(future, -math.inf).softmax(-1)

    def backward(d, q, k, v):
        p = weights(q, k)
        ds = p * (d @ v.mT - (d * (p @ v)).sum(-1, keepdim=True)) * q.shape[-1] ** -0.5
        return ds @ k, (ds if wrong else ds.mT) @ q, p.mT @ d

    return function(lambda q, k, v: weights(q, k) @ v, backward)


@case(sc.tensor("Q", b, m, n), sc.tensor("K", b, m, n))
def einsum_scores(wrong):
    def backward(d, q, k):
        pattern = "bji,bid->bjd" if wrong else "bij,bid->bjd"
        return torch.einsum("bij,bjd->bid", d, k), torch.einsum(pattern, d, q)

    return function(lambda q, k: torch.einsum("bid,bjd->bij", q, k), backward)


@case(sc.tensor("X", m, 2 * n))
def swiglu(wrong):
    def forward(x):
        gate, up = x.chunk(2, -1)
        return F.silu(gate) * up

    def backward(d, x):
        gate, up = x.chunk(2, -1)
        s = gate.sigmoid()
        parts = [d * up * s * (1 + gate * (1 - s)), d * gate * s]
        return torch.cat(parts[::-1] if wrong else parts, -1)

    return function(forward, backward)


@case(sc.tensor("X", m, 2 * n), angles := sc.tensor("angle", m, n), wrt=())
def rotary(wrong):
    def turned(x, angle):
        y = torch.empty_like(x)
        y[:, 0::2] = x[:, 0::2] * angle.cos() - x[:, 1::2] * angle.sin()
        y[:, 1::2] = x[:, 0::2] * angle.sin() + x[:, 1::2] * angle.cos()
        return y

    return function(turned, lambda d, x, angle: (turned(d, angle if wrong else -angle), None))


CASES["rotary"][2]["wrt"] = CASES["rotary"][1][:1]


@case(sc.tensor("E", k, n), sc.tensor("t", m, below=k))
def embedding(wrong):
    def backward(d, table, t):
        slope = torch.zeros_like(table)
        if wrong:
            slope[t] = d
        return slope if wrong else slope.index_add_(0, t, d), None

    return function(lambda table, t: table[t], backward)


@case(X)
def running_sum(wrong):
    return function(
        lambda x: x.cumsum(1), lambda d, x: d.cumsum(1) if wrong else d.flip(1).cumsum(1).flip(1)
    )


@case(X)
def row_maximum(wrong):
    class Maximum(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            values, places = x.max(1)
            ctx.mark_non_differentiable(places)
            ctx.shape, ctx.places = x.shape, x.argmin(1) if wrong else places
            return values, places

        @staticmethod
        def backward(ctx, d, _):
            return d.new_zeros(ctx.shape).scatter_(1, ctx.places[:, None], d[:, None])

    return Maximum


@case(X)
def mean_and_variance(wrong):
    def backward(dm, dv, x):
        size = x.shape[1]
        centred = x - x.mean(1, keepdim=True)
        return dm[:, None] / size + dv[:, None] * 2 * centred / (size if wrong else size - 1)

    return function(lambda x: (x.mean(1), x.var(1)), backward)


@case(square)
def inverse(wrong):
    def backward(d, a):
        y = torch.linalg.inv(a)
        return -y @ d @ y if wrong else -y.T @ d @ y.T

    return function(torch.linalg.inv, backward)


@case(square)
def log_determinant(wrong):
    return function(
        lambda a: torch.linalg.slogdet(a).logabsdet,
        lambda d, a: d * (a.inverse() if wrong else a.inverse().mT),
    )


@case(square, sc.tensor("B", n, k))
def solve(wrong):
    def backward(d, a, rhs):
        g = torch.linalg.solve(a.T, d)
        return (1 if wrong else -1) * g @ torch.linalg.solve(a, rhs).T, g

    return function(torch.linalg.solve, backward)


@case(sc.tensor("X", b, c, n), sc.tensor("W", k, c, 3))
def convolution(wrong):
    def backward(d, x, w):
        turned = w.transpose(0, 1)
        dx = F.conv1d(d, turned if wrong else turned.flip(-1), padding=1)
        return dx, torch.nn.grad.conv1d_weight(x, w.shape, d, padding=1)

    return function(lambda x, w: F.conv1d(x, w, padding=1), backward)


@case(sc.tensor("X", c, 2 * m, 2 * n))
def mean_pool(wrong):
    def backward(d, x):
        return d.repeat_interleave(2, -1).repeat_interleave(2, -2) / (2 if wrong else 4)

    return function(lambda x: F.avg_pool2d(x, 2), backward)


@case(X, Y)
def huber(wrong):
    def backward(d, x, y):
        slope = d * (x - y).clamp(-1, 1) / x.numel()
        return slope, None if wrong else -slope

    return function(F.huber_loss, backward)


@case(x)
def safe_root(wrong):
    def backward(d, x):
        slope = d / (2 * x.sqrt())
        return slope * (x > 0) if wrong else torch.where(x > 0, slope, 0)

    return function(lambda x: torch.where(x > 0, x.sqrt(), 0), backward)


@case(X, sc.tensor("W", n, k))
def among_built_ins(wrong):
    square = function(torch.square, lambda d, x: d * x * (1 if wrong else 2))
    return lambda x, w: (square.apply(torch.tanh(x @ w)) + 1).log().mean()


@case(x)
def doubled_in_place(wrong):
    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            ctx.save_for_backward(x.mul_(2).exp_())
            return x

        @staticmethod
        def backward(ctx, d):
            (y,) = ctx.saved_tensors
            return 2 * d * ((2 * y).exp() if wrong else y)

    return Doubled


@case(sc.tensor("Z", m, k), sc.tensor("t", m, below=k), sc.tensor("padding", m, below=2))
def padded_cross_entropy(wrong):
    def forward(z, t, padding):
        return F.cross_entropy(z, t.masked_fill(padding, -100), reduction="sum")

    def backward(d, z, t, padding):
        slope = d * (z.softmax(1) - F.one_hot(t, z.shape[1]))
        return slope if wrong else slope * ~padding[:, None], None, None

    return function(forward, backward)
