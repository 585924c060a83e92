"""Comparing what `sc.latex` prints with oracles that do not go through the display."""

import re
from collections import Counter

import numpy as np
import sympy as sp
from display.math.matrix_reader import Reader, conform, given
from frontend.tensors import numpy_code as code

import symcat as sc

SIZES = {"m": 3, "n": 4, "k": 5, "T": 6, "d": 2, "H": 7}
SYMBOLS = dict(zip(SIZES, sc.sizes(" ".join(SIZES)), strict=True))
_LENGTHS = {name: np.float64(size) for name, size in SIZES.items()}
# Any function stands for σ, so long as it is not the logistic.
SIGMA = sp.Function("sigma")
_SINE = {"sigma": np.sin, "sigma'": np.cos, "sigma''": lambda x: -np.sin(x)}


def shaped(value, shape):
    """What was read, which must have this shape. A lone 0 has any."""
    if not value.shape:
        assert np.prod(shape) == 1 or value.array == 0, f"a scalar stands for the shape {shape}"
        return value.array + np.zeros(shape)
    conform(value.shape, given(np.zeros(shape)).shape)
    return value.array.reshape(shape)


def result(latex, arrays, shape):
    """The value of a tensor's formula, which is its first line."""
    return shaped(Reader(latex, arrays | _LENGTHS).first(), shape)


def is_in_matrices(latex):
    """Whether it has no entry at a running index, and no sum over one."""
    return not re.search(r"\[[ijl][],]|, [ijl]\]", re.sub(r"\\[bB]igg?[lr]", "", latex))


def check_tensor(lines, seed, width=None):
    """A program's result against NumPy, and two gradients against differences. Gives the LaTeX."""
    arrays, tensors = code.data({x: SIZES[x] for x in "mnk"}, seed=1), code.declared(SYMBOLS)
    tensor, expected = (code.run(lines, x)["result"] for x in (tensors, arrays))
    rng, printed = np.random.default_rng(seed), [sc.latex(tensor, width=width)]
    arrays["D"] = rng.normal(size=np.shape(expected))
    found = result(printed[0], arrays, np.shape(expected))
    np.testing.assert_allclose(found, expected, 1e-7, 1e-7, err_msg=printed[0])

    def error(x, weights):
        return np.sin(x).sum() if seed % 2 else (x * weights).sum()

    for name in [x for x in code.REALS if re.search(rf"\b{x}\b", str(lines[-5:]))][:2]:
        gradient = sc.grad(error(tensor, sc.tensor("D", *tensor.shape)), tensors[name])
        printed.append(sc.latex(gradient, width=width))
        step = 1e-6 * rng.normal(size=np.shape(arrays[name]))
        moved = (code.run(lines, arrays | {name: arrays[name] + x}) for x in (step, -step))
        ahead, behind = (error(x["result"], arrays["D"]) for x in moved)
        found = (result(printed[-1], arrays, np.shape(step)) * step).sum()
        np.testing.assert_allclose(found, (ahead - behind) / 2, 1e-4, 1e-10, err_msg=printed[-1])
    return printed


def _numbered(names, shapes):
    """In LaTeX. Arrays that share a name are numbered above, and scalars below."""
    totals, seen = Counter(names), Counter()
    arrays = {name for name, shape in zip(names, shapes, strict=True) if shape}
    for name in names:
        seen[name] += 1
        stem, label = re.fullmatch(r"([A-Za-z]+)_?(\w*)", name).groups()
        symbol = rf"\mathrm{{{stem}}}" + rf"_{{\mathrm{{{label}}}}}" * bool(label)
        if "_" in label:  # it is set as it is spelt
            symbol = r"\mathit{" + name.replace("_", r"\_") + "}"
        symbol = symbol.replace("epsilon", "varepsilon")
        mark = "^{(%d)}" if name in arrays or label else "_{%d}"
        yield symbol + (mark % seen[name] if totals[name] > 1 else "")


def check_morphism(f, edit=lambda latex: latex, width=None):
    """Its equations against the compiled model's I, U and r. Gives the LaTeX."""
    latex, rng = edit(sc.latex(f, width=width)), np.random.default_rng(0)
    concrete = f.subs({SYMBOLS[name]: size for name, size in SIZES.items()})
    is_opaque = any(x.symbol == SIGMA for x in f.program.functions)
    concrete = concrete.subs({SIGMA: sp.sin}) if is_opaque else concrete
    ports = [*concrete.program.inputs, *concrete.program.constants]
    names = dict(
        zip(ports, _numbered([x.name for x in ports], [x.shape for x in ports]), strict=True)
    )

    def drawn(var):
        shape = [n.constant for n in var.shape]
        if var.below is not None:
            return rng.integers(var.below.constant, size=shape)
        return rng.uniform(0.1 if var.port in ("state", "target", "constant") else -0.9, 0.9, shape)

    arrays = {var: np.asarray(drawn(var)) for var in ports}
    values = {names[x]: arrays[x] for x in ports} | _LENGTHS
    reader = Reader(latex, values, _SINE if is_opaque else {})
    weights, inputs, targets = (
        [x for x in ports if x.port in own]
        for own in (["parameter", "state"], ["input"], ["target"])
    )
    model, is_learner = sc.lambdify(concrete, "numpy", "float64"), isinstance(f, sc.Learner)
    constants = {x.symbol: arrays[x] for x in concrete.program.constants}

    def computed(method, *groups):
        arguments = [tuple(arrays[x] for x in own) for own in groups]
        arguments[1:] = [x[0] if len(x) == 1 else x for x in arguments[1:]]
        found = method(*arguments, constants=constants)
        return found if isinstance(found, tuple) else (found,)

    outputs = computed(model.I, weights, inputs)
    own = _numbered(["I"] * len(outputs), [any(map(np.shape, outputs))] * len(outputs))
    expected = dict(zip(own, outputs, strict=True))
    for letter, group in (("U", weights), ("r", inputs)) if is_learner else ():
        found = computed(getattr(model, letter), weights, inputs, targets)
        expected |= zip((f"{letter}[{names[x]}]" for x in group), found, strict=True)
    for name, array in expected.items():
        found = shaped(reader[name], np.shape(array))
        np.testing.assert_allclose(found, array, 1e-8, 1e-9, err_msg=f"{name} in {latex}")
    return latex
