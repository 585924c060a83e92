"""What is printed is what was proved: the matrix form, read back, equals the equations."""

import re

import numpy as np
import pytest
import sympy as sp
from display.gallery import GALLERY
from display.math import matrix_code
from display.math.matrix_reader import Reader, Unreadable
from display.math.read_back import SIGMA, SYMBOLS, check_morphism, check_tensor, is_in_matrices
from frontend.tensors import numpy_code

import symcat as sc
from symcat import R, losses, nn, optimisers

m, n, k, T, d, H = SYMBOLS.values()
step = sp.Symbol("epsilon")
L = sc.GradientDescent(step, losses.quadratic)
first, second = nn.dense(m, n, SIGMA), nn.dense(n, k, SIGMA)
ACTIVATIONS = (nn.relu, nn.gelu, nn.silu, nn.softplus, nn.sigmoid, sp.tanh)
OPTIMISERS = ("momentum", "nesterov", "adagrad", "adam", "adamw", "rmsprop")

IN_MATRICES = {
    "two layers": lambda: L(first >> second),
    "two learners": lambda: L(first) >> L(second),
    "no learner": lambda: first >> second,
    "activations": lambda: L(
        nn.linear(m, n) >> _chain(nn.activation(f, R(n)) for f in ACTIVATIONS)
    ),
    "lstm cell": lambda: L(nn.lstm_cell(m, n)),
    "gru cell": lambda: L(nn.gru_cell(m, n)),
    "rnn": lambda: L(nn.rnn(m, n, T)),
    "lstm": lambda: L(nn.lstm(m, n, T)),
    "gru": lambda: L(nn.gru(m, n, T, sequence=True)),
    "layer norm": lambda: L(nn.layer_norm(n)),
    "layer norm of rows": lambda: L(nn.layer_norm((T, n))),
    "rms norm": lambda: L(nn.rms_norm((T, n))),
    "attention": lambda: L(nn.attention(T, d, 1)),
    "heads": lambda: L(nn.attention(T, H * d, H, causal=True)),
    "residual": lambda: L(nn.residual(nn.dense(n, n, sp.tanh))),
    "softmax": lambda: L(nn.dense(m, n) >> nn.softmax(n)),
    "softmax of rows": lambda: L(nn.softmax((m, n))),
    "batch": lambda: L(sc.vmap(nn.dense(m, n, sp.tanh), k)),
    "batch of sequences": lambda: L(sc.vmap(nn.rnn(m, n, T, sequence=True), k)),
    "batch of attention": lambda: L(sc.vmap(nn.attention(T, d, 1), k)),
    "sequence of labels": lambda: sc.GradientDescent(step, losses.softmax_cross_entropy)(
        nn.rnn(m, n, T, sequence=True)
    ),
    "embedding": lambda: nn.embedding(k, n, T),
    "split": lambda: L(nn.concatenate(R(m) @ R(n)) >> nn.split(R(n) @ R(m))),
    "generators": lambda: L(nn.copy(R(n)) >> nn.bias(R(n)) @ nn.scalar(R(n)) >> nn.multiply(R(n))),
    **{
        name: lambda name=name: sc.GradientDescent(step, getattr(losses, name))(
            nn.dense(m, n, nn.relu) >> nn.dense(n, k, nn.sigmoid)
        )
        for name in ("softmax_cross_entropy", "cross_entropy", "dot")
    },
    **{
        name: lambda name=name: sc.GradientDescent(
            step, losses.quadratic, optimiser=getattr(optimisers, name)()
        )(first)
        for name in OPTIMISERS
    },
}
IN_INDICES = {
    "flatten": lambda: L(nn.flatten((m, n)) >> nn.dense(m * n, k)),
    "pooling": lambda: L(nn.average_pool((2, 4, 6))),
}
# No numbers stand for opaque maps, and a network of neurons has no equations.
READABLE = [x for x in GALLERY if x not in ("opaque", "optics", "lenses", "layers")]


