"""The same NumPy code on arrays and on tensors. NumPy gives values, and differences slopes."""

import numpy as np
import pytest
from frontend.tensors import numpy_code as code

import symcat as sc

SYMBOLS = dict(zip("mnk", sc.sizes("m n k"), strict=True))
SIZES = code.SIZES[0]
BOUND = {SYMBOLS[name]: size for name, size in SIZES.items()}
TEMPLATES = code.templates(code.EXPRESSIONS + code.STATEMENTS)
# What tensors refuse of valid NumPy: what depends on its memory or on the sizes' values, empty
# arrays, and an axis of a scalar.
REFUSALS = ("may share their entries", "not known to lie on an axis", "has no one length")
REFUSALS += ("cannot cut", "cannot be empty", "with 0 axes")


def morphism(lines, sizes):
    """The program's result, and the gradients of the sum of its sines."""
    tensors = code.declared(sizes)
    result = code.run(lines, tensors)["result"]
    gradients = sc.grad(np.sin(result).sum(), [tensors[name] for name in code.REALS])
    return sc.Para([result, *gradients], inputs=list(tensors.values()))


def slope(lines, arrays, name, direction, step=1e-6):
    moved = (arrays | {name: arrays[name] + side * step * direction} for side in (1, -1))
    ahead, behind = (np.sin(code.run(lines, x)["result"]).sum() for x in moved)
    return (ahead - behind) / (2 * step)


def check(lines, backends, sizes=SYMBOLS):
    f, arrays = morphism(lines, sizes).subs(BOUND), code.data(SIZES, seed=1)
    rng = np.random.default_rng(0)
    directions = {name: rng.normal(size=np.shape(arrays[name])) for name in code.REALS}
    slopes = [slope(lines, arrays, name, x) for name, x in directions.items()]
    expected = code.run(lines, arrays)["result"]
    for backend in backends:
        result, *gradients = sc.lambdify(f, backend, "float64").I((), tuple(arrays.values()))
        assert np.shape(result) == expected.shape, lines
        np.testing.assert_allclose(result, expected, 1e-9, 1e-9, err_msg=str(lines))
        found = [np.sum(g * x) for g, x in zip(gradients, directions.values(), strict=True)]
        np.testing.assert_allclose(found, slopes, 1e-4, 1e-4, err_msg=str(lines))


def is_checked(lines, backends, sizes=SYMBOLS):
    try:
        check(lines, backends, sizes)
    except sc.SymcatError as error:
        if not any(reason in str(error) for reason in REFUSALS):
            raise
        return False
    return True


@pytest.mark.sampled(7)
@pytest.mark.parametrize("template", TEMPLATES)
def test_each_operation(template):
    uses = (code.program(f"{template} {seed}", 1, template) for seed in range(12))
    assert any(is_checked(lines, ["numpy", "llvm"]) for lines in uses)


def check_or_refuse(seed, backends):
    return is_checked(code.program(seed), backends, SIZES if seed % 3 == 0 else SYMBOLS)


@pytest.mark.thorough
@pytest.mark.parametrize("first", range(0, 40, 10))
def test_random_programs(first):
    assert sum(check_or_refuse(seed, ["numpy", "llvm"]) for seed in range(first, first + 10)) >= 8


@pytest.mark.parametrize("first", range(100, 130, 10))
def test_random_programs_on_jax(first):
    pytest.importorskip("jax")
    assert sum(check_or_refuse(seed, ["jax"]) for seed in range(first, first + 10)) >= 8


@pytest.mark.parametrize(
    "text",
    [
        "y = X.sum(); z = y[None]; z += 1; result = y + z",
        "y = X[0, 0]; z = np.atleast_1d(y); z[0] = s; result = y * z",
        "y = v @ v; z = y.reshape(1); z *= 2; result = y + z",
        "y = np.zeros((), like=X); z = y[None]; z += s; result = y + v",
        "y = np.tensordot(v, v, 1); z = y; z += s; result = y + v",
    ],
)
def test_a_scalar_shares_nothing_but_an_array_without_axes_does(text):
    check(text.split("; "), ["numpy"])


@pytest.mark.parametrize(
    "text",
    [
        "N = M * M[::-1]",
        "N = np.maximum(M, X > 0)",
        "N = np.outer(M[:, 0], M[0])",
        "N = np.tril(M)",
        "N = np.pad(M[1:], ((0, 1), (0, 0)))",
        "N = M.copy(); N[0] = 1",
        "N = np.zeros_like(M); N[1] = M[0]",
    ],
)
def test_what_numpy_keeps_boolean_stays_a_mask(text):
    lines, arrays = [*text.split("; "), "X[N] = 0"], code.data(SIZES)
    tensors = code.declared(SIZES)
    f = sc.Para(code.run(lines, tensors)["X"], inputs=list(tensors.values()))
    found = sc.lambdify(f, "numpy", "float64").I((), tuple(arrays.values()))
    np.testing.assert_array_equal(found, code.run(lines, arrays | {"M": arrays["M"] > 0})["X"])
