"""Hand-written passes, right and wrong, with finite differences as the judge."""

import pytest

torch = pytest.importorskip("torch")

import re

from pytorch.functions import CASES

import symcat.torch as sct


@pytest.mark.parametrize("name", CASES)
def test_a_right_pass_is_proved(name):
    build, arguments, options = CASES[name]
    verdict = sct.verify_gradient(build(False), *arguments, **options)
    assert verdict, verdict
    assert verdict.scope.startswith("for ")


@pytest.mark.parametrize("name", CASES)
def test_a_wrong_pass_is_refuted_by_lines_that_run(name):
    build, arguments, options = CASES[name]
    wrong = build(True)
    verdict = sct.verify_gradient(wrong, *arguments, **options)
    assert verdict.status == "refuted", verdict
    witness, printed = verdict.counterexample, []
    assert all(line in repr(verdict) for line in witness.script.splitlines())
    names = {wrong.__name__: wrong, "function": wrong, "print": printed.append}
    if raised := re.search(r"# (\w+Error) at", witness.script):
        with pytest.raises(Exception) as error:
            exec(witness.script, names)
        assert error.typename == raised[1] and witness.undefined
    else:
        exec(witness.script, names)
        claimed = printed[1] or 0
        assert claimed == pytest.approx(float(witness.rhs), rel=1e-5, abs=1e-5, nan_ok=True)
        assert claimed != pytest.approx(printed[0], rel=1e-3)
    assert printed[0] == pytest.approx(float(witness.lhs), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("clamped_exponential", (3, 4)),
        ("row_mean", (4, 4)),
        ("chunked_sum_of_squares", (5, 3)),
        ("squeezed_norm", (5, 3)),
    ],
)
def test_gradcheck_passes_some_that_are_wrong(name, shape):
    random = torch.Generator().manual_seed(0)
    example = torch.randn(shape, dtype=torch.float64, generator=random, requires_grad=True)
    wrong = CASES[name][0](True)
    assert torch.autograd.gradcheck(wrong.apply, example)
    assert sct.verify_gradient(wrong, example).status == "refuted"