def _chain(layers):
    result, *others = layers
    for layer in others:
        result >>= layer
    return result


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", IN_MATRICES)
def test_library_in_matrices(name):
    assert is_in_matrices(check_morphism(IN_MATRICES[name]()))


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", [*IN_INDICES, *READABLE])
def test_other_morphisms(name):
    check_morphism(IN_INDICES[name]() if name in IN_INDICES else GALLERY[name][0])


def test_a_morphism_with_no_equations_is_refused():
    with pytest.raises(sc.SymcatError, match="no equations"):
        sc.latex(GALLERY["layers"][0])


A, S, W, X, Y = (
    sc.tensor(name, *shape)
    for name, shape in zip("ASWXY", [(m, n), (n, n), (n, k), (m, n), (m, k)], strict=True)
)
x, b, t = sc.tensor("x", n), sc.tensor("b", m), sc.tensor("t", m, below=k)
Q, K, V, G = (sc.tensor(name, T, d) for name in "QKVG")
NAMES = dict(zip("ASWXYxbtQKVG", [A, S, W, X, Y, x, b, t, Q, K, V, G], strict=True))


def softmax(s):
    e = np.exp(s - s.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def attention(scores):
    return (softmax(scores) @ V * G).sum()


TEXTBOOK = {
    "least squares": lambda: sc.grad(((A @ x - b) ** 2).sum(), x),
    "ridge": lambda: sc.grad(((X @ W - Y) ** 2).sum() + (W**2).sum() / 2, W),
    "quadratic form": lambda: sc.grad(x @ S @ x, x),
    "bilinear form": lambda: sc.grad(b @ A @ x, A),
    "rayleigh": lambda: sc.grad(x @ S @ x / (x @ x), x),
    "norm": lambda: sc.grad(np.linalg.norm(A @ x - b), x),
    "variance": lambda: sc.grad(x.var(), x),
    "trace": lambda: sc.grad(np.trace(A @ S @ A.T), A),
    "trace of a cube": lambda: sc.grad(np.trace(S @ S @ S), S),
    "log det": lambda: sc.grad(np.linalg.slogdet(S)[1], S),
    "inverse": lambda: sc.grad(x @ np.linalg.solve(S, x), S),
    "differences": lambda: sc.grad((np.diff(x) ** 2).sum(), x),
    "log-sum-exp": lambda: sc.grad(np.log(np.exp(A @ x).sum()), x),
    "soft labels": lambda: sc.grad(-(Y * np.log(softmax(X @ W))).sum(), W),
    "labels": lambda: sc.grad(-np.log(softmax(X @ W)[sc.arange(m), t]).mean(), W),
    "queries": lambda: sc.grad(attention(Q @ K.T / sp.sqrt(d)), Q),
    "keys": lambda: sc.grad(attention(Q @ K.T / sp.sqrt(d)), K),
    "values": lambda: sc.grad(attention(Q @ K.T / sp.sqrt(d)), V),
}


def reading(latex):
    return Reader(latex, NAMES | SYMBOLS, home=sc).first().array


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", TEXTBOOK)
def test_the_reading_is_proved_for_all_sizes(name):
    gradient = TEXTBOOK[name]()
    latex = sc.latex(gradient)
    assert is_in_matrices(latex)
    assert sc.verify(reading(latex).reshape(gradient.shape), gradient).status == "proved"


def _untransposed(latex):
    return re.sub(r"(?<=[SW])\^(\\top|\{\\top\})", "", latex)


def test_a_wrong_transpose_is_caught():
    latex = sc.latex(gradient := sc.grad(x @ np.tanh(S @ x), x))
    assert sc.verify(reading(_untransposed(latex))[:, 0], gradient).status == "refuted"
    with pytest.raises(Unreadable, match="meets"):
        check_morphism(L(first), _untransposed)
    with pytest.raises(AssertionError, match="Not equal"):
        check_morphism(L(nn.dense(n, n)), _untransposed)


@pytest.mark.parametrize(
    "latex",
    [
        r"X + x^{\top}",
        r"X\,b",
        r"S\,x \odot x",
        r"S^{2}",
        r"\mathbf{1}^{\top}\,\mathbf{1}",
        r"S\,q",
        r"x[1{:}n + 1]",
    ],
)
def test_the_reader_refuses_what_has_no_one_meaning(latex):
    arrays = {"X": np.ones((3, 4)), "S": np.eye(4), "x": np.ones(4), "b": np.ones(3), "n": 4}
    with pytest.raises(Unreadable):
        np.asarray(Reader(latex, arrays).first().array)


@pytest.mark.parametrize(
    "source",
    [
        "np.trace(np.log(softmax(A, -1)))",  # a diagonal of a softmax is no softmax of a diagonal
        "B.transpose(1, 0, 2)",  # B_i would not say which axis i runs along
        "A[:, None] * (A - A.mean(0, keepdims=True))",
        "named(W @ np.tanh(np.swapaxes(B, 0, 1)), 'Z')",
        "np.linalg.solve(regular(v), named(W[:, None] * np.tanh(W), 'H')[:1])",
        "np.linalg.det(regular(np.ones_like(v) * s))",
        "A[t[:, None], t]",  # A[t, t] is a vector to NumPy
        "np.triu(v)[:1]",  # nothing says how long 𝟏 or 𝐞 would be
        "(1 - u[1:])[0]",
        "(v - 2 * X)[q]",
        "softmax(named(np.ones_like(X) * s, 'Z'), 1) @ v",
        "softmax(X[None], 1, shifted=True)[..., :-1].sum(axis=1)",  # a row that is given by entries
        "np.linalg.slogdet(regular(v.sum(keepdims=True)))[1]",
        "np.linalg.inv(regular(A))[:, ::-1]",
    ],
)
def test_what_could_be_misread(source):
    check_tensor([matrix_code.PRELUDE, f"result = {source}"], 0)


@pytest.mark.parametrize(
    ("source", "unwanted"),
    [
        ("np.abs(X @ v - u).sum()", ">"),
        ("np.linalg.inv(regular(A))[:, 1:]", "<"),
        ("(B > 0) * s", "_i = 0"),
        ("softmax(np.where(np.tri(*A.shape, like=A) > 0, A, -np.inf), -1, shifted=True)", "max_"),
    ],
)
def test_what_nobody_would_write(source, unwanted):
    for latex in check_tensor([matrix_code.PRELUDE, f"result = {source}"], 0):
        assert unwanted not in re.sub(r"[{}&]", "", latex)


def test_narrow_lines_mean_the_same():
    source = "result = X[:, 1:] / np.linalg.norm(X[:, 1:] - Y[:, 1:] + 0.3, axis=0, keepdims=True)"
    assert "sqrt" not in check_tensor([source], 0, "5cm")[0]
    for name in ("adam", "rnn", "layer norm of rows"):
        check_morphism(IN_MATRICES[name](), width="5cm")


def _random(programs):
    printed = []
    for seed, lines in enumerate(programs):
        try:
            numpy_code.run(lines, numpy_code.declared(SYMBOLS))
        except sc.SymcatError:  # valid at some sizes only
            continue
        printed += check_tensor(lines, seed)
    return printed


@pytest.mark.thorough
def test_random_matrix_code():
    printed = _random(map(matrix_code.program, range(100, 140)))
    assert len(printed) > 70
    assert sum(map(is_in_matrices, printed)) > 3 / 4 * len(printed)


def test_random_numpy_code():
    programs = ([numpy_code.program(seed, 1)[0], "result = z0"] for seed in range(12))
    assert len(_random(lines for lines in programs if lines[0].startswith("z0 ="))) > 12
