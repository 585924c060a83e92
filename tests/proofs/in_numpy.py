"""Runs a file of claims on NumPy's arrays, with nothing from symcat or SymPy.

Sizes are small numbers, tensors are random, scans are loops and gradients are central differences.
"""

import builtins
import zlib
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

STEP = 1e-5


class Law(NamedTuple):
    lhs: Any
    rhs: Any
    name: str = ""
    assuming: Any = ()
    strict: bool = False


class Array(np.ndarray):
    def map(self, function):
        return function(self)


def opaque(z):
    return np.sin(z) + z**2 / 4 + 1


def slope(function):
    return lambda z: function(z + 1e-20j).imag * 1e20


def scan(step, sequences, state, then, inputs=()):
    outputs = []
    for xs in zip(*sequences, strict=True):
        results = step(*xs, *state)
        outputs.append(results[: -len(state)])
        state = results[-len(state) :]
    return then(*map(np.stack, zip(*outputs, strict=True)), *state)


def train(update, sequences, state, then, at=lambda p, *_: p):
    for batch, *xs in zip(*sequences, strict=True):
        p = at(*state)
        state = update(np.sin(p + p[::-1] ** 2 + batch @ batch), *xs, *state)
    return then(*state)


@cache
def compiled(file):
    return compile(Path(file).read_text("utf-8"), file, "exec")


class Run:
    """One run of a claim. `shaping` maps a tensor's name to a function of its random entries.

    With a `nudge` of (name, index, amount), one entry is moved and only the losses are recorded.
    """

    def __init__(self, file, name, sizes, shaping, nudge=None):
        self.file, self.arguments = Path(file), (file, name, sizes, shaping)
        self.sizes, self.shaping, self.nudge = sizes, shaping, nudge
        self.claims, self.declared, self.losses = {}, [], []
        with np.errstate(all="ignore"):
            self.executed(self.file)
            stated = self.claims[name]()
        self.laws = [Law(*law) for law in (stated if isinstance(stated, list) else [stated])]

    def executed(self, file):
        scope = {"__builtins__": vars(builtins) | {"__import__": self.imported}}
        exec(compiled(str(file)), scope)
        return SimpleNamespace(**scope)

    def imported(self, name, *rest):
        if name == "symcat":
            return SimpleNamespace(
                **{x: getattr(np, x) for x in ("arange", "eye", "ones", "zeros")},
                Law=Law,
                claim=lambda name, **_: lambda function: self.claims.setdefault(name, function),
                derivative=slope,
                grad=self.grad,
                sizes=lambda names: [self.sizes[x] for x in names.split()],
                tensor=self.tensor,
            )
        if name == "sympy":
            return SimpleNamespace(
                Function=lambda name: opaque,
                Symbol=self.symbol,
                symbols=lambda names: map(self.symbol, names.split()),
            )
        if name == "_notation":
            return SimpleNamespace(backward=self.backward, equal=Law, scan=scan, train=train)
        if name.startswith("numpy"):
            return __import__(name, *rest)
        return self.executed(self.file.with_name(f"{name}.py"))

    def random(self, name):
        return np.random.default_rng([zlib.crc32(name.encode()), *self.sizes.values()])

    def symbol(self, name, positive=False):
        return self.random(name).uniform(0.2, 0.9)

    def tensor(self, name, *shape, below=None):
        if below:
            return self.random(name).integers(below, size=shape)
        x = self.shaping.get(name, np.array)(self.random(name).uniform(-1, 1, shape)).view(Array)
        if self.nudge and self.nudge[0] == name:
            x[self.nudge[1]] += self.nudge[2]
        self.declared.append((name, x))
        return x

    def grad(self, loss, wrt):
        self.losses.append(float(loss))
        return [*map(self.gradient, wrt)] if isinstance(wrt, list) else self.gradient(wrt)

    def gradient(self, x):
        (name,) = (name for name, declared in self.declared if declared is x)
        result = np.full(x.shape, np.nan)
        for index in () if self.nudge else np.ndindex(x.shape):
            up, down = (Run(*self.arguments, (name, index, by)).losses for by in (STEP, -STEP))
            result[index] = (up[len(self.losses) - 1] - down[len(self.losses) - 1]) / (2 * STEP)
        return result

    def backward(self, loss, arguments, by_hand, assuming=()):
        pairs = zip(self.grad(loss, arguments), by_hand, strict=True)
        return [Law(true, own, assuming=assuming, strict=True) for true, own in pairs]
