"""What a textbook prints. That it is also right is tested by reading it back."""

import re

import numpy as np
import pytest
import sympy as sp
from display.reading import shown

import symcat as sc
from symcat import losses, nn

m, n, k, T, d = sc.sizes("m n k T d")
sigma, eps = sp.Function("sigma"), sp.Symbol("epsilon")
L = sc.GradientDescent(step=eps, loss=losses.quadratic)
A, S, W = sc.tensor("A", m, n), sc.tensor("S", n, n), sc.tensor("W", n, k)
x, y, b, t = sc.tensor("x", n), sc.tensor("y", n), sc.tensor("b", m), sc.tensor("t", m, below=k)
Q, K, V, G = (sc.tensor(name, T, d) for name in "QKVG")
SIGNS = {r"^\top": "ᵀ", r"^{-\top}": "⁻ᵀ", r"^{-1}": "⁻¹", r"\odot": "⊙", r"\mathbf{1}": "𝟏"}


def bare(thing):
    """The LaTeX without its spacing, sizes, fonts and braces."""
    source = sc.latex(thing).replace("{-}", "-")
    for command, sign in SIGNS.items():
        source = source.replace(command, sign)
    source = re.sub(r"\\(begin|end)\{aligned\}|\\[Bb]igg?[lr]|\\[,;!]|\\q?quad", "", source)
    source = re.sub(r"\\(mathrm|mathbf|operatorname|text)", "", source)
    source = re.sub(r"\\[lr]Vert", "‖", re.sub(r"\\t?frac", "/", source.replace(r"\\", ";")))
    return re.sub(r"[\s{}&\\]", "", source)


def softmax(scores):
    e = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def attention(mask=lambda scores: scores):
    return (softmax(mask(Q @ K.T / sp.sqrt(d))) @ V * G).sum()


def causal(scores):
    return np.where(sc.arange(T)[:, None] >= sc.arange(T), scores, -np.inf)


@pytest.mark.parametrize(
    ("loss", "wrt", "printed"),
    [
        (lambda: ((A @ x - b) ** 2).sum(), x, "2Aᵀ(Ax-b)"),
        (lambda: np.linalg.norm(A @ x - b) ** 2, x, "2Aᵀ(Ax-b)"),
        (lambda: (A @ x - b) @ (A @ x - b) / 2, x, "Aᵀ(Ax-b)"),
        (lambda: x @ S @ x, x, "(S+Sᵀ)x"),
        (lambda: x @ S @ y, S, "xyᵀ"),
        (lambda: np.log(np.linalg.det(S)), S, "S⁻ᵀ"),
        (lambda: np.linalg.slogdet(S)[1], S, "S⁻ᵀ"),
        (lambda: np.linalg.det(S), S, "det(S)S⁻ᵀ"),
        (lambda: np.trace(A @ S @ A.T), S, "AᵀA"),
        (lambda: np.linalg.norm(x), x, "/1‖x‖x"),
        (lambda: np.log(np.exp(x - x.max()).sum()) + x.max(), x, "softmax(x)"),
        (lambda: -np.log(softmax(A @ W))[sc.arange(m), t].sum(), W, "Aᵀ(softmax(AW)-onehot(t))"),
        (attention, V, "softmax(/1sqrtdQKᵀ)ᵀG"),
    ],
)
def test_a_gradient_is_the_textbooks(loss, wrt, printed):
    assert bare(sc.grad(loss(), wrt)) == printed


@pytest.mark.parametrize(
    ("mask", "added"),
    [
        (lambda scores: scores, ""),
        (causal, "+M"),
        (lambda scores: np.where(sc.tensor("N", T, T, below=2), scores, -np.inf), "+log([Nne0])"),
    ],
)
def test_the_gradient_of_attention_names_its_softmax_once(mask, added):
    printed = bare(sc.grad(attention(mask), Q))
    assert printed.startswith("/1sqrtd(P⊙(GVᵀ-((GVᵀ)⊙P)𝟏𝟏ᵀ))K")
    assert printed.endswith(f"P=softmax(/1sqrtdQKᵀ{added})")


def test_backpropagation_is_the_textbooks():
    text = shown(L(nn.dense(m, n, sigma) >> nn.dense(n, k, sigma)))
    for line in (
        "z⁽¹⁾ = W⁽¹⁾ x + b⁽¹⁾",
        "E = (1/2) ‖h⁽²⁾ − y‖²",
        "δ⁽²⁾ = (h⁽²⁾ − y) ⊙ σ′(z⁽²⁾)",
        "δ⁽¹⁾ = (W⁽²⁾ᵀ δ⁽²⁾) ⊙ σ′(z⁽¹⁾)",
        "∇_(W⁽²⁾)E = δ⁽²⁾ h⁽¹⁾ᵀ",
    ):
        assert f" {line}\n" in text


