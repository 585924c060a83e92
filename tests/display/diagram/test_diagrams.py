import io
import itertools
import random
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp
from display.gallery import GALLERY, L, m, n

import symcat as sc
from symcat import Lens, Para, R, losses, nn
from symcat.display.diagram import layout
from symcat.display.diagram.picture import Arrowhead, Caption, Disc, Rectangle, Stroke
from symcat.examples.worked import figure3

x, y = sp.symbols("x y")
FUNCTIONS = {
    "f": lambda a: (2 * a + 1,),
    "g": lambda a, b: (a - b**2,),
    "s": lambda a: (a**2, 3 - a),
}
BOXES = [
    Para(list(FUNCTIONS["f"](x)), inputs=[x], name="f"),
    Para(list(FUNCTIONS["g"](x, y)), inputs=[x, y], name="g"),
    Para(list(FUNCTIONS["s"](x)), inputs=[x], name="s"),
]
GENERATORS = [nn.copy(), nn.add(), nn.multiply(), nn.discard(), nn.zero(), nn.copy(R @ R)]
GENERATORS += [nn.add(R @ R), Para.swap(R, R), Para.swap(R @ R, R), nn.copy(R, 3)]
_lenses = Lens.derivative(nn.dense(m, n)) >> Lens.derivative(nn.dense(n, m))
_model = _lenses.reparametrise(sc.optimisers.momentum(0.5).lens(_lenses.param_space.forward, 1))
_supervised = sc.supervised(_model, Lens.derivative(losses.quadratic.para(R(m))), Lens.rate(1))
DRAWN = {**GALLERY, "supervised": (_supervised, 0)}


def random_morphism(seed):
    draw = random.Random(seed)
    f = Para.id(R**3)
    for _ in range(9):
        g = draw.choice([g for g in BOXES + GENERATORS if len(g.dom) <= len(f.cod)])
        above = draw.randint(0, len(f.cod) - len(g.dom))
        f = f >> R**above @ g @ R ** (len(f.cod) - len(g.dom) - above)
    return f


def expected(f, inputs):
    point = dict(zip(f.inputs, inputs, strict=True))
    return [output.subs(point) for output in f.I]


def of_kind(picture, kind):
    return [shape for shape in picture.shapes if isinstance(shape, kind)]


def traced(picture, inputs):
    """The outputs, found by following the ink from the inputs."""

    def spot(point):
        return round(point[0], 1), round(point[1], 1)

    wires = [wire for wire in of_kind(picture, Stroke) if not wire.over]
    arriving = {}
    for wire in wires:
        arriving.setdefault(spot(wire.end), []).append(spot(wire.start))
    ends = sorted(arriving, key=lambda point: point[1])
    starts = sorted({spot(wire.start) for wire in wires}, key=lambda point: point[1])
    # The inputs are the wires that begin where their names end.
    left = min(label.start[0] for label in of_kind(picture, Caption) if label.anchor == 1) + 6
    given = dict(
        zip(
            [point for point in starts if abs(point[0] - left) < 0.11 and point not in arriving],
            inputs,
            strict=True,
        )
    )

    def on(box, side, points):
        edge = (box.start, box.end)[side][0]
        return [p for p in points if abs(p[0] - edge) < 0.11 and box.start[1] < p[1] < box.end[1]]

    def at(point):
        if point in given:
            return given[point]
        for box in of_kind(picture, Rectangle):
            if point in (outputs := on(box, 1, starts)):
                (name,) = (
                    label.formula[0].text
                    for label in of_kind(picture, Caption)
                    if all(
                        a < c < b for a, b, c in zip(box.start, box.end, label.start, strict=True)
                    )
                )
                return FUNCTIONS[name](*map(at, on(box, 0, ends)))[outputs.index(point)]
        values = [at(source) for source in arriving.get(point, ())]
        discs = [disc for disc in of_kind(picture, Disc) if spot(disc.start) == point]
        return sp.prod(values) if len(discs) == 2 else sum(values)

    return [at(point) for point in ends if abs(point[0] - picture.width) < 0.11]


@pytest.mark.parametrize("seed", range(25))
def test_following_the_wires_computes_the_morphism(seed):
    f, inputs = random_morphism(seed), [2, 3, 5]
    assert traced(f.draw().picture, inputs) == expected(f, inputs)


