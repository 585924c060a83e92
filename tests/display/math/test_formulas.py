import functools
import operator
import random
import re

import pytest
import sympy as sp
from display import reading
from display.reading import equations, value, worked

import symcat as sc
from symcat import Para, R, laws, losses, nn

shown = functools.partial(reading.shown, notation="index")
p, q, x, y, eps = sp.symbols("p q x y epsilon")
m, n, k, T = sc.sizes("m n k T")
sigma = sp.Function("sigma")
L = sc.GradientDescent(step=eps, loss=losses.quadratic)
POINT = {p: sp.Rational(3, 7), q: sp.Rational(5, 4), x: sp.Rational(2, 3), y: sp.Rational(1, 5)}
KNOWN = {symbol.name: number for symbol, number in POINT.items()} | {"ε": sp.Rational(1, 9)}


def close(lhs, rhs):
    return complex(lhs) == pytest.approx(complex(rhs), rel=1e-10, abs=1e-12)


def random_expression(draw, depth):
    if not depth:
        numbers = [sp.S(text) for text in ("2", "-3", "1/2", "-2/3", "3/10", "1/10**6")]
        return draw.choice([p, q, x, x, draw.choice(numbers)])
    a, b = (random_expression(draw, draw.randrange(depth)) for _ in range(2))
    positive = 1 + a**2
    options = [a + b, a - b, a * b, -a * b, b / positive, a**2, a**3, sp.sqrt(positive)]
    options += [positive ** sp.Rational(-3, 2), positive**b, sp.tanh(a), nn.sigmoid(a + b)]
    return draw.choice([*options, sp.exp(-a), sp.log(positive)])


@pytest.mark.sampled(4)
@pytest.mark.parametrize("seed", range(4))
def test_a_printed_formula_has_the_value_of_the_expression(seed):
    draw = random.Random(seed)
    for _ in range(25):
        expression = random_expression(draw, 4) + random_expression(draw, 3) * x
        text = shown(Para(expression, params=[p, q], inputs=[x]))
        assert close(worked(text, KNOWN)["I"], expression.subs(POINT)), text


def test_a_fractional_power_is_not_read_as_a_quotient():
    assert "I = x^(3/2)" in shown(Para(x ** sp.Rational(3, 2), inputs=[x]))


@pytest.mark.parametrize("alpha", [None, lambda size: 1 / (size + 2)])
@pytest.mark.parametrize(
    ("loss", "error"),
    [
        (losses.quadratic, (x - y) ** 2 / 2),
        (losses.dot, x * y),
        (losses.cross_entropy, -y * sp.log(x) - (1 - y) * sp.log(1 - x)),
    ],
)
def test_what_is_called_a_derivative_is_that_derivative(loss, error, alpha):
    first = Para(sp.tanh(p * x + x**2), params=[p], inputs=[x])
    second = Para(nn.sigmoid(q * x), params=[q], inputs=[x])
    learner = sc.GradientDescent(step=eps, loss=loss, alpha=alpha)(first >> second)
    known = worked(shown(learner), KNOWN)

    hidden, weight = sp.Symbol("hidden"), sp.Rational(1, 3) if alpha else 1
    outer = weight * error.subs(x, nn.sigmoid(q * hidden))
    at_hidden = {hidden: sp.tanh(p * x + x**2)}
    E = outer.subs(at_hidden)
    assert close(known["E"], E.subs(POINT))
    assert close(known["∂E/∂h₁"], outer.diff(hidden).subs(at_hidden).subs(POINT))
    for symbol in (p, q, x):
        assert close(known[f"∂E/∂{symbol}"], E.diff(symbol).subs(POINT))
    assert close(known["U[p]"], (p - E.diff(p) / 9).subs(POINT))
    # The request is the target at which the loss's slope is the gradient, over alpha.
    slope = error.diff(x).subs(y, known["r[x]"]).subs(POINT)
    assert close(slope, (E.diff(x) / weight).subs(POINT))


def test_two_layers_read_as_in_a_textbook():
    text = shown(L(nn.dense(m, n, sigma) >> nn.dense(n, k, sigma)))
    for line in (
        "z⁽¹⁾[i] = b⁽¹⁾[i] + Σ(j=0..m−1) W⁽¹⁾[i, j] x[j]    (i < n)",
        "I[i] = h⁽²⁾[i] = σ(z⁽²⁾[i])",
        "E = Σ(i=0..k−1) (1/2) (h⁽²⁾[i] − y[i])²",
        "δ⁽²⁾[i] = ∂E/∂z⁽²⁾[i] = (∂E/∂h⁽²⁾[i]) σ′(z⁽²⁾[i])",
        "∂E/∂h⁽¹⁾[i] = Σ(j=0..k−1) δ⁽²⁾[j] W⁽²⁾[j, i]    (via z⁽²⁾; i < n)",
        "∂E/∂W⁽²⁾[i, j] = δ⁽²⁾[i] h⁽¹⁾[j]",
        "U[b⁽¹⁾[i]] = b⁽¹⁾[i] − ε ∂E/∂b⁽¹⁾[i]",
        "r[x[i]] = x[i] − ∂E/∂x[i]    (i < m)",
    ):
        assert line in text
    titles = re.findall(r"^[A-Z][a-z ]+$", text, re.MULTILINE)
    assert titles == ["Implementation", "Error", "Chain rule", "Update", "Request"]


