"""Modules carried into symcat and back, against the modules themselves."""

import pytest

torch = pytest.importorskip("torch")

import copy

import numpy as np
import sympy as sp
from torch import nn
from torch.utils._pytree import tree_leaves

import symcat as sc
import symcat.torch as sct


class Tagger(nn.Module):
    def __init__(self, *, batch_first):
        super().__init__()
        self.words, self.lstm = nn.Embedding(11, 4), nn.LSTM(4, 5, batch_first=batch_first)

    def forward(self, words):
        return self.lstm(self.words(words))[0]


def convolutional():
    layers = nn.Conv2d(2, 40, 3, padding=1), nn.BatchNorm2d(40), nn.ReLU(), nn.MaxPool2d(2)
    module = nn.Sequential(*layers, nn.Flatten(), nn.Linear(360, 3))
    module(torch.randn(8, 2, 6, 6))
    return module.eval()


def grouped():
    halving = nn.Conv1d(4, 4, 3, groups=2, stride=2)
    return nn.Sequential(halving, nn.GroupNorm(2, 4), nn.ConvTranspose1d(4, 2, 3, 2), nn.RMSNorm(7))


WORDS = torch.tensor([1, 9, 3, 3])
# Each with its example's shapes, and whether the reference is called with a batch.
MODULES = {
    "dense": (lambda: nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.LayerNorm(4)), [(3,)], True),
    "convolutional": (convolutional, [(2, 6, 6)], True),
    "grouped": (grouped, [(4, 8)], True),
    "lstm": (lambda: nn.LSTM(3, 4), [(5, 3)], False),
    "deep lstm": (lambda: nn.LSTM(3, 4, 2, True, True, 0, True, 2), [(5, 3)], False),
    "gru": (lambda: nn.GRU(3, 4, 2, bias=False), [(5, 3)], False),
    "gru with a state": (lambda: nn.GRU(3, 4), [(5, 3), (1, 4)], False),
    "rnn": (lambda: nn.RNN(3, 4, nonlinearity="relu"), [(5, 3)], False),
    "cell": (lambda: nn.LSTMCell(3, 4), [(3,)], False),
    "batch first": (lambda: Tagger(batch_first=True), [WORDS], True),
    "time first": (lambda: Tagger(batch_first=False), [WORDS], False),
    "attention": (lambda: nn.MultiheadAttention(8, 2), [(5, 8), (3, 8), (3, 8)], False),
    "encoder": (lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0), [(5, 8)], False),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("name", MODULES)
def test_a_module_goes_there_and_back(name):
    torch.manual_seed(0)
    make, shapes, is_batched = MODULES[name]
    module, xs = make(), [x if torch.is_tensor(x) else torch.randn(x) for x in shapes]
    f, params = sct.from_module(module, *xs)
    names = [key for key, _ in module.named_parameters()]
    assert [p.name for p in f.params] == names

    wanted = tree_leaves(module(*(x[None] if is_batched else x for x in xs)))
    wanted = [y[0] if is_batched else y for y in wanted]
    model, arrays = sc.lambdify(f), tuple(x.numpy() for x in xs)
    found = tree_leaves(model.I(params, arrays if len(xs) > 1 else arrays[0]))
    torch.testing.assert_close([*map(torch.tensor, found)], wanted)

    back = sct.to_module(model, params)
    assert [key for key, _ in back.named_parameters()] == names
    second = [y[1] for y in tree_leaves(back(*(torch.stack([0 * x, x]) for x in xs)))]
    torch.testing.assert_close(second, wanted)
    slopes = (
        torch.autograd.grad(sum(y.sin().sum() for y in ys), [*own.parameters()])
        for ys, own in ((second, back), (wanted, module))
    )
    torch.testing.assert_close(*slopes)


def test_a_step_here_is_a_step_of_pytorchs():
    torch.manual_seed(0)
    module, words = Tagger(batch_first=True).double(), WORDS[None]
    target = torch.randn(1, 4, 5, dtype=torch.float64)
    f, params = sct.from_module(module, sc.tensor("t", 4, below=11))
    L = sc.GradientDescent(0.1, sc.losses.quadratic, optimiser=sc.optimisers.momentum())
    model = sc.lambdify(L(f), dtype="float64")
    new = model.U((*params, *map(np.zeros_like, params)), words[0].numpy(), target[0].numpy())
    ((module(words) - target).square().sum() / 2).backward()
    torch.optim.SGD(module.parameters(), 0.1, 0.9).step()
    torch.testing.assert_close(sct.to_module(model, new).state_dict(), module.state_dict())


