"""Reports that go into a paper: widths, fragments, sections and names. pdflatex is the judge."""

import re

import pytest
import sympy as sp
from click.testing import CliRunner
from display.gallery import HOSTILE, L, T, hostile_outcomes, m, n
from display.reading import value
from display.typesetting import needs_tex, typeset

import symcat as sc
from symcat import Para, laws, nn
from symcat.cli.verify import verify
from symcat.display.explain.listing import expression
from symcat.display.math import breaking, text
from symcat.display.math.formula import outermost, width

k, d, H = sc.sizes("k d H")
sigma = sp.Function("sigma")
f, g = nn.dense(m, n, sigma), nn.dense(n, k, sigma)
xs = sp.symbols("a b c d f g h p q s u v w x y z")
LONG = sum((j + 2) * sp.sin(x) for j, x in enumerate(xs))
SUBJECTS = {
    "two": lambda: L(f >> g),
    "cell": lambda: L(nn.lstm_cell(m, n)),
    "bptt": lambda: L(nn.rnn(m, n, T)),
    "lstm": lambda: L(nn.lstm(m, n, T)),
    "norm": lambda: L(nn.layer_norm(n)),
    "head": lambda: L(nn.attention(T, d, 1)),
    "heads": lambda: L(nn.attention(T, H * d, H, causal=True)),
    "proof": lambda: sc.verify(laws.composition(L, f, g)),
    "refutation": lambda: sc.verify(L(nn.dense(2, 2, sp.tanh)), L(nn.dense(2, 2, sp.sin))),
}
# For each width, what gives a paper columns of it.
LAYOUTS = {"229.5pt": "", "8.5cm": r"\setlength{\textwidth}{17.5cm}\setlength{\columnsep}{5mm}"}


@pytest.fixture(scope="module")
def subjects():
    return {name: make() for name, make in SUBJECTS.items()}


def paper(folder, body, layout=""):
    preamble = rf"\documentclass[twocolumn]{{article}}\usepackage{{amsmath, amssymb, tikz}}{layout}"
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    return typeset(folder, "paper")


def fragment(things, path, **options):
    return sc.report(things, path, fragment=True, **options).read_text("utf-8")


def labels(source):
    return re.findall(r"\\label\{(.*?)\}", source)


@pytest.mark.sampled(4)
@needs_tex
@pytest.mark.parametrize("notation", ["matrix", "index"])
@pytest.mark.parametrize("length", LAYOUTS)
def test_derivations_fit_a_column(length, notation, subjects, tmp_path):
    for name, thing in subjects.items():
        source = fragment(thing, tmp_path / f"{name}.tex", width=length, notation=notation)
        assert r"\resizebox" not in source
    paper(tmp_path, "".join(rf"\input{{{name}}}" for name in subjects), LAYOUTS[length])


@needs_tex
def test_the_lstm_cell_takes_one_page(subjects, tmp_path):
    source = fragment(subjects["cell"], tmp_path / "cell.tex", width="229.5pt")
    assert all(part in source for part in (r"forget\ gate", "U[b_o]", "r[C]"))
    assert paper(tmp_path, r"\input{cell}") == 1
    sc.report(subjects["cell"], tmp_path / "alone.tex")
    assert typeset(tmp_path, "alone") == 1


@pytest.mark.thorough
@needs_tex
@pytest.mark.parametrize("length", ["5cm", None, "13cm"])
def test_wide_things_of_every_kind_fit(length, tmp_path):
    a, b = xs[:2]
    name = "a_name_that_is_far_too_long_for_any_column_of_any_paper_at_all"
    formulas = [
        LONG / (1 + LONG**2),
        sp.sqrt(LONG),
        sp.Piecewise((LONG, a > 0), (b, LONG > 1), (0, True)),
        sp.Symbol(name) + a,
    ]
    things = [Para(x, inputs=sorted(x.free_symbols, key=str), name=name) for x in formulas]
    things += [sc.verify(LONG / LONG, 1), sc.verify(1 / LONG + a, (1 + a * LONG) / LONG)]
    things += hostile_outcomes()
    fragment(things, tmp_path / "wide.tex", width=length, title=HOSTILE[1] + " ą")
    layout = rf"\setlength{{\textwidth}}{{\dimexpr {length or '8cm'} * 2 + \columnsep}}"
    paper(tmp_path, r"\input{wide}", layout)
    sc.report(things, tmp_path / "alone.tex", width=length)
    typeset(tmp_path, "alone")


