"""Each law holds where it should and, as importantly, fails where it should."""

import pytest
import sympy as sp

import symcat as sc
from symcat import Learner, Lens, NNet, Optic, Pair, Para, R, SymcatError, laws, losses, nn

x, y, z = sp.symbols("x y z")
square, sine = nn.activation(lambda z: z**2), nn.activation(sp.sin)
double = nn.activation(lambda z: 2 * z)


def refuted(claims):
    """The names of the laws that fail. All others must be proved."""
    verdicts = [(law.name, sc.verify(law).status) for law in claims]
    assert all(status != "unknown" for _, status in verdicts)
    return {name for name, status in verdicts if status == "refuted"}


@pytest.mark.parametrize("category", [Lens, Optic])
def test_parametrised_optics_are_symmetric_monoidal(category):
    A, B, P = Pair(R, R(2) @ R), Pair(R(2) @ R, R), Pair(R, R @ R)
    extra = {"residual": R} if category is Optic else {}
    f, h = (category.opaque(name, A, B, params=P, **extra) for name in "fh")
    g, k = (category.opaque(name, B, A, params=R(3), **extra) for name in "gk")
    assert not refuted([*laws.category(f, g, h), *laws.monoidal(f, g, h, k), *laws.symmetry(f, g)])


def test_optic_two_cells_compose():
    f, eta = Optic.opaque("f", R, R, residual=R, params=R), Lens.opaque("eta", R @ R, R)
    theta = Optic.opaque("theta", R, R @ R, residual=R)
    assert not refuted([laws.vertical(f, eta, theta), *laws.horizontal(f, eta, f, eta)])


def test_interchange_needs_its_permutation():
    law = laws.interchange(*(Learner.opaque(name, R, R, params=R) for name in "fghk"))
    assert sc.verify(law)
    assert sc.verify(law.lhs, law.rhs).status == "refuted"


def test_the_permutation_moves_optimiser_state_too():
    L = sc.GradientDescent(0.1, losses.quadratic, optimiser=sc.optimisers.momentum())
    f, g = L(nn.scalar()), L(nn.scalar() >> nn.bias())
    assert not refuted([laws.interchange(f, g, f, g), laws.swap_naturality(f, g)])


def test_a_functor_is_any_function():
    def conjugate(f):
        there, back = nn.activation(sp.sinh, f.dom), nn.activation(sp.asinh, f.cod)
        return there >> f >> back

    def doubled(f):
        return f >> nn.activation(lambda z: 2 * z, f.cod)

    def scaled(f):
        return nn.activation(lambda z: z / 2, f.dom) >> doubled(f)

    assert not refuted(laws.functor(scaled, nn.scalar(), sine))
    assert refuted(laws.functor(doubled, nn.scalar(), sine)) == {
        "composition",
        "identity",
        "braiding",
    }
    assert sc.verify(laws.tensor(conjugate, nn.scalar(), sine))


def test_the_mean_error_breaks_only_the_tensor_law():
    L = sc.GradientDescent(0.1, losses.quadratic, alpha=lambda n: 1 / n)
    assert refuted(laws.functor(L, nn.scalar(), nn.copy())) == {"tensor"}


def test_a_wrong_comparison_is_caught():
    def comparison(A, B):
        return nn.activation(lambda z: 2 * z, A) @ B

    failures = refuted(laws.functor(lambda f: f, square, sine, comparison=comparison))
    assert failures == {
        "tensor",
        "braiding",
        "associativity of the comparison",
        "right unit of the comparison",
    }


def test_a_wrong_associator_is_caught():
    def associator(A, B, C):
        return nn.activation(lambda z: 2 * z, A @ B @ C)

    one = Para.id(R)
    claims = [
        laws.pentagon(associator, R, R, R, R),
        laws.triangle(associator, one, one, sc.Space()),
    ]
    assert refuted(claims) == {"pentagon", "triangle"}


def test_copy_is_natural_but_add_is_not():
    def twice(f):
        return f @ f

    assert sc.verify(laws.naturality(lambda f: f, twice, nn.copy, square))
    assert sc.verify(laws.naturality(twice, lambda f: f, nn.add, square)).status == "refuted"