def test_a_layer_keeps_its_number_when_another_has_no_activation():
    text = shown(
        nn.dense(m, n, sigma) >> nn.dense(n, n) >> nn.dense(n, n, sigma) >> nn.linear(n, k)
    )
    assert "h⁽³⁾[i] = σ(z⁽³⁾[i])" in text


def test_composed_learners_descend_errors_of_their_own():
    text = shown(L(nn.dense(m, n, sigma)) >> L(nn.dense(n, k, sigma)))
    assert "r[h⁽¹⁾[i]] = h⁽¹⁾[i] − ∂E₂/∂h⁽¹⁾[i]" in text
    assert "∂E₁/∂h⁽¹⁾[i] = h⁽¹⁾[i] − r[h⁽¹⁾[i]]" in text


def test_learners_side_by_side_on_one_input_do_not_share_an_error():
    scale, shift = (Para(f, params=[w], inputs=[x]) for f, w in ((p * x, p), (q + x**2, q)))
    learner = L(nn.copy()) >> L(scale) @ L(shift)
    known = worked(shown(learner), KNOWN | {"y₁": 1, "y₂": 2})
    slopes = [(e**2 / 2).diff(x).subs(POINT) for e in (p * x - 1, q + x**2 - 2)]
    assert {known["∂E₂/∂x"], known["∂E₃/∂x"]} == set(slopes)
    assert known["∂E₁/∂x"] == sum(slopes)


def test_an_opaque_loss_shows_its_slope_and_the_inverse():
    text = shown(sc.GradientDescent(step=eps, loss=sc.Loss.opaque("e"))(nn.scalar()))
    assert "∂E/∂u = (∂e/∂x)(u, y)" in text
    assert "r[x] = ((∂e/∂x)(x, ⋅))⁻¹(∂E/∂x)" in text


def test_a_scan_has_a_time_index():
    h = sp.Symbol("h")
    cell = Para([h, sp.tanh(p * h + x)], params=[p], inputs=[x, h])
    text = shown(L(sc.scan(cell, T, state=R)))
    assert re.search(r"\[t − 1\] if t ≥ 1; h otherwise}    \(t < T\)", text)
    assert "∂E/∂p = Σ(t=0..T−1) " in text


def test_a_sum_does_not_swallow_the_factor_after_it():
    i, v = sp.Symbol("i", integer=True), sp.IndexedBase("v", shape=(n,))
    product = sp.Sum(v[i], (i, 0, n - 1)) * sp.Sum(v[i] + x, (i, 0, n - 1))
    assert "(Σ(i=0..n−1) (x + v[i])) Σ(i=0..n−1) v[i]" in shown(sc.verify(product, 2 * product))


def test_no_two_symbols_look_alike():
    names = "p1 p_1 alpha α h h_1 h1 I E delta z e exp sigma i t labs"
    symbols = [*sp.symbols(names), sp.Dummy("h"), sp.Dummy("h")]
    f = Para(nn.sigmoid(sum(symbols) * x), params=symbols, inputs=[x])
    text = shown(L(f >> f)).split("Update")[1]
    printed = re.findall(r"U\[(\S+)\] =", text)
    assert len(set(printed)) == len(printed) == 2 * len(symbols)
    defined = [name for *names, _ in equations(shown(L(f))) for name in names]
    given = re.findall(r"U\[(\S+)\] =", shown(L(f)))
    assert len({*defined, *given}) == len(defined) + len(symbols)
    assert {"labs", "p₁", "α", "h", "E"} <= set(given)


def test_an_entry_does_not_look_like_a_numbered_scalar(tmp_path):
    P, p1 = sp.IndexedBase("p", shape=(2,)), sp.Symbol("p1")
    source = sc.report(Para(P[1] - p1, params=[P, p1]), tmp_path / "a.md").read_text("utf-8")
    assert "p[1] - p_1" in source


def test_an_index_avoids_the_names_in_use():
    i, j = sc.sizes("i j")
    assert "I[k] = Σ(l=0..i−1) W[k, l] x[l]    (k < j)" in shown(nn.linear(i, j))


def test_the_tables_of_sparse_layers_are_told_apart():
    wires = sc.NNet.layer(2, 2, [(0, 1), (1, 0)]) >> sc.NNet.layer(2, 2, [(0, 0), (1, 0)])
    text = " ".join(shown(sc.NNet.functor(None)(wires)).split())
    assert {"(1, 0)", "(0, 0)"} == set(re.findall(r"source[₁₂] = (\(.*?\))", text))