def test_an_update_uses_the_optimisers_new_state():
    adam = sc.GradientDescent(eps, losses.quadratic, optimiser=sc.optimisers.adam())
    lines = shown(adam(nn.linear(m, n))).split("Update")[1].splitlines()
    assert [line.split()[0] for line in lines[1:5]] == ["U[m_W]", "U[v_W]", "U[t_W]", "U[W]"]
    assert " U[m_W] ⊘ (√(" in lines[4]


@pytest.mark.parametrize("sizes", [(T, k * d, k), (8, 64, 4)])
def test_heads_are_blocks_of_columns(sizes):
    text = shown(L(nn.layer_norm(sizes[:2]) >> nn.attention(*sizes, causal=True)))
    assert "Σ" not in text
    assert re.search(r"μ = \(1/(64|\(d k\))\) x 𝟏", text)


def test_an_optimisers_state_has_the_number_of_its_weight():
    heavy = sc.GradientDescent(eps, losses.quadratic, optimiser=sc.optimisers.momentum(0.5))
    f = nn.linear(n, n)
    assert re.search(r"U\[v_W⁽³⁾\] = .*∇_\(W⁽³⁾\)", shown(heavy(f) >> L(f) >> heavy(f)))


def test_a_report_names_each_heads_block():
    text = " ".join(shown(L(nn.attention(T, k * d, k))).split())
    assert "S_i = (1/√(d)) Q_i K_iᵀ" in text
    assert "∇_(V_i)E = P_iᵀ ∇_(O_i)E" in text
    assert "A block is written Q_i = Q[:, i d:i d + d]" in text


def test_a_product_keeps_the_order_that_it_was_written_in():
    assert (bare(W.T @ A.T), bare((A @ W).T)) == ("WᵀAᵀ", "(AW)ᵀ")


def test_a_state_of_a_labelled_weight_has_that_as_its_subscript():
    heavy = sc.GradientDescent(eps, losses.quadratic, optimiser=sc.optimisers.momentum(0.5))
    assert "v_{W_y}" in sc.latex(heavy(nn.rnn_cell(m, n)))


def test_a_list_of_positions_is_defined():
    assert bare(sc.tensor("v", 5)[[4, 0, 1, 4]]).endswith("table=(4,0,1,4)")


def test_a_recurrence_has_a_time_index_and_a_start():
    text = shown(L(nn.lstm(m, n, T)))
    for line in ("C_(−1) = 0", "z_t = [x_t; h_(t − 1)]", "C_t = C_(t − 1) ⊙ f_t + i_t ⊙ g_t"):
        assert line in text


@pytest.mark.parametrize("notation", ["matrix", "index"])
@pytest.mark.parametrize("f", [nn.lstm_cell(m, n), nn.lstm(m, n, T), nn.attention(T, d, 1)])
def test_no_error_looks_like_a_kronecker_delta(f, notation):
    source = sc.latex(L(f), notation=notation)
    subscripts = re.findall(r"\\delta\s*\}?_(\w|\{[^}]*\})", source)
    assert r"\delta" in source
    assert all(len(x) == 1 or re.fullmatch(r"\{t[-+]1\}", x) for x in subscripts)
    assert not re.search(r"\bi_\{?[jkl]|W_\{\w,", source)


def test_what_has_no_matrix_form_stays_in_indices():
    text = shown(nn.conv2d((2, 6, 6), 3, 2) >> nn.activation(sp.tanh, sc.R(3, 5, 5)))
    assert re.search(r"Σ\(\w=0..1\) K_\(i, \w\)\[\w, \w\] x_\w\[", text)
    assert "= tanh(z_i)" in text


def test_indices_can_be_asked_for():
    assert r"\sum" in sc.latex(A @ x, notation="index")
    assert r"\sum" not in sc.latex(A @ x)
    with pytest.raises(sc.SymcatError, match='"matrix" or "index"'):
        sc.latex(A @ x, notation="tensor")


def test_a_notebook_typesets_a_tensor():
    from IPython.core.formatters import DisplayFormatter

    formats, _ = DisplayFormatter().format(A.T @ b)
    assert sc.latex(A.T @ b) in formats["text/latex"]
    assert "text/latex" not in DisplayFormatter().format(causal(Q @ K.T))[0]
