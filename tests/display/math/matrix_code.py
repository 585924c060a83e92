"""Random NumPy programs that are rich in operations on matrices, as text."""

import random

from frontend.tensors import numpy_code as code

EXPRESSIONS = """
{a} @ {b}; {a} @ {b}; {a} @ {b}.T; {a}.T @ {b}; {a} @ {b} @ {c}; {a}.T; np.outer({a}, {b})
{a} @ np.swapaxes({b}, -1, -2); np.swapaxes({a}, 0, 1); {a} + {b}; {a} - {b}; {a} * {b}; {a} * {b}
{a} - 2 * {b}; {a} / (1 + {b} ** 2); 1 - {a}; {a} / {b}.shape[{x}]; {a} ** 2; -{a} * {b} * {c}
np.tanh({a}); np.exp(np.tanh({a})); np.sqrt(1 + {a} ** 2); np.log(1 + {a} ** 2); np.maximum({a}, 0)
np.abs({a}); 1 / (1 + np.exp(-{a})); np.where({a} > 0.1, {b}, {c}); ({a} > {b} + 0.1) * {c}
{a}.sum(); {a}.sum(axis={x}); {a}.sum(axis={x}, keepdims=True); {a} - {a}.mean({x}, keepdims=True)
({a} * {b}).sum(axis={x}); ({a} ** 2).sum(); np.abs({a}).sum(); {a}.var(axis={x}, keepdims=True)
{a} / np.linalg.norm({a} + 0.3, axis={x}, keepdims=True); np.trace({a}); np.trace({a} @ {b})
{a}[:, None]; {a}[None]; {a}[:, None] * {b}; {a}[:, None] - {b}[None]; {a}[0]; {a}[:, -1]; {a}[1:]
{a}[..., :-1]; {a}[:1]; {a}[..., 1:2]; {a}[1:] - {a}[:-1]; np.diag({a}) * 1; np.tril({a}) * 1
np.triu({a}) * 1; {a} + eye({a}.shape[-1]); {a} * M; np.concatenate([{a}, {b}], axis={x})
np.concatenate([{a}, {b}, {c}], axis={x}); np.stack([{a}, {b}], axis={x}); np.pad({a}, (0, 1))
softmax({a}, {x}); softmax({a}, {x}, shifted=True); softmax({a} @ {b}.T, {x}, shifted=True) @ {c}
softmax(np.where(np.tri(*{a}.shape[-2:], like={a}) > 0, {a}, -np.inf), -1, shifted=True)
np.log(softmax({a}, {x})); np.log(np.exp({a}).sum(axis={x})); np.linalg.inv(regular({a}))
np.linalg.solve(regular({a}), {b}); np.linalg.slogdet(regular({a}))[1]; np.linalg.det(regular({a}))
{a}[{t}]; {a}[:, {t}]; {a}[arange({a}.shape[0]), {t}]; {a} - eye({a}.shape[-1])[{t}]
np.ones_like({a}) * {b}; np.einsum("bij,bkj->bik", {a}, {b}); np.einsum("bij,bik->jk", {a}, {b})
"""
PRELUDE = """
def softmax(x, axis, shifted=False):
    e = np.exp(x - x.max(axis, keepdims=True) if shifted else x)
    return e / e.sum(axis, keepdims=True)
def regular(x):
    return np.tanh(x) + 9 * eye(x.shape[-1])
def named(x, name):
    return x.named(name) if hasattr(x, "named") else x
"""


def program(seed):
    """Lines whose last defines `result`. Each reads the one before, and some have names."""
    rng, lines, made = random.Random(seed), [PRELUDE], []
    templates, length = code.templates(EXPRESSIONS), rng.randint(1, 4)
    while len(made) < length:
        template, new = rng.choice(templates), f"z{len(made)}"
        if rng.random() < 0.2:
            template = f"named({template}, '{'FHZC'[len(made)]}')"
        for _ in range(10):
            names = {key: rng.choice([*code.REALS, *"XYWAv", *made * 2]) for key in "abc"}
            names |= {
                rng.choice([x for x in "abc" if f"{{{x}}}" in template]): x for x in made[-1:]
            }
            line = f"{new} = {template}".format(
                t=rng.choice("tqc"), x=rng.choice([0, 1, -1]), **names
            )
            if code.is_valid([*lines, line], new) and code._fits(template, [*lines, line]):
                lines.append(line)
                made.append(new)
                break
    return [*lines, f"result = {made[-1]}"]
