"""The backward formulas that PyTorch ships, against the derivatives of their operators."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from pytorch.backward_formulas import FORMULAS, PAIRS
from pytorch.functions import X

import symcat.torch as sct

UNCLAMPED = [X * (1 - X) > 1e-12, np.log(X) > -100, np.log(1 - X) > -100]
# Each with the values at which it is wrong, and an assumption under which it is right.
REFUTED = {
    "binary_cross_entropy_backward": (lambda x: x * (1 - x) < 1e-12, UNCLAMPED),
    "mish_backward": (lambda x: x > 20, [X < 20]),
}
CONDITIONAL = {"logit_backward", "nll_loss_backward"}


def test_every_formula_is_paired():
    assert len(FORMULAS) == 43
    assert PAIRS.keys() == FORMULAS.keys()


@pytest.mark.parametrize("name", sorted(PAIRS.keys() - REFUTED.keys()))
def test_a_formula_is_proved_at_symbolic_sizes(name):
    function, arguments, options = PAIRS[name]
    verdict = sct.verify_gradient(function, *arguments, **options)
    assert verdict, verdict
    assert verdict.scope.startswith("for all ")
    assert bool(verdict.conditions) == (name in CONDITIONAL)


@pytest.mark.parametrize("name", REFUTED)
def test_a_clamp_refutes_a_formula(name):
    (function, arguments, options), (is_beyond, within) = PAIRS[name], REFUTED[name]
    witness = sct.verify_gradient(function, *arguments, **options).counterexample
    assert is_beyond(witness.evaluate(X[witness.index]))
    assert sct.verify_gradient(function, *arguments, **options, assuming=within)