@needs_tex
def test_a_fragment_leaves_the_papers_settings_alone(subjects, tmp_path):
    fragment([subjects["two"], subjects["proof"]], tmp_path / "both.tex")
    settings = "parindent parskip jot abovedisplayskip emergencystretch rightskip c@section"
    state = "".join(rf"\the\csname {name}\endcsname," for name in settings.split())
    state += r"\the\interdisplaylinepenalty\the\font"
    check = r"\ifx\before\after\else\errmessage{changed}\fi"
    paper(tmp_path, rf"\edef\before{{{state}}}\input{{both}}\edef\after{{{state}}}{check}")


@pytest.mark.parametrize("room", [6, 10, 16])
def test_narrowing_a_formula_keeps_its_value(room):
    a, b, c, x, y = sp.symbols("a b c x y")
    top, bottom = a * b + sp.exp(c) * x + y**3 + 7, a**2 + b**2 * sp.log(c) + x * y + c
    point = dict(zip("abcxy", map(sp.Integer, (2, 3, 5, 7, 11)), strict=True))
    for term in (top / bottom, x - sp.sqrt(top) / (a * b * bottom), sp.exp(top / bottom) / top):
        whole = expression(term)
        narrow = breaking.fitted(whole, room)
        assert max(width([node]) for node in narrow) <= room
        assert sum(breaking.broken(narrow, room), ()) == narrow
        read = value(text.formula(narrow), point)
        assert float(read / term.subs(point)) == pytest.approx(1, rel=1e-12)


def test_a_derivative_that_is_narrowed_keeps_its_argument_out_of_the_divisor():
    x, y = sp.symbols("x y")
    narrow = breaking.fitted(expression(sp.Function("f")(x, y).diff(x, y)), 1)
    assert re.fullmatch(r"\(.* / .*\)\(x, y\)", text.formula(narrow))
    assert len([*outermost(narrow)]) == 2


def test_labels_name_the_left_side_whatever_the_width(subjects, tmp_path):
    wanted = {f"eq:net:{x}" for x in ("E", "delta-1", "delta-2", "grad-W-1-E", "r-x")}
    for length in ("6cm", "8.5cm", "14cm"):
        assert wanted <= set(labels(fragment(subjects["two"], tmp_path / "net.tex", width=length)))
    stems = ("é", "è", "a b", "a-b")
    found = [x for stem in stems for x in labels(fragment([f, f], tmp_path / f"{stem}.tex"))]
    assert len(set(found)) == len(found) >= 16
    assert all(re.fullmatch(r"[\w:.+-]+", label, re.ASCII) for label in found)


def test_a_repeated_range_is_said_once_for_each_section(subjects, tmp_path):
    source = fragment(subjects["bptt"], tmp_path / "a.tex", sections="implementation")
    assert source.count("t < T") == 1
    source = fragment(nn.lstm_cell(m, n), tmp_path / "a.tex", notation="index")
    assert source.count("j < n") == source.count("unless noted") == source.count("j < m + n") == 1


def test_the_source_is_as_a_person_would_type_it():
    S, x = sc.tensor("S", n, n), sc.tensor("x", n)
    assert sc.latex(sc.grad(x @ S @ x, x)) == r"(S + S^\top) x"
    assert sc.latex(sp.tanh(sp.exp(-xs[0]))) == r"\tanh(\exp(-a))"
    assert r"\operatorname{softmax}" in sc.latex(nn.attention(T, d, 1))
    assert sc.latex(sp.Symbol("lr") * xs[0]).count(r"\,") == 1


def test_a_snippet_breaks_only_when_it_is_given_a_width():
    assert r"\\" not in sc.latex(LONG)
    rows = [sc.latex(LONG, width=length).count(r"\\") for length in ("60cm", "12cm", "6cm")]
    assert 0 == rows[0] < rows[1] < rows[2]


@pytest.mark.parametrize("suffix", [".tex", ".html", ".md"])
def test_only_the_chosen_sections_are_written(suffix, subjects, tmp_path):
    path = sc.report(subjects["two"], tmp_path / f"a{suffix}", sections=["Chain rule", "update"])
    words = "Parameters|Implementation|Error|Chain rule|Update|Request|Vectors are|red wires"
    assert re.findall(words, path.read_text("utf-8")) == ["Chain rule", "Update"]


