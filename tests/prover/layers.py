"""Layers with hand-written backward passes, and the mistakes that people make in those."""

from functools import cache, cached_property

import sympy as sp
from prover.circuits import AXES, Box, Scan, identity, port, route, space
from sympy import Abs, Eq, Max, Min, Ne, Piecewise, Sum, exp, log, sqrt, tanh

import symcat as sc
from symcat import nn

i, j, _ = AXES
r = sp.Symbol("r", integer=True)
x, s, g, h, d, c, p = sp.symbols("x s g h d c p")
m, n = sc.sizes("m n")
SIGMOID = 1 / (1 + exp(-x))
SILU = x * SIGMOID


def where(condition, then, otherwise=0):
    return Piecewise((then, condition), (otherwise, True))


def entrywise(forward, slope, side=None, *, tie=None, wrong=(), library=None):
    """Formulas in the input x, a second input s and the output's gradient g.

    `slope` and `side` are the gradients of x and s. `tie` is `slope` with the other convention.
    """
    return {
        "forward": forward,
        "backward": [slope] if side is None else [side, slope],
        "tie": tie,
        "wrong": [g, *wrong],
        "library": library,
    }


ENTRYWISE = {
    "relu": entrywise(
        Max(x, 0),
        where(x > 0, g),
        tie=where(x >= 0, g),
        wrong=[where(x < 0, g), where(g > 0, g), g * Max(x, 0) / x, where(Ne(x, 0), g)],
        library=lambda wires: nn.activation(nn.relu, wires),
    ),
    "leaky": entrywise(
        where(x > 0, x, c * x),
        where(x > 0, g, c * g),
        tie=where(x >= 0, g, c * g),
        wrong=[where(x > 0, g), where(x > 0, c * g, g)],
    ),
    "abs": entrywise(
        Abs(x), g * sp.sign(x), tie=where(x >= 0, g, -g), wrong=[where(x > 0, g), g * x / Abs(x)]
    ),
    "clip": entrywise(
        Min(Max(x, -1), 1),
        where((x > -1) & (x < 1), g),
        tie=where((x >= -1) & (x <= 1), g),
        wrong=[where(x < 1, g), where((x > 0) & (x < 1), g)],
    ),
    "zero mask": entrywise(where(Eq(s, 0), 0, x), where(Ne(s, 0), g), 0, wrong=[where(s > 0, g)]),
    "sign mask": entrywise(
        where(s > 0, x), where(s > 0, g), 0, wrong=[where(s >= 0, g), where(x > 0, g)]
    ),
    "product": entrywise(s * x, s * g, x * g, wrong=[x * g]),
    "maximum": entrywise(
        Max(s, x),
        where(x > s, g),
        where(x > s, 0, g),
        tie=where(x >= s, g),
        wrong=[where(x > 0, g)],
    ),
    "bias": entrywise(x + s, g, g, library=lambda wires: nn.params_to_inputs(nn.bias(wires))),
    "scale": entrywise(c * x, c * g),
    "offset": entrywise(x - 1, g),
    "tanh": entrywise(tanh(x), g * (1 - tanh(x) ** 2), wrong=[g * (1 - x**2)]),
    "sigmoid": entrywise(SIGMOID, g * SIGMOID * (1 - SIGMOID), wrong=[g * x * (1 - x)]),
    "silu": entrywise(
        SILU,
        g * (SILU + SIGMOID * (1 - SILU)),
        wrong=[g * SIGMOID, g * (SILU + (SILU - SILU**2) / x)],
    ),
    "square": entrywise(x**2, 2 * x * g, wrong=[2 * Abs(x) * g]),
    "log": entrywise(log(x), g / x, wrong=[g / (x + 1)]),
    "root": entrywise(sqrt(x), g / (2 * sqrt(x)), wrong=[g / sqrt(x)]),
    "quotient": entrywise(x / s, g / s, -g * x / s**2, wrong=[g / Abs(s)]),
    "power": entrywise(
        x**p,
        p * x ** (p - 1) * g,
        wrong=[p * Abs(x) ** (p - 1) * g, where(Eq(x, 0), 0, p * x ** (p - 1) * g)],
    ),
    "abs power": entrywise(
        Abs(x) ** p, p * Abs(x) ** (p - 1) * sp.sign(x) * g, wrong=[p * x ** (p - 1) * g]
    ),
}
# The mask of the forward pass, and wrong ones, by the number of axes.
INDEX_MASKS = {
    "late mask": (1, i > 0, [i > 1, i < 1]),
    "even mask": (1, Eq(sp.Mod(i, 2), 0), [Eq(sp.Mod(i, 2), 1), Eq(i, 0)]),
    "causal mask": (2, j <= i, [j < i, i <= j]),
    "diagonal mask": (2, Ne(i, j), [j < i]),
}
# The next state from the input x and the state h, and its slopes in them times a gradient g.
CELLS = {
    "linear scan": (c * h + x, g, c * g),
    "gated scan": (h * x + 1, h * g, x * g),
    "relu scan": (Max(x - h, 0), where(x - h > 0, g), where(x - h > 0, -g)),
}


