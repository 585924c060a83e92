import pytest
import sympy as sp
from categories.exact import at, same

import symcat as sc
from symcat import Learner, Lens, Optic, Pair, Para, R, Space, SymcatError, TwoCell, laws, nn

p, q, a, b, c, u, v, w = sp.symbols("p q a b c u v w")
F, G, U, V, r, s, t = sp.symbols("F G U V r s t", cls=sp.Function)


def lenses(category):
    """Two wires come back through the first lens, and none is updated by the second."""
    first = Lens(Para(F(p, a), [p], [a]), Para([U(p, a, u), r(p, a, u), s(a, u)], [p], [a, u]))
    second = Lens(Para(G(q, b), [q], [b]), Para(t(q, b, v, w), [q], [b, v, w]), updates=Space())
    return (first, second) if category is Lens else map(Optic.from_lens, (first, second))


@pytest.mark.parametrize("category", [Lens, Optic])
def test_composition_is_the_textbook_formula(category):
    first, second = lenses(category)
    both, asked = first >> second, t(q, F(p, a), v, w)
    assert (both.dom, both.cod, both.param_space) == (Pair(R, R @ R),) * 2 + (Pair(R @ R, R),)
    assert at(both.get, "I", p, q, a) == (G(q, F(p, a)),)
    assert at(both.put, "I", p, q, a, v, w) == (U(p, a, asked), r(p, a, asked), s(a, asked))


@pytest.mark.parametrize("category", [Lens, Optic])
def test_tensor_and_swap_keep_uneven_wires_apart(category):
    first, second = lenses(category)
    both = first @ second >> category.swap(first.cod, second.cod)
    assert at(both.get, "I", p, q, a, b) == (G(q, b), F(p, a))
    assert at(both.put, "I", p, q, a, b, v, w, u) == (
        U(p, a, u),
        r(p, a, u),
        s(a, u),
        t(q, b, v, w),
    )


def test_an_optic_stores_only_what_its_backward_pass_reads():
    assert Optic.derivative(nn.add()).residual == Space()
    layer = Optic.derivative(nn.dense(5, 3, sp.tanh))
    assert sorted(map(str, layer.residual)) == ["R(3)", "R(3, 5)", "R(5)"]
    assert (layer >> Optic.derivative(nn.activation(sp.exp, R(3)))).residual == layer.residual @ R(
        3
    )


def test_an_optic_can_store_the_inside_of_a_scan():
    f = nn.rnn(2, 2, 3)
    assert sc.verify(laws.equal(Optic.derivative(f).to_lens(), Lens.derivative(f)))


def test_a_learner_survives_the_round_trip():
    learner = Learner.opaque("f", R @ R, R, params=R)
    back = Optic.from_lens(Lens.from_learner(learner)).to_lens().to_learner()
    for component in "IUr":
        assert at(back, component, p, a, b, c) == at(learner, component, p, a, b, c)


@pytest.mark.parametrize("category", [Lens, Optic])
def test_reparametrising_puts_a_lens_on_the_parameter_wire(category):
    first, _ = lenses(category)
    moved = first.reparametrise(Lens(Para(G(q), inputs=[q]), Para(V(q, u), inputs=[q, u])))
    assert at(moved.put, "I", q, a, u) == (V(q, U(G(q), a, u)), r(G(q), a, u), s(a, u))


def test_two_cells_compose_vertically_in_reverse_order():
    first = TwoCell(nn.scalar(), Para(F(q), inputs=[q]))
    both = first.then(TwoCell(first.target, Para(G(q), inputs=[q])))
    assert at(both.eta, "I", q) == (F(G(q)),)
    assert at((both @ TwoCell.id(nn.bias())).target, "I", q, p, a, b) == (F(G(q)) * a, b + p)


def test_tying_shares_each_set_of_parameters():
    affine = nn.scalar() >> nn.bias()
    assert same(at(sc.tie(affine >> affine, 2), "I", p, q, a), [p * (p * a + q) + q])


def test_derivatives_match_sympy_and_nest():
    outputs = sp.Matrix([a * sp.sin(b), sp.exp(a * b), a**3])
    f, J = Para(list(outputs), inputs=[a, b]), outputs.jacobian([a, b])
    assert same(at(sc.forward_derivative(f), "I", a, b, u, v), J * sp.Matrix([u, v]))
    assert same(at(sc.reverse_derivative(f), "I", a, b, u, v, w), J.T * sp.Matrix([u, v, w]))
    pushed = J * sp.Matrix([u, v])
    second = pushed.jacobian([a, b, u, v]).T * sp.Matrix([p, q, c])
    nested = sc.reverse_derivative(sc.forward_derivative(f))
    assert same(at(nested, "I", a, b, u, v, p, q, c), second)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Lens(nn.scalar(), nn.add()), "share their parameters"),
        (lambda: Lens(Para.id(R(2)), nn.add()), r"must begin with R\(2\)"),
        (lambda: Lens(1, 2), "two Paras"),
        (lambda: Pair(R) ** -1, "whole number"),
        (lambda: Optic(nn.copy(), nn.add(), residual=R(2)), "must begin with"),
        (lambda: Optic(nn.copy(), nn.scalar(), residual=R), "without parameters"),
        (lambda: next(iter(lenses(Lens))).to_learner(), "one type both ways"),
        (lambda: Lens.derivative(nn.scalar()).reparametrise(Lens.id(R(2))), "must end in"),
        (lambda: Lens.derivative(nn.scalar()).reparametrise(nn.add()), "lens or optic"),
        (lambda: Lens.id(R) >> Optic.id(R), "one category"),
        (lambda: TwoCell(nn.scalar(), nn.add(), nn.scalar()), "The target must be"),
        (lambda: TwoCell(nn.scalar(), nn.add()).then(TwoCell.id(nn.scalar())), "Cannot follow"),
        (lambda: TwoCell(Learner.id(R), nn.add()), "from_learner"),
        (lambda: sc.tie(nn.dense(2, 3), 2), "not 2 sets"),
        (lambda: sc.forward_derivative(nn.scalar()), "params_to_inputs"),
        (lambda: sc.reverse_derivative(sp.sin), "of a Para"),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(SymcatError, match=message):
        make()
