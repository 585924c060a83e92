"""The worked examples, and the category NNet of the slides."""

import sympy as sp

import symcat as sc
from symcat import Learner, NNet, Para, R, laws, losses, nn
from symcat.examples import worked

eps, sigma = sp.Symbol("epsilon"), sp.Function("sigma")
quadratic = sc.GradientDescent(eps, losses.quadratic)
I = NNet.functor(sigma)


@sc.claim("fig3-network", source="Thesis, Section 5.2 and Figure 3")
def figure3():
    """The string diagram of Figure 3 computes the stated 2-2-1 network, as does Figure 2's graph.

    The formula's w₆ is read as p₆.
    """
    s1, s2, s3 = sp.symbols("sigma1:4", cls=sp.Function)
    p1, p2, p3, p4, p5, p6 = p = sp.symbols("p1:7")
    x, y = sp.symbols("x y")
    formula = s3(p5 * s1(p1 * x + p3 * y) + p6 * s2(p2 * x + p4 * y))
    stated = Para(formula, params=p, inputs=[x, y], name="formula")
    edges = [("x", 1), ("x", 2), ("y", 1), ("y", 2), (1, 3), (2, 3)]
    return [
        laws.equal(worked.figure3(s1, s2, s3), stated, "string diagram"),
        laws.equal(nn.graph(edges, {1: s1, 2: s2, 3: s3}), stated, "graph"),
    ]


@sc.claim("no-activation-linear", source="Thesis, Section 4")
def linear_without_activations():
    """Without activations or biases a network is linear: f(s x + y) = s f(x) + f(y).

    Checked for two layers of any widths, and for the graph of Figure 2.
    """
    m, n, k = sc.sizes("m n k")

    def combine(wires):
        return nn.activation(lambda z: sp.Symbol("s") * z, wires) @ wires >> nn.add(wires)

    figure2 = nn.graph([("x", 1), ("x", 2), ("y", 1), ("y", 2), (1, 3), (2, 3)])
    return [
        (combine(f.dom) >> f, sc.tie(f @ f, 2) >> combine(f.cod))
        for f in (nn.linear(m, n) >> nn.linear(n, k), figure2)
    ]


@sc.claim("poly-example", source="Slides, parts I and II")
def polynomial():
    """The quadratic model's learner has these closed forms, U: R⁵ → R³ and r: R⁵ → R."""
    p1, p2, p3, a, b = sp.symbols("p1 p2 p3 a b")
    value = p1 + p2 * a + p3 * a**2
    U = [p - eps * (value - b) * a**power for power, p in enumerate((p1, p2, p3))]
    r = a - (value - b) * (p2 + 2 * p3 * a)
    return quadratic(worked.polynomial()), Learner(value, U, r, [p1, p2, p3], [a], [b])


@sc.claim("london-neuron", source="Slides, parts III and V")
def london():
    """The neuron has three parameters, each updated by the delta rule.

    Checked for any activation, and for the logistic one with σ′ = σ (1 − σ).
    """
    w1, w2, beta, a1, a2, b = sp.symbols("w1 w2 beta a1 a2 b")
    z, claims = w1 * a1 + w2 * a2 + beta, []
    slopes = {sigma: sc.derivative(sigma)(z), nn.sigmoid: nn.sigmoid(z) * (1 - nn.sigmoid(z))}
    for activation, slope in slopes.items():
        delta = (activation(z) - b) * slope
        U = [w1 - eps * delta * a1, w2 - eps * delta * a2, beta - eps * delta]
        r = [a1 - delta * w1, a2 - delta * w2]
        rule = Learner(activation(z), U, r, [w1, w2, beta], [a1, a2], [b], name="delta rule")
        claims.append((quadratic(worked.london(activation)), rule))
    return claims


@sc.claim("london-threshold", source="Slides, part III")
def london_threshold():
    """The logistic neuron's output exceeds 1/2 by tanh(z/2)/2, where z = w·x + β.

    That equation is what is checked. The threshold w·x > −β follows from it by the sign of tanh.
    """
    neuron = worked.london()
    (w1, w2, beta), (x1, x2) = neuron.params, neuron.inputs
    return neuron.I[0] - sp.Rational(1, 2), sp.tanh((w1 * x1 + w2 * x2 + beta) / 2) / 2


@sc.claim("kite-network", source="Slides, part III (the wiring is a reading of the story)")
def kite():
    """Training the kite network layer by layer is training it whole.

    That holds for any σ and any admissible error, with α = 1.
    """
    L = sc.GradientDescent(eps, sc.Loss.opaque("e"))
    hidden, decision = worked.kite_layers()
    return L(worked.kite(sigma)), L(I(hidden)) >> L(I(decision))


@sc.claim("nnet-functor", source="Slides, part IV")
def layers_extend_to_a_functor():
    """I_σ sends a stack of layers to the nested formula σ(Σ w x + β), and is a functor.

    NNet is free, so composites and identities are kept by construction; the formula and the laws
    of the comparison R(m) @ R(n) → R(m + n) are what could fail. Checked on the kite network.
    """
    hidden, decision = worked.kite_layers()
    w, b, v, c, x = (sp.IndexedBase(*pair) for pair in zip("wbvcx", (4, 3, 3, 1, 3), strict=True))
    sums = (w[0] * x[0] + w[1] * x[1], w[2] * x[1], w[3] * x[2])
    output = sigma(sum(v[j] * sigma(total + b[j]) for j, total in enumerate(sums)) + c[0])
    formula = Para(sp.Array([output]), params=[w, b, v, c], inputs=[x], name="formula")
    return [
        laws.equal(I(hidden >> decision), formula, "formula"),
        *laws.functor(I, hidden, decision),
    ]


@sc.claim("nnet-tensor", source="Slides, part IV")
def unions_go_to_tensors():
    """The disjoint union of two layers implements their tensor, up to regrouping parameters.

    Checked on a sparse layer 3 → 2 beside a full one 2 → 1.
    """
    left, right = NNet.layer(3, 2, [(0, 0), (0, 2), (1, 1)]), NNet.layer(2, 1)
    shifted = [(j + 2, i + 3) for j, i in right.connections]
    union = NNet.layer(5, 3, [*left.connections, *shifted])
    weights, biases = R(3) @ R(2), R(2) @ R(1)
    regroup = nn.split(weights) @ nn.split(biases) >> nn.route([*weights, *biases], [0, 2, 1, 3])
    return laws.equal(I(union), I(left @ right), "tensor", up_to=regroup)