def test_a_fragment_may_be_one_diagram_or_one_proof(subjects, tmp_path):
    source = fragment(subjects["proof"], tmp_path / "a.tex", sections="diagram")
    assert source.count(r"\begin{tikzpicture}") == 2
    assert "align" not in source
    assert "section" not in source
    source = fragment(subjects["proof"], tmp_path / "a.tex", sections="proof")
    assert "Proof in" in source
    assert "tikzpicture" not in source


def test_renaming_is_as_if_the_names_had_been_chosen_at_the_start(tmp_path):
    def learner(weight, size, step):
        size = sc.sizes(f"{size} n")[0]
        w, x = sp.IndexedBase(weight, shape=(size,)), sp.IndexedBase("x", shape=(size,))
        i = sp.Symbol("i", integer=True)
        model = Para(sp.Sum(w[i] * x[i], (i, 0, size - 1)), params=[w], inputs=[x])
        return sc.GradientDescent(sp.Symbol(step), sc.losses.quadratic)(model)

    def formulas(thing, **options):
        source = fragment(thing, tmp_path / "a.tex", **options)
        return re.findall(r"\$.*?\$|^  .*&.*", source, re.MULTILINE)

    names = {"w": "A", "m": "d_in", "epsilon": "eta"}
    old, new = learner(*names), learner(*names.values())
    assert formulas(old, names=names) == formulas(new) != formulas(old)
    assert sc.latex(old, notation="index", names=names) == sc.latex(new, notation="index")


def test_a_whole_name_is_renamed_before_its_stem_and_names_may_swap():
    source = sc.latex(nn.lstm_cell(m, n), names={"W": "A", "W_f": "F", "x": "h", "h": "x"})
    assert all(part in source for part in ("F z + b_f", "A_i z + b_i", r"h \\ x"))
    assert "W" not in source


def test_the_legend_follows_a_renamed_update(tmp_path):
    source = sc.report(L(f), tmp_path / "a.tex", names={"U": "N", "x": "v"}).read_text("utf-8")
    assert "U[" not in source
    assert all(part in source for part in ("N[W]", "N[p]", "r[v]", "r[x]"))


@pytest.mark.parametrize("name", HOSTILE)
def test_a_new_name_stays_text(name):
    assert sc.latex(2 * xs[0], names={"a": name}) == sc.latex(2 * sp.Symbol(name))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 8.5}, "a number and a unit"),
        ({"width": r"\columnwidth"}, "a number and a unit"),
        ({"width": "300px"}, "cm, mm, in, pt, pc, bp, em"),
        ({"width": "-8cm"}, "a number and a unit"),
        ({"width": "8.5mm"}, "from 5cm to 100cm"),
        ({"fragment": True}, r"write it to a \.tex"),
        ({"sections": ["gradient"]}, "no section 'gradient'.*'chain rule'"),
        ({"sections": []}, "No section was named"),
        ({"sections": "witness"}, "would be empty"),
        ({"names": {"Q": "A"}}, "no such symbol.*W_f"),
        ({"names": {"W_f": "W_i"}}, "W_f.*W_i"),
        ({"names": {"x": "b"}}, "look like b_"),
        ({"names": {"x": "A", "h": "A"}}, "Choose another name"),
        ({"names": {"W": "b"}}, "Choose another name"),
        ({"names": {"x": "2"}}, "needs a letter"),
        ({"names": {"sigma": "a", "σ": "c"}}, "twice"),
        ({"names": ["x"]}, "must map strings"),
    ],
)
def test_bad_options_are_refused(options, message, tmp_path):
    with pytest.raises(sc.SymcatError, match=message):
        sc.report(nn.lstm_cell(m, n), tmp_path / "a.html", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_line_shapes_a_report(tmp_path):
    (claims := tmp_path / "claims.py").write_text(
        "import symcat as sc\n"
        "f = sc.nn.dense(*sc.sizes('m n'))\n"
        "sc.claim('unit')(lambda: (f >> sc.Para.id(f.cod), f))\n"
    )
    flags = ["--notation", "index", "--width", "8.5cm", "--fragment"]
    run = CliRunner().invoke(verify, [str(claims), "--report", str(tmp_path / "a.tex"), *flags])
    assert run.exit_code == 0, run.output
    source = (tmp_path / "a.tex").read_text("utf-8")
    assert r"\label{eq:a:" in source
    assert r"\documentclass" not in source
    for bad in (flags, ["--report", str(tmp_path / "b.tex"), "--width", "wide"]):
        run = CliRunner().invoke(verify, [str(claims), *bad])
        assert isinstance(run.exception, sc.SymcatError)
        assert "proved" not in run.output
