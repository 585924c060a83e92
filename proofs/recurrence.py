"""Recurrence: the thesis's Definition 15 and LSTM, and the form with one set of parameters."""

import sympy as sp

import symcat as sc
from symcat import Learner, Lens, Para, R, laws, losses, nn

a, b, c, k, T = sc.sizes("a b c k T")
X, Y, H, P = map(R, (a, b, c, k))
cell = Para.opaque("f", X @ H, Y @ H, params=P)
eps, e = sp.Symbol("epsilon"), sc.Loss.opaque("e")
L = sc.GradientDescent(eps, e, alpha=lambda _: sp.Symbol("alpha", positive=True))

p, x, h = sp.symbols("p x h")
running_sum = Para([x + h, x + h], inputs=[x, h], name="sum")


def printed_unrolling(f, X, Y, H):
    """Three steps of Definition 15 to the letter. The middle one applies f and only then swaps."""
    first = X @ X @ f
    middle = X @ Y @ f >> X @ Para.swap(X, Y) @ H
    last = Para.swap(X, Y @ Y) @ H >> Y @ Y @ f
    return first >> middle >> last


def tying(steps):
    """Copies the parameters out to each step, and adds up the changes that come back."""
    total = nn.activation(lambda p: (1 - steps) * p, P) @ P**steps >> nn.add(P, steps + 1)
    return Lens(nn.copy(P, steps), total, name="tie")


@sc.claim("rnn-printed-X-eq-Y", expect="refuted", source="Thesis, Definition 15 and Remark 10")
def printed_feeds_each_input():
    """Where X = Y lets it type-check, the printed formula feeds each input to the cell once.

    Tried on three steps of a running sum.
    """
    return printed_unrolling(running_sum, R, R, R), sc.unroll(running_sum, 3, state=R)


@sc.claim("rnn-order", expect="refuted", source="Thesis, Definition 15 and Remark 10")
def unrolling_reads_in_order():
    """The repaired unrolling reads its inputs from first to last. Tried on a running sum."""
    in_order = nn.concatenate(R**3) @ R >> sc.scan(running_sum, 3, state=R) >> nn.split(R**3) @ R
    return sc.unroll(running_sum, 3, state=R), in_order


@sc.claim("rnn-tied-update", source="Thesis, Definition 15 (repair)")
def tied_update():
    """With tied weights, U is the sum of the n untied updates less (n − 1) p, and r is unchanged.

    Checked at n = 3.
    """
    unrolled = sc.unroll(cell, 3, state=H)
    untied = Lens.from_learner(L(unrolled))
    return L(sc.tie(unrolled, 3)), untied.reparametrise(tying(3)).to_learner()


@sc.claim("rnn-commutes-with-L", source="Thesis, Definition 15 and Section 6.5")
def unrolling_commutes():
    """With a constant α, unrolling a cell's learner is training the unrolled cell: n = 0 to 3."""
    return [
        laws.equal(L(sc.unroll(cell, n, state=H)), sc.unroll(L(cell), n, state=H), f"n = {n}")
        for n in range(4)
    ]


@sc.claim(
    "rnn-commutes-any-alpha",
    expect="refuted",
    source="Thesis, Definition 15, Section 6.5",
    each=True,
)
def unrolling_commutes_for_any_alpha():
    """Unrolling commutes with L for any α, under one reading of the request or the other.

    Each reading must fail. Tried on two steps of y = h′ = p x + h with the mean squared error.
    """
    linear = Para([p * x + h, p * x + h], params=[p], inputs=[x, h], name="cell")
    claims = []
    for reading in ("codomain", "domain"):
        L = sc.GradientDescent(0.1, losses.quadratic, alpha=lambda n: 1 / n, reading=reading)
        sides = L(sc.unroll(linear, 2, state=R)), sc.unroll(L(linear), 2, state=R)
        claims.append(laws.equal(*sides, reading, only="U"))
    return claims


def rows(size, steps, order):
    """The bijection from a sequence to its rows on separate wires, in this order, and back."""
    row, wires = R(1, size), [R(size)] * steps
    apart, together = Para.id(sc.Space()), Para.id(sc.Space())
    for _ in range(steps):
        apart, together = apart @ nn.reshape(row, size), together @ nn.reshape(size, row)
    return (
        nn.split(row**steps) >> apart >> nn.route(wires, order),
        nn.route(wires, order) >> together >> nn.concatenate(row**steps),
    )