def test_a_recurrent_layer_is_a_scan_at_any_length():
    T, gru = sc.sizes("T"), nn.GRU(2, 3)
    f, params = sct.from_module(gru, sc.tensor("x", T, 2))
    x = torch.randn(7, 2)
    found, _ = sc.lambdify(f.subs({T: 7})).I(params, x.numpy())
    torch.testing.assert_close(torch.tensor(found), gru(x)[0])
    assert len(f.equations) < 20


def test_imported_layers_obey_the_functor_law():
    f, _ = sct.from_module(nn.Sequential(nn.Linear(3, 4), nn.ReLU()), torch.ones(3))
    g, _ = sct.from_module(nn.Linear(4, 2), torch.ones(4))
    L = sc.GradientDescent(sp.Symbol("epsilon"), sc.losses.quadratic)
    assert sc.verify(L(f >> g), L(f) >> L(g))
    assert sc.verify(g, sc.nn.dense(4, 2))


def test_one_tensor_may_be_given_twice():
    attention, x = nn.MultiheadAttention(4, 2), torch.randn(3, 4)
    f, params = sct.from_module(attention, x, x, x)
    found, _ = sc.lambdify(f).I(params, x.numpy())
    torch.testing.assert_close(torch.tensor(found), attention(x, x, x)[0])


@pytest.mark.parametrize(
    "module", [nn.Sequential(nn.Linear(3, 3), nn.Dropout()), nn.BatchNorm1d(3)], ids=str
)
def test_a_module_in_training_mode_is_refused(module):
    with pytest.raises(sc.SymcatError, match=r"eval\(\)"):
        sct.from_module(module, torch.ones(3))


A, v = sc.tensor("A", 3, 3), sc.tensor("v", 3)
FORMULAS = {
    "root": lambda: np.where(v > 0, np.sqrt(v), 0) @ A,
    "products": lambda: (A * v).prod(0) + np.cumprod(v),
    "maxima": lambda: (A * v).max(1) + np.maximum(v, 0.5) + np.logaddexp(v, 1),
    "solve": lambda: np.linalg.solve(A, v) + np.linalg.slogdet(A)[1],
    "functions": lambda: np.arctan2(v, A[0]) + np.abs(v) ** A[1] + v.map(sp.erf) + sp.pi,
    "gathers": lambda: A[np.argmax(v)] * np.roll(v, 1) + np.flip(v)[[0, 0, 2]],
}


@pytest.mark.parametrize("name", FORMULAS)
def test_an_exported_module_has_the_models_values_and_slopes(name):
    model = sc.lambdify(sc.Para(FORMULAS[name](), params=[A], inputs=[v]), dtype="float64")
    module = copy.deepcopy(sct.to_module(model, params := model.init()))
    x = torch.randn(4, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(module(x).detach(), model.predict(params, x.numpy()))

    def call(weights, x):
        return torch.func.functional_call(module, {"A": weights}, x)

    assert torch.autograd.gradcheck(call, (module.A, x.requires_grad_()))


def test_an_exported_module_follows_its_type_and_holds_constants():
    c = sp.Symbol("c")
    model = sc.lambdify(sc.nn.lstm(2, 3, 4) >> sc.nn.activation(lambda z: c * z, sc.R(3)))
    module = sct.to_module(model, params := model.init(), constants={c: 2}).double()
    x = torch.randn(5, 4, 2, dtype=torch.float64)
    wanted = model.predict(params, x.numpy(), constants={c: 2})
    assert module(x).dtype == torch.float64 and "c" in dict(module.named_buffers())
    np.testing.assert_allclose(module(x).detach(), wanted, atol=1e-6)
    with pytest.raises(sc.SymcatError, match=r"\(batch, 4, 2\)"):
        module(x[0])


def test_an_exported_module_checks_its_integers():
    f, params = sct.from_module(nn.Embedding(5, 2), sc.tensor("t", below=5))
    with pytest.raises(sc.SymcatError, match="below 5"):
        sct.to_module(sc.lambdify(f), params)(torch.tensor([5]))


def test_a_branch_on_symbolic_sizes_limits_the_sizes():
    class Branching(nn.Module):
        def forward(self, x):
            return 2 * x if x.numel() > 200 else x

    m, n = sc.sizes("m n")
    f, _ = sct.from_module(Branching(), sc.tensor("x", m, n))
    with pytest.raises(sc.SymcatError, match="These sizes"):
        f.subs({m: 20, n: 20})


def test_a_closed_gate_does_not_hide_that_time_comes_first():
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.gate, self.attention = nn.Parameter(torch.zeros(())), nn.MultiheadAttention(4, 2)

        def forward(self, x):
            return x + self.gate * self.attention(x, x, x)[0]

    module, x = Gated(), torch.randn(3, 4)
    f, params = sct.from_module(module, x)
    nn.init.ones_(module.gate)
    torch.testing.assert_close(
        torch.tensor(sc.lambdify(f).I((1, *params[1:]), x.numpy())), module(x)
    )
