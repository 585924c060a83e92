"""Layers, optimisers and a whole transformer, each against its twin in PyTorch."""

import pytest

torch = pytest.importorskip("torch")

import numpy as np
import sympy as sp
import torch.nn.functional as F

import symcat as sc
import symcat.torch as sct
from symcat import Lens, Optic, R, losses, nn, optimisers
from symcat.examples import gpt

T, D, H, V = 5, 12, 3, 7


@pytest.fixture(params=["numpy", "llvm", "jax"])
def backend(request):
    if request.param == "jax":
        pytest.importorskip("jax")
    return request.param


def attention(x, q, k, v, o, *, heads=H, causal=False):
    x, mask = x.transpose(0, -2), torch.ones(T, T).triu(1).bool() if causal else None
    options = (torch.cat([q, k, v]), None, None, None, False, 0, o, None)
    y, _ = F.multi_head_attention_forward(x, x, x, D, heads, *options, attn_mask=mask)
    return y.transpose(0, -2)


LAYERS = {
    "embedding": (nn.embedding(V, D, T), F.embedding),
    "layer_norm": (nn.layer_norm((T, D)), lambda x, g, b: F.layer_norm(x, [D], g, b)),
    "layer_norm of a vector": (nn.layer_norm(D, 0.5), lambda x, *w: F.layer_norm(x, [D], *w, 0.5)),
    "rms_norm": (nn.rms_norm((2, T, D)), lambda x, g: F.rms_norm(x, [D], g, 1e-5)),
    "attention": (nn.attention(T, D, H), attention),
    "causal": (nn.attention(T, D, H, causal=True), lambda *x: attention(*x, causal=True)),
    "one head": (
        nn.attention(T, D, 1, causal=True),
        lambda *x: attention(*x, heads=1, causal=True),
    ),
    "heads of one": (nn.attention(T, D, D), lambda *x: attention(*x, heads=D)),
    "residual": (nn.residual(nn.dense(D, D, nn.silu)), lambda x, *w: x + F.silu(F.linear(x, *w))),
    "vmap": (sc.vmap(sc.vmap(nn.dense(D, 3, nn.gelu), T), 2), lambda *x: F.gelu(F.linear(*x))),
    "softplus": (nn.activation(nn.softplus, R(D)), lambda x: F.softplus(x, threshold=1000)),
}


@pytest.mark.parametrize("scale", [1, 60])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_gradients(name, scale, backend):
    (layer, twin), random = LAYERS[name], np.random.default_rng(0)
    model = sc.lambdify(sc.GradientDescent(1, losses.dot).lens(layer), backend, "float64")
    params = [
        torch.tensor(random.normal(0, 0.5, p.shape), requires_grad=True) for p in model.init()
    ]
    shape, is_real = [*map(int, layer.dom.wires[0])], name != "embedding"
    x = random.normal(0, scale, shape) if is_real else random.integers(0, V, shape)
    y = twin(x := torch.tensor(x, requires_grad=is_real), *params)
    y.backward(seed := torch.tensor(random.normal(size=y.shape)))
    pairs = [(model.I(params, x), y)] + [(model.r(params, x, seed), x.grad)] * is_real
    pairs += zip(model.U(params, x, seed), [p - p.grad for p in params], strict=True)
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-8, atol=1e-8)


def test_dropout_with_the_mask_that_pytorch_drew(backend):
    torch.manual_seed(0)
    x, layer = torch.randn(T, D, dtype=torch.float64), nn.dropout(0.3, (T, D))
    y, mask = torch.native_dropout(x, 0.3, True)
    model = sc.lambdify(nn.params_to_inputs(layer, layer.noise), backend, "float64")
    np.testing.assert_allclose(model.I((), (mask, x)), y, rtol=1e-14)


def trained(params, optimiser, loss, X, Y, batch):
    for x, y in zip(torch.tensor(X).split(batch), torch.tensor(Y).split(batch), strict=True):
        optimiser.zero_grad()
        loss(x, y).backward()
        optimiser.step()
    return [p.detach().numpy() for p in params]


NET = nn.dense(4, 5, sp.tanh) >> nn.dense(5, 3)
CE = losses.softmax_cross_entropy
RULES = {
    "adamw": (optimisers.adamw(), torch.optim.AdamW),
    "decayed": (
        optimisers.adamw(0.8, 0.9, 1e-3, 0.3),
        lambda p, lr: torch.optim.AdamW(p, lr, (0.8, 0.9), 1e-3, 0.3),
    ),
    "rmsprop": (optimisers.rmsprop(), torch.optim.RMSprop),
}


def on_optics(rule):
    model = Optic.derivative(NET).reparametrise(rule.lens(NET.param_space, 0.05))
    return (model >> Optic.from_lens(Lens.of_loss(CE, NET.cod))).to_lens().to_learner()