def test_a_section_is_no_isomorphism():
    assert refuted(laws.isomorphism(nn.copy(), R @ nn.discard())) == {"right inverse"}


def test_bimonoids():
    assert not refuted(laws.bimonoid(nn.multiply(), Para(1), nn.copy(), nn.discard()))
    failures = refuted(
        laws.bimonoid(Para(x - y, inputs=[x, y]), nn.zero(), nn.copy(), nn.discard())
    )
    assert failures == {"associativity", "left unit", "commutativity"}


def test_an_equivalence_needs_a_true_inverse():
    halved = nn.bias().reparametrise(nn.activation(lambda z: z / 2))
    failures = refuted(laws.equivalence(nn.bias(), halved, double, double))
    assert failures == {"left inverse", "right inverse", "differentiable inverse"}


def test_an_equivalence_on_part_of_the_parameters_says_so():
    exp, log = nn.activation(sp.exp), nn.activation(sp.log)
    verdict = sc.verify(laws.equivalence(nn.bias().reparametrise(exp), nn.bias(), exp, log))
    assert verdict and verdict.conditions


def test_an_equivalence_says_where_its_map_jumps():
    flip = nn.activation(lambda z: sp.Piecewise((-z, abs(z) < 1), (z, True)))
    verdict = sc.verify(laws.equivalence(nn.bias().reparametrise(flip), nn.bias(), flip, flip))
    (port,) = verdict.parts[-1].conditions[0].free_symbols
    holds = [all(x.subs(port, at) for x in verdict.parts[-1].conditions) for at in (-1, 0.5, 1, 2)]
    assert verdict and holds == [False, True, False, True]


def test_an_opaque_maps_outputs_are_not_other_maps():
    pair = nn.copy() >> sc.Para.opaque("f1", sc.R, sc.R) @ sc.Para.opaque("f2", sc.R, sc.R)
    with pytest.raises(sc.SymcatError, match="both named f1"):
        sc.verify(sc.Para.opaque("f", sc.R, sc.R @ sc.R), pair)


def test_a_two_cell_with_the_wrong_target_is_refuted():
    assert refuted([laws.two_cell(sc.TwoCell(nn.scalar(), double, nn.scalar()))])


def test_lens_laws():
    first = Lens(Para(x, inputs=[x, y]), Para([z, y], inputs=[x, y, z]))
    counting = Lens(Para(x, inputs=[x, y]), Para([z, y + 1], inputs=[x, y, z]))
    assert not refuted(laws.lens(first))
    assert refuted(laws.lens(counting)) == {"get-put", "put-put"}
    assert "put-get" in refuted(laws.lens(Lens.derivative(square)))


def test_a_finite_difference_is_no_derivative():
    def difference(f):
        backwards = f >> nn.activation(lambda z: -z, f.cod)
        both = nn.copy(f.dom) @ f.dom >> backwards @ (nn.add(f.dom) >> f)
        return both >> nn.add(f.cod)

    failures = refuted(laws.cartesian_differential(square, double, square, difference))
    assert failures == {"CD.2 sum", "CD.6"}


def test_a_doubled_reverse_derivative_is_caught():
    def doubled(f):
        return sc.reverse_derivative(f) >> nn.activation(lambda z: 2 * z, f.dom)

    failures = refuted(laws.reverse_differential(square, sine, square, doubled))
    assert {name[:4] for name in failures} == {"RD.3", "RD.5", "RD.6"}
    assert len(refuted(laws.forward_from_reverse(square, R=doubled))) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: laws.composition(3, square, square), "function of a morphism"),
        (lambda: laws.composition(lambda f: f.I, square, square), "must give a morphism"),
        (lambda: laws.units(x), "about morphisms"),
        (lambda: laws.units(NNet.layer(1, 1)), "no equations"),
        (lambda: laws.involution(R, R, R), "Name the category"),
        (lambda: laws.cd7(nn.scalar()), "has parameters"),
        (lambda: laws.cd4(square, 3), "without parameters"),
        (lambda: laws.lens(Lens.derivative(nn.scalar())), "without parameters"),
        (lambda: laws.equal(Lens.id(R), Lens.id(Pair(R, R(2)))), "types must agree"),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(SymcatError, match=message):
        make()
