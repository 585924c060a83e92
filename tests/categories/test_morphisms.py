import pickle

import pytest
import sympy as sp
from categories.exact import at

import symcat as sc
from symcat import Learner, Lens, NNet, Optic, Pair, Para, R, SymcatError, losses, nn

p, x, y = sp.symbols("p x y")
L = sc.GradientDescent(sp.Rational(1, 10), losses.quadratic)
shift = Para(x + p, params=[p], inputs=[x], name="shift")
ONE_OF_EACH = {
    "Para": shift,
    "Learner": L(shift),
    "Lens": Lens.derivative(shift),
    "Optic": Optic.derivative(nn.activation(lambda z: 2 * z)),
    "NNet": NNet.layer(1, 1),
}


def chain(f, length):
    result = f
    for _ in range(length - 1):
        result = result >> f
    return result


def test_a_mismatch_names_the_wire():
    with pytest.raises(SymcatError) as error:
        nn.dense(784, 128) >> nn.dense(64, 10)
    assert str(error.value) == (
        "Cannot compose dense(784, 128) with dense(64, 10): "
        "output 1 is R(128) but input 1 is R(64)."
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.copy() >> shift, "2 output"),
        (lambda: shift >> L(shift), "one category"),
        (lambda: shift @ 3, "one category"),
        (lambda: Para.id(R(1)) >> shift, r"R\(1\) but input 1 is R\."),
        (lambda: Para.id(3), "must be a space"),
        (lambda: Para(x, params=[x], inputs=[x]), "listed twice"),
        (lambda: Para("x + 1", inputs=[x]), "never evaluated"),
        (lambda: Learner(I=y, r=x, inputs=[x], targets=[y]), "reads the target"),
        (lambda: Learner(I=x, inputs=[x], targets=[y]), "r has 0"),
        (lambda: shift.reparametrise(shift), "without parameters"),
        (lambda: shift.reparametrise(nn.copy()), "must give the parameters"),
        (lambda: shift.subs({p: 1}), "is a parameter"),
        (lambda: Lens.id(Pair(R, R(2))) >> Lens.id(R), r"Pair\(R, R\(2\)\) but"),
        (lambda: L(L(shift)), "applies to a Para"),
    ],
)
def test_misuse_is_explained(make, message):
    with pytest.raises(SymcatError, match=message):
        make()


@pytest.mark.parametrize("f", ONE_OF_EACH.values(), ids=ONE_OF_EACH)
def test_morphisms_are_immutable(f):
    with pytest.raises(AttributeError, match="immutable"):
        f.dom = R


@pytest.mark.thorough
@pytest.mark.parametrize("f", ONE_OF_EACH.values(), ids=ONE_OF_EACH)
def test_nothing_recurses_on_depth(f):
    deep = pickle.loads(pickle.dumps(chain(f, 1200).subs({})))
    assert len(list(deep.boxes())) == 1200
    assert len(str(deep)) < 500
    if isinstance(deep, NNet):
        deep = NNet.functor(sp.tanh)(deep)
    assert len(deep.program.steps) >= 1200


def test_composing_joins_no_equations():
    composite = chain(nn.dense(3, 3, sp.tanh), 50)
    assert "program" not in vars(composite)


def test_parameters_are_listed_left_operand_first():
    f = (nn.scalar() >> shift) @ shift
    assert at(f, "I", 2, 3, 5, 7, 11) == (2 * 7 + 3, 11 + 5)


def test_subs_reaches_sizes_constants_and_functions_in_every_category():
    n, c, sigma = sc.sizes("n"), sp.Symbol("c"), sp.Function("sigma")
    f = nn.activation(lambda z: c * sigma(z), R(n))
    values = {n: 2, c: 3, sigma: sp.sin}
    for lens in (Lens.derivative(f), Optic.derivative(f), Lens.from_learner(L(f))):
        bound = (lens @ lens).subs(values)
        assert bound.dom == Pair(R(2) @ R(2))
        assert bound.get.I[0][1] == 3 * sp.sin(bound.get.inputs[0][1])
        assert not bound.program.functions


def test_a_learner_swaps_its_targets_back():
    assert at(Learner.swap(R, R @ R), "I", 1, 2, 3) == (2, 3, 1)
    assert at(Learner.swap(R, R @ R), "r", 0, 0, 0, 1, 2, 3) == (3, 1, 2)
