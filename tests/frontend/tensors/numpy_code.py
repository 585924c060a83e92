"""Random NumPy programs, as text. NumPy itself says which statements are valid."""

import random
import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import symcat as sc

# A statement is valid for all sizes only if it is so at both of these.
SIZES = ({"m": 3, "n": 4, "k": 5}, {"m": 7, "n": 5, "k": 3})
REALS = {"X": "mn", "Y": "mn", "W": "nk", "A": "nn", "B": "kmn", "v": "n", "u": "m", "s": ""}
LABELS = {"t": ("m", "n"), "q": ("k", "m"), "G": ("mn", "k"), "c": ("", "n"), "M": ("mn", 2)}
NAMES = {"np": np, "windows": sliding_window_view}

# {a}, {b} and {c} are arrays of reals, {t} one of integers, and {x} and {y} axes.
EXPRESSIONS = """
{a} + {b}; {a} - 2 * {b}; {a} * {b}; {a} / (1.5 + {b} ** 2); -{a} + 0.25; 3 / (2 + np.sin({a}))
np.tanh({a}); np.exp(-{a} ** 2); np.sqrt(1 + np.square({a})); np.log1p({a} ** 2); np.abs({a})
np.expm1(np.cos({a})); np.logaddexp({a}, {b}); np.arctan2({a}, 0.5 + {b}); 1 / (1 + np.exp(-{a}))
np.hypot({a}, 1); (1 + {a} ** 2) ** np.tanh({b}); np.sign({a}) * {b}; np.log2(2 + np.cos({a}))
np.maximum({a}, 0); np.minimum({a}, {b} + 0.1); np.clip({a}, -0.5, 0.7); {a}.clip(min=0.2)
np.where({a} > {b} + 0.1, {a}, {c}); ({a} > 0.1) * {b}; (({a} < 0.3) & ~({b} >= 0.2)).astype(float)
np.where({a} > 0.1, np.log(np.abs({a})), {b}); ({a} > 0.2).any(axis={x}) * s; {a} * M; {a} + {t}
{a} @ {b}; {a} @ {b}.T; {a}.T @ {b}; np.dot({a}, {b}); np.inner({a}, {b}); np.outer({a}, {b})
np.einsum("ij,ij->i", {a}, {b}); np.einsum("...j,jk", {a}, {b}); np.einsum("ii->i", {a}) * 1
np.einsum("ij,jk,lk->il", {a}, {b}, {c}); np.tensordot({a}, {b}, ({x}, {y})); np.trace({a})
np.diag({a}) * 1; np.diag({a}, 1) * 1; np.tril({a}) * A[0, 0]; np.triu({a} @ {b}.T, 1)
{a}.sum(); {a}.sum(axis={x}); {a}.mean(axis={x}, keepdims=True); {a}.var(axis={x}, ddof=1)
{a}.mean(axis=({x}, {y})); np.std({a} + {b}, axis={x}); np.linalg.norm({a} + 0.3, axis={x})
np.linalg.norm({a} + 0.3, 1, axis={x}, keepdims=True); np.tanh({a}).prod(axis={x}); np.diff({a})
{a}.max(); {a}.max(axis={x}); {a}.min(axis={x}, keepdims=True); {a}.argmax(axis={x}) * s
np.cumsum({a}, axis={x}); np.cumprod(np.tanh({a}), axis={x}); np.add.reduce({a}); {a}.cumsum()
np.flip(np.cumsum(np.flip({a}, {x}), {x}), {x}); np.logaddexp.reduce({a}, axis={x})
{a}.reshape(-1); {a}.reshape(-1, {a}.shape[-1]); {a}.reshape({b}.shape); {a}.flatten()
{a}.reshape({a}.shape[0], -1); {a}.reshape({a}.shape[::-1]); np.stack([{a}, {b}]).reshape(-1, 2)
{a}.T; {a}.transpose(1, 0, 2); np.swapaxes({a}, {x}, {y}); np.moveaxis({a}, {x}, {y})
np.concatenate([{a}, {b}], axis={x}); np.stack([{a}, {b}], axis={x}); np.hstack([{a}, {b}])
np.split(np.concatenate([{a}, {b}]), 2)[1]; np.split({a}, [1], axis={x})[1]; np.flip({a}, {x})
np.pad({a}, 1); np.pad({a}, (1, 2), mode="edge"); np.pad({a}, (2, 1), mode="reflect")
np.pad({a}, (0, 1), constant_values=2); np.pad({a}, 1, mode="wrap"); np.roll({a}, -1, axis={x})
np.roll({a}, 2); np.repeat({a}, 2, axis={x}); np.tile({a}, 2); np.expand_dims({a}, {x})
np.broadcast_to({a}, {b}.shape) * 1; windows({a}, 2, axis={x}).sum(axis=-1); {a}[1:]; {a}[::2]
{a}[::-1]; {a}[..., :-1]; {a}[:, None]; {a}[0]; {a}[-1, 1::2]; {a}[None, ..., 1]; {a}[-2::-2]
{a}[{t}]; {a}[:, {t}]; {a}[arange({a}.shape[0]), {t}]; {a}[{t}, :, 0]; {a}[[1, 0, 1]]
{a}[{t}[::-1]]; {a}[{t}[:, None], arange({a}.shape[1])]; {a}[{b}.argmin(axis={x})]
np.take_along_axis({a}, {b}.argmax(axis={x}, keepdims=True), {x}); eye({a}.shape[-1])[{t}] * {a}
{a}[np.concatenate([{t}, {t}])]; {a}[{t}.reshape(-1)]; {a}[np.where({t} > 0, {t} - 1, 0)]
{a}[{t} - 1]; {a}[[0, -1]]; np.take({a}, -{t}, axis={x}); {a}[{b}.argmax()]; {a}[:, c]; {a}[0, ...]
({t}[..., None] == arange({a}.shape[-1])) * {a}; {a}[{a} > 0.1].sum(); np.ones_like({a}) * {b}
np.exp(np.where({a} > -0.3, np.tanh({b}), -np.inf)); np.full_like({a}, 0.3) + {b}
np.where(np.tri(*{a}.shape[-2:], like={a}) > 0, {a}, -np.inf).max(axis=-1)
np.linalg.inv(square({a})); np.linalg.solve(square({a}), {b}); np.linalg.det(square({a}) / 4)
np.linalg.slogdet(square({a})).logabsdet; np.linalg.slogdet(square({a})[..., ::-1])[0] * s
"""
# These change {a} in place, and so each view of it.
STATEMENTS = """
{a} += {b}; {a} *= 0.5; {a}[{b} > 0.1] = 0; {a}[{b} > 0.1] *= 0.1; {a}[{a} < 0.1] = {b}[{a} < 0.1]
{a}[1:] = {b}[:-1]; {a}[::2] += 1; {a}[..., 0] = s; {a}[-1] -= {b}; {a}[::-1] = {b}; {a}[{t}] = {b}
{a}[arange({a}.shape[0]), {t}] -= 1; {a}[{t}] += {b}; {a}[{t}] = 0; {a}[:, {t}] = {b}
np.add.at({a}, {t}, {b}); np.add.at({a}, (arange({a}.shape[0]), {t}), s); np.add.at({a}, {t}, 1)
{a}[{t} - 1] = {b}; np.add.at({a}, {t} - 1, s); {a}[c][0] += s; {a}[[-1, 0]] *= 2
np.fill_diagonal({a}[1:, 1:] if {a}.shape[0] == {a}.shape[1] else None, s)
"""


