"""The dialect of identities.txt on symcat's tensors: a case as two sides and their assumptions."""

from functools import partial, reduce
from operator import matmul

import numpy as np
import sympy as sp
from prover.equations import sigma
from prover.identities import INTEGER, LABELS, SEQUENCES, SIZES

import symcat as sc


def _entrywise(on_tensors, on_formulas):
    def function(*xs):
        return (on_tensors if any(isinstance(x, sc.Tensor) for x in xs) else on_formulas)(*xs)

    return function


def _indices(body):
    code = body.__code__
    return [sp.Symbol(name, integer=True) for name in code.co_varnames[: code.co_argcount]]


def _reduction(node, body, *bounds):
    (i,), (start, stop) = _indices(body), (0, *bounds)[-2:]
    return node(body(i), (i, start, stop - 1))


def _array(body, *shape):
    at = _indices(body)
    limits = [(i, 0, size - 1) for i, size in zip(at, shape, strict=True)]
    return sc.zeros(shape) + sc.array(body(*at), *limits)


NAMES = {
    **{x: _entrywise(getattr(np, x), getattr(sp, x)) for x in ("exp", "log", "tanh", "sqrt")},
    **{x: getattr(sc, x) for x in ("arange", "eye", "zeros")},
    **{x: getattr(sp, x) for x in ("Eq", "Ne", "Min")},
    "np": np,
    "maximum": _entrywise(np.maximum, sp.Max),
    "minimum": _entrywise(np.minimum, sp.Min),
    "sigma": _entrywise(lambda x: x.map(sigma), sigma),
    "total": _entrywise(np.sum, lambda x: x),
    "frac": sp.Rational,
    "when": lambda condition, then, otherwise: sp.Piecewise((then, condition), (otherwise, True)),
    "Sum": partial(_reduction, sp.Sum),
    "Prod": partial(_reduction, sp.Product),
    "array": _array,
    "inv": np.linalg.inv,
    "solve": np.linalg.solve,
    "sliding_window_view": np.lib.stride_tricks.sliding_window_view,
}


def _shape(x):
    return x.shape if isinstance(x, sc.Tensor) else ()


class Stages:
    """Builds a Para from code that calls scans. Each scan's results are new wires."""

    def __init__(self):
        self.open, self.count = [], 0

    def wires(self, shapes):
        self.count += len(shapes)
        return [sc.tensor(f"wire{self.count - k}", *shape) for k, shape in enumerate(shapes)]

    def para(self, function, inputs):
        self.open.append((wires := list(inputs), stages := []))
        results = function()
        self.open.pop()
        return reduce(sc.Para.__rshift__, [*stages, sc.Para(results, inputs=wires)])

    def scan(self, gives, step, start, *sequences):
        several = isinstance(start, tuple)
        starts = start if several else (start,)
        state, steps = [_shape(x) for x in starts], sequences[0].shape[0]
        entries, old = self.wires([x.shape[1:] for x in sequences]), self.wires(state)

        def body():
            new = step(tuple(old), *entries) if several else [step(*old, *entries)]
            return [*(old if gives == "before" else new), *new]

        cell = self.para(body, [*entries, *old])
        loop = sc.scan(cell, steps, state=reduce(matmul, (sc.R(*shape) for shape in state)))
        wires, stages = self.open[-1]
        feed = sc.Para([*wires, *sequences, *starts], inputs=list(wires))
        stages += [feed, feed.dom @ loop]
        series, final = self.wires([(steps, *shape) for shape in state]), self.wires(state)
        wires += [*series, *final]
        results = final if gives == "last" else series
        return results if several else results[0]


def _declared(name, shape, sizes):
    if not shape:
        return sp.Symbol(name, integer=True) if name == INTEGER else sp.Symbol(name)
    return sc.tensor(name, *shape, below=sizes["n"] if name == LABELS else None)


def sides(case):
    """The two sides, as morphisms if there is a scan, and the assumptions."""
    sizes = dict(zip(SIZES, sc.sizes(" ".join(SIZES)), strict=True)) | case.fixed
    arrays = {name: _declared(name, shape, sizes) for name, shape in case.shapes(sizes).items()}
    stages = Stages()
    scans = {name: partial(stages.scan, name) for name in ("scan", "before", "last")}
    names = case.define(NAMES | scans | sizes | arrays)
    assuming = [eval(source, names) for source in case.assuming]
    assuming = [sp.S(x) if isinstance(x, bool) else x for x in assuming]  # n >= 3, at a fixed n
    if not case.words & scans.keys():
        return eval(case.lhs, names), eval(case.rhs, names), assuming
    inputs = [arrays[name] for name in SEQUENCES if name in arrays]
    lhs, rhs = (stages.para(partial(eval, side, names), inputs) for side in (case.lhs, case.rhs))
    return lhs, rhs, assuming