def in_parts(rule):
    model = Optic.derivative(NET).reparametrise(rule.lens(NET.param_space, 0.05))
    return sc.supervised(model, Lens.derivative(CE.para(NET.cod)), Lens.rate(1))


ROUTES = [lambda rule: sc.GradientDescent(0.05, CE, optimiser=rule)(NET), on_optics, in_parts]


@pytest.mark.parametrize("route", ROUTES, ids=["direct", "optics", "parts"])
@pytest.mark.parametrize("name", RULES)
def test_an_optimiser(name, route, backend):
    (rule, twin), random = RULES[name], np.random.default_rng(0)
    X, Y = random.normal(size=(24, 4)), random.integers(0, 3, 24)
    model = sc.lambdify(route(rule), backend, "float64")
    params = W, b, U, c = [torch.tensor(p, requires_grad=True) for p in model.init()[:4]]

    def loss(x, y):
        return F.cross_entropy(F.linear(F.linear(x, W, b).tanh(), U, c), y)

    run = model.fit(model.init(), X, Y, batch_size=4, shuffle=False, progress=False)
    for ours, theirs in zip(run.params, trained(params, twin(params, 0.05), loss, X, Y, 4)):  # noqa: B905
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-11)


def test_looking_ahead_is_at_the_weights_of_pytorchs_nesterov(backend):
    random, rule = np.random.default_rng(0), optimisers.nesterov(0.8, look_ahead=True)
    X, Y = random.normal(size=(24, 4)), random.integers(0, 3, 24)
    model = sc.lambdify(sc.GradientDescent(0.05, CE, optimiser=rule)(NET), backend, "float64")
    params = W, b, U, c = [torch.tensor(p, requires_grad=True) for p in model.init()[:4]]

    def loss(x, y):
        return F.cross_entropy(F.linear(F.linear(x, W, b).tanh(), U, c), y)

    ours = model.fit(model.init(), X, Y, batch_size=4, shuffle=False, progress=False).params
    theirs = trained(params, torch.optim.SGD(params, 0.05, 0.8, nesterov=True), loss, X, Y, 4)
    for p, s, expected in zip(ours[:4], ours[4:], theirs, strict=True):
        np.testing.assert_allclose(p + 0.8 * s, expected, rtol=0, atol=1e-11)


def test_a_transformer_after_twenty_steps_of_adamw(backend):
    descent = sc.GradientDescent(0.01, CE, lambda _: sp.Rational(1, T), optimisers.adamw())
    network = gpt.network(V, T, D, H, layers=2)
    model, count = sc.lambdify(descent(network), backend, "float64"), len(network.params)
    params = [torch.tensor(p, requires_grad=True) for p in model.init()[:count]]

    def loss(tokens, following):
        w = iter(params)
        x = next(w)[tokens] + next(w)
        for _ in range(2):
            normal = F.layer_norm(x, [D], next(w), next(w))
            x = x + attention(normal, next(w), next(w), next(w), next(w), causal=True)
            hidden = F.gelu(F.linear(F.layer_norm(x, [D], next(w), next(w)), next(w), next(w)))
            x = x + F.linear(hidden, next(w), next(w))
        scores = F.linear(F.layer_norm(x, [D], next(w), next(w)), next(w), next(w))
        return F.cross_entropy(scores.flatten(0, 1), following.flatten())

    text = np.random.default_rng(0).integers(0, V, (20 * 4, T + 1))
    X, Y = text[:, :-1], text[:, 1:]
    run = model.fit(model.init(), X, Y, batch_size=4, shuffle=False, progress=False)
    expected = trained(params, torch.optim.AdamW(params, 0.01), loss, X, Y, 4)
    gaps = [abs(x - y).max() for x, y in zip(run.params[:count], expected, strict=True)]
    print(f"{backend}: {max(gaps):.1e}")
    assert max(gaps) < 1e-7
    assert all(abs(x - y).max() > 1e-3 for x, y in zip(model.init(), expected, strict=False))


def test_a_module_leaves_out_dropout_and_the_state_of_lenses_side_by_side():
    f = nn.dense(3, 2) >> nn.dropout(0.5, 2)
    eta = optimisers.adam().lens(f.param_space[0], 1) @ optimisers.momentum().lens(R(2), 1)
    model = sc.lambdify(Lens.derivative(f).reparametrise(eta).to_learner(), "numpy")
    module, x = sct.to_module(model, model.named(model.init())), torch.randn(4, 3)
    assert [*module.state_dict()] == ["W", "b"]
    rows = [*x.clone().requires_grad_()]
    np.testing.assert_array_equal(model.predict(model.init(), rows), model.predict(model.init(), x))
    torch.testing.assert_close(module(x), F.linear(x, module.W, module.b))
    np.testing.assert_allclose(
        model.predict(module.state_dict(keep_vars=True), x), x @ module.W.detach().T, atol=1e-6
    )