@pytest.mark.parametrize("seed", range(25))
def test_a_wrapped_diagram_fits_and_computes_the_same(seed):
    f, inputs = random_morphism(seed), [2, 3, 5]
    picture = layout.picture(f, 0, 1000, room=13)
    assert picture.width <= 13 * layout.EM < f.draw().picture.width
    assert traced(picture, inputs) == expected(f, inputs)


def test_the_lstm_cell_wraps_within_its_frame_to_fit_a_column():
    picture = layout.picture(L(nn.lstm_cell(m, n)), 1, 32, room=34)
    (frame,) = (box for box in of_kind(picture, Rectangle) if box.frame)
    assert picture.width <= 34 * layout.EM
    assert picture.height < 25 * layout.EM
    heads = [head for head in of_kind(picture, Arrowhead) if head.ink == "line"]
    returning = [head.start[0] for head in heads if head.direction == (-1, 0)]
    assert [frame.start[0] < x < frame.end[0] for x in returning] == [True, True]


def test_a_drawing_fits_its_width_in_every_format():
    from matplotlib.image import imread

    diagram = L(nn.lstm_cell(m, n)).draw(depth=1, width="3in")
    assert diagram.scale > 0.6
    assert float(ElementTree.fromstring(diagram.svg).get("width")) / 96 == pytest.approx(3, 0.01)
    assert imread(io.BytesIO(diagram.png)).shape[1] / (3 * 96) == pytest.approx(3, 0.01)
    unit = float(re.search(r"x=([\d.]+)pt", diagram.tikz)[1])
    assert 2.8 < unit * float(re.search(r"rectangle \(([\d.]+)", diagram.tikz)[1]) / 72.27 <= 3
    assert nn.dense(m, n).draw(width="3in").svg == nn.dense(m, n).draw().svg


def test_rows_are_no_narrower_than_a_box_forces_the_diagram_to_be():
    f = nn.scalar().named("a name that is far too long for any row")
    for _ in range(6):
        f = f >> BOXES[0]
    picture = layout.picture(f, 0, 1000, room=6)
    assert len({box.start[1] for box in of_kind(picture, Rectangle)}) <= 3


def test_discopy_computes_the_morphism_from_its_diagram():
    from discopy import python, symmetric

    def meaning(box):
        others = {
            "copy": lambda a: (a,) * len(box.cod),
            "discard": lambda a: (),
            "zero": lambda: (0,),
            "add": lambda *terms: (sum(terms),),
            "multiply": lambda a, b: (a * b,),
        }
        function = (FUNCTIONS | others)[box.name]
        return lambda *inputs: function(*inputs)[0 if len(box.cod) == 1 else slice(None)]

    category = symmetric.Category(python.Ty, python.Function)
    functor = symmetric.Functor(lambda _: (int,), meaning, cod=category)
    for f in map(random_morphism, range(10)):
        result = functor(f.to_discopy())(2, 3, 5)
        assert list(result if isinstance(result, tuple) else [result]) == expected(f, [2, 3, 5])


def test_discopy_gets_types_names_and_parameters():
    diagram = (nn.dense(3, 2) >> nn.dense(2, 1)).to_discopy()
    assert (str(diagram.dom), str(diagram.cod)) == ("R(3)", "R(1)")
    assert [(box.name, box.data) for box in diagram.boxes] == [
        ("dense(3, 2)", ["W⁽¹⁾", "b⁽¹⁾"]),
        ("dense(2, 1)", ["W⁽²⁾", "b⁽²⁾"]),
    ]


def along(wire):
    points = np.array(wire.route if len(wire.route) == 4 else wire.route * 2)
    t = np.linspace(0, 1, 40)[:, None]
    return sum(c * t**k * (1 - t) ** (3 - k) * points[k] for k, c in enumerate((1, 3, 3, 1)))


@pytest.mark.parametrize("room", [None, 12, 30])
@pytest.mark.parametrize("name", DRAWN)
def test_no_box_meets_another_or_a_wire(name, room):
    f, depth = DRAWN[name]
    picture = layout.picture(f, depth, 1000, room=room)
    boxes = [box for box in of_kind(picture, Rectangle) if not box.frame]
    for a, b in itertools.combinations(boxes, 2):
        assert any(a.end[k] < b.start[k] or b.end[k] < a.start[k] for k in (0, 1))
    points = np.concatenate([along(wire) for wire in of_kind(picture, Stroke)])
    assert ((points >= -0.01) & (points <= (picture.width + 0.01, picture.height))).all()
    for box in boxes:
        inside = (points > np.add(box.start, 0.1)) & (points < np.subtract(box.end, 0.1))
        assert not inside.all(axis=1).any()


