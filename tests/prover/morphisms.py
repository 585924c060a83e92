"""Random true and false claims about composites of layers, and about their gradients."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import matmul, rshift

import sympy as sp
from prover import layers
from prover.circuits import Circuit, Reverse, identity
from prover.layers import c, m, n, p

import symcat as sc
from symcat import laws, losses

SHAPES = [*[()] * 4, *[(n,)] * 6, *[(n, n)] * 3, (n, m), (2 * n,), (1, 2, 2)]
HALF = sp.Rational(1, 2)
VALUES = {n: [1, 2, 2, 3], m: [1, 2], c: [HALF, -1, 0, 2], p: [2, 2, 3, 1, -1, HALF, 3 * HALF]}
# Layers that are easily taken for each other.
LOOKALIKES = [
    ["relu", "leaky", "abs", "clip"],
    ["zero mask", "sign mask", "product", "maximum"],
    ["power", "abs power"],
    ["late mask", "even mask", "delay", "running sum"],
    ["causal mask", "diagonal mask"],
    ["tanh", "sigmoid", "silu", "square", "log", "root", "scale", "offset"],
    ["bias", "quotient"],
    list(layers.CELLS),
]


@dataclass
class Case:
    """`left` and `right` are the oracle's readings of the sides of the law that `build` makes.

    A law of learners has only the forward map as `left`, which says where it is defined.
    """

    left: Circuit | Reverse
    right: Circuit | None
    build: Callable[[], sc.Law]
    strict: bool = False
    note: str = ""

    def __str__(self):
        note = self.note + (", strict" if self.strict else "")
        return f"{note}\n  left: {self.left}" + (f"\n  right: {self.right}" if self.right else "")


class Network:
    """Chains side by side. Each is a list of (a layer's name, the shape that it takes).

    A chain's inputs are its layers' second inputs, the last layer's first, and then its own.
    """

    def __init__(self, plan, values=None):
        pairs = tuple((values or {}).items())
        self.chains = [[_layer(name, shape, pairs) for name, shape in chain] for chain in plan]
        self.dom = [shape for chain in self.chains for shape in _inputs(chain)]

    def para(self, split=None):
        """Nested from the left, or with each chain first cut in two after `split` layers."""
        return reduce(matmul, (_composite(chain, split) for chain in self.chains))

    def forward(self):
        circuit = Circuit(self.dom)
        circuit.outputs = [wires[-1][-1] for wires in self._run(circuit, last=True)]
        return circuit

    def backward(self, variants, misread=None):
        """`variants` and `misread` change the step for a (chain, layer) or the wire it reads.

        A layer whose variant is "absent" is also left out of the forward pass that is repeated.
        """
        circuit = Circuit([*self.dom, *(chain[-1].cod for chain in self.chains)])
        taken = self._run(circuit, absent=[at for at, x in variants.items() if x == "absent"])
        for a, (chain, wires) in enumerate(zip(self.chains, taken, strict=True)):
            gradient = len(self.dom) + a
            for k, layer in reversed(list(enumerate(chain))):
                read = misread(circuit, (a, k), wires[k]) if misread else wires[k]
                *side, gradient = layer.backward(circuit, read, gradient, variants.get((a, k)))
                circuit.outputs += side
            circuit.outputs.append(gradient)
        return circuit

    def _run(self, circuit, last=False, absent=()):
        """For each chain, the wires that each layer takes, and with `last` its output."""
        found, end = [], 0
        for a, chain in enumerate(self.chains):
            start, end = end, end + len(_inputs(chain))
            *sides, wire = range(start, end)
            taken = []
            for k, layer in enumerate(chain):
                taken.append([*(sides.pop() for _ in layer.dom[1:]), wire])
                if (last or k < len(chain) - 1) and (a, k) not in absent:
                    wire = layer.forward(circuit, taken[-1])
            found.append([*taken, [wire]] if last else taken)
        return found


def _layer(name, shape, pairs):
    """With only the values that it reads, so that equal layers are built once."""
    read = _symbols(name, shape)
    return layers.layer(name, shape, tuple(pair for pair in pairs if pair[0] in read))


def _symbols(name, shape):
    layer = layers.layer(name, shape)
    entries = [entry for _, entry in getattr(layer.box, "cell", layer.box).outputs]
    return sp.Tuple(*shape, *layer.cod, *entries).free_symbols & VALUES.keys()


def _inputs(chain):
    return [*(shape for layer in reversed(chain) for shape in layer.dom[:-1]), chain[0].dom[-1]]


def _composite(chain, split=None):
    if len(chain) == 1:
        return chain[0].para
    split = min(split or len(chain), len(chain) - 1)
    first, sides = _composite(chain[:split]), _inputs(chain[split:])[:-1]
    return (identity(*sides) @ first if sides else first) >> _composite(chain[split:])


class Drawer:
    def __init__(self, seed):
        self.draw = random.Random(seed)

    def chain(self, length):
        shape, found = tuple(map(sp.sympify, self.draw.choice(SHAPES))), []
        for _ in range(length):
            found.append((self.draw.choice(layers.names(shape)), shape))
            shape = layers.layer(*found[-1]).cod
        return found

    def plan(self, lengths):
        if self.draw.random() < 0.08:
            return [self.chain(self.draw.choice([1, 2])), self.chain(1)]
        return [self.chain(self.draw.choice(lengths))]

    def values(self, plan, chance):
        """Values for some of the plan's sizes and constants."""
        steps = [step for chain in plan for step in chain]
        used = set().union(*(_symbols(*step) for step in steps))
        values = {
            symbol: sp.sympify(self.draw.choice(options))
            for symbol, options in VALUES.items()
            if symbol in used and self.draw.random() < chance
        }
        if values.get(n, 0) > 2 and any(shape not in ((), (n,), (m,)) for _, shape in steps):
            values[n] = sp.Integer(2)
        return values

    def place(self, plan):
        return self.draw.choice([(a, k) for a, chain in enumerate(plan) for k in range(len(chain))])

    def mistaken(self, plan):
        """The plan with one layer exchanged for a similar one."""
        a, k = self.place(plan)
        name, shape = plan[a][k]
        group = next((group for group in LOOKALIKES if name in group), [])
        others = [other for other in group if other != name and other in layers.names(shape)]
        changed = [list(chain) for chain in plan]
        changed[a][k] = self.draw.choice(others or [name]), shape
        return changed

    def gradient(self, mutate):
        plan = self.plan([1, 1, 2, 2, 2, 2, 3])
        values = self.values(plan, self.draw.choice([0, 0.5, 1]))
        typed, variants, misread = Network(plan, values), {}, None
        if self.draw.random() < 0.3:
            variants = {(a, k): "tie" for a, chain in enumerate(plan) for k in range(len(chain))}
        if mutate:
            a, k = place = self.place(plan)
            if self.draw.random() < 0.15:
                misread = self.misreading(place)
            else:
                variants[place] = self.draw.choice(typed.chains[a][k].mistakes)
        when = self.draw.choice(["typed", "before", "after"]) if values else "typed"

        def build():
            if when == "typed":
                left = sc.reverse_derivative(typed.para())
            elif when == "before":
                left = sc.reverse_derivative(Network(plan).para().subs(values))
            else:
                left = sc.reverse_derivative(Network(plan).para()).subs(values)
            return sc.Law(left, right.para)

        right = typed.backward(variants, misread)
        note = "typed" if when == "typed" else f"subs({values}) {when} differentiating"
        return Case(Reverse(typed.forward()), right, build, self.draw.random() < 0.85, note)

    def misreading(self, place):
        """One backward step reads another wire of the right shape, such as another's mask."""

        def misread(circuit, at, wires):
            if at != place:
                return wires
            wires, k = list(wires), self.draw.randrange(len(wires))
            shape = circuit.shapes[wires[k]]
            others = [w for w, own in enumerate(circuit.shapes) if own == shape and w != wires[k]]
            wires[k] = self.draw.choice(others or [wires[k]])
            return wires

        return misread

    def composite(self, mutate):
        plan = self.plan([3, 3, 4])
        values = self.values(plan, self.draw.choice([0, 1]))
        left = Network(plan, values)
        right = Network(self.mistaken(plan), values) if mutate else left
        split = self.draw.choice([1, 1, 2])

        def build():
            return sc.Law(left.para(), right.para(split))

        return self.pair(left, right, build, f"reassociated after {split}")

    def binding(self, mutate):
        plan = self.plan([1, 2, 2, 3])
        if not (values := self.values(plan, 0.8)):
            return None
        left = right = Network(plan, values)
        if (
            mutate
            and (constants := [x for x in (c, p) if x in values])
            and self.draw.random() < 0.5
        ):
            symbol = self.draw.choice(constants)
            right = Network(plan, values | {symbol: sp.sympify(self.draw.choice(VALUES[symbol]))})
        elif mutate:
            right = Network(self.mistaken(plan), values)

        def build():
            return sc.Law(Network(plan).para().subs(values), right.para())

        return self.pair(left, right, build, f"subs({values})")

    def pair(self, left, right, build, note):
        if left.dom != right.dom:
            return None
        return Case(left.forward(), right.forward(), build, self.draw.random() < 0.5, note)

    def functor(self, mutate):
        plan = [self.chain(self.draw.choice([2, 2, 3]))]
        network = Network(plan, self.values(plan, self.draw.choice([0, 0, 1])))
        (chain,), split = network.chains, self.draw.randrange(1, len(plan[0]))
        halves = chain[:split], chain[split:]
        if self.draw.random() < 0.5:

            def descent():
                f, g = (reduce(rshift, (layer.trainable for layer in half)) for half in halves)
                return laws.composition(sc.GradientDescent(HALF, losses.quadratic), f, g)

            return Case(Reverse(network.forward()), None, descent, note=f"descent, cut at {split}")

        def chain_rule():
            f, g = map(_composite, halves)
            sides = _inputs(halves[1])[:-1]
            return laws.rd5(identity(*sides) @ f if sides else f, g)

        return Case(Reverse(network.forward()), None, chain_rule, note=f"RD.5, cut at {split}")


def case(kind, seed, *, mutate):
    """A "gradient", "composite", "binding" or "functor" case, or None. The last is always true."""
    return getattr(Drawer(f"{kind} {seed} {mutate}"), kind)(mutate)