class Layer:
    """A map from an optional second input and then x, with its backward pass."""

    def __init__(self, ports, cod, forward, backward, *, tie=None, wrong=(), library=None):
        self.ports, self.cod, self.library = tuple(ports), cod, library
        self.dom = tuple(shape for _, shape in ports)
        self.box = Box([port(*pair) for pair in ports], [(cod, forward)])
        self.slopes, self.tie, self.wrong = backward, tie, wrong

    @cached_property
    def para(self):
        return self.library() if self.library else self.box.para

    @cached_property
    def trainable(self):
        """The layer with its second input as a parameter."""
        *side, own = self.box.ports
        return sc.Para(self.box.arrays, params=side, inputs=[own]) if side else self.para

    def forward(self, circuit, wires):
        return circuit.apply(self.box, *wires)[0]

    def backward(self, circuit, wires, gradient, variant=None):
        return circuit.apply(self._backward(variant), *wires, gradient)

    @cached_property
    def mistakes(self):
        """The variants of the backward pass that are meant to be wrong."""
        named = [("typed", k) for k in range(len(self.wrong))]
        general = ["sign", "factor", "half line", "pole", "point"]
        general += ["index", "shift"] if self.cod else []
        general += ["side"] if len(self.ports) > 1 else []
        general += ["absent"] * 3 if self.cod == self.dom[-1] else []
        return named * (len(general) // len(named)) + general

    @cache  # noqa: B019 (layers are few, and live as long as the process)
    def _backward(self, variant):
        *side, slope = map(sp.sympify, self.slopes)
        gradient, own = port("g", self.cod), self.box.ports[-1]
        own = own[AXES[: len(self.dom[-1])]] if self.dom[-1] else own

        def reindexed(change):
            reads = [e for e in slope.atoms(sp.Indexed) if e.base == gradient]
            return slope.xreplace({e: change(*e.indices) for e in reads})

        match variant:
            case ("typed", k):
                slope = self.wrong[k]
            case "absent":
                slope = gradient[AXES[: len(self.cod)]] if self.cod else gradient
            case "tie":
                slope = slope if self.tie is None else self.tie
            case "sign":
                slope = -slope
            case "factor":
                slope = slope * sp.Rational(1001, 1000)
            case "side":
                side = [side[0] / 2 if side[0] != 0 else slope]
            case "half line":
                slope = slope * sqrt(own) / sqrt(Abs(own))
            case "pole":
                slope = slope * (2 * own - 2) / (own - 1) / 2
            case "point":
                slope = where(Eq(own, 1), 0, slope)
            case "index":
                slope = reindexed(lambda *at: gradient[*at[:-1], self.cod[-1] - 1 - at[-1]])
            case "shift":
                slope = reindexed(lambda *at: gradient[*at[:-1], 0])
        return Box([*self.box.ports, gradient], list(zip(self.dom, [*side, slope], strict=True)))


class Recurrence:
    """A scan from a given first state. Its backward pass is a scan of the reversed sequences."""

    tie = None
    mistakes = ("late state", "forwards", "no carry", "carry's sign", "late gradient")

    def __init__(self, steps, state, to_input, to_state):
        self.dom, self.cod, self.steps = ((), (steps,)), (steps,), steps
        self.slopes = to_input, to_state
        self.box = Scan(Box([x, h], [((), state), ((), state)]), steps)
        self.before = Scan(Box([x, h], [((), h), ((), state)]), steps)
        series = port("x", self.cod)
        self.flip = Box([series], [(self.cod, series[steps - 1 - i])])
        self.zero = Box([], [((), 0)])

    @cached_property
    def para(self):
        return route(self.dom, (1, 0)) >> self.box.para >> route(self.box.cod, (0,))

    @cached_property
    def trainable(self):
        return nn.parameter(sc.R) @ identity(self.cod) >> self.para

    def forward(self, circuit, wires):
        return circuit.apply(self.box, *reversed(wires))[0]

    def backward(self, circuit, wires, gradient, variant=None):
        def flipped(wire):
            return wire if variant == "forwards" else circuit.apply(self.flip, wire)[0]

        states, _ = circuit.apply(
            self.box if variant == "late state" else self.before, *wires[::-1]
        )
        series = [flipped(wire) for wire in (wires[1], states, gradient)]
        inputs, first = circuit.apply(self._backward(variant), *series, *circuit.apply(self.zero))
        return first, flipped(inputs)

    @cache  # noqa: B019
    def _backward(self, variant):
        total = {"no carry": g, "carry's sign": g - d}.get(variant, g + d)
        to_input, to_state = (slope.xreplace({g: total}) for slope in self.slopes)
        if variant == "late gradient":
            to_input = self.slopes[0].xreplace({g: d})
        return Scan(Box([x, h, g, d], [((), to_input), ((), to_state)]), self.steps)


def names(shape):
    """The layers that take a wire of this shape, each as often as it should be drawn."""
    found = [*ENTRYWISE, "relu", "relu", "relu", "zero mask", "sign mask", "power"]
    found += [name for name, (axes, _, _) in INDEX_MASKS.items() if axes == len(shape)] * 2
    if len(shape) == 1:
        found += ["linear"] * 4 + ["delay", "running sum", "sum", *CELLS]
        found += ["pair pool"] * 20 if shape[0].is_even else []
    if len(shape) == 2:
        found += ["causal mask"] * 8 + ["sum"] * 3
    return found + (["max pool"] * 15 if shape == (1, 2, 2) else [])


@cache
def layer(name, shape, values=()):
    """The layer, typed with these (symbol, value) pairs in place of its sizes and constants."""
    values = dict(values)
    shape = tuple(size.xreplace(values) for size in shape)
    at = AXES[: len(shape)]
    X, G = port("x", shape), port("g", shape)
    if name in CELLS:
        return Recurrence(shape[0], *(e.xreplace(values) for e in CELLS[name]))
    if name in INDEX_MASKS:
        _, mask, wrong = INDEX_MASKS[name]
        wrong = [G[at], G[at], *(where(other, G[at]) for other in wrong)]
        return Layer([("x", shape)], shape, where(mask, X[at]), [where(mask, G[at])], wrong=wrong)
    if name in ENTRYWISE:
        row = ENTRYWISE[name]
        entries = {e: port(e.name, shape)[at] for e in (x, s, g) if shape} | values

        def typed(e):
            return e if e is None else sp.sympify(e).xreplace(entries)

        return Layer(
            [("s", shape), ("x", shape)][-len(row["backward"]) :],
            shape,
            typed(row["forward"]),
            [typed(e) for e in row["backward"]],
            tie=typed(row["tie"]),
            wrong=[typed(e) for e in row["wrong"]],
            library=row["library"] and (lambda: row["library"](space(shape))),
        )
    return _structural(name, shape, m.xreplace(values), X)


def _structural(name, shape, width, X):
    size, ports = shape[-1], [("x", shape)]

    def over(body, first=0, last=size - 1):
        return Sum(body, (r, first, last))

    match name:
        case "linear":
            W, G = port("s", (width, size)), port("g", (width,))
            return Layer(
                [("s", (width, size)), *ports],
                (width,),
                over(W[i, r] * X[r]),
                [G[i] * X[j], over(W[r, i] * G[r], last=width - 1)],
                wrong=[W[0, i] * G[0], *([over(W[i, r] * G[r])] if width == size else [])],
                library=lambda: nn.params_to_inputs(nn.linear(size, width)),
            )
        case "sum":
            rest = AXES[: len(shape) - 1]
            G = port("g", shape[:-1])[rest] if rest else g
            return Layer(ports, shape[:-1], over(X[*rest, r]), [G], wrong=[G / size])
        case "delay":
            G = port("g", shape)
            slope, wrong = where(i < size - 1, G[i + 1]), [G[i], where(i > 0, G[i - 1])]
            return Layer(ports, shape, where(i > 0, X[i - 1]), [slope], wrong=wrong)
        case "running sum":
            G = port("g", shape)
            wrong = [over(G[r], last=i), over(G[r], first=i + 1), over(G[r])]
            return Layer(ports, shape, over(X[r], last=i), [over(G[r], first=i)], wrong=wrong)
        case "pair pool":
            G, even = port("g", (size / 2,))[sp.floor(i / 2)], Eq(sp.Mod(i, 2), 0)
            first, second = (X[2 * sp.floor(i / 2) + k] for k in (0, 1))

            def routed(wins):
                return where(even, where(wins, G), where(wins, 0, G))

            return Layer(
                ports,
                (size / 2,),
                where(X[2 * i] >= X[2 * i + 1], X[2 * i], X[2 * i + 1]),
                [routed(first >= second)],
                tie=routed(first > second),
                wrong=[G / 2, routed(first < second), where(X[i] >= Max(first, second), G)],
            )
        case "max pool":
            cod, (_, row, column) = (sp.S.One,) * 3, AXES
            G, block = port("g", cod)[0, 0, 0], [X[0, a, b] for a in (0, 1) for b in (0, 1)]
            own, place = X[0, row, column], 2 * row + column
            wins = [sp.And(*(e >= other for other in block[k + 1 :])) for k, e in enumerate(block)]
            slope = Piecewise(*((G * sp.KroneckerDelta(place, k), wins[k]) for k in range(4)))
            return Layer(
                ports,
                cod,
                Piecewise(*zip(block, wins, strict=True)),
                [slope],
                tie=where(own >= Max(*block), G),
                wrong=[G / 4, where(own > 0, G)],
                library=lambda: nn.max_pool((1, 2, 2), 2),
            )
    raise ValueError(name)