@sc.claim("scan-is-tied-unrolling", source="Thesis, Definition 15 (repair)")
def scan_is_tied_unrolling():
    """A scan is the unrolling with tied weights, fed its sequence backwards: n = 1 to 3.

    That holds for any cell in Para, and for any learner, whether or not it follows a gradient.
    """
    learner, claims = Learner.opaque("f", X @ H, Y @ H, params=P), []

    def as_learner(f, inverse):
        return Lens(f, nn.discard(f.dom) @ inverse).to_learner()

    for n in (1, 2, 3):
        (read, unread), (unwrite, write) = rows(a, n, range(n)[::-1]), rows(b, n, range(n))
        tied = read @ H >> sc.tie(sc.unroll(cell, n, state=H), n) >> write @ H
        claims.append(laws.equal(sc.scan(cell, n, state=H), tied, f"Para, n = {n}"))
        untied = Lens.from_learner(sc.unroll(learner, n, state=H))
        tied = untied.reparametrise(tying(n)).to_learner()
        tied = as_learner(read, unread) @ H >> tied >> as_learner(write, unwrite) @ H
        claims.append(laws.equal(sc.scan(learner, n, state=H), tied, f"Learn, n = {n}"))
    return claims


@sc.claim("scan-commutes-with-L", source="Thesis, Definition 15 and Section 6.5 (repair)")
def scan_commutes():
    """With a constant α, backpropagation through time is the scan of the cell's learner.

    That holds for any number of steps from 1.
    """
    return L(sc.scan(cell, T, state=H)), sc.scan(L(cell), T, state=H)


@sc.claim("lstm-W", source="Thesis, Section 6.5")
def weights_are_a_matrix():
    """Copying a vector b times, weighting each entry and summing each copy is a matrix product.

    It has b (a + b) weights. Checked for any a and b, and from scalar generators at a = 1, b = 2.
    """
    i, j = sp.symbols("i j", integer=True)
    z, Z = sp.IndexedBase("z", shape=(a + b,)), sp.IndexedBase("Z", shape=(b, a + b))
    copies = Para(sc.array(z[i], (j, 0, b - 1), (i, 0, a + b - 1)), inputs=[z], name="copies")
    sums = Para(sc.array(sp.Sum(Z[j, i], (i, 0, a + b - 1)), (j, 0, b - 1)), inputs=[Z], name="Σ")
    described = nn.parameter(copies.cod) @ copies >> nn.multiply(copies.cod) >> sums

    row = nn.scalar() @ nn.scalar() @ nn.scalar() >> nn.add(R, 3)
    drawn = nn.split(R**3) >> nn.copy(R**3) >> row @ row >> nn.concatenate(R**2)
    matrix = nn.concatenate(R**6) >> nn.reshape(6, (2, 3))
    return [
        laws.equal(described, nn.linear(a + b, b), "any sizes"),
        laws.equal(drawn, nn.linear(3, 2), "from scalars", up_to=matrix),
    ]


def lstm_formulas(biased):
    i, j = sp.symbols("i j", integer=True)
    x, h, C = (sp.IndexedBase(name, shape=(n,)) for name, n in (("x", a), ("h", b), ("C", b)))
    params, gate = [], {}
    for name in "figo":
        W, bias = sp.IndexedBase(f"W_{name}", (b, a + b)), sp.IndexedBase(f"beta_{name}", (b,))
        z = sp.Sum(W[j, i] * x[i], (i, 0, a - 1)) + sp.Sum(W[j, a + i] * h[i], (i, 0, b - 1))
        gate[name] = (sp.tanh if name == "g" else nn.sigmoid)(z + bias[j] if biased else z)
        params += [W, bias] if biased else [W]
    memory = gate["f"] * C[j] + gate["i"] * gate["g"]
    output = gate["o"] * sp.tanh(memory)
    results = [sc.array(entry, (j, 0, b - 1)) for entry in (output, output, memory)]
    return Para(results, params=params, inputs=[x, h, C], name="formulas")


@sc.claim("lstm-cell", source="Thesis, Section 6.5 and Figure 8")
def lstm_cell():
    """The composite of generators computes C′ = f C + i g and y = h′ = o tanh C′.

    It has four matrices of b (a + b) weights, with a bias for each or, as in the thesis, none.
    """
    return [
        laws.equal(nn.lstm_cell(a, b, bias=biased), lstm_formulas(biased), f"bias={biased}")
        for biased in (False, True)
    ]