@pytest.mark.thorough
def test_a_deep_network_is_elided_with_a_way_to_see_the_rest():
    deep = L(functools.reduce(operator.rshift, [nn.dense(n, n, sigma)] * 100))
    glance, everything = shown(deep, full=False), shown(deep)
    assert len(deep._repr_html_()) < 60_000
    assert len(glance.splitlines()) < 70
    assert "188 equations are left out. .show(full=True) shows more." in glance
    assert all(f"∂E/∂W⁽{'¹²³⁴⁵⁶⁷⁸⁹'[layer]}⁰⁾[i, j] =" in everything for layer in range(9))


def test_a_long_sum_is_elided():
    weights = sp.symbols("w:100")
    f = Para(sp.Add(*weights), params=weights)
    assert "⟨76 more terms⟩" in " ".join(shown(f, full=False).split())
    assert shown(f).count("+") == 99


def test_a_morphism_too_large_to_show_is_refused_without_writing_its_equations(tmp_path):
    huge = nn.scalar()
    for _ in range(40):
        huge = huge >> huge
    assert "at most 20,000 can be shown" in huge._repr_html_()
    with pytest.raises(sc.SymcatError, match="at most 20,000"):
        sc.report(huge, tmp_path / "huge.html")


def test_a_proof_gives_its_scope_conditions_and_steps():
    functor = sc.GradientDescent(step=eps, loss=losses.cross_entropy)
    verdict = sc.verify(laws.composition(functor, nn.dense(m, n, sigma), nn.dense(n, k, sigma)))
    text = shown(verdict)
    assert text.startswith("proved composition, for all k, m, n and any σ")
    assert re.search(r"h⁽¹⁾\[i\] ≠ 1, for all i < n +the right side", text)
    assert re.search(r"h⁽²⁾\[i\] ≠ 0, for all i < k +both sides", text)
    counts = re.search(r"Proof in (\d+) steps.*checked (\d+) further", text, re.DOTALL).groups()
    assert sum(map(int, counts)) == len(verdict.steps)
    assert text.count("Algebra") == sum(step.rule == "algebra" for step in verdict.steps) > 0


def test_a_witness_can_be_followed_with_a_pencil():
    uneven = sc.GradientDescent(eps, losses.quadratic, lambda size: 1 / size, reading="codomain")
    verdict = sc.verify(laws.composition(uneven, nn.scalar(), nn.copy()))
    opening, working = shown(verdict).split("The witness, worked through")
    settings = re.search(r"Take (.*?)\. Then", " ".join(opening.split()))[1]
    known = {name: value(x, {}) for name, x in re.findall(r"(\S+) = ([^, ]+)", settings)}
    for name, *formulas in equations(working):
        (known[name],) = {value(formula, known) for formula in formulas}
    witness = verdict.counterexample
    assert (known["U[p]"], known["U\u0303[p]"]) == (witness.lhs, witness.rhs)


def test_a_witness_in_a_recurrence_is_worked_in_order_of_time():
    h = sp.Symbol("h")
    one, other = (sc.scan(Para(new, inputs=[x, h]), 3, state=R) for new in (x * h + 1, x * h + 2))
    working = shown(sc.verify(one, other)).split("worked through")[1]
    done = set()
    for name, *formulas in equations(working):
        assert set(re.findall(r"h\S*⁾\[\d\]", formulas[0])) <= done
        done.add(name)
    assert len(done) >= 12


def test_rounded_values_are_marked_and_still_differ():
    text = " ".join(shown(sc.verify(sp.exp(1 + x**2), sp.exp(1 + x**2) + sp.S("1/10**5"))).split())
    left, right = re.search(r"≈ (\S+) on the left, but .*?≈ (\S+) on", text).groups()
    assert left != right
    assert "√(2) ≈ 1.4142 on the left" in shown(sc.verify(sp.sqrt(2), 1))


def test_a_large_witness_says_that_its_entries_are_all_alike():
    averaged = sc.GradientDescent(eps, losses.quadratic, lambda size: 1 / size)
    verdict = sc.verify(L(nn.dense(784, 10)), averaged(nn.dense(784, 10)))
    text = " ".join(shown(verdict).split())
    assert "Give every entry of an array the value of its first." in text
    assert re.search(r"Σ\(i=0..783\) \S+ ⋅ ", text)


def test_an_unknown_verdict_says_why():
    verdict = sc.verify(sp.sqrt(x) * sp.sqrt(-x), x)
    assert verdict.status == "unknown"
    assert verdict.reason in " ".join(shown(verdict).split())


def test_failed_parts_are_never_the_ones_left_out():
    verdict = sc.verify([(x + count, count + x) for count in range(30)] + [(x, x**2)])
    text = shown(verdict, full=False)
    assert text.startswith("refuted 31 laws: 30 proved, 1 refuted")
    assert "31. refuted" in text
    assert "19 laws are left out" in text


def test_ipython_in_a_terminal_shows_the_equations():
    from IPython.lib.pretty import pretty

    assert "U[p] = p − ε ∂E/∂p" in pretty(L(nn.scalar()))
    assert "The witness, worked through" in pretty(sc.verify(x**2, x))


def test_a_terminal_is_sent_no_control_characters():
    text = shown(Para(x, inputs=[x], name="clear\x1b[2J"))
    assert "\x1b" not in text
    assert "[2J" in text