def words(diagram):
    texts = ElementTree.fromstring(diagram.svg).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()).replace("\xa0", " ") for text in texts]


def test_a_named_composite_is_one_box_until_it_is_opened():
    cell = nn.lstm_cell(m, n)
    counts = [len(of_kind(cell.draw(depth=d).picture, Rectangle)) for d in (0, 1, None)]
    assert counts == [1, 6, 14]
    assert {"forget gate", "input gate", "output gate"} < set(words(cell.draw(depth=1)))


def test_figure_3_has_its_six_weights_in_order():
    assert [word for word in words(figure3().draw()) if word[0] == "p"] == [
        f"p{number}" for number in range(1, 7)
    ]


def test_a_learner_has_backward_and_parameter_wires():
    inks = [wire.ink for wire in of_kind(L(nn.dense(m, n)).draw().picture, Stroke)]
    assert sorted(inks) == ["backward"] * 3 + ["line"] * 2 + ["parameter"]
    assert "backward" not in [wire.ink for wire in of_kind(nn.dense(m, n).draw().picture, Stroke)]


@pytest.mark.parametrize(
    ("name", "rule", "state"), [("adam", "adam(", "mW"), ("supervised", "momentum(", "vW")]
)
def test_an_optimiser_is_a_box_on_the_parameter_wire(name, rule, state):
    f, depth = DRAWN[name]
    diagram = f.draw(depth=depth)
    labels = dict(zip(words(diagram), of_kind(diagram.picture, Caption), strict=True))
    (at,) = (label.start for text, label in labels.items() if rule in text)
    boxes = of_kind(diagram.picture, Rectangle)
    (box,) = (b for b in boxes if np.less(b.start, at).all() and np.less(at, b.end).all())
    (frame,) = (b for b in boxes if b.frame)
    wires = [wire for wire in of_kind(diagram.picture, Stroke) if wire.ink == "parameter"]
    above, below = sorted((wire.start[1], wire.end[1]) for wire in wires)
    assert (above[1], *below) == pytest.approx((box.start[1], box.end[1], frame.start[1]))
    assert [label.start[1] < above[0] for text, label in labels.items() if state in text] == [True]


def test_types_are_products_and_only_morphisms_are_tensored():
    assert repr((nn.dense(3, 2) @ nn.dense(4, 5)).draw()).endswith(
        "dense(3, 2) ⊗ dense(4, 5) : ℝ³ × ℝ⁴ → ℝ² × ℝ⁵>"
    )
    assert repr(nn.copy(R(3), 4).draw()).endswith(": ℝ³ → (ℝ³)⁴>")
    assert repr(nn.copy(R, 4).draw()).endswith(": ℝ → (ℝ)⁴>")


def test_a_power_of_a_size_is_set_as_one():
    diagram = nn.dense(n**2, (m + 1) ** 3).draw()
    assert "dense(n², (m + 1)³)" in repr(diagram)
    assert "n^2" in diagram.tikz


def test_a_diagram_with_too_many_wires_says_so():
    assert "51 wires in, 51 out" in words(sc.unroll(nn.rnn_cell(1, 1), 50, state=R(1)).draw())


def test_each_format_is_written(tmp_path):
    from matplotlib.image import imread

    f = figure3().named("$a_1$ & <b> 50% 中")
    for suffix in ("svg", "png", "tikz"):
        diagram = f.draw(tmp_path / f"a.{suffix}")
    assert "$a_1$ & <b> 50% 中" in words(diagram)
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert r"50\%" in (tmp_path / "a.tikz").read_text("utf-8")
    pixels = imread(io.BytesIO((tmp_path / "a.png").read_bytes()))[..., :3]
    assert pixels.shape[1] == pytest.approx(3 * (diagram.picture.width + 12), abs=2)
    assert 0.005 < (pixels.max(axis=2) < 0.5).mean() < 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "a.jpg"}, r"\.svg, \.png, \.tikz"),
        ({"path": 3}, "string or a Path"),
        ({"width": 8}, "a number and a unit"),
        ({"depth": -1}, "0 or more"),
        ({"depth": "all"}, "None to open everything"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(sc.SymcatError, match=message):
        figure3().draw(**arguments)


def test_showing_a_morphism_loads_no_drawing_library():
    script = (
        "import sys, symcat; symcat.nn.dense(2, 1)._repr_html_();"
        "sys.exit(bool({'matplotlib', 'discopy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