def templates(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";") if part]


def data(sizes, seed=0):
    rng, sizes = np.random.default_rng(seed), {**sizes, 2: 2}
    arrays = {name: rng.normal(size=[sizes[n] for n in shape])[()] for name, shape in REALS.items()}
    for name, (shape, below) in LABELS.items():
        arrays[name] = rng.integers(sizes[below], size=[sizes[n] for n in shape])[()]
    return arrays


def declared(sizes):
    sizes = {**sizes, 2: 2}
    tensors = {name: sc.tensor(name, *map(sizes.get, shape)) for name, shape in REALS.items()}
    for name, (shape, below) in LABELS.items():
        tensors[name] = sc.tensor(name, *map(sizes.get, shape), below=sizes[below])
    return tensors


def run(lines, values):
    """The program's `result`, from arrays or from tensors."""
    home = sc if isinstance(values["X"], sc.Tensor) else np

    def square(x):
        """A matrix that is far from singular, and whose pivots are not in order."""
        return np.tanh(x) + 9 * np.roll(home.eye(x.shape[-1]), 1, 0) + 0 * (x @ x)

    names = {**NAMES, "arange": home.arange, "eye": home.eye, "square": square}
    names |= {name: value.copy() for name, value in values.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        exec("\n".join(lines), names)
    return names


def is_valid(lines, name):
    try:
        results = [run(lines, data(sizes))[name] for sizes in SIZES]
    except (ValueError, IndexError, TypeError, AttributeError, Warning):
        return False
    return all(0 < x.size < 2_000 and abs(x).max() < 1e3 for x in results)


def program(seed, length=5, first=None):
    """Lines whose last defines `result`, from all the arrays that they made or changed."""
    rng, lines, made = random.Random(seed), [], []
    kinds = {x: "{new} = " + x for x in templates(EXPRESSIONS)} | {
        x: x for x in templates(STATEMENTS)
    }
    while len(lines) < length:
        template = first if first and not lines else rng.choice(list(kinds))
        for _ in range(400 if template == first else 30):
            pool = [*REALS, *made, *made[-2:] * 4]
            names = {key: rng.choice(pool) for key in "abc"} | {"new": f"z{len(lines)}"}
            axes = {key: rng.choice([0, 1, -1]) for key in "xy"}
            line = kinds[template].format(t=rng.choice([*LABELS][:-1]), **names, **axes)
            target = names["new" if "{new}" in kinds[template] else "a"]
            if is_valid([*lines, line], target) and _fits(template, [*lines, line]):
                lines.append(line)
                made.append(target)
                break
        else:
            assert template != first, f"no valid use of {first}"
    sums = (f"np.sin({k + 1} + {name}).sum()" for k, name in enumerate(dict.fromkeys(made)))
    return [*lines, f"result = {made[-1]} + {' + '.join(sums)}"]


def _fits(template, lines):
    """Whether the labels would be in range whatever their values, as the largest are."""
    if "{t}" not in template and "argm" not in template:
        return True
    try:
        for sizes in SIZES:
            largest = {x: data(sizes)[x] * 0 + sizes.get(k, 2) - 1 for x, (_, k) in LABELS.items()}
            run(lines, data(sizes) | largest)
    except (IndexError, Warning):
        return False
    return True
