"""Maps of arrays with two readings: a symcat morphism, and a run on the oracle's numbers."""

import itertools
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from operator import matmul, rshift

import sympy as sp
from prover import oracle

import symcat as sc
from symcat import nn

AXES = sp.symbols("i j k", integer=True)


@cache
def space(*shapes):
    return reduce(matmul, (sc.R(*shape) if shape else sc.R for shape in shapes), sc.Space())


@cache
def identity(*shapes):
    return sc.Para.id(space(*shapes))


@cache
def route(shapes, order):
    return nn.route([space(shape) for shape in shapes], list(order))


def port(name, shape):
    return sp.IndexedBase(name, shape=shape) if shape else sp.Symbol(name)


def shape_of(symbol):
    return tuple(symbol.shape) if isinstance(symbol, sp.IndexedBase) else ()


def positions(shape, numbers):
    return itertools.product(*(range(oracle.value(size, numbers)) for size in shape))


class Box:
    """Formulas in `ports`. Each output is a shape, and its entry at `AXES`."""

    def __init__(self, ports, outputs):
        self.ports = tuple(ports)
        self.outputs = [(shape, sp.sympify(entry)) for shape, entry in outputs]
        self.cod = tuple(shape for shape, _ in outputs)

    @cached_property
    def arrays(self):
        return [
            sc.array(entry, *((i, 0, n - 1) for i, n in zip(AXES, shape, strict=False)))
            if shape
            else entry
            for shape, entry in self.outputs
        ]

    @cached_property
    def para(self):
        return sc.Para(self.arrays, inputs=self.ports)

    def run(self, arrays, numbers):
        """The outputs, and the positions of the arguments that a tie read."""
        names = [symbol.name for symbol in self.ports]
        scope = oracle.Scope({**numbers, **dict(zip(names, arrays, strict=True))})
        results = []
        for shape, entry in self.outputs:
            formula, result = oracle.compiled(entry), {}
            for at in positions(shape, numbers):
                scope.update(zip("ijk", at, strict=False))
                try:
                    result[at] = formula(scope)
                except oracle.Undefined:
                    result[at] = None
            results.append(result)
        return results, {k for k, name in enumerate(names) if name in scope.ties}

    def __str__(self):
        return ", ".join(str(entry) for _, entry in self.outputs)


class Scan:
    """A cell of scalars run along its inputs. Its last input and output are the state."""

    def __init__(self, cell, steps):
        self.cell, self.steps, self.cod = cell, steps, ((steps,), ())

    @cached_property
    def para(self):
        return sc.scan(self.cell.para, self.steps, sc.R)

    def run(self, arrays, numbers):
        (*series, state), result, tied = arrays, {}, False
        for t in positions((self.steps,), numbers):
            (output, state), ties = self.cell.run([*({(): x[t]} for x in series), state], numbers)
            result[t], tied = output[()], tied or bool(ties)
        return [result, state], set(range(len(arrays))) if tied else set()

    def __str__(self):
        return f"scan({self.cell})"


@dataclass
class Run:
    """`total` says that every wire was defined. `tied` holds the inputs that some tie read."""

    outputs: list
    total: bool = True
    tied: set = field(default_factory=set)


class Circuit:
    """Boxes applied in order to numbered wires, of which the first are the inputs."""

    def __init__(self, dom):
        self.dom, self.shapes, self.steps, self.outputs = tuple(dom), list(dom), [], []

    def apply(self, box, *wires):
        made = range(len(self.shapes), len(self.shapes) + len(box.cod))
        self.shapes += box.cod
        self.steps.append((box, wires, made))
        return made

    @property
    def para(self):
        live, parts = list(range(len(self.dom))), []

        def arrange(wires):
            if wires != live:
                parts.append(route(self._shapes(live), tuple(map(live.index, wires))))

        for k, (box, wires, made) in enumerate(self.steps):
            later = {w for _, used, _ in self.steps[k + 1 :] for w in used} | set(self.outputs)
            kept = [w for w in live if w in later]
            arrange([*kept, *wires])
            parts.append(identity(*self._shapes(kept)) @ box.para if kept else box.para)
            live = [*kept, *made]
        arrange(list(self.outputs))
        return reduce(rshift, parts)

    def _shapes(self, wires):
        return tuple(self.shapes[w] for w in wires)

    def run(self, arrays, numbers):
        values, reads, run = list(arrays), [{k} for k in range(len(arrays))], Run([])
        for box, wires, _ in self.steps:
            results, ties = box.run([values[w] for w in wires], numbers)
            run.tied.update(*(reads[wires[k]] for k in ties))
            run.total &= all(x is not None for result in results for x in result.values())
            values += results
            reads += [set().union(*(reads[w] for w in wires))] * len(results)
        run.outputs = [values[w] for w in self.outputs]
        return run

    def __str__(self):
        lines = [f"inputs: {', '.join(f'#{k} {shape}' for k, shape in enumerate(self.dom))}"]
        for box, wires, made in self.steps:
            names = [symbol.name for symbol in getattr(box, "cell", box).ports]
            given = ", ".join(f"{name} = #{w}" for name, w in zip(names, wires, strict=True))
            lines.append(f"{', '.join(f'#{w}' for w in made)} = {box}  with {given}")
        return "\n    ".join([*lines, f"outputs: {', '.join(f'#{w}' for w in self.outputs)}"])


class Reverse:
    """A circuit's reverse derivative, by dual numbers."""

    def __init__(self, forward):
        self.forward = forward
        self.dom = forward.dom + tuple(forward.shapes[w] for w in forward.outputs)

    def run(self, arrays, numbers):
        inputs = arrays[: len(self.forward.dom)]
        duals = [
            {at: oracle.Dual(x, {(k, at): 1}) for at, x in array.items()}
            for k, array in enumerate(inputs)
        ]
        run = self.forward.run(duals, numbers)
        total = self._paired(run, arrays)
        slopes = total.slopes if isinstance(total, oracle.Dual) else {}
        run.outputs = [
            {at: None if total is None else slopes.get((k, at), 0) for at in array}
            for k, array in enumerate(inputs)
        ]
        return run

    def true_slope(self, arrays, numbers, k, at):
        """The slope in one entry, to about four digits, or None if its two sides disagree."""
        step = oracle.Fraction(1, 10**14)

        def height(shift):
            moved = list(arrays[: len(self.forward.dom)])
            moved[k] = moved[k] | {at: moved[k][at] + shift}
            return self._paired(self.forward.run(moved, numbers), arrays)

        before, here, after = heights = [height(shift) for shift in (-step, 0, step)]
        if None in heights:
            return None
        left, right = (
            oracle.real(oracle.minus(b, a)) * 10**14 for a, b in ((before, here), (here, after))
        )
        return right if oracle.near(left, right, 1e-4) and abs(right) < 1e10 else None

    def _paired(self, run, arrays):
        total = 0
        for output, weights in zip(run.outputs, arrays[len(self.forward.dom) :], strict=True):
            for at, x in output.items():
                if x is None:
                    return None
                total = oracle.add(total, oracle.times(x, weights[at]))
        return total

    def __str__(self):
        return f"the reverse derivative of\n    {self.forward}"
