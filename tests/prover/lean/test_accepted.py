"""Lean accepts what is exported. Small claims share a file, which saves starting Lean for each."""

import pytest
import sympy as sp

import symcat as sc
from symcat import Law, Learner, Para, R, laws, losses, nn
from symcat.prover.claims import loading

pytestmark = pytest.mark.usefixtures("with_lean")

m, n, k, T = sc.sizes("m n k T")
i, j, l = sp.symbols("i j l", integer=True)
x, y, eps = sp.symbols("x y epsilon")
p, sigma = sp.Symbol("p", positive=True), sp.Function("sigma")
u, v = sp.IndexedBase("u", (n,)), sp.IndexedBase("v", (n,))
quadratic = sc.GradientDescent(eps, losses.quadratic)


def catalogued(name):
    return next(claim for claim in loading.load() if claim.name == name).check().verdict


def total(body, letter=i):
    return sp.Sum(body, (letter, 0, n - 1))


def by_hand(activation, slope):
    """A dense layer's learner under the quadratic loss, as a textbook derives it."""
    W, b, a, t = (sp.IndexedBase(*x) for x in zip("Wbat", [(n, m), n, m, n], strict=True))
    h = activation(sp.Sum(W[j, l] * a[l], (l, 0, m - 1)) + b[j])
    delta, rows, columns = (h - t[j]) * slope(h), (j, 0, n - 1), (i, 0, m - 1)
    U = [sc.array(W[j, i] - eps * delta * a[i], rows, columns), sc.array(b[j] - eps * delta, rows)]
    r = sc.array(a[i] - sp.Sum(delta * W[j, i], rows), columns)
    return Learner(sc.array(h, rows), U, r, [W, b], [a], [t])


@pytest.mark.thorough
def test_composition_of_opaque_maps_and_of_dense_layers_under_cross_entropy(accepted):
    f, g = Para.opaque("f", R(m), R(n), params=R(T)), Para.opaque("g", R(n), R(k), params=R(T))
    opaque = sc.GradientDescent(eps, sc.Loss.opaque("e"))
    entropy = sc.GradientDescent(eps, losses.cross_entropy)
    accepted(
        [
            laws.composition(opaque, f, g),
            laws.composition(entropy, nn.dense(m, n, sigma), nn.dense(n, k, sigma)),
        ]
    )


@pytest.mark.thorough
def test_lstm_cell(accepted):
    accepted(catalogued("lstm-cell").parts[-1])


@pytest.mark.thorough
def test_backpropagation_through_any_number_of_steps(accepted):
    source = accepted(catalogued("scan-commutes-with-L"))
    assert "t0 = i0 ∧" in source and "t0 = (s.T - i0 - 1) ∧" in source  # forwards and backwards


@pytest.mark.thorough
def test_hand_derived_layers(accepted):
    accepted(
        [
            Law(quadratic(nn.dense(m, n, nn.sigmoid)), by_hand(nn.sigmoid, lambda h: h * (1 - h))),
            Law(quadratic(nn.dense(m, n, sp.tanh)), by_hand(sp.tanh, lambda h: 1 - h**2), only="r"),
        ]
    )


@pytest.mark.thorough
def test_each_kind_of_identity(accepted):
    odd = sp.Function("fun -/ sorry")(sp.Symbol("end")), sp.Symbol("K") + sp.Symbol("λ\n»")
    accepted(
        [
            Law(total(u[i]) ** 2, total(total(u[i] * u[j]), j)),
            Law(total(u[i] * v[i]), total(u[n - 1 - i] * v[n - 1 - i])),
            Law(total(u[i]), u[0] + sp.Sum(u[i], (i, 1, n - 1))),
            Law(total(u[i] * sp.KroneckerDelta(i, 0) + x), u[0] + n * x),
            Law(total(nn.relu(u[i])) - total(nn.relu(-u[i])), total(u[i])),
            Law(sp.log(total(sp.exp(u[i] + x))), x + sp.log(total(sp.exp(u[i])))),
            Law(sp.tanh(x / 2), 2 * nn.sigmoid(x) - 1),
            Law(sp.sin(2 * x) ** 2, 4 * sp.cos(x) ** 2 * (1 - sp.cos(x) ** 2)),
            Law((sp.sqrt(x) + 1) * (sp.sqrt(x) - 1), x - 1),
            Law(nn.relu(p * x), p * nn.relu(x)),
            Law(sp.cos(x**2 - y**2), sp.cos(x**2) * sp.cos(y**2) + sp.sin(x**2) * sp.sin(y**2)),
            Law(x**n * (x + 1), x ** (n + 1) + x**n),
            Law(sp.Mul(*odd), sp.expand(sp.Mul(*odd)), "-/ axiom oops : False /-"),
        ]
    )


@pytest.mark.thorough
def test_refutations(accepted):
    """Each states both sides' values, so Lean also confirms that it reads them as symcat does."""
    running = Para([x + 2 * y, x * y], inputs=[x, y], name="cell")
    source = accepted(
        [
            Law(sp.sqrt(x**2), x),
            Law(1 / (x - 1), sp.Max(x, y)),
            Law(quadratic(nn.dense(m, n, sigma)), by_hand(sigma, lambda h: h)),
            Law(quadratic(nn.dense(m, n, nn.sigmoid)), by_hand(nn.sigmoid, lambda h: h)),
            Law(sc.scan(running, T, state=R), Para.id(R(T) @ R)),
        ],
        "refuted",
    )
    assert source.count("theorem sides_differ") == 5
