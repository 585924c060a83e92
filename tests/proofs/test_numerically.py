"""Each claim of deep learning is true, or false, on NumPy's arrays and without the prover."""

import numpy as np
import pytest
from proofs.in_numpy import Run

from symcat.prover.claims.loading import catalogue, load

CLAIMS = {claim.name: claim for claim in load([catalogue() / "deep"])}
NAMES = "m n k v T w h g r e c s o stride dilation".split()  # noqa: SIM905
SIZES = [
    dict(zip(NAMES, sizes, strict=True))
    for sizes in [
        (3, 4, 2, 5, 3, 2, 4, 2, 3, 5, 4, 5, 5, 2, 3),
        (2, 3, 4, 1, 2, 3, 3, 3, 2, 1, 1, 4, 3, 3, 2),
    ]
]
# What puts random entries within a claim's assumptions, or at the zero that refutes it.
SHAPING = {
    "cross-entropy-soft-targets": {"Y": lambda y: y + (1 - y.sum(1, keepdims=True)) / y.shape[1]},
    "batch-norm-folded": {"var": np.abs},
    "quadratic-form-symmetric": {"A": lambda a: a + a.T},
    "cumprod-backward-at-zero": {"x": lambda x: np.triu(x)},
    "cumprod-backward-recurrence": {"x": lambda x: np.triu(x)},
}


@pytest.mark.parametrize("sizes", SIZES, ids=["some sizes", "other sizes"])
@pytest.mark.parametrize("name", CLAIMS)
def test_on_arrays(name, sizes):
    claim = CLAIMS[name]
    laws = Run(claim.file, name, sizes, SHAPING.get(name, {})).laws
    assert laws
    for law in laws:
        assert np.shape(law.lhs) == np.shape(law.rhs)
        assert np.isfinite(law.lhs).all() and np.abs(law.lhs).max() > 1e-3
        assert np.allclose(law.lhs, law.rhs, rtol=1e-5, atol=1e-7) == (claim.expect == "proved")
